//! The state of each policy for one host, and admission of a request under all of them.

use std::{
    cell::Cell,
    rc::Rc,
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, MutexGuard, SemaphorePermit};

use super::{
    Budget,
    block_detection::ForbiddenCounter,
    circuit_breaker::CircuitBreaker,
    rate_limit::{RateLimiter, sleep_precisely_until},
    robots::RobotsCache,
};

pub struct Host {
    pub origin: String,
    pub rate_limiter: Rc<RateLimiter>,
    pub circuit_breaker: CircuitBreaker,
    pub robots_cache: RobotsCache,
    pub forbidden_counter: ForbiddenCounter,
    /// Whether the last request was for a page, and its response was not 401, 403 or throttled.
    /// Concurrency is 1 while this is `false`, so that a host that denies access gets no burst.
    pub probe_succeeded: Cell<bool>,
    probe_lock: Mutex<()>,
    paused_until: Cell<Instant>,
}

/// Held for the duration of one request.
pub struct RequestPermit<'a> {
    _concurrency_permit: SemaphorePermit<'a>,
    _probe_guard: Option<MutexGuard<'a, ()>>,
}

impl Host {
    pub fn new(origin: String, rate_limiter: Rc<RateLimiter>) -> Self {
        Self {
            origin,
            rate_limiter,
            circuit_breaker: CircuitBreaker::default(),
            robots_cache: RobotsCache::default(),
            forbidden_counter: ForbiddenCounter::default(),
            probe_succeeded: Cell::new(false),
            probe_lock: Mutex::default(),
            paused_until: Cell::new(Instant::now()),
        }
    }

    /// Pauses this host only, even if it shares its rate limiter.
    pub fn pause_for(&self, duration: Duration) {
        self.paused_until.set(self.paused_until.get().max(Instant::now() + duration));
    }

    /// Waits until a request may start, and charges it to `budget`. Returns `None` if the circuit
    /// is open or `budget` is exhausted.
    pub async fn acquire_permit(&self, budget: &Budget) -> Option<RequestPermit<'_>> {
        // A pause of this host must not block the others that share its rate limiter.
        if self.paused_until.get() > Instant::now() && !self.circuit_breaker.is_open() {
            sleep_precisely_until(self.paused_until.get(), budget).await?;
        }
        let mut probe_guard = Some(self.probe_lock.lock().await);
        if self.probe_succeeded.get() {
            probe_guard = None;
        }
        let (concurrency_permit, _queue_guard) = self.rate_limiter.acquire_permit().await;

        // The response to a concurrent request can pause the host or open the circuit in any wait.
        loop {
            if self.circuit_breaker.is_open() {
                return None;
            }
            match self.try_acquire_token() {
                Ok(()) => break,
                Err(available_at) => sleep_precisely_until(available_at, budget).await?,
            }
        }
        if !budget.try_consume_request() {
            return None;
        }
        Some(RequestPermit { _concurrency_permit: concurrency_permit, _probe_guard: probe_guard })
    }

    fn try_acquire_token(&self) -> Result<(), Instant> {
        if self.paused_until.get() > Instant::now() {
            return Err(self.paused_until.get());
        }
        self.rate_limiter.try_acquire_token()
    }
}
