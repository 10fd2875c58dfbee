//! Decoding Parquet to record batches, one row group at a time, with range requests.

mod file_slices;
mod pages;

use std::{ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{
            ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
            RowSelectionPolicy,
        },
    },
    errors::ParquetError,
    file::{metadata::ParquetMetaDataReader, statistics::Statistics},
};
use rayon::prelude::*;

use self::file_slices::FileSlices;
use crate::{DataFile, Error, Result, filter::ItemFilter, store::Store};

/// The number of bytes first fetched from the end of a file. Nearly every footer fits in it.
const FOOTER_SIZE_HINT: u64 = 64 * 1024;

/// A Parquet file whose footer has been read.
pub(crate) struct ParquetFile<'a> {
    store: &'a Store,
    file: &'a DataFile,
    metadata: ArrowReaderMetadata,
}

impl<'a> ParquetFile<'a> {
    pub(crate) fn open(store: &'a Store, file: &'a DataFile) -> Result<Self> {
        let mut reader = ParquetMetaDataReader::new();
        let mut suffix_length = FOOTER_SIZE_HINT;
        let footer = loop {
            let start = file.size.saturating_sub(suffix_length);
            let suffix = store.get_range(&file.path, start..file.size)?;
            match reader.try_parse_sized(&suffix, file.size) {
                Err(ParquetError::NeedMoreData(length)) if length as u64 > suffix_length => {
                    suffix_length = length as u64;
                }
                result => break result.and_then(|()| reader.finish()),
            }
        };

        let metadata = footer
            .and_then(|footer| {
                ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new())
            })
            .map_err(|error| Error::corrupt(&file.path, error))?;
        Ok(Self { store, file, metadata })
    }

    /// Makes the string `column` decode as a dictionary array.
    pub(crate) fn with_dictionary_column(self, column: &str) -> Result<Self> {
        let convert_field = |field: &FieldRef| {
            if field.name() == column {
                Field::new_dictionary(column, DataType::Int32, DataType::Utf8, false).into()
            } else {
                field.clone()
            }
        };
        let fields: Fields = self.metadata.schema().fields().iter().map(convert_field).collect();
        let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
        let metadata = ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)
            .map_err(|_| self.build_column_error(column))?;
        Ok(Self { metadata, ..self })
    }

    /// [Reads](Self::read_row_group) every row group in parallel, and applies `map_batch` to each
    /// batch. The results are in row order.
    pub(crate) fn map_batches<T: Send>(
        &self,
        columns: &[&str],
        filter: Option<&ItemFilter>,
        map_batch: &(dyn Fn(&RecordBatch) -> Result<T> + Sync),
    ) -> Result<Vec<T>> {
        let results: Vec<Vec<T>> = (0..self.row_group_count())
            .into_par_iter()
            .map(|index| {
                self.read_row_group(index, columns, filter)?.iter().map(map_batch).collect()
            })
            .collect::<Result<_>>()?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Decodes `columns` of every row group.
    pub(crate) fn read_batches(&self, columns: &[&str]) -> Result<Vec<RecordBatch>> {
        self.map_batches(columns, None, &|batch| Ok(batch.clone()))
    }

    pub(crate) fn row_group_count(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// Returns the least and greatest value of the integer `column` in a row group, if they are
    /// recorded.
    pub(crate) fn get_value_range(&self, group_index: usize, column: &str) -> Option<[i32; 2]> {
        let chunk = self.metadata.metadata().row_group(group_index).column(self.find_leaf(column)?);
        let Statistics::Int32(bounds) = chunk.statistics()? else { return None };
        Some([*bounds.min_opt()?, *bounds.max_opt()?])
    }

    fn find_leaf(&self, column: &str) -> Option<usize> {
        self.metadata.parquet_schema().columns().iter().position(|leaf| leaf.name() == column)
    }

    /// Decodes `columns` of the rows that match `filter` in one row group.
    pub(crate) fn read_row_group(
        &self,
        group_index: usize,
        columns: &[&str],
        filter: Option<&ItemFilter>,
    ) -> Result<Vec<RecordBatch>> {
        let Some(filter) = filter else {
            return self.fetch_columns(group_index, columns, None)?.decode(columns, None);
        };
        if !filter.may_match(self, group_index) {
            return Ok(Vec::new());
        }

        // Unless a match is likely, the id columns are searched before the others are fetched.
        let pages = self.select_pages(group_index, filter);
        if pages.as_ref().is_some_and(|pages| !pages.selects_any()) {
            return Ok(Vec::new());
        }
        let is_match_likely = filter.is_match_likely || pages.is_some();
        let first_columns = if is_match_likely { columns } else { filter.columns };
        let mut row_group = self.fetch_columns(group_index, first_columns, pages)?;
        let row_ranges = filter.find_matching_ranges(&row_group)?;
        if row_ranges.is_empty() {
            return Ok(Vec::new());
        }
        if !is_match_likely {
            row_group = self.fetch_columns(group_index, columns, None)?;
        }
        row_group.decode(columns, Some(row_ranges))
    }

    /// The error for a `column` that is missing, or has an unexpected type or value.
    pub(crate) fn build_column_error(&self, column: &str) -> Error {
        Error::corrupt(&self.file.path, format!("column `{column}` does not match the schema"))
    }

    fn build_projection(&self, columns: &[&str]) -> ProjectionMask {
        ProjectionMask::columns(self.metadata.parquet_schema(), columns.iter().copied())
    }

    /// Fetches `columns` of one row group: only the pages that hold `selection`, if there is one.
    fn fetch_columns(
        &self,
        group_index: usize,
        columns: &[&str],
        selection: Option<RowSelection>,
    ) -> Result<FetchedRowGroup<'_>> {
        let projection = self.build_projection(columns);
        let chunks = self.metadata.metadata().row_group(group_index).columns();
        let leaf_indices = (0..chunks.len()).filter(|&index| projection.leaf_included(index));
        let ranges = match &selection {
            Some(selection) => leaf_indices
                .flat_map(|index| self.list_page_ranges(group_index, index, selection))
                .collect(),
            None => {
                let ranges = leaf_indices.map(|index| self.get_chunk_range(group_index, index));
                Vec::from_iter(ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)))
            }
        };
        let slices = FileSlices::fetch(self.store, &self.file.path, ranges)?;
        Ok(FetchedRowGroup { file: self, group_index, slices, selection })
    }

    fn get_chunk_range(&self, group_index: usize, leaf_index: usize) -> Range<u64> {
        let chunk = self.metadata.metadata().row_group(group_index).column(leaf_index);
        let (offset, length) = chunk.byte_range();
        offset..offset + length
    }
}

