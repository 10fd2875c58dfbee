//! Updating the Delta logs to match the manifests.
//!
//! A cache entry holds a digest of each log's listing as of the last sync. While the digests match,
//! an idle run reads no log file, and a commit appends one version without reading older manifests.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::files::{CHECKPOINT_INTERVAL, DeltaFile, collect_table_names, list_delta_files};
use crate::{
    Error, Lake, Location, LockGuard, Manifest, Result,
    layout::{FileKind, classify_path, format_delta_log_path, parse_manifest_path},
    parallel::map_concurrently,
    store::ObjectInfo,
};

const STATE_CACHE_KEY: &str = "delta";

/// The result of the last complete sync.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SyncState {
    /// The number of the latest snapshot at that time.
    snapshot: u64,
    /// The digest of the listing of manifests.
    manifests: String,
    /// The digest of the listing of the latest manifest alone.
    latest_manifest: String,
    /// The digest of the listing of each table's log, from the last periodic checkpoint on.
    tables: BTreeMap<String, String>,
}

impl SyncState {
    /// Whether the sync saw exactly the manifests in `listing`.
    pub(super) fn covers(&self, listing: &[ObjectInfo]) -> bool {
        self.manifests == digest_listing(listing)
    }

    /// Whether `listing` continues the history that the sync saw. A restored backup may not.
    fn precedes(&self, listing: &[ObjectInfo]) -> bool {
        listing.chunks(1).any(|manifest| self.latest_manifest == digest_listing(manifest))
    }
}

impl Lake {
    /// Whether the last sync saw the current manifests, and no log has changed since.
    pub(crate) fn are_delta_logs_current(&self) -> Result<bool> {
        let listing = self.list_manifest_objects()?;
        let state = self.read_delta_state()?;
        Ok(listing.is_empty()
            || (state.covers(&listing)
                && self.list_intact_logs(&state)?.len() == state.tables.len()))
    }

    /// Updates the logs after a commit. If they were current before it, one version is appended.
    pub(crate) fn append_delta_version(&self, history_lock: &LockGuard) -> Result<()> {
        let listing = self.list_manifest_objects()?;
        let state = self.read_delta_state()?;
        let is_one_version_behind =
            listing.split_last().is_some_and(|(_, older)| state.covers(older));
        if !is_one_version_behind || self.list_intact_logs(&state)?.len() < state.tables.len() {
            return self.sync_delta_logs(history_lock);
        }

        let manifests = self.read_valid_manifests(&listing[listing.len().saturating_sub(2)..])?;
        let manifests = Vec::from_iter(&manifests);
        let table_names = collect_log_names(&manifests, &state);
        // The next run checks the digests, so it repairs a version that a power failure truncates.
        let store = self.store.without_fsync();
        self.map_tables(&table_names, &|table_name| {
            let files = list_delta_files(table_name, &manifests);
            let mut new_files = files.iter().filter(|file| file.version.number > state.snapshot);
            new_files.try_for_each(|file| file.write(&store))
        })?;
        self.save_delta_state(history_lock, &listing, &table_names)
    }

    /// Writes every missing or wrong Delta file, and deletes those of expired snapshots.
    pub(crate) fn sync_delta_logs(&self, history_lock: &LockGuard) -> Result<()> {
        let listing = self.list_manifest_objects()?;
        if listing.is_empty() {
            return Ok(());
        }
        let manifests = self.read_valid_manifests(&listing)?;
        let manifests = Vec::from_iter(&manifests);
        let state = self.read_delta_state()?;
        let intact_logs =
            if state.precedes(&listing) { self.list_intact_logs(&state)? } else { HashSet::new() };

        map_concurrently(&collect_log_names(&manifests, &state), &|table_name| {
            let files = list_delta_files(table_name, &manifests);
            let stored_paths = self.list_stored_delta_paths(table_name)?;
            for file in &files {
                let is_trusted = intact_logs.contains(table_name) && !file.is_mutable();
                let is_valid = stored_paths.contains(&file.path)
                    && (is_trusted || file.is_valid(&self.store)?);
                if !is_valid {
                    file.write(&self.store)?;
                }
            }
            self.store.delete(select_obsolete_paths(stored_paths, &files))
        })?;
        self.save_delta_state(history_lock, &listing, &collect_table_names(&manifests))
    }

    /// Lists the paths that a sync deletes once only `manifests` remain.
    pub(crate) fn list_obsolete_delta_paths(&self, manifests: &[&Manifest]) -> Result<Vec<String>> {
        let state = self.read_delta_state()?;
        let paths = map_concurrently(&collect_log_names(manifests, &state), &|table_name| {
            let stored_paths = self.list_stored_delta_paths(table_name)?;
            Ok(select_obsolete_paths(stored_paths, &list_delta_files(table_name, manifests)))
        })?;
        Ok(paths.concat())
    }

