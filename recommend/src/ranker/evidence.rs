//! How much rating data lies behind the score of a pair.

use super::statistics::{StatisticScope, Statistics};

/// The rating count of both items at which their dense and sparse weights are mixed equally.
const HALF_DENSITY_RATING_COUNT: f32 = 30.0;
/// An item's reliability is proportional to `(n + m) / (n + m + k)`, where `n` is its rating count,
/// `m` is the catalogue's typical rating count, and `k` is this multiple of `m`.
const HALF_RELIABILITY_MULTIPLE: f32 = 1.5;
/// The upper limit of `k`: a few hundred ratings are enough evidence in any catalogue.
const MAX_HALF_RELIABILITY_COUNT: f32 = 130.0;
/// An unrated item may be new rather than obscure, so it is as reliable as an item with this
/// multiple of the typical rating count.
const UNRATED_COUNT_MULTIPLE: f32 = 2.0;

/// Two factors per item, from 0 to 1. A pair's factor is the product of its items' factors.
#[derive(Clone)]
pub(super) struct Evidence {
    /// A pair's density is the share of the dense weights in its weights.
    pub densities: Vec<f32>,
    /// A pair's reliability is the share of a positive score that it keeps. Rarely rated items are
    /// so numerous that some score highly by chance, and they would fill every list.
    pub reliabilities: Vec<f32>,
}

impl Evidence {
    pub fn from_rating_counts(rating_counts: &[usize]) -> Self {
        Self::new(rating_counts, &Statistics::Computed)
    }

    pub fn new(rating_counts: &[usize], statistics: &Statistics) -> Self {
        let statistics = statistics.select_scope("evidence");
        let typical_count = statistics.resolve_value("geometric_mean", || {
            let log_sum: f64 = rating_counts.iter().map(|&count| (count as f64).ln_1p()).sum();
            (log_sum / rating_counts.len().max(1) as f64).exp() as f32
        });
        let half_count =
            (HALF_RELIABILITY_MULTIPLE * typical_count).min(MAX_HALF_RELIABILITY_COUNT);
        let saturate = |count: f32| (count + typical_count) / (count + typical_count + half_count);
        let full_reliability = saturate(compute_size_biased_mean(rating_counts, statistics));

        let compute_reliability = |&count: &usize| {
            let count =
                if count == 0 { UNRATED_COUNT_MULTIPLE * typical_count } else { count as f32 };
            (saturate(count) / full_reliability).min(1.0)
        };
        let compute_density =
            |&count: &usize| guru_vectors::compute_confidence(count, HALF_DENSITY_RATING_COUNT);
        Self {
            densities: rating_counts.iter().map(compute_density).collect(),
            reliabilities: rating_counts.iter().map(compute_reliability).collect(),
        }
    }

    pub fn get_density(&self, [item_index, other_index]: [usize; 2]) -> f32 {
        self.densities[item_index] * self.densities[other_index]
    }

    pub fn get_reliability(&self, [item_index, other_index]: [usize; 2]) -> f32 {
        self.reliabilities[item_index] * self.reliabilities[other_index]
    }
}

/// Returns the mean of `counts`, each weighted by itself: the rating count of the item that a random
/// rating belongs to.
pub(super) fn compute_size_biased_mean(counts: &[usize], statistics: StatisticScope) -> f32 {
    statistics.resolve_value("size_biased_mean", || {
        let sum: f64 = counts.iter().map(|&count| count as f64).sum();
        let sum_of_squares: f64 = counts.iter().map(|&count| (count as f64).powi(2)).sum();
        (sum_of_squares / sum.max(1.0)) as f32
    })
}

/// A coefficient that depends on the density of a pair.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct MixedWeight {
    /// The value at density 0.
    pub sparse: f32,
    /// The value at density 1.
    pub dense: f32,
}

impl MixedWeight {
    pub fn from_constant(weight: f32) -> Self {
        Self { sparse: weight, dense: weight }
    }

    pub fn scale(self, factor: f32) -> Self {
        Self { sparse: self.sparse * factor, dense: self.dense * factor }
    }

    #[inline(always)]
    pub fn interpolate(self, density: f32) -> f32 {
        self.sparse + (self.dense - self.sparse) * density
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn catalogue_without_ratings_has_uniform_evidence() {
        let evidence = Evidence::from_rating_counts(&[0; 3]);
        assert_eq!((evidence.densities, evidence.reliabilities), (vec![0.0; 3], vec![1.0; 3]));
    }

    #[test]
    fn unrated_item_is_at_least_as_reliable_as_the_median_item() {
        let evidence = Evidence::from_rating_counts(&[0, 1, 4, 10, 30, 100, 300]);
        assert!(evidence.reliabilities[1..].is_sorted());
        assert!(evidence.reliabilities[0] >= evidence.reliabilities[3]);
        assert_eq!(evidence.get_density([0, 6]), 0.0);
        assert!((evidence.get_density([4, 4]) - 0.5).abs() < 1e-6);
    }
}
