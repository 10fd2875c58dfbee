//! Adding new events to the previous ratings, with the result that all events would give.
//!
//! An event is new if its file is, or if its item has joined the catalogue. Each method returns
//! `None` if the previous ratings cannot be used, and the caller then builds them from all events.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use foldhash::HashSet;
use guru_schema::{
    ItemIndex, Row,
    tables::{Event, Rating, RatingState, RatingTotal},
};

use super::{
    EventScan, EventStatistics, RatingsBuilder,
    confidence::{ConfidenceScale, get_sort_key, to_stored_total},
    ratings::{remove_outliers, split_by_file},
    statistics::Conversion,
};
use crate::interactions::deduplicate_ratings;

/// Selects the events that the previous ratings lack.
pub struct RatingsUpdate<'a> {
    builder: &'a RatingsBuilder<'a>,
    state: &'a RatingState,
    previous_statistics: EventStatistics,
    previous_file_ids: HashSet<i32>,
}

/// The new events, combined by user and item.
pub struct RatingsPatch {
    /// The user and item of each combination, in ascending order.
    pub keys: Vec<[i32; 2]>,
    /// The items that have left the catalogue. Their previous rows must be removed.
    pub removed_items: ItemIndex,
    kind: PatchKind,
}

enum PatchKind {
    Explicit(RatingPatch),
    Implicit(TotalPatch),
}

struct RatingPatch {
    /// The latest new rating for each key.
    ratings: Vec<Rating>,
    /// Whether the new files follow all previous ones, so that their ratings win at equal times.
    is_appended: bool,
    /// Set by a tie that only the position of the previous rating's file could decide.
    has_undecided_tie: AtomicBool,
}

struct TotalPatch {
    scale: ConfidenceScale,
    /// The sum of the new events for each key.
    additions: Vec<RatingTotal>,
    /// The current row of `rating_totals` for each key.
    previous_totals: Vec<Option<RatingTotal>>,
    new_totals: Mutex<Vec<RatingTotal>>,
}

impl<'a> RatingsUpdate<'a> {
    /// Returns `None` if a file in `state` has been changed, removed or reordered.
    pub fn new(builder: &'a RatingsBuilder<'a>, state: &'a RatingState) -> Option<Self> {
        let previous_file_ids: HashSet<i32> = state.file_ids.iter().copied().collect();
        let kept_files =
            builder.files.iter().filter(|file| previous_file_ids.contains(&file.file_id));
        let is_history_kept = kept_files
            .map(|file| (&file.file_id, &file.digest))
            .eq(state.file_ids.iter().zip(&state.file_digests));
        is_history_kept.then(|| Self {
            builder,
            state,
            previous_statistics: EventStatistics::from_state(state),
            previous_file_ids,
        })
    }

    /// Counts and selects those of `events` that are in new files.
    pub fn scan_new_files(&self, events: &[Event]) -> EventScan {
        let mut scan = EventScan::default();
        for run in split_by_file(events).filter(|run| self.is_in_new_file(&run[0])) {
            self.builder.scan_run(&mut scan, run, |_| true);
        }
        scan
    }

    /// Adds the previous statistics to the `scan` of the new files. Returns `None` if they are out
    /// of date, after a change to the catalogue or an erasure. `events` has `event_count` rows.
    pub fn complete_scan(&self, mut scan: EventScan, event_count: u64) -> Option<EventScan> {
        scan.statistics.add(&self.previous_statistics);
        let files = self.builder.files.iter();
        let previous_files = files.filter(|file| self.previous_file_ids.contains(&file.file_id));
        let unknown_count: i64 = previous_files.map(|file| file.unknown_events).sum();
        let is_up_to_date = scan.statistics.event_count as u64 == event_count
            && unknown_count == self.state.unknown_events
            && self.builder.withdrawn_items.ids() == self.state.withdrawn_items;
        is_up_to_date.then_some(scan)
    }

    /// Counts all of `events`, and selects the new ones.
    pub fn scan_all_files(&self, events: &[Event]) -> EventScan {
        let mut scan = EventScan::default();
        for run in split_by_file(events) {
            let is_new_file = self.is_in_new_file(&run[0]);
            self.builder.scan_run(&mut scan, run, |event| {
                is_new_file || !self.previous_statistics.items.contains(&event.item_id)
            });
        }
        scan
    }

    fn is_in_new_file(&self, event: &Event) -> bool {
        !self.previous_file_ids.contains(&event.file_id)
    }

