//! The index of a source's archive. It is cached, and rebuilt from the segments on a cache miss.

use std::{
    collections::{HashMap, HashSet},
    io::{BufReader, Read},
    ops::Range,
};

use flate2::bufread::GzDecoder;
use guru_lake::{Lake, Segment};
use guru_schema::tables::{FETCHES, Fetch};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{reader::save_locations, warc::WarcRecord};
use crate::{Result, record::FetchRecord};

/// The entries of all segments of one source.
pub struct ArchiveIndex {
    pub source_name: String,
    pub(super) segments: Vec<SegmentIndex>,
}

/// The entries of one segment.
#[derive(Serialize, Deserialize)]
pub(super) struct SegmentIndex {
    pub segment: Segment,
    pub entries: Vec<IndexEntry>,
    /// Whether the entries are known to have rows in `fetches`.
    #[serde(rename = "logged")]
    pub is_logged: bool,
    /// Whether the segment ends inside a record. A corrupt record in the middle does not set this.
    #[serde(skip)]
    pub is_truncated: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct IndexEntry {
    #[serde(rename = "visit")]
    pub record: FetchRecord,
    /// The byte range in the segment.
    pub range: Range<u64>,
}

impl ArchiveIndex {
    /// Loads the index of one source, without writing. `all_segments` lists the whole archive.
    pub fn load(lake: &Lake, source_name: &str, all_segments: &[Segment]) -> Result<Self> {
        let cached_indexes: Vec<SegmentIndex> =
            lake.read_cache(&format_cache_name(source_name))?.unwrap_or_default();
        let mut cache: HashMap<_, _> =
            cached_indexes.into_iter().map(|index| (index.segment.clone(), index)).collect();
        let cache_lookups: Vec<_> = all_segments
            .iter()
            .filter(|segment| segment.source == source_name)
            .map(|segment| (segment, cache.remove(segment)))
            .collect();
        let segments = cache_lookups
            .into_par_iter()
            .map(|(segment, cached_index)| match cached_index {
                Some(index) => Ok(index),
                None => scan_segment(lake, segment),
            })
            .collect::<Result<_>>()?;
        Ok(Self { source_name: source_name.into(), segments })
    }

    /// Loads the index and recovers from a crash: logs the pending attempts, and repairs truncated
    /// segments.
    pub fn load_and_recover(
        lake: &Lake,
        source_name: &str,
        all_segments: &[Segment],
    ) -> Result<Self> {
        let mut index = Self::load(lake, source_name, all_segments)?;
        if index.log_pending_fetches(lake)? {
            index.repair_truncated_segments(lake)?;
            index.save_cache(lake)?;
        }
        Ok(index)
    }

    /// Appends to `fetches` the attempts that it lacks. Returns whether any segment was unlogged.
    pub fn log_pending_fetches(&mut self, lake: &Lake) -> Result<bool> {
        if self.segments.iter().all(|index| index.is_logged) {
            return Ok(false);
        }
        // A run may have crashed between appending the rows and saving the index.
        let logged_times: HashSet<_> = lake
            .read_log(FETCHES)?
            .into_iter()
            .filter(|row| row.source == self.source_name)
            .map(|row| row.fetched_at)
            .collect();
        let mut rows = self.take_unlogged_rows();
        rows.retain(|row| !logged_times.contains(&row.fetched_at));
        lake.append_log(FETCHES, &mut rows)?;
        Ok(true)
    }

    /// Replaces each truncated segment with its complete entries, so that other tools can read it.
    fn repair_truncated_segments(&mut self, lake: &Lake) -> Result<()> {
        for index in self.segments.iter_mut().filter(|index| index.is_truncated) {
            let truncated_segment = index.segment.clone();
            if let Some(last_entry) = index.entries.last() {
                let bytes = lake.read_segment(&truncated_segment, 0..last_entry.range.end)?;
                index.segment = lake.add_segment(&self.source_name, bytes)?;
            }
            lake.remove_segment(&truncated_segment)?;
        }
        self.segments.retain(|index| !index.entries.is_empty());
        Ok(())
    }

    /// Marks every segment as logged, and returns the `fetches` rows of those that were not.
    pub(super) fn take_unlogged_rows(&mut self) -> Vec<Fetch> {
        let mut rows = Vec::new();
        for index in self.segments.iter_mut().filter(|index| !index.is_logged) {
            index.is_logged = true;
            for entry in &index.entries {
                rows.extend(entry.record.to_log_rows(&self.source_name));
            }
        }
        rows
    }

    pub(super) fn save_cache(&self, lake: &Lake) -> Result<()> {
        lake.write_cache(&format_cache_name(&self.source_name), &self.segments)?;
        save_locations(lake, self)
    }

    /// Returns all records in ascending order of `attempted_at`.
    pub fn list_records(&self) -> Vec<&FetchRecord> {
        let entries = self.segments.iter().flat_map(|index| &index.entries);
        let mut records: Vec<_> = entries.map(|entry| &entry.record).collect();
        records.sort_by_key(|record| record.attempted_at);
        // An interrupted compaction leaves some entries in two segments.
        records.dedup_by_key(|record| (record.attempted_at, &record.url));
        records
    }
}

fn format_cache_name(source_name: &str) -> String {
    format!("archive/{source_name}")
}

/// Indexes a segment up to its first truncated or corrupt record.
fn scan_segment(lake: &Lake, segment: &Segment) -> Result<SegmentIndex> {
    let bytes = lake.read_segment(segment, 0..segment.size)?;
    let mut remainder = &*bytes;
    let mut start = 0;
    let mut entries = Vec::new();
    let mut is_truncated = remainder.is_empty();
    while !remainder.is_empty() {
        let Some(warc_record) = read_gzip_member(&mut remainder) else {
            tracing::warn!(
                "{} is truncated or corrupt after byte {start}; the lost pages will be refetched",
                segment.path()
            );
            is_truncated = remainder.is_empty();
            break;
        };
        if matches!(warc_record.get_field("WARC-Type"), Some("warcinfo" | "metadata")) {
            let end = (bytes.len() - remainder.len()) as u64;
            if let Ok(record) = serde_json::from_slice(&warc_record.block) {
                entries.push(IndexEntry { record, range: start..end });
            }
            start = end;
        }
    }
    Ok(SegmentIndex { segment: segment.clone(), entries, is_logged: false, is_truncated })
}

/// Reads the record in the next gzip member. Returns `None` if it is truncated or fails its CRC.
pub(super) fn read_gzip_member(input: &mut &[u8]) -> Option<WarcRecord> {
    let mut member = BufReader::new(GzDecoder::new(input));
    let record = WarcRecord::read(&mut member, u64::MAX).ok()?;
    member.read_to_end(&mut Vec::new()).ok()?;
    record
}
