//! Splits text into words, recording their capitalisation and sentence position.

/// The capitalisation of a word's first letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Case {
    Lower,
    /// Upper case at the start of a sentence or quotation.
    SentenceInitial,
    /// Upper case within a sentence.
    Capitalised,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word<'a> {
    /// A slice of the input, without a clitic such as `'s` or `'ll`.
    pub text: &'a str,
    pub case: Case,
    /// Whether exactly one space separates this word from the previous one.
    pub is_contiguous: bool,
}

/// Abbreviations whose full stop does not end a sentence.
const ABBREVIATIONS: &[&str] = &[
    "Mr", "Mrs", "Ms", "Dr", "St", "Lt", "Sgt", "Col", "Gen", "Capt", "Prof", "Rev", "Det", "Mt",
    "vs",
];

/// Iterates over the words of `text`. It skips numbers, single letters other than `a`, and negated
/// verbs such as `don't`.
pub(super) fn split_words(text: &str) -> impl Iterator<Item = Word<'_>> {
    let mut remainder = text;
    let mut is_sentence_start = true;
    std::iter::from_fn(move || {
        let mut is_contiguous = true;
        loop {
            let separator = take_run(&mut remainder, false);
            if separator != " " {
                is_contiguous = false;
                is_sentence_start |= separator.contains(['.', '!', '?', '\n', ':'])
                    || separator.ends_with(['"', '“']);
            }

            let word = take_run(&mut remainder, true);
            let first_char = word.chars().next()?;
            let case = if !first_char.is_uppercase() {
                Case::Lower
            } else if is_sentence_start {
                Case::SentenceInitial
            } else {
                Case::Capitalised
            };
            is_sentence_start = false;

            let mut is_negated = false;
            if let Some(mut after_apostrophe) = remainder.strip_prefix(['\'', '’']) {
                let clitic = take_run(&mut after_apostrophe, true);
                if matches!(clitic, "s" | "t" | "d" | "m" | "ll" | "re" | "ve") {
                    is_negated = clitic == "t";
                    remainder = after_apostrophe;
                }
            } else if remainder.starts_with('.')
                && (word.len() == 1 || ABBREVIATIONS.contains(&word))
            {
                remainder = &remainder[1..];
            }

            let is_single_letter =
                word.len() == first_char.len_utf8() && !first_char.eq_ignore_ascii_case(&'a');
            if !(is_negated || is_single_letter || first_char.is_numeric()) {
                return Some(Word { text: word, case, is_contiguous });
            }
            is_contiguous = false;
        }
    })
}

/// Removes the prefix of [`measure_run`] from `text`, and returns it.
#[inline(always)]
fn take_run<'a>(text: &mut &'a str, is_alphanumeric: bool) -> &'a str {
    let (run, remainder) = text.split_at(measure_run(text, is_alphanumeric));
    *text = remainder;
    run
}

/// Returns the byte length of the longest prefix of `text` whose characters are all alphanumeric, or
/// all non-alphanumeric, as `is_alphanumeric` selects.
#[inline(always)]
fn measure_run(text: &str, is_alphanumeric: bool) -> usize {
    let bytes = text.as_bytes();
    let letter_count =
        if is_alphanumeric { bytes.first_chunk().map_or(0, count_leading_letters) } else { 0 };
    let remaining_count = bytes[letter_count..]
        .iter()
        .take_while(|byte| byte.is_ascii() && byte.is_ascii_alphanumeric() == is_alphanumeric)
        .count();
    let ascii_length = letter_count + remaining_count;

    match bytes.get(ascii_length) {
        // The run may continue with a non-ASCII character.
        Some(0x80..) => text
            .find(|character: char| character.is_alphanumeric() != is_alphanumeric)
            .unwrap_or(text.len()),
        _ => ascii_length,
    }
}

/// Counts the leading ASCII letters of `bytes`. Testing all bytes in one integer (SWAR) avoids the
/// mispredicted branch that ends a loop over a word of unknown length.
#[inline]
fn count_leading_letters(bytes: &[u8; 16]) -> usize {
    /// The value 1 in every byte.
    const ONES: u128 = u128::MAX / 255;
    let bytes = u128::from_le_bytes(*bytes);
    let lower_case = bytes & (ONES * 0x7f) | (ONES * 0x20);
    // The high bit of each byte of these sums is set if that byte reaches the bound.
    let at_least_a = lower_case + ONES * u128::from(0x80 - b'a');
    let above_z = lower_case + ONES * u128::from(0x80 - (b'z' + 1));
    let non_letter_mask = (bytes | !at_least_a | above_z) & (ONES * 0x80);
    non_letter_mask.trailing_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use super::{Case::*, *};

    #[test]
    fn records_case_and_sentence_position() {
        let text = "Dr. Lee’s fiancée can't fly in 1950s Rome. Ships sink";
        let actual: Vec<_> = split_words(text).map(|word| (word.text, word.case)).collect();
        let expected = [
            ("Dr", SentenceInitial),
            ("Lee", Capitalised),
            ("fiancée", Lower),
            ("fly", Lower),
            ("in", Lower),
            ("Rome", Capitalised),
            ("Ships", SentenceInitial),
            ("sink", Lower),
        ];
        assert_eq!(actual, expected);
    }

    proptest::proptest! {
        #[test]
        fn leading_letter_count_matches_naive_loop(text in "[a-zA-Z]{0,17}[@-\\[`-{ 1é]{16}") {
            let bytes: &[u8; 16] = text.as_bytes().first_chunk().unwrap();
            let expected = bytes.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
            proptest::prop_assert_eq!(count_leading_letters(bytes), expected);
        }

        #[test]
        fn words_are_non_empty_substrings(text in "\\PC*|[a-zA-Z'’.é ]*") {
            for word in split_words(&text) {
                proptest::prop_assert!(!word.text.is_empty() && text.contains(word.text));
            }
        }
    }
}
