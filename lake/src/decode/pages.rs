//! Using a file's page index, so that a lookup fetches only the pages that may hold its keys.

use std::{ops::Range, sync::Arc};

use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection},
    file::{
        metadata::{ColumnChunkMask, PageIndexPolicy, ParquetMetaDataReader},
        page_index::column_index::ColumnIndexMetaData,
    },
};

use super::ParquetFile;
use crate::{Error, Result, filter::ItemFilter};

impl ParquetFile<'_> {
    /// Reads the page index of `columns` in the row groups that `filter` may match, if the file has
    /// one and `filter` is a key lookup.
    pub(crate) fn with_page_index(self, columns: &[&str], filter: &ItemFilter) -> Result<Self> {
        let (true, Some(key_leaf)) = (filter.is_key_lookup, self.find_leaf(filter.columns[0]))
        else {
            return Ok(self);
        };
        let footer = self.metadata.metadata();
        let group_indices: Vec<usize> =
            (0..self.row_group_count()).filter(|&index| filter.may_match(&self, index)).collect();
        // Column indices precede offset indices, and both are in row group order.
        let first_chunk =
            group_indices.first().map(|&index| footer.row_group(index).column(key_leaf));
        let Some(first_range) = first_chunk.and_then(|chunk| chunk.column_index_range()) else {
            return Ok(self);
        };
        let suffix = self.store.get_range(&self.file.path, first_range.start..self.file.size)?;

        let projection = self.build_projection(columns);
        let leaf_count = self.metadata.parquet_schema().num_columns();
        let leaf_indices = (0..leaf_count).filter(|&index| projection.leaf_included(index));
        let key_mask = ColumnChunkMask::row_groups_and_columns(group_indices.clone(), [key_leaf]);
        let mut reader = ParquetMetaDataReader::new_with_metadata(footer.as_ref().clone())
            .with_page_index_policy(PageIndexPolicy::Optional)
            .with_column_index_mask(key_mask)
            .with_offset_index_mask(ColumnChunkMask::row_groups_and_columns(
                group_indices,
                leaf_indices,
            ));
        let metadata = reader
            .read_page_indexes_sized(&suffix, self.file.size)
            .and_then(|()| reader.finish())
            .and_then(|footer| {
                ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new())
            })
            .map_err(|error| Error::corrupt(&self.file.path, error))?;
        Ok(Self { metadata, ..self })
    }

    /// Returns the rows of the pages that `filter` may match, or `None` without a page index.
    pub(super) fn select_pages(
        &self,
        group_index: usize,
        filter: &ItemFilter,
    ) -> Option<RowSelection> {
        let footer = self.metadata.metadata();
        let page_index = footer.page_index()?;
        let key_leaf = self.find_leaf(filter.columns[0])?;
        let ColumnIndexMetaData::INT32(bounds) = page_index.column_index(group_index, key_leaf)?
        else {
            return None;
        };
        let pages = page_index.page_locations(group_index, key_leaf)?;
        let row_count = footer.row_group(group_index).num_rows() as usize;
        let get_first_row =
            |index: usize| pages.get(index).map_or(row_count, |page| page.first_row_index as usize);

        let page_bounds = bounds.min_values().iter().zip(bounds.max_values()).enumerate();
        let row_ranges = page_bounds
            .filter(|&(_, (&min, &max))| filter.may_match_range(min, max))
            .map(|(index, _)| get_first_row(index)..get_first_row(index + 1));
        Some(RowSelection::from_consecutive_ranges(row_ranges, row_count))
    }

    /// Returns the byte ranges of one column's dictionary, and of its pages that hold `selection`.
    pub(super) fn list_page_ranges(
        &self,
        group_index: usize,
        leaf_index: usize,
        selection: &RowSelection,
    ) -> Vec<Range<u64>> {
        let chunk_range = self.get_chunk_range(group_index, leaf_index);
        let page_index = self.metadata.metadata().page_index();
        let pages = page_index.and_then(|index| index.page_locations(group_index, leaf_index));
        let Some(pages @ [first_page, ..]) = pages.map(Vec::as_slice) else {
            return vec![chunk_range];
        };
        let mut ranges = selection.scan_ranges(pages);
        let dictionary_range = chunk_range.start..first_page.offset as u64;
        if !dictionary_range.is_empty() {
            ranges.insert(0, dictionary_range);
        }
        ranges
    }
}
