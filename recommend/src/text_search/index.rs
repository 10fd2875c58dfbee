//! Building and reading the inverted index.

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use guru_lake::{Reader, Result};
use guru_schema::{ItemId, Row, Shard, item_schema::ItemSchema, tables::*};
use guru_text::hash_term;
use guru_vectors::{ColumnInterner, RowGroups};
use rayon::prelude::*;

use super::{
    documents::{DocumentChunk, build_documents},
    related::set_related_words,
};

/// Computes the rows of `search_index` for the items of `shard`, sorted by key and without their
/// related words.
pub fn index_shard(
    tables: &Reader,
    item_schema: &ItemSchema,
    shard: Shard,
) -> Result<Vec<SearchPostings>> {
    let mut rows = invert_chunks(DocumentChunk::read_all(tables, None, item_schema, shard)?);
    rows.par_sort_unstable_by(Row::compare);
    Ok(rows)
}

/// Combines the rows of [`index_shard`] for all shards, which must be sorted by key.
pub fn merge_shard_rows(shard_rows: impl Iterator<Item = SearchPostings>) -> Vec<SearchPostings> {
    let mut shard_rows = shard_rows.peekable();
    let mut rows = Vec::new();
    while let Some(first_row) = shard_rows.next() {
        let mut postings = Vec::from_iter(iter_postings(&first_row));
        while let Some(row) = shard_rows.next_if(|row| row.term == first_row.term) {
            postings.extend(iter_postings(&row));
        }
        rows.push(collect_postings(first_row.term, postings));
    }
    rows
}

/// Sets the related words in `rows`, which must cover all items.
pub fn complete_index(rows: &mut [SearchPostings], tables: &Reader) -> Result<()> {
    set_related_words(rows, tables.read(TEXT_FACTORS)?, &tables.read(VOCABULARY)?);
    Ok(())
}

/// Returns one row for each term of `chunks`, which must be in order of item.
fn invert_chunks(chunks: Vec<DocumentChunk>) -> Vec<SearchPostings> {
    // With each chunk grouped by term, a row misses the cache once per chunk and not per posting.
    let group_postings = |DocumentChunk { terms, postings, .. }| {
        let groups = RowGroups::from_cells(terms.len(), || {
            postings.iter().map(|posting| (posting.term_index as usize, *posting))
        });
        (terms, groups)
    };
    let chunks: Vec<_> = chunks.into_par_iter().map(group_postings).collect();

    let mut interner = ColumnInterner::default();
    let mut lengths = Vec::new();
    let mut indexed_chunks = Vec::new();
    for (terms, groups) in chunks {
        let row_indices: Vec<usize> =
            terms.into_iter().map(|term| interner.intern(term) as usize).collect();
        for (term_index, &row_index) in row_indices.iter().enumerate() {
            lengths.resize(lengths.len().max(row_index + 1), 0);
            lengths[row_index] += groups.row(term_index).len();
        }
        indexed_chunks.push((row_indices, groups));
    }

    let terms = interner.into_keys().into_iter().zip(lengths);
    let mut rows: Vec<_> = terms.map(|(term, length)| create_postings(term, length)).collect();
    for (row_indices, groups) in indexed_chunks {
        for (term_index, row_index) in row_indices.into_iter().enumerate() {
            for posting in groups.row(term_index) {
                push_posting(&mut rows[row_index], posting.item, posting.weight, posting.origin);
            }
        }
    }
    rows.retain(|row| !row.item_ids.is_empty());
    rows
}

fn create_postings(term: CompactString, capacity: usize) -> SearchPostings {
    SearchPostings {
        term_hash: hash_term(&term),
        term,
        item_ids: Vec::with_capacity(capacity),
        weights: Vec::with_capacity(capacity),
        origins: Vec::with_capacity(capacity),
        related_words: Vec::new(),
    }
}

