//! The storage side of an erasure. The caller decides which rows go, and holds the run lock.
//!
//! [`Lake::begin_erasure`] is the commit point. From then on the record of erased keys holds all
//! that is needed to finish, so any process can resume after a crash without knowing a key.

use std::collections::BTreeSet;

use guru_schema::TableSchema;

use crate::{
    Error, GcReport, Lake, Manifest, Result, TableCatalog, layout::ERASED_KEYS_PATH, sweep::Sweep,
};

impl Lake {
    /// Records the hashes of `keys`, and that every snapshot but `clean_snapshots` must be deleted.
    pub fn begin_erasure(&self, keys: &[String], clean_snapshots: &BTreeSet<u64>) -> Result<()> {
        let _history_lock = self.lock_history()?;
        let mut erased_keys = self.read_erased_keys()?;
        for key in keys {
            erased_keys.insert(key);
        }
        // Listed under the lock, so that it includes a rollback since the caller's search.
        let numbers = self.list_snapshot_numbers()?.into_iter();
        let pending_snapshots = erased_keys.pending_snapshots.get_or_insert_default();
        pending_snapshots.extend(numbers.filter(|number| !clean_snapshots.contains(number)));
        self.store.put_json(ERASED_KEYS_PATH, &erased_keys)
    }

    /// Publishes `edited`, which is the latest manifest without the erased rows, as a new snapshot
    /// with the current rows of `logs`.
    pub fn publish_erasure(&self, edited: Manifest, logs: &[TableSchema]) -> Result<Manifest> {
        let history_lock = self.lock_history()?;
        let manifest = self.prepare_restore(edited, logs)?;
        self.commit_restore(&history_lock, Manifest { restores: None, erasure: true, ..manifest })
    }

    /// Deletes the pending snapshots and their tags, and every file that no other snapshot or log
    /// references, with no grace period.
    pub fn finish_erasure(&self, catalog: &TableCatalog) -> Result<GcReport> {
        let history_lock = self.lock_history()?;
        let mut erased_keys = self.read_erased_keys()?;
        let pending_snapshots = erased_keys.pending_snapshots.take().unwrap_or_default();
        let sweep = self.plan_purge(catalog, &pending_snapshots, None)?;
        let report = self.execute_sweep(&history_lock, sweep)?;
        self.store.put_json(ERASED_KEYS_PATH, &erased_keys)?;
        Ok(report)
    }

    /// Lists what an erasure would delete, if it published `next_manifest` and expired `snapshots`.
    pub fn preview_erasure(
        &self,
        catalog: &TableCatalog,
        snapshots: &BTreeSet<u64>,
        next_manifest: Option<&Manifest>,
    ) -> Result<GcReport> {
        Ok(self.plan_purge(catalog, snapshots, next_manifest)?.report)
    }

    /// Fails if an erasure is unfinished, since any snapshot may then hold erased rows.
    pub(crate) fn check_no_pending_erasure(&self) -> Result<()> {
        match self.read_erased_keys()?.pending_snapshots {
            Some(_) => Err(Error::ErasurePending(self.location().to_string())),
            None => Ok(()),
        }
    }

    fn plan_purge(
        &self,
        catalog: &TableCatalog,
        expired_numbers: &BTreeSet<u64>,
        next_manifest: Option<&Manifest>,
    ) -> Result<Sweep> {
        let snapshots = self.list_snapshots()?;
        let manifests = snapshots.iter().map(|snapshot| &snapshot.manifest);
        let mut retained_manifests: Vec<_> = manifests.chain(next_manifest).collect();
        if retained_manifests.last().is_some_and(|last| expired_numbers.contains(&last.snapshot)) {
            return Err(Error::ErasurePending(self.location().to_string()));
        }

        let mut report = GcReport::default();
        let expired_manifests = retained_manifests
            .extract_if(.., |manifest| expired_numbers.contains(&manifest.snapshot));
        report.snapshots = expired_manifests.map(|manifest| manifest.snapshot).collect();
        let mut tags = self.list_tags()?;
        tags.retain(|_, number| expired_numbers.contains(number));
        report.tags = tags.into_keys().collect();

        let mut files = self.list_collectable_files(catalog, &|_| true)?;
        for log in &catalog.logs {
            files.extend(self.list_abandoned_compactions(log)?);
        }
        let checkpoint_paths = self.list_checkpoints()?.into_iter().map(|(path, _)| path).collect();
        let sweep = Sweep { report, files, checkpoint_paths, ..Sweep::default() };
        self.complete_sweep(sweep, catalog, &retained_manifests, &|_| true)
    }
}
