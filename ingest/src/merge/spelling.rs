//! Mapping each spelling of a value to a canonical spelling that is the same across the lake.

use std::cmp::Reverse;

use compact_str::CompactString;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use guru_schema::tables::Spelling;
use rayon::prelude::*;

use super::{
    orthography::Spacing,
    variants::{cluster_variants, collect_variants},
};

/// Maps the spellings of one kind of value, such as `people`, to their canonical values.
pub(super) struct SpellingMap {
    kind: &'static str,
    /// Each input spelling's index in `groups`.
    /// Inline keys save a cache miss per lookup.
    group_indices: HashMap<CompactString, usize>,
    groups: Vec<Group>,
}

/// The spellings of one value. They have the same match key and compatible orthographies.
#[derive(Default)]
struct Group {
    /// The spellings that no previous merge has stored.
    new_spellings: Vec<CompactString>,
    /// The canonical values: usually one, none for a dropped label, two for a compound genre.
    values: Vec<CompactString>,
    /// The number of uses of all spellings with this match key, or [`STORED_USE_COUNT`].
    use_count: usize,
    /// Empty, or the indices of the two or more groups of which this may be a less exact spelling.
    candidates: Vec<usize>,
}

/// The `use_count` of a group that a previous merge stored, so that it outranks every new group.
const STORED_USE_COUNT: usize = usize::MAX;

/// A list of at most this many values is searched for repeats without a hash set.
const MAX_SCANNED_VALUES: usize = 16;

impl SpellingMap {
    /// Builds the map from all `uses` of a `kind` of value. A group takes its values from
    /// `stored_rows`, or else from `look_up_values`, or else from its best-ranked spelling.
    pub(super) fn build<'a>(
        kind: &'static str,
        spacing: Spacing,
        stored_rows: &[Spelling],
        uses: impl Iterator<Item = &'a String>,
        look_up_values: impl Fn(&str) -> Option<Vec<&'static str>>,
    ) -> Self {
        let variants = collect_variants(kind, stored_rows, uses);
        let group_indices = HashMap::with_capacity(variants.len());
        let mut spellings =
            Self { kind, group_indices, groups: Vec::with_capacity(variants.len()) };
        for variants in variants.chunk_by(|a, b| a.match_key == b.match_key) {
            let use_count = variants.iter().map(|variant| variant.use_count).sum();
            if use_count == 0 {
                continue;
            }
            let first_index = spellings.groups.len();
            for cluster in cluster_variants(variants, spacing) {
                let iter_members = || cluster.members.iter().map(|&index| &variants[index]);
                let best_variant = &variants[cluster.members[0]];
                let mut group = Group { use_count, ..Group::default() };
                if let Some(values) = best_variant.stored_values {
                    group.values = values.into();
                    group.use_count = STORED_USE_COUNT;
                } else if let Some(values) = look_up_values(&best_variant.spelling) {
                    group.values.extend(values.into_iter().map(Into::into));
                } else if !best_variant.spelling.is_empty() {
                    group.values.push(best_variant.spelling.as_str().into());
                }
                group.candidates.extend(cluster.candidates.iter().map(|index| first_index + index));
                for (position, variant) in iter_members().enumerate() {
                    let Some(input_text) = variant.input_text else { continue };
                    spellings.group_indices.insert(input_text.into(), spellings.groups.len());
                    if iter_members().take(position).all(|other| other.spelling != variant.spelling)
                    {
                        group.new_spellings.push(variant.spelling.as_str().into());
                    }
                }
                spellings.groups.push(group);
            }
        }
        spellings
    }

    /// Returns the `spellings` rows that no previous merge has stored, sorted by key.
    pub(super) fn into_rows(self) -> Vec<Spelling> {
        let mut rows = Vec::new();
        for group in self.groups {
            rows.extend(group.new_spellings.into_iter().map(|spelling| Spelling {
                kind: self.kind.into(),
                letters: spelling,
                values: group.values.clone(),
            }));
        }
        rows.par_sort_unstable_by(|a, b| a.letters.cmp(&b.letters));
        rows
    }

    /// For each of `pairs`, maps the less used value to the more used one. The target of a mapping
    /// is never remapped, so that a chain of similar names cannot merge unrelated ones.
    pub(super) fn merge_pairs(&mut self, pairs: &[(String, String)]) {
        let mut targets = HashMap::default();
        for (target, source) in self.rank_pairs(pairs) {
            if !targets.contains_key(&target) && self.groups[source].use_count != STORED_USE_COUNT {
                targets.entry(source).or_insert(target);
            }
        }
        for (source, target) in targets {
            self.groups[source].values = self.groups[target].values.clone();
        }
        self.resolve_ambiguous_groups();
    }

    /// Returns the group indices of the unambiguous `pairs`. Within each pair and across pairs, the
    /// most used group is first.
    fn rank_pairs(&self, pairs: &[(String, String)]) -> Vec<(usize, usize)> {
        let mut indices_by_value: HashMap<&str, usize> =
            pairs.iter().flat_map(|(a, b)| [(a.as_str(), 0), (b.as_str(), 0)]).collect();
        for (index, group) in self.groups.iter().enumerate() {
            if let Some(value) = group.values.first()
                && let Some(entry) = indices_by_value.get_mut(value.as_str())
            {
                *entry = index;
            }
        }
        let is_ambiguous = |index: usize| !self.groups[index].candidates.is_empty();
        let get_rank = |index: usize| (Reverse(self.groups[index].use_count), index);

        let mut index_pairs = Vec::new();
        for (a, b) in pairs {
            let a = indices_by_value[a.as_str()];
            let b = indices_by_value[b.as_str()];
            if !is_ambiguous(a) && !is_ambiguous(b) {
                index_pairs.push(if get_rank(a) <= get_rank(b) { (a, b) } else { (b, a) });
            }
        }
        index_pairs.sort_unstable_by_key(|&(a, b)| (get_rank(a), get_rank(b)));
        index_pairs
    }

    /// Maps each new ambiguous group to its candidates' values, if those are all the same.
    fn resolve_ambiguous_groups(&mut self) {
        for index in 0..self.groups.len() {
            let group = &self.groups[index];
            let Some((&first, others)) = group.candidates.split_first() else { continue };
            let values = &self.groups[first].values;
            if group.use_count != STORED_USE_COUNT
                && others.iter().all(|&other| self.groups[other].values == *values)
            {
                self.groups[index].values = values.clone();
            }
        }
    }

    /// Returns the distinct canonical values of `list`, whose elements were passed to
    /// [`Self::build`].
    pub(super) fn canonicalize(&self, list: &[String]) -> Vec<&str> {
        let values = list
            .iter()
            .flat_map(|spelling| &self.groups[self.group_indices[spelling.as_str()]].values);
        let mut values: Vec<&str> = values.map(CompactString::as_str).collect();
        let has_repeat = |index: usize| values[..index].contains(&values[index]);
        if values.len() > MAX_SCANNED_VALUES || (1..values.len()).any(has_repeat) {
            let mut seen_values = HashSet::with_capacity(values.len());
            values.retain(|value| seen_values.insert(*value));
        }
        values
    }
}
