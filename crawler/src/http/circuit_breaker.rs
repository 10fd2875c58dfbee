//! A per-host circuit breaker. An open circuit rejects all requests for the rest of the run.

use std::cell::{Cell, RefCell};

use guru_schema::tables::Outcome;

use super::{Attempt, FailureCause};

/// The failure score that opens the circuit. Bisecting a batch of 50 down to one invalid entry
/// takes 7 consecutive failures.
const MAX_FAILURE_SCORE: u32 = 8;
/// The score of a request that got no response. Any other failure scores 1.
const UNREACHABLE_SCORE: u32 = MAX_FAILURE_SCORE / 2;

#[derive(Default)]
pub struct CircuitBreaker {
    success_count: Cell<u64>,
    /// The total score of the failures since the last success.
    failure_score: Cell<u32>,
    open_reason: RefCell<Option<String>>,
}

impl CircuitBreaker {
    /// Opens the circuit. If it is already open, the first reason is retained.
    pub fn open_circuit(&self, reason: String) {
        self.open_reason.borrow_mut().get_or_insert(reason);
    }

    pub fn is_open(&self) -> bool {
        self.open_reason.borrow().is_some()
    }

    pub fn open_reason(&self) -> Option<String> {
        self.open_reason.borrow().clone()
    }

    pub fn success_count(&self) -> u64 {
        self.success_count.get()
    }

    /// Records the last attempt of a request. `initial_success_count` is [`Self::success_count`]
    /// before its first attempt: a failure is ignored if another request has succeeded since.
    pub fn record_final_attempt(&self, attempt: &Attempt, initial_success_count: u64) {
        match attempt.record.outcome {
            Outcome::Throttled => {
                self.open_circuit("the host is still throttling requests after all retries".into())
            }
            // The host works, and the caller can split the request.
            Outcome::Failed if attempt.cause == Some(FailureCause::Oversized) => {}
            Outcome::Failed if self.success_count() == initial_success_count => {
                self.record_failure(attempt);
            }
            Outcome::Failed => {}
            _ => {
                self.success_count.set(self.success_count() + 1);
                self.failure_score.set(0);
            }
        }
    }

    fn record_failure(&self, attempt: &Attempt) {
        let is_unreachable = attempt.is_retryable && attempt.response.is_none();
        let score = if is_unreachable { UNREACHABLE_SCORE } else { 1 };
        self.failure_score.set(self.failure_score.get() + score);
        if self.failure_score.get() >= MAX_FAILURE_SCORE {
            let detail = attempt.record.detail.as_deref().unwrap_or_default();
            self.open_circuit(format!("too many consecutive requests failed: {detail}"));
        }
    }
}
