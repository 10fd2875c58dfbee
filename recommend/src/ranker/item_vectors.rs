//! One vector per item, and the kernels that compute their dot products.

use std::ops::Range;

use guru_vectors::{
    DenseMatrix, Entry, FrequentColumns, LANES, LaneBlock, SparseMatrix,
    dense::{self, run_vectorised},
};

/// For up to this many query items, a SIMD scan is faster than building the inverted index.
const MAX_UNINDEXED_QUERIES: usize = 4 * LANES;
/// The cost of scanning one entry with the SIMD kernel, relative to visiting one posting.
const SCAN_COST: usize = 3;
/// A sparse row with up to this many entries fits in one SIMD register.
const SHORT_ROW_LENGTH: usize = 8;
const PREFETCHED_BYTE_COUNT: usize = 512;

/// Whether an inverted index pays off if `query_count` of `item_count` items are compared with all.
pub(super) fn is_index_worthwhile(query_count: usize, item_count: usize) -> bool {
    query_count > MAX_UNINDEXED_QUERIES || query_count >= item_count
}

/// Starts to load the first `values` into the cache. The CPU prefetches the rest when they are read.
#[inline(always)]
pub(super) fn prefetch_start<T>(values: &[T]) {
    dense::prefetch(&values[..values.len().min(PREFETCHED_BYTE_COUNT / size_of::<T>())]);
}

/// A matrix with one row per item.
pub(crate) enum ItemVectors {
    Dense(DenseMatrix),
    Sparse {
        rows: SparseMatrix,
        /// Present if enough items will be compared with all items.
        index: Option<Box<SparseIndex>>,
    },
}

/// Finds the products of one sparse row with all others.
pub(crate) struct SparseIndex {
    frequent_columns: FrequentColumns,
    /// The transpose of the other columns.
    posting_lists: SparseMatrix,
}

impl ItemVectors {
    /// `query_count` is the number of `rows` that will be compared with all rows, which determines
    /// whether an inverted index pays off.
    pub fn from_sparse(rows: SparseMatrix, query_count: usize) -> Self {
        let index = is_index_worthwhile(query_count, rows.row_count()).then(|| {
            let (frequent_columns, rare_columns) = FrequentColumns::split_matrix(&rows);
            Box::new(SparseIndex { frequent_columns, posting_lists: rare_columns.transposed() })
        });
        Self::Sparse { rows, index }
    }

    pub(super) fn get_sparse_rows(&self) -> Option<&SparseMatrix> {
        match self {
            Self::Dense(_) => None,
            Self::Sparse { rows, .. } => Some(rows),
        }
    }

    /// Returns the number of stored values.
    pub(super) fn count_values(&self) -> usize {
        match self {
            Self::Dense(rows) => rows.row_count() * rows.column_count(),
            Self::Sparse { rows, .. } => rows.entries().len(),
        }
    }

    /// Overwrites `products` with those of the item at `item_index` and each of `other_indices`.
    /// `scratch` holds only zeros, before and after.
    pub(super) fn fill_list_products(
        &self,
        item_index: usize,
        other_indices: &[u32],
        scratch: &mut Vec<f32>,
        products: &mut [f32],
    ) {
        match self {
            Self::Dense(rows) => fill_dense_list(rows, item_index, other_indices, products),
            Self::Sparse { rows, .. } => {
                let other_rows: Vec<&[Entry]> =
                    other_indices.iter().map(|&index| rows.row(index as usize)).collect();
                fill_sparse_list(rows, item_index, &other_rows, scratch, products);
            }
        }
    }
}

/// Like [`ItemVectors::fill_list_products`], for `other_rows` that are rows of `rows` or their copies.
pub(super) fn fill_sparse_list(
    rows: &SparseMatrix,
    item_index: usize,
    other_rows: &[&[Entry]],
    scratch: &mut Vec<f32>,
    products: &mut [f32],
) {
    let query = rows.row(item_index);
    if query.is_empty() {
        return products.fill(0.0);
    }
    if query.len() <= SHORT_ROW_LENGTH {
        return multiply_short_row(query, other_rows, products);
    }
    scratch.resize(scratch.len().max(rows.column_count()), 0.0);
    query.iter().for_each(|entry| scratch[entry.column as usize] = entry.value);
    for (product, entries) in products.iter_mut().zip(other_rows) {
        *product = multiply_by_dense_row(entries, scratch);
    }
    query.iter().for_each(|entry| scratch[entry.column as usize] = 0.0);
}

