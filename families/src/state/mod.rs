//! The mutable state of the local search: one family, and every node's edge sums to it.

use guru_schema::{ItemId, random::tie_break_key};
use guru_vectors::dense::run_vectorised;

use crate::{
    Graph, Settings,
    edge_sums::EdgeSums,
    search_space::{Row, SearchSpace},
    settings::ScoreFunction,
    statistics::{ResultMember, SearchResult},
};

mod candidates;

pub(crate) use self::candidates::retain_nodes;

/// A node's relation to the family.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Membership {
    NonMember,
    Member,
    /// Removed by a shake, and temporarily excluded from the candidates.
    Tabu,
}

/// A non-seed member.
#[derive(Clone, Copy)]
pub(crate) struct MemberSlot {
    pub node: u32,
    /// An index below `max_size` that is unique within the family. If a node is adjacent to all
    /// members but one, its slot sum identifies that member.
    pub slot: u32,
}

/// A family during the search. All weights are fixed-point, and nodes are indices into `space`.
pub(crate) struct FamilyState<'a> {
    pub space: SearchSpace<'a>,
    pub settings: &'a Settings,
    pub seed: u32,
    pub seed_id: ItemId,
    /// The non-seed members, in arbitrary order.
    pub members: Vec<MemberSlot>,
    /// The sum of the weights of all edges within the family.
    pub total_weight: u64,
    /// The number of members that are adjacent to the seed.
    pub seed_degree: usize,
    free_slots: Vec<u32>,
    /// The sum of the slots in `members`.
    slot_sum: u32,
    /// Indexed by node.
    edge_sums: Vec<EdgeSums>,
    /// The weight of each node's edge to the seed, or 0.
    seed_weights: Vec<u32>,
    /// Indexed by node.
    memberships: Vec<Membership>,
    /// Indexed by family size.
    score_functions: Vec<ScoreFunction>,
}

impl<'a> FamilyState<'a> {
    pub(crate) fn new(graph: &'a Graph, settings: &'a Settings) -> Self {
        Self {
            space: SearchSpace::new(graph, settings.anchored),
            settings,
            seed: 0,
            seed_id: ItemId(0),
            members: Vec::new(),
            total_weight: 0,
            seed_degree: 0,
            free_slots: (0..settings.max_size as u32).rev().collect(),
            slot_sum: 0,
            edge_sums: Vec::new(),
            seed_weights: Vec::new(),
            memberships: Vec::new(),
            score_functions: (0..=settings.max_size)
                .map(|size| settings.create_score_function(size))
                .collect(),
        }
    }

    /// Resets the family to contain only the graph's node `seed`.
    pub(crate) fn reset(&mut self, seed: u32) {
        // Zeroing the arrays of a large search space would cost more than reverting the last search.
        let degree_sum: usize =
            self.members.iter().map(|member| self.get_degree(member.node) as usize).sum();
        if !self.settings.anchored && degree_sum < self.edge_sums.len() / 4 {
            self.set_members(&[]);
            for neighbour in self.space.graph.neighbours(self.seed) {
                self.seed_weights[neighbour.node as usize] = 0;
            }
            self.memberships[self.seed as usize] = Membership::NonMember;
        } else {
            self.free_slots.extend(self.members.drain(..).map(|member| member.slot));
            self.total_weight = 0;
            self.seed_degree = 0;
            self.slot_sum = 0;
            self.edge_sums.clear();
            self.seed_weights.clear();
            self.memberships.clear();
        }

        self.seed = self.space.select_seed(seed);
        self.seed_id = self.space.graph.item_id(seed);
        let node_count = self.space.summaries().len();
        self.edge_sums.resize(node_count, EdgeSums::default());
        self.seed_weights.resize(node_count, 0);
        self.memberships.resize(node_count, Membership::NonMember);
        for neighbour in self.space.graph.neighbours(seed) {
            self.seed_weights[self.space.to_index(neighbour.node) as usize] = neighbour.weight;
        }
        self.memberships[self.seed as usize] = Membership::Member;
    }

    /// Returns the number of members, including the seed.
    pub(crate) fn size(&self) -> usize {
        self.members.len() + 1
    }

    /// Returns the nodes of the non-seed members in ascending order.
    pub(crate) fn list_member_nodes(&self) -> Vec<u32> {
        let mut nodes: Vec<u32> = self.members.iter().map(|member| member.node).collect();
        nodes.sort_unstable();
        nodes
    }

    pub(crate) fn to_result(&self) -> SearchResult {
        let nodes = self.members.iter().map(|member| member.node).chain([self.seed]);
        let mut members: Vec<_> = nodes
            .map(|node| ResultMember {
                node: self.space.to_graph_node(node),
                internal_weight: self.internal_weight(node),
            })
            .collect();
        members.sort_unstable_by_key(|member| member.node);
        let seed = self.space.to_graph_node(self.seed);
        SearchResult { seed, members, seed_degree: self.seed_degree }
    }

