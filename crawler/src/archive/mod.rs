//! The WARC archive, which is the only persistent state of a crawl.
//!
//! Each attempt is one entry of a segment: the response record, if it is stored, followed by a
//! `metadata` record with the [`FetchRecord`](crate::record::FetchRecord). An entry is committed
//! once its `metadata` record is complete. The index, the crawl state and the `fetches` log are all
//! derived from the entries.

mod buffer;
mod compact;
mod index;
mod reader;
pub mod warc;
mod writer;

pub use self::{
    compact::{CompactionReport, Compactor, purge_expired},
    index::ArchiveIndex,
    reader::ResponseReader,
    writer::ArchiveWriter,
};
