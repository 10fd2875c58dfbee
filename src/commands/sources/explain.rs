//! `guru explain`: shows what each source gave for one item, and why anything is missing.

use std::io;

use anyhow::Result;
use clap::Args;
use console::style;
use guru_recommend::explain::{Explanation, FetchReport, MissingPart, SourceReport};
use guru_schema::tables::{Discovery, Record};

use crate::{
    commands::{GlobalArgs, SnapshotArgs, title::resolve_title},
    output::{outln, print_item_json, sanitize_for_terminal, wrap_text},
};

#[derive(Args)]
pub struct ExplainArgs {
    /// Title or key of the item
    #[arg(required = true)]
    title: Vec<String>,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
}

impl ExplainArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let recommender = self.snapshot_args.open_recommender()?;
        let item_id = resolve_title(&recommender, &self.title.join(" "))?;
        let explanation = recommender.explain_item(item_id)?;
        if global_args.json {
            return Ok(print_item_json(&recommender.keys, &explanation)?);
        }

        let key = recommender.keys.get_key(item_id);
        let heading =
            format!("{}, key {key}, in snapshot {}", explanation.title, explanation.snapshot);
        print_section(&heading, &describe_item(&explanation))?;
        for source in &explanation.sources {
            outln!("")?;
            print_section(&source.source, &describe_source(source))?;
        }
        outln!("")?;
        Ok(print_section("Lists", &describe_lists(&explanation))?)
    }
}

fn print_section(heading: &str, lines: &[String]) -> io::Result<()> {
    outln!("{}", style(sanitize_for_terminal(heading)).bold())?;
    lines.iter().try_for_each(|line| outln!("{}", wrap_text(line, 2)))
}

fn describe_item(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    let ids: Vec<_> = explanation.ids.iter().map(|(site, id)| format!("{site} {id}")).collect();
    if !ids.is_empty() {
        lines.push(format!("ids: {}", ids.join(", ")));
    }
    for Discovery { article, origin, status, .. } in &explanation.discoveries {
        lines.push(format!("discovered: \"{article}\" through \"{origin}\" ({status})"));
    }
    lines.push(format!("ratings: {}", explanation.ratings));
    if !explanation.is_available {
        lines.push("not recommended: the `available` file omits it".into());
    }
    lines
}

fn describe_source(source: &SourceReport) -> Vec<String> {
    let mut lines: Vec<_> = source.records.iter().map(describe_record).collect();
    for synopsis in &source.synopses {
        let word_count = synopsis.text.split_whitespace().count();
        lines.push(format!("{} synopsis used: {word_count} words", synopsis.kind));
    }
    if !source.fields.is_empty() {
        let fields: Vec<&str> = source.fields.iter().map(String::as_str).collect();
        lines.push(format!("fields used: {}", fields.join(", ")));
    }
    lines.extend(source.missing.iter().map(describe_missing_part));
    if source.is_empty() {
        lines.push("no record; the next `guru run` records the reason".into());
    }
    lines.extend(source.last_fetch.iter().map(describe_fetch));
    lines
}

fn describe_record(record: &Record) -> String {
    let mut parts = Vec::from_iter(record.title.as_ref().map(|title| format!("\"{title}\"")));
    for (name, text) in [("a synopsis", &record.synopsis), ("an outline", &record.outline)] {
        let word_count = text.as_ref().map(|text| text.split_whitespace().count());
        parts.extend(word_count.map(|word_count| format!("{name} of {word_count} words")));
    }
    parts.extend(record.url.as_ref().map(|url| format!("from {url}")));
    if parts.is_empty() { "record".into() } else { format!("record: {}", parts.join(", ")) }
}

fn describe_missing_part(missing: &MissingPart) -> String {
    let part = missing.part.name().replace('_', " ");
    format!("no {part} ({}): {}", missing.reason, missing.message)
}

fn describe_fetch(fetch: &FetchReport) -> String {
    let mut parts = vec![format!("{} at {}", fetch.outcome, fetch.fetched_at)];
    parts.extend(fetch.status.map(|status| format!("HTTP {status}")));
    parts.extend(fetch.detail.clone());
    format!("last request: {}", parts.join(", "))
}

fn describe_lists(explanation: &Explanation) -> Vec<String> {
    let mut lines = vec![format!("similar items: {}", explanation.similar_items)];
    lines.extend(explanation.missing.iter().map(describe_missing_part));
    for family in &explanation.families {
        lines.push(match &family.message {
            Some(message) => format!("no {} family: {message}", family.rationale),
            None => format!("{} families: {}", family.rationale, family.count),
        });
    }
    lines
}
