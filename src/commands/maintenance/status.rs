//! `guru status`: shows a lake's freshness.

use anyhow::{Result, bail};
use clap::Args;
use guru_crawler::FailingSource;
use guru_lake::Lake;
use guru_pipeline::{
    config::HumanDuration,
    format_count,
    operations::{
        health::{Health, get_end_time},
        inputs::InputSummary,
        status::{StaleReason, StatusReport, get_status, list_stale_reasons},
    },
};
use guru_schema::TimestampMicros;

use crate::{
    commands::{GlobalArgs, LakeArgs},
    output::{outln, print_json, wrap_text},
};

/// The lake failed a freshness check.
#[derive(Debug, thiserror::Error)]
#[error("the lake is stale: {reason}; `guru runs` lists the recent runs")]
pub struct StaleLakeError {
    reason: String,
}

#[derive(Args)]
pub struct StatusArgs {
    /// Exit with code 4 if no run has succeeded within this duration, such as 26h, or a source has
    /// been failing for longer
    #[arg(long, value_name = "TIME")]
    max_age: Option<HumanDuration>,
    /// Exit with code 4 if an input's newest event is older than this [default: the
    /// `interactions.max_age` setting]
    #[arg(long, value_name = "TIME")]
    max_input_age: Option<HumanDuration>,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl StatusArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let lake = match self.lake_args.open_lake() {
            Ok(lake) => lake,
            Err(error)
                if self.max_age.or(self.max_input_age).is_some() && is_missing_lake(&error) =>
            {
                bail!(StaleLakeError { reason: "it does not exist".into() })
            }
            Err(error) => return Err(error),
        };

        let health = Health::read(&lake)?;
        let report = get_status(&health);
        if global_args.json {
            print_json(&report)?;
        } else {
            print_status(&lake, &report)?;
        }

        let mut reasons = Vec::new();
        if let Some(HumanDuration(max_age)) = self.max_age {
            reasons.extend(list_stale_reasons(&health, max_age).iter().map(describe_stale_reason));
        }
        let stale_inputs = health.inputs.iter().filter(|input| input.is_stale(self.max_input_age));
        reasons.extend(stale_inputs.map(describe_newest_event));
        if self.max_input_age.is_some() && health.inputs.is_empty() {
            reasons.push("it records no input of events".into());
        }
        if !reasons.is_empty() {
            bail!(StaleLakeError { reason: reasons.join("; ") });
        }
        Ok(())
    }
}

fn is_missing_lake(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(guru_lake::Error::NoSnapshot(_)))
}

fn print_status(lake: &Lake, report: &StatusReport) -> Result<()> {
    if let Some(snapshot_number) = report.snapshot
        && let Some(published_at) = report.published_at
    {
        outln!("Snapshot {snapshot_number} was published {}.", format_age(published_at))?;
    } else {
        outln!("{} has no snapshot.", lake.location())?;
    }
    if let Some(fresh_at) = report.fresh_at {
        outln!("The lake was last found up to date {}.", format_age(fresh_at))?;
    }
    if let Some(run) = report.last_run {
        outln!("The last run, {}: {}.", format_age(get_end_time(run)), run.outcome)?;
        if let Some(error) = &run.error {
            outln!("{}", wrap_text(error, 2))?;
        }
    }
    for input in &report.inputs {
        let InputSummary { events, skipped_events, .. } = *input.summary;
        let mut text = format!("The {}.", describe_newest_event(input.summary));
        if skipped_events > 0 {
            text += &format!(
                " {} of its {} events are about items that are not in the catalogue.",
                format_count(skipped_events),
                format_count(events)
            );
        }
        outln!("{}", wrap_text(&text, 0))?;
    }
    for source in report.failing_sources {
        outln!("{}", wrap_text(&format!("The {}.", describe_failing_source(source)), 0))?;
    }
    Ok(())
}

fn describe_stale_reason(reason: &StaleReason) -> String {
    match reason {
        StaleReason::NoSuccessfulRun => "no run has succeeded".into(),
        StaleReason::LastSuccessTooOld(time) => {
            format!("the last run to succeed ended {}", format_age(*time))
        }
        StaleReason::FutureTimestamp(time) => {
            format!("a run dated {time} is in the future and does not count, so check the clock")
        }
        StaleReason::SourceFailing(source) => describe_failing_source(source),
    }
}

fn describe_newest_event(summary: &InputSummary) -> String {
    match summary.newest_event_at {
        Some(time) => format!("newest event in `{}` was {}", summary.input, format_age(time)),
        None => format!("input `{}` has no event with a time", summary.input),
    }
}

fn describe_failing_source(source: &FailingSource) -> String {
    let FailingSource { source, failing_since, reason, .. } = source;
    format!("source `{source}` started failing {} ({reason})", format_age(*failing_since))
}

fn format_age(time: TimestampMicros) -> String {
    if time.is_in_future() {
        format!("at {time}, which is in the future")
    } else {
        format!("{} ago", indicatif::HumanDuration(time.elapsed()))
    }
}
