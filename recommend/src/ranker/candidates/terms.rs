//! Posting lists of the sparse signals' terms, and the partial scores that they yield.

use guru_vectors::{Entry, SparseMatrix};
use rayon::prelude::*;

use super::{Budget, cells::Cells, embedding::Embedding, partial_scores::PartialScores};
use crate::ranker::{
    LinearScorer, Signal, evidence::MixedWeight, item_vectors::prefetch_start, signal::saturate,
};

/// A term has no posting list if it occurs in more than one item in this many, and in more than
/// [`ALWAYS_INDEXED_FREQUENCY`]. No search could afford to visit it.
const MAX_FREQUENCY_DIVISOR: usize = 64;
const ALWAYS_INDEXED_FREQUENCY: usize = 4096;
/// The number of items whose terms one task distributes among the posting lists.
const CHUNK_ITEM_COUNT: usize = 4096;

/// The inverted indices of the sparse signals that do not depend on shared raters.
pub(super) struct TermIndex {
    signals: Vec<IndexedSignal>,
}

struct IndexedSignal {
    weight: MixedWeight,
    signal: Signal,
    /// For each term, the positions of its items.
    posting_lists: SparseMatrix,
}

/// One term of a query item.
struct QueryTerm<'a> {
    /// The estimated contribution to a score, per posting.
    priority: f32,
    signal_index: usize,
    value: f32,
    postings: &'a [Entry],
}

impl TermIndex {
    pub fn new(scorer: &LinearScorer, embedding: &Embedding, cells: &Cells) -> Self {
        let index_signal = |(weight, signal): &(MixedWeight, Signal)| {
            let rows = signal.get_sparse_rows().filter(|_| signal.shrinkage.is_none())?;
            let embedded_columns = embedding.get_embedded_columns(&signal.name);
            let posting_lists = build_posting_lists(signal, rows, embedded_columns, cells);
            Some(IndexedSignal { weight: *weight, signal: signal.clone(), posting_lists })
        };
        let signals = scorer.weighted_signals.par_iter().with_max_len(1).filter_map(index_signal);
        Self { signals: signals.collect() }
    }

    /// Adds the contributions of the most valuable terms of the item at `item_index`, as far as
    /// `budget` allows, with the weights of pairs of `density`. The first of them also mark their items.
    pub fn add_partial_scores(
        &self,
        item_index: usize,
        density: f32,
        budget: Budget,
        scores: &mut PartialScores,
    ) {
        let mut terms = self.select_terms(item_index, density, budget.posting_count);
        let mut remaining_count = budget.marked_count;
        for term in &terms {
            if let Some(count) = remaining_count.checked_sub(term.postings.len()) {
                remaining_count = count;
                term.postings.iter().for_each(|posting| scores.mark_position(posting.column));
            }
        }

        terms.sort_by_key(|term| term.signal_index);
        for signal_terms in terms.chunk_by(|a, b| a.signal_index == b.signal_index) {
            let indexed_signal = &self.signals[signal_terms[0].signal_index];
            scores.add_signal(
                signal_terms.iter().map(|term| (term.value, term.postings)),
                |product| indexed_signal.compute_contribution(product, density),
            );
        }
    }

    /// Returns terms with at most `max_posting_count` postings in all, in descending order of priority.
    fn select_terms(
        &self,
        item_index: usize,
        density: f32,
        max_posting_count: usize,
    ) -> Vec<QueryTerm<'_>> {
        let mut terms = Vec::new();
        for (signal_index, indexed_signal) in self.signals.iter().enumerate() {
            let IndexedSignal { signal, posting_lists, .. } = indexed_signal;
            let rows = signal.get_sparse_rows().expect("an indexed signal is sparse");
            let scale = signal.comparator.get_linear_scale(item_index);
            for entry in rows.row(item_index) {
                let postings = posting_lists.row(entry.column as usize);
                let value = scale * entry.value;
                let contribution = indexed_signal.compute_contribution(value * value, density);
                let priority = contribution.abs() / postings.len() as f32;
                terms.push(QueryTerm { priority, signal_index, value, postings });
            }
        }
        terms.retain(|term| (1..=max_posting_count).contains(&term.postings.len()));
        terms.sort_by(|a, b| b.priority.total_cmp(&a.priority));

        let mut remaining_count = max_posting_count;
        terms.retain(|term| {
            let is_affordable = term.postings.len() <= remaining_count;
            if is_affordable {
                remaining_count -= term.postings.len();
                prefetch_start(term.postings);
            }
            is_affordable
        });
        terms
    }
}

impl IndexedSignal {
    #[inline(always)]
    fn compute_contribution(&self, product: f32, density: f32) -> f32 {
        let value = self.signal.half_saturation.map_or(product, |half| saturate(product, half));
        self.weight.interpolate(density) * value
    }
}

/// Transposes `rows`, without the `embedded_columns` and the terms that are unique or too frequent.
fn build_posting_lists(
    signal: &Signal,
    rows: &SparseMatrix,
    embedded_columns: &[u32],
    cells: &Cells,
) -> SparseMatrix {
    let max_frequency = ALWAYS_INDEXED_FREQUENCY.max(rows.row_count() / MAX_FREQUENCY_DIVISOR);
    let frequencies = rows.count_entries_by_column();
    let mut is_indexed: Vec<bool> =
        frequencies.iter().map(|&count| (2..=max_frequency).contains(&(count as usize))).collect();
    for &column in embedded_columns {
        is_indexed[column as usize] = false;
    }
    let is_indexed = &is_indexed;
    let chunks =
        cells.item_indices.par_chunks(CHUNK_ITEM_COUNT).enumerate().map(|(index, chunk)| {
            let positions = (index * CHUNK_ITEM_COUNT) as u32..;
            chunk.iter().zip(positions).flat_map(move |(&item_index, position)| {
                let scale = signal.comparator.get_linear_scale(item_index as usize);
                let entries = rows.row(item_index as usize).iter();
                entries
                    .filter(move |entry| is_indexed[entry.column as usize])
                    .map(move |entry| (entry.column as usize, position, scale * entry.value))
            })
        });
    SparseMatrix::from_cell_chunks(rows.column_count(), chunks)
}
