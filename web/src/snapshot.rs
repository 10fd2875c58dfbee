//! A snapshot loaded for serving: its recommender and the values cached with it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use axum::{
    body::Bytes,
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use guru_lake::{Lake, Manifest};
use guru_recommend::{Recommender, parse_id, ranker::Method};
use guru_schema::{
    ItemId,
    tables::{RECORD_SOURCES, Title},
};
use once_cell::sync::OnceCell;
use quick_cache::sync::Cache;
use serde::Serialize;

use crate::{
    family_index::FamilyIndex,
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    labelling::StratifiedSampler,
    lake_statistics::SnapshotStatistics,
};

/// The maximum length of a search query, in characters.
pub const MAX_QUERY_LENGTH: usize = 200;
/// The capacity of `similar_responses`. A response with ten items takes about 3 kB.
const MAX_CACHED_RESPONSES: usize = 16 * 1024;

pub struct LoadedSnapshot {
    pub recommender: Recommender,
    /// The names of the sources that have records in this snapshot.
    pub sources: BTreeSet<String>,
    /// JSON bodies of `/api/items/{item}/similar`, keyed by item id and result count.
    pub similar_responses: Cache<(ItemId, usize), Bytes>,
    sampler: OnceCell<StratifiedSampler>,
    family_index: OnceCell<FamilyIndex>,
    statistics: OnceCell<SnapshotStatistics>,
    /// Set once `recommender` has loaded its feature store.
    features_loaded: OnceCell<()>,
    /// Has a cell per method, which is set once `recommender` has built that method's scorer.
    scorers_loaded: BTreeMap<Method, OnceCell<()>>,
}

impl LoadedSnapshot {
    pub fn new(recommender: Recommender) -> guru_lake::Result<Self> {
        let source_rows = recommender.snapshot.read(RECORD_SOURCES)?;
        let methods = Method::list_all(&recommender.rationales);
        Ok(Self {
            recommender,
            sources: source_rows.into_iter().map(|row| row.source).collect(),
            similar_responses: Cache::new(MAX_CACHED_RESPONSES),
            sampler: OnceCell::new(),
            family_index: OnceCell::new(),
            statistics: OnceCell::new(),
            features_loaded: OnceCell::new(),
            scorers_loaded: methods.into_iter().map(|method| (method, OnceCell::new())).collect(),
        })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.recommender.snapshot.manifest
    }

    pub fn number(&self) -> u64 {
        self.manifest().snapshot
    }

    /// The item schema's word for one item, such as "film".
    pub fn noun(&self) -> &str {
        &self.recommender.item_schema.noun
    }

    /// What a user did with a liked item: "enjoyed", or a verb such as "watched" if the feedback is
    /// implicit.
    pub fn verb(&self) -> &str {
        self.recommender.item_schema.interaction_verb.as_deref().unwrap_or("enjoyed")
    }

    pub fn item_count(&self) -> usize {
        self.recommender.titles.as_slice().len()
    }

    pub fn contains_item(&self, item_id: ItemId) -> bool {
        self.recommender.titles.get(item_id).is_some()
    }

    /// Returns the title of `item_id`, or a 404 error if this snapshot has no such item.
    pub fn require_item(&self, item_id: ItemId) -> Result<&Title> {
        self.recommender.titles.get(item_id).ok_or_else(|| self.create_not_found_error(item_id))
    }

    /// Returns the item that has the key `reference`, or else that id, or a 404 error.
    pub fn resolve_item(&self, reference: &ItemReference) -> Result<ItemId> {
        let keys = &self.recommender.keys;
        let item_id = keys.resolve_reference(&reference.0);
        if item_id.is_none() && keys.as_rows().is_empty() {
            let noun = self.noun();
            return Err(HttpError::bad_request(format!(
                "This address is mistyped: the key of every {noun} is an integer, got {reference}."
            )));
        }
        item_id
            .filter(|&item_id| self.contains_item(item_id))
            .ok_or_else(|| self.create_not_found_error(reference))
    }

