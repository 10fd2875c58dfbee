//! An in-memory segment.

use guru_lake::Lake;

use super::{
    index::{ArchiveIndex, IndexEntry, SegmentIndex},
    warc,
};
use crate::{Result, record::FetchRecord};

/// The entries of a segment that has not been written yet.
#[derive(Default)]
pub struct SegmentBuffer {
    bytes: Vec<u8>,
    entries: Vec<IndexEntry>,
}

impl SegmentBuffer {
    pub fn push(&mut self, record: FetchRecord, encoded_entry: &[u8]) {
        if self.bytes.is_empty() {
            self.bytes = warc::encode_warcinfo();
        }
        let start = self.bytes.len() as u64;
        self.bytes.extend_from_slice(encoded_entry);
        self.entries.push(IndexEntry { record, range: start..self.bytes.len() as u64 });
    }

    pub fn byte_count(&self) -> usize {
        self.bytes.len()
    }

    /// Writes the buffer as a segment unless it is empty, adds it to `index` and clears the buffer.
    /// `is_logged` says whether the entries already have rows in `fetches`.
    pub fn flush(&mut self, lake: &Lake, index: &mut ArchiveIndex, is_logged: bool) -> Result<()> {
        let Self { bytes, entries } = std::mem::take(self);
        if !entries.is_empty() {
            let segment = lake.add_segment(&index.source_name, bytes.into())?;
            index.segments.push(SegmentIndex { segment, entries, is_logged, is_truncated: false });
        }
        Ok(())
    }
}
