//! Sends the batches of an operation: sizes them, follows continuations and bisects failures.

use guru_parsers::ParseError;
use guru_schema::{redact::redact_url, tables::Outcome};
use url::Url;

use super::{API_PATH, ApiOperation, BatchEntry, BatchResponse, COMMON_PARAMETERS};
use crate::{
    http::{Attempt, BatchSizer, FailureCause, Request},
    record::{FetchRecord, ResourceResult},
    runtime::run_in_thread_pool,
    source_api::{FetchError, FetchResult, FetchTask},
    sources::common::wikimedia::SLOW_RESPONSE_PAUSE,
};

/// More consecutive failures than bisecting around one or two invalid entries can cause.
const MAX_CONSECUTIVE_FAILURES: u32 = 12;

/// Fetches and archives `entries` in as few requests as `operation` allows.
pub async fn fetch_entries(
    task: FetchTask<'_>,
    operation: &ApiOperation,
    entries: &[BatchEntry],
) -> FetchResult {
    let config = &task.source.config;
    let mut endpoint = config.build_url(API_PATH);
    endpoint
        .query_pairs_mut()
        .extend_pairs(operation.fixed_parameters)
        .extend_pairs(COMMON_PARAMETERS);
    let mut fetcher = BatchFetcher { task, operation, endpoint, consecutive_failures: 0 };

    let mut remaining_entries = entries;
    let mut stack = Vec::new();
    while !stack.is_empty() || !remaining_entries.is_empty() {
        let batch = stack.pop().unwrap_or_else(|| {
            let batch_size = fetcher.with_sizer(|sizer| sizer.size()).min(remaining_entries.len());
            let entries;
            (entries, remaining_entries) = remaining_entries.split_at(batch_size);
            Batch { entries, is_bisected: false }
        });
        if fetcher.consecutive_failures >= MAX_CONSECUTIVE_FAILURES {
            let reason = format!(
                "{MAX_CONSECUTIVE_FAILURES} consecutive API requests failed; check `sources.{}.base_url` = {}",
                config.name(),
                redact_url(config.site.base_url.as_str()),
            );
            task.context.fetcher.open_circuit(&config.site, reason);
            return Err(FetchError::Aborted);
        }
        if fetcher.fetch_batch(&batch).await? == BatchStatus::NeedsBisection {
            let (first_half, second_half) = batch.entries.split_at(batch.entries.len() / 2);
            stack.push(Batch { entries: second_half, is_bisected: true });
            stack.push(Batch { entries: first_half, is_bisected: true });
        }
    }
    Ok(())
}

struct Batch<'a> {
    entries: &'a [BatchEntry],
    /// Whether this is part of a batch that failed. Its errors are then not retried.
    is_bisected: bool,
}

#[derive(PartialEq, Eq)]
enum BatchStatus {
    Complete,
    NeedsBisection,
}

struct BatchFetcher<'a> {
    task: FetchTask<'a>,
    operation: &'a ApiOperation,
    /// The request URL without the resource names.
    endpoint: Url,
    consecutive_failures: u32,
}

