//! Batched requests to MediaWiki's Action API.

mod fetch;

use std::{collections::HashMap, sync::Arc};

use guru_parsers::ParseError;
use guru_schema::tables::Outcome;
use url::Url;

pub use self::fetch::fetch_entries;
use crate::{
    record::ResourceResult,
    resource::{ResourceKey, ResourceKind},
    source_api::FetchTask,
    target::CrawlTarget,
};

pub const API_PATH: &str = "/w/api.php";
/// The maximum number of titles or ids per request, for a client without the bot flag.
pub const MAX_BATCH_SIZE: usize = 50;
/// An entry with more targets is one of the results of a search for all of them.
const MAX_LOGGED_TARGETS: usize = 10;
/// With `maxlag`, the server rejects a request while its replicas lag by more than 5 seconds.
pub const COMMON_PARAMETERS: [(&str, &str); 2] = [("format", "json"), ("maxlag", "5")];

/// A resource that is due.
#[derive(Clone)]
pub struct BatchEntry {
    pub key: ResourceKey,
    /// The resolved targets that require it.
    pub targets: Vec<Arc<CrawlTarget>>,
    pub stored_version: Option<String>,
    /// Whether a version newer than `stored_version` is known to exist.
    pub is_outdated: bool,
}

impl BatchEntry {
    pub fn build_result(&self, outcome: Outcome) -> ResourceResult {
        let mut result = ResourceResult::new(self.key.clone(), outcome);
        // A shared resource is used by hundreds of items, and is not logged once for each.
        if !self.key.kind.is_shared() && self.targets.len() <= MAX_LOGGED_TARGETS {
            result.items = self.targets.iter().flat_map(|target| target.items.clone()).collect();
        }
        result
    }

    pub fn build_error_result(&self, outcome: Outcome, detail: impl ToString) -> ResourceResult {
        self.build_result(outcome).with_error(outcome, detail)
    }

    /// The outcome is `Unchanged` if `version` is the stored version, and `Fetched` otherwise.
    pub fn build_versioned_result(&self, version: String) -> ResourceResult {
        let is_unchanged = self.stored_version.as_ref() == Some(&version);
        let outcome = if is_unchanged { Outcome::Unchanged } else { Outcome::Fetched };
        ResourceResult { version: Some(version), ..self.build_result(outcome) }
    }
}

/// The parsed response to one batch request.
#[derive(Default)]
pub struct BatchResponse {
    /// The result for each entry, in order; `None` if it is deferred to a continuation.
    pub results: Vec<Option<ResourceResult>>,
    /// The query parameters of the continuation request.
    pub continuation: Vec<(String, String)>,
}

impl FromIterator<ResourceResult> for BatchResponse {
    fn from_iter<I: IntoIterator<Item = ResourceResult>>(results: I) -> Self {
        Self { results: results.into_iter().map(Some).collect(), continuation: Vec::new() }
    }
}

/// One type of API request.
pub struct ApiOperation {
    pub fixed_parameters: &'static [(&'static str, &'static str)],
    /// The query parameter that lists the resource names.
    pub names_parameter: &'static str,
    pub format_names: fn(&[&str]) -> String,
    /// The maximum number of entries per request. Slow responses reduce the actual number.
    pub batch_size: usize,
    /// Whether a failed batch is split in halves until the entry that causes the error is isolated.
    /// One that is oversized or exceeds the timeout is always split.
    pub bisect_on_error: bool,
    pub parse_response: fn(&[BatchEntry], &[u8]) -> Result<BatchResponse, ParseError>,
}

pub fn join_with_pipes(names: &[&str]) -> String {
    names.join("|")
}

/// Whether `title` is a valid page title. A `|` would also split a batch at the wrong position.
pub fn is_valid_title(title: &str) -> bool {
    (1..=255).contains(&title.len())
        && !title.contains(|c: char| c.is_control() || "#<>[]|{}".contains(c))
}

/// Returns the URL of the page `title` on the wiki that `api_url` belongs to.
pub fn build_page_url(api_url: &str, title: &str) -> Option<String> {
    let (base_url, _) = api_url.split_once(API_PATH)?;
    let mut url = Url::parse(base_url).ok()?;
    let path = title.replace(' ', "_");
    url.path_segments_mut().ok()?.pop_if_empty().push("wiki").extend(path.split('/'));
    Some(url.into())
}

/// Returns the due resources of `kind`, without duplicates, in the order of `task.targets`.
pub fn list_due_entries(task: FetchTask, kind: ResourceKind) -> Vec<BatchEntry> {
    let config = &task.source.config;
    let frontier = task.context.frontier();
    let state = frontier.get_state(config);
    let mut entries = Vec::<BatchEntry>::new();
    let mut index_by_name = HashMap::new();
    for target in task.targets {
        let target = Arc::new(frontier.resolve_target(config, target));
        for key in frontier.list_required_resources(task.source, &target) {
            if key.kind != kind || !frontier.is_due(config, &key) {
                continue;
            }
            let index = *index_by_name.entry(key.name.clone()).or_insert(entries.len());
            if index == entries.len() {
                let stored_result = state.get_latest_result(&key);
                entries.push(BatchEntry {
                    targets: Vec::new(),
                    stored_version: stored_result.and_then(|result| result.version.clone()),
                    is_outdated: state.get_last_outcome(&key) == Some(Outcome::Outdated),
                    key,
                });
            }
            entries[index].targets.push(target.clone());
        }
    }
    entries
}
