//! The fetched parts of a file, in the form that the Parquet reader takes.

use std::{ops::Range, sync::Arc};

use bytes::{Buf, Bytes};
use parquet::{
    errors::{ParquetError, Result as ParquetResult},
    file::reader::{ChunkReader, Length},
};

use crate::{Result, store::Store};

/// Reading a gap of this many bytes costs less than another system call.
const MAX_GAP_LENGTH: u64 = 4096;

/// Some byte ranges of a file, each with its offset, in ascending order.
#[derive(Clone)]
pub(super) struct FileSlices(Arc<[(u64, Bytes)]>);

impl FileSlices {
    /// Fetches `ranges`, which must be in ascending order, from the object at `path`.
    pub(super) fn fetch(store: &Store, path: &str, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        ranges.dedup_by(|range, previous| {
            let is_adjacent = range.start <= previous.end + MAX_GAP_LENGTH;
            if is_adjacent {
                previous.end = range.end;
            }
            is_adjacent
        });
        let slices = store.get_ranges(path, &ranges)?;
        Ok(Self(ranges.iter().map(|range| range.start).zip(slices).collect()))
    }

    /// Returns the bytes from `offset` to the end of its slice.
    fn get_suffix(&self, offset: u64) -> ParquetResult<Bytes> {
        match self.0.get(self.0.partition_point(|(start, _)| *start <= offset).wrapping_sub(1)) {
            Some((start, bytes)) if offset - start <= bytes.len() as u64 => {
                Ok(bytes.slice((offset - start) as usize..))
            }
            _ => Err(ParquetError::EOF(format!("offset {offset} is outside the fetched ranges"))),
        }
    }
}

impl Length for FileSlices {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(start, bytes)| start + bytes.len() as u64)
    }
}

impl ChunkReader for FileSlices {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        Ok(self.get_suffix(start)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.get_suffix(start)?.get_bytes(0, length)
    }
}
