//! `guru search`: lists the items that match a description.

use anyhow::Result;
use clap::Args;
use console::style;
use guru_recommend::TextQuery;

use super::{
    GlobalArgs, SnapshotArgs,
    filter::{FilterArgs, report_shortfall},
    title::format_title_for_terminal,
};
use crate::output::{outln, print_item_json, wrap_text};

#[derive(Args)]
pub struct SearchArgs {
    /// What to look for, such as "a heist in space": subjects, genres, people, decades or a title
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Number of items to list
    #[arg(short = 'n', long, default_value_t = 10, value_name = "N")]
    count: usize,
    #[command(flatten)]
    filter_args: FilterArgs,
}

impl SearchArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let recommender = self.snapshot_args.open_recommender()?;
        let text = self.text.join(" ");
        let query =
            TextQuery { count: self.count, filter: self.filter_args.resolve(&recommender)? };

        let results = recommender.search_text(&text, &query)?;
        if global_args.json {
            print_item_json(&recommender.keys, &results)?;
        } else {
            for (result, rank) in results.iter().zip(1..) {
                let title = style(format_title_for_terminal(&recommender, result.item_id)).bold();
                let score = style(format!("{:.2}", result.score)).dim();
                outln!("{rank:>2}. {title}  {score}\n{}", wrap_text(&result.reason, 4))?;
            }
        }

        if results.len() < query.count {
            let reason = format!(
                "nothing{}{}{} matches {text:?}",
                if results.is_empty() { "" } else { " else" },
                if recommender.has_unavailable_items() { " available" } else { "" },
                if query.filter.conditions.is_empty() { "" } else { " that passes the filters" },
            );
            report_shortfall(global_args, &query.filter, results.len(), query.count, &reason);
        }
        Ok(())
    }
}
