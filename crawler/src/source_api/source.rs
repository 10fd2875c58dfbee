//! The trait that each source implements.

use std::collections::HashSet;

use futures::future::LocalBoxFuture;
use guru_schema::tables::Page;

use super::{
    FetchResult, FetchTask, Frontier, ParseTask, ParsedItem, Recorder, SourceConfig, SourceDefaults,
};
use crate::{Result, resource::ResourceKey, state::CrawlState, target::CrawlTarget};

/// A site or an API that has data about films. Implementations are stateless: `config` is the
/// result of applying the user's settings to [`Self::defaults`].
pub trait Source: Sync {
    /// The name, URL, access policy, parser and default settings.
    fn defaults(&self) -> &SourceDefaults;

    /// The resources that must be fresh for `target`. Fetching them may reveal more.
    fn list_required_resources(
        &self,
        config: &SourceConfig,
        frontier: &Frontier,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey>;

    /// The resources from which the record of `target` is parsed.
    fn list_record_resources(
        &self,
        config: &SourceConfig,
        state: &CrawlState,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey>;

    /// Fetches and archives the required resources of `task.targets` that are due.
    fn fetch_resources<'a>(&'a self, task: FetchTask<'a>) -> LocalBoxFuture<'a, FetchResult>;

    /// Parses the archived responses that `pages` reference. `pages` are sorted newest first.
    fn parse_pages<'p>(&self, task: &ParseTask, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>>;

    /// Estimates the requests for `due_keys`, and for `unresolved_count` targets whose ids an
    /// identity provider has yet to supply.
    fn estimate_request_count(
        &self,
        config: &SourceConfig,
        due_keys: &HashSet<ResourceKey>,
        unresolved_count: usize,
    ) -> usize;

    /// For an identity provider: the stored resource whose identity is merged into `target`.
    fn find_identity_resource(
        &self,
        _state: &CrawlState,
        _target: &CrawlTarget,
    ) -> Option<ResourceKey> {
        None
    }

    /// For an identity provider: an optional bulk lookup of all targets, before the first batch.
    fn prefetch_resources<'a>(&'a self, _task: FetchTask<'a>) -> LocalBoxFuture<'a, ()> {
        Box::pin(async {})
    }

    /// For a source of bulk files: imports local copies. It runs after all sources have fetched,
    /// when the ids of `targets` are final.
    fn import_bulk_files<'a>(
        &'a self,
        _recorder: Recorder<'a>,
        _config: &'a SourceConfig,
        _targets: &'a [CrawlTarget],
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Whether `new_id` supersedes `current_id` as a film's id on this site.
    fn should_replace_id(&self, _current_id: &str, _new_id: &str) -> bool {
        false
    }
}
