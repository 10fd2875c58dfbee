//! The outcome of one stage in a run.

use std::collections::BTreeMap;

use guru_lake::StageRecord;
use guru_schema::TimestampMicros;
use serde::Serialize;

use crate::shards::PlanSummary;

/// What a run did with one stage.
#[derive(Debug, Serialize)]
pub struct StageReport {
    /// The stage's name.
    pub name: String,
    /// Whether it was built.
    pub status: StageStatus,
    /// Its wall time in this run.
    pub seconds: f64,
    /// The CPU time of the process while it ran, which includes that of concurrent stages.
    pub cpu_seconds: f64,
    /// The part of `cpu_seconds` that shards would divide among them.
    pub shardable_cpu_seconds: f64,
    /// The time at which it finished.
    #[serde(skip)]
    pub finished_at: TimestampMicros,
    /// Its row count in each output table.
    #[serde(rename = "rows")]
    pub row_counts: BTreeMap<String, u64>,
    /// The reasons why it was out of date.
    #[serde(rename = "why")]
    pub stale_reasons: Vec<String>,
    /// The measured recall of its neighbour search, if that is approximate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
    /// The plan whose shards it waits for.
    #[serde(rename = "shards", skip_serializing_if = "Option::is_none")]
    pub pending_plan: Option<PlanSummary>,
}

/// Whether a run built a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StageStatus {
    /// It wrote its outputs.
    Built,
    /// A cached result was used.
    Reused,
    /// It waits for its shards, or it was not selected and no cached result is consistent with its
    /// settings and input tables.
    Skipped,
}

/// A stage's report, and the record that downstream stages read their inputs from.
pub struct StageResult {
    pub report: StageReport,
    /// `None` if the stage was skipped and has never been built.
    pub record: Option<StageRecord>,
}
