//! Validating a stored table against constraints, in one pass over the columns that they name.

use std::{hash::BuildHasher, ops::RangeInclusive};

use arrow_array::{
    Array, ArrowPrimitiveType, Int32Array, PrimitiveArray, RecordBatch,
    cast::AsArray,
    types::{Float32Type, Float64Type, Int32Type, Int64Type},
};
use arrow_schema::DataType;
use foldhash::{HashSet, quality::FixedState};
use guru_schema::{ItemId, ItemIndex, TableSchema, random::mix_bits};
use rayon::prelude::*;

use crate::{DataFile, Error, Reader, Result, decode::ParquetFile, filter::ItemFilter};

/// A condition on every row of a table. Nulls satisfy it.
#[derive(Clone, Debug)]
pub enum Constraint<'a> {
    /// No two rows have the same key.
    Unique,
    /// The column's value is one of these ids.
    ForeignKey(&'static str, &'a ItemIndex),
    /// The column's number, or each number in its list, is in this range.
    Range(&'static str, RangeInclusive<f64>),
    /// The first column's id is less than the second's.
    LessThan(&'static str, &'static str),
}

impl Constraint<'_> {
    fn list_columns(&self, table: &TableSchema) -> Vec<&'static str> {
        match *self {
            Self::Unique => table.key.to_vec(),
            Self::ForeignKey(column, _) | Self::Range(column, _) => vec![column],
            Self::LessThan(left_column, right_column) => vec![left_column, right_column],
        }
    }

    /// Returns `None` if a column is missing or has the wrong type. `Unique` spans batches, and is
    /// checked separately.
    fn check_batch(&self, batch: &RecordBatch) -> Option<Violations> {
        match *self {
            Self::Unique => Some(Violations::default()),
            Self::ForeignKey(column, valid_ids) => {
                let ids = get_id_column(batch, column)?;
                Some(find_invalid_values(ids, |id| valid_ids.contains(ItemId(id))))
            }
            Self::Range(column, ref range) => check_range(batch.column_by_name(column)?, range),
            Self::LessThan(left_column, right_column) => {
                let left_ids = get_id_column(batch, left_column)?.values();
                let right_ids = get_id_column(batch, right_column)?.values();
                let invalid_pairs = left_ids
                    .iter()
                    .zip(right_ids)
                    .filter(|(left, right)| left >= right)
                    .map(|(left, right)| format!("({left}, {right})"));
                Some(Violations::from_values(invalid_pairs))
            }
        }
    }
}

/// The values that violate one constraint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Violations {
    /// The number of violating values.
    pub count: u64,
    /// The first violating value.
    pub example: Option<String>,
}

impl Violations {
    fn from_values<T: ToString>(mut invalid_values: impl Iterator<Item = T>) -> Self {
        let example = invalid_values.next().map(|value| value.to_string());
        Self { count: u64::from(example.is_some()) + invalid_values.count() as u64, example }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        if self.example.is_none() {
            self.example = other.example;
        }
    }
}

/// The result of validating one row group.
struct BatchReport {
    /// One entry per constraint.
    violations: Vec<Violations>,
    /// The hash of each row's key. Empty unless uniqueness is checked.
    key_hashes: Vec<u64>,
    /// The column by which previously validated files are searched for the same keys.
    item_ids: Option<Int32Array>,
}

impl Reader {
    /// Returns the violations of each of `constraints` in `table`. Files that `validated` also has
    /// are assumed to be valid, and are searched only for the keys of the other files.
    pub fn validate(
        &self,
        table: &TableSchema,
        constraints: &[Constraint],
        validated: Option<&Self>,
    ) -> Result<Vec<Violations>> {
        let files = self.require_files(table.name)?;
        let validated_files =
            validated.map_or(&[][..], |reader| reader.get_files_or_empty(table.name));
        let (old_files, new_files): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| validated_files.contains(file));
        let item_column =
            if old_files.is_empty() { None } else { table.item_columns().first().copied() };
        let unique_index =
            constraints.iter().position(|constraint| matches!(constraint, Constraint::Unique));

