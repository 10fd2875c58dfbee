//! Encoding rows as a Parquet file.

use std::{
    io::{self, Write},
    ops::Range,
    slice,
    sync::Arc,
};

use arrow_array::{ArrayRef, RecordBatch, cast::AsArray, types::Int32Type};
use arrow_schema::{Field, Schema, SchemaRef};
use bytes::Bytes;
use guru_schema::{Column, Row, TableKind, TableSchema};
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_writer::{ArrowColumnChunk, ArrowWriterOptions, compute_leaves},
    },
    errors::Result as ParquetResult,
    file::{
        metadata::{ColumnChunkMetaData, RowGroupMetaData},
        properties::WriterPropertiesBuilder,
        statistics::Statistics,
        writer::SerializedFileWriter,
    },
};

use crate::{
    DataFile, Error, Result,
    writer_properties::{build_properties, skip_useless_compression},
};

/// Rows whose type is erased, so that the code that writes them is compiled once.
pub(crate) trait RowBuffer: Send + Sync {
    fn row_count(&self) -> usize;

    /// Converts the rows in `range` to one array per column.
    fn to_arrays(&self, range: Range<usize>) -> Vec<ArrayRef>;
}

impl<R: Row> RowBuffer for &[R] {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn to_arrays(&self, range: Range<usize>) -> Vec<ArrayRef> {
        R::to_arrays(&self[range])
    }
}

impl<R: Row> RowBuffer for Vec<R> {
    fn row_count(&self) -> usize {
        self.len()
    }

    fn to_arrays(&self, range: Range<usize>) -> Vec<ArrayRef> {
        R::to_arrays(&self[range])
    }
}

impl RowBuffer for RecordBatch {
    fn row_count(&self) -> usize {
        self.num_rows()
    }

    fn to_arrays(&self, range: Range<usize>) -> Vec<ArrayRef> {
        self.slice(range.start, range.len()).columns().to_vec()
    }
}

/// A Parquet file in memory.
pub(crate) struct EncodedFile {
    pub(crate) bytes: Bytes,
    pub(crate) row_count: u64,
    /// The BLAKE3 hash of `bytes`, in hexadecimal.
    pub(crate) blake3: String,
    /// See [`DataFile::key_range`].
    key_range: Option<[i32; 2]>,
}

impl EncodedFile {
    /// Encodes `rows[range]` in row groups of `table.group_rows`.
    pub(crate) fn from_rows(
        table: &TableSchema,
        rows: &dyn RowBuffer,
        range: Range<usize>,
    ) -> Result<Self> {
        let mut row_groups =
            split_range(range.clone(), table.rows_per_group).map(|group| rows.to_arrays(group));
        Self::from_row_groups(table, &(table.columns)(), &mut row_groups, range.len())
    }

    /// Encodes `rows` that were read from a file of `table`, which may predate some columns.
    pub(crate) fn from_batch(table: &TableSchema, rows: &RecordBatch) -> Result<Self> {
        let mut columns = (table.columns)();
        columns.retain(|column| rows.column_by_name(column.name).is_some());
        let mut row_groups = split_range(0..rows.num_rows(), table.rows_per_group)
            .map(|group| rows.to_arrays(group));
        Self::from_row_groups(table, &columns, &mut row_groups, rows.num_rows())
    }

    /// Encodes a file that has the columns of `table` and no rows.
    pub(crate) fn without_rows(table: &TableSchema) -> Result<Self> {
        Self::from_row_groups(table, &(table.columns)(), &mut std::iter::empty(), 0)
    }

    fn from_row_groups(
        table: &TableSchema,
        columns: &[Column],
        row_groups: &mut dyn Iterator<Item = Vec<ArrayRef>>,
        row_count: usize,
    ) -> Result<Self> {
        // A log's files are listed from their names, which hold no range.
        let key_index = columns
            .iter()
            .position(|column| table.kind != TableKind::Log && column.name == table.key[0]);
        let mut key_range = None;
        let mut row_groups = row_groups.inspect(|arrays| {
            if let Some(keys) =
                key_index.and_then(|index| arrays[index].as_primitive_opt::<Int32Type>())
            {
                key_range = keys.values().iter().fold(key_range, widen_range);
            }
        });
        let bytes = encode_parquet(table, columns, &mut row_groups)
            .map_err(|source| Error::Encode { table: table.name, source })?;
        let blake3 = blake3::hash(&bytes).to_string();
        Ok(Self { bytes, row_count: row_count as u64, blake3, key_range })
    }

