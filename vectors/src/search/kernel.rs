//! The SIMD kernel that estimates dot products from 8-bit codes, four times as fast as GEMM.

use super::codes::{CODE_OFFSET, CodeGroup, QuantisedMatrix, decode};

/// The number of packed rows in a tile: one register of 16-bit estimates.
const TILE_ROWS: usize = 16;

/// The number of queries that share one pass over the tiles.
const QUERY_COUNT: usize = 4;

/// Estimates are padded with `i16::MIN` to a multiple of this length, which is one bitmask.
pub(super) const MASK_WIDTH: usize = 64;

/// Undoes the interleaving of 128-bit lanes by horizontal additions and packs.
#[cfg(target_arch = "x86_64")]
pub(super) const LANE_ORDER: i32 = 0b11_01_10_00;

/// Four columns of the rows of one tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct TileGroup([[i8; 4]; TILE_ROWS]);

type TileEstimates = [i16; TILE_ROWS];

/// Some rows of a [`QuantisedMatrix`], interleaved so that many queries can be compared with them.
pub struct PackedRows {
    groups_per_tile: usize,
    groups: Vec<TileGroup>,
    /// Added to each row's estimates. It cancels the [`CODE_OFFSET`] of the query.
    biases: Vec<TileEstimates>,
}

impl PackedRows {
    /// Packs `rows` of `matrix`.
    pub fn new(matrix: &QuantisedMatrix, rows: &[u32]) -> Self {
        let groups_per_tile = matrix.groups_per_row();
        let tile_count = rows.len().div_ceil(TILE_ROWS);
        let mut groups = vec![TileGroup([[0; 4]; TILE_ROWS]); tile_count * groups_per_tile];
        let mut biases = vec![[i16::MIN; TILE_ROWS]; tile_count];
        for (index, &row) in rows.iter().enumerate() {
            let codes = matrix.row(row as usize);
            let tile = &mut groups[index / TILE_ROWS * groups_per_tile..];
            for (tile_group, group) in tile.iter_mut().zip(codes) {
                tile_group.0[index % TILE_ROWS] = group.map(decode);
            }
            let sum: i16 = codes.as_flattened().iter().map(|&code| i16::from(decode(code))).sum();
            biases.as_flattened_mut()[index] = sum.wrapping_mul(-CODE_OFFSET);
        }
        Self { groups_per_tile, groups, biases }
    }

    /// Adds one of `biases` to all estimates of each packed row.
    pub fn add_biases(&mut self, biases: impl Iterator<Item = i16>) {
        for (sum, bias) in self.biases.as_flattened_mut().iter_mut().zip(biases) {
            *sum = sum.wrapping_add(bias);
        }
    }

    /// Returns the length of the estimates of [`Self::scan`].
    pub fn padded_row_count(&self) -> usize {
        (self.biases.len() * TILE_ROWS).next_multiple_of(MASK_WIDTH)
    }

    /// Calls `on_query(row, estimates)` for each of the `query_rows` of `queries`. `estimates` has one
    /// element per packed row, and is padded with `i16::MIN`.
    #[inline(always)]
    pub fn scan(
        &self,
        queries: &QuantisedMatrix,
        query_rows: &[u32],
        mut on_query: impl FnMut(usize, &[i16]),
    ) {
        assert_eq!(queries.groups_per_row(), self.groups_per_tile, "column counts must be equal");
        let mut buffers: [Vec<TileEstimates>; QUERY_COUNT] = std::array::from_fn(|_| {
            vec![[i16::MIN; TILE_ROWS]; self.padded_row_count() / TILE_ROWS]
        });
        for rows in query_rows.chunks(QUERY_COUNT) {
            // A short chunk repeats its last row.
            let codes =
                std::array::from_fn(|index| queries.row(rows[index.min(rows.len() - 1)] as usize));
            self.fill_estimates(codes, buffers.each_mut().map(Vec::as_mut_slice));
            for (&row, estimates) in rows.iter().zip(&buffers) {
                on_query(row as usize, estimates.as_flattened());
            }
        }
    }

