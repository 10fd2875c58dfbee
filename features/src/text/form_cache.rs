//! A cache from a word's exact spelling to its form id. It is queried once per word of the corpus.

use foldhash::HashMap;

/// The maximum byte length of a word that fits in an [`InlineKey`].
const MAX_INLINE_LENGTH: usize = 12;

/// A word's bytes, padded with zeros, which never occur in a word.
type InlineKey = (u32, u32, u32);

/// Maps spellings to form ids, so that each distinct spelling is normalised only once.
///
/// In every method, `word` must be a subslice of `text`.
#[derive(Default)]
pub(super) struct FormCache<'a> {
    /// Inline keys keep more of the table in the CPU cache, and avoid a pointer dereference.
    short_words: HashMap<InlineKey, u32>,
    long_words: HashMap<&'a str, u32>,
}

impl<'a> FormCache<'a> {
    #[inline]
    pub(super) fn get(&self, text: &str, word: &str) -> Option<u32> {
        match pack_key(text, word) {
            Some(key) => self.short_words.get(&key).copied(),
            None => self.long_words.get(word).copied(),
        }
    }

    pub(super) fn insert(&mut self, text: &str, word: &'a str, form_id: u32) {
        match pack_key(text, word) {
            Some(key) => self.short_words.insert(key, form_id),
            None => self.long_words.insert(word, form_id),
        };
    }
}

/// Packs `word` into a key, unless it is longer than [`MAX_INLINE_LENGTH`]. It loads 16 bytes from
/// `text` and masks them, which avoids a variable-length copy.
#[inline]
fn pack_key(text: &str, word: &str) -> Option<InlineKey> {
    let offset = word.as_ptr().addr() - text.as_ptr().addr();
    let suffix = &text.as_bytes()[offset..];
    let bytes = match suffix.first_chunk() {
        Some(&bytes) => bytes,
        None => std::array::from_fn(|index| suffix.get(index).copied().unwrap_or(0)),
    };
    if word.len() > MAX_INLINE_LENGTH {
        return None;
    }

    let key = u128::from_le_bytes(bytes) & !(u128::MAX << (8 * word.len()));
    Some((key as u32, (key >> 32) as u32, (key >> 64) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_words_of_any_length_at_any_offset() {
        let text = "sea conversation conversations seas sea";
        let mut cache = FormCache::default();
        for (word, form_id) in text.split(' ').take(4).zip(0..) {
            assert_eq!(cache.get(text, word), None);
            cache.insert(text, word, form_id);
        }

        let form_ids = text.split(' ').map(|word| cache.get(text, word).unwrap());
        assert!(form_ids.eq([0, 1, 2, 3, 0]));
    }
}
