//! Detecting a delimited file's dialect, its header and its first data line.

use std::borrow::Cow;

use super::{
    HeaderlessLayout,
    columns::{self, Column},
    dialect::Dialect,
    row::trim_cell,
};
use crate::values::{parse_digits, parse_integer};

/// The number of lines searched for the header, which may follow titles or other preamble.
const MAX_HEADER_SEARCH_LINES: usize = 50;

pub(super) const QUOTED_ROW_MESSAGE: &str = "the whole row is quoted as one cell, as when a \
    spreadsheet opens a file with the wrong delimiter and saves it. Use the original file, or \
    split the column and export again";

/// How a header row in the middle of a file compares with the file's first header.
pub(super) enum HeaderMatch {
    Same,
    Different,
}

/// The layout of a delimited file.
#[derive(Debug)]
pub(super) struct Header {
    pub(super) dialect: Dialect,
    /// Empty if the file has no header.
    pub(super) column_names: Vec<String>,
    /// For each requested column, its index in a row.
    pub(super) cell_indices: Vec<Option<usize>>,
    /// The number of cells per row.
    pub(super) column_count: usize,
    pub(super) first_data_line: i64,
}

impl Header {
    /// Compares a row with this header. Returns `None` for a data row.
    #[inline]
    pub(super) fn match_row(&self, cells: &[Cow<str>], columns: &[Column]) -> Option<HeaderMatch> {
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        if starts_with_digit(&cells[0]) && !starts_with_digit(self.column_names.first()?) {
            return None;
        }
        // Normalizing every cell is slow, so first require one cell that is a known column name.
        let is_column_name = |cell: &Cow<str>| {
            let cell = trim_cell(cell).trim_start_matches('\u{feff}');
            let mut column_names = self
                .cell_indices
                .iter()
                .flatten()
                .filter_map(|&index| self.column_names.get(index));
            column_names.any(|column_name| column_name.eq_ignore_ascii_case(cell))
        };
        if !cells.iter().any(is_column_name) {
            return None;
        }
        let cells: Vec<String> = cells.iter().map(|cell| cell.trim().into()).collect();
        let normalize = |row: &[String]| {
            columns::normalize_names(row).join(",").trim_end_matches(',').to_owned()
        };
        if normalize(&cells) == normalize(&self.column_names) {
            return Some(HeaderMatch::Same);
        }
        let indices = columns::resolve_columns(columns, &cells).ok()?;
        (indices.iter().flatten().count() >= 2).then_some(HeaderMatch::Different)
    }

    /// Whether `sample`, the start of the file, suggests a locale in which `1.412` means 1412.
    pub(super) fn suggests_decimal_commas(&self, sample: &str) -> bool {
        if self.dialect.delimiter == ";" {
            return true;
        }
        let mut offset = 0;
        let mut cells = Vec::new();
        while offset < sample.len() {
            offset = self.dialect.split_row(sample, offset, &mut cells).next_offset;
            let indices = self.cell_indices.iter().flatten();
            if indices.filter_map(|&index| cells.get(index)).any(|cell| has_decimal_comma(cell)) {
                return true;
            }
        }
        false
    }

    fn compute_score(&self) -> HeaderScore {
        HeaderScore {
            matched_count: self.cell_indices.iter().flatten().count(),
            has_delimiter: self.column_count > 1,
        }
    }
}

/// How well a line matches the requested columns. Fields are compared in declaration order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeaderScore {
    matched_count: usize,
    has_delimiter: bool,
}

/// The start of a line in the sample.
#[derive(Clone, Copy)]
struct LineStart {
    line: i64,
    offset: usize,
}

/// Whether `cell` is a number such as `12,5`, whose comma cannot be a thousands separator.
fn has_decimal_comma(cell: &str) -> bool {
    let Some((units, fraction)) = cell.trim().split_once(',') else { return false };
    fraction.len() != 3 && parse_digits(units).is_some() && parse_digits(fraction).is_some()
}

