//! The directories of symlinks through which external tools read a local lake. They are derived
//! from the manifests, so they are rebuilt from any state, and a foreign file among them is
//! preserved.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, FileType},
    io::{self, ErrorKind},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::{
    Error, Lake, Location, Manifest, Result, generate_id,
    layout::{is_data_file_name, is_random_id, is_table_name},
};

/// The prefix of temporary names in `snapshots/`.
const TEMP_PREFIX: &str = ".draft-";

impl Lake {
    /// Updates a local lake's `latest` and `snapshots/` to match its manifests.
    pub fn sync_symlinks(&self) -> Result<()> {
        match self.location() {
            Location::Local(root) => sync_snapshot_directories(root, self),
            Location::Remote(_) => Ok(()),
        }
    }
}

/// Creates each snapshot's directory, points `latest` at the newest, and removes expired
/// directories.
fn sync_snapshot_directories(root: &Path, lake: &Lake) -> Result<()> {
    // The manifests are listed under the lock. Otherwise: A reads 3, B publishes and links 4, and A
    // points `latest` back at 3.
    let lock = File::open(root).map_err(Error::from_io(root))?;
    lock.lock().map_err(Error::from_io(root))?;
    let numbers = lake.list_snapshot_numbers()?;
    let Some((&latest_number, older_numbers)) = numbers.split_last() else { return Ok(()) };

    // A copy that dereferenced `latest` has done the same to every snapshot's links.
    let is_dereferenced = is_real_directory(&root.join("latest"));
    for &number in older_numbers {
        let directory = root.join(format_snapshot_path(number));
        if is_dereferenced || !directory.exists() {
            let result = lake.open_snapshot(number).and_then(|snapshot| {
                link_snapshot(root, &directory, &snapshot.manifest)
                    .map_err(Error::from_io(&directory))
            });
            if let Err(error) = result {
                tracing::debug!("cannot create the symlinks of snapshot {number}: {error}");
            }
        }
    }
    let manifest = lake.open_snapshot(latest_number)?.manifest;
    let result = link_snapshot(root, &root.join(format_snapshot_path(latest_number)), &manifest)
        .and_then(|()| link_latest(root, latest_number));
    match result {
        Err(error)
            if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) =>
        {
            tracing::warn!("cannot point `latest` at snapshot {latest_number}: {error}");
        }
        result => result.map_err(Error::from_io(root.join("latest")))?,
    }
    for path in list_obsolete_entries(root, &numbers) {
        remove_obsolete_entry(root, &path).map_err(Error::from_io(&path))?;
    }
    Ok(())
}

/// Lists the symlinks, and copies of them, that [`Lake::sync_symlinks`] removes once only the
/// snapshots `numbers` remain.
pub(crate) fn list_obsolete_links(root: &Path, numbers: &[u64]) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in list_obsolete_entries(root, numbers) {
        if entry.is_symlink() {
            paths.push(entry);
        } else {
            paths.extend(scan_links(root, &entry).links);
        }
    }
    if !numbers.is_empty() {
        paths.extend(scan_links(root, &root.join("latest")).links);
    }
    paths.iter().filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.into())).collect()
}

/// Lists the foreign paths, relative to `root`, that prevent linking `latest` to `manifest`'s
/// files.
pub(crate) fn list_obstructions(root: &Path, manifest: &Manifest) -> Vec<PathBuf> {
    let directory = format_snapshot_path(manifest.snapshot);
    let mut paths: Vec<_> = manifest.tables.keys().map(|name| directory.join(name)).collect();
    paths.push(directory);
    paths.retain(|path| exists(&root.join(path)) && !is_real_directory(&root.join(path)));
    if classify_latest(root) == LatestKind::Foreign {
        paths.push("latest".into());
    }
    paths
}

/// A snapshot's directory, relative to the lake.
pub(crate) fn format_snapshot_path(number: u64) -> PathBuf {
    format!("snapshots/{number}").into()
}

/// Creates or repairs a snapshot's directory. A new one appears atomically.
fn link_snapshot(root: &Path, directory: &Path, manifest: &Manifest) -> io::Result<()> {
    // Table names and file paths are about to be used as paths on disk.
    manifest.validate().map_err(io::Error::other)?;
    if exists(directory) {
        return sync_links(root, directory, manifest);
    }
    let temp_directory = directory.with_file_name(generate_temp_name());
    fs::create_dir_all(&temp_directory)?;
    sync_links(root, &temp_directory, manifest)?;
    fs::rename(&temp_directory, directory)
}

