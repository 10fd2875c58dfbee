//! `guru show`: prints one snapshot's manifest and audit results.

use std::io;

use anyhow::Result;
use clap::Args;
use guru_lake::Manifest;
use guru_pipeline::{
    format_count,
    operations::history::{read_audits, select_tags},
};
use guru_schema::tables::{Audit, AuditStatus};
use indicatif::HumanBytes;
use serde_json::json;

use crate::{
    commands::{GlobalArgs, LakeArgs},
    output::{outln, print_json, print_table, sanitize_for_terminal},
};

#[derive(Args)]
pub struct ShowArgs {
    /// Snapshot to show: a number, a tag or a date (UTC)
    #[arg(default_value = "latest", value_name = "N|TAG|DATE")]
    name: String,
    #[arg(long, hide = true, conflicts_with = "name")]
    snapshot: Option<String>,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl ShowArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let lake = self.lake_args.open_lake()?;
        let snapshot = lake.find_snapshot(&self.snapshot.unwrap_or(self.name))?;
        let manifest = &snapshot.manifest;
        let audits = read_audits(&snapshot)?;
        let tags = select_tags(&lake.list_tags()?, manifest.snapshot);

        if global_args.json {
            let mut document = json!(manifest);
            document["tags"] = json!(tags);
            document["audits"] = json!(audits);
            return Ok(print_json(&document)?);
        }
        print_header(manifest, &tags)?;
        print_table_sizes(manifest)?;
        print_stages(manifest)?;
        print_audits(&audits)?;
        Ok(())
    }
}

fn print_header(manifest: &Manifest, tags: &[String]) -> io::Result<()> {
    let Manifest { snapshot, created_at, run_id, .. } = manifest;
    outln!("Snapshot {snapshot}, published {created_at} by run {run_id}.")?;
    if let Some(old_name) = &manifest.renamed_from {
        outln!("It renames the pipeline `{}`.", sanitize_for_terminal(old_name))?;
    } else if let Some(restored_number) = manifest.restores {
        outln!("It is a rollback to snapshot {restored_number}.")?;
    }
    if manifest.erasure {
        outln!("It follows an erasure; the next run recomputes the aggregates of the ratings.")?;
    }
    if !tags.is_empty() {
        outln!("Tags: {}.", tags.join(", "))?;
    }
    Ok(())
}

fn print_table_sizes(manifest: &Manifest) -> io::Result<()> {
    let rows = manifest.tables.iter().map(|(name, table)| {
        let stage_names: Vec<&str> = manifest
            .stages
            .iter()
            .filter(|stage| stage.outputs.contains_key(name))
            .map(|stage| stage.name.as_str())
            .collect();
        let size = HumanBytes(table.files.iter().map(|file| file.size).sum());
        vec![name.clone(), format_count(table.row_count), size.to_string(), stage_names.join(", ")]
    });
    outln!()?;
    print_table(&["table", "rows", "size", "written by"], rows)
}

fn print_stages(manifest: &Manifest) -> io::Result<()> {
    let rows = manifest.stages.iter().map(|stage| {
        let input_names: Vec<&str> = stage.inputs.keys().map(String::as_str).collect();
        vec![stage.name.clone(), format!("{:.2}", stage.seconds), input_names.join(", ")]
    });
    outln!()?;
    print_table(&["stage", "seconds", "inputs"], rows)
}

fn print_audits(audits: &[Audit]) -> io::Result<()> {
    let passed_count = audits.iter().filter(|row| row.status == AuditStatus::Passed).count();
    outln!("\n{passed_count} of {} audits passed.", audits.len())?;
    for Audit { audit, status, detail, .. } in audits {
        if *status != AuditStatus::Passed {
            outln!("  {audit}, {status}: {}", sanitize_for_terminal(detail))?;
        }
    }
    Ok(())
}
