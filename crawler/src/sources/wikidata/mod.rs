//! Wikidata: finds a film's item by IMDb id or title, then fetches it and the labels it references.

mod entity;
mod lookup;
mod operations;
mod sparql;

use std::collections::HashSet;

use futures::future::LocalBoxFuture;
use guru_schema::tables::Page;

use self::{
    lookup::{
        build_id_key, find_best_entity, list_candidate_entities, list_lookup_keys,
        list_outlink_keys,
    },
    operations::{MAX_IDS_PER_SEARCH, OPERATIONS},
    sparql::MAX_IDS_PER_QUERY,
};
use super::common::{
    mediawiki::{MAX_BATCH_SIZE, fetch_entries, list_due_entries},
    wikimedia::{WIKIDATA, WIKIMEDIA_DEFAULTS, WIKIMEDIA_POLICY, classify_mediawiki_error},
};
use crate::{
    Result,
    http::AccessPolicy,
    resource::{ResourceKey, ResourceKind},
    source_api::{
        FetchResult, FetchTask, Frontier, ParseTask, ParsedItem, Source, SourceConfig,
        SourceDefaults,
    },
    state::CrawlState,
    target::CrawlTarget,
};

/// The estimated number of new labels per new film, typically of a director or a writer.
const LABELS_PER_FILM: usize = 1;
/// The maximum number of article titles that are looked up for a film without an id.
const SITELINKS_PER_FILM: usize = 3;

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: WIKIDATA,
    base_url: "https://www.wikidata.org",
    policy: AccessPolicy {
        body_classifier: Some(|response| {
            classify_mediawiki_error(guru_parsers::wikidata::parse, response)
        }),
        ..WIKIMEDIA_POLICY
    },
    parser: guru_parsers::wikidata::parse,
    sparql_url: Some("https://query.wikidata.org/sparql"),
    provides_synopses: false,
    ..WIKIMEDIA_DEFAULTS
};

pub struct Wikidata;

impl Source for Wikidata {
    fn defaults(&self) -> &SourceDefaults {
        &DEFAULTS
    }

    fn list_required_resources(
        &self,
        config: &SourceConfig,
        frontier: &Frontier,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        let state = frontier.get_state(config);
        let mut keys = self.list_record_resources(config, state, target);
        if let Some(entity_key) = keys.first() {
            // An item that was found despite its IMDb id is replaced if another gets that id.
            if state
                .get_identity(entity_key)
                .is_some_and(|identity| !target.matches(identity, true))
                && let Some(id_key) = build_id_key(target)
            {
                keys.extend(list_candidate_entities(state, &id_key));
                keys.push(id_key);
            }
            return keys;
        }
        // A lookup is required only after all the cheaper ones have failed to find the item.
        for lookup_key in list_lookup_keys(target) {
            let candidates = list_candidate_entities(state, &lookup_key);
            keys.extend(candidates.into_iter().filter(|key| *key != lookup_key));
            let is_id_lookup = lookup_key.kind == ResourceKind::ImdbIdSearch;
            keys.push(lookup_key);
            // An id whose lookup has failed is not known to be absent.
            let is_unfinished =
                |key| frontier.is_due(config, key) || (is_id_lookup && state.has_failed(key));
            if keys.iter().any(is_unfinished) {
                break;
            }
        }
        keys
    }

    fn list_record_resources(
        &self,
        _config: &SourceConfig,
        state: &CrawlState,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        let Some(entity_key) = find_best_entity(state, target) else { return Vec::new() };
        let label_keys = list_outlink_keys(state, &entity_key, ResourceKind::Label);
        [entity_key].into_iter().chain(label_keys).collect()
    }

    fn find_identity_resource(
        &self,
        state: &CrawlState,
        target: &CrawlTarget,
    ) -> Option<ResourceKey> {
        find_best_entity(state, target)
    }

    fn prefetch_resources<'a>(&'a self, task: FetchTask<'a>) -> LocalBoxFuture<'a, ()> {
        Box::pin(sparql::query_imdb_ids(task))
    }

    fn fetch_resources<'a>(&'a self, task: FetchTask<'a>) -> LocalBoxFuture<'a, FetchResult> {
        Box::pin(fetch_until_complete(task))
    }

    fn parse_pages<'p>(&self, task: &ParseTask, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>> {
        entity::parse_entity_pages(task, pages)
    }

    fn estimate_request_count(
        &self,
        config: &SourceConfig,
        due_keys: &HashSet<ResourceKey>,
        _unresolved_count: usize,
    ) -> usize {
        let count_keys = |kind| due_keys.iter().filter(|key| key.kind == kind).count();
        let imdb_id_count = count_keys(ResourceKind::ImdbIdSearch);
        let sitelink_count = count_keys(ResourceKind::Sitelink);
        let title_search_count = count_keys(ResourceKind::TitleSearch);
        let new_film_count = imdb_id_count + sitelink_count + title_search_count;
        let entity_count = count_keys(ResourceKind::Entity) + new_film_count;
        let label_count = count_keys(ResourceKind::Label) + new_film_count * LABELS_PER_FILM;
        let ids_per_request =
            if config.sparql_url.is_some() { MAX_IDS_PER_QUERY } else { MAX_IDS_PER_SEARCH };

        imdb_id_count.div_ceil(ids_per_request)
            + (SITELINKS_PER_FILM * sitelink_count).div_ceil(MAX_BATCH_SIZE)
            + title_search_count
            + entity_count.div_ceil(MAX_BATCH_SIZE)
            + label_count.div_ceil(MAX_BATCH_SIZE)
    }
}

/// Repeats the operations until no resource is due.
async fn fetch_until_complete(task: FetchTask<'_>) -> FetchResult {
    loop {
        let mut has_fetched = false;
        for (kind, operation) in OPERATIONS {
            // Labels are deferred until all items are found, so that their batches are full.
            if has_fetched && kind == ResourceKind::Label {
                continue;
            }
            let entries = list_due_entries(task, kind);
            has_fetched |= !entries.is_empty();
            fetch_entries(task, operation, &entries).await?;
        }
        if !has_fetched {
            return Ok(());
        }
    }
}
