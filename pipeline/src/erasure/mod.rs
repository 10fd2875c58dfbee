//! Erasing users from a lake, and keeping them out of it.
//!
//! An erasure needs no input file and builds no stage, so nothing outside the lake can block it. It
//! removes the users' rows from the latest snapshot, and the next run recomputes the aggregates.

mod filter;
mod quotes;
mod rewrite;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use guru_lake::{GcReport, Lake};
use guru_schema::{
    tables::{LABELS, LOGS, RUNS},
    text::normalize_nfc,
    wording::format_list,
};
use serde::Serialize;

pub use self::filter::UserFilter;
use self::{
    quotes::redact_quoted_keys,
    rewrite::remove_erased_users,
    search::{SearchResult, search_lake},
};
use crate::retention::build_table_catalog;

/// How [`erase_users`] proceeds.
#[derive(Clone, Copy, Debug, Default)]
pub struct EraseOptions {
    /// Reports what would be removed, and changes nothing.
    pub dry_run: bool,
    /// Allows the removal of tagged snapshots.
    pub remove_tagged: bool,
}

/// What an erasure removed, or would remove in a dry run.
#[derive(Debug, Serialize)]
pub struct ErasureReport {
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// The number of the new snapshot. `None` if the latest one held none of the users.
    pub snapshot: Option<u64>,
    /// The number of the users' rows in each table of the latest snapshot, and in each log.
    #[serde(rename = "rows")]
    pub row_counts: BTreeMap<String, u64>,
    /// The position, from 1, of each key that no snapshot or log held.
    pub unknown_keys: Vec<usize>,
    /// The snapshots, tags and files.
    #[serde(flatten)]
    pub removed: GcReport,
}

/// Removes the users with `keys`, as the input files spell them, from every file of `lake`, and
/// keeps them out of later snapshots.
pub fn erase_users(lake: &Lake, keys: &[String], options: EraseOptions) -> Result<ErasureReport> {
    let keys: Vec<String> = keys.iter().map(|key| normalize_nfc(key.trim()).into()).collect();
    ensure!(keys.iter().all(|key| !key.is_empty()), "--user is empty; give the user's key");

    let _run_lock = if options.dry_run { None } else { Some(lake.lock_run()?) };
    let search = search_lake(lake, &keys)?;
    let removed = if options.dry_run {
        preview_erasure(lake, &search)?
    } else {
        if !options.remove_tagged {
            check_untagged(lake, &search.expired_snapshots)?;
        }
        // The logs come first, because finding a key inside a message needs the key itself.
        erase_from_logs(lake, &keys)?;
        lake.begin_erasure(&keys, &search.clean_snapshots)?;
        finish_pending_erasure(lake)?.unwrap_or_default()
    };

    let unknown_keys = (1..).zip(&keys).filter(|(_, key)| !search.found_keys.contains(*key));
    Ok(ErasureReport {
        dry_run: options.dry_run,
        snapshot: search.next_manifest.as_ref().map(|manifest| manifest.snapshot),
        unknown_keys: unknown_keys.map(|(position, _)| position).collect(),
        row_counts: search.row_counts,
        removed,
    })
}

/// Finishes the erasure that has begun in `lake`, if there is one. The caller holds the run lock.
pub(crate) fn finish_pending_erasure(lake: &Lake) -> Result<Option<GcReport>> {
    let erased_keys = lake.read_erased_keys()?;
    let Some(pending_snapshots) = erased_keys.pending_snapshots() else { return Ok(None) };
    if let Some(latest) = lake.try_latest()?
        && pending_snapshots.contains(&latest.manifest.snapshot)
    {
        lake.publish_erasure(remove_erased_users(lake, latest)?, LOGS)?;
    }
    Ok(Some(lake.finish_erasure(&build_table_catalog())?))
}

fn preview_erasure(lake: &Lake, search: &SearchResult) -> Result<GcReport> {
    let catalog = build_table_catalog();
    let mut report =
        lake.preview_erasure(&catalog, &search.expired_snapshots, search.next_manifest.as_ref())?;
    // The lake does not know yet that some current log files will be superseded.
    report.paths.extend_from_slice(&search.rewritten_paths);
    report.paths.sort();
    report.paths.dedup();
    Ok(report)
}

fn erase_from_logs(lake: &Lake, keys: &[String]) -> Result<()> {
    lake.rewrite_log(LABELS, |labels| labels.retain(|row| !keys.contains(&row.labeller)))?;
    lake.rewrite_log(RUNS, |runs| {
        for message in runs.iter_mut().filter_map(|run| run.error.as_mut()) {
            *message = redact_quoted_keys(message, keys);
        }
    })?;
    Ok(())
}

fn check_untagged(lake: &Lake, snapshots: &BTreeSet<u64>) -> Result<()> {
    let mut tags = lake.list_tags()?;
    tags.retain(|_, number| snapshots.contains(number));
    let descriptions =
        Vec::from_iter(tags.iter().map(|(tag, number)| format!("`{tag}` (snapshot {number})")));
    ensure!(
        tags.is_empty(),
        "nothing was erased, because the user is in tagged snapshots: {}; add --remove-tagged to \
         delete them with their tags",
        format_list(&descriptions)
    );
    Ok(())
}
