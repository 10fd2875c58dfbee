//! The crawl state of one source: the stored response of each resource, and when it is next due.

mod history;
mod overrides;
mod schedule;
mod synopsis_index;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::HashMap;
use guru_lake::Lake;
use guru_schema::{TimestampMicros, tables::Outcome, text::to_title_key};

use self::{history::ResponseHistory, synopsis_index::SynopsisIndex};
pub use self::{history::StoredResponse, overrides::SummaryOverrides};
use crate::{
    Result,
    archive::ArchiveIndex,
    outcome::{describe_failure, is_failure},
    record::{
        ChangeCause, ContentSummary, FetchRecord, HostBackoff, Identity, ResourceResult,
        SuspectChange,
    },
    resource::{ResourceKey, ResourceKind},
};

/// The result of applying a source's fetch records in order.
#[derive(Default)]
pub struct CrawlState {
    /// The `confirm_days` setting. It affects only due times and new records.
    pub confirm_period: Duration,
    synopses: SynopsisIndex,
    resources: HashMap<ResourceKey, FetchState>,
    backoffs_by_origin: HashMap<String, HostBackoff>,
    has_imports: bool,
    /// The resources whose responses have had each IMDb id or title key.
    identity_index: HashMap<String, BTreeSet<ResourceKey>>,
    /// The greatest sort time of the records that were loaded from the archive.
    max_sort_time: TimestampMicros,
    /// Of the resources that failed after the last success, the least recently attempted. Retrying
    /// it detects the end of an outage while every resource is in a long backoff.
    probe_key: Option<ResourceKey>,
    last_failure: Option<String>,
}

struct FetchState {
    history: ResponseHistory,
    attempted_at: TimestampMicros,
    outcome: Outcome,
    /// The number of consecutive attempts after which the resource needed a retry.
    consecutive_failures: u32,
    /// Whether the last attempt is of the current run, and not loaded from the archive.
    is_current_run: bool,
}

impl CrawlState {
    pub fn load(lake: &Lake, index: &ArchiveIndex) -> Result<Self> {
        Ok(Self::from_records(
            index.list_records(),
            &SummaryOverrides::load(lake, &index.source_name)?,
        ))
    }

    pub fn from_records(mut records: Vec<&FetchRecord>, overrides: &SummaryOverrides) -> Self {
        let mut state = Self::default();
        records.sort_by_key(|record| record.get_sort_key());
        for record in records {
            state.max_sort_time = record.get_sort_key().0;
            let mut record = record.clone();
            state.apply_overrides(&mut record, overrides);
            state.apply_record(record);
        }
        for resource in state.resources.values_mut() {
            resource.is_current_run = false;
        }
        state.probe_key = state.find_probe_key();
        state
    }

    fn find_probe_key(&self) -> Option<ResourceKey> {
        let successes = self.resources.values().filter(|resource| !is_failure(resource.outcome));
        let last_success_at = successes.map(|resource| resource.attempted_at).max();
        let (key, _) = self
            .resources
            .iter()
            .filter(|(_, resource)| Some(resource.attempted_at) > last_success_at)
            .min_by_key(|&(key, resource)| (resource.attempted_at, key))?;
        Some(key.clone())
    }

    /// Adds to a new `record` the changes and retry counts that follow from the previous ones.
    pub fn annotate_record(&self, record: &mut FetchRecord) {
        for result in &mut record.results {
            let Some(resource) = self.resources.get(&result.key) else { continue };
            result.change = self.detect_change(result, record.attempted_at, record.status);
            let is_success = matches!(result.outcome, Outcome::Fetched | Outcome::Unchanged);
            if !is_success || result.change.is_some() || resource.consecutive_failures > 0 {
                result.retry_count = Some(resource.consecutive_failures);
            }
            let Some(change) = &mut result.change else { continue };
            if change.since.is_in_future() {
                change.since = record.attempted_at;
            }
            change.is_confirmed |=
                change.since.saturating_add(self.confirm_period) <= record.attempted_at;
            result.detail.get_or_insert_with(|| format!("{} since {}", change.cause, change.since));
        }
    }

