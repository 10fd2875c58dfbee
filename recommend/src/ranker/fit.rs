//! Fitting a [`Model`] to labelled examples.
//!
//! A [`MixedWeight`] is fitted as three non-negative parts: one for all pairs, one for sparse pairs
//! and one for dense pairs. The L2 penalty favours the first, so the sparse and dense weights differ
//! only where the labels show that they should.

use std::collections::BTreeSet;

use guru_schema::ItemId;
use guru_vectors::DenseMatrix;

use super::{
    LabelledExamples, Learner, Model,
    evidence::MixedWeight,
    learner::{Prior, TrainingRow},
    presets,
    training_set::TrainingSet,
};

/// The L2 penalty of a fit from zero weights against sampled negatives, for a signal with
/// [`REFERENCE_DEVIATION`]. It is proportional to the deviation rather than the variance, so that
/// weight is spread over the dense signals. That generalises to other labellers better than relying
/// on a sparse signal such as a shared name.
const SAMPLED_NEGATIVE_PENALTY: f64 = 0.004;
const REFERENCE_DEVIATION: f64 = 0.2;
/// The lower limit of the L2 penalty, approached as the label count grows.
const MIN_PENALTY: f64 = 1e-4;
/// The L2 penalty on the summed loss of a fit from zero weights to labels of both classes.
const ZERO_PRIOR_STRENGTH: f64 = 1.2;
/// The L2 penalty on the summed loss of a fit from a trained model, for each part of a weight. A
/// label's gradient is at most its weight times its signal values, so this bounds how far one label
/// moves the model at any label count.
const TRAINED_PRIOR_STRENGTH: f64 = 40.0;
/// A smaller weight of a fit from zero weights is set to 0, so that its signal is not computed.
const MIN_WEIGHT: f32 = 0.02;
/// The number of parts of a [`MixedWeight`].
const PART_COUNT: usize = 3;

impl Model {
    /// Fits a model from zero weights to the examples of one or more lakes, which count equally.
    /// Returns `None` unless some lake has both classes.
    pub fn fit(lakes: &[LabelledExamples], learner: Learner) -> Option<Self> {
        Self::fit_without(lakes, |_| false, learner)
    }

    /// Like [`Self::fit`], but omits the pairs in which either item satisfies `is_held_out`.
    pub(crate) fn fit_without(
        lakes: &[LabelledExamples],
        is_held_out: impl Fn(ItemId) -> bool,
        learner: Learner,
    ) -> Option<Self> {
        let design = DesignMatrix::new(lakes, is_held_out)?;

        // Sampled negatives are weak supervision at any count, so their part of the penalty is
        // constant. The part of labelled negatives falls as the label count grows.
        let sampled_share = design.sampled_share;
        let labelled_penalty = MIN_PENALTY + ZERO_PRIOR_STRENGTH / design.total_weight;
        let mut prior_model = Self::default();
        let mut penalties = Vec::new();
        for (signal_index, name) in design.signal_names.iter().enumerate() {
            let prior = presets::get_signal_prior(name);
            let deviation = design.compute_deviation(signal_index) / REFERENCE_DEVIATION;
            let sampled_penalty = match prior.penalty_factor {
                Some(factor) => SAMPLED_NEGATIVE_PENALTY * factor * deviation,
                None => presets::FIXED_WEIGHT_PENALTY,
            };
            let penalty =
                sampled_share * sampled_penalty + (1.0 - sampled_share) * labelled_penalty;
            penalties.push(penalty.max(MIN_PENALTY));
            prior_model.set_weight(name, MixedWeight::from_constant(prior.weight));
        }

        let mut model = design.fit(&prior_model, &penalties, 0.0, learner);
        for name in &design.signal_names {
            let weight = model.get_weight(name);
            if weight.sparse.max(weight.dense) < MIN_WEIGHT {
                model.set_weight(name, MixedWeight::default());
            }
        }
        Some(model)
    }

    /// Fits a model with an L2 penalty towards `self` that falls as the label count grows. Returns
    /// `None` unless `examples` has both classes.
    pub fn retrain(&self, examples: &LabelledExamples, learner: Learner) -> Option<Self> {
        let design = DesignMatrix::new(std::slice::from_ref(examples), |_| false)?;
        let penalty = MIN_PENALTY + TRAINED_PRIOR_STRENGTH / design.total_weight;
        let penalties: Vec<f64> = (0..design.signal_names.len())
            .map(|signal_index| penalty * design.find_max_magnitude(signal_index).max(1.0))
            .collect();
        Some(design.fit(self, &penalties, penalty, learner))
    }
}

/// The weighted examples of a fit, with [`PART_COUNT`] columns per signal. The last signal is the
/// constant 1, whose weight is the intercept.
struct DesignMatrix<'a> {
    signal_names: Vec<&'a str>,
    values: DenseMatrix,
    /// Each row's class, and its share of the mean loss.
    targets: Vec<(bool, f64)>,
    /// The fields of [`TrainingSet`], over all lakes.
    label_count: usize,
    total_weight: f64,
    sampled_share: f64,
}

