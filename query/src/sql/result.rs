//! A query's result, and its CSV, JSON and Parquet encodings.

use std::io::{self, Write};

use guru_schema::control::escape_json_controls;
use polars::prelude::{AnyValue, DataFrame, ParquetWriter, TimeUnit};
use serde_json::{Map, Value};

/// The rows that a query returned.
#[derive(Debug)]
pub struct QueryResult(pub(super) DataFrame);

impl QueryResult {
    /// The column names.
    pub fn columns(&self) -> Vec<&str> {
        self.0.columns().iter().map(|column| column.name().as_str()).collect()
    }

    /// Iterates over the rows, with each value converted to JSON.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Vec<Value>> {
        let columns = self.0.columns().iter();
        let mut column_iterators: Vec<_> =
            columns.map(|column| column.as_materialized_series().iter()).collect();
        (0..self.0.height()).map(move |_| {
            column_iterators.iter_mut().filter_map(Iterator::next).map(to_json).collect()
        })
    }

    /// Writes CSV in which no cell is a spreadsheet formula. Lists are written as JSON.
    pub fn write_csv(&self, writer: impl Write) -> io::Result<()> {
        let mut csv_writer = csv::Writer::from_writer(writer);
        let header = self.columns().into_iter().map(Value::from).collect();
        for row in std::iter::once(header).chain(self.rows()) {
            csv_writer.write_record(row.into_iter().map(format_csv_cell)).map_err(to_io_error)?;
        }
        csv_writer.flush()
    }

    /// Writes a JSON array, with one row's object on each line.
    pub fn write_json(&self, mut writer: impl Write) -> io::Result<()> {
        let columns = self.columns();
        write!(writer, "[")?;
        for (row_index, row) in self.rows().enumerate() {
            let object: Map<_, _> = columns.iter().map(|&name| name.to_owned()).zip(row).collect();
            let json = Value::Object(object).to_string();
            let separator = if row_index == 0 { "" } else { "," };
            write!(writer, "{separator}\n  {}", escape_json_controls(&json))?;
        }
        writeln!(writer, "\n]")?;
        writer.flush()
    }

    /// Writes one Parquet file.
    pub fn write_parquet(mut self, mut writer: impl Write) -> io::Result<()> {
        // Encoding into a buffer first preserves the `io::ErrorKind` of a failed write.
        let mut buffer = Vec::new();
        ParquetWriter::new(&mut buffer).finish(&mut self.0).map_err(io::Error::other)?;
        writer.write_all(&buffer)?;
        writer.flush()
    }
}

/// Formats `value` for a table cell: null is empty, and a string is unquoted.
pub fn format_cell(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn format_csv_cell(value: Value) -> String {
    match value {
        Value::String(text) => crate::spreadsheet::escape_formula(text),
        other => format_cell(other),
    }
}

/// Preserves the `io::ErrorKind`, by which the caller detects a broken pipe.
fn to_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// Converting through `text` gives an `f32` its shortest decimal form. NaN and infinities, which
/// JSON lacks, remain strings.
fn parse_number(text: String) -> Value {
    text.parse().map_or(Value::String(text), Value::Number)
}

fn to_json(cell: AnyValue) -> Value {
    match cell {
        AnyValue::Null => Value::Null,
        AnyValue::Boolean(boolean) => boolean.into(),
        AnyValue::Int32(integer) => integer.into(),
        AnyValue::Float32(float) => parse_number(format!("{float:?}")),
        AnyValue::Float64(float) => parse_number(format!("{float:?}")),
        AnyValue::List(list) | AnyValue::Array(list, _) => list.iter().map(to_json).collect(),
        AnyValue::Struct(..) => to_json(cell.into_static()),
        AnyValue::StructOwned(values_and_fields) => {
            let (values, fields) = *values_and_fields;
            let names = fields.iter().map(|field| field.name().to_string());
            names.zip(values.into_iter().map(to_json)).collect()
        }
        AnyValue::Datetime(micros, TimeUnit::Microseconds, Some(_))
            if let Ok(timestamp) = jiff::Timestamp::from_microsecond(micros) =>
        {
            timestamp.to_string().into()
        }
        _ if let Some(text) = cell.get_str() => text.into(),
        _ if cell.dtype().is_numeric() => parse_number(cell.to_string()),
        _ => cell.to_string().into(),
    }
}
