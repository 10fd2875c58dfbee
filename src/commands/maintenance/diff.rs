//! `guru diff`: compares two snapshots.

use anyhow::{Context, Result};
use clap::Args;
use guru_lake::Snapshot;
use guru_pipeline::{
    format_count,
    operations::diff::{DiffOptions, DiffReport, ItemDiff, TopListSummary, diff_snapshots},
};
use guru_recommend::{ItemKeys, Recommender, TitleMatch};
use guru_schema::ItemId;

use crate::{
    commands::{GlobalArgs, LakeArgs, title::resolve_title},
    output::{outln, print_item_json, print_table, sanitize_for_terminal},
};

#[derive(Args)]
pub struct DiffArgs {
    /// Old snapshot: a number, a tag or a date [default: the parent of the latest]
    from: Option<String>,
    /// New snapshot: a number, a tag or a date
    #[arg(default_value = "latest")]
    to: String,
    /// Compare only this item, by title or key, and show how its top ten changed
    #[arg(long, value_name = "TITLE")]
    item: Option<String>,
    /// Maximum number of examples for each table and kind of change
    #[arg(short = 'n', long, default_value_t = 3, value_name = "N")]
    examples: usize,
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl DiffArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let lake = self.lake_args.open_lake()?;
        let new_snapshot = lake.find_snapshot(&self.to)?;
        let old_snapshot = match &self.from {
            Some(name) => lake.find_snapshot(name)?,
            None => {
                let parent = new_snapshot.manifest.parent.context("there is only one snapshot")?;
                lake.open_snapshot(parent)?
            }
        };
        let item = match &self.item {
            Some(query) => Some(resolve_item(&old_snapshot, &new_snapshot, query)?),
            None => None,
        };

        let options = DiffOptions { max_examples: self.examples, item };
        let report = diff_snapshots(&old_snapshot, &new_snapshot, options)?;
        if global_args.json {
            return Ok(print_item_json(&report.keys, &report)?);
        }
        print_diff_report(&report)
    }
}

/// Resolves `query` in `new_snapshot`, unless it names an item that has left the catalogue.
fn resolve_item(old_snapshot: &Snapshot, new_snapshot: &Snapshot, query: &str) -> Result<ItemId> {
    let new_recommender = Recommender::open(new_snapshot.clone())?;
    let is_unmatched = match new_recommender.find_item(query)? {
        TitleMatch::Unique(title) => return Ok(title.item_id),
        title_match => title_match == TitleMatch::NotFound,
    };
    let old_recommender = Recommender::open(old_snapshot.clone())?;
    let is_old_item =
        is_unmatched || matches!(old_recommender.find_item(query)?, TitleMatch::Unique(_));
    resolve_title(if is_old_item { &old_recommender } else { &new_recommender }, query)
}

fn print_diff_report(report: &DiffReport) -> Result<()> {
    let scope = report.item.as_ref().map_or_default(|item| {
        format!(", for {}  #{}", item.title, report.keys.get_key(item.item_id))
    });
    let scope = sanitize_for_terminal(&scope);
    outln!("From snapshot {} to snapshot {}{scope}:\n", report.old_snapshot, report.new_snapshot)?;
    let rows = report.tables.iter().map(|table| {
        vec![
            table.name.clone(),
            format_count(table.added_count),
            format_count(table.changed_count),
            format_count(table.removed_count),
        ]
    });
    print_table(&["", "added", "changed", "removed"], rows)?;
    match &report.item {
        Some(item) => print_top_ten(item, &report.keys)?,
        None => print_top_list_summary(&report.top_tens)?,
    }

    if !report.changed_settings.is_empty() {
        outln!("\nsettings\n  {}", sanitize_for_terminal(&report.changed_settings.join("\n  ")))?;
    }
    for table in report.tables.iter().filter(|table| !table.examples.is_empty()) {
        outln!("\n{}", table.name)?;
        for example in &table.examples {
            let mut line = example.description.clone();
            for item_id in std::iter::once(example.item_id).chain(example.other_id) {
                line += &format!("  #{}", report.keys.get_key(item_id));
            }
            outln!("  {:8} {}", example.kind, sanitize_for_terminal(&line))?;
        }
    }
    Ok(())
}

fn print_top_list_summary(summary: &TopListSummary) -> Result<()> {
    Ok(outln!(
        "\nTop tens: {:.1}% of the entries changed, in {} of {} lists.",
        summary.changed_share * 100.0,
        format_count(summary.changed_list_count),
        format_count(summary.list_count)
    )?)
}

fn print_top_ten(item: &ItemDiff, keys: &ItemKeys) -> Result<()> {
    outln!("\ntop ten")?;
    let rows = item.top_ten.iter().map(|change| {
        vec![
            change.old_rank.map_or_default(format_count),
            change.new_rank.map_or_default(format_count),
            keys.get_key(change.item_id).into(),
            change.title.clone(),
        ]
    });
    Ok(print_table(&["old rank", "new rank", "key", "title"], rows)?)
}
