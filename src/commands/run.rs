//! `guru run`: runs a pipeline.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;
use guru_pipeline::{
    Config, RunOptions, RunReport, StageReport, StageStatus, format_count, shards::ShardOptions,
};
use guru_schema::tables::AuditKind;

use super::{GlobalArgs, PipelineArgs, args::StageArgs, shards::print_plans};
use crate::{
    output::{outln, print_json, print_table, wrap_text},
    progress, signals,
};

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    #[command(flatten)]
    stage_args: StageArgs,
    /// Send no requests, and build from the archived responses
    #[arg(long)]
    offline: bool,
    /// Do a full build even if incremental builds are enabled
    #[arg(long)]
    rebuild: bool,
    /// Publish even if these audits fail: rows, yield, coverage, plots, keys, references or ranges
    #[arg(long, value_delimiter = ',', value_name = "AUDITS")]
    accept: Vec<AuditKind>,
    /// Plan N shards of each heavy stage instead of building it, and commit the completed plans
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroUsize>,
    /// Continue a run with shards: do not crawl or read input files again
    #[arg(long, requires = "shards")]
    resume: bool,
}

impl RunArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let config = self.pipeline_args.load_config()?;
        let options = RunOptions {
            selection: self.stage_args.into(),
            offline: self.offline,
            rebuild: self.rebuild,
            accepted_audits: self.accept,
            shards: self
                .shards
                .map(|shard_count| ShardOptions { shard_count, is_resuming: self.resume }),
            cancellation: signals::cancel_on_signals()?,
            progress: progress::create_reporter(),
        };
        let report = guru_pipeline::run(&config, &options)?;
        if global_args.json {
            return Ok(print_json(&report)?);
        }
        print_run_report(&report, &config)
    }
}

/// Prints each stage's status, duration and row counts, followed by the outcome of the run.
pub fn print_run_report(report: &RunReport, config: &Config) -> Result<()> {
    let header = ["stage", "status", "seconds", "rows"];
    print_table(&header, report.stages.iter().map(format_stage_row))?;
    print_outcome(report, config)?;

    if !report.incomplete_sources.is_empty() {
        outln!("The crawl is incomplete. Later runs request these pages:")?;
        for source in &report.incomplete_sources {
            outln!("{}", wrap_text(&source.to_string(), 2))?;
        }
    }
    Ok(())
}

fn print_outcome(report: &RunReport, config: &Config) -> Result<()> {
    let lake = config.lake_location()?;
    let snapshot = report.snapshot.unwrap_or_default();
    let skipped_stages = report.list_stage_names(StageStatus::Skipped);
    let plans: Vec<_> = report.stages.iter().flat_map(|stage| &stage.pending_plan).collect();

    if let Some(plan) = plans.first() {
        outln!("\nRun `guru shards compute PLAN I` for each missing shard of these plans:")?;
        print_plans(plans.iter().copied())?;
        outln!("Then continue with `guru run --shards {} --resume`.", plan.shard_count)?;
    } else if report.is_published {
        outln!("\nPublished snapshot {snapshot} in {lake} after {:.1} s.", report.seconds)?;
    } else if !skipped_stages.is_empty() {
        let message = format!(
            "Nothing was published, as the tables would be inconsistent until these stages are run \
             too: {}. The next run reuses what was built.",
            skipped_stages.join(", ")
        );
        outln!("\n{}", wrap_text(&message, 0))?;
    } else if report.stages.iter().any(|stage| !stage.stale_reasons.is_empty()) {
        outln!("\nNothing to do in the selected stages. `guru plan` lists the out-of-date ones.")?;
    } else if report.incomplete_sources.is_empty() {
        outln!("\nNothing to do: snapshot {snapshot} in {lake} is up to date.")?;
    } else {
        outln!("\nNothing was published: snapshot {snapshot} in {lake} is still the latest.")?;
    }
    Ok(())
}

fn format_stage_row(stage: &StageReport) -> Vec<String> {
    let status = match stage.status {
        StageStatus::Built => "built",
        StageStatus::Reused => "reused",
        StageStatus::Skipped => "skipped",
    };
    let row_counts: Vec<String> = stage
        .row_counts
        .iter()
        .filter(|&(_, &row_count)| row_count > 0)
        .map(|(table, &row_count)| format!("{table} {}", format_count(row_count)))
        .collect();
    let mut row_counts = if row_counts.is_empty() { "none".into() } else { row_counts.join(", ") };
    if let Some(recall) = stage.recall {
        row_counts += &format!(" (approximate, recall {recall:.3})");
    }
    vec![stage.name.clone(), status.into(), format!("{:.2}", stage.seconds), row_counts]
}
