//! Detecting from their titles that two items belong to one series.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use guru_schema::text::strip_article;

use crate::normalize::normalize_text;

const STOP_WORDS: &[&str] = &["of", "the", "and", "in", "to", "a", "for", "on", "with", "my", "is"];
/// The words that a sequel's number follows.
const NUMBER_PREFIXES: &[&str] = &["part", "episode", "chapter", "vol", "volume", "season", "book"];
const NUMBER_WORDS: &[&str] = &["one", "two", "three", "four", "five", "six", "deux"];
const ROMAN_NUMERALS: &[&str] = &["ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"];
/// A larger number is part of the name, as in `Apollo 13`, unless it follows a number prefix.
const MAX_SEQUEL_NUMBER: u8 = 10;
/// The last words of titles such as `Batman Returns`.
const SEQUEL_SUFFIXES: &[&str] =
    &["returns", "begins", "rises", "forever", "reloaded", "resurrection", "revolutions", "legacy"];
/// The first words of titles such as `Bride of Frankenstein`.
const SEQUEL_PREFIXES: &[&str] = &["return", "revenge", "son", "bride", "curse", "rise"];
/// The minimum number of words, besides stop words, in a phrase that suggests a series.
const MIN_PHRASE_WORDS: usize = 2;

/// How strongly a title indicates that a phrase names its series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeyStrength {
    /// The title only starts or ends with the phrase: `Mad Max` in `Mad Max Beyond Thunderdome`.
    Mention = 0,
    /// The phrase is the main title.
    Title = 1,
    /// The title marks the phrase as a series name: `Rocky IV`, `Mad Max: Fury Road`, or
    /// `Catching Fire (The Hunger Games, #2)`.
    Explicit = 2,
}

/// A phrase that may name an item's series.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeriesKey {
    pub hash: u64,
    pub strength: KeyStrength,
}

impl SeriesKey {
    fn new(stems: &[String], strength: KeyStrength) -> Self {
        Self { hash: FixedState::default().hash_one(stems), strength }
    }
}

/// Whether the titles share a [`SeriesKey`] that is more than a mention in one of them, or start
/// with the same phrase.
pub(crate) fn is_same_series(title_a: &str, title_b: &str) -> bool {
    let [a, b] = [title_a, title_b].map(ParsedTitle::new);
    let keys_b = b.list_keys();
    let has_common_key = a.list_keys().iter().any(|key| {
        keys_b.iter().any(|other| {
            key.hash == other.hash && key.strength.max(other.strength) > KeyStrength::Mention
        })
    });
    has_common_key || a.has_common_prefix(&b)
}

/// Lists the phrases of `title` that may name its series.
pub(crate) fn list_series_keys(title: &str) -> Vec<SeriesKey> {
    ParsedTitle::new(title).list_keys()
}

struct ParsedTitle {
    /// The series that the title names in parentheses, as in `Mort (Discworld, #4; Death, #1)`.
    annotations: Vec<Segment>,
    /// The main title, followed by each subtitle.
    segments: Vec<Segment>,
}

impl ParsedTitle {
    fn new(title: &str) -> Self {
        let mut parts = title.split(['(', '（']);
        let mut text = parts.next().unwrap_or_default().to_owned();
        let mut annotations = Vec::new();
        for part in parts {
            let (parenthesised_text, remainder) =
                part.split_once([')', '）']).unwrap_or((part, ""));
            annotations.extend(parenthesised_text.split(';').filter_map(parse_annotation));
            text.push_str(remainder);
        }
        let text = text.replace(" - ", ": ").replace('：', ": ");
        Self { annotations, segments: text.split(": ").map(Segment::new).collect() }
    }

    fn list_keys(&self) -> Vec<SeriesKey> {
        if !self.annotations.is_empty() {
            let to_key = |name: &Segment| SeriesKey::new(&name.stems, KeyStrength::Explicit);
            return self.annotations.iter().map(to_key).collect();
        }
        let main = &self.segments[0];
        if main.stems.is_empty() {
            return Vec::new();
        }
        // One word before a colon is usually a whole title, as in `Wild: From Lost to Found`.
        let is_explicit = main.is_numbered || (self.segments.len() > 1 && is_phrase(&main.stems));
        let strength = if is_explicit { KeyStrength::Explicit } else { KeyStrength::Title };
        let mut keys = vec![SeriesKey::new(&main.stems, strength)];
        keys.extend(main.find_embedded_name().map(|name| SeriesKey::new(name, KeyStrength::Title)));

        for Segment { stems, .. } in &self.segments {
            let prefixes = (1..=stems.len()).map(|length| &stems[..length]);
            let suffixes = (1..stems.len()).map(|start| &stems[start..]);
            let phrases = prefixes.chain(suffixes).filter(|stems| is_phrase(stems));
            keys.extend(phrases.map(|stems| SeriesKey::new(stems, KeyStrength::Mention)));
        }
        keys
    }

    fn has_common_prefix(&self, other: &Self) -> bool {
        let stems = &self.segments[0].stems;
        let length = stems.iter().zip(&other.segments[0].stems).take_while(|(a, b)| a == b).count();
        (self.annotations.is_empty() || other.annotations.is_empty()) && is_phrase(&stems[..length])
    }
}

