//! The table reference, generated from the table schemas.

use guru_schema::{
    TableSchema,
    tables::{self, CUSTOM_RATIONALE_TEMPLATES},
};

use crate::{
    catalog::{Layer, Section, get_listing_order},
    views,
};

const INTRODUCTION: &str = "\
# Tables

<!-- Written by `cargo run -q -- tables --reference > docs/tables.md`. Edit schema/src/tables instead. -->

On a local disk, every table reads as `<lake>/latest/<table>/*.parquet`. [Querying](querying.md) has
worked examples, and covers Delta and S3. `guru tables` lists a snapshot's tables with their row
counts, and `guru tables NAME` describes one.

Each file is sorted by its table's key, but a table's files may overlap, so sort where order matters.
A column holds no nulls unless its type says so. `item_id`, `src`, `dst` and every other item id
can be looked up in `items`, and in the view `item_keys`.
";

/// Renders the reference for every table and view as a Markdown page.
pub fn render_markdown() -> String {
    let mut schemas: Vec<&TableSchema> =
        tables::list_schemas().chain(CUSTOM_RATIONALE_TEMPLATES).collect();
    schemas.sort_by_key(|table| get_listing_order(table.name, table.kind.into()));

    let mut page = INTRODUCTION.to_owned();
    for group in schemas.chunk_by(|a, b| get_section(a) == get_section(b)) {
        let section = get_section(group[0]);
        page += &render_heading(section);
        page += "| Table | What it holds |\n|---|---|\n";
        for TableSchema { name, doc, .. } in group {
            let anchor = name.to_lowercase();
            page += &format!("| [`{name}`](#{anchor}) | {} |\n", escape_table_cell(doc));
        }
        if section == Section::Main {
            page += &render_views();
        }
    }

    page += "\n## Columns\n";
    for table in schemas {
        page += &render_columns(table);
    }
    page
}

fn get_section(table: &TableSchema) -> Section {
    Section::from_table(table.name, table.kind.into())
}

fn render_heading(section: Section) -> String {
    let (heading, description) = section.describe();
    format!("\n## {heading}\n\n{description}\n\n")
}

fn render_views() -> String {
    let mut text = render_heading(Section::Layer(Layer::View));
    text += "| View | What it holds | Columns |\n|---|---|---|\n";
    for view in views::list_default_views() {
        let columns = view.column_names().join(", ");
        text += &format!("| `{}` | {} | `{columns}` |\n", view.name, view.doc);
    }
    text
}

fn render_columns(table: &TableSchema) -> String {
    let TableSchema { name, doc, key, .. } = table;
    let mut section = format!("\n### {name}\n\n{doc} Key: `{}`.\n\n", key.join(", "));
    section += "| Column | Type | Meaning |\n|---|---|---|\n";
    for column in (table.columns)() {
        let type_name = column.type_name();
        let nullability = if column.nullable { " or null" } else { "" };
        let description = escape_table_cell(column.doc);
        section += &format!("| `{}` | `{type_name}`{nullability} | {description} |\n", column.name);
    }
    section
}

fn escape_table_cell(text: &str) -> String {
    text.replace('|', "\\|")
}
