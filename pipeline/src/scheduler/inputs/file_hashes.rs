//! Hashes of local input files, and the check that a stage read the bytes that were hashed.
//!
//! Readers open a file several times, so the check is on its stamp: if the stamp is the same before
//! hashing and after the stage, nothing wrote to the file in between. Hashing again would miss a
//! file that is truncated, read, and then restored.

use std::{
    collections::BTreeMap,
    fs::{File, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use guru_lake::Lake;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::build_changed_error;

const CACHE_KEY: &str = "file-hashes";

/// An upper bound on the tick of the kernel clock that sets file times.
const FINE_RESOLUTION: Duration = Duration::from_millis(20);
/// The same for file systems that store whole seconds. FAT rounds to two.
const COARSE_RESOLUTION: Duration = Duration::from_secs(2);

/// Identifies a version of a file. `ctime` detects copies that keep the modification time.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct FileStamp {
    inode: u64,
    size: u64,
    mtime: (i64, i64),
    ctime: (i64, i64),
}

impl From<Metadata> for FileStamp {
    fn from(metadata: Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            mtime: (metadata.mtime(), metadata.mtime_nsec()),
            ctime: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl FileStamp {
    /// Sleeps until any further write must change `ctime`. Two writes in one clock tick get the
    /// same stamp, so a hash taken between them would be cached for the wrong content.
    fn wait_for_next_tick(&self) {
        let (seconds, nanoseconds) = self.ctime;
        let resolution = if nanoseconds == 0 { COARSE_RESOLUTION } else { FINE_RESOLUTION };
        let changed_at = UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        let age = changed_at.elapsed().unwrap_or_default();
        thread::sleep(resolution.saturating_sub(age));
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct CacheEntry {
    stamp: FileStamp,
    hash: String,
}

/// An input file as it was when it was hashed.
#[derive(Clone)]
pub struct HashedFile {
    pub path: PathBuf,
    pub canonical_path: PathBuf,
    pub hash: String,
    stamp: FileStamp,
}

impl HashedFile {
    pub fn size(&self) -> u64 {
        self.stamp.size
    }

    /// Fails if the file was written, replaced or removed since it was hashed.
    pub fn check_unchanged(&self) -> io::Result<()> {
        match self.path.metadata().map(FileStamp::from) {
            Ok(stamp) if stamp == self.stamp => Ok(()),
            _ => Err(build_changed_error(self.path.display())),
        }
    }
}

pub fn hash_content(file: File) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(file)?.finalize().to_string())
}

/// The hashes of input files, cached in the lake by canonical path and [`FileStamp`].
pub struct FileHashes {
    /// The cache as it was loaded.
    stored_entries: BTreeMap<PathBuf, CacheEntry>,
    /// The entries of the files that this run has hashed or looked up.
    current_entries: BTreeMap<PathBuf, CacheEntry>,
}

impl FileHashes {
    pub fn load(lake: &Lake) -> Result<Self> {
        let stored_entries = lake.read_cache(CACHE_KEY)?.unwrap_or_default();
        Ok(Self { stored_entries, current_entries: BTreeMap::new() })
    }

    /// Hashes each file, unless the hash for its current stamp is cached.
    pub fn hash_files(&mut self, paths: &[PathBuf]) -> Result<Vec<HashedFile>> {
        let hash_file = |path: &PathBuf| {
            self.find_or_compute_hash(path)
                .with_context(|| format!("cannot read {}", path.display()))
        };
        // One file is hashed on this thread, as the pool may be busy with a stage.
        let files: Vec<HashedFile> = match paths {
            [path] => vec![hash_file(path)?],
            _ => paths.par_iter().map(hash_file).collect::<Result<_>>()?,
        };

        // A path that is not Unicode cannot be a JSON key, so that file is hashed every time.
        for file in files.iter().filter(|file| file.canonical_path.to_str().is_some()) {
            let entry = CacheEntry { stamp: file.stamp, hash: file.hash.clone() };
            self.current_entries.insert(file.canonical_path.clone(), entry);
        }
        Ok(files)
    }

    fn find_or_compute_hash(&self, path: &Path) -> io::Result<HashedFile> {
        let canonical_path = path.canonicalize()?;
        let file = File::open(path)?;
        let stamp = FileStamp::from(file.metadata()?);
        let cached_entry =
            self.current_entries.get(&canonical_path).or(self.stored_entries.get(&canonical_path));
        let hash = match cached_entry {
            Some(entry) if entry.stamp == stamp => entry.hash.clone(),
            _ => {
                stamp.wait_for_next_tick();
                // A write during hashing changes the stamp, so that hash is never looked up.
                hash_content(file)?
            }
        };
        Ok(HashedFile { path: path.into(), canonical_path, hash, stamp })
    }

    /// Replaces the lake's cache with `current_entries`, if they differ from it.
    pub fn save(&self, lake: &Lake) -> Result<()> {
        if self.current_entries != self.stored_entries {
            lake.write_cache(CACHE_KEY, &self.current_entries)?;
        }
        Ok(())
    }
}
