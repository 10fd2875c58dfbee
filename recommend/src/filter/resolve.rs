//! Resolving a filter's text to the lake's values.

use std::ops::RangeInclusive;

use guru_lake::Result;
use guru_schema::{item_schema::ItemSchema, text::strip_article};

use super::{
    Condition, FilterScope, Polarity, Predicate, ValueIndexCache,
    suggest::{count_items_by_text, format_ambiguous_term, format_unknown_term},
    values::{IndexedValue, ValueIndex},
};
use crate::{
    normalize::{equals_ignoring_spaces, normalize_text},
    store::ItemReader,
};

/// A shared surname resolves to one person if their item count is this many times that of all the
/// others.
const MIN_DOMINANCE_RATIO: usize = 4;

/// Implements [`Recommender::resolve_condition`](crate::Recommender::resolve_condition).
pub(crate) fn resolve_condition(
    reader: ItemReader,
    value_indices: &ValueIndexCache,
    text: &str,
    scope: FilterScope,
    polarity: Polarity,
) -> Result<Result<Condition, String>> {
    let item_schema = reader.item_schema;

    // Fast path: a literal match of a common value does not need the whole `facts` table.
    if scope != FilterScope::AnyAttribute {
        let index = &ValueIndex::load_common(reader, scope)?;
        let resolver = Resolver { index, item_schema, scope, polarity };
        if let Ok(condition) = resolver.resolve_text(text)
            && condition.expansions.is_empty()
        {
            return Ok(Ok(condition));
        }
    }

    // Only an error needs every name, to suggest some.
    if !reader.cache.is_preloaded {
        let index = &ValueIndex::load_for_text(reader, scope, text)?;
        let resolver = Resolver { index, item_schema, scope, polarity };
        if let Ok(condition) = resolver.resolve_text(text) {
            return Ok(Ok(condition));
        }
    }

    let index = value_indices.load_index(reader, scope)?;
    let resolver = Resolver { index, item_schema, scope, polarity };
    Ok(resolver.resolve_text(text))
}

struct Resolver<'a> {
    index: &'a ValueIndex,
    item_schema: &'a ItemSchema,
    scope: FilterScope,
    polarity: Polarity,
}

impl<'a> Resolver<'a> {
    fn resolve_text(&self, text: &str) -> Result<Condition, String> {
        let mut condition =
            Condition { predicates: Vec::new(), polarity: self.polarity, expansions: Vec::new() };
        for term in self.split_terms(text) {
            let literal_matches = self.select_values(|value| equals_literally(&value.text, &term));
            if literal_matches.is_empty()
                && self.scope == FilterScope::AnyAttribute
                && let Some(years) = parse_years(&term)
            {
                let range = format!("years {} to {}", years.start(), years.end());
                condition.expansions.push((term, vec![range]));
                condition.predicates.push(Predicate::Years(years));
                continue;
            }
            let values = self.resolve_term(&term, literal_matches)?;
            condition.predicates.extend(values.iter().map(|value| value.predicate.clone()));
            if !values.iter().all(|value| equals_literally(&value.text, &term)) {
                let texts = count_items_by_text(&values).into_iter().map(|(text, _)| text.into());
                condition.expansions.push((term, texts.collect()));
            }
        }
        if condition.predicates.is_empty() {
            return Err(format!("`{text}` contains no value"));
        }
        Ok(condition)
    }

    /// Splits `text` at commas, except those inside a value such as `Martin Luther King, Jr.`.
    fn split_terms(&self, text: &str) -> Vec<String> {
        let parts: Vec<&str> =
            text.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
        let values_with_commas = self.select_values(|value| value.text.contains(','));
        let mut remaining_parts = &parts[..];
        let mut terms = Vec::new();
        while let Some(first_part) = remaining_parts.first() {
            let prefix = normalize_text(first_part);
            let count_matched_parts = |value: &&IndexedValue| {
                let part_count = value.text.split(',').count();
                let joined_parts = remaining_parts.get(..part_count)?.join(" ");
                equals_ignoring_spaces(&normalize_text(&joined_parts), &value.normalized)
                    .then_some(part_count)
            };
            let candidates =
                values_with_commas.iter().filter(|value| value.normalized.starts_with(&prefix));
            let part_count = candidates.filter_map(count_matched_parts).max().unwrap_or(1);
            terms.push(remaining_parts[..part_count].join(", "));
            remaining_parts = &remaining_parts[part_count..];
        }
        terms
    }

    /// An exclusion takes every plausible interpretation of `term`, so that none is violated. An
    /// inclusion takes the most literal one, and fails if that is not a single value.
    fn resolve_term(
        &self,
        term: &str,
        literal_matches: Vec<&'a IndexedValue>,
    ) -> Result<Vec<&'a IndexedValue>, String> {
        let normalized = normalize_text(term);
        let is_literal = !literal_matches.is_empty();
        let values = if is_literal { literal_matches } else { self.match_variants(&normalized) };
        let topics: Vec<&IndexedValue> = self
            .index
            .topics
            .iter()
            .filter(|topic| is_inflection(&topic.normalized, &normalized))
            .collect();
        // `king` is a topic, but `King` may also be Stephen King.
        let is_common_noun = !topics.is_empty() && !term.starts_with(char::is_uppercase);
        let is_single_name = !normalized.contains(' ') && values.iter().all(|value| value.is_name);
        let mut surnames = Vec::new();
        if !is_common_noun && (values.is_empty() || is_single_name) {
            surnames = self.select_values(|value| has_surname(value, &normalized));
        }
        if values.is_empty() && topics.is_empty() && surnames.is_empty() {
            if let Some(topic) = self.find_topic_by_synonym(&normalized) {
                return Ok(vec![topic]);
            }
            let fields = self.scope.list_fields(self.item_schema);
            return Err(format_unknown_term(term, self.index, self.scope, &fields));
        }
        if self.polarity == Polarity::Exclude {
            return Ok([values, topics, surnames].concat());
        }