    /// Finishes the file that `writer` has written for `table`.
    pub(crate) fn from_writer(
        table: &TableSchema,
        writer: SerializedFileWriter<Vec<u8>>,
    ) -> ParquetResult<Self> {
        let row_groups = writer.flushed_row_groups();
        let row_count = row_groups.iter().map(|group| group.num_rows() as u64).sum();
        let get_key_range = |group: &RowGroupMetaData| {
            let key =
                group.columns().iter().find(|chunk| chunk.column_descr().name() == table.key[0]);
            let Statistics::Int32(bounds) = key?.statistics()? else { return None };
            Some([*bounds.min_opt()?, *bounds.max_opt()?])
        };
        let key_ranges: Option<Vec<_>> = row_groups.iter().map(get_key_range).collect();
        let key_range =
            key_ranges.and_then(|ranges| ranges.iter().flatten().fold(None, widen_range));

        let bytes = Bytes::from(writer.into_inner()?);
        Ok(Self { blake3: blake3::hash(&bytes).to_string(), bytes, row_count, key_range })
    }

    /// The manifest entry of this file when it is stored at `path`.
    pub(crate) fn to_data_file(&self, path: String) -> DataFile {
        let Self { row_count, key_range, .. } = *self;
        let size = self.bytes.len() as u64;
        DataFile { path, row_count, size, blake3: self.blake3.clone(), key_range }
    }
}

fn widen_range(range: Option<[i32; 2]>, &value: &i32) -> Option<[i32; 2]> {
    let [min, max] = range.unwrap_or([value; 2]);
    Some([min.min(value), max.max(value)])
}

/// Splits `range` into consecutive ranges of `chunk_size`. The last may be shorter.
pub(crate) fn split_range(
    range: Range<usize>,
    chunk_size: usize,
) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(chunk_size).map(move |start| start..end.min(start + chunk_size))
}

fn encode_parquet(
    table: &TableSchema,
    columns: &[Column],
    row_groups: &mut dyn Iterator<Item = Vec<ArrayRef>>,
) -> ParquetResult<Bytes> {
    let mut row_groups = row_groups.peekable();
    let properties = build_properties(table, columns, row_groups.peek().map(Vec::as_slice))?;
    let schema = build_arrow_schema(columns);
    let mut writer = create_writer(Vec::new(), schema.clone(), properties)?;
    for arrays in row_groups {
        writer.write(&RecordBatch::try_new(schema.clone(), arrays)?)?;
        writer.flush()?;
    }
    Ok(writer.into_inner()?.into())
}

/// Encodes `values` as the chunk of `column` that replaces `stored_chunk`.
pub(crate) fn encode_column(
    table: &TableSchema,
    column: &Column,
    values: ArrayRef,
    stored_chunk: &ColumnChunkMetaData,
) -> ParquetResult<ArrowColumnChunk> {
    let columns = slice::from_ref(column);
    let properties = build_properties(table, columns, Some(slice::from_ref(&values)))?;
    let properties = skip_useless_compression(properties, column, stored_chunk);
    let schema = build_arrow_schema(columns);
    let (_, factory) =
        create_writer(io::sink(), schema.clone(), properties)?.into_serialized_writer()?;
    let mut writer = factory.create_column_writers(0)?.remove(0);
    for leaf in compute_leaves(schema.field(0), &values)? {
        writer.write(&leaf)?;
    }
    writer.close()
}

/// Creates a writer that takes the encoded column chunks of `table`.
pub(crate) fn create_file_writer(
    table: &TableSchema,
    buffer: Vec<u8>,
) -> ParquetResult<SerializedFileWriter<Vec<u8>>> {
    let columns = (table.columns)();
    let properties = build_properties(table, &columns, None)?;
    Ok(create_writer(buffer, build_arrow_schema(&columns), properties)?.into_serialized_writer()?.0)
}

fn create_writer<W: Write + Send>(
    sink: W,
    schema: SchemaRef,
    properties: WriterPropertiesBuilder,
) -> ParquetResult<ArrowWriter<W>> {
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    ArrowWriter::try_new_with_options(sink, schema, options)
}

pub(crate) fn build_arrow_schema(columns: &[Column]) -> SchemaRef {
    let to_field =
        |column: &Column| Field::new(column.name, column.data_type.clone(), column.nullable);
    Arc::new(Schema::new(Vec::from_iter(columns.iter().map(to_field))))
}