/// Makes guru's entries in `directory` exactly the symlinks to `manifest`'s files.
fn sync_links(root: &Path, directory: &Path, manifest: &Manifest) -> io::Result<()> {
    ensure_directory(directory)?;
    let mut expected_targets = BTreeMap::new();
    for (name, table) in &manifest.tables {
        ensure_directory(&directory.join(name))?;
        for file in &table.files {
            let link = directory.join(name).join(file.file_name());
            expected_targets.insert(link, Path::new("../../..").join(&file.path));
        }
    }
    let mut changed_directories = BTreeSet::new();
    for link in scan_links(root, directory).links {
        if !expected_targets.contains_key(&link) {
            fs::remove_file(&link)?;
            changed_directories.extend(link.parent().map(Path::to_owned));
        }
    }
    for (link, target) in &expected_targets {
        match fs::read_link(link) {
            Ok(actual_target) if actual_target == *target => continue,
            Err(error) if error.kind() == ErrorKind::NotFound => symlink(target, link)?,
            _ => {
                replace_with_symlink(link, target, &directory.with_file_name(generate_temp_name()))?
            }
        }
        changed_directories.extend(link.parent().map(Path::to_owned));
    }
    if !changed_directories.is_empty() {
        changed_directories.insert(directory.into());
    }
    changed_directories.iter().try_for_each(|directory| File::open(directory)?.sync_all())
}

/// What occupies the path `latest`.
#[derive(PartialEq, Eq)]
enum LatestKind {
    /// Nothing, guru's symlink, or a file holding its target, as tools without symlinks store it.
    Link,
    /// A copy of a snapshot's directory, as `cp -rL` makes.
    Copy,
    /// Such a copy, to which foreign files were added.
    ModifiedCopy,
    Foreign,
}

fn classify_latest(root: &Path) -> LatestKind {
    let latest = root.join("latest");
    let Ok(metadata) = latest.symlink_metadata() else { return LatestKind::Link };
    if metadata.is_dir() {
        let scan = scan_links(root, &latest);
        if !scan.has_foreign_entries {
            return LatestKind::Copy;
        }
        return if scan.links.is_empty() { LatestKind::Foreign } else { LatestKind::ModifiedCopy };
    }
    let target = if metadata.is_file() && metadata.len() < 32 {
        fs::read_to_string(latest).map(PathBuf::from)
    } else {
        fs::read_link(latest)
    };
    // Some tools make a link absolute when they copy it.
    let is_snapshot = |target: PathBuf| {
        parse_snapshot_number(&target)
            .is_some_and(|number| target.ends_with(format_snapshot_path(number)))
    };
    if target.is_ok_and(is_snapshot) { LatestKind::Link } else { LatestKind::Foreign }
}

fn link_latest(root: &Path, latest_number: u64) -> io::Result<()> {
    let latest = root.join("latest");
    let target = format_snapshot_path(latest_number);
    if fs::read_link(&latest).ok().as_ref() == Some(&target) {
        return Ok(());
    }
    let generate_temp_path = || root.join("snapshots").join(generate_temp_name());
    match classify_latest(root) {
        LatestKind::Link => {}
        LatestKind::Copy => fs::rename(&latest, generate_temp_path())?,
        LatestKind::ModifiedCopy => {
            let destination = root.join(format!("latest.{}", generate_id()));
            fs::rename(&latest, &destination)?;
            tracing::warn!(
                "{} was a copy with files that guru did not write; those are now in {}",
                latest.display(),
                destination.display()
            );
            remove_links(root, &destination)?;
        }
        LatestKind::Foreign => return Err(build_obstruction_error(&latest)),
    }
    replace_with_symlink(&latest, &target, &generate_temp_path())?;
    File::open(root)?.sync_all()
}

fn replace_with_symlink(link: &Path, target: &Path, temp_path: &Path) -> io::Result<()> {
    symlink(target, temp_path)?;
    fs::rename(temp_path, link)
}

