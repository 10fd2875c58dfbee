//! The summary of a run.

use guru_crawler::IncompleteSource;
use serde::Serialize;

use crate::{StageReport, StageStatus};

/// The result of a successful run.
#[derive(Debug, Default, Serialize)]
pub struct RunReport {
    /// The latest snapshot when the run ended. `None` only after a partial run on an empty lake.
    pub snapshot: Option<u64>,
    /// Whether this run published `snapshot`.
    #[serde(rename = "published")]
    pub is_published: bool,
    /// The run's id in the `runs` log and the manifest.
    pub run_id: String,
    /// The wall time. Stages run concurrently, so it is not the sum of their durations.
    pub seconds: f64,
    /// The CPU time of the process during the run.
    pub cpu_seconds: f64,
    /// The duration of the audits.
    pub audit_seconds: f64,
    /// One report per stage, in topological order.
    pub stages: Vec<StageReport>,
    /// The sources for which the crawl left pages failed or pending.
    pub incomplete_sources: Vec<IncompleteSource>,
}

impl RunReport {
    /// Lists the names of the stages that ended with `status`.
    pub fn list_stage_names(&self, status: StageStatus) -> Vec<String> {
        let stages = self.stages.iter().filter(|stage| stage.status == status);
        stages.map(|stage| stage.name.clone()).collect()
    }

    /// Describes `incomplete_sources` for the `error` column of `runs`.
    pub(super) fn describe_incomplete_crawl(&self) -> Option<String> {
        if self.incomplete_sources.is_empty() {
            return None;
        }
        let sources: Vec<_> = self.incomplete_sources.iter().map(ToString::to_string).collect();
        Some(format!("incomplete crawl: {}", sources.join("; ")))
    }
}
