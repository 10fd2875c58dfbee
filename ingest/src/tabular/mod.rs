//! The reader for all tabular input: delimited text, JSON Lines and Parquet. Rows are parsed in
//! parallel and returned in file order.

mod blocks;
mod columns;
mod delimited;
mod dialect;
mod format;
mod header;
mod json;
mod lists;
mod literal;
mod markup;
mod parallel;
mod parquet;
mod parquet_cells;
mod row;
mod scan;
mod separators;
mod sink;
#[cfg(test)]
mod tests;
mod text;

use std::sync::OnceLock;

pub(crate) use self::{
    columns::{Column, normalize_names},
    literal::{Syntax, parse_literal},
    markup::{strip_markup, to_plain_text},
    row::{CellType, Row, is_null_marker, json_to_cell},
    separators::ListKind,
};
use self::{
    format::{Format, detect_format},
    header::Header,
    separators::{SeparatorDetector, Separators},
    sink::RowSink,
};
use crate::{
    Error, InputPart, Result, hash::hash_text, input::Input, rejects::Rejects, settings::InputFile,
};

/// The layout to assume if a file has no header: the requested columns, in the requested order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HeaderlessLayout {
    pub(crate) delimiter: &'static str,
    pub(crate) column_count: usize,
}

/// A tabular file whose format has been detected and whose columns have been resolved.
pub(crate) struct TableReader {
    pub(crate) input: Input,
    pub(crate) settings: InputFile,
    /// The requested columns. Callers identify a column by its index here.
    pub(crate) columns: Vec<Column>,
    /// The file's column names that match none of `columns`.
    pub(crate) unread_column_names: Vec<String>,
    /// For each of `columns`, its index among the file's columns.
    cell_indices: Vec<Option<usize>>,
    /// For each of `columns`, the value of the partition with its name.
    partition_cells: Vec<Option<String>>,
    format: Format,
    /// Set by [`Self::read_rows`] if a list cell contains a possible separator.
    separators: OnceLock<DetectedSeparators>,
}

struct DetectedSeparators {
    by_column: Vec<Separators>,
    digest: i64,
}

impl TableReader {
    /// Opens `part`, which must have a header. A partition supplies a column that the file lacks.
    pub(crate) fn open(part: &InputPart, columns: Vec<Column>) -> Result<Self> {
        let input = Input::from_part(part)?;
        Self::open_input(input, part.settings.clone(), columns, &part.list_partitions(), None)
    }

    /// Opens `input`. With `headerless_layout`, the header is optional.
    pub(crate) fn open_input(
        input: Input,
        mut settings: InputFile,
        mut columns: Vec<Column>,
        partitions: &[(String, String)],
        headerless_layout: Option<HeaderlessLayout>,
    ) -> Result<Self> {
        let to_error = |message: String| Error::file(&input, message);
        columns::apply_mapping(&mut columns, &settings.columns).map_err(to_error)?;
        let partition_cells = columns::apply_partitions(&mut columns, partitions);
        let (format, column_names) =
            detect_format(&input, &mut settings, &columns, headerless_layout)?;
        let cell_indices = match &format {
            Format::Delimited(header) => header.cell_indices.clone(),
            // If no line is valid, the rows' errors are more useful than a missing-column error.
            _ if column_names.is_empty() => vec![None; columns.len()],
            _ => columns::resolve_columns(&columns, &column_names).map_err(to_error)?,
        };

        let mut unread_column_names = Vec::new();
        for (index, name) in column_names.into_iter().enumerate() {
            if !cell_indices.contains(&Some(index)) && !name.is_empty() {
                unread_column_names.push(name);
            }
        }
        let separators = OnceLock::new();
        Ok(Self {
            input,
            settings,
            columns,
            unread_column_names,
            cell_indices,
            partition_cells,
            format,
            separators,
        })
    }

    /// Whether the file contains `self.columns[column]`.
    pub(crate) fn has_column(&self, column: usize) -> bool {
        self.cell_indices[column].is_some() || self.partition_cells[column].is_some()
    }

