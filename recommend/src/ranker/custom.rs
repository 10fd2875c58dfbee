//! The signals of custom rationales, and their weights in a lake without labels.

use guru_schema::{ItemId, ItemIndex, Rationale, tables::Factors};
use guru_vectors::{DenseMatrix, build_factor_matrix, dense};

use super::{
    Comparator, FeatureStore, ItemVectors, Measure, Model,
    evidence::MixedWeight,
    signal::compute_pair_values,
    signals::{SignalContext, build_signals},
};

/// The standard deviation of a custom signal over random pairs, whatever the vectors' dimension.
const SIGNAL_DEVIATION: f32 = 0.2;
/// The number of random pairs from which the standard deviation is estimated.
const DEVIATION_SAMPLE_SIZE: usize = 4096;
/// A smaller standard deviation of cosines is rounding error.
const MIN_DEVIATION: f32 = 1e-4;
/// The number of items, and of neighbours of each, on which a signal is calibrated.
const CALIBRATION_ITEM_COUNT: usize = 256;
const CALIBRATION_NEIGHBOUR_COUNT: usize = 10;
/// The weight per standard deviation by which the calibration pairs exceed random pairs.
const WEIGHT_PER_DEVIATION: f32 = 0.75;
/// The weight of vectors that agree with no other signal. It orders items that otherwise tie.
const MIN_WEIGHT: f32 = 0.1;
const MAX_WEIGHT: f32 = 1.5;

/// Returns the name of the signal of the custom `rationale`.
pub(super) fn format_signal_name(rationale: Rationale) -> String {
    format!("rationale:{rationale}")
}

/// Returns the name of the model's coefficient that imputes `signal_name` for a pair without vectors.
pub(super) fn format_imputation_name(signal_name: &str) -> String {
    format!("{signal_name}:imputed")
}

/// The vectors of one custom rationale.
pub(super) struct CustomVectors {
    pub rationale: Rationale,
    pub signal_name: String,
    rows: Vec<Factors>,
}

impl CustomVectors {
    pub fn new(rationale: Rationale, rows: Vec<Factors>) -> Self {
        Self { rationale, signal_name: format_signal_name(rationale), rows }
    }

    /// Returns whether each of `items` has a vector.
    pub fn compute_coverage(&self, items: &ItemIndex) -> Vec<bool> {
        let covered_items: ItemIndex = self.rows.iter().map(|row| row.item_id).collect();
        items.ids().iter().map(|&item| covered_items.contains(item)).collect()
    }
}

/// The cosine of the vectors after subtracting their mean, scaled to [`SIGNAL_DEVIATION`]. The raw
/// cosines of many embedding models are high for any pair.
pub(super) fn compare_custom_vectors(context: &SignalContext) -> Comparator {
    let features = context.features;
    let vectors = features
        .custom_vectors
        .iter()
        .find(|vectors| vectors.signal_name == context.signal_name)
        .expect("a custom signal is declared from its vectors");
    let mut matrix = build_factor_matrix(&features.items, &vectors.rows, 1.0);
    let rows: Vec<usize> =
        vectors.rows.iter().filter_map(|row| features.items.position(row.item_id)).collect();

    let dimensions = Vec::from_iter(0..matrix.column_count() as u64);
    let centre = context.statistics.resolve_columns("centre", &dimensions, 0.0, || {
        // Between two vectors, the whole mean would make them opposite however similar they are.
        let row_count = rows.len() as f32;
        let weight = (1.0 - 1.0 / row_count.powi(2)) / row_count;
        let mut centre = vec![0.0; matrix.column_count()];
        for &row in &rows {
            dense::add_scaled(&mut centre, weight, matrix.row(row));
        }
        centre
    });
    for &row in &rows {
        dense::add_scaled(matrix.row_mut(row), -1.0, &centre);
        dense::normalise(matrix.row_mut(row));
    }

    let deviation =
        context.statistics.resolve_value("deviation", || estimate_deviation(&matrix, &rows));
    let scale = if deviation > MIN_DEVIATION { (SIGNAL_DEVIATION / deviation).sqrt() } else { 0.0 };
    matrix.values_mut().iter_mut().for_each(|value| *value *= scale);
    Comparator::Dot(ItemVectors::Dense(matrix))
}

