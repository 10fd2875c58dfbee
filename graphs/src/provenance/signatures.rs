//! An index of items by signature, which is an item's [`TermKey`] for every term.

use std::ops::Range;

use guru_schema::{ItemId, ItemIndex};
use guru_vectors::SparseMatrix;
use rayon::prelude::*;

use super::terms::{TermKey, WeightedTerm};

/// Items sorted by signature. An item's index in that order is its *slot*, and the slots with one
/// signature are a *group*.
pub struct SignatureIndex<'a> {
    pub terms: &'a [WeightedTerm],
    /// The item position of each slot.
    pub positions: Vec<u32>,
    /// The item id of each slot.
    pub item_ids: Vec<ItemId>,
    /// A trie of the signatures, with up to one level per term. The nodes of the last level are the groups.
    pub levels: Vec<TrieLevel>,
    /// The signature of each group, in the order of `terms`.
    signatures: Vec<TermKey>,
    /// For each term, the slots that have each of its rare members.
    pub posting_lists: Vec<PostingLists>,
    /// The group of each slot.
    pub groups: Vec<u32>,
}

/// For each member of one term, the slots that have it. The lists of frequent members are empty.
pub struct PostingLists {
    offsets: Vec<usize>,
    postings: Vec<Posting>,
}

#[derive(Clone, Copy, Default)]
pub struct Posting {
    pub slot: u32,
    /// The slot's node in the top level of the trie, which bounds its scores without a cache miss.
    pub top_node: u32,
}

impl PostingLists {
    /// Indexes `term`. `positions` and `top_nodes` have one element per slot.
    fn new(term: &WeightedTerm, positions: &[u32], top_nodes: &[u32]) -> Self {
        let mut cells = Vec::new();
        for ((&position, &top_node), slot) in positions.iter().zip(top_nodes).zip(0..) {
            let members = term.iter_rare_members(position as usize);
            cells.extend(members.map(|member| (member as u32, Posting { slot, top_node })));
        }

        // Each offset starts at the end of its list, and moves to the start as the list is filled.
        let mut offsets = vec![0; term.sets().map_or(0, SparseMatrix::column_count) + 1];
        cells.iter().for_each(|&(member, _)| offsets[member as usize] += 1);
        for member in 1..offsets.len() {
            offsets[member] += offsets[member - 1];
        }
        let mut postings = vec![Posting::default(); cells.len()];
        for (member, posting) in cells {
            offsets[member as usize] -= 1;
            postings[offsets[member as usize]] = posting;
        }
        Self { offsets, postings }
    }

    #[inline(always)]
    pub fn get(&self, member: usize) -> &[Posting] {
        &self.postings[self.offsets[member]..self.offsets[member + 1]]
    }

    pub fn iter_lengths(&self) -> impl Iterator<Item = usize> {
        self.offsets.array_windows().map(|[start, end]| end - start)
    }
}

pub struct TrieLevel {
    pub term_index: usize,
    /// The key of each node. Siblings are in ascending order.
    pub keys: Vec<TermKey>,
    /// The start of each node's children in the next level, or of its slots in the last level, and
    /// then their end.
    child_offsets: Vec<u32>,
}

impl TrieLevel {
    #[inline(always)]
    pub fn children(&self, node: usize) -> Range<usize> {
        self.child_offsets[node] as usize..self.child_offsets[node + 1] as usize
    }

    /// Returns the node of each child.
    fn list_parents(&self) -> Vec<u32> {
        (0..self.keys.len())
            .flat_map(|node| self.children(node).map(move |_| node as u32))
            .collect()
    }
}

impl<'a> SignatureIndex<'a> {
    /// Indexes the first `item_count` of `items`. `terms` must not be empty.
    pub fn new(terms: &'a [WeightedTerm], items: &ItemIndex, item_count: usize) -> Self {
        let columns: Vec<KeyColumn> =
            terms.par_iter().map(|term| KeyColumn::new(term, item_count)).collect();
        // The search ranks the top level once for many groups, so that level is the widest set term.
        // A scale with many points is last, because its nodes need no ranking.
        let mut term_order: Vec<usize> = (0..terms.len()).collect();
        term_order.sort_by_key(|&index| {
            let key_count = columns[index].keys.len().cast_signed();
            if terms[index].sets().is_some() { -key_count } else { key_count }
        });

        // A term that adds 0 to all scores of groups, such as one with only rare members, needs no level.
        let top_term = term_order[0];
        term_order.retain(|&index| {
            columns[index].keys.iter().any(|&key| terms[index].compute_max_score(key) > 0.0)
        });
        if term_order.is_empty() {
            term_order.push(top_term);
        }

        let mut positions: Vec<u32> = (0..item_count as u32).collect();
        for &term_index in term_order.iter().rev() {
            positions = columns[term_index].sort_positions(&positions);
        }
        let (levels, signatures) = build_trie(&columns, &term_order, &positions);
        let groups = levels[levels.len() - 1].list_parents();
        let top_nodes = levels.iter().rev().skip(1).fold(groups.clone(), |nodes, level| {
            let parents = level.list_parents();
            nodes.into_iter().map(|node| parents[node as usize]).collect()
        });
        let posting_lists =
            terms.par_iter().map(|term| PostingLists::new(term, &positions, &top_nodes)).collect();
        let item_ids = positions.iter().map(|&position| items.id(position as usize)).collect();
        Self { terms, positions, item_ids, levels, signatures, posting_lists, groups }
    }

