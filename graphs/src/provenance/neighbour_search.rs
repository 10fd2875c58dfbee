//! Finds each item's exact nearest neighbours: the members of its group's best groups, and the items
//! with which it shares a rare set member.

use std::{mem, ops::Range};

use guru_schema::{Cancelled, ItemId, ProgressCallback, random::tie_break_key};
use guru_vectors::{
    Entry,
    dense::{prefetch, run_vectorised},
    search::PairSink,
};
use rayon::prelude::*;

use super::{
    group_search::{GroupSearch, ROUNDING_MARGIN},
    signatures::{Posting, SignatureIndex},
    terms::TermKey,
};
use crate::{Scope, TopKCollector};

/// The number of groups in one parallel task.
const TASK_GROUPS: usize = 256;

/// The number of groups from which the cost of a search is estimated.
const COST_SAMPLE_GROUPS: usize = 32;

/// The cost of one step of the search, relative to that of one term of one pair in a scan.
const STEP_COST: f64 = 25.0;
const POSTINGS_PER_STEP: f64 = 2.0;

/// The size of the bitset that detects a slot in two posting lists. It fits in the L1 cache.
const HASH_COUNT: usize = 1 << 16;

const PREFETCHED_POSTINGS: usize = 32;

/// A search for neighbours among the items of one index.
pub struct NeighbourSearch<'a> {
    targets: &'a SignatureIndex<'a>,
    collector: &'a TopKCollector<'a>,
}

/// The reusable state of one thread.
struct Scratch<'a> {
    groups: GroupSearch<'a>,
    /// A bitset of hashes of the slots in the query's posting lists.
    seen_hashes: Vec<u64>,
    /// The slots that share a rare member with the query, and may reach its threshold.
    linked_slots: Vec<u32>,
    /// Whether each slot is in `linked_slots`.
    is_linked: Vec<bool>,
    entries: Vec<Entry>,
}

/// The item whose neighbours are being found.
struct Query<'a> {
    position: usize,
    item_id: ItemId,
    signature: &'a [TermKey],
    /// The lowest score that a neighbour may have.
    threshold: f32,
}

impl<'a> NeighbourSearch<'a> {
    pub fn new(targets: &'a SignatureIndex, collector: &'a TopKCollector) -> Self {
        Self { targets, collector }
    }

    /// Estimates whether the search is faster than scoring all pairs. Bounds prune little if most
    /// items have distinct sets of frequent members.
    pub fn is_faster_than_scan(&self) -> bool {
        let index = self.targets;
        let mut search = self.create_group_search();
        let stride = index.group_count().div_ceil(COST_SAMPLE_GROUPS);
        for group in (0..index.group_count()).step_by(stride) {
            search.find_matches(index.signature(group), f32::MIN_POSITIVE);
        }

        let square = |count: usize| (count as f64).powi(2);
        let mut step_count = (search.step_count * stride) as f64;
        if index.terms[index.levels[0].term_index].sets().is_some() {
            step_count += square(index.levels[0].keys.len());
        }
        for lists in &index.posting_lists {
            step_count += lists.iter_lengths().map(square).sum::<f64>() / POSTINGS_PER_STEP;
        }
        STEP_COST * step_count
            < (2 + index.terms.len()) as f64 * square(index.positions.len()) / 2.0
    }

    /// Sets the collector's list of each item of `queries` that is in a task of `scope`, and whose
    /// position is at least `min_position`.
    pub fn search_items(
        &self,
        queries: &SignatureIndex,
        scope: Scope,
        min_position: usize,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        let group_count = queries.group_count();
        let tasks = (0..group_count.div_ceil(TASK_GROUPS)).filter(|&task| scope.owns(task));
        tasks.par_bridge().try_for_each_init(
            || self.create_scratch(),
            |scratch, task| {
                let mut item_count = 0;
                for group in task * TASK_GROUPS..group_count.min((task + 1) * TASK_GROUPS) {
                    self.search_group(queries, group, min_position, scratch);
                    item_count += queries.slots(group).len();
                }
                on_progress(item_count)
            },
        )
    }

