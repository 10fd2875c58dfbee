//! `guru schedule`: executes scheduled jobs until it receives a signal.

use std::{path::Path, thread, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;
use guru_pipeline::{
    RunOptions,
    operations::schedule::{Job, JobReport, find_due_job, load_jobs},
};

use super::gc::format_summary_lines;
use crate::{
    commands::{GlobalArgs, PipelineArgs},
    exit::{EX_TEMPFAIL, get_exit_code},
    output::{print_json, print_table, sanitize_for_terminal},
    progress, signals,
};

/// Short, so that a signal, a resume from suspension or a clock change is detected promptly.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct ScheduleArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    /// List the next execution time of each job, and exit
    #[arg(long)]
    dry_run: bool,
}

impl ScheduleArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let config_path = &self.pipeline_args.config;
        let mut jobs = load_jobs(config_path, self.pipeline_args.pipeline.as_deref())?;
        ensure!(
            !jobs.is_empty(),
            "nothing in {} is scheduled; give a pipeline a line such as schedule = \"0 3 * * *\"",
            config_path.display()
        );

        if !self.dry_run {
            run_jobs_until_cancelled(&mut jobs, config_path)?;
        } else if global_args.json {
            print_json(&jobs)?;
        } else {
            print_table(&["pipeline", "job", "cron", "next"], jobs.iter().map(format_job_row))?;
        }
        Ok(())
    }
}

fn run_jobs_until_cancelled(jobs: &mut [Job], config_path: &Path) -> Result<()> {
    let options = RunOptions {
        cancellation: signals::cancel_on_signals()?,
        progress: progress::create_reporter(),
        ..RunOptions::default()
    };
    jobs.iter().for_each(log_due_time);

    while !options.cancellation.is_cancelled() {
        let Some(job) = find_due_job(jobs) else {
            thread::sleep(POLL_INTERVAL);
            continue;
        };

        let mut should_retry = false;
        if let Err(error) = execute_job(job, config_path, &options) {
            let exit_code = get_exit_code(&error);
            let message = sanitize_for_terminal(&format!("{error:#}"));
            tracing::error!(
                pipeline = job.pipeline,
                job = job.kind.as_ref(),
                exit_code,
                "{message}"
            );
            should_retry = exit_code == EX_TEMPFAIL;
        }
        job.reschedule(should_retry)?;
        if !options.cancellation.is_cancelled() {
            log_due_time(job);
        }
    }
    Ok(())
}

/// Executes `job` and logs its report.
fn execute_job(job: &Job, config_path: &Path, options: &RunOptions) -> Result<()> {
    match job.execute(config_path, options)? {
        JobReport::Run(report) => {
            tracing::info!(
                pipeline = job.pipeline,
                snapshot = report.snapshot,
                published = report.is_published,
                "the run ended"
            );
            Ok(())
        }
        JobReport::Gc(report) => {
            tracing::info!(pipeline = job.pipeline, "{}", format_summary_lines(&report).join(" "));
            report.check_storage_limits()
        }
    }
}

fn log_due_time(job: &Job) {
    tracing::info!(pipeline = job.pipeline, job = job.kind.as_ref(), "next due at {}", job.due_at);
}

fn format_job_row(job: &Job) -> Vec<String> {
    vec![
        job.pipeline.clone(),
        job.kind.as_ref().to_owned(),
        job.cron.to_string(),
        job.due_at.to_string(),
    ]
}
