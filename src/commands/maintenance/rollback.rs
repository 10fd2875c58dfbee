//! `guru rollback`: republishes the tables of an earlier snapshot.

use anyhow::Result;
use clap::Args;
use guru_pipeline::operations::history::find_rollback_target;
use guru_schema::tables::LOGS;
use serde_json::json;

use crate::{
    commands::{GlobalArgs, LakeArgs},
    output::{outln, print_json},
};

#[derive(Args)]
pub struct RollbackArgs {
    /// Snapshot to restore [default: the parent of the snapshot that first published the latest tables]
    #[arg(value_name = "N|TAG|DATE")]
    target: Option<String>,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl RollbackArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let lake = self.lake_args.open_lake()?;
        let target_number = match &self.target {
            Some(name) => lake.find_snapshot(name)?.manifest.snapshot,
            None => find_rollback_target(&lake)?,
        };
        let new_number = lake.roll_back(target_number, LOGS)?.snapshot;

        if global_args.json {
            return Ok(print_json(&json!({ "snapshot": new_number, "restores": target_number }))?);
        }
        outln!(
            "Published snapshot {new_number}, which has the tables of snapshot {target_number}."
        )?;
        outln!(
            "The next run builds from the current input files and settings, so fix those first."
        )?;
        Ok(())
    }
}
