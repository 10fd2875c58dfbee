//! Finding the phrases of a fixed list in text, by whole words and ignoring ASCII case.

use foldhash::HashMap;
use guru_schema::random::mix_bits;

/// A run of ASCII letters and digits and of accented letters.
#[derive(Clone, Copy)]
pub(crate) struct Word {
    /// The byte offset in the text.
    pub offset: usize,
    pub is_capitalised: bool,
    /// Whether only spaces, hyphens and apostrophes separate it from the previous word.
    continues_phrase: bool,
    /// The hash of the lower-case bytes.
    hash: u64,
}

/// Splits `text` into words. It reads bytes, which is faster than decoding characters. In UTF-8,
/// curly quotes and dashes start with 0xe2 and have three bytes.
pub(crate) fn split_words(text: &str) -> Vec<Word> {
    let bytes = text.as_bytes();
    let mut words = Vec::with_capacity(bytes.len() / 4);
    let mut continues_phrase = false;
    let mut index = 0;
    while let Some(&byte) = bytes.get(index) {
        if !is_letter(byte) {
            continues_phrase &=
                matches!(byte, b' ' | b'-' | b'\'') || text[index..].starts_with('’');
            index += if byte == 0xe2 { 3 } else { 1 };
            continue;
        }

        let offset = index;
        let mut hash = 0;
        loop {
            let (letter_count, letters) = read_letters(&bytes[index..]);
            if letter_count > 0 {
                hash = mix_bits(hash ^ letters);
            }
            index += letter_count;
            if letter_count < size_of::<u64>() {
                break;
            }
        }
        words.push(Word {
            offset,
            is_capitalised: byte.is_ascii_uppercase(),
            continues_phrase,
            hash,
        });
        continues_phrase = true;
    }
    words
}

#[inline]
fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte >= 0x80 && byte != 0xe2
}

/// Returns the number of leading bytes, up to 8, that pass [`is_letter`], and those bytes in lower
/// case. Testing them in one integer (SWAR) avoids a mispredicted branch at the end of each word.
#[inline]
fn read_letters(bytes: &[u8]) -> (usize, u64) {
    /// The value 1 in every byte.
    const ONES: u64 = u64::MAX / 255;
    let chunk = u64::from_le_bytes(match bytes.first_chunk() {
        Some(&chunk) => chunk,
        None => std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)),
    });
    // Sets the high bit of each byte whose low seven bits are from `min` to `max`.
    let test_range = |min: u8, max: u8| {
        let low_bits = chunk & (ONES * 0x7f);
        (low_bits + ONES * u64::from(0x80 - min)) & !(low_bits + ONES * u64::from(0x7f - max))
    };
    let capitals = test_range(b'A', b'Z') & !chunk & (ONES * 0x80);
    let ascii_letters = capitals | (test_range(b'a', b'z') | test_range(b'0', b'9')) & !chunk;
    let letters = ascii_letters | chunk & !test_range(0xe2 & 0x7f, 0xe2 & 0x7f);

    let letter_count = (!letters & (ONES * 0x80)).trailing_zeros() / 8;
    let mask = !u64::MAX.unbounded_shl(8 * letter_count);
    (letter_count as usize, (chunk | capitals >> 2) & mask)
}

/// A trie from phrases to values. A node is identified by the hash of its words.
pub(crate) struct PhraseMap<T> {
    nodes: HashMap<u64, Option<T>>,
}

impl<T> Default for PhraseMap<T> {
    fn default() -> Self {
        Self { nodes: HashMap::default() }
    }
}

impl<T> PhraseMap<T> {
    /// Returns the value of `phrase`, which is `None` until the caller sets it.
    pub fn get_entry(&mut self, phrase: &str) -> &mut Option<T> {
        let mut node = 0;
        for word in split_words(phrase) {
            node = to_child_node(node, word);
            self.nodes.entry(node).or_insert(None);
        }
        self.nodes.entry(node).or_insert(None)
    }

    /// Returns the word count and value of the longest phrase that `words` starts with.
    pub fn find_prefix(&self, words: &[Word]) -> Option<(usize, &T)> {
        let mut longest_match = None;
        let mut node = 0;
        for (index, &word) in words.iter().enumerate() {
            if index > 0 && !word.continues_phrase {
                break;
            }
            node = to_child_node(node, word);
            match self.nodes.get(&node) {
                Some(Some(value)) => longest_match = Some((index + 1, value)),
                Some(None) => {}
                None => break,
            }
        }
        longest_match
    }

    /// Iterates over the leftmost-longest matches in `words`, as each one's words and value.
    pub fn find_all<'a>(&self, mut words: &'a [Word]) -> impl Iterator<Item = (&'a [Word], &T)> {
        std::iter::from_fn(move || {
            while !words.is_empty() {
                if let Some((word_count, value)) = self.find_prefix(words) {
                    return Some((words.split_off(..word_count)?, value));
                }
                words = &words[1..];
            }
            None
        })
    }
}

fn to_child_node(node: u64, word: Word) -> u64 {
    node.rotate_left(23).wrapping_mul(3) ^ word.hash
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_match_naive_loop() {
        for (byte, index) in (0..=u8::MAX).flat_map(|byte| (0..9).map(move |index| (byte, index))) {
            let mut bytes = *b"Az09aZ\xc3\x89x";
            bytes[index] = byte;
            for bytes in [&bytes[..], &bytes[..5]] {
                let count = bytes.iter().take(8).take_while(|&&byte| is_letter(byte)).count();
                let mut expected = [0; 8];
                expected[..count].copy_from_slice(&bytes[..count].to_ascii_lowercase());
                assert_eq!(read_letters(bytes), (count, u64::from_le_bytes(expected)));
            }
        }
    }

    #[test]
    fn finds_longest_phrases_within_clauses() {
        let mut map = PhraseMap::default();
        for (phrase, value) in [("time", 1), ("time travel", 2), ("caf", 3)] {
            *map.get_entry(phrase) = Some(value);
        }
        let words = split_words("“Time-travel” at a café—time, travel… sometime");
        let values: Vec<i32> = map.find_all(&words).map(|(_, &value)| value).collect();
        assert_eq!(values, [2, 1]);
    }
}
