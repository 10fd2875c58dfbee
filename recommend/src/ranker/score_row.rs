//! Scoring one query item against many items. A row is short enough to stay in the cache.

use guru_schema::{ItemId, tables::Similar};
use guru_vectors::dense::run_vectorised;

use super::{
    LinearScorer, ScoreBreakdown, Signal,
    co_ratings::CoRatingIndex,
    columns::Columns,
    evidence::{Evidence, MixedWeight},
    pairs::PairRow,
    signal::RaterShrinkage,
    signals::{NAMES_SIGNAL, SERIES_SIGNAL},
};

/// The value of [`NAMES_SIGNAL`] or [`SERIES_SIGNAL`] from which two items are in one series.
const SAME_SERIES_THRESHOLD: f32 = 0.7;
/// The number of columns in a row of [`LinearScorer::scan_catalogue`]. It is an odd number of cache
/// lines, so that the rows of a batch do not compete for one cache set.
const SCAN_ROW_LENGTH: usize = 127 * 16;

/// The scores of a [`PairRow`]. A worker reuses it from row to row.
#[derive(Default)]
pub(super) struct ScoreRow {
    /// The total scores. A pair whose only positive contribution is context scores negative
    /// infinity, so that it is never listed.
    pub scores: Vec<f32>,
    /// One row per field of [`ScoreBreakdown`], in declaration order.
    contributions: [Vec<f32>; 5],
    /// The unweighted values of [`NAMES_SIGNAL`].
    name_overlaps: Vec<f32>,
    /// The unweighted values of [`SERIES_SIGNAL`].
    series_matches: Vec<f32>,
}

impl ScoreRow {
    fn reset(&mut self, length: usize) {
        let Self { scores, contributions, name_overlaps, series_matches } = self;
        for values in contributions.iter_mut().chain([name_overlaps, series_matches]) {
            values.clear();
            values.resize(length, 0.0);
        }
        scores.resize(length, 0.0);
    }

    #[inline(always)]
    fn sum_contributions(&mut self, intercept: f32) {
        let length = self.scores.len();
        let [text, provenance, ratings, context, custom] =
            self.contributions.each_ref().map(|values| &values[..length]);
        for (column, score) in self.scores.iter_mut().enumerate() {
            let is_related =
                text[column].max(provenance[column]).max(ratings[column]).max(custom[column]) > 0.0;
            let sum = intercept
                + text[column]
                + provenance[column]
                + ratings[column]
                + context[column]
                + custom[column];
            *score = if is_related { sum } else { f32::NEG_INFINITY };
        }
    }

    /// Returns the score at `column`, even if the pair is unrelated.
    pub fn sum_column(&self, column: usize, intercept: f32) -> f32 {
        self.contributions.iter().fold(intercept, |sum, values| sum + values[column])
    }

    /// Builds the `similar` row for `column`, with rank 0.
    pub fn build_row(&self, column: usize, item_id: ItemId, similar_id: ItemId) -> Similar {
        let [text, provenance, ratings, context, custom] =
            self.contributions.each_ref().map(|values| values[column]);
        let breakdown = ScoreBreakdown { text, provenance, ratings, context, custom };
        let same_series =
            self.name_overlaps[column].max(self.series_matches[column]) >= SAME_SERIES_THRESHOLD;
        Similar { same_series, ..breakdown.to_row(item_id, 0, similar_id, self.scores[column]) }
    }
}

impl LinearScorer {
    /// Fills the row-major `scores` with the total score of each item of `batch` against every item.
    pub(crate) fn fill_scores(&self, batch: &[usize], scores: &mut [f32]) {
        self.scan_catalogue(batch, |position, pairs, row| {
            for column in 0..row.scores.len() {
                let cell = position * self.items.len() + pairs.columns().get_item_index(column);
                scores[cell] = row.sum_column(column, self.intercept.sparse);
            }
        });
    }

    /// Scores each item of `batch`, which has at most [`guru_vectors::LANES`], against every item.
    /// `visit` receives each row, after the position of its query item in `batch`.
    pub(super) fn scan_catalogue(
        &self,
        batch: &[usize],
        mut visit: impl FnMut(usize, &PairRow, &ScoreRow),
    ) {
        let mut pairs = PairRow::for_batch(batch);
        let mut row = ScoreRow::default();
        let co_ratings =
            self.get_co_rating_index().map(|index| (index, index.compute_batch_products(batch)));
        for start in (0..self.items.len()).step_by(SCAN_ROW_LENGTH) {
            for position in 0..batch.len() {
                pairs.select_range(position, start..self.items.len().min(start + SCAN_ROW_LENGTH));
                if let Some((index, co_ratings)) = &co_ratings {
                    index.set_products(&co_ratings[position], &mut pairs);
                }
                self.fill_row(&mut pairs, &mut row);
                visit(position, &pairs, &row);
            }
        }
    }

