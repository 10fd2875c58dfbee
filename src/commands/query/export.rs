//! `guru export`: writes recommendations to a file, under the user's keys.

use anyhow::Result;
use clap::{Args, Subcommand};
use guru_pipeline::format_count;
use guru_query::export::SimilarExport;

use crate::{
    commands::{GlobalArgs, SnapshotArgs, similar::ListArgs},
    output::{outln, print_json},
};

#[derive(Subcommand)]
pub enum ExportCommand {
    /// Write every item's list of similar items: key, rank, similar_key, score, reason
    Similar(ExportSimilarArgs),
}

#[derive(Args)]
pub struct ExportSimilarArgs {
    /// Output path or s3://, gs:// or az:// URL, ending in .parquet, .csv or .jsonl
    #[arg(short, long, value_name = "FILE")]
    output: String,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    #[command(flatten)]
    list_args: ListArgs,
}

impl ExportCommand {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let Self::Similar(args) = self;
        let export = SimilarExport::create(&args.output)?;
        let recommender = args.snapshot_args.open_recommender()?;
        let query = args.list_args.resolve(&recommender)?;
        let report = export.write(&recommender.preload()?, &query)?;
        if global_args.json {
            return Ok(print_json(&report)?);
        }

        outln!(
            "Wrote {} rows, for {} items of snapshot {}, to {}.",
            format_count(report.row_count),
            format_count(report.list_count),
            report.snapshot,
            args.output
        )?;
        if report.short_list_count > 0 {
            let short_list_count = format_count(report.short_list_count);
            eprintln!("Lists with fewer than {} items: {short_list_count}.", query.count);
        }
        Ok(())
    }
}
