//! DuckDB views that are pinned to one snapshot.

use guru_lake::{Lake, Manifest, Result, TableFiles};

use crate::views::{self, quote_identifier, quote_string};

/// Generates a SQL script that creates a view for each table of `manifest`, and then the [`views`].
pub fn generate_script(lake: &Lake, manifest: &Manifest) -> Result<String> {
    // One transaction, so that concurrent queries never see views of two different snapshots.
    let mut script =
        format!("-- Snapshot {}, published {}.\nBEGIN;\n", manifest.snapshot, manifest.created_at);
    for (name, table) in &manifest.tables {
        script += &generate_table_view(lake, name, table)?;
    }
    for view in views::list_views(manifest)? {
        script += &format!(
            "\n-- {}\nCREATE OR REPLACE VIEW {} AS\n{};\n",
            view.doc,
            view.name,
            view.to_sql()
        );
    }
    Ok(script + "COMMIT;")
}

fn generate_table_view(lake: &Lake, name: &str, table: &TableFiles) -> Result<String> {
    let mut paths = Vec::new();
    for file in &table.files {
        paths.push(quote_path(&lake.resolve_file_location(file)?));
    }
    // With `hive_partitioning`, a `key=value` directory above the lake would become a column.
    Ok(format!(
        "CREATE OR REPLACE VIEW {} AS SELECT * FROM read_parquet([\n  {}\n], hive_partitioning = false);\n",
        quote_identifier(name),
        paths.join(",\n  ")
    ))
}

/// Returns `path` as a SQL string literal, with DuckDB's glob characters escaped.
fn quote_path(path: &str) -> String {
    quote_string(&path.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]"))
}
