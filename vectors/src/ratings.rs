//! The item-by-user rating matrix, and the residual and preference matrices derived from it.

use guru_schema::{
    ItemId, ItemIndex, UserId,
    tables::{ItemBias, RatingScale, RatingValue, UserBias},
};
use rayon::prelude::*;

use crate::SparseMatrix;

/// The preference that any rating implies. Each standard deviation above the neutral rating adds 1.
const BASE_PREFERENCE: f32 = 0.15;

/// Residuals of smaller magnitude are the rounding error of an exact fit. They are set to 0, because
/// normalisation would amplify them.
const RESIDUAL_EPSILON: f64 = 1e-9;

/// The number of users whose ratings one task distributes among the items.
const CHUNK_USER_COUNT: usize = 1024;

/// Ratings, with one row per item and one column per user.
#[derive(Clone)]
pub struct RatingMatrix {
    /// The raw rating values.
    pub ratings: SparseMatrix,
    /// The user id of each column, in ascending order.
    pub users: Vec<UserId>,
    scale: RatingScale,
}

impl RatingMatrix {
    /// Builds the matrix for `items`. It is fastest when `ratings` is grouped by user.
    pub fn new(items: &ItemIndex, ratings: &[RatingValue], scale: RatingScale) -> Self {
        let user_groups: Vec<&[RatingValue]> =
            ratings.par_chunk_by(|a, b| a.user_id == b.user_id).collect();
        let mut users: Vec<UserId> = user_groups.iter().map(|group| group[0].user_id).collect();
        users.sort();
        users.dedup();

        let mut column_groups: Vec<(u32, &[RatingValue])> = user_groups
            .into_iter()
            .map(|group| {
                let column = users.partition_point(|&user_id| user_id < group[0].user_id);
                (column as u32, group)
            })
            .collect();
        column_groups.sort_by_key(|&(column, _)| column);

        let chunks = column_groups.par_chunks(CHUNK_USER_COUNT).map(|groups| {
            groups.iter().flat_map(|&(column, group)| {
                group.iter().filter_map(move |rating| {
                    Some((items.position(rating.item_id)?, column, rating.rating))
                })
            })
        });
        let ratings = SparseMatrix::from_cell_chunks(items.len(), chunks);
        Self { ratings, users, scale }
    }

    /// Returns whether a rating says only that a user chose an item: the ratings are the confidences
    /// of implicit feedback, or all are equal.
    pub fn is_implicit(&self) -> bool {
        self.has_confidences() || self.is_constant()
    }

    fn has_confidences(&self) -> bool {
        self.scale.implicit == Some(true)
    }

    fn is_constant(&self) -> bool {
        self.scale.deviation <= 1e-6 * self.scale.mean.abs()
    }

    /// Returns the standard deviation of the ratings, or 1 if they are constant.
    pub fn rating_unit(&self) -> f32 {
        if self.is_constant() { 1.0 } else { self.scale.deviation as f32 }
    }

    /// Subtracts the item mean and the user bias from each rating. Confidences are unchanged, and
    /// constant ratings become 1. `item_biases` and `user_biases` must be sorted by id.
    pub fn into_residuals(
        self,
        items: &ItemIndex,
        item_biases: &[ItemBias],
        user_biases: &[UserBias],
    ) -> SparseMatrix {
        if self.has_confidences() {
            return self.ratings;
        }
        if self.is_constant() {
            return self.ratings.map(|_, _| 1.0);
        }

        let row_means: Vec<f64> =
            items.ids().iter().map(|&item_id| find_item_mean(item_biases, item_id)).collect();
        let column_biases: Vec<f64> =
            self.users.iter().map(|&user_id| find_user_bias(user_biases, user_id)).collect();
        self.ratings.map(|row, entry| {
            let residual =
                f64::from(entry.value) - row_means[row] - column_biases[entry.column as usize];
            if residual.abs() < RESIDUAL_EPSILON { 0.0 } else { residual as f32 }
        })
    }

    /// Calls [`Self::compute_weighted_preferences`] with [`Self::compute_user_weights`].
    pub fn compute_preferences(&self) -> SparseMatrix {
        self.compute_weighted_preferences(&self.compute_user_weights())
    }

    /// Scales the columns of [`Self::compute_raw_preferences`] by `user_weights`, and normalises the
    /// rows.
    pub fn compute_weighted_preferences(&self, user_weights: &[f32]) -> SparseMatrix {
        self.compute_raw_preferences()
            .map(|_, entry| entry.value * user_weights[entry.column as usize])
            .normalise_rows()
    }

    /// Converts ratings to positive preferences. The neutral rating is half a standard deviation
    /// below the mean. A confidence is its own preference.
    pub fn compute_raw_preferences(&self) -> SparseMatrix {
        let ratings = self.ratings.clone();
        if self.has_confidences() {
            return ratings;
        }
        let unit = self.rating_unit();
        let neutral_rating = self.scale.mean as f32 - unit / 2.0;
        ratings.map(|_, entry| BASE_PREFERENCE + ((entry.value - neutral_rating) / unit).max(0.0))
    }

    /// Returns `1 / sqrt(rating_count)` for each column, which down-weights very active users.
    pub fn compute_user_weights(&self) -> Vec<f32> {
        let rating_counts = self.ratings.count_entries_by_column();
        rating_counts.into_iter().map(|count| (count.max(1) as f32).sqrt().recip()).collect()
    }
}

fn find_item_mean(item_biases: &[ItemBias], item_id: ItemId) -> f64 {
    item_biases
        .binary_search_by_key(&item_id, |row| row.item_id)
        .map_or(0.0, |index| item_biases[index].mean)
}

fn find_user_bias(user_biases: &[UserBias], user_id: UserId) -> f64 {
    user_biases
        .binary_search_by_key(&user_id, |row| row.user_id)
        .map_or(0.0, |index| user_biases[index].bias)
}
