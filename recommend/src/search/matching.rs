//! Comparing a query with one item's names: how well they match, and whether well enough to accept.

use guru_schema::text::ARTICLES;

use super::{
    names::{NameKind, NormalizedName, strip_leading_article},
    numbers::{NUMBER_PREFIXES, parse_number, unify_numbers},
    words::*,
};
use crate::normalize::equals_ignoring_spaces;

/// A larger number after a name is part of a title.
const MAX_SERIES_POSITION: usize = 10;

/// How well a title matches, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MatchQuality {
    Exact,
    ExactWithoutArticle,
    Alias,
    /// A Latin query that equals the transliteration of a non-Latin name.
    Romanized,
    /// The whole name, with a number spelt differently: `godfather 2`.
    Renumbered,
    /// The whole of a [`NameKind::Part`].
    Part,
    /// The whole title, at this edit distance.
    Mistyped(usize),
    /// The query is a prefix of the name.
    Prefix,
    /// Each query word is a prefix of a word of the name.
    Words,
    /// The query is a series and a number, and the item has that position in it by year.
    Position,
    /// Each query word is within one edit of a word of the name.
    MistypedWords,
    /// Another number in the same title, or a match that exists only after transliteration.
    Weak,
    /// A suggestion for a rejected query, not a search result: a name inside the query, or a
    /// homophone.
    Related,
}

impl MatchQuality {
    pub(super) fn is_exact(self) -> bool {
        self <= Self::Romanized
    }

    /// Whether the query is a whole title, so that no partial match can be meant.
    pub(super) fn is_complete(self) -> bool {
        self <= Self::Renumbered
    }

    /// Whether a match of this quality stays a candidate when the best match has `best_quality`. A
    /// complete match excludes all worse ones, and a typo excludes those at a greater edit distance.
    pub(super) fn competes_with(self, best_quality: Self) -> bool {
        if self == best_quality {
            return true;
        }
        if best_quality.is_complete() {
            // `oceans 11` is an alias of one film, and the title of its remake in digits.
            return (best_quality, self) == (Self::Alias, Self::Renumbered);
        }
        match self {
            Self::Mistyped(_) => !matches!(best_quality, Self::Mistyped(_)),
            Self::MistypedWords | Self::Weak | Self::Related => false,
            _ => true,
        }
    }

    /// Returns a sort key, lowest first, for an item with `rating_count` ratings. Within a tier, a
    /// worse match comes first only if it is many times as popular. A prefix outranks a typo,
    /// because the input is likely to be incomplete.
    pub(super) fn compute_rank(self, rating_count: i32) -> (u8, i64) {
        let (tier, likelihood) = match self {
            Self::Exact => (0, 4),
            Self::ExactWithoutArticle | Self::Alias | Self::Romanized | Self::Renumbered => (0, 1),
            Self::Part => (1, 16),
            Self::Prefix | Self::Position => (1, 2),
            Self::Words => (1, 1),
            Self::Mistyped(distance) => (2, 256 >> (2 * distance)),
            Self::MistypedWords => (2, 16),
            Self::Weak => (3, 1),
            Self::Related => (4, 1),
        };
        (tier, -likelihood * (i64::from(rating_count) + 1))
    }
}

/// One interpretation of the user's input.
pub(super) struct ParsedQuery {
    pub query: NormalizedName<'static>,
    year: Option<i32>,
    /// The best quality that this interpretation can have.
    best_quality: MatchQuality,
    /// The [mask](compute_character_mask) of the characters outside numbers and an article.
    required_characters: u128,
    /// How many of those a matching name may lack.
    max_missing_count: u32,
}

impl ParsedQuery {
    fn new(text: &str, year: Option<i32>, best_quality: MatchQuality) -> Self {
        let query = NormalizedName::new(text);
        let words = strip_leading_article(&query.text).split(' ');
        let word_typo_count = words.clone().filter(|word| word.chars().count() >= 4).count();
        let typo_count = get_max_typo_count(query.text.chars().count());
        let required_characters = words
            .filter(|word| parse_number(word).is_none())
            .fold(0, |mask, word| mask | compute_character_mask(word));
        let max_missing_count = typo_count.max(word_typo_count) as u32;
        Self { query, year, best_quality, required_characters, max_missing_count }
    }

    /// Returns every interpretation of `input`. A trailing number may be a year or part of the
    /// title, an article may follow a comma ("Matrix, The"), and a first part may have no number.
    pub(super) fn parse_all(input: &str) -> Vec<Self> {
        let mut queries = vec![Self::new(input, None, MatchQuality::Exact)];
        let mut text = queries[0].query.text.to_string();
        let mut year = None;
        if let Some((title, last_word)) = text.rsplit_once(' ')
            && let Ok(number @ 1000..=2999) = last_word.parse()
        {
            year = Some(number);
            text = title.into();
            queries.push(Self::new(&text, year, MatchQuality::Exact));
        }
        if let Some((title, last_word)) = text.rsplit_once(' ') {
            if input.contains(',') && ARTICLES.contains(&last_word) {
                queries.push(Self::new(&format!("{last_word} {title}"), year, MatchQuality::Exact));
            }
            let prefixed_title =
                title.rsplit_once(' ').filter(|(_, word)| NUMBER_PREFIXES.contains(word));
            if matches!(last_word, "1" | "i") || last_word == "one" && prefixed_title.is_some() {
                let title = prefixed_title.map_or(title, |(title, _)| title);
                queries.push(Self::new(title, year, MatchQuality::Renumbered));
            }
        }
        queries.retain(|parsed_query| !parsed_query.query.text.is_empty());
        queries
    }

