//! Rate limiting: a minimum interval between requests, and a maximum concurrency.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use governor::{DefaultDirectRateLimiter, Quota, clock::Clock};
use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

use super::Budget;

/// The maximum lateness of a Tokio timer. Bursts are not allowed, so this would cost 10% of the
/// throughput at 100 requests per second. A blocking thread sleeps for this last part of a wait.
const TIMER_SLACK: Duration = Duration::from_millis(3);

/// The rate limiter of one host, or of all hosts that share a limit.
pub struct RateLimiter {
    min_interval: Cell<Duration>,
    /// `None` if `min_interval` is zero.
    token_bucket: RefCell<Option<DefaultDirectRateLimiter>>,
    concurrency: Semaphore,
    /// Grants tokens in FIFO order.
    queue: Mutex<()>,
    paused_until: Cell<Instant>,
}

impl RateLimiter {
    pub fn new(min_interval: Duration, max_concurrency: usize) -> Self {
        Self {
            min_interval: Cell::new(min_interval),
            token_bucket: RefCell::new(create_token_bucket(min_interval)),
            concurrency: Semaphore::new(max_concurrency),
            queue: Mutex::new(()),
            paused_until: Cell::new(Instant::now()),
        }
    }

    /// Sets the interval to `min_interval` if that is longer. The new interval starts now.
    pub fn increase_interval(&self, min_interval: Duration) {
        if min_interval > self.min_interval.get() {
            self.min_interval.set(min_interval);
            self.token_bucket.replace(create_token_bucket(min_interval));
            self.pause_for(min_interval);
        }
    }

    pub fn pause_for(&self, duration: Duration) {
        self.paused_until.set(self.paused_until.get().max(Instant::now() + duration));
    }

    /// Waits for a concurrency permit, and then for the lock on the head of the queue.
    pub async fn acquire_permit(&self) -> (SemaphorePermit<'_>, MutexGuard<'_, ()>) {
        let permit = self.concurrency.acquire().await.expect("the semaphore is never closed");
        (permit, self.queue.lock().await)
    }

    /// Takes a token, or returns the time at which the next one is available.
    pub fn try_acquire_token(&self) -> Result<(), Instant> {
        if Instant::now() < self.paused_until.get() {
            return Err(self.paused_until.get());
        }
        let Some(bucket) = &*self.token_bucket.borrow() else { return Ok(()) };
        bucket
            .check()
            .map_err(|not_until| Instant::now() + not_until.wait_time_from(bucket.clock().now()))
    }
}

/// The capacity is one token, because `Quota::per_second(n)` would allow a burst of `n`.
fn create_token_bucket(min_interval: Duration) -> Option<DefaultDirectRateLimiter> {
    Quota::with_period(min_interval).map(governor::RateLimiter::direct)
}

/// Sleeps until just after `wake_time`. Returns `None` if `budget` is exhausted first.
pub async fn sleep_precisely_until(wake_time: Instant, budget: &Budget) -> Option<()> {
    budget.sleep_until(wake_time.checked_sub(TIMER_SLACK).unwrap_or(wake_time)).await?;
    let sleep = move || std::thread::sleep(wake_time.saturating_duration_since(Instant::now()));
    tokio::task::spawn_blocking(sleep).await.ok()
}
