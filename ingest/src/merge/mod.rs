//! Merging the catalogue and the records of all sources into one set of rows per item.

mod clean;
mod facts;
mod genres;
mod ids;
mod item_records;
mod locale_names;
mod omissions;
mod orthography;
mod people;
mod shingles;
mod spelling;
mod synopses;
#[cfg(test)]
mod tests;
mod title_collisions;
mod tokenize;
mod variants;
mod vocabulary;
mod voting;

use guru_schema::{
    ItemKeyed,
    item_schema::ItemSchema,
    tables::{
        CatalogueRow, Fact, GivenFact, Item, MergeLink, Omission, Provenance, Record, SiteId,
        SourceGenre, Spelling, Synopsis,
    },
};
use rayon::prelude::*;

pub(crate) use self::orthography::compute_match_key;
use self::{item_records::ItemRecords, omissions::Placeholders, vocabulary::Vocabulary};
use crate::hash::hash_text;

/// The source name of values that come from the catalogue itself.
pub const CATALOGUE_SOURCE: &str = "catalogue";

/// The number of items whose rows are appended to the output at a time.
const BATCH_SIZE: usize = 4096;

/// The fields of `facts` that have a dedicated column in `records`.
pub(crate) const FILM_FIELDS: [&str; 9] = [
    "year",
    "mpaa",
    "genres",
    "directors",
    "writers",
    "stars",
    "countries",
    "languages",
    "keywords",
];

/// The input tables of [`merge_records`].
#[derive(Debug, Default)]
pub struct MergeInputs {
    /// The rows of `catalogue`.
    pub catalogue: Vec<CatalogueRow>,
    /// The records from input files and from the crawl.
    pub records: Vec<Record>,
    /// The rows of `given_facts`: values of custom fields.
    pub given_facts: Vec<GivenFact>,
    /// The rows of `given_ids`: external ids from input files, which take precedence over the
    /// crawl's.
    pub given_ids: Vec<SiteId>,
    /// The rows of `found_ids`: external ids from the crawl.
    pub found_ids: Vec<SiteId>,
}

impl MergeInputs {
    /// Removes the rows whose source matches `is_excluded`, and returns whether there were any.
    /// If [`CATALOGUE_SOURCE`] matches, the catalogue's rows keep only their ids.
    pub fn remove_sources(&mut self, is_excluded: impl Fn(&str) -> bool) -> bool {
        let row_count = self.count_source_rows();
        self.records.retain(|record| !is_excluded(&record.source));
        self.given_facts.retain(|fact| !is_excluded(&fact.source));
        self.given_ids.retain(|id| !is_excluded(&id.source));
        self.found_ids.retain(|id| !is_excluded(&id.source));
        if !is_excluded(CATALOGUE_SOURCE) {
            return self.count_source_rows() < row_count;
        }
        for catalogue_row in &mut self.catalogue {
            catalogue_row.title.clear();
            catalogue_row.aliases.clear();
            catalogue_row.genres.clear();
            catalogue_row.year = None;
        }
        true
    }

    /// The sorts are stable.
    fn sort_by_item(&mut self) {
        fn sort_rows<R: ItemKeyed>(rows: &mut [R]) {
            if !rows.is_sorted_by_key(R::item) {
                rows.sort_by_cached_key(R::item);
            }
        }
        sort_rows(&mut self.catalogue);
        sort_rows(&mut self.records);
        sort_rows(&mut self.given_facts);
        sort_rows(&mut self.given_ids);
        sort_rows(&mut self.found_ids);
    }

    fn count_source_rows(&self) -> usize {
        self.records.len() + self.given_facts.len() + self.given_ids.len() + self.found_ids.len()
    }
}

/// The lake-wide decisions that later incremental merges must keep. Each table is sorted by key.
#[derive(Debug, Default, PartialEq)]
pub struct CanonicalValues {
    /// The canonical values of each spelling.
    pub spellings: Vec<Spelling>,
    /// The genres that each source uses.
    pub source_genres: Vec<SourceGenre>,
}

