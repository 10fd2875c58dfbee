//! Ratings similarity: a weighted sum of the cosine of rating residuals and the dot product of
//! audience factors, shrunk towards 0 for pairs with few shared raters.
//!
//! A pair without shared raters scores 0, so only co-rated pairs are scored. Items are ordered by
//! descending rating count, and each is compared with the items after it: popular items by a SIMD scan
//! (`lane_scan`), and the others through their raters' posting lists (`posting_scan`).

mod lane_scan;
mod posting_scan;

use std::{cmp::Reverse, ops::Range};

use guru_schema::{
    Cancelled, ItemIndex, ProgressCallback,
    tables::{Factors, ItemBias, RatingScale, RatingValue, UserBias},
};
use guru_vectors::{
    DenseMatrix, LANES, RatingMatrix, SparseMatrix, build_factor_matrix,
    search::{PairSink, ScoredPair},
};
use rayon::prelude::*;

use self::posting_scan::PostingScan;
use crate::{BlockScorer, Norms, RatingsSettings, Scope, Similarity, TopKCollector};

/// For up to this many rows, SIMD scans are faster than building the posting lists.
const MAX_UNINDEXED_ROWS: usize = 4 * LANES;

/// The similarity of the ratings rationale.
pub struct RatingsSimilarity {
    items: ItemIndex,
    /// Rating residuals, in rows of unit norm.
    residuals: SparseMatrix,
    /// The audience factors, scaled so that their dot product includes the weight `latent`.
    factors: DenseMatrix,
    settings: RatingsSettings,
}

impl RatingsSimilarity {
    /// Compares the items with at least `settings.min_shared_raters` ratings. `dirty_items` are
    /// ordered first, as [`update_graph`](crate::update_graph) requires.
    pub fn new(
        ratings: &[RatingValue],
        (scale, item_biases, user_biases): (RatingScale, &[ItemBias], &[UserBias]),
        audience_factors: &[Factors],
        settings: &RatingsSettings,
        dirty_items: &ItemIndex,
    ) -> Self {
        let mut eligible_items: Vec<_> = item_biases
            .iter()
            .filter(|item| item.ratings as u32 >= settings.min_shared_raters)
            .map(|item| (!dirty_items.contains(item.item_id), Reverse(item.ratings), item.item_id))
            .collect();
        eligible_items.sort_unstable();
        let item_ids = eligible_items.iter().map(|&(.., item_id)| item_id).collect();
        let items = ItemIndex::from_ordered_ids(item_ids);

        let (residuals, factors) = rayon::join(
            || {
                RatingMatrix::new(&items, ratings, scale)
                    .into_residuals(&items, item_biases, user_biases)
                    .normalise_rows()
            },
            || build_factor_matrix(&items, audience_factors, settings.latent.sqrt()),
        );
        let settings =
            RatingsSettings { min_shared_raters: settings.min_shared_raters.max(1), ..*settings };
        Self { items, residuals, factors, settings }
    }

    /// Returns a pair's score. `sums` are as in [`guru_vectors::LaneBlock::accumulate_sums`], and
    /// include the squares if the norms are [`Norms::Shared`].
    #[inline(always)]
    fn compute_score<const SUMS: usize>(&self, sums: [f32; SUMS], audience_product: f32) -> f32 {
        let cosine = match *sums.as_slice() {
            [dot, _, squares, other_squares] => {
                dot / (squares.sqrt() * other_squares.sqrt()).max(f32::MIN_POSITIVE)
            }
            _ => sums[0],
        };
        let shared_count = sums[1];
        let confidence = shared_count / (shared_count + self.settings.shrinkage).max(1.0);
        (audience_product + (1.0 - self.settings.latent) * cosine) * confidence
    }
}

impl Similarity for RatingsSimilarity {
    fn items(&self) -> &ItemIndex {
        &self.items
    }

