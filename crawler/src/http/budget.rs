//! The stop conditions of a crawl: `max_requests`, `max_minutes` and cancellation.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use crate::settings::{Settings, to_duration};

/// The interval at which a wait checks the stop conditions.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct Budget {
    request_count: Cell<u64>,
    max_requests: Option<u64>,
    deadline: Option<Instant>,
    cancel_flag: Arc<AtomicBool>,
}

impl Budget {
    pub fn new(settings: &Settings, cancel_flag: Arc<AtomicBool>) -> Self {
        let max_duration = settings.max_minutes.map(|minutes| to_duration(minutes * 60.0));
        Self {
            request_count: Cell::new(0),
            max_requests: settings.max_requests,
            deadline: max_duration.map(|duration| Instant::now() + duration),
            cancel_flag,
        }
    }

    pub fn request_count(&self) -> u64 {
        self.request_count.get()
    }

    pub fn is_exhausted(&self) -> bool {
        self.cancel_flag.load(Ordering::Relaxed)
            || self.max_requests.is_some_and(|max_requests| self.request_count() >= max_requests)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Counts one request. Returns `false`, and counts nothing, if the budget is exhausted.
    pub fn try_consume_request(&self) -> bool {
        if self.is_exhausted() {
            return false;
        }
        self.request_count.set(self.request_count() + 1);
        true
    }

    /// Sleeps until `wake_time`. Returns `None` as soon as the budget is exhausted.
    pub async fn sleep_until(&self, wake_time: Instant) -> Option<()> {
        while !self.is_exhausted() {
            match wake_time.checked_duration_since(Instant::now()) {
                Some(remaining) => tokio::time::sleep(remaining.min(POLL_INTERVAL)).await,
                None => return Some(()),
            }
        }
        None
    }

    /// Waits until `max_minutes` have passed, or the crawl is cancelled.
    pub async fn wait_for_deadline(&self) {
        let Some(deadline) = self.deadline else { return self.wait_for_cancellation().await };
        let _ = tokio::time::timeout_at(deadline.into(), self.wait_for_cancellation()).await;
    }

    /// Waits until a request in flight must be abandoned, and returns the reason. Only a download,
    /// whose duration `timeout_seconds` does not bound, is abandoned at the deadline.
    pub async fn wait_for_interruption(&self, is_download: bool) -> &'static str {
        if is_download {
            self.wait_for_deadline().await;
        } else {
            self.wait_for_cancellation().await;
        }
        if self.cancel_flag.load(Ordering::Relaxed) {
            "the run was stopped"
        } else {
            "the download did not finish within `crawler.max_minutes`"
        }
    }

    async fn wait_for_cancellation(&self) {
        while !self.cancel_flag.load(Ordering::Relaxed) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
