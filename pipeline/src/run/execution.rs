//! The lifecycle of a run: lock, schedule, audit, publish, and append to the `runs` log.

use std::time::Instant;

use anyhow::{Context, Result};
use guru_lake::{CommitOutcome, Error, Lake, Manifest, TableFiles};
use guru_schema::{
    TimestampMicros,
    redact::redact_message,
    tables::{AUDITS, LOGS, RUNS, Run, RunOutcome},
};

use super::RunReport;
use crate::{
    Cancelled, RunOptions, StageStatus,
    audit::{AuditError, AuditRules, Candidate},
    cpu_timer::CpuTimer,
    erasure::finish_pending_erasure,
    openlineage::LineageEmitter,
    scheduler::{RunState, Scheduler, Stage, catch_panic, sort_topologically},
};

/// Runs `stages` and, if any output changed, publishes a snapshot that records `settings`. Failed
/// runs are appended to the `runs` log too.
pub fn execute_run(
    lake: &Lake,
    stages: Vec<Stage>,
    settings: serde_json::Value,
    audit_rules: &AuditRules,
    lineage_emitter: Option<LineageEmitter>,
    options: &RunOptions,
) -> Result<RunReport> {
    let stages = sort_topologically(stages);
    let mut selection_mask = options.selection.to_mask(&stages)?;
    if let Some(shard_options) = options.shards {
        shard_options.restrict_selection(&stages, &mut selection_mask);
    }
    let cpu_timer = CpuTimer::start();
    let mut run = ActiveRun {
        lake,
        options,
        audit_rules,
        started_at: TimestampMicros::now(),
        timer: Instant::now(),
        report: RunReport { run_id: guru_lake::generate_id(), ..RunReport::default() },
    };

    let lock = match lake.lock_run() {
        // If the lock cannot be written, neither can the log.
        Err(error) if !matches!(error, Error::Locked(_)) => return Err(error.into()),
        lock => lock,
    };
    if let Some(emitter) = &lineage_emitter {
        emitter.emit_start(&run.report.run_id, run.started_at);
    }
    let result = match lock {
        Ok(_lock) => catch_panic(|| run.build_and_publish(&stages, &selection_mask, settings)),
        Err(error) => Err(error.into()),
    };

    let row = match &result {
        Ok(outcome) => run.to_log_row(*outcome),
        Err(error) => {
            Run { error: Some(redact_error(error)), ..run.to_log_row(classify_error(error)) }
        }
    };
    run.report.seconds = row.seconds;
    run.report.cpu_seconds = cpu_timer.elapsed_seconds();
    if let Err(error) =
        lake.append_log(RUNS, &mut [row.clone()]).and_then(|()| lake.compact_logs(LOGS))
    {
        tracing::warn!("cannot update the `runs` log, so this run may be missing from it: {error}");
    }
    if let Some(emitter) = &lineage_emitter {
        emitter.emit_end(&row, &run.report, &stages);
    }
    result?;
    Ok(run.report)
}

/// Formats `error` for the append-only `runs` log, without credentials or input values.
fn redact_error(error: &anyhow::Error) -> String {
    let mut messages = Vec::new();
    for cause in error.chain() {
        messages.push(match cause.downcast_ref::<guru_ingest::Error>() {
            Some(input_error) => input_error.to_redacted_string(),
            None => cause.to_string(),
        });
    }
    redact_message(&messages.join(": "))
}

fn classify_error(error: &anyhow::Error) -> RunOutcome {
    if matches!(error.downcast_ref(), Some(Error::Locked(_) | Error::CommitConflict(_))) {
        RunOutcome::Overtaken
    } else if error.is::<Cancelled>() {
        RunOutcome::Stopped
    } else if error.is::<AuditError>() {
        RunOutcome::Refused
    } else {
        RunOutcome::Failed
    }
}

struct ActiveRun<'a> {
    lake: &'a Lake,
    options: &'a RunOptions,
    audit_rules: &'a AuditRules,
    started_at: TimestampMicros,
    /// Monotonic, so the duration is correct even if the system clock is set during the run.
    timer: Instant,
    report: RunReport,
}

