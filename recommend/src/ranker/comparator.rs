//! The similarity functions that signals are computed with.

use guru_vectors::{Entry, SparseMatrix};
use serde::{Deserialize, Serialize};

use super::{
    ItemVectors, columns::Columns, series::SeriesIndex, statistics::StatisticScope,
    weighting::TermMatrix,
};

/// Limits how much [`Comparator::Centred`] magnifies a vector that is close to the mean.
const MIN_CENTRED_NORM: f32 = 0.5;
/// The similarity of two coordinates if either is missing (NaN).
const UNKNOWN_PROXIMITY: f32 = 0.5;

/// How the term counts of two items are compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// The cosine of `(1 + ln tf) * idf` vectors.
    TfIdf,
    /// The cosine of BM25 vectors, with lengths normalised within the field.
    Bm25f,
    /// The Jaccard coefficient of the term sets.
    Jaccard,
}

/// Compares one item with all items. Vectors and matrix rows are indexed by item.
pub(crate) enum Comparator {
    /// The dot product of the items' vectors.
    Dot(ItemVectors),
    /// The Jaccard coefficient of the items' sets.
    Jaccard { vectors: ItemVectors, set_sizes: Vec<f32> },
    /// The cosine after subtracting the mean vector: `(dot + offset + offset) * scale * scale`.
    /// The offsets' sum is at most 0, so that two rare but disjoint sets are not similar.
    Centred { vectors: ItemVectors, mean: Vec<f32>, offsets: Vec<f32>, scales: Vec<f32> },
    /// `1 - |a - b| / range`, clamped at 0.
    Proximity { coordinates: Vec<f32>, range: f32 },
    /// `half_distance / (|a - b| + half_distance)`.
    Decay { coordinates: Vec<f32>, half_distance: f32 },
    /// The count of shared raters, times the two items' scales. Its signal must have a shrinkage.
    SharedRaters(Vec<f32>),
    /// How certain it is from their titles that the items belong to one series.
    Series(SeriesIndex),
    /// The mean of the two items' values.
    Mean(Vec<f32>),
    /// The Pearson correlation of ratings, over the users who rated both items.
    Pearson { ratings: SparseMatrix, posting_lists: SparseMatrix },
    /// An item-by-item matrix, in which a missing entry is 0.
    Precomputed(SparseMatrix),
}

impl Comparator {
    /// Compares the rows of `counts` by `measure`. `query_count` is as in [`ItemVectors::from_sparse`].
    pub(crate) fn from_term_counts(
        counts: TermMatrix,
        measure: Measure,
        statistics: StatisticScope,
        query_count: usize,
    ) -> Self {
        let weights = match measure {
            Measure::TfIdf => counts.into_tf_idf_weights(statistics),
            Measure::Bm25f => counts.into_bm25_weights(statistics),
            Measure::Jaccard => {
                let counts = counts.values;
                let set_sizes =
                    (0..counts.row_count()).map(|row| counts.row(row).len() as f32).collect();
                let vectors = ItemVectors::from_sparse(counts.map(|_, _| 1.0), query_count);
                return Self::Jaccard { vectors, set_sizes };
            }
        };
        Self::Dot(ItemVectors::from_sparse(weights.normalise_rows(), query_count))
    }

    /// Compares the rows of `vectors`, which have unit norm or are empty, after centring them. The
    /// value is 0 against an empty row, and about 0 for a random pair.
    pub(super) fn from_centred_rows(
        vectors: TermMatrix,
        statistics: StatisticScope,
        query_count: usize,
    ) -> Self {
        let (mean, squared_mean_norm) = vectors.compute_centre(statistics);
        let vectors = vectors.values;

        let mut offsets = Vec::new();
        let mut scales = Vec::new();
        for row in 0..vectors.row_count() {
            let entries = vectors.row(row);
            let mean_product: f32 =
                entries.iter().map(|entry| entry.value * mean[entry.column as usize]).sum();
            let offset = squared_mean_norm / 2.0 - mean_product;
            let norm = (1.0 + 2.0 * offset).max(MIN_CENTRED_NORM.powi(2)).sqrt();
            offsets.push(offset);
            scales.push(if entries.is_empty() { 0.0 } else { norm.recip() });
        }
        Self::Centred {
            vectors: ItemVectors::from_sparse(vectors, query_count),
            mean,
            offsets,
            scales,
        }
    }

