//! Selects a graph's edges from the candidates of all shards, with one item's candidates in memory at
//! a time.

use std::convert::Infallible;

use guru_schema::{ItemIndex, tables::Edge};
use guru_vectors::Entry;

use crate::{
    PruningConfig, SearchPlan,
    neighbours::{select_neighbours, summarise_candidates},
};

/// Makes two passes over the rows of [`Candidates::into_shard_edges`](crate::Candidates), of all shards
/// and grouped by `src`. It applies if [`PruningConfig::neighbours`] is not 0.
pub struct ShardMerger<'a> {
    config: PruningConfig,
    plan: &'a SearchPlan,
    items: ItemIndex,
    scales: Vec<f32>,
}

impl<'a> ShardMerger<'a> {
    /// The first pass, which computes each item's scale for the hub correction. Without that
    /// correction, it does not read `candidates`.
    pub fn new(
        config: PruningConfig,
        plan: &'a SearchPlan,
        candidates: impl Iterator<Item = Edge>,
    ) -> Self {
        let items = ItemIndex::from_ordered_ids(plan.item_ids.clone());
        let compute_scale = |position, list: &mut Vec<Entry>| {
            summarise_candidates(&items, position, list, config, plan).scale
        };
        let mut scales: Vec<f32> =
            (0..items.len()).map(|position| compute_scale(position, &mut Vec::new())).collect();
        if config.hub_correction > 0.0 {
            let Ok(()) = visit_lists::<Infallible>(&items, candidates, |position, list| {
                scales[position] = compute_scale(position, list);
                Ok(())
            });
        }
        Self { config, plan, items, scales }
    }

    /// The second pass, which calls `push_edge` with the graph's edges, in no order. An edge that both
    /// of its items select is pushed twice.
    pub fn select_edges<E>(
        &self,
        candidates: impl Iterator<Item = Edge>,
        mut push_edge: impl FnMut(Edge) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self { config, plan, items, scales } = self;
        visit_lists(items, candidates, |position, list| {
            summarise_candidates(items, position, list, *config, plan);
            select_neighbours(items, position, list, scales, *config);
            list.iter().try_for_each(|entry| {
                let a = items.id(position);
                let b = items.id(entry.column as usize);
                push_edge(Edge { src: a.min(b), dst: a.max(b), weight: entry.value })
            })
        })
    }
}

/// Calls `on_list` with the position and the candidates of each `src`.
fn visit_lists<E>(
    items: &ItemIndex,
    candidates: impl Iterator<Item = Edge>,
    mut on_list: impl FnMut(usize, &mut Vec<Entry>) -> Result<(), E>,
) -> Result<(), E> {
    let get_position = |item_id| items.position(item_id).expect("a shard has only planned items");
    let mut candidates = candidates.peekable();
    let mut list = Vec::new();
    while let Some(&Edge { src, .. }) = candidates.peek() {
        list.clear();
        while let Some(edge) = candidates.next_if(|edge| edge.src == src) {
            list.push(Entry { column: get_position(edge.dst) as u32, value: edge.weight });
        }
        on_list(get_position(src), &mut list)?;
    }
    Ok(())
}
