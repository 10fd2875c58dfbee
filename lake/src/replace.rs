//! Copy-on-write replacement of some items' rows, which reuses the files that are unaffected.
//!
//! A row whose key is stored takes that row's position, and the other rows go in new files.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use arrow_array::{cast::AsArray, types::Int32Type};
use guru_schema::{ItemId, ItemIndex, Row, Table, TableSchema};

use crate::{
    DataFile, Lake, Result, TableFiles,
    decode::ParquetFile,
    filter::ItemFilter,
    sort::sort_rows,
    splice::{EditKind, RowEdit, RowGroupEdit, StoredFile},
};

/// Fetches a file of the table.
type LoadFn<'a> = dyn Fn(&DataFile) -> Result<StoredFile> + Sync + 'a;
/// Compares the given row ranges of the row group with the given index to the new rows.
type DiffFn<'a> =
    dyn Fn(&StoredFile, usize, &[Range<usize>]) -> Result<Option<RowGroupEdit>> + Sync + 'a;

impl Lake {
    /// Stores `base` with its rows about `items` replaced by `rows`.
    pub fn replace_rows<R: Row + PartialEq + Clone>(
        &self,
        table: Table<R>,
        base: &TableFiles,
        items: &ItemIndex,
        mut rows: Vec<R>,
    ) -> Result<TableFiles> {
        sort_rows(&mut rows);
        let is_stored = Vec::from_iter(rows.iter().map(|_| AtomicBool::new(false)));
        let files = self.edit_item_rows(
            &table.schema,
            base,
            items,
            &|file| self.load_file(table, file),
            &|file, group_index, ranges| diff_rows(file, group_index, ranges, &rows, &is_stored),
        )?;
        let mut is_stored = is_stored.into_iter().map(AtomicBool::into_inner);
        rows.retain(|_| is_stored.next() == Some(false));
        self.add_rows(table, base, files, rows)
    }

    /// Applies `diff` to the rows about `items` in each row group, and returns the resulting files.
    fn edit_item_rows(
        &self,
        table: &TableSchema,
        base: &TableFiles,
        items: &ItemIndex,
        load_file: &LoadFn<'_>,
        diff: &DiffFn<'_>,
    ) -> Result<Vec<DataFile>> {
        let item_columns = table.item_columns();
        let filter = ItemFilter::new(&item_columns, items.ids().to_vec());
        self.replace_files(table, base.files.len(), &|file_index, upload| {
            let file = &base.files[file_index];
            if items.is_empty() || !self.has_matching_row(file, &filter)? {
                return Ok(Some(file.clone()));
            }
            let file = load_file(file)?;
            let edit_row_group = |group_index| {
                let ranges = find_item_rows(&file, group_index, &item_columns, items)?;
                if ranges.is_empty() { Ok(None) } else { diff(&file, group_index, &ranges) }
            };
            file.apply_edits(&edit_row_group, upload)
        })
    }

