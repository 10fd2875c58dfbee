//! The current snapshot, and a bounded cache of the previous ones that requests still name.

use std::sync::{Arc, RwLock};

use guru_lake::Lake;
use guru_recommend::Recommender;
use quick_cache::sync::Cache;

use crate::{
    http_error::{HttpError, Result},
    snapshot::LoadedSnapshot,
};

/// The number of previous snapshots kept in memory. An evicted one is loaded again on demand.
const MAX_PREVIOUS_SNAPSHOTS: usize = 4;

pub struct SnapshotCache {
    lake: Lake,
    current: RwLock<Arc<LoadedSnapshot>>,
    previous_by_number: Cache<u64, Arc<LoadedSnapshot>>,
}

impl SnapshotCache {
    /// Loads the latest snapshot of `lake`.
    pub fn new(lake: Lake) -> guru_lake::Result<Self> {
        let current = LoadedSnapshot::new(Recommender::open(lake.latest()?)?.preload()?)?;
        Ok(Self {
            lake,
            current: RwLock::new(Arc::new(current)),
            previous_by_number: Cache::new(MAX_PREVIOUS_SNAPSHOTS),
        })
    }

    /// Returns the latest snapshot that has been loaded.
    pub fn current(&self) -> Arc<LoadedSnapshot> {
        self.current.read().expect("the lock is not poisoned").clone()
    }

    /// Returns snapshot `number`, or the current snapshot if `number` is `None`.
    pub fn get_or_load(&self, number: Option<u64>) -> Result<Arc<LoadedSnapshot>> {
        let Some(number) = number else { return Ok(self.current()) };
        self.try_load(number)?.ok_or_else(|| HttpError::snapshot_gone(number))
    }

    /// Like [`Self::get_or_load`], but returns the current snapshot if `number` has been deleted.
    pub fn get_or_current(&self, number: Option<u64>) -> Result<Arc<LoadedSnapshot>> {
        let Some(number) = number else { return Ok(self.current()) };
        Ok(self.try_load(number)?.unwrap_or_else(|| self.current()))
    }

    /// Returns `None` if the lake has no snapshot `number`. Concurrent requests for an uncached
    /// snapshot share one load.
    fn try_load(&self, number: u64) -> Result<Option<Arc<LoadedSnapshot>>> {
        let current = self.current();
        if number == current.number() {
            return Ok(Some(current));
        }

        // Checked on every request, because garbage collection may delete a cached snapshot.
        if !self.lake.list_snapshot_numbers()?.contains(&number) {
            return Ok(None);
        }
        let load_snapshot = || -> Result<_> {
            let recommender = Recommender::open(self.lake.open_snapshot(number)?)?;
            Ok(Arc::new(LoadedSnapshot::new(recommender)?))
        };
        self.previous_by_number.get_or_insert_with(&number, load_snapshot).map(Some)
    }

    /// Makes the lake's latest snapshot current.
    pub fn reload_current(&self) -> guru_lake::Result<()> {
        let latest = self.lake.latest()?;
        // A recreated lake restarts its snapshot numbers at 1, so compare `run_id` instead.
        if latest.manifest.run_id == self.current().manifest().run_id {
            return Ok(());
        }

        let snapshot = Arc::new(LoadedSnapshot::new(Recommender::open(latest)?.preload()?)?);
        tracing::info!("now serving snapshot {}", snapshot.number());
        let mut current = self.current.write().expect("the lock is not poisoned");
        let replaced_snapshot = std::mem::replace(&mut *current, snapshot);
        // Deallocating a snapshot is slow, so release the lock first.
        drop(current);
        drop(replaced_snapshot);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{path::Path, sync::Barrier, thread};

    use guru_lake::Location;

    use super::*;

    #[test]
    fn concurrent_requests_load_previous_snapshot_once() {
        const REQUEST_COUNT: usize = 16;
        let crate_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
        let location = Location::parse("../tests/lakes/format-1/lake", crate_directory).unwrap();
        let cache = SnapshotCache::new(Lake::open(location).unwrap()).unwrap();
        assert_eq!(cache.current().number(), 2);

        let barrier = Barrier::new(REQUEST_COUNT);
        let request_snapshot = || {
            barrier.wait();
            cache.get_or_load(Some(1)).unwrap()
        };
        let snapshots: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> =
                (0..REQUEST_COUNT).map(|_| scope.spawn(request_snapshot)).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });

        // Each load allocates its own `Arc`, so pointer equality means that there was one load.
        assert_eq!(snapshots[0].number(), 1);
        assert!(snapshots.iter().all(|snapshot| Arc::ptr_eq(snapshot, &snapshots[0])));
    }
}
