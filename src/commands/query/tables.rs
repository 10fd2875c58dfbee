//! `guru tables`: lists a snapshot's tables and views, or shows one schema.

use std::io;

use anyhow::{Context, Result};
use clap::Args;
use console::style;
use guru_pipeline::format_count;
use guru_query::{
    catalog::{TableInfo, describe_tables},
    reference,
};

use crate::{
    commands::{GlobalArgs, SnapshotArgs},
    output::{outln, print_json, print_table, wrap_text},
};

#[derive(Args)]
pub struct TablesArgs {
    /// Table or view to describe
    name: Option<String>,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Print the schema reference of all tables as Markdown. Needs no lake
    #[arg(long, conflicts_with = "name")]
    reference: bool,
}

impl TablesArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        if self.reference {
            return Ok(outln!("{}", reference::render_markdown().trim_end())?);
        }
        let (_, snapshot) = self.snapshot_args.open_lake_and_snapshot()?;
        let tables = describe_tables(&snapshot.manifest)?;

        if let Some(name) = &self.name {
            let table = tables.iter().find(|table| table.name == *name).with_context(|| {
                format_unknown_table_error(name, tables.iter().map(|table| table.name.as_str()))
            })?;
            if global_args.json {
                print_json(table)?;
            } else {
                print_table_schema(table)?;
            }
        } else if global_args.json {
            print_json(&tables)?;
        } else {
            print_sections(&tables)?;
        }
        Ok(())
    }
}

/// Returns the error message for a table `name` that is not among `valid_names`.
pub fn format_unknown_table_error<'a>(
    name: &str,
    valid_names: impl Iterator<Item = &'a str>,
) -> String {
    let valid_names: Vec<&str> = valid_names.collect();
    format!("this snapshot has no table `{name}`; it has {}", valid_names.join(", "))
}

fn print_sections(tables: &[TableInfo]) -> io::Result<()> {
    for (index, group) in tables.chunk_by(|a, b| a.section() == b.section()).enumerate() {
        let (heading, description) = group[0].section().describe();
        let separator = if index == 0 { "" } else { "\n" };
        outln!("{separator}{}  {}", style(heading).bold(), style(description).dim())?;
        let rows = group.iter().map(|table| {
            vec![table.name.clone(), table.row_count.map_or_default(format_count), table.doc.into()]
        });
        print_table(&["table", "rows", "description"], rows)?;
    }
    Ok(())
}

fn print_table_schema(table: &TableInfo) -> io::Result<()> {
    outln!("{}", wrap_text(table.doc, 0))?;
    let Some(row_count) = table.row_count else {
        let column_names: Vec<&str> = table.columns.iter().map(|column| &*column.name).collect();
        return outln!("{}", wrap_text(&format!("A view of {}.", column_names.join(", ")), 0));
    };

    outln!("{} rows, by {}.\n", format_count(row_count), table.key.join(", "))?;
    let rows = table.columns.iter().map(|column| {
        vec![
            column.name.clone(),
            column.data_type.clone().unwrap_or_default(),
            column.doc.unwrap_or_default().to_owned(),
        ]
    });
    print_table(&["column", "type", "description"], rows)
}
