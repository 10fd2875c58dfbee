//! Collecting the distinct spellings of a kind of value, and clustering the equivalent ones.

use std::cmp::Reverse;

use compact_str::CompactString;
use foldhash::HashMap;
use guru_schema::{tables::Spelling, text::normalize_line};
use rayon::prelude::*;

use super::orthography::{Orthography, Spacing, compute_match_key, count_accents};

/// One distinct spelling, from the input or from the `spellings` rows of a previous merge.
pub(super) struct Variant<'a, 's> {
    /// The result of [`compute_match_key`].
    pub(super) match_key: CompactString,
    pub(super) spelling: String,
    /// The text before [`normalize_line`], or `None` for a stored row.
    pub(super) input_text: Option<&'a str>,
    pub(super) use_count: usize,
    /// The canonical values of a stored row.
    pub(super) stored_values: Option<&'s [CompactString]>,
}

impl Variant<'_, '_> {
    /// Orders variants with the same `match_key` by preference: stored ones first, and then those
    /// with the most accents, since sources drop accents but do not add them.
    fn compute_rank(&self) -> impl Ord {
        let is_stored = self.stored_values.is_some();
        let has_lowercase = self.spelling.contains(char::is_lowercase);
        let preference = (is_stored, count_accents(&self.spelling), self.use_count, has_lowercase);
        (Reverse(preference), &self.spelling, self.input_text)
    }
}

/// Returns the distinct spellings in `uses` and in the `stored_rows` of `kind`, sorted by
/// `match_key` and then by rank.
pub(super) fn collect_variants<'a, 's>(
    kind: &str,
    stored_rows: &'s [Spelling],
    uses: impl Iterator<Item = &'a String>,
) -> Vec<Variant<'a, 's>> {
    // Inline keys save a cache miss per use.
    let mut use_counts = HashMap::<CompactString, (&str, usize)>::default();
    for text in uses {
        use_counts.entry(text.into()).or_insert((text, 0)).1 += 1;
    }
    let use_counts = Vec::from_iter(use_counts.into_values());
    let input_variants = use_counts.into_par_iter().map(|(text, use_count)| {
        let spelling = normalize_line(text);
        let match_key = compute_match_key(&spelling).into();
        Variant { match_key, spelling, input_text: Some(text), use_count, stored_values: None }
    });
    let stored_variants =
        stored_rows.par_iter().filter(|row| row.kind == kind).map(|row| Variant {
            match_key: compute_match_key(&row.letters).into(),
            spelling: row.letters.to_string(),
            input_text: None,
            use_count: 0,
            stored_values: Some(&row.values),
        });
    let mut variants: Vec<Variant> = input_variants.chain(stored_variants).collect();
    variants.par_sort_unstable_by(|a, b| {
        a.match_key.cmp(&b.match_key).then_with(|| a.compute_rank().cmp(&b.compute_rank()))
    });
    variants
}

/// Variants that spell one value.
pub(super) struct Cluster {
    /// Indices of the variants, the best-ranked first.
    pub(super) members: Vec<usize>,
    /// Empty, or the indices of the two or more earlier clusters that it is compatible with.
    pub(super) candidates: Vec<usize>,
}

/// Partitions ranked `variants` that have the same `match_key`. A variant joins a cluster only if
/// it is compatible with every member, and with no other cluster: beside both `Hưng` and `Hùng`,
/// `Hung` joins neither.
pub(super) fn cluster_variants(variants: &[Variant], spacing: Spacing) -> Vec<Cluster> {
    if variants.len() == 1 {
        return vec![Cluster { members: vec![0], candidates: Vec::new() }];
    }
    let orthographies: Vec<Orthography> =
        variants.iter().map(|variant| Orthography::new(&variant.spelling, spacing)).collect();
    let mut clusters = Vec::<Cluster>::new();
    for (index, variant) in variants.iter().enumerate() {
        let is_same = |&member: &usize| match variant.stored_values {
            Some(values) => variants[member].stored_values == Some(values),
            None => variants[member].spelling == variant.spelling,
        };
        let is_compatible =
            |&member: &usize| orthographies[member].is_compatible(&orthographies[index]);
        let candidates: Vec<usize> = (0..clusters.len())
            .filter(|&cluster| clusters[cluster].members.iter().all(is_compatible))
            .collect();
        let mut target = clusters.iter().position(|cluster| cluster.members.iter().any(is_same));
        if target.is_none() && variant.stored_values.is_none() {
            target = match candidates[..] {
                [cluster] => Some(cluster),
                _ => candidates
                    .iter()
                    .copied()
                    .find(|&cluster| !clusters[cluster].candidates.is_empty()),
            };
        }
        match target {
            Some(cluster) => clusters[cluster].members.push(index),
            None if candidates.len() < 2 => {
                clusters.push(Cluster { members: vec![index], candidates: Vec::new() });
            }
            None => clusters.push(Cluster { members: vec![index], candidates }),
        }
    }
    clusters
}
