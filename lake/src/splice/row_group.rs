//! Encoding an edited row group, one column chunk at a time.

use arrow_array::ArrayRef;
use bytes::Bytes;
use parquet::{
    arrow::arrow_writer::ArrowColumnChunk, column::writer::ColumnCloseResult,
    errors::Result as ParquetResult, file::writer::SerializedFileWriter,
};

use super::{
    RowEdit, StoredFile,
    arrays::{count_new_rows, splice_array},
    pages::TextPages,
};
use crate::{Error, Result, encode::encode_column};

/// The changes to one row group.
pub(crate) struct RowGroupEdit {
    /// In row order.
    pub(crate) edits: Vec<RowEdit>,
    /// For each column, the values that the updates replace.
    pub(crate) old_values: Vec<ArrayRef>,
    /// For each column, the values of the updated rows.
    pub(crate) new_values: Vec<ArrayRef>,
    /// For each column, all its stored values. Empty if the caller has not decoded them.
    pub(crate) stored_values: Vec<ArrayRef>,
}

pub(super) struct EncodedRowGroup {
    chunks: Vec<EncodedChunk>,
}

enum EncodedChunk {
    New(ArrowColumnChunk),
    /// Bytes that contain the chunk at the offsets in its metadata.
    Copied(Bytes, ColumnCloseResult),
}

impl RowGroupEdit {
    /// Returns the edited row group, or `None` if no row is left.
    pub(super) fn encode(
        &self,
        file: &StoredFile,
        group_index: usize,
    ) -> Result<Option<EncodedRowGroup>> {
        let removed_count = self.edits.len() - count_new_rows(&self.edits);
        let row_count = file.count_rows(group_index) - removed_count;
        if row_count == 0 {
            return Ok(None);
        }
        debug_assert_eq!(self.new_values[0].len(), count_new_rows(&self.edits));

        let encode_chunk = |(column_index, column)| {
            let new_values = &self.new_values[column_index];
            let stored_chunk = file.describe_chunk(group_index, column_index);
            if removed_count == 0 && new_values == &self.old_values[column_index] {
                return Ok(EncodedChunk::Copied(file.bytes.clone(), stored_chunk));
            }
            if let Some(pages) = TextPages::list(file, group_index, column_index) {
                let (bytes, chunk) = pages.splice(&self.edits, new_values)?;
                return Ok(EncodedChunk::Copied(bytes, chunk));
            }

            let stored_values = match self.stored_values.get(column_index) {
                Some(values) => ArrayRef::clone(values),
                None => file.decode_column(group_index, column_index, None)?,
            };
            let values = splice_array(&stored_values, 0, &self.edits, new_values)
                .map_err(|error| file.build_error(error))?;
            encode_column(&file.table, column, values, &stored_chunk.metadata)
                .map(EncodedChunk::New)
                .map_err(|source| Error::Encode { table: file.table.name, source })
        };
        let chunks = file.columns.iter().enumerate().map(encode_chunk).collect::<Result<_>>()?;
        Ok(Some(EncodedRowGroup { chunks }))
    }
}

impl EncodedRowGroup {
    /// Returns a row group of `file` as it is stored.
    pub(super) fn copy(file: &StoredFile, group_index: usize) -> Self {
        let copy_chunk = |index| {
            EncodedChunk::Copied(file.bytes.clone(), file.describe_chunk(group_index, index))
        };
        Self { chunks: (0..file.columns.len()).map(copy_chunk).collect() }
    }

    pub(super) fn byte_count(&self) -> usize {
        let get_size = |chunk: &EncodedChunk| match chunk {
            EncodedChunk::New(chunk) => chunk.close().bytes_written as usize,
            EncodedChunk::Copied(_, chunk) => chunk.bytes_written as usize,
        };
        self.chunks.iter().map(get_size).sum()
    }

    pub(super) fn append_to(self, writer: &mut SerializedFileWriter<Vec<u8>>) -> ParquetResult<()> {
        let mut group_writer = writer.next_row_group()?;
        for chunk in self.chunks {
            match chunk {
                EncodedChunk::New(chunk) => chunk.append_to_row_group(&mut group_writer)?,
                EncodedChunk::Copied(bytes, chunk) => group_writer.append_column(&bytes, chunk)?,
            }
        }
        group_writer.close().map(drop)
    }
}
