//! Iterated local search: greedy additions and swaps, with shakes to escape local optima.

use guru_schema::random;

use crate::{Graph, Settings, state::FamilyState, statistics::SearchResult, swap::SwapSearch};

/// The maximum number of swaps in a family of `max_size` that use one list of candidates.
const SWAPS_PER_SCAN: usize = 8;

/// Searches for the families of successive seeds, reusing its buffers.
pub(crate) struct LocalSearch<'a> {
    family: FamilyState<'a>,
    swap_search: SwapSearch,
    /// The nodes that are adjacent to all non-seed members.
    candidates: Vec<u32>,
    /// The nodes that are adjacent to all non-seed members, or to all but one.
    swap_candidates: Vec<u32>,
    remaining_iterations: usize,
}

impl<'a> LocalSearch<'a> {
    pub(crate) fn new(graph: &'a Graph, settings: &'a Settings) -> Self {
        Self {
            family: FamilyState::new(graph, settings),
            swap_search: SwapSearch::default(),
            candidates: Vec::new(),
            swap_candidates: Vec::new(),
            remaining_iterations: 0,
        }
    }

    /// Finds the family of `seed`. If some `previous_members` still form a valid family, the search
    /// starts from them and performs no shakes (GURU, section 7.3).
    pub(crate) fn find_family(
        &mut self,
        seed: u32,
        previous_members: impl Iterator<Item = u32>,
    ) -> SearchResult {
        let family = &mut self.family;
        let settings = family.settings;
        family.reset(seed);
        self.remaining_iterations = settings.max_iterations;

        for graph_node in previous_members {
            let node = family.space.to_index(graph_node);
            if node != family.seed
                && family.extends_clique(node)
                && family.size() < settings.max_size
            {
                family.add_member(node);
            }
        }
        let is_warm_start = family.seed_degree > 0;
        if !is_warm_start {
            family.set_members(&[]);
        }

        self.find_local_optimum();
        if !is_warm_start {
            self.run_shakes();
        }
        self.family.to_result()
    }

    /// Repeatedly removes `shake_size` random members from the best family and optimises the rest.
    /// `shake_size` increases after each failure, and returns to 1 after an improvement.
    fn run_shakes(&mut self) {
        let max_shake = self.family.settings.max_shake;
        let mut rng = random::create_item_rng(self.family.seed_id);
        let mut best_members = self.family.list_member_nodes();
        let mut best_score = self.family.score();
        let mut shake_size = 1;
        while shake_size <= max_shake.min(best_members.len()) && self.remaining_iterations > 0 {
            self.remaining_iterations -= 1;
            let removed_nodes = rng.choose_multiple(best_members.iter().copied(), shake_size);
            for &node in &removed_nodes {
                self.family.remove_member(node);
            }

            // Unless they are tabu, the greedy step would add the removed nodes back first.
            self.family.set_tabu(&removed_nodes, true);
            self.add_greedily();
            self.family.set_tabu(&removed_nodes, false);
            self.find_local_optimum();

            if self.family.seed_degree > 0 && self.family.score() > best_score {
                best_members = self.family.list_member_nodes();
                best_score = self.family.score();
                shake_size = 1;
            } else {
                self.family.set_members(&best_members);
                shake_size += 1;
            }
        }
    }

    /// Applies additions and swaps until neither increases the family score.
    fn find_local_optimum(&mut self) {
        self.add_greedily();
        if !self.family.settings.swaps || self.remaining_iterations == 0 {
            return;
        }
        self.family.list_candidates(true, &mut self.swap_candidates);
        let mut is_list_complete = true;
        while self.remaining_iterations > 0 {
            let has_swapped =
                self.swap_search.try_swap(&mut self.family, &mut self.swap_candidates);
            if !has_swapped && is_list_complete {
                break;
            }
            self.remaining_iterations -= usize::from(has_swapped);

            let size = self.family.size();
            let is_full = size == self.family.settings.max_size;
            // A full family can take hundreds of swaps, so several share one scan.
            is_list_complete = !(has_swapped && is_full)
                || self.remaining_iterations.is_multiple_of(SWAPS_PER_SCAN);
            if !is_list_complete {
                self.family.retain_swap_candidates(&mut self.swap_candidates);
                continue;
            }
            self.family.list_candidates(true, &mut self.swap_candidates);
            if !is_full {
                self.candidates.clone_from(&self.swap_candidates);
                self.add_from_candidates();
                if self.family.size() > size {
                    self.family.list_candidates(true, &mut self.swap_candidates);
                }
            }
        }
    }

    /// Adds the candidate with the highest greedy score while that increases the family score.
    fn add_greedily(&mut self) {
        self.family.list_candidates(false, &mut self.candidates);
        self.add_from_candidates();
    }

    /// Like [`Self::add_greedily`], if `self.candidates` includes all current candidates.
    fn add_from_candidates(&mut self) {
        let family = &mut self.family;
        while family.size() < family.settings.max_size && self.remaining_iterations > 0 {
            let Some(node) = family.select_best_candidate(&mut self.candidates) else { break };
            let new_weight = family.total_weight + family.internal_weight(node);
            let is_improvement =
                family.compute_score(new_weight, family.size() + 1) > family.score();
            if !is_improvement {
                break;
            }
            family.add_member(node);
            self.remaining_iterations -= 1;
            // An addition only shrinks the candidate set, except for the first member, whose
            // candidates were restricted to the seed's neighbours.
            if family.members.len() == 1 && !family.settings.anchored {
                family.list_candidates(false, &mut self.candidates);
            }
        }
    }
}
