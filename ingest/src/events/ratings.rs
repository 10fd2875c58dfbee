//! Combining the stored events into one rating per user and item.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use guru_schema::{
    ItemIndex,
    tables::{Event, EventFile, Rating, RatingState, RatingTotal},
};

use super::{
    confidence::{Period, convert_to_confidences},
    find_newest_event,
    statistics::{Conversion, EventStatistics},
};
use crate::{
    Error, Result, scale::count_rows, settings::InputFile, unrated::deduplicate_and_impute,
};

/// Builds `ratings` from events that are decoded in any order.
pub struct RatingsBuilder<'a> {
    pub(super) settings: &'a InputFile,
    pub(super) files: &'a [EventFile],
    pub(super) withdrawn_items: ItemIndex,
    positions_by_file_id: HashMap<i32, i32>,
}

/// The statistics of some events, and those of them that are to be combined.
#[derive(Default)]
pub struct EventScan {
    /// The statistics.
    pub statistics: EventStatistics,
    runs: Vec<EventRun>,
}

/// Consecutive events of one file.
struct EventRun {
    /// The file's [`EventFile::position`], and that of the first event.
    position: (i32, i32),
    rows: Vec<Rating>,
}

impl EventScan {
    /// Joins the scans of disjoint sets of events.
    pub fn merge(scans: Vec<Self>) -> Self {
        let mut result = Self::default();
        for mut scan in scans {
            result.statistics.add(&scan.statistics);
            result.runs.append(&mut scan.runs);
        }
        result
    }

    /// Removes the events, and returns them in reading order. A missing value is a NaN `rating`.
    pub(super) fn take_events(&mut self) -> Vec<Rating> {
        self.runs.sort_unstable_by_key(|run| run.position);
        let mut rows = Vec::with_capacity(self.runs.iter().map(|run| run.rows.len()).sum());
        for mut run in self.runs.drain(..) {
            rows.append(&mut run.rows);
        }
        rows
    }
}

impl<'a> RatingsBuilder<'a> {
    /// Creates a builder for the events of `files`, except those about `withdrawn_items`.
    pub fn new(
        settings: &'a InputFile,
        files: &'a [EventFile],
        withdrawn_items: ItemIndex,
    ) -> Self {
        let positions_by_file_id = files.iter().map(|file| (file.file_id, file.position)).collect();
        Self { settings, files, positions_by_file_id, withdrawn_items }
    }

    /// Counts and selects all of `events`, which are sorted by key.
    pub fn scan_events(&self, events: &[Event]) -> EventScan {
        let mut scan = EventScan::default();
        for run in split_by_file(events) {
            self.scan_run(&mut scan, run, |_| true);
        }
        scan
    }

    /// Counts `events`, which are of one file, and selects those that pass `is_selected`.
    pub(super) fn scan_run(
        &self,
        scan: &mut EventScan,
        events: &[Event],
        is_selected: impl Fn(&Event) -> bool,
    ) {
        let Event { file_id, position, .. } = events[0];
        let statistics = &mut scan.statistics;
        statistics.event_count += events.len() as i64;
        let mut rows = Vec::with_capacity(events.len());
        for event in events {
            if self.withdrawn_items.contains(event.item_id) {
                *statistics.withdrawn_counts.entry(file_id).or_default() += 1;
                continue;
            }
            statistics.items.insert(event.item_id);
            if let Some(value) = event.value {
                statistics.count_value(value, self.settings);
            }
            if is_selected(event) {
                rows.push(Rating {
                    user_id: event.user_id,
                    item_id: event.item_id,
                    rating: event.value.unwrap_or(f32::NAN),
                    rated_at: event.occurred_at,
                    estimated: Some(false),
                });
            }
        }
        rows.shrink_to_fit();
        scan.runs
            .push(EventRun { position: (self.positions_by_file_id[&file_id], position), rows });
    }

