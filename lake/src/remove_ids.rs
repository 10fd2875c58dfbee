//! Finding and removing ids in any table, without its row type.
//!
//! The id column holds one id in each row, or a list of ids. The other list columns of such a row
//! are parallel to that list.

use std::{collections::BTreeMap, sync::Arc};

use arrow_array::{
    ArrayRef, BooleanArray, ListArray, RecordBatch, cast::AsArray, types::Int32Type,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::ArrowError;
use arrow_select::{
    concat::concat_batches,
    filter::{filter, filter_record_batch},
};
use foldhash::HashSet;
use guru_schema::TableSchema;
use rayon::prelude::*;

use crate::{
    DataFile, Error, Lake, Result, TableFiles, decode::ParquetFile, encode::EncodedFile,
    layout::format_table_part_path,
};

/// Selects ids. It is called once for each distinct id of a file.
pub type IdPredicate<'a> = dyn Fn(i32) -> bool + Sync + 'a;

impl Lake {
    /// Counts the occurrences of each id in `column` of `file` that `is_selected` accepts.
    pub fn count_ids(
        &self,
        file: &DataFile,
        column: &str,
        is_selected: &IdPredicate<'_>,
    ) -> Result<BTreeMap<i32, u64>> {
        let parquet_file = ParquetFile::open(&self.store, file)?;
        let mut counts = BTreeMap::new();
        let mut other_ids = HashSet::default();
        for batch in parquet_file.read_batches(&[column])? {
            let ids = batch.column_by_name(column).and_then(get_ids);
            for run in ids.ok_or_else(|| parquet_file.build_column_error(column))?.chunk_by(i32::eq)
            {
                let id = run[0];
                if counts.contains_key(&id) || (!other_ids.contains(&id) && is_selected(id)) {
                    *counts.entry(id).or_default() += run.len() as u64;
                } else {
                    other_ids.insert(id);
                }
            }
        }
        Ok(counts)
    }

    /// Returns `table` without the ids in `column` that `is_selected` accepts, and without their
    /// rows. Only the files that hold one are rewritten.
    pub fn remove_ids(
        &self,
        schema: &TableSchema,
        table: &TableFiles,
        column: &str,
        is_selected: &IdPredicate<'_>,
    ) -> Result<TableFiles> {
        let edit_file = |file: &DataFile| {
            let ids = self.count_ids(file, column, is_selected)?;
            if ids.is_empty() {
                return Ok(file.clone());
            }
            self.rewrite_file(schema, file, column, &|id| ids.contains_key(&id))
        };
        let mut files: Vec<_> = table.files.par_iter().map(edit_file).collect::<Result<_>>()?;

        let row_count = files.iter().map(|file| file.row_count).sum();
        if row_count == 0 {
            files.truncate(1);
        } else {
            files.retain(|file| file.row_count > 0);
        }
        Ok(TableFiles { files, row_count, ..table.clone() })
    }

    fn rewrite_file(
        &self,
        schema: &TableSchema,
        file: &DataFile,
        column: &str,
        is_removed: &IdPredicate<'_>,
    ) -> Result<DataFile> {
        let columns: Vec<_> = (schema.columns)().iter().map(|column| column.name).collect();
        let batches = ParquetFile::open(&self.store, file)?.read_batches(&columns)?;
        let rows = concat_batches(&batches[0].schema(), &batches)
            .and_then(|rows| remove_from_batch(&rows, column, is_removed))
            .map_err(|error| Error::corrupt(&file.path, error))?;

        let encoded_file = EncodedFile::from_batch(schema, &rows)?;
        let path = format_table_part_path(schema.name, file.part_index(), &encoded_file.blake3);
        self.put_file(path, encoded_file)
    }
}

/// Returns the ids of a column, or all the elements of a list column.
fn get_ids(array: &ArrayRef) -> Option<&[i32]> {
    let values = array.as_list_opt::<i32>().map_or(array, ListArray::values);
    Some(values.as_primitive_opt::<Int32Type>()?.values())
}

fn remove_from_batch(
    rows: &RecordBatch,
    column: &str,
    is_removed: &IdPredicate<'_>,
) -> Result<RecordBatch, ArrowError> {
    let ids = get_ids(&rows[column]).expect("the ids of this column have been counted");
    let is_kept = BooleanArray::from(Vec::from_iter(ids.iter().map(|&id| !is_removed(id))));
    let Some(id_lists) = rows[column].as_list_opt::<i32>() else {
        return filter_record_batch(rows, &is_kept);
    };

    let count_kept = |bounds: &[i32]| {
        is_kept.slice(bounds[0] as usize, (bounds[1] - bounds[0]) as usize).true_count()
    };
    let lengths: Vec<usize> = id_lists.offsets().windows(2).map(count_kept).collect();
    let offsets = OffsetBuffer::from_lengths(lengths.iter().copied());
    let mut arrays = rows.columns().to_vec();
    for array in &mut arrays {
        if let Some(lists) = array.as_list_opt::<i32>() {
            let (element, _, values, nulls) = lists.clone().into_parts();
            let values = filter(&values, &is_kept)?;
            *array = Arc::new(ListArray::try_new(element, offsets.clone(), values, nulls)?);
        }
    }
    let has_ids = BooleanArray::from(Vec::from_iter(lengths.iter().map(|&length| length > 0)));
    filter_record_batch(&RecordBatch::try_new(rows.schema(), arrays)?, &has_ids)
}
