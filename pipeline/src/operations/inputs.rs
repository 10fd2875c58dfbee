//! The event counts and the freshness of a snapshot's inputs, which ingest records in the manifest.

use std::time::Duration;

use guru_lake::Manifest;
use guru_schema::{HumanDuration, TimestampMicros};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The stage whose notes hold the summaries.
pub(crate) const RATINGS_STAGE: &str = "ingest_ratings";

/// How far ahead of the clock an event may be. A time without a zone is read as UTC.
const MAX_LEAD: Duration = Duration::from_hours(24);

/// The events of one location of `interactions`, or of a MovieLens dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputSummary {
    /// The path, glob or URL, without credentials.
    pub input: String,
    /// The number of valid events.
    pub events: u64,
    /// The number of those whose item is not in the catalogue.
    pub skipped_events: u64,
    /// The time of the newest event, if any has a time.
    pub newest_event_at: Option<TimestampMicros>,
    /// The `max_age` setting.
    pub max_age: Option<HumanDuration>,
}

impl InputSummary {
    /// Returns the time of the newest event, unless it is too far in the future to be right.
    pub fn get_plausible_time(&self) -> Option<TimestampMicros> {
        self.newest_event_at.filter(|time| time.duration_since(TimestampMicros::now()) <= MAX_LEAD)
    }

    /// Whether the input has no event within `max_age`, which overrides the setting.
    pub fn is_stale(&self, max_age: Option<HumanDuration>) -> bool {
        let Some(HumanDuration(max_age)) = max_age.or(self.max_age) else { return false };
        self.get_plausible_time().is_none_or(|time| time.elapsed() > max_age)
    }
}

pub(crate) fn to_stage_notes(summaries: &[InputSummary]) -> Value {
    json!({ "inputs": summaries })
}

/// Reads the summaries of a snapshot. One from an earlier release has none.
pub fn read_input_summaries(manifest: &Manifest) -> Vec<InputSummary> {
    let stage = manifest.stages.iter().find(|stage| stage.name == RATINGS_STAGE);
    stage.and_then(|stage| Vec::deserialize(&stage.notes["inputs"]).ok()).unwrap_or_default()
}
