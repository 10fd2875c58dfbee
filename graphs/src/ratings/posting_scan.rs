//! Scores an item against the later items that its raters also rated.

use std::ops::Range;

use guru_vectors::{
    Entry, SparseMatrix,
    dense::{dot, prefetch, run_vectorised},
    search::{MIN_PUSHED_PAIRS, ScoredPair},
};

use super::RatingsSimilarity;

/// The number of raters by which loading the end of a posting list precedes reading it.
const LIST_PREFETCH_DISTANCE: usize = 3;
const PREFETCHED_POSTINGS: usize = 48;

/// The number of pairs by which loading an item's audience factors precedes using them.
const FACTOR_PREFETCH_DISTANCE: usize = 8;

/// One later item's sums over the raters that it shares with the current item.
#[derive(Clone, Copy)]
struct Accumulator<const SUMS: usize> {
    /// [`PostingScan::base_count`] plus the number of shared raters. If it is not above that base, the
    /// sums belong to an earlier item and count as 0, so accumulators need no clearing.
    count: u32,
    /// The products and, if `SUMS` is 3, the squares of the current item and of the later one.
    sums: [f32; SUMS],
}

/// The reusable state of one thread.
#[derive(Default)]
pub struct PostingScan<const SUMS: usize> {
    accumulators: Vec<Accumulator<SUMS>>,
    /// An upper bound on the counts in `accumulators`.
    base_count: u32,
    /// Starts with the later items that have enough shared raters.
    co_rated_rows: Vec<u32>,
    pairs: Vec<ScoredPair>,
}

impl<const SUMS: usize> PostingScan<SUMS> {
    /// Implements [`CoRatedSearch::scan_rows`](super::CoRatedSearch::scan_rows).
    pub fn scan_rows(
        &mut self,
        similarity: &RatingsSimilarity,
        posting_lists: &SparseMatrix,
        rows: Range<usize>,
        load_threshold: impl Fn(usize) -> f32,
        mut push_pairs: impl FnMut(&[ScoredPair]),
    ) {
        let row_count = similarity.items.len();
        // Finding all posting lists first lets those cache misses overlap.
        let entries = rows.clone().flat_map(|row| similarity.residuals.row(row));
        let lists: Vec<&[Entry]> =
            entries.map(|entry| posting_lists.row(entry.column as usize)).collect();
        let mut lists = lists.as_slice();
        for row in rows {
            if self.accumulators.is_empty() || self.base_count > u32::MAX / 2 {
                self.accumulators = vec![Accumulator { count: 0, sums: [0.0; SUMS] }; row_count];
                self.co_rated_rows.resize(row_count, 0);
                self.base_count = 0;
            }
            let co_rated_count = self.accumulate_row(similarity, lists, row);
            lists = &lists[similarity.residuals.row(row).len()..];
            run_vectorised(
                #[inline(always)]
                || self.score_pairs(similarity, row, co_rated_count, &load_threshold),
            );
            self.base_count += similarity.residuals.row(row).len() as u32;
            if self.pairs.len() >= MIN_PUSHED_PAIRS {
                push_pairs(&self.pairs);
                self.pairs.clear();
            }
        }
        push_pairs(&self.pairs);
        self.pairs.clear();
    }

    /// Returns the number of rows that it has listed in `co_rated_rows`. `lists` starts with the
    /// posting lists of the raters of `row`.
    fn accumulate_row(
        &mut self,
        similarity: &RatingsSimilarity,
        lists: &[&[Entry]],
        row: usize,
    ) -> usize {
        let base_count = self.base_count;
        let min_count = base_count.saturating_add(similarity.settings.min_shared_raters);
        let accumulators = self.accumulators.as_mut_slice();
        let co_rated_rows = self.co_rated_rows.as_mut_slice();
        let mut co_rated_count = 0;
        for (index, &entry) in similarity.residuals.row(row).iter().enumerate() {
            if let Some(list) = lists.get(index + LIST_PREFETCH_DISTANCE) {
                prefetch(&list[list.len().saturating_sub(PREFETCHED_POSTINGS)..]);
            }
            let postings = lists[index].iter().rev();
            // The loop's body has no branches, because none would be predictable.
            for &posting in postings.take_while(|posting| posting.column as usize > row) {
                let accumulator = &mut accumulators[posting.column as usize];
                let Accumulator { count, mut sums } = *accumulator;
                let terms =
                    [entry.value * posting.value, entry.value.powi(2), posting.value.powi(2)];
                // An arithmetic shift gives all ones if `count > base_count`.
                let mask = (i64::from(base_count) - i64::from(count)) >> 32;
                for (sum, term) in sums.iter_mut().zip(terms) {
                    *sum = f32::from_bits(sum.to_bits() & mask as u32) + term;
                }
                let count = count.max(base_count) + 1;
                *accumulator = Accumulator { count, sums };
                co_rated_rows[co_rated_count] = posting.column;
                co_rated_count += usize::from(count == min_count);
            }
        }
        co_rated_count
    }

    /// Appends to `pairs` the co-rated pairs of `row` that reach either item's threshold.
    #[inline(always)]
    fn score_pairs(
        &mut self,
        similarity: &RatingsSimilarity,
        row: usize,
        co_rated_count: usize,
        load_threshold: impl Fn(usize) -> f32,
    ) {
        let threshold = load_threshold(row);
        let factors = similarity.factors.row(row);
        let mut pair_count = self.pairs.len();
        self.pairs.resize(pair_count + co_rated_count, ScoredPair { rows: [0; 2], score: 0.0 });
        let other_rows = &self.co_rated_rows[..co_rated_count];
        for (index, &other_row) in other_rows.iter().enumerate() {
            if let Some(&later_row) = other_rows.get(index + FACTOR_PREFETCH_DISTANCE) {
                prefetch(similarity.factors.row(later_row as usize));
            }
            let Accumulator { count, sums } = self.accumulators[other_row as usize];
            let shared_count = (count - self.base_count) as f32;
            let audience_product = dot(factors, similarity.factors.row(other_row as usize));
            let score = match *sums.as_slice() {
                [product, squares, other_squares] => {
                    let sums = [product, shared_count, squares, other_squares];
                    similarity.compute_score(sums, audience_product)
                }
                _ => similarity.compute_score([sums[0], shared_count], audience_product),
            };
            self.pairs[pair_count] = ScoredPair { rows: [row as u32, other_row], score };
            pair_count += usize::from(score >= threshold.min(load_threshold(other_row as usize)));
        }
        self.pairs.truncate(pair_count);
    }
}
