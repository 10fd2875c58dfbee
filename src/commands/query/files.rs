//! `guru path` and `guru views`, which locate a snapshot's Parquet files for other programs.

use anyhow::{Context, Result};
use clap::Args;
use guru_query::duckdb;

use super::tables::format_unknown_table_error;
use crate::{
    commands::{GlobalArgs, SnapshotArgs},
    output::{print_data, print_json},
};

#[derive(Args)]
pub struct PathArgs {
    /// Table name
    table: String,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
}

impl PathArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let (lake, snapshot) = self.snapshot_args.open_lake_and_snapshot()?;
        let tables = &snapshot.manifest.tables;
        let table = tables.get(&self.table).with_context(|| {
            format_unknown_table_error(&self.table, tables.keys().map(String::as_str))
        })?;

        let mut locations = Vec::new();
        for file in &table.files {
            locations.push(lake.resolve_file_location(file)?);
        }
        if global_args.json {
            return Ok(print_json(&locations)?);
        }
        Ok(print_data(&(locations.join("\n") + "\n"))?)
    }
}

#[derive(Args)]
pub struct ViewsArgs {
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
}

impl ViewsArgs {
    pub fn run(self) -> Result<()> {
        let (lake, snapshot) = self.snapshot_args.open_lake_and_snapshot()?;
        let script = duckdb::generate_script(&lake, &snapshot.manifest)?;
        Ok(print_data(&(script + "\n"))?)
    }
}