impl ActiveRun<'_> {
    fn build_and_publish(
        &mut self,
        stages: &[Stage],
        selection_mask: &[bool],
        settings: serde_json::Value,
    ) -> Result<RunOutcome> {
        finish_pending_erasure(self.lake).context("cannot finish an interrupted erasure")?;
        self.lake.repair_derived_files();
        let mut state = RunState::load(self.lake)?;
        self.report.snapshot = state.parent_snapshot();
        let scheduler = Scheduler::new(stages, selection_mask, self.options);
        scheduler.run_stages(&mut state, &mut self.report.stages)?;
        state.input_resolver.save(self.lake)?;

        let has_crawled = stages
            .iter()
            .zip(selection_mask)
            .any(|(stage, &is_selected)| is_selected && stage.is_volatile);
        if has_crawled && let Some(last_crawl) = guru_crawler::read_last_crawl(self.lake)? {
            self.report.incomplete_sources = last_crawl.incomplete_sources;
        }

        let has_changes = state.records != state.parent_records();
        let is_consistent = self.report.list_stage_names(StageStatus::Skipped).is_empty();
        if has_changes && is_consistent {
            self.publish_snapshot(state, settings)?;
            Ok(RunOutcome::Published)
        } else if !is_consistent || selection_mask.contains(&false) {
            Ok(RunOutcome::Partial)
        } else {
            Ok(RunOutcome::Idle)
        }
    }

    fn publish_snapshot(&mut self, state: RunState, settings: serde_json::Value) -> Result<()> {
        let lake = self.lake;
        let empty_manifest = Manifest::from_parent(state.parent_snapshot());
        let snapshot = empty_manifest.snapshot;

        let mut tables = state.collect_tables()?;
        tables.insert(AUDITS.name().into(), self.run_audits(&state)?);
        self.options.cancellation.check()?;
        for log in LOGS {
            tables.insert(log.name.into(), lake.prepare_log_files(log)?);
        }

        // This run is appended to the log only after it ends, so the snapshot gets its own copy of
        // the row.
        let row = Run { snapshot: Some(snapshot as i64), ..self.to_log_row(RunOutcome::Published) };
        let runs_table = RUNS.name().to_owned();
        let row_files = lake.write(RUNS, &mut [row])?;
        let tables = TableFiles::merge_parts(tables.iter().chain([(&runs_table, &row_files)]))?;

        let manifest = Manifest {
            run_id: self.report.run_id.clone(),
            created_at: TimestampMicros::now(),
            settings,
            stages: state.records,
            tables,
            ..empty_manifest
        };
        match lake.publish(&manifest).context("publishing failed")? {
            CommitOutcome::Conflict => Err(Error::CommitConflict(snapshot).into()),
            CommitOutcome::Committed => {
                tracing::info!(snapshot, "published");
                self.report.snapshot = Some(snapshot);
                self.report.is_published = true;
                Ok(())
            }
        }
    }

    /// Audits the tables of `state`, and writes the `audits` table if they pass.
    fn run_audits(&mut self, state: &RunState) -> Result<TableFiles> {
        let timer = Instant::now();
        let _task = self.options.progress.start_task("audits");
        let candidate = Candidate {
            lake: self.lake,
            tables: state.open_tables()?,
            parent: state.parent.as_ref().map(|parent| self.lake.reader(parent.tables.clone())),
            records: &state.records,
            parent_records: state.parent_records(),
            rules: self.audit_rules,
        };
        let files = self.lake.write(AUDITS, &mut candidate.run_audits()?)?;
        self.report.audit_seconds = timer.elapsed().as_secs_f64();
        Ok(files)
    }

    fn to_log_row(&self, outcome: RunOutcome) -> Run {
        Run {
            run_id: self.report.run_id.clone(),
            started_at: self.started_at,
            seconds: self.timer.elapsed().as_secs_f64(),
            outcome,
            snapshot: self.report.snapshot.map(|number| number as i64),
            built: self.report.list_stage_names(StageStatus::Built),
            error: self.report.describe_incomplete_crawl(),
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }
}
