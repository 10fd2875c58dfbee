//! Converting the values of a Parquet file to cell text. A nested value becomes JSON whose leaves
//! are strings.

use std::{fmt::Write, ops::Range};

use arrow_array::{Array, ArrowPrimitiveType, cast::AsArray, types::*};
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;

use super::CellType;

/// Why a value has no text.
pub(super) type Cause = &'static str;

/// The cells of one column of a batch.
pub(super) struct TextColumn {
    text: String,
    cells: Vec<Result<Range<usize>, Cause>>,
    pub(super) cell_type: CellType,
}

impl TextColumn {
    pub(super) fn new(array: &dyn Array, is_uuid: bool) -> Self {
        let mut text = String::new();
        let mut write_cell = |row| {
            let start = text.len();
            match array.as_fixed_size_binary_opt() {
                _ if array.is_null(row) => {}
                Some(uuids) if is_uuid => write_uuid(uuids.value(row), &mut text),
                _ => write_value(array, row, &mut text)?,
            }
            Ok(start..text.len())
        };
        let cells = (0..array.len()).map(&mut write_cell).collect();
        let cell_type = match array.data_type() {
            DataType::Utf8 | DataType::Binary | DataType::FixedSizeBinary(_) => CellType::String,
            _ => CellType::Number,
        };
        Self { text, cells, cell_type }
    }

    #[inline]
    pub(super) fn get_cell(&self, row: usize) -> Result<&str, Cause> {
        self.cells[row].clone().map(|range| &self.text[range])
    }
}

fn write_value(array: &dyn Array, row: usize, text: &mut String) -> Result<(), Cause> {
    match array.data_type() {
        DataType::Null => {}
        DataType::Utf8 => text.push_str(array.as_string::<i32>().value(row)),
        DataType::Binary => text.push_str(decode_utf8(array.as_binary::<i32>().value(row))?),
        DataType::FixedSizeBinary(_) => {
            text.push_str(decode_utf8(array.as_fixed_size_binary().value(row))?);
        }
        DataType::Boolean => write_display(array.as_boolean().value(row), text),
        DataType::Int8 => write_display(get_value::<Int8Type>(array, row), text),
        DataType::Int16 => write_display(get_value::<Int16Type>(array, row), text),
        DataType::Int32 => write_display(get_value::<Int32Type>(array, row), text),
        DataType::Int64 => write_display(get_value::<Int64Type>(array, row), text),
        DataType::UInt8 => write_display(get_value::<UInt8Type>(array, row), text),
        DataType::UInt16 => write_display(get_value::<UInt16Type>(array, row), text),
        DataType::UInt32 => write_display(get_value::<UInt32Type>(array, row), text),
        DataType::UInt64 => write_display(get_value::<UInt64Type>(array, row), text),
        DataType::Float16 => write_display(get_value::<Float16Type>(array, row), text),
        DataType::Float32 => write_display(get_value::<Float32Type>(array, row), text),
        DataType::Float64 => write_display(get_value::<Float64Type>(array, row), text),
        DataType::Decimal128(..) => {
            text.push_str(&array.as_primitive::<Decimal128Type>().value_as_string(row));
        }
        DataType::Decimal256(..) => {
            text.push_str(&array.as_primitive::<Decimal256Type>().value_as_string(row));
        }
        DataType::Date32 => {
            let days = i64::from(get_value::<Date32Type>(array, row));
            write_timestamp(days.saturating_mul(86_400_000_000), text);
        }
        DataType::Timestamp(unit, _) => write_timestamp(get_micros(array, row, *unit), text),
        DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => {
            write_json(array, row, text)?
        }
        _ => return Err("has an unsupported type"),
    }
    Ok(())
}

fn write_json(array: &dyn Array, row: usize, text: &mut String) -> Result<(), Cause> {
    match array.data_type() {
        data_type if array.is_null(row) || data_type.is_null() => text.push_str("null"),
        DataType::List(_) => {
            let elements = array.as_list::<i32>().value(row);
            write_sequence("[]", elements.len(), text, &|index, text| {
                write_json(&elements, index, text)
            })?;
        }
        DataType::Struct(fields) => write_sequence("{}", fields.len(), text, &|index, text| {
            write_json_string(fields[index].name(), text);
            text.push(':');
            write_json(array.as_struct().column(index), row, text)
        })?,
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            write_sequence("{}", entries.len(), text, &|index, text| {
                write_json(entries.column(0), index, text)?;
                text.push(':');
                write_json(entries.column(1), index, text)
            })?;
        }
        // A number needs no escaping, which matters for embeddings.
        data_type if data_type.is_numeric() => {
            text.push('"');
            write_value(array, row, text)?;
            text.push('"');
        }
        _ => {
            let mut value = String::new();
            write_value(array, row, &mut value)?;
            write_json_string(&value, text);
        }
    }
    Ok(())
}