impl<'a> DesignMatrix<'a> {
    fn new(lakes: &'a [LabelledExamples], is_held_out: impl Fn(ItemId) -> bool) -> Option<Self> {
        let sets: Vec<(&LabelledExamples, TrainingSet)> = lakes
            .iter()
            .filter_map(|lake| Some((lake, TrainingSet::new(lake, &is_held_out)?)))
            .collect();
        let names = sets.iter().flat_map(|(lake, _)| &lake.signal_names).map(String::as_str);
        let signal_names = Vec::from_iter(names.collect::<BTreeSet<_>>());
        let row_count = sets.iter().map(|(_, set)| set.shares.len()).sum();

        let mut values = DenseMatrix::zeros(row_count, PART_COUNT * (signal_names.len() + 1));
        let mut targets = Vec::with_capacity(row_count);
        for (lake, set) in &sets {
            let signal_indices: Vec<usize> = lake
                .signal_names
                .iter()
                .map(|name| signal_names.partition_point(|other| *other < name.as_str()))
                .chain([signal_names.len()])
                .collect();
            for &(pair_index, share) in &set.shares {
                let density = lake.densities[pair_index];
                let (parts, _) = values.row_mut(targets.len()).as_chunks_mut::<PART_COUNT>();
                let pair_values = lake.values.row(pair_index).iter().chain([&1.0]);
                for (&signal_index, &value) in signal_indices.iter().zip(pair_values) {
                    parts[signal_index] = [value, value * (1.0 - density), value * density];
                }
                targets.push((lake.pairs[pair_index].is_positive, share / sets.len() as f64));
            }
        }
        let sampled_shares = sets.iter().map(|(_, set)| set.sampled_share);
        Some(Self {
            label_count: sets.iter().map(|(_, set)| set.label_count).max()?,
            total_weight: sets.iter().map(|(_, set)| set.total_weight).sum(),
            sampled_share: sampled_shares.sum::<f64>() / sets.len() as f64,
            signal_names,
            values,
            targets,
        })
    }

    /// Yields each row's value of the signal at `signal_index`, with the row's share.
    fn iter_values(&self, signal_index: usize) -> impl Iterator<Item = (f64, f64)> {
        self.targets.iter().enumerate().map(move |(row, &(_, share))| {
            (f64::from(self.values.row(row)[PART_COUNT * signal_index]), share)
        })
    }

    fn compute_deviation(&self, signal_index: usize) -> f64 {
        let mean: f64 = self.iter_values(signal_index).map(|(value, share)| share * value).sum();
        let squares =
            self.iter_values(signal_index).map(|(value, share)| share * (value - mean).powi(2));
        squares.sum::<f64>().sqrt()
    }

    fn find_max_magnitude(&self, signal_index: usize) -> f64 {
        self.iter_values(signal_index).map(|(value, _)| value.abs()).fold(0.0, f64::max)
    }

    /// Fits a model with one of `penalties` per signal on the distance from `prior_model`.
    fn fit(
        &self,
        prior_model: &Model,
        penalties: &[f64],
        intercept_penalty: f64,
        learner: Learner,
    ) -> Model {
        let mut prior_parts: Vec<[f32; PART_COUNT]> = self
            .signal_names
            .iter()
            .map(|name| split_weight(prior_model.get_weight(name)))
            .collect();
        // The common part of the intercept may be negative, so it is the learner's own intercept.
        let [intercept, sparse_part, dense_part] = split_weight(prior_model.get_intercept());
        prior_parts.push([0.0, sparse_part, dense_part]);
        let part_penalties = penalties.iter().copied().chain([intercept_penalty.max(MIN_PENALTY)]);
        let prior = Prior {
            weights: prior_parts.into_flattened(),
            weight_penalties: part_penalties.flat_map(|penalty| [penalty; PART_COUNT]).collect(),
            intercept,
            intercept_penalty,
        };

        let rows: Vec<TrainingRow> = (0..)
            .zip(&self.targets)
            .map(|(row, &(is_positive, share))| TrainingRow {
                values: self.values.row(row),
                is_positive,
                share,
            })
            .collect();
        let parameters = learner.fit(&rows, &prior);

        let (parts, _) = parameters.weights.as_chunks::<PART_COUNT>();
        let mut model = Model { label_count: self.label_count, ..prior_model.clone() };
        for (name, &signal_parts) in self.signal_names.iter().zip(parts) {
            model.set_weight(name, join_parts(signal_parts));
        }
        let [_, sparse_part, dense_part] = parts[self.signal_names.len()];
        model.set_intercept(join_parts([parameters.intercept, sparse_part, dense_part]));
        model
    }
}

fn split_weight(MixedWeight { sparse, dense }: MixedWeight) -> [f32; PART_COUNT] {
    let common = sparse.min(dense);
    [common, sparse - common, dense - common]
}

fn join_parts([common, sparse, dense]: [f32; PART_COUNT]) -> MixedWeight {
    MixedWeight { sparse: common + sparse, dense: common + dense }
}
