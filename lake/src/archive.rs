//! The raw archive: a directory of immutable WARC segments for each source.

use std::ops::Range;

use bytes::Bytes;
use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};

use crate::{
    Lake, Result,
    layout::{FileKind, classify_path},
    store::ObjectInfo,
};

const ARCHIVE_PREFIX: &str = "archive";
const SEGMENT_SUFFIX: &str = ".warc.gz";

/// One file of the raw archive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Segment {
    /// The source whose responses it contains.
    pub source: String,
    /// `<timestamp>-<hash prefix>`, so that names sort by write time.
    pub name: String,
    /// The file size in bytes.
    #[serde(rename = "bytes")]
    pub size: u64,
}

impl Segment {
    /// The path relative to the lake.
    pub fn path(&self) -> String {
        format!("{ARCHIVE_PREFIX}/{}/{}{SEGMENT_SUFFIX}", self.source, self.name)
    }

    /// The write time in `name`.
    pub fn written_at(&self) -> TimestampMicros {
        let timestamp = self.name.split('-').next().unwrap_or_default();
        TimestampMicros(timestamp.parse().unwrap_or(0))
    }

    /// Returns `None` if `object` is a foreign file.
    fn from_object(object: &ObjectInfo) -> Option<Self> {
        if classify_path(object.path()) != Some(FileKind::Segment) {
            return None;
        }
        let mut components = object.path().split('/').skip(1);
        let source = components.next()?;
        let name = components.next()?.strip_suffix(SEGMENT_SUFFIX)?;
        Some(Self { source: source.into(), name: name.into(), size: object.size })
    }
}

impl Lake {
    /// Lists every segment of the archive, ordered by source and then by write time.
    pub fn list_segments(&self) -> Result<Vec<Segment>> {
        let objects = self.store.list(ARCHIVE_PREFIX)?;
        Ok(objects.iter().filter_map(Segment::from_object).collect())
    }

    /// Writes `warc` atomically as a new segment of `source`. It is durable when this returns.
    pub fn add_segment(&self, source: &str, warc: Bytes) -> Result<Segment> {
        let timestamp = TimestampMicros::now().0;
        let name = format!("{timestamp:017}-{}", &blake3::hash(&warc).to_hex()[..12]);
        let segment = Segment { source: source.into(), name, size: warc.len() as u64 };
        self.store.put(&segment.path(), warc)?;
        Ok(segment)
    }

    /// Reads the byte `range` of `segment`.
    pub fn read_segment(&self, segment: &Segment, range: Range<u64>) -> Result<Bytes> {
        self.store.get_range(&segment.path(), range)
    }

    /// Deletes `segment`.
    pub fn remove_segment(&self, segment: &Segment) -> Result<()> {
        self.store.delete([segment.path()])
    }
}
