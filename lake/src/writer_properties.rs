//! The encoding, compression, page size and statistics of each column.

use std::collections::BTreeSet;

use arrow_array::{
    ArrayRef,
    cast::AsArray,
    types::{Float32Type, Int32Type},
};
use arrow_schema::DataType;
use guru_schema::{Column, TableSchema};
use parquet::{
    basic::{Compression, Encoding, ZstdLevel},
    errors::Result as ParquetResult,
    file::{
        metadata::ColumnChunkMetaData,
        properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder},
    },
    schema::types::ColumnPath,
};

/// The number of leading values from which a column's cardinality is estimated.
const CARDINALITY_SAMPLE_SIZE: usize = 512;
/// The most distinct values in that sample for which the column is dictionary-encoded.
const MAX_DICTIONARY_CARDINALITY: usize = 16;
/// The greatest mean length at which a string column is dictionary-encoded.
const MAX_DICTIONARY_TEXT_BYTES: usize = 256;
/// The most distinct values in a sample for which a paged string column is dictionary-encoded.
const MAX_PAGED_DICTIONARY_CARDINALITY: usize = 32;
/// The range of a column's ids, and their mean number of occurrences, from which a dictionary is
/// smaller than their deltas.
const MIN_WIDE_ID_SPAN: u32 = 1 << 26;
const MIN_ID_REPEAT_COUNT: usize = 3;
/// A page of long texts is closed once it has this many bytes. Reading or replacing a row costs its
/// page, and the column is under a tenth larger than with one page per row group.
const TEXT_PAGE_BYTES: usize = 16 * 1024;

pub(crate) fn build_properties(
    table: &TableSchema,
    columns: &[Column],
    first_row_group: Option<&[ArrayRef]>,
) -> ParquetResult<WriterPropertiesBuilder> {
    // For a small page, zstd spends longer on its tables than on the data.
    let compression = match table.rows_per_page {
        Some(_) => Compression::SNAPPY,
        None => Compression::ZSTD(ZstdLevel::try_new(1)?),
    };
    let mut builder = WriterProperties::builder()
        .set_compression(compression)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(table.rows_per_page.is_none())
        .set_write_batch_size(table.rows_per_page.unwrap_or(8192))
        .set_data_page_row_count_limit(table.rows_per_page.unwrap_or(table.rows_per_group));

    for (index, column) in columns.iter().enumerate() {
        let sample = first_row_group.map(|arrays| &arrays[index]);
        builder = configure_encoding(builder, column, sample, table.rows_per_page.is_some())?;
        if !needs_statistics(table, column) {
            builder =
                builder.set_column_statistics_enabled(column.name.into(), EnabledStatistics::None);
        }
    }
    if table.rows_per_page.is_some() {
        builder =
            builder.set_column_statistics_enabled(table.key[0].into(), EnabledStatistics::Page);
    }
    Ok(builder)
}

/// Returns the properties of pages that join a stored chunk of long texts.
pub(crate) fn build_text_page_properties() -> ParquetResult<WriterProperties> {
    Ok(WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_enabled(false)
        .set_data_page_size_limit(TEXT_PAGE_BYTES)
        .build())
}

/// Stores a float `column` uncompressed if compression saved under 5% of its `stored_chunk`.
pub(crate) fn skip_useless_compression(
    builder: WriterPropertiesBuilder,
    column: &Column,
    stored_chunk: &ColumnChunkMetaData,
) -> WriterPropertiesBuilder {
    let is_useless = stored_chunk.compressed_size() * 20 > stored_chunk.uncompressed_size() * 19;
    if column.data_type == DataType::Float32 && is_useless {
        return builder.set_column_compression(column.name.into(), Compression::UNCOMPRESSED);
    }
    builder
}

