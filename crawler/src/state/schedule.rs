//! When a resource is due: after `max_age`, or sooner if it needs a retry.

use std::time::Duration;

use guru_schema::{TimestampMicros, tables::Outcome};

use super::{CrawlState, FetchState, synopsis_index::SynopsisIndex};
use crate::resource::ResourceKey;

/// The initial retry interval of a resource that robots.txt disallows.
const DISALLOWED_BACKOFF: Duration = Duration::from_hours(24);
/// The initial retry interval of a resource that has failed more than [`IMMEDIATE_RETRIES`] times.
const FAILURE_BACKOFF: Duration = Duration::from_hours(1);
/// The number of consecutive failures after which a resource is still due in the next run.
const IMMEDIATE_RETRIES: u32 = 2;
/// The maximum backoff of [`CrawlState::probe_key`].
pub(super) const PROBE_INTERVAL: Duration = Duration::from_hours(12);
/// The maximum interval between checks of an unconfirmed change, and the minimum for a confirmed
/// one. It is under a day, so that a nightly run always checks.
const RECHECK_INTERVAL: Duration = Duration::from_hours(20);

impl CrawlState {
    /// The time from which `key` should be requested again.
    pub fn get_due_time(&self, key: &ResourceKey, max_age: Duration) -> TimestampMicros {
        let Some(resource) = self.resources.get(key) else { return TimestampMicros(0) };
        if resource.attempted_at.is_in_future() {
            return TimestampMicros(0);
        }
        let is_probe = self.probe_key.as_ref() == Some(key);
        let max_backoff = if is_probe { max_age.min(PROBE_INTERVAL) } else { max_age };
        let failure_count = resource.consecutive_failures;
        let interval = match resource.outcome {
            // The revalidated response has since been lost.
            Outcome::Unchanged if resource.history.get_latest_response().is_none() => {
                Duration::ZERO
            }
            Outcome::Fetched
            | Outcome::Unchanged
            | Outcome::Imported
            | Outcome::Missing
            | Outcome::Rejected => {
                self.get_recheck_interval(resource).min(add_jitter(key, max_age))
            }
            Outcome::Disallowed => {
                compute_backoff(DISALLOWED_BACKOFF, failure_count).min(max_backoff)
            }
            Outcome::Failed => compute_failure_backoff(failure_count).min(max_backoff),
            _ => Duration::ZERO,
        };
        resource.attempted_at.saturating_add(interval)
    }

    /// The interval after which a response that may be a temporary fault is requested again.
    fn get_recheck_interval(&self, resource: &FetchState) -> Duration {
        let backoff = compute_failure_backoff(resource.consecutive_failures);
        match resource.history.get_change(&self.synopses) {
            // The interval doubles, so that a site that recovers from a long fault is soon reread.
            Some(change) if change.is_confirmed => {
                resource.attempted_at.duration_since(change.since).max(RECHECK_INTERVAL)
            }
            Some(change) => {
                let confirmation_time = change.since.saturating_add(self.confirm_period);
                let remaining_time = confirmation_time.duration_since(resource.attempted_at);
                backoff.min(RECHECK_INTERVAL).min(remaining_time)
            }
            None if resource.history.get_unusable_result().is_some() => backoff,
            None => Duration::MAX,
        }
    }
}

impl FetchState {
    /// The value of `consecutive_failures` after an attempt that followed `retry_count` failures.
    pub(super) fn count_failures(&self, retry_count: u32, synopses: &SynopsisIndex) -> u32 {
        let is_suspect = self.history.get_change(synopses).is_some()
            || self.history.get_unusable_result().is_some();
        match self.outcome {
            Outcome::Outdated => retry_count,
            Outcome::Failed | Outcome::Disallowed => retry_count + 1,
            _ if is_suspect => retry_count + 1,
            _ => 0,
        }
    }
}

fn compute_failure_backoff(failure_count: u32) -> Duration {
    if failure_count <= IMMEDIATE_RETRIES {
        return Duration::ZERO;
    }
    compute_backoff(FAILURE_BACKOFF, failure_count - IMMEDIATE_RETRIES)
}

/// Returns `initial_backoff` for a `failure_count` of 1, and doubles it up to 10 times.
fn compute_backoff(initial_backoff: Duration, failure_count: u32) -> Duration {
    initial_backoff * (1 << (failure_count - 1).min(10))
}

/// Multiplies `max_age` by a factor in `1.0..1.5` derived from `key`, so that the pages of one run
/// become due over many runs.
fn add_jitter(key: &ResourceKey, max_age: Duration) -> Duration {
    let hash = blake3::hash(key.to_string().as_bytes());
    max_age.mul_f64(1.0 + f64::from(hash.as_bytes()[0]) / 512.0)
}
