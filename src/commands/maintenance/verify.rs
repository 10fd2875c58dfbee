//! `guru verify`: detects corrupt and missing files.

use anyhow::{Result, ensure};
use clap::Args;
use guru_lake::VerifyReport;
use guru_pipeline::{format_count, retention::build_table_catalog};
use indicatif::HumanBytes;

use crate::{
    commands::{GlobalArgs, SnapshotArgs},
    output::{outln, print_json, print_table},
};

/// The repair instruction for a corrupt or missing file, by path prefix.
const REPAIR_HINTS: [(&str, &str); 5] = [
    ("tables/", "`guru run --force` writes the latest tables again"),
    (
        "snapshots/",
        "the next run repairs the latest snapshot's links, and recreates any directory in `snapshots/` that you delete",
    ),
    ("manifests/", "`guru run --force` publishes a valid manifest"),
    ("archive/", "delete an archive file, and its pages are fetched again"),
    ("logs/", "a log can be restored only from a backup"),
];

#[derive(Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Verify all snapshots
    #[arg(long, conflicts_with = "snapshot")]
    all: bool,
}

impl VerifyArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let (lake, snapshot) = self.snapshot_args.open_lake_and_snapshot()?;
        let snapshots = if self.all { lake.list_snapshots()? } else { vec![snapshot] };
        let report = lake.verify(&snapshots, &build_table_catalog())?;

        if global_args.json {
            print_json(&report)?;
        } else if report.problems.is_empty() {
            let file_count = format_count(report.file_count);
            outln!("All {file_count} files ({}) are valid.", HumanBytes(report.byte_count))?;
        } else {
            let rows =
                report.problems.iter().map(|(path, &fault)| vec![fault.into(), path.clone()]);
            print_table(&["fault", "file"], rows)?;
        }

        ensure!(
            report.problems.is_empty(),
            "the lake is corrupt: {}",
            list_repair_hints(&report).join("; ")
        );
        Ok(())
    }
}

fn list_repair_hints(report: &VerifyReport) -> Vec<&'static str> {
    let mut hints = Vec::new();
    for (path, &fault) in &report.problems {
        if let Some(hint) = find_repair_hint(path, fault)
            && !hints.contains(&hint)
        {
            hints.push(hint);
        }
    }
    hints
}

fn find_repair_hint(path: &str, fault: &str) -> Option<&'static str> {
    match fault {
        VerifyReport::OBSTRUCTED => Some("move what guru did not write out of the lake"),
        VerifyReport::DELTA_MISSING | VerifyReport::DELTA_MISMATCH => {
            Some("delete `cache/delta.json`, and the next run repairs every Delta log")
        }
        _ => {
            REPAIR_HINTS.iter().find(|(prefix, _)| path.starts_with(prefix)).map(|&(_, hint)| hint)
        }
    }
}
