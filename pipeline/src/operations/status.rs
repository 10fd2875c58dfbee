//! The status of a lake, and its freshness check.

use std::time::Duration;

use guru_crawler::FailingSource;
use guru_schema::{TimestampMicros, tables::Run};
use serde::Serialize;

use super::{health::Health, inputs::InputSummary};

/// A summary of a lake's [`Health`].
#[derive(Serialize)]
pub struct StatusReport<'a> {
    /// The number of the latest snapshot.
    pub snapshot: Option<u64>,
    /// When that snapshot was published.
    pub published_at: Option<TimestampMicros>,
    /// When the lake was last known to be up to date. See [`Health::get_fresh_time`].
    pub fresh_at: Option<TimestampMicros>,
    /// The time since `fresh_at`.
    pub age_seconds: Option<u64>,
    /// The run that ended last.
    pub last_run: Option<&'a Run>,
    /// The enabled sources that are failing.
    pub failing_sources: &'a [FailingSource],
    /// The inputs of events.
    pub inputs: Vec<InputStatus<'a>>,
}

/// The freshness of one input.
#[derive(Serialize)]
pub struct InputStatus<'a> {
    /// What the latest snapshot read from it.
    #[serde(flatten)]
    pub summary: &'a InputSummary,
    /// The age of its newest event.
    pub age_seconds: Option<u64>,
}

/// A reason for which a lake fails the freshness check.
pub enum StaleReason<'a> {
    /// No run has succeeded.
    NoSuccessfulRun,
    /// The last successful run ended at this time, more than `max_age` ago.
    LastSuccessTooOld(TimestampMicros),
    /// A successful run has this timestamp, which is in the future and was ignored.
    FutureTimestamp(TimestampMicros),
    /// This source has been failing for longer than `max_age`.
    SourceFailing(&'a FailingSource),
}

/// Summarises `health` as of the current time.
pub fn get_status(health: &Health) -> StatusReport<'_> {
    let manifest = health.snapshot.as_ref().map(|snapshot| &snapshot.manifest);
    let fresh_at = health.get_fresh_time();
    StatusReport {
        snapshot: manifest.map(|manifest| manifest.snapshot),
        published_at: manifest.map(|manifest| manifest.created_at),
        fresh_at,
        age_seconds: fresh_at.map(|time| time.elapsed().as_secs()),
        last_run: health.runs.last(),
        failing_sources: &health.failing_sources,
        inputs: health.inputs.iter().map(get_input_status).collect(),
    }
}

fn get_input_status(summary: &InputSummary) -> InputStatus<'_> {
    let age_seconds = summary.get_plausible_time().map(|time| time.elapsed().as_secs());
    InputStatus { summary, age_seconds }
}

/// Lists the reasons for which the lake is older than `max_age`. Empty if the lake is fresh.
pub fn list_stale_reasons(health: &Health, max_age: Duration) -> Vec<StaleReason<'_>> {
    let mut reasons = Vec::new();
    let last_success_time = health.get_last_success_time();
    if last_success_time.is_none_or(|time| time.elapsed() > max_age) {
        if let Some(time) = last_success_time {
            reasons.push(StaleReason::LastSuccessTooOld(time));
        }
        if let Some(time) = health.list_success_times().find(|time| time.is_in_future()) {
            reasons.push(StaleReason::FutureTimestamp(time));
        }
        if reasons.is_empty() {
            reasons.push(StaleReason::NoSuccessfulRun);
        }
    }
    for source in &health.failing_sources {
        if source.failing_since.elapsed() > max_age {
            reasons.push(StaleReason::SourceFailing(source));
        }
    }
    reasons
}