    fn fill_estimates(
        &self,
        queries: [&[CodeGroup]; QUERY_COUNT],
        outputs: [&mut [TileEstimates]; QUERY_COUNT],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return avx2::fill_estimates(simd, self, queries, outputs);
        }
        for (query, output) in queries.into_iter().zip(outputs) {
            self.fill_portable_estimates(query, output);
        }
    }

    fn fill_portable_estimates(&self, query: &[CodeGroup], output: &mut [TileEstimates]) {
        let tiles = self.groups.chunks_exact(self.groups_per_tile).zip(&self.biases);
        for ((tile, biases), estimates) in tiles.zip(output) {
            let mut sums = [[0_i16; 4]; TILE_ROWS];
            for (tile_group, query_group) in tile.iter().zip(query) {
                for (row_sums, codes) in sums.iter_mut().zip(&tile_group.0) {
                    *row_sums = std::array::from_fn(|index| {
                        let product = i16::from(query_group[index]) * i16::from(codes[index]);
                        row_sums[index].wrapping_add(product)
                    });
                }
            }
            *estimates = std::array::from_fn(|row| {
                sums[row].into_iter().fold(biases[row], i16::wrapping_add)
            });
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::__m256i;

    use pulp::{cast, x86::V3};

    use super::{CodeGroup, LANE_ORDER, PackedRows, QUERY_COUNT, TileEstimates};

    pub fn fill_estimates(
        simd: V3,
        rows: &PackedRows,
        queries: [&[CodeGroup]; QUERY_COUNT],
        mut outputs: [&mut [TileEstimates]; QUERY_COUNT],
    ) {
        let avx2 = simd.avx2;
        simd.vectorize(
            #[inline(always)]
            move || {
                let group_count = rows.groups_per_tile;
                let [a, b, c, d] = queries;
                let queries =
                    [&a[..group_count], &b[..group_count], &c[..group_count], &d[..group_count]];
                for (tile_index, &biases) in rows.biases.iter().enumerate() {
                    let tile = &rows.groups[tile_index * group_count..][..group_count];
                    // Each register has two partial sums for each of eight rows.
                    let mut sums = [[simd.avx._mm256_setzero_si256(); 2]; QUERY_COUNT];
                    for (group_index, tile_group) in tile.iter().enumerate() {
                        let codes: [__m256i; 2] = cast(tile_group.0);
                        for (query, sums) in queries.iter().zip(&mut sums) {
                            let query_group = simd.avx._mm256_set1_epi32(cast(query[group_index]));
                            for (sum, &codes) in sums.iter_mut().zip(&codes) {
                                let products = avx2._mm256_maddubs_epi16(query_group, codes);
                                *sum = avx2._mm256_add_epi16(*sum, products);
                            }
                        }
                    }
                    for (output, &[low, high]) in outputs.iter_mut().zip(&sums) {
                        let totals = avx2._mm256_hadd_epi16(low, high);
                        let totals = avx2._mm256_permute4x64_epi64::<LANE_ORDER>(totals);
                        output[tile_index] = cast(avx2._mm256_add_epi16(totals, cast(biases)));
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::tests::generate_vectors;

    #[test]
    fn simd_and_portable_estimates_equal_integer_dot_products() {
        for column_count in [1, 2, 7, 64] {
            let codes = QuantisedMatrix::new(&generate_vectors(90, column_count, 3));
            let rows: Vec<u32> = (5..88).rev().collect();
            let packed_rows = PackedRows::new(&codes, &rows);

            let mut scanned_rows = Vec::new();
            packed_rows.scan(&codes, &[3, 80, 7, 1, 44], |query, estimates| {
                let mut expected: Vec<i16> = rows
                    .iter()
                    .map(|&row| codes.estimate_product(query, &codes, row as usize))
                    .collect();
                expected.resize(128, i16::MIN);
                assert_eq!(estimates, expected);

                let mut portable_estimates = [[i16::MIN; TILE_ROWS]; 8];
                packed_rows.fill_portable_estimates(codes.row(query), &mut portable_estimates);
                assert_eq!(portable_estimates.as_flattened(), expected);
                scanned_rows.push(query);
            });
            assert_eq!(scanned_rows, [3, 80, 7, 1, 44]);
        }
    }
}
