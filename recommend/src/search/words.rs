//! Comparing normalized texts word by word, with tolerance for typos.

use strsim::osa_distance;

use super::{
    names::strip_leading_article,
    numbers::{NUMBER_PREFIXES, parse_number},
};
use crate::normalize::is_ideograph;

/// A query with fewer letters than this is too common a word to identify a longer title.
const MIN_DISTINCTIVE_LENGTH: usize = 6;

/// Whether `text` starts with `prefix`, if both are read without their spaces.
pub(super) fn starts_with_ignoring_spaces(text: &str, prefix: &str) -> bool {
    let mut text_bytes = text.bytes().filter(|&byte| byte != b' ');
    prefix.bytes().filter(|&byte| byte != b' ').all(|byte| text_bytes.next() == Some(byte))
}

/// Whether [`starts_with_ignoring_spaces`] holds from one of the later words of `text` on.
pub(super) fn contains_ignoring_spaces(text: &str, phrase: &str) -> bool {
    let mut word_starts = text.bytes().enumerate().filter(|&(_, byte)| byte == b' ');
    word_starts.any(|(index, _)| starts_with_ignoring_spaces(&text[index..], phrase))
}

/// Whether `query` is the whole of `name` with typing errors that change no number and no word.
pub(super) fn is_typo(query: &str, name: &str) -> bool {
    if compute_typo_distance(query, name).is_none() {
        return false;
    }
    let query_words: Vec<&str> = query.split(' ').collect();
    let name_words: Vec<&str> = name.split(' ').collect();
    if !has_same_numbers(query, name) || !has_same_ideographs(query, name) {
        return false;
    }
    if query_words.len() != name_words.len() {
        return osa_distance(&query.replace(' ', ""), &name.replace(' ', "")) <= 1;
    }
    if query_words.len() == 1 && is_different_short_word(query, name) {
        return false;
    }
    query_words.iter().zip(name_words).all(|(word, other)| {
        let max_distance = if other.chars().count() < 7 { 1 } else { 3 };
        is_same_word(word, other) || osa_distance(word, other) <= max_distance
    })
}

/// Whether a one-letter edit more likely gives another word than a typo: `nope` and `rope`.
fn is_different_short_word(query: &str, name: &str) -> bool {
    let length = query.chars().count();
    if length >= MIN_DISTINCTIVE_LENGTH || sort_characters(query) == sort_characters(name) {
        return false;
    }
    let is_substitution = length == name.chars().count();
    query.chars().next() != name.chars().next() || is_substitution && length <= 4
}

/// Whether `query` is a distinctive part of `name`: each word matches a separate word of `name`, in
/// order.
pub(super) fn is_abbreviation(query: &str, name: &str) -> bool {
    let mut name_words = name.split(' ');
    let mut has_inexact_word = false;
    for (index, word) in query.split(' ').enumerate() {
        let is_number = word.bytes().all(|byte| byte.is_ascii_digit());
        // A sequel's number follows the name of its series directly.
        let next_word = name_words.clone().find(|word| !NUMBER_PREFIXES.contains(word));
        if is_number && index > 0 && next_word.is_none_or(|other| !is_same_word(word, other)) {
            return false;
        }
        let matched_word = name_words.find(|other| {
            is_same_word(word, other)
                || !is_number && other.starts_with(word) && parse_number(other).is_none()
                || !is_number && is_mistyped_word(word, other) && has_same_ideographs(word, other)
        });
        let Some(matched_word) = matched_word else { return false };
        has_inexact_word |= !is_same_word(word, matched_word);
    }
    // A query that stops before a sequel's number names an earlier part of the series.
    let next_word = name_words.find(|word| !NUMBER_PREFIXES.contains(word));
    if next_word.and_then(parse_number).is_some_and(|number| number > 1) {
        return false;
    }
    let query_length = count_letters(query);
    let covers_half = 2 * query_length >= count_letters(strip_leading_article(name));
    if has_inexact_word {
        let is_long_phrase = query.contains(' ') && query_length >= 10;
        return is_long_phrase || covers_half && query_length >= MIN_DISTINCTIVE_LENGTH - 1;
    }
    covers_half || query_length >= MIN_DISTINCTIVE_LENGTH
}

fn is_same_word(word: &str, other: &str) -> bool {
    word == other || parse_number(word).is_some_and(|number| parse_number(other) == Some(number))
}

pub(super) fn is_word_prefix(word: &str, other: &str) -> bool {
    other.starts_with(word) || is_same_word(word, other)
}

pub(super) fn is_mistyped_word(word: &str, other: &str) -> bool {
    is_same_word(word, other) || compute_typo_distance(word, other) == Some(1)
}

/// Whether `text` contains `phrase` as whole words. Phrases such as `it` and `up` are too common to
/// count.
pub(super) fn contains_phrase(text: &str, phrase: &str) -> bool {
    (4..text.len()).contains(&phrase.len())
        && text.contains(phrase)
        && (!phrase.is_ascii() || format!(" {text} ").contains(&format!(" {phrase} ")))
}

fn count_letters(text: &str) -> usize {
    text.chars().filter(|&character| character != ' ').count()
}

fn sort_characters(text: &str) -> Vec<char> {
    let mut characters: Vec<char> = text.chars().collect();
    characters.sort_unstable();
    characters
}

pub(super) fn has_same_numbers(a: &str, b: &str) -> bool {
    a.split(' ').filter_map(parse_number).eq(b.split(' ').filter_map(parse_number))
}

fn has_same_ideographs(a: &str, b: &str) -> bool {
    let iter_ideographs =
        |text| sort_characters(text).into_iter().filter(|&character| is_ideograph(character));
    iter_ideographs(a).eq(iter_ideographs(b))
}

/// Returns the number of edits that are tolerated in an input of `length` characters.
pub(super) fn get_max_typo_count(length: usize) -> usize {
    match length {
        0..4 => 0,
        4..8 => 1,
        8..16 => 2,
        _ => 3,
    }
}

/// Returns the edit distance from `input` to `name`, if it is within the limit for the length of
/// `input`.
pub(super) fn compute_typo_distance(input: &str, name: &str) -> Option<usize> {
    let length = count_characters(input);
    let max_distance = Some(get_max_typo_count(length)).filter(|&count| count > 0)?;
    // These lower bounds reject most titles much faster than computing the distance.
    if length.abs_diff(count_characters(name)) > max_distance
        || count_unshared_characters(input, name) > max_distance
    {
        return None;
    }
    let distance = osa_distance(input, name);
    (distance <= max_distance).then_some(distance)
}

/// A lower bound on the edit distance of ASCII texts, since one edit adds and removes at most one
/// character. It is 0 for other texts.
fn count_unshared_characters(a: &str, b: &str) -> usize {
    if !a.is_ascii() || !b.is_ascii() {
        return 0;
    }
    let mut counts = [0_u8; 128];
    for byte in a.bytes() {
        counts[usize::from(byte)] = counts[usize::from(byte)].saturating_add(1);
    }
    let mut shared_count = 0;
    for byte in b.bytes() {
        let is_shared = counts[usize::from(byte)] > 0;
        counts[usize::from(byte)] -= u8::from(is_shared);
        shared_count += usize::from(is_shared);
    }
    a.len().max(b.len()) - shared_count
}

fn count_characters(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// Sets one bit per character of `text`, by code point modulo 128.
pub(super) fn compute_character_mask(text: &str) -> u128 {
    text.chars().fold(0, |mask, character| mask | 1 << (u32::from(character) & 127))
}
