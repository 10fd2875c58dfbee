//! The summary of a crawl: which sources have failed or pending pages.

use std::{collections::BTreeMap, fmt};

use foldhash::HashSet;
use guru_schema::{TimestampMicros, redact::redact_message};
use serde::{Deserialize, Serialize};

use crate::{
    health::FailingSource,
    record::ChangeCause,
    resource::ResourceKey,
    source_api::{EnabledSource, Frontier},
    target::CrawlTarget,
};

pub(crate) const BUDGET_EXHAUSTED: &str =
    "`crawler.max_requests` or `crawler.max_minutes` was reached";

/// The result of the most recent crawl that returned without an error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastCrawl {
    /// The time at which it ended.
    pub ended_at: TimestampMicros,
    /// The sources that it fetched from and that have no failed or pending pages.
    pub complete_sources: Vec<String>,
    /// The other sources that it fetched from.
    pub incomplete_sources: Vec<IncompleteSource>,
}

impl LastCrawl {
    pub(crate) fn from_frontier(
        frontier: &Frontier,
        sources: &[EnabledSource],
        targets: &[CrawlTarget],
        abort_reasons: &BTreeMap<String, String>,
        is_budget_exhausted: bool,
    ) -> Self {
        let ended_at = TimestampMicros::now();
        let mut complete_sources = Vec::new();
        let mut incomplete_sources = Vec::new();
        for source in sources {
            let mut stop_reason = abort_reasons.get(source.name()).map(String::as_str);
            if stop_reason.is_none() && is_budget_exhausted {
                stop_reason = Some(BUDGET_EXHAUSTED);
            }
            match IncompleteSource::from_frontier(frontier, source, targets, stop_reason) {
                Some(incomplete_source) => incomplete_sources.push(incomplete_source),
                None => complete_sources.push(source.name().into()),
            }
        }
        Self { ended_at, complete_sources, incomplete_sources }
    }

    /// Whether this crawl completed `source` after its last failure.
    pub fn shows_recovery(&self, source: &FailingSource) -> bool {
        self.complete_sources.contains(&source.source)
            && self.ended_at > source.last_failed_at
            && !self.ended_at.is_in_future()
    }
}

/// A source for which a crawl ended with pages that failed, or that were due and not requested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IncompleteSource {
    /// The source's name.
    pub source: String,
    /// The number of pages whose last attempt failed, in this run or a previous one. That includes
    /// those that yield no record, and those whose earlier text is kept.
    pub failed_pages: usize,
    /// The number of other pages that were due when the crawl of this source ended early.
    pub pending_pages: usize,
    /// The number of failed pages that describe their film but no longer have a synopsis, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lost_synopses: Option<usize>,
    /// The reason why it ended early, or else the cause of the last failure.
    pub reason: String,
}

impl IncompleteSource {
    /// Counts the unfetched pages of `source`. `stop_reason` is set if its crawl ended early.
    fn from_frontier(
        frontier: &Frontier,
        source: &EnabledSource,
        targets: &[CrawlTarget],
        stop_reason: Option<&str>,
    ) -> Option<Self> {
        let state = frontier.get_state(&source.config);
        if stop_reason.is_none() && !state.has_unresolved_resources() {
            return None;
        }
        let required_keys: HashSet<ResourceKey> = targets
            .iter()
            .flat_map(|target| frontier.resolve_required_resources(source, target))
            .collect();
        let mut failed_pages = 0;
        let mut pending_pages = 0;
        let mut held_counts = BTreeMap::<ChangeCause, usize>::new();
        for key in &required_keys {
            if let Some(change) = state.get_held_change(key) {
                let status = state.describe_status(key).unwrap_or_default();
                tracing::debug!(
                    "{} of {}: {status}",
                    redact_message(&key.to_string()),
                    source.name()
                );
                *held_counts.entry(change.cause).or_default() += 1;
                failed_pages += 1;
            } else if state.has_failed(key) {
                failed_pages += 1;
            } else if stop_reason.is_some() && frontier.is_due(&source.config, key) {
                pending_pages += 1;
            }
        }
        if failed_pages + pending_pages == 0 {
            return None;
        }

        let has_other_failures = failed_pages > held_counts.values().sum();
        let last_failure = state.last_failure().filter(|_| has_other_failures);
        let mut reasons = Vec::from_iter(stop_reason.or(last_failure).map(redact_message));
        for (cause, page_count) in &held_counts {
            reasons.push(format!("earlier text is kept for {page_count} where {cause}"));
        }
        Some(Self {
            source: source.name().into(),
            failed_pages,
            pending_pages,
            lost_synopses: held_counts.get(&ChangeCause::NoSynopsis).copied(),
            reason: reasons.join("; "),
        })
    }
}

impl fmt::Display for IncompleteSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { source, failed_pages, pending_pages, reason, .. } = self;
        write!(f, "{source}: {failed_pages} failed, {pending_pages} pending ({reason})")
    }
}