fn fill_dense_list(
    rows: &DenseMatrix,
    item_index: usize,
    other_indices: &[u32],
    products: &mut [f32],
) {
    for &other_index in other_indices {
        prefetch_start(rows.row(other_index as usize));
    }
    let query = rows.row(item_index);
    run_vectorised(
        #[inline(always)]
        || {
            for (product, &other_index) in products.iter_mut().zip(other_indices) {
                *product = dense::dot(query, rows.row(other_index as usize));
            }
        },
    );
}

/// Compares each entry of `other_rows` with all columns of `query` at once.
fn multiply_short_row(query: &[Entry], other_rows: &[&[Entry]], products: &mut [f32]) {
    let padded_query: [Entry; SHORT_ROW_LENGTH] =
        std::array::from_fn(|lane| query.get(lane).copied().unwrap_or_default());
    let columns = padded_query.map(|entry| entry.column);
    run_vectorised(
        #[inline(always)]
        || {
            for (product, entries) in products.iter_mut().zip(other_rows) {
                let mut matches = [0_u32; SHORT_ROW_LENGTH];
                for entry in *entries {
                    for lane in 0..SHORT_ROW_LENGTH {
                        let mask = u32::from(columns[lane] == entry.column).wrapping_neg();
                        matches[lane] |= entry.value.to_bits() & mask;
                    }
                }
                let terms: [f32; SHORT_ROW_LENGTH] = std::array::from_fn(|lane| {
                    f32::from_bits(matches[lane]) * padded_query[lane].value
                });
                *product = terms.iter().fold(0.0, |sum, term| sum + term);
            }
        },
    );
}

#[inline]
fn multiply_by_dense_row(entries: &[Entry], dense_row: &[f32]) -> f32 {
    let multiply = |entry: &Entry| entry.value * dense_row[entry.column as usize];
    let (chunks, remainder) = entries.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for chunk in chunks {
        sums = std::array::from_fn(|lane| sums[lane] + multiply(&chunk[lane]));
    }
    let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    remainder.iter().fold(sum, |sum, entry| sum + multiply(entry))
}

/// Computes the products of up to [`LANES`] query items with consecutive ranges of items.
pub(super) struct RangeScan<'a> {
    kernel: Kernel<'a>,
    batch: Vec<usize>,
    /// The items whose products with every query item are in `block`.
    block_range: Range<usize>,
    block: Vec<f32>,
}

enum Kernel<'a> {
    Dense {
        queries: DenseMatrix,
        rows: &'a DenseMatrix,
    },
    Lanes(LaneBlock<'a>),
    Indexed {
        frequent_columns: &'a FrequentColumns,
        /// For each other entry of each query item, its value and the postings not yet visited.
        cursors: Vec<Vec<(f32, &'a [Entry])>>,
    },
}

impl<'a> RangeScan<'a> {
    /// Selects the kernel with the lowest estimated cost for `batch`.
    pub fn new(vectors: &'a ItemVectors, batch: &[usize]) -> Self {
        let kernel = match vectors {
            ItemVectors::Dense(rows) => {
                let mut queries = DenseMatrix::zeros(batch.len(), rows.column_count());
                for (row, &item_index) in batch.iter().enumerate() {
                    queries.row_mut(row).copy_from_slice(rows.row(item_index));
                }
                Kernel::Dense { queries, rows }
            }
            ItemVectors::Sparse { rows, index } => {
                select_sparse_kernel(rows, index.as_deref(), batch)
            }
        };
        Self { kernel, batch: batch.to_vec(), block_range: 0..0, block: Vec::new() }
    }

    /// Overwrites `products` with those of the query item number `row` and the items in `range`. For
    /// each `row`, the first `range` starts at 0, and each further one where the previous ended.
    pub fn fill_products(&mut self, row: usize, range: &Range<usize>, products: &mut [f32]) {
        if let Kernel::Indexed { frequent_columns, .. } = self.kernel
            && frequent_columns.is_empty()
        {
            products.fill(0.0);
        } else {
            if self.block_range != *range {
                self.fill_block(range);
            }
            products.copy_from_slice(&self.block[row * range.len()..][..range.len()]);
        }
        if let Kernel::Indexed { cursors, .. } = &mut self.kernel {
            add_postings(&mut cursors[row], range, products);
        }
    }

    fn fill_block(&mut self, range: &Range<usize>) {
        self.block_range = range.clone();
        let block = &mut self.block;
        block.resize(self.batch.len() * range.len(), 0.0);
        match &self.kernel {
            Kernel::Dense { queries, rows } => {
                dense::multiply(queries.view(), rows.view_rows(range.clone()).transposed(), block);
            }
            Kernel::Lanes(lanes) => {
                block.fill(0.0);
                lanes.accumulate_sums(range.clone(), |other_index, [products]| {
                    if products.iter().fold(0, |bits, product| bits | product.to_bits()) != 0 {
                        let column = other_index - range.start;
                        for (row, &product) in products[..self.batch.len()].iter().enumerate() {
                            block[row * range.len() + column] = product;
                        }
                    }
                });
            }
            Kernel::Indexed { frequent_columns, .. } => {
                block.fill(0.0);
                frequent_columns.add_products(&self.batch, range.clone(), block);
            }
        }
    }
}

fn select_sparse_kernel<'a>(
    rows: &'a SparseMatrix,
    index: Option<&'a SparseIndex>,
    batch: &[usize],
) -> Kernel<'a> {
    if let Some(SparseIndex { frequent_columns, posting_lists }) = index {
        let get_postings = |entry: &Entry| posting_lists.row(entry.column as usize);
        let entries = batch.iter().flat_map(|&item_index| rows.row(item_index));
        let posting_count: usize = entries.map(|entry| get_postings(entry).len()).sum();
        if posting_count < SCAN_COST * rows.entries().len() + LANES * rows.row_count() {
            let list_cursors = |&item_index: &usize| {
                let cursors =
                    rows.row(item_index).iter().map(|entry| (entry.value, get_postings(entry)));
                cursors.filter(|(_, postings)| !postings.is_empty()).collect()
            };
            let cursors = batch.iter().map(list_cursors).collect();
            return Kernel::Indexed { frequent_columns, cursors };
        }
    }
    let mut lanes = LaneBlock::new(rows);
    lanes.load(batch.iter().copied());
    Kernel::Lanes(lanes)
}

