//! The evidence for "liked by fans of X".

use foldhash::HashSet;
use guru_schema::{
    ItemIndex, UserId,
    tables::{ItemRatings, RatingRange, RatingScale, RatingValue},
};
use guru_vectors::RatingMatrix;
use rayon::prelude::*;

/// The minimum number of users who liked both items.
const MIN_SHARED_FANS: usize = 3;
/// The maximum number of ratings in a row of `item_ratings`. It bounds the size of a row group.
const MAX_PART_LENGTH: usize = 1000;
/// The verb for ratings that all have one value, which therefore express no opinion.
const DEFAULT_INTERACTION_VERB: &str = "picked";

/// Converts `ratings` to rows of `item_ratings`.
pub fn group_ratings_by_item(ratings: Vec<RatingValue>) -> Vec<ItemRatings> {
    let items: ItemIndex = ratings.iter().map(|row| row.item_id).collect();
    let matrix = RatingMatrix::new(&items, &ratings, RatingScale::default());
    drop(ratings);
    let matrix = &matrix;
    let build_item_rows = |(index, &item_id)| {
        let parts = matrix.ratings.row(index).chunks(MAX_PART_LENGTH).zip(0..);
        parts.map(move |(entries, part)| ItemRatings {
            item_id,
            part,
            user_ids: entries.iter().map(|entry| matrix.users[entry.column as usize]).collect(),
            ratings: entries.iter().map(|entry| entry.value).collect(),
        })
    };
    items.ids().par_iter().enumerate().flat_map_iter(build_item_rows).collect()
}

/// Returns the row of `rating_range` for `values`, or `None` if there are none.
pub fn compute_rating_range(
    values: impl Iterator<Item = f32>,
    user_count: u64,
) -> Option<RatingRange> {
    let ranges = values.map(|value| (value, value));
    let (lowest, highest) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
    Some(RatingRange { users: user_count as i64, lowest, highest })
}

/// The overlap of the users of two items.
#[derive(Debug, PartialEq)]
pub struct SharedAudience {
    /// What the users did, such as `watched`, if their ratings express no opinion.
    pub verb: Option<String>,
    /// The number of users who rated each item.
    pub item_user_counts: [usize; 2],
    /// The number of users who rated both.
    pub user_count: usize,
    /// The number of users who liked both.
    pub fan_count: usize,
}

/// The users who liked one item. With implicit feedback, these are all who interacted with it.
pub(super) struct Fans<'a> {
    /// What the users did, such as `watched`, if the feedback is implicit.
    pub verb: Option<&'a str>,
    user_ids: HashSet<UserId>,
    /// The lowest rating that counts as liking.
    min_rating: f32,
    total_user_count: i64,
}

impl<'a> Fans<'a> {
    pub fn new(
        rows: &[ItemRatings],
        range: RatingRange,
        interaction_verb: Option<&'a str>,
    ) -> Self {
        let has_one_value = range.users > 0 && range.lowest == range.highest;
        let verb = interaction_verb.or(has_one_value.then_some(DEFAULT_INTERACTION_VERB));
        // The top third of the scale: 3.5 of 0.5 to 5, 4 of 1 to 5, and 7 of 1 to 10.
        let min_rating = match verb {
            Some(_) => f32::NEG_INFINITY,
            None => range.lowest + (range.highest - range.lowest) * 2.0 / 3.0,
        };
        let positive_ratings = iter_ratings(rows).filter(|&(_, rating)| rating >= min_rating);
        let user_ids = positive_ratings.map(|(user_id, _)| user_id).collect();
        Self { verb, user_ids, min_rating, total_user_count: range.users }
    }

    /// Compares `rows`, from which these fans were selected, with another item's `other_rows`.
    pub fn count_shared_users(&self, [rows, other_rows]: [&[ItemRatings]; 2]) -> SharedAudience {
        let user_ids: HashSet<UserId> = iter_ratings(rows).map(|(user_id, _)| user_id).collect();
        let is_shared_fan = |&(user_id, rating): &(UserId, f32)| {
            rating >= self.min_rating && self.user_ids.contains(&user_id)
        };
        SharedAudience {
            verb: self.verb.map(String::from),
            item_user_counts: [user_ids.len(), iter_ratings(other_rows).count()],
            user_count: iter_ratings(other_rows).filter(|(id, _)| user_ids.contains(id)).count(),
            fan_count: iter_ratings(other_rows).filter(is_shared_fan).count(),
        }
    }

