//! Sparse dot products through an inverted index.

use crate::SparseMatrix;

/// A matrix and its inverted index, which enumerates only the row pairs that share a column.
pub(crate) struct Postings {
    matrix: SparseMatrix,
    /// The transpose of `matrix`: one posting list per column, sorted by row.
    posting_lists: SparseMatrix,
    /// For each entry of `matrix`, its offset in the posting list of its column.
    posting_offsets: Vec<u32>,
}

impl Postings {
    /// Builds the inverted index of `matrix`.
    pub(crate) fn new(matrix: SparseMatrix) -> Self {
        let (posting_lists, posting_offsets) =
            rayon::join(|| matrix.transposed(), || compute_posting_offsets(&matrix));
        Self { matrix, posting_lists, posting_offsets }
    }

    /// Adds the dot product of `row` with each row after it to `sums`, which covers rows `start_row..`.
    #[inline]
    pub(crate) fn add_upper_triangle_products(
        &self,
        row: usize,
        start_row: usize,
        sums: &mut [f32],
    ) {
        let offsets = &self.posting_offsets[self.matrix.row_range(row)];
        for (&entry, &offset) in self.matrix.row(row).iter().zip(offsets) {
            let postings = self.posting_lists.row(entry.column as usize);
            for posting in &postings[offset as usize + 1..] {
                sums[posting.column as usize - start_row] += entry.value * posting.value;
            }
        }
    }
}

fn compute_posting_offsets(matrix: &SparseMatrix) -> Vec<u32> {
    let mut list_lengths = vec![0_u32; matrix.column_count()];
    let offsets = matrix.entries().iter().map(|entry| {
        let length = &mut list_lengths[entry.column as usize];
        *length += 1;
        *length - 1
    });
    offsets.collect()
}
