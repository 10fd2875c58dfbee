//! The storage layer: tables as immutable Parquet files, published as numbered snapshots on a local
//! disk or an object store. It knows no particular table: callers pass schemas, logs and retention
//! rules.
//!
//! ```text
//! manifests/00000003.json   lists every file of snapshot 3; creating it is the commit
//! tables/<table>/           content-addressed Parquet files, shared between snapshots
//!   _delta_log/             the table's Delta log, derived from the manifests
//! tags/<name>.json          a name for a snapshot, which exempts it from garbage collection
//! logs/<table>/             append-only Parquet files, which outlive snapshots
//! archive/<source>/         raw HTTP responses, as WARC segments
//! erasures/keys.json        a salted hash of each erased key
//! cache/                    values that can be recomputed, and stage checkpoints
//! locks/                    the run lock and the history lock
//! snapshots/3/<table>/      local lakes only: symlinks to that snapshot's files
//! latest                    local lakes only: a symlink to the newest of those directories
//! ```
//!
//! Functions that are generic over a row type are compiled once per type in every calling crate.
//! They therefore only convert and compare rows. I/O, encoding and scheduling are in non-generic
//! functions, which call back through `dyn` once per file or row group.

mod archive;
mod cache;
mod catalog;
mod changes;
mod checkpoint;
mod commit;
mod constraints;
mod decode;
mod delta;
mod derived;
mod encode;
mod erased_keys;
mod erasure;
mod error;
mod files;
mod filter;
mod gc;
mod lake;
mod layout;
mod lease;
mod location;
mod location_check;
mod lock;
mod log_compaction;
mod log_duplicates;
mod logs;
mod manifest;
mod manifest_settings;
mod merge;
mod object_url;
mod owner;
mod parallel;
mod reader;
mod remove_ids;
mod replace;
mod replace_all;
mod rollback;
mod sort;
mod splice;
mod store;
mod sweep;
mod symlinks;
mod table_files;
mod table_writer;
mod tags;
mod term_counts;
#[cfg(test)]
mod tests;
mod upsert;
mod verify;
mod write;
mod writer_properties;

pub use archive::Segment;
pub use catalog::TableCatalog;
pub use commit::CommitOutcome;
pub use constraints::{Constraint, Violations};
pub use erased_keys::ErasedKeys;
pub use error::{Error, Result, StorageErrorKind};
pub use gc::{GcReport, RetentionPolicy, StorageLimitCheck};
pub use lake::{Lake, Snapshot};
pub use location::Location;
pub use lock::LockGuard;
pub use manifest::{FORMAT, Manifest, StageRecord, generate_id};
pub use merge::{ExternalSorter, MergedRows};
pub use object_url::{ObjectUrl, Provider};
pub use reader::Reader;
pub use remove_ids::IdPredicate;
pub use table_files::{DataFile, TableFiles};
pub use table_writer::TableWriter;
pub use term_counts::{TermColumns, TermCounts};
pub use upsert::IdPair;
pub use verify::VerifyReport;
