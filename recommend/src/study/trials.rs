//! Sampling the items that one study participant rates.

use std::collections::{BTreeMap, BTreeSet};

use guru_lake::Result;
use guru_schema::{ItemId, Rationale, random::mix_bits};

use super::{Condition, Settings};
use crate::store::ItemReader;

/// One item for a participant to rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// The item.
    pub item_id: ItemId,
    /// The condition that sampled it.
    pub condition: Condition,
}

/// The items near the starter under one rationale.
#[derive(Default)]
struct Neighbourhood {
    /// The starter's neighbours with their edge weights, in descending order of weight.
    neighbours: Vec<(ItemId, f32)>,
    /// For each prospect, the number of families that contain both it and the starter.
    shared_family_counts: BTreeMap<ItemId, u32>,
}

/// The available items that the conditions sample from.
struct CandidatePool {
    starter: ItemId,
    catalogue: Vec<ItemId>,
    neighbourhoods: BTreeMap<Rationale, Neighbourhood>,
}

/// Implements [`Recommender::draw_trials`](crate::Recommender::draw_trials).
pub(crate) fn draw_trials(
    reader: ItemReader,
    starter: ItemId,
    settings: &Settings,
    seed: u64,
) -> Result<Vec<Trial>> {
    let pool = CandidatePool::load(reader, starter, settings)?;
    Ok(pool.sample_trials(settings, seed, |a, b| reader.titles.is_same_item(a, b)))
}

impl CandidatePool {
    fn load(reader: ItemReader, starter: ItemId, settings: &Settings) -> Result<Self> {
        let mut neighbourhoods = BTreeMap::<Rationale, Neighbourhood>::new();
        let conditions = settings.conditions.iter();
        let rationales: BTreeSet<_> =
            conditions.flat_map(|condition| condition.list_rationales()).collect();
        for rationale in rationales {
            let mut rows = reader.read_neighbours(starter, rationale)?;
            rows.retain(|row| reader.is_available(row.similar_id));
            neighbourhoods.entry(rationale).or_default().neighbours =
                rows.iter().map(|row| (row.similar_id, row.score)).collect();
        }
        let members = reader.read_families(starter)?.into_values().flatten();
        for member in members.filter(|member| reader.is_available(member.item_id)) {
            let neighbourhood = neighbourhoods.entry(member.rationale).or_default();
            *neighbourhood.shared_family_counts.entry(member.item_id).or_default() += 1;
        }
        let items = reader.titles.as_slice().iter().map(|title| title.item_id);
        let catalogue = items.filter(|&item| reader.is_available(item)).collect();
        Ok(Self { starter, catalogue, neighbourhoods })
    }

    fn sample_trials(
        &self,
        settings: &Settings,
        seed: u64,
        is_same_item: impl Fn(ItemId, ItemId) -> bool,
    ) -> Vec<Trial> {
        let mut rng = fastrand::Rng::with_seed(mix_bits(seed));

        // An item goes to the first condition that samples it. `Nearest` conditions are
        // deterministic, so they go first; the others are shuffled so that none is favoured.
        let mut conditions = settings.conditions.clone();
        rng.shuffle(&mut conditions);
        conditions.sort_by_key(|condition| !matches!(condition, Condition::Nearest(_)));

        let mut trials = Vec::<Trial>::new();
        for condition in conditions {
            let target_count = trials.len() + settings.per_condition;
            for item_id in self.order_candidates(condition, &mut rng) {
                if trials.len() == target_count {
                    break;
                }
                let is_duplicate = is_same_item(self.starter, item_id)
                    || trials.iter().any(|trial| is_same_item(trial.item_id, item_id));
                if !is_duplicate {
                    trials.push(Trial { item_id, condition });
                }
            }
        }
        rng.shuffle(&mut trials);
        trials
    }

    /// Returns all candidates of `condition` in sampling order.
    fn order_candidates(&self, condition: Condition, rng: &mut fastrand::Rng) -> Vec<ItemId> {
        match condition {
            Condition::Random => {
                shuffle_weighted(self.catalogue.iter().map(|&item| (item, 1.0)), rng)
            }
            Condition::Prospects(rationale) => {
                let prospects = self.neighbourhoods[&rationale].shared_family_counts.keys();
                shuffle_weighted(prospects.map(|&item| (item, 1.0)), rng)
            }
            Condition::Pair(first, second) => {
                shuffle_weighted(self.compute_pair_weights([first, second]), rng)
            }
            Condition::Nearest(rationale) => {
                let neighbours = &self.neighbourhoods[&rationale].neighbours;
                neighbours.iter().map(|&(item, _)| item).collect()
            }
        }
    }