    /// The change that `result`, from a response with `status`, starts or continues.
    fn detect_change(
        &self,
        result: &ResourceResult,
        attempted_at: TimestampMicros,
        status: Option<u16>,
    ) -> Option<SuspectChange> {
        let history = &self.resources.get(&result.key)?.history;
        let mut change = history.detect_change(result, attempted_at, &self.synopses)?;
        // A 410 states that the removal is permanent (RFC 9110, 15.5.11).
        change.is_confirmed |= status == Some(410) && result.key.kind == ResourceKind::Page;
        Some(change)
    }

    pub fn apply_record(&mut self, record: FetchRecord) {
        let fetched_at = record.fetched_at();
        let attempted_at = record.attempted_at;
        // A clock that was ahead would extend the backoff by its error, so that backoff is ignored.
        if let Some(backoff) = record.backoff
            && !attempted_at.is_in_future()
        {
            self.extend_backoff(backoff);
        }
        self.has_imports |= record.outcome == Outcome::Imported;

        let response_id: Option<Arc<str>> = record.response_id.map(Arc::from);
        let mut shared_outlinks: Option<Arc<[String]>> = None;
        if record.results.iter().any(|result| result.shares_outlinks) {
            shared_outlinks = Some(record.results[0].outlinks.as_slice().into());
        }
        for result in record.results {
            self.index_identity(&result);
            self.synopses.insert_result(&result);
            if is_failure(result.outcome) || result.summary == Some(ContentSummary::NoRecord) {
                let detail = result.detail.as_deref().or(record.detail.as_deref());
                self.last_failure = Some(describe_failure(result.outcome, detail));
            }
            let resource = self.resources.entry(result.key.clone()).or_insert(FetchState {
                history: ResponseHistory::default(),
                attempted_at,
                outcome: result.outcome,
                consecutive_failures: 0,
                is_current_run: true,
            });
            resource.attempted_at = attempted_at;
            resource.outcome = result.outcome;
            resource.is_current_run = true;
            let retry_count = result.retry_count.unwrap_or(resource.consecutive_failures);

            let history = &mut resource.history;
            if let (Outcome::Missing | Outcome::Rejected, Some(change)) =
                (result.outcome, result.change)
            {
                history.apply_absence(change, attempted_at);
            }
            if result.outcome == Outcome::Unchanged {
                history.apply_revalidation(result, attempted_at);
            } else if let Some(response_id) = response_id.clone() {
                let shared_outlinks = shared_outlinks.clone().filter(|_| result.shares_outlinks);
                let stored = StoredResponse { response_id, fetched_at, result, shared_outlinks };
                history.apply_response(stored, attempted_at, &self.synopses);
            }
            resource.consecutive_failures = resource.count_failures(retry_count, &self.synopses);
        }
    }

    fn extend_backoff(&mut self, backoff: HostBackoff) {
        let current_backoff = self.backoffs_by_origin.get(&backoff.origin);
        if current_backoff.is_none_or(|current| backoff.until > current.until) {
            self.backoffs_by_origin.insert(backoff.origin.clone(), backoff);
        }
    }

    fn index_identity(&mut self, result: &ResourceResult) {
        let Some(identity) = &result.identity else { return };
        // Only imported pages are looked up by title.
        let titles = if result.outcome == Outcome::Imported { &identity.titles[..] } else { &[] };
        let title_keys = titles.iter().map(|title| to_title_key(title));
        for term in identity.imdb_ids().cloned().chain(title_keys) {
            self.identity_index.entry(term).or_default().insert(result.key.clone());
        }
    }

    /// The [`FetchRecord::sort_time`] that orders a new record after all the archived ones.
    pub fn get_sort_time(&self, attempted_at: TimestampMicros) -> Option<TimestampMicros> {
        (attempted_at <= self.max_sort_time).then_some(TimestampMicros(self.max_sort_time.0 + 1))
    }

    /// The cause of the most recent failure of any resource.
    pub fn last_failure(&self) -> Option<&str> {
        self.last_failure.as_deref()
    }

