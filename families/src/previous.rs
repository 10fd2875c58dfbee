//! The families of the previous snapshot, which are the input of an incremental build.

use std::cmp;

use guru_schema::{
    ItemId, ItemIndex,
    tables::{Edge, Family, Member},
};

use crate::{
    Graph,
    graph::WEIGHT_SCALE,
    statistics::{ResultMember, SearchResult},
};

/// The families of the previous version of a graph.
#[derive(Default)]
pub struct PreviousFamilies {
    families: Vec<Family>,
    members: Vec<Member>,
    /// A vertex cover of the changed edges: each has at least one endpoint in this set.
    pub(crate) changed_items: ItemIndex,
}

impl PreviousFamilies {
    /// `families` and `members` must be sorted by seed id. `changed_edges` lists the edges that have
    /// been added, modified or removed since they were computed.
    pub fn new(families: Vec<Family>, members: Vec<Member>, changed_edges: &[Edge]) -> Self {
        Self { families, members, changed_items: compute_vertex_cover(changed_edges) }
    }

    /// Returns the member rows of the family of `seed_id`.
    pub(crate) fn get_members(&self, seed_id: ItemId) -> &[Member] {
        let start = self.members.partition_point(|row| row.seed_id < seed_id);
        let length = self.members[start..].iter().take_while(|row| row.seed_id == seed_id).count();
        &self.members[start..start + length]
    }

    /// Reconstructs the family of `seed` from its rows. Returns `None` if there are none, or if an
    /// edge within the family may have changed.
    pub(crate) fn load_unchanged_family(&self, graph: &Graph, seed: u32) -> Option<SearchResult> {
        let seed_id = graph.item_id(seed);
        let index = self.families.binary_search_by_key(&seed_id, |row| row.seed_id).ok()?;
        let Family { size, density, .. } = self.families[index];
        let non_seed_count = f64::from(size - 1);

        let mut members = Vec::with_capacity(size as usize + 1);
        for row in self.get_members(seed_id) {
            let node = graph.find_node(row.item_id)?;
            if self.changed_items.contains(row.item_id) {
                return None;
            }
            let internal_weight =
                (f64::from(row.mean_weight) * non_seed_count * WEIGHT_SCALE + 0.5) as u64;
            members.push(ResultMember { node, internal_weight });
        }

        // The non-seed members form a clique, so every missing edge is incident to the seed.
        let missing_edge_count =
            ((1.0 - density) * non_seed_count * (non_seed_count + 1.0) / 2.0).round();
        let seed_degree = (non_seed_count - missing_edge_count) as usize;
        Some(SearchResult { seed, members, seed_degree })
    }
}

/// Selects the endpoint of each edge with the higher degree in `edges`. A new item has many more
/// changed edges than its neighbours, so it is selected and they are not.
fn compute_vertex_cover(edges: &[Edge]) -> ItemIndex {
    let endpoints = edges.iter().flat_map(|edge| [edge.src, edge.dst]);
    let items: ItemIndex = endpoints.clone().collect();
    let get_position = |item_id| items.position(item_id).expect("every endpoint is indexed");

    let mut degrees = vec![0; items.len()];
    endpoints.for_each(|item_id| degrees[get_position(item_id)] += 1);
    edges
        .iter()
        .map(|edge| cmp::max_by_key(edge.src, edge.dst, |&item_id| degrees[get_position(item_id)]))
        .collect()
}
