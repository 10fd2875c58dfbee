//! Vectors whose dot product approximates the signals that are non-zero for most pairs.

use std::ops::Range;

use guru_vectors::{SparseMatrix, dense};

use crate::ranker::{
    Comparator, ItemVectors, LinearScorer, Signal, columns::Columns, evidence::MixedWeight,
};

/// The number of columns of a sparse signal that can be embedded.
const MAX_EMBEDDED_COLUMNS: usize = 64;
/// An embedded column has entries in more than one row in this many.
const EMBEDDED_COLUMN_DIVISOR: usize = 256;
/// A sparse signal is embedded if those columns hold this share of its squared values.
const MIN_EMBEDDED_SHARE: f64 = 0.5;
/// The cosine at which the linear approximation of a saturated signal is exact.
const TYPICAL_COSINE: f32 = 0.4;
/// The number of values of a numeric field between which its similarity is interpolated.
const LANDMARK_COUNT: usize = 20;
/// A landmark is dropped if the previous ones determine its similarities up to this variance.
const MIN_PIVOT: f32 = 0.02;
/// The typical contribution of the built-in rationales to a listed pair.
const TYPICAL_BUILT_IN_SUM: f32 = 2.0;

/// The concatenated features of several signals.
pub(super) struct Embedding {
    parts: Vec<Part>,
    pub dimension_count: usize,
}

struct Part {
    encoder: Encoder,
    /// The part's elements of a vector.
    dimensions: Range<usize>,
    weight: MixedWeight,
    /// Whether a positive product makes two items related.
    has_rationale: bool,
}

enum Encoder {
    /// The signal's own dense vectors.
    Dense(Signal),
    /// The frequent columns of a sparse signal, in ascending order, and their means if it is centred.
    Columns { signal: Signal, columns: Vec<u32>, means: Vec<f32> },
    /// Nyström features of a numeric field. `factor` is the Cholesky factor of the similarities
    /// between the `landmarks`.
    Landmarks { signal: Signal, landmarks: Columns, factor: Vec<Vec<f32>> },
    /// For an imputed signal, whether each item has a vector.
    Coverage(Vec<bool>),
}

impl Embedding {
    pub fn new(scorer: &LinearScorer) -> Self {
        let mut embedding = Self { parts: Vec::new(), dimension_count: 0 };
        for (weight, signal) in &scorer.weighted_signals {
            if let Some((encoder, dimension_count)) = create_encoder(signal) {
                let slope = signal.half_saturation.map_or(1.0, |x| (x + TYPICAL_COSINE).recip());
                let has_rationale = signal.rationale.is_some();
                embedding.add_part(encoder, dimension_count, weight.scale(slope), has_rationale);
            }
        }
        for imputation in &scorer.imputations {
            let weight = imputation.weight.scale(TYPICAL_BUILT_IN_SUM);
            embedding.add_part(Encoder::Coverage(imputation.has_vector.clone()), 1, weight, false);
        }
        embedding
    }

    fn add_part(
        &mut self,
        encoder: Encoder,
        dimension_count: usize,
        weight: MixedWeight,
        has_rationale: bool,
    ) {
        let dimensions = self.dimension_count..self.dimension_count + dimension_count;
        self.dimension_count = dimensions.end;
        self.parts.push(Part { encoder, dimensions, weight, has_rationale });
    }

    /// Returns the columns of the sparse signal `name` that the vectors cover.
    pub fn get_embedded_columns(&self, name: &str) -> &[u32] {
        let columns = self.parts.iter().find_map(|part| match &part.encoder {
            Encoder::Columns { signal, columns, .. } if signal.name == name => Some(columns),
            _ => None,
        });
        columns.map_or(&[], Vec::as_slice)
    }

    /// Returns the vector of the item at `item_index` as a candidate.
    pub fn encode_candidate(&self, item_index: usize) -> Vec<f32> {
        let mut vector = vec![0.0; self.dimension_count];
        for part in &self.parts {
            let features = &mut vector[part.dimensions.clone()];
            part.encoder.fill_features(item_index, features);
            let scale = part.compute_scale();
            features.iter_mut().for_each(|feature| *feature *= scale);
        }
        vector
    }

    /// Encodes the item at `item_index` as a query, with the weights of pairs of `density`.
    pub fn encode_query(&self, item_index: usize, density: f32) -> EmbeddedQuery {
        let mut query = EmbeddedQuery {
            vector: vec![0.0; self.dimension_count],
            density_slope: 0.0,
            has_rationale: false,
        };
        for part in &self.parts {
            let features = &mut query.vector[part.dimensions.clone()];
            part.encoder.fill_features(item_index, features);
            if let Encoder::Coverage(_) = part.encoder {
                // For a query without a vector, every candidate's signal is imputed alike.
                features[0] = 1.0 - features[0];
            }
            let squared_norm = dense::dot(features, features);
            query.density_slope += (part.weight.dense - part.weight.sparse) * squared_norm;
            query.has_rationale |= part.has_rationale && squared_norm > 0.0;
            let scale = part.weight.interpolate(density) / part.compute_scale();
            features.iter_mut().for_each(|feature| *feature *= scale);
        }
        query
    }
}

/// The result of [`Embedding::encode_query`].
pub(super) struct EmbeddedQuery {
    pub vector: Vec<f32>,
    /// How much the item's product with itself changes from density 0 to density 1.
    pub density_slope: f32,
    /// Whether the vector can relate the item to another.
    pub has_rationale: bool,
}

