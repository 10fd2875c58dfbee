//! Merging the different names that sources use for one person.
//!
//! `Charles Chaplin` and `Charlie Chaplin` could be two people. They are merged only if two sources
//! each give one of them for the same role in the same film, and no source distinguishes them.

use foldhash::{HashMap, HashSet};
use guru_schema::{
    tables::{Record, Spelling},
    text::fold_text,
};
use rayon::prelude::*;

use super::{
    ItemRecords, compute_match_key,
    orthography::{Spacing, count_accents},
    spelling::SpellingMap,
};

/// The number of names compared at the start of each list. Comparison is quadratic in this.
const MAX_COMPARED_NAMES: usize = 15;
/// Directors, writers and stars.
const ROLE_COUNT: usize = 3;

/// Builds the spelling map of all credited names in `items`, extending `stored_rows`.
pub(super) fn build_people_map(items: &[ItemRecords], stored_rows: &[Spelling]) -> SpellingMap {
    let records = items.iter().flat_map(|item| &item.records);
    let names = records.flat_map(|record| get_credit_lists(record)).flatten();
    let mut spellings =
        SpellingMap::build("people", Spacing::Significant, stored_rows, names, |_| None);
    let mut pairs =
        items.par_iter().flat_map_iter(|item| find_item_pairs(item, &spellings)).collect();
    remove_distinguished_pairs(&mut pairs, items, &spellings);
    spellings.merge_pairs(&pairs);
    spellings
}

/// Returns the similar names that the item's records give for the same role.
fn find_item_pairs(item: &ItemRecords, spellings: &SpellingMap) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for role_index in 0..ROLE_COUNT {
        let lists = item.records.iter().map(|record| get_credit_lists(record)[role_index]);
        let lists = lists.filter(|list| !list.is_empty());
        if lists.clone().nth(1).is_some() {
            let lists: Vec<_> = lists.map(|list| spellings.canonicalize(list)).collect();
            pairs.extend(find_similar_pairs(&lists));
        }
    }
    pairs
}

/// Where one name occurs.
#[derive(Default)]
struct Occurrences<'a> {
    sources: HashSet<&'a str>,
    /// Indices into the sequence of all records' credit lists.
    list_indices: HashSet<usize>,
}

/// Removes the `pairs` that a source distinguishes by having both names in one list. If the names
/// may differ only in accents or spacing, a source that uses both anywhere distinguishes them.
fn remove_distinguished_pairs(
    pairs: &mut Vec<(String, String)>,
    items: &[ItemRecords],
    spellings: &SpellingMap,
) {
    if pairs.is_empty() {
        return;
    }
    let names = pairs.iter().flat_map(|(a, b)| [a, b]);
    let mut occurrences: HashMap<String, Occurrences> =
        names.map(|name| (name.clone(), Occurrences::default())).collect();
    let records = items.iter().flat_map(|item| &item.records);
    let lists = records
        .flat_map(|record| get_credit_lists(record).map(|list| (record.source.as_str(), list)));
    for (list_index, (source, list)) in lists.enumerate() {
        for name in spellings.canonicalize(list) {
            if let Some(entry) = occurrences.get_mut(name) {
                entry.sources.insert(source);
                entry.list_indices.insert(list_index);
            }
        }
    }
    pairs.retain(|(a, b)| {
        if compute_match_key(a) == compute_match_key(b)
            || count_accents(a) > 0 && count_accents(b) > 0
        {
            occurrences[a].sources.is_disjoint(&occurrences[b].sources)
        } else {
            occurrences[a].list_indices.is_disjoint(&occurrences[b].list_indices)
        }
    });
}

fn get_credit_lists(record: &Record) -> [&Vec<String>; ROLE_COUNT] {
    [&record.directors, &record.writers, &record.stars]
}

/// Returns the pairs of similar names that occur together in none of `lists`.
fn find_similar_pairs(lists: &[Vec<&str>]) -> Vec<(String, String)> {
    let mut names: Vec<&str> =
        lists.iter().flat_map(|list| list.iter().take(MAX_COMPARED_NAMES)).copied().collect();
    names.sort_unstable();
    names.dedup();
    if lists.iter().any(|list| list.len() >= names.len()) {
        return Vec::new();
    }

    let folded_names: Vec<String> = names.iter().map(|name| fold_text(name)).collect();
    let parsed_names: Vec<Name> = folded_names.iter().map(|name| Name::new(name)).collect();
    let mut pairs = Vec::new();
    for (a, name) in parsed_names.iter().enumerate() {
        for (b, other_name) in parsed_names[..a].iter().enumerate() {
            if (name.is_similar(other_name) || name.has_same_letters(other_name))
                && !lists.iter().any(|list| list.contains(&names[a]) && list.contains(&names[b]))
            {
                pairs.push((names[a].into(), names[b].into()));
            }
        }
    }
    pairs
}

