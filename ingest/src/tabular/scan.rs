//! One parallel pass over the rows of a file.

use super::{
    Row, TableReader,
    blocks::{Block, BlockReader},
    delimited,
    dialect::find_line_boundary,
    format::Format,
    json,
    parallel::{map_indices, map_indices_in_background},
    parquet::{ParquetFile, RowGroup, catch_parquet_errors},
    sink::{ParsedRows, ParsingSink},
};
use crate::{Error, Result, rejects::Rejects};

impl TableReader {
    /// Parses every row. The parameters are those of [`Self::stream_rows`].
    pub(super) fn scan_rows<T: Send>(
        &self,
        fast_path: impl Fn(&[u8]) -> Option<(T, usize)> + Sync,
        drain: &mut dyn FnMut(&mut Vec<T>),
        parse: impl Fn(&Row) -> Result<Option<T>, String> + Sync,
    ) -> Result<ParsedRows<T>> {
        let parse = |row: &Row| parse(&Row { partition_cells: &self.partition_cells, ..*row });
        let rows = match &self.format {
            Format::Empty => ParsedRows::new(),
            Format::Parquet(file) => scan_row_groups(file, &|group| {
                let mut sink = ParsingSink::new(&parse);
                catch_parquet_errors(&self.input, || {
                    file.read_row_group(group, &self.cell_indices, &mut sink)
                })?;
                Ok(sink.rows)
            })?,
            Format::Delimited(header) => {
                let parse_block = |block: &Block| {
                    let mut sink = ParsingSink::new(&parse);
                    sink.rows.values.reserve(block.newline_count);
                    sink.rows.second_header_line = delimited::parse_block(
                        block,
                        header,
                        &self.columns,
                        &mut sink,
                        |text, sink| {
                            let (value, length) = fast_path(text)?;
                            sink.rows.values.push(value);
                            sink.rows.row_count += 1;
                            Some(length)
                        },
                    );
                    sink.rows
                };
                let find_boundary = |text: &str| header.dialect.find_row_boundary(text);
                self.scan_blocks(header.dialect.newline, &find_boundary, drain, &parse_block)?
            }
            &Format::JsonLines { newline } => {
                let parse_block = |block: &Block| {
                    let mut sink = ParsingSink::new(&parse);
                    json::parse_block(block, newline, &self.columns, &mut sink);
                    sink.rows
                };
                let find_boundary = |text: &str| find_line_boundary(text, newline);
                self.scan_blocks(newline, &find_boundary, drain, &parse_block)?
            }
        };
        if let Some(line) = rows.second_header_line {
            let message = "a second table starts here, with different columns. Delete the table \
                that is not needed, or save each table as a separate file";
            return Err(Error::line(&self.input, line, message));
        }
        Ok(rows)
    }

    /// Parses a text file in batches of blocks. While the thread pool parses one batch, the calling
    /// thread appends the results of the previous batch and reads the next.
    fn scan_blocks<T: Send>(
        &self,
        newline: u8,
        find_boundary: &dyn Fn(&str) -> usize,
        drain: &mut dyn FnMut(&mut Vec<T>),
        parse_block: &(dyn Fn(&Block) -> ParsedRows<T> + Sync),
    ) -> Result<ParsedRows<T>> {
        self.input.with_text_reader(self.settings.encoding, |reader| {
            let mut block_reader = BlockReader::new(&self.input, reader, newline, find_boundary);
            let batch_size = 2 * rayon::current_num_threads();
            let mut rows = ParsedRows::new();
            let mut batch = Vec::<Block>::new();
            let mut pending_results = Vec::new();
            loop {
                let mut next_batch = Ok(Vec::new());
                let task = |index: usize| parse_block(&batch[index]);
                pending_results = map_indices_in_background(batch.len(), &task, &mut || {
                    for block_rows in pending_results.drain(..) {
                        rows.append(block_rows);
                    }
                    drain(&mut rows.values);
                    next_batch = block_reader.read_batch(batch_size);
                });

                if rows.values.capacity() == 0
                    && let Some((block, block_rows)) = batch.first().zip(pending_results.first())
                {
                    // Incremental growth would copy the values and touch twice the memory. If the
                    // estimate is too high, the reservation may fail, which is harmless.
                    let capacity = self.estimate_value_count(block, block_rows.values.len());
                    let _ = rows.values.try_reserve(capacity);
                }

                batch = next_batch?;
                if batch.is_empty() || rows.invalid_rows.len() > Rejects::MAX_ROWS_PER_FILE {
                    for block_rows in pending_results {
                        rows.append(block_rows);
                    }
                    return Ok(rows);
                }
            }
        })
    }

    /// Extrapolates the `value_count` of `block` to the file's size, plus 25%. The estimate is too
    /// low for a compressed file.
    fn estimate_value_count(&self, block: &Block, value_count: usize) -> usize {
        let file_size = self.input.path.metadata().map_or(0, |metadata| metadata.len()) as usize;
        let block_count = file_size / block.text.len();
        value_count.saturating_mul(block_count + block_count / 4 + 1)
    }
}

/// Parses a Parquet file in batches of one row group per thread.
fn scan_row_groups<T: Send>(
    file: &ParquetFile,
    parse_group: &(dyn Fn(RowGroup) -> Result<ParsedRows<T>> + Sync),
) -> Result<ParsedRows<T>> {
    let mut rows = ParsedRows::new();
    for batch in file.list_row_groups().chunks(rayon::current_num_threads()) {
        for group_rows in map_indices(batch.len(), &|index| parse_group(batch[index])) {
            rows.append(group_rows?);
        }
    }
    Ok(rows)
}
