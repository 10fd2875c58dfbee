//! Prototypes (GURU, section 6): the items of each category with the most top ratings. The dialogue
//! offers them as starters to a user who names no item.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::HashMap;
use guru_schema::{
    ItemId,
    random::tie_break_key,
    tables::{FactValue, ItemBias, Prototype},
};
use serde::{Deserialize, Serialize};

/// The number of items that stay eligible however few ratings there are, or half of the rated items
/// if that is fewer.
const MIN_ELIGIBLE_ITEM_COUNT: usize = 100;

/// The settings of prototype selection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StarterSettings {
    /// The maximum number of prototypes per category.
    #[serde(rename = "per_genre")]
    pub per_category: usize,
    /// The minimum rating count of a prototype. It is lowered while few items reach it.
    pub min_ratings: i32,
}

impl Default for StarterSettings {
    fn default() -> Self {
        Self { per_category: 3, min_ratings: 30 }
    }
}

/// An item's rating counts, ordered by `top_rating_count` first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct RatingCounts {
    top_rating_count: i32,
    rating_count: i32,
}

/// Selects the items with the most top ratings for each value of `category_field`.
pub fn select_prototypes(
    facts: &[FactValue],
    category_field: &str,
    item_biases: &[ItemBias],
    settings: &StarterSettings,
) -> Vec<Prototype> {
    let mut counts_by_item = HashMap::default();
    for row in item_biases {
        let counts = RatingCounts { top_rating_count: row.top_ratings, rating_count: row.ratings };
        counts_by_item.insert(row.item_id, counts);
    }
    let get_counts = |item_id: ItemId| counts_by_item.get(&item_id).copied().unwrap_or_default();

    let min_ratings = settings.min_ratings.min(compute_attainable_minimum(item_biases));
    let mut items_by_category = BTreeMap::<_, Vec<ItemId>>::new();
    for fact in facts.iter().filter(|fact| fact.field == category_field) {
        if get_counts(fact.item_id).rating_count >= min_ratings {
            items_by_category.entry(&fact.value).or_default().push(fact.item_id);
        }
    }

    let mut prototypes = Vec::new();
    for (category, mut item_ids) in items_by_category {
        item_ids.sort_by_cached_key(|&id| (Reverse(get_counts(id)), tie_break_key(id, id)));
        for (item_id, rank) in item_ids.into_iter().take(settings.per_category).zip(1..) {
            prototypes.push(Prototype { genre: category.clone(), rank, item_id });
        }
    }
    prototypes
}

/// Returns the rating count that [`MIN_ELIGIBLE_ITEM_COUNT`] items reach. Without this cap, the first
/// item of a young catalogue to reach `min_ratings` would become the only starter.
fn compute_attainable_minimum(item_biases: &[ItemBias]) -> i32 {
    let mut rating_counts: Vec<i32> = item_biases.iter().map(|row| row.ratings).collect();
    rating_counts.sort_unstable_by_key(|&count| Reverse(count));
    let index = (MIN_ELIGIBLE_ITEM_COUNT - 1).min(rating_counts.len() / 2);
    rating_counts.get(index).copied().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is `(item id, rating count, top rating count)`.
    fn select_ids(counts: [(i32, i32, i32); 4]) -> Vec<i32> {
        let item_biases = counts.map(|(id, ratings, top_ratings)| ItemBias {
            item_id: ItemId(id),
            bias: 0.0,
            mean: 0.0,
            ratings,
            top_ratings,
        });
        let facts = counts.map(|(id, ..)| FactValue {
            item_id: ItemId(id),
            field: "subjects".into(),
            position: 0,
            value: "War".into(),
        });
        let settings = StarterSettings { per_category: 2, min_ratings: 30 };
        let prototypes = select_prototypes(&facts, "subjects", &item_biases, &settings);
        prototypes.iter().map(|row| row.item_id.0).collect()
    }

    #[test]
    fn ranks_items_with_min_ratings_by_top_rating_count() {
        assert_eq!(select_ids([(1, 40, 5), (2, 29, 29), (3, 30, 9), (4, 99, 1)]), [3, 1]);
    }

    #[test]
    fn first_item_to_reach_min_ratings_does_not_displace_the_others() {
        assert_eq!(select_ids([(1, 30, 5), (2, 29, 9), (3, 20, 2), (4, 8, 8)]), [2, 1]);
    }
}