    /// Whether any page was imported from a local file.
    pub fn has_imports(&self) -> bool {
        self.has_imports
    }

    pub fn backoffs(&self) -> impl Iterator<Item = &HostBackoff> {
        self.backoffs_by_origin.values()
    }

    pub fn is_attempted_in_current_run(&self, key: &ResourceKey) -> bool {
        self.resources.get(key).is_some_and(|resource| resource.is_current_run)
    }

    pub fn get_last_outcome(&self, key: &ResourceKey) -> Option<Outcome> {
        self.resources.get(key).map(|resource| resource.outcome)
    }

    /// The response from which the record of `key` is parsed. While a suspect change is
    /// unconfirmed, that is not the latest one.
    pub fn get_stored_response(&self, key: &ResourceKey) -> Option<&StoredResponse> {
        self.resources.get(key)?.history.get_effective_response(&self.synopses)
    }

    /// The result whose version a request for `key` revalidates.
    pub fn get_latest_result(&self, key: &ResourceKey) -> Option<&ResourceResult> {
        Some(&self.resources.get(key)?.history.get_latest_response()?.result)
    }

    /// The names of the resources that the stored response for `key` references.
    pub fn list_outlinks(&self, key: &ResourceKey) -> &[String] {
        let Some(stored) = self.get_stored_response(key) else { return &[] };
        stored.shared_outlinks.as_deref().unwrap_or(&stored.result.outlinks)
    }

    /// The unconfirmed change of `key` despite which its earlier text is kept, if any.
    pub fn get_held_change(&self, key: &ResourceKey) -> Option<SuspectChange> {
        self.resources.get(key)?.history.get_held_change(&self.synopses)
    }

    /// Whether the last attempt for `key` failed, or its only response describes no work.
    pub fn has_failed(&self, key: &ResourceKey) -> bool {
        let Some(resource) = self.resources.get(key) else { return false };
        let summary = resource.history.get_unusable_result().and_then(|result| result.summary);
        is_failure(resource.outcome) || summary == Some(ContentSummary::NoRecord)
    }

    /// Whether any resource has failed, or has a held change.
    pub fn has_unresolved_resources(&self) -> bool {
        self.resources.keys().any(|key| self.has_failed(key) || self.get_held_change(key).is_some())
    }

    /// States that the text of `key` is kept or was withdrawn, and why.
    pub fn describe_status(&self, key: &ResourceKey) -> Option<String> {
        if let Some(SuspectChange { cause, since, .. }) = self.get_held_change(key) {
            return Some(format!("earlier text is kept: {cause} since {since}"));
        }
        let SuspectChange { cause, since, is_confirmed } =
            self.resources.get(key)?.history.get_change(&self.synopses)?;
        let is_absent = matches!(cause, ChangeCause::Missing | ChangeCause::NoRecord);
        (is_confirmed && is_absent)
            .then(|| format!("its text was withdrawn: {cause} since {since}"))
    }

    /// Whether the state of any resource could not be rebuilt without `record`.
    pub fn depends_on_record(&self, record: &FetchRecord) -> bool {
        let response_id = record.response_id.as_deref();
        let mut resources =
            record.results.iter().filter_map(|result| self.resources.get(&result.key));
        resources.any(|resource| {
            resource.attempted_at == record.attempted_at
                || resource.history.depends_on_record(
                    record.attempted_at,
                    response_id,
                    &self.synopses,
                )
        })
    }

    pub fn get_stored_result(&self, key: &ResourceKey) -> Option<&ResourceResult> {
        self.get_stored_response(key).map(|stored| &stored.result)
    }

    /// The identity of the film that the stored response for `key` describes.
    pub fn get_identity(&self, key: &ResourceKey) -> Option<&Identity> {
        self.get_stored_result(key)?.identity.as_deref()
    }

    /// The resources that may describe the film with the IMDb id or title key `term`.
    pub fn find_by_identity(&self, term: &str) -> impl Iterator<Item = &ResourceKey> + use<'_> {
        self.identity_index.get(term).into_iter().flatten()
    }
}

#[cfg(test)]
mod tests;
