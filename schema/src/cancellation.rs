//! Progress reporting and cooperative cancellation of long computations.

use std::fmt;

/// The error of a computation that was cancelled before it finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stopped by a signal; the next run reuses the stages that were finished")
    }
}

impl std::error::Error for Cancelled {}

/// Receives the number of steps completed since its last call. An error aborts the computation.
pub type ProgressCallback<'a> = &'a (dyn Fn(usize) -> Result<(), Cancelled> + Sync);

/// Receives the progress of one stage or step. `()` discards it.
pub trait ProgressTask: Send + Sync {
    /// Adds `step_count` to the total. Not called if the total is unknown.
    fn add_total(&self, step_count: usize);

    /// Records that `step_count` more steps are complete.
    fn advance(&self, step_count: usize);
}

impl ProgressTask for () {
    fn add_total(&self, _step_count: usize) {}

    fn advance(&self, _step_count: usize) {}
}
