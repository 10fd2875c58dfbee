//! The implementation of [`Source`] for sites and APIs that have one or more pages per film.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    sync::Arc,
};

use futures::{
    StreamExt,
    future::{LocalBoxFuture, ready},
    stream,
};
use guru_parsers::ParseError;
use guru_schema::tables::{Outcome, Page};

use super::conditional::{add_conditional_headers, copy_validators};
use crate::{
    Result,
    http::{Request, Response, RobotsScope},
    record::{ContentSummary, ResourceResult},
    resource::{ResourceKey, ResourceKind},
    runtime::run_in_thread_pool,
    source_api::{
        FetchError, FetchResult, FetchTask, Frontier, ParseResult, ParseTask, ParsedItem, Source,
        SourceConfig, SourceDefaults, template::render_path,
    },
    state::CrawlState,
    target::{CrawlTarget, IDENTITY_MISMATCH},
};

pub struct PageSource {
    pub defaults: SourceDefaults,
    /// The path template of a request that returns the site's id, for a target that has none.
    pub id_lookup_template: Option<&'static str>,
    /// Converts a site id to the value of `{id}`.
    pub normalize_id: fn(&str) -> String,
    /// Implements [`Source::should_replace_id`].
    pub should_replace_id: fn(current_id: &str, new_id: &str) -> bool,
}

impl PageSource {
    pub const fn new(defaults: SourceDefaults) -> Self {
        Self {
            defaults,
            id_lookup_template: None,
            normalize_id: str::to_owned,
            should_replace_id: |_, _| false,
        }
    }

    fn build_id_lookup_key(
        &self,
        config: &SourceConfig,
        target: &CrawlTarget,
    ) -> Option<ResourceKey> {
        let template = self.id_lookup_template?;
        if target.get_id(config.name()).is_some() {
            return None;
        }
        Some(ResourceKey::new(ResourceKind::IdLookup, render_path(template, None, target)?))
    }
}

impl Source for PageSource {
    fn defaults(&self) -> &SourceDefaults {
        &self.defaults
    }

    fn list_required_resources(
        &self,
        config: &SourceConfig,
        frontier: &Frontier,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        let page_keys = self.list_record_resources(config, frontier.get_state(config), target);
        self.build_id_lookup_key(config, target).into_iter().chain(page_keys).collect()
    }

    fn list_record_resources(
        &self,
        config: &SourceConfig,
        state: &CrawlState,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        let mut target = target.clone();
        if let Some(lookup_key) = self.build_id_lookup_key(config, &target)
            && let Some(lookup_result) = state.get_stored_result(&lookup_key)
            && let Some(site_id) = lookup_result.outlinks.first()
        {
            target.ids.insert(config.name().into(), site_id.clone());
        }
        let site_id =
            target.get_id(config.name()).map(|id| (self.normalize_id)(id.trim().trim_matches('/')));
        config
            .path_templates
            .iter()
            .filter_map(|template| render_path(template, site_id.as_deref(), &target))
            .map(|path| ResourceKey::new(ResourceKind::Page, path))
            .collect()
    }

    fn fetch_resources<'a>(&'a self, task: FetchTask<'a>) -> LocalBoxFuture<'a, FetchResult> {
        let crawl = PageCrawl {
            source: self,
            task,
            config: Arc::new(task.source.config.clone()),
            is_aborted: Cell::new(false),
            in_flight_keys: RefCell::default(),
        };
        Box::pin(async move { crawl.fetch_targets().await })
    }

    fn parse_pages<'p>(&self, task: &ParseTask, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>> {
        task.parse_film_pages(pages)
    }

    fn estimate_request_count(
        &self,
        config: &SourceConfig,
        due_keys: &HashSet<ResourceKey>,
        unresolved_count: usize,
    ) -> usize {
        // Each id lookup is followed by a request for the page.
        let lookup_count = due_keys.iter().filter(|key| key.kind == ResourceKind::IdLookup).count();
        let page_count =
            due_keys.len() + lookup_count + unresolved_count * config.path_templates.len();
        let needs_robots_txt =
            page_count > 0 && config.site.policy.robots_scope == RobotsScope::AllRequests;
        page_count + usize::from(needs_robots_txt)
    }

    fn should_replace_id(&self, current_id: &str, new_id: &str) -> bool {
        (self.should_replace_id)(current_id, new_id)
    }
}

/// The state of one call to [`PageSource::fetch_resources`].
struct PageCrawl<'a> {
    source: &'a PageSource,
    task: FetchTask<'a>,
    config: Arc<SourceConfig>,
    is_aborted: Cell<bool>,
    /// Prevents duplicate requests when two targets have the same page.
    in_flight_keys: RefCell<HashSet<ResourceKey>>,
}