    /// GURU's eq. 7: each prospect's edge weight times its shared family count, summed over
    /// `rationales`.
    fn compute_pair_weights(&self, rationales: [Rationale; 2]) -> BTreeMap<ItemId, f64> {
        let mut weights = BTreeMap::new();
        for rationale in rationales {
            let neighbourhood = &self.neighbourhoods[&rationale];
            for &(item, edge_weight) in &neighbourhood.neighbours {
                if let Some(&family_count) = neighbourhood.shared_family_counts.get(&item) {
                    *weights.entry(item).or_default() +=
                        f64::from(edge_weight) * f64::from(family_count);
                }
            }
        }
        weights
    }
}

/// Weighted sampling without replacement: sorts by an exponential variate whose rate is the weight.
fn shuffle_weighted(
    weighted_items: impl IntoIterator<Item = (ItemId, f64)>,
    rng: &mut fastrand::Rng,
) -> Vec<ItemId> {
    let mut keyed_items: Vec<(f64, ItemId)> = weighted_items
        .into_iter()
        .map(|(item, weight)| (-(1.0 - rng.f64()).ln() / weight, item))
        .collect();
    keyed_items.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    keyed_items.into_iter().map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is `(item id, edge weight, shared family count)`, where 0 means absent.
    fn create_neighbourhood(entries: &[(i32, f32, u32)]) -> Neighbourhood {
        let mut neighbourhood = Neighbourhood::default();
        for &(id, edge_weight, family_count) in entries {
            if edge_weight > 0.0 {
                neighbourhood.neighbours.push((ItemId(id), edge_weight));
            }
            if family_count > 0 {
                neighbourhood.shared_family_counts.insert(ItemId(id), family_count);
            }
        }
        neighbourhood
    }

    /// Item 0 is the starter, and item 99 is its duplicate.
    fn sample_trials(condition_names: &[&str], per_condition: usize, seed: u64) -> Vec<Trial> {
        let pool = CandidatePool {
            starter: ItemId(0),
            catalogue: (0..100).map(ItemId).collect(),
            neighbourhoods: Rationale::ALL
                .into_iter()
                .zip([
                    create_neighbourhood(&[(0, 0.0, 3), (1, 0.5, 2), (2, 0.25, 1), (3, 0.0, 3)]),
                    create_neighbourhood(&[]),
                    create_neighbourhood(&[(99, 1.0, 1), (4, 0.9, 0), (2, 0.25, 3), (5, 0.125, 4)]),
                ])
                .collect(),
        };
        let conditions = condition_names.iter().map(|name| name.parse().unwrap()).collect();
        let settings = Settings { conditions, per_condition, contact: None };
        pool.sample_trials(&settings, seed, |a, b| a.0 % 99 == b.0 % 99)
    }

    fn list_sorted_ids(trials: &[Trial], condition_name: &str) -> Vec<i32> {
        let mut ids: Vec<i32> = trials
            .iter()
            .filter(|trial| trial.condition.to_string() == condition_name)
            .map(|trial| trial.item_id.0)
            .collect();
        ids.sort_unstable();
        ids
    }

    #[test]
    fn pair_condition_samples_in_proportion_to_equation_7() {
        let mut counts = [0.0_f64; 6];
        for seed in 0..5000 {
            let trials = sample_trials(&["text+ratings"], 1, seed);
            counts[trials[0].item_id.0 as usize] += 1.0;
        }
        // Item 1 weighs 0.5 * 2, item 2 weighs 0.25 * 1 + 0.25 * 3, and item 5 weighs 0.125 * 4.
        // Item 3 has no edge, and item 4 no family.
        let expected_shares = [0.0, 0.4, 0.4, 0.0, 0.0, 0.2];
        for (count, share) in counts.into_iter().zip(expected_shares) {
            assert!((count / 5000.0 - share).abs() <= share * 0.1, "{counts:?}");
        }
    }

    #[test]
    fn each_condition_samples_its_candidates_without_duplicates() {
        for seed in 0..50 {
            let condition_names = ["random", "text", "provenance", "nearest-ratings"];
            let trials = sample_trials(&condition_names, 2, seed);
            assert_eq!(trials, sample_trials(&condition_names, 2, seed));

            assert_eq!(list_sorted_ids(&trials, "nearest-ratings"), [2, 4]);
            assert!(list_sorted_ids(&trials, "provenance").is_empty());
            assert!(list_sorted_ids(&trials, "text").iter().all(|id| [1, 3].contains(id)));
            assert_eq!(list_sorted_ids(&trials, "random").len(), 2);

            let distinct_ids: BTreeSet<_> =
                trials.iter().map(|trial| trial.item_id.0 % 99).collect();
            assert_eq!(distinct_ids.len(), trials.len());
            assert!(!distinct_ids.contains(&0));
        }
    }
}