        if is_literal {
            return Ok(values);
        }
        let is_literal_topic = topics.iter().any(|topic| topic.text == term);
        if is_literal_topic || values.is_empty() && surnames.is_empty() {
            return Ok(topics);
        }
        if count_items_by_text(&values).len() == 1 {
            return Ok(values);
        }
        if values.is_empty()
            && topics.is_empty()
            && let Some(name) = find_dominant_name(&surnames)
        {
            return Ok(self.select_values(|value| value.text == name));
        }
        Err(format_ambiguous_term(term, &[values, topics, surnames].concat()))
    }

    /// The topic for which the whole of `normalized` is a synonym: `espionage` for `spies`.
    fn find_topic_by_synonym(&self, normalized: &str) -> Option<&'a IndexedValue> {
        let (topic, word_count) = guru_text::find_leading_topic(normalized)?;
        let value = self.index.topics.iter().find(|value| value.text == topic.phrase)?;
        (word_count == normalized.split(' ').count()).then_some(value)
    }

    /// The field values that `normalized` names by another spelling, a category alias or a plural.
    fn match_variants(&self, normalized: &str) -> Vec<&'a IndexedValue> {
        if normalized.is_empty() {
            return Vec::new();
        }
        let spellings =
            self.select_values(|value| equals_ignoring_spaces(&value.normalized, normalized));
        if !spellings.is_empty() {
            return spellings;
        }
        let categories: Vec<&str> = self
            .item_schema
            .list_category_aliases()
            .iter()
            .filter(|(_, aliases)| {
                aliases.iter().any(|alias| equals_ignoring_spaces(alias, normalized))
            })
            .map(|(category, _)| *category)
            .collect();
        self.select_values(|value| {
            categories.iter().any(|category| category.eq_ignore_ascii_case(&value.text))
                || is_inflection(&value.normalized, normalized)
        })
    }

    fn select_values(&self, is_match: impl Fn(&IndexedValue) -> bool) -> Vec<&'a IndexedValue> {
        self.index.field_values.iter().filter(|value| is_match(value)).collect()
    }
}

fn equals_literally(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// Whether two normalized texts differ at most in a leading article and an English plural ending.
fn is_inflection(a: &str, b: &str) -> bool {
    const ENDINGS: [(&str, &str); 7] = [
        ("", ""),
        ("s", ""),
        ("es", ""),
        ("ies", "y"),
        ("ves", "f"),
        ("ves", "fe"),
        ("men", "man"),
    ];
    let is_plural = |plural: &str, singular: &str| {
        ENDINGS.iter().any(|(plural_ending, singular_ending)| {
            let stem = plural.strip_suffix(plural_ending).filter(|stem| stem.len() >= 2);
            stem.is_some() && stem == singular.strip_suffix(singular_ending)
        })
    };
    let a = strip_article(a);
    let b = strip_article(b);
    is_plural(a, b) || is_plural(b, a)
}

/// Whether `surname` is the last words of the name, with or without a suffix such as `Jr.`.
fn has_surname(value: &IndexedValue, surname: &str) -> bool {
    if !value.is_name || surname.is_empty() {
        return false;
    }
    ["", " jr", " sr", " ii", " iii"].iter().any(|suffix| {
        let given_names =
            value.normalized.strip_suffix(suffix).and_then(|name| name.strip_suffix(surname));
        given_names.is_some_and(|names| names.is_empty() || names.ends_with(' '))
    })
}

fn find_dominant_name<'a>(values: &[&'a IndexedValue]) -> Option<&'a str> {
    let counts = count_items_by_text(values);
    let (&(name, item_count), others) = counts.split_first()?;
    let other_count: usize = others.iter().map(|(_, count)| count).sum();
    (item_count >= MIN_DOMINANCE_RATIO * other_count).then_some(name)
}

/// Parses `1994`, `1990-1995`, `1990s`, `1990's` or `90s`. `20s` is ambiguous, and is not parsed.
fn parse_years(term: &str) -> Option<RangeInclusive<i32>> {
    let parse_year =
        |text: &str| text.trim().parse().ok().filter(|year| (1000..3000).contains(year));
    let term = term.to_lowercase().replace(['\'', '’'], "");
    if let Some(decade) = strip_article(&term).strip_suffix('s') {
        let start = match (decade.len(), decade.parse::<i32>().ok()?) {
            (2, start @ 0..20) => 2000 + start,
            (2, start @ 30..) => 1900 + start,
            _ => parse_year(decade)?,
        };
        return (start % 10 == 0).then_some(start..=start + 9);
    }
    let (start, end) = term.split_once(['-', '–']).unwrap_or((&term, &term));
    let years = parse_year(start)?..=parse_year(end)?;
    if years.is_empty() { None } else { Some(years) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn years_and_decades_are_parsed() {
        for term in ["1990s", "1990's", "'90s", "the 90S", "1990-1999"] {
            assert_eq!(parse_years(term), Some(1990..=1999), "{term}");
        }
        assert_eq!(parse_years("00s"), Some(2000..=2009));
        assert_eq!(parse_years("1994"), Some(1994..=1994));
        for term in ["20s", "1995s", "199", "1999-1990", "s", "PG-13"] {
            assert_eq!(parse_years(term), None, "{term}");
        }
    }

    #[test]
    fn plurals_match_their_singulars() {
        for (a, b) in [("a spy", "spies"), ("witches", "witch"), ("a thief", "thieves")] {
            assert!(is_inflection(a, b), "{a}");
        }
        assert!(!is_inflection("a boss", "a box"));
    }
}
