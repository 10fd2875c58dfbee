//! The commit protocol: a snapshot is published by creating its manifest, if none has its number.

use crate::{Error, Lake, LockGuard, Manifest, Result, layout::format_manifest_path};

/// The result of an attempt to publish a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum CommitOutcome {
    /// The snapshot is now the latest.
    Committed,
    /// Another run published a snapshot with that number first.
    Conflict,
}

impl Lake {
    /// Atomically makes `manifest` the latest snapshot.
    pub fn publish(&self, manifest: &Manifest) -> Result<CommitOutcome> {
        self.commit_manifest(&self.lock_history()?, manifest)
    }

    pub(crate) fn commit_manifest(
        &self,
        history_lock: &LockGuard,
        manifest: &Manifest,
    ) -> Result<CommitOutcome> {
        manifest.validate()?;
        // The conditional create does not detect every conflict: A starts from 3, others publish 4
        // and 5, garbage collection deletes 4, and A would publish a second 4 that nobody reads.
        let parent = self.try_latest()?.map(|latest| latest.manifest);
        if parent.as_ref().map(|parent| parent.snapshot) != manifest.parent {
            return Ok(CommitOutcome::Conflict);
        }
        let manifest = &self.inherit_ownership(manifest, parent.as_ref())?;

        // Garbage collection takes the same lock, so a file that exists now still does at the
        // commit.
        if let Some(path) = self.find_missing_file(&manifest.tables)? {
            if parent.is_some_and(|parent| parent.files().any(|file| file.path == path)) {
                return Err(Error::MissingFile(path));
            }
            return Err(Error::FileCollected(path));
        }

        let path = format_manifest_path(manifest.snapshot);
        let json = serde_json::to_vec_pretty(manifest).expect("a manifest serializes to JSON");
        if let Err(error) = self.store.create(&path, json.into()) {
            // A store may persist the manifest and then report a failure, or conflict with its own
            // retry. The stored `run_id` determines the outcome.
            match self.open_snapshot(manifest.snapshot) {
                Ok(snapshot) if snapshot.manifest.run_id == manifest.run_id => {}
                Ok(_) => return Ok(CommitOutcome::Conflict),
                Err(_) => return Err(error),
            }
        }

        let result = self.sync_symlinks().and_then(|()| self.append_delta_version(history_lock));
        result.map_err(|error| Error::DerivedFileUpdate {
            number: manifest.snapshot,
            source: Box::new(error),
        })?;
        Ok(CommitOutcome::Committed)
    }
}