    /// Formats `unread_column_names` for a log message.
    pub(crate) fn describe_unread_columns(&self) -> String {
        let names = columns::format_names(&self.unread_column_names, 20);
        format!("not read: {names}. Map a column with `columns` to read it")
    }

    /// Logs `unread_column_names`, if there are any.
    pub(crate) fn log_unread_columns(&self) {
        if !self.unread_column_names.is_empty() && !self.input.is_quiet {
            tracing::info!("{}: {}", self.input, self.describe_unread_columns());
        }
    }

    /// Maps each row with `parse`, which returns `Ok(None)` to skip the row, or `Err(reason)` to
    /// add it to `rejects`.
    pub(crate) fn read_rows<T: Send>(
        &self,
        rejects: &mut Rejects,
        parse: impl Fn(&Row) -> Result<Option<T>, String> + Sync,
    ) -> Result<Vec<T>> {
        // Both passes share this closure, so that `scan_rows` is instantiated once per caller.
        let scan = |detector: Option<&SeparatorDetector>| {
            let parse_row = |row: &Row| {
                if let Some(detector) = detector {
                    detector.add_row(row);
                    if detector.has_candidate() {
                        return Ok(None);
                    }
                }
                parse(row)
            };
            self.scan_rows(|_| None, &mut |_| {}, parse_row)
        };

        if self.needs_separator_detection() {
            // A second pass is needed only if some cell depends on its column's separators.
            let detector = SeparatorDetector::new(&self.columns);
            let parsed_rows = scan(Some(&detector))?;
            if !detector.has_candidate() {
                return parsed_rows.into_values(&self.input, rejects);
            }
            self.store_separators(detector)?;
        }
        scan(None)?.into_values(&self.input, rejects)
    }

    /// Like [`Self::read_rows`] for large files without list columns.
    ///
    /// `fast_path` receives delimited text from the start of each row, and may return the value
    /// that `parse` would, with the line's length in bytes. `drain` may remove values between
    /// batches.
    pub(crate) fn stream_rows<T: Send>(
        &self,
        rejects: &mut Rejects,
        fast_path: impl Fn(&[u8]) -> Option<(T, usize)> + Sync,
        drain: &mut dyn FnMut(&mut Vec<T>),
        parse: impl Fn(&Row) -> Result<Option<T>, String> + Sync,
    ) -> Result<Vec<T>> {
        self.scan_rows(fast_path, drain, parse)?.into_values(&self.input, rejects)
    }

    /// Returns the delimiter if the file has exactly the requested columns, in the requested order,
    /// and its lines end in `\n`.
    pub(crate) fn get_fast_path_delimiter(&self) -> Option<&'static str> {
        let Format::Delimited(Header { dialect, column_count, .. }) = self.format else {
            return None;
        };
        let is_in_order = self.cell_indices.iter().copied().eq((0..column_count).map(Some));
        (is_in_order && dialect.newline == b'\n').then_some(dialect.delimiter)
    }

    fn needs_separator_detection(&self) -> bool {
        self.columns.iter().any(|column| column.list_kind.is_some())
            && self.settings.list_separator.is_none()
            && self.separators.get().is_none()
    }

    fn store_separators(&self, detector: SeparatorDetector) -> Result<()> {
        let by_column = detector
            .detect_all_separators()
            .map_err(|message| Error::file(&self.input, message))?;
        let digest = hash_text(&format!("{by_column:?}"));
        self.separators.get_or_init(|| DetectedSeparators { by_column, digest });
        Ok(())
    }

    fn get_separators(&self, column: usize) -> Separators {
        self.separators.get().map_or_default(|separators| separators.by_column[column])
    }

    /// Returns a digest of the detected separators, which can change an unchanged row's values.
    pub(crate) fn get_separator_digest(&self) -> i64 {
        self.separators.get().map_or(0, |separators| separators.digest)
    }
}