impl Part {
    /// Returns the factor of a candidate's features, which makes distances reflect the weight.
    fn compute_scale(&self) -> f32 {
        self.weight.interpolate(0.5).abs().max(1e-3).sqrt()
    }
}

impl Encoder {
    /// `features` holds zeros on entry.
    fn fill_features(&self, item_index: usize, features: &mut [f32]) {
        match self {
            Self::Dense(signal) => {
                if let Some(ItemVectors::Dense(rows)) = signal.comparator.get_vectors() {
                    features.copy_from_slice(rows.row(item_index));
                }
            }
            Self::Columns { signal, columns, means } => {
                let rows = signal.get_sparse_rows().expect("the signal is sparse");
                let scale = signal.comparator.get_linear_scale(item_index);
                dense::add_scaled(features, -scale, means);
                for entry in rows.row(item_index) {
                    if let Ok(dimension) = columns.binary_search(&entry.column) {
                        features[dimension] += scale * entry.value;
                    }
                }
            }
            Self::Landmarks { signal, landmarks, factor } => {
                signal.comparator.finish_row(item_index, landmarks, &[], features);
                solve_triangular_system(factor, features);
            }
            Self::Coverage(has_vector) => features[0] = f32::from(!has_vector[item_index]),
        }
    }
}

/// Returns the encoder of `signal` and its dimension count, or `None` if it is not embedded.
fn create_encoder(signal: &Signal) -> Option<(Encoder, usize)> {
    if let Comparator::Proximity { coordinates, .. } | Comparator::Decay { coordinates, .. } =
        &*signal.comparator
    {
        return Some(create_landmark_encoder(signal, coordinates));
    }
    match signal.comparator.get_vectors()? {
        ItemVectors::Dense(rows) => Some((Encoder::Dense(signal.clone()), rows.column_count())),
        ItemVectors::Sparse { .. } if signal.shrinkage.is_some() => None,
        ItemVectors::Sparse { rows, .. } => {
            let columns = select_frequent_columns(rows)?;
            let means = match &*signal.comparator {
                Comparator::Centred { mean, .. } => {
                    columns.iter().map(|&column| mean[column as usize]).collect()
                }
                _ => Vec::new(),
            };
            let dimension_count = columns.len();
            Some((Encoder::Columns { signal: signal.clone(), columns, means }, dimension_count))
        }
    }
}

/// Returns the most frequent columns in ascending order, if they dominate the products of `rows`.
fn select_frequent_columns(rows: &SparseMatrix) -> Option<Vec<u32>> {
    let frequencies = rows.count_entries_by_column();
    let get_frequency = |column: u32| frequencies[column as usize] as usize;
    let mut columns: Vec<u32> = (0..rows.column_count() as u32)
        .filter(|&column| get_frequency(column) * EMBEDDED_COLUMN_DIVISOR > rows.row_count())
        .collect();
    columns.sort_by_key(|&column| std::cmp::Reverse(get_frequency(column)));
    columns.truncate(MAX_EMBEDDED_COLUMNS);
    let min_frequency = get_frequency(*columns.last()?);
    columns.sort_unstable();

    let mut frequent_sum = 0.0;
    let mut total_sum = 0.0;
    for entry in rows.entries() {
        let square = f64::from(entry.value * entry.value);
        frequent_sum += square * f64::from(get_frequency(entry.column) >= min_frequency);
        total_sum += square;
    }
    (frequent_sum > MIN_EMBEDDED_SHARE * total_sum).then_some(columns)
}

/// Takes the items at evenly spaced quantiles of `coordinates` as landmarks.
fn create_landmark_encoder(signal: &Signal, coordinates: &[f32]) -> (Encoder, usize) {
    let get_coordinate = |&index: &u32| coordinates[index as usize];
    let mut item_indices: Vec<u32> =
        (0..coordinates.len() as u32).filter(|index| !get_coordinate(index).is_nan()).collect();
    item_indices.sort_by(|a, b| get_coordinate(a).total_cmp(&get_coordinate(b)));
    let step = (item_indices.len() / (LANDMARK_COUNT - 1)).max(1);

    let mut landmarks = Vec::new();
    let mut factor: Vec<Vec<f32>> = Vec::new();
    for &item_index in item_indices.iter().step_by(step).chain(item_indices.last()) {
        let mut row = vec![0.0; landmarks.len()];
        let columns = Columns::List(landmarks.clone());
        signal.comparator.finish_row(item_index as usize, &columns, &[], &mut row);
        solve_triangular_system(&factor, &mut row);
        // An item's similarity to itself is 1.
        let pivot = 1.0 - dense::dot(&row, &row);
        if pivot > MIN_PIVOT {
            row.push(pivot.sqrt());
            factor.push(row);
            landmarks.push(item_index);
        }
    }
    let dimension_count = landmarks.len();
    let landmarks = Columns::List(landmarks);
    (Encoder::Landmarks { signal: signal.clone(), landmarks, factor }, dimension_count)
}

/// Replaces `values` with the solution `x` of `factor * x = values`, by forward substitution.
fn solve_triangular_system(factor: &[Vec<f32>], values: &mut [f32]) {
    for (index, row) in factor.iter().enumerate() {
        let known_sum: f32 = row.iter().zip(&values[..index]).map(|(a, b)| a * b).sum();
        values[index] = (values[index] - known_sum) / row[index];
    }
}
