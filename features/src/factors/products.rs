//! Parallel products of tall matrices. Every sum has a fixed order, whatever the thread count.

use guru_vectors::{
    DenseMatrix, Entry, SparseMatrix,
    dense::{self, MatrixView},
};
use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

/// The number of rows per parallel task.
const TASK_ROWS: usize = 1024;
/// The number of dense rows that fit in the CPU cache.
const CACHED_ROWS: usize = 16 * 1024;
/// The minimum mean number of entries per row in a block of a [`BlockedTranspose`], at which reading
/// them outweighs updating the row of the product.
const MIN_BLOCK_ROW_LENGTH: usize = 8;
/// The number of entries by which prefetching is ahead of the arithmetic.
const PREFETCH_DISTANCE: usize = 16;

/// The transpose of a sparse matrix, as a sum of blocks that each have a range of its columns. A
/// block's product reads a range of dense rows, which stays in the CPU cache.
pub(super) struct BlockedTranspose {
    row_count: usize,
    blocks: Vec<SparseMatrix>,
}

impl BlockedTranspose {
    pub(super) fn new(matrix: &SparseMatrix) -> Self {
        let row_count = matrix.column_count();
        let max_block_count = matrix.entries().len() / (MIN_BLOCK_ROW_LENGTH * row_count).max(1);
        let block_size = matrix.row_count().div_ceil(max_block_count.max(1)).max(CACHED_ROWS);
        let transpose_block = |start: usize| {
            SparseMatrix::from_cells(row_count, || {
                (start..matrix.row_count().min(start + block_size)).flat_map(|row| {
                    let entries = matrix.row(row).iter();
                    entries.map(move |entry| (entry.column as usize, row as u32, entry.value))
                })
            })
        };
        let starts = (0..matrix.row_count()).into_par_iter().step_by(block_size);
        Self { row_count, blocks: starts.map(transpose_block).collect() }
    }

    /// Returns `self * right`.
    pub(super) fn multiply(&self, right: &DenseMatrix) -> DenseMatrix {
        let mut product = DenseMatrix::zeros(self.row_count, right.column_count());
        for block in &self.blocks {
            add_sparse_product(block, right, &mut product);
        }
        product
    }
}

/// Returns `left * right`.
pub(super) fn multiply_sparse_dense(left: &SparseMatrix, right: &DenseMatrix) -> DenseMatrix {
    let mut product = DenseMatrix::zeros(left.row_count(), right.column_count());
    add_sparse_product(left, right, &mut product);
    product
}

/// Adds `left * right` to `product`.
fn add_sparse_product(left: &SparseMatrix, right: &DenseMatrix, product: &mut DenseMatrix) {
    let width = right.column_count().max(1);
    let tasks = product.values_mut().par_chunks_mut(TASK_ROWS * width).enumerate();
    tasks.with_max_len(1).for_each(|(task_index, sums)| {
        dense::run_vectorised(
            #[inline(always)]
            || {
                for (sums, row) in sums.chunks_mut(width).zip(task_index * TASK_ROWS..) {
                    let entries = left.row(row);
                    let later_entries =
                        left.entries().get(left.row_range(row).start + PREFETCH_DISTANCE..);
                    let row =
                        SparseRow { entries, later_entries: later_entries.unwrap_or_default() };
                    // The default basis has 80 columns, which fill ten AVX registers.
                    let start = row.add_panels::<80>(right, 0, sums);
                    let start = row.add_panels::<16>(right, start, sums);
                    row.add_panels::<1>(right, start, sums);
                }
            },
        );
    });
}

struct SparseRow<'a> {
    entries: &'a [Entry],
    /// The entries of the matrix from [`PREFETCH_DISTANCE`] after the start of `entries`.
    later_entries: &'a [Entry],
}

impl SparseRow<'_> {
    /// Adds the product of this row and `right` to `sums`, in as many panels of `WIDTH` columns as
    /// fit from column `start` on. Returns the first column that is left.
    #[inline(always)]
    fn add_panels<const WIDTH: usize>(
        &self,
        right: &DenseMatrix,
        mut start: usize,
        sums: &mut [f32],
    ) -> usize {
        for panel in sums[start..].as_chunks_mut::<WIDTH>().0 {
            let get_values = |entry: &Entry| &right.row(entry.column as usize)[start..][..WIDTH];
            let mut registers = *panel;
            for (index, entry) in self.entries.iter().enumerate() {
                if let Some(later_entry) = self.later_entries.get(index) {
                    dense::prefetch(get_values(later_entry));
                }
                dense::add_scaled(&mut registers, entry.value, get_values(entry));
            }
            *panel = registers;
            start += WIDTH;
        }
        start
    }
}

/// Returns `left * right`, where `right` is small.
pub(super) fn multiply_dense(left: &DenseMatrix, right: &DMatrix<f64>) -> DenseMatrix {
    let mut product = DenseMatrix::zeros(left.row_count(), right.ncols());
    if right.is_empty() {
        return product;
    }
    // A `DMatrix` is column-major.
    let right_values: Vec<f32> = right.iter().map(|&value| value as f32).collect();
    let right_view = MatrixView::from_values(&right_values, right.nrows()).transposed();
    let product_blocks = product.values_mut().par_chunks_mut(TASK_ROWS * right.ncols());
    product_blocks.zip(split_rows(left)).for_each(|(product_block, left_block)| {
        let left_view = MatrixView::from_values(left_block, left.column_count());
        dense::multiply(left_view, right_view, product_block);
    });
    product
}

/// Returns the dot product of each column of `left` with each column of `right`. Double precision
/// preserves the small eigenvalues of the result.
pub(super) fn multiply_columns(left: &DenseMatrix, right: &DenseMatrix) -> DMatrix<f64> {
    let convert_block = |values: &[f32], width: usize| {
        DMatrixView::from_slice(values, width, values.len() / width).map(f64::from)
    };
    let block_products: Vec<DMatrix<f64>> = split_rows(left)
        .zip(split_rows(right))
        .map(|(left_block, right_block)| {
            convert_block(left_block, left.column_count())
                * convert_block(right_block, right.column_count()).transpose()
        })
        .collect();
    let zeros = DMatrix::zeros(left.column_count(), right.column_count());
    block_products.into_iter().fold(zeros, |sum, block_product| sum + block_product)
}

fn split_rows(matrix: &DenseMatrix) -> impl IndexedParallelIterator<Item = &[f32]> {
    matrix.values().par_chunks(TASK_ROWS * matrix.column_count().max(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_products_match_naive_loops() {
        let mut rng = fastrand::Rng::with_seed(1);
        let row_count = 2 * CACHED_ROWS + 5;
        let cells: Vec<_> = (0..row_count).map(|row| (row, rng.u32(..50), rng.f32())).collect();
        let matrix = SparseMatrix::from_cells(row_count, || cells.iter().copied());
        let mut right = DenseMatrix::zeros(row_count, 80 + 16 + 3);
        right.values_mut().fill_with(|| rng.f32());

        let mut expected = DenseMatrix::zeros(50, right.column_count());
        for &(row, column, value) in &cells {
            dense::add_scaled(expected.row_mut(column as usize), value, right.row(row));
        }

        let transpose = BlockedTranspose::new(&matrix);
        assert_eq!(transpose.blocks.len(), 3);
        assert_eq!(transpose.multiply(&right), expected);
        assert_eq!(multiply_sparse_dense(&matrix.transposed(), &right), expected);
    }
}
