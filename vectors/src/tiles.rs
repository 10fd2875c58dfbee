//! A dense matrix that is pre-packed for repeated multiplication.

use crate::dense::{DenseMatrix, multiply_into};

/// Rows per tile: the register block width of the widest GEMM kernel.
const TILE_ROWS: usize = 64;

/// A matrix split into tiles of [`TILE_ROWS`] rows, each stored transposed. GEMM reads its larger
/// operand in this layout, so the matrix is not repacked for each product.
pub(crate) struct TiledMatrix {
    row_count: usize,
    column_count: usize,
    tiles: Vec<DenseMatrix>,
}

impl TiledMatrix {
    pub(crate) fn new(matrix: &DenseMatrix) -> Self {
        let (row_count, column_count) = (matrix.row_count(), matrix.column_count());
        let mut tiles: Vec<_> = (0..row_count)
            .step_by(TILE_ROWS)
            .map(|start_row| DenseMatrix::zeros(column_count, TILE_ROWS.min(row_count - start_row)))
            .collect();
        for row in 0..row_count {
            for (column, &value) in matrix.row(row).iter().enumerate() {
                tiles[row / TILE_ROWS].row_mut(column)[row % TILE_ROWS] = value;
            }
        }
        Self { row_count, column_count, tiles }
    }

    pub(crate) fn row_count(&self) -> usize {
        self.row_count
    }

    /// Writes one row of `output` per element of `query_rows`: its dot products with rows `start_row..`.
    pub(crate) fn fill_products(
        &self,
        query_rows: impl ExactSizeIterator<Item = usize>,
        start_row: usize,
        output: &mut [f32],
    ) {
        if self.column_count == 0 || output.is_empty() {
            output.fill(0.0);
            return;
        }

        let mut queries = DenseMatrix::zeros(query_rows.len(), self.column_count);
        for (query_index, row) in query_rows.enumerate() {
            for (column, value) in queries.row_mut(query_index).iter_mut().enumerate() {
                *value = self.tiles[row / TILE_ROWS].row(column)[row % TILE_ROWS];
            }
        }

        let stride = self.row_count - start_row;
        for (tile_index, tile) in self.tiles.iter().enumerate().skip(start_row / TILE_ROWS) {
            let tile_start = start_row.max(tile_index * TILE_ROWS);
            let right = tile.view().skip_columns(tile_start % TILE_ROWS);
            multiply_into(queries.view(), right, &mut output[tile_start - start_row..], stride);
        }
    }
}