impl BatchFetcher<'_> {
    /// Fetches one batch, with at most one continuation request per entry.
    async fn fetch_batch(&mut self, batch: &Batch<'_>) -> FetchResult<BatchStatus> {
        let context = self.task.context;
        let config = &self.task.source.config;
        let batch_size = batch.entries.len();
        let mut pending_entries = batch.entries.to_vec();
        let mut continuation = Vec::new();
        for continuation_count in 0..=batch_size {
            let request = self.build_request(batch, &continuation);
            let mut attempt = context.send_request(config, &request).await?;
            let response = self.parse_attempt(&mut attempt, &pending_entries, batch_size).await;

            self.record_measurement(batch, &attempt);
            if batch_size > 1 && self.should_bisect(&attempt) {
                context.record_attempt(config, attempt).await;
                return Ok(BatchStatus::NeedsBisection);
            }

            let is_final = response.continuation.is_empty() || continuation_count == batch_size;
            pending_entries =
                add_results(&mut attempt.record, pending_entries, response.results, is_final);
            context.record_attempt(config, attempt).await;
            if pending_entries.is_empty() {
                break;
            }
            continuation = response.continuation;
        }
        Ok(BatchStatus::Complete)
    }

    fn with_sizer<T>(&self, action: impl FnOnce(&mut BatchSizer) -> T) -> T {
        let mut sizers = self.task.context.fetcher.batch_sizers.borrow_mut();
        let create_sizer = || BatchSizer::new(self.operation.batch_size, SLOW_RESPONSE_PAUSE);
        action(sizers.entry(self.endpoint.clone()).or_insert_with(create_sizer))
    }

    /// Updates the batch size and `consecutive_failures`.
    fn record_measurement(&mut self, batch: &Batch, attempt: &Attempt) {
        let batch_size = batch.entries.len();
        if attempt.cause == Some(FailureCause::Oversized) && batch_size > 1 {
            if !batch.is_bisected {
                self.with_sizer(|sizer| sizer.record_oversized_batch(batch_size));
            }
        } else if attempt.record.outcome == Outcome::Failed {
            self.consecutive_failures += 1;
        } else {
            self.consecutive_failures = 0;
        }
        if let Some(response) = attempt.get_fetched_response() {
            self.with_sizer(|sizer| sizer.record_latency(batch_size, response.latency));
        }
    }

    fn should_bisect(&self, attempt: &Attempt) -> bool {
        let may_be_caused_by_entry =
            attempt.record.status.is_some_and(|status| !matches!(status, 403 | 404 | 410));
        attempt.record.outcome == Outcome::Failed
            && (matches!(attempt.cause, Some(FailureCause::Oversized | FailureCause::Timeout))
                || (may_be_caused_by_entry && self.operation.bisect_on_error))
    }

    fn build_request(&self, batch: &Batch, continuation: &[(String, String)]) -> Request {
        let names: Vec<&str> = batch.entries.iter().map(|entry| entry.key.name.as_str()).collect();
        let mut url = self.endpoint.clone();
        url.query_pairs_mut()
            .append_pair(self.operation.names_parameter, &(self.operation.format_names)(&names))
            .extend_pairs(continuation);
        Request {
            logged_url: Some(self.endpoint.clone()),
            retries_errors: !batch.is_bisected,
            ..Request::new(url)
        }
    }

    /// Parses the response. On an error, it sets the outcome of `attempt` and returns no results.
    async fn parse_attempt(
        &self,
        attempt: &mut Attempt,
        pending_entries: &[BatchEntry],
        batch_size: usize,
    ) -> BatchResponse {
        let Some(response) = attempt.get_fetched_response() else {
            // The API reports a missing title in the body, so a 404 means that the URL is wrong.
            if matches!(attempt.record.status, Some(404 | 410)) {
                attempt.record.mark_failed("no API is at this address");
            }
            return BatchResponse::default();
        };
        let parse_response = self.operation.parse_response;
        let entries = pending_entries.to_vec();
        let body = response.body.clone();
        match run_in_thread_pool(move || parse_response(&entries, &body)).await {
            Ok(batch_response) => return batch_response,
            Err(ParseError::NotFound) if batch_size == 1 => {
                attempt.record.outcome = Outcome::Missing
            }
            Err(error) => attempt.record.mark_failed(error),
        }
        BatchResponse::default()
    }
}

/// Adds the results for `entries` to `record`, and returns the entries that have none yet. If
/// `is_final`, every entry gets a result.
fn add_results(
    record: &mut FetchRecord,
    entries: Vec<BatchEntry>,
    results: Vec<Option<ResourceResult>>,
    is_final: bool,
) -> Vec<BatchEntry> {
    let mut results = results.into_iter();
    let mut pending_entries = Vec::new();
    for entry in entries {
        if let Some(result) = results.next().flatten() {
            record.results.push(result);
        } else if !is_final {
            pending_entries.push(entry);
        } else if record.outcome == Outcome::Fetched {
            record.results.push(
                entry.build_error_result(Outcome::Failed, "the API response omits the resource"),
            );
        } else {
            record.results.push(entry.build_result(record.outcome));
        }
    }
    pending_entries
}
