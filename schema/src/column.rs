//! Columns, their constraints, and the mapping of Rust types to Arrow. Only types that polars,
//! DuckDB and Spark all read alike are supported.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, ListArray, PrimitiveArray, RecordBatch, new_null_array,
    types::{Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType},
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, TimeUnit};
use compact_str::CompactString;

use crate::{ItemId, TimestampMicros, UserId};

/// The declaration of one column.
#[derive(Clone, Debug)]
pub struct Column {
    /// The column's name.
    pub name: &'static str,
    /// The Arrow type.
    pub data_type: DataType,
    /// Whether values may be null.
    pub nullable: bool,
    /// The description in `docs/tables.md`.
    pub doc: &'static str,
    /// The constraints on each non-null value.
    pub constraints: &'static [ColumnConstraint],
}

/// A constraint that the audits validate. In a list column, a range applies to each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnConstraint {
    /// The value is an item id in the table's [`ForeignKeyTarget`](crate::ForeignKeyTarget).
    ForeignKey,
    /// The value is neither NaN nor infinite.
    Finite,
    /// `value >= 1`.
    AtLeastOne,
    /// `0 <= value <= 1`.
    UnitInterval,
    /// The value is an id that is less than the id in the named column.
    LessThan(&'static str),
}

impl Column {
    /// The name of the type in manifests and in `docs/tables.md`.
    pub fn type_name(&self) -> String {
        format_type_name(&self.data_type)
    }
}

fn format_type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Utf8 => "string".into(),
        DataType::Timestamp(..) => "timestamp".into(),
        DataType::List(element) => format!("list<{}>", format_type_name(element.data_type())),
        _ => data_type.to_string().to_lowercase(),
    }
}

/// A Rust type that can be stored in a column.
pub trait ColumnType: Sized + 'static {
    /// The Arrow array that holds values of this type.
    type Array: Array + 'static;
    /// Whether the column may hold nulls.
    const NULLABLE: bool = false;

    /// The column's Arrow type.
    fn data_type() -> DataType;

    /// Builds an array from `values`, storing `None` as null.
    fn build_nullable_array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef;

    /// Builds an array from `values`.
    fn build_array<'a>(values: impl Iterator<Item = &'a Self>) -> ArrayRef {
        Self::build_nullable_array(values.map(Some))
    }

    /// Reads `array[index]`. Returns `None` if the value is invalid for this type.
    fn read_value(array: &Self::Array, index: usize) -> Option<Self>;
}

/// Returns the column `name` of `batch`. A nullable column that `batch` lacks is all null, so that
/// files written before the column was added stay readable.
pub fn get_column_array<T: ColumnType>(batch: &RecordBatch, name: &str) -> Option<ArrayRef> {
    match batch.column_by_name(name) {
        Some(array) => Some(array.clone()),
        None => T::NULLABLE.then(|| new_null_array(&T::data_type(), batch.num_rows())),
    }
}

/// Implements [`ColumnType`] for a type that converts to and from an Arrow primitive.
macro_rules! impl_primitive_column {
    ($rust_type:ty, $arrow_type:ty, $data_type:expr, $to_native:expr, $from_native:expr) => {
        impl ColumnType for $rust_type {
            type Array = PrimitiveArray<$arrow_type>;

            fn data_type() -> DataType {
                $data_type
            }

            fn build_nullable_array<'a>(
                values: impl Iterator<Item = Option<&'a Self>>,
            ) -> ArrayRef {
                let array: Self::Array = values.map(|value| value.map($to_native)).collect();
                Arc::new(array.with_data_type($data_type))
            }

            fn build_array<'a>(values: impl Iterator<Item = &'a Self>) -> ArrayRef {
                let native_values: Vec<_> = values.map($to_native).collect();
                Arc::new(Self::Array::from(native_values).with_data_type($data_type))
            }

            #[inline]
            fn read_value(array: &Self::Array, index: usize) -> Option<Self> {
                Some($from_native(array.values()[index]))
            }
        }
    };
}

