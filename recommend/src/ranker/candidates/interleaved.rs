//! The sparse vectors of several signals, stored item by item.

use std::sync::Arc;

use guru_vectors::Entry;

use crate::ranker::{Comparator, LinearScorer, item_vectors::prefetch_start, pairs::PairRow};

/// A candidate's entries are adjacent, so reading them misses the cache once and not once per signal.
pub(super) struct InterleavedRows {
    /// The comparators whose vectors are copied.
    comparators: Vec<Arc<Comparator>>,
    /// The row of comparator `c` for item `i` starts at `offsets[i * comparators.len() + c]`.
    offsets: Vec<usize>,
    entries: Vec<Entry>,
}

impl InterleavedRows {
    /// Copies the sparse signals that do not depend on shared raters.
    pub fn new(scorer: &LinearScorer) -> Self {
        let mut comparators = Vec::new();
        let mut matrices = Vec::new();
        for (_, signal) in &scorer.weighted_signals {
            if let Some(rows) = signal.get_sparse_rows()
                && signal.shrinkage.is_none()
                && !rows.entries().is_empty()
            {
                comparators.push(signal.comparator.clone());
                matrices.push(rows);
            }
        }

        let mut offsets = Vec::with_capacity(scorer.items.len() * matrices.len() + 1);
        let mut entries =
            Vec::with_capacity(matrices.iter().map(|rows| rows.entries().len()).sum());
        offsets.push(0);
        for item_index in 0..scorer.items.len() {
            for rows in &matrices {
                entries.extend_from_slice(rows.row(item_index));
                offsets.push(entries.len());
            }
        }
        Self { comparators, offsets, entries }
    }

    /// Computes the products of every copied signal for `pairs`.
    pub fn set_products<'a>(&'a self, pairs: &mut PairRow<'a>) {
        let signal_count = self.comparators.len();
        let get_offsets = |column| {
            &self.offsets[pairs.columns().get_item_index(column) * signal_count..][..=signal_count]
        };
        let item_offsets: Vec<&[usize]> = (0..pairs.columns().len()).map(get_offsets).collect();
        let get_entries = |offsets: &[usize], start: usize, end: usize| {
            &self.entries[offsets[start]..offsets[end]]
        };
        let mut rows: Vec<&[Entry]> =
            item_offsets.iter().map(|offsets| get_entries(offsets, 0, signal_count)).collect();
        rows.iter().for_each(|entries| prefetch_start(entries));

        for (index, comparator) in self.comparators.iter().enumerate() {
            rows.clear();
            rows.extend(item_offsets.iter().map(|offsets| get_entries(offsets, index, index + 1)));
            let vectors = comparator.get_vectors().expect("the comparator has sparse vectors");
            pairs.set_row_products(vectors, &rows);
        }
    }
}
