//! Whether a change in a derived table's own inputs or settings explains its drop in rows.
//!
//! The stage records give the lineage. It is followed only through tables that changed, and ends
//! at the tables whose audit policy has `is_lineage_root`. A code change is never a cause, because
//! every upgrade changes the code fingerprint.

use std::collections::BTreeSet;

use anyhow::Result;
use guru_lake::{Reader, StageRecord};
use guru_schema::{
    Change, Row, RowCountAudit, Table,
    tables::{
        self, BASIS, BuildMode, FACT_VALUES, FACTS, ITEMS, RATING_VALUES, RATINGS, RECORDS, SUBSET,
        SYNOPSES, SYNOPSIS_DIGESTS, UNAVAILABLE,
    },
};
use serde_json::Value;

use super::{Candidate, drops::exceeds_max_drop};
use crate::format_count;

pub(super) const PAGE_EXPIRY_CAUSE: &str = "a source's storage limit expired";

/// The inputs whose row counts determine those of derived tables. If several account for the same
/// drop, the first is reported.
const SIZING_TABLES: [&str; 5] =
    [ITEMS.name(), RATINGS.name(), SYNOPSES.name(), FACTS.name(), SUBSET.name()];
/// More data can move pairs below a graph's threshold, but a table that keeps less than this
/// fraction of its rows has collapsed.
const MIN_RETAINED_FRACTION: f64 = 0.5;

/// A cause of a drop, and the fraction of the rows that should remain after it.
struct Cause {
    retained_fraction: f64,
    description: String,
}

/// What changed upstream of one stage since the parent snapshot.
#[derive(Default)]
struct UpstreamChanges<'a> {
    tables: BTreeSet<&'a str>,
    /// The stages whose settings changed or that were removed, including the stage itself.
    reconfigured_stages: Vec<&'a str>,
}

impl UpstreamChanges<'_> {
    /// Whether a changed table is source data that can come from crawled pages.
    fn includes_crawled_data(&self) -> bool {
        let mut schemas = self.tables.iter().filter_map(|name| tables::find_schema(name));
        schemas.any(|table| table.audit_policy.row_count == RowCountAudit::AllowPageExpiry)
    }
}

pub(super) struct Lineage<'a> {
    pub candidate: &'a Candidate<'a>,
    pub parent: &'a Reader,
    /// Whether the parent snapshot holds pages past their storage limit.
    pub has_expired_pages: bool,
}

impl<'a> Lineage<'a> {
    /// Returns the causes of the drop in `table`, or `None` if they do not account for its size.
    pub(super) fn explain_drop(&self, table: &str) -> Result<Option<String>> {
        let max_drop = self.candidate.rules.settings.max_drop;
        let mut descriptions = BTreeSet::new();
        // Each writer's part is checked by itself, so that one part's cause explains no other's loss.
        for previous in self.candidate.parent_records {
            let Some(previous_part) = previous.outputs.get(table) else { continue };
            let Some(current) = find_record(self.candidate.records, &previous.name) else {
                descriptions.insert(format!("the settings no longer include {}", previous.name));
                continue;
            };
            let current_rows = current.outputs.get(table).map_or(0, |part| part.row_count);
            let mut expected_rows = previous_part.row_count as f64;
            if current_rows < previous_part.row_count
                && let Some(cause) = self.find_largest_cause(current)?
            {
                expected_rows *= cause.retained_fraction;
                descriptions.insert(cause.description);
            }
            if exceeds_max_drop(expected_rows, current_rows as f64, max_drop) {
                return Ok(None);
            }
        }
        if descriptions.is_empty() {
            return Ok(None);
        }
        Ok(Some(Vec::from_iter(descriptions).join(" and ")))
    }

