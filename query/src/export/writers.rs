//! The encodings of an export.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    sync::Arc,
};

use arrow_array::{ArrayRef, Float32Array, Int32Array, RecordBatch, StringArray};
use guru_schema::control::escape_json_controls;
use parquet::{arrow::ArrowWriter, basic::Compression, file::properties::WriterProperties};

use super::{ExportRow, Format};
use crate::spreadsheet::{escape_formula, escape_key};

const COLUMN_NAMES: [&str; 5] = ["key", "rank", "similar_key", "score", "reason"];

pub(super) trait RowWriter {
    fn write_rows(&mut self, rows: Vec<ExportRow>) -> io::Result<()>;

    /// Writes any footer, and flushes.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub(super) fn create_writer(format: Format, file: &File) -> io::Result<Box<dyn RowWriter + '_>> {
    Ok(match format {
        Format::Parquet => {
            // Snappy is the codec that every Parquet reader has.
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
            let schema = build_batch(&[])?.schema();
            Box::new(ArrowWriter::try_new(file, schema, Some(properties.build()))?)
        }
        Format::Csv => {
            let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(file);
            writer.write_record(COLUMN_NAMES)?;
            Box::new(writer)
        }
        Format::JsonLines => Box::new(JsonLinesWriter(BufWriter::new(file))),
    })
}

fn build_batch(rows: &[ExportRow]) -> io::Result<RecordBatch> {
    let arrays: [ArrayRef; 5] = [
        Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.key))),
        Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.rank))),
        Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.similar_key))),
        Arc::new(Float32Array::from_iter_values(rows.iter().map(|row| row.score))),
        Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.reason))),
    ];
    RecordBatch::try_from_iter(COLUMN_NAMES.into_iter().zip(arrays)).map_err(io::Error::other)
}

impl RowWriter for ArrowWriter<&File> {
    /// Writes one row group, which bounds the memory use.
    fn write_rows(&mut self, rows: Vec<ExportRow>) -> io::Result<()> {
        ArrowWriter::write(self, &build_batch(&rows)?)?;
        Ok(ArrowWriter::flush(self)?)
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        self.close()?;
        Ok(())
    }
}

impl RowWriter for csv::Writer<&File> {
    fn write_rows(&mut self, rows: Vec<ExportRow>) -> io::Result<()> {
        for ExportRow { key, rank, similar_key, score, reason } in rows {
            let reason = escape_formula(reason);
            self.serialize((escape_key(&key), rank, escape_key(&similar_key), score, reason))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

struct JsonLinesWriter<'a>(BufWriter<&'a File>);

impl RowWriter for JsonLinesWriter<'_> {
    fn write_rows(&mut self, rows: Vec<ExportRow>) -> io::Result<()> {
        for row in rows {
            writeln!(self.0, "{}", escape_json_controls(&serde_json::to_string(&row)?))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.0.flush()
    }
}