/// Selects the encoding and compression of `column`. `sample` is its first row group.
fn configure_encoding(
    builder: WriterPropertiesBuilder,
    column: &Column,
    sample: Option<&ArrayRef>,
    is_paged: bool,
) -> ParquetResult<WriterPropertiesBuilder> {
    // The encoding of a list is that of its elements.
    let (path, data_type, sample) = match &column.data_type {
        DataType::List(element) => {
            let leaf_path = [column.name, "list", element.name()].map(String::from);
            let elements = sample.map(|lists| lists.as_list::<i32>().values());
            (ColumnPath::from(leaf_path.to_vec()), element.data_type(), elements)
        }
        data_type => (ColumnPath::from(column.name), data_type, sample),
    };
    Ok(match data_type {
        // The hashed ids of text keys have large deltas, but a row group repeats few of them.
        _ if !is_paged && sample.is_some_and(has_repeated_wide_ids) => {
            builder.set_column_compression(path, Compression::UNCOMPRESSED)
        }
        // Ids and timestamps are mostly sorted, so delta encoding leaves little to compress.
        DataType::Int32 | DataType::Timestamp(..) => {
            disable_dictionary(builder, path.clone(), Compression::UNCOMPRESSED)
                .set_column_encoding(path, Encoding::DELTA_BINARY_PACKED)
        }
        // Dictionary encoding alone is enough for a column such as star ratings.
        _ if sample.is_some_and(is_low_cardinality_float) => {
            builder.set_column_compression(path, Compression::UNCOMPRESSED)
        }
        // Vectors do not compress.
        DataType::Float32 if matches!(column.data_type, DataType::List(_)) => {
            disable_dictionary(builder, path, Compression::UNCOMPRESSED)
        }
        data_type if data_type.is_primitive() && is_paged => {
            builder.set_column_dictionary_enabled(path, false)
        }
        // Other numbers rarely repeat, so they get no dictionary and a fast zstd level.
        data_type if data_type.is_primitive() => {
            disable_dictionary(builder, path, Compression::ZSTD(ZstdLevel::try_new(-1)?))
        }
        // Long texts rarely repeat, and building their dictionary costs a hash and a copy of each.
        _ if sample.is_some_and(is_long_text) => builder
            .set_column_dictionary_enabled(path.clone(), false)
            .set_column_data_page_size_limit(path, TEXT_PAGE_BYTES),
        // A dictionary of values that never repeat, such as URLs, only slows writers and readers.
        _ if sample.is_some_and(is_unique_text) => {
            builder.set_column_dictionary_enabled(path, false)
        }
        // A lookup would have to decode the whole row group's dictionary to read one page.
        _ if is_paged && sample.is_some_and(is_high_cardinality_text) => {
            builder.set_column_dictionary_enabled(path, false)
        }
        _ => builder,
    })
}

/// Whether `array` has integers that span a wide range, and that occur several times on average.
fn has_repeated_wide_ids(array: &ArrayRef) -> bool {
    let Some(ids) = array.as_primitive_opt::<Int32Type>() else { return false };
    let ids = ids.values();
    let bounds = ids.iter().min().zip(ids.iter().max());
    bounds.is_some_and(|(min, max)| max.abs_diff(*min) > MIN_WIDE_ID_SPAN)
        && foldhash::HashSet::from_iter(ids).len() * MIN_ID_REPEAT_COUNT <= ids.len()
}

fn is_long_text(array: &ArrayRef) -> bool {
    array.as_string_opt::<i32>().is_some_and(|texts| {
        let offsets = texts.value_offsets();
        let byte_count = (offsets[array.len()] - offsets[0]) as usize;
        byte_count > MAX_DICTIONARY_TEXT_BYTES * array.len()
    })
}

/// Whether the strings at both ends of `array` are all distinct. A short array does not tell.
fn is_unique_text(array: &ArrayRef) -> bool {
    let Some(texts) = array.as_string_opt::<i32>() else { return false };
    let Some(skipped_count) = array.len().checked_sub(CARDINALITY_SAMPLE_SIZE) else {
        return false;
    };
    let half_size = CARDINALITY_SAMPLE_SIZE / 2;
    let mut indices = (0..half_size).chain(half_size + skipped_count..array.len());
    let mut distinct_texts = foldhash::HashSet::default();
    indices.all(|index| distinct_texts.insert(texts.value(index)))
}

fn is_high_cardinality_text(array: &ArrayRef) -> bool {
    array.as_string_opt::<i32>().is_some_and(|texts| {
        let distinct_texts: BTreeSet<_> = texts.iter().take(CARDINALITY_SAMPLE_SIZE).collect();
        distinct_texts.len() > MAX_PAGED_DICTIONARY_CARDINALITY
    })
}

fn disable_dictionary(
    builder: WriterPropertiesBuilder,
    path: ColumnPath,
    compression: Compression,
) -> WriterPropertiesBuilder {
    builder
        .set_column_dictionary_enabled(path.clone(), false)
        .set_column_compression(path, compression)
}

/// Min/max statistics can prune row groups only on columns by which the rows are sorted.
fn needs_statistics(table: &TableSchema, column: &Column) -> bool {
    table.key.first() == Some(&column.name)
        || (table.key.contains(&column.name) && column.data_type.is_primitive())
}

fn is_low_cardinality_float(array: &ArrayRef) -> bool {
    let Some(floats) = array.as_primitive_opt::<Float32Type>() else { return false };
    let sample = floats.values().iter().take(CARDINALITY_SAMPLE_SIZE);
    let distinct_values: BTreeSet<u32> = sample.map(|value| value.to_bits()).collect();
    distinct_values.len() <= MAX_DICTIONARY_CARDINALITY
}
