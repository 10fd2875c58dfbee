//! Estimates the requests and the duration of the next crawl, without using the network.

use std::collections::HashSet;

use guru_lake::Lake;
use serde::Serialize;

use crate::{
    Result,
    crawler::Crawler,
    source_api::{EnabledSource, Frontier},
    target::CrawlTarget,
};

/// The number of slow responses after which the batch sizes of one source have converged.
const CALIBRATION_REQUEST_COUNT: u64 = 6;

/// The estimated cost of the next crawl.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CrawlEstimate {
    /// The total number of requests, limited by the budget.
    pub requests: u64,
    /// The duration at the configured rates, limited by the budget. Sites are crawled concurrently.
    pub minutes: f64,
    /// The duration if responses are slow, limited by the budget.
    pub max_minutes: f64,
    /// The estimate for each source, ignoring the budget.
    pub sources: Vec<SourceEstimate>,
}

/// The estimated cost of the next crawl of one source.
#[derive(Clone, Debug, Serialize)]
pub struct SourceEstimate {
    /// The source's name.
    pub source: String,
    /// The number of films that have a resource due, or will have once their ids are resolved.
    pub films: u64,
    /// The number of requests, excluding retries and redirects.
    pub requests: u64,
    /// The duration at the configured rate.
    pub minutes: f64,
    /// The duration if responses are slow. A `Crawl-delay`, lag or retries can exceed it.
    pub max_minutes: f64,
    /// The host backoff because of which the source will be skipped, if any.
    #[serde(rename = "waiting")]
    pub backoff_reason: Option<String>,
}

impl Crawler {
    /// Estimates the next crawl from the archive. It does not write to `lake`.
    pub fn estimate(&self, lake: Option<&Lake>, targets: &[CrawlTarget]) -> Result<CrawlEstimate> {
        let frontier = self.load_frontier(lake)?;
        let unresolved_flags: Vec<bool> =
            targets.iter().map(|target| self.is_unresolved(&frontier, target)).collect();

        let mut total = CrawlEstimate::default();
        // Sources that share a rate limit run sequentially, so their durations add up.
        let mut shared_limit_minutes = 0.0;
        let mut shared_limit_max_minutes = 0.0;
        for source in self.iter_online_sources() {
            let estimate = self.estimate_source(&frontier, source, targets, &unresolved_flags);
            if source.config.site.policy.shares_rate_limit {
                shared_limit_minutes += estimate.minutes;
                shared_limit_max_minutes += estimate.max_minutes;
            }
            total.requests += estimate.requests;
            total.minutes = total.minutes.max(estimate.minutes).max(shared_limit_minutes);
            total.max_minutes =
                total.max_minutes.max(estimate.max_minutes).max(shared_limit_max_minutes);
            total.sources.push(estimate);
        }

        let max_requests = self.settings.max_requests.map(|count| count as f64);
        let request_fraction = get_fraction_within_limit(total.requests as f64, max_requests);
        let fraction = request_fraction
            .min(get_fraction_within_limit(total.minutes, self.settings.max_minutes));
        let time_limit = self.settings.max_minutes.unwrap_or(f64::INFINITY);
        Ok(CrawlEstimate {
            requests: (total.requests as f64 * fraction).round() as u64,
            minutes: total.minutes * fraction,
            max_minutes: (total.max_minutes * request_fraction).min(time_limit),
            sources: total.sources,
        })
    }

    /// Whether an identity provider has a resource for `target` that it has never requested.
    fn is_unresolved(&self, frontier: &Frontier, target: &CrawlTarget) -> bool {
        let mut providers = self
            .sources
            .iter()
            .filter(|source| source.is_identity_provider() && source.config.is_fetch_enabled);
        providers.any(|source| {
            let state = frontier.get_state(&source.config);
            let keys = frontier.resolve_required_resources(source, target);
            keys.iter().any(|key| !key.kind.is_shared() && state.get_last_outcome(key).is_none())
        })
    }

    /// `unresolved_flags` has the result of [`Self::is_unresolved`] for each of `targets`.
    fn estimate_source(
        &self,
        frontier: &Frontier,
        source: &EnabledSource,
        targets: &[CrawlTarget],
        unresolved_flags: &[bool],
    ) -> SourceEstimate {
        let config = &source.config;
        let mut estimate = SourceEstimate {
            source: source.name().into(),
            films: 0,
            requests: 0,
            minutes: 0.0,
            max_minutes: 0.0,
            backoff_reason: None,
        };
        if let Some(backoff) = frontier.find_backoff(config)
            && backoff.get_remaining_time() > Some(self.settings.max_wait())
        {
            estimate.backoff_reason = Some(backoff.to_string());
            return estimate;
        }

        let mut due_keys = HashSet::new();
        let mut unresolved_count = 0;
        for (target, &is_unresolved) in targets.iter().zip(unresolved_flags) {
            let mut keys = frontier.resolve_required_resources(source, target);
            let is_waiting_for_id = keys.is_empty() && is_unresolved;
            keys.retain(|key| frontier.is_due(config, key));
            estimate.films += u64::from(is_waiting_for_id || !keys.is_empty());
            unresolved_count += usize::from(is_waiting_for_id);
            due_keys.extend(keys);
        }
        estimate.requests =
            source.implementation.estimate_request_count(config, &due_keys, unresolved_count)
                as u64;
        estimate.minutes = estimate.requests as f64 * config.site.min_interval.as_secs_f64() / 60.0;
        estimate.max_minutes = estimate_slow_seconds(source, estimate.requests) / 60.0;
        estimate
    }
}

/// The duration of `request_count` requests to `source`, if its responses are slow.
fn estimate_slow_seconds(source: &EnabledSource, request_count: u64) -> f64 {
    let site = &source.config.site;
    let defaults = source.implementation.defaults();
    let concurrency = if defaults.path_templates.is_some() { site.max_concurrency } else { 1 };
    let mut request_seconds = defaults.slow_request_seconds / concurrency as f64;
    let mut pause_seconds = 0.0;
    let mut interval_seconds = site.min_interval.as_secs_f64();
    if let Some(pause) = site.policy.slow_response_pause {
        let pause_count = request_count.min(CALIBRATION_REQUEST_COUNT);
        pause_seconds = pause_count as f64 * pause.duration.as_secs_f64();
        // Each part of a split batch is subject to the rate limit.
        interval_seconds *= request_seconds / pause.latency_threshold.as_secs_f64();
    }
    request_seconds = request_seconds.max(interval_seconds);
    request_count as f64 * request_seconds + pause_seconds
}

fn get_fraction_within_limit(total: f64, limit: Option<f64>) -> f64 {
    match limit {
        Some(limit) if limit < total => limit / total,
        _ => 1.0,
    }
}
