//! The flags that select the items of a list, and the report of a list that is too short.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use clap::Args;
use guru_recommend::{Condition, Filter, FilterScope, Polarity, Recommender};
use guru_schema::ItemId;
use serde_json::json;

use super::{GlobalArgs, title::resolve_title};
use crate::output::sanitize_for_terminal;

/// The maximum number of values that are listed for one expanded term.
const MAX_LISTED_VALUES: usize = 5;

/// Names further liked items.
#[derive(Args)]
pub struct WithArgs {
    /// Title or key of another item that you liked; can be repeated
    #[arg(long = "with", value_name = "TITLE")]
    with_titles: Vec<String>,
}

impl WithArgs {
    pub fn resolve(&self, recommender: &Recommender) -> Result<Vec<ItemId>> {
        resolve_titles(recommender, "--with", &self.with_titles)
    }
}

/// Names items that are never listed.
#[derive(Args)]
pub struct ExcludeArgs {
    /// Title or key of an item to leave out; can be repeated
    #[arg(long = "exclude", value_name = "TITLE")]
    excluded_titles: Vec<String>,
}

impl ExcludeArgs {
    pub fn resolve(&self, recommender: &Recommender) -> Result<Vec<ItemId>> {
        resolve_titles(recommender, "--exclude", &self.excluded_titles)
    }
}

fn resolve_titles(recommender: &Recommender, flag: &str, titles: &[String]) -> Result<Vec<ItemId>> {
    let items: Result<_> = titles.iter().map(|title| resolve_title(recommender, title)).collect();
    items.with_context(|| format!("invalid value for {flag}"))
}

/// The conditions that every listed item meets.
#[derive(Args)]
pub struct FilterArgs {
    /// Filter by genre, or by the category field of another catalogue; commas mean "or"
    #[arg(long)]
    genre: Vec<String>,
    /// Filter by year: 1994, 1990-1999, 1990- or -1999
    #[arg(long, value_parser = parse_year_range, allow_hyphen_values = true)]
    years: Option<RangeInclusive<i32>>,
    /// Filter by MPAA rating: G, PG, PG-13, R or NC-17; commas mean "or"
    #[arg(long)]
    mpaa: Vec<String>,
    #[command(flatten)]
    exclude_args: ExcludeArgs,
}

impl FilterArgs {
    pub fn resolve(&self, recommender: &Recommender) -> Result<Filter> {
        let mut conditions = Vec::new();
        if let Some(years) = &self.years {
            conditions.push(Condition::from_years(years.clone()));
        }
        for (flag, values, scope) in [
            ("--genre", &self.genre, FilterScope::Category),
            ("--mpaa", &self.mpaa, FilterScope::Certificate),
        ] {
            if !values.is_empty() {
                let text = values.join(",");
                conditions.push(resolve_flag(recommender, flag, &text, scope, Polarity::Include)?);
            }
        }
        let excluded_items = self.exclude_args.resolve(recommender)?;
        if !excluded_items.is_empty() {
            conditions.push(Condition::from_excluded_items(&excluded_items));
        }
        Ok(Filter { conditions })
    }
}

/// Parses the value of `--years`. The separator is `-` or `..`, and either bound can be omitted.
fn parse_year_range(text: &str) -> Result<RangeInclusive<i32>, String> {
    let (start, end) =
        text.split_once("..").or_else(|| text.split_once('-')).unwrap_or((text, text));
    match (parse_year_bound(start, i32::MIN), parse_year_bound(end, i32::MAX)) {
        (Some(start), Some(end)) if start <= end => Ok(start..=end),
        _ => Err("expected a year or a range: 1994, 1990-1999, 1990- or -1999".into()),
    }
}

fn parse_year_bound(text: &str, default: i32) -> Option<i32> {
    if text.is_empty() { Some(default) } else { text.trim().parse().ok() }
}

/// Resolves `text`, the value of `flag`, to a condition. Each term that is not an exact match is
/// reported on stderr with the values that it resolved to.
pub fn resolve_flag(
    recommender: &Recommender,
    flag: &str,
    text: &str,
    scope: FilterScope,
    polarity: Polarity,
) -> Result<Condition> {
    let condition = recommender
        .resolve_condition(text, scope, polarity)?
        .map_err(anyhow::Error::msg)
        .with_context(|| format!("invalid value for {flag}"))?;
    for (term, values) in &condition.expansions {
        let listed_count = values.len().min(MAX_LISTED_VALUES);
        let mut message =
            format!("{flag} \"{term}\" matches {}", values[..listed_count].join(", "));
        if listed_count < values.len() {
            message += &format!(" and {} more", values.len() - listed_count);
        }
        eprintln!("{}.", sanitize_for_terminal(&message));
    }
    Ok(condition)
}

/// Reports on stderr that a list has fewer items than requested. With `--json` the report is one
/// JSON object, and stdout remains an array of items.
pub fn report_shortfall(
    global_args: &GlobalArgs,
    filter: &Filter,
    returned_count: usize,
    requested_count: usize,
    reason: &str,
) {
    let mut notice =
        format!("Found {returned_count} of the {requested_count} asked for: {reason}.");
    let required_fields = filter.list_required_fields();
    if !required_fields.is_empty() {
        notice +=
            &format!(" An item with no known {} does not pass.", required_fields.join(" or "));
    }
    let notice = sanitize_for_terminal(&notice);
    if global_args.json {
        let report = json!({
            "notice": notice,
            "returned_count": returned_count,
            "requested_count": requested_count,
        });
        eprintln!("{report}");
    } else {
        eprintln!("{notice}");
    }
}