    /// Returns the current family score (eq. 5).
    pub(crate) fn score(&self) -> f64 {
        self.compute_score(self.total_weight, self.size())
    }

    /// Returns the score (eq. 5) of a family of `size` members with `total_weight`.
    #[inline]
    pub(crate) fn compute_score(&self, total_weight: u64, size: usize) -> f64 {
        self.score_functions[size].evaluate(total_weight)
    }

    /// Returns the sum of the weights of the edges from `node` to all members, including the seed.
    #[inline]
    pub(crate) fn internal_weight(&self, node: u32) -> u64 {
        self.edge_sums[node as usize].weight_sum() + u64::from(self.seed_weights[node as usize])
    }

    #[inline]
    pub(crate) fn is_seed_neighbour(&self, node: u32) -> bool {
        self.seed_weights[node as usize] > 0
    }

    /// Returns whether `node` is adjacent to all non-seed members. It is false for those members.
    #[inline]
    pub(crate) fn extends_clique(&self, node: u32) -> bool {
        self.edge_sums[node as usize].edge_count() == self.members.len()
    }

    /// Returns the slot of the non-seed member that is not adjacent to `node`. There must be at most
    /// one such member, and the result is 0 if there is none.
    #[inline]
    pub(crate) fn find_missing_slot(&self, node: u32) -> u32 {
        self.slot_sum - self.edge_sums[node as usize].slot_sum()
    }

    fn get_degree(&self, node: u32) -> u32 {
        self.space.summaries()[node as usize].degree
    }

    /// Calls `apply(packed_sums, packed_edge)` for the edges of `node`, the member in `slot`.
    #[inline(always)]
    fn update_edge_sums(&mut self, node: u32, slot: u32, apply: impl Fn(&mut u64, u64)) {
        let edge_sums = self.edge_sums.as_mut_slice();
        let unweighted_edge = EdgeSums::pack_edge(slot);
        match self.space.load_row(node) {
            Row::Sparse(neighbours) => {
                for neighbour in neighbours {
                    let edge = unweighted_edge + u64::from(neighbour.weight);
                    apply(&mut edge_sums[neighbour.node as usize].0, edge);
                }
            }
            Row::Dense(dense_row) => run_vectorised(
                #[inline(always)]
                move || {
                    for (sums, &weight) in edge_sums.iter_mut().zip(dense_row) {
                        let edge = if weight > 0 { unweighted_edge + u64::from(weight) } else { 0 };
                        apply(&mut sums.0, edge);
                    }
                },
            ),
        }
    }

    pub(crate) fn add_member(&mut self, node: u32) {
        let slot = self.free_slots.pop().expect("the family is smaller than max_size");
        self.total_weight += self.internal_weight(node);
        self.seed_degree += usize::from(self.is_seed_neighbour(node));
        self.slot_sum += slot;
        self.members.push(MemberSlot { node, slot });
        self.memberships[node as usize] = Membership::Member;
        self.update_edge_sums(node, slot, |sums, edge| *sums += edge);
    }

    pub(crate) fn remove_member(&mut self, node: u32) {
        let index = self.members.iter().position(|member| member.node == node);
        let slot = self.members.swap_remove(index.expect("node is a non-seed member")).slot;
        self.total_weight -= self.internal_weight(node);
        self.seed_degree -= usize::from(self.is_seed_neighbour(node));
        self.slot_sum -= slot;
        self.free_slots.push(slot);
        self.memberships[node as usize] = Membership::NonMember;
        self.update_edge_sums(node, slot, |sums, edge| *sums -= edge);
    }

    /// Excludes `nodes` from the candidates, or readmits them. They must not be members.
    pub(crate) fn set_tabu(&mut self, nodes: &[u32], is_tabu: bool) {
        let membership = if is_tabu { Membership::Tabu } else { Membership::NonMember };
        for &node in nodes {
            self.memberships[node as usize] = membership;
        }
    }

    /// Replaces the non-seed members with `nodes`, which must be sorted.
    pub(crate) fn set_members(&mut self, nodes: &[u32]) {
        for index in (0..self.members.len()).rev() {
            let node = self.members[index].node;
            if nodes.binary_search(&node).is_err() {
                self.remove_member(node);
            }
        }
        for &node in nodes {
            if self.memberships[node as usize] != Membership::Member {
                self.add_member(node);
            }
        }
    }

    /// Returns a deterministic hash for ordering tied nodes, uncorrelated with the order of item ids.
    #[inline]
    pub(crate) fn compute_tie_break_key(&self, node: u32) -> u64 {
        tie_break_key(self.seed_id, self.space.summaries()[node as usize].item_id)
    }
}
