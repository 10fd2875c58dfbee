//! The search for one item's candidates.

use std::slice;

use guru_schema::random::mix_bits;
use guru_vectors::dense::{self, prefetch};

use super::{
    Budget, CandidateIndex, TYPICAL_DENSITY, Thresholds, cells::Cells,
    partial_scores::PartialScores, sketch::QuerySketch,
};
use crate::ranker::{
    Comparator, LinearScorer,
    co_ratings::CoRatings,
    columns::Columns,
    item_vectors::prefetch_start,
    pairs::PairRow,
    score_row::{ScoreRow, add_weighted_values},
    top_k::TopK,
};

/// How much a cell's best item typically exceeds its centroid, before reliability is applied.
const CELL_SCORE_MARGIN: f32 = 0.25;
/// A smaller contribution of shared raters is within the error of an estimate.
const MIN_CO_RATING_SCORE: f32 = 0.03;
/// The number of matches by which loading a sketch precedes reading it.
const PREFETCH_DISTANCE: usize = 16;

/// The buffers that one worker reuses from item to item.
pub(in crate::ranker) struct Searcher<'a> {
    scorer: &'a LinearScorer,
    index: &'a CandidateIndex,
    partial_scores: PartialScores,
    co_ratings: CoRatings,
    estimates: Vec<f32>,
    pairs: PairRow<'a>,
    row: ScoreRow,
}

/// The parameters of one search.
struct Query<'a> {
    sketch: QuerySketch,
    thresholds: &'a Thresholds,
    budget: Budget,
    /// Gives each query its own order of tied positions, so that no item is in every list.
    tie_seed: u64,
}

impl Query<'_> {
    #[inline]
    fn create_entry(&self, position: usize) -> Option<(u64, u32)> {
        Some((mix_bits(self.tie_seed ^ position as u64), position as u32))
    }
}

impl<'a> Searcher<'a> {
    /// `index` must be built from `scorer`, whose co-ratings must be indexed.
    pub fn new(scorer: &'a LinearScorer, index: &'a CandidateIndex) -> Self {
        Self {
            scorer,
            index,
            partial_scores: PartialScores::new(scorer.items.len()),
            co_ratings: CoRatings::default(),
            estimates: Vec::new(),
            pairs: PairRow::for_lists(),
            row: ScoreRow::default(),
        }
    }

    /// Returns the pairs of the item at `item_index` with its candidates, and their exact scores.
    pub fn score_candidates(
        &mut self,
        item_index: usize,
        thresholds: &Thresholds,
        budget: Budget,
    ) -> (&PairRow<'a>, &ScoreRow) {
        let Self { scorer, index, .. } = *self;
        let sketch = index.sketcher.sketch_query(scorer, item_index);
        let query = Query { sketch, thresholds, budget, tie_seed: mix_bits(item_index as u64) };
        let cells = self.select_cells(&query);
        for &cell in &cells {
            self.partial_scores.mark_range(index.cells.ranges[cell as usize].clone());
        }
        self.add_series_scores(item_index);
        self.add_co_rating_scores(item_index, budget.candidate_count);
        let density = scorer.get_item_density(item_index) * TYPICAL_DENSITY;
        index.terms.add_partial_scores(item_index, density, budget, &mut self.partial_scores);

        let candidates = self.select_candidates(&query, &cells);
        scorer.prefetch_items(&candidates);
        self.pairs.select_list(item_index, candidates);
        index.rows.set_products(&mut self.pairs);
        if let Some(co_rating_index) = scorer.get_co_rating_index() {
            co_rating_index.set_products(&self.co_ratings, &mut self.pairs);
        }
        scorer.fill_row(&mut self.pairs, &mut self.row);
        (&self.pairs, &self.row)
    }

    /// Returns the best cells that the budget allows, in descending order of estimate.
    fn select_cells(&mut self, query: &Query) -> Vec<u32> {
        if !query.sketch.has_rationale {
            return Vec::new();
        }
        let Cells { centroids, ranges, .. } = &self.index.cells;
        let estimates = &mut self.estimates;
        estimates.clear();
        estimates.resize(centroids.len(), CELL_SCORE_MARGIN);
        query.sketch.estimate_scores(|cell| &centroids[cell], estimates);
        dense::add_scaled(estimates, -1.0, &query.thresholds.by_cell);

        let mut remaining_count = query.budget.scanned_count;
        let mut selection =
            TopK::new(2 * remaining_count.div_ceil(query.thresholds.mean_cell_size));
        selection.add_scores(estimates, |cell| query.create_entry(cell));
        let mut cells = selection.into_sorted_values();
        cells.retain(|&cell| {
            let is_needed = remaining_count > 0;
            remaining_count = remaining_count.saturating_sub(ranges[cell as usize].len());
            is_needed
        });
        cells
    }

