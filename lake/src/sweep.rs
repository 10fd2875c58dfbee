//! The deletions of one garbage collection or erasure. They are planned as a whole, so that a dry
//! run lists exactly what a real one deletes.

use std::{collections::HashSet, fs, io, path::Path};

use guru_schema::TimestampMicros;

use crate::{
    Error, GcReport, Lake, Location, LockGuard, Manifest, Result, TableCatalog,
    layout::{
        FileKind, StagingFile, classify_path, format_manifest_path, format_tag_path,
        list_staging_files,
    },
    store::ObjectInfo,
    symlinks::list_obsolete_links,
};

/// What to delete.
#[derive(Default)]
pub(crate) struct Sweep {
    /// Names the snapshots and tags.
    pub(crate) report: GcReport,
    /// Table parts and log files.
    pub(crate) files: Vec<ObjectInfo>,
    pub(crate) checkpoint_paths: Vec<String>,
    pub(crate) staging_files: Vec<StagingFile>,
}

impl Lake {
    /// Lists the table parts written, and the log files superseded, at a time that `is_old`.
    pub(crate) fn list_collectable_files(
        &self,
        catalog: &TableCatalog,
        is_old: &dyn Fn(TimestampMicros) -> bool,
    ) -> Result<Vec<ObjectInfo>> {
        let mut files = self.store.list("tables")?;
        files.retain(|file| {
            is_old(file.written_at)
                && classify_path(file.path()) == Some(FileKind::TablePart)
                && catalog.covers_path(file.path())
        });

        for log in &catalog.logs {
            let superseded_files = self.read_compaction_state(log)?.superseded_files;
            for file in self.list_log_objects(log)? {
                if superseded_files.get(file.path()).is_some_and(|&time| is_old(time)) {
                    files.push(file);
                }
            }
        }
        Ok(files)
    }

    /// Removes the files of `retained_manifests` from `sweep`, adds the staging files written at a
    /// time that `is_abandoned`, and lists every path in the report.
    pub(crate) fn complete_sweep(
        &self,
        mut sweep: Sweep,
        catalog: &TableCatalog,
        retained_manifests: &[&Manifest],
        is_abandoned: &dyn Fn(TimestampMicros) -> bool,
    ) -> Result<Sweep> {
        let live_files = retained_manifests.iter().flat_map(|manifest| manifest.files());
        let live_paths: HashSet<&str> = live_files.map(|file| file.path.as_str()).collect();
        sweep.files.retain(|file| !live_paths.contains(file.path()));

        let mut paths = self.list_obsolete_delta_paths(retained_manifests)?;
        paths.extend(sweep.list_manifest_paths());
        paths.extend(sweep.list_reference_paths());
        if let Location::Local(root) = self.location() {
            let numbers = retained_manifests.iter().map(|manifest| manifest.snapshot);
            paths.extend(list_obsolete_links(root, &Vec::from_iter(numbers)));
            sweep.staging_files = list_staging_files(root);
            let staging_files = &mut sweep.staging_files;
            staging_files
                .retain(|file| catalog.covers_path(&file.path) && is_abandoned(file.written_at));
        }

        let files = sweep.files.iter().map(|file| (file.path(), file.size));
        let staging_files = sweep.staging_files.iter().map(|file| (file.path.as_str(), file.size));
        for (path, size) in files.chain(staging_files) {
            sweep.report.file_count += 1;
            sweep.report.byte_count += size;
            paths.push(path.to_owned());
        }
        paths.sort();
        paths.dedup();
        sweep.report.paths = paths;
        Ok(sweep)
    }

    /// Deletes references before their targets, so a crash leaves only unreferenced files.
    pub(crate) fn execute_sweep(&self, history_lock: &LockGuard, sweep: Sweep) -> Result<GcReport> {
        self.store.delete(sweep.list_manifest_paths())?;
        self.store.delete(sweep.list_reference_paths())?;
        self.sync_symlinks()?;
        self.sync_delta_logs(history_lock)?;
        self.store.delete(sweep.files.iter().map(ObjectInfo::path))?;
        if let Location::Local(root) = self.location() {
            remove_staging_files(root, &sweep.staging_files)?;
        }
        Ok(sweep.report)
    }
}

impl Sweep {
    fn list_manifest_paths(&self) -> impl Iterator<Item = String> {
        self.report.snapshots.iter().copied().map(format_manifest_path)
    }

    /// Lists the paths of the tags and checkpoints.
    fn list_reference_paths(&self) -> impl Iterator<Item = String> {
        let tag_paths = self.report.tags.iter().map(|tag| format_tag_path(tag));
        tag_paths.chain(self.checkpoint_paths.iter().cloned())
    }
}

fn remove_staging_files(root: &Path, files: &[StagingFile]) -> Result<()> {
    for file in files {
        let path = root.join(&file.path);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            result => result.map_err(Error::from_io(path))?,
        }
    }
    Ok(())
}
