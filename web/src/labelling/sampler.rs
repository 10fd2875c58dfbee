//! Stratified sampling of the items to suggest for labelling.

use std::collections::HashMap;

use guru_recommend::Recommender;
use guru_schema::ItemId;

/// The number of popularity quantiles, and of year quantiles.
const QUANTILE_COUNT: usize = 4;
/// The number of random candidates per sampled item. The one that best balances the strata is used.
const CANDIDATES_PER_DRAW: usize = 24;

struct StratifiedItem {
    item_id: ItemId,
    /// The stratum indices of the item's popularity quantile, year quantile and categories.
    strata: Vec<usize>,
}

/// Draws samples in which each stratum has about the same proportion as in the catalogue.
pub struct StratifiedSampler {
    items: Vec<StratifiedItem>,
    /// The proportion of `items` in each stratum.
    proportions: Vec<f64>,
}

impl StratifiedSampler {
    pub fn from_catalogue(recommender: &Recommender) -> guru_lake::Result<Self> {
        let titles = recommender.titles.as_slice();
        let rating_counts: Vec<i32> =
            titles.iter().map(|title| recommender.titles.rating_count(title.item_id)).collect();
        let years: Vec<i32> = titles.iter().map(|title| title.year.unwrap_or(0)).collect();
        let popularity_quantiles = assign_quantiles(&rating_counts);
        let year_quantiles = assign_quantiles(&years);

        let mut category_strata = HashMap::new();
        let mut items = Vec::new();
        for (index, title) in titles.iter().enumerate() {
            let mut strata =
                vec![popularity_quantiles[index], QUANTILE_COUNT + year_quantiles[index]];
            for fact in recommender.read_facts([title.item_id])? {
                if fact.field == recommender.item_schema.category {
                    let next_stratum = 2 * QUANTILE_COUNT + category_strata.len();
                    strata.push(*category_strata.entry(fact.value).or_insert(next_stratum));
                }
            }
            items.push(StratifiedItem { item_id: title.item_id, strata });
        }
        Ok(Self::new(items, 2 * QUANTILE_COUNT + category_strata.len()))
    }

    fn new(items: Vec<StratifiedItem>, stratum_count: usize) -> Self {
        let mut proportions = vec![0.0; stratum_count];
        for &stratum in items.iter().flat_map(|item| &item.strata) {
            proportions[stratum] += 1.0 / items.len() as f64;
        }
        Self { items, proportions }
    }

    /// Draws up to `count` distinct items. For one `seed`, a smaller sample is a prefix of a larger.
    pub fn draw_sample(&self, seed: u64, count: usize) -> Vec<ItemId> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut remaining_items: Vec<&StratifiedItem> = self.items.iter().collect();
        // For each stratum, the sampled count minus the expected count.
        let mut surpluses = vec![0.0; self.proportions.len()];
        let mut sample = Vec::new();
        for _ in 0..count.min(self.items.len()) {
            for (surplus, proportion) in surpluses.iter_mut().zip(&self.proportions) {
                *surplus -= proportion;
            }

            let (best_index, _) = (0..CANDIDATES_PER_DRAW)
                .map(|_| rng.usize(..remaining_items.len()))
                .map(|index| (index, compute_cost(remaining_items[index], &surpluses)))
                .min_by(|(_, left_cost), (_, right_cost)| left_cost.total_cmp(right_cost))
                .expect("CANDIDATES_PER_DRAW is positive");

            let item = remaining_items.swap_remove(best_index);
            for &stratum in &item.strata {
                surpluses[stratum] += 1.0;
            }
            sample.push(item.item_id);
        }
        sample
    }
}

/// Returns how much sampling `item` would increase the sum of squared `surpluses`.
fn compute_cost(item: &StratifiedItem, surpluses: &[f64]) -> f64 {
    item.strata.iter().map(|&stratum| 2.0 * surpluses[stratum] + 1.0).sum()
}

/// Returns the quantile index of each value. Equal values get the same index.
fn assign_quantiles(values: &[i32]) -> Vec<usize> {
    let mut sorted_values = values.to_vec();
    sorted_values.sort_unstable();
    values
        .iter()
        .map(|value| sorted_values.partition_point(|other| other < value))
        .map(|rank| rank * QUANTILE_COUNT / values.len())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Assigns ids 0..1000 to four equal quantiles, and to three categories of 60%, 30% and 10%.
    fn assign_strata(id: i32) -> Vec<usize> {
        vec![id as usize / 250, [4, 4, 4, 4, 4, 4, 5, 5, 5, 6][id as usize % 10]]
    }

    #[test]
    fn sample_preserves_stratum_proportions() {
        let items =
            (0..1000).map(|id| StratifiedItem { item_id: ItemId(id), strata: assign_strata(id) });
        let sampler = StratifiedSampler::new(items.collect(), 7);
        for seed in 0..20 {
            let sample = sampler.draw_sample(seed, 20);
            for (stratum, expected_count) in [5, 5, 5, 5, 12, 6, 2].into_iter().enumerate() {
                let count =
                    sample.iter().filter(|id| assign_strata(id.0).contains(&stratum)).count();
                assert!(count.abs_diff(expected_count) <= 1, "{count} in stratum {stratum}");
            }
            assert_eq!(sampler.draw_sample(seed, 40)[..20], sample);
            assert_ne!(sampler.draw_sample(seed + 1, 20), sample);
        }

        let mut full_sample = sampler.draw_sample(0, 2000);
        full_sample.sort_unstable();
        assert_eq!(full_sample, (0..1000).map(ItemId).collect::<Vec<_>>());
    }

    #[test]
    fn equal_values_share_a_quartile() {
        assert_eq!(assign_quantiles(&[9, 0, 0, 0, 5, 7, 8, 0]), [3, 0, 0, 0, 2, 2, 3, 0]);
    }
}