    /// Takes the new events out of `scan`, whose statistics must cover all files. Returns `None`
    /// if they change the scale, or if one is unrated: its estimate depends on all ratings.
    pub fn build_patch(&self, scan: &mut EventScan) -> Option<RatingsPatch> {
        let RatingsBuilder { settings, files, .. } = self.builder;
        let conversion = scan.statistics.infer_conversion(settings, files.len());
        let previous_file_count = self.state.file_ids.len();
        if conversion != self.previous_statistics.infer_conversion(settings, previous_file_count) {
            return None;
        }

        let mut events = scan.take_events();
        let (keys, kind) = match conversion {
            Conversion::Explicit(_) if events.iter().any(|event| event.rating.is_nan()) => {
                return None;
            }
            Conversion::Explicit(range) => {
                remove_outliers(&mut events, range);
                deduplicate_ratings(&mut events);
                let first_file_ids = files[..previous_file_count].iter().map(|file| &file.file_id);
                let is_appended = first_file_ids.eq(&self.state.file_ids);
                let keys = events.iter().map(|row| [row.user_id.0, row.item_id.0]).collect();
                let patch =
                    RatingPatch { ratings: events, is_appended, has_undecided_tie: false.into() };
                (keys, PatchKind::Explicit(patch))
            }
            Conversion::Implicit(scale) => {
                let patch = TotalPatch::new(events, scale, self.state.revision + 1);
                (patch.additions.iter().map(get_key).collect(), PatchKind::Implicit(patch))
            }
        };
        let removed_items = self.previous_statistics.items.difference(&scan.statistics.items);
        Some(RatingsPatch { keys, removed_items: removed_items.copied().collect(), kind })
    }
}

impl RatingsPatch {
    /// Supplies the rows of `rating_totals` for [`Self::keys`].
    pub fn set_previous_totals(&mut self, mut totals: Vec<RatingTotal>) {
        let PatchKind::Implicit(patch) = &mut self.kind else { return };
        // A later revision overwrites an earlier one.
        totals.sort_unstable_by(Row::compare);
        for total in totals {
            if let Ok(index) = self.keys.binary_search(&get_key(&total)) {
                patch.previous_totals[index] = Some(total);
            }
        }
    }

    /// Returns the row that replaces `previous_row`, if any does. Call it once for each `index` in
    /// [`Self::keys`].
    pub fn merge_row(&self, index: usize, previous_row: Option<&Rating>) -> Option<Rating> {
        match &self.kind {
            PatchKind::Explicit(patch) => patch.merge_row(index, previous_row),
            PatchKind::Implicit(patch) => patch.merge_row(index, previous_row),
        }
    }

    /// Returns the rows to add to `rating_totals`, or `None` if a merged row may be wrong.
    pub fn into_new_totals(self) -> Option<Vec<RatingTotal>> {
        match self.kind {
            PatchKind::Explicit(patch) => (!patch.has_undecided_tie.into_inner()).then(Vec::new),
            PatchKind::Implicit(patch) => {
                Some(patch.new_totals.into_inner().expect("the lock is not poisoned"))
            }
        }
    }
}

impl RatingPatch {
    fn merge_row(&self, index: usize, previous_row: Option<&Rating>) -> Option<Rating> {
        let row = self.ratings[index];
        let Some(previous_row) = previous_row else { return Some(row) };
        if !self.is_appended && row.rated_at == previous_row.rated_at && row != *previous_row {
            self.has_undecided_tie.store(true, Relaxed);
        }
        (row.rated_at >= previous_row.rated_at).then_some(row)
    }
}

impl TotalPatch {
    fn new(mut events: Vec<Rating>, scale: ConfidenceScale, revision: i32) -> Self {
        events.sort_unstable_by_key(get_sort_key);
        let groups = events.chunk_by(|a, b| get_sort_key(a) == get_sort_key(b));
        let additions: Vec<_> =
            groups.map(|group| RatingTotal { revision, ..scale.sum_events(group) }).collect();
        let previous_totals = vec![None; additions.len()];
        Self { scale, additions, previous_totals, new_totals: Mutex::default() }
    }

    fn merge_row(&self, index: usize, previous_row: Option<&Rating>) -> Option<Rating> {
        let previous_total = self.previous_totals[index];
        let mut total = self.additions[index];
        total.amount += match previous_total {
            Some(previous_total) => previous_total.amount,
            None => previous_row.map_or(0.0, |row| self.scale.recover_amount(row)),
        };
        let previous_time = previous_row.and_then(|row| row.rated_at);
        total.rated_at =
            total.rated_at.max(previous_time.max(previous_total.and_then(|row| row.rated_at)));

        let row = self.scale.build_rating(&total, total.amount);
        // A stored total takes precedence over the rating, so it must be superseded.
        if previous_total.is_some() || !self.scale.is_recoverable(&total, row.as_ref()) {
            let mut new_totals = self.new_totals.lock().expect("the lock is not poisoned");
            new_totals.push(to_stored_total(total, row.as_ref()));
        }
        row
    }
}

fn get_key(total: &RatingTotal) -> [i32; 2] {
    [total.user_id.0, total.item_id.0]
}
