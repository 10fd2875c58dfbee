//! Each labeller's label for each unordered pair of items, stored in the lake's label log.

use std::time::Duration;

use guru_lake::{Lake, Result};
use guru_recommend::responses::{LatestRows, Response};
use guru_schema::{
    ItemId, TimestampMicros,
    tables::{LABELS, LabelRow, Verdict},
};
use serde::Serialize;

use super::Labeller;
use crate::response_log::ResponseLog;

/// Counts of active labels, which are those neither superseded nor withdrawn.
#[derive(Debug, PartialEq, Serialize)]
pub struct LabelProgress {
    #[serde(rename = "own")]
    pub labeller_count: usize,
    #[serde(rename = "everyone")]
    pub total_count: usize,
    /// A multiple of `labelling.goal`, which increases when `total_count` reaches 80% of it.
    pub goal: usize,
}

impl LabelProgress {
    fn compute(rows: &LatestRows<LabelRow>, labeller_name: &str, goal_step: usize) -> Self {
        let total_count = rows.iter_labels().count();
        Self {
            labeller_count: rows.iter_labels_of(labeller_name).count(),
            total_count,
            goal: (total_count * 5 / 4 / goal_step + 1) * goal_step,
        }
    }
}

pub struct LabelStore {
    goal_step: usize,
    log: ResponseLog<LabelRow>,
}

impl LabelStore {
    pub fn new(lake: Lake, goal_step: usize) -> Self {
        Self { goal_step, log: ResponseLog::new(lake, LABELS) }
    }

    /// Reads the labels that other servers have stored, unless that was done within `max_age`.
    pub fn refresh(&self, max_age: Duration) -> Result<()> {
        self.log.refresh_if_older_than(max_age)
    }

    /// Makes `verdict` the label of `labeller` for two items, unless it is already.
    pub fn store_label(
        &self,
        labeller: &Labeller,
        (item_id, other_id): (ItemId, ItemId),
        verdict: Verdict,
        methods: Vec<String>,
    ) -> Result<LabelProgress> {
        let label = LabelRow {
            labeller: labeller.name().into(),
            item_id,
            other_id,
            verdict,
            methods,
            judged_at: TimestampMicros::now(),
        };
        let _write_lock = self.log.lock_respondent(labeller.derive_seed());
        let mut new_rows = self.log.query(|rows| build_rows(rows, label))?;
        self.log.append(&mut new_rows)?;
        Ok(self
            .log
            .query_cached(|rows| LabelProgress::compute(rows, labeller.name(), self.goal_step)))
    }

    /// Returns the active labels of `labeller`, and the progress that they are part of.
    pub fn read_labels(&self, labeller: &Labeller) -> Result<(Vec<LabelRow>, LabelProgress)> {
        self.log.query(|rows| {
            let labels = rows.iter_labels_of(labeller.name()).cloned().collect();
            (labels, LabelProgress::compute(rows, labeller.name(), self.goal_step))
        })
    }

    /// Counts the active labels of all labellers, as of the last refresh. It does no I/O.
    pub fn count_labels(&self) -> usize {
        self.log.query_cached(|rows| rows.iter_labels().count())
    }
}

/// Returns the rows to append so that `label` is its pair's only active label: none if it changes
/// nothing. A label in the opposite order is withdrawn first, so the log reads the same whether or
/// not a reader distinguishes the orders.
fn build_rows(rows: &LatestRows<LabelRow>, mut label: LabelRow) -> Vec<LabelRow> {
    let stored_label = rows.get_label(&label.labeller, label.item_id, label.other_id);
    if stored_label.map_or(Verdict::Withdrawn, |row| row.verdict) == label.verdict {
        return Vec::new();
    }

    let mut new_rows = Vec::new();
    let (labeller, item_id, other_id) = label.key();
    let opposite_key = (labeller, other_id, item_id);
    let opposite_timestamp = rows.next_timestamp(&opposite_key);
    if let Some(row) = rows.get(&opposite_key).filter(|row| row.verdict != Verdict::Withdrawn) {
        let withdrawal =
            LabelRow { verdict: Verdict::Withdrawn, judged_at: opposite_timestamp, ..row.clone() };
        new_rows.push(withdrawal);
    }
    label.judged_at =
        rows.next_timestamp(&label.key()).max(TimestampMicros(opposite_timestamp.0 + 1));
    new_rows.push(label);
    new_rows
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_row(labeller: &str, other_id: i32, verdict: Verdict, judged_at: i64) -> LabelRow {
        LabelRow {
            labeller: labeller.into(),
            item_id: ItemId(0),
            other_id: ItemId(other_id),
            verdict,
            methods: Vec::new(),
            judged_at: TimestampMicros(judged_at),
        }
    }

    #[test]
    fn goal_increases_at_80_percent_and_stale_rows_are_ignored() {
        let mut rows: LatestRows<LabelRow> =
            (1..=7).map(|other_id| create_row("ann", other_id, Verdict::Similar, 1)).collect();
        let expected = LabelProgress { labeller_count: 0, total_count: 7, goal: 10 };
        assert_eq!(LabelProgress::compute(&rows, "bo", 10), expected);

        rows.extend([create_row("bo", 1, Verdict::NotSure, 1)]);
        let expected = LabelProgress { labeller_count: 1, total_count: 8, goal: 20 };
        assert_eq!(LabelProgress::compute(&rows, "bo", 10), expected);

        rows.extend([
            create_row("ann", 1, Verdict::Withdrawn, 2),
            create_row("ann", 1, Verdict::Similar, 1),
        ]);
        let expected = LabelProgress { labeller_count: 6, total_count: 7, goal: 10 };
        assert_eq!(LabelProgress::compute(&rows, "ann", 10), expected);
    }

    #[test]
    fn new_label_supersedes_one_from_a_clock_that_is_ahead() {
        let stored_row = create_row("ann", 1, Verdict::Similar, i64::MAX / 2);
        let mut rows = LatestRows::from_iter([stored_row]);
        rows.extend(build_rows(&rows, create_row("ann", 1, Verdict::NotSure, 0)));
        let label = rows.get_label("ann", ItemId(1), ItemId(0)).unwrap();
        assert_eq!(label.verdict, Verdict::NotSure);
    }
}
