//! The notices at the top of the lake page: failed runs, failing sources and stale inputs.

use askama::Template;
use guru_pipeline::{audit::parse_failed_audit, operations::health::Health};
use guru_schema::tables::{AuditKind, Run, RunOutcome};

use crate::pages::text;

/// A run's error message, split into the failed audits and the rest.
#[derive(Template)]
#[template(path = "lake/run_error.html")]
pub struct RunError<'a> {
    pub failed_audits: Vec<(AuditKind, &'a str)>,
    /// `None` for a visitor, because an error can name paths and buckets.
    other_lines: Option<Vec<&'a str>>,
}

impl<'a> RunError<'a> {
    pub fn from_run(run: &'a Run, shows_locations: bool) -> Option<Self> {
        let mut failed_audits = Vec::new();
        let mut other_lines = Vec::new();
        for line in run.error.as_deref()?.lines() {
            match parse_failed_audit(line) {
                Some(audit) if run.outcome == RunOutcome::Refused => failed_audits.push(audit),
                _ => other_lines.push(line),
            }
        }
        if !failed_audits.is_empty() {
            // The line that introduces the audits.
            other_lines.retain(|line| !line.ends_with(':'));
        }
        Some(Self { failed_audits, other_lines: shows_locations.then_some(other_lines) })
    }
}

#[derive(Template)]
#[template(path = "lake/notices.html")]
pub struct Notices<'a> {
    health: &'a Health,
    served_number: u64,
    shows_locations: bool,
    /// The runs that failed since the lake was last up to date, newest first.
    failed_runs: Vec<&'a Run>,
}

impl<'a> Notices<'a> {
    pub fn new(health: &'a Health, served_number: u64, shows_locations: bool) -> Self {
        let recent_runs = health.runs.iter().rev().take_while(|run| !run.outcome.is_fresh());
        // An overtaken run only shows that another one was in progress.
        let failed_runs = recent_runs
            .filter(|run| !run.outcome.is_success() && run.outcome != RunOutcome::Overtaken)
            .collect();
        Self { health, served_number, shows_locations, failed_runs }
    }

    /// Returns the error of the latest run, unless a later run brought the lake up to date.
    pub fn parse_latest_error(&self) -> Option<RunError<'a>> {
        RunError::from_run(self.failed_runs.first()?, self.shows_locations)
    }

    /// Returns the number of the latest snapshot, if it is not the one being served.
    fn find_unserved_snapshot(&self) -> Option<u64> {
        let number = self.health.snapshot.as_ref()?.manifest.snapshot;
        (number > self.served_number).then_some(number)
    }
}

fn describe_failure(outcome: &RunOutcome) -> &'static str {
    match outcome {
        RunOutcome::Refused => "The last run failed its audits",
        RunOutcome::Stopped => "The last run was stopped",
        _ => "The last run failed",
    }
}
