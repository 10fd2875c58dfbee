//! Views that join item ids to keys and titles. Each is defined once, in SQL that DuckDB and polars
//! both accept. New columns go last, so that a reader of `SELECT *` keeps its column positions.

use guru_lake::{Manifest, Result};
use guru_schema::{
    Rationale,
    item_schema::{ItemSchema, TermKind},
    tables::{self, FACTS, FAMILIES, UNAVAILABLE},
};

/// A named query over a snapshot's tables.
#[derive(Debug)]
pub struct View {
    /// The view's name, which differs from every table's.
    pub name: &'static str,
    /// A one-sentence description.
    pub doc: &'static str,
    /// The names of the tables, and of the earlier views, that the query reads.
    pub inputs: Vec<&'static str>,
    /// The name and the expression of each result column.
    columns: Vec<(String, String)>,
    /// The query from its `FROM` keyword on.
    from_clause: String,
}

impl View {
    /// Each of `columns` is `alias.name`, or `expression AS name`.
    fn new(name: &'static str, doc: &'static str, columns: &[&str]) -> Self {
        let split_column = |&column: &&str| {
            let (expression, name) = column
                .rsplit_once(" AS ")
                .unwrap_or_else(|| (column, column.rsplit('.').next().unwrap_or(column)));
            (name.to_owned(), expression.to_owned())
        };
        let columns = columns.iter().map(split_column).collect();
        Self { name, doc, inputs: Vec::new(), columns, from_clause: String::new() }
    }

