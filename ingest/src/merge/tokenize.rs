//! Splitting text into sentences and hashed words.

/// The minimum length in bytes of a content word. Most shorter words are stop words.
const MIN_CONTENT_WORD_LENGTH: usize = 5;
/// A sentence with fewer words is joined to the next one.
const MIN_SENTENCE_WORDS: usize = 5;

/// The hash of a word, ignoring ASCII case.
pub(super) type WordHash = u64;

pub(super) fn hash_words(text: &str) -> Vec<WordHash> {
    split_words(text).map(hash_word).collect()
}

/// Hashes the words of at least [`MIN_CONTENT_WORD_LENGTH`] bytes.
pub(super) fn hash_content_words(text: &str) -> impl Iterator<Item = WordHash> {
    split_words(text).filter(|word| word.len() >= MIN_CONTENT_WORD_LENGTH).map(hash_word)
}

/// FNV-1a.
fn hash_word(word: &[u8]) -> WordHash {
    word.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x100_0000_01b3)
    })
}

/// Splits on bytes, which is faster than decoding characters. The non-ASCII separators are the
/// UTF-8 bytes of curly quotes and dashes. They also split a few letters, identically in every
/// text.
fn split_words(text: &str) -> impl Iterator<Item = &[u8]> {
    let is_separator = |byte: &u8| {
        byte.is_ascii() && !byte.is_ascii_alphanumeric()
            || matches!(byte, 0xe2 | 0x80 | 0x93..=0x9d)
    };
    text.as_bytes().split(is_separator).filter(|word| !word.is_empty())
}

/// Splits `paragraph` into sentences of at least [`MIN_SENTENCE_WORDS`] words, except for the last.
pub(super) fn split_sentences(paragraph: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut sentence_start = 0;
    let mut next_word_start = 0;
    let mut word_count = 0;
    for word in paragraph.split(' ') {
        next_word_start += word.len() + 1;
        word_count += 1;
        let is_last_word = next_word_start > paragraph.len();
        if is_last_word || word_count >= MIN_SENTENCE_WORDS && is_sentence_end(word) {
            sentences.push(&paragraph[sentence_start..next_word_start - 1]);
            sentence_start = next_word_start;
            word_count = 0;
        }
    }
    sentences
}

/// Whether `word` ends in terminal punctuation, and is not an abbreviation such as `Mr.`.
fn is_sentence_end(word: &str) -> bool {
    let word = word.trim_end_matches(['"', '”', '\'', ')']);
    let is_abbreviation = word.len() <= 4 && word.starts_with(char::is_uppercase);
    word.ends_with(['!', '?', '…']) || word.ends_with('.') && !is_abbreviation
}
