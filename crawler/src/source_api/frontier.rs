//! The crawl frontier: the state of all enabled sources, and the resources that are due.

use std::collections::{BTreeMap, BTreeSet};

use guru_schema::{
    TimestampMicros,
    tables::{Outcome, Page},
    text::to_title_key,
};

use super::{Source, SourceConfig};
use crate::{
    record::{FetchRecord, HostBackoff},
    resource::{ResourceKey, ResourceKind},
    state::{CrawlState, StoredResponse},
    target::{CrawlTarget, IdReplacementRule},
};

/// A source that a pipeline lists, with its configuration.
#[derive(Clone)]
pub struct EnabledSource {
    pub implementation: &'static dyn Source,
    pub config: SourceConfig,
}

impl EnabledSource {
    pub fn name(&self) -> &str {
        self.config.name()
    }

    pub fn is_identity_provider(&self) -> bool {
        self.implementation.defaults().is_identity_provider
    }
}

pub struct Frontier {
    states_by_source: BTreeMap<String, CrawlState>,
    /// The enabled identity providers, in registry order.
    identity_providers: Vec<&'static dyn Source>,
    aborted_sources: BTreeSet<String>,
    should_replace_id: IdReplacementRule,
    run_started_at: TimestampMicros,
}

impl Frontier {
    /// `states` has one element for each of `sources`.
    pub fn new(
        sources: &[EnabledSource],
        mut states: Vec<CrawlState>,
        should_replace_id: IdReplacementRule,
    ) -> Self {
        for (source, state) in sources.iter().zip(&mut states) {
            state.confirm_period = source.config.confirm_period;
        }
        let names = sources.iter().map(|source| source.name().to_owned());
        let providers = sources.iter().filter(|source| source.is_identity_provider());
        Self {
            states_by_source: names.zip(states).collect(),
            identity_providers: providers.map(|source| source.implementation).collect(),
            aborted_sources: BTreeSet::new(),
            should_replace_id,
            run_started_at: TimestampMicros::now(),
        }
    }

    pub fn get_state(&self, config: &SourceConfig) -> &CrawlState {
        &self.states_by_source[config.name()]
    }

    pub fn apply_record(&mut self, config: &SourceConfig, record: FetchRecord) {
        self.states_by_source.entry(config.name().into()).or_default().apply_record(record);
    }

    pub fn mark_aborted(&mut self, source_name: &str) {
        self.aborted_sources.insert(source_name.into());
    }

    pub fn mark_available(&mut self, source_name: &str) {
        self.aborted_sources.remove(source_name);
    }

    /// Whether a source is enabled and has not been marked as aborted in this run.
    pub fn is_available(&self, source_name: &str) -> bool {
        self.states_by_source.contains_key(source_name)
            && !self.aborted_sources.contains(source_name)
    }

    /// The latest-expiring backoff that applies to the host of `config`, from any source's records.
    pub fn find_backoff(&self, config: &SourceConfig) -> Option<&HostBackoff> {
        let origin = config.site.origin();
        let shares_rate_limit = config.site.policy.shares_rate_limit;
        self.states_by_source
            .values()
            .flat_map(CrawlState::backoffs)
            .filter(|backoff| backoff.origin == origin || (backoff.is_shared && shares_rate_limit))
            .max_by_key(|backoff| backoff.until)
    }

    /// Whether to request `key` now. A resource is requested once per run, unless the outcome was
    /// `Outdated`.
    pub fn is_due(&self, config: &SourceConfig, key: &ResourceKey) -> bool {
        let state = self.get_state(config);
        match state.get_last_outcome(key) {
            None | Some(Outcome::Outdated) => true,
            Some(_) => {
                !state.is_attempted_in_current_run(key)
                    && state.get_due_time(key, config.max_age) <= self.run_started_at
            }
        }
    }

    /// Returns `target` with the ids and titles from the identity providers that precede `config`.
    pub fn resolve_target(&self, config: &SourceConfig, target: &CrawlTarget) -> CrawlTarget {
        let mut target = target.clone();
        for provider in &self.identity_providers {
            let provider_name = provider.defaults().name;
            if provider_name == config.name() {
                break;
            }
            let state = &self.states_by_source[provider_name];
            let key = provider
                .find_identity_resource(state, &target)
                .or_else(|| find_imported_pages(state, &target).pop());
            if let Some(identity) = key.and_then(|key| state.get_identity(&key)) {
                target.merge_identity(identity, self.should_replace_id);
            }
        }
        target
    }

    /// The resources that must be fresh for a [resolved](Self::resolve_target) target.
    pub fn list_required_resources(
        &self,
        source: &EnabledSource,
        resolved_target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        // An imported page replaces a fetch until it exceeds `max_age`.
        let mut imported_keys =
            find_imported_pages(self.get_state(&source.config), resolved_target);
        imported_keys.retain(|key| !self.is_due(&source.config, key));
        if !imported_keys.is_empty() {
            return imported_keys;
        }
        source.implementation.list_required_resources(&source.config, self, resolved_target)
    }

    /// Calls [`Self::resolve_target`] and then [`Self::list_required_resources`].
    pub fn resolve_required_resources(
        &self,
        source: &EnabledSource,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        self.list_required_resources(source, &self.resolve_target(&source.config, target))
    }

    /// The rows of `pages` for `source`: the responses from which its records are parsed.
    pub fn list_pages(&self, source: &EnabledSource, targets: &[CrawlTarget]) -> Vec<Page> {
        let config = &source.config;
        let state = self.get_state(config);
        let build_row = |item_id, key: &ResourceKey, stored: &StoredResponse| Page {
            source: source.name().into(),
            item_id,
            subject: key.to_page_subject(),
            record_id: stored.response_id.to_string(),
            fetched_at: stored.fetched_at,
        };

        let mut pages = Vec::new();
        let mut shared_pages = BTreeMap::new();
        for target in targets {
            let target = self.resolve_target(config, target);
            let mut keys = source.implementation.list_record_resources(config, state, &target);
            keys.retain(|key| state.get_stored_response(key).is_some());
            if keys.is_empty() {
                keys = find_imported_pages(state, &target);
            }
            for key in &keys {
                let Some(stored) = state.get_stored_response(key) else { continue };
                if key.kind.is_shared() {
                    shared_pages
                        .entry(&stored.response_id)
                        .or_insert_with(|| build_row(None, key, stored));
                } else {
                    pages.extend(target.items.iter().map(|&id| build_row(Some(id), key, stored)));
                }
            }
        }
        pages.extend(shared_pages.into_values());
        pages
    }
}

/// Returns the imported pages that match `target`, sorted by key.
fn find_imported_pages(state: &CrawlState, target: &CrawlTarget) -> Vec<ResourceKey> {
    if !state.has_imports() {
        return Vec::new();
    }
    let imdb_id = target.get_id("imdb").map(str::to_owned);
    let title_keys = target.titles.iter().map(|title| to_title_key(title));
    let mut keys: Vec<ResourceKey> = imdb_id
        .into_iter()
        .chain(title_keys)
        .flat_map(|term| state.find_by_identity(&term))
        .filter(|key| key.kind == ResourceKind::ImportedPage)
        .filter(|key| {
            state.get_identity(key).is_some_and(|identity| target.matches(identity, false))
        })
        .cloned()
        .collect();
    keys.sort();
    keys.dedup();
    keys
}