impl PageCrawl<'_> {
    async fn fetch_targets(&self) -> FetchResult {
        // Twice the concurrency limit, so that targets in a retry backoff leave no permit unused.
        let max_active_targets = self.config.site.max_concurrency * 2;
        stream::iter(self.task.targets.iter().enumerate())
            .take_while(|_| ready(!self.is_aborted.get()))
            .for_each_concurrent(max_active_targets, |(index, target)| {
                self.fetch_target(index, target)
            })
            .await;
        if self.is_aborted.get() { Err(FetchError::Aborted) } else { Ok(()) }
    }

    async fn fetch_target(&self, target_index: usize, target: &CrawlTarget) {
        let context = self.task.context;
        let lacks_id = self
            .source
            .list_required_resources(&self.config, &context.frontier(), target)
            .is_empty();
        if lacks_id {
            context.wait_until_resolved(target_index + 1).await;
        }
        while !self.is_aborted.get() {
            let resolved_target = context.frontier().resolve_target(&self.config, target);
            let Some(key) = self.claim_due_resource(&resolved_target) else { break };
            if self.fetch_page(&key, resolved_target).await.is_err() {
                self.is_aborted.set(true);
                return;
            }
            self.in_flight_keys.borrow_mut().remove(&key);
        }
        self.task.progress.advance(1);
    }

    /// Finds a due resource that is not in flight, and adds it to `in_flight_keys`.
    fn claim_due_resource(&self, resolved_target: &CrawlTarget) -> Option<ResourceKey> {
        let frontier = self.task.context.frontier();
        let keys = frontier.list_required_resources(self.task.source, resolved_target);
        keys.into_iter().find(|key| {
            frontier.is_due(&self.config, key)
                && self.in_flight_keys.borrow_mut().insert(key.clone())
        })
    }

    async fn fetch_page(&self, key: &ResourceKey, target: CrawlTarget) -> FetchResult {
        let context = self.task.context;
        let config = &self.config;
        let mut request = Request::new(config.build_url(&key.name));
        request.items.clone_from(&target.items);
        let mut stored_version = None;
        if let Some(stored_result) = self.find_result_to_revalidate(key) {
            let last_outcome = context.frontier().get_state(config).get_last_outcome(key);
            // The validators of a page that is marked for a refetch may be those of a bad copy.
            if last_outcome != Some(Outcome::Outdated) {
                request = add_conditional_headers(request, &stored_result);
            }
            stored_version = stored_result.version;
        }
        let mut attempt = context.send_request(config, &request).await?;

        let mut result = ResourceResult::new(key.clone(), attempt.record.outcome);
        result.items = request.items;
        let mut parse_result = None;
        if let Some(response) = attempt.get_fetched_response().cloned() {
            let validator = PageValidator { config: config.clone(), target, stored_version };
            (result, parse_result) =
                run_in_thread_pool(move || validator.validate_response(&response, result)).await;
        }
        if let Some(response) = &attempt.response {
            copy_validators(response, &mut result);
        }
        attempt.record.results.push(result);
        let response_id = context.record_attempt(config, attempt).await;
        if let (Some(response_id), Some(parse_result)) = (response_id, parse_result) {
            config.parse_cache.insert(response_id, parse_result);
        }
        Ok(())
    }

    /// A copy under a storage limit must be replaced, and a rejected one must be parsed again.
    fn find_result_to_revalidate(&self, key: &ResourceKey) -> Option<ResourceResult> {
        let frontier = self.task.context.frontier();
        let result = frontier.get_state(&self.config).get_latest_result(key)?;
        let can_revalidate =
            self.config.storage_limit.is_none() && result.outcome != Outcome::Rejected;
        can_revalidate.then(|| result.clone())
    }
}

/// Determines the outcome of a successful response from its body.
struct PageValidator {
    config: Arc<SourceConfig>,
    target: CrawlTarget,
    stored_version: Option<String>,
}

impl PageValidator {
    /// Also returns the parsed page, if it will be extracted.
    fn validate_response(
        &self,
        response: &Response,
        mut result: ResourceResult,
    ) -> (ResourceResult, Option<ParseResult>) {
        result.version = Some(blake3::hash(&response.body).to_hex()[..16].into());
        if response.body.is_empty() {
            return (result.with_error(Outcome::Failed, "the page is empty"), None);
        }
        if result.version == self.stored_version {
            return (ResourceResult { outcome: Outcome::Unchanged, ..result }, None);
        }
        let parse_result = self.config.parse_film_page(response);
        let result = self.apply_parse_result(&parse_result, result);
        let has_record = result.get_synopsis().is_some();
        (result, has_record.then_some(parse_result))
    }

    fn apply_parse_result(
        &self,
        parse_result: &ParseResult,
        mut result: ResourceResult,
    ) -> ResourceResult {
        let page = match parse_result {
            Ok((page, _)) => page,
            Err(ParseError::NotFound) => {
                return ResourceResult { outcome: Outcome::Missing, ..result };
            }
            Err(error @ ParseError::Malformed(_)) => {
                return result.with_error(Outcome::Failed, error);
            }
            Err(error) => {
                result.summary = Some(ContentSummary::NoRecord);
                return result.with_error(Outcome::Rejected, error);
            }
        };
        if result.key.kind == ResourceKind::IdLookup {
            result.outlinks.extend(page.get_id(self.config.name()).map(str::to_owned));
            return result;
        }
        let summary = self.config.summarise_page(page, &self.target);
        result.summary = Some(summary);
        match summary {
            ContentSummary::Record(_) => result,
            ContentSummary::OtherWork => result.with_error(Outcome::Rejected, IDENTITY_MISMATCH),
            ContentSummary::NoRecord => result.with_error(Outcome::Rejected, ParseError::NotAWork),
        }
    }
}
