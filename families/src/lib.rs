//! Family Finder (GURU, Algorithm 1): a local search for a dense, high-weight subgraph around each
//! seed.
//!
//! The non-seed members of a family form a clique, and at least one of them is adjacent to the seed.
//! The paper omits this constraint, but its Table 1 cannot be reproduced without it.

mod descriptors;
mod distinct;
mod edge_sums;
mod graph;
mod incremental;
mod names;
mod previous;
mod search;
mod search_space;
mod settings;
mod state;
mod statistics;
mod swap;
#[cfg(test)]
mod tests;

use guru_schema::{
    Cancelled, ProgressCallback, Rationale, Shard,
    tables::{Family, Member},
};
use rayon::prelude::*;

pub use crate::{
    distinct::name_families, graph::Graph, names::FamilyNamer, previous::PreviousFamilies,
    settings::Settings,
};
use crate::{incremental::IncrementalUpdater, search::LocalSearch};

/// The number of seeds per parallel task.
const BATCH_SIZE: usize = 32;

/// Finds the family of each node of `graph` that belongs to `shard`. A seed with a family in
/// `previous_families` has that family updated instead of searched from scratch.
///
/// `on_progress` receives the seed count of each finished batch. After it returns an error, no
/// further batches are started and the error is returned.
pub fn find_families(
    graph: &Graph,
    rationale: Rationale,
    settings: &Settings,
    previous_families: &PreviousFamilies,
    shard: Shard,
    on_progress: ProgressCallback,
) -> Result<(Vec<Family>, Vec<Member>), Cancelled> {
    let mut seeds: Vec<u32> =
        (0..graph.node_count() as u32).filter(|&seed| shard.owns(seed as usize)).collect();
    graph.sort_by_neighbourhood(&mut seeds);
    let updater = IncrementalUpdater::new(graph, settings, previous_families);

    let process_batch = |search: &mut LocalSearch, batch: &[u32]| {
        let mut families = Vec::with_capacity(batch.len());
        for &seed in batch {
            let result = updater.update_family(seed).unwrap_or_else(|| {
                let member_rows = previous_families.get_members(graph.item_id(seed));
                let nodes = member_rows.iter().filter_map(|row| graph.find_node(row.item_id));
                search.find_family(seed, nodes)
            });
            families.push(result.build_rows(graph, settings, rationale));
        }
        on_progress(batch.len())?;
        Ok(families)
    };
    let batches: Vec<Vec<(Family, Vec<Member>)>> = seeds
        .par_chunks(BATCH_SIZE)
        .map_init(|| LocalSearch::new(graph, settings), process_batch)
        .collect::<Result<_, Cancelled>>()?;

    let mut families: Vec<_> = batches.iter().flatten().collect();
    families.par_sort_by_cached_key(|(family, _)| family.seed_id);
    let member_lists: Vec<&[Member]> = families.iter().map(|(_, members)| &members[..]).collect();
    Ok((families.iter().map(|(family, _)| family.clone()).collect(), member_lists.concat()))
}
