//! How much of the catalogue each source covers.

use anyhow::Result;
use guru_lake::Snapshot;
use guru_schema::{
    Coverage,
    tables::{CATALOGUE, RECORDS},
};
use serde::Serialize;

/// The coverage of one snapshot's catalogue.
#[derive(Serialize)]
pub struct CoverageReport {
    /// The row count of `catalogue`.
    #[serde(rename = "films")]
    pub item_count: usize,
    /// One entry for each source, followed by their union, named `any`.
    pub sources: Vec<Coverage>,
}

/// Counts the items for which each source has a record, and a value for each field.
pub fn compute_coverage(snapshot: &Snapshot) -> Result<CoverageReport> {
    let item_count = snapshot.read(CATALOGUE)?.len();
    let records = snapshot.read(RECORDS)?;
    let mut sources = Coverage::count_by_source(&records);
    sources.push(Coverage::from_records("any", &records));
    Ok(CoverageReport { item_count, sources })
}
