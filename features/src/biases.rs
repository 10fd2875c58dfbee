//! Item and user biases (GURU, eq. 1 and 2).

use std::collections::BTreeMap;

use foldhash::HashMap;
use guru_schema::{
    ItemId, UserId,
    tables::{ItemBias, RatingScale, RatingValue, UserBias},
};
use rayon::prelude::*;

/// Ratings per parallel task. It is constant, so that sums do not depend on the thread count.
const CHUNK_SIZE: usize = 1 << 20;

/// The confidence of one event of the typical amount, such as a full viewing or a loan.
const FULL_CONFIDENCE: f32 = 1.0;

/// The baseline statistics of the ratings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Biases {
    /// The global mean, standard deviation and maximum.
    pub scale: RatingScale,
    /// One row per rated item, sorted by id.
    pub items: Vec<ItemBias>,
    /// One row per user, sorted by id.
    pub users: Vec<UserBias>,
}

impl Biases {
    /// Updates the rating counts with `added` and `removed`, each sorted by user. Biases are computed
    /// only for new items and users, and rows without ratings are dropped. `scale` is computed only
    /// if it is still empty.
    pub fn apply_changes(self, added: &[RatingValue], removed: &[RatingValue]) -> Self {
        let scale = match self.scale.taken_from {
            0 => compute_scale(added, self.scale.implicit),
            _ => self.scale,
        };

        let mut items = BTreeMap::from_iter(self.items.into_iter().map(|row| (row.item_id, row)));
        update_items(&mut items, added, 1, scale);
        update_items(&mut items, removed, -1, scale);

        let item_means: HashMap<ItemId, f64> =
            items.iter().map(|(&item_id, row)| (item_id, row.mean)).collect();
        let mut users = BTreeMap::from_iter(self.users.into_iter().map(|row| (row.user_id, row)));
        update_users(&mut users, added, 1, &item_means);
        update_users(&mut users, removed, -1, &item_means);

        Self {
            scale,
            items: items.into_values().filter(|item| item.ratings > 0).collect(),
            users: users.into_values().filter(|user| user.ratings > 0).collect(),
        }
    }

    /// Sets all rating counts to 0 and keeps the biases, so that all ratings can be added again.
    pub fn reset_counts(mut self) -> Self {
        for item in &mut self.items {
            item.ratings = 0;
            item.top_ratings = 0;
        }
        for user in &mut self.users {
            user.ratings = 0;
        }
        self
    }
}

/// Adds `sign` times the counts of `ratings` to `items`, inserting a bias for each new item.
fn update_items(
    items: &mut BTreeMap<ItemId, ItemBias>,
    ratings: &[RatingValue],
    sign: i32,
    scale: RatingScale,
) {
    for (item_id, totals) in aggregate_by_item(ratings, scale.top) {
        let item = items.entry(item_id).or_insert_with(|| {
            let mean = totals.sum / f64::from(totals.rating_count);
            ItemBias { item_id, bias: mean - scale.mean, mean, ratings: 0, top_ratings: 0 }
        });
        item.ratings += sign * totals.rating_count;
        item.top_ratings += sign * totals.top_rating_count;
    }
}

/// Adds `sign` times the counts of `ratings` to `users`, inserting a bias for each new user.
fn update_users(
    users: &mut BTreeMap<UserId, UserBias>,
    ratings: &[RatingValue],
    sign: i32,
    item_means: &HashMap<ItemId, f64>,
) {
    let updates: Vec<UserBias> = ratings
        .par_chunk_by(|a, b| a.user_id == b.user_id)
        .map(|user_ratings| compute_user_bias(user_ratings, item_means))
        .collect();
    for update in updates {
        let user = users.entry(update.user_id).or_insert(UserBias { ratings: 0, ..update });
        user.ratings += sign * update.ratings;
    }
}

/// Computes the mean difference between one user's `ratings` and the items' means.
fn compute_user_bias(ratings: &[RatingValue], item_means: &HashMap<ItemId, f64>) -> UserBias {
    let residuals = ratings.iter().map(|row| f64::from(row.rating) - item_means[&row.item_id]);
    let bias = residuals.sum::<f64>() / ratings.len() as f64;
    UserBias { user_id: ratings[0].user_id, bias, ratings: ratings.len() as i32 }
}

/// Sums over the differences between some ratings and an origin, and their maximum rating.
struct Moments {
    sum: f64,
    squared_sum: f64,
    max_rating: f32,
}

fn compute_moments(ratings: &[RatingValue], origin: f64) -> Moments {
    let mut moments = Moments { sum: 0.0, squared_sum: 0.0, max_rating: f32::MIN };
    for &RatingValue { rating, .. } in ratings {
        let difference = f64::from(rating) - origin;
        moments.sum += difference;
        moments.squared_sum += difference * difference;
        if rating > moments.max_rating {
            moments.max_rating = rating;
        }
    }
    moments
}

