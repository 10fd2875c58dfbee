//! SIMD products of a few long sparse rows, one per lane, with many other rows.
//!
//! An inverted index performs one scalar multiplication per pair of entries that share a column.
//! Long rows, such as those of popular items, share so many columns that it is faster to scatter
//! them into dense lanes and scan the other rows with SIMD instructions.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use crate::{SparseMatrix, dense::prefetch};

/// The maximum number of rows in a [`LaneBlock`].
pub const LANES: usize = 32;

/// The sentinel for a missing entry. It multiplies as 0, but its bits differ from a stored 0.
const MISSING_VALUE: f32 = -0.0;

/// The number of slots that fit in the L2 cache. With more, the scan prefetches them.
const MAX_CACHED_SLOTS: usize = 1 << 13;

/// The number of entries by which loading a slot precedes using it.
const PREFETCH_DISTANCE: usize = 32;

/// One value per lane, aligned to occupy exactly two cache lines.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct LaneValues([f32; LANES]);

/// Up to [`LANES`] rows of a sparse matrix, scattered into dense column-major storage.
pub struct LaneBlock<'a> {
    matrix: &'a SparseMatrix,
    /// Each column's index into `values`. Columns that are absent from all loaded rows map to 0.
    column_slots: Vec<u32>,
    values: Vec<LaneValues>,
    /// Each column's term in the count of shared columns. If it is empty, every term is 1.
    column_weights: &'a [f32],
}

impl<'a> LaneBlock<'a> {
    /// Creates an empty block for rows of `matrix`.
    pub fn new(matrix: &'a SparseMatrix) -> Self {
        Self {
            matrix,
            column_slots: vec![0; matrix.column_count()],
            values: Vec::new(),
            column_weights: &[],
        }
    }

    /// Makes each shared column count as its element of `column_weights`.
    #[must_use]
    pub fn with_weights(self, column_weights: &'a [f32]) -> Self {
        Self { column_weights, ..self }
    }

    /// Loads one of `rows` into each lane, replacing the previous contents.
    pub fn load(&mut self, rows: impl Iterator<Item = usize> + Clone) {
        self.column_slots.fill(0);
        rows.clone()
            .flat_map(|row| self.matrix.row(row))
            .for_each(|entry| self.column_slots[entry.column as usize] = 1);
        // A branch-free prefix sum numbers the marked columns from 1.
        let mut slot_count = 0;
        for slot in &mut self.column_slots {
            slot_count += *slot;
            *slot *= slot_count;
        }

        self.values.clear();
        self.values.resize(slot_count as usize + 1, LaneValues([MISSING_VALUE; LANES]));
        for (lane, row) in rows.enumerate() {
            for entry in self.matrix.row(row) {
                let slot = self.column_slots[entry.column as usize] as usize;
                // Adding 0.0 converts a stored -0.0, which would equal the sentinel, to 0.0.
                self.values[slot].0[lane] = entry.value + 0.0;
            }
        }
    }

    /// Calls `on_row(other_row, sums)` for each of `other_rows`. `sums` holds, per lane, the first
    /// `SUMS` of these sums over the columns that the lane's row shares with `other_row`: the
    /// products, the column count, the squares of the lane's row and the squares of `other_row`.
    pub fn accumulate_sums<const SUMS: usize>(
        &self,
        other_rows: Range<usize>,
        on_row: impl FnMut(usize, [[f32; LANES]; SUMS]),
    ) {
        Arch::new().dispatch(SumKernel { block: self, other_rows, on_row });
    }
}

/// The kernel of [`LaneBlock::accumulate_sums`]. Explicit SIMD keeps the accumulators in registers.
struct SumKernel<'a, F, const SUMS: usize> {
    block: &'a LaneBlock<'a>,
    other_rows: Range<usize>,
    on_row: F,
}

impl<F: FnMut(usize, [[f32; LANES]; SUMS]), const SUMS: usize> WithSimd for SumKernel<'_, F, SUMS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let LaneBlock { matrix, column_slots, values, column_weights } = self.block;
        let column_slots = column_slots.as_slice();
        let values = values.as_slice();
        let zero = simd.splat_f32s(0.0);
        let missing_bits = simd.splat_u32s(MISSING_VALUE.to_bits());
        let prefetched_entries =
            if values.len() > MAX_CACHED_SLOTS { matrix.entries() } else { &[] };

        for other_row in self.other_rows {
            let mut sums = [LaneValues([0.0; LANES]); 4];
            let [products, counts, squares, other_squares] =
                sums.each_mut().map(|sum| S::as_mut_simd_f32s(&mut sum.0).0);
            for (entry, index) in matrix.row(other_row).iter().zip(matrix.row_range(other_row)) {
                if let Some(later_entry) = prefetched_entries.get(index + PREFETCH_DISTANCE) {
                    let slot = column_slots[later_entry.column as usize] as usize;
                    prefetch(&values[slot].0);
                }
                let b = simd.splat_f32s(entry.value);
                let weight = column_weights.get(entry.column as usize).unwrap_or(&1.0);
                let weight = simd.splat_f32s(*weight);
                let slot = column_slots[entry.column as usize] as usize;
                let (registers, _) = S::as_simd_f32s(&values[slot].0);
                for (index, &a) in registers.iter().enumerate() {
                    products[index] = simd.mul_add_e_f32s(a, b, products[index]);
                    let is_missing = simd.equal_u32s(simd.transmute_u32s_f32s(a), missing_bits);
                    let indicator = simd.select_f32s(is_missing, zero, weight);
                    if SUMS > 1 {
                        counts[index] = simd.add_f32s(counts[index], indicator);
                    }
                    if SUMS > 2 {
                        squares[index] = simd.mul_add_e_f32s(a, a, squares[index]);
                        let b_squared = simd.mul_f32s(b, b);
                        other_squares[index] =
                            simd.mul_add_e_f32s(indicator, b_squared, other_squares[index]);
                    }
                }
            }
            (self.on_row)(other_row, std::array::from_fn(|index| sums[index].0));
        }
    }
}

/// Adds to `output` the dot products of up to [`LANES`] `query_rows` with rows `start_row..`.
pub(crate) fn add_lane_products(
    matrix: &SparseMatrix,
    query_rows: &[usize],
    start_row: usize,
    output: &mut [f32],
) {
    let mut block = LaneBlock::new(matrix);
    block.load(query_rows.iter().copied());
    block.accumulate_sums(start_row..matrix.row_count(), |other_row, [products]| {
        let stride = matrix.row_count() - start_row;
        let sums = output[other_row - start_row..].iter_mut().step_by(stride);
        sums.zip(products).for_each(|(sum, product)| *sum += product);
    });
}
