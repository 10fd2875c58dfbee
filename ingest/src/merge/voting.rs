//! Combining the values that several sources give for one field of one item.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{
    CATALOGUE_SOURCE,
    orthography::{Orthography, Spacing, compute_match_key, count_accents},
};

/// A value and the sources that gave it.
#[derive(Debug)]
pub(super) struct Candidate<'a> {
    pub(super) value: &'a str,
    /// In order of source priority.
    pub(super) sources: Vec<&'a str>,
    /// The value's lowest index in any source's list.
    min_position: usize,
}

/// `(source, values)` pairs, in order of source priority.
pub(super) type SourceLists<'a> = Vec<(&'a str, Vec<&'a str>)>;

/// Returns the union of `lists`, ordered by `min_position` and then by source priority.
pub(super) fn merge_lists(lists: SourceLists<'_>) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::<Candidate>::new();
    let mut indices_by_value = HashMap::default();
    for (source, list) in lists {
        for (position, value) in list.into_iter().enumerate() {
            let index = *indices_by_value.entry(value).or_insert(candidates.len());
            if index == candidates.len() {
                candidates.push(Candidate { value, sources: Vec::new(), min_position: position });
            }
            let candidate = &mut candidates[index];
            candidate.min_position = candidate.min_position.min(position);
            if candidate.sources.last() != Some(&source) {
                candidate.sources.push(source);
            }
        }
    }
    candidates.sort_by_key(|candidate| candidate.min_position);
    candidates
}

/// Like [`merge_lists`], after [`restore_accents`].
pub(super) fn merge_name_lists(mut lists: SourceLists<'_>) -> Vec<Candidate<'_>> {
    restore_accents(&mut lists);
    merge_lists(lists)
}

/// Returns at most one candidate: the catalogue's value, or else the value with the most sources.
/// Source priority breaks a tie.
pub(super) fn select_winner(lists: SourceLists<'_>) -> Vec<Candidate<'_>> {
    let mut candidates = merge_lists(lists);
    candidates.sort_by_key(|candidate| {
        Reverse((candidate.sources[0] == CATALOGUE_SOURCE, candidate.sources.len()))
    });
    candidates.truncate(1);
    candidates
}
/// In one item's `lists`, replaces each unaccented name with its accented form, if the other lists
/// have exactly one. This resolves the names that are ambiguous across the whole lake.
fn restore_accents(lists: &mut [(&str, Vec<&str>)]) {
    if lists.len() < 2 {
        return;
    }
    let all_names = lists.iter().flat_map(|(_, list)| list).copied();
    let mut accented_names: Vec<&str> = all_names.filter(|name| count_accents(name) > 0).collect();
    accented_names.sort_unstable();
    accented_names.dedup();
    let accented_keys: Vec<String> =
        accented_names.iter().map(|name| compute_match_key(name)).collect();
    for (_, list) in lists {
        if accented_names.iter().all(|name| list.contains(name)) {
            continue;
        }
        for index in 0..list.len() {
            let name = list[index];
            let name_key = compute_match_key(name);
            let mut matches = accented_names
                .iter()
                .zip(&accented_keys)
                .filter(|(_, other_key)| **other_key == name_key);
            if let Some((&accented_name, _)) = matches.next()
                && matches.next().is_none()
                && !list.contains(&accented_name)
                && count_accents(name) == 0
                && Orthography::new(name, Spacing::Significant)
                    .is_compatible(&Orthography::new(accented_name, Spacing::Significant))
            {
                list[index] = accented_name;
            }
        }
    }
}