    /// Like [`map_concurrently`], for an `operation` that does not wait for a local disk, where
    /// starting the I/O threads would cost more than it saves.
    fn map_tables<T: Send>(
        &self,
        table_names: &BTreeSet<&str>,
        operation: &(dyn Fn(&str) -> Result<T> + Sync),
    ) -> Result<Vec<T>> {
        match self.location() {
            Location::Local(_) => table_names.par_iter().map(|name| operation(name)).collect(),
            Location::Remote(_) => map_concurrently(table_names, operation),
        }
    }

    pub(super) fn read_delta_state(&self) -> Result<SyncState> {
        Ok(self.read_cache(STATE_CACHE_KEY)?.unwrap_or_default())
    }

    fn save_delta_state(
        &self,
        _history_lock: &LockGuard,
        listing: &[ObjectInfo],
        table_names: &BTreeSet<&str>,
    ) -> Result<()> {
        let snapshot = listing.last().and_then(|latest| parse_manifest_path(latest.path()));
        let snapshot = snapshot.unwrap_or_default();
        let tables = self.map_tables(table_names, &|table_name| {
            Ok((table_name.to_owned(), self.digest_log(table_name, snapshot)?))
        })?;
        let state = SyncState {
            snapshot,
            manifests: digest_listing(listing),
            latest_manifest: listing.rchunks(1).next().map_or_default(digest_listing),
            tables: BTreeMap::from_iter(tables),
        };
        self.write_cache(STATE_CACHE_KEY, &state)
    }

    /// Returns the names of the tables whose logs match their digests in `state`.
    fn list_intact_logs<'a>(&self, state: &'a SyncState) -> Result<HashSet<&'a str>> {
        let table_names: BTreeSet<&str> = state.tables.keys().map(String::as_str).collect();
        let digests =
            self.map_tables(&table_names, &|name| self.digest_log(name, state.snapshot))?;
        let pairs = state.tables.iter().zip(digests);
        let intact_logs = pairs.filter(|((_, expected), actual)| *expected == actual);
        Ok(intact_logs.map(|((name, _), _)| name.as_str()).collect())
    }

    /// Digests the part of a log that a reader of version `snapshot` can need. Its size does not
    /// depend on the length of the history.
    fn digest_log(&self, table_name: &str, snapshot: u64) -> Result<String> {
        let first_version = snapshot - snapshot % CHECKPOINT_INTERVAL;
        let offset = format_delta_log_path(table_name, &format!("{first_version:020}"));
        let mut objects = self.store.list_after(&format_delta_log_path(table_name, ""), &offset)?;
        objects.retain(|object| classify_path(object.path()) == Some(FileKind::Delta));
        Ok(digest_listing(&objects))
    }

    pub(super) fn list_stored_delta_paths(&self, table_name: &str) -> Result<BTreeSet<String>> {
        let objects = self.store.list(&format!("tables/{table_name}"))?;
        let paths = objects.iter().map(ObjectInfo::path);
        let delta_paths = paths.filter(|path| classify_path(path) == Some(FileKind::Delta));
        Ok(delta_paths.map(String::from).collect())
    }

    /// Reads the manifests in `listing`. An older one that is damaged is omitted, so that it costs
    /// only its own version.
    pub(super) fn read_valid_manifests(&self, listing: &[ObjectInfo]) -> Result<Vec<Manifest>> {
        let numbers =
            Vec::from_iter(listing.iter().filter_map(|object| parse_manifest_path(object.path())));
        let mut manifests = Vec::new();
        for &number in &numbers {
            let manifest = self.open_snapshot(number).map(|snapshot| snapshot.manifest);
            match manifest.and_then(|manifest| manifest.validate().map(|()| manifest)) {
                Err(Error::Corrupt { .. } | Error::InvalidManifest { .. })
                    if Some(&number) != numbers.last() => {}
                result => manifests.push(result?),
            }
        }
        Ok(manifests)
    }
}

/// Returns the tables that have a log, including those whose snapshots have all just expired. Any
/// other directory in `tables/` is foreign.
fn collect_log_names<'a>(manifests: &[&'a Manifest], state: &'a SyncState) -> BTreeSet<&'a str> {
    let mut names = collect_table_names(manifests);
    names.extend(state.tables.keys().map(String::as_str));
    names
}

pub(super) fn select_obsolete_paths(
    mut stored_paths: BTreeSet<String>,
    expected_files: &[DeltaFile],
) -> Vec<String> {
    for file in expected_files {
        stored_paths.remove(&file.path);
    }
    stored_paths.into_iter().collect()
}

fn digest_listing(objects: &[ObjectInfo]) -> String {
    let mut hasher = blake3::Hasher::new();
    for object in objects {
        let line = format!("{} {} {}\n", object.path(), object.size, object.written_at.0);
        hasher.update(line.as_bytes());
    }
    hasher.finalize().to_hex()[..32].to_owned()
}
