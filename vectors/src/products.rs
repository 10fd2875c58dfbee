//! Dot products between the rows of a matrix that has sparse and dense columns.

use std::ops::Range;

use crate::{
    DenseMatrix, LANES, SparseMatrix, frequent_columns::FrequentColumns, lanes::add_lane_products,
    postings::Postings, tiles::TiledMatrix,
};

/// For up to this many query rows, a SIMD scan is faster than building the inverted index.
const MAX_UNINDEXED_QUERIES: usize = 4 * LANES;

/// Computes the dot products of the dense columns with GEMM, and adds those of the sparse ones.
pub struct DotProducts {
    dense_part: TiledMatrix,
    sparse_part: SparsePart,
}

enum SparsePart {
    /// The frequent columns, and the inverted index of the others.
    Indexed(FrequentColumns, Postings),
    /// Used when there are few query rows.
    Unindexed(SparseMatrix),
}

impl DotProducts {
    /// Like [`Self::new`], but skips the inverted index if `query_count` is too small to amortise it.
    pub fn with_query_count(query_count: usize, sparse: SparseMatrix, dense: &DenseMatrix) -> Self {
        if query_count <= MAX_UNINDEXED_QUERIES && query_count < sparse.row_count() {
            Self { dense_part: TiledMatrix::new(dense), sparse_part: SparsePart::Unindexed(sparse) }
        } else {
            Self::new(&sparse, dense)
        }
    }

    /// Prepares products of the rows of `sparse`, each concatenated with the same row of `dense`.
    pub fn new(sparse: &SparseMatrix, dense: &DenseMatrix) -> Self {
        let (frequent_columns, rare_columns) = FrequentColumns::split_matrix(sparse);
        let sparse_part = SparsePart::Indexed(frequent_columns, Postings::new(rare_columns));
        Self { dense_part: TiledMatrix::new(dense), sparse_part }
    }

    /// Prepares products of the rows of a sparse matrix.
    pub fn from_sparse(sparse: &SparseMatrix) -> Self {
        Self::new(sparse, &DenseMatrix::zeros(sparse.row_count(), 0))
    }

    /// Overwrites the row-major `output` with a block of the upper triangle. Each output row covers
    /// matrix rows `rows.start..`, and only its products with rows after the query row are valid.
    pub fn fill_block(&self, rows: Range<usize>, output: &mut [f32]) {
        let start_row = rows.start;
        let query_rows = Vec::from_iter(rows);
        let width = self.dense_part.row_count() - start_row;
        self.dense_part.fill_products(query_rows.iter().copied(), start_row, output);

        match &self.sparse_part {
            SparsePart::Unindexed(matrix) => {
                for (rows, sums) in query_rows.chunks(LANES).zip(output.chunks_mut(LANES * width)) {
                    add_lane_products(matrix, rows, start_row, sums);
                }
            }
            SparsePart::Indexed(frequent_columns, postings) => {
                frequent_columns.add_products(&query_rows, start_row..start_row + width, output);
                for (&row, sums) in query_rows.iter().zip(output.chunks_exact_mut(width)) {
                    postings.add_upper_triangle_products(row, start_row, sums);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW_COUNT: usize = 150;
    const COLUMN_COUNT: u32 = 40;

    /// Generates a matrix in which column frequency decreases with the column index.
    fn generate_matrix() -> SparseMatrix {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut cells = Vec::new();
        for row in 0..ROW_COUNT {
            for column in 0..COLUMN_COUNT {
                let value = rng.f32();
                if rng.u32(0..=column) == 0 {
                    cells.push((row, column, value));
                }
            }
        }
        SparseMatrix::from_cells(ROW_COUNT, || cells.iter().copied())
    }

    #[track_caller]
    fn assert_dot_product(actual: f32, matrix: &SparseMatrix, row: usize, other_row: usize) {
        let expected: f32 = (0..COLUMN_COUNT as usize)
            .filter_map(|column| Some(matrix.get(row, column)? * matrix.get(other_row, column)?))
            .sum();
        assert!((actual - expected).abs() < 1e-5, "expected {expected}, got {actual}");
    }

    #[test]
    fn simd_scan_of_long_rows_matches_closed_form() {
        const LONG_ROW_LENGTH: usize = 99;
        // Every value equals its row index.
        let matrix = SparseMatrix::from_cells(ROW_COUNT, || {
            (0..ROW_COUNT * LONG_ROW_LENGTH).map(|index| {
                let row = index % ROW_COUNT;
                (row, (index / ROW_COUNT) as u32, row as f32)
            })
        });

        let mut output = vec![0.0; LANES * ROW_COUNT];
        add_lane_products(&matrix, &Vec::from_iter(0..LANES), 0, &mut output);

        for (index, &actual) in output.iter().enumerate() {
            let expected = LONG_ROW_LENGTH * (index / ROW_COUNT) * (index % ROW_COUNT);
            assert_eq!(actual, expected as f32);
        }
    }

    #[test]
    fn indexed_and_unindexed_blocks_match_naive_dot_products() {
        let matrix = generate_matrix();
        let indexed = DotProducts::from_sparse(&matrix);
        let unindexed =
            DotProducts::with_query_count(2, matrix.clone(), &DenseMatrix::zeros(ROW_COUNT, 0));

        for products in [indexed, unindexed] {
            let width = ROW_COUNT - 70;
            let mut output = vec![f32::NAN; 2 * width];
            products.fill_block(70..72, &mut output);
            for other_row in 72..ROW_COUNT {
                assert_dot_product(output[other_row - 70], &matrix, 70, other_row);
                assert_dot_product(output[width + other_row - 70], &matrix, 71, other_row);
            }
        }
    }
}
