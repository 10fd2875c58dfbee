//! The order in which starters are offered to a user who names no item.

use std::cmp::Reverse;

use guru_lake::{Reader, Result};
use guru_schema::{
    ItemId,
    tables::{POPULARITY, PROTOTYPES, get_item_rows},
};

/// Starters are shuffled within tiers of this many, by rating count. One tier holds those of twenty
/// genres, whereas a field such as authors has thousands of values, most of them obscure.
const TIER_SIZE: usize = 60;

/// Returns the distinct items of the `prototypes` table, in an order that depends on `seed`.
pub(crate) fn list_starters(tables: &Reader, seed: u64) -> Result<Vec<ItemId>> {
    let mut starters: Vec<ItemId> =
        tables.read(PROTOTYPES)?.iter().map(|row| row.item_id).collect();
    starters.sort_unstable();
    starters.dedup();
    let popularity = tables.lookup(POPULARITY, "item_id", starters.iter().copied())?;
    let count_ratings =
        |item| get_item_rows(&popularity, item).first().map_or(0, |row| row.ratings);
    Ok(shuffle_in_tiers(starters, count_ratings, seed))
}

fn shuffle_in_tiers(
    mut items: Vec<ItemId>,
    count_ratings: impl Fn(ItemId) -> i32,
    seed: u64,
) -> Vec<ItemId> {
    fastrand::Rng::with_seed(seed).shuffle(&mut items);
    // Items with equal counts, and the members of a tier, keep the shuffled order.
    let mut ranked_indices = Vec::from_iter(0..items.len());
    ranked_indices.sort_by_cached_key(|&index| Reverse(count_ratings(items[index])));
    ranked_indices.chunks_mut(TIER_SIZE).for_each(<[usize]>::sort);
    ranked_indices.into_iter().map(|index| items[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_rated_tier_comes_first_in_an_order_that_depends_on_the_seed() {
        let shuffle = |seed| shuffle_in_tiers((0..1000).map(ItemId).collect(), |id| id.0, seed);
        let [mut first_tier, other_tier] = [1, 2].map(|seed| shuffle(seed)[..TIER_SIZE].to_vec());
        assert_ne!(first_tier, other_tier);
        first_tier.sort();
        assert_eq!(first_tier, Vec::from_iter((940..1000).map(ItemId)));
    }
}
