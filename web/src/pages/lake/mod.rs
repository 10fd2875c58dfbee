//! The lake page: failures, freshness, trends, statistics, audits and the history.

mod freshness;
mod lineage;
mod notices;
mod trends;

use std::collections::BTreeMap;

use askama::Template;
use axum::{http::HeaderMap, response::Response};
use guru_lake::{Lake, Manifest, StageRecord};
use guru_pipeline::operations::{health::Health, history::select_tags};
use guru_schema::{
    Coverage,
    tables::{AUDITS, Audit, AuditKind, AuditStatus, ITEMS, RATINGS, Run, RunOutcome},
};

use self::{
    freshness::FreshnessSection,
    lineage::compute_lineage_edges,
    notices::{Notices, RunError},
    trends::TrendsSection,
};
use super::{
    layout::{Section, render_page},
    text,
};
use crate::{
    charts::{ArcDiagram, StackedBar},
    http_error::Result,
    lake_statistics::SnapshotStatistics,
    security::WriteAccess,
    snapshot::LoadedSnapshot,
    state::SharedState,
};

/// The number of recent runs and snapshots to list. Tagged snapshots are always listed.
const MAX_HISTORY_ROWS: usize = 10;

#[derive(Template)]
#[template(path = "lake/page.html")]
struct LakePage<'a> {
    snapshot: &'a LoadedSnapshot,
    manifest: &'a Manifest,
    health: &'a Health,
    access: WriteAccess,
    notices: Notices<'a>,
    freshness: FreshnessSection<'a>,
    trends: TrendsSection<'a>,
    snapshot_count: usize,
    history: Vec<HistoryEntry>,
    lineage: ArcDiagram,
    statistics: &'a SnapshotStatistics,
    label_count: usize,
    audits: Vec<Audit>,
}

struct HistoryEntry {
    manifest: Manifest,
    tags: Vec<String>,
}

#[derive(Default)]
struct AuditCounts {
    passed: usize,
    total: usize,
}

impl LakePage<'_> {
    /// Returns the number of audits that the last run failed, unless a later run succeeded.
    fn count_failed_audits(&self) -> usize {
        self.notices.parse_latest_error().map_or(0, |error| error.failed_audits.len())
    }

    fn parse_run_error<'a>(&self, run: &'a Run) -> Option<RunError<'a>> {
        RunError::from_run(run, self.access.is_granted())
    }

    fn count_audits_by_kind(&self) -> BTreeMap<AuditKind, AuditCounts> {
        let mut counts_by_kind = BTreeMap::<AuditKind, AuditCounts>::new();
        for audit in &self.audits {
            let counts = counts_by_kind.entry(audit.audit).or_default();
            counts.passed += usize::from(audit.status == AuditStatus::Passed);
            counts.total += 1;
        }
        counts_by_kind
    }

    fn build_duration_bar(&self, stage: &StageRecord) -> StackedBar {
        let stages = &self.manifest.stages;
        let max_seconds = stages.iter().map(|stage| stage.seconds).fold(0.0, f64::max);
        StackedBar::new(&[("plain", stage.seconds as f32)], max_seconds as f32)
    }

    /// Returns each field that any source provides, with the percentage of items per source.
    fn list_coverage_rows(&self) -> Vec<(&'static str, Vec<String>)> {
        let mut rows = Vec::new();
        for field in Coverage::fields() {
            let counts = self.statistics.coverage.iter().map(|source| source.fields[field]);
            if counts.clone().any(|count| count > 0) {
                let percentages =
                    counts.map(|count| format_coverage(count, self.snapshot.item_count()));
                rows.push((field, percentages.collect()));
            }
        }
        rows
    }
}

pub async fn show_lake(state: SharedState, headers: HeaderMap) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let manifest = snapshot.manifest();
            let snapshot_numbers = state.lake.list_snapshot_numbers()?;
            let statistics = snapshot.load_statistics(&state.lake)?;
            let activity =
                statistics.load_activity(&state.lake, snapshot_numbers.last().copied())?;
            let access = state.write_policy.check_access(&headers);
            let shows_locations = access.is_granted();
            let lineage_edges = compute_lineage_edges(&manifest.stages);

            let page = LakePage {
                snapshot: &snapshot,
                manifest,
                health: &activity.health,
                access,
                notices: Notices::new(&activity.health, manifest.snapshot, shows_locations),
                freshness: FreshnessSection {
                    activity: &activity,
                    input_files: &statistics.trends.input_files,
                    shows_locations,
                },
                trends: TrendsSection::new(&snapshot, &statistics.trends),
                snapshot_count: snapshot_numbers.len(),
                history: load_history(&state.lake, &snapshot_numbers)?,
                lineage: ArcDiagram::new(manifest.stages.len(), &lineage_edges, None),
                statistics,
                label_count: state.labels.count_labels(),
                audits: snapshot.recommender.snapshot.read(AUDITS)?,
            };
            render_page(&snapshot, Section::Lake, "The lake", &page)
        })
        .await
}

/// Returns the recent and the tagged snapshots, newest first. `snapshot_numbers` must be ascending.
fn load_history(lake: &Lake, snapshot_numbers: &[u64]) -> Result<Vec<HistoryEntry>> {
    let numbers_by_tag = lake.list_tags()?;
    let mut history = Vec::new();
    for (index, &number) in snapshot_numbers.iter().rev().enumerate() {
        let tags = select_tags(&numbers_by_tag, number);
        if index >= MAX_HISTORY_ROWS && tags.is_empty() {
            continue;
        }
        // Garbage collection may have deleted the snapshot since it was listed.
        if let Ok(snapshot) = lake.open_snapshot(number) {
            history.push(HistoryEntry { manifest: snapshot.manifest, tags });
        }
    }
    Ok(history)
}

fn get_row_count(manifest: &Manifest, table_name: &str) -> usize {
    manifest.tables.get(table_name).map_or(0, |table| table.row_count as usize)
}

fn format_total_size(manifest: &Manifest) -> String {
    let files = manifest.tables.values().flat_map(|table| &table.files);
    indicatif::DecimalBytes(files.map(|file| file.size).sum()).to_string()
}

fn format_coverage(count: usize, total: usize) -> String {
    if count == 0 { "–".into() } else { text::format_percentage(count as f64 / total as f64) }
}

/// Returns the caption for the rows of the table `table_name`: "Books", "Ratings".
fn name_table(snapshot: &LoadedSnapshot, table_name: &str) -> String {
    let has_implicit_feedback = snapshot.recommender.item_schema.interaction_verb.is_some();
    if table_name == ITEMS.name() {
        text::capitalize(&text::pluralize(snapshot.noun()))
    } else if table_name == RATINGS.name() && has_implicit_feedback {
        "Interactions".into()
    } else {
        text::format_name(table_name)
    }
}
