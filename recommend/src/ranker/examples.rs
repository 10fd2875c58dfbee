//! Converting similarity labels to training examples.

use foldhash::HashSet;
use guru_schema::{
    ItemId, ItemIndex,
    random::tie_break_key,
    tables::{GivenLabel, LabelRow, Verdict},
};
use guru_vectors::DenseMatrix;

use super::{
    FeatureStore, Measure, Signal, build_signals, evidence::Evidence, signal::compute_pair_values,
};
use crate::responses::LatestRows;

/// The number of negatives sampled per positive label, to substitute for missing negative labels.
const NEGATIVES_PER_POSITIVE: usize = 10;

/// A binary similarity label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    /// The query item.
    pub item: ItemId,
    /// The candidate item.
    pub other: ItemId,
    /// Whether `other` is similar to `item`.
    pub similar: bool,
}

/// Returns `file_labels`, followed by each labeller's [label](LatestRows::get_label) of each
/// unordered pair in `logged_labels`. "Not sure" yields no label.
pub fn collect_labels(file_labels: &[GivenLabel], logged_labels: &[LabelRow]) -> Vec<Label> {
    let latest_rows: LatestRows<LabelRow> = logged_labels.iter().cloned().collect();
    let mut decided_rows: Vec<&LabelRow> =
        latest_rows.iter_labels().filter(|row| row.verdict != Verdict::NotSure).collect();
    decided_rows.sort_by_key(|row| (row.item_id, row.other_id));

    let mut labels: Vec<Label> = file_labels
        .iter()
        .map(|row| Label { item: row.item_id, other: row.other_id, similar: row.similar })
        .collect();
    labels.extend(decided_rows.into_iter().map(|row| Label {
        item: row.item_id,
        other: row.other_id,
        similar: row.verdict == Verdict::Similar,
    }));
    labels
}

/// A pair of indices into [`FeatureStore::items`], with its class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Example {
    pub item_index: usize,
    pub other_index: usize,
    pub is_positive: bool,
    /// Whether it is a randomly sampled negative rather than a label.
    pub is_sampled: bool,
}

/// Labelled pairs and sampled negatives, with every signal's value for each.
pub struct LabelledExamples {
    /// The items that `pairs` refers to.
    pub(crate) items: ItemIndex,
    pub(crate) pairs: Vec<Example>,
    /// The density of each pair.
    pub(crate) densities: Vec<f32>,
    pub(crate) signal_names: Vec<String>,
    /// One row per pair, and one column per signal.
    pub(crate) values: DenseMatrix,
}

impl LabelledExamples {
    /// Computes the signal values of `labels`. Skips a label that pairs an item with itself, or
    /// that names an item outside `features.items`.
    pub fn new(features: &FeatureStore, measure: Measure, labels: &[Label]) -> Self {
        let mut pairs = Vec::new();
        for label in labels {
            if let Some(item_index) = features.items.position(label.item)
                && let Some(other_index) = features.items.position(label.other)
                && item_index != other_index
            {
                pairs.push(Example {
                    item_index,
                    other_index,
                    is_positive: label.similar,
                    is_sampled: false,
                });
            }
        }
        pairs.extend(sample_negatives(features, &pairs));

        let signals = build_signals(features, measure, |_| true);
        let signal_refs: Vec<&Signal> = signals.iter().collect();
        let index_pairs: Vec<_> =
            pairs.iter().map(|pair| (pair.item_index, pair.other_index)).collect();
        let values = compute_pair_values(&signal_refs, &index_pairs);
        let signal_names = signals.into_iter().map(|signal| signal.name).collect();
        let evidence = Evidence::from_rating_counts(&features.count_ratings());
        let densities =
            index_pairs.into_iter().map(|pair| evidence.get_density(pair.into())).collect();
        Self { items: features.items.clone(), pairs, densities, signal_names, values }
    }

    /// The number of labels that were not skipped.
    pub fn label_count(&self) -> usize {
        self.pairs.iter().filter(|pair| !pair.is_sampled).count()
    }
}

/// Samples negatives in proportion to their rating count. Labellers name popular items, so against
/// uniformly sampled negatives a model would learn popularity instead of similarity.
fn sample_negatives(features: &FeatureStore, labelled_pairs: &[Example]) -> Vec<Example> {
    let mut total_weight = 0;
    let mut cumulative_weights = Vec::new();
    for rating_count in features.count_ratings() {
        total_weight += rating_count.max(1) as u64;
        cumulative_weights.push(total_weight);
    }
    let excluded_pairs: HashSet<_> = labelled_pairs
        .iter()
        .flat_map(|pair| [(pair.item_index, pair.other_index), (pair.other_index, pair.item_index)])
        .collect();

    let mut negatives = Vec::new();
    for positive in labelled_pairs.iter().filter(|pair| pair.is_positive) {
        let item_index = positive.item_index;
        let seed =
            tie_break_key(features.items.id(item_index), features.items.id(positive.other_index));
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..NEGATIVES_PER_POSITIVE {
            let point = rng.u64(..total_weight);
            let other_index = cumulative_weights.partition_point(|&weight| weight <= point);
            if other_index != item_index && !excluded_pairs.contains(&(item_index, other_index)) {
                negatives.push(Example {
                    item_index,
                    other_index,
                    is_positive: false,
                    is_sampled: true,
                });
            }
        }
    }
    negatives
}

#[cfg(test)]
mod tests {
    use guru_schema::TimestampMicros;

    use super::*;

    fn create_row(labeller: &str, other_id: i32, verdict: Verdict, timestamp: i64) -> LabelRow {
        LabelRow {
            labeller: labeller.into(),
            item_id: ItemId(1),
            other_id: ItemId(other_id),
            verdict,
            methods: Vec::new(),
            judged_at: TimestampMicros(timestamp),
        }
    }

    #[test]
    fn keeps_only_latest_verdict_per_labeller_and_pair() {
        let rows = [
            create_row("ann", 2, Verdict::Similar, 0),
            create_row("ann", 2, Verdict::NotSimilar, 1),
            create_row("bo", 2, Verdict::Similar, 2),
            create_row("bo", 3, Verdict::Similar, 3),
            create_row("bo", 3, Verdict::Withdrawn, 4),
        ];
        let labels = collect_labels(&[], &rows);
        let actual: Vec<_> = labels.iter().map(|label| (label.other.0, label.similar)).collect();
        assert_eq!(actual, [(2, false), (2, true)]);
    }
}
