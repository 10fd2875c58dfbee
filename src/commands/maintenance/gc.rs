//! `guru gc`: collects a lake's garbage.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use guru_lake::GcReport;
use guru_pipeline::{
    config::HumanDuration,
    format_count,
    operations::gc::{CleanupReport, GcOptions, collect_garbage},
};
use guru_schema::wording::format_list;
use indicatif::HumanBytes;

use crate::{
    commands::{GlobalArgs, PipelineArgs},
    output::{outln, print_json, sanitize_for_terminal},
};

/// More removed snapshots than this are reported as a range.
const MAX_LISTED_SNAPSHOTS: usize = 10;

#[derive(Args)]
pub struct GcArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    /// Lake location. Unless a pipeline in the config file uses it, its latest snapshot's retention settings apply
    #[arg(long, env = "GURU_LAKE", value_name = "DIR")]
    lake: Option<String>,
    /// Number of newest snapshots to keep. Disables retention by age, unless --keep-for is given
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Retention period, such as 7d: keep every snapshot that was the latest within it
    #[arg(long, value_name = "TIME")]
    keep_for: Option<HumanDuration>,
    /// Grace period, such as 6h: remove nothing that was replaced or written within it
    #[arg(long, value_name = "TIME")]
    grace: Option<HumanDuration>,
    /// List what would be removed, without removing it
    #[arg(long)]
    dry_run: bool,
}

impl GcArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        // A config file for this lake is more recent than the settings in its snapshot.
        let resolver = self.pipeline_args.to_resolver(self.lake.as_deref());
        let resolved_lake = resolver.resolve_with_matching_config()?;
        let options = GcOptions {
            keep: self.keep,
            keep_for: self.keep_for,
            grace: self.grace,
            dry_run: self.dry_run,
        };
        let lake = resolved_lake.open()?;
        let report = collect_garbage(&lake, resolved_lake.config.as_ref(), &options)?;

        if global_args.json {
            print_json(&report)?;
        } else {
            outln!("{}", sanitize_for_terminal(&format_summary_lines(&report).join("\n")))?;
            if self.dry_run {
                for path in &report.lake.paths {
                    outln!("  {path}")?;
                }
            }
        }
        report.check_storage_limits()
    }
}

/// Describes `report` in complete sentences.
pub fn format_summary_lines(report: &CleanupReport) -> Vec<String> {
    let verb = select_verb(report.dry_run);
    let mut lines = format_removal_lines(&report.lake, report.dry_run);
    let other_pipelines: BTreeSet<_> = report.lake.other_pipelines.values().collect();
    for name in other_pipelines {
        lines.push(format!(
            "Kept the snapshots of another pipeline, `{name}`. If that is a former name of this \
             one, run `guru rename {name} <current name>`."
        ));
    }

    match &report.archive {
        None => lines.push("A run holds the lock, so archive compaction was skipped.".into()),
        Some(compaction) if compaction.segments == 0 => {}
        Some(compaction) => lines.push(format!(
            "{verb} {} superseded and {} expired responses ({}) by compacting {} archive segments.",
            format_count(compaction.superseded),
            format_count(compaction.expired),
            HumanBytes(compaction.bytes),
            format_count(compaction.segments)
        )),
    }
    lines
}

/// Describes the removed snapshots, files and tags.
pub(super) fn format_removal_lines(report: &GcReport, dry_run: bool) -> Vec<String> {
    let verb = select_verb(dry_run);
    let mut lines = vec![format!(
        "{verb} {}, and {} data {} ({}).",
        format_snapshot_numbers(&report.snapshots),
        format_count(report.file_count),
        if report.file_count == 1 { "file" } else { "files" },
        HumanBytes(report.byte_count)
    )];
    for (number, source) in &report.over_limit {
        lines.push(format!("Snapshot {number} holds content past {source}'s storage limit."));
    }
    for tag in &report.tags {
        lines.push(format!("{verb} the tag {tag} with its snapshot."));
    }
    lines
}

fn select_verb(dry_run: bool) -> &'static str {
    if dry_run { "Would remove" } else { "Removed" }
}

fn format_snapshot_numbers(numbers: &[u64]) -> String {
    match numbers {
        [] => "no snapshot".into(),
        [number] => format!("snapshot {number}"),
        [first, .., last] if numbers.len() > MAX_LISTED_SNAPSHOTS => {
            format!("{} snapshots from {first} to {last}", numbers.len())
        }
        _ => {
            let numbers: Vec<String> = numbers.iter().map(u64::to_string).collect();
            format!("snapshots {}", format_list(&numbers))
        }
    }
}
