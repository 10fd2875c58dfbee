//! Matching the columns that a caller requests to the column names in a file.

use std::collections::BTreeMap;

use guru_schema::text::fold_text;

use super::ListKind;
use crate::error::quote_value;

/// A column that a caller requests.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// The name in settings and messages.
    pub(crate) name: String,
    /// The normalized names to look for in a file: the primary name, then aliases by priority.
    accepted_names: Vec<String>,
    /// The name that the `columns` setting maps this column to.
    mapped_name: Option<String>,
    is_required: bool,
    /// The kind of the values, if each cell is a list.
    pub(super) list_kind: Option<ListKind>,
}

impl Column {
    /// A column that must be present under `name` or one of the space-separated `aliases`.
    pub(crate) fn required(name: &str, aliases: &str) -> Self {
        let names = [name].into_iter().chain(aliases.split_whitespace());
        Self {
            name: name.into(),
            accepted_names: names.map(normalize_name).collect(),
            mapped_name: None,
            is_required: true,
            list_kind: None,
        }
    }

    /// A column that may be absent.
    pub(crate) fn optional(name: &str, aliases: &str) -> Self {
        Self { is_required: false, ..Self::required(name, aliases) }
    }

    /// Declares that each cell is a list, so that the column's separators are detected.
    pub(crate) fn with_list(self, kind: ListKind) -> Self {
        Self { list_kind: Some(kind), ..self }
    }
}

/// Removes case, spaces and punctuation from a column name, so that `Movie ID` equals `movieId`.
pub(super) fn normalize_name(name: &str) -> String {
    fold_text(name).replace(' ', "")
}

/// Applies [`normalize_name`] to each of `names`.
pub(crate) fn normalize_names(names: &[String]) -> Vec<String> {
    names.iter().map(|name| normalize_name(name)).collect()
}

/// Applies the `columns` setting, which maps each [`Column::name`] to a name in the file.
pub(super) fn apply_mapping(
    columns: &mut [Column],
    mapping: &BTreeMap<String, String>,
) -> Result<(), String> {
    let names: Vec<&str> = columns.iter().map(|column| &*column.name).collect();
    if let Some(name) = mapping.keys().find(|name| !names.contains(&name.as_str())) {
        return Err(format!(
            "`columns.{name}` is not a column that guru reads here. Write guru's name on the left \
             and the file's column name on the right; the names are {}",
            names.join(", ")
        ));
    }

    let mapped_names: Vec<String> = mapping.values().map(|name| normalize_name(name)).collect();
    for column in columns {
        column.mapped_name = mapping.get(&column.name).cloned();
        if let Some(mapped_name) = &column.mapped_name {
            column.accepted_names = vec![normalize_name(mapped_name)];
            column.is_required = true;
        } else {
            let primary_name = normalize_name(&column.name);
            column
                .accepted_names
                .retain(|name| *name == primary_name || !mapped_names.contains(name));
        }
    }
    Ok(())
}

/// Returns the value of each of `columns` among the `(name, value)` `partitions`. A column that has
/// one becomes optional.
pub(super) fn apply_partitions(
    columns: &mut [Column],
    partitions: &[(String, String)],
) -> Vec<Option<String>> {
    let names = Vec::from_iter(partitions.iter().map(|(name, _)| normalize_name(name)));
    let indices = locate_columns(columns, &names);
    for (column, index) in columns.iter_mut().zip(&indices) {
        column.is_required &= index.is_none();
    }
    indices.into_iter().map(|index| Some(partitions[index?].1.clone())).collect()
}

/// Returns the index of each of `columns` in `normalized_names`. A column's primary name never
/// matches as an alias of another column.
pub(super) fn locate_columns(
    columns: &[Column],
    normalized_names: &[String],
) -> Vec<Option<usize>> {
    let is_primary_name =
        |name: &String| columns.iter().any(|column| column.accepted_names.first() == Some(name));
    let find_index = |column: &Column| {
        for (rank, name) in column.accepted_names.iter().enumerate() {
            if let Some(index) = normalized_names.iter().position(|other| other == name)
                && (rank == 0 || !is_primary_name(name))
            {
                return Some(index);
            }
        }
        None
    };
    columns.iter().map(find_index).collect()
}

/// Returns the index of each of `columns` in `column_names`. Fails if a required one is missing.
pub(super) fn resolve_columns(
    columns: &[Column],
    column_names: &[String],
) -> Result<Vec<Option<usize>>, String> {
    let cell_indices = locate_columns(columns, &normalize_names(column_names));
    for (column, index) in columns.iter().zip(&cell_indices) {
        if index.is_none() && column.is_required {
            return Err(describe_missing_column(column, column_names));
        }
    }
    Ok(cell_indices)
}

fn describe_missing_column(column: &Column, column_names: &[String]) -> String {
    let name = &column.name;
    let actual_names = format_names(column_names, 30);
    match &column.mapped_name {
        Some(mapped_name) => format!(
            "`columns.{name}` is `{mapped_name}`, but the column names are {actual_names}. Set it \
             to one of those"
        ),
        None => format!(
            "there is no `{name}` column among {actual_names}. Add a header that names it, or map \
             it with `columns = {{ {name} = \"...\" }}`"
        ),
    }
}

/// Formats the first `max_count` of `names` for a message.
pub(super) fn format_names(names: &[String], max_count: usize) -> String {
    let quoted_names: Vec<String> =
        names.iter().take(max_count).map(|name| quote_value(name)).collect();
    quoted_names.join(", ")
}

/// Fails if the name at one of `cell_indices` occurs twice in `column_names`.
pub(super) fn check_unique_names(
    column_names: &[String],
    cell_indices: &[Option<usize>],
) -> Result<(), String> {
    let normalized_names = normalize_names(column_names);
    for &index in cell_indices.iter().flatten() {
        if normalized_names.iter().filter(|name| **name == normalized_names[index]).count() > 1 {
            let name = quote_value(&column_names[index]);
            return Err(format!("duplicate column name {name}. Rename one of the columns"));
        }
    }
    Ok(())
}
