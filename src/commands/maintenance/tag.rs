//! `guru tag`: creates, moves or deletes a snapshot's tag.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::{
    commands::{GlobalArgs, LakeArgs},
    output::{outln, print_json},
};

#[derive(Args)]
pub struct TagArgs {
    /// Tag name
    name: String,
    /// Snapshot to tag: a number, a tag or a date (UTC)
    #[arg(long, default_value = "latest", value_name = "N|TAG|DATE")]
    snapshot: String,
    /// Move the tag if another snapshot has it
    #[arg(long = "move")]
    allow_move: bool,
    /// Delete the tag
    #[arg(long, conflicts_with_all = ["snapshot", "allow_move"])]
    delete: bool,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl TagArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let lake = self.lake_args.open_lake()?;
        let tag = &self.name;
        let snapshot_number = if self.delete {
            lake.remove_tag(tag)?
        } else {
            let snapshot_number = lake.find_snapshot(&self.snapshot)?.manifest.snapshot;
            lake.set_tag(tag, snapshot_number, self.allow_move)?;
            snapshot_number
        };

        if global_args.json {
            print_json(&json!({ "tag": tag, "snapshot": snapshot_number }))?;
        } else if self.delete {
            outln!("Snapshot {snapshot_number} is no longer tagged {tag}.")?;
        } else {
            outln!("Snapshot {snapshot_number} is now tagged {tag}.")?;
        }
        Ok(())
    }
}
