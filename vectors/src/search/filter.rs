//! Selects the estimates that are high enough.

use super::kernel::MASK_WIDTH;

/// Conditions on the rows of one [`PackedRows`](super::PackedRows).
pub(super) struct EstimateFilter {
    /// A row matches if its estimate exceeds its element, or the bound of the query.
    pub row_bounds: Vec<i16>,
    /// A bitset of the rows that never match.
    pub excluded_rows: Vec<u64>,
    indices: Vec<u32>,
}

impl EstimateFilter {
    /// Creates a filter with no row bounds or exclusions.
    pub fn new(padded_row_count: usize) -> Self {
        Self {
            row_bounds: vec![i16::MAX; padded_row_count],
            excluded_rows: vec![0; padded_row_count / MASK_WIDTH],
            indices: Vec::new(),
        }
    }

    /// Returns the indices of the matches among the padded `estimates` of a query.
    pub fn find_matches(&mut self, estimates: &[i16], query_bound: i16) -> &[u32] {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            simd.vectorize(
                #[inline(always)]
                || {
                    self.collect_matches(
                        estimates,
                        #[inline(always)]
                        |estimates, row_bounds| {
                            compare_avx2(simd, estimates, query_bound, row_bounds)
                        },
                    );
                },
            );
            return &self.indices;
        }
        self.collect_matches(estimates, |estimates, row_bounds| {
            compare_portably(estimates, query_bound, row_bounds)
        });
        &self.indices
    }

    #[inline(always)]
    fn collect_matches(&mut self, estimates: &[i16], compare: impl Fn(&Chunk, &Chunk) -> u64) {
        self.indices.clear();
        let chunks = estimates.as_chunks().0.iter().zip(self.row_bounds.as_chunks().0);
        for (index, ((estimates, row_bounds), excluded)) in
            chunks.zip(&self.excluded_rows).enumerate()
        {
            let mut mask = compare(estimates, row_bounds) & !excluded;
            while mask != 0 {
                self.indices.push((index * MASK_WIDTH) as u32 + mask.trailing_zeros());
                mask &= mask - 1;
            }
        }
    }
}

type Chunk = [i16; MASK_WIDTH];

/// Returns a bitmask of the `estimates` that exceed `query_bound` or their element of `row_bounds`.
fn compare_portably(estimates: &Chunk, query_bound: i16, row_bounds: &Chunk) -> u64 {
    let pairs = estimates.iter().zip(row_bounds);
    pairs.enumerate().fold(0, |mask, (index, (&estimate, &row_bound))| {
        mask | u64::from(estimate > query_bound.min(row_bound)) << index
    })
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn compare_avx2(
    simd: pulp::x86::V3,
    estimates: &Chunk,
    query_bound: i16,
    row_bounds: &Chunk,
) -> u64 {
    use std::arch::x86_64::__m256i;

    use super::kernel::LANE_ORDER;

    let avx2 = simd.avx2;
    let query_bound = simd.avx._mm256_set1_epi16(query_bound);
    let mut matches: [__m256i; 4] = pulp::cast(*estimates);
    let row_bounds: [__m256i; 4] = pulp::cast(*row_bounds);
    for (register, &row_bounds) in matches.iter_mut().zip(&row_bounds) {
        let bounds = avx2._mm256_min_epi16(query_bound, row_bounds);
        *register = avx2._mm256_cmpgt_epi16(*register, bounds);
    }

    let mut mask = 0;
    for half in 0..2 {
        let bytes = avx2._mm256_packs_epi16(matches[2 * half], matches[2 * half + 1]);
        let bytes = avx2._mm256_permute4x64_epi64::<LANE_ORDER>(bytes);
        mask |= u64::from(avx2._mm256_movemask_epi8(bytes).cast_unsigned()) << (32 * half);
    }
    mask
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_exceed_either_bound_and_are_not_excluded() {
        let mut rng = fastrand::Rng::with_seed(1);
        let estimates: Vec<i16> = (0..192).map(|_| rng.i16(-9..9)).collect();
        let mut filter = EstimateFilter::new(192);
        filter.row_bounds.fill_with(|| rng.i16(-9..20));
        filter.excluded_rows[1] = 0xffff_ffff;
        let expected: Vec<u32> = (0..64)
            .chain(96..192)
            .filter(|&index| estimates[index as usize] > filter.row_bounds[index as usize].min(6))
            .collect();

        assert_eq!(filter.find_matches(&estimates, 6), expected);
        filter.collect_matches(&estimates, |estimates, row_bounds| {
            compare_portably(estimates, 6, row_bounds)
        });
        assert_eq!(filter.indices, expected);
    }
}