/// Writes `length` elements, separated by commas, between the two characters of `brackets`.
fn write_sequence(
    brackets: &str,
    length: usize,
    text: &mut String,
    write_element: &dyn Fn(usize, &mut String) -> Result<(), Cause>,
) -> Result<(), Cause> {
    text.push_str(&brackets[..1]);
    for index in 0..length {
        if index > 0 {
            text.push(',');
        }
        write_element(index, text)?;
    }
    text.push_str(&brackets[1..]);
    Ok(())
}

fn get_value<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
    array.as_primitive::<T>().value(row)
}

fn get_micros(array: &dyn Array, row: usize, unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => get_value::<TimestampSecondType>(array, row).saturating_mul(1_000_000),
        TimeUnit::Millisecond => {
            get_value::<TimestampMillisecondType>(array, row).saturating_mul(1000)
        }
        TimeUnit::Microsecond => get_value::<TimestampMicrosecondType>(array, row),
        TimeUnit::Nanosecond => get_value::<TimestampNanosecondType>(array, row) / 1000,
    }
}

fn decode_utf8(bytes: &[u8]) -> Result<&str, Cause> {
    str::from_utf8(bytes).map_err(|_| "holds bytes that are not UTF-8")
}

fn write_display(value: impl std::fmt::Display, text: &mut String) {
    write!(text, "{value}").expect("writing to a string cannot fail");
}

fn write_json_string(value: &str, text: &mut String) {
    write_display(serde_json::Value::from(value), text);
}

fn write_timestamp(micros: i64, text: &mut String) {
    match Timestamp::from_microsecond(micros) {
        Ok(timestamp) => write_display(timestamp, text),
        Err(_) => write_display(micros, text),
    }
}

/// Writes `bytes` as a hyphenated UUID (RFC 9562, section 4).
fn write_uuid(bytes: &[u8], text: &mut String) {
    for (index, byte) in bytes.iter().enumerate() {
        if matches!(index, 4 | 6 | 8 | 10) {
            text.push('-');
        }
        write_display(format_args!("{byte:02x}"), text);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{
        ArrayRef, BinaryArray, Date32Array, Decimal128Array, ListArray, StringArray, StructArray,
        TimestampNanosecondArray,
    };

    use super::*;

    fn convert_first_cell(array: impl Array) -> Result<String, Cause> {
        TextColumn::new(&array, false).get_cell(0).map(String::from)
    }

    #[test]
    fn scalars_become_the_text_that_a_csv_file_would_hold() {
        let decimals = Decimal128Array::from(vec![45]).with_precision_and_scale(3, 1).unwrap();
        assert_eq!(convert_first_cell(decimals).unwrap(), "4.5");
        assert_eq!(convert_first_cell(Date32Array::from(vec![1])).unwrap(), "1970-01-02T00:00:00Z");
        let times = TimestampNanosecondArray::from(vec![1_500_000_000]);
        assert_eq!(convert_first_cell(times).unwrap(), "1970-01-01T00:00:01.5Z");
        assert_eq!(convert_first_cell(StringArray::new_null(1)).unwrap(), "");
        assert!(convert_first_cell(BinaryArray::from_vec(vec![b"\xff"])).is_err());
    }

    #[test]
    fn nested_values_become_json() {
        let list = ListArray::from_iter_primitive::<Float32Type, _, _>([Some([Some(0.1), None])]);
        let name: ArrayRef = Arc::new(StringArray::from(vec!["a \"b\""]));
        let object = StructArray::try_from(vec![("name", name), ("list", Arc::new(list))]).unwrap();
        assert_eq!(
            convert_first_cell(object).unwrap(),
            r#"{"name":"a \"b\"","list":["0.1",null]}"#
        );
    }
}
