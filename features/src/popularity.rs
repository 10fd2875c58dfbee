//! Item popularity, measured as the number of ratings.

use foldhash::HashMap;
use guru_schema::{
    ItemId,
    tables::{ItemIdRow, Popularity},
};

/// Counts the rows of each item in `rated_items`, which has one row per rating. The result is unsorted.
pub fn count_ratings(rated_items: &[ItemIdRow]) -> Vec<Popularity> {
    let mut counts = HashMap::<ItemId, i32>::default();
    for row in rated_items {
        *counts.entry(row.item_id).or_default() += 1;
    }
    counts.into_iter().map(|(item_id, ratings)| Popularity { item_id, ratings }).collect()
}
