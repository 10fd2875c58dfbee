//! `guru snapshots` and `guru runs`, which list a lake's history.

use anyhow::Result;
use clap::Args;
use guru_pipeline::{
    format_count,
    operations::history::{SnapshotSummary, summarise_snapshots},
};
use guru_schema::tables::{RUNS, Run, RunOutcome};
use indicatif::HumanBytes;

use crate::{
    commands::{GlobalArgs, LakeArgs},
    output::{print_json, print_table, print_table_with_notes},
};

/// More stages than this are reported as a count.
const MAX_LISTED_STAGES: usize = 4;

#[derive(Args)]
pub struct SnapshotsArgs {
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl SnapshotsArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let summaries = summarise_snapshots(&self.lake_args.open_lake()?)?;
        if global_args.json {
            return Ok(print_json(&summaries)?);
        }
        let header = ["snapshot", "published", "items", "size", "tags", "change"];
        Ok(print_table(&header, summaries.iter().map(format_snapshot_row))?)
    }
}

#[derive(Args)]
pub struct RunsArgs {
    /// Number of most recent runs to list
    #[arg(short = 'n', long, default_value_t = 20, value_name = "N")]
    last: usize,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl RunsArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let runs = self.lake_args.open_lake()?.read_log(RUNS)?;
        let recent_runs = &runs[runs.len().saturating_sub(self.last)..];
        if global_args.json {
            return Ok(print_json(&recent_runs)?);
        }
        let header = ["started", "outcome", "snapshot", "seconds", "built"];
        let rows: Vec<_> = recent_runs.iter().map(format_run_row).collect();
        let errors: Vec<_> = recent_runs.iter().map(|run| run.error.as_deref()).collect();
        Ok(print_table_with_notes(&header, &rows, &errors)?)
    }
}

fn format_snapshot_row(summary: &SnapshotSummary) -> Vec<String> {
    let change = if let Some(old_name) = &summary.renamed_from {
        format!("renamed from {old_name}")
    } else if let Some(restored_number) = summary.restores {
        format!("rolled back to {restored_number}")
    } else if summary.erasure {
        "erased a user".into()
    } else {
        format_stage_names(&summary.changed_stages)
    };
    vec![
        summary.snapshot.to_string(),
        summary.created_at.to_string(),
        format_count(summary.item_count),
        HumanBytes(summary.size_bytes).to_string(),
        summary.tags.join(", "),
        change,
    ]
}

fn format_run_row(run: &Run) -> Vec<String> {
    let published_number = run.snapshot.filter(|_| run.outcome == RunOutcome::Published);
    vec![
        run.started_at.to_string(),
        run.outcome.to_string(),
        published_number.map_or_default(|number| number.to_string()),
        format!("{:.2}", run.seconds),
        format_stage_names(&run.built),
    ]
}

fn format_stage_names(names: &[String]) -> String {
    if names.len() > MAX_LISTED_STAGES {
        format!("{} stages", names.len())
    } else {
        names.join(", ")
    }
}