    /// Appends the `FROM` or `JOIN` clause `sql`, which reads `inputs`.
    fn add_clause(mut self, sql: &str, inputs: &[&'static str]) -> Self {
        self.from_clause += &format!("\n{sql}");
        self.inputs.extend(inputs);
        self
    }

    fn add_column(mut self, name: &str, expression: &str) -> Self {
        self.columns.push((name.into(), expression.into()));
        self
    }

    /// The names of the result columns, in order.
    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Returns the `SELECT` statement.
    pub fn to_sql(&self) -> String {
        let columns: Vec<String> = self
            .columns
            .iter()
            .map(|(name, expression)| format!("{expression} AS {}", quote_identifier(name)))
            .collect();
        format!("SELECT\n  {}{}", columns.join(",\n  "), self.from_clause)
    }
}

/// What the views' definitions depend on.
struct ViewContext {
    item_schema: ItemSchema,
    rationales: Vec<Rationale>,
    /// False for a snapshot of a version of guru that had no such table.
    has_availability: bool,
    /// False for a snapshot of a version of guru that had no such column.
    has_family_names: bool,
}

/// Lists the views of a film catalogue with no custom rationale.
pub fn list_default_views() -> Vec<View> {
    define_views(&ViewContext {
        item_schema: ItemSchema::films(),
        rationales: Rationale::ALL.into(),
        has_availability: true,
        has_family_names: true,
    })
}

/// Lists the views whose tables are all in `manifest`. A view follows those that it reads.
pub fn list_views(manifest: &Manifest) -> Result<Vec<View>> {
    let families = manifest.tables.get(FAMILIES.name());
    let context = ViewContext {
        item_schema: manifest.get_settings("/declaration")?,
        rationales: tables::list_rationales(manifest.tables.keys().map(String::as_str)),
        has_availability: manifest.tables.contains_key(UNAVAILABLE.name()),
        has_family_names: families
            .is_some_and(|table| table.columns.iter().any(|(name, _)| name == "name")),
    };

    let mut views = Vec::<View>::new();
    for view in define_views(&context) {
        let exists = |&name: &&str| {
            manifest.tables.contains_key(name) || views.iter().any(|other| other.name == name)
        };
        if view.inputs.iter().all(exists) {
            views.push(view);
        }
    }
    Ok(views)
}

fn define_views(context: &ViewContext) -> Vec<View> {
    vec![
        define_item_keys(),
        define_films(context),
        define_neighbours(&context.rationales),
        define_family_titles(context),
        define_similar_titles(),
    ]
}

fn define_item_keys() -> View {
    View::new(
        "item_keys",
        "Each item's key in your own files, as text, to join to any item id.",
        &["i.item_id", "coalesce(k.key, CAST(i.item_id AS VARCHAR)) AS key", "i.title", "i.year"],
    )
    .add_clause("FROM items i", &["items"])
    .add_clause(
        "LEFT JOIN (SELECT * FROM keys WHERE kind = 'item') k ON i.item_id = k.id",
        &["keys"],
    )
}

fn define_films(context: &ViewContext) -> View {
    let mut view = View::new(
        "films",
        "Each item with its provenance, its number of ratings and its bias, and then any other \
         field in `declaration.fields`.",
        &[
            "i.item_id",
            "i.title",
            "i.year",
            "p.mpaa",
            "p.genres",
            "p.directors",
            "p.writers",
            "p.stars",
            "coalesce(b.ratings, 0) AS ratings",
            "b.bias",
            "i.imdb_id",
            "k.key",
        ],
    )
    .add_clause("FROM items i", &["items"])
    .add_clause("JOIN item_keys k ON i.item_id = k.item_id", &["item_keys"])
    .add_clause("LEFT JOIN provenance p ON i.item_id = p.item_id", &["provenance"])
    .add_clause("LEFT JOIN item_biases b ON i.item_id = b.item_id", &["item_biases"]);

    view = if context.has_availability {
        let subquery = "SELECT item_id, false AS available FROM unavailable";
        view.add_column("available", "coalesce(u.available, true)").add_clause(
            &format!("LEFT JOIN ({subquery}) u ON i.item_id = u.item_id"),
            &[UNAVAILABLE.name()],
        )
    } else {
        view.add_column("available", "true")
    };

    for (index, (term, field)) in context.item_schema.fields().enumerate() {
        if view.column_names().iter().any(|name| name.eq_ignore_ascii_case(&field.name)) {
            continue;
        }
        let aggregate = match term.kind {
            TermKind::Set => "array_agg(value ORDER BY \"position\")",
            TermKind::Number { .. } => "min(CAST(value AS DOUBLE))",
            TermKind::Ordered { .. } => "min(value)",
        };
        let subquery = format!(
            "SELECT item_id, {aggregate} AS value_{index} FROM facts WHERE field = {} GROUP BY item_id",
            quote_string(&field.name)
        );
        view = view.add_column(&field.name, &format!("f{index}.value_{index}")).add_clause(
            &format!("LEFT JOIN ({subquery}) f{index} ON i.item_id = f{index}.item_id"),
            &[FACTS.name()],
        );
    }
    view
}

fn define_neighbours(rationales: &[Rationale]) -> View {
    let mut table_names = Vec::new();
    let mut selects = Vec::new();
    for &rationale in rationales {
        let table = tables::edges_table(rationale).name();
        table_names.push(table);
        for (from, to) in [("src", "dst"), ("dst", "src")] {
            selects.push(format!(
                "SELECT '{rationale}' AS rationale, {from} AS item_id, {to} AS other_id, weight FROM {}",
                quote_identifier(table)
            ));
        }
    }
    View::new(
        "neighbours",
        "Every edge of every graph, in both directions, with titles and keys.",
        &[
            "e.rationale",
            "e.item_id",
            "a.title",
            "a.year",
            "e.other_id",
            "b.title AS other_title",
            "b.year AS other_year",
            "e.weight",
            "a.key",
            "b.key AS other_key",
        ],
    )
    .add_clause(&format!("FROM (\n  {}\n) e", selects.join("\n  UNION ALL ")), &table_names)
    .add_clause("JOIN item_keys a ON e.item_id = a.item_id", &["item_keys"])
    .add_clause("JOIN item_keys b ON e.other_id = b.item_id", &[])
}

fn define_family_titles(context: &ViewContext) -> View {
    let view = View::new(
        "family_titles",
        "The members of every family, with their titles and keys and their seed's.",
        &[
            "m.rationale",
            "m.seed_id",
            "s.title AS seed_title",
            "s.year AS seed_year",
            "m.item_id",
            "i.title",
            "i.year",
            "m.mean_weight",
            "m.z",
            "s.key AS seed_key",
            "i.key",
        ],
    )
    .add_clause("FROM family_members m", &["family_members"])
    .add_clause("JOIN item_keys i ON m.item_id = i.item_id", &["item_keys"])
    .add_clause("JOIN item_keys s ON m.seed_id = s.item_id", &[]);
    if !context.has_family_names {
        return view.add_column("family_name", "CAST(NULL AS VARCHAR)");
    }
    view.add_column("family_name", "f.name").add_clause(
        "JOIN families f ON m.rationale = f.rationale AND m.seed_id = f.seed_id",
        &[FAMILIES.name()],
    )
}

fn define_similar_titles() -> View {
    View::new(
        "similar_titles",
        "Each item's \"more like this\" list, with titles and keys.",
        &[
            "s.item_id",
            "a.title",
            "a.year",
            "s.rank",
            "s.similar_id",
            "b.title AS similar_title",
            "b.year AS similar_year",
            "s.score",
            "a.key",
            "b.key AS similar_key",
        ],
    )
    .add_clause("FROM \"similar\" s", &["similar"])
    .add_clause("JOIN item_keys a ON s.item_id = a.item_id", &["item_keys"])
    .add_clause("JOIN item_keys b ON s.similar_id = b.item_id", &[])
}

pub(crate) fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn quote_string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
