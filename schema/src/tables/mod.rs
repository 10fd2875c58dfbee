//! The declarations of all tables in the lake, and of the projections through which some are read.
//!
//! The doc comments of tables and columns are published in `docs/tables.md`. To add a table, declare
//! its row type with [`row!`](crate::row!) and add an entry to its module's `tables!` block.

mod crawl;
mod features;
mod feedback;
mod graphs;
mod incremental_state;
mod inputs;
mod merged;
mod operations;
mod query_indices;
mod ranking;
mod rationales;
#[cfg(test)]
mod tests;

pub use crawl::*;
pub use features::*;
pub use feedback::*;
pub use graphs::*;
pub use incremental_state::*;
pub use inputs::*;
pub use merged::*;
pub use operations::*;
pub use query_indices::*;
pub use ranking::*;
pub use rationales::*;

use crate::{ItemId, ItemKeyed, TableSchema};

/// Rows per row group in a table that is scanned, or read for many items at once.
const SCAN_GROUP_ROWS: usize = 32 * 1024;
/// Rows per row group in a table that serves single-item lookups.
const LOOKUP_GROUP_ROWS: usize = 8 * 1024;
/// Rows per row group in a table with a vector in each row.
const VECTOR_GROUP_ROWS: usize = 1024;
/// Rows per row group in a table with long text in each row.
const TEXT_GROUP_ROWS: usize = 512;

/// The tables of kind [`Log`](crate::TableKind::Log). A snapshot references the rows that each had
/// when it was published.
pub const LOGS: &[TableSchema] = &[
    FETCHES.schema,
    LABELS.schema,
    FEEDBACK.schema,
    SEEN_ITEMS.schema,
    STUDY_ANSWERS.schema,
    RUNS.schema,
];

/// Iterates over the schemas of all tables but those of custom rationales, in data-flow order.
pub fn list_schemas() -> impl Iterator<Item = &'static TableSchema> {
    [
        inputs::SCHEMAS,
        crawl::SCHEMAS,
        merged::SCHEMAS,
        features::SCHEMAS,
        graphs::SCHEMAS,
        ranking::SCHEMAS,
        query_indices::SCHEMAS,
        incremental_state::SCHEMAS,
        feedback::SCHEMAS,
        operations::SCHEMAS,
    ]
    .into_iter()
    .flatten()
}

/// Returns the schema of the table `name`, if there is one.
pub fn find_schema(name: &str) -> Option<TableSchema> {
    list_schemas().find(|schema| schema.name == name).copied().or_else(|| find_custom_schema(name))
}

/// Returns the rows of `item` in `rows`, which must be sorted by item.
pub fn get_item_rows<R: ItemKeyed>(rows: &[R], item: ItemId) -> &[R] {
    let start = rows.partition_point(|row| row.item() < item);
    let count = rows[start..].iter().take_while(|row| row.item() == item).count();
    &rows[start..][..count]
}

macro_rules! impl_item_keyed {
    ($($row:ty),+) => {$(
        impl ItemKeyed for $row {
            #[inline]
            fn item(&self) -> ItemId {
                self.item_id
            }
        }
    )+};
}

impl_item_keyed!(CatalogueRow, RatingValue, Tag, Record, SiteId, GivenFact);
impl_item_keyed!(ItemIdRow, Isbn, ExternalIds, ItemRatings, KeyTokens);
impl_item_keyed!(Title, Synopsis, Awards, FactValue, Popularity);
impl_item_keyed!(Token, Topics, ItemBias, TextFeature, ProvenanceFeature, Factors);
