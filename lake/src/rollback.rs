//! Publishing the tables of an existing snapshot again, as a new snapshot.

use guru_schema::TableSchema;

use crate::{CommitOutcome, Error, Lake, LockGuard, Manifest, Result};

impl Lake {
    /// Publishes a new snapshot with the tables of snapshot `number` and the current rows of
    /// `logs`.
    pub fn roll_back(&self, number: u64, logs: &[TableSchema]) -> Result<Manifest> {
        let history_lock = self.lock_history()?;
        self.check_no_pending_erasure()?;
        let target = self.open_snapshot(number)?.manifest;
        let latest = self.latest()?.manifest;
        if let Some(pipeline) = latest.find_other_pipeline(&target) {
            let owner = latest.pipeline_name().unwrap_or_default().into();
            return Err(Error::ForeignSnapshot { number, owner, pipeline: pipeline.into() });
        }

        let mut manifest = self.prepare_restore(target, logs)?;
        // A rollback does not undo a rename.
        if let Some(owner) = latest.pipeline_name() {
            manifest.settings["name"] = owner.into();
        }
        self.commit_restore(&history_lock, manifest)
    }

    /// Builds the next manifest from the tables of `target` and the current rows of `logs`.
    pub(crate) fn prepare_restore(
        &self,
        target: Manifest,
        logs: &[TableSchema],
    ) -> Result<Manifest> {
        let Manifest { snapshot, erasure, settings, stages, mut tables, .. } = target;
        if let Some(path) = self.find_missing_file(&tables)? {
            return Err(Error::MissingFile(path));
        }
        for log in logs {
            tables.insert(log.name.into(), self.prepare_log_files(log)?);
        }
        let empty_manifest = Manifest::from_parent(self.list_snapshot_numbers()?.pop());
        Ok(Manifest {
            restores: Some(snapshot),
            erasure,
            settings,
            stages,
            tables,
            ..empty_manifest
        })
    }

    pub(crate) fn commit_restore(
        &self,
        history_lock: &LockGuard,
        manifest: Manifest,
    ) -> Result<Manifest> {
        match self.commit_manifest(history_lock, &manifest)? {
            CommitOutcome::Committed => Ok(manifest),
            CommitOutcome::Conflict => Err(Error::CommitConflict(manifest.snapshot)),
        }
    }
}
