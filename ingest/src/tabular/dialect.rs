//! Splitting delimited text into rows and cells.
//!
//! The `csv` crate cannot split on `::` or start mid-file, and reads the rows after an unclosed
//! quote as part of that cell. Here an unclosed quote invalidates at most its own row.

use std::borrow::Cow;

/// How a file separates cells and rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: &'static str,
    /// `\n`, which may follow `\r`; or `\r` alone.
    pub(crate) newline: u8,
}

/// The end of a row.
#[derive(Debug, PartialEq)]
pub(crate) struct RowEnd {
    /// The byte offset of the next row.
    pub(crate) next_offset: usize,
    /// The number of lines that the row spans.
    pub(crate) line_count: i64,
    /// Whether appending text could change how the row is split.
    pub(crate) is_incomplete: bool,
    /// Whether a cell opened a quote that it did not close.
    pub(crate) has_unclosed_quote: bool,
}

enum QuoteMatch {
    ClosedAt(usize),
    Unclosed { is_incomplete: bool },
}

/// How a quote is escaped within a quoted cell.
#[derive(Clone, Copy, PartialEq)]
enum Escape {
    /// `""`, as in RFC 4180.
    Doubled,
    /// `\"`, as MySQL, PHP and Spark write it.
    Backslash,
}

impl Dialect {
    pub(crate) const DELIMITERS: [&str; 5] = [",", ";", "\t", "|", "::"];

    /// Splits the row of `text` that starts at byte `offset` into `cells`.
    #[inline]
    pub(crate) fn split_row<'a>(
        self,
        text: &'a str,
        offset: usize,
        cells: &mut Vec<Cow<'a, str>>,
    ) -> RowEnd {
        let bytes = text.as_bytes();
        let mut end = RowEnd {
            next_offset: offset,
            line_count: 1,
            is_incomplete: false,
            has_unclosed_quote: false,
        };
        cells.clear();
        loop {
            let start = end.next_offset;
            let quoted_cell = match bytes.get(start) {
                Some(b'"' | b' ') if self.delimiter != "::" => {
                    self.parse_quoted_cell(text, start, &mut end)
                }
                _ => None,
            };
            let (cell, cell_end) = quoted_cell.unwrap_or_else(|| {
                let cell_end = self.find_cell_end(bytes, start);
                (Cow::Borrowed(&text[start..cell_end]), cell_end)
            });
            cells.push(cell);
            match bytes.get(cell_end) {
                None => return RowEnd { next_offset: cell_end, is_incomplete: true, ..end },
                Some(&byte) if byte == self.newline => {
                    return RowEnd { next_offset: cell_end + 1, ..end };
                }
                Some(_) => end.next_offset = cell_end + self.delimiter.len(),
            }
        }
    }

    #[inline]
    fn find_cell_end(self, bytes: &[u8], start: usize) -> usize {
        let delimiter = self.delimiter.as_bytes();
        let mut offset = start;
        while let Some(&byte) = bytes.get(offset) {
            if byte == self.newline
                || byte == delimiter[0]
                    && (delimiter.len() == 1 || bytes.get(offset + 1) == Some(&byte))
            {
                break;
            }
            offset += 1;
        }
        offset
    }

    /// Returns the cell at `start` and its end offset, if it is validly quoted: as in RFC 4180,
    /// section 2, or else with backslash escapes.
    fn parse_quoted_cell<'a>(
        self,
        text: &'a str,
        start: usize,
        end: &mut RowEnd,
    ) -> Option<(Cow<'a, str>, usize)> {
        let content_start =
            text.len() - text[start..].trim_start_matches(' ').strip_prefix('"')?.len();
        let mut escape = Escape::Doubled;
        let mut quote = self.find_closing_quote(text.as_bytes(), content_start, escape);
        if let QuoteMatch::Unclosed { is_incomplete } = quote {
            end.is_incomplete |= is_incomplete;
            escape = Escape::Backslash;
            quote = self.find_closing_quote(text.as_bytes(), content_start, escape);
        }
        match quote {
            QuoteMatch::ClosedAt(quote_offset) => {
                let cell = &text[content_start..quote_offset];
                end.line_count += memchr::memchr_iter(self.newline, cell.as_bytes()).count() as i64;
                let cell = if escape == Escape::Backslash {
                    unescape_backslashes(cell).into()
                } else if cell.contains('"') {
                    cell.replace("\"\"", "\"").into()
                } else {
                    cell.into()
                };
                Some((cell, self.find_cell_end(text.as_bytes(), quote_offset)))
            }
            QuoteMatch::Unclosed { is_incomplete } => {
                let cell = &text[start..self.find_cell_end(text.as_bytes(), start)];
                end.is_incomplete |= is_incomplete;
                // TSV cells contain no tabs and so need no quoting: an unmatched quote is literal
                // text.
                end.has_unclosed_quote |=
                    self.delimiter != "\t" && cell.matches('"').count() % 2 == 1;
                None
            }
        }
    }

    fn find_closing_quote(self, bytes: &[u8], mut offset: usize, escape: Escape) -> QuoteMatch {
        // In TSV, a tab ends the search even within quotes.
        let terminator = if self.delimiter == "\t" { b'\t' } else { b'"' };
        let escape_byte = if escape == Escape::Backslash { b'\\' } else { b'"' };
        while let Some(distance) = memchr::memchr3(b'"', terminator, escape_byte, &bytes[offset..])
        {
            offset += distance;
            if bytes[offset] == b'\\'
                || escape == Escape::Doubled && bytes[offset..].starts_with(b"\"\"")
            {
                offset = bytes.len().min(offset + 2);
                continue;
            }
            let cell_end = self.find_cell_end(bytes, offset);
            if bytes[offset] == b'"' && bytes[offset + 1..cell_end].trim_ascii().is_empty() {
                return QuoteMatch::ClosedAt(offset);
            }
            return QuoteMatch::Unclosed { is_incomplete: cell_end == bytes.len() };
        }
        QuoteMatch::Unclosed { is_incomplete: true }
    }

    /// Returns the byte offset after the last complete row of `text`.
    pub(crate) fn find_row_boundary(self, text: &str) -> usize {
        if self.delimiter == "::" || !text.contains('"') {
            return find_line_boundary(text, self.newline);
        }
        let mut offset = 0;
        let mut cells = Vec::new();
        loop {
            let end = self.split_row(text, offset, &mut cells);
            if end.is_incomplete {
                return offset;
            }
            offset = end.next_offset;
        }
    }
}

