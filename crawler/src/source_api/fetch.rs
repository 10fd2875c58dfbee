//! The services that a source uses to send requests and to record their results.

use std::cell::{Ref, RefCell};

use guru_schema::{ProgressTask, tables::Outcome};
use tokio::sync::watch;

use super::{EnabledSource, Frontier, SourceConfig};
use crate::{
    Error,
    archive::ArchiveWriter,
    http::{Attempt, Fetcher, Request, Response},
    record::FetchRecord,
    target::CrawlTarget,
};

pub type FetchResult<T = ()> = Result<T, FetchError>;

/// The reason why a source stops fetching.
pub enum FetchError {
    /// The source's circuit is open, the budget is exhausted or the archive writer has failed.
    Aborted,
    /// An error that fails the whole crawl.
    Fatal(Error),
}

impl From<Error> for FetchError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// Writes each record to both the archive and the frontier.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    pub writer: &'a ArchiveWriter,
    pub frontier: &'a RefCell<Frontier>,
}

impl<'a> Recorder<'a> {
    /// The borrow must not be held across an `await`.
    pub fn frontier(self) -> Ref<'a, Frontier> {
        self.frontier.borrow()
    }

    /// Returns the id of `response` in the archive.
    pub async fn append_record(
        self,
        config: &SourceConfig,
        mut record: FetchRecord,
        response: Option<Response>,
    ) -> Option<String> {
        record.sort_time = self.frontier().get_state(config).get_sort_time(record.attempted_at);
        self.frontier().get_state(config).annotate_record(&mut record);
        let record = self.writer.append_entry(config.name(), record, response).await;
        let response_id = record.response_id.clone();
        self.frontier.borrow_mut().apply_record(config, record);
        response_id
    }
}

/// The state that all sources share during one crawl.
pub struct FetchContext<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub recorder: Recorder<'a>,
    /// The length of the prefix of the targets that all identity providers have processed.
    pub resolved_count: watch::Sender<usize>,
}

impl FetchContext<'_> {
    /// The borrow must not be held across an `await`.
    pub fn frontier(&self) -> Ref<'_, Frontier> {
        self.recorder.frontier()
    }

    /// Returns the last attempt for `request`, which must be passed to [`Self::record_attempt`].
    pub async fn send_request(
        &self,
        config: &SourceConfig,
        request: &Request,
    ) -> FetchResult<Attempt> {
        if self.recorder.writer.has_failed() {
            return Err(FetchError::Aborted);
        }
        self.fetcher.fetch(&config.site, request).await.ok_or(FetchError::Aborted)
    }

    /// Archives `attempt`. Its response is discarded if it has no new content for any resource.
    /// Otherwise its id is returned.
    pub async fn record_attempt(&self, config: &SourceConfig, attempt: Attempt) -> Option<String> {
        let Attempt { mut record, mut response, .. } = attempt;
        let is_revalidation = record
            .results
            .iter()
            .all(|result| matches!(result.outcome, Outcome::Unchanged | Outcome::Outdated));
        if is_revalidation && !record.results.is_empty() {
            record.outcome = Outcome::Unchanged;
            response = None;
        }
        self.recorder.append_record(config, record, response).await
    }

    /// Waits until the identity providers have processed the first `target_count` targets.
    pub async fn wait_until_resolved(&self, target_count: usize) {
        // This cannot fail, because `self` owns the sender.
        let _ = self.resolved_count.subscribe().wait_for(|&count| count >= target_count).await;
    }
}

/// The arguments of one call to `Source::fetch_resources`.
#[derive(Clone, Copy)]
pub struct FetchTask<'a> {
    pub context: &'a FetchContext<'a>,
    pub source: &'a EnabledSource,
    /// One batch of the targets for an identity provider, and all targets for any other source.
    pub targets: &'a [CrawlTarget],
    /// Counts completed targets. The scheduler does that for identity providers.
    pub progress: &'a dyn ProgressTask,
}
