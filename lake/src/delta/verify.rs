//! Checking the Delta logs against the manifests.

use std::collections::BTreeMap;

use super::{
    files::{collect_table_names, list_delta_files},
    sync::select_obsolete_paths,
};
use crate::{Error, Lake, Result, VerifyReport, parallel::map_concurrently};

impl Lake {
    /// Returns the problem at each Delta file that is missing, wrong or unexpected. Of the files'
    /// contents, it checks those that readers of `first_snapshot` and later ones need.
    ///
    /// Logs that a sync has yet to complete, as after a crash or an upgrade, have no problem.
    pub(crate) fn verify_delta_logs(
        &self,
        first_snapshot: u64,
    ) -> Result<BTreeMap<String, &'static str>> {
        let listing = self.list_manifest_objects()?;
        let state = self.read_delta_state()?;
        if !state.covers(&listing) {
            return Ok(BTreeMap::new());
        }
        let manifests = match self.read_valid_manifests(&listing) {
            // The caller reports an invalid manifest, and an expired one is being collected.
            Err(Error::InvalidManifest { .. } | Error::Expired(_)) => return Ok(BTreeMap::new()),
            result => result?,
        };
        let manifests = Vec::from_iter(&manifests);

        let problems = map_concurrently(&collect_table_names(&manifests), &|table_name| {
            let files = list_delta_files(table_name, &manifests);
            let stored_paths = self.list_stored_delta_paths(table_name)?;
            let mut problems = Vec::new();
            for file in &files {
                if !stored_paths.contains(&file.path) {
                    problems.push((file.path.clone(), VerifyReport::DELTA_MISSING));
                } else if file.is_needed_from(first_snapshot) && !file.is_valid(&self.store)? {
                    problems.push((file.path.clone(), VerifyReport::DELTA_MISMATCH));
                }
            }
            for path in select_obsolete_paths(stored_paths, &files) {
                problems.push((path, VerifyReport::DELTA_MISMATCH));
            }
            Ok(problems)
        })?;

        // A concurrent commit or garbage collection changes the logs legitimately.
        if !state.covers(&self.list_manifest_objects()?) {
            return Ok(BTreeMap::new());
        }
        Ok(problems.into_iter().flatten().collect())
    }
}
