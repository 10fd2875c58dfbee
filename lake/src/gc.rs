//! Garbage collection: deleting expired snapshots, and then every unreferenced file.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use guru_schema::TimestampMicros;
use serde::Serialize;

use crate::{Lake, Reader, Result, Snapshot, TableCatalog, sweep::Sweep};

/// The minimum age of a deleted staging file, which protects writes in progress even if
/// `grace_period` is zero.
const MIN_STAGING_FILE_AGE: Duration = Duration::from_secs(60);

/// Which snapshots garbage collection retains, besides the latest and the tagged ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetentionPolicy {
    /// Retain this number of the newest snapshots.
    pub snapshot_count: usize,
    /// Retain every snapshot that was the latest at some time within this period.
    pub history_period: Duration,
    /// Delete nothing that was replaced or written within this period, so that readers and writers
    /// can finish.
    pub grace_period: Duration,
}

/// The caller's rule for content that must no longer be stored. It returns the name of the limit
/// that a set of tables exceeds, if any, and is called for each retained snapshot and checkpoint.
/// Such a limit overrides tags, `snapshot_count` and `history_period`, but not `grace_period`.
pub type StorageLimitCheck<'a> = dyn FnMut(&Reader) -> Result<Option<String>> + 'a;

/// What garbage collection deleted, or would delete in a dry run.
#[derive(Debug, Default, Serialize)]
pub struct GcReport {
    /// The numbers of the deleted snapshots.
    pub snapshots: Vec<u64>,
    /// Those of `snapshots` that exceeded a storage limit, with the limit's name.
    pub over_limit: BTreeMap<u64, String>,
    /// The tags that were deleted with those snapshots.
    pub tags: Vec<String>,
    /// The number of deleted data and staging files.
    #[serde(rename = "files")]
    pub file_count: usize,
    /// The total size of those files in bytes.
    #[serde(rename = "bytes")]
    pub byte_count: u64,
    /// Every deleted path: those files, and manifests, tags, checkpoints, Delta files and symlinks.
    pub paths: Vec<String>,
    /// The snapshots that were retained because another pipeline published them, with its name.
    pub other_pipelines: BTreeMap<u64, String>,
    /// A storage limit that the latest snapshot exceeds. Only a new run can replace that snapshot.
    #[serde(rename = "overdue")]
    pub exceeded_limit: Option<String>,
}

/// Decides whether a timestamp is older than a given age.
struct AgeCheck {
    /// False if the latest snapshot is dated in the future, since this machine's clock may be
    /// wrong.
    is_clock_trusted: bool,
}

impl AgeCheck {
    fn new(snapshots: &[Snapshot]) -> Self {
        let is_clock_trusted =
            snapshots.last().is_some_and(|latest| !latest.manifest.created_at.is_in_future());
        Self { is_clock_trusted }
    }

    /// A `time` more than `age` in the future also counts, or its file would never be collected.
    fn is_older_than(&self, time: TimestampMicros, age: Duration) -> bool {
        time <= TimestampMicros::ago(age)
            || (self.is_clock_trusted
                && time.is_in_future()
                && time.duration_since(TimestampMicros::now()) > age)
    }
}

impl Lake {
    /// Deletes the snapshots that `policy` does not retain or that `check_limits` rejects, and the
    /// unreferenced files of the tables in `catalog`. No row of a log is ever deleted.
    pub fn collect_garbage(
        &self,
        catalog: &TableCatalog,
        policy: &RetentionPolicy,
        check_limits: &mut StorageLimitCheck<'_>,
        dry_run: bool,
    ) -> Result<GcReport> {
        self.check_location()?;
        let history_lock = if dry_run { None } else { Some(self.lock_history()?) };
        let grace_cutoff = TimestampMicros::ago(policy.grace_period);
        let snapshots = self.list_snapshots()?;
        let tags = self.list_tags()?;
        let age_check = AgeCheck::new(&snapshots);

        // Files are listed before checkpoints, so that a stage that finishes in between keeps its
        // files.
        let is_past_grace = |time| age_check.is_older_than(time, policy.grace_period);
        let mut files = self.list_collectable_files(catalog, &is_past_grace)?;
        let report = expire_snapshots(&snapshots, &tags, policy, grace_cutoff, check_limits)?;
        let retained_snapshots: Vec<_> = snapshots
            .iter()
            .map(|snapshot| &snapshot.manifest)
            .filter(|manifest| !report.snapshots.contains(&manifest.snapshot))
            .collect();
        let latest_number = snapshots.last().map(|latest| latest.manifest.snapshot);
        let checkpoints = self.classify_checkpoints(latest_number, check_limits)?;

        files.retain(|file| !checkpoints.live_file_paths.contains(file.path()));

        let checkpoint_paths = checkpoints.obsolete_paths;
        let sweep = Sweep { report, files, checkpoint_paths, ..Sweep::default() };
        let min_staging_age = policy.grace_period.max(MIN_STAGING_FILE_AGE);
        let is_abandoned = |time| age_check.is_older_than(time, min_staging_age);
        let sweep = self.complete_sweep(sweep, catalog, &retained_snapshots, &is_abandoned)?;
        match history_lock {
            Some(history_lock) => self.execute_sweep(&history_lock, sweep),
            None => Ok(sweep.report),
        }
    }