/// Adds the postings in `range` to `products`, and advances `cursors`.
fn add_postings(cursors: &mut [(f32, &[Entry])], range: &Range<usize>, products: &mut [f32]) {
    for (value, postings) in cursors {
        let value = *value;
        let mut visited_count = 0;
        for posting in *postings {
            let column = (posting.column as usize).wrapping_sub(range.start);
            let Some(product) = products.get_mut(column) else { break };
            *product += value * posting.value;
            visited_count += 1;
        }
        *postings = &postings[visited_count..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW_COUNT: usize = 150;
    const COLUMN_COUNT: usize = 40;

    /// Generates a matrix whose rows have from none to all of the columns.
    fn generate_matrix() -> DenseMatrix {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut matrix = DenseMatrix::zeros(ROW_COUNT, COLUMN_COUNT);
        for row in 0..ROW_COUNT {
            matrix
                .row_mut(row)
                .fill_with(|| if rng.usize(..ROW_COUNT) < row { rng.f32() - 0.3 } else { 0.0 });
        }
        matrix
    }

    #[test]
    fn every_kernel_matches_naive_dot_products() {
        let matrix = generate_matrix();
        let sparse_matrix = SparseMatrix::from_cells(ROW_COUNT, || {
            let cells = (0..ROW_COUNT).flat_map(|row| {
                matrix.row(row).iter().zip(0..).map(move |(&value, column)| (row, column, value))
            });
            cells.filter(|&(_, _, value)| value != 0.0)
        });
        let all_vectors = [
            ItemVectors::Dense(matrix.clone()),
            ItemVectors::from_sparse(sparse_matrix.clone(), 1),
            ItemVectors::from_sparse(sparse_matrix, ROW_COUNT),
        ];
        let all_indices: Vec<u32> = (0..ROW_COUNT as u32).collect();
        let mut scratch = Vec::new();
        for vectors in &all_vectors {
            for batch in [vec![0, 12, 90], (118..ROW_COUNT).collect()] {
                let mut scan = RangeScan::new(vectors, &batch);
                for (row, &item_index) in batch.iter().enumerate() {
                    let mut scanned = [f32::NAN; ROW_COUNT];
                    for range in [0..70, 70..ROW_COUNT] {
                        scan.fill_products(row, &range, &mut scanned[range.clone()]);
                    }
                    let mut listed = [f32::NAN; ROW_COUNT];
                    vectors.fill_list_products(item_index, &all_indices, &mut scratch, &mut listed);

                    for other_index in 0..ROW_COUNT {
                        let pairs = matrix.row(item_index).iter().zip(matrix.row(other_index));
                        let expected: f32 = pairs.map(|(a, b)| a * b).sum();
                        assert!((scanned[other_index] - expected).abs() < 1e-5);
                        assert!((listed[other_index] - expected).abs() < 1e-5);
                    }
                }
            }
        }
    }
}
