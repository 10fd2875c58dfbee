//! Lists the files of an input on the local disk.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::{Content, ListedFile, file_hashes::FileHashes, get_last_segment, pattern::Pattern};

/// Lists and hashes the files at `location`, a path or a glob that starts at `directory`.
pub fn list_files(
    directory: &Path,
    location: &str,
    file_hashes: &mut FileHashes,
) -> Result<Vec<ListedFile>> {
    let path = directory.join(location);
    // The name of an existing file may contain brackets.
    let pattern =
        if path.exists() { Pattern::from_literal(location) } else { Pattern::parse(location)? };
    let (names, paths): (Vec<String>, Vec<PathBuf>) = if pattern.is_literal() && !path.is_dir() {
        (vec![get_last_segment(location).into()], vec![path])
    } else {
        walk_directory(&directory.join(pattern.root), &pattern)?.into_iter().unzip()
    };

    let files = names.into_iter().zip(file_hashes.hash_files(&paths)?);
    let listed_files = files.map(|(name, file)| ListedFile {
        name,
        fingerprint: file.hash.clone(),
        size: file.size(),
        input: location.into(),
        is_last: false,
        location: file.canonical_path.display().to_string(),
        content: Content::Local(file),
    });
    Ok(listed_files.collect())
}

/// Returns the name and the path of each selected file under `root`, sorted by name.
fn walk_directory(root: &Path, pattern: &Pattern) -> Result<Vec<(String, PathBuf)>> {
    let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
    let get_relative_path = |entry: &DirEntry| {
        entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into_owned()
    };
    let entries = WalkDir::new(root).min_depth(1).follow_links(true).into_iter();

    let mut files = Vec::new();
    for entry in entries.filter_entry(|entry| pattern.can_match(&get_relative_path(entry))) {
        let entry = match entry {
            Ok(entry) => entry,
            // A writer may remove its temporary directory during the walk.
            Err(error) if error.depth() > 0 && !is_selected(&error, root, pattern) => continue,
            Err(error) => return Err(error).context(format!("cannot list {}", root.display())),
        };
        let relative_path = get_relative_path(&entry);
        if entry.file_type().is_file() && pattern.is_selected(&relative_path)? {
            files.push((pattern.format_name(&relative_path), entry.into_path()));
        }
    }
    files.sort_unstable();
    Ok(files)
}

/// Whether the path of `error` may be, or hold, a data file.
fn is_selected(error: &walkdir::Error, root: &Path, pattern: &Pattern) -> bool {
    let Some(path) = error.path().and_then(|path| path.strip_prefix(root).ok()) else {
        return true;
    };
    let path = path.to_string_lossy();
    pattern.can_match(&path) && Pattern::from_literal("").is_selected(&path).unwrap_or(true)
}
