//! Selects the rows that count in the append-only logs of labels and ratings. The pages, training
//! and evaluation all read the logs through [`LatestRows`].

use std::{
    cmp::Reverse,
    collections::{BTreeMap, btree_map::Entry},
};

use compact_str::CompactString;
use guru_schema::{
    ItemId, TimestampMicros,
    tables::{Feedback, LabelRow, SeenItem, StudyAnswer, Verdict},
    text::normalize_nfc,
};

const MIN_ITEM_ID: ItemId = ItemId(i32::MIN);
const MAX_ITEM_ID: ItemId = ItemId(i32::MAX);

/// A log row that supersedes the earlier rows with the same [`Self::key`].
pub trait Response {
    /// Identifies the person who responded.
    type Respondent: Ord + Clone;

    /// The respondent, the query item or starter, and the item that was judged.
    fn key(&self) -> ResponseKey<Self>;

    /// The time of the response.
    fn timestamp(&self) -> TimestampMicros;
}

/// See [`Response::key`].
pub type ResponseKey<R> = (<R as Response>::Respondent, ItemId, ItemId);

impl Response for LabelRow {
    type Respondent = CompactString;

    fn key(&self) -> ResponseKey<Self> {
        (normalize_nfc(&self.labeller).into(), self.item_id, self.other_id)
    }

    fn timestamp(&self) -> TimestampMicros {
        self.judged_at
    }
}

macro_rules! impl_response {
    ($row:ty, $respondent:ident) => {
        impl Response for $row {
            type Respondent = i64;

            fn key(&self) -> ResponseKey<Self> {
                (self.$respondent, self.starter_id, self.item_id)
            }

            fn timestamp(&self) -> TimestampMicros {
                self.answered_at
            }
        }
    };
}

impl_response!(Feedback, dialogue);
impl_response!(SeenItem, dialogue);
impl_response!(StudyAnswer, participant);

/// The latest row of each key in a log.
pub struct LatestRows<R: Response> {
    rows_by_key: BTreeMap<ResponseKey<R>, R>,
}

impl<R: Response> Default for LatestRows<R> {
    fn default() -> Self {
        Self { rows_by_key: BTreeMap::new() }
    }
}

impl<R: Response> Extend<R> for LatestRows<R> {
    /// Merges `rows` by last-write-wins on their timestamps. The last row wins a tie.
    fn extend<I: IntoIterator<Item = R>>(&mut self, rows: I) {
        for row in rows {
            match self.rows_by_key.entry(row.key()) {
                Entry::Occupied(entry) if entry.get().timestamp() > row.timestamp() => {}
                entry => drop(entry.insert_entry(row)),
            }
        }
    }
}

impl<R: Response> FromIterator<R> for LatestRows<R> {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut latest_rows = Self::default();
        latest_rows.extend(rows);
        latest_rows
    }
}

impl<R: Response> LatestRows<R> {
    /// Returns the latest row of `key`.
    pub fn get(&self, key: &ResponseKey<R>) -> Option<&R> {
        self.rows_by_key.get(key)
    }

    /// Iterates over the latest rows in key order.
    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.rows_by_key.values()
    }

    /// Returns the timestamp for a new row of `key`. It is later than that of the row it
    /// supersedes, even if the system clock is behind the clock that wrote that row.
    pub fn next_timestamp(&self, key: &ResponseKey<R>) -> TimestampMicros {
        let min_micros = self.get(key).map_or(0, |row| row.timestamp().0 + 1);
        TimestampMicros::now().max(TimestampMicros(min_micros))
    }

    fn iter_rows_of(&self, respondent: R::Respondent) -> impl Iterator<Item = &R> {
        let first_key = (respondent.clone(), MIN_ITEM_ID, MIN_ITEM_ID);
        let last_key = (respondent, MAX_ITEM_ID, MAX_ITEM_ID);
        self.rows_by_key.range(first_key..=last_key).map(|(_, row)| row)
    }
}

impl LatestRows<LabelRow> {
    /// Returns the label that `labeller` has for two items in either order. A withdrawal applies
    /// only to its own order, and the later of two remaining labels counts.
    pub fn get_label(&self, labeller: &str, a: ItemId, b: ItemId) -> Option<&LabelRow> {
        [(a, b), (b, a)]
            .into_iter()
            .filter_map(|(item_id, other_id)| self.get(&(labeller.into(), item_id, other_id)))
            .filter(|row| row.verdict != Verdict::Withdrawn)
            .max_by_key(|row| (row.judged_at, row.item_id))
    }

