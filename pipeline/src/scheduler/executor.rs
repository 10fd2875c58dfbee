//! Executing one stage, or reusing its cached result.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::Arc,
    time::Instant,
};

use anyhow::{Context, Result, bail};
use guru_lake::{Lake, Manifest, Reader, StageRecord};
use guru_schema::TimestampMicros;
use serde_json::Value;

use super::{
    RunState, Stage, StageContext, StageReport, StageResult, StageStatus, Tables,
    cache::StageCacheStatus, change_cache::ChangeCache, incremental::IncrementalState,
};
use crate::{RunOptions, cpu_timer::CpuTimer, progress::StageProgress, shards::PlanRequest};

/// Executes one stage. It copies what it needs of the [`RunState`], so it can run on another thread.
pub struct StageExecutor<'a> {
    lake: &'a Lake,
    parent: Option<Arc<Manifest>>,
    /// The outputs of all finished stages, for the stage's estimator.
    upstream_tables: Reader,
    stage: &'a Stage<'a>,
    cache_status: StageCacheStatus,
    change_cache: ChangeCache,
    options: &'a RunOptions,
}

impl<'a> StageExecutor<'a> {
    pub fn new(
        state: &RunState<'a>,
        stage: &'a Stage<'a>,
        cache_status: StageCacheStatus,
        options: &'a RunOptions,
    ) -> Result<Self> {
        Ok(Self {
            lake: state.lake,
            parent: state.parent.clone(),
            upstream_tables: state.open_tables()?,
            stage,
            cache_status,
            change_cache: state.change_cache.clone(),
            options,
        })
    }

    /// Whether [`Self::execute`] returns a cached record without calling the build function.
    pub fn is_cache_hit(&self) -> bool {
        !self.stage.is_volatile && self.find_reusable_record().is_some()
    }

    fn find_reusable_record(&self) -> Option<&StageRecord> {
        if self.options.selection.force {
            return None;
        }
        self.cache_status.find_up_to_date_record()
    }

    /// Returns the result of a stage that is not selected.
    pub fn skip(&self) -> StageResult {
        let (status, record) = match self.cache_status.find_consistent_record() {
            Some(record) => (StageStatus::Reused, Some(record)),
            None => (StageStatus::Skipped, self.cache_status.newest_record()),
        };
        let mut result = self.create_result(status, record.cloned());
        result.report.stale_reasons = self.cache_status.list_stale_reasons(&[]);
        result
    }

    /// Builds the stage and saves a checkpoint, unless a cached record is up to date.
    pub fn execute(&self) -> Result<StageResult> {
        let timer = Instant::now();
        let cpu_timer = CpuTimer::start();
        let mut result =
            if self.is_cache_hit() { self.reuse()? } else { catch_panic(|| self.build())? };

        let report = &mut result.report;
        report.seconds = timer.elapsed().as_secs_f64();
        report.cpu_seconds = cpu_timer.elapsed_seconds();
        report.stale_reasons = if self.options.selection.force {
            vec!["--force".into()]
        } else {
            self.cache_status.list_stale_reasons(&[])
        };
        let stage = &self.stage.name;
        match report.status {
            StageStatus::Built => {
                tracing::info!(stage, seconds = (report.seconds * 1e3).round() / 1e3, "built");
            }
            StageStatus::Reused => tracing::info!(stage, "reused"),
            StageStatus::Skipped => tracing::info!(stage, "waiting for shards"),
        }
        Ok(result)
    }

    fn reuse(&self) -> Result<StageResult> {
        let record = self.find_reusable_record().context("the stage has no reusable record")?;
        Ok(self.create_result(StageStatus::Reused, Some(record.clone())))
    }

    fn build(&self) -> Result<StageResult> {
        self.stage.check_memory_limit(self.lake, &self.upstream_tables)?;
        match (&self.stage.shard_job, self.options.shards) {
            (Some(job), Some(shard_options)) => self.build_from_shards(&PlanRequest {
                job,
                expected_record: &self.cache_status.expected_record,
                inputs: &self.cache_status.input_tables,
                shard_count: shard_options.shard_count,
            }),
            _ => self.call_build_function(),
        }
    }

