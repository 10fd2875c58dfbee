//! Events without a rating, in a file whose other rows have one.
//!
//! `ratings.rating` is not nullable, so such an event is stored with its baseline estimate: the
//! item's mean rating plus the user's bias. Its residual is then about 0, so it counts towards
//! popularity and shared audiences without expressing a like or a dislike. `estimated`
//! marks these rows.

use std::hash::Hash;

use foldhash::HashMap;
use guru_schema::tables::Rating;
use rayon::prelude::*;

use crate::interactions::deduplicate_ratings;

/// Like [`deduplicate_ratings`], and replaces each NaN rating with its baseline estimate. An actual
/// rating takes precedence over an unrated event of the same user and item, whichever is later.
pub(crate) fn deduplicate_and_impute(ratings: &mut Vec<Rating>) {
    if !ratings.par_iter().any(|row| row.rating.is_nan()) {
        return deduplicate_ratings(ratings);
    }
    let mut events: Vec<Rating> = ratings.extract_if(.., |row| row.rating.is_nan()).collect();
    deduplicate_ratings(ratings);
    deduplicate_ratings(&mut events);
    let get_key = |row: &Rating| (row.user_id, row.item_id);
    events.retain(|event| ratings.binary_search_by_key(&get_key(event), get_key).is_err());
    impute_ratings(&mut events, ratings);
    for event in &mut events {
        event.estimated = Some(true);
    }
    ratings.append(&mut events);
    ratings.par_sort_by_key(get_key);
}

fn impute_ratings(events: &mut [Rating], ratings: &[Rating]) {
    let iter_values = || ratings.iter().map(|row| f64::from(row.rating));
    let min = iter_values().reduce(f64::min).unwrap_or(1.0);
    let max = iter_values().reduce(f64::max).unwrap_or(1.0);
    if min == max {
        for event in events {
            event.rating = min as f32;
        }
        return;
    }
    let global_mean = iter_values().sum::<f64>() / ratings.len() as f64;
    let item_means = compute_means(ratings.iter().map(|row| row.item_id).zip(iter_values()));
    let get_residual =
        |row: &Rating| (row.user_id, f64::from(row.rating) - item_means[&row.item_id]);
    let user_biases = compute_means(ratings.iter().map(get_residual));
    // Rounding keeps most estimates unchanged when ratings are added, which incremental builds
    // rely on. The step is 0.1 on a scale of 5 or 10.
    let step = 10f64.powf(((max - min) / 20.0).log10().floor()).min(1.0);
    for event in events {
        let item_mean = item_means.get(&event.item_id).unwrap_or(&global_mean);
        let estimate = item_mean + user_biases.get(&event.user_id).unwrap_or(&0.0);
        // An estimate stays below `max`, so that it never counts as a top rating.
        event.rating = ((estimate / step).round() * step).clamp(min, max - step) as f32;
    }
}

fn compute_means<K: Eq + Hash>(values: impl Iterator<Item = (K, f64)>) -> HashMap<K, f64> {
    let mut totals = HashMap::<K, (f64, f64)>::default();
    for (key, value) in values {
        let (sum, count) = totals.entry(key).or_default();
        *sum += value;
        *count += 1.0;
    }
    totals.into_iter().map(|(key, (sum, count))| (key, sum / count)).collect()
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, UserId};

    use super::*;

    fn impute_rows(rows: &[(i32, i32, f32)]) -> Vec<f32> {
        let to_rating = |&(user, item, rating)| Rating {
            user_id: UserId(user),
            item_id: ItemId(item),
            rating,
            rated_at: None,
            estimated: Some(false),
        };
        let mut ratings = Vec::from_iter(rows.iter().map(to_rating));
        deduplicate_and_impute(&mut ratings);
        for row in &ratings {
            let has_rating = |&(user, item, rating): &(i32, i32, f32)| {
                (user, item) == (row.user_id.0, row.item_id.0) && !rating.is_nan()
            };
            assert_eq!(row.estimated, Some(!rows.iter().any(has_rating)));
        }
        ratings.iter().map(|row| row.rating).collect()
    }

    #[test]
    fn event_is_imputed_as_item_mean_plus_user_bias() {
        let rows = [(1, 1, 2.0), (1, 2, f32::NAN), (2, 1, 4.0), (2, 2, 5.0)];
        assert_eq!(impute_rows(&rows), [2.0, 4.0, 4.0, 5.0]);
    }

    #[test]
    fn event_neither_replaces_a_rating_nor_gets_the_maximum() {
        let rows = [(1, 1, 1.0), (1, 1, f32::NAN), (2, 2, 5.0), (3, 2, f32::NAN)];
        assert_eq!(impute_rows(&rows), [1.0, 5.0, 4.9]);
    }

    #[test]
    fn events_are_rated_one_if_there_are_no_ratings() {
        assert_eq!(impute_rows(&[(1, 1, f32::NAN), (1, 1, f32::NAN)]), [1.0]);
    }
}
