//! Describing a snapshot's tables and views, in the groups of [`Section`].

use guru_lake::{Manifest, Result, TableFiles};
use guru_schema::{
    TableKind,
    tables::{self, *},
};
use serde::Serialize;

use crate::views::{self, View};

/// The tables that most analyses need, in the order in which they are listed.
const MAIN_TABLES: [&str; 12] = [
    ITEMS.name(),
    KEYS.name(),
    PROVENANCE.name(),
    SYNOPSES.name(),
    RATINGS.name(),
    ITEM_BIASES.name(),
    SIMILAR.name(),
    FAMILIES.name(),
    FAMILY_MEMBERS.name(),
    EDGES_TEXT.name(),
    EDGES_PROVENANCE.name(),
    EDGES_RATINGS.name(),
];

/// How far along the pipeline a table is. The order is that of listings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layer {
    /// A query over tables.
    View,
    /// [`TableKind::SourceData`].
    Source,
    /// [`TableKind::Derived`].
    Derived,
    /// [`TableKind::Log`].
    Log,
    /// [`TableKind::Staging`].
    Staging,
    /// [`TableKind::IncrementalState`].
    State,
    /// A table that only another version of guru declares.
    Unknown,
}

impl From<TableKind> for Layer {
    fn from(kind: TableKind) -> Self {
        match kind {
            TableKind::SourceData => Self::Source,
            TableKind::Derived => Self::Derived,
            TableKind::Log => Self::Log,
            TableKind::Staging => Self::Staging,
            TableKind::IncrementalState => Self::State,
        }
    }
}

/// A group in a listing: the main tables, and then the other tables of each layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// The tables that most analyses need.
    Main,
    /// The other tables of one layer.
    Layer(Layer),
}

impl Section {
    pub(crate) fn from_table(name: &str, layer: Layer) -> Self {
        if MAIN_TABLES.contains(&name) { Self::Main } else { Self::Layer(layer) }
    }

    /// The section's heading, and a sentence about its tables.
    pub fn describe(self) -> (&'static str, &'static str) {
        let Self::Layer(layer) = self else {
            return ("Main tables", "The tables that most analyses need, from any layer.");
        };
        match layer {
            Layer::View => {
                ("Views", "`guru sql` has these, and `guru views` gives them to DuckDB.")
            }
            Layer::Source => {
                ("Source layer", "Cleaned data, which the method's settings do not affect.")
            }
            Layer::Derived => {
                ("Derived layer", "Features, models and reports, computed from other tables.")
            }
            Layer::Log => ("Log layer", "Append-only records, which outlive snapshots."),
            Layer::Staging => {
                ("Staging layer", "What the input files and the crawl gave, before the merge.")
            }
            Layer::State => {
                ("State layer", "What one build passes to the next. It is not meant for analysis.")
            }
            Layer::Unknown => ("Other tables", "Tables that another version of guru wrote."),
        }
    }
}

/// The sort key of listings. Tables with equal keys keep their order.
pub(crate) fn get_listing_order(name: &str, layer: Layer) -> (Section, Option<usize>) {
    (Section::from_table(name, layer), MAIN_TABLES.iter().position(|&main| main == name))
}

/// A table or a view.
#[derive(Debug, Serialize)]
pub struct TableInfo {
    /// Its name in SQL.
    pub name: String,
    /// Its layer.
    pub layer: Layer,
    /// Its description.
    pub doc: &'static str,
    /// `None` for a view.
    #[serde(rename = "rows")]
    pub row_count: Option<u64>,
    /// The total size of its files. `None` for a view.
    #[serde(rename = "bytes")]
    pub size_bytes: Option<u64>,
    /// The columns of its unique key.
    pub key: &'static [&'static str],
    /// Its columns, in order.
    pub columns: Vec<ColumnInfo>,
}

impl TableInfo {
    /// The group in which it is listed.
    pub fn section(&self) -> Section {
        Section::from_table(&self.name, self.layer)
    }
}

/// A column of a table or a view.
#[derive(Debug, Serialize)]
pub struct ColumnInfo {
    /// The column's name.
    pub name: String,
    /// `None` in a view.
    #[serde(rename = "type")]
    pub data_type: Option<String>,
    /// `None` in a view, and for a column that this version of guru does not declare.
    pub doc: Option<&'static str>,
}

/// Describes the tables and views of `manifest`, sorted by section.
pub fn describe_tables(manifest: &Manifest) -> Result<Vec<TableInfo>> {
    let mut tables: Vec<TableInfo> =
        manifest.tables.iter().map(|(name, table)| describe_table(name, table)).collect();
    tables.extend(views::list_views(manifest)?.iter().map(describe_view));
    tables.sort_by_key(|table| get_listing_order(&table.name, table.layer));
    Ok(tables)
}

/// The columns come from the manifest, since another version of guru may have written it. This
/// version's schema adds only the documentation, the layer and the key.
fn describe_table(name: &str, table: &TableFiles) -> TableInfo {
    let schema = tables::find_schema(name);
    let schema_columns = schema.map_or_default(|schema| (schema.columns)());
    let columns = table.columns.iter().map(|(name, data_type)| ColumnInfo {
        name: name.clone(),
        data_type: Some(data_type.clone()),
        doc: schema_columns.iter().find(|column| column.name == name).map(|column| column.doc),
    });
    TableInfo {
        name: name.into(),
        layer: schema.map_or(Layer::Unknown, |schema| schema.kind.into()),
        doc: schema.map_or("", |schema| schema.doc),
        row_count: Some(table.row_count),
        size_bytes: Some(table.files.iter().map(|file| file.size).sum()),
        key: schema.map_or(&[], |schema| schema.key),
        columns: columns.collect(),
    }
}

fn describe_view(view: &View) -> TableInfo {
    let create_column = |name: &str| ColumnInfo { name: name.into(), data_type: None, doc: None };
    TableInfo {
        name: view.name.into(),
        layer: Layer::View,
        doc: view.doc,
        row_count: None,
        size_bytes: None,
        key: &[],
        columns: view.column_names().into_iter().map(create_column).collect(),
    }
}