    /// Finds the upstream change that accounts for the largest loss in the output of `stage`.
    fn find_largest_cause(&self, stage: &'a StageRecord) -> Result<Option<Cause>> {
        let mut changes = UpstreamChanges::default();
        self.collect_changes(stage, &mut changes);

        let mut causes = Vec::new();
        if self.has_expired_pages && changes.includes_crawled_data() {
            causes.push(Cause { retained_fraction: 0.0, description: PAGE_EXPIRY_CAUSE.into() });
        }
        // The parent has the ratings after the erasure, but the derived tables from before it.
        if changes.tables.contains(RATINGS.name()) && self.candidate.lake.latest()?.manifest.erasure
        {
            causes.push(Cause { retained_fraction: 0.0, description: "a user was erased".into() });
        }
        if let Some(name) = changes.reconfigured_stages.first() {
            // If the data was replaced too, a collapse cannot be attributed to the settings.
            let is_ambiguous = self.is_data_replaced(&changes)?;
            causes.push(Cause {
                retained_fraction: if is_ambiguous { MIN_RETAINED_FRACTION } else { 0.0 },
                description: format!("the settings of {name} changed"),
            });
        }
        if let Some(name) = self.find_reconfigured_source(&changes) {
            let description = format!("the settings of {name} changed");
            causes.push(Cause { retained_fraction: MIN_RETAINED_FRACTION, description });
        }
        for table in SIZING_TABLES {
            if changes.tables.contains(table) {
                causes.extend(self.find_resize_cause(table));
            }
        }
        if changes.tables.contains(UNAVAILABLE.name()) {
            causes.extend(self.find_expiry_cause()?);
        }
        if changes.tables.contains(BASIS.name()) {
            causes.extend(self.find_rebuild_cause()?);
        }
        Ok(causes.into_iter().min_by(|a, b| a.retained_fraction.total_cmp(&b.retained_fraction)))
    }

    fn collect_changes(&self, stage: &'a StageRecord, changes: &mut UpstreamChanges<'a>) {
        let Some(previous) = find_record(self.candidate.parent_records, &stage.name) else {
            return;
        };
        if is_reconfigured(previous, stage) {
            changes.reconfigured_stages.push(&stage.name);
        }
        for (input, fingerprint) in &stage.inputs {
            let is_changed = previous.inputs.get(input) != Some(fingerprint);
            if !is_changed || !changes.tables.insert(input) || is_lineage_root(input) {
                continue;
            }
            for writer in self.candidate.records {
                if writer.outputs.contains_key(input) {
                    self.collect_changes(writer, changes);
                }
            }
            for writer in self.candidate.parent_records {
                let is_removed = find_record(self.candidate.records, &writer.name).is_none();
                if is_removed && writer.outputs.contains_key(input) {
                    changes.reconfigured_stages.push(&writer.name);
                }
            }
        }
    }

