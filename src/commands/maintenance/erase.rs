//! `guru erase`: removes users from a lake, and keeps them out.

use anyhow::Result;
use clap::Args;
use guru_pipeline::{
    erasure::{EraseOptions, ErasureReport, erase_users},
    format_count,
};

use super::gc::format_removal_lines;
use crate::{
    commands::{GlobalArgs, PipelineArgs},
    output::{outln, print_json, print_table},
};

#[derive(Args)]
pub struct EraseArgs {
    /// The user's key, as the interaction files spell it. Repeat it to erase several users at once
    #[arg(long = "user", value_name = "KEY", required = true, allow_negative_numbers = true)]
    keys: Vec<String>,
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    /// Lake location [default: the pipeline's `lake`]
    #[arg(long, env = "GURU_LAKE", value_name = "DIR")]
    lake: Option<String>,
    /// Also remove the tagged snapshots that hold the user, with their tags
    #[arg(long)]
    remove_tagged: bool,
    /// List what would be removed, without removing it
    #[arg(long)]
    dry_run: bool,
}

impl EraseArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let resolver = self.pipeline_args.to_resolver(self.lake.as_deref());
        let lake = resolver.resolve_with_matching_config()?.open()?;
        let options = EraseOptions { dry_run: self.dry_run, remove_tagged: self.remove_tagged };
        let report = erase_users(&lake, &self.keys, options)?;

        // A key is never printed, since the output of scheduled jobs is often retained.
        for position in &report.unknown_keys {
            tracing::warn!(
                "no snapshot holds the key of --user number {position}; check its spelling, unless \
                 that user has no events yet or was already erased"
            );
        }
        if global_args.json {
            return Ok(print_json(&report)?);
        }
        print_report(&report)?;
        if self.dry_run && !self.remove_tagged && !report.removed.tags.is_empty() {
            outln!("Removing a tagged snapshot needs --remove-tagged.")?;
        }
        Ok(())
    }
}

fn print_report(report: &ErasureReport) -> Result<()> {
    if !report.row_counts.is_empty() {
        let rows = report.row_counts.iter();
        let rows = rows.map(|(table, &row_count)| vec![table.clone(), format_count(row_count)]);
        print_table(&["table", "rows"], rows)?;
    }
    if let Some(number) = report.snapshot {
        let verb = if report.dry_run { "Would publish" } else { "Published" };
        outln!("{verb} snapshot {number} without those rows.")?;
    }
    outln!("{}", format_removal_lines(&report.removed, report.dry_run).join("\n"))?;
    if report.dry_run {
        for path in &report.removed.paths {
            outln!("  {path}")?;
        }
    } else {
        outln!("Later runs skip the user. The input files and any backups are unchanged.")?;
    }
    Ok(())
}
