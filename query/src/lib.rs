//! Getting data out of a snapshot: views with keys and titles, SQL queries, exports of lists and
//! graphs, pair scores and the table reference.

pub mod catalog;
pub mod duckdb;
pub mod export;
pub mod graphml;
pub mod reference;
pub mod score;
mod spreadsheet;
#[cfg(feature = "sql")]
pub mod sql;
pub mod views;
