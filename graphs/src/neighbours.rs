//! Builds a k-nearest-neighbour graph from each item's candidates, with optional hub correction.

use std::cmp::Reverse;

use guru_schema::{ItemId, ItemIndex, random::tie_break_key, tables::Neighbourhood};
use guru_vectors::Entry;
use rayon::prelude::*;

use crate::{
    GraphOutput, PruningConfig, SearchPlan,
    edges::convert_to_edges,
    top_k::{TopKCollector, retain_top_k},
};

/// Returns an edge for each pair that either of its items selects. An item for which `get_fixed`
/// returns a neighbourhood selects the candidates that reach its cutoff; others select their top
/// `config.neighbours`.
pub(crate) fn build_neighbour_graph(
    candidates: TopKCollector,
    config: PruningConfig,
    plan: &SearchPlan,
    get_fixed: impl Fn(usize) -> Option<Neighbourhood> + Sync,
) -> GraphOutput {
    let items = candidates.items();
    let mut lists = candidates.into_lists();
    let neighbourhoods: Vec<Neighbourhood> = lists
        .par_iter_mut()
        .enumerate()
        .map(|(position, list)| {
            let neighbourhood = summarise_candidates(items, position, list, config, plan);
            get_fixed(position).unwrap_or(neighbourhood)
        })
        .collect();
    let scales: Vec<f32> = neighbourhoods.iter().map(|neighbourhood| neighbourhood.scale).collect();

    let neighbourhoods = lists
        .par_iter_mut()
        .zip(neighbourhoods)
        .enumerate()
        .filter_map(|(position, (list, mut neighbourhood))| {
            if get_fixed(position).is_some() {
                apply_hub_correction(position, list, &scales, config);
                apply_cutoff(items, list, &neighbourhood);
                return Some(neighbourhood);
            }
            select_neighbours(items, position, list, &scales, config);
            if list.len() == config.neighbours {
                record_cutoff(items, list, &mut neighbourhood);
            }
            // An item without candidates has no scale or cutoff for a later update to apply.
            (!list.is_empty()).then_some(neighbourhood)
        })
        .collect();
    GraphOutput { edges: convert_to_edges(items, lists), neighbourhoods }
}

/// The first of two passes over the candidates. Truncates the `list` of the item at `position` to its
/// top candidates, and returns its neighbourhood, without a cutoff. `list` has positions in `items`
/// and raw scores.
pub(crate) fn summarise_candidates(
    items: &ItemIndex,
    position: usize,
    list: &mut Vec<Entry>,
    config: PruningConfig,
    plan: &SearchPlan,
) -> Neighbourhood {
    let item_id = items.id(position);
    let capacity = config.candidate_count();
    retain_top_k(items, position, list, capacity);
    // The threshold applies to raw scores, so it is read before they are clamped.
    let threshold = match list.get(capacity - 1) {
        Some(last_entry) => Some(last_entry.value),
        None => plan.find_floor(item_id, config),
    };
    for entry in &mut *list {
        entry.value = entry.value.max(config.min_stored_weight()).min(1.0);
    }
    // A list that a floor has cut short lacks candidates that score about the floor, not 0.
    let mean_weight = compute_mean_weight(list, capacity, threshold.unwrap_or(0.0));
    Neighbourhood {
        item_id,
        floor: threshold.unwrap_or(config.score_threshold()),
        scale: mean_weight.powf(config.hub_correction / 2.0),
        last_weight: 0.0,
        last_id: item_id,
    }
}

/// The second pass. Replaces a `list` from [`summarise_candidates`] with the item's neighbours and
/// their weights. `scales` has the [`Neighbourhood::scale`] of each of `items`.
pub(crate) fn select_neighbours(
    items: &ItemIndex,
    position: usize,
    list: &mut Vec<Entry>,
    scales: &[f32],
    config: PruningConfig,
) {
    apply_hub_correction(position, list, scales, config);
    retain_top_k(items, position, list, config.neighbours);
}

/// Returns the mean weight of `list`, padded with `padding_weight` to `capacity` entries.
fn compute_mean_weight(list: &[Entry], capacity: usize, padding_weight: f32) -> f32 {
    // Integer addition is associative, and the order of `list` depends on thread scheduling.
    let fixed_point_sum: u64 =
        list.iter().map(|entry| u64::from((entry.value * 1e9) as u32) + 1).sum();
    let padding_sum = (capacity - list.len()) as f32 * padding_weight;
    (fixed_point_sum as f32 / 1e9 + padding_sum) / capacity as f32
}

/// Divides each weight by the scales of both of its items, which penalises hubs: items that are
/// moderately similar to most others. The ratio `r` is stored as `r / (1 + r)`, which preserves the
/// order and is less than 1.
fn apply_hub_correction(
    position: usize,
    list: &mut [Entry],
    scales: &[f32],
    config: PruningConfig,
) {
    if config.hub_correction > 0.0 {
        for entry in list {
            entry.value /= entry.value + scales[position] * scales[entry.column as usize];
        }
    }
}

/// Removes the entries of `list` that rank after the cutoff stored in `neighbourhood`.
fn apply_cutoff(items: &ItemIndex, list: &mut Vec<Entry>, neighbourhood: &Neighbourhood) {
    let Neighbourhood { item_id, last_weight, last_id, .. } = *neighbourhood;
    let cutoff = compute_rank_key(item_id, last_id, last_weight);
    list.retain(|entry| {
        compute_rank_key(item_id, items.id(entry.column as usize), entry.value) <= cutoff
    });
}

/// Stores the last-ranked entry of `list` as the cutoff of `neighbourhood`.
fn record_cutoff(items: &ItemIndex, list: &[Entry], neighbourhood: &mut Neighbourhood) {
    // `retain_top_k` leaves the lowest weight last, so only its ties need a hash.
    let min_weight = list.last().map(|entry| entry.value);
    let last_entry =
        list.iter().filter(|entry| Some(entry.value) == min_weight).max_by_key(|entry| {
            compute_rank_key(neighbourhood.item_id, items.id(entry.column as usize), entry.value)
        });
    if let Some(entry) = last_entry {
        neighbourhood.last_weight = entry.value;
        neighbourhood.last_id = items.id(entry.column as usize);
    }
}

/// Returns a key that sorts the neighbours of `item_id` by descending weight, then by tie-break hash.
fn compute_rank_key(item_id: ItemId, neighbour_id: ItemId, weight: f32) -> (Reverse<u32>, u64) {
    (Reverse(weight.to_bits()), tie_break_key(item_id, neighbour_id))
}
