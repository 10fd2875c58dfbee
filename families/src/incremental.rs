//! Incremental update of families whose internal edges are unchanged (GURU, section 7.3).
//!
//! The stored rows of such a family still give each member's internal weight, so only the edges of
//! the changed nodes are read.

use crate::{
    Graph, PreviousFamilies, Settings,
    statistics::{ResultMember, SearchResult},
};

/// Tests the nodes whose edges have changed as candidates for the previous families.
pub(crate) struct IncrementalUpdater<'a> {
    graph: &'a Graph,
    settings: &'a Settings,
    previous_families: &'a PreviousFamilies,
    /// For each node, the changed nodes that are adjacent to it.
    changed_neighbours: Vec<Vec<u32>>,
}

/// The replacement of the member `removed_node`, and the resulting family score.
struct Swap {
    removed_node: u32,
    score: f64,
}

impl<'a> IncrementalUpdater<'a> {
    pub(crate) fn new(
        graph: &'a Graph,
        settings: &'a Settings,
        previous_families: &'a PreviousFamilies,
    ) -> Self {
        let mut changed_neighbours = vec![Vec::new(); graph.node_count()];
        let changed_ids = previous_families.changed_items.ids();
        for changed_node in changed_ids.iter().filter_map(|&item_id| graph.find_node(item_id)) {
            for neighbour in graph.neighbours(changed_node) {
                changed_neighbours[neighbour.node as usize].push(changed_node);
            }
        }
        Self { graph, settings, previous_families, changed_neighbours }
    }

    /// Returns the previous family of `seed`, updated with each changed node that increases its score.
    /// Returns `None` if there is no previous family, or if its internal edges may have changed.
    pub(crate) fn update_family(&self, seed: u32) -> Option<SearchResult> {
        let mut family = self.previous_families.load_unchanged_family(self.graph, seed)?;

        // A candidate may lack edges only to the seed and one other member, so it is adjacent to at
        // least one of any three members.
        let mut candidates: Vec<u32> = family
            .members
            .iter()
            .take(3)
            .flat_map(|member| &self.changed_neighbours[member.node as usize])
            .copied()
            .collect();
        candidates.sort_unstable();
        candidates.dedup();

        let mut edge_weights = Vec::with_capacity(family.members.len());
        for candidate in candidates {
            if self.load_edge_weights(candidate, &family, &mut edge_weights) {
                self.apply_best_move(candidate, &edge_weights, &mut family);
            }
        }
        Some(family)
    }

    /// Overwrites `edge_weights` with the weight from `candidate` to each member. Returns false as
    /// soon as missing edges make `candidate` ineligible.
    fn load_edge_weights(
        &self,
        candidate: u32,
        family: &SearchResult,
        edge_weights: &mut Vec<u64>,
    ) -> bool {
        edge_weights.clear();
        let mut missing_edge_count = 0;
        for member in &family.members {
            let weight = self.graph.get_weight(candidate, member.node);
            edge_weights.push(weight);
            let is_seed = member.node == family.seed;
            missing_edge_count += usize::from(weight == 0 && !is_seed);
            if missing_edge_count > 1 || (self.settings.anchored && weight == 0 && is_seed) {
                return false;
            }
        }
        true
    }

    /// Adds `candidate` to `family` or swaps it for a member, whichever increases the score more.
    /// An addition wins a tie. If neither increases the score, `family` is unchanged.
    fn apply_best_move(&self, candidate: u32, edge_weights: &[u64], family: &mut SearchResult) {
        let non_adjacent_index =
            family.iter_non_seed_indices().find(|&index| edge_weights[index] == 0);
        let swap = self.evaluate_swap(candidate, edge_weights, non_adjacent_index, family);
        let addition_score = match non_adjacent_index {
            Some(_) => None,
            None => self.evaluate_addition(edge_weights, family),
        };

        if let Some(swap) = swap
            && addition_score.is_none_or(|score| swap.score.total_cmp(&score).is_gt())
        {
            self.add_member(candidate, edge_weights, family);
            self.remove_member(swap.removed_node, family);
        } else if addition_score.is_some() {
            self.add_member(candidate, edge_weights, family);
        }
    }

    /// Returns the score after adding a node with `edge_weights`, if the family has room and the
    /// score increases.
    fn evaluate_addition(&self, edge_weights: &[u64], family: &SearchResult) -> Option<f64> {
        let size = family.members.len();
        if size >= self.settings.max_size {
            return None;
        }
        let total_weight = family.compute_total_weight();
        let added_weight: u64 = edge_weights.iter().sum();
        let score = self.settings.compute_score(total_weight + added_weight, size + 1);
        (score > self.settings.compute_score(total_weight, size)).then_some(score)
    }

    /// Evaluates swapping `candidate` for the member at `non_adjacent_index` or, if that is `None`,
    /// for the member whose removal loses the least weight. Returns `None` unless the swap increases
    /// the total weight and leaves the seed with an edge.
    fn evaluate_swap(
        &self,
        candidate: u32,
        edge_weights: &[u64],
        non_adjacent_index: Option<usize>,
        family: &SearchResult,
    ) -> Option<Swap> {
        if !self.settings.swaps {
            return None;
        }

        let compute_loss =
            |index: usize| family.members[index].internal_weight + edge_weights[index];
        let removed_index = non_adjacent_index
            .or_else(|| family.iter_non_seed_indices().min_by_key(|&index| compute_loss(index)))?;
        let removed_weight = compute_loss(removed_index);
        let added_weight: u64 = edge_weights.iter().sum();
        if added_weight <= removed_weight {
            return None;
        }

        let removed_node = family.members[removed_index].node;
        let seed_degree = family.seed_degree + self.count_seed_edges(family.seed, candidate);
        if seed_degree <= self.count_seed_edges(family.seed, removed_node) {
            return None;
        }

        let total_weight = family.compute_total_weight() + added_weight - removed_weight;
        let score = self.settings.compute_score(total_weight, family.members.len());
        Some(Swap { removed_node, score })
    }

    fn add_member(&self, node: u32, edge_weights: &[u64], family: &mut SearchResult) {
        for (member, weight) in family.members.iter_mut().zip(edge_weights) {
            member.internal_weight += weight;
        }
        let index = family.members.partition_point(|member| member.node < node);
        let internal_weight = edge_weights.iter().sum();
        family.members.insert(index, ResultMember { node, internal_weight });
        family.seed_degree += self.count_seed_edges(family.seed, node);
    }

    fn remove_member(&self, node: u32, family: &mut SearchResult) {
        family.members.retain(|member| member.node != node);
        for member in &mut family.members {
            // Internal weights are reconstructed from `f32` means, so they may be slightly too low.
            let weight = self.graph.get_weight(node, member.node);
            member.internal_weight = member.internal_weight.saturating_sub(weight);
        }
        family.seed_degree -= self.count_seed_edges(family.seed, node);
    }

    /// Returns 1 if `node` is adjacent to `seed`, and 0 otherwise.
    fn count_seed_edges(&self, seed: u32, node: u32) -> usize {
        usize::from(self.graph.get_weight(seed, node) > 0)
    }
}
