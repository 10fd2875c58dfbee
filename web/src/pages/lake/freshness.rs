//! The freshness of each crawled source and each input.

use std::collections::BTreeSet;

use askama::Template;
use guru_pipeline::operations::{inputs::InputSummary, trends::InputFileAge};

use crate::{
    lake_statistics::{FetchSummary, LakeActivity},
    pages::text,
};

/// A daily feed adds a file a day, so only the most recently changed files are listed.
const MAX_INPUT_FILES: usize = 12;

#[derive(Template)]
#[template(path = "lake/freshness.html")]
pub struct FreshnessSection<'a> {
    pub activity: &'a LakeActivity,
    pub input_files: &'a [InputFileAge],
    pub shows_locations: bool,
}

struct SourceRow<'a> {
    name: &'a str,
    /// The caption and the CSS class of the source's badge.
    state: (&'static str, &'static str),
    fetches: Option<&'a FetchSummary>,
}

impl FreshnessSection<'_> {
    /// Lists the sources that are enabled or were ever fetched from.
    fn list_sources(&self) -> Vec<SourceRow<'_>> {
        let LakeActivity { health, fetch_summaries } = self.activity;
        let names: BTreeSet<_> = fetch_summaries.keys().chain(&health.enabled_sources).collect();
        let mut rows = Vec::new();
        for name in names {
            let fetches = fetch_summaries.get(name);
            let state = if health.failing_sources.iter().any(|source| source.source == *name) {
                ("failing", "failed")
            } else if !health.enabled_sources.contains(name) {
                ("not crawled", "")
            } else if fetches.is_none_or(|summary| summary.last_succeeded_at.is_none()) {
                ("nothing fetched", "flagged")
            } else {
                ("working", "passed")
            };
            rows.push(SourceRow { name, state, fetches });
        }
        rows
    }
}

/// Returns the location of `input`, or only its last component unless `shows_locations`.
pub fn name_input<'a>(input: &'a InputSummary, shows_locations: &bool) -> &'a str {
    let last_component = input.input.rsplit('/').find(|component| !component.is_empty());
    if *shows_locations { &input.input } else { last_component.unwrap_or_default() }
}
