//! Reading (item, term, count) rows with dictionary-encoded terms, so that each term is hashed once
//! per row group instead of once per row.

use arrow_array::{Int32Array, RecordBatch, StringArray, cast::AsArray, types::Int32Type};
use foldhash::HashMap;
use guru_schema::{ItemId, TableSchema};
use rayon::prelude::*;

use crate::{DataFile, Reader, Result, decode::ParquetFile};

/// The names of the columns from which [`TermCounts`] are read.
#[derive(Clone, Copy, Debug)]
pub struct TermColumns<'a> {
    /// A column of item ids.
    pub item_id: &'a str,
    /// A string column.
    pub term: &'a str,
    /// An `i32` column.
    pub count: &'a str,
}

/// The rows of a table of term counts. A term's id is its index among the sorted distinct terms.
pub struct TermCounts {
    batches: Vec<TermBatch>,
    /// For each batch, the term id of each entry of its dictionary.
    term_ids: Vec<Vec<u32>>,
    /// The distinct terms, sorted.
    terms: Vec<String>,
}

/// The columns of one row group.
struct TermBatch {
    item_ids: Int32Array,
    /// Indices into `dictionary`.
    term_keys: Int32Array,
    counts: Int32Array,
    dictionary: StringArray,
}

impl TermBatch {
    fn from_batch(batch: &RecordBatch, columns: TermColumns) -> Option<Self> {
        let terms = batch.column_by_name(columns.term)?.as_dictionary_opt::<Int32Type>()?;
        Some(Self {
            item_ids: batch.column_by_name(columns.item_id)?.as_primitive_opt()?.clone(),
            term_keys: terms.keys().clone(),
            counts: batch.column_by_name(columns.count)?.as_primitive_opt()?.clone(),
            dictionary: terms.values().as_string_opt()?.clone(),
        })
    }
}

impl TermCounts {
    /// Reads `columns` of `table` from `reader`.
    pub fn read(reader: &Reader, table: &TableSchema, columns: TermColumns) -> Result<Self> {
        let files = reader.require_files(table.name)?.par_iter();
        let file_batches: Vec<_> = files
            .map(|file| read_term_batches(reader, file, columns))
            .collect::<Result<_>>()
            .map_err(|error| reader.detect_expiry(error))?;
        let batches: Vec<_> = file_batches.into_iter().flatten().collect();
        let (term_ids, terms) = assign_term_ids(&batches);
        Ok(Self { batches, term_ids, terms })
    }

    /// The term of each term id.
    pub fn terms(&self) -> &[String] {
        &self.terms
    }

    /// Iterates over each row's item id, term id and count.
    pub fn entries(&self) -> impl Iterator<Item = (ItemId, u32, i32)> {
        self.batches.iter().zip(&self.term_ids).flat_map(|(batch, term_ids)| {
            let TermBatch { item_ids, term_keys, counts, .. } = batch;
            let rows = item_ids.values().iter().zip(term_keys.values()).zip(counts.values());
            rows.map(|((&item_id, &key), &count)| (ItemId(item_id), term_ids[key as usize], count))
        })
    }
}

fn read_term_batches(
    reader: &Reader,
    file: &DataFile,
    columns: TermColumns,
) -> Result<Vec<TermBatch>> {
    let file = ParquetFile::open(&reader.store, file)?.with_dictionary_column(columns.term)?;
    file.map_batches(&[columns.item_id, columns.term, columns.count], None, &|batch| {
        TermBatch::from_batch(batch, columns).ok_or_else(|| file.build_column_error(columns.term))
    })
}

/// Returns, for each batch, the term id of each entry of its dictionary, and the sorted terms.
fn assign_term_ids(batches: &[TermBatch]) -> (Vec<Vec<u32>>, Vec<String>) {
    // Provisional ids are in order of first occurrence.
    let mut provisional_ids = HashMap::<&str, u32>::default();
    let mut term_ids: Vec<Vec<u32>> = Vec::with_capacity(batches.len());
    for batch in batches {
        let ids = batch.dictionary.iter().map(|term| {
            let next_id = provisional_ids.len() as u32;
            *provisional_ids.entry(term.unwrap_or_default()).or_insert(next_id)
        });
        term_ids.push(ids.collect());
    }

    let mut sorted_terms = Vec::from_iter(provisional_ids);
    sorted_terms.par_sort_unstable();
    let mut final_ids = vec![0; sorted_terms.len()];
    for (&(_, provisional_id), final_id) in sorted_terms.iter().zip(0..) {
        final_ids[provisional_id as usize] = final_id;
    }

    for id in term_ids.iter_mut().flatten() {
        *id = final_ids[*id as usize];
    }
    (term_ids, sorted_terms.into_iter().map(|(term, _)| term.into()).collect())
}
