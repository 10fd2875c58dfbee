//! Prints rows as aligned columns.

use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str, style};

use super::{Stdout, sanitize_for_terminal, wrap_text};

struct ColumnLayout {
    width: usize,
    alignment: Alignment,
}

/// Prints `rows` under `header`. Each row has one cell per column. Numeric columns are right-aligned.
pub fn print_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    print_table_with_notes(header, &rows, &[])
}

/// Like [`print_table`], with `notes[i]` wrapped and indented below `rows[i]`.
pub fn print_table_with_notes(
    header: &[&str],
    rows: &[Vec<String>],
    notes: &[Option<&str>],
) -> io::Result<()> {
    let layouts: Vec<ColumnLayout> = header
        .iter()
        .enumerate()
        .map(|(column_index, name)| compute_layout(name, rows, column_index))
        .collect();

    let mut writer = io::BufWriter::new(Stdout);
    writeln!(writer, "{}", style(format_row(header, &layouts)).bold())?;
    for (row_index, row) in rows.iter().enumerate() {
        writeln!(writer, "{}", format_row(row, &layouts))?;
        if let Some(Some(note)) = notes.get(row_index) {
            writeln!(writer, "{}", wrap_text(note, 2))?;
        }
    }
    writer.flush()
}

fn compute_layout(name: &str, rows: &[Vec<String>], column_index: usize) -> ColumnLayout {
    let mut layout = ColumnLayout { width: measure_cell(name), alignment: Alignment::Right };
    for row in rows {
        let cell = &row[column_index];
        layout.width = layout.width.max(measure_cell(cell));
        if !is_numeric(cell) {
            layout.alignment = Alignment::Left;
        }
    }
    layout
}

fn format_row(cells: &[impl AsRef<str>], layouts: &[ColumnLayout]) -> String {
    let mut padded_cells = Vec::new();
    for (cell, layout) in cells.iter().zip(layouts) {
        let cell = sanitize_cell(cell.as_ref());
        padded_cells.push(pad_str(&cell, layout.width, layout.alignment, None).into_owned());
    }
    padded_cells.join("  ").trim_end().to_owned()
}

fn is_numeric(cell: &str) -> bool {
    cell.chars().all(|character| character.is_ascii_digit() || ".,%+-".contains(character))
}

fn measure_cell(cell: &str) -> usize {
    measure_text_width(&sanitize_cell(cell))
}

fn sanitize_cell(cell: &str) -> String {
    sanitize_for_terminal(cell).replace('\n', " ")
}
