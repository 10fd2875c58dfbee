//! The swap move: replaces one member with one or two candidates.

use std::{cmp::Reverse, collections::BinaryHeap, hint::select_unpredictable};

use crate::{
    graph::MAX_WEIGHT,
    state::{FamilyState, MemberSlot, retain_nodes},
};

/// The number of replacement candidates evaluated per member, chosen by highest internal weight.
const MAX_CANDIDATES: usize = 8;
/// Exceeds every internal weight, so that a difference of two stays positive.
const LOSS_OFFSET: u64 = 1 << 36;

#[derive(Clone, Copy)]
struct Candidate {
    /// The sum of the weights of the node's edges to the family.
    internal_weight: u64,
    node: u32,
}

/// The nodes that replace a member.
enum Replacement {
    Single(u32),
    Pair(u32, u32),
}

/// Searches for swaps, reusing its buffers.
#[derive(Default)]
pub(crate) struct SwapSearch {
    /// The top candidates that are adjacent to all non-seed members.
    clique_candidates: Vec<Candidate>,
    /// For each slot, the top candidates that are adjacent to all non-seed members but that one.
    candidates_by_missing_slot: Vec<Vec<Candidate>>,
    /// The candidates for replacing one member, with weights that exclude their edge to it.
    shortlist: Vec<Candidate>,
    /// The internal weight of the member in each slot.
    weights_by_slot: Vec<u64>,
    /// The members that may be replaced, each as its sort key, node and slot.
    queue: BinaryHeap<Reverse<(u64, u32, u32)>>,
}

impl SwapSearch {
    /// Tries the members in ascending order of internal weight, and applies the best swap of the
    /// first one for which a swap increases the family score. Returns whether it applied a swap.
    /// A family of `max_size` tries them in descending order of the possible gain instead, which takes
    /// fewer swaps.
    ///
    /// `candidate_nodes` must be among the results of `family.list_candidates(true, ..)`.
    pub(crate) fn try_swap(
        &mut self,
        family: &mut FamilyState,
        candidate_nodes: &mut Vec<u32>,
    ) -> bool {
        let is_full = family.size() == family.settings.max_size;
        if is_full {
            self.remove_lighter_nodes(family, candidate_nodes);
        }
        self.collect_candidates(family, candidate_nodes);

        let mut entries = std::mem::take(&mut self.queue).into_vec();
        entries.clear();
        for member in family.members.iter().filter(|member| self.may_replace(family, member)) {
            let gained_weight = if is_full { self.get_max_candidate_weight(member) } else { 0 };
            let loss = LOSS_OFFSET + family.internal_weight(member.node) - gained_weight;
            // The loss is in the high 40 bits, and the tie-break hash in the low 24.
            let sort_key = loss << 24 | family.compute_tie_break_key(member.node) >> 40;
            entries.push(Reverse((sort_key, member.node, member.slot)));
        }
        self.queue = entries.into();

        while let Some(Reverse((_, member, slot))) = self.queue.pop() {
            let Some(replacement) = self.find_replacement(family, member, slot) else { continue };
            family.remove_member(member);
            match replacement {
                Replacement::Single(node) => family.add_member(node),
                Replacement::Pair(first_node, second_node) => {
                    family.add_member(first_node);
                    family.add_member(second_node);
                }
            }
            return true;
        }
        false
    }

    /// Removes the `nodes` with no more internal weight than any member that they could replace. They
    /// can only improve the family as one of a pair.
    fn remove_lighter_nodes(&mut self, family: &FamilyState, nodes: &mut Vec<u32>) {
        self.weights_by_slot.resize(family.settings.max_size, 0);
        let mut min_weight = u64::MAX;
        for member in &family.members {
            let weight = family.internal_weight(member.node);
            self.weights_by_slot[member.slot as usize] = weight;
            min_weight = min_weight.min(weight);
        }
        retain_nodes(nodes, |node| {
            let missing_weight = self.weights_by_slot[family.find_missing_slot(node) as usize];
            let replaced_weight =
                select_unpredictable(family.extends_clique(node), min_weight, missing_weight);
            family.internal_weight(node) > replaced_weight
        });
    }

    /// Rebuilds `clique_candidates` and `candidates_by_missing_slot` for `family`.
    fn collect_candidates(&mut self, family: &FamilyState, candidate_nodes: &[u32]) {
        self.clique_candidates.clear();
        self.candidates_by_missing_slot.resize_with(family.settings.max_size, Vec::new);
        for member in &family.members {
            self.candidates_by_missing_slot[member.slot as usize].clear();
        }

        for &node in candidate_nodes {
            let list = if family.extends_clique(node) {
                &mut self.clique_candidates
            } else {
                &mut self.candidates_by_missing_slot[family.find_missing_slot(node) as usize]
            };
            let candidate = Candidate { internal_weight: family.internal_weight(node), node };
            insert_candidate(family, list, candidate);
        }
    }

    #[inline]
    fn get_max_candidate_weight(&self, member: &MemberSlot) -> u64 {
        let lists =
            [&self.clique_candidates, &self.candidates_by_missing_slot[member.slot as usize]];
        lists.iter().filter_map(|list| Some(list.first()?.internal_weight)).max().unwrap_or(0)
    }

