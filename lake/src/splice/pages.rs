//! Editing a column chunk of long texts page by page. Compression is most of the cost of writing
//! such a column, and a page that holds no edited row is copied in its compressed form.

use std::{ops::Range, sync::Arc};

use arrow_array::{ArrayRef, cast::AsArray};
use arrow_schema::DataType;
use bytes::Bytes;
use parquet::{
    basic::{Compression, Encoding},
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::{ColumnCloseResult, ColumnWriterImpl},
    },
    data_type::{ByteArray, ByteArrayType},
    errors::Result as ParquetResult,
    file::{
        metadata::ColumnChunkMetaData,
        serialized_reader::SerializedPageReader,
        writer::{SerializedPageWriter, TrackedWrite},
    },
};

use super::{
    RowEdit, StoredFile,
    arrays::{count_new_rows, splice_array},
};
use crate::{Error, Result, writer_properties::build_text_page_properties};

/// The pages of a zstd-compressed chunk of strings that has no dictionary, statistics or page index.
pub(super) struct TextPages<'a> {
    file: &'a StoredFile,
    group_index: usize,
    column_index: usize,
    metadata: ColumnChunkMetaData,
    /// Each page, with the indices of its rows.
    pages: Vec<(CompressedPage, Range<usize>)>,
}

/// A column chunk that is written page by page.
struct ChunkWriter {
    sink: TrackedWrite<Vec<u8>>,
    row_count: usize,
    uncompressed_size: i64,
}

impl<'a> TextPages<'a> {
    /// Returns `None` unless the chunk is of this kind, and has several pages.
    pub(super) fn list(
        file: &'a StoredFile,
        group_index: usize,
        column_index: usize,
    ) -> Option<Self> {
        if file.columns[column_index].data_type != DataType::Utf8
            || file.table.rows_per_page.is_some()
        {
            return None;
        }
        let metadata = file.describe_chunk(group_index, column_index).metadata;
        if !matches!(metadata.compression(), Compression::ZSTD(_))
            || metadata.dictionary_page_offset().is_some()
            || metadata.statistics().is_some()
        {
            return None;
        }

        // A reader that is told of no compression returns the pages as they are stored.
        let raw_metadata =
            metadata.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
        let reader = SerializedPageReader::new(
            Arc::new(file.bytes.clone()),
            &raw_metadata.build().ok()?,
            file.count_rows(group_index),
            None,
        );
        let mut pages = Vec::new();
        let mut start = 0;
        for page in reader.ok()? {
            let page @ Page::DataPage { encoding: Encoding::PLAIN, .. } = page.ok()? else {
                return None;
            };
            let uncompressed_size =
                zstd::zstd_safe::get_frame_content_size(page.buffer()).ok()??;
            let end = start + page.num_values() as usize;
            pages.push((CompressedPage::new(page, uncompressed_size as usize), start..end));
            start = end;
        }
        (pages.len() > 1).then_some(Self { file, group_index, column_index, metadata, pages })
    }

    /// Returns the chunk after `edits`.
    pub(super) fn splice(
        self,
        edits: &[RowEdit],
        new_values: &ArrayRef,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        let page_ranges = self.pages.iter().map(|(_, rows)| rows.clone());
        let edited_ranges: Vec<_> =
            page_ranges.filter(|rows| !select_edits(edits, rows).is_empty()).collect();
        let stored_values =
            self.file.decode_column(self.group_index, self.column_index, Some(&edited_ranges))?;
        let table = self.file.table.name;
        self.write_pages(edits, &stored_values, new_values)
            .map_err(|source| Error::Encode { table, source })
    }

    /// `stored_values` are those of the pages that `edits` touch.
    fn write_pages(
        self,
        edits: &[RowEdit],
        stored_values: &ArrayRef,
        new_values: &ArrayRef,
    ) -> ParquetResult<(Bytes, ColumnCloseResult)> {
        let capacity =
            self.metadata.compressed_size() as usize + new_values.get_buffer_memory_size();
        let sink = TrackedWrite::new(Vec::with_capacity(capacity));
        let mut writer = ChunkWriter { sink, row_count: 0, uncompressed_size: 0 };
        let mut stored_index = 0;
        let mut new_index = 0;
        for (page, rows) in self.pages {
            let page_edits = select_edits(edits, &rows);
            if page_edits.is_empty() {
                writer.copy_page(page)?;
                continue;
            }
            let new_count = count_new_rows(page_edits);
            let texts = splice_array(
                &stored_values.slice(stored_index, rows.len()),
                rows.start,
                page_edits,
                &new_values.slice(new_index, new_count),
            )?;
            writer.encode_texts(&texts, &self.metadata)?;
            stored_index += rows.len();
            new_index += new_count;
        }
        writer.finish(&self.metadata)
    }
}

fn select_edits<'a>(edits: &'a [RowEdit], rows: &Range<usize>) -> &'a [RowEdit] {
    let find_edit = |index| edits.partition_point(|edit| edit.index < index);
    &edits[find_edit(rows.start)..find_edit(rows.end)]
}

impl ChunkWriter {
    fn copy_page(&mut self, page: CompressedPage) -> ParquetResult<()> {
        let written_page = SerializedPageWriter::new(&mut self.sink).write_page(page)?;
        self.row_count += written_page.num_values as usize;
        self.uncompressed_size += written_page.uncompressed_size as i64;
        Ok(())
    }

    fn encode_texts(&mut self, texts: &ArrayRef, chunk: &ColumnChunkMetaData) -> ParquetResult<()> {
        if texts.is_empty() {
            return Ok(());
        }
        let texts = texts.as_string::<i32>();
        let values: Vec<ByteArray> = texts.iter().flatten().map(ByteArray::from).collect();
        let definition_levels: Vec<i16> = texts.iter().map(|text| text.is_some().into()).collect();
        let is_nullable = chunk.column_descr().max_def_level() > 0;

        let mut writer = ColumnWriterImpl::<ByteArrayType>::new(
            chunk.column_descr_ptr(),
            build_text_page_properties()?.into(),
            Box::new(SerializedPageWriter::new(&mut self.sink)),
        );
        writer.write_batch(&values, is_nullable.then_some(&definition_levels), None)?;
        self.uncompressed_size += writer.close()?.metadata.uncompressed_size();
        self.row_count += definition_levels.len();
        Ok(())
    }

    fn finish(
        self,
        stored_chunk: &ColumnChunkMetaData,
    ) -> ParquetResult<(Bytes, ColumnCloseResult)> {
        let bytes = Bytes::from(self.sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(stored_chunk.column_descr_ptr())
            .set_compression(stored_chunk.compression())
            .set_encodings_mask(*stored_chunk.encodings_mask())
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_size)
            .set_num_values(self.row_count as i64)
            .set_data_page_offset(0)
            .build()?;
        let chunk = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.row_count as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes, chunk))
    }
}
