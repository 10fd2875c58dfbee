//! Integrity checks: the size and checksum of each file, and the layout of a local lake.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use guru_schema::TableSchema;
use rayon::prelude::*;
use serde::Serialize;
use walkdir::WalkDir;

use crate::{
    DataFile, Error, Lake, Location, Manifest, Result, Snapshot, StorageErrorKind, TableCatalog,
    layout::{OBJECT_DIRECTORIES, format_manifest_path},
    symlinks,
};

/// The result of [`Lake::verify`].
#[derive(Debug, Default, Serialize)]
pub struct VerifyReport {
    /// The number of files that were checked.
    #[serde(rename = "files")]
    pub file_count: usize,
    /// The total size of those files in bytes.
    #[serde(rename = "bytes")]
    pub byte_count: u64,
    /// A description of the problem at each path that has one.
    #[serde(rename = "faults")]
    pub problems: BTreeMap<String, &'static str>,
}

impl VerifyReport {
    /// The description for a path that guru needs, but that a foreign file or directory occupies.
    pub const OBSTRUCTED: &'static str = "not written by guru";
    /// The description for a file that a Delta table lacks.
    pub const DELTA_MISSING: &'static str = "missing from the Delta table";
    /// The description for a Delta file that does not follow from the manifests.
    pub const DELTA_MISMATCH: &'static str = "Delta table differs from the manifests";
}

/// The recorded size and checksum of a file.
struct ExpectedContent {
    size: u64,
    /// The BLAKE3 hash in hexadecimal, or a prefix of it.
    hash_prefix: String,
}

/// The files to check, by path.
#[derive(Default)]
struct ExpectedFiles(BTreeMap<String, ExpectedContent>);

impl ExpectedFiles {
    fn add_file(&mut self, path: String, size: u64, hash_prefix: &str) {
        self.0.insert(path, ExpectedContent { size, hash_prefix: hash_prefix.into() });
    }

    fn add_data_files<'a>(&mut self, files: impl IntoIterator<Item = &'a DataFile>) {
        for file in files {
            self.add_file(file.path.clone(), file.size, &file.blake3);
        }
    }
}

impl Lake {
    /// Checks every file of `snapshots`, of the logs in `catalog`, of the archive and of reusable
    /// checkpoints; the Delta logs; and that no foreign file occupies a path that the next run needs.
    pub fn verify(&self, snapshots: &[Snapshot], catalog: &TableCatalog) -> Result<VerifyReport> {
        let latest = self.try_latest()?;
        let mut layout_problems = match self.location() {
            Location::Local(root) => check_layout(root, catalog, latest.as_ref()),
            Location::Remote(_) => BTreeMap::new(),
        };
        let latest_number = latest.map(|latest| latest.manifest.snapshot);
        let mut report = match self.verify_files(snapshots, &catalog.logs, latest_number) {
            // A file where a directory belongs makes listings fail, and is the cause to report.
            Err(Error::Storage { kind: StorageErrorKind::Other, .. })
                if !layout_problems.is_empty() =>
            {
                VerifyReport::default()
            }
            result => result?,
        };
        report.problems.append(&mut layout_problems);
        Ok(report)
    }

    fn verify_files(
        &self,
        snapshots: &[Snapshot],
        logs: &[TableSchema],
        latest_number: Option<u64>,
    ) -> Result<VerifyReport> {
        let first_number = snapshots.first().map_or(0, |first| first.manifest.snapshot);
        let mut problems = self.verify_delta_logs(first_number)?;
        let mut expected_files = ExpectedFiles::default();
        for (_, checkpoint) in self.list_checkpoints()? {
            if self.is_checkpoint_reusable(&checkpoint, latest_number)? {
                let outputs = checkpoint.record.outputs.values();
                expected_files.add_data_files(outputs.flat_map(|table| &table.files));
            }
        }
        for Snapshot { manifest, .. } in snapshots {
            if manifest.validate().is_err() {
                problems.insert(format_manifest_path(manifest.snapshot), "invalid");
            }
            expected_files.add_data_files(manifest.files());
            if let Location::Local(root) = self.location() {
                for link in list_missing_links(root, manifest) {
                    problems.insert(link.display().to_string(), "link missing");
                }
            }
        }
        for log in logs {
            let current_files = self.list_log_files(log)?;
            if snapshots
                .iter()
                .any(|snapshot| count_log_rows(snapshot, log) > current_files.row_count)
            {
                problems.insert(format!("logs/{}", log.name), "rows lost");
            }
            expected_files.add_data_files(&current_files.files);
        }
        for segment in self.list_segments()? {
            let hash_prefix = segment.name.rsplit('-').next().unwrap_or_default();
            expected_files.add_file(segment.path(), segment.size, hash_prefix);
        }

        let ExpectedFiles(files) = expected_files;
        let file_problems: Vec<_> = files
            .par_iter()
            .map(|(path, expected)| Ok((path, self.check_file(path, expected)?)))
            .collect::<Result<_>>()?;
        for (path, problem) in file_problems {
            if let Some(problem) = problem {
                problems.insert(path.clone(), problem);
            }
        }
        let total_size = files.values().map(|expected| expected.size).sum();
        Ok(VerifyReport { file_count: files.len(), byte_count: total_size, problems })
    }

