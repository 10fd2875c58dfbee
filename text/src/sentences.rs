//! Splitting text into sentences.

use std::ops::Range;

/// Iterates over the byte ranges of the sentences of `text`, without surrounding whitespace.
pub(crate) fn split_sentences(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let remainder = text[offset..].trim_start();
        if remainder.is_empty() {
            return None;
        }
        let start = text.len() - remainder.len();
        let sentence = remainder[..measure_sentence(remainder)].trim_end();
        offset = start + sentence.len();
        Some(start..offset)
    })
}

/// Returns the byte length of the first sentence of `text`, with any closing quotation mark.
fn measure_sentence(text: &str) -> usize {
    let find_line_end = |end: usize| memchr::memchr(b'\n', &text.as_bytes()[..end]).unwrap_or(end);
    for offset in memchr::memchr3_iter(b'.', b'!', b'?', text.as_bytes()) {
        let remainder = text[offset + 1..].trim_start_matches(['"', '”', '’', '\'', ')']);
        let last_word = text[..offset].rsplit([' ', '(']).next().unwrap_or_default();
        if remainder.starts_with(' ')
            && !remainder[1..].starts_with(|next: char| next.is_lowercase() || next == '.')
            && (text.as_bytes()[offset] != b'.' || !is_abbreviation(last_word))
        {
            return find_line_end(text.len() - remainder.len());
        }
    }
    find_line_end(text.len())
}

/// Matches words such as `Dr`, `Capt` and `L.A`.
fn is_abbreviation(word: &str) -> bool {
    if matches!(word, "vs" | "Capt" | "Col" | "Det" | "Gen" | "Maj" | "Prof" | "Rev" | "Sen") {
        return true;
    }
    if word.len() > 5 || !word.starts_with(char::is_uppercase) || word == "II" {
        return false;
    }
    let is_acronym = word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    word.contains('.')
        || !is_acronym && !word.contains(['a', 'e', 'i', 'o', 'u', 'y']) && word.len() <= 3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_at_terminators_but_not_at_abbreviations() {
        let text = "Dr. Vale meets Capt. Orr in L.A. at dawn. “Run!” They call the FBI. Why\n\nÉnd";
        let actual: Vec<&str> = split_sentences(text).map(|range| &text[range]).collect();
        let expected = [
            "Dr. Vale meets Capt. Orr in L.A. at dawn.",
            "“Run!”",
            "They call the FBI.",
            "Why",
            "Énd",
        ];
        assert_eq!(actual, expected);
    }
}
