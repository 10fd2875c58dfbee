//! The evidence for "with themes like those of X".

use guru_schema::tables::{KeyTokens, TextFeature};
use guru_text::hash_term;
use rayon::prelude::*;

/// The number of tokens that are stored for each item.
const MAX_KEY_TOKENS: usize = 96;
/// The minimum tf-idf cosine. About one pair of random items in a hundred reaches it.
const MIN_SIMILARITY: f32 = 0.1;
/// Two short texts reach any cosine through one rare word, which is not a shared theme.
const MIN_SHARED_TOKENS: usize = 3;

/// Converts `features`, which must be sorted by item and token, to rows of `key_tokens`.
pub fn select_key_tokens(features: &[TextFeature]) -> Vec<KeyTokens> {
    let select_item_tokens = |rows: &[TextFeature]| {
        let norm = rows.iter().map(|row| row.weight * row.weight).sum::<f32>().sqrt();
        let weighted_rows = rows.iter().filter(|row| row.weight > 0.0);
        let mut elements: Vec<(i32, f32)> =
            weighted_rows.map(|row| (hash_term(&row.token), row.weight / norm)).collect();
        if elements.len() > MAX_KEY_TOKENS {
            elements.select_nth_unstable_by(MAX_KEY_TOKENS, |a, b| {
                b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
            });
            elements.truncate(MAX_KEY_TOKENS);
        }
        elements.sort_by_key(|&(token_hash, _)| token_hash);
        let (token_hashes, weights) = elements.into_iter().unzip();
        KeyTokens { item_id: rows[0].item_id, token_hashes, weights }
    };
    features.par_chunk_by(|a, b| a.item_id == b.item_id).map(select_item_tokens).collect()
}

/// Returns a lower bound of the items' tf-idf cosine, if that shows that their themes are alike.
pub(super) fn measure_similarity(a: &KeyTokens, b: &KeyTokens) -> Option<f32> {
    let mut shared_count = 0;
    let mut similarity = 0.0;
    for (token_hash, weight) in a.token_hashes.iter().zip(&a.weights) {
        if let Ok(index) = b.token_hashes.binary_search(token_hash) {
            shared_count += 1;
            similarity += weight * b.weights[index];
        }
    }
    (shared_count >= MIN_SHARED_TOKENS && similarity >= MIN_SIMILARITY).then_some(similarity)
}

#[cfg(test)]
mod tests {
    use guru_schema::ItemId;

    use super::*;

    fn measure_texts(texts: [&str; 2]) -> Option<f32> {
        let mut features = Vec::new();
        for (text, id) in texts.into_iter().zip(1..) {
            let tokens = text.split(' ');
            features.extend(tokens.map(|token| TextFeature {
                item_id: ItemId(id),
                token: token.into(),
                weight: 2.0,
            }));
        }
        let rows = select_key_tokens(&features);
        measure_similarity(&rows[0], &rows[1])
    }

    #[test]
    fn themes_need_several_shared_tokens_and_a_high_cosine() {
        assert_eq!(measure_texts(["a b c d", "a b c e"]), Some(0.75));
        assert_eq!(measure_texts(["a b", "a b"]), None);
        let [first, second] = ['x', 'y'].map(|prefix| {
            (0..40).fold(String::from("a b c"), |text, index| format!("{text} {prefix}{index}"))
        });
        assert_eq!(measure_texts([&first, &second]), None);
    }
}
