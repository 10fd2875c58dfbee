//! Title comparison that ignores case, accents, articles, spacing and the spelling of numbers.

use guru_schema::text::{fold_text, strip_article};

const NUMBER_WORDS: [&str; 13] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen",
];
const ROMAN_NUMERALS: [&str; 9] = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];

/// Whether both titles have the same non-empty comparison key.
pub(crate) fn is_full_match(left: &str, right: &str) -> bool {
    let left_key = to_comparison_key(left);
    !left_key.is_empty() && left_key == to_comparison_key(right)
}

/// Whether either title is the main title or the subtitle of the other.
pub(crate) fn is_partial_match(left: &str, right: &str) -> bool {
    contains_part(right, left) || contains_part(left, right)
}

/// Whether `expected_part` is the main title or the subtitle of `title`.
fn contains_part(title: &str, expected_part: &str) -> bool {
    let separator = regex!(r"(?:,? or)?: | [-–—] |, or ");
    separator.split(title).any(|part| is_full_match(expected_part, part))
}

/// Folds case and accents, removes the article and spaces, and writes small numbers as digits.
pub fn to_comparison_key(title: &str) -> String {
    strip_article(&fold_text(title)).split(' ').map(normalize_number).collect()
}

/// Converts a number word or a Roman numeral to digits. Returns any other word unchanged.
fn normalize_number(word: &str) -> String {
    let index = NUMBER_WORDS
        .iter()
        .position(|&number| number == word)
        .or_else(|| ROMAN_NUMERALS.iter().position(|&numeral| numeral == word));
    match index {
        Some(index) => (index + 1).to_string(),
        None => word.to_owned(),
    }
}
