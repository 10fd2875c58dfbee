//! The part of the graph in which the family of one seed is searched for.

use std::hint::select_unpredictable;

use guru_vectors::dense::prefetch;

use crate::{
    Graph,
    graph::{Neighbour, NodeSummary},
};

/// The seed's index in an ego network. Nodes outside the network map to it too.
const SEED_INDEX: u32 = 0;
/// Marks a row of an ego network that has not been loaded.
const NO_ROW: usize = usize::MAX;
/// The number of weights at which the rows of an ego network are evicted, which only a hub reaches.
const MAX_CACHED_WEIGHTS: usize = 1 << 23;
/// An adjacency list that is this many times as long as the ego network is searched, not scanned.
const MIN_SEARCH_RATIO: usize = 16;

/// The CPU prefetches a longer adjacency list by itself.
const PREFETCHED_NEIGHBOUR_COUNT: usize = 128;
/// The number of words in [`EgoNetwork::filter`], which must stay in the first-level cache.
const FILTER_WORD_COUNT: usize = 512;

/// The edges of one node.
pub(crate) enum Row<'a> {
    Sparse(&'a [Neighbour]),
    /// The weight of the edge to each node, or 0.
    Dense(&'a [u32]),
}

/// The whole graph or, for anchored families, the seed's ego network. The methods take and return
/// indices into the search space. Apart from the seed, they are in the order of the graph's nodes.
pub(crate) struct SearchSpace<'a> {
    pub graph: &'a Graph,
    ego_network: Option<EgoNetwork>,
}

impl<'a> SearchSpace<'a> {
    pub(crate) fn new(graph: &'a Graph, is_anchored: bool) -> Self {
        let create_network = || EgoNetwork {
            indices: vec![SEED_INDEX; graph.node_count()],
            ..EgoNetwork::default()
        };
        Self { graph, ego_network: is_anchored.then(create_network) }
    }

    /// Moves the search space to the graph's node `seed`, and returns its index.
    pub(crate) fn select_seed(&mut self, seed: u32) -> u32 {
        let Some(network) = &mut self.ego_network else { return seed };
        network.load_nodes(self.graph, seed);
        SEED_INDEX
    }

    /// Returns one element per index. Each describes the node's edges in the whole graph.
    #[inline]
    pub(crate) fn summaries(&self) -> &[NodeSummary] {
        self.ego_network.as_ref().map_or(&self.graph.summaries, |network| &network.summaries)
    }

    pub(crate) fn to_graph_node(&self, index: u32) -> u32 {
        self.ego_network.as_ref().map_or(index, |network| network.nodes[index as usize])
    }

    /// Returns the index of the graph's `node`, or that of the seed if it is outside the space.
    pub(crate) fn to_index(&self, node: u32) -> u32 {
        self.ego_network.as_ref().map_or(node, |network| network.indices[node as usize])
    }

    #[inline]
    pub(crate) fn load_row(&mut self, index: u32) -> Row<'_> {
        match &mut self.ego_network {
            Some(network) => Row::Dense(network.load_row(self.graph, index)),
            None => match self.graph.dense_row(index) {
                [] => Row::Sparse(self.graph.neighbours(index)),
                weights => Row::Dense(weights),
            },
        }
    }

    /// Returns the weight of an edge, or 0. The row of `from` is then in the cache.
    #[inline]
    pub(crate) fn load_weight(&mut self, from: u32, to: u32) -> u64 {
        match &mut self.ego_network {
            Some(network) => network.load_row(self.graph, from)[to as usize].into(),
            None => self.graph.get_weight(from, to),
        }
    }
}

/// A seed and its neighbours, as a dense adjacency matrix whose rows are loaded on demand. It fits in
/// the CPU cache, and the cost of a row is independent of the size of the graph.
#[derive(Default)]
struct EgoNetwork {
    /// The graph's node at each index: the seed, and then its neighbours.
    nodes: Vec<u32>,
    /// The inverse of `nodes`.
    indices: Vec<u32>,
    /// A Bloom filter of `nodes`. It spares a cache miss in `indices` for most other nodes.
    filter: Vec<u64>,
    summaries: Vec<NodeSummary>,
    /// The start of each row in `weights`, or [`NO_ROW`].
    row_offsets: Vec<usize>,
    weights: Vec<u32>,
    /// A buffer for [`find_lower_bounds`].
    positions: Vec<usize>,
}