    /// Returns whether an upper bound on the score after replacing `member` exceeds the current one.
    #[inline]
    fn may_replace(&self, family: &FamilyState, member: &MemberSlot) -> bool {
        let lists =
            [&self.clique_candidates, &self.candidates_by_missing_slot[member.slot as usize]];
        let get_weight = |list: usize, rank: usize| {
            lists[list].get(rank).map_or(0, |candidate| candidate.internal_weight)
        };
        let member_weight = family.internal_weight(member.node);
        if self.get_max_candidate_weight(member) > member_weight {
            return true;
        }
        if lists[0].len() + lists[1].len() < 2 || family.size() == family.settings.max_size {
            return false;
        }
        let pair_weight = (get_weight(0, 0) + get_weight(0, 1).max(get_weight(1, 0)))
            .max(get_weight(1, 0) + get_weight(1, 1));
        let max_total_weight = family.total_weight - member_weight + pair_weight + MAX_WEIGHT;
        family.compute_score(max_total_weight, family.size() + 1) > family.score()
    }

    /// Returns the replacement for `member`, which is in `slot`, that increases the score most.
    fn find_replacement(
        &mut self,
        family: &mut FamilyState,
        member: u32,
        slot: u32,
    ) -> Option<Replacement> {
        let size = family.size();
        let can_grow = size < family.settings.max_size;
        let remaining_weight = family.total_weight - family.internal_weight(member);
        let keeps_seed_edge = family.seed_degree > usize::from(family.is_seed_neighbour(member));
        let connects_seed =
            |family: &FamilyState, node| keeps_seed_edge || family.is_seed_neighbour(node);
        let mut best_replacement = None;
        let mut best_score = family.score();

        self.build_shortlist(family, member, slot);
        for (index, first) in self.shortlist.iter().enumerate() {
            let single_score = family.compute_score(remaining_weight + first.internal_weight, size);
            if single_score > best_score && connects_seed(family, first.node) {
                best_replacement = Some(Replacement::Single(first.node));
                best_score = single_score;
            }
            if !can_grow {
                continue;
            }

            for second in &self.shortlist[index + 1..] {
                let base_weight = remaining_weight + first.internal_weight + second.internal_weight;
                // The shortlist is sorted, so this upper bound also covers the remaining pairs.
                let max_total_weight = base_weight + get_max_weight(family, first.node);
                if family.compute_score(max_total_weight, size + 1) <= best_score {
                    break;
                }
                let pair_weight = family.space.load_weight(first.node, second.node);
                if pair_weight == 0 {
                    continue;
                }
                let pair_score = family.compute_score(base_weight + pair_weight, size + 1);
                if pair_score > best_score
                    && (connects_seed(family, first.node) || connects_seed(family, second.node))
                {
                    best_replacement = Some(Replacement::Pair(first.node, second.node));
                    best_score = pair_score;
                }
            }
        }
        best_replacement
    }

    /// Fills `shortlist` with the top candidates for replacing `member`, in descending weight order.
    #[inline]
    fn build_shortlist(&mut self, family: &mut FamilyState, member: u32, slot: u32) {
        let size = family.size();
        let can_grow = size < family.settings.max_size;
        let remaining_weight = family.total_weight - family.internal_weight(member);
        let current_score = family.score();

        self.shortlist.clone_from(&self.candidates_by_missing_slot[slot as usize]);
        let all_candidates = self.clique_candidates.iter().chain(&self.shortlist);
        let max_internal_weight =
            all_candidates.map(|candidate| candidate.internal_weight).max().unwrap_or(0);

        // Edge lookups dominate the cost, so a candidate must first pass an upper bound on its gain.
        for &Candidate { internal_weight, node } in &self.clique_candidates {
            let single_bound = remaining_weight + internal_weight;
            let may_improve = single_bound > family.total_weight
                || can_grow && {
                    let pair_bound =
                        single_bound + max_internal_weight + get_max_weight(family, node);
                    family.compute_score(pair_bound, size + 1) > current_score
                };
            if may_improve {
                let internal_weight = internal_weight - family.space.load_weight(node, member);
                insert_candidate(family, &mut self.shortlist, Candidate { internal_weight, node });
            }
        }
    }
}

#[inline]
fn get_max_weight(family: &FamilyState, node: u32) -> u64 {
    family.space.summaries()[node as usize].max_weight.into()
}

/// Inserts `candidate` into `list`, which holds the top [`MAX_CANDIDATES`] in descending weight order.
#[inline]
fn insert_candidate(family: &FamilyState, list: &mut Vec<Candidate>, candidate: Candidate) {
    let ranks_before = |other: &Candidate| {
        candidate.internal_weight > other.internal_weight
            || (candidate.internal_weight == other.internal_weight
                && family.compute_tie_break_key(candidate.node)
                    < family.compute_tie_break_key(other.node))
    };
    if list.len() == MAX_CANDIDATES && list.pop_if(|last| ranks_before(last)).is_none() {
        return;
    }
    let mut index = list.len();
    list.push(candidate);
    while index > 0 && ranks_before(&list[index - 1]) {
        list[index] = list[index - 1];
        index -= 1;
    }
    list[index] = candidate;
}
