//! Sparse matrices in compressed sparse row (CSR) format.

use std::ops::Range;

use rayon::prelude::*;

use crate::RowGroups;

/// One stored value of a row.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entry {
    /// The column index.
    pub column: u32,
    /// The value.
    pub value: f32,
}

/// A CSR matrix. The entries of each row are sorted by column.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    /// Row `i` is `entries[row_offsets[i]..row_offsets[i + 1]]`.
    row_offsets: Vec<usize>,
    entries: Vec<Entry>,
    column_count: usize,
}

impl SparseMatrix {
    /// Builds a matrix from `(row, column, value)` cells in any order. `iter_cells` is called twice.
    pub fn from_cells<I>(row_count: usize, iter_cells: impl Fn() -> I) -> Self
    where
        I: Iterator<Item = (usize, u32, f32)>,
    {
        Self::from_groups(RowGroups::from_cells(row_count, || iter_cells().map(to_row_entry)))
    }

    /// Like [`Self::from_cells`], in parallel. It is faster if the matrix exceeds the CPU cache and
    /// the cells are not grouped by row, but it holds a copy of them.
    pub fn from_cell_chunks(
        row_count: usize,
        chunks: impl ParallelIterator<Item = impl Iterator<Item = (usize, u32, f32)> + Send>,
    ) -> Self {
        let chunks = chunks.map(|cells| cells.map(to_row_entry));
        Self::from_groups(RowGroups::from_chunks(row_count, chunks))
    }

    fn from_groups(groups: RowGroups<Entry>) -> Self {
        let mut matrix =
            Self { row_offsets: groups.offsets, entries: groups.values, column_count: 0 };
        let row_widths = matrix.par_rows_mut().map(|row| {
            row.sort_unstable_by_key(|entry| entry.column);
            row.last().map_or(0, |entry| entry.column as usize + 1)
        });
        matrix.column_count = row_widths.max().unwrap_or(0);
        matrix
    }

    fn par_rows_mut(&mut self) -> impl IndexedParallelIterator<Item = &mut [Entry]> {
        let mut remaining_entries = self.entries.as_mut_slice();
        let rows: Vec<_> = self
            .row_offsets
            .array_windows()
            .filter_map(|[start, end]| remaining_entries.split_off_mut(..end - start))
            .collect();
        rows.into_par_iter()
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    /// Returns the number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Returns all entries in row-major order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Returns the index range of `row` within [`Self::entries`].
    #[inline]
    pub fn row_range(&self, row: usize) -> Range<usize> {
        self.row_offsets[row]..self.row_offsets[row + 1]
    }

    /// Returns the entries of `row`.
    #[inline]
    pub fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.row_range(row)]
    }

    /// Returns the value at `row` and `column`, or `None` if none is stored.
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Option<f32> {
        let entries = self.row(row);
        let index = entries.binary_search_by_key(&(column as u32), |entry| entry.column).ok()?;
        Some(entries[index].value)
    }

    /// Iterates over the stored `(row, column, value)` cells in row-major order.
    pub fn cells(&self) -> impl Iterator<Item = (usize, u32, f32)> {
        (0..self.row_count())
            .flat_map(|row| self.row(row).iter().map(move |entry| (row, entry.column, entry.value)))
    }

    /// Returns the transpose.
    pub fn transposed(&self) -> Self {
        let transpose = Self::from_cells(self.column_count, || {
            self.cells().map(|(row, column, value)| (column as usize, row as u32, value))
        });
        Self { column_count: self.row_count(), ..transpose }
    }

    /// Replaces each value with `transform(row, entry)`.
    pub fn map(mut self, transform: impl Fn(usize, Entry) -> f32 + Sync) -> Self {
        self.par_rows_mut().enumerate().for_each(|(row, entries)| {
            for entry in entries {
                entry.value = transform(row, *entry);
            }
        });
        self
    }

    /// Replaces each value with `transform(row, entry)`, and drops the entry if that is `None`.
    pub fn filter_map(&self, transform: impl Fn(usize, Entry) -> Option<f32>) -> Self {
        self.filter_map_entries(|row, entry| Some(Entry { value: transform(row, entry)?, ..entry }))
    }

    /// Moves each column to `get_new_column(column)`, which must keep their order, or drops it.
    pub(crate) fn map_columns(
        &self,
        column_count: usize,
        get_new_column: impl Fn(u32) -> Option<u32>,
    ) -> Self {
        let matrix = self.filter_map_entries(|_, entry| {
            Some(Entry { column: get_new_column(entry.column)?, ..entry })
        });
        Self { column_count, ..matrix }
    }

    fn filter_map_entries(&self, transform: impl Fn(usize, Entry) -> Option<Entry>) -> Self {
        let mut row_offsets = vec![0];
        let mut entries = Vec::with_capacity(self.entries.len());
        for row in 0..self.row_count() {
            entries.extend(self.row(row).iter().filter_map(|&entry| transform(row, entry)));
            row_offsets.push(entries.len());
        }
        Self { row_offsets, entries, column_count: self.column_count }
    }

    /// Merges entries with the same row and column by summing their values.
    pub fn sum_duplicates(&self) -> Self {
        let mut row_offsets = vec![0];
        let mut entries = Vec::new();
        for row in 0..self.row_count() {
            let groups = self.row(row).chunk_by(|a, b| a.column == b.column);
            entries.extend(groups.map(|group| Entry {
                column: group[0].column,
                value: group.iter().map(|entry| entry.value).sum(),
            }));
            row_offsets.push(entries.len());
        }
        Self { row_offsets, entries, column_count: self.column_count }
    }

    /// Returns the number of entries in each column.
    pub fn count_entries_by_column(&self) -> Vec<u32> {
        let mut lengths = vec![0; self.column_count];
        for entry in &self.entries {
            lengths[entry.column as usize] += 1;
        }
        lengths
    }

    /// Multiplies each row by the result of calling `compute_scale` on its entries.
    pub fn scale_rows(mut self, compute_scale: impl Fn(&[Entry]) -> f32 + Sync) -> Self {
        self.par_rows_mut().for_each(|row| {
            let scale = compute_scale(row);
            for entry in row {
                entry.value *= scale;
            }
        });
        self
    }

    /// Scales each row to unit L2 norm, so that dot products are cosines. Zero rows stay zero.
    pub fn normalise_rows(self) -> Self {
        self.scale_rows(|row| {
            let squared_norm: f64 = row.iter().map(|entry| f64::from(entry.value).powi(2)).sum();
            if squared_norm == 0.0 { 0.0 } else { squared_norm.sqrt().recip() as f32 }
        })
    }
}

#[inline(always)]
fn to_row_entry((row, column, value): (usize, u32, f32)) -> (usize, Entry) {
    (row, Entry { column, value })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_cells_and_round_trips_through_transpose() {
        let matrix =
            SparseMatrix::from_cells(3, || [(2, 4, 4.0), (0, 1, 1.0), (2, 0, 3.0)].into_iter());
        assert_eq!(matrix.cells().collect::<Vec<_>>(), [(0, 1, 1.0), (2, 0, 3.0), (2, 4, 4.0)]);
        assert_eq!(matrix.transposed().get(4, 2), Some(4.0));
        assert_eq!(matrix.transposed().transposed(), matrix);
        assert_eq!(matrix.normalise_rows().get(2, 0), Some(0.6));
    }
}