    fn create_group_search(&self) -> GroupSearch<'a> {
        // One of the matched items may be the query itself.
        GroupSearch::new(self.targets, self.collector.capacity() + 1)
    }

    fn create_scratch(&self) -> Scratch<'a> {
        Scratch {
            groups: self.create_group_search(),
            seen_hashes: vec![0; HASH_COUNT / 64],
            linked_slots: Vec::new(),
            is_linked: vec![false; self.targets.positions.len()],
            entries: Vec::new(),
        }
    }

    fn search_group(
        &self,
        queries: &SignatureIndex,
        group: usize,
        min_position: usize,
        scratch: &mut Scratch,
    ) {
        let signature = queries.signature(group);
        let members = queries
            .slots(group)
            .map(|slot| (queries.positions[slot] as usize, queries.item_ids[slot]))
            .filter(|&(position, _)| position >= min_position);
        let thresholds =
            members.clone().map(|(position, _)| self.collector.load_threshold(position));
        let Some(min_threshold) = thresholds.reduce(f32::min) else { return };
        scratch.groups.find_matches(signature, min_threshold);

        for (position, item_id) in members {
            let threshold = scratch.groups.threshold.max(self.collector.load_threshold(position));
            let query = Query { position, item_id, signature, threshold };
            scratch.entries.clear();
            run_vectorised(
                #[inline(always)]
                || self.find_linked_slots(&query, scratch),
            );
            self.add_linked_items(&query, scratch);
            self.add_group_members(&query, scratch);
            self.collector.set_entries(position, &mut scratch.entries);
            for slot in scratch.linked_slots.drain(..) {
                scratch.is_linked[slot as usize] = false;
            }
        }
    }

    /// Lists the slots that may share several rare members with `query`, and those that one shared
    /// member may raise to its threshold.
    #[inline(always)]
    fn find_linked_slots(&self, query: &Query, scratch: &mut Scratch) {
        let SignatureIndex { terms, posting_lists, levels, groups, .. } = self.targets;
        let top_term = &terms[levels[0].term_index];
        let top_key = query.signature[levels[0].term_index];
        let lower_level_bound = scratch.groups.get_lower_level_bound();
        scratch.seen_hashes.fill(0);

        for ((term, lists), &key) in terms.iter().zip(posting_lists).zip(query.signature) {
            let min_score =
                query.threshold - term.compute_max_gain(query.position, key) - ROUNDING_MARGIN;
            term.iter_rare_members(query.position).for_each(|member| {
                let postings = lists.get(member);
                prefetch(&postings[..postings.len().min(PREFETCHED_POSTINGS)]);
            });
            for member in term.iter_rare_members(query.position) {
                for &Posting { slot, top_node } in lists.get(member) {
                    let word = &mut scratch.seen_hashes[slot as usize % HASH_COUNT / 64];
                    let was_seen = *word & 1 << (slot % 64) != 0;
                    *word |= 1 << (slot % 64);

                    let top_score = top_term.score_keys(top_key, levels[0].keys[top_node as usize]);
                    let is_linked = was_seen
                        || top_score + lower_level_bound >= min_score
                            && self
                                .targets
                                .score_group(query.signature, groups[slot as usize] as usize)
                                >= min_score;
                    if is_linked && !mem::replace(&mut scratch.is_linked[slot as usize], true) {
                        scratch.linked_slots.push(slot);
                    }
                }
            }
        }
    }

    /// Adds the linked slots that reach the threshold of `query`.
    fn add_linked_items(&self, query: &Query, scratch: &mut Scratch) {
        for &slot in &scratch.linked_slots {
            let position = self.targets.positions[slot as usize];
            if position as usize != query.position {
                let terms = self.targets.terms.iter();
                let scores = terms.map(|term| term.score_rows(query.position, position as usize));
                let score = scores.fold(0.0, |sum, score| sum + score);
                if score >= query.threshold {
                    scratch.entries.push(Entry { column: position, value: score });
                }
            }
        }
    }

    /// Adds the other members of the matched groups. Of many that tie for the lowest score, it adds
    /// only enough of those that win the tie-break.
    fn add_group_members(&self, query: &Query, scratch: &mut Scratch) {
        let Scratch { groups, is_linked, entries, .. } = scratch;
        let add_slots =
            |range: Range<usize>, score: f32, max_key: u64, entries: &mut Vec<Entry>| {
                for (slot, &item_id) in range.clone().zip(&self.targets.item_ids[range]) {
                    if (max_key == u64::MAX || tie_break_key(query.item_id, item_id) <= max_key)
                        && !is_linked[slot]
                        && item_id != query.item_id
                    {
                        entries.push(Entry { column: self.targets.positions[slot], value: score });
                    }
                }
            };

        let mut tie_count = 0;
        for group_match in &groups.matches {
            let range = self.targets.slots(group_match.group);
            if group_match.score > query.threshold {
                add_slots(range, group_match.score, u64::MAX, entries);
            } else if group_match.score == query.threshold {
                tie_count += range.len();
            }
        }

        // Linked items may tie too, and need not win the tie-break.
        let higher_count = entries.iter().filter(|entry| entry.value > query.threshold).count();
        let required_count = self.collector.capacity().saturating_sub(higher_count);
        // The keys are uniform, so this limit usually admits enough. Otherwise, all ties are added.
        let admitted_fraction =
            (required_count + 2 * required_count.isqrt() + 4) as f64 / tie_count as f64;
        let start_length = entries.len();
        for max_key in [(admitted_fraction * u64::MAX as f64) as u64, u64::MAX] {
            entries.truncate(start_length);
            for group_match in groups.matches.iter().filter(|other| other.score == query.threshold)
            {
                add_slots(self.targets.slots(group_match.group), query.threshold, max_key, entries);
            }
            if max_key == u64::MAX || entries.len() - start_length >= required_count {
                break;
            }
        }
    }
}