    fn has_matching_row(&self, file: &DataFile, filter: &ItemFilter) -> Result<bool> {
        let file = ParquetFile::open(&self.store, file)?;
        for group_index in 0..file.row_group_count() {
            if !file.read_row_group(group_index, filter.columns, Some(filter))?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the table that has `files`, which derive from those of `base`, and `rows` in new ones.
    pub(crate) fn add_rows<R: Row>(
        &self,
        table: Table<R>,
        base: &TableFiles,
        mut files: Vec<DataFile>,
        mut rows: Vec<R>,
    ) -> Result<TableFiles> {
        if rows.is_empty() && files == base.files {
            return Ok(base.clone());
        }
        let small_files = take_small_files(&table.schema, &mut files, rows.len());
        rows.append(&mut self.reader(BTreeMap::new()).read_files(&small_files, None)?);
        if files.is_empty() {
            return self.write(table, &mut rows);
        }
        sort_rows(&mut rows);
        let part_index = files.iter().map(DataFile::part_index).max().unwrap_or(0) + 1;
        files.extend(self.write_parts(&table.schema, part_index, &rows.as_slice())?);
        let interleaved = base.interleaved || !rows.is_empty();
        Ok(TableFiles { interleaved, ..TableFiles::new(&table.schema, files) })
    }
}

/// Returns the ranges of the rows in which any of `item_columns` holds one of `items`.
fn find_item_rows(
    file: &StoredFile,
    group_index: usize,
    item_columns: &[&str],
    items: &ItemIndex,
) -> Result<Vec<Range<usize>>> {
    let mut indices = Vec::new();
    for column in item_columns {
        let ids = file.decode_column(group_index, file.find_column(column), None)?;
        let ids = ids.as_primitive::<Int32Type>().iter().enumerate();
        let matches = ids.filter(|(_, id)| id.is_some_and(|id| items.contains(ItemId(id))));
        indices.extend(matches.map(|(index, _)| index));
    }
    indices.sort();
    let runs = indices.chunk_by(|&index, &next_index| next_index <= index + 1);
    Ok(runs.map(|run| run[0]..run[run.len() - 1] + 1).collect())
}

/// Returns the edit after which each stored row in `ranges` is one of `new_rows`, and marks those
/// in `is_stored`.
fn diff_rows<R: Row + PartialEq + Clone>(
    file: &StoredFile,
    group_index: usize,
    ranges: &[Range<usize>],
    new_rows: &[R],
    is_stored: &[AtomicBool],
) -> Result<Option<RowGroupEdit>> {
    let mut stored_rows = Vec::new().into_iter();
    // Without new rows every stored one is removed, whatever its values.
    if !new_rows.is_empty() {
        stored_rows = file.decode_rows::<R>(group_index, ranges)?.into_iter();
    }
    let mut edits = Vec::new();
    let mut old_versions = Vec::new();
    let mut new_versions = Vec::new();
    let mut next_index = 0;
    for index in ranges.iter().cloned().flatten() {
        let new_version = stored_rows.next().and_then(|stored_row| {
            let new_index = find_key(new_rows, &stored_row, next_index)?;
            next_index = new_index + 1;
            // A staging table may repeat a key.
            let is_duplicate = is_stored[new_index].swap(true, Relaxed);
            (!is_duplicate).then_some((stored_row, &new_rows[new_index]))
        });
        match new_version {
            None => edits.push(RowEdit { index, kind: EditKind::Remove }),
            Some((stored_row, new_row)) if stored_row != *new_row => {
                edits.push(RowEdit { index, kind: EditKind::Update });
                old_versions.push(stored_row);
                new_versions.push(new_row.clone());
            }
            Some(_) => {}
        }
    }
    Ok((!edits.is_empty()).then(|| RowGroupEdit {
        edits,
        old_values: R::to_arrays(&old_versions),
        new_values: R::to_arrays(&new_versions),
        stored_values: Vec::new(),
    }))
}

/// Returns the index in `sorted_rows` of a row with the key of `row`. It is often `likely_index`.
fn find_key<R: Row>(sorted_rows: &[R], row: &R, likely_index: usize) -> Option<usize> {
    let has_key =
        |&index: &usize| sorted_rows.get(index).is_some_and(|other| other.compare(row).is_eq());
    if has_key(&likely_index) {
        return Some(likely_index);
    }
    Some(sorted_rows.partition_point(|other| other.compare(row).is_lt())).filter(has_key)
}

/// Size-tiered compaction, which bounds the number of small files: removes and returns each of
/// `files` with at most `min(2 * pending_row_count, rows per file / 2)` rows. Its rows then count
/// as pending.
fn take_small_files(
    table: &TableSchema,
    files: &mut Vec<DataFile>,
    mut pending_row_count: usize,
) -> Vec<DataFile> {
    let mut small_files = Vec::new();
    loop {
        let max_row_count = (2 * pending_row_count).min(table.rows_per_file() / 2);
        let Some(index) = files.iter().position(|file| file.row_count as usize <= max_row_count)
        else {
            return small_files;
        };
        let file = files.remove(index);
        pending_row_count += file.row_count as usize;
        small_files.push(file);
    }
}
