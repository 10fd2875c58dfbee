//! Grouping the input rows by item, in order of source priority.

use foldhash::HashMap;
use guru_schema::{
    ItemId,
    tables::{CatalogueRow, GivenFact, Item, Record, get_item_rows},
};
use rayon::prelude::*;

use super::{CATALOGUE_SOURCE, MergeInputs};

/// The crawled sites in descending priority, by how closely their credits are edited.
const SITES: [&str; 8] =
    ["imdb", "omdb", "wikipedia", "tcm", "rottentomatoes", "tvguide", "tmdb", "wikidata"];

/// All input rows about one item, sorted by [`get_source_priority`].
pub(super) struct ItemRecords<'a> {
    pub(super) catalogue_row: &'a CatalogueRow,
    pub(super) records: Vec<&'a Record>,
    /// The values of the schema's custom fields.
    pub(super) custom_facts: Vec<&'a GivenFact>,
    /// The records that were removed from `records` because they describe another item.
    pub(super) misattributed_records: Vec<&'a Record>,
    /// Synopses and outlines in `records` that describe another item.
    pub(super) misattributed_texts: Vec<&'a str>,
}

impl<'a> ItemRecords<'a> {
    /// Yields `(source, genre labels)` for the catalogue and for each record.
    pub(super) fn iter_genre_lists(&self) -> impl Iterator<Item = (&'a str, &'a Vec<String>)> {
        let record_lists = self.records.iter().map(|record| (&*record.source, &record.genres));
        [(CATALOGUE_SOURCE, &self.catalogue_row.genres)].into_iter().chain(record_lists)
    }
}

/// Returns a sort key that orders the catalogue first, then user-defined sources, then [`SITES`].
pub(super) fn get_source_priority(source: &str) -> (usize, &str) {
    let rank = match SITES.iter().position(|&site| site == source) {
        Some(index) => index + 2,
        None if source == CATALOGUE_SOURCE => 0,
        None => 1,
    };
    (rank, source)
}

/// Returns the rows about each of `items`, which is parallel to `inputs.catalogue`. `inputs`
/// must be sorted by item.
///
/// Items with the same IMDb id are crawled once, so each item also gets its duplicates' records
/// from the sources that it lacks.
pub(super) fn group_records<'a>(inputs: &'a MergeInputs, items: &[Item]) -> Vec<ItemRecords<'a>> {
    let duplicates_by_imdb_id = find_duplicate_items(items);
    let iter_records = |item_id: ItemId| get_item_rows(&inputs.records, item_id).iter();

    let build_group = |(catalogue_row, item): (&'a CatalogueRow, &Item)| {
        let mut records: Vec<&Record> = iter_records(item.item_id).collect();
        for &duplicate_id in duplicates_by_imdb_id
            .get(item.imdb_id.as_deref().unwrap_or_default())
            .into_iter()
            .flatten()
        {
            let missing_records: Vec<_> = iter_records(duplicate_id)
                .filter(|other| records.iter().all(|record| record.source != other.source))
                .collect();
            records.extend(missing_records);
        }
        records
            .sort_by_key(|&record| (get_source_priority(&record.source), get_content_key(record)));

        let mut custom_facts = Vec::from_iter(get_item_rows(&inputs.given_facts, item.item_id));
        custom_facts.sort_by_key(|&fact| get_source_priority(&fact.source));
        ItemRecords {
            catalogue_row,
            records,
            custom_facts,
            misattributed_records: Vec::new(),
            misattributed_texts: Vec::new(),
        }
    };
    inputs.catalogue.par_iter().zip(items).map(build_group).collect()
}

/// Returns a tie-break key, since an input record and a crawled one may share a source and a URL.
fn get_content_key(record: &Record) -> impl Ord {
    let Record { url, synopsis, outline, mpaa, awards, licence, .. } = record;
    let Record { genres, directors, writers, stars, countries, languages, keywords, .. } = record;
    (
        record.year,
        [url, synopsis, outline, mpaa, awards, licence],
        [genres, directors, writers, stars, countries, languages, keywords],
    )
}

/// Returns the sorted ids of the items that have each IMDb id, if there are several.
fn find_duplicate_items(items: &[Item]) -> HashMap<&str, Vec<ItemId>> {
    let mut pairs: Vec<_> =
        items.iter().filter_map(|item| Some((item.imdb_id.as_deref()?, item.item_id))).collect();
    pairs.par_sort();
    let groups = pairs.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
    groups.map(|group| (group[0].0, group.iter().map(|pair| pair.1).collect())).collect()
}
