//! Resolving each item's external ids. The catalogue takes precedence over the input records, and
//! those over the crawl.

use guru_schema::tables::{CatalogueRow, Item, get_item_rows};
use rayon::prelude::*;

use super::{MergeInputs, item_records::get_source_priority};

/// Returns an `items` row for each row of `inputs.catalogue`, in the same order. `inputs` must be
/// sorted by item.
pub(super) fn build_items(inputs: &MergeInputs) -> Vec<Item> {
    let build_item = |row: &CatalogueRow| {
        let id_lists =
            [&inputs.given_ids, &inputs.found_ids].map(|ids| get_item_rows(ids, row.item_id));
        let find_id = |site: &str| {
            id_lists.iter().find_map(|ids| {
                let site_ids = ids.iter().filter(|id| id.site == site);
                let best_id =
                    site_ids.min_by_key(|id| (get_source_priority(&id.source), &id.id))?;
                Some(best_id.id.clone())
            })
        };
        Item {
            item_id: row.item_id,
            title: row.title.clone(),
            year: row.year,
            aliases: row.aliases.clone(),
            imdb_id: row.imdb_id.clone().or_else(|| find_id("imdb")),
            tmdb_id: row.tmdb_id.clone().or_else(|| find_id("tmdb")),
            wikidata_id: row.wikidata_id.clone().or_else(|| find_id("wikidata")),
            wikipedia_title: row.wikipedia_title.clone().or_else(|| find_id("wikipedia")),
            rottentomatoes_id: find_id("rottentomatoes"),
            tcm_id: find_id("tcm"),
            tvguide_id: find_id("tvguide"),
        }
    };
    inputs.catalogue.par_iter().map(build_item).collect()
}
