//! Appends entries to the archive during a crawl.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use futures::future::LocalBoxFuture;
use guru_lake::Lake;
use guru_schema::tables::{FETCHES, Fetch, Outcome};

use super::{ArchiveIndex, buffer::SegmentBuffer, warc};
use crate::{
    Result,
    http::{Attempt, AttemptLog, Response},
    record::FetchRecord,
    runtime::run_in_thread_pool,
};

/// Bounds the work that a crash can lose.
const FLUSH_INTERVAL: Duration = Duration::from_secs(2);
/// The buffer size that triggers a flush.
const MAX_BUFFER_BYTES: usize = 8 << 20;
/// The number of queued entries at which the writer applies backpressure to fetching.
const CHANNEL_CAPACITY: usize = 64;

struct EncodedEntry {
    source_name: String,
    record: FetchRecord,
    bytes: Vec<u8>,
}

struct SourceArchive {
    index: ArchiveIndex,
    buffer: SegmentBuffer,
}

/// The handle of a background thread that does the blocking writes.
pub struct ArchiveWriter {
    sender: mpsc::SyncSender<EncodedEntry>,
    thread: JoinHandle<Result<()>>,
    has_failed: Cell<bool>,
}

impl ArchiveWriter {
    /// Starts a writer for the sources of `indexes`.
    pub fn open(lake: Lake, indexes: Vec<ArchiveIndex>) -> Self {
        let (sender, receiver) = mpsc::sync_channel(CHANNEL_CAPACITY);
        let thread = thread::spawn(move || run_writer(&lake, indexes, &receiver));
        Self { sender, thread, has_failed: Cell::new(false) }
    }

    /// Appends an entry, and returns `record` with its `response_id` assigned.
    pub async fn append_entry(
        &self,
        source_name: &str,
        mut record: FetchRecord,
        response: Option<Response>,
    ) -> FetchRecord {
        record.response_id = response.is_some().then(warc::generate_record_id);
        let send_entry = {
            let sender = self.sender.clone();
            let source_name = source_name.to_owned();
            let record = record.clone();
            move || {
                let bytes = warc::encode_entry(&record, response.as_ref());
                sender.send(EncodedEntry { source_name, record, bytes }).is_ok()
            }
        };
        if !run_in_thread_pool(send_entry).await {
            self.has_failed.set(true);
        }
        record
    }

    /// Whether a write has failed, so that further entries would be lost. [`Self::close`] returns
    /// the error.
    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// Flushes the buffers, and appends the run's attempts to `fetches`.
    pub fn close(self) -> Result<()> {
        drop(self.sender);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl AttemptLog for ArchiveWriter {
    fn log_attempt<'a>(&'a self, site_name: &'a str, attempt: Attempt) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            self.append_entry(site_name, attempt.record, attempt.response).await;
        })
    }
}

fn run_writer(
    lake: &Lake,
    indexes: Vec<ArchiveIndex>,
    receiver: &mpsc::Receiver<EncodedEntry>,
) -> Result<()> {
    let mut archives = BTreeMap::new();
    for index in indexes {
        let buffer = SegmentBuffer::default();
        archives.insert(index.source_name.clone(), SourceArchive { index, buffer });
    }

    let mut flush_deadline = Instant::now() + FLUSH_INTERVAL;
    let mut is_closed = false;
    while !is_closed {
        let mut must_flush = false;
        match receiver.recv_timeout(flush_deadline.saturating_duration_since(Instant::now())) {
            Ok(entry) => {
                let archive = archives.get_mut(&entry.source_name).expect("a registered source");
                // A host backoff must survive a crash.
                must_flush = entry.record.backoff.is_some();
                archive.buffer.push(entry.record, &entry.bytes);
                must_flush |= archive.buffer.byte_count() >= MAX_BUFFER_BYTES;
            }
            Err(error) => is_closed = error == RecvTimeoutError::Disconnected,
        }
        if must_flush || is_closed || Instant::now() >= flush_deadline {
            flush_deadline = Instant::now() + FLUSH_INTERVAL;
            for SourceArchive { index, buffer } in archives.values_mut() {
                buffer.flush(lake, index, false)?;
            }
        }
    }

    for SourceArchive { index, .. } in archives.values_mut() {
        let mut rows = index.take_unlogged_rows();
        if !rows.is_empty() {
            log_outcome_counts(&index.source_name, &rows);
            lake.append_log(FETCHES, &mut rows)?;
            index.save_cache(lake)?;
        }
    }
    Ok(())
}

/// Logs the outcome counts of the `rows` that have an item, as a warning if none succeeded.
fn log_outcome_counts(source_name: &str, rows: &[Fetch]) {
    const SUCCESS_OUTCOMES: [Outcome; 4] =
        [Outcome::Fetched, Outcome::Unchanged, Outcome::Outdated, Outcome::Missing];

    let mut counts = BTreeMap::<Outcome, usize>::new();
    for row in rows.iter().filter(|row| row.item_id.is_some()) {
        *counts.entry(row.outcome).or_default() += 1;
    }
    let parts: Vec<_> =
        counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    let summary = parts.join(", ");
    if SUCCESS_OUTCOMES.iter().any(|outcome| counts.contains_key(outcome)) {
        tracing::info!("{source_name}: {summary}");
    } else if !counts.is_empty() {
        tracing::warn!("{source_name}: no request succeeded ({summary}); run `guru doctor`");
    }
}