    /// Overwrites `row` with the scores of `pairs`.
    pub(super) fn fill_row<'a>(&'a self, pairs: &mut PairRow<'a>, row: &mut ScoreRow) {
        row.reset(pairs.columns().len());
        let densities = self.compute_densities(pairs);
        for (weight, signal) in &self.weighted_signals {
            if signal.comparator.is_empty() {
                continue;
            }
            let values = match signal.name.as_str() {
                NAMES_SIGNAL => &mut row.name_overlaps,
                SERIES_SIGNAL => &mut row.series_matches,
                _ => &mut row.scores,
            };
            signal.fill_row(pairs, values);
            let sums = &mut row.contributions[ScoreBreakdown::get_field_index(signal.rationale)];
            add_weighted_values(*weight, &densities, values, sums);
        }
        run_vectorised(
            #[inline(always)]
            || {
                if let Some(evidence) = &self.evidence {
                    self.apply_evidence(
                        evidence,
                        pairs.item_index(),
                        pairs.columns(),
                        &densities,
                        row,
                    );
                }
                row.sum_contributions(self.intercept.sparse);
            },
        );
    }

    /// Returns the factor of the item at `item_index` in the density of its pairs.
    pub(super) fn get_item_density(&self, item_index: usize) -> f32 {
        self.evidence.as_ref().map_or(0.0, |evidence| evidence.densities[item_index])
    }

    fn get_shrinkage(&self) -> Option<&RaterShrinkage> {
        self.weighted_signals.iter().find_map(|(_, signal)| signal.shrinkage.as_ref())
    }

    pub(super) fn get_co_rating_index(&self) -> Option<&CoRatingIndex> {
        self.get_shrinkage()?.index.as_deref()
    }

    /// Returns the number of entries in the signals' sparse vectors.
    pub(super) fn count_sparse_values(&self) -> usize {
        let signals = self.weighted_signals.iter().map(|(_, signal)| signal);
        let rows = signals.filter_map(Signal::get_sparse_rows);
        rows.map(|rows| rows.entries().len()).sum::<usize>()
            + self.get_shrinkage().map_or(0, |shrinkage| shrinkage.shared_raters.count_values())
    }

    /// Returns the density of each of `pairs`.
    pub(super) fn compute_densities(&self, pairs: &PairRow) -> Vec<f32> {
        let Some(Evidence { densities, .. }) = &self.evidence else {
            return vec![0.0; pairs.columns().len()];
        };
        let item_density = densities[pairs.item_index()];
        let other_densities = pairs.columns().select_values(densities);
        other_densities.iter().map(|density| item_density * density).collect()
    }

    /// Adds the imputed custom signals to `row`, and the evidence term to its context.
    #[inline(always)]
    fn apply_evidence(
        &self,
        evidence: &Evidence,
        item_index: usize,
        columns: &Columns,
        densities: &[f32],
        row: &mut ScoreRow,
    ) {
        let length = densities.len();
        let [text, provenance, ratings, context, custom] =
            row.contributions.each_mut().map(|values| &mut values[..length]);
        let series_matches = &row.series_matches[..length];
        let reliabilities = columns.select_values(&evidence.reliabilities);
        let reliabilities = &reliabilities[..length];
        let item_reliability = evidence.reliabilities[item_index];
        let series_weight = self.get_series_weight();

        for imputation in &self.imputations {
            for column in 0..length {
                let built_in_sum = text[column] + provenance[column] + ratings[column];
                let pair = [item_index, columns.get_item_index(column)];
                custom[column] += imputation.impute(pair, densities[column], built_in_sum);
            }
        }
        for column in 0..length {
            let built_in_sum = text[column] + provenance[column] + ratings[column];
            context[column] += self.compute_evidence_term(
                self.intercept.sparse + built_in_sum + context[column] + custom[column],
                series_weight * series_matches[column],
                densities[column],
                item_reliability * reliabilities[column],
            );
        }
    }
}

/// Adds each of `values` to its element of `sums`, with the `weight` at its element of `densities`.
pub(super) fn add_weighted_values(
    weight: MixedWeight,
    densities: &[f32],
    values: &[f32],
    sums: &mut [f32],
) {
    run_vectorised(
        #[inline(always)]
        || {
            for ((sum, value), &density) in sums.iter_mut().zip(values).zip(densities) {
                *sum += weight.interpolate(density) * value;
            }
        },
    );
}