    /// Iterates over the labels that count: at most one per labeller and unordered pair.
    pub fn iter_labels(&self) -> impl Iterator<Item = &LabelRow> {
        self.iter().filter(|row| self.is_active_label(row))
    }

    /// Like [`Self::iter_labels`], for one `labeller`.
    pub fn iter_labels_of(&self, labeller: &str) -> impl Iterator<Item = &LabelRow> {
        self.iter_rows_of(labeller.into()).filter(|row| self.is_active_label(row))
    }

    fn is_active_label(&self, row: &LabelRow) -> bool {
        let (labeller, item_id, other_id) = row.key();
        self.get_label(&labeller, item_id, other_id).is_some_and(|label| label.item_id == item_id)
    }
}

impl LatestRows<StudyAnswer> {
    /// Returns the one set of answers that counts for `participant`, in the order shown: that of
    /// the starter with the most answers, or the earliest of those.
    pub fn select_answer_set(&self, participant: i64) -> Vec<&StudyAnswer> {
        let rows: Vec<&StudyAnswer> = self.iter_rows_of(participant).collect();
        let mut answers = rows
            .chunk_by(|a, b| a.starter_id == b.starter_id)
            .min_by_key(|set| (Reverse(set.len()), set.iter().map(|row| row.answered_at).min()))
            .unwrap_or_default()
            .to_vec();
        answers.sort_by_key(|row| row.position);
        answers
    }

    /// Returns every participant's [set of answers](Self::select_answer_set), by participant.
    pub fn list_answers(&self) -> Vec<&StudyAnswer> {
        let mut participants: Vec<i64> = self.iter().map(|row| row.participant).collect();
        participants.dedup();
        participants.into_iter().flat_map(|id| self.select_answer_set(id)).collect()
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::tables::Verdict::{NotSimilar, Similar, Withdrawn};

    use super::*;

    /// Takes one labeller's rows in chronological order, and returns the labels that count.
    fn select_labels(rows: &[(i32, i32, Verdict)]) -> Vec<(i32, i32, Verdict)> {
        let rows = rows.iter().enumerate().map(|(index, &(item_id, other_id, verdict))| LabelRow {
            labeller: "ann".into(),
            item_id: ItemId(item_id),
            other_id: ItemId(other_id),
            verdict,
            methods: Vec::new(),
            judged_at: TimestampMicros(index as i64),
        });
        // Reversed, because the timestamps decide and not the order of the log's files.
        let latest_rows: LatestRows<LabelRow> = rows.rev().collect();
        latest_rows.iter_labels().map(|row| (row.item_id.0, row.other_id.0, row.verdict)).collect()
    }

    /// Takes one participant's `(starter_id, item_id)` in chronological order.
    fn select_answers(rows: &[(i32, i32)]) -> Vec<(i32, i32)> {
        let rows = rows.iter().zip(1..).map(|(&(starter_id, item_id), position)| StudyAnswer {
            participant: 7,
            snapshot: 1,
            starter_id: ItemId(starter_id),
            item_id: ItemId(item_id),
            condition: "random".into(),
            position,
            seen: false,
            rating: 3,
            answered_at: TimestampMicros(position.into()),
        });
        let latest_rows: LatestRows<StudyAnswer> = rows.collect();
        latest_rows.list_answers().iter().map(|row| (row.starter_id.0, row.item_id.0)).collect()
    }

    #[test]
    fn later_label_of_opposite_orders_counts() {
        assert_eq!(select_labels(&[(1, 2, Similar), (2, 1, NotSimilar)]), [(2, 1, NotSimilar)]);
    }

    #[test]
    fn withdrawal_applies_only_to_its_own_order() {
        let rows = [(1, 2, Similar), (2, 1, NotSimilar), (2, 1, Withdrawn), (1, 2, Withdrawn)];
        assert_eq!(select_labels(&rows[..3]), [(1, 2, Similar)]);
        assert_eq!(select_labels(&rows), []);
    }

    #[test]
    fn largest_answer_set_counts_and_earliest_breaks_ties() {
        assert_eq!(select_answers(&[(1, 5), (1, 5), (2, 7), (2, 6)]), [(2, 7), (2, 6)]);
        assert_eq!(select_answers(&[(2, 5), (1, 6)]), [(2, 5)]);
    }
}
