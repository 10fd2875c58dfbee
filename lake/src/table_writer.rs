//! A streaming table writer, which stores the first files while later rows are still being
//! computed.

use std::collections::BTreeMap;

use guru_schema::{Row, Table};

use crate::{
    DataFile, Lake, Result, TableFiles,
    sort::{is_strictly_sorted, sort_rows},
};

/// Writes one table. While rows arrive in key order, only the unflushed ones need to be in memory.
pub struct TableWriter<'a, R> {
    lake: &'a Lake,
    table: Table<R>,
    /// The files flushed so far, or the first write error, which [`Self::finish`] returns.
    files: Result<Vec<DataFile>>,
    last_flushed_row: Option<R>,
    /// Becomes false at the first row that is out of order, after which nothing is flushed.
    is_input_sorted: bool,
}

impl<'a, R: Row + Clone> TableWriter<'a, R> {
    /// Creates a writer for `table`.
    pub fn new(lake: &'a Lake, table: Table<R>) -> Self {
        Self { lake, table, files: Ok(Vec::new()), last_flushed_row: None, is_input_sorted: true }
    }

    /// Stores and removes as many full files as possible from the front of `rows`, provided that
    /// there is one per thread and that the keys are strictly increasing.
    pub fn flush_full_files(&mut self, rows: &mut Vec<R>) {
        let rows_per_file = self.table.schema.rows_per_file();
        if !self.is_input_sorted || rows.len() < rows_per_file * rayon::current_num_threads() {
            return;
        }
        let flush_count = rows.len() / rows_per_file * rows_per_file;
        let rows_to_flush = &rows[..flush_count];
        self.is_input_sorted = self.starts_after_flushed(rows) && is_strictly_sorted(rows_to_flush);

        if self.is_input_sorted
            && let Ok(files) = &mut self.files
        {
            match self.lake.write_parts(&self.table.schema, files.len(), &rows_to_flush) {
                Ok(new_files) => files.extend(new_files),
                Err(error) => self.files = Err(error),
            }
            self.last_flushed_row = rows.drain(..flush_count).next_back();
        }
    }

    /// Stores `remaining_rows` and returns the table. If they do not all sort after the flushed
    /// rows, those are read back, and the whole table is passed to `deduplicate` and rewritten.
    pub fn finish(
        self,
        mut remaining_rows: Vec<R>,
        deduplicate: impl FnOnce(&mut Vec<R>),
    ) -> Result<TableFiles> {
        if self.files.as_ref().is_ok_and(Vec::is_empty) {
            return self.lake.write(self.table, &mut remaining_rows);
        }
        sort_rows(&mut remaining_rows);
        let can_append = self.starts_after_flushed(&remaining_rows);
        let Self { lake, table, files, .. } = self;
        let mut files = files?;
        if can_append {
            files.extend(lake.write_parts(
                &table.schema,
                files.len(),
                &remaining_rows.as_slice(),
            )?);
            return Ok(TableFiles::new(&table.schema, files));
        }

        let mut all_rows = lake.reader(BTreeMap::new()).read_files(&files, None)?;
        all_rows.append(&mut remaining_rows);
        deduplicate(&mut all_rows);
        lake.write(table, &mut all_rows)
    }

    /// Whether the first of `rows`, if any, sorts after every flushed row.
    fn starts_after_flushed(&self, rows: &[R]) -> bool {
        match (&self.last_flushed_row, rows.first()) {
            (Some(last_row), Some(next_row)) => last_row.compare(next_row).is_lt(),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, row};

    use super::*;
    use crate::tests::create_local_lake;

    row! {
        /// A row that consists of its key.
        IdRow by (item_id) {
            /// The key.
            item_id: ItemId,
        }
    }

    fn deduplicate(rows: &mut Vec<IdRow>) {
        rows.sort_by(Row::compare);
        rows.dedup();
    }

    #[test]
    fn streamed_files_equal_single_write_despite_out_of_order_row() {
        let (_directory, lake) = create_local_lake();
        let table = Table::<IdRow>::new("ids", 2, "");
        let row_count = 130 * rayon::current_num_threads();

        for duplicate_index in [None, Some(5), Some(row_count / 2), Some(row_count)] {
            let mut rows: Vec<_> =
                (0..row_count as i32).map(|id| IdRow { item_id: ItemId(id) }).collect();
            let expected_files = lake.write(table, &mut rows).unwrap();
            assert_eq!(lake.write_sorted(table, rows.iter().cloned()).unwrap(), expected_files);
            if let Some(index) = duplicate_index {
                rows.insert(index, IdRow { item_id: ItemId(3) });
            }

            let mut writer = TableWriter::new(&lake, table);
            let mut buffer = Vec::new();
            for chunk in rows.chunks(7) {
                buffer.extend_from_slice(chunk);
                writer.flush_full_files(&mut buffer);
            }
            assert!(duplicate_index.is_some() || buffer.len() < row_count / 3);
            deduplicate(&mut buffer);
            assert_eq!(writer.finish(buffer, deduplicate).unwrap(), expected_files);
        }
    }
}
