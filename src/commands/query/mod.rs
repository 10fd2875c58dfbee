//! The commands that query and export a snapshot's tables.

mod export;
mod family;
mod files;
mod graphml;
mod sql;
mod tables;

use anyhow::Result;
use clap::Subcommand;

use super::GlobalArgs;

#[derive(Subcommand)]
pub enum QueryCommand {
    /// Run a SQL query over a snapshot
    Sql(sql::SqlArgs),
    /// List a snapshot's tables, or show the schema of one table
    Tables(tables::TablesArgs),
    /// List the paths of a table's Parquet files
    Path(files::PathArgs),
    /// Print a DuckDB script that creates views pinned to a snapshot
    Views(files::ViewsArgs),
    /// Show the families that contain an item
    Family(family::FamilyArgs),
    /// Export recommendations to a Parquet, CSV or JSON Lines file
    #[command(subcommand)]
    Export(export::ExportCommand),
    /// Export a graph, or one family of it, as GraphML for Gephi
    Graphml(graphml::GraphmlArgs),
}

impl QueryCommand {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        match self {
            Self::Sql(args) => args.run(global_args),
            Self::Tables(args) => args.run(global_args),
            Self::Path(args) => args.run(global_args),
            Self::Views(args) => args.run(),
            Self::Family(args) => args.run(global_args),
            Self::Export(command) => command.run(global_args),
            Self::Graphml(args) => args.run(),
        }
    }
}
