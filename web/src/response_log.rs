//! An in-memory index of one of the lake's logs of labels or ratings.
//!
//! Every query first lists the log and reads the files that are new, so servers that share a lake
//! have one state.

use std::{
    array,
    collections::{BTreeMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError, RwLock},
    time::{Duration, Instant},
};

use guru_lake::{Error, Lake, Result};
use guru_recommend::responses::{LatestRows, Response};
use guru_schema::{Row, Table};

/// The number of locks over which respondents are spread, so that few wait for another's write.
const WRITE_LOCK_COUNT: usize = 64;

pub struct ResponseLog<R: Response> {
    lake: Lake,
    table: Table<R>,
    rows: RwLock<LatestRows<R>>,
    last_refresh: Mutex<Refresh>,
    write_locks: [Mutex<()>; WRITE_LOCK_COUNT],
}

/// One successful listing of the log.
#[derive(Default)]
struct Refresh {
    started_at: Option<Instant>,
    /// The files whose rows are in the index.
    paths: HashSet<String>,
}

impl<R: Row + Response + Clone> ResponseLog<R> {
    /// Creates an empty index of `table`, which the first query fills.
    pub fn new(lake: Lake, table: Table<R>) -> Self {
        Self {
            lake,
            table,
            rows: RwLock::default(),
            last_refresh: Mutex::default(),
            write_locks: array::from_fn(|_| Mutex::default()),
        }
    }

    /// Calls `select` on the rows, including all that any server has appended before this call.
    pub fn query<T>(&self, select: impl FnOnce(&LatestRows<R>) -> T) -> Result<T> {
        self.refresh()?;
        Ok(self.query_cached(select))
    }

    /// Calls `select` on the rows as of the last refresh. It does no I/O.
    pub fn query_cached<T>(&self, select: impl FnOnce(&LatestRows<R>) -> T) -> T {
        select(&self.rows.read().expect("the lock is not poisoned"))
    }

    /// Serializes the writes of one respondent. Without it, both requests of a double click would
    /// find no stored row, and each append one.
    pub fn lock_respondent(&self, respondent_hash: u64) -> MutexGuard<'_, ()> {
        let lock = &self.write_locks[respondent_hash as usize % WRITE_LOCK_COUNT];
        lock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Appends `rows` to the log and the index. They are durable when this returns.
    pub fn append(&self, rows: &mut [R]) -> Result<()> {
        self.lake.append_log(self.table, rows)?;
        self.rows.write().expect("the lock is not poisoned").extend(rows.iter().cloned());
        Ok(())
    }

    /// Brings the index up to date with the log. Concurrent calls share one listing.
    pub fn refresh(&self) -> Result<()> {
        self.refresh_if_older_than(Duration::ZERO)
    }

    /// Like [`Self::refresh`], unless a refresh began less than `max_age` before this call.
    pub fn refresh_if_older_than(&self, max_age: Duration) -> Result<()> {
        let requested_at = Instant::now();
        let mut last_refresh = self.last_refresh.lock().unwrap_or_else(PoisonError::into_inner);
        if last_refresh.started_at.is_none_or(|started_at| started_at + max_age <= requested_at) {
            *last_refresh = match self.read_new_files(&last_refresh.paths) {
                // A file was compacted and garbage-collected after the listing.
                Err(Error::MissingFile(_)) => self.read_new_files(&last_refresh.paths)?,
                result => result?,
            };
        }
        Ok(())
    }

    fn read_new_files(&self, known_paths: &HashSet<String>) -> Result<Refresh> {
        let started_at = Some(Instant::now());
        let mut table_files = self.lake.list_log_files(&self.table.schema)?;
        let paths: HashSet<String> =
            table_files.files.iter().map(|file| file.path.clone()).collect();
        // A compaction or an erasure replaces files, and the latter also removes rows.
        let is_rewritten = !known_paths.is_subset(&paths);
        table_files.files.retain(|file| is_rewritten || !known_paths.contains(&file.path));

        let reader = self.lake.reader(BTreeMap::from([(self.table.name().into(), table_files)]));
        let new_rows = reader.read_unordered(self.table)?;
        let mut rows = self.rows.write().expect("the lock is not poisoned");
        if is_rewritten {
            *rows = LatestRows::default();
        }
        rows.extend(new_rows);
        Ok(Refresh { started_at, paths })
    }
}