impl EgoNetwork {
    fn load_nodes(&mut self, graph: &Graph, seed: u32) {
        for node in self.nodes.drain(..) {
            self.indices[node as usize] = SEED_INDEX;
        }
        self.nodes.push(seed);
        self.nodes.extend(graph.neighbours(seed).iter().map(|neighbour| neighbour.node));
        self.filter.clear();
        self.filter.resize(FILTER_WORD_COUNT, 0);
        for (&node, index) in self.nodes.iter().zip(0..) {
            self.filter[node as usize / 64 % FILTER_WORD_COUNT] |= 1 << (node % 64);
            self.indices[node as usize] = index;
        }
        self.summaries.clear();
        self.summaries.extend(self.nodes.iter().map(|&node| graph.summaries[node as usize]));
        self.evict_rows();
    }

    fn evict_rows(&mut self) {
        self.weights.clear();
        self.row_offsets.clear();
        self.row_offsets.resize(self.nodes.len(), NO_ROW);
    }

    #[inline]
    fn load_row(&mut self, graph: &Graph, index: u32) -> &[u32] {
        if self.row_offsets[index as usize] == NO_ROW {
            self.append_row(graph, index as usize);
        }
        &self.weights[self.row_offsets[index as usize]..][..self.nodes.len()]
    }

    fn append_row(&mut self, graph: &Graph, index: usize) {
        if self.weights.len() >= MAX_CACHED_WEIGHTS {
            self.evict_rows();
        }
        let offset = self.weights.len();
        self.row_offsets[index] = offset;
        self.weights.resize(offset + self.nodes.len(), 0);
        let row = &mut self.weights[offset..];

        let neighbours = graph.neighbours(self.nodes[index]);
        if neighbours.len() < MIN_SEARCH_RATIO * self.nodes.len() {
            prefetch(&neighbours[..neighbours.len().min(PREFETCHED_NEIGHBOUR_COUNT)]);
            let filter = &self.filter[..FILTER_WORD_COUNT];
            let indices = self.indices.as_slice();
            let seed = self.nodes[SEED_INDEX as usize];
            for &Neighbour { node, weight } in neighbours {
                let word = filter[node as usize / 64 % FILTER_WORD_COUNT];
                let node = select_unpredictable(word >> (node % 64) & 1 == 1, node, seed);
                row[indices[node as usize] as usize] = weight;
            }
        } else {
            find_lower_bounds(neighbours, &self.nodes, &mut self.positions);
            for ((weight, &node), &position) in row.iter_mut().zip(&self.nodes).zip(&self.positions)
            {
                let neighbour = neighbours[position];
                *weight = if neighbour.node == node { neighbour.weight } else { 0 };
            }
        }
        // Every edge that leaves the network has been written to the seed's column.
        let seed_neighbours = graph.neighbours(self.nodes[SEED_INDEX as usize]);
        row[SEED_INDEX as usize] =
            index.checked_sub(1).map_or(0, |index| seed_neighbours[index].weight);
    }
}

/// Sets `positions` to the last index in `neighbours` with at most each of `nodes`, or to 0. The
/// binary searches advance together, so that their cache misses overlap.
fn find_lower_bounds(neighbours: &[Neighbour], nodes: &[u32], positions: &mut Vec<usize>) {
    positions.clear();
    positions.resize(nodes.len(), 0);
    let mut length = neighbours.len();
    while length > 1 {
        let half = length / 2;
        for (position, &node) in positions.iter_mut().zip(nodes) {
            let middle = *position + half;
            *position = select_unpredictable(neighbours[middle].node <= node, middle, *position);
        }
        length -= half;
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, tables::Edge};

    use super::*;

    #[test]
    fn ego_network_has_weights_of_graph_with_hubs() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut edges = Vec::new();
        for src in 0..400 {
            for dst in src + 1..400 {
                let has_hub = src % 100 == 7 || dst % 100 == 7;
                if rng.f32() < if has_hub { 0.8 } else { 0.01 } {
                    edges.push(Edge { src: ItemId(src), dst: ItemId(dst), weight: rng.f32() });
                }
            }
        }
        let graph = Graph::new(&edges);

        let mut space = SearchSpace::new(&graph, true);
        for seed in 0..graph.node_count() as u32 {
            let seed_index = space.select_seed(seed);
            assert_eq!(space.to_graph_node(seed_index), seed);
            let size = space.summaries().len() as u32;
            assert_eq!(size as usize, graph.neighbours(seed).len() + 1);
            for (from, to) in (0..size).flat_map(|from| (0..size).map(move |to| (from, to))) {
                let expected = graph.get_weight(space.to_graph_node(from), space.to_graph_node(to));
                assert_eq!(space.load_weight(from, to), expected);
            }
        }
    }
}
