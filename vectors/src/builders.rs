//! Builds matrices with one row per item from table rows. Cells of other items are ignored.

use std::hash::Hash;

use guru_schema::{ItemId, ItemIndex, tables::Factors};
use rayon::prelude::*;

use crate::{ColumnInterner, DenseMatrix, SparseMatrix, dense};

/// The number of table rows whose keys one task of [`build_keyed_matrix`] interns.
const CHUNK_ROWS: usize = 1 << 19;

/// Computes the result of [`build_matrix_and_keys`] from one cell per element of `rows`, in parallel.
/// It is faster if the distinct keys are far fewer than the rows.
pub fn build_keyed_matrix<R: Sync, K: Eq + Hash + Send>(
    items: &ItemIndex,
    rows: &[R],
    get_cell: impl Fn(&R) -> (ItemId, K, f32) + Sync,
) -> (SparseMatrix, ColumnInterner<K>) {
    let chunks: Vec<_> = rows
        .par_chunks(CHUNK_ROWS)
        .map(|rows| index_cells(items, rows.iter().map(&get_cell)))
        .map(|(cells, interner)| (cells, interner.into_keys()))
        .collect();
    let mut interner = ColumnInterner::default();
    let chunks: Vec<(_, Vec<u32>)> = chunks
        .into_iter()
        .map(|(cells, keys)| (cells, keys.into_iter().map(|key| interner.intern(key)).collect()))
        .collect();
    let matrix = SparseMatrix::from_cells(items.len(), || {
        chunks.iter().flat_map(|(cells, columns)| {
            cells.iter().map(|&(row, key, value)| (row as usize, columns[key as usize], value))
        })
    });
    (matrix, interner)
}

/// Builds a matrix with one column per distinct key from `(item, key, value)` cells, and returns the
/// key of each column. Keys that store their bytes inline are looked up faster than references into a
/// large table.
pub fn build_matrix_and_keys<K: Eq + Hash>(
    items: &ItemIndex,
    cells: impl Iterator<Item = (ItemId, K, f32)>,
) -> (SparseMatrix, ColumnInterner<K>) {
    let (indexed_cells, interner) = index_cells(items, cells);
    let matrix = SparseMatrix::from_cells(items.len(), || {
        indexed_cells.iter().map(|&(row, column, value)| (row as usize, column, value))
    });
    (matrix, interner)
}

/// Converts `cells` to `(row, column, value)`.
fn index_cells<K: Eq + Hash>(
    items: &ItemIndex,
    cells: impl Iterator<Item = (ItemId, K, f32)>,
) -> (Vec<(u32, u32, f32)>, ColumnInterner<K>) {
    let mut interner = ColumnInterner::default();
    let mut indexed_cells = Vec::with_capacity(cells.size_hint().0);
    indexed_cells.extend(cells.filter_map(|(item_id, key, value)| {
        let row = items.position(item_id)?;
        Some((row as u32, interner.intern(key), value))
    }));
    (indexed_cells, interner)
}

/// Builds a matrix from `(item, column, count)` cells. `iter_cells` is called twice.
pub fn build_count_matrix<I>(items: &ItemIndex, iter_cells: impl Fn() -> I) -> SparseMatrix
where
    I: Iterator<Item = (ItemId, u32, i32)>,
{
    SparseMatrix::from_cells(items.len(), || {
        iter_cells().filter_map(|(item_id, column, count)| {
            Some((items.position(item_id)?, column, count as f32))
        })
    })
}

/// Builds a matrix of `factors` multiplied by `scale`. An item without factors gets a zero row.
pub fn build_factor_matrix(items: &ItemIndex, factors: &[Factors], scale: f32) -> DenseMatrix {
    let dimensions = factors.first().map_or(0, |item_factors| item_factors.vector.len());
    let mut matrix = DenseMatrix::zeros(items.len(), dimensions);
    for item_factors in factors {
        if let Some(row) = items.position(item_factors.item_id) {
            dense::add_scaled(matrix.row_mut(row), scale, &item_factors.vector);
        }
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keyed_matrix_of_several_chunks_equals_serial_one() {
        let items: ItemIndex = (1..600).map(ItemId).collect();
        let rows: Vec<i32> = (0..CHUNK_ROWS as i32 + 5000).collect();
        let get_cell = |&row: &i32| (ItemId(row / 1000), row * 7 % 1009 + row / 9000, row as f32);

        let expected = build_matrix_and_keys(&items, rows.iter().map(get_cell)).0;
        assert!(build_keyed_matrix(&items, &rows, get_cell).0 == expected);
    }
}
