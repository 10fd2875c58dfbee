//! The views of the manifests that external tools read: symlinks and Delta logs.

use crate::{Lake, Result};

impl Lake {
    /// Updates the symlinks and Delta logs to match the manifests. It only logs a failure, since a
    /// run needs neither.
    pub fn repair_derived_files(&self) {
        if let Err(error) = self.sync_symlinks() {
            tracing::warn!("cannot update `latest` and `snapshots/`: {error}");
        }
        if let Err(error) = self.repair_delta_logs() {
            tracing::warn!("cannot update the Delta logs: {error}");
        }
    }

    fn repair_delta_logs(&self) -> Result<()> {
        if self.are_delta_logs_current()? {
            return Ok(());
        }
        self.sync_delta_logs(&self.lock_history()?)
    }
}
