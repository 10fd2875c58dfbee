//! When to retry a request, and after what delay.

use std::time::Duration;

use guru_schema::tables::Outcome;

use super::{Attempt, Request};
use crate::settings::{Settings, to_duration};

pub struct RetryPolicy {
    max_retries: u32,
    initial_backoff_seconds: f64,
    max_delay: Duration,
}

impl RetryPolicy {
    pub fn from_settings(settings: &Settings) -> Self {
        Self {
            max_retries: settings.retries,
            initial_backoff_seconds: settings.backoff_seconds,
            max_delay: settings.max_wait(),
        }
    }

    /// The exponential backoff after `retry_count` retries, with up to 50% of jitter added.
    pub fn compute_backoff(&self, retry_count: u32) -> Duration {
        let multiplier = 2f64.powi(retry_count.min(30) as i32);
        to_duration(self.initial_backoff_seconds * multiplier * (1.0 + fastrand::f64() / 2.0))
    }

    pub fn should_retry(&self, request: &Request, attempt: &Attempt, retry_count: u32) -> bool {
        let is_throttled = attempt.record.outcome == Outcome::Throttled;
        attempt.is_retryable
            && (request.retries_errors || is_throttled)
            && retry_count < self.max_retries
    }

    /// The delay before the retry of `attempt`. A throttled host is already paused, so it has none.
    pub fn get_delay(&self, attempt: &Attempt, backoff: Duration) -> Duration {
        match attempt.record.outcome {
            Outcome::Throttled => Duration::ZERO,
            _ => backoff.min(self.max_delay),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_with_jitter() {
        let settings = Settings { backoff_seconds: 1.0, ..Settings::default() };
        let policy = RetryPolicy::from_settings(&settings);
        let delays: Vec<f64> = (0..100).map(|_| policy.compute_backoff(2).as_secs_f64()).collect();
        assert!(delays.iter().all(|delay| (4.0..=6.0).contains(delay)));
        assert!(delays.iter().any(|&delay| delay != delays[0]));
    }
}
