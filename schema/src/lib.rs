//! The data model that all guru crates share. This crate does no I/O.
//!
//! - [`tables`] declares each table of the lake once: its row type, key, column constraints,
//!   [`TableKind`] and [`AuditPolicy`]. The Parquet writer and reader, the audits and
//!   `docs/tables.md` are all driven by these declarations.
//! - [`item_schema`] declares the provenance fields of a catalogue's items, and
//!   [`item_schema_config`] resolves it from `pipelines.toml`.
//! - [`ItemId`], [`UserId`], [`Rationale`] and [`TimestampMicros`] are the shared value types.
//! - [`text`], [`wording`], [`control`], [`redact`] and [`random`] hold functions that must give the
//!   same result in every crate.

mod audit_policy;
mod cancellation;
mod change;
mod column;
pub mod control;
mod coverage;
mod duration;
mod ids;
mod item_index;
pub mod item_schema;
pub mod item_schema_config;
pub mod random;
mod rationale;
pub mod redact;
mod row;
mod shard;
mod string_enum;
mod table;
pub mod tables;
pub mod text;
mod timestamp;
pub mod wording;

pub use audit_policy::{AuditPolicy, ForeignKeyTarget, RowCountAudit};
pub use cancellation::{Cancelled, ProgressCallback, ProgressTask};
pub use change::Change;
pub use column::{Column, ColumnConstraint, ColumnType, get_column_array};
pub use coverage::Coverage;
pub use duration::HumanDuration;
pub use ids::{ItemId, UserId};
pub use item_index::ItemIndex;
pub use rationale::{Rationale, RationaleName};
pub use row::{ItemKeyed, Row};
pub use shard::Shard;
pub use table::{Table, TableKind, TableSchema};
pub use timestamp::TimestampMicros;