/// Finds the first line of `sample`, the start of a file, that names the requested `columns`.
/// Falls back to `headerless_layout`, and else fails with the error for the best-scoring line.
pub(super) fn detect_header(
    sample: &str,
    newline: u8,
    columns: &[Column],
    headerless_layout: Option<HeaderlessLayout>,
) -> Result<Header, String> {
    let mut best_score = None;
    let mut best_error = String::new();
    let mut fallback_header = None;
    let mut previous_lines = Vec::new();
    let mut offset = 0;
    let lines = sample.split_inclusive(newline as char).take(MAX_HEADER_SEARCH_LINES);
    for (line, text) in (1..).zip(lines) {
        let start = LineStart { line, offset };
        let mut candidates = Dialect::DELIMITERS.map(|delimiter| {
            parse_candidate(sample, start, Dialect { delimiter, newline }, columns)
        });
        if fallback_header.is_none()
            && let Some(layout) = headerless_layout
        {
            fallback_header = match_headerless_layout(&candidates, layout, line)
                .map(|header| include_leading_invalid_rows(header, sample, &previous_lines));
        }
        previous_lines.push(start);
        offset += text.len();

        // A single column is parsed as TSV, in which quotes are significant and commas are text.
        candidates.sort_by_key(|header| {
            (header.compute_score(), header.column_count, header.dialect.delimiter == "\t")
        });
        let [.., header] = candidates;
        let score = header.compute_score();
        if is_quoted_header(text, newline, columns) && score.matched_count == 0 {
            return Err(format!("on line {line}, {QUOTED_ROW_MESSAGE}"));
        }
        let error = match columns::resolve_columns(columns, &header.column_names) {
            // One match is not enough, because a title line may equal a column name.
            Ok(_) if score.matched_count >= columns.len().min(2) => {
                columns::check_unique_names(&header.column_names, &header.cell_indices)?;
                return Ok(header);
            }
            Ok(_) => describe_missing_header(columns),
            Err(error) => error,
        };
        if Some(score) > best_score {
            best_score = Some(score);
            best_error = error;
        }
    }

    // A line with two or more column names is an incomplete header, whose column order may differ
    // from `headerless_layout`.
    if let Some(header) = fallback_header
        && best_score.is_some_and(|score| score.matched_count <= 1)
    {
        return Ok(header);
    }
    Err(best_error)
}

/// Parses the row at `start` as a header in `dialect`.
fn parse_candidate(sample: &str, start: LineStart, dialect: Dialect, columns: &[Column]) -> Header {
    let mut cells = Vec::new();
    let end = dialect.split_row(sample, start.offset, &mut cells);
    let column_names: Vec<String> = cells.iter().map(|cell| cell.trim().into()).collect();
    Header {
        dialect,
        cell_indices: columns::locate_columns(columns, &columns::normalize_names(&column_names)),
        column_count: column_names.len(),
        column_names,
        first_data_line: start.line + end.line_count,
    }
}

fn describe_missing_header(columns: &[Column]) -> String {
    let names: Vec<&str> = columns.iter().map(|column| &*column.name).collect();
    format!(
        "no line names two of the columns {}. Add a header, or map its names with `columns`",
        names.join(", ")
    )
}

/// Whether `line` is one quoted cell that contains a valid header.
fn is_quoted_header(line: &str, newline: u8, columns: &[Column]) -> bool {
    let Some(content) = line.trim().strip_circumfix('"', '"') else { return false };
    let content = content.replace("\"\"", "\"");
    Dialect::DELIMITERS.into_iter().any(|delimiter| {
        let mut cells = Vec::new();
        Dialect { delimiter, newline }.split_row(&content, 0, &mut cells);
        let column_names: Vec<String> = cells.into_iter().map(String::from).collect();
        columns::resolve_columns(columns, &column_names)
            .is_ok_and(|indices| indices.iter().flatten().count() >= 2)
    })
}

/// Moves `first_data_line` back to the first of `previous_lines` in which over half of the cells
/// are non-empty, so that a row with an invalid id is rejected and not skipped as a title.
fn include_leading_invalid_rows(
    mut header: Header,
    sample: &str,
    previous_lines: &[LineStart],
) -> Header {
    let mut cells = Vec::new();
    for start in previous_lines {
        header.dialect.split_row(sample, start.offset, &mut cells);
        let non_empty_count = cells.iter().filter(|cell| !cell.trim().is_empty()).count();
        if 2 * non_empty_count > header.column_count {
            header.first_data_line = start.line;
            break;
        }
    }
    header
}

/// Treats `line` as the first data line of a headerless file, if one of its `candidates` starts
/// with an integer id.
fn match_headerless_layout(
    candidates: &[Header],
    layout: HeaderlessLayout,
    line: i64,
) -> Option<Header> {
    let HeaderlessLayout { delimiter, column_count } = layout;
    let closest_candidate = candidates
        .iter()
        .filter(|header| {
            header.column_count > 1 && parse_integer(&header.column_names[0]).is_some()
        })
        .min_by_key(|header| {
            (header.dialect.delimiter != delimiter, header.column_count.abs_diff(column_count))
        })?;
    let indices = 0..closest_candidate.cell_indices.len();
    Some(Header {
        dialect: closest_candidate.dialect,
        column_names: Vec::new(),
        cell_indices: indices.map(|index| (index < column_count).then_some(index)).collect(),
        column_count,
        first_data_line: line,
    })
}