/// Returns the byte offset after the last `newline` in `text`, or 0 if there is none.
pub(super) fn find_line_boundary(text: &str, newline: u8) -> usize {
    memchr::memrchr(newline, text.as_bytes()).map_or(0, |offset| offset + 1)
}

/// Decodes `\"` and `\\`. Any other backslash is text.
fn unescape_backslashes(cell: &str) -> String {
    let parts: Vec<String> = cell.split("\\\\").map(|part| part.replace("\\\"", "\"")).collect();
    parts.join("\\")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_proptest_config;

    /// Returns each row's cells and its `has_unclosed_quote`.
    fn split_rows(delimiter: &'static str, text: &str) -> Vec<(Vec<String>, bool)> {
        let mut rows = Vec::new();
        let mut cells = Vec::new();
        let mut offset = 0;
        while offset < text.len() {
            let end = Dialect { delimiter, newline: b'\n' }.split_row(text, offset, &mut cells);
            rows.push((
                cells.iter().map(|cell| cell.to_string()).collect(),
                end.has_unclosed_quote,
            ));
            offset = end.next_offset;
        }
        rows
    }

    #[test]
    fn double_colon_delimiter_ignores_single_colons() {
        assert_eq!(split_rows("::", "7::\"Up\": Again::War\n")[0].0, ["7", "\"Up\": Again", "War"]);
    }

    #[test]
    fn unclosed_quote_affects_only_its_row() {
        let parsed_rows = split_rows(",", "1,\"Open,x\n2,Plain,y\n3,\"Shut, The\",z\n");
        assert_eq!(parsed_rows.iter().map(|row| row.1).collect::<Vec<_>>(), [true, false, false]);
        assert_eq!(parsed_rows[2].0, ["3", "Shut, The", "z"]);
    }

    #[test]
    fn backslashes_escape_quotes_only_where_rfc_4180_fails() {
        let parsed_rows =
            split_rows(";", r#""The \"Salt\" Ledger";"Tales of \"Tom\"";"C:\";"a\\b \"c\"""#);
        let expected = [r#"The "Salt" Ledger"#, r#"Tales of "Tom""#, r"C:\", r#"a\b "c""#];
        assert_eq!(parsed_rows, [(expected.map(String::from).to_vec(), false)]);
    }

    #[test]
    fn unmatched_quotes_in_tsv_are_literal() {
        let parsed_rows = split_rows("\t", "1\t\"Open\tx\n2\tShut\"\ty\n");
        assert_eq!(parsed_rows[0], (vec!["1".into(), "\"Open".into(), "x".into()], false));
        assert_eq!(parsed_rows[1].0, ["2", "Shut\"", "y"]);
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn quoted_cells_round_trip(
            table in prop::collection::vec(prop::collection::vec("[aé,;\"\n ]{0,6}", 1..4), 1..6),
        ) {
            let quote_cell = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
            let format_row = |row: &Vec<String>|
                row.iter().map(quote_cell).collect::<Vec<_>>().join(",") + "\n";
            let parsed_rows = split_rows(",", &table.iter().map(format_row).collect::<String>());
            prop_assert_eq!(parsed_rows.into_iter().map(|row| row.0).collect::<Vec<_>>(), table);
        }

        #[test]
        fn rows_do_not_depend_on_block_boundaries(
            prefix in "[aé,:\\\\\t\"\n\r ]{0,30}",
            suffix in "[aé,:\\\\\t\"\n\r ]{0,30}",
            delimiter in prop::sample::select(Dialect::DELIMITERS.to_vec()),
        ) {
            let boundary = Dialect { delimiter, newline: b'\n' }.find_row_boundary(&prefix);
            let text = prefix + &suffix;
            let mut rows_by_block = split_rows(delimiter, &text[..boundary]);
            rows_by_block.extend(split_rows(delimiter, &text[boundary..]));
            prop_assert_eq!(rows_by_block, split_rows(delimiter, &text));
        }
    }
}
