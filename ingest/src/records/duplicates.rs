//! Merging several rows about one item from one source.

use guru_schema::{ItemKeyed, tables::Record};
use rayon::prelude::*;

/// Sorts `rows`, and calls `merge(first_row, duplicate)` before removing each duplicate key.
pub(super) fn sort_and_deduplicate<R: ItemKeyed>(
    rows: &mut Vec<R>,
    merge: impl Fn(&mut R, &mut R),
) {
    // Rows are costly to move, and files often have them in order of item.
    if rows.is_sorted_by_key(R::item) {
        rows.par_chunk_by_mut(|a, b| a.item() == b.item())
            .for_each(|rows| rows.sort_by(R::compare));
    } else {
        rows.par_sort_by(R::compare);
    }
    rows.dedup_by(|row, first_row| {
        let is_duplicate = first_row.compare(row).is_eq();
        if is_duplicate {
            merge(first_row, row);
        }
        is_duplicate
    });
}

/// Moves the values of `duplicate`, a later record with the same source and URL, into `record`.
pub(super) fn merge_duplicate_record(record: &mut Record, duplicate: &mut Record) {
    if let Some(text) = &mut record.synopsis
        && let Some(other_text) = &duplicate.synopsis
        && text != other_text
    {
        *text = format!("{text}\n\n{other_text}");
    }
    fill_if_missing(&mut record.synopsis, &mut duplicate.synopsis);
    fill_if_missing(&mut record.year, &mut duplicate.year);
    fill_if_missing(&mut record.licence, &mut duplicate.licence);
    fill_if_missing(&mut record.title, &mut duplicate.title);
    fill_if_missing(&mut record.outline, &mut duplicate.outline);
    fill_if_missing(&mut record.mpaa, &mut duplicate.mpaa);
    fill_if_missing(&mut record.awards, &mut duplicate.awards);

    append_missing(&mut record.genres, &mut duplicate.genres);
    append_missing(&mut record.directors, &mut duplicate.directors);
    append_missing(&mut record.writers, &mut duplicate.writers);
    append_missing(&mut record.stars, &mut duplicate.stars);
    append_missing(&mut record.countries, &mut duplicate.countries);
    append_missing(&mut record.languages, &mut duplicate.languages);
    append_missing(&mut record.keywords, &mut duplicate.keywords);
}

fn fill_if_missing<T>(target: &mut Option<T>, source: &mut Option<T>) {
    if target.is_none() {
        *target = source.take();
    }
}

fn append_missing(target: &mut Vec<String>, source: &mut Vec<String>) {
    source.retain(|value| !target.contains(value));
    target.append(source);
}