    fn add_series_scores(&mut self, item_index: usize) {
        let positions = &self.index.cells.positions;
        for (weight, signal) in &self.scorer.weighted_signals {
            if let Comparator::Series(series_index) = &*signal.comparator {
                let columns = Columns::Range(0..positions.len());
                series_index.visit_matches(item_index, &columns, |other_index, value| {
                    self.partial_scores.add_score(positions[other_index], weight.sparse * value);
                });
            }
        }
    }

    fn add_co_rating_scores(&mut self, item_index: usize, candidate_count: usize) {
        let Self { scorer, index, .. } = *self;
        let Some(co_rating_index) = scorer.get_co_rating_index() else { return };
        let matches =
            co_rating_index.find_matches(item_index, candidate_count, &mut self.co_ratings);
        if matches.is_empty() {
            return;
        }
        let mut values = vec![0.0; matches.len()];
        let mut scores = vec![0.0; matches.len()];
        self.pairs.select_list(item_index, matches);
        co_rating_index.set_match_estimates(&self.co_ratings, &mut self.pairs);
        let densities = scorer.compute_densities(&self.pairs);
        for (weight, signal) in &scorer.weighted_signals {
            if signal.shrinkage.is_some() {
                signal.fill_row(&mut self.pairs, &mut values);
                add_weighted_values(*weight, &densities, &values, &mut scores);
            }
        }
        let columns = self.pairs.columns();
        let partial_scores: Vec<(u32, f32)> = (0..scores.len())
            .filter(|&column| scores[column].abs() >= MIN_CO_RATING_SCORE)
            .map(|column| (index.cells.positions[columns.get_item_index(column)], scores[column]))
            .collect();
        // Marking prefetches the sums.
        partial_scores
            .iter()
            .for_each(|&(position, _)| self.partial_scores.mark_position(position));
        for (position, score) in partial_scores {
            self.partial_scores.add_score(position, score);
        }
    }

    /// Returns the items with the highest estimates in ascending order, and clears `partial_scores`.
    fn select_candidates(&mut self, query: &Query, cells: &[u32]) -> Vec<u32> {
        let Cells { sketches, ranges, item_indices, .. } = &self.index.cells;
        let mut selection = TopK::new(query.budget.candidate_count);

        // The partial scores of the matches are taken first, while they are in the cache.
        let (mut match_estimates, positions) = self.select_matches(query);
        for (index, &cell) in cells.iter().enumerate() {
            if let Some(&next_cell) = cells.get(index + 1) {
                let range = ranges[next_cell as usize].clone();
                prefetch_start(&sketches[range.clone()]);
                self.partial_scores.prefetch_range(range);
            }
            let range = ranges[cell as usize].clone();
            let cell_sketches = &sketches[range.clone()];
            let estimates = &mut self.estimates;
            self.partial_scores.take_range(range.clone(), estimates);
            query.sketch.estimate_scores(|offset| &cell_sketches[offset], estimates);
            query.thresholds.subtract_from_scores(range.clone(), estimates);
            selection.add_scores(estimates, |offset| query.create_entry(range.start + offset));
        }

        let get_match_sketch = |index: usize| {
            if let Some(&later_position) = positions.get(index + PREFETCH_DISTANCE) {
                prefetch(slice::from_ref(&sketches[later_position as usize]));
            }
            &sketches[positions[index] as usize]
        };
        query.sketch.estimate_scores(get_match_sketch, &mut match_estimates);
        let match_positions = positions.iter().map(|&position| position as usize);
        query.thresholds.subtract_from_scores(match_positions, &mut match_estimates);
        selection
            .add_scores(&match_estimates, |offset| query.create_entry(positions[offset] as usize));

        let get_item_index = |(_, position): (f32, u32)| item_indices[position as usize];
        let mut candidates: Vec<u32> = selection.into_entries().map(get_item_index).collect();
        candidates.sort_unstable();
        candidates
    }

    /// Takes the partial scores outside the best cells, and returns the highest and their positions.
    fn select_matches(&mut self, query: &Query) -> (Vec<f32>, Vec<u32>) {
        let positions = self.partial_scores.take_matches(&mut self.estimates);
        if query.thresholds.has_exclusions {
            for (score, &position) in self.estimates.iter_mut().zip(&positions) {
                *score *= f32::from(query.thresholds.by_position[position as usize].is_finite());
            }
        }
        let mut selection = TopK::with_threshold(query.budget.match_count, f32::MIN_POSITIVE);
        selection
            .add_scores(&self.estimates, |offset| query.create_entry(positions[offset] as usize));
        selection.into_entries().unzip()
    }
}