impl_primitive_column!(i32, Int32Type, DataType::Int32, |value| *value, i32::from);
impl_primitive_column!(i64, Int64Type, DataType::Int64, |value| *value, i64::from);
impl_primitive_column!(f32, Float32Type, DataType::Float32, |value| *value, f32::from);
impl_primitive_column!(f64, Float64Type, DataType::Float64, |value| *value, f64::from);
impl_primitive_column!(ItemId, Int32Type, DataType::Int32, |id| id.0, ItemId);
impl_primitive_column!(UserId, Int32Type, DataType::Int32, |id| id.0, UserId);
impl_primitive_column!(
    TimestampMicros,
    TimestampMicrosecondType,
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
    |timestamp| timestamp.0,
    TimestampMicros
);

/// Implements [`ColumnType`] for a type that is written with `$to_str` and read with `FromStr`.
macro_rules! impl_string_column {
    ($rust_type:ty, $to_str:expr) => {
        impl $crate::ColumnType for $rust_type {
            type Array = arrow_array::StringArray;

            fn data_type() -> arrow_schema::DataType {
                arrow_schema::DataType::Utf8
            }

            fn build_nullable_array<'a>(
                values: impl Iterator<Item = Option<&'a Self>>,
            ) -> arrow_array::ArrayRef {
                let array: Self::Array = values.map(|value| value.map($to_str)).collect();
                std::sync::Arc::new(array)
            }

            #[inline]
            fn read_value(array: &Self::Array, index: usize) -> Option<Self> {
                array.value(index).parse().ok()
            }
        }
    };
}
pub(crate) use impl_string_column;

impl_string_column!(String, String::as_str);
impl_string_column!(CompactString, CompactString::as_str);

impl ColumnType for bool {
    type Array = BooleanArray;

    fn data_type() -> DataType {
        DataType::Boolean
    }

    fn build_nullable_array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        Arc::new(values.map(Option::<&bool>::copied).collect::<BooleanArray>())
    }

    fn read_value(array: &BooleanArray, index: usize) -> Option<Self> {
        Some(array.value(index))
    }
}

impl<T: ColumnType> ColumnType for Option<T> {
    type Array = T::Array;
    const NULLABLE: bool = true;

    fn data_type() -> DataType {
        T::data_type()
    }

    fn build_nullable_array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        T::build_nullable_array(values.map(|value| value?.as_ref()))
    }

    #[inline]
    fn read_value(array: &T::Array, index: usize) -> Option<Self> {
        if array.is_null(index) { Some(None) } else { T::read_value(array, index).map(Some) }
    }
}

/// A list column holds no nulls: `None` is stored as an empty list.
impl<T: ColumnType> ColumnType for Vec<T> {
    type Array = ListArray;

    fn data_type() -> DataType {
        DataType::List(create_element_field::<T>())
    }

    fn build_nullable_array<'a>(values: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        let lists: Vec<&[T]> = values.map(|list| list.map_or(&[][..], Vec::as_slice)).collect();
        let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.len()));
        let elements = T::build_array(lists.into_iter().flatten());
        Arc::new(ListArray::new(create_element_field::<T>(), offsets, elements, None))
    }

    fn read_value(array: &ListArray, index: usize) -> Option<Self> {
        let elements = array.values().as_any().downcast_ref::<T::Array>()?;
        let offsets = array.value_offsets();
        let element_range = offsets[index] as usize..offsets[index + 1] as usize;

        let mut list = Vec::with_capacity(element_range.len());
        for element_index in element_range {
            list.push(T::read_value(elements, element_index)?);
        }
        Some(list)
    }
}

fn create_element_field<T: ColumnType>() -> Arc<Field> {
    Arc::new(Field::new("element", T::data_type(), T::NULLABLE))
}
