//! Finding the nodes that may join a family, and the best of them.

use guru_vectors::dense::{run_vectorised, true_indices};

use super::{FamilyState, MemberSlot, Membership};
use crate::{Settings, edge_sums::EdgeSums, graph::Neighbour};

/// The number of nodes that are tested in one vectorised step.
const SCAN_WIDTH: usize = 64;
/// Raises a bound on a greedy score above the rounding errors of both.
const ROUNDING_MARGIN: f32 = 1.00001;

impl FamilyState<'_> {
    /// Overwrites `candidates` with the non-tabu non-members that are adjacent to all non-seed
    /// members, or to all but one if `allow_missing_edge` is set. If the family is anchored or has
    /// only its seed, candidates must also be adjacent to the seed.
    pub(crate) fn list_candidates(&self, allow_missing_edge: bool, candidates: &mut Vec<u32>) {
        candidates.clear();
        let min_edge_count = self.members.len().saturating_sub(allow_missing_edge.into());
        let has_dense_row =
            |member: &MemberSlot| !self.space.graph.dense_row(member.node).is_empty();
        if self.settings.anchored
            || min_edge_count > 0 && self.members.first().is_some_and(has_dense_row)
        {
            self.scan_all_nodes(min_edge_count, candidates);
        } else {
            // The member with the lowest degree has the shortest adjacency list to filter.
            let pivot = self.members.iter().min_by_key(|member| self.get_degree(member.node));
            let source_node = pivot.map_or(self.seed, |pivot| pivot.node);
            self.append_neighbours(source_node, candidates, |node| {
                self.edge_sums[node as usize].edge_count() >= min_edge_count
            });
            if allow_missing_edge && let Some(&pivot) = pivot {
                self.append_nodes_missing_member(pivot, candidates);
            }
        }
        retain_nodes(candidates, |node| self.memberships[node as usize] == Membership::NonMember);
    }

    /// Removes the `candidates` that have become members, or lack an edge to several members.
    pub(crate) fn retain_swap_candidates(&self, candidates: &mut Vec<u32>) {
        retain_nodes(candidates, |node| {
            (self.edge_sums[node as usize].edge_count() + 1 >= self.members.len())
                & (self.memberships[node as usize] == Membership::NonMember)
        });
    }

    /// Appends every node with at least `min_edge_count` edges to non-seed members.
    fn scan_all_nodes(&self, min_edge_count: usize, output: &mut Vec<u32>) {
        let threshold = EdgeSums::pack_edge_count(min_edge_count);
        run_vectorised(
            #[inline(always)]
            || {
                let (chunks, remainder) = self.edge_sums.as_chunks::<SCAN_WIDTH>();
                for (index, chunk) in chunks.iter().enumerate() {
                    append_chunk_nodes(chunk, index, threshold, output);
                }
                append_chunk_nodes(remainder, chunks.len(), threshold, output);
            },
        );
    }

    /// Appends the nodes that are adjacent to all non-seed members except `missing_member`. They are
    /// neighbours of any other non-seed member or, if there is none, must be neighbours of the seed.
    fn append_nodes_missing_member(&self, missing_member: MemberSlot, output: &mut Vec<u32>) {
        let source_node = self
            .members
            .iter()
            .filter(|member| member.node != missing_member.node)
            .min_by_key(|member| self.get_degree(member.node))
            .map_or(self.seed, |member| member.node);
        let edge_count = self.members.len() - 1;
        self.append_neighbours(source_node, output, |node| {
            let sums = self.edge_sums[node as usize];
            (sums.edge_count() == edge_count)
                & (sums.slot_sum() + missing_member.slot == self.slot_sum)
        });
    }

    /// Appends the neighbours of `node` that satisfy `predicate`, without a branch on it. The search
    /// space must be the whole graph.
    fn append_neighbours(&self, node: u32, output: &mut Vec<u32>, predicate: impl Fn(u32) -> bool) {
        let neighbours = self.space.graph.neighbours(node);
        let mut length = output.len();
        output.resize(length + neighbours.len(), 0);
        for &Neighbour { node, .. } in neighbours {
            output[length] = node;
            length += usize::from(predicate(node));
        }
        output.truncate(length);
    }

    /// Removes the `candidates` that do not extend the clique, and returns the one with the highest
    /// greedy score (eq. 6). While no member is adjacent to the seed, only its neighbours are eligible.
    pub(crate) fn select_best_candidate(&self, candidates: &mut Vec<u32>) -> Option<u32> {
        retain_nodes(candidates, |node| self.extends_clique(node));

        let summaries = self.space.summaries();
        let Settings { seed_factor, inside_factor, outside_factor, .. } = *self.settings;
        let inside_scale = inside_factor / self.members.len().max(1) as f32;
        let mut best_score = 0.0;
        let mut best_node = None;
        for &node in candidates.iter() {
            // Few candidates pass this bound, which needs no division.
            let max_score = seed_factor * self.seed_weights[node as usize].cast_signed() as f32
                + inside_scale * self.edge_sums[node as usize].weight_sum().cast_signed() as f32
                + outside_factor * summaries[node as usize].max_outside_mean;
            if max_score * ROUNDING_MARGIN < best_score
                || self.seed_degree == 0 && !self.is_seed_neighbour(node)
            {
                continue;
            }
            let score = self.compute_greedy_score(node);
            let wins_tie =
                |other| self.compute_tie_break_key(node) > self.compute_tie_break_key(other);
            if score > best_score || score == best_score && best_node.is_none_or(wins_tie) {
                best_score = score;
                best_node = Some(node);
            }
        }
        best_node
    }

    /// Returns the greedy score (eq. 6) of `node`, which must be adjacent to all non-seed members.
    #[inline]
    fn compute_greedy_score(&self, node: u32) -> f32 {
        let sums = self.edge_sums[node as usize];
        let summary = &self.space.summaries()[node as usize];
        let outside_count =
            summary.degree as usize - sums.edge_count() - usize::from(self.is_seed_neighbour(node));
        let outside_weight = summary.weight_sum - self.internal_weight(node);
        self.settings.seed_factor * self.seed_weights[node as usize] as f32
            + self.settings.inside_factor * compute_mean(sums.weight_sum(), sums.edge_count())
            + self.settings.outside_factor * compute_mean(outside_weight, outside_count)
    }
}

/// Appends the nodes of the chunk at `chunk_index` whose packed sums reach `threshold`.
#[inline(always)]
fn append_chunk_nodes(
    chunk: &[EdgeSums],
    chunk_index: usize,
    threshold: u64,
    output: &mut Vec<u32>,
) {
    for offset in true_indices(chunk.iter().map(|sums| sums.0 >= threshold)) {
        output.push((chunk_index * SCAN_WIDTH + offset) as u32);
    }
}

/// Like [`Vec::retain`], but without a branch on `predicate`, which would often be mispredicted.
#[inline(always)]
pub(crate) fn retain_nodes(nodes: &mut Vec<u32>, predicate: impl Fn(u32) -> bool) {
    let slice = nodes.as_mut_slice();
    let mut length = 0;
    for index in 0..slice.len() {
        let node = slice[index];
        slice[length] = node;
        length += usize::from(predicate(node));
    }
    nodes.truncate(length);
}

/// Returns `weight_sum / edge_count`, or 0 without edges. Signed integers convert to `f32` faster.
#[inline(always)]
fn compute_mean(weight_sum: u64, edge_count: usize) -> f32 {
    weight_sum.cast_signed() as f32 / edge_count.max(1) as i32 as f32
}
