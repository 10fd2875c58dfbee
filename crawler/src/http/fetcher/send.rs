//! Sends one URL's request under the rate limits, and retries it.

use std::time::{Duration, Instant};

use guru_schema::{redact::redact_url, tables::Outcome};
use url::Url;

use super::Fetcher;
use crate::http::{
    Attempt, Classification, FailureCause, Request, Response, Site,
    backoff::{derive_backoff, enforce_backoff},
    classification::classify_response,
    host::Host,
    robots::ROBOTS_PATH,
};

impl Fetcher<'_> {
    pub(super) async fn send_with_retries(
        &self,
        site: &Site,
        host: &Host,
        request: &Request,
        url: &Url,
    ) -> Option<Attempt> {
        if site.policy.shares_rate_limit
            && let Some(backoff) = &*self.shared_backoff.borrow()
        {
            enforce_backoff(host, backoff, self.max_wait);
        }
        if self.lag_tracker.has_timed_out(site) {
            return None;
        }
        let initial_success_count = host.circuit_breaker.success_count();
        let mut retry_count = 0;
        loop {
            let retry_backoff = self.retry_policy.compute_backoff(retry_count);
            let attempt = self.send_once(site, host, request, url, retry_backoff).await?;
            if attempt.cause == Some(FailureCause::Lag) && !host.circuit_breaker.is_open() {
                let Some(delay) = self.record_lag(site, &attempt) else { return Some(attempt) };
                self.log_attempt(site, attempt).await;
                self.budget.sleep_until(Instant::now() + delay).await?;
                continue;
            }
            self.lag_tracker.record_recovery(site);
            if host.circuit_breaker.is_open()
                || !self.retry_policy.should_retry(request, &attempt, retry_count)
            {
                host.circuit_breaker.record_final_attempt(&attempt, initial_success_count);
                return Some(attempt);
            }

            let delay = self.retry_policy.get_delay(&attempt, retry_backoff);
            self.log_attempt(site, attempt).await;
            self.budget.sleep_until(Instant::now() + delay).await?;
            retry_count += 1;
        }
    }

    /// Returns the delay before `attempt` is retried, or `None` if the lag has lasted too long.
    fn record_lag(&self, site: &Site, attempt: &Attempt) -> Option<Duration> {
        let record = &attempt.record;
        let retry_after = record.backoff.as_ref().and_then(|backoff| backoff.get_remaining_time());
        let detail = record.detail.as_deref().unwrap_or_default();
        self.lag_tracker.record_refusal(site, detail, retry_after.unwrap_or_default())
    }

    /// Pauses `host` or opens its circuit, as `attempt` requires. A backoff that later runs must
    /// also apply is added to `attempt.record`.
    fn update_backoff(
        &self,
        site: &Site,
        host: &Host,
        attempt: &mut Attempt,
        retry_backoff: Duration,
    ) {
        if let Some(backoff) = derive_backoff(site, host, attempt, retry_backoff) {
            // A wait for lag delays one site, and not the others that a mirror serves on its host.
            let is_awaited_lag = attempt.cause == Some(FailureCause::Lag)
                && backoff.get_remaining_time() <= Some(self.max_wait);
            if !is_awaited_lag {
                self.apply_backoff(site, &backoff);
            }
            attempt.record.backoff = Some(backoff);
        } else if matches!(attempt.record.outcome, Outcome::Quota | Outcome::Unauthorised) {
            host.circuit_breaker.open_circuit(attempt.record.detail.clone().unwrap_or_default());
        } else if attempt.record.status == Some(503) {
            host.pause_for(site.policy.min_backoff);
        }
    }

    async fn send_once(
        &self,
        site: &Site,
        host: &Host,
        request: &Request,
        url: &Url,
        retry_backoff: Duration,
    ) -> Option<Attempt> {
        let _permit = host.acquire_permit(&self.budget).await?;
        let mut machine_permit =
            match self.machine_limiter.acquire_permit(site, &self.budget, self.max_wait).await {
                Ok(permit) => permit?,
                Err(reason) => {
                    host.circuit_breaker.open_circuit(reason);
                    return None;
                }
            };
        let started_at = Instant::now();
        let result = tokio::select! {
            result = self.client.send_request(site, request, url) => result,
            reason = self.budget.wait_for_interruption(request.output_path.is_some()) => {
                let failure = Classification::with_detail(Outcome::Failed, reason);
                self.log_attempt(site, Attempt::new(request, url, failure, None)).await;
                return None;
            }
        };

        let latency = result.as_ref().map_or(started_at.elapsed(), |response| response.latency);
        if let Some(pause) = site.policy.slow_response_pause
            && latency > pause.latency_threshold
        {
            host.rate_limiter.pause_for(pause.duration);
            machine_permit.delay_next_request(pause.duration, false);
        }

        let mut attempt = build_attempt(site, host, request, url, result);
        self.update_backoff(site, host, &mut attempt, retry_backoff);
        if let Some(backoff) = attempt.record.backoff.as_ref().filter(|backoff| backoff.is_shared) {
            machine_permit
                .delay_next_request(backoff.get_remaining_time().unwrap_or_default(), true);
        }
        let outcome = attempt.record.outcome;
        let is_denied =
            matches!(attempt.record.status, Some(401 | 403)) || outcome == Outcome::Throttled;
        host.probe_succeeded.set(!is_denied && url.path() != ROBOTS_PATH);

        if site.policy.redacts_logged_query {
            tracing::debug!("{}: {outcome} {}", site.name, redact_url(url.as_str()));
        } else {
            tracing::debug!("{}: {outcome} {}", site.name, attempt.record.url);
        }
        Some(attempt)
    }
}

/// Classifies `result`, taking into account the previous responses of `host`.
fn build_attempt(
    site: &Site,
    host: &Host,
    request: &Request,
    url: &Url,
    result: Result<Response, Classification>,
) -> Attempt {
    let (mut classification, response) = match result {
        Ok(response) => (classify_response(site, &response), Some(response)),
        Err(classification) => (classification, None),
    };
    if let Some(api_key) = &site.api_key {
        classification.detail = classification.detail.map(|detail| api_key.redact_text(&detail));
    }
    let status = response.as_ref().map(|response| response.status.as_u16());
    host.forbidden_counter.record_status(status);
    if host.forbidden_counter.is_blocked() {
        classification = Classification::with_detail(
            Outcome::Blocked,
            "the site returned repeated 403 responses",
        );
    }
    Attempt::new(request, url, classification, response)
}
