//! Checks on the files of `interactions` that no single row can fail.

use std::time::Duration;

use guru_schema::tables::EventFile;

use super::{EventReader, FileSummary, UnknownItem, find_newest_event};
use crate::{Error, Result, error::quote_value};

/// Files that end this long before the newest may be mostly about items that are long gone.
const RECENT_PERIOD: Duration = Duration::from_hours(30 * 24);
/// The number of events about unknown items that a short file may have, whatever their share.
const MIN_UNKNOWN_LIMIT: i64 = 5;

impl EventReader<'_> {
    /// Fails if the item column of `new_files` appears not to hold the catalogue's keys: their recent
    /// events exceed `ingest.max_unknown_share`, or a recent file names no known item at all.
    pub fn check_unknown_items(&self, new_files: &[&FileSummary]) -> Result<()> {
        let max_share = self.settings.max_unknown_share;
        if max_share >= 1.0 {
            return Ok(());
        }
        let newest_time = find_newest_event(new_files.iter().map(|summary| &summary.file));
        let mut recent_files = new_files.to_vec();
        recent_files.retain(|summary| match newest_time.zip(summary.file.newest_event_at) {
            Some((newest_time, time)) => newest_time.duration_since(time) <= RECENT_PERIOD,
            None => true,
        });

        for summary in &recent_files {
            if summary.file.unknown_events == summary.file.events {
                check_unknown_share(&[summary], max_share)?;
            }
        }
        check_unknown_share(&recent_files, max_share)
    }
}

fn check_unknown_share(files: &[&FileSummary], max_share: f64) -> Result<()> {
    let event_count: i64 = files.iter().map(|summary| summary.file.events).sum();
    let unknown_count: i64 = files.iter().map(|summary| summary.file.unknown_events).sum();
    let min_limit = if max_share > 0.0 { MIN_UNKNOWN_LIMIT } else { 0 };
    let worst_file = files.iter().max_by_key(|summary| summary.file.unknown_events);
    if unknown_count > ((event_count as f64 * max_share) as i64).max(min_limit)
        && let Some(UnknownItem { location, line, key }) =
            worst_file.and_then(|summary| summary.first_unknown_item.as_ref())
    {
        let message = format!(
            "item {} is not in the catalogue, nor are the items of {unknown_count} of \
             {event_count} events. Check that `item_id` holds the catalogue's keys, or map it with \
             `columns`. If those items have left the catalogue, raise `ingest.max_unknown_share`",
            quote_value(key)
        );
        return Err(Error::line(location, *line, message));
    }
    Ok(())
}

/// Fails if only some of `files` have a `rating` column, since the others' rows would count as 1.
pub fn check_value_columns(files: &[EventFile]) -> Result<()> {
    let find_file =
        |has_values| files.iter().find(|file| file.events > 0 && file.has_values == has_values);
    let (Some(file_with_values), Some(file)) = (find_file(true), find_file(false)) else {
        return Ok(());
    };
    let message = format!(
        "there is no `rating` column, but {} has one. Give every file that column, or set \
         `has_ratings = false` to count each row as one event",
        file_with_values.file
    );
    Err(Error::file(&file.file, message))
}
