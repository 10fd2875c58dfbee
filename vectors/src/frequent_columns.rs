//! Dot products over the frequent columns of a sparse matrix, as sparse rows times dense columns.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use crate::{Entry, SparseMatrix, dense::add_scaled};

/// A column is frequent if it has entries in more than one row in this many.
const FREQUENCY_DIVISOR: usize = 14;
/// The number of rows whose sums fit in the SIMD registers.
const TILE_ROWS: usize = 64;
/// The number of a tile's columns that fit in the first-level cache.
const PANEL_COLUMNS: usize = 96;

/// The values of one column in [`TILE_ROWS`] consecutive rows.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct ColumnSegment([f32; TILE_ROWS]);

/// Unlike GEMM, this skips the zeros of one operand. Unlike an inverted index, it vectorises.
pub struct FrequentColumns {
    /// The columns are numbered consecutively.
    rows: SparseMatrix,
    /// For each range of [`TILE_ROWS`] rows, one segment per column.
    tiles: Vec<ColumnSegment>,
}

impl FrequentColumns {
    /// Splits `matrix` into its frequent columns, and a matrix without their entries.
    pub fn split_matrix(matrix: &SparseMatrix) -> (Self, SparseMatrix) {
        let mut new_columns = vec![None; matrix.column_count()];
        let mut column_count = 0;
        for (new_column, count) in new_columns.iter_mut().zip(matrix.count_entries_by_column()) {
            if count as usize * FREQUENCY_DIVISOR > matrix.row_count() {
                *new_column = Some(column_count);
                column_count += 1;
            }
        }
        let get_new_column = |column: u32| new_columns[column as usize];
        rayon::join(
            || Self::new(matrix.map_columns(column_count as usize, get_new_column)),
            || {
                matrix.filter_map(|_, entry| {
                    get_new_column(entry.column).is_none().then_some(entry.value)
                })
            },
        )
    }

    fn new(rows: SparseMatrix) -> Self {
        let column_count = rows.column_count();
        let segment_count = rows.row_count().div_ceil(TILE_ROWS) * column_count;
        let mut tiles = vec![ColumnSegment([0.0; TILE_ROWS]); segment_count];
        for (row, column, value) in rows.cells() {
            tiles[row / TILE_ROWS * column_count + column as usize].0[row % TILE_ROWS] = value;
        }
        Self { rows, tiles }
    }

    /// Whether no column is frequent.
    pub fn is_empty(&self) -> bool {
        self.tiles.is_empty()
    }

    /// Adds to each row of `output` the dot products of one of `query_rows` with `other_rows`, which
    /// must not be empty.
    pub fn add_products(&self, query_rows: &[usize], other_rows: Range<usize>, output: &mut [f32]) {
        let Self { rows, tiles } = self;
        let mut query_entries: Vec<&[Entry]> =
            query_rows.iter().map(|&row| rows.row(row)).collect();
        let mut panel_entries = Vec::new();
        for start_column in (0..rows.column_count()).step_by(PANEL_COLUMNS) {
            let is_in_panel =
                |entry: &Entry| (entry.column as usize) < start_column + PANEL_COLUMNS;
            for entries in &mut query_entries {
                panel_entries.extend(entries.split_off(..entries.partition_point(is_in_panel)));
            }
        }
        if panel_entries.is_empty() {
            return;
        }

        let mut sums = vec![ColumnSegment([0.0; TILE_ROWS]); query_rows.len()];
        for tile_index in other_rows.start / TILE_ROWS..other_rows.end.div_ceil(TILE_ROWS) {
            let tile = &tiles[tile_index * rows.column_count()..][..rows.column_count()];
            Arch::new().dispatch(TileKernel {
                tile,
                panel_entries: &panel_entries,
                sums: &mut sums,
            });
            let start_row = other_rows.start.max(tile_index * TILE_ROWS);
            for (sums, products) in sums.iter().zip(output.chunks_exact_mut(other_rows.len())) {
                let products = &mut products[start_row - other_rows.start..];
                add_scaled(products, 1.0, &sums.0[start_row % TILE_ROWS..]);
            }
        }
    }
}

/// Sets `sums` to the products of each query row with the rows of `tile`.
struct TileKernel<'a> {
    tile: &'a [ColumnSegment],
    /// For each range of [`PANEL_COLUMNS`] columns, the entries of each query row.
    panel_entries: &'a [&'a [Entry]],
    sums: &'a mut [ColumnSegment],
}

impl WithSimd for TileKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.sums.fill(ColumnSegment([0.0; TILE_ROWS]));
        for panel in self.panel_entries.chunks(self.sums.len()) {
            for (&entries, stored_sums) in panel.iter().zip(&mut *self.sums) {
                // A local copy stays in registers.
                let mut sums = *stored_sums;
                let (registers, _) = S::as_mut_simd_f32s(&mut sums.0);
                for entry in entries {
                    let scale = simd.splat_f32s(entry.value);
                    let (values, _) = S::as_simd_f32s(&self.tile[entry.column as usize].0);
                    for (sum, &value) in registers.iter_mut().zip(values) {
                        *sum = simd.mul_add_e_f32s(scale, value, *sum);
                    }
                }
                *stored_sums = sums;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frequent_and_remaining_columns_add_up_to_dot_products() {
        let (row_count, column_count) = (2 * TILE_ROWS + 9, 5 * PANEL_COLUMNS);
        let mut rng = fastrand::Rng::with_seed(1);
        let mut cells = Vec::new();
        for row in 0..row_count {
            for column in 0..column_count as u32 {
                if rng.f32() < if column % 2 == 0 { 0.4 } else { 0.02 } {
                    cells.push((row, column, f32::from(rng.i8(-4..=4))));
                }
            }
        }
        let matrix = SparseMatrix::from_cells(row_count, || cells.iter().copied());
        let multiply_rows = |matrix: &SparseMatrix, row: usize, other_row: usize| -> f32 {
            let multiply =
                |entry: &Entry| Some(entry.value * matrix.get(other_row, entry.column as usize)?);
            matrix.row(row).iter().filter_map(multiply).sum()
        };

        let (frequent_columns, remainder) = FrequentColumns::split_matrix(&matrix);
        assert!(frequent_columns.rows.column_count() > 2 * PANEL_COLUMNS);
        assert!(!remainder.entries().is_empty());
        let query_rows = [5, 130, 64];
        for other_rows in [0..row_count, 3..20, 70..130] {
            let iter_pairs = || {
                query_rows
                    .iter()
                    .flat_map(|&row| other_rows.clone().map(move |other_row| (row, other_row)))
            };
            let mut actual: Vec<f32> =
                iter_pairs().map(|(a, b)| multiply_rows(&remainder, a, b)).collect();
            frequent_columns.add_products(&query_rows, other_rows.clone(), &mut actual);
            assert_eq!(
                actual,
                Vec::from_iter(iter_pairs().map(|(a, b)| multiply_rows(&matrix, a, b)))
            );
        }
    }
}
