//! The term frequencies of each document.

use compact_str::CompactString;
use guru_schema::{
    ItemId,
    tables::{Token, VocabularyEntry},
};
use rayon::prelude::*;

use super::{
    casing::FormUsage,
    lexicon::{Lexicon, WordForm},
};

/// A dictionary-encoded table of [`Token`] rows, which uses a quarter of the memory of the rows.
#[derive(Debug)]
pub struct TokenCounts {
    item_ids: Vec<ItemId>,
    /// The distinct tokens, indexed by token id. They are sorted, so id order is token order.
    dictionary: Vec<CompactString>,
    /// The token id of each word form.
    token_ids: Vec<u32>,
    /// For each item, its `(token_id, count)` pairs, sorted by token id.
    document_counts: Vec<Vec<(u32, u32)>>,
}

impl TokenCounts {
    /// Sums `get_count(usage)` by document and token. `form_tokens` has the token of each form in
    /// `lexicon`, and `item_ids` the id of each of its documents.
    pub(super) fn new(
        item_ids: &[ItemId],
        lexicon: &Lexicon,
        form_tokens: Vec<CompactString>,
        get_count: impl Fn(&FormUsage) -> u32 + Sync,
    ) -> Self {
        let mut sorted_tokens: Vec<(CompactString, usize)> =
            form_tokens.into_iter().zip(0..).collect();
        sorted_tokens.par_sort_unstable();

        let mut dictionary = Vec::new();
        let mut token_ids = vec![0; sorted_tokens.len()];
        for (token, form_id) in sorted_tokens {
            if dictionary.last() != Some(&token) {
                dictionary.push(token);
            }
            token_ids[form_id] = dictionary.len() as u32 - 1;
        }

        let document_counts = lexicon
            .document_usages
            .par_iter()
            .map(|usages| {
                sum_by_key(
                    usages
                        .iter()
                        .map(|usage| (token_ids[usage.form_id as usize], get_count(usage))),
                )
            })
            .collect();
        Self { item_ids: item_ids.to_vec(), dictionary, token_ids, document_counts }
    }

    /// Iterates over `(item_id, token_id, count)` cells. Token ids follow the order of the tokens.
    pub fn cells(&self) -> impl Iterator<Item = (ItemId, u32, i32)> {
        self.item_ids.iter().zip(&self.document_counts).flat_map(|(&item_id, counts)| {
            counts.iter().map(move |&(token_id, count)| (item_id, token_id, count as i32))
        })
    }

    /// Iterates over the decoded rows, in document order and then in token order.
    pub fn rows(&self) -> impl Iterator<Item = Token> {
        self.cells().map(|(item_id, token_id, tf)| Token {
            item_id,
            token: self.dictionary[token_id as usize].clone(),
            tf,
        })
    }

    /// Returns the document frequency, idf and most frequent form of each token that occurs.
    pub(super) fn build_vocabulary(&self, lexicon: &Lexicon) -> Vec<VocabularyEntry> {
        let mut document_frequencies = vec![0; self.dictionary.len()];
        for &(token_id, _) in self.document_counts.iter().flatten() {
            document_frequencies[token_id as usize] += 1;
        }
        let document_count =
            self.document_counts.iter().filter(|counts| !counts.is_empty()).count();

        let mut vocabulary = Vec::new();
        for (token_id, form) in self.find_most_frequent_forms(lexicon).into_iter().enumerate() {
            let df: i32 = document_frequencies[token_id];
            if df > 0
                && let Some(form) = form
            {
                vocabulary.push(VocabularyEntry {
                    token: self.dictionary[token_id].clone(),
                    word: form.text.clone(),
                    df,
                    idf: (document_count as f64 / f64::from(df)).ln(),
                });
            }
        }
        vocabulary
    }

    /// Returns each token's form with the most lower-case occurrences. Ties go to the first in
    /// lexicographic order.
    fn find_most_frequent_forms<'a>(&self, lexicon: &'a Lexicon) -> Vec<Option<&'a WordForm>> {
        let mut best_forms: Vec<Option<&WordForm>> = vec![None; self.dictionary.len()];
        for (form, &token_id) in lexicon.forms.iter().zip(&self.token_ids) {
            let best_form = &mut best_forms[token_id as usize];
            let is_better = best_form.is_none_or(|best| {
                (form.case_counts.lower, &best.text) > (best.case_counts.lower, &form.text)
            });
            if is_better {
                *best_form = Some(form);
            }
        }
        best_forms
    }
}

/// Sums `(key, count)` pairs by key. The result is sorted by key, and omits zero counts.
pub(super) fn sum_by_key(pairs: impl Iterator<Item = (u32, u32)>) -> Vec<(u32, u32)> {
    // Packed integers sort faster than tuples.
    let mut packed_pairs: Vec<u64> = pairs
        .filter(|&(_, count)| count > 0)
        .map(|(key, count)| u64::from(key) << 32 | u64::from(count))
        .collect();
    packed_pairs.sort_unstable();

    let mut sums = Vec::with_capacity(packed_pairs.len());
    sums.extend(packed_pairs.chunk_by(|a, b| a >> 32 == b >> 32).map(|group| {
        let key = (group[0] >> 32) as u32;
        let sum: u32 = group.iter().map(|&pair| pair as u32).sum();
        (key, sum)
    }));
    sums
}
