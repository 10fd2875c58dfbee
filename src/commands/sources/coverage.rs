//! `guru coverage`: shows how much of the catalogue each source covers.

use anyhow::Result;
use clap::Args;
use guru_pipeline::{
    format_count,
    operations::coverage::{CoverageReport, compute_coverage},
};
use guru_schema::Coverage;

use crate::{
    commands::{GlobalArgs, PipelineArgs},
    output::{outln, print_json, print_table},
};

#[derive(Args)]
pub struct CoverageArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    /// Lake location: a directory, or an s3://, gs:// or az:// URL [default: the pipeline's `lake`]
    #[arg(long, value_name = "DIR")]
    lake: Option<String>,
}

impl CoverageArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let resolved_lake = self.pipeline_args.to_resolver(self.lake.as_deref()).resolve()?;
        let snapshot = resolved_lake.open_without_owner_check()?.latest()?;
        let report = compute_coverage(&snapshot)?;
        if global_args.json {
            return Ok(print_json(&report)?);
        }

        let mut header = vec!["field"];
        header.extend(report.sources.iter().map(|coverage| coverage.source.as_str()));
        let mut rows = vec![format_row(&report, "a record", |coverage| coverage.films)];
        for field in Coverage::fields() {
            rows.push(format_row(&report, field, |coverage| coverage.fields[field]));
        }
        print_table(&header, rows)?;
        outln!(
            "\nShares of the {} films in snapshot {}.",
            format_count(report.item_count),
            snapshot.manifest.snapshot
        )?;
        Ok(())
    }
}

fn format_row(
    report: &CoverageReport,
    label: &str,
    get_count: impl Fn(&Coverage) -> usize,
) -> Vec<String> {
    let mut row = vec![label.to_owned()];
    for coverage in &report.sources {
        row.push(format_percentage(get_count(coverage), report.item_count));
    }
    row
}

/// Rounds down, so that 100% means every item.
fn format_percentage(count: usize, total_count: usize) -> String {
    if count == 0 {
        return "-".into();
    }
    let per_mille = count * 1000 / total_count.max(1);
    format!("{:.1}%", per_mille as f64 / 10.0)
}
