//! Waiting for an API that refuses requests while its replicas lag, as MediaWiki's `maxlag` does.
//!
//! Lag lasts from minutes to hours, so the wait is limited by time and not by a retry count. It
//! applies to one site, and holds no permit, so other sites continue in the meantime.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use super::Site;

/// The interval between retries grows with the duration of the lag, up to this limit.
const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(30);

pub struct LagTracker {
    max_lag: Duration,
    lags_by_site: RefCell<HashMap<String, Lag>>,
}

/// The consecutive refusals of one site.
struct Lag {
    started_at: Instant,
    refusal_count: u32,
    last_detail: String,
    has_timed_out: bool,
}

impl LagTracker {
    pub fn new(max_lag: Duration) -> Self {
        Self { max_lag, lags_by_site: RefCell::default() }
    }

    /// Returns the delay before the retry, which is at least `retry_after`, or `None` if the retry
    /// would be later than `max_lag` after the first refusal.
    pub fn record_refusal(
        &self,
        site: &Site,
        detail: &str,
        retry_after: Duration,
    ) -> Option<Duration> {
        let mut lags = self.lags_by_site.borrow_mut();
        let lag = lags.entry(site.name.clone()).or_insert_with(|| {
            tracing::warn!("{}: {detail}; waiting for up to {:?}", site.name, self.max_lag);
            Lag {
                started_at: Instant::now(),
                refusal_count: 0,
                last_detail: String::new(),
                has_timed_out: false,
            }
        });
        lag.refusal_count += 1;
        lag.last_detail = detail.into();
        let elapsed_time = lag.started_at.elapsed();
        let remaining_time = self.max_lag.saturating_sub(elapsed_time);
        lag.has_timed_out = retry_after > remaining_time;
        let interval = (elapsed_time / 8).min(MAX_RETRY_INTERVAL).min(remaining_time);
        (!lag.has_timed_out).then_some(interval.max(retry_after))
    }

    pub fn record_recovery(&self, site: &Site) {
        self.lags_by_site.borrow_mut().remove(&site.name);
    }

    /// Whether `site` has also refused a retry, so that its lag is not momentary.
    pub fn is_persistent(&self, site: &Site) -> bool {
        self.lags_by_site.borrow().get(&site.name).is_some_and(|lag| lag.refusal_count > 1)
    }

    pub fn has_timed_out(&self, site: &Site) -> bool {
        self.lags_by_site.borrow().get(&site.name).is_some_and(|lag| lag.has_timed_out)
    }

    /// Describes the lag of `site`, if its last response was a refusal.
    pub fn describe_lag(&self, site: &Site) -> Option<String> {
        let lags = self.lags_by_site.borrow();
        Some(format!("{}; the next run resumes the crawl", lags.get(&site.name)?.last_detail))
    }
}
