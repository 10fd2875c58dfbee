//! The caller's list of tables, for operations that cover the whole lake.

use guru_schema::TableSchema;

/// The tables and logs that a lake may contain. Garbage collection and verification treat the
/// directory of any other name as foreign.
#[derive(Clone, Debug)]
pub struct TableCatalog {
    pub(crate) table_names: Vec<&'static str>,
    pub(crate) logs: Vec<TableSchema>,
    /// Recognises the names of further tables, which are not known in advance.
    is_dynamic_table: fn(&str) -> bool,
}

impl TableCatalog {
    /// Creates a catalog of `tables`, of which `logs` are the append-only ones.
    pub fn new<'a>(
        tables: impl IntoIterator<Item = &'a TableSchema>,
        logs: &[TableSchema],
    ) -> Self {
        let table_names = tables.into_iter().map(|table| table.name).collect();
        Self { table_names, logs: logs.to_vec(), is_dynamic_table: |_| false }
    }

    /// Adds every table whose name satisfies `is_dynamic_table`.
    pub fn with_dynamic_tables(self, is_dynamic_table: fn(&str) -> bool) -> Self {
        Self { is_dynamic_table, ..self }
    }

    /// Whether `path`, relative to the lake, is outside the directories of unlisted tables and
    /// logs.
    pub(crate) fn covers_path(&self, path: &str) -> bool {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["tables", name, ..] => {
                self.table_names.contains(&name) || (self.is_dynamic_table)(name)
            }
            ["logs", name, ..] => {
                let log_name = name.split_once('.').map_or(name, |(stem, _)| stem);
                self.logs.iter().any(|log| log.name == log_name)
            }
            _ => true,
        }
    }
}