/// Returns the standard deviation of the dot products of random pairs of distinct `rows`.
fn estimate_deviation(matrix: &DenseMatrix, rows: &[usize]) -> f32 {
    if rows.len() < 2 {
        return 0.0;
    }
    let mut rng = fastrand::Rng::with_seed(0);
    let products: Vec<f32> = (0..DEVIATION_SAMPLE_SIZE)
        .map(|_| {
            let index = rng.u32(..rows.len() as u32) as usize;
            let other_index = (index + rng.u32(1..rows.len() as u32) as usize) % rows.len();
            dense::dot(matrix.row(rows[index]), matrix.row(rows[other_index]))
        })
        .collect();
    let mean = compute_mean(products.iter().copied());
    compute_mean(products.iter().map(|product| (product - mean).powi(2))).sqrt()
}

fn compute_mean(values: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = values.len().max(1);
    values.sum::<f32>() / count as f32
}

/// How a custom signal behaves on the pairs that the built-in signals rank highest.
pub(super) struct Calibration {
    signal_name: String,
    /// The mean of the custom signal, or `None` if the built-in signals relate no pair.
    mean_value: Option<f32>,
    /// The mean contribution of the built-in rationales.
    mean_built_in_sum: f32,
}

impl Calibration {
    /// Measures every custom signal of `features` against `model`, which has no weight for them.
    pub fn measure_all(model: &Model, features: &mut FeatureStore, measure: Measure) -> Vec<Self> {
        if features.custom_vectors.is_empty() {
            return Vec::new();
        }
        let ranked_item_count =
            std::mem::replace(&mut features.ranked_item_count, CALIBRATION_ITEM_COUNT);
        let scorer = model.build_scorer(features, measure);
        let items = &features.items;

        let mut calibrations = Vec::new();
        for vectors in &features.custom_vectors {
            let covered_ids = vectors.rows.iter().map(|row| row.item_id);
            let covered_items: ItemIndex = covered_ids.filter(|&id| items.contains(id)).collect();
            let step = covered_items.len().div_ceil(CALIBRATION_ITEM_COUNT).max(1);
            let sample: Vec<ItemId> = covered_items.ids().iter().copied().step_by(step).collect();
            let rows = scorer.rank_among(&sample, &covered_items, CALIBRATION_NEIGHBOUR_COUNT);

            let pairs: Vec<(usize, usize)> = rows
                .iter()
                .filter_map(|row| {
                    Some((items.position(row.item_id)?, items.position(row.similar_id)?))
                })
                .collect();
            let signals = build_signals(features, measure, |name| name == vectors.signal_name);
            let values = compute_pair_values(&[&signals[0]], &pairs);
            let mean_value = compute_mean((0..pairs.len()).map(|index| values.row(index)[0]));
            calibrations.push(Self {
                signal_name: vectors.signal_name.clone(),
                mean_value: (!pairs.is_empty()).then_some(mean_value),
                mean_built_in_sum: compute_mean(
                    rows.iter().map(|row| row.text + row.provenance + row.ratings),
                ),
            });
        }
        features.ranked_item_count = ranked_item_count;
        calibrations
    }

    /// Sets the signal's weight in `model` by how well it agrees with the built-in signals.
    pub fn set_default_weight(&self, model: &mut Model) {
        let weight = self.mean_value.map_or(MAX_WEIGHT, |mean_value| {
            (WEIGHT_PER_DEVIATION * mean_value / SIGNAL_DEVIATION).clamp(MIN_WEIGHT, MAX_WEIGHT)
        });
        model.set_weight(&self.signal_name, MixedWeight::from_constant(weight));
    }

    /// Sets the coefficient with which a pair without vectors gains, on average, as much from the
    /// signal as an equally similar pair with vectors.
    pub fn set_imputation_weight(&self, model: &mut Model) {
        let ratio = self.mean_value.map_or(0.0, |value| value.max(0.0) / self.mean_built_in_sum);
        let MixedWeight { sparse, dense } = model.get_weight(&self.signal_name);
        let weight = MixedWeight { sparse: sparse * ratio, dense: dense * ratio };
        model.set_weight(&format_imputation_name(&self.signal_name), weight);
    }
}

/// Substitutes for a custom signal where an item has no vector.
#[derive(Clone)]
pub(super) struct Imputation {
    pub signal_name: String,
    pub has_vector: Vec<bool>,
    /// The coefficient of the built-in rationales' summed contributions.
    pub weight: MixedWeight,
}

impl Imputation {
    /// Returns the imputed contribution, which is 0 if both items have a vector.
    #[inline(always)]
    pub fn impute(&self, [item, other]: [usize; 2], density: f32, built_in_sum: f32) -> f32 {
        if self.has_vector[item] && self.has_vector[other] {
            0.0
        } else {
            self.weight.interpolate(density) * built_in_sum.max(0.0)
        }
    }
}
