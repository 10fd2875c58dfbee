//! Estimates each row's *floor*: a score that its nearest neighbours almost surely reach.

use rayon::prelude::*;

use super::{
    PackedRows, QuantisedMatrix, filter::EstimateFilter, kernel::MASK_WIDTH, kmeans::sample_rows,
};
use crate::{DenseMatrix, dense};

/// A row's floor is its product of this rank within a random sample of the rows.
const SAMPLE_RANK: usize = 10;

/// The expected number of rows that reach a row's floor, as a multiple of the list capacity. The floor
/// then leaves about 1 list in 300 short, by a tenth of its entries.
const OVERSAMPLING: usize = 3;

/// With fewer rows per sampled row, the sample would cost more than the floors save.
const MIN_SAMPLE_STRIDE: usize = 36;

/// Bounds the cost per row. A smaller sample gives lower floors.
const MAX_SAMPLE_SIZE: usize = 1 << 15;

/// The number of rows in one parallel task.
const CHUNK_ROWS: usize = 256;

/// Returns the floor of each row, for lists of `capacity` neighbours.
pub(super) fn estimate_floors(
    vectors: &DenseMatrix,
    codes: &QuantisedMatrix,
    capacity: usize,
) -> Vec<f32> {
    let row_count = vectors.row_count();
    let stride = (capacity.saturating_mul(OVERSAMPLING) / SAMPLE_RANK).max(MIN_SAMPLE_STRIDE);
    let sample = sample_rows(row_count, MAX_SAMPLE_SIZE.min(row_count / stride));
    let packed_sample = PackedRows::new(codes, &sample);

    let rows: Vec<u32> = (0..row_count as u32).collect();
    let floors = rows.par_chunks(CHUNK_ROWS).flat_map_iter(|rows| {
        let mut filter = EstimateFilter::new(packed_sample.padded_row_count());
        let mut floors = Vec::new();
        packed_sample.scan(codes, rows, |row, estimates| {
            dense::run_vectorised(
                #[inline(always)]
                || {
                    let indices = filter.find_matches(estimates, compute_bound(estimates));
                    let top_rows = indices.iter().map(|&index| sample[index as usize] as usize);
                    floors.push(compute_floor(vectors, row, top_rows));
                },
            );
        });
        floors
    });
    floors.collect()
}

/// Returns a bound that at least `SAMPLE_RANK + 1` of `estimates` exceed, and few more. One of them
/// may be the row's own.
#[inline(always)]
fn compute_bound(estimates: &[i16]) -> i16 {
    let mut lane_maxima = [i16::MIN; MASK_WIDTH];
    for chunk in estimates.as_chunks::<MASK_WIDTH>().0 {
        for (max, &estimate) in lane_maxima.iter_mut().zip(chunk) {
            *max = estimate.max(*max);
        }
    }
    lane_maxima.select_nth_unstable(MASK_WIDTH - SAMPLE_RANK - 1).1.saturating_sub(1)
}

/// Any [`SAMPLE_RANK`] exact products bound that rank from below, whatever the error of the estimates
/// that selected `top_rows`. A zero row has no neighbours, so its floor is infinite.
#[inline(always)]
fn compute_floor(vectors: &DenseMatrix, row: usize, top_rows: impl Iterator<Item = usize>) -> f32 {
    let vector = vectors.row(row);
    if vector.iter().all(|&value| value == 0.0) {
        return f32::INFINITY;
    }
    let mut scores = [f32::NEG_INFINITY; 2 * SAMPLE_RANK];
    for (score, other_row) in scores.iter_mut().zip(top_rows.filter(|&other_row| other_row != row))
    {
        *score = dense::dot(vector, vectors.row(other_row));
    }
    *scores.select_nth_unstable_by(SAMPLE_RANK - 1, |a, b| b.total_cmp(a)).1
}