    fn create_block_scorer(&self, row_count: usize) -> BlockScorer<'_> {
        let search = CoRatedSearch::new(self, row_count);
        Box::new(move |rows, score_block| {
            let width = self.items.len() - rows.start;
            let mut scratch = Scratch::default();
            score_block.fill(0.0);
            for start in rows.clone().step_by(LANES) {
                let lane_rows = start..rows.end.min(start + LANES);
                search.scan_rows(
                    lane_rows,
                    &mut scratch,
                    |_| f32::MIN_POSITIVE,
                    |pairs| {
                        for pair in pairs {
                            let [row, column] = pair.rows.map(|row| row as usize - rows.start);
                            score_block[row * width + column] = pair.score;
                        }
                    },
                );
            }
        })
    }

    fn collect_candidates(
        &self,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        let search = CoRatedSearch::new(self, scope.count_rows(&self.items));
        // Blocks decrease in cost, so `par_bridge`, which dispatches them in order, balances the load.
        let blocks = scope.list_blocks(&self.items, LANES).into_iter().par_bridge();
        blocks.try_for_each_init(Scratch::default, |scratch, rows| {
            search.scan_rows(
                rows.clone(),
                scratch,
                |position| collector.load_threshold(position),
                |pairs| collector.push_pairs(pairs),
            );
            on_progress(rows.len())
        })
    }
}

/// Finds the co-rated pairs of a block of rows with the faster of the two scans.
struct CoRatedSearch<'a> {
    similarity: &'a RatingsSimilarity,
    /// The transpose of the residuals: each user's items, by ascending position.
    posting_lists: Option<SparseMatrix>,
    /// For each row, the number of ratings that its raters gave to later rows.
    posting_counts: Vec<usize>,
}

/// The accumulators of one thread, for either kind of norm.
#[derive(Default)]
struct Scratch {
    whole_norms: PostingScan<1>,
    shared_norms: PostingScan<3>,
}

impl<'a> CoRatedSearch<'a> {
    /// Prepares to scan the first `row_count` rows.
    fn new(similarity: &'a RatingsSimilarity, row_count: usize) -> Self {
        let residuals = &similarity.residuals;
        if row_count <= MAX_UNINDEXED_ROWS && row_count < residuals.row_count() {
            return Self { similarity, posting_lists: None, posting_counts: Vec::new() };
        }
        let (posting_lists, posting_counts) =
            rayon::join(|| residuals.transposed(), || count_later_postings(residuals));
        Self { similarity, posting_lists: Some(posting_lists), posting_counts }
    }

    /// Passes to `push_pairs` each pair of one of up to [`LANES`] `rows` and a later row, in that order,
    /// whose score reaches `load_threshold` of either.
    fn scan_rows(
        &self,
        rows: Range<usize>,
        scratch: &mut Scratch,
        load_threshold: impl Fn(usize) -> f32,
        push_pairs: impl FnMut(&[ScoredPair]),
    ) {
        let similarity = self.similarity;
        let posting_lists = self.posting_lists.as_ref().filter(|_| self.are_postings_faster(&rows));
        match (posting_lists, similarity.settings.norms) {
            (Some(lists), Norms::Whole) => {
                scratch.whole_norms.scan_rows(similarity, lists, rows, load_threshold, push_pairs);
            }
            (Some(lists), Norms::Shared) => {
                scratch.shared_norms.scan_rows(similarity, lists, rows, load_threshold, push_pairs);
            }
            (None, Norms::Whole) => {
                lane_scan::scan_rows::<2>(similarity, rows, load_threshold, push_pairs);
            }
            (None, Norms::Shared) => {
                lane_scan::scan_rows::<4>(similarity, rows, load_threshold, push_pairs);
            }
        }
    }

    /// Compares the estimated CPU cycles of the two scans.
    fn are_postings_faster(&self, rows: &Range<usize>) -> bool {
        let RatingsSimilarity { residuals, factors, .. } = self.similarity;
        let later_row_count = residuals.row_count() - rows.start;
        let later_entry_count = residuals.entries().len() - residuals.row_range(rows.start).start;
        let factor_count = factors.column_count();
        let lane_cost = 5 * later_entry_count
            + (40 + 2 * factor_count) * later_row_count
            + 2 * residuals.column_count();

        let posting_count: usize = self.posting_counts[rows.clone()].iter().sum();
        let pair_count = (posting_count / 5).min(rows.len() * later_row_count);
        4 * posting_count + (10 + factor_count / 2) * pair_count < lane_cost
    }
}

fn count_later_postings(residuals: &SparseMatrix) -> Vec<usize> {
    let mut later_counts = vec![0_u32; residuals.column_count()];
    let mut posting_counts = vec![0; residuals.row_count()];
    for (row, posting_count) in posting_counts.iter_mut().enumerate().rev() {
        for entry in residuals.row(row) {
            let later_count = &mut later_counts[entry.column as usize];
            *posting_count += *later_count as usize;
            *later_count += 1;
        }
    }
    posting_counts
}