    /// Like [`Self::resolve_item`] for a page's URL. Pages link to each other by id, so an id takes
    /// precedence over a key that was added after the id had been assigned.
    pub fn resolve_linked_item(&self, reference: &ItemReference) -> Result<ItemId> {
        match parse_id(&reference.0) {
            Some(item_id) if self.contains_item(item_id) => Ok(item_id),
            _ => self.resolve_item(reference),
        }
    }

    pub fn resolve_items(&self, references: &[ItemReference]) -> Result<Vec<ItemId>> {
        references.iter().map(|reference| self.resolve_item(reference)).collect()
    }

    fn create_not_found_error(&self, item: impl Display) -> HttpError {
        HttpError::not_found(format!("Snapshot {} has no {} {item}.", self.number(), self.noun()))
    }

    /// Encodes `value` as JSON, with a key beside each item id.
    pub fn encode_json(&self, value: &impl Serialize) -> Result<Bytes> {
        let json = self.recommender.keys.annotate(value).and_then(|json| serde_json::to_vec(&json));
        json.map(Bytes::from).map_err(|error| HttpError::internal(&error))
    }

    /// Builds a response from [`Self::encode_json`].
    pub fn build_json_response(&self, value: &impl Serialize) -> Result<Response> {
        self.encode_json(value).map(wrap_json_body)
    }

    /// Returns up to `limit` matches for `query`, which is an item key or a partial title.
    pub fn search_items(&self, query: &str, limit: usize) -> Result<Vec<ItemId>> {
        if query.chars().count() > MAX_QUERY_LENGTH {
            let message = format!("Search for at most {MAX_QUERY_LENGTH} characters.");
            return Err(HttpError::bad_request(message));
        }
        let titles = self.recommender.search_items(query, limit)?;
        Ok(titles.iter().map(|title| title.item_id).collect())
    }

    /// Returns up to `limit` items, in descending order of rating count.
    pub fn list_popular_items(&self, limit: usize) -> Vec<ItemId> {
        let titles = &self.recommender.titles;
        let mut item_ids: Vec<ItemId> =
            titles.as_slice().iter().map(|title| title.item_id).collect();
        item_ids.sort_by_cached_key(|&item_id| Reverse(titles.rating_count(item_id)));
        item_ids.truncate(limit);
        item_ids
    }

    /// Loads the scorer of `method`, if lists need it. That reads whole tables, which `recommender`
    /// would do once per concurrent caller, so concurrent requests wait here for the first to finish.
    pub fn load_scorer(&self, method: Method) -> guru_lake::Result<()> {
        let recommender = &self.recommender;
        if !recommender.ranks_whole_catalogue(method) {
            return Ok(());
        }
        self.features_loaded.get_or_try_init(|| recommender.load_feature_store().map(|_| ()))?;
        if let Some(is_loaded) = self.scorers_loaded.get(&method) {
            is_loaded.get_or_try_init(|| recommender.load_scorer(method).map(|_| ()))?;
        }
        Ok(())
    }

    /// Loads the scorer that [`Recommender::find_similar`] needs for `method`. A method that looks
    /// up the neighbours in one graph needs none.
    pub fn prepare_method(&self, method: Method) -> guru_lake::Result<()> {
        if method.rationale().is_none() {
            self.load_scorer(method)?;
        }
        Ok(())
    }

    /// Returns the sampler of items to label, building it on first use. Errors are not cached.
    pub fn load_sampler(&self) -> guru_lake::Result<&StratifiedSampler> {
        self.sampler.get_or_try_init(|| StratifiedSampler::from_catalogue(&self.recommender))
    }

    /// Returns the index of families, building it on first use. Errors are not cached.
    pub fn load_family_index(&self) -> guru_lake::Result<&FamilyIndex> {
        self.family_index.get_or_try_init(|| FamilyIndex::load(&self.recommender))
    }

    /// Returns the snapshot's statistics, computing them on first use. Errors are not cached.
    pub fn load_statistics(&self, lake: &Lake) -> guru_lake::Result<&SnapshotStatistics> {
        self.statistics.get_or_try_init(|| SnapshotStatistics::compute(lake, &self.recommender))
    }
}

/// Builds a response whose body is the encoded JSON `body`.
pub fn wrap_json_body(body: Bytes) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}
