//! One row of a file, whatever the file's format.

use std::borrow::Cow;

use serde_json::Value;
use twox_hash::XxHash64;

/// The type that a file's format declares for a cell. Delimited text declares none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CellType {
    Untyped,
    String,
    Number,
}

/// A row. The `column` parameter of its methods is an index into the requested columns.
/// Every cell is text: lists and objects from JSON or Parquet are serialized as JSON.
pub(crate) struct Row<'a> {
    /// The 1-based line on which the row starts, or the row number in Parquet.
    pub(crate) line: i64,
    pub(super) cells: &'a [Cow<'a, str>],
    /// Parallel to `cells`, or empty for delimited text.
    pub(super) cell_types: &'a [CellType],
    /// For each requested column, its index in `cells`.
    pub(super) cell_indices: &'a [Option<usize>],
    /// For each requested column, the value that applies if the row has no cell.
    pub(super) partition_cells: &'a [Option<String>],
}

impl<'a> Row<'a> {
    #[inline]
    pub(super) fn new(
        line: i64,
        cells: &'a [Cow<'a, str>],
        cell_types: &'a [CellType],
        cell_indices: &'a [Option<usize>],
    ) -> Self {
        Self { line, cells, cell_types, cell_indices, partition_cells: &[] }
    }

    /// Returns the trimmed cell, or `""` if it is missing.
    #[inline]
    pub(crate) fn get_text(&self, column: usize) -> &str {
        match self.cell_indices[column].and_then(|index| self.cells.get(index)) {
            Some(cell) => trim_cell(cell),
            None => self.partition_cells.get(column).and_then(Option::as_deref).unwrap_or(""),
        }
    }

    /// The declared type of a cell.
    #[inline]
    pub(crate) fn get_cell_type(&self, column: usize) -> CellType {
        let cell_type = self.cell_indices[column].and_then(|index| self.cell_types.get(index));
        cell_type.copied().unwrap_or(CellType::Untyped)
    }

    /// Returns the trimmed cell, or `None` if it is empty or a null marker such as `N/A`.
    #[inline]
    pub(crate) fn get_value(&self, column: usize) -> Option<&str> {
        Some(self.get_text(column)).filter(|text| !is_null_marker(text))
    }

    /// Hashes `seed` and the cells of the requested columns.
    pub(crate) fn compute_digest(&self, seed: i64) -> i64 {
        let hash_cell =
            |digest, column| XxHash64::oneshot(digest, self.get_text(column).as_bytes());
        (0..self.cell_indices.len()).fold(seed.cast_unsigned(), hash_cell).cast_signed()
    }
}

/// Converts a JSON value to cell text. Null becomes `""`, and a string is not quoted.
pub(crate) fn json_to_cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Equivalent to `str::trim`, with a fast path for cells that start and end with printable ASCII.
#[inline]
pub(super) fn trim_cell(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

#[inline]
pub(crate) fn is_null_marker(text: &str) -> bool {
    match text {
        "" | "-" | "\\N" | "NA" | "N/A" | "n/a" | "NULL" | "null" => true,
        // Python and pandas.
        "None" | "NaN" | "nan" | "<NA>" | "NaT" => true,
        // Spreadsheets.
        "=\"\"" | "#N/A" | "#REF!" | "#VALUE!" | "#NAME?" | "#DIV/0!" | "#NUM!" | "#NULL!" => true,
        _ => false,
    }
}
