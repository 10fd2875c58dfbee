//! The check that keeps guru from writing to a non-empty location that is not a lake.

use std::path::Path;

use walkdir::WalkDir;

use crate::{
    Error, Lake, Location, Result,
    layout::{FileKind, classify_path, strip_staging_suffix},
};

/// What file systems, file managers and version control put in an otherwise empty directory.
const PLACEHOLDER_NAMES: [&str; 8] = [
    "lost+found",
    ".snapshot",
    ".zfs",
    ".DS_Store",
    "Thumbs.db",
    ".gitignore",
    ".gitkeep",
    ".keep",
];

impl Lake {
    /// Fails with [`Error::NotALake`] if the location contains foreign files and no lake data.
    pub(crate) fn check_location(&self) -> Result<()> {
        if !self.list_snapshot_numbers()?.is_empty() {
            return Ok(());
        }

        // Foreign files are searched for before lake data. Otherwise: A finds no data, B writes its
        // first file, and A reports that file as foreign.
        let foreign_file = match self.location() {
            Location::Local(root) => find_foreign_file(root),
            Location::Remote(_) => self.store.find_path("", &|object| {
                // Lease claims and directory markers are empty objects.
                object.size > 0 && !is_placeholder(object.path()) && !is_cache_file(object.path())
            })?,
        };
        let Some(foreign_file) = foreign_file else { return Ok(()) };

        for prefix in ["manifests", "logs", "tables", "archive", "erasures"] {
            if self.store.find_path(prefix, &|object| is_lake_data(object.path()))?.is_some() {
                return Ok(());
            }
        }
        Err(Error::NotALake { location: self.location().to_string(), foreign_file })
    }
}

/// Returns the first file under `root` that a new lake would not have, relative to `root`.
fn find_foreign_file(root: &Path) -> Option<String> {
    let has_run_lock = root.join("locks/run").exists();
    for entry in WalkDir::new(root).min_depth(1).follow_links(true) {
        let path = match &entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry.path(),
            Err(error) => error.path().unwrap_or(root),
        };
        let relative_path = path.strip_prefix(root).unwrap_or(path).display().to_string();

        let is_lock = matches!(relative_path.as_str(), "locks/run" | "locks/history")
            && path.metadata().is_ok_and(|metadata| metadata.len() == 0);
        let is_first_write = strip_staging_suffix(&relative_path).is_some_and(is_lake_data);
        let is_run_cache = has_run_lock && is_cache_file(&relative_path);
        if !is_lock && !is_first_write && !is_run_cache && !is_placeholder(&relative_path) {
            return Some(relative_path);
        }
    }
    None
}

/// Whether `path` is an object, or the staging file of one, whose name only guru would generate.
fn is_lake_data(path: &str) -> bool {
    use FileKind::{ErasedKeys, LogFile, Manifest, Segment, TablePart};
    matches!(
        classify_destination(path),
        Some(Manifest | TablePart | LogFile | Segment | ErasedKeys)
    )
}

fn is_cache_file(path: &str) -> bool {
    classify_destination(path) == Some(FileKind::Cache)
}

fn is_placeholder(path: &str) -> bool {
    path.split('/').any(|name| PLACEHOLDER_NAMES.contains(&name))
}

/// Classifies `path`, or its destination if it is a staging file.
fn classify_destination(path: &str) -> Option<FileKind> {
    classify_path(strip_staging_suffix(path).unwrap_or(path))
}
