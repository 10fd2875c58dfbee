//! `guru similar`: lists the items most similar to one or several items.

use anyhow::Result;
use clap::Args;
use console::style;
use guru_recommend::{Recommender, SimilarQuery, Suggestion};
use guru_schema::{ItemId, wording::format_list};

use super::{
    GlobalArgs, SnapshotArgs,
    args::MethodArgs,
    filter::{FilterArgs, WithArgs, report_shortfall},
    title::{format_title_for_terminal, resolve_title},
};
use crate::output::{outln, print_item_json, wrap_text};

#[derive(Args)]
pub struct SimilarArgs {
    /// Title or key of the item
    #[arg(required = true)]
    title: Vec<String>,
    #[command(flatten)]
    with_args: WithArgs,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    #[command(flatten)]
    list_args: ListArgs,
}

/// The length, ranking method and filters of a list of similar items.
#[derive(Args)]
pub struct ListArgs {
    /// Number of items to list
    #[arg(short = 'n', long, default_value_t = 10, value_name = "N")]
    count: usize,
    #[command(flatten)]
    method_args: MethodArgs,
    #[command(flatten)]
    filter_args: FilterArgs,
    /// Maximum number of items from one franchise; 0 excludes the given item's franchise
    #[arg(long, value_name = "N")]
    per_franchise: Option<usize>,
}

impl ListArgs {
    pub fn resolve(&self, recommender: &Recommender) -> Result<SimilarQuery> {
        Ok(SimilarQuery {
            count: self.count,
            method: self.method_args.resolve(recommender)?,
            with_items: Vec::new(),
            filter: self.filter_args.resolve(recommender)?,
            per_franchise: self.per_franchise,
        })
    }
}

impl SimilarArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let recommender = self.snapshot_args.open_recommender()?;
        let item_id = resolve_title(&recommender, &self.title.join(" "))?;
        let query = SimilarQuery {
            with_items: self.with_args.resolve(&recommender)?,
            ..self.list_args.resolve(&recommender)?
        };
        let liked_titles = format_liked_titles(&recommender, item_id, &query);

        let suggestions = recommender.find_similar(item_id, &query)?;
        if global_args.json {
            print_item_json(&recommender.keys, &suggestions)?;
        } else {
            print_suggestions(&recommender, &liked_titles, &suggestions)?;
        }

        if suggestions.len() < query.count {
            let is_filtered = !query.filter.conditions.is_empty() || query.per_franchise.is_some();
            let reason = format!(
                "by the {} method, nothing else{}{} has anything in common with {liked_titles}",
                query.method,
                if recommender.has_unavailable_items() { " available" } else { "" },
                if is_filtered { " that passes the filters" } else { "" },
            );
            report_shortfall(global_args, &query.filter, suggestions.len(), query.count, &reason);
        }
        Ok(())
    }
}

fn format_liked_titles(recommender: &Recommender, item_id: ItemId, query: &SimilarQuery) -> String {
    let titles: Vec<String> = std::iter::once(&item_id)
        .chain(&query.with_items)
        .map(|&item| format_title_for_terminal(recommender, item))
        .collect();
    format_list(&titles)
}

fn print_suggestions(
    recommender: &Recommender,
    liked_titles: &str,
    suggestions: &[Suggestion],
) -> Result<()> {
    if !suggestions.is_empty() {
        outln!("More like {liked_titles}:\n")?;
    }
    for (suggestion, rank) in suggestions.iter().zip(1..) {
        let title = style(format_title_for_terminal(recommender, suggestion.item_id)).bold();
        let score = style(format!("{:.2}", suggestion.score)).dim();
        outln!("{rank:>2}. {title}  {score}\n{}", wrap_text(&suggestion.reason, 4))?;
    }
    Ok(())
}
