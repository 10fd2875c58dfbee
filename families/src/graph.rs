//! An item graph, stored as adjacency lists.

use guru_schema::{ItemId, ItemIndex, random::mix_bits, tables::Edge};
use guru_vectors::RowGroups;
use rayon::prelude::*;

use crate::edge_sums::MAX_FAMILY_SIZE;

/// The fixed-point representation of a weight of 1. With integer weights, adding and then removing
/// a member restores every sum exactly.
pub(crate) const MAX_WEIGHT: u64 = 1 << 24;
pub(crate) const WEIGHT_SCALE: f64 = MAX_WEIGHT as f64;

/// A node adjacent to more than `1 / DENSE_ROW_DIVISOR` of the nodes also gets a dense row, which is
/// faster to process than its adjacency list.
const DENSE_ROW_DIVISOR: usize = 5;

/// The number of edges that one task distributes among the adjacency lists.
const CHUNK_EDGE_COUNT: usize = 1 << 16;

/// An entry of an adjacency list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Neighbour {
    pub node: u32,
    pub weight: u32,
}

/// A node's item and the aggregates over all its edges, aligned to cost one cache miss.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(crate) struct NodeSummary {
    pub item_id: ItemId,
    pub degree: u32,
    pub max_weight: u32,
    /// An upper bound on the mean weight of the edges that leave any family.
    pub max_outside_mean: f32,
    pub weight_sum: u64,
    pub squared_weight_sum: f64,
}

/// A weighted, undirected graph of the items that have an edge. Nodes are numbered in item id order.
pub struct Graph {
    items: ItemIndex,
    adjacency_lists: RowGroups<Neighbour>,
    /// The adjacency matrix row of each high-degree node. Other nodes have an empty row.
    dense_rows: Vec<Box<[u32]>>,
    pub(crate) summaries: Vec<NodeSummary>,
}

impl Graph {
    /// Builds a graph from `edges`, which must be distinct and sorted by `(src, dst)`.
    pub fn new(edges: &[Edge]) -> Self {
        let items: ItemIndex = edges.iter().flat_map(|edge| [edge.src, edge.dst]).collect();
        // Because `edges` is sorted, each list is filled in node order.
        let chunks = edges.par_chunks(CHUNK_EDGE_COUNT).map(|edges| {
            edges.iter().flat_map(|edge| {
                let [src, dst] = [edge.src, edge.dst].map(|item_id| get_node(&items, item_id));
                let weight = convert_to_fixed_point(edge.weight);
                [(src, dst), (dst, src)]
                    .map(|(from, to)| (from, Neighbour { node: to as u32, weight }))
            })
        });
        let adjacency_lists = RowGroups::from_chunks(items.len(), chunks);

        let lists = (0..items.len()).into_par_iter().map(|node| adjacency_lists.row(node));
        let summaries = lists.clone().zip(items.ids()).map(summarise_node).collect();
        let dense_rows = lists.map(|list| build_dense_row(list, items.len())).collect();
        Self { items, adjacency_lists, dense_rows, summaries }
    }

    /// Returns the number of items that have an edge.
    pub fn node_count(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn item_id(&self, node: u32) -> ItemId {
        self.items.id(node as usize)
    }

    pub(crate) fn find_node(&self, item_id: ItemId) -> Option<u32> {
        self.items.position(item_id).map(|node| node as u32)
    }

    /// Returns the adjacency list of `node`, sorted by node.
    pub(crate) fn neighbours(&self, node: u32) -> &[Neighbour] {
        self.adjacency_lists.row(node as usize)
    }

    /// Sorts `nodes` by the MinHash of their neighbours, so that consecutive searches read mostly the
    /// same adjacency lists.
    pub(crate) fn sort_by_neighbourhood(&self, nodes: &mut [u32]) {
        nodes.par_sort_by_cached_key(|&node| {
            self.neighbours(node).iter().map(|neighbour| mix_bits(neighbour.node.into())).min()
        });
    }

    /// Returns the weight from `node` to every node, or an empty slice if `node` has a low degree.
    pub(crate) fn dense_row(&self, node: u32) -> &[u32] {
        &self.dense_rows[node as usize]
    }

    /// Returns the weight of the edge between `from` and `to`, or 0 if they are not adjacent.
    pub(crate) fn get_weight(&self, from: u32, to: u32) -> u64 {
        if let Some(&weight) = self.dense_row(from).get(to as usize) {
            return weight.into();
        }
        let neighbours = self.neighbours(from);
        neighbours
            .binary_search_by_key(&to, |neighbour| neighbour.node)
            .map_or(0, |index| neighbours[index].weight.into())
    }
}

fn get_node(items: &ItemIndex, item_id: ItemId) -> usize {
    items.position(item_id).expect("every endpoint is indexed")
}

/// Rounds `weight` to fixed point. The result is at least 1, because 0 means that there is no edge.
fn convert_to_fixed_point(weight: f32) -> u32 {
    ((f64::from(weight) * WEIGHT_SCALE + 0.5) as u32).clamp(1, MAX_WEIGHT as u32)
}

fn summarise_node((neighbours, &item_id): (&[Neighbour], &ItemId)) -> NodeSummary {
    let weights = neighbours.iter().map(|neighbour| neighbour.weight);
    let max_weight = weights.clone().max().unwrap_or(0);
    let weight_sum: u64 = weights.clone().map(u64::from).sum();
    let min_outside_count = neighbours.len().saturating_sub(MAX_FAMILY_SIZE).max(1);
    NodeSummary {
        item_id,
        degree: neighbours.len() as u32,
        max_weight,
        max_outside_mean: (weight_sum as f32 / min_outside_count as f32).min(max_weight as f32),
        weight_sum,
        squared_weight_sum: weights.map(|weight| f64::from(weight).powi(2)).sum(),
    }
}

fn build_dense_row(neighbours: &[Neighbour], node_count: usize) -> Box<[u32]> {
    if neighbours.len() * DENSE_ROW_DIVISOR <= node_count {
        return Box::default();
    }
    let mut row = vec![0; node_count];
    for neighbour in neighbours {
        row[neighbour.node as usize] = neighbour.weight;
    }
    row.into()
}
