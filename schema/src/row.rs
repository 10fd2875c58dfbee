//! Row types, and the `row!` macro that declares them.

use std::cmp::Ordering;

use arrow_array::{ArrayRef, RecordBatch};

use crate::{Column, ItemId};

/// A struct that holds one row of a table. The [`row!`](crate::row!) macro implements it.
pub trait Row: Sized + Send + Sync {
    /// The columns of the unique key, which is also the sort order of each file.
    const KEY: &[&str];

    /// The key columns that hold the items to which a row belongs. An incremental build replaces
    /// the row when any of those items changes.
    const ITEM_COLUMNS: &[&str];

    /// Returns the columns, in order.
    fn columns() -> Vec<Column>;

    /// Compares the keys of two rows.
    fn compare(&self, other: &Self) -> Ordering;

    /// Converts `rows` to one Arrow array per column.
    fn to_arrays(rows: &[Self]) -> Vec<ArrayRef>;

    /// Appends the rows of `batch` to `rows`. The error is the name of a required column that is
    /// missing, has another type, or holds an invalid value.
    fn from_batch(batch: &RecordBatch, rows: &mut Vec<Self>) -> Result<(), &'static str>;
}

/// A row that belongs to exactly one item.
pub trait ItemKeyed: Row + PartialEq {
    /// The id of that item.
    fn item(&self) -> ItemId;
}

/// Declares a struct whose fields are the columns of a table, and implements [`Row`] for it.
///
/// `by` lists [`Row::KEY`], and the optional `item_columns` lists [`Row::ITEM_COLUMNS`]. A field's
/// doc comment becomes [`Column::doc`], and its [constraints](crate::ColumnConstraint) follow `=>`.
///
/// ```
/// use guru_schema::{ItemId, Row, row};
///
/// row! {
///     /// The number of reviews of an item.
///     ReviewCount by (item_id) item_columns (item_id) {
///         /// The item's id.
///         item_id: ItemId => [ForeignKey],
///         /// The number of reviews.
///         reviews: i32 => [AtLeastOne],
///     }
/// }
///
/// assert_eq!(ReviewCount::KEY, ["item_id"]);
/// ```
#[macro_export]
macro_rules! row {
    (
        $(#[$attribute:meta])*
        $name:ident by ($($key:ident),+) $(item_columns ($($item_column:ident),+))? {
            $(
                $(#[doc = $doc:literal])+
                $(#[serde($serde:meta)])?
                $field:ident: $field_type:ty
                $(=> [$($constraint:ident $(($operand:ident))?),+])?,
            )+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        pub struct $name {
            $($(#[doc = $doc])+ $(#[serde($serde)])? pub $field: $field_type,)+
        }

        impl $crate::Row for $name {
            const KEY: &[&str] = &[$(stringify!($key)),+];
            const ITEM_COLUMNS: &[&str] = &[$($(stringify!($item_column)),+)?];

            fn columns() -> Vec<$crate::Column> {
                vec![$($crate::Column {
                    name: stringify!($field),
                    data_type: <$field_type as $crate::ColumnType>::data_type(),
                    nullable: <$field_type as $crate::ColumnType>::NULLABLE,
                    doc: concat!($($doc),+).trim_ascii(),
                    constraints: &[
                        $($($crate::ColumnConstraint::$constraint $((stringify!($operand)))?),+)?
                    ],
                }),+]
            }

            #[inline]
            fn compare(&self, other: &Self) -> std::cmp::Ordering {
                ($(&self.$key,)+).cmp(&($(&other.$key,)+))
            }

            fn to_arrays(rows: &[Self]) -> Vec<arrow_array::ArrayRef> {
                vec![$(
                    <$field_type as $crate::ColumnType>::build_array(rows.iter().map(|row| &row.$field))
                ),+]
            }

            fn from_batch(
                batch: &arrow_array::RecordBatch,
                rows: &mut Vec<Self>,
            ) -> Result<(), &'static str> {
                $(
                    let array = $crate::get_column_array::<$field_type>(batch, stringify!($field));
                    let $field: &<$field_type as $crate::ColumnType>::Array = array
                        .as_ref()
                        .and_then(|array| array.as_any().downcast_ref())
                        .ok_or(stringify!($field))?;
                )+

                rows.reserve(batch.num_rows());
                for index in 0..batch.num_rows() {
                    rows.push(Self {$(
                        $field: <$field_type as $crate::ColumnType>::read_value($field, index)
                            .ok_or(stringify!($field))?,
                    )+});
                }
                Ok(())
            }
        }
    };
}
