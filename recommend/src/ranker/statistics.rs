//! The catalogue-wide statistics on which a pair's score depends, such as document frequencies.
//!
//! The `similar` stage records them. A [`FeatureStore`](super::FeatureStore) of a few items replays
//! them, and so gives a pair the score that it has in the whole catalogue.

use std::sync::{Mutex, PoisonError};

use guru_schema::{random::mix_bits, tables::SignalStatistic};
use rayon::prelude::*;
use twox_hash::XxHash64;

/// Where a feature store's statistics come from.
pub(crate) enum Statistics {
    /// They are computed from the store's items.
    Computed,
    /// They are computed from the store's items, and appended to these rows.
    Recording(Mutex<Vec<SignalStatistic>>),
    /// They are looked up in these rows, which are sorted by key.
    Stored(Vec<SignalStatistic>),
}

impl Statistics {
    /// Returns the statistics that belong to `owner`, such as a signal.
    pub fn select_scope(&self, owner: &str) -> StatisticScope<'_> {
        StatisticScope { statistics: self, owner_key: hash_term(owner) }
    }

    /// Returns the recorded rows, sorted by key.
    pub fn into_rows(self) -> Vec<SignalStatistic> {
        let Self::Recording(rows) = self else { return Vec::new() };
        let mut rows = rows.into_inner().unwrap_or_else(PoisonError::into_inner);
        rows.par_sort_unstable_by_key(|row| row.key);
        rows.dedup_by_key(|row| row.key);
        rows
    }
}

/// The statistics of one owner.
#[derive(Clone, Copy)]
pub(crate) struct StatisticScope<'a> {
    statistics: &'a Statistics,
    owner_key: u64,
}

impl StatisticScope<'_> {
    /// Returns the statistic `name`, which `compute` gives for the whole catalogue.
    pub fn resolve_value(self, name: &str, compute: impl FnOnce() -> f32) -> f32 {
        self.resolve_columns(name, &[0], 0.0, || vec![compute()])[0]
    }

    /// Like [`Self::resolve_value`], for one value per element of `column_keys`. A value that is
    /// `default` or not finite is not stored.
    pub fn resolve_columns(
        self,
        name: &str,
        column_keys: &[u64],
        default: f32,
        compute: impl FnOnce() -> Vec<f32>,
    ) -> Vec<f32> {
        let name_key = mix_bits(self.owner_key) ^ hash_term(name);
        let keys = column_keys.iter().map(|key| mix_bits(name_key ^ key).cast_signed());
        match self.statistics {
            Statistics::Computed => compute(),
            Statistics::Recording(rows) => {
                let values = compute();
                let new_rows = keys
                    .zip(&values)
                    .filter(|&(_, &value)| value != default && value.is_finite())
                    .map(|(key, &value)| SignalStatistic { key, value });
                rows.lock().unwrap_or_else(PoisonError::into_inner).extend(new_rows);
                values
            }
            Statistics::Stored(rows) => keys
                .map(|key| rows.binary_search_by_key(&key, |row| row.key))
                .map(|index| index.map_or(default, |index| rows[index].value))
                .collect(),
        }
    }
}

/// Returns the key of the column of `term`. It is stored in the lake, so it must not change.
pub(super) fn hash_term(term: &str) -> u64 {
    XxHash64::oneshot(0, term.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_statistics_replay_recorded_ones_by_owner_name_and_column() {
        let recording = Statistics::Recording(Mutex::default());
        recording.select_scope("plot").resolve_value("count", || 7.0);
        recording
            .select_scope("plot")
            .resolve_columns("df", &[5, 6, 9], 1.0, || vec![3.0, 1.0, 4.0]);
        recording.select_scope("title").resolve_columns("df", &[5], 1.0, || vec![8.0]);
        let rows = recording.into_rows();
        assert_eq!(rows.len(), 4);

        let stored = Statistics::Stored(rows);
        let plot = stored.select_scope("plot");
        assert_eq!(plot.resolve_value("count", || unreachable!()), 7.0);
        assert_eq!(plot.resolve_columns("df", &[9, 6, 5], 1.0, Vec::new), [4.0, 1.0, 3.0]);
    }
}
