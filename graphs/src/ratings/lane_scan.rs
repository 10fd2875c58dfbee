//! Scores a block of popular items against every later item, with one SIMD lane per popular item.

use std::{array, ops::Range};

use guru_vectors::{
    DenseMatrix, LANES, LaneBlock,
    dense::{MatrixView, multiply, true_indices},
    search::{MIN_PUSHED_PAIRS, ScoredPair},
};

use super::RatingsSimilarity;

/// The number of later items whose audience products are computed together.
const CHUNK_ROWS: usize = 128;

/// Implements [`CoRatedSearch::scan_rows`](super::CoRatedSearch::scan_rows).
pub fn scan_rows<const SUMS: usize>(
    similarity: &RatingsSimilarity,
    rows: Range<usize>,
    load_threshold: impl Fn(usize) -> f32,
    mut push_pairs: impl FnMut(&[ScoredPair]),
) {
    let RatingsSimilarity { residuals, factors, settings, .. } = similarity;
    let min_shared_count = settings.min_shared_raters as f32;
    let mut lane_block = LaneBlock::new(residuals);
    lane_block.load(rows.clone());
    let mut lane_factors = DenseMatrix::zeros(factors.column_count(), LANES);
    for (lane, row) in rows.clone().enumerate() {
        for (column, &value) in factors.row(row).iter().enumerate() {
            lane_factors.row_mut(column)[lane] = value;
        }
    }

    let mut audience_products = [[0.0; LANES]; CHUNK_ROWS];
    let mut pairs = Vec::new();
    for start in (rows.start + 1..residuals.row_count()).step_by(CHUNK_ROWS) {
        // An unused lane has no shared raters, so its threshold is irrelevant.
        let thresholds: [f32; LANES] =
            array::from_fn(|lane| load_threshold((rows.start + lane).min(rows.end - 1)));
        let other_rows = start..residuals.row_count().min(start + CHUNK_ROWS);
        let factor_count = factors.column_count();
        if factor_count > 0 {
            let values = &factors.values()[start * factor_count..other_rows.end * factor_count];
            let products = audience_products[..other_rows.len()].as_flattened_mut();
            multiply(MatrixView::from_values(values, factor_count), lane_factors.view(), products);
        }
        lane_block.accumulate_sums::<SUMS>(
            other_rows,
            #[inline(always)]
            |other_row, sums| {
                let mut scores = audience_products[other_row - start];
                for (lane, score) in scores.iter_mut().enumerate() {
                    let lane_sums: [f32; SUMS] = array::from_fn(|index| sums[index][lane]);
                    // Multiplying by 0 or 1 avoids an unpredictable branch.
                    let mask = f32::from(u8::from(lane_sums[1] >= min_shared_count));
                    *score = similarity.compute_score(lane_sums, *score) * mask;
                }

                let other_threshold = load_threshold(other_row);
                let conditions = scores
                    .iter()
                    .zip(&thresholds)
                    .map(|(&score, &threshold)| (score >= threshold) | (score >= other_threshold));
                for lane in
                    true_indices(conditions).take_while(|lane| rows.start + lane < other_row)
                {
                    let rows = [(rows.start + lane) as u32, other_row as u32];
                    pairs.push(ScoredPair { rows, score: scores[lane] });
                }
            },
        );
        if pairs.len() >= MIN_PUSHED_PAIRS {
            push_pairs(&pairs);
            pairs.clear();
        }
    }
    push_pairs(&pairs);
}
