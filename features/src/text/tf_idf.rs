//! Tf-idf weighting of tokens.

use foldhash::HashMap;
use guru_schema::tables::{TextFeature, Token, VocabularyEntry};
use serde::{Deserialize, Serialize};

/// The scaling of a token's count in its tf-idf weight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TermFrequency {
    /// The count itself (GURU, eq. 4).
    Raw,
    /// `1 + ln(count)`, so that one repeated word does not dominate an item's vector.
    Log,
}

impl TermFrequency {
    fn scale_count(self, count: i32) -> f64 {
        // Most counts are 1, for which both scalings agree, so the logarithm is skipped.
        if self == Self::Raw || count == 1 { f64::from(count) } else { 1.0 + f64::from(count).ln() }
    }
}

/// Computes the tf-idf weight of each of `tokens`. Tokens missing from `vocabulary` are omitted.
pub fn compute_text_features(
    tokens: Vec<Token>,
    vocabulary: &[VocabularyEntry],
    term_frequency: TermFrequency,
) -> impl Iterator<Item = TextFeature> + use<> {
    let idfs: HashMap<_, f64> =
        vocabulary.iter().map(|entry| (entry.token.clone(), entry.idf)).collect();
    tokens.into_iter().filter_map(move |Token { item_id, token, tf }| {
        let idf = idfs.get(&token)?;
        let weight = (term_frequency.scale_count(tf) * idf) as f32;
        Some(TextFeature { item_id, token, weight })
    })
}