    /// Compares the rows of the item-by-user `ratings` by Pearson correlation.
    pub(super) fn from_ratings(ratings: SparseMatrix) -> Self {
        Self::Pearson { posting_lists: ratings.transposed(), ratings }
    }

    /// Returns the vectors whose dot products [`Self::finish_row`] starts from, if there are any.
    #[inline]
    pub(super) fn get_vectors(&self) -> Option<&ItemVectors> {
        match self {
            Self::Dot(vectors) | Self::Jaccard { vectors, .. } | Self::Centred { vectors, .. } => {
                Some(vectors)
            }
            _ => None,
        }
    }

    /// Whether no item has the feature, so that every value is 0.
    pub(super) fn is_empty(&self) -> bool {
        self.get_vectors().is_some_and(|vectors| vectors.count_values() == 0)
    }

    /// Returns the factor of an item's vector with which a dot product approximates the value.
    pub(super) fn get_linear_scale(&self, item_index: usize) -> f32 {
        match self {
            Self::Jaccard { set_sizes, .. } => {
                (1.5 * set_sizes[item_index].max(1.0)).sqrt().recip()
            }
            Self::Centred { scales, .. } => scales[item_index],
            _ => 1.0,
        }
    }

    /// Computes the values of the item at `item_index` against `columns`. On entry, `row` has the dot
    /// products of [`Self::get_vectors`].
    #[inline(always)]
    pub(super) fn finish_row(
        &self,
        item_index: usize,
        columns: &Columns,
        rater_counts: &[f32],
        row: &mut [f32],
    ) {
        match self {
            Self::Dot(_) => {}
            Self::Jaccard { set_sizes, .. } => {
                let size = set_sizes[item_index];
                for (intersection, other_size) in
                    row.iter_mut().zip(&*columns.select_values(set_sizes))
                {
                    *intersection /= (size + other_size - *intersection).max(1.0);
                }
            }
            Self::Proximity { coordinates, range } => {
                let coordinate = coordinates[item_index];
                let scale = range.recip();
                for (value, other_coordinate) in
                    row.iter_mut().zip(&*columns.select_values(coordinates))
                {
                    let distance = (coordinate - other_coordinate).abs() * scale;
                    *value = if distance.is_nan() {
                        UNKNOWN_PROXIMITY
                    } else {
                        (1.0 - distance).max(0.0)
                    };
                }
            }
            Self::Decay { coordinates, half_distance } => {
                let coordinate = coordinates[item_index];
                for (value, other_coordinate) in
                    row.iter_mut().zip(&*columns.select_values(coordinates))
                {
                    let ratio =
                        half_distance / ((coordinate - other_coordinate).abs() + half_distance);
                    *value = if ratio.is_nan() { UNKNOWN_PROXIMITY } else { ratio };
                }
            }
            Self::Centred { offsets, scales, .. } => {
                let offset = offsets[item_index];
                let scale = scales[item_index];
                let offsets = columns.select_values(offsets);
                let scales = columns.select_values(scales);
                for ((value, other_offset), other_scale) in
                    row.iter_mut().zip(&*offsets).zip(&*scales)
                {
                    *value = (*value + (offset + other_offset).min(0.0)) * (scale * other_scale);
                }
            }
            Self::SharedRaters(scales) => {
                let scale = scales[item_index];
                let scales = columns.select_values(scales);
                for ((value, count), other_scale) in row.iter_mut().zip(rater_counts).zip(&*scales)
                {
                    *value = count * (scale * other_scale);
                }
            }
            Self::Series(index) => index.fill_row(item_index, columns, row),
            Self::Mean(item_values) => {
                let item_value = item_values[item_index];
                for (value, other_value) in row.iter_mut().zip(&*columns.select_values(item_values))
                {
                    *value = (item_value + other_value) / 2.0;
                }
            }
            Self::Pearson { ratings, posting_lists } => {
                fill_pearson_row(ratings.row(item_index), posting_lists, columns, row);
            }
            Self::Precomputed(matrix) => {
                row.fill(0.0);
                columns.visit_postings(matrix.row(item_index), |column, value| row[column] = value);
            }
        }
    }
}

