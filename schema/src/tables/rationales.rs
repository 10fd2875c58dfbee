//! The tables that exist once per rationale.

use super::{
    EDGES_PROVENANCE, EDGES_RATINGS, EDGES_TEXT, Edge, Factors, NEIGHBOURHOODS_PROVENANCE,
    NEIGHBOURHOODS_RATINGS, NEIGHBOURHOODS_TEXT, Neighbourhood, VECTOR_GROUP_ROWS,
};
use crate::{AuditPolicy, Rationale, RationaleName, Table, TableKind, TableSchema};

const VECTORS: Table<Factors> = Table::new(
    "vectors_NAME",
    VECTOR_GROUP_ROWS,
    "Each item's vector in `rationales.NAME.vectors`, scaled to a norm of 1.",
)
.with_kind(TableKind::SourceData, AuditPolicy::from_kind(TableKind::SourceData));
const EDGES: Table<Edge> = EDGES_TEXT
    .with_name("edges_NAME")
    .with_doc("Pairs of items with similar vectors in `rationales.NAME.vectors`.");
const NEIGHBOURHOODS: Table<Neighbourhood> =
    NEIGHBOURHOODS_TEXT.with_name("neighbourhoods_NAME").with_doc(
        "In incremental mode, each item's thresholds for a neighbour in the graph of `rationales.NAME`.",
    );

/// The tables of every custom rationale, with `NAME` in place of the rationale's name.
pub const CUSTOM_RATIONALE_TEMPLATES: &[TableSchema] =
    &[VECTORS.schema, EDGES.schema, NEIGHBOURHOODS.schema];

/// The table of the custom rationale `name` that holds its vectors.
pub fn vectors_table(name: RationaleName) -> Table<Factors> {
    VECTORS.with_name(format_table_name(&VECTORS.schema, name))
}

/// The edge table of `rationale`.
pub fn edges_table(rationale: Rationale) -> Table<Edge> {
    match rationale {
        Rationale::Text => EDGES_TEXT,
        Rationale::Provenance => EDGES_PROVENANCE,
        Rationale::Ratings => EDGES_RATINGS,
        Rationale::Custom(name) => EDGES.with_name(format_table_name(&EDGES.schema, name)),
    }
}

/// The neighbourhood table of `rationale`. It is empty if the graph is not pruned.
pub fn neighbourhoods_table(rationale: Rationale) -> Table<Neighbourhood> {
    match rationale {
        Rationale::Text => NEIGHBOURHOODS_TEXT,
        Rationale::Provenance => NEIGHBOURHOODS_PROVENANCE,
        Rationale::Ratings => NEIGHBOURHOODS_RATINGS,
        Rationale::Custom(name) => {
            NEIGHBOURHOODS.with_name(format_table_name(&NEIGHBOURHOODS.schema, name))
        }
    }
}

/// Lists the built-in rationales, then each custom one whose vectors are among `table_names`.
pub fn list_rationales<'a>(table_names: impl IntoIterator<Item = &'a str>) -> Vec<Rationale> {
    let custom_names =
        table_names.into_iter().filter_map(|name| parse_table_name(&VECTORS.schema, name));
    Rationale::ALL.into_iter().chain(custom_names.map(Rationale::Custom)).collect()
}

/// Returns the schema of `table_name` if that is a table of a custom rationale.
pub(super) fn find_custom_schema(table_name: &str) -> Option<TableSchema> {
    CUSTOM_RATIONALE_TEMPLATES.iter().find_map(|template| {
        let mut schema = *template;
        schema.name = format_table_name(template, parse_table_name(template, table_name)?);
        Some(schema)
    })
}

fn format_table_name(template: &TableSchema, name: RationaleName) -> &'static str {
    name.format_table_name(get_prefix(template))
}

fn parse_table_name(template: &TableSchema, table_name: &str) -> Option<RationaleName> {
    match table_name.strip_prefix(get_prefix(template))?.parse() {
        Ok(Rationale::Custom(name)) => Some(name),
        _ => None,
    }
}

fn get_prefix(template: &TableSchema) -> &'static str {
    template.name.trim_end_matches("NAME")
}
