//! The jobs that the `schedule` and `gc.schedule` settings define, and when each is due.

use std::{path::Path, time::Duration};

use anyhow::Result;
use guru_schema::TimestampMicros;
use serde::Serialize;

use super::gc::{CleanupReport, GcOptions, collect_garbage};
use crate::{Config, RunOptions, RunReport, config::CronSchedule};

/// The delay before the first retry of a job. It doubles with each consecutive retry.
const INITIAL_RETRY_DELAY: Duration = Duration::from_secs(60);
/// The maximum number of times that the retry delay doubles.
const MAX_BACKOFF_EXPONENT: u32 = 10;

/// The operation that a job performs.
#[derive(Clone, Copy, Debug, Serialize, strum::AsRefStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JobKind {
    /// Runs the pipeline.
    Run,
    /// Collects the garbage of its lake.
    Gc,
}

/// A recurring operation on one pipeline.
#[derive(Debug, Serialize)]
pub struct Job {
    /// The pipeline's name.
    pub pipeline: String,
    /// The operation.
    #[serde(rename = "command")]
    pub kind: JobKind,
    /// Its cron expression.
    pub cron: CronSchedule,
    /// The time of its next execution.
    #[serde(rename = "due")]
    pub due_at: TimestampMicros,
    /// When `due_at` was computed.
    #[serde(skip)]
    scheduled_at: TimestampMicros,
    /// The number of consecutive executions that failed with a retryable error.
    #[serde(skip)]
    retry_count: u32,
}

/// The result of one execution of a job.
pub enum JobReport {
    /// The result of a [`JobKind::Run`] job.
    Run(RunReport),
    /// The result of a [`JobKind::Gc`] job.
    Gc(CleanupReport),
}

/// Loads the jobs of the pipeline `pipeline_name`, or of every pipeline in the file if it is `None`.
pub fn load_jobs(config_path: &Path, pipeline_name: Option<&str>) -> Result<Vec<Job>> {
    let pipeline_names = match pipeline_name {
        Some(name) => vec![name.to_owned()],
        None => Config::list_pipeline_names(config_path)?,
    };

    let mut jobs = Vec::new();
    for name in &pipeline_names {
        let pipeline = Config::load(config_path, Some(name))?.pipeline;
        if let Some(cron) = pipeline.schedule {
            jobs.push(Job::new(name, JobKind::Run, cron)?);
        }
        if let Some(cron) = pipeline.gc.schedule {
            jobs.push(Job::new(name, JobKind::Gc, cron)?);
        }
    }
    Ok(jobs)
}

/// Returns the due job with the earliest `due_at`, or `None` if no job is due.
pub fn find_due_job(jobs: &mut [Job]) -> Option<&mut Job> {
    jobs.iter_mut().filter(|job| job.is_due()).min_by_key(|job| job.due_at)
}

impl Job {
    fn new(pipeline: &str, kind: JobKind, cron: CronSchedule) -> Result<Self> {
        Ok(Self {
            pipeline: pipeline.to_owned(),
            kind,
            due_at: cron.find_next_occurrence().map_err(anyhow::Error::msg)?,
            cron,
            scheduled_at: TimestampMicros::now(),
            retry_count: 0,
        })
    }

    /// Executes the job once. It reloads `config_path`, so that edits apply without a restart.
    pub fn execute(&self, config_path: &Path, run_options: &RunOptions) -> Result<JobReport> {
        let config = Config::load(config_path, Some(&self.pipeline))?;
        match self.kind {
            JobKind::Run => Ok(JobReport::Run(crate::run(&config, run_options)?)),
            JobKind::Gc => {
                let lake = config.open_lake()?;
                Ok(JobReport::Gc(collect_garbage(&lake, Some(&config), &GcOptions::default())?))
            }
        }
    }

    /// Sets `due_at` to the next cron occurrence, skipping any that passed during the execution. If
    /// `should_retry`, the job is due after an exponential backoff instead, if that is earlier.
    pub fn reschedule(&mut self, should_retry: bool) -> Result<()> {
        self.due_at = self.cron.find_next_occurrence().map_err(anyhow::Error::msg)?;
        self.scheduled_at = TimestampMicros::now();
        if should_retry {
            let delay = INITIAL_RETRY_DELAY * (1 << self.retry_count.min(MAX_BACKOFF_EXPONENT));
            self.due_at = self.due_at.min(self.scheduled_at.saturating_add(delay));
            self.retry_count += 1;
        } else {
            self.retry_count = 0;
        }
        Ok(())
    }

    /// A job is also due after the clock has been set back, since `due_at` can then be years away.
    fn is_due(&self) -> bool {
        self.due_at <= TimestampMicros::now() || self.scheduled_at.is_in_future()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_job(cron: &str) -> Job {
        Job::new("test", JobKind::Run, cron.to_owned().try_into().unwrap()).unwrap()
    }

    /// Creates a job as if the clock had been ahead by `skew_seconds` when it was scheduled.
    fn create_skewed_job(skew_seconds: u64) -> Job {
        let mut job = create_job("0 3 * * *");
        job.scheduled_at = TimestampMicros::now().saturating_add(Duration::from_secs(skew_seconds));
        job.due_at = job.scheduled_at.saturating_add(Duration::from_hours(1));
        job
    }

    #[test]
    fn job_is_due_after_clock_is_set_back() {
        assert!(!create_skewed_job(0).is_due());
        assert!(!create_skewed_job(60).is_due());
        assert!(create_skewed_job(10 * 365 * 86_400).is_due());
    }

    #[test]
    fn retry_delay_doubles_and_resets_after_success() {
        let mut job = create_job("0 3 29 2 *");
        for expected_seconds in [60, 120, 240] {
            job.reschedule(true).unwrap();
            let retry_time = job.scheduled_at.saturating_add(Duration::from_secs(expected_seconds));
            assert_eq!(job.due_at, retry_time.min(job.cron.find_next_occurrence().unwrap()));
        }

        job.reschedule(false).unwrap();
        assert_eq!(job.retry_count, 0);
        assert_eq!(job.due_at, job.cron.find_next_occurrence().unwrap());
    }
}