fn fill_pearson_row(
    ratings: &[Entry],
    posting_lists: &SparseMatrix,
    columns: &Columns,
    row: &mut [f32],
) {
    // An array rather than a struct, so that the six additions are vectorised.
    let mut moments = vec![[0.0_f64; 6]; row.len()];
    for rating in ratings {
        let x = f64::from(rating.value);
        columns.visit_postings(posting_lists.row(rating.column as usize), |column, y| {
            let y = f64::from(y);
            let terms = [1.0, x, y, x * y, x * x, y * y];
            let sums = &mut moments[column];
            *sums = std::array::from_fn(|index| sums[index] + terms[index]);
        });
    }

    for (value, [count, sum_x, sum_y, sum_xy, sum_xx, sum_yy]) in row.iter_mut().zip(moments) {
        let covariance = count * sum_xy - sum_x * sum_y;
        let variance_product = (count * sum_xx - sum_x * sum_x) * (count * sum_yy - sum_y * sum_y);
        *value = if variance_product > 1e-9 {
            (covariance / variance_product.sqrt()) as f32
        } else {
            0.0
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ranker::{Signal, pairs::PairRow, statistics::Statistics};

    /// Returns the values of item 0 against three items, rounded to four decimals.
    fn compute_first_row(comparator: Comparator) -> [f32; 3] {
        let mut row = [f32::NAN; 3];
        let signal = Signal::new("test", None, comparator);
        let mut pairs = PairRow::for_batch(&[0]);
        pairs.select_range(0, 0..3);
        signal.fill_row(&mut pairs, &mut row);
        row.map(|value| (value * 1e4).round() / 1e4)
    }

    fn build_matrix(rows: [&[f32]; 3]) -> SparseMatrix {
        let mut cells = Vec::new();
        for (row, values) in rows.iter().enumerate() {
            for (&value, column) in values.iter().zip(0..) {
                if value > 0.0 {
                    cells.push((row, column, value));
                }
            }
        }
        SparseMatrix::from_cells(3, || cells.iter().copied())
    }

    #[test]
    fn measures_match_hand_computed_values() {
        let compute_values = |measure| {
            let counts = build_matrix([&[1.0, 1.0, 0.0], &[1.0, 0.0, 0.0], &[0.0, 0.0, 4.0]]);
            let counts = TermMatrix { values: counts, column_keys: Vec::new() };
            let statistics = Statistics::Computed;
            compute_first_row(Comparator::from_term_counts(
                counts,
                measure,
                statistics.select_scope("test"),
                1,
            ))
        };
        assert_eq!(compute_values(Measure::Jaccard), [1.0, 0.5, 0.0]);
        // ln 2 / hypot(ln 2, ln 4)
        assert_eq!(compute_values(Measure::TfIdf), [1.0, 0.4472, 0.0]);
        // sqrt(ln 1.6 / (ln 1.6 + ln(8/3)))
        assert_eq!(compute_values(Measure::Bm25f), [1.0, 0.5692, 0.0]);
    }

    #[test]
    fn centred_cosine_matches_hand_computed_values() {
        // The centred rows are (0.525, -0.475) and (-0.475, 0.525).
        let vectors = build_matrix([&[1.0, 0.0], &[0.0, 1.0], &[]]);
        let vectors = TermMatrix { values: vectors, column_keys: Vec::new() };
        let statistics = Statistics::Computed;
        assert_eq!(
            compute_first_row(Comparator::from_centred_rows(
                vectors,
                statistics.select_scope("test"),
                1
            )),
            [1.0, -0.995, 0.0]
        );
    }

    #[test]
    fn pearson_uses_only_users_who_rated_both_items() {
        let ratings =
            build_matrix([&[1.0, 2.0, 3.0, 5.0], &[5.0, 4.0, 3.0, 0.0], &[0.0, 0.0, 0.0, 4.0]]);
        assert_eq!(compute_first_row(Comparator::from_ratings(ratings)), [1.0, -1.0, 0.0]);
    }

    #[test]
    fn proximity_to_missing_coordinate_is_one_half() {
        let coordinates = vec![1990.0, 2010.0, f32::NAN];
        assert_eq!(
            compute_first_row(Comparator::Proximity { coordinates, range: 80.0 }),
            [1.0, 0.75, 0.5]
        );
    }
}