/// Lists the directories of expired snapshots, and the temporary entries of interrupted runs.
fn list_obsolete_entries(root: &Path, numbers: &[u64]) -> Vec<PathBuf> {
    let Some(latest_number) = numbers.last() else { return Vec::new() };
    let is_expired = |number| (1..*latest_number).contains(&number) && !numbers.contains(&number);
    let entries = fs::read_dir(root.join("snapshots")).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| {
        let name = get_file_name(path);
        // Older versions of guru used fixed temporary names.
        let is_obsolete_directory = matches!(name, ".draft" | ".expired")
            || parse_snapshot_number(path).is_some_and(is_expired);
        name.strip_prefix(TEMP_PREFIX).is_some_and(is_random_id)
            || (is_obsolete_directory && is_real_directory(path))
    });
    paths
}

fn remove_obsolete_entry(root: &Path, path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        return fs::remove_file(path);
    }
    if scan_links(root, path).has_foreign_entries {
        return remove_links(root, path);
    }
    // Renamed first, so that a query finds all of a table's files or none.
    let temp_directory = path.with_file_name(generate_temp_name());
    fs::rename(path, &temp_directory)?;
    remove_links(root, &temp_directory)
}

/// Removes guru's entries from a snapshot's directory, and the directories that this empties.
fn remove_links(root: &Path, directory: &Path) -> io::Result<()> {
    let scan = scan_links(root, directory);
    scan.links.iter().try_for_each(fs::remove_file)?;
    for directory in scan.table_directories.iter().map(PathBuf::as_path).chain([directory]) {
        match fs::remove_dir(directory) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            result => result?,
        }
    }
    Ok(())
}

/// The content of a snapshot's directory.
#[derive(Default)]
struct LinkScan {
    table_directories: Vec<PathBuf>,
    /// Symlinks to data files, or the regular files that a copy made of them.
    links: Vec<PathBuf>,
    has_foreign_entries: bool,
}

/// Scans `directory` without following symlinks. Whatever cannot be listed counts as foreign.
fn scan_links(root: &Path, directory: &Path) -> LinkScan {
    let mut scan = LinkScan::default();
    let entries = if is_real_directory(directory) { list_directory(directory) } else { None };
    let Some(entries) = entries else {
        return LinkScan { has_foreign_entries: true, ..scan };
    };
    for (entry, entry_type) in entries {
        if !entry_type.is_dir() || !is_stored_table(root, get_file_name(&entry)) {
            scan.has_foreign_entries = true;
            continue;
        }
        let Some(files) = list_directory(&entry) else {
            scan.has_foreign_entries = true;
            continue;
        };
        for (file, file_type) in files {
            if is_data_file_name(get_file_name(&file)) && !file_type.is_dir() {
                scan.links.push(file);
            } else {
                scan.has_foreign_entries = true;
            }
        }
        scan.table_directories.push(entry);
    }
    scan
}

/// Whether the lake at `root` has a directory for a table or log called `name`.
fn is_stored_table(root: &Path, name: &str) -> bool {
    is_table_name(name)
        && (exists(&root.join("tables").join(name)) || exists(&root.join("logs").join(name)))
}

/// Lists each entry's path and type. A symlink has its own type, not that of its target.
fn list_directory(directory: &Path) -> Option<Vec<(PathBuf, FileType)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory).ok()? {
        let entry = entry.ok()?;
        entries.push((entry.path(), entry.file_type().ok()?));
    }
    Some(entries)
}

fn ensure_directory(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => Ok(()),
        Ok(_) => Err(build_obstruction_error(path)),
        Err(_) => fs::create_dir(path),
    }
}

fn build_obstruction_error(path: &Path) -> io::Error {
    let message = format!("guru did not write {}; move it out of the lake", path.display());
    io::Error::new(ErrorKind::AlreadyExists, message)
}

fn parse_snapshot_number(path: &Path) -> Option<u64> {
    let name = get_file_name(path);
    name.parse().ok().filter(|number: &u64| number.to_string() == name)
}

fn get_file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn generate_temp_name() -> String {
    format!("{TEMP_PREFIX}{}", generate_id())
}

/// Unlike [`Path::exists`], this is true of a dangling symlink.
pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Unlike [`Path::is_dir`], this is false of a symlink to a directory.
fn is_real_directory(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
