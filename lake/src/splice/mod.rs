//! Writing an edited copy of a Parquet file, which encodes only what the edit changes.
//!
//! A row group without edits is copied as it is stored. So is a column chunk whose values are
//! unchanged, and each page of a long text column that holds no edited row.

mod arrays;
mod pages;
mod row_group;
mod stored_file;

use guru_schema::{Row, Table, TableSchema};
use parquet::errors::Result as ParquetResult;
use rayon::prelude::*;

use self::row_group::EncodedRowGroup;
pub(crate) use self::{
    arrays::{EditKind, RowEdit, take_rows},
    row_group::RowGroupEdit,
    stored_file::StoredFile,
};
use crate::{
    DataFile, Error, Lake, Result,
    encode::{EncodedFile, create_file_writer},
    write::UploadFn,
};

/// Returns the edit of the row group with the given index, or `None` if it is unchanged.
pub(crate) type EditFn<'a> = dyn Fn(usize) -> Result<Option<RowGroupEdit>> + Sync + 'a;
/// Returns the file that replaces the one with the given index, or `None` to remove it.
type ReplaceFileFn<'a> = dyn Fn(usize, &UploadFn<'_>) -> Result<Option<DataFile>> + Sync + 'a;

impl Lake {
    /// Fetches `file`. One that an earlier release wrote is converted to the layout of `table`.
    pub(crate) fn load_file<R: Row>(&self, table: Table<R>, file: &DataFile) -> Result<StoredFile> {
        let bytes = self.store.get_range(&file.path, 0..file.size)?;
        let stored_file = StoredFile::parse(table.schema, file, bytes)?;
        if stored_file.has_current_layout() {
            return Ok(stored_file);
        }
        let reader = self.reader(Default::default());
        let rows: Vec<R> = reader.read_files(std::slice::from_ref(file), None)?;
        let bytes = EncodedFile::from_rows(&table.schema, &rows, 0..rows.len())?.bytes;
        StoredFile::parse(table.schema, file, bytes)
    }

    /// Calls `replace_file` in parallel for each of `file_count` files, and joins its results.
    pub(crate) fn replace_files(
        &self,
        table: &TableSchema,
        file_count: usize,
        replace_file: &ReplaceFileFn<'_>,
    ) -> Result<Vec<DataFile>> {
        self.run_with_uploads(table, |upload| {
            let indices = (0..file_count).into_par_iter().with_max_len(1);
            let files = indices.map(|index| replace_file(index, upload));
            files.filter_map(Result::transpose).collect()
        })
    }
}

impl StoredFile {
    /// Returns this file if `edit_row_group` changes nothing, or else the file that holds its edited
    /// rows, unless no row is left.
    pub(crate) fn apply_edits(
        &self,
        edit_row_group: &EditFn<'_>,
        upload: &UploadFn<'_>,
    ) -> Result<Option<DataFile>> {
        let encode_row_group =
            |index| edit_row_group(index)?.map(|edit| edit.encode(self, index)).transpose();
        let indices = (0..self.row_group_count()).into_par_iter();
        let edited_groups: Vec<_> = indices.map(encode_row_group).collect::<Result<_>>()?;
        if edited_groups.iter().all(Option::is_none) {
            return Ok(Some(self.file.clone()));
        }

        let mut row_groups = Vec::new();
        for (index, group) in edited_groups.into_iter().enumerate() {
            row_groups.extend(group.unwrap_or_else(|| Some(EncodedRowGroup::copy(self, index))));
        }
        if row_groups.is_empty() {
            return Ok(None);
        }
        let file = assemble_file(&self.table, row_groups)
            .map_err(|source| Error::Encode { table: self.table.name, source })?;
        Ok(Some(upload(self.file.part_index(), file)))
    }
}

fn assemble_file(
    table: &TableSchema,
    row_groups: Vec<EncodedRowGroup>,
) -> ParquetResult<EncodedFile> {
    let byte_count: usize = row_groups.iter().map(EncodedRowGroup::byte_count).sum();
    // The margin is for the footer.
    let buffer = Vec::with_capacity(byte_count + byte_count / 16);
    let mut writer = create_file_writer(table, buffer)?;
    for row_group in row_groups {
        row_group.append_to(&mut writer)?;
    }
    EncodedFile::from_writer(table, writer)
}
