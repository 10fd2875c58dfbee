//! Finding the time of the newest event.
//!
//! Decay and freshness are measured from it, so one mistyped year must not count. The clock is
//! read only to tell such a time from that of a feed that resumes after a pause.

use std::time::Duration;

use foldhash::HashMap;
use guru_schema::{TimestampMicros, tables::EventFile};

/// A few events in the future that are this much later than all others have wrong times.
const MAX_GAP: Duration = Duration::from_hours(30 * 24);
const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Returns the time of the newest event in `files`.
pub fn find_newest_event<'a>(
    files: impl Iterator<Item = &'a EventFile> + Clone,
) -> Option<TimestampMicros> {
    find_newest_time(files.filter_map(|file| Some((file.newest_event_at?, file.events))))
}

/// Returns the latest of `times`, each with its number of events. The newest 1% are ignored if
/// they are in the future and follow a gap of over [`MAX_GAP`].
pub(super) fn find_newest_time(
    times: impl Iterator<Item = (TimestampMicros, i64)> + Clone,
) -> Option<TimestampMicros> {
    let mut newest_time = times.clone().map(|(time, _)| time).max()?;
    if !newest_time.is_in_future() {
        return Some(newest_time);
    }

    let mut totals_by_day = HashMap::<i64, (TimestampMicros, i64)>::default();
    for (time, event_count) in times {
        let totals = totals_by_day.entry(time.0.div_euclid(MICROS_PER_DAY)).or_insert((time, 0));
        *totals = (totals.0.max(time), totals.1 + event_count);
    }
    let mut days = Vec::from_iter(totals_by_day.into_values());
    days.sort_unstable();
    let total_count: i64 = days.iter().map(|&(_, event_count)| event_count).sum();
    let max_outlier_count = (total_count / 100).max(i64::from(total_count >= 10));

    let mut later_count = 0;
    for &[(earlier_time, _), (time, event_count)] in days.array_windows().rev() {
        later_count += event_count;
        if later_count > max_outlier_count || !time.is_in_future() {
            break;
        }
        if time.duration_since(earlier_time) > MAX_GAP {
            newest_time = earlier_time;
        }
    }
    Some(newest_time)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `days` are relative to the current time.
    fn find_newest_day(days: &[(i64, i64)]) -> Option<i64> {
        let now = TimestampMicros::now().0;
        let to_time = |day| TimestampMicros(now + day * MICROS_PER_DAY);
        let times = days.iter().map(|&(day, event_count)| (to_time(day), event_count));
        find_newest_time(times).map(|time| (time.0 - now) / MICROS_PER_DAY)
    }

    #[test]
    fn only_rare_future_events_after_a_long_gap_are_ignored() {
        assert_eq!(find_newest_day(&[]), None);
        assert_eq!(find_newest_day(&[(-900, 500), (-1, 1)]), Some(-1));
        assert_eq!(find_newest_day(&[(-1, 500), (7, 1)]), Some(7));
        assert_eq!(find_newest_day(&[(-900, 500), (-1, 1), (364, 2), (9000, 1)]), Some(-1));
        assert_eq!(find_newest_day(&[(-1, 500), (900, 20)]), Some(900));
    }
}
