//! The Delta logs, through which stock engines read `tables/<table>` as a Delta table.
//!
//! A log is a pure function of the retained manifests: version N is snapshot N. It is written after
//! the commit, so a crash leaves it behind, and the next sync completes it.
//!
//! Protocol: <https://github.com/delta-io/delta/blob/master/PROTOCOL.md>

mod actions;
mod checkpoint;
mod files;
mod sync;
mod verify;