    /// Separates the checkpoints that a run may still publish from the rest. If one exceeds a
    /// storage limit, all are obsolete, since the others may be derived from it.
    fn classify_checkpoints(
        &self,
        latest_number: Option<u64>,
        check_limits: &mut StorageLimitCheck<'_>,
    ) -> Result<CheckpointStatus> {
        let mut reusable_checkpoints = Vec::new();
        let mut obsolete_paths = Vec::new();
        for (path, checkpoint) in self.list_checkpoints()? {
            if self.is_checkpoint_reusable(&checkpoint, latest_number)? {
                reusable_checkpoints.push((path, checkpoint.record.outputs));
            } else {
                obsolete_paths.push(path);
            }
        }

        let mut live_file_paths = HashSet::new();
        for (_, outputs) in &reusable_checkpoints {
            if check_limits(&self.reader(outputs.clone()))?.is_some() {
                obsolete_paths.extend(reusable_checkpoints.iter().map(|(path, _)| path.clone()));
                live_file_paths.clear();
                break;
            }
            let files = outputs.values().flat_map(|table| &table.files);
            live_file_paths.extend(files.map(|file| file.path.clone()));
        }
        Ok(CheckpointStatus { live_file_paths, obsolete_paths })
    }
}

struct CheckpointStatus {
    /// The data files that reusable checkpoints reference.
    live_file_paths: HashSet<String>,
    /// The checkpoints to delete.
    obsolete_paths: Vec<String>,
}

/// Selects the snapshots and tags to delete, and returns a report that lists no files yet.
fn expire_snapshots(
    snapshots: &[Snapshot],
    tags: &BTreeMap<String, u64>,
    policy: &RetentionPolicy,
    grace_cutoff: TimestampMicros,
    check_limits: &mut StorageLimitCheck<'_>,
) -> Result<GcReport> {
    let mut report = GcReport::default();
    let Some(latest) = snapshots.last() else { return Ok(report) };

    for (index, snapshot) in snapshots.iter().enumerate() {
        let number = snapshot.manifest.snapshot;
        let newer_snapshots = &snapshots[index + 1..];
        let is_in_grace_period = was_latest_after(newer_snapshots, grace_cutoff);
        let is_retained = newer_snapshots.len() < policy.snapshot_count
            || was_latest_after(newer_snapshots, TimestampMicros::ago(policy.history_period))
            || tags.values().any(|&tagged_number| tagged_number == number);
        let other_pipeline = latest.manifest.find_other_pipeline(&snapshot.manifest);
        if !is_retained && !is_in_grace_period && other_pipeline.is_none() {
            report.snapshots.push(number);
            continue;
        }

        let exceeded_limit = check_limits(snapshot)?;
        if let Some(limit_name) = &exceeded_limit
            && !is_in_grace_period
        {
            report.snapshots.push(number);
            report.over_limit.insert(number, limit_name.clone());
            continue;
        }
        // The last iteration, which is the latest snapshot's, sets the final value.
        report.exceeded_limit = exceeded_limit;
        if let Some(pipeline_name) = other_pipeline {
            report.other_pipelines.insert(number, pipeline_name.into());
        }
    }

    for (tag, number) in tags {
        if report.snapshots.contains(number) {
            report.tags.push(tag.clone());
        }
    }
    Ok(report)
}

/// Whether the snapshot that precedes `newer_snapshots` was still the latest after `time`. Creation
/// times in the future are skipped, since they would retain it forever.
fn was_latest_after(newer_snapshots: &[Snapshot], time: TimestampMicros) -> bool {
    let mut creation_times = newer_snapshots.iter().map(|snapshot| snapshot.manifest.created_at);
    let replaced_at = creation_times.find(|created_at| !created_at.is_in_future());
    replaced_at.is_none_or(|replaced_at| replaced_at > time)
}
