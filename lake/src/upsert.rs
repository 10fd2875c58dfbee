//! Reading and updating rows by key, in a table whose key starts with two ids.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use arrow_array::{ArrayRef, Int32Array, cast::AsArray};
use guru_schema::{Row, Table};
use rayon::prelude::*;

use crate::{
    DataFile, Lake, Result, TableFiles,
    splice::{EditKind, RowEdit, RowGroupEdit, StoredFile, take_rows},
};

/// The values of a table's first two key columns.
pub type IdPair = [i32; 2];

/// The first two key columns of a row group.
struct KeyColumns([Int32Array; 2]);

/// The arguments of one call to [`Lake::upsert_rows`].
struct Upsert<'a, R> {
    keys: &'a [IdPair],
    merge_row: &'a (dyn Fn(usize, Option<&R>) -> Option<R> + Sync),
    is_merged: Vec<AtomicBool>,
}

impl Lake {
    /// Reads the rows of `files` whose keys start with one of `sorted_keys`, in unspecified order.
    pub fn look_up_pairs<R: Row>(
        &self,
        table: Table<R>,
        files: &TableFiles,
        sorted_keys: &[IdPair],
    ) -> Result<Vec<R>> {
        let search_file = |file: &DataFile| {
            let file = self.load_file(table, file)?;
            let mut rows = Vec::new();
            for group_index in 0..file.row_group_count() {
                let matches = KeyColumns::decode::<R>(&file, group_index)?.match_keys(sorted_keys);
                let ranges: Vec<_> = matches.into_iter().map(|(_, rows)| rows).collect();
                if !ranges.is_empty() {
                    rows.append(&mut file.decode_rows(group_index, &ranges)?);
                }
            }
            Ok(rows)
        };
        let rows: Vec<Vec<R>> = files.files.par_iter().map(search_file).collect::<Result<_>>()?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Stores `base`, whose key is two ids, with new rows for `sorted_keys`. `merge_row` is called
    /// once for each key, with its index and its stored row. It returns `None` to change nothing.
    ///
    /// Rows with new keys go to new files, so the stored key columns are never encoded again.
    pub fn upsert_rows<R: Row + PartialEq>(
        &self,
        table: Table<R>,
        base: &TableFiles,
        sorted_keys: &[IdPair],
        merge_row: &(dyn Fn(usize, Option<&R>) -> Option<R> + Sync),
    ) -> Result<TableFiles> {
        let upsert = Upsert {
            keys: sorted_keys,
            merge_row,
            is_merged: sorted_keys.iter().map(|_| AtomicBool::new(false)).collect(),
        };
        let files =
            self.replace_files(&table.schema, base.files.len(), &|file_index, upload| {
                let file = &base.files[file_index];
                if sorted_keys.is_empty() {
                    return Ok(Some(file.clone()));
                }
                let file = self.load_file(table, file)?;
                file.apply_edits(&|index| upsert.edit_row_group(&file, index), upload)
            })?;

        let new_keys =
            (0..sorted_keys.len()).filter(|&index| !upsert.is_merged[index].load(Relaxed));
        self.add_rows(
            table,
            base,
            files,
            new_keys.filter_map(|index| merge_row(index, None)).collect(),
        )
    }
}

impl<R: Row + PartialEq> Upsert<'_, R> {
    fn edit_row_group(
        &self,
        file: &StoredFile,
        group_index: usize,
    ) -> Result<Option<RowGroupEdit>> {
        let key_columns = KeyColumns::decode::<R>(file, group_index)?;
        let matches = key_columns.match_keys(self.keys);
        if matches.is_empty() {
            return Ok(None);
        }

        let mut stored_values: Vec<ArrayRef> = Vec::new();
        let mut matched_values = Vec::new();
        let row_ranges: Vec<_> = matches.iter().map(|(_, rows)| rows.clone()).collect();
        for (column_index, column) in R::columns().iter().enumerate() {
            let values = match R::KEY.iter().position(|&name| name == column.name) {
                Some(index) => Arc::new(key_columns.0[index].clone()),
                None => file.decode_column(group_index, column_index, None)?,
            };
            matched_values
                .push(take_rows(&values, &row_ranges).map_err(|error| file.build_error(error))?);
            stored_values.push(values);
        }
        let mut stored_rows = file.convert_arrays::<R>(matched_values)?.into_iter();

        let mut edits = Vec::new();
        let mut old_versions = Vec::new();
        let mut new_versions = Vec::new();
        for (key_index, rows) in matches {
            let stored_row = stored_rows.by_ref().take(rows.len()).last();
            self.is_merged[key_index].store(true, Relaxed);
            let new_row = (self.merge_row)(key_index, stored_row.as_ref());
            if new_row.is_some() && new_row != stored_row {
                edits.push(RowEdit { index: rows.start, kind: EditKind::Update });
                old_versions.extend(stored_row);
                new_versions.extend(new_row);
            }
        }
        Ok((!edits.is_empty()).then(|| RowGroupEdit {
            edits,
            old_values: R::to_arrays(&old_versions),
            new_values: R::to_arrays(&new_versions),
            stored_values,
        }))
    }
}

impl KeyColumns {
    fn decode<R: Row>(file: &StoredFile, group_index: usize) -> Result<Self> {
        let decode_ids = |name| -> Result<Int32Array> {
            let ids = file.decode_column(group_index, file.find_column(name), None)?;
            Ok(ids.as_primitive().clone())
        };
        Ok(Self([decode_ids(R::KEY[0])?, decode_ids(R::KEY[1])?]))
    }

    fn get_key(&self, index: usize) -> IdPair {
        self.0.each_ref().map(|ids| ids.value(index))
    }

    /// Returns the index of each of `sorted_keys` that has rows, and those rows.
    fn match_keys(&self, sorted_keys: &[IdPair]) -> Vec<(usize, Range<usize>)> {
        let first_key = self.get_key(0);
        let last_key = self.get_key(self.0[0].len() - 1);
        let indices = sorted_keys.partition_point(|&key| key < first_key)
            ..sorted_keys.partition_point(|&key| key <= last_key);
        let matches = indices.map(|index| (index, self.find_rows(sorted_keys[index])));
        matches.filter(|(_, rows)| !rows.is_empty()).collect()
    }

    /// Returns the rows that have `key`.
    fn find_rows(&self, key: IdPair) -> Range<usize> {
        let row_count = self.0[0].len();
        let mut candidates = 0..row_count;
        while !candidates.is_empty() {
            let middle = candidates.start.midpoint(candidates.end);
            let first_id = self.0[0].value(middle);
            // The second column is read only if needed, as most probes miss the cache.
            if first_id < key[0] || (first_id == key[0] && self.0[1].value(middle) < key[1]) {
                candidates.start = middle + 1;
            } else {
                candidates.end = middle;
            }
        }
        let start = candidates.start;
        start..(start..row_count).find(|&index| self.get_key(index) != key).unwrap_or(row_count)
    }
}
