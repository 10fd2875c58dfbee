//! Parsing the rows of CSV and other delimited text.

use super::{
    Column, Row, RowSink,
    blocks::Block,
    header::{Header, HeaderMatch, QUOTED_ROW_MESSAGE},
    row::trim_cell,
};

/// Passes the rows of `block` to `sink`. Stops at the header of a different table, and returns its
/// line number.
///
/// `fast_path` is tried first on the text from the start of each row. If it adds the row to `sink`
/// itself, it returns the row's length in bytes, which must span exactly one line.
pub(super) fn parse_block<S: RowSink>(
    block: &Block,
    header: &Header,
    columns: &[Column],
    sink: &mut S,
    fast_path: impl Fn(&[u8], &mut S) -> Option<usize>,
) -> Option<i64> {
    let Header { dialect, cell_indices, column_count, first_data_line, .. } = header;
    let mut offset = 0;
    let mut next_line = block.first_line;
    let mut cells = Vec::new();
    while offset < block.text.len() {
        if next_line >= *first_data_line
            && let Some(length) = fast_path(&block.text.as_bytes()[offset..], sink)
        {
            offset += length;
            next_line += 1;
            continue;
        }

        let line = next_line;
        let end = dialect.split_row(&block.text, offset, &mut cells);
        offset = end.next_offset;
        next_line += end.line_count;
        let Some(last_index) = cells.iter().rposition(|cell| !trim_cell(cell).is_empty()) else {
            continue;
        };
        if line < *first_data_line {
            continue;
        }
        match header.match_row(&cells, columns) {
            // Concatenated files repeat their header.
            Some(HeaderMatch::Same) => continue,
            Some(HeaderMatch::Different) => return Some(line),
            None => {}
        }

        let cell_count = last_index + 1;
        if end.has_unclosed_quote {
            sink.reject_row(line, "a quote is opened and not closed".into());
        } else if cell_count == 1
            && *column_count > 1
            && cells[0].split(dialect.delimiter).count() >= *column_count
        {
            sink.reject_row(line, QUOTED_ROW_MESSAGE.into());
        } else if cell_count > *column_count {
            let delimiter = dialect.delimiter.escape_debug();
            let reason = format!(
                "{cell_count} cells, expected {column_count}; quote any cell that contains \
                 `{delimiter}`"
            );
            sink.reject_row(line, reason);
        } else {
            sink.add_row(&Row::new(line, &cells, &[], cell_indices));
        }
    }
    None
}