    /// Splits a query such as `matrix 2` into a series, without its article, and a position from 1.
    pub(super) fn split_series_position(&self) -> Option<(&str, usize)> {
        let (series, last_word) = strip_leading_article(&self.query.text).rsplit_once(' ')?;
        let position = parse_number(last_word)
            .filter(|position| (1..=MAX_SERIES_POSITION).contains(position))?;
        match series.rsplit_once(' ') {
            Some((name, word)) if NUMBER_PREFIXES.contains(&word) => Some((name, position)),
            _ => Some((series, position)),
        }
    }

    pub(super) fn accepts_year(&self, year: Option<i32>) -> bool {
        self.year.is_none() || self.year == year
    }

    /// Returns the match with `name` if the query is the whole of it.
    pub(super) fn match_whole(
        &self,
        kind: NameKind,
        name: &NormalizedName,
    ) -> Option<MatchQuality> {
        let query = &*self.query.text;
        let bare_query = strip_leading_article(query);
        let bare_name = strip_leading_article(&name.text);
        let quality = if equals_ignoring_spaces(query, &name.text) {
            MatchQuality::Exact
        } else if [query, bare_query].iter().any(|text| equals_ignoring_spaces(text, bare_name)) {
            MatchQuality::ExactWithoutArticle
        } else if name.romanized.as_ref().is_some_and(|text| equals_ignoring_spaces(query, text)) {
            MatchQuality::Romanized
        } else if unify_numbers(bare_query) == unify_numbers(bare_name) {
            MatchQuality::Renumbered
        } else {
            return None;
        };
        let best_quality = match kind {
            NameKind::Title => MatchQuality::Exact,
            NameKind::Alias => MatchQuality::Alias,
            NameKind::Part => MatchQuality::Part,
        };
        Some(quality.max(best_quality).max(self.best_quality))
    }

    /// Returns the match with a title or an alias that the query is not the whole of. Only a Latin
    /// query can identify an item by transliteration: a non-Latin one names a specific word, of which
    /// the transliteration keeps only the sound.
    pub(super) fn match_partly(&self, name: &NormalizedName) -> Option<MatchQuality> {
        if self.best_quality != MatchQuality::Exact {
            return None;
        }
        let transliterated_match = match (&self.query.romanized, &name.romanized) {
            (None, Some(name)) => {
                self.match_text(name).map(|quality| quality.max(MatchQuality::Weak))
            }
            (Some(query), None) => {
                let is_match = equals_ignoring_spaces(query, strip_leading_article(&name.text));
                is_match.then_some(MatchQuality::Weak)
            }
            (Some(query), Some(name)) => {
                equals_ignoring_spaces(query, name).then_some(MatchQuality::Related)
            }
            (None, None) => None,
        };
        self.match_text(&name.text).into_iter().chain(transliterated_match).min()
    }

    fn match_text(&self, name: &str) -> Option<MatchQuality> {
        let query = &*self.query.text;
        // This bound rejects most names of a catalogue in a few nanoseconds each.
        let missing_characters = self.required_characters & !compute_character_mask(name);
        if missing_characters.count_ones() <= self.max_missing_count
            && let Some(quality) = match_approximately(query, name)
        {
            return Some(quality);
        }
        let is_related =
            name.len() < query.len() + 4 && contains_phrase(query, strip_leading_article(name));
        is_related.then_some(MatchQuality::Related)
    }

    /// Whether an inexact query is close enough to `name` to need no confirmation.
    pub(super) fn is_confident_match(&self, name: &NormalizedName) -> bool {
        let query = &*self.query.text;
        let bare_query = strip_leading_article(query);
        self.best_quality == MatchQuality::Exact
            && (is_typo(query, &name.text)
                || is_typo(bare_query, strip_leading_article(&name.text))
                || is_abbreviation(bare_query, &name.text)
                || name.romanized.as_ref().is_some_and(|romanized| is_typo(query, romanized)))
    }
}

fn match_approximately(query: &str, name: &str) -> Option<MatchQuality> {
    let bare_query = strip_leading_article(query);
    let bare_name = strip_leading_article(name);
    if starts_with_ignoring_spaces(bare_name, bare_query)
        || starts_with_ignoring_spaces(name, query)
    {
        return Some(MatchQuality::Prefix);
    }
    let mut distances = [compute_typo_distance(query, name), None];
    if bare_query != query || bare_name != name {
        distances[1] = compute_typo_distance(bare_query, bare_name);
    }
    let distance = distances.into_iter().flatten().min();
    if let Some(distance) = distance
        && has_same_numbers(query, name)
    {
        return Some(MatchQuality::Mistyped(distance));
    }
    let has_all_words = |is_match: fn(&str, &str) -> bool| {
        bare_query.split(' ').all(|word| name.split(' ').any(|other| is_match(word, other)))
    };
    // Most long titles have words that start with any two letters.
    let is_initials = query.contains(' ') && query.split(' ').all(|word| word.len() == 1);
    // Chinese, Japanese and Thai have no spaces between words.
    if !is_initials && has_all_words(is_word_prefix)
        || contains_ignoring_spaces(name, bare_query)
        || !query.is_ascii() && name.contains(query)
    {
        return Some(MatchQuality::Words);
    }
    if has_all_words(is_mistyped_word) {
        return Some(MatchQuality::MistypedWords);
    }
    distance.map(|_| MatchQuality::Weak)
}
