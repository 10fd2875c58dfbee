//! How row counts, coverage, lists and input files changed over a lake's recent snapshots.

use std::collections::{BTreeMap, BTreeSet};

use guru_lake::{Error, Lake, Manifest, Result, Snapshot, StageRecord, TableFiles};
use guru_schema::{
    ItemId, TimestampMicros,
    tables::{AUDITS, AuditKind, SIMILAR, Similar},
};
use rayon::prelude::*;

use super::diff::summarise_top_lists;
use crate::audit::{CATALOGUE_SUBJECT, split_subject};

/// The number of snapshots that are read, which bounds the cost on a long history.
const MAX_SNAPSHOTS: usize = 30;
/// Churn is measured on this many evenly spaced ranges of items. A range is in one or two row groups.
const SAMPLE_RANGE_COUNT: usize = 16;
const SAMPLE_RANGE_LENGTH: usize = 64;

/// The result of [`compute_trends`].
pub struct Trends {
    /// One point per snapshot, oldest first.
    pub points: Vec<TrendPoint>,
    /// The number of items whose lists were compared.
    pub sample_size: usize,
    /// The input files of the newest snapshot, most recently changed first.
    pub input_files: Vec<InputFileAge>,
}

/// The measurements of one snapshot.
pub struct TrendPoint {
    /// The snapshot's number.
    pub snapshot: u64,
    /// When it was published.
    pub created_at: TimestampMicros,
    /// The row count of each table.
    pub row_counts: BTreeMap<String, u64>,
    /// The fraction of items that have a synopsis, if the snapshot has audits.
    pub coverage: Option<f64>,
    /// The number of items for which each source gives a synopsis.
    pub synopsis_counts: BTreeMap<String, f64>,
    /// The fraction of the sampled top-ten entries that were replaced since the previous point.
    pub churn: Option<f64>,
}

/// Since when an input file has had its current content.
pub struct InputFileAge {
    /// The file's name.
    pub name: String,
    /// The oldest snapshot that read this content, among those in [`Trends::points`].
    pub snapshot: u64,
    /// When that snapshot was published.
    pub created_at: TimestampMicros,
    /// Whether that snapshot's parent was not read, so that the content may be older.
    pub may_be_older: bool,
}

/// Measures the retained snapshots up to `newest`, whose items are the ascending `item_ids`. A
/// snapshot that cannot be read is left out.
pub fn compute_trends(lake: &Lake, newest: &Manifest, item_ids: &[ItemId]) -> Result<Trends> {
    let mut numbers = lake.list_snapshot_numbers()?;
    numbers.retain(|&number| number <= newest.snapshot);
    let snapshots: Vec<Snapshot> = numbers[numbers.len().saturating_sub(MAX_SNAPSHOTS)..]
        .par_iter()
        .filter_map(|&number| skip_unreadable(lake.open_snapshot(number)))
        .collect();

    let sample = sample_items(item_ids);
    let churn_values = measure_churn(&snapshots, &sample);
    let points = snapshots
        .par_iter()
        .zip(churn_values)
        .filter_map(|(snapshot, churn)| skip_unreadable(read_point(snapshot, churn)))
        .collect();
    Ok(Trends { points, sample_size: sample.len(), input_files: date_input_files(&snapshots) })
}

fn skip_unreadable<T>(result: Result<T>) -> Option<T> {
    match result {
        Ok(value) => return Some(value),
        Err(Error::Expired(_)) => {}
        Err(error) => tracing::warn!("the trends omit a snapshot: {error}"),
    }
    None
}

fn sample_items(item_ids: &[ItemId]) -> Vec<ItemId> {
    let stride = item_ids.len().div_ceil(SAMPLE_RANGE_COUNT).max(SAMPLE_RANGE_LENGTH);
    item_ids.chunks(stride).flat_map(|ids| ids.iter().take(SAMPLE_RANGE_LENGTH)).copied().collect()
}

/// Returns the [`TrendPoint::churn`] of each of `snapshots`. Each version of `similar` is read once.
fn measure_churn(snapshots: &[Snapshot], sample: &[ItemId]) -> Vec<Option<f64>> {
    let hash_lists =
        |snapshot: &Snapshot| snapshot.table_files(SIMILAR.name()).map(TableFiles::fingerprint);
    let groups: Vec<&[Snapshot]> =
        snapshots.chunk_by(|a, b| hash_lists(a) == hash_lists(b)).collect();
    let group_rows: Vec<Option<Vec<Similar>>> = groups
        .par_iter()
        .map(|group| skip_unreadable(group[0].lookup(SIMILAR, "item_id", sample.iter().copied())))
        .collect();

    let mut churn_values = Vec::new();
    let mut previous_rows = None;
    for (group, rows) in groups.iter().zip(&group_rows) {
        let versions = previous_rows.zip(rows.as_deref());
        churn_values.push(versions.map(|(old, new)| summarise_top_lists([old, new]).changed_share));
        churn_values.extend(std::iter::repeat_n(Some(0.0), group.len() - 1));
        previous_rows = rows.as_deref();
    }
    churn_values
}

fn read_point(snapshot: &Snapshot, churn: Option<f64>) -> Result<TrendPoint> {
    let Manifest { tables, created_at, .. } = &snapshot.manifest;
    let mut point = TrendPoint {
        snapshot: snapshot.manifest.snapshot,
        created_at: *created_at,
        row_counts: tables.iter().map(|(name, table)| (name.clone(), table.row_count)).collect(),
        coverage: None,
        synopsis_counts: BTreeMap::new(),
        churn,
    };
    for audit in snapshot.read(AUDITS)? {
        if audit.audit == AuditKind::Coverage && audit.subject == CATALOGUE_SUBJECT {
            point.coverage = Some(audit.value);
        } else if audit.audit == AuditKind::Yield
            && let (source, "synopsis") = split_subject(&audit.subject)
        {
            point.synopsis_counts.insert(source.into(), audit.value);
        }
    }
    Ok(point)
}

fn date_input_files(snapshots: &[Snapshot]) -> Vec<InputFileAge> {
    // The names and fingerprints of each snapshot's files.
    let file_sets: Vec<BTreeSet<(&str, &str)>> = snapshots
        .iter()
        .map(|snapshot| {
            snapshot.manifest.stages.iter().flat_map(StageRecord::iter_file_inputs).collect()
        })
        .collect();

    let mut ages = Vec::new();
    for file in file_sets.last().into_iter().flatten() {
        let previous_index = file_sets.iter().rposition(|files| !files.contains(file));
        let manifest = &snapshots[previous_index.map_or(0, |index| index + 1)].manifest;
        let previous_number = previous_index.map(|index| snapshots[index].manifest.snapshot);
        ages.push(InputFileAge {
            name: file.0.into(),
            snapshot: manifest.snapshot,
            created_at: manifest.created_at,
            may_be_older: manifest.parent != previous_number,
        });
    }
    ages.sort_by_key(|age| std::cmp::Reverse(age.snapshot));
    ages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_is_the_whole_of_a_small_catalogue_and_spans_a_large_one() {
        let item_ids: Vec<ItemId> = (0..100_000).map(ItemId).collect();
        assert_eq!(sample_items(&item_ids[..1000]), item_ids[..1000]);
        let sample = sample_items(&item_ids);
        assert_eq!(sample.len(), 1024);
        assert_eq!((sample[64], sample[1023]), (ItemId(6250), ItemId(93_813)));
    }
}
