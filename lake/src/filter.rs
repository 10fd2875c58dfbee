//! Predicate pushdown: selecting rows by the item ids in some columns.

use std::ops::Range;

use arrow_array::{Int32Array, cast::AsArray};
use guru_schema::{ItemId, ItemIndex};

use crate::{
    DataFile, Result,
    decode::{FetchedRowGroup, ParquetFile},
};

/// Matches the rows in which any of `columns` contains one of `items`.
pub(crate) struct ItemFilter<'a> {
    pub(crate) columns: &'a [&'a str],
    /// Sorted by id.
    items: ItemIndex,
    /// Whether a row group that statistics do not exclude probably contains a match. If so, all its
    /// columns are fetched in one request.
    pub(crate) is_match_likely: bool,
    /// Whether `columns` is the table's first key column, by which files and pages are sorted.
    pub(crate) is_key_lookup: bool,
}

impl<'a> ItemFilter<'a> {
    /// `ids` may be unsorted and contain duplicates.
    pub(crate) fn new(columns: &'a [&'a str], ids: Vec<ItemId>) -> Self {
        Self {
            columns,
            items: ids.into_iter().collect(),
            is_match_likely: false,
            is_key_lookup: false,
        }
    }

    /// Whether a value from `min` to `max` can match.
    pub(crate) fn may_match_range(&self, min: i32, max: i32) -> bool {
        let ids = self.items.ids();
        let index = ids.partition_point(|id| id.0 < min);
        ids.get(index).is_some_and(|id| id.0 <= max)
    }

    /// Whether the key range of `file` allows a match.
    pub(crate) fn may_match_file(&self, file: &DataFile) -> bool {
        !self.is_key_lookup
            || file.key_range.is_none_or(|[min, max]| self.may_match_range(min, max))
    }

    /// Whether the statistics of the row group `group_index` allow a match.
    pub(crate) fn may_match(&self, file: &ParquetFile, group_index: usize) -> bool {
        self.columns.iter().any(|column| {
            let range = file.get_value_range(group_index, column);
            range.is_none_or(|[min, max]| self.may_match_range(min, max))
        })
    }

    /// Returns the ranges of matching rows among the fetched rows of `row_group`.
    pub(crate) fn find_matching_ranges(
        &self,
        row_group: &FetchedRowGroup,
    ) -> Result<Vec<Range<usize>>> {
        let mut ranges = Vec::new();
        let mut start = 0;
        for batch in row_group.decode(self.columns, None)? {
            let mut mask = vec![false; batch.num_rows()];
            for &column in self.columns {
                let ids = batch.column_by_name(column).and_then(|array| array.as_primitive_opt());
                let ids: &Int32Array =
                    ids.ok_or_else(|| row_group.file.build_column_error(column))?;
                self.mark_matches(ids.values(), &mut mask);
            }

            if mask.iter().fold(false, |has_match, &is_match| has_match | is_match) {
                let mut run_start = start;
                for run in mask.chunk_by(bool::eq) {
                    if run[0] {
                        ranges.push(run_start..run_start + run.len());
                    }
                    run_start += run.len();
                }
            }
            start += mask.len();
        }
        Ok(ranges)
    }

    /// Sets the elements of `mask` whose element of `ids` is one of the items.
    fn mark_matches(&self, ids: &[i32], mask: &mut [bool]) {
        let rows = mask.iter_mut().zip(ids);
        match *self.items.ids() {
            // This comparison is vectorised, unlike a lookup in the index.
            [item] => rows.for_each(|(is_match, &id)| *is_match |= id == item.0),
            _ => rows.for_each(|(is_match, &id)| *is_match |= self.items.contains(ItemId(id))),
        }
    }
}