    fn call_build_function(&self) -> Result<StageResult> {
        let timer = Instant::now();
        let mut context = self.create_context()?;
        let build_result = (self.stage.build_fn)(&mut context);

        // Checked before `build_result`, because a partially read file may be the cause of an error.
        self.cache_status.input_files.check_unchanged()?;
        build_result?;

        if context.is_last_build_reused && context.is_up_to_date {
            return self.reuse();
        }
        let StageContext { outputs, notes, shardable_cpu_seconds, .. } = context;
        let mut result = self.save_build(outputs, notes, timer.elapsed().as_secs_f64())?;
        result.report.shardable_cpu_seconds = shardable_cpu_seconds;
        Ok(result)
    }

    /// Commits the plan of `request` if it has all of its shards, and otherwise skips the stage.
    fn build_from_shards(&self, request: &PlanRequest) -> Result<StageResult> {
        let plan = request.load_or_create_plan(self.lake, self.start_progress())?;
        let summary = plan.summarize(self.lake)?;
        if summary.missing_shards.is_empty() {
            let build = plan.merge_shards(self.lake, self.start_progress())?;
            return self.save_build(build.outputs, build.notes, build.seconds);
        }
        let mut result =
            self.create_result(StageStatus::Skipped, self.cache_status.newest_record().cloned());
        result.report.pending_plan = Some(summary);
        Ok(result)
    }

    fn save_build(&self, outputs: Tables, notes: Value, seconds: f64) -> Result<StageResult> {
        let record =
            self.cache_status.save_checkpoint(self.lake, self.stage, outputs, notes, seconds)?;
        Ok(self.create_result(StageStatus::Built, Some(record)))
    }

    fn start_progress(&self) -> StageProgress {
        StageProgress {
            task: self.options.progress.start_task(&self.stage.name),
            cancellation: self.options.cancellation.clone(),
        }
    }

    fn create_context(&self) -> Result<StageContext<'_>> {
        let lake = self.lake;
        let is_forced = self.options.selection.force;
        let reusable_record = self.find_reusable_record();
        let parent_record = self.cache_status.parent_record.as_ref();

        let mut context = StageContext::new(lake, self.cache_status.input_tables.clone());
        context.progress = self.start_progress();
        context.change_cache = self.change_cache.clone();
        context.is_forced = is_forced;
        context.is_up_to_date = reusable_record.is_some();
        context.last_record = reusable_record.or(parent_record);
        context.base_record = parent_record.or(self.cache_status.newest_record());
        context.input_files = Some(&self.cache_status.input_files);
        context.state_outputs = &self.stage.state_outputs;
        if parent_record.is_some() {
            context.parent_tables =
                self.parent.as_ref().map(|parent| lake.reader(parent.tables.clone()));
        }
        context.incremental = IncrementalState::load(&context, self.stage, &self.cache_status)?;
        Ok(context)
    }

    fn create_result(&self, status: StageStatus, record: Option<StageRecord>) -> StageResult {
        let outputs = record.iter().flat_map(|record| &record.outputs);
        let report = StageReport {
            name: self.stage.name.clone(),
            status,
            seconds: 0.0,
            cpu_seconds: 0.0,
            shardable_cpu_seconds: 0.0,
            finished_at: TimestampMicros::now(),
            row_counts: outputs.map(|(name, files)| (name.clone(), files.row_count)).collect(),
            stale_reasons: Vec::new(),
            recall: record.as_ref().and_then(|record| record.notes["search"]["recall"].as_f64()),
            pending_plan: None,
        };
        StageResult { report, record }
    }
}

/// Converts a panic in `operation` into an error, so that the run is still logged.
pub fn catch_panic<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    match panic::catch_unwind(AssertUnwindSafe(operation)) {
        Ok(result) => result,
        Err(_) => bail!("internal error; please report the panic message above as a bug"),
    }
}
