//! The scheduler. From what each [`Stage`] declares, it derives the execution order, which cached
//! results can be reused, and which items an incremental build must recompute.

mod cache;
mod change_cache;
mod context;
mod dag;
mod estimate;
mod executor;
mod incremental;
mod inputs;
mod prepared;
mod report;
mod selection;
mod stage;
mod state;
mod streaming;
#[cfg(test)]
mod tests;
pub mod write_mode;

use std::{
    sync::mpsc::{self, Sender},
    thread,
};

use anyhow::{Result, ensure};

use self::report::StageResult;
pub use self::{
    context::StageContext,
    dag::{include_ancestors, include_descendants, sort_topologically},
    estimate::Estimate,
    executor::{StageExecutor, catch_panic},
    inputs::ListedFile,
    prepared::PreparedStage,
    report::{StageReport, StageStatus},
    selection::StageSelection,
    stage::Stage,
    state::{RunState, Tables},
    streaming::StreamingOutput,
};
use crate::{Cancelled, RunOptions};

/// Stages run concurrently only while their outputs total fewer rows than this. Below it, a single
/// stage leaves cores idle and memory free.
const MAX_CONCURRENT_ROW_COUNT: u64 = 10_000_000;
/// Stages run concurrently only if no input is larger than this.
const MAX_CONCURRENT_FILE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum TaskState {
    Pending,
    Running,
    Finished,
}

/// A stage and its scheduling state.
struct Task<'a> {
    stage: &'a Stage<'a>,
    is_selected: bool,
    state: TaskState,
    /// Whether its estimate has yet to be checked against the memory limit.
    needs_limit_check: bool,
}

/// The index of a finished task, and its result.
type Completion = (usize, Result<StageResult>);

/// Starts each stage once its dependencies have finished.
pub struct Scheduler<'a> {
    stages: &'a [Stage<'a>],
    tasks: Vec<Task<'a>>,
    options: &'a RunOptions,
}

