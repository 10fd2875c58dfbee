//! A branch-and-bound search of a [`SignatureIndex`] for the groups most similar to a signature.

use std::{cmp::Reverse, collections::BinaryHeap, mem, ops::Range};

use super::{signatures::SignatureIndex, terms::TermKey};

/// Added to every upper bound, which is summed in a different order than a score.
pub const ROUNDING_MARGIN: f32 = 1e-5;

/// A group, and the score of its members.
#[derive(Clone, Copy)]
pub struct GroupMatch {
    pub group: usize,
    pub score: f32,
}

/// Sibling nodes of a set term, by descending score. Consecutive queries often reuse it.
#[derive(Default)]
struct Ranking {
    /// The first of the siblings, and the query's key.
    cache_key: Option<(usize, TermKey)>,
    nodes: Vec<(f32, u32)>,
}

/// The reusable state of one thread.
pub struct GroupSearch<'a> {
    index: &'a SignatureIndex<'a>,
    /// The number of items that the matches must contain, if there are enough.
    min_item_count: usize,
    rankings: Vec<Ranking>,
    /// For each depth, an upper bound on what the deeper levels add to the query's scores.
    remaining_bounds: Vec<f32>,
    /// The score bits and sizes of the fewest top groups that contain `min_item_count` items.
    top_groups: BinaryHeap<Reverse<(u32, usize)>>,
    top_item_count: usize,
    /// The lowest score that a match may have.
    pub threshold: f32,
    pub matches: Vec<GroupMatch>,
    /// The number of nodes below the top level that have been scored.
    pub step_count: usize,
}

impl<'a> GroupSearch<'a> {
    pub fn new(index: &'a SignatureIndex, min_item_count: usize) -> Self {
        Self {
            index,
            min_item_count,
            rankings: index.levels.iter().map(|_| Ranking::default()).collect(),
            remaining_bounds: vec![0.0; index.levels.len()],
            top_groups: BinaryHeap::new(),
            top_item_count: 0,
            threshold: 0.0,
            matches: Vec::new(),
            step_count: 0,
        }
    }

    /// Sets `threshold` to the score of the item of rank `min_item_count`, or to the positive
    /// `min_score` if that is higher, and `matches` to all groups that reach it.
    pub fn find_matches(&mut self, signature: &[TermKey], min_score: f32) {
        let mut bound = ROUNDING_MARGIN;
        for (level, remaining_bound) in
            self.index.levels.iter().zip(&mut self.remaining_bounds).rev()
        {
            *remaining_bound = bound;
            bound +=
                self.index.terms[level.term_index].compute_max_score(signature[level.term_index]);
        }
        self.top_groups.clear();
        self.top_item_count = 0;
        self.threshold = min_score;
        self.matches.clear();

        self.visit_siblings(signature, 0, 0..self.index.levels[0].keys.len(), 0.0);
        self.matches.retain(|group_match| group_match.score >= self.threshold);
    }

    /// Returns an upper bound on what the levels below the top add to the last signature's scores.
    pub fn get_lower_level_bound(&self) -> f32 {
        self.remaining_bounds[0]
    }

    /// Visits `nodes` by descending score, while they can reach the threshold. Their ancestors add
    /// `partial_score`.
    fn visit_siblings(
        &mut self,
        signature: &[TermKey],
        depth: usize,
        nodes: Range<usize>,
        partial_score: f32,
    ) {
        let level = &self.index.levels[depth];
        let term = &self.index.terms[level.term_index];
        let key = signature[level.term_index];
        let score_node = |node: usize| term.score_keys(key, level.keys[node]);

        if term.sets().is_some() && nodes.len() > 1 {
            let mut ranking = mem::take(&mut self.rankings[depth]);
            let is_cached = ranking.cache_key.is_some_and(|(first_node, cached_key)| {
                first_node == nodes.start && cached_key.compare(&key).is_eq()
            });
            if !is_cached {
                self.step_count += if depth > 0 { nodes.len() } else { 0 };
                ranking.cache_key = Some((nodes.start, key));
                ranking.nodes.clear();
                ranking.nodes.extend(nodes.map(|node| (score_node(node), node as u32)));
                ranking.nodes.sort_unstable_by_key(|&(score, _)| Reverse(score.to_bits()));
            }
            let scored_nodes = ranking.nodes.iter().map(|&(score, node)| (score, node as usize));
            self.visit_nodes(signature, depth, scored_nodes, partial_score);
            self.rankings[depth] = ranking;
        } else {
            // On a scale, scores decrease in both directions from the query's position.
            let keys = &level.keys[nodes.clone()];
            let middle = nodes.start + keys.partition_point(|other| other.compare(&key).is_lt());
            let higher_nodes = (middle..nodes.end).map(|node| (score_node(node), node));
            self.visit_nodes(signature, depth, higher_nodes, partial_score);
            let lower_nodes = (nodes.start..middle).rev().map(|node| (score_node(node), node));
            self.visit_nodes(signature, depth, lower_nodes, partial_score);
        }
    }

    /// `scored_nodes` must be in descending order of score.
    fn visit_nodes(
        &mut self,
        signature: &[TermKey],
        depth: usize,
        scored_nodes: impl Iterator<Item = (f32, usize)>,
        partial_score: f32,
    ) {
        for (node_score, node) in scored_nodes {
            self.step_count += 1;
            let score = partial_score + node_score;
            if score + self.remaining_bounds[depth] < self.threshold {
                return;
            }
            if depth + 1 < self.index.levels.len() {
                self.visit_siblings(
                    signature,
                    depth + 1,
                    self.index.levels[depth].children(node),
                    score,
                );
            } else {
                self.add_match(GroupMatch {
                    group: node,
                    score: self.index.score_group(signature, node),
                });
            }
        }
    }

    fn add_match(&mut self, group_match: GroupMatch) {
        if group_match.score < self.threshold {
            return;
        }
        self.matches.push(group_match);
        let size = self.index.slots(group_match.group).len();
        self.top_groups.push(Reverse((group_match.score.to_bits(), size)));
        self.top_item_count += size;
        while self.top_item_count >= self.min_item_count
            && let Some(&Reverse((score_bits, size))) = self.top_groups.peek()
        {
            self.threshold = f32::from_bits(score_bits);
            if self.top_item_count - size < self.min_item_count {
                break;
            }
            self.top_item_count -= size;
            self.top_groups.pop();
        }
    }
}