/// A personal name, folded with [`fold_text`].
struct Name<'a> {
    folded: &'a str,
    /// The words, without initials and without `generation`.
    words: Vec<&'a str>,
    /// A suffix such as `jr`, which may be the only difference between a father's name and a son's.
    generation: Option<&'a str>,
}

impl<'a> Name<'a> {
    fn new(folded: &'a str) -> Self {
        let mut words: Vec<&str> = folded.split(' ').filter(|word| word.len() > 1).collect();
        let generation = words.pop_if(|last| matches!(*last, "jr" | "sr" | "ii" | "iii"));
        Self { folded, words, generation }
    }

    /// Whether two names differ only in spacing. A mononym is too short for that to identify it.
    fn has_same_letters(&self, other: &Self) -> bool {
        let is_letter = |byte: &u8| *byte != b' ';
        self.words.len().min(other.words.len()) > 1
            && self.folded.bytes().filter(is_letter).eq(other.folded.bytes().filter(is_letter))
    }

    /// The first letters of the words and initials between the first name and the last.
    fn list_middle_initials(&self) -> Vec<u8> {
        let words = self.folded.split(' ').skip(1);
        let middle = words.take_while(|word| Some(word) != self.words.last());
        middle.filter_map(|word| word.bytes().next()).collect()
    }

    /// Whether both have middle names, and no initial of those in common.
    fn has_other_middle_name(&self, other: &Self) -> bool {
        let initials = self.list_middle_initials();
        let other_initials = other.list_middle_initials();
        !initials.is_empty()
            && !other_initials.is_empty()
            && !initials.iter().any(|initial| other_initials.contains(initial))
    }

    /// Whether every word of `other` is a word of this name.
    fn contains_words_of(&self, other: &Self) -> bool {
        other.words.iter().all(|word| self.words.contains(word))
    }

    fn is_similar(&self, other: &Self) -> bool {
        let [first, .., last] = self.words[..] else { return false };
        let [other_first, .., other_last] = other.words[..] else { return false };
        self.generation == other.generation
            && (other.contains_words_of(self)
                || self.contains_words_of(other)
                || last == other_last
                    && (is_nickname(first, other_first) || is_typo(first, other_first))
                || first == other_first && is_typo(last, other_last))
            && !(first == other_first && last == other_last && self.has_other_middle_name(other))
    }
}

/// Whether `a` and `b` are within one edit, and the longer has more than four bytes.
fn is_typo(a: &str, b: &str) -> bool {
    a.len().max(b.len()) > 4 && strsim::osa_distance(a, b) <= 1
}

/// Whether `a` and `b` share a prefix as `chris` and `christopher`, or `dave` and `david`, do.
fn is_nickname(a: &str, b: &str) -> bool {
    let prefix_length = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    prefix_length >= 3 && prefix_length + 2 >= a.len().min(b.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn similar_names_are_paired_unless_one_list_has_both() {
        let are_similar = |a, b| !find_similar_pairs(&[vec![a], vec![b]]).is_empty();
        assert!(are_similar("Mei-Lin Tan", "Tan Mei-lin"));
        assert!(are_similar("Ida R. Marsh", "Ida Rose Marsh"));
        assert!(are_similar("Charles Quill", "Charlie Quill"));
        assert!(are_similar("Tom Berrow", "Tom Berow"));
        assert!(are_similar("Ida De Marsh", "Ida Demarsh"));
        assert!(!are_similar("Lina", "Li Na"));
        assert!(!are_similar("Ida R. Marsh", "Ida B. Marsh"));
        assert!(!are_similar("Nguyễn Văn Hùng", "Nguyễn Minh Hùng"));
        assert!(!are_similar("Joel Quill", "Ethan Quill"));
        assert!(!are_similar("Tom Quill", "Tom Quill Jr."));
        assert!(
            find_similar_pairs(&[vec!["Paul Ek", "Paula Ek"], vec!["Paul Ek", "Bo Lind"]])
                .is_empty()
        );
    }
}