    /// Finds a stage that now parses upstream `synopses` or `facts` with other settings, such as a
    /// new selector. That can shorten the text, but is no reason for a collapse.
    fn find_reconfigured_source(&self, changes: &UpstreamChanges) -> Option<&'a str> {
        if !changes.includes_crawled_data() {
            return None;
        }
        let is_cause = |current: &&StageRecord| {
            find_record(self.candidate.parent_records, &current.name).is_some_and(|previous| {
                previous.code == current.code
                    && previous.settings != current.settings
                    && previous.outputs.get(RECORDS.name()) != current.outputs.get(RECORDS.name())
            })
        };
        self.candidate.records.iter().find(is_cause).map(|record| record.name.as_str())
    }

    /// A change in an input's row count explains a drop of the same order. The ratio is squared
    /// because a graph's edges are pairs.
    fn find_resize_cause(&self, table: &str) -> Option<Cause> {
        let previous_rows = self.parent.table_files(table)?.row_count;
        let current_rows = self.candidate.tables.table_files(table)?.row_count;
        if current_rows == previous_rows {
            return None;
        }
        let retained_fraction = if current_rows < previous_rows {
            (current_rows as f64 / previous_rows as f64).powi(2)
        } else {
            (previous_rows as f64 / current_rows as f64).powi(2).max(MIN_RETAINED_FRACTION)
        };
        let description = format!(
            "{table} went from {} rows to {}",
            format_count(previous_rows),
            format_count(current_rows)
        );
        Some(Cause { retained_fraction, description })
    }

    /// Lists get shorter when few related items remain available. The ratio is squared because the
    /// items that expire together tend to be related to the same items.
    fn find_expiry_cause(&self) -> Result<Option<Cause>> {
        let changes = self.candidate.tables.read_changes(self.parent, UNAVAILABLE)?;
        let expired_count = changes.filter(|change| matches!(change, Change::Added(_))).count();
        if expired_count == 0 {
            return Ok(None);
        }
        let count_rows = |table| self.parent.table_files(table).map_or(0, |files| files.row_count);
        let available_count =
            count_rows(ITEMS.name()).saturating_sub(count_rows(UNAVAILABLE.name()));
        let expired_fraction = (expired_count as f64 / available_count as f64).min(1.0);
        Ok(Some(Cause {
            retained_fraction: (1.0 - expired_fraction).powi(2),
            description: format!("{} items became unavailable", format_count(expired_count)),
        }))
    }

    /// A full build after incremental ones applies all their accumulated drift at once.
    fn find_rebuild_cause(&self) -> Result<Option<Cause>> {
        if !self.parent.has_table(BASIS)
            || self
                .candidate
                .tables
                .read(BASIS)?
                .iter()
                .any(|basis| basis.mode == BuildMode::Incremental)
        {
            return Ok(None);
        }
        let Some(basis) = self.parent.read(BASIS)?.pop() else { return Ok(None) };
        if basis.mode != BuildMode::Incremental {
            return Ok(None);
        }
        Ok(Some(Cause {
            retained_fraction: (1.0 - basis.drift).powi(2).max(MIN_RETAINED_FRACTION),
            description: "a full build replaced the statistics of incremental builds".into(),
        }))
    }

    fn is_data_replaced(&self, changes: &UpstreamChanges) -> Result<bool> {
        Ok(self.is_table_replaced(SYNOPSIS_DIGESTS, changes)?
            || self.is_table_replaced(FACT_VALUES, changes)?
            || self.is_table_replaced(RATING_VALUES, changes)?)
    }

    /// Whether `table` is upstream, and more than `max_drop` of its rows have other values now.
    fn is_table_replaced<R: Row + PartialEq>(
        &self,
        table: Table<R>,
        changes: &UpstreamChanges,
    ) -> Result<bool> {
        if !changes.tables.contains(table.name()) {
            return Ok(false);
        }
        let previous_rows =
            self.parent.table_files(table.name()).map_or(0, |files| files.row_count);
        let row_changes = self.candidate.tables.read_changes(self.parent, table)?;
        let replaced_rows = row_changes.filter(|row| !matches!(row, Change::Added(_))).count();
        Ok(replaced_rows as f64 > self.candidate.rules.settings.max_drop * previous_rows as f64)
    }
}

fn find_record<'a>(records: &'a [StageRecord], name: &str) -> Option<&'a StageRecord> {
    records.iter().find(|record| record.name == name)
}

fn is_lineage_root(input_name: &str) -> bool {
    tables::find_schema(input_name).is_some_and(|table| table.audit_policy.is_lineage_root)
}

fn is_reconfigured(previous: &StageRecord, current: &StageRecord) -> bool {
    if previous.code == current.code {
        return previous.settings != current.settings;
    }
    // An upgrade adds and removes keys with no change by the user.
    has_changed_value(&previous.settings, &current.settings)
}

/// Whether `previous` and `current` differ, ignoring keys that only one of them has.
fn has_changed_value(previous: &Value, current: &Value) -> bool {
    match (previous, current) {
        (Value::Object(previous), Value::Object(current)) => {
            previous.iter().any(|(key, old_value)| {
                current.get(key).is_some_and(|new_value| has_changed_value(old_value, new_value))
            })
        }
        (Value::Array(previous), Value::Array(current)) if previous.len() == current.len() => {
            previous.iter().zip(current).any(|(old, new)| has_changed_value(old, new))
        }
        _ => previous != current,
    }
}
