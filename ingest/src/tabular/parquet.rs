//! Reading the rows of a Parquet file as text cells.

use std::{
    borrow::Cow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bytes::Bytes;
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::LogicalType,
    errors::ParquetError,
    schema::types::Type,
};

use super::{Row, RowSink, parquet_cells::TextColumn};
use crate::{Error, Result, error::quote_value, input::Input};

/// A row group of a [`ParquetFile`].
#[derive(Clone, Copy)]
pub(super) struct RowGroup {
    index: usize,
    /// The 1-based number of the group's first row in the file.
    first_row_number: i64,
}

/// A Parquet file, loaded into memory without decoding.
pub(super) struct ParquetFile {
    bytes: Bytes,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub(super) fn open(input: &Input) -> Result<Self> {
        let mut bytes = Vec::new();
        input.with_byte_reader(|file| {
            file.read_to_end(&mut bytes).map_err(|error| Error::unreadable(input, error))
        })?;
        let bytes = Bytes::from(bytes);
        // Without the writer's Arrow schema, each Parquet type has one Arrow type.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = catch_parquet_errors(input, || ArrowReaderMetadata::load(&bytes, options))?;
        Ok(Self { bytes, metadata })
    }

    fn fields(&self) -> &[Arc<Type>] {
        self.metadata.parquet_schema().root_schema().get_fields()
    }

    pub(super) fn list_column_names(&self) -> Vec<String> {
        self.fields().iter().map(|field| field.name().into()).collect()
    }

    pub(super) fn list_row_groups(&self) -> Vec<RowGroup> {
        let mut groups = Vec::new();
        let mut first_row_number = 1_i64;
        for (index, metadata) in self.metadata.metadata().row_groups().iter().enumerate() {
            groups.push(RowGroup { index, first_row_number });
            first_row_number = first_row_number.saturating_add(metadata.num_rows());
        }
        groups
    }

    /// Passes the rows of `group` to `sink`, decoding only the fields at `field_indices`.
    pub(super) fn read_row_group(
        &self,
        group: RowGroup,
        field_indices: &[Option<usize>],
        sink: &mut impl RowSink,
    ) -> Result<(), ParquetError> {
        let projection: Vec<usize> = (0..self.fields().len())
            .filter(|&index| field_indices.contains(&Some(index)))
            .collect();
        let cell_indices: Vec<_> =
            field_indices.iter().map(|&index| projection.binary_search(&index?).ok()).collect();
        let mask =
            ProjectionMask::roots(self.metadata.parquet_schema(), projection.iter().copied());
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            self.metadata.clone(),
        )
        .with_row_groups(vec![group.index])
        .with_projection(mask)
        .build()?;
        let fields: Vec<&Type> = projection.iter().map(|&index| &*self.fields()[index]).collect();

        let mut lines = group.first_row_number..;
        for batch in batches {
            let batch = batch?;
            let arrays = batch.columns().iter().zip(&fields);
            let columns: Vec<TextColumn> =
                arrays.map(|(array, field)| TextColumn::new(array, is_uuid_field(field))).collect();
            let cell_types = Vec::from_iter(columns.iter().map(|column| column.cell_type));
            let mut cells = Vec::new();
            for (row, line) in (0..batch.num_rows()).zip(&mut lines) {
                cells.clear();
                let result = columns.iter().try_for_each(|column| {
                    column.get_cell(row).map(|cell| cells.push(Cow::Borrowed(cell)))
                });
                match result {
                    Ok(()) => sink.add_row(&Row::new(line, &cells, &cell_types, &cell_indices)),
                    Err(cause) => {
                        let name = quote_value(fields[cells.len()].name());
                        sink.reject_row(line, format!("{name} {cause}"));
                    }
                }
            }
        }
        Ok(())
    }
}

fn is_uuid_field(field: &Type) -> bool {
    field.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid)
}

/// Calls `read`, and converts its errors and panics to [`Error`]. The `parquet` crate panics on
/// some corrupt files.
pub(super) fn catch_parquet_errors<T>(
    input: &Input,
    read: impl FnOnce() -> Result<T, ParquetError>,
) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Err(error)) if error.to_string().contains("Disabled feature") => Err(Error::file(
            input,
            "its Parquet compression codec is not supported. Rewrite it with zstd, Snappy or gzip",
        )),
        Ok(result) => result.map_err(|error| Error::unreadable(input, error)),
        Err(_) => Err(Error::unreadable(input, "it is corrupt, or has an unsupported column type")),
    }
}
