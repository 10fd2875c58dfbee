//! A whole Parquet file in memory, whose columns can be decoded or copied.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use guru_schema::{Column, Row, TableSchema};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
            RowSelectionPolicy,
        },
    },
    column::writer::ColumnCloseResult,
    file::metadata::{PageIndexPolicy, RowGroupMetaData},
};

use crate::{DataFile, Error, Result, encode::build_arrow_schema};

/// The content of a file of `table`. Each column has one leaf, so one index serves for both.
pub(crate) struct StoredFile {
    pub(super) table: TableSchema,
    pub(super) columns: Vec<Column>,
    pub(super) file: DataFile,
    pub(super) bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

impl StoredFile {
    pub(super) fn parse(table: TableSchema, file: &DataFile, bytes: Bytes) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_page_index_policy(match table.rows_per_page {
            Some(_) => PageIndexPolicy::Optional,
            None => PageIndexPolicy::Skip,
        });
        let metadata = ArrowReaderMetadata::load(&bytes, options)
            .map_err(|error| Error::corrupt(&file.path, error))?;
        Ok(Self { table, columns: (table.columns)(), file: file.clone(), bytes, metadata })
    }

    /// Whether the file has the columns and the page index that a new file of its table would have.
    pub(super) fn has_current_layout(&self) -> bool {
        let has_page_index =
            |group: &RowGroupMetaData| group.column(0).offset_index_range().is_some();
        let mut row_groups = self.metadata.metadata().row_groups().iter();
        self.metadata.schema().fields() == build_arrow_schema(&self.columns).fields()
            && (self.table.rows_per_page.is_none() || row_groups.all(has_page_index))
    }

    pub(crate) fn row_group_count(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    pub(super) fn count_rows(&self, group_index: usize) -> usize {
        self.metadata.metadata().row_group(group_index).num_rows() as usize
    }

    /// Returns the index of the column `name`, which the table must have.
    pub(crate) fn find_column(&self, name: &str) -> usize {
        let index = self.columns.iter().position(|column| column.name == name);
        index.expect("the table has its key columns")
    }

    /// Returns what a writer needs to copy one column chunk from [`Self::bytes`].
    pub(super) fn describe_chunk(
        &self,
        group_index: usize,
        column_index: usize,
    ) -> ColumnCloseResult {
        let footer = self.metadata.metadata();
        let metadata = footer.row_group(group_index).column(column_index).clone();
        let pages = footer.page_index();
        ColumnCloseResult {
            bytes_written: metadata.compressed_size() as u64,
            rows_written: self.count_rows(group_index) as u64,
            metadata,
            bloom_filter: None,
            column_index: pages
                .and_then(|pages| pages.column_index(group_index, column_index))
                .cloned(),
            offset_index: pages
                .and_then(|pages| pages.offset_index(group_index, column_index))
                .cloned(),
        }
    }

    /// Decodes one column of a row group: its `row_ranges`, or else all rows.
    pub(crate) fn decode_column(
        &self,
        group_index: usize,
        column_index: usize,
        row_ranges: Option<&[Range<usize>]>,
    ) -> Result<ArrayRef> {
        let projection = ProjectionMask::roots(self.metadata.parquet_schema(), [column_index]);
        Ok(self.decode(group_index, projection, row_ranges)?.column(0).clone())
    }

    /// Decodes the `row_ranges` of a row group.
    pub(crate) fn decode_rows<R: Row>(
        &self,
        group_index: usize,
        row_ranges: &[Range<usize>],
    ) -> Result<Vec<R>> {
        self.convert_batch(&self.decode(group_index, ProjectionMask::all(), Some(row_ranges))?)
    }

    /// Converts one array per column to rows.
    pub(crate) fn convert_arrays<R: Row>(&self, arrays: Vec<ArrayRef>) -> Result<Vec<R>> {
        let batch = RecordBatch::try_new(self.metadata.schema().clone(), arrays);
        self.convert_batch(&batch.map_err(|error| self.build_error(error))?)
    }

    fn convert_batch<R: Row>(&self, batch: &RecordBatch) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        R::from_batch(batch, &mut rows).map_err(|column| {
            self.build_error(format!("column `{column}` has an invalid value"))
        })?;
        Ok(rows)
    }

    /// Returns the error for a file that cannot be decoded.
    pub(crate) fn build_error(&self, reason: impl std::fmt::Display) -> Error {
        Error::corrupt(&self.file.path, reason)
    }

    fn decode(
        &self,
        group_index: usize,
        projection: ProjectionMask,
        row_ranges: Option<&[Range<usize>]>,
    ) -> Result<RecordBatch> {
        let mut row_count = self.count_rows(group_index);
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            self.metadata.clone(),
        );
        if let Some(row_ranges) = row_ranges {
            let selection =
                RowSelection::from_consecutive_ranges(row_ranges.iter().cloned(), row_count);
            row_count = selection.row_count();
            // A mask would decompress the pages between the selected rows.
            builder = builder
                .with_row_selection(selection)
                .with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        let mut batches = builder
            .with_row_groups(vec![group_index])
            .with_projection(projection)
            .with_batch_size(row_count)
            .build()
            .map_err(|error| self.build_error(error))?;
        match batches.next().transpose().map_err(|error| self.build_error(error))? {
            Some(batch) if batch.num_rows() == row_count => Ok(batch),
            _ => Err(self.build_error(format!("row group {group_index} lacks rows"))),
        }
    }
}
