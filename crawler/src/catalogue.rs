//! Conversion of the catalogue to crawl targets.

use std::collections::{BTreeMap, HashMap};

use guru_schema::{
    ItemId,
    tables::{CatalogueRow, SiteId},
};

use crate::{
    discover::DISCOVERY_SOURCE,
    record::Identity,
    sources::{
        common::wikimedia::{WIKIDATA, WIKIPEDIA},
        should_replace_id,
    },
    target::CrawlTarget,
};

impl CrawlTarget {
    /// Returns the targets in descending order of rating count. `id_overrides` take precedence over
    /// the ids in `catalogue`.
    pub fn from_catalogue(
        catalogue: Vec<CatalogueRow>,
        id_overrides: Vec<SiteId>,
        get_rating_count: impl Fn(ItemId) -> i64,
    ) -> Vec<Self> {
        let mut overrides_by_item = group_ids_by_item(id_overrides);
        let mut targets = Vec::<Self>::new();
        let mut index_by_imdb_id = HashMap::new();
        for row in catalogue {
            let item_id = row.item_id;
            let mut identity = build_identity(row);
            identity.ids.extend(overrides_by_item.remove(&item_id).unwrap_or_default());

            let index = match identity.ids.get("imdb") {
                Some(imdb_id) => *index_by_imdb_id.entry(imdb_id.clone()).or_insert(targets.len()),
                None => targets.len(),
            };
            if index == targets.len() {
                targets.push(Self::default());
            }
            targets[index].items.push(item_id);
            targets[index].merge_identity(&identity, should_replace_id);
        }
        targets.sort_by_cached_key(|target| {
            -target.items.iter().map(|&item_id| get_rating_count(item_id)).sum::<i64>()
        });
        targets
    }

    /// Returns the target of one item.
    pub(crate) fn from_row(row: CatalogueRow) -> Self {
        let mut target = Self { items: vec![row.item_id], ..Self::default() };
        target.merge_identity(&build_identity(row), should_replace_id);
        target
    }
}

fn build_identity(row: CatalogueRow) -> Identity {
    let ids = [
        ("imdb", row.imdb_id),
        ("tmdb", row.tmdb_id),
        (WIKIDATA, row.wikidata_id),
        (WIKIPEDIA, row.wikipedia_title),
    ];
    Identity {
        titles: [row.title].into_iter().chain(row.aliases).collect(),
        year: row.year,
        ids: ids.into_iter().filter_map(|(site, id)| Some(parse_id(site.into(), id?))).collect(),
        ..Identity::default()
    }
}

/// Reduces `id` to the id in it if it is a URL of `site`.
fn parse_id(site: String, id: String) -> (String, String) {
    // Parsing is skipped for most ids, as there is one call per id of the catalogue.
    if id.contains(['/', '.'])
        && let Some((parsed_site, parsed_id)) = guru_parsers::parse_site_id(&id)
        && parsed_site == site
    {
        return (site, parsed_id);
    }
    (site, id)
}

/// Returns the first id of each item on each site. Those of the input files precede discovery's.
fn group_ids_by_item(mut rows: Vec<SiteId>) -> HashMap<ItemId, BTreeMap<String, String>> {
    rows.sort_by_key(|row| row.source == DISCOVERY_SOURCE);
    let mut ids_by_item = HashMap::<ItemId, BTreeMap<String, String>>::new();
    for SiteId { item_id, site, id, .. } in rows {
        let (site, id) = parse_id(site, id);
        ids_by_item.entry(item_id).or_default().entry(site).or_insert(id);
    }
    ids_by_item
}
