//! Inter-process locks. A local lake uses file locks, which are released when the process exits.
//! In an object store the holder renews a lease.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::Path,
};

use crate::{Error, Lake, Location, Result, lease::Lease};

/// What to do if another process holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnContention {
    /// Block until it is released.
    Wait,
    /// Fail with [`Error::Locked`].
    Fail,
}

/// A held lock. Dropping it releases the lock.
#[derive(Debug)]
pub struct LockGuard {
    file: Option<File>,
    _lease: Option<Lease>,
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        if let Some(file) = &self.file
            && let Err(error) = file.unlock()
        {
            tracing::debug!("cannot unlock a lock file before closing it: {error}");
        }
    }
}

impl Lake {
    /// Acquires the run lock, which prevents concurrent runs from crawling the same site. Fails
    /// with [`Error::Locked`] if another process holds it. If a lease is lost, every write through
    /// this lake and its clones fails with [`Error::LeaseLost`] until the guard is dropped.
    pub fn lock_run(&self) -> Result<LockGuard> {
        self.acquire_lock("locks/run", OnContention::Fail)
    }

    /// Waits for the history lock, which serialises changes to the set of referenced files:
    /// commits, tags, log compaction and garbage collection.
    pub(crate) fn lock_history(&self) -> Result<LockGuard> {
        self.acquire_lock("locks/history", OnContention::Wait)
    }

    fn acquire_lock(&self, lock_path: &str, on_contention: OnContention) -> Result<LockGuard> {
        self.check_location()?;
        let Location::Local(root) = self.location() else {
            let lease = Lease::acquire(&self.store, lock_path, on_contention)?;
            return Ok(LockGuard { file: None, _lease: Some(lease) });
        };

        let path = root.join(lock_path);
        let file = open_lock_file(&path).map_err(Error::from_io(&path))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => match on_contention {
                OnContention::Wait => file.lock().map_err(Error::from_io(&path))?,
                OnContention::Fail => return Err(Error::Locked(self.location().to_string())),
            },
            Err(TryLockError::Error(error)) => return Err(Error::from_io(&path)(error)),
        }
        Ok(LockGuard { file: Some(file), _lease: None })
    }
}

/// Opens `path` for locking, without truncating it.
fn open_lock_file(path: &Path) -> io::Result<File> {
    // A lake downloaded from an object store may have a directory of lease claims at `path`.
    if path.is_dir() {
        return File::open(path);
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::options().write(true).create(true).truncate(false).open(path)
}