/// The output tables of [`merge_records`], each sorted by item.
#[derive(Debug, Default, PartialEq)]
pub struct MergeOutput {
    /// One row per catalogue row.
    pub items: Vec<Item>,
    /// The deduplicated synopses.
    pub synopses: Vec<Synopsis>,
    /// The merged fields, one row per item.
    pub provenance: Vec<Provenance>,
    /// The merged fields, one row per value, with its sources.
    pub facts: Vec<Fact>,
    /// The records and texts that were left out, and the records without a text.
    pub omissions: Vec<Omission>,
    /// Digests of each item's IMDb id and plots. Items that share a digest must be merged together.
    pub ties: Vec<MergeLink>,
    /// The canonical values that this merge added.
    pub canonical_values: CanonicalValues,
}

/// Merges `inputs`, keeping the `stored_values` of previous merges. The result depends neither on
/// row order nor on fetch times.
pub fn merge_records(
    inputs: MergeInputs,
    schema: &ItemSchema,
    stored_values: &CanonicalValues,
) -> MergeOutput {
    merge_in_batches(inputs, schema, stored_values, &mut |_| {})
}

/// Like [`merge_records`], but calls `on_batch` whenever it has appended the rows of some items to
/// the output. `on_batch` may remove `synopses`, `provenance` and `facts` rows.
pub fn merge_in_batches(
    mut inputs: MergeInputs,
    schema: &ItemSchema,
    stored_values: &CanonicalValues,
    on_batch: &mut dyn FnMut(&mut MergeOutput),
) -> MergeOutput {
    inputs.sort_by_item();
    let placeholders: Vec<_> =
        inputs.records.par_iter_mut().flat_map_iter(clean::clean_record).collect();
    let placeholders = Placeholders::from_iter(placeholders);
    let mut items = ids::build_items(&inputs);
    let mut item_records = item_records::group_records(&inputs, &items);
    let ties = item_records
        .par_iter()
        .zip(&items)
        .flat_map_iter(|(records, item)| build_ties(item, records))
        .collect();
    title_collisions::remove_misattributed_data(&mut item_records);

    let vocabulary = Vocabulary::build(&item_records, schema, stored_values);
    let merge_item = |(records, item): (&ItemRecords, &mut Item)| {
        let (provenance, facts) = facts::merge_facts(records, schema, &vocabulary);
        item.year = provenance.year;
        let (synopses, text_omissions) = synopses::merge_synopses(records);
        let omissions =
            omissions::list_omissions(records, &placeholders, &synopses, text_omissions);
        (provenance, facts, synopses, omissions)
    };
    let mut output = MergeOutput { ties, ..MergeOutput::default() };
    for (records, items) in item_records.chunks(BATCH_SIZE).zip(items.chunks_mut(BATCH_SIZE)) {
        let item_rows: Vec<_> = records.par_iter().zip(items).map(merge_item).collect();
        for (provenance, facts, synopses, omissions) in item_rows {
            output.provenance.push(provenance);
            output.facts.extend(facts);
            output.synopses.extend(synopses);
            output.omissions.extend(omissions);
        }
        on_batch(&mut output);
    }
    let canonical_values = vocabulary.into_new_values(stored_values);
    item_records.into_par_iter().for_each(drop);
    inputs.records.into_par_iter().for_each(drop);
    MergeOutput { items, canonical_values, ..output }
}

/// Hashes the item's IMDb id, which links duplicate items, and its plots, which link items with a
/// title collision.
fn build_ties(item: &Item, item_records: &ItemRecords) -> Vec<MergeLink> {
    let plots = item_records.records.iter().filter_map(|record| record.synopsis.as_ref());
    let mut digests: Vec<_> =
        item.imdb_id.iter().chain(plots).map(|text| hash_text(text)).collect();
    digests.sort_unstable();
    digests.dedup();
    digests.into_iter().map(|digest| MergeLink { item_id: item.item_id, digest }).collect()
}
