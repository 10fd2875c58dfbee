//! `guru rename`: changes the name of the pipeline that owns a lake.

use anyhow::{Result, ensure};
use clap::{Args, builder::NonEmptyStringValueParser};
use guru_schema::tables::LOGS;
use serde_json::json;

use crate::{
    commands::{GlobalArgs, LakeArgs},
    output::{outln, print_json},
};

#[derive(Args)]
pub struct RenameArgs {
    /// Pipeline name that the lake records as its owner
    old_name: String,
    /// New pipeline name, as in the config file
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    new_name: String,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl RenameArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let Self { old_name, new_name, lake_args } = self;
        ensure!(old_name != new_name, "the old and the new name are both `{old_name}`");

        // The config file can have either name, so it need not match the lake's owner.
        let lake = lake_args.to_resolver().resolve()?.open_without_owner_check()?;
        let snapshot = lake.rename_pipeline(&old_name, &new_name, LOGS)?.snapshot;

        if global_args.json {
            let result =
                json!({ "snapshot": snapshot, "pipeline": new_name, "renamed_from": old_name });
            return Ok(print_json(&result)?);
        }
        outln!(
            "Published snapshot {snapshot}: the lake now belongs to the pipeline `{new_name}`."
        )?;
        Ok(())
    }
}
