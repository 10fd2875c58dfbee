//! Removing records and plots that describe another work with the same title.
//!
//! A record is removed only if its credits or its year belong to another work. If only its plot
//! does, its other fields are kept. A remake may share its original's plot, so a plot that the
//! item's other sources do not contradict is kept, and an audit reports it.

use foldhash::{HashMap, HashSet};
use guru_schema::{tables::Record, text::fold_text};
use rayon::prelude::*;

use super::{
    ItemRecords, compute_match_key,
    tokenize::{WordHash, hash_content_words},
};
use crate::hash::hash_text;

/// The maximum difference between the years that sources give for the same work.
const MAX_YEAR_DIFFERENCE: u32 = 5;
/// The maximum [`measure_overlap`] of two unrelated plots.
const MAX_UNRELATED_OVERLAP: f32 = 0.15;

/// Among the items that share a plot, the one whose other plots overlap with it most.
struct PlotOwner<'d, 'a> {
    item: &'d ItemRecords<'a>,
    overlap: f32,
}

type PlotOwners<'d, 'a> = HashMap<&'a str, PlotOwner<'d, 'a>>;

/// The result of [`select_records`] for one item.
#[derive(Default)]
struct Selection<'a> {
    records: Vec<&'a Record>,
    misattributed_records: Vec<&'a Record>,
    misattributed_texts: Vec<&'a str>,
}

/// Removes other works' records from `items`, and sets each item's `misattributed_texts`.
pub(super) fn remove_misattributed_data(items: &mut [ItemRecords]) {
    let selections: Vec<Selection> = {
        let owners = find_plot_owners(items);
        items.par_iter().map(|item| select_records(item, &owners)).collect()
    };
    let mut record_count = 0;
    let mut text_count = 0;
    for (item, selection) in items.iter_mut().zip(selections) {
        let removed_count = selection.misattributed_records.len();
        if removed_count > 0 || !selection.misattributed_texts.is_empty() {
            tracing::debug!(
                "removed data about another work with the same title from item {}",
                item.catalogue_row.item_id
            );
        }
        record_count += removed_count;
        text_count += selection.misattributed_texts.len();
        item.records = selection.records;
        item.misattributed_records = selection.misattributed_records;
        item.misattributed_texts = selection.misattributed_texts;
    }
    if record_count + text_count > 0 {
        tracing::info!(
            "skipped {record_count} records and {text_count} plots that describe another work \
             with the same title"
        );
    }
}

/// Finds the owner of each plot that occurs under several items and matches at least one of them.
fn find_plot_owners<'d, 'a>(items: &'d [ItemRecords<'a>]) -> PlotOwners<'d, 'a> {
    let mut occurrences: Vec<(i64, &ItemRecords, &Record)> = items
        .par_iter()
        .flat_map_iter(|item| {
            let records = item.records.iter();
            records.filter_map(move |&record| {
                Some((hash_text(record.synopsis.as_ref()?), item, record))
            })
        })
        .collect();
    occurrences.par_sort_by_key(|&(digest, ..)| digest);

    let mut owners = PlotOwners::default();
    for occurrences in occurrences.chunk_by(|a, b| a.0 == b.0 && a.2.synopsis == b.2.synopsis) {
        let (_, first_item, first_record) = occurrences[0];
        if occurrences.iter().all(|&(_, item, _)| std::ptr::eq(item, first_item)) {
            continue;
        }
        let plot = first_record.synopsis.as_deref().unwrap_or_default();
        let candidates = occurrences.iter().filter_map(|&(_, item, record)| {
            Some(PlotOwner {
                item,
                overlap: measure_overlap_with_item(plot, &record.source, item)?,
            })
        });
        let owner = candidates.max_by(|a, b| a.overlap.total_cmp(&b.overlap));
        if let Some(owner) = owner.filter(|owner| owner.overlap > MAX_UNRELATED_OVERLAP) {
            owners.insert(plot, owner);
        }
    }
    owners
}

fn select_records<'a>(item: &ItemRecords<'a>, owners: &PlotOwners) -> Selection<'a> {
    let conflicting_indices = find_conflicting_credits(&item.records);
    let mut selection = Selection::default();
    for (index, &record) in item.records.iter().enumerate() {
        let plot = record.synopsis.as_deref();
        let owner = plot.and_then(|plot| owners.get(plot));
        let is_suspect = conflicting_indices.contains(&index) || has_conflicting_year(record, item);
        if !is_suspect && owner.is_none() {
            selection.records.push(record);
            continue;
        }
        let overlap = plot.and_then(|plot| measure_overlap_with_item(plot, &record.source, item));
        if overlap.is_some_and(|overlap| overlap > MAX_UNRELATED_OVERLAP) {
            selection.records.push(record);
            continue;
        }
        let owner =
            owner.filter(|owner| overlap.is_some_and(|overlap| overlap < owner.overlap / 2.0));
        let is_about_owner = owner.is_some_and(|owner| is_record_about_owner(record, item, owner));
        let is_confirmed = item
            .records
            .iter()
            .any(|other| other.source != record.source && shares_credits(record, other));
        if !is_confirmed && (is_suspect || is_about_owner) {
            selection.misattributed_records.push(record);
            continue;
        }
        selection.records.push(record);
        // A record whose credits match both items is one part of a series, which may share a plot.
        if let Some(owner) = owner
            && !is_about_owner
        {
            selection.misattributed_texts.extend(plot);
            selection.misattributed_texts.extend(find_misattributed_outline(record, item, owner));
        }
    }
    selection
}

