//! Error messages, with suggestions, for filter terms that do not resolve.

use std::{cmp::Reverse, collections::BTreeMap};

use guru_schema::text::strip_article;
use strsim::osa_distance;

use super::{
    FilterScope,
    values::{IndexedValue, ValueIndex},
};
use crate::normalize::normalize_text;

const MAX_SUGGESTIONS: usize = 8;
/// A field with at most this many values has them all listed.
const MAX_LISTED_VALUES: usize = 40;

/// Each distinct text with its item count summed over fields, the most frequent first.
pub(super) fn count_items_by_text<'a>(values: &[&'a IndexedValue]) -> Vec<(&'a str, usize)> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for value in values {
        *counts.entry(&value.text).or_default() += value.item_count;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, item_count)| Reverse(item_count));
    counts
}

pub(super) fn format_ambiguous_term(term: &str, values: &[&IndexedValue]) -> String {
    format!("`{term}` is ambiguous; use one of {}", format_values(values, MAX_SUGGESTIONS))
}

pub(super) fn format_unknown_term(
    term: &str,
    index: &ValueIndex,
    scope: FilterScope,
    fields: &[&str],
) -> String {
    let fields = fields.join(", ");
    let values: Vec<&IndexedValue> = index.field_values.iter().chain(&index.topics).collect();
    let error = match scope {
        FilterScope::AnyAttribute => format!("`{term}` is not among the lake's topics, {fields}"),
        _ => format!("`{term}` is not among the lake's {fields}"),
    };
    if values.is_empty() {
        return format!("{error}: no item has any");
    }
    if scope != FilterScope::AnyAttribute && values.len() <= MAX_LISTED_VALUES {
        return format!("{error}: {}", format_values(&values, MAX_LISTED_VALUES));
    }
    let nearest_values = find_nearest_values(&normalize_text(term), &values);
    if nearest_values.is_empty() {
        let examples = format_values(&values, MAX_SUGGESTIONS);
        return format!("{error}; the most frequent values are {examples}");
    }
    format!("{error}; did you mean {}?", format_values(&nearest_values, MAX_SUGGESTIONS))
}

fn format_values(values: &[&IndexedValue], limit: usize) -> String {
    let counts = count_items_by_text(values);
    let texts: Vec<String> =
        counts.iter().take(limit).map(|(text, _)| format!("`{text}`")).collect();
    texts.join(", ")
}

/// The values at the minimum distance from `term`, if that is small.
fn find_nearest_values<'a>(term: &str, values: &[&'a IndexedValue]) -> Vec<&'a IndexedValue> {
    let mut min_distance = (term.chars().count() / 3).clamp(1, 3);
    let mut nearest_values = Vec::new();
    for &value in values {
        let distance = compute_distance(term, strip_article(&value.normalized));
        if distance < min_distance {
            min_distance = distance;
            nearest_values.clear();
        }
        if distance == min_distance {
            nearest_values.push(value);
        }
    }
    nearest_values
}

/// The edit distance from `term` to `value` or to one of its words. Containing the other counts as
/// 1.
fn compute_distance(term: &str, value: &str) -> usize {
    let parts = value.split(' ').chain([value]);
    let distance = parts.map(|part| osa_distance(term, part)).min().unwrap_or(usize::MAX);
    let is_contained = term.len() >= 4 && value.contains(term)
        || term.split(' ').any(|word| word == value)
        || value.contains(' ') && term.contains(value);
    if is_contained { distance.min(1) } else { distance }
}