    /// Returns the cosine of these fans and the raters in `rows`, if the fans liked that item on the
    /// whole: most of those who rated it liked it, and so does their mean rating. With implicit
    /// feedback, they must have chosen it at least as often as users in general.
    pub fn measure_overlap(&self, rows: &[ItemRatings]) -> Option<f32> {
        let mut shared_count = 0;
        let mut liked_count = 0;
        let mut rating_sum = 0.0;
        for (_, rating) in iter_ratings(rows).filter(|(user_id, _)| self.user_ids.contains(user_id))
        {
            shared_count += 1;
            liked_count += usize::from(rating >= self.min_rating);
            rating_sum += f64::from(rating);
        }

        let rater_count: usize = rows.iter().map(|row| row.user_ids.len()).sum();
        let count_product = self.user_ids.len() as f64 * rater_count as f64;
        let is_positive = if self.verb.is_some() {
            shared_count as f64 * self.total_user_count as f64 >= count_product
        } else {
            2 * liked_count > shared_count
                && rating_sum >= f64::from(self.min_rating) * shared_count as f64
        };
        (liked_count >= MIN_SHARED_FANS && is_positive)
            .then(|| (liked_count as f64 / count_product.sqrt()) as f32)
    }
}

fn iter_ratings(rows: &[ItemRatings]) -> impl Iterator<Item = (UserId, f32)> {
    rows.iter().flat_map(|row| row.user_ids.iter().copied().zip(row.ratings.iter().copied()))
}

#[cfg(test)]
mod tests {
    use guru_schema::ItemId;

    use super::*;

    /// `pairs` has each user's ratings of the liked item and of the other.
    fn is_claimed(scale: (f32, f32), verb: Option<&str>, users: i64, pairs: &[(f32, f32)]) -> bool {
        let mut ratings = Vec::new();
        for (&(first, second), user) in pairs.iter().zip(0..) {
            for (item, rating) in [(1, first), (2, second)].into_iter().filter(|(_, r)| !r.is_nan())
            {
                ratings.push(RatingValue { user_id: UserId(user), item_id: ItemId(item), rating });
            }
        }
        let rows = group_ratings_by_item(ratings);
        let (liked_rows, other_rows) =
            rows.split_at(rows.partition_point(|row| row.item_id.0 == 1));
        let range = RatingRange { users, lowest: scale.0, highest: scale.1 };
        Fans::new(liked_rows, range, verb).measure_overlap(other_rows).is_some()
    }

    #[test]
    fn claim_needs_three_shared_fans_on_any_scale() {
        for (scale, liked, disliked) in [
            ((0.5, 5.0), 3.5, 3.0),
            ((1.0, 10.0), 7.0, 6.0),
            ((-1.0, 1.0), 1.0, 0.0),
            ((70.0, 100.0), 90.0, 85.0),
        ] {
            let both = (liked, liked);
            assert!(is_claimed(scale, None, 9, &[both; 3]), "{scale:?}");
            assert!(!is_claimed(scale, None, 9, &[both, both, (disliked, liked)]), "{scale:?}");
        }
    }

    #[test]
    fn claim_needs_positive_majority_and_mean_across_all_parts() {
        let is_liked = |groups: [(f32, usize); 2]| {
            let pairs = groups.map(|(rating, count)| vec![(5.0, rating); count]).concat();
            is_claimed((0.5, 5.0), None, 5000, &pairs)
        };
        assert!(is_liked([(4.5, 1200), (2.5, 900)]));
        assert!(!is_liked([(5.0, 1200), (3.0, 1300)]));
        assert!(!is_liked([(3.5, 1200), (0.5, 900)]));
    }

    #[test]
    fn implicit_claim_ignores_values_and_needs_more_overlap_than_chance() {
        let pairs = [[(1.0, 1.0); 3], [(900.0, f32::NAN); 3], [(f32::NAN, 5.0); 3]].concat();
        assert!(is_claimed((1.0, 900.0), Some("watched"), 100, &pairs));
        assert!(!is_claimed((1.0, 900.0), Some("watched"), 9, &pairs));
    }
}