        let columns: Vec<_> =
            constraints.iter().flat_map(|constraint| constraint.list_columns(table)).collect();
        let reports = self.map_batches(&new_files, &columns, None, &|batch| {
            let violations = constraints.iter().map(|constraint| constraint.check_batch(batch));
            let mut key_hashes =
                if unique_index.is_some() { hash_keys(batch, table.key)? } else { Vec::new() };
            key_hashes.chunk_by_mut(|a, b| a >> 32 == b >> 32).for_each(<[u64]>::sort_unstable);
            let item_ids = item_column.and_then(|column| get_id_column(batch, column)).cloned();
            Some(BatchReport {
                violations: violations.collect::<Option<_>>()?,
                key_hashes,
                item_ids,
            })
        })?;

        let mut totals = vec![Violations::default(); constraints.len()];
        let mut key_hashes =
            Vec::with_capacity(reports.iter().map(|report| report.key_hashes.len()).sum());
        let mut new_item_ids = Vec::new();
        for report in reports {
            key_hashes.extend(report.key_hashes);
            if let Some(ids) = report.item_ids {
                new_item_ids.extend(ids.values().iter().map(|&id| ItemId(id)));
            }
            for (total, violations) in totals.iter_mut().zip(report.violations) {
                total.merge(violations);
            }
        }

        if let Some(index) = unique_index
            && !key_hashes.is_empty()
        {
            let filter = item_column.map(|_| ItemFilter::new(item_column.as_slice(), new_item_ids));
            let old_hashes =
                self.map_batches(&old_files, table.key, filter.as_ref(), &|batch| {
                    hash_keys(batch, table.key)
                })?;
            for hashes in old_hashes {
                key_hashes.extend(hashes);
            }
            let all_files = [old_files, new_files].concat();
            totals[index] = self.find_duplicate_keys(table, &all_files, key_hashes)?;
        }
        Ok(totals)
    }

    /// Finds the rows of `files` whose key occurs in a previous row. Hashes can collide, so the
    /// rows whose hash repeats in `key_hashes` are read again and compared by value.
    fn find_duplicate_keys(
        &self,
        table: &TableSchema,
        files: &[&DataFile],
        mut key_hashes: Vec<u64>,
    ) -> Result<Violations> {
        // The stable sort is adaptive: it is fast on runs that are already sorted.
        key_hashes.par_sort();
        let repeated_hashes: HashSet<u64> = key_hashes
            .array_windows()
            .filter(|[left, right]| left == right)
            .map(|&[hash, _]| hash)
            .collect();
        if repeated_hashes.is_empty() {
            return Ok(Violations::default());
        }

        let candidate_keys = self.map_batches(files, table.key, None, &|batch| {
            let mut keys = Vec::<Vec<String>>::new();
            for (row_index, hash) in hash_keys(batch, table.key)?.iter().enumerate() {
                if repeated_hashes.contains(hash) {
                    let arrays = table.key.iter().map(|&column| &batch[column]);
                    keys.push(arrays.map(|array| format_value(array, row_index)).collect());
                }
            }
            Some(keys)
        })?;
        let mut seen_keys = HashSet::default();
        let duplicates = candidate_keys.iter().flatten().filter(|&key| !seen_keys.insert(key));
        Ok(Violations::from_values(duplicates.map(|key| format!("({})", key.join(", ")))))
    }

    /// Applies `map_batch` to the rows that match `filter` in each row group of `files`. It returns
    /// `None` if the columns do not match the schema.
    fn map_batches<T: Send>(
        &self,
        files: &[&DataFile],
        columns: &[&str],
        filter: Option<&ItemFilter>,
        map_batch: &(dyn Fn(&RecordBatch) -> Option<T> + Sync),
    ) -> Result<Vec<T>> {
        let results = files.par_iter().map(|file| {
            ParquetFile::open(&self.store, file)?.map_batches(columns, filter, &|batch| {
                map_batch(batch).ok_or_else(|| {
                    let reason = format!("columns {columns:?} do not match the schema");
                    Error::corrupt(&file.path, reason)
                })
            })
        });
        Ok(results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

fn get_id_column<'a>(batch: &'a RecordBatch, column: &str) -> Option<&'a Int32Array> {
    batch.column_by_name(column)?.as_primitive_opt()
}