    /// Returns how the file at `path` differs from `expected`, if it does.
    fn check_file(&self, path: &str, expected: &ExpectedContent) -> Result<Option<&'static str>> {
        let Some(bytes) = self.store.get(path)? else { return Ok(Some("missing")) };
        if bytes.len() as u64 != expected.size {
            return Ok(Some("wrong size"));
        }
        if !blake3::hash(&bytes).to_hex().starts_with(&expected.hash_prefix) {
            return Ok(Some("wrong checksum"));
        }
        Ok(None)
    }
}

/// Counts the rows of `log` that `snapshot` lists under `logs/`.
fn count_log_rows(snapshot: &Snapshot, log: &TableSchema) -> u64 {
    let files = snapshot.get_files_or_empty(log.name).iter();
    files.filter(|file| file.path.starts_with("logs/")).map(|file| file.row_count).sum()
}

/// Lists the symlinks, relative to `root`, that are missing from the directory of `manifest`.
fn list_missing_links(root: &Path, manifest: &Manifest) -> Vec<PathBuf> {
    let directory = symlinks::format_snapshot_path(manifest.snapshot);
    // A missing directory cannot give a query partial results, and the next run creates it.
    if !root.join(&directory).exists() {
        return Vec::new();
    }
    let mut links = Vec::new();
    for (table_name, table) in &manifest.tables {
        let file_names = table.files.iter().filter_map(|file| Path::new(&file.path).file_name());
        links.extend(file_names.map(|file_name| directory.join(table_name).join(file_name)));
    }
    links.retain(|link| !symlinks::exists(&root.join(link)));
    links
}

/// Returns the problems under `root` that prevent a run from writing or linking its snapshot.
fn check_layout(
    root: &Path,
    catalog: &TableCatalog,
    latest: Option<&Snapshot>,
) -> BTreeMap<String, &'static str> {
    let next_number = latest.map_or(1, |latest| latest.manifest.snapshot + 1);
    let mut obstructions = list_obstructed_directories(root, catalog);
    obstructions.extend(list_obstructed_files(root, next_number));

    let mut problems = BTreeMap::new();
    if let Some(Snapshot { manifest, had_duplicate_files, .. }) = latest {
        obstructions.extend(symlinks::list_obstructions(root, manifest));
        let directory = symlinks::format_snapshot_path(manifest.snapshot);
        if *had_duplicate_files && !root.join(&directory).exists() {
            problems.insert(directory.display().to_string(), "unlinked: a file is listed twice");
        }
    }
    for path in obstructions {
        problems.insert(path.display().to_string(), VerifyReport::OBSTRUCTED);
    }
    problems
}

/// Lists the paths, relative to `root`, that must be directories and are something else.
fn list_obstructed_directories(root: &Path, catalog: &TableCatalog) -> Vec<PathBuf> {
    let mut paths = Vec::from(OBJECT_DIRECTORIES.map(PathBuf::from));
    paths.extend(["cache/archive", "cache/stages", "locks", "snapshots"].map(PathBuf::from));
    paths.extend(catalog.table_names.iter().map(|name| Path::new("tables").join(name)));
    paths.extend(catalog.table_names.iter().map(|name| format!("tables/{name}/_delta_log").into()));
    paths.extend(catalog.logs.iter().map(|log| Path::new("logs").join(log.name)));
    paths.retain(|path| symlinks::exists(&root.join(path)) && !root.join(path).is_dir());
    paths
}

/// Lists the paths, relative to `root`, that must be files and are directories.
fn list_obstructed_files(root: &Path, next_snapshot_number: u64) -> Vec<PathBuf> {
    let mut paths = vec![root.join(format_manifest_path(next_snapshot_number))];
    for entry in WalkDir::new(root.join("cache")).into_iter().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "json") {
            paths.push(entry.into_path());
        }
    }
    paths.retain(|path| path.is_dir());
    paths.iter().flat_map(|path| path.strip_prefix(root)).map(PathBuf::from).collect()
}