    pub fn group_count(&self) -> usize {
        self.signatures.len() / self.terms.len()
    }

    #[inline(always)]
    pub fn slots(&self, group: usize) -> Range<usize> {
        self.levels[self.levels.len() - 1].children(group)
    }

    #[inline(always)]
    pub fn signature(&self, group: usize) -> &[TermKey] {
        &self.signatures[group * self.terms.len()..][..self.terms.len()]
    }

    /// Returns the score of an item with `signature` and a member of `group` that shares no rare
    /// member with it. Terms are summed in the same order as in a scan, so ties are the same.
    #[inline(always)]
    pub fn score_group(&self, signature: &[TermKey], group: usize) -> f32 {
        let keys = signature.iter().zip(self.signature(group));
        self.terms.iter().zip(keys).fold(0.0, |sum, (term, (&a, &b))| sum + term.score_keys(a, b))
    }
}

/// The dictionary-encoded keys of one term.
struct KeyColumn {
    /// The distinct keys, in ascending order.
    keys: Vec<TermKey>,
    /// The index into `keys` of each item.
    key_indices: Vec<u32>,
}

impl KeyColumn {
    fn new(term: &WeightedTerm, item_count: usize) -> Self {
        let mut entries: Vec<(TermKey, usize)> =
            (0..item_count).map(|position| (term.compute_key(position), position)).collect();
        entries.sort_unstable_by(|a, b| a.0.compare(&b.0));

        let mut column = Self { keys: Vec::new(), key_indices: vec![0; item_count] };
        for run in entries.chunk_by(|a, b| a.0.compare(&b.0).is_eq()) {
            for &(_, position) in run {
                column.key_indices[position] = column.keys.len() as u32;
            }
            column.keys.push(run[0].0);
        }
        column
    }

    /// Returns `positions` sorted by key, with a stable counting sort.
    fn sort_positions(&self, positions: &[u32]) -> Vec<u32> {
        let mut buckets = vec![Vec::new(); self.keys.len()];
        for &position in positions {
            buckets[self.key_indices[position as usize] as usize].push(position);
        }
        buckets.concat()
    }

    fn get_key(&self, position: u32) -> TermKey {
        self.keys[self.key_indices[position as usize] as usize]
    }
}

/// Returns the trie of the sorted `positions`, and the signatures of its groups.
fn build_trie(
    columns: &[KeyColumn],
    term_order: &[usize],
    positions: &[u32],
) -> (Vec<TrieLevel>, Vec<TermKey>) {
    let mut levels: Vec<TrieLevel> = term_order
        .iter()
        .map(|&term_index| TrieLevel { term_index, keys: Vec::new(), child_offsets: Vec::new() })
        .collect();
    let push_child_offset = |levels: &mut [TrieLevel], depth: usize, slot: usize| {
        let offset = levels.get(depth + 1).map_or(slot, |level| level.keys.len());
        levels[depth].child_offsets.push(offset as u32);
    };

    let mut signatures = Vec::new();
    for (slot, &position) in positions.iter().enumerate() {
        let first_new_depth = term_order.iter().position(|&term_index| {
            let key_indices = &columns[term_index].key_indices;
            slot == 0 || key_indices[positions[slot - 1] as usize] != key_indices[position as usize]
        });
        let Some(first_new_depth) = first_new_depth else { continue };
        for depth in first_new_depth..levels.len() {
            push_child_offset(&mut levels, depth, slot);
            levels[depth].keys.push(columns[term_order[depth]].get_key(position));
        }
        signatures.extend(columns.iter().map(|column| column.get_key(position)));
    }
    for depth in 0..levels.len() {
        push_child_offset(&mut levels, depth, positions.len());
    }
    (levels, signatures)
}