/// Returns `None` if `array` is not numeric or a list of numbers.
fn check_range(array: &dyn Array, range: &RangeInclusive<f64>) -> Option<Violations> {
    match array.data_type() {
        DataType::Int32 => Some(find_out_of_range(array.as_primitive::<Int32Type>(), range)),
        DataType::Float32 => Some(find_out_of_range(array.as_primitive::<Float32Type>(), range)),
        DataType::Float64 => Some(find_out_of_range(array.as_primitive::<Float64Type>(), range)),
        DataType::List(_) => check_range(array.as_list::<i32>().values(), range),
        _ => None,
    }
}

fn find_out_of_range<T: ArrowPrimitiveType<Native: Into<f64> + ToString>>(
    array: &PrimitiveArray<T>,
    range: &RangeInclusive<f64>,
) -> Violations {
    find_invalid_values(array, |value| {
        let value: f64 = value.into();
        (*range.start() <= value) & (value <= *range.end())
    })
}

fn find_invalid_values<T: ArrowPrimitiveType<Native: ToString>>(
    array: &PrimitiveArray<T>,
    is_valid: impl Fn(T::Native) -> bool,
) -> Violations {
    // This pass ignores the null mask and has no early exit, so that it is vectorised.
    if array.values().iter().fold(true, |are_valid, &value| are_valid & is_valid(value)) {
        return Violations::default();
    }
    Violations::from_values(array.iter().flatten().filter(|&value| !is_valid(value)))
}

/// Hashes each row's `key_columns`. The hash preserves the order of keys that consist of one or two
/// ids. Of another key that starts with an id, it keeps that id in the high half. So the hashes of the
/// largest tables are almost sorted.
fn hash_keys(batch: &RecordBatch, key_columns: &[&str]) -> Option<Vec<u64>> {
    let hasher = FixedState::default();
    let mut hashes = vec![0; batch.num_rows()];
    for column in key_columns {
        let array = batch.column_by_name(column)?;
        if let Some(ids) = array.as_primitive_opt::<Int32Type>()
            && ids.null_count() == 0
        {
            combine_hashes(&mut hashes, ids.values().iter().map(|&id| id as u64));
        } else if let Some(strings) = array.as_string_opt::<i32>() {
            combine_hashes(&mut hashes, strings.iter().map(|string| hasher.hash_one(string)));
        } else {
            let values = (0..array.len()).map(|row_index| format_value(array, row_index));
            combine_hashes(&mut hashes, values.map(|value| hasher.hash_one(value)));
        }
    }

    let is_id = |column: &&str| get_id_column(batch, column).is_some();
    if (key_columns.len() > 2 || !key_columns.iter().all(is_id))
        && let Some(first_ids) = get_id_column(batch, key_columns.first()?)
        && first_ids.null_count() == 0
    {
        for (hash, id) in hashes.iter_mut().zip(first_ids.values()) {
            *hash = (*id as u64) << 32 | mix_bits(*hash) >> 32;
        }
    }
    Some(hashes)
}

fn combine_hashes(hashes: &mut [u64], values: impl Iterator<Item = u64>) {
    for (hash, value) in hashes.iter_mut().zip(values) {
        *hash = hash.wrapping_mul((1 << 32) + 15).wrapping_add(value);
    }
}

fn format_value(array: &dyn Array, row_index: usize) -> String {
    if array.is_null(row_index) {
        return "null".into();
    }
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(row_index).into(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row_index).to_string(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row_index).to_string(),
        _ => format!("{:?}", array.slice(row_index, 1)),
    }
}
