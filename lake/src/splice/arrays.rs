//! Applying edits to the decoded values of one column.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, make_array};
use arrow_data::transform::MutableArrayData;
use arrow_schema::ArrowError;

/// What an edit does to the stored row at its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EditKind {
    /// Replaces it with the next new row.
    Update,
    Remove,
}

/// An edit of one row of a row group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowEdit {
    pub(crate) index: usize,
    pub(crate) kind: EditKind,
}

/// Returns the number of new rows that `edits` consume.
pub(super) fn count_new_rows(edits: &[RowEdit]) -> usize {
    edits.iter().filter(|edit| edit.kind == EditKind::Update).count()
}

/// Applies `edits`, which are in row order, to `stored_values`, which start at row `first_index`.
pub(super) fn splice_array(
    stored_values: &dyn Array,
    first_index: usize,
    edits: &[RowEdit],
    new_values: &dyn Array,
) -> Result<ArrayRef, ArrowError> {
    const STORED: usize = 0;
    const NEW: usize = 1;
    let sources = [stored_values.to_data(), new_values.to_data()];
    let mut output =
        MutableArrayData::try_new(sources.iter().collect(), false, stored_values.len())?;

    let mut stored_index = 0;
    let mut new_index = 0;
    for edit in edits {
        let index = edit.index - first_index;
        output.try_extend(STORED, stored_index, index)?;
        stored_index = index + 1;
        if edit.kind == EditKind::Update {
            output.try_extend(NEW, new_index, new_index + 1)?;
            new_index += 1;
        }
    }
    output.try_extend(STORED, stored_index, stored_values.len())?;
    Ok(make_array(output.freeze()))
}

/// Returns the `ranges` of `values`.
pub(crate) fn take_rows(
    values: &dyn Array,
    ranges: &[Range<usize>],
) -> Result<ArrayRef, ArrowError> {
    let source = values.to_data();
    let mut output = MutableArrayData::try_new(vec![&source], false, ranges.len())?;
    for range in ranges {
        output.try_extend(0, range.start, range.end)?;
    }
    Ok(make_array(output.freeze()))
}
