//! The signals that are computed from ratings.

use guru_schema::Rationale::Ratings;
use guru_vectors::{SparseMatrix, compute_confidence};

use super::{
    Comparator, FeatureStore, ItemVectors,
    evidence::compute_size_biased_mean,
    signals::{SignalContext, SignalSpec},
};

/// Gives the signals that are shrunk by shared raters about the same range as the others.
const SHRUNK_SIGNAL_SCALE: f32 = 10.0;
/// Scales the cosines of implicit feedback, which are about three times those of residuals.
const IMPLICIT_COSINE_SCALE: f32 = 0.3;
/// Scales the `fans` cosines, whose range is about a third of the other signals'.
const FANS_SCALE: f32 = 3.0;
/// The rating count at which a similarity that is shrunk per item is halved.
const HALF_CONFIDENCE_RATING_COUNT: f32 = 10.0;
/// A user with more than this multiple of the typical rating count is a fraction of a shared rater.
const FULL_RATER_ACTIVITY: f64 = 3.0;
/// RP3beta's exponent of an item's rating count.
const POPULARITY_PENALTY: f32 = 0.7;
/// The multiple of chance at which `random_walk` reaches half of its maximum.
const WALK_HALF_SATURATION: f32 = 20.0;

pub(super) fn declare_rating_signals() -> [SignalSpec<'static>; 6] {
    [
        SignalSpec::new("residuals", Some(Ratings), compare_residuals)
            .with_shrinkage(SHRUNK_SIGNAL_SCALE),
        SignalSpec::new("fans", Some(Ratings), compare_preferences),
        SignalSpec::new("audience", Some(Ratings), compare_audience_factors),
        SignalSpec::new("taste", Some(Ratings), compare_taste_factors),
        SignalSpec::new("acclaim", None, average_item_biases),
        SignalSpec::new("random_walk", Some(Ratings), compare_by_random_walk)
            .with_saturation(WALK_HALF_SATURATION)
            .with_shrinkage(SHRUNK_SIGNAL_SCALE),
    ]
}

/// Returns vectors whose dot product counts two items' shared raters, and never exceeds their number.
pub(super) fn index_shared_raters(features: &FeatureStore) -> ItemVectors {
    let ratings = &features.ratings.ratings;
    let weights = compute_rater_weights(features, &features.count_user_ratings());
    let roots: Vec<f32> = weights.into_iter().map(|weight| weight.sqrt() as f32).collect();
    let vectors = ratings.clone().map(|_, entry| roots[entry.column as usize]);
    ItemVectors::Sparse { rows: vectors, index: None }
}

/// Returns the weight of each user as a shared rater. It is proportional to the probability that a
/// random walk steps from the user to one given item, up to a limit of 1.
fn compute_rater_weights(features: &FeatureStore, user_counts: &[u32]) -> Vec<f64> {
    let counts = user_counts.iter().map(|&count| f64::from(count.max(1)));
    let typical_count =
        features.statistics.select_scope("raters").resolve_value("geometric_mean", || {
            (counts.clone().map(f64::ln).sum::<f64>() / user_counts.len().max(1) as f64).exp()
                as f32
        });
    let limit = FULL_RATER_ACTIVITY * f64::from(typical_count);
    counts.map(|count| (limit / count).min(1.0)).collect()
}

/// A symmetric RP3beta (Paudel et al. 2016): the shared raters, divided by a power of both items'
/// rating counts. It is 1 for two items of typical popularity whose raters are independent.
fn compare_by_random_walk(context: &SignalContext) -> Comparator {
    let SignalContext { features, statistics, .. } = *context;
    let collision_root = statistics.resolve_value("collision_root", || {
        let user_counts = features.count_user_ratings();
        let total_count: f64 = user_counts.iter().map(|&count| f64::from(count)).sum();
        let collision_probability: f64 = compute_rater_weights(features, &user_counts)
            .into_iter()
            .zip(&user_counts)
            .map(|(weight, &count)| weight * (f64::from(count) / total_count.max(1.0)).powi(2))
            .sum();
        collision_probability.sqrt() as f32
    });

    let item_counts = features.count_ratings();
    let typical_count = compute_size_biased_mean(&item_counts, statistics);
    let chance_root = typical_count * collision_root;
    let compute_scale = |count: usize| match count {
        0 => 0.0,
        _ => (typical_count / count as f32).powf(POPULARITY_PENALTY) / chance_root,
    };
    Comparator::SharedRaters(item_counts.into_iter().map(compute_scale).collect())
}

/// The cosine of ratings after subtracting the item and user biases.
fn compare_residuals(context: &SignalContext) -> Comparator {
    let features = context.features;
    let mut vectors = compute_unit_residuals(features);
    if features.ratings.is_implicit() {
        vectors = vectors.scale_rows(|_| IMPLICIT_COSINE_SCALE.sqrt());
    }
    Comparator::Dot(ItemVectors::Sparse { rows: vectors, index: None })
}

pub(super) fn compute_unit_residuals(features: &FeatureStore) -> SparseMatrix {
    let FeatureStore { items, ratings, item_biases, user_biases, .. } = features;
    ratings.clone().into_residuals(items, item_biases, user_biases).normalise_rows()
}

/// Takes dot products of item-by-user `vectors`, shrinking those with few ratings towards 0.
pub(super) fn compare_shrunk_vectors(features: &FeatureStore, vectors: SparseMatrix) -> Comparator {
    let shrunk_vectors =
        vectors.scale_rows(|row| compute_confidence(row.len(), HALF_CONFIDENCE_RATING_COUNT));
    Comparator::Dot(ItemVectors::from_sparse(shrunk_vectors, features.ranked_item_count))
}

fn compare_preferences(context: &SignalContext) -> Comparator {
    let user_counts = context.features.count_user_ratings().into_iter();
    let weights: Vec<f32> = user_counts.map(|count| (count.max(1) as f32).sqrt().recip()).collect();
    let preferences = context.features.ratings.compute_weighted_preferences(&weights);
    compare_shrunk_vectors(context.features, preferences.scale_rows(|_| FANS_SCALE.sqrt()))
}

fn compare_audience_factors(context: &SignalContext) -> Comparator {
    context.compare_factors(&context.features.audience_factors)
}

fn compare_taste_factors(context: &SignalContext) -> Comparator {
    context.compare_factors(&context.features.taste_factors)
}

/// The mean of the two items' biases, in rating units, each shrunk towards 0 if it has few ratings.
/// It is 0 for implicit feedback.
fn average_item_biases(context: &SignalContext) -> Comparator {
    let features = context.features;
    let mut values = vec![0.0; features.items.len()];
    if features.ratings.is_implicit() {
        return Comparator::Mean(values);
    }
    for row in &features.item_biases {
        let Some(item_index) = features.items.position(row.item_id) else { continue };
        let confidence =
            compute_confidence(row.ratings as usize, 2.0 * HALF_CONFIDENCE_RATING_COUNT);
        values[item_index] = row.bias as f32 / features.ratings.rating_unit() * confidence.powi(2);
    }
    Comparator::Mean(values)
}
