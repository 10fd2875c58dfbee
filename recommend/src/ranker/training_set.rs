//! Weighting examples so that both classes count equally and no single label dominates.
//!
//! Each positive label has a weight of 1, and the negative class has the same total. Negative
//! labels share that total, up to [`MAX_NEGATIVE_WEIGHT`] each, and sampled negatives make up the
//! rest. One more label therefore changes each total by a bounded amount, whatever the class ratio.

use guru_schema::ItemId;

use super::{Example, LabelledExamples};

/// The maximum number of positive labels that one negative label can balance.
const MAX_NEGATIVE_WEIGHT: f64 = 2.0;

/// Weighted examples of both classes.
pub(super) struct TrainingSet {
    /// The index of each example whose weight is above 0, and its share of `total_weight`.
    pub shares: Vec<(usize, f64)>,
    /// The number of examples that are labelled rather than sampled.
    pub label_count: usize,
    /// The sum of the weights: the effective number of examples.
    pub total_weight: f64,
    /// The share of the negative class's weight that is on sampled negatives.
    pub sampled_share: f64,
}

impl TrainingSet {
    /// Weights the `examples` in which neither item satisfies `is_held_out`. Returns `None` if those
    /// lack a class.
    pub fn new(examples: &LabelledExamples, is_held_out: impl Fn(ItemId) -> bool) -> Option<Self> {
        let is_included = |pair: &Example| {
            ![pair.item_index, pair.other_index]
                .into_iter()
                .any(|index| is_held_out(examples.items.id(index)))
        };
        let pairs: Vec<(usize, &Example)> =
            examples.pairs.iter().enumerate().filter(|(_, pair)| is_included(pair)).collect();
        let positive_count = pairs.iter().filter(|(_, pair)| pair.is_positive).count();
        let sampled_count = pairs.iter().filter(|(_, pair)| pair.is_sampled).count();
        let negative_count = pairs.len() - positive_count - sampled_count;

        let negative_weight =
            (MAX_NEGATIVE_WEIGHT * negative_count as f64).min(positive_count as f64);
        let sampled_weight = (positive_count as f64 - negative_weight).min(sampled_count as f64);
        let class_weight = negative_weight + sampled_weight;
        if class_weight == 0.0 {
            return None;
        }
        let total_weight = 2.0 * class_weight;
        let mut shares = Vec::new();
        for (index, pair) in pairs {
            let weight = if pair.is_positive {
                class_weight / positive_count as f64
            } else if pair.is_sampled {
                sampled_weight / sampled_count as f64
            } else {
                negative_weight / negative_count as f64
            };
            if weight > 0.0 {
                shares.push((index, weight / total_weight));
            }
        }
        Some(Self {
            shares,
            label_count: positive_count + negative_count,
            total_weight,
            sampled_share: sampled_weight / class_weight,
        })
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::item_schema::ItemSchema;
    use guru_vectors::DenseMatrix;
    use strum::VariantArray;

    use super::*;
    use crate::ranker::{Learner, Model};

    /// Builds examples with three signals in 0..1 that are higher for positives. `outlier` adds one
    /// label of that class with the extreme values of the opposite class.
    fn build_examples(
        positive_count: usize,
        negative_count: usize,
        outlier: Option<bool>,
    ) -> LabelledExamples {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut labels = vec![(true, 0.4); positive_count];
        labels.extend(vec![(false, 0.0); negative_count]);
        let mut rows = Vec::new();
        let mut add_label = |is_positive: bool, min_value: f32, range: f32| {
            let values = [(); 3].map(|()| min_value + range * rng.f32());
            rows.push((
                Example { item_index: 0, other_index: 1, is_positive, is_sampled: false },
                values,
            ));
            for _ in 0..10 * usize::from(is_positive) {
                let values = [(); 3].map(|()| 0.6 * rng.f32());
                rows.push((
                    Example { item_index: 0, other_index: 2, is_positive: false, is_sampled: true },
                    values,
                ));
            }
        };
        for (is_positive, min_value) in labels {
            add_label(is_positive, min_value, 0.6);
        }
        if let Some(is_positive) = outlier {
            add_label(is_positive, if is_positive { 0.0 } else { 1.0 }, 0.0);
        }
        let mut values = DenseMatrix::zeros(rows.len(), 3);
        for (index, (_, row)) in rows.iter().enumerate() {
            values.row_mut(index).copy_from_slice(row);
        }
        let pairs = rows.into_iter().map(|(pair, _)| pair).collect();
        LabelledExamples {
            items: [0, 1, 2].map(ItemId).into_iter().collect(),
            densities: vec![0.5; values.row_count()],
            pairs,
            signal_names: ["genres", "plot", "taste"].map(String::from).into(),
            values,
        }
    }

    #[test]
    fn single_outlier_has_bounded_effect_at_any_class_ratio() {
        let default_model = Model::with_default_weights(&ItemSchema::films());
        let counts = [0, 1, 2, 10, 300];
        let class_counts = counts.into_iter().flat_map(|a| counts.map(|b| (a, b)));
        for (positive_count, negative_count) in class_counts {
            for &learner in Learner::VARIANTS {
                let train_model = |outlier| {
                    let examples = build_examples(positive_count, negative_count, outlier);
                    default_model
                        .retrain(&examples, learner)
                        .unwrap_or_else(|| default_model.clone())
                };
                let baseline_model = train_model(None);
                for is_positive in [false, true] {
                    let perturbed_model = train_model(Some(is_positive));
                    for (signal, weight) in &baseline_model.sparse.weights {
                        let change = (perturbed_model.get_weight(signal).sparse - weight).abs();
                        assert!(
                            change < 0.1,
                            "{learner:?}, {positive_count} positives, {negative_count} negatives: \
                             one label with is_positive = {is_positive} changed {signal} by {change}"
                        );
                    }
                }
            }
        }
    }
}
