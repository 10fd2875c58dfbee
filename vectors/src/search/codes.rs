//! Scalar quantisation of dense rows to one byte per column.

use guru_schema::random::mix_bits;
use rayon::prelude::*;

use crate::{DenseMatrix, dense};

/// Four consecutive codes of a row, each stored as `code + CODE_OFFSET`.
pub(super) type CodeGroup = [u8; 4];

/// Makes the stored codes unsigned, as one operand of the SIMD multiplication must be.
pub(super) const CODE_OFFSET: i16 = 128;

/// The norm to which the longest row is scaled. With a larger one, the sum of two adjacent products
/// could saturate 16 bits.
const MAX_CODE_NORM: f32 = 110.0;

/// The standard deviation of an estimate's error, `MAX_CODE_NORM * sqrt(2 / 6)`, times 3. It does
/// not depend on the column count. 1 pair in 700 is underestimated by more.
const ERROR_MARGIN: f32 = 190.0;

/// The rows of a dense matrix as 8-bit integers. The dot product of two rows of codes is an
/// *estimate* of the exact product, in units of `1 / scale^2`.
pub struct QuantisedMatrix {
    scale: f32,
    groups_per_row: usize,
    groups: Vec<CodeGroup>,
}

impl QuantisedMatrix {
    /// Quantises `matrix` with the largest scale that its longest row allows.
    pub fn new(matrix: &DenseMatrix) -> Self {
        let max_squared_norm = (0..matrix.row_count())
            .into_par_iter()
            .map(|row| dense::dot(matrix.row(row), matrix.row(row)))
            .reduce(|| f32::EPSILON.powi(2), f32::max);
        Self::with_scale(matrix, MAX_CODE_NORM / max_squared_norm.sqrt())
    }

    /// Quantises `matrix` with the scale of `self`. No row may be longer than the longest of `self`.
    pub fn quantise_like(&self, matrix: &DenseMatrix) -> Self {
        Self::with_scale(matrix, self.scale)
    }

    fn with_scale(matrix: &DenseMatrix, scale: f32) -> Self {
        let groups_per_row = matrix.column_count().div_ceil(4).max(1);
        let mut groups = vec![[CODE_OFFSET as u8; 4]; matrix.row_count() * groups_per_row];
        groups.par_chunks_mut(groups_per_row).enumerate().for_each(|(row, row_groups)| {
            quantise_row(matrix.row(row), scale, mix_bits(row as u64), row_groups);
        });
        Self { scale, groups_per_row, groups }
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.groups.len() / self.groups_per_row
    }

    pub(super) fn groups_per_row(&self) -> usize {
        self.groups_per_row
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[CodeGroup] {
        &self.groups[row * self.groups_per_row..][..self.groups_per_row]
    }

    /// Returns the estimate for `row` and the row `other_row` of `other`.
    #[inline(always)]
    pub fn estimate_product(&self, row: usize, other: &Self, other_row: usize) -> i16 {
        let codes = self.row(row).as_flattened().iter().zip(other.row(other_row).as_flattened());
        codes.fold(0, |sum: i16, (&a, &b)| {
            sum.wrapping_add(i16::from(decode(a)).wrapping_mul(decode(b).into()))
        })
    }

    /// Returns a value that the estimate of a product of at least `score` almost always exceeds.
    #[inline(always)]
    pub fn compute_estimate_bound(&self, score: f32) -> i16 {
        (score * self.scale * self.scale - ERROR_MARGIN) as i16
    }
}

/// Removes [`CODE_OFFSET`] from a stored code.
#[inline(always)]
pub(super) fn decode(code: u8) -> i8 {
    (code ^ CODE_OFFSET as u8).cast_signed()
}

/// Rounds stochastically. Rounding to nearest would bias rows that repeat one magnitude, such as
/// binary embeddings.
fn quantise_row(values: &[f32], scale: f32, seed: u64, groups: &mut [CodeGroup]) {
    for ((group, values), group_index) in groups.iter_mut().zip(values.chunks(4)).zip(0..) {
        let random_bytes = mix_bits(seed.wrapping_add(group_index)).to_le_bytes();
        for ((code, value), random_byte) in group.iter_mut().zip(values).zip(random_bytes) {
            let dither = (f32::from(random_byte) + 0.5) / 256.0;
            *code = (value * scale + f32::from(CODE_OFFSET) + dither) as u8;
        }
    }
}
