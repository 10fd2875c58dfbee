//! Compaction: merges small segments, and drops superseded and expired entries.

use std::{collections::HashSet, time::Duration};

use guru_lake::Lake;
use guru_schema::TimestampMicros;
use serde::Serialize;

use super::{
    buffer::SegmentBuffer,
    index::{ArchiveIndex, IndexEntry, SegmentIndex},
};
use crate::{Result, record::FetchRecord};

/// The size of a compacted segment. Segments below half of it are merged.
const TARGET_SEGMENT_BYTES: usize = 64 << 20;

/// The changes that a compaction made, or would make in a dry run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CompactionReport {
    /// The number of segments that were replaced or removed.
    pub segments: usize,
    /// The number of responses dropped because they were superseded or were errors.
    pub superseded: usize,
    /// The number of responses dropped because of a source's storage limit.
    pub expired: usize,
    /// The total size of the dropped entries.
    pub bytes: u64,
    /// The paths of the segments that were replaced or removed.
    #[serde(skip)]
    pub paths: Vec<String>,
}

/// Drops the entries that are older than `storage_limit`.
pub fn purge_expired(lake: &Lake, index: &mut ArchiveIndex, storage_limit: Duration) -> Result<()> {
    let compactor = Compactor {
        now: TimestampMicros::now(),
        storage_limit: Some(storage_limit),
        grace_cutoff: TimestampMicros(0),
        is_live: &|_| true,
        dry_run: false,
    };
    compactor.compact_segments(lake, index, &mut CompactionReport::default())
}

/// The retention rules for one source's archive.
pub struct Compactor<'a> {
    pub now: TimestampMicros,
    pub storage_limit: Option<Duration>,
    /// A segment written after this may belong to a running crawl, and loses only expired entries.
    pub grace_cutoff: TimestampMicros,
    /// Whether an entry is still referenced.
    pub is_live: &'a dyn Fn(&FetchRecord) -> bool,
    pub dry_run: bool,
}

impl Compactor<'_> {
    /// Rewrites the segments of `index` that need it, and adds the changes to `report`.
    pub fn compact_segments(
        &self,
        lake: &Lake,
        index: &mut ArchiveIndex,
        report: &mut CompactionReport,
    ) -> Result<()> {
        let old_segments = self.take_segments_to_rewrite(index);
        let mut buffer = SegmentBuffer::default();
        let mut copied_keys = HashSet::new();
        for old_index in &old_segments {
            report.segments += 1;
            report.paths.push(old_index.segment.path());
            let mut retained_entries = Vec::new();
            for entry in &old_index.entries {
                if self.should_retain(old_index, entry) {
                    retained_entries.push(entry);
                } else {
                    self.report_dropped_entry(entry, report);
                }
            }
            if self.dry_run || retained_entries.is_empty() {
                continue;
            }

            let bytes = lake.read_segment(&old_index.segment, 0..old_index.segment.size)?;
            for IndexEntry { record, range } in retained_entries {
                if copied_keys.insert((record.attempted_at, &record.url)) {
                    buffer.push(record.clone(), &bytes[range.start as usize..range.end as usize]);
                }
            }
            if buffer.byte_count() >= TARGET_SEGMENT_BYTES {
                buffer.flush(lake, index, true)?;
            }
        }
        if self.dry_run || old_segments.is_empty() {
            return Ok(());
        }

        // The copies are durable before any original is removed, so a crash only leaves duplicates.
        buffer.flush(lake, index, true)?;
        for old_index in &old_segments {
            lake.remove_segment(&old_index.segment)?;
        }
        index.save_cache(lake)
    }

    fn take_segments_to_rewrite(&self, index: &mut ArchiveIndex) -> Vec<SegmentIndex> {
        let small_count = index.segments.iter().filter(|segment| self.is_small(segment)).count();
        let needs_rewrite = |segment: &mut SegmentIndex| {
            segment.is_truncated
                || (small_count > 1 && self.is_small(segment))
                || !segment.entries.iter().all(|entry| self.should_retain(segment, entry))
        };
        index.segments.extract_if(.., needs_rewrite).collect()
    }

    fn report_dropped_entry(&self, entry: &IndexEntry, report: &mut CompactionReport) {
        let response_count = usize::from(entry.record.response_id.is_some());
        if self.is_expired(&entry.record) {
            report.expired += response_count;
        } else {
            report.superseded += response_count;
        }
        report.bytes += entry.range.end - entry.range.start;
    }

    fn should_retain(&self, index: &SegmentIndex, entry: &IndexEntry) -> bool {
        !self.is_expired(&entry.record)
            && (!self.is_past_grace_period(index) || (self.is_live)(&entry.record))
    }

    fn is_expired(&self, record: &FetchRecord) -> bool {
        let Some(storage_limit) = self.storage_limit else { return false };
        let fetched_at = record.fetched_at();
        fetched_at.is_in_future() || fetched_at.saturating_add(storage_limit) <= self.now
    }

    fn is_past_grace_period(&self, index: &SegmentIndex) -> bool {
        let written_at = index.segment.written_at();
        written_at < self.grace_cutoff || written_at.is_in_future()
    }

    fn is_small(&self, index: &SegmentIndex) -> bool {
        self.is_past_grace_period(index) && (index.segment.size as usize) < TARGET_SEGMENT_BYTES / 2
    }
}