fn compute_scale(ratings: &[RatingValue], implicit: Option<bool>) -> RatingScale {
    let Some(first_row) = ratings.first() else {
        return RatingScale { implicit, ..RatingScale::default() };
    };
    // With the first rating as the origin, constant ratings have a deviation of exactly 0.
    let origin = f64::from(first_row.rating);
    let chunks: Vec<Moments> =
        ratings.par_chunks(CHUNK_SIZE).map(|chunk| compute_moments(chunk, origin)).collect();

    let count = ratings.len() as f64;
    let mean_difference = chunks.iter().map(|chunk| chunk.sum).sum::<f64>() / count;
    let mean_square = chunks.iter().map(|chunk| chunk.squared_sum).sum::<f64>() / count;
    let mean = origin + mean_difference;
    let top = if implicit == Some(true) {
        // Confidence has no maximum, and a half-life can leave almost every value below 1.
        FULL_CONFIDENCE.min(mean as f32)
    } else {
        chunks.iter().map(|chunk| chunk.max_rating).fold(f32::MIN, f32::max)
    };
    RatingScale {
        taken_from: ratings.len() as i64,
        mean,
        deviation: (mean_square - mean_difference * mean_difference).max(0.0).sqrt(),
        top,
        implicit,
    }
}

/// Aggregates over the ratings of one item.
#[derive(Clone, Copy, Default)]
struct ItemTotals {
    sum: f64,
    rating_count: i32,
    top_rating_count: i32,
}

impl ItemTotals {
    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.rating_count += other.rating_count;
        self.top_rating_count += other.top_rating_count;
    }
}

fn aggregate_by_item(ratings: &[RatingValue], top_rating: f32) -> HashMap<ItemId, ItemTotals> {
    let chunks: Vec<_> =
        ratings.par_chunks(CHUNK_SIZE).map(|chunk| aggregate_chunk(chunk, top_rating)).collect();
    let mut totals = HashMap::<ItemId, ItemTotals>::default();
    for (item_id, chunk_totals) in chunks.into_iter().flatten() {
        totals.entry(item_id).or_default().merge(chunk_totals);
    }
    totals
}

fn aggregate_chunk(ratings: &[RatingValue], top_rating: f32) -> HashMap<ItemId, ItemTotals> {
    let mut totals = HashMap::<ItemId, ItemTotals>::default();
    for &RatingValue { item_id, rating, .. } in ratings {
        totals.entry(item_id).or_default().merge(ItemTotals {
            sum: rating.into(),
            rating_count: 1,
            top_rating_count: i32::from(rating >= top_rating),
        });
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_ratings(rows: &[(i32, i32, f32)]) -> Vec<RatingValue> {
        rows.iter()
            .map(|&(user, item, rating)| RatingValue {
                user_id: UserId(user),
                item_id: ItemId(item),
                rating,
            })
            .collect()
    }

    fn create_initial_biases() -> Biases {
        let ratings = create_ratings(&[(1, 10, 5.0), (1, 20, 3.0), (2, 10, 4.0), (3, 20, 2.0)]);
        Biases::default().apply_changes(&ratings, &[])
    }

    fn list_item_values(biases: &Biases) -> Vec<(f64, i32, i32)> {
        biases.items.iter().map(|item| (item.bias, item.ratings, item.top_ratings)).collect()
    }

    fn list_user_values(biases: &Biases) -> Vec<(f64, i32)> {
        biases.users.iter().map(|user| (user.bias, user.ratings)).collect()
    }

    #[test]
    fn biases_match_equations_1_and_2() {
        let biases = create_initial_biases();
        let deviation = 1.25_f64.sqrt();
        let scale = RatingScale { taken_from: 4, mean: 3.5, deviation, top: 5.0, implicit: None };
        assert_eq!(biases.scale, scale);
        assert_eq!(list_item_values(&biases), [(1.0, 2, 1), (-1.0, 2, 0)]);
        assert_eq!(list_user_values(&biases), [(0.5, 2), (-0.5, 1), (-0.5, 1)]);
    }

    #[test]
    fn every_full_confidence_is_a_top_rating() {
        let ratings = create_ratings(&[(1, 10, 1.0), (2, 10, 1.0), (2, 20, 6.0), (3, 20, 0.1)]);
        let scale = RatingScale { implicit: Some(true), ..RatingScale::default() };
        let biases = Biases { scale, ..Biases::default() }.apply_changes(&ratings, &[]);
        assert_eq!(Vec::from_iter(biases.items.iter().map(|item| item.top_ratings)), [2, 1]);
    }

    #[test]
    fn update_changes_counts_but_keeps_scale_and_existing_biases() {
        let added = create_ratings(&[(1, 10, 1.0), (4, 10, 3.5), (4, 30, 5.0)]);
        let removed = create_ratings(&[(1, 10, 5.0), (3, 20, 2.0)]);
        let biases = create_initial_biases().apply_changes(&added, &removed);
        assert_eq!(biases.scale, create_initial_biases().scale);
        assert_eq!(list_item_values(&biases), [(1.0, 3, 0), (-1.0, 1, 0), (1.5, 1, 1)]);
        assert_eq!(list_user_values(&biases), [(0.5, 2), (-0.5, 1), (-0.5, 2)]);

        let all_ratings =
            create_ratings(&[(1, 10, 1.0), (1, 20, 3.0), (2, 10, 4.0), (4, 10, 3.5), (4, 30, 5.0)]);
        assert_eq!(create_initial_biases().reset_counts().apply_changes(&all_ratings, &[]), biases);
    }
}
