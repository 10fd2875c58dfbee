//! A signal: one named feature of item pairs.

use std::sync::Arc;

use guru_schema::Rationale;
use guru_vectors::{DenseMatrix, SparseMatrix, dense::run_vectorised};
use rayon::prelude::*;

use super::{Comparator, ItemVectors, co_ratings::CoRatingIndex, pairs::PairRow};

/// The number of query items scored per task. It is a constant so that no score depends on the
/// number of threads.
pub(crate) const BLOCK_ROW_COUNT: usize = guru_vectors::LANES;
/// Up to this many shared raters are no evidence at all.
pub(super) const IGNORED_RATER_COUNT: f32 = 2.0;
/// The number of further shared raters at which a value is halved.
const HALF_CONFIDENCE_RATER_COUNT: f32 = 2.0;

/// A named, symmetric similarity function over item pairs.
#[derive(Clone)]
pub(crate) struct Signal {
    pub name: String,
    /// `None` for a context signal, which orders related items but never makes two items related.
    pub rationale: Option<Rationale>,
    pub comparator: Arc<Comparator>,
    /// If set, each value `x` becomes `x / (|x| + half_saturation)`. This stops a heavy-tailed
    /// signal, such as the cast overlap of sequels, from dominating the sum.
    pub half_saturation: Option<f32>,
    pub shrinkage: Option<RaterShrinkage>,
}

/// Shrinks a signal towards 0 for the pairs that few users rated.
#[derive(Clone)]
pub(crate) struct RaterShrinkage {
    /// The dot product of two items is their count of shared raters.
    pub shared_raters: Arc<ItemVectors>,
    /// The factor of a pair with unlimited shared raters.
    pub scale: f32,
    /// Computes the products of all shrunk signals at once, if enough items are compared with all.
    pub index: Option<Arc<CoRatingIndex>>,
}

impl Signal {
    /// Creates a signal without saturation or shrinkage.
    pub(crate) fn new(name: &str, rationale: Option<Rationale>, comparator: Comparator) -> Self {
        let comparator = Arc::new(comparator);
        Self { name: name.into(), rationale, comparator, half_saturation: None, shrinkage: None }
    }

    /// Returns the vectors of the comparator, if they are sparse.
    pub(super) fn get_sparse_rows(&self) -> Option<&SparseMatrix> {
        self.comparator.get_vectors()?.get_sparse_rows()
    }

    /// Overwrites `values` with the value of each of `pairs`.
    pub(super) fn fill_row<'a>(&'a self, pairs: &mut PairRow<'a>, values: &mut [f32]) {
        if let Some(vectors) = self.comparator.get_vectors() {
            pairs.fill_products(vectors, values);
        }
        let mut rater_counts: &[f32] = &[];
        if let Some(RaterShrinkage { shared_raters, .. }) = &self.shrinkage {
            pairs.load_products(shared_raters);
            rater_counts = pairs.get_products(shared_raters).expect("the products were loaded");
        }
        run_vectorised(
            #[inline(always)]
            || {
                let columns = pairs.columns();
                self.comparator.finish_row(pairs.item_index(), columns, rater_counts, values);
                if let Some(half_saturation) = self.half_saturation {
                    values.iter_mut().for_each(|value| *value = saturate(*value, half_saturation));
                }
                if let Some(RaterShrinkage { scale, .. }) = self.shrinkage {
                    shrink_values(values, rater_counts, scale);
                }
            },
        );
    }
}

/// Applies a [`Signal::half_saturation`] to `value`.
#[inline(always)]
pub(super) fn saturate(value: f32, half_saturation: f32) -> f32 {
    value / (value.abs() + half_saturation)
}

#[inline(always)]
fn shrink_values(values: &mut [f32], rater_counts: &[f32], scale: f32) {
    for (value, rater_count) in values.iter_mut().zip(rater_counts) {
        let excess_count = (rater_count - IGNORED_RATER_COUNT).max(0.0);
        *value *= scale * excess_count / (excess_count + HALF_CONFIDENCE_RATER_COUNT);
    }
}

/// Returns a matrix with one row per pair of item indices in `pairs`, and one column per signal.
pub(super) fn compute_pair_values(signals: &[&Signal], pairs: &[(usize, usize)]) -> DenseMatrix {
    let mut distinct_pairs = pairs.to_vec();
    distinct_pairs.sort_unstable();
    distinct_pairs.dedup();

    let groups = distinct_pairs.par_chunk_by(|a, b| a.0 == b.0);
    let group_values = groups.map_init(PairRow::for_lists, |pair_row, group| {
        pair_row.select_list(group[0].0, group.iter().map(|&(_, other)| other as u32).collect());
        let mut values_by_pair = vec![Vec::with_capacity(signals.len()); group.len()];
        let mut values = vec![0.0; group.len()];
        for signal in signals {
            signal.fill_row(pair_row, &mut values);
            values_by_pair.iter_mut().zip(&values).for_each(|(row, &value)| row.push(value));
        }
        values_by_pair
    });
    let values_by_pair: Vec<Vec<f32>> = group_values.flatten_iter().collect();

    let mut values = DenseMatrix::zeros(pairs.len(), signals.len());
    for (row, pair) in pairs.iter().enumerate() {
        let position = distinct_pairs.partition_point(|other| other < pair);
        values.row_mut(row).copy_from_slice(&values_by_pair[position]);
    }
    values
}