/// Whether the other fields of a `record` that has `owner`'s plot are `owner`'s too.
fn is_record_about_owner(record: &Record, item: &ItemRecords, owner: &PlotOwner) -> bool {
    let owner_records = &owner.item.records;
    if owner_records.iter().any(|other| shares_credits(record, other)) {
        return true;
    }
    if !record.directors.is_empty() || !record.stars.is_empty() {
        return false;
    }
    if let Some(year) = record.year {
        let has_matching_year = |item: &ItemRecords| {
            item.catalogue_row.year.is_some_and(|catalogue_year| catalogue_year.abs_diff(year) <= 1)
        };
        return has_matching_year(owner.item) && !has_matching_year(item);
    }
    owner_records.iter().any(|other| {
        other.synopsis == record.synopsis
            && other.genres == record.genres
            && other.keywords == record.keywords
            && other.mpaa == record.mpaa
            && other.awards == record.awards
    })
}

/// Whether two records name one director or, if either names none, half the shorter cast.
fn shares_credits(a: &Record, b: &Record) -> bool {
    if !a.directors.is_empty() && !b.directors.is_empty() {
        return count_shared_names(&a.directors, &b.directors) > 0;
    }
    let shared_count = count_shared_names(&a.stars, &b.stars);
    shared_count > 0 && 2 * shared_count >= a.stars.len().min(b.stars.len())
}

fn count_shared_names(a: &[String], b: &[String]) -> usize {
    let names: HashSet<String> = a.iter().map(|name| compute_match_key(name)).collect();
    b.iter().filter(|name| names.contains(&compute_match_key(name))).count()
}

/// Returns the outline of a `record` that has `owner`'s plot, if it too overlaps more with `owner`.
fn find_misattributed_outline<'a>(
    record: &'a Record,
    item: &ItemRecords,
    owner: &PlotOwner,
) -> Option<&'a str> {
    let outline = record.outline.as_deref()?;
    let owner_texts = owner.item.records.iter().flat_map(|other| [&other.synopsis, &other.outline]);
    let owner_overlap = measure_overlap(outline, owner_texts.flatten())?;
    let overlap = measure_overlap_with_item(outline, &record.source, item).unwrap_or(0.0);
    (owner_overlap > overlap.max(MAX_UNRELATED_OVERLAP)).then_some(outline)
}

/// Returns the overlap of `text` with the item's plots from sources other than `source`.
fn measure_overlap_with_item(text: &str, source: &str, item: &ItemRecords) -> Option<f32> {
    let others = item.records.iter().filter(|other| other.source != source);
    measure_overlap(text, others.filter_map(|other| other.synopsis.as_ref()))
}

/// Returns the overlap coefficient of the content words, or `None` if either side has none.
fn measure_overlap<'t>(text: &str, others: impl Iterator<Item = &'t String>) -> Option<f32> {
    let other_words: HashSet<WordHash> =
        others.flat_map(|other| hash_content_words(other)).collect();
    let words: HashSet<WordHash> = hash_content_words(text).collect();
    let min_count = words.len().min(other_words.len());
    if min_count == 0 {
        return None;
    }
    Some(words.intersection(&other_words).count() as f32 / min_count as f32)
}

/// Whether a record's year is far from one on which the catalogue and another source agree.
fn has_conflicting_year(record: &Record, item: &ItemRecords) -> bool {
    let get_year_difference =
        |record: &Record| Some(record.year?.abs_diff(item.catalogue_row.year?));
    get_year_difference(record).is_some_and(|difference| difference > MAX_YEAR_DIFFERENCE)
        && item
            .records
            .iter()
            .any(|other| get_year_difference(other).is_some_and(|difference| difference <= 1))
}

/// Returns the indices of the `records` that have a director but share no person with any other
/// record, provided that at least two records with a director do share one with another record.
fn find_conflicting_credits(records: &[&Record]) -> Vec<usize> {
    let indices: Vec<usize> =
        (0..records.len()).filter(|&index| !records[index].directors.is_empty()).collect();
    if indices.len() < 3
        || indices.iter().all(|&index| records[index].directors == records[indices[0]].directors)
    {
        return Vec::new();
    }

    let name_keys: Vec<_> = records.iter().map(|record| collect_name_keys(record)).collect();
    let is_isolated = |&index: &usize| {
        (0..records.len())
            .all(|other| other == index || name_keys[index].is_disjoint(&name_keys[other]))
    };
    let (isolated_indices, agreeing_indices): (Vec<_>, Vec<_>) =
        indices.into_iter().partition(is_isolated);
    if agreeing_indices.len() >= 2 { isolated_indices } else { Vec::new() }
}

/// Returns the longest word of each credited name, since sources differ in initials and word order.
fn collect_name_keys(record: &Record) -> HashSet<String> {
    let names = record.directors.iter().chain(&record.writers).chain(&record.stars);
    let longest_words = names.filter_map(|name| {
        fold_text(name).split(' ').max_by_key(|word| (word.len(), *word)).map(String::from)
    });
    longest_words.collect()
}
