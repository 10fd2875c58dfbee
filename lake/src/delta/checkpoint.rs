//! Checkpoints: the state of a Delta table as Parquet, with one action in each row.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, ListArray, MapArray, RecordBatch, StringArray,
    StructArray, cast::AsArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Fields};
use bytes::Bytes;
use parquet::{
    arrow::{
        ArrowWriter, arrow_reader::ParquetRecordBatchReader, arrow_writer::ArrowWriterOptions,
    },
    basic::Compression,
    errors::Result as ParquetResult,
    file::properties::{EnabledStatistics, WriterProperties},
};
use serde_json::{Value, json};

/// Encodes `protocol`, `metaData` and `add` actions as a checkpoint file.
pub(super) fn encode_checkpoint(actions: &[Value]) -> Bytes {
    let rows = build_array(&DataType::Struct(list_action_fields()), &Vec::from_iter(actions));
    write_parquet(&rows.as_struct().into()).expect("a checkpoint is encoded in memory")
}

/// Decodes a checkpoint, so that two can be compared whichever library version encoded them.
pub(super) fn decode_checkpoint(bytes: Bytes) -> Option<Vec<RecordBatch>> {
    ParquetRecordBatchReader::try_new(bytes, 1024).ok()?.collect::<Result<_, _>>().ok()
}

fn write_parquet(batch: &RecordBatch) -> ParquetResult<Bytes> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_dictionary_enabled(false)
        .build();
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options)?;
    writer.write(batch)?;
    Ok(writer.into_inner()?.into())
}

/// Readers treat the other columns of the protocol's checkpoint schema as null.
fn list_action_fields() -> Fields {
    let field = |name: &str, data_type| Field::new(name, data_type, true);
    let string = |name: &str| field(name, DataType::Utf8);
    let list = |name: &str| Field::new_list(name, string("element"), true);
    let map = |name: &str| {
        let key = Field::new("key", DataType::Utf8, false);
        Field::new_map(name, "key_value", key, string("value"), false, true)
    };

    let protocol = vec![
        field("minReaderVersion", DataType::Int32),
        field("minWriterVersion", DataType::Int32),
        list("writerFeatures"),
    ];
    let metadata = vec![
        string("id"),
        string("name"),
        Field::new_struct("format", vec![string("provider"), map("options")], true),
        string("schemaString"),
        list("partitionColumns"),
        map("configuration"),
    ];
    let add = vec![
        string("path"),
        map("partitionValues"),
        field("size", DataType::Int64),
        field("modificationTime", DataType::Int64),
        field("dataChange", DataType::Boolean),
        string("stats"),
    ];
    let actions = [("protocol", protocol), ("metaData", metadata), ("add", add)];
    actions.into_iter().map(|(name, fields)| Field::new_struct(name, fields, true)).collect()
}

/// Converts JSON `values` to an array of one of the types in [`list_action_fields`].
fn build_array(data_type: &DataType, values: &[&Value]) -> ArrayRef {
    let nulls = Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let values = values.iter().copied();
    match data_type {
        DataType::Utf8 => Arc::new(StringArray::from_iter(values.map(Value::as_str))),
        DataType::Boolean => Arc::new(BooleanArray::from_iter(values.map(Value::as_bool))),
        DataType::Int64 => Arc::new(Int64Array::from_iter(values.map(Value::as_i64))),
        DataType::Int32 => {
            Arc::new(Int32Array::from_iter(values.map(|value| Some(value.as_i64()? as i32))))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().map(|field| {
                let members = Vec::from_iter(values.clone().map(|value| &value[field.name()]));
                build_array(field.data_type(), &members)
            });
            Arc::new(StructArray::new(fields.clone(), children.collect(), nulls))
        }
        DataType::List(element) | DataType::Map(element, _) => {
            let lists = Vec::from_iter(values.map(list_elements));
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            let child = build_array(element.data_type(), &Vec::from_iter(lists.iter().flatten()));
            if matches!(data_type, DataType::List(_)) {
                return Arc::new(ListArray::new(element.clone(), offsets, child, nulls));
            }
            Arc::new(MapArray::new(
                element.clone(),
                offsets,
                child.as_struct().clone(),
                nulls,
                false,
            ))
        }
        _ => unreachable!("a checkpoint has no column of type {data_type}"),
    }
}

/// Lists the elements of an array, or the entries of an object.
fn list_elements(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(elements) => elements.clone(),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| json!({ "key": key, "value": value })).collect()
        }
        _ => Vec::new(),
    }
}