/// Parses `Discworld, #4` or `Discworld Book 4`.
fn parse_annotation(text: &str) -> Option<Segment> {
    let (name, number) = text.split_once('#').unwrap_or((text, ""));
    let segment = Segment::new(name);
    let is_numbered = segment.is_numbered || !number.is_empty();
    (is_numbered && !segment.stems.is_empty()).then_some(segment)
}

/// A main title, a subtitle or a series name.
struct Segment {
    /// The stems of the words between a leading article and any numbering.
    stems: Vec<String>,
    is_numbered: bool,
}

impl Segment {
    fn new(text: &str) -> Self {
        let normalized_text = normalize_text(&text.replace("'s", "").replace("’s", ""));
        let words: Vec<&str> = strip_article(&normalized_text).split_whitespace().collect();
        // `(Book 2)` or `(Part 1)` names no series.
        let is_bare_number = words.len() == 2 && is_prefixed_number(&words);
        let length = if is_bare_number {
            0
        } else {
            (1..words.len()).find(|&index| is_numbering(&words[index..])).unwrap_or(words.len())
        };
        Self {
            stems: words[..length].iter().map(|word| to_stem(word).to_owned()).collect(),
            is_numbered: length < words.len(),
        }
    }

    /// Finds the name in `Harry Potter and the ...`, `Batman Returns` or `Bride of Frankenstein`.
    fn find_embedded_name(&self) -> Option<&[String]> {
        let is_one_of = |words: &[&str], stem: &str| words.iter().any(|word| to_stem(word) == stem);
        let stems = self.stems.as_slice();
        if let Some(length) = stems.windows(2).position(|pair| pair == ["and", "the"])
            && is_phrase(&stems[..length])
        {
            return Some(&stems[..length]);
        }
        match stems {
            [name @ .., last] if !name.is_empty() && is_one_of(SEQUEL_SUFFIXES, last) => Some(name),
            [first, of, name @ ..] if is_one_of(SEQUEL_PREFIXES, first) && of == "of" => {
                let article_count = name.iter().take_while(|stem| *stem == "the").count();
                Some(&name[article_count..]).filter(|name| !name.is_empty())
            }
            _ => None,
        }
    }
}

/// Removes a plural ending, and the `3` of `Alien³`.
fn to_stem(word: &str) -> &str {
    let stem = word.strip_suffix(['s', '3']).unwrap_or(word);
    if stem.len() > 2 && stem.ends_with(char::is_alphabetic) { stem } else { word }
}

/// Whether `words` starts with the number of a sequel.
fn is_numbering(words: &[&str]) -> bool {
    let is_small_number = words[0].parse().is_ok_and(|number: u8| number <= MAX_SEQUEL_NUMBER);
    is_small_number || ROMAN_NUMERALS.contains(&words[0]) || is_prefixed_number(words)
}

fn is_prefixed_number(words: &[&str]) -> bool {
    let [prefix, number, ..] = words else { return false };
    NUMBER_PREFIXES.contains(prefix)
        && (number.parse::<u32>().is_ok()
            || *number == "i"
            || ROMAN_NUMERALS.contains(number)
            || NUMBER_WORDS.contains(number))
}

fn is_phrase(stems: &[String]) -> bool {
    stems.iter().filter(|stem| !STOP_WORDS.contains(&stem.as_str())).count() >= MIN_PHRASE_WORDS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_sequels_and_annotated_books() {
        for (a, b) in [
            ("Rocky", "Rocky IV"),
            ("Alien", "Aliens"),
            ("Alien", "Alien³"),
            ("战狼", "战狼2"),
            ("Jurassic Park", "The Lost World: Jurassic Park"),
            ("Star Trek: First Contact", "Star Trek III: The Search for Spock"),
            ("Indiana Jones and the Last Crusade", "Indiana Jones and the Temple of Doom"),
            ("The Godfather", "The Godfather: Part II"),
            ("Batman Begins", "Batman Returns"),
            ("The Fly", "Return of the Fly"),
            ("Planet of the Apes", "Dawn of the Planet of the Apes"),
            ("Bridget Jones's Diary", "Bridget Jones: The Edge of Reason"),
            ("Mort (Discworld, #4; Death, #1)", "Reaper Man (Death #2)"),
            ("Dune", "Children of Dune (Dune, Book 3)"),
            ("Fables, Vol. 5: The Mean Seasons", "Fables, Vol. 18: Cubs in Toyland"),
        ] {
            assert!(is_same_series(a, b) && is_same_series(b, a), "{a}; {b}");
        }
    }

    #[test]
    fn common_words_and_subtitles_are_no_series() {
        for (a, b) in [
            ("Star Wars", "Star Trek"),
            ("Heat", "Body Heat"),
            ("活着", "或者"),
            ("Night of the Hunter", "Night of the Comet"),
            ("Apollo 13", "Apollo 18"),
            ("3:10 to Yuma", "3 Women"),
            ("Saw: The Final Chapter", "Puppet Master 5: The Final Chapter"),
            ("Twilight (Twilight, #1)", "Twilight (The Mediator, #6)"),
            ("Emma (Part 1)", "Ivanhoe (Part 2)"),
            ("", "!"),
        ] {
            assert!(!is_same_series(a, b) && !is_same_series(b, a), "{a}; {b}");
        }
    }
}