/// The encoded bytes of some columns of a row group.
pub(crate) struct FetchedRowGroup<'a> {
    pub(crate) file: &'a ParquetFile<'a>,
    group_index: usize,
    slices: FileSlices,
    /// The rows that were fetched, unless all were.
    selection: Option<RowSelection>,
}

impl FetchedRowGroup<'_> {
    /// Decodes `columns`, which must have been fetched, for `row_ranges` of the fetched rows or else
    /// for all of them.
    pub(crate) fn decode(
        &self,
        columns: &[&str],
        row_ranges: Option<Vec<Range<usize>>>,
    ) -> Result<Vec<RecordBatch>> {
        let ParquetFile { file: DataFile { path, .. }, metadata, .. } = self.file;
        let mut row_count = metadata.metadata().row_group(self.group_index).num_rows() as usize;
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.slices.clone(),
            metadata.clone(),
        );
        let mut selection = self.selection.clone();
        if let Some(fetched_rows) = &selection {
            row_count = fetched_rows.row_count();
            // A mask would decode the pages between the selected rows, which were not fetched.
            builder = builder.with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        if let Some(row_ranges) = row_ranges {
            let rows = RowSelection::from_consecutive_ranges(row_ranges.into_iter(), row_count);
            row_count = rows.row_count();
            selection = Some(match selection {
                Some(fetched_rows) => fetched_rows.and_then(&rows),
                None => rows,
            });
        }
        if let Some(selection) = selection {
            builder = builder.with_row_selection(selection);
        }

        builder
            .with_row_groups(vec![self.group_index])
            .with_projection(self.file.build_projection(columns))
            .with_batch_size(row_count.max(1))
            .build()
            .map_err(|error| Error::corrupt(path, error))?
            .map(|batch| batch.map_err(|error| Error::corrupt(path, error)))
            .collect()
    }
}