    /// Returns the rows of `ratings` and of `rating_totals`, sorted by key, and takes the events
    /// out of `scan`, which must cover all files.
    pub fn build_ratings(&self, scan: &mut EventScan) -> Result<(Vec<Rating>, Vec<RatingTotal>)> {
        let mut rows = scan.take_events();
        let mut totals = Vec::new();
        match scan.statistics.infer_conversion(self.settings, self.files.len()) {
            Conversion::Implicit(scale) => {
                let period = self.find_period()?;
                totals = convert_to_confidences(&mut rows, scale, self.settings.half_life, period);
            }
            Conversion::Explicit(range) => {
                remove_outliers(&mut rows, range);
                deduplicate_and_impute(&mut rows);
            }
        }
        Ok((rows, totals))
    }

    /// Fails if no event counts, and logs what the `statistics` of all events imply.
    pub fn check_statistics(&self, statistics: &EventStatistics) -> Result<()> {
        let skipped_count = statistics.event_count + self.count_unknown_events();
        if statistics.items.is_empty() && skipped_count > 0 {
            let message = format!(
                "none of its {skipped_count} events is about an item in the catalogue. Check that \
                 `item_id` holds the same keys in `items` and `interactions`"
            );
            return Err(Error::file(&self.settings.file, message));
        }
        match statistics.infer_conversion(self.settings, self.files.len()) {
            Conversion::Implicit(scale) => {
                tracing::info!("an amount of {} gives a confidence of 1", scale.typical_amount);
            }
            Conversion::Explicit(Some(range)) => {
                let mut outliers = statistics.list_bins();
                outliers.retain(|bin| !range.contains(&bin.value));
                tracing::warn!(
                    "{}: skipped {} ratings that are not from {} to {}, as the others are; set \
                     `interactions.scale` to list them in `rejects`",
                    self.settings.file,
                    count_rows(&outliers),
                    range.start(),
                    range.end()
                );
            }
            Conversion::Explicit(None) => {}
        }
        Ok(())
    }

    /// Returns the row of `rating_state` for the `statistics` of all events, which are stored in
    /// the Parquet files with the hashes `event_parts`.
    pub fn build_state(
        &self,
        statistics: &EventStatistics,
        revision: i32,
        event_parts: Vec<String>,
    ) -> RatingState {
        let file_ids: Vec<i32> = self.files.iter().map(|file| file.file_id).collect();
        let bins = statistics.list_bins();
        let mut items = Vec::from_iter(statistics.items.iter().copied());
        items.sort_unstable();
        RatingState {
            revision,
            events: statistics.event_count,
            event_parts,
            file_digests: self.files.iter().map(|file| file.digest.clone()).collect(),
            unknown_events: self.count_unknown_events(),
            withdrawn_events: file_ids
                .iter()
                .map(|&id| statistics.count_withdrawn_events(id))
                .collect(),
            file_ids,
            withdrawn_items: self.withdrawn_items.ids().to_vec(),
            items,
            values: bins.iter().map(|bin| bin.value).collect(),
            value_counts: bins.iter().map(|bin| bin.row_count as i64).collect(),
        }
    }

    pub(super) fn count_unknown_events(&self) -> i64 {
        self.files.iter().map(|file| file.unknown_events).sum()
    }

    fn find_period(&self) -> Result<Period> {
        let oldest_time = self.files.iter().filter_map(|file| file.oldest_event_at).min();
        if let Some((oldest_time, newest_time)) =
            oldest_time.zip(find_newest_event(self.files.iter()))
        {
            return Ok(Period { oldest_time, newest_time });
        }
        if self.settings.half_life.is_some() && self.files.iter().any(|file| file.events > 0) {
            let message = "half_life is set, but no event has a time. Map the time column with \
                           `columns = { rated_at = \"...\" }`";
            return Err(Error::file(&self.settings.file, message));
        }
        Ok(Period::default())
    }
}

pub(super) fn split_by_file(events: &[Event]) -> impl Iterator<Item = &[Event]> {
    events.chunk_by(|a, b| a.file_id == b.file_id)
}

pub(super) fn remove_outliers(rows: &mut Vec<Rating>, valid_range: Option<RangeInclusive<f32>>) {
    if let Some(range) = valid_range {
        rows.retain(|row| row.rating.is_nan() || range.contains(&row.rating));
    }
}