impl<'a> Scheduler<'a> {
    /// `stages` must be in topological order, with one entry of `selection_mask` each.
    pub fn new(stages: &'a [Stage<'a>], selection_mask: &[bool], options: &'a RunOptions) -> Self {
        let tasks = stages.iter().zip(selection_mask).map(|(stage, &is_selected)| Task {
            stage,
            is_selected,
            state: TaskState::Pending,
            needs_limit_check: is_selected,
        });
        Self { stages, tasks: tasks.collect(), options }
    }

    /// Brings the selected stages up to date. Each stage that succeeds is added to `state` and
    /// `reports`. After the first error, running stages finish and no other stage starts.
    pub fn run_stages(
        mut self,
        state: &mut RunState<'a>,
        reports: &mut Vec<StageReport>,
    ) -> Result<()> {
        let (sender, receiver) = mpsc::channel::<Completion>();
        let mut outcome = Ok(());
        thread::scope(|scope| {
            loop {
                while outcome.is_ok()
                    && let Some(index) = self.find_ready_task(state)
                {
                    outcome = self.start_task(index, state, scope, sender.clone());
                }
                if !self.has_running_task() {
                    break;
                }

                self.prefetch_file_hashes(state);
                let (index, result) = receiver.recv().expect("`sender` is still alive");
                let task = &mut self.tasks[index];
                task.state = TaskState::Finished;
                match result {
                    Ok(result) => {
                        if result.report.pending_plan.is_some() {
                            self.deselect_descendants(index);
                        }
                        self.record_result(result, state, reports);
                    }
                    Err(error) if outcome.is_ok() => outcome = Err(add_context(error, task.stage)),
                    Err(_) => {}
                }
            }
        });
        outcome
    }

    /// Starts the task at `index`, which sends its result to `sender`. Only a stage that must be
    /// executed gets a thread.
    fn start_task<'scope>(
        &mut self,
        index: usize,
        state: &mut RunState<'a>,
        scope: &'scope thread::Scope<'scope, '_>,
        sender: Sender<Completion>,
    ) -> Result<()>
    where
        'a: 'scope,
    {
        let Task { stage, is_selected, .. } = self.tasks[index];
        self.options.cancellation.check()?;
        self.check_memory_limits(state)?;
        if is_selected {
            self.check_dependencies_built(stage, state)?;
        }

        let cache_status =
            state.load_cache_status(stage).map_err(|error| add_context(error, stage))?;
        let executor = StageExecutor::new(state, stage, cache_status, self.options)?;
        let send_result =
            move |result| sender.send((index, result)).expect("the receiver outlives the tasks");
        if !is_selected {
            send_result(Ok(executor.skip()));
        } else if executor.is_cache_hit() {
            send_result(executor.execute());
        } else {
            scope.spawn(move || send_result(executor.execute()));
        }
        self.tasks[index].state = TaskState::Running;
        Ok(())
    }

    /// Keeps `state.records` and `reports` in topological order, so that the manifest does not
    /// depend on the order in which stages finish.
    fn record_result(
        &self,
        result: StageResult,
        state: &mut RunState,
        reports: &mut Vec<StageReport>,
    ) {
        let find_index = |name: &str| self.tasks.iter().position(|task| task.stage.name == name);
        state.records.extend(result.record);
        state.records.sort_by_key(|record| find_index(&record.name));
        reports.push(result.report);
        reports.sort_by_key(|report| find_index(&report.name));
    }

    /// Deselects the stages downstream of the task at `index`, none of which has started.
    fn deselect_descendants(&mut self, index: usize) {
        let mut mask = vec![false; self.tasks.len()];
        mask[index] = true;
        include_descendants(self.stages, &mut mask);
        for (task, is_downstream) in self.tasks.iter_mut().zip(mask) {
            task.is_selected &= !is_downstream;
            task.needs_limit_check &= !is_downstream;
        }
    }

    fn has_running_task(&self) -> bool {
        self.tasks.iter().any(|task| task.state == TaskState::Running)
    }

    fn unfinished_stages(&self) -> impl Iterator<Item = &'a Stage<'a>> {
        self.tasks.iter().filter(|task| task.state != TaskState::Finished).map(|task| task.stage)
    }

    /// Returns the index of the first task that can start now.
    fn find_ready_task(&self, state: &RunState) -> Option<usize> {
        if self.has_running_task() && !self.allows_concurrency(state) {
            return None;
        }
        self.tasks.iter().position(|task| {
            task.state == TaskState::Pending
                && !self.unfinished_stages().any(|upstream| task.stage.depends_on(upstream))
        })
    }

    fn allows_concurrency(&self, state: &RunState) -> bool {
        let outputs = state.records.iter().flat_map(|record| record.outputs.values());
        let row_count: u64 = outputs.map(|files| files.row_count).sum();
        row_count < MAX_CONCURRENT_ROW_COUNT
            && state.input_resolver.get_max_size() <= MAX_CONCURRENT_FILE_BYTES
    }

    /// Hashes the input files of pending stages while others run. I/O errors are ignored here, and
    /// raised when that stage starts.
    fn prefetch_file_hashes(&self, state: &mut RunState) {
        for task in self.tasks.iter().filter(|task| task.state == TaskState::Pending) {
            for source in &task.stage.input_files {
                state.input_resolver.prefetch_local_files(source);
            }
        }
    }

    /// Fails early if a stage that is certain to be built would exceed the memory limit. Each stage
    /// is checked once, as soon as the tables of its estimator are final.
    fn check_memory_limits(&mut self, state: &mut RunState) -> Result<()> {
        let pending_tables: Vec<&str> =
            self.unfinished_stages().flat_map(|stage| &stage.outputs).copied().collect();
        for task in self.tasks.iter_mut().filter(|task| task.needs_limit_check) {
            let stage = task.stage;
            let Some(estimator) = &stage.estimator else { continue };
            if stage.is_volatile || estimator.reads_any(&pending_tables) {
                continue;
            }
            if !state.load_cache_status(stage)?.list_stale_reasons(&pending_tables).is_empty() {
                stage.check_memory_limit(state.lake, &state.open_tables()?)?;
            }
            task.needs_limit_check = false;
        }
        Ok(())
    }

    /// Fails if a dependency of `stage` has no record, because it is unselected and was never built.
    fn check_dependencies_built(&self, stage: &Stage, state: &RunState) -> Result<()> {
        for task in self.tasks.iter().filter(|task| stage.depends_on(task.stage)) {
            let dependency = &task.stage.name;
            ensure!(
                state.records.iter().any(|record| record.name == *dependency),
                "{name} depends on {dependency}, which has never been built; use --to {name}",
                name = stage.name
            );
        }
        Ok(())
    }
}

/// Adds the name of `stage` to `error`, unless it is a cancellation.
fn add_context(error: anyhow::Error, stage: &Stage) -> anyhow::Error {
    if error.is::<Cancelled>() {
        return error;
    }
    error.context(format!("{} failed, so nothing was published", stage.name))
}
