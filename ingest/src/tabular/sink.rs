//! Collecting the values and the invalid rows that a format's parser produces.

use super::Row;
use crate::{
    Result,
    input::Input,
    rejects::{InvalidRow, Rejects},
};

/// Receives the rows of one block or row group.
pub(super) trait RowSink {
    fn add_row(&mut self, row: &Row);
    fn reject_row(&mut self, line: i64, reason: String);
}

/// The result of parsing consecutive rows of a file.
pub(super) struct ParsedRows<T> {
    pub(super) values: Vec<T>,
    pub(super) invalid_rows: Vec<InvalidRow>,
    /// The number of rows, including skipped and invalid ones.
    pub(super) row_count: usize,
    /// The line of the first header that differs from the file's header.
    pub(super) second_header_line: Option<i64>,
}

impl<T> ParsedRows<T> {
    pub(super) fn new() -> Self {
        Self {
            values: Vec::new(),
            invalid_rows: Vec::new(),
            row_count: 0,
            second_header_line: None,
        }
    }

    /// Appends `next_rows`, which must directly follow these rows in the file.
    pub(super) fn append(&mut self, mut next_rows: Self) {
        self.values.append(&mut next_rows.values);
        self.invalid_rows.append(&mut next_rows.invalid_rows);
        self.row_count += next_rows.row_count;
        self.second_header_line = self.second_header_line.or(next_rows.second_header_line);
    }

    /// Moves the invalid rows to `rejects`, and returns the values.
    pub(super) fn into_values(self, input: &Input, rejects: &mut Rejects) -> Result<Vec<T>> {
        rejects.add_rows(input, self.row_count, self.invalid_rows)?;
        Ok(self.values)
    }
}

/// A sink that maps each row with `parse`.
pub(super) struct ParsingSink<'a, T, P> {
    parse: &'a P,
    pub(super) rows: ParsedRows<T>,
}

impl<'a, T, P> ParsingSink<'a, T, P> {
    pub(super) fn new(parse: &'a P) -> Self {
        Self { parse, rows: ParsedRows::new() }
    }
}

impl<T, P: Fn(&Row) -> Result<Option<T>, String>> RowSink for ParsingSink<'_, T, P> {
    #[inline]
    fn add_row(&mut self, row: &Row) {
        match (self.parse)(row) {
            Ok(value) => {
                self.rows.values.extend(value);
                self.rows.row_count += 1;
            }
            Err(reason) => self.reject_row(row.line, reason),
        }
    }

    fn reject_row(&mut self, line: i64, reason: String) {
        self.rows.invalid_rows.push(InvalidRow { line, reason });
        self.rows.row_count += 1;
    }
}
