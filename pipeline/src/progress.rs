//! Progress reporting. The caller of a run decides how progress is displayed.

use guru_schema::ProgressTask;

use crate::{CancellationToken, Cancelled};

/// Receives the progress of a run.
pub trait Progress: Send + Sync {
    /// Called when the stage or step `name` starts. The task is dropped when it ends. Several tasks
    /// can be active at once.
    fn start_task(&self, name: &str) -> Box<dyn ProgressTask>;
}

/// Discards all progress.
pub struct NoProgress;

impl Progress for NoProgress {
    fn start_task(&self, _name: &str) -> Box<dyn ProgressTask> {
        Box::new(())
    }
}

/// The progress task of a stage, combined with the run's cancellation token.
pub(crate) struct StageProgress {
    pub task: Box<dyn ProgressTask>,
    pub cancellation: CancellationToken,
}

impl StageProgress {
    /// Records `step_count` completed steps, and returns [`Cancelled`] if the run was cancelled.
    pub fn report_steps(&self, step_count: usize) -> Result<(), Cancelled> {
        self.task.advance(step_count);
        self.cancellation.check()
    }
}

impl Default for StageProgress {
    fn default() -> Self {
        Self { task: Box::new(()), cancellation: CancellationToken::default() }
    }
}
