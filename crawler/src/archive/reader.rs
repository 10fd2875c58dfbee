//! Reads archived responses by record id.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use guru_lake::{Lake, Segment};
use serde::{Deserialize, Serialize};

use super::index::{ArchiveIndex, IndexEntry, SegmentIndex, read_gzip_member};
use crate::{Error, Result, http::Response};

/// The byte range of each response in a segment, by record id. These are cached apart from the
/// index, which is a hundred times larger.
#[derive(Serialize, Deserialize)]
struct SegmentLocations {
    segment: Segment,
    responses: Vec<(String, Range<u64>)>,
}

fn list_locations(index: &ArchiveIndex) -> Vec<SegmentLocations> {
    let locate_response =
        |entry: &IndexEntry| Some((entry.record.response_id.clone()?, entry.range.clone()));
    let locate_responses = |index: &SegmentIndex| SegmentLocations {
        segment: index.segment.clone(),
        responses: index.entries.iter().filter_map(locate_response).collect(),
    };
    index.segments.iter().map(locate_responses).collect()
}

/// Caches the locations of the responses in `index`, for [`ResponseReader::load`].
pub(super) fn save_locations(lake: &Lake, index: &ArchiveIndex) -> Result<()> {
    Ok(lake.write_cache(&format_cache_name(&index.source_name), &list_locations(index))?)
}

fn format_cache_name(source_name: &str) -> String {
    format!("archive/{source_name}.locations")
}

/// Reads the archived responses of one source.
pub struct ResponseReader<'a> {
    lake: &'a Lake,
    source_name: String,
    segments: Vec<Segment>,
    /// The index in `segments` and the byte range of each response, by record id.
    locations: HashMap<String, (usize, Range<u64>)>,
}

impl<'a> ResponseReader<'a> {
    pub fn new(lake: &'a Lake, index: &ArchiveIndex) -> Self {
        Self::from_locations(lake, &index.source_name, list_locations(index))
    }

    /// Opens a reader without loading the whole [`ArchiveIndex`], if its cache is up to date.
    /// `all_segments` lists the whole archive.
    pub fn load(lake: &'a Lake, source_name: &str, all_segments: &[Segment]) -> Result<Self> {
        let cached_segments: Vec<SegmentLocations> =
            lake.read_cache(&format_cache_name(source_name))?.unwrap_or_default();
        let expected: HashSet<_> =
            all_segments.iter().filter(|segment| segment.source == source_name).collect();
        if expected == cached_segments.iter().map(|cached| &cached.segment).collect() {
            return Ok(Self::from_locations(lake, source_name, cached_segments));
        }
        Ok(Self::new(lake, &ArchiveIndex::load(lake, source_name, all_segments)?))
    }

    fn from_locations(
        lake: &'a Lake,
        source_name: &str,
        segment_locations: Vec<SegmentLocations>,
    ) -> Self {
        let mut segments = Vec::new();
        let mut locations = HashMap::new();
        for SegmentLocations { segment, responses } in segment_locations {
            for (record_id, range) in responses {
                locations.insert(record_id, (segments.len(), range));
            }
            segments.push(segment);
        }
        Self { lake, source_name: source_name.into(), segments, locations }
    }

    pub fn read_response(&self, record_id: &str) -> Result<Response> {
        let Some((segment_index, range)) = self.locations.get(record_id) else {
            let name = self.source_name.clone();
            return Err(Error::MissingRecord { name, record_id: record_id.into() });
        };
        let segment = &self.segments[*segment_index];
        let bytes = self.lake.read_segment(segment, range.clone())?;
        let record = read_gzip_member(&mut &*bytes);
        record.and_then(|record| record.to_response(u64::MAX)).ok_or_else(|| {
            let reason = format!(
                "cannot parse WARC record {record_id}; delete the file to refetch its pages"
            );
            guru_lake::Error::Corrupt { path: segment.path(), reason }.into()
        })
    }
}