/// Returns the row of `term` with `postings`, which may be in any order.
fn collect_postings(
    term: CompactString,
    mut postings: Vec<(ItemId, f32, TermOrigin)>,
) -> SearchPostings {
    postings.sort_by_key(|&(item, ..)| item);
    let mut row = create_postings(term, postings.len());
    for (item, weight, origin) in postings {
        push_posting(&mut row, item, weight, origin);
    }
    row
}

fn push_posting(row: &mut SearchPostings, item: ItemId, weight: f32, origin: TermOrigin) {
    row.item_ids.push(item);
    row.weights.push(weight);
    row.origins.push(origin);
}

/// Iterates over the items of `row` in ascending order, each with its weight and origin.
pub(super) fn iter_postings(
    row: &SearchPostings,
) -> impl Iterator<Item = (ItemId, f32, TermOrigin)> {
    let postings = row.item_ids.iter().zip(&row.weights).zip(&row.origins);
    postings.map(|((&item, &weight), &origin)| (item, weight, origin))
}

/// The documents that supersede their entries in `search_index`.
pub(crate) struct IndexUpdates {
    documents: Vec<SearchDocument>,
    item_ids: HashSet<ItemId>,
}

impl IndexUpdates {
    /// A snapshot of lake format 1 has no index, so all of its items are updates.
    pub fn read(tables: &Reader, item_schema: &ItemSchema) -> Result<Self> {
        let documents = if tables.has_table(SEARCH_INDEX) {
            tables.read(SEARCH_UPDATES)?
        } else {
            build_documents(tables, None, item_schema)?
        };
        Ok(Self { item_ids: documents.iter().map(|row| row.item_id).collect(), documents })
    }

    /// Returns `row` with the postings of the updated items replaced, in order of item.
    fn apply_to_row(&self, row: SearchPostings) -> SearchPostings {
        if self.documents.is_empty() {
            return row;
        }
        let mut postings: Vec<_> =
            iter_postings(&row).filter(|(item, ..)| !self.item_ids.contains(item)).collect();
        for document in &self.documents {
            if let Ok(index) = document.terms.binary_search(&row.term) {
                postings.push((document.item_id, document.weights[index], document.origins[index]));
            }
        }
        SearchPostings { related_words: row.related_words, ..collect_postings(row.term, postings) }
    }
}

/// The postings of the terms that one query has needed.
pub(super) struct PostingCache<'a> {
    tables: &'a Reader,
    updates: &'a IndexUpdates,
    rows_by_term: HashMap<CompactString, SearchPostings>,
}

impl<'a> PostingCache<'a> {
    pub fn new(tables: &'a Reader, updates: &'a IndexUpdates) -> Self {
        Self { tables, updates, rows_by_term: HashMap::default() }
    }

    /// Returns the postings of a loaded `term`, unless no item has it.
    pub fn get_postings(&self, term: &str) -> Option<&SearchPostings> {
        self.rows_by_term.get(term).filter(|row| !row.item_ids.is_empty())
    }

    /// Reads the pages that contain `terms`.
    pub fn load_terms(&mut self, mut terms: Vec<CompactString>) -> Result<()> {
        terms.retain(|term| !self.rows_by_term.contains_key(term));
        terms.sort_unstable();
        terms.dedup();
        if terms.is_empty() {
            return Ok(());
        }
        // `lookup` accepts any 32-bit key column, but takes the keys as item ids.
        let hashes = terms.iter().map(|term| ItemId(hash_term(term)));
        let mut stored_rows = self.tables.lookup(SEARCH_INDEX, "term_hash", hashes)?;
        for term in terms {
            let index = stored_rows.iter().position(|row| row.term == term);
            let row = match index {
                Some(index) => stored_rows.swap_remove(index),
                None => create_postings(term.clone(), 0),
            };
            self.rows_by_term.insert(term, self.updates.apply_to_row(row));
        }
        Ok(())
    }
}
