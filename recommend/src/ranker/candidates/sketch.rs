//! A 128-byte summary of each item, from which a pair's score is estimated in a few nanoseconds.

use std::array;

use guru_vectors::DenseMatrix;

use super::{
    TYPICAL_DENSITY,
    embedding::Embedding,
    projection::{Projection, SKETCH_DIMENSIONS},
};
use crate::ranker::{Comparator, LinearScorer};

/// The number of items that the projection is fitted to.
const PROJECTION_SAMPLE_SIZE: usize = 4096;
/// The typical contribution of the terms that are too frequent for their postings to be visited.
const BACKGROUND_SCORE: f32 = 0.15;
/// The typical ratio of a listed pair's product of embeddings to an item's product with itself.
const TYPICAL_SIMILARITY: f32 = 0.6;
/// The largest code of a query. With a larger one, the sum of two products could saturate 16 bits.
const MAX_QUERY_CODE: f32 = 63.0;
/// Makes the codes of a [`Sketch`] unsigned, as one operand of the SIMD multiplication must be.
const CODE_OFFSET: u8 = 128;
/// The number of sketches whose scores are estimated together: the `f32` lanes of one register.
const GROUP_SIZE: usize = 8;

/// A candidate before quantisation: its projected embedding, then its reliability times
/// [`RELIABILITY_SCALE`], its density and its bias. Candidates are clustered in this space.
pub(super) type Point = [f32; POINT_DIMENSIONS];
pub(super) const POINT_DIMENSIONS: usize = SKETCH_DIMENSIONS + 3;
/// Reliability multiplies the whole score, so it separates clusters more than one feature does.
const RELIABILITY_SCALE: f32 = 3.0;

/// A quantised [`Point`].
#[derive(Clone, Copy)]
#[repr(C, align(128))]
pub(super) struct Sketch {
    pub codes: [u8; SKETCH_DIMENSIONS],
    pub scale: f32,
    pub reliability: f32,
    pub density: f32,
    /// The contribution of the signals that depend on this item alone.
    pub bias: f32,
}

impl Sketch {
    pub fn from_point(point: &[f32]) -> Self {
        let (vector, &[scaled_reliability, density, bias]) =
            point.split_last_chunk().expect("a point ends with three scalars");
        let scale = compute_max_magnitude(vector) / f32::from(i8::MAX);
        let factor = scale.recip();
        let offset = f32::from(CODE_OFFSET) + 0.5;
        let codes = array::from_fn(|index| (vector[index] * factor + offset) as u8);
        Self { codes, scale, reliability: scaled_reliability / RELIABILITY_SCALE, density, bias }
    }
}

/// The other operand of a [`Sketch`].
#[derive(Clone, Copy)]
pub(super) struct QuerySketch {
    pub codes: [i8; SKETCH_DIMENSIONS],
    pub scale: f32,
    pub reliability: f32,
    /// The coefficient of the candidate's density.
    pub density_weight: f32,
    pub bias: f32,
    /// Whether the codes can relate the item to another.
    pub has_rationale: bool,
}

impl QuerySketch {
    /// On entry, `scores[index]` has the contribution of the other signals to the pair with
    /// `get_sketch(index)`. Replaces it with the estimated score of the pair.
    pub fn estimate_scores<'a>(
        &self,
        get_sketch: impl Fn(usize) -> &'a Sketch,
        scores: &mut [f32],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            return simd.vectorize(
                #[inline(always)]
                || {
                    let query = avx2::load_query(&self.codes);
                    self.estimate_groups(
                        get_sketch,
                        scores,
                        #[inline(always)]
                        |sketches| avx2::multiply_codes(simd, query, sketches),
                    );
                },
            );
        }
        self.estimate_groups(get_sketch, scores, |sketches| {
            sketches.map(|sketch| multiply_codes(&self.codes, &sketch.codes))
        });
    }

    /// Returns the estimated score of a pair to which no other signal contributes.
    #[inline]
    pub fn estimate_score(&self, sketch: &Sketch) -> f32 {
        let product = multiply_codes(&self.codes, &sketch.codes) - self.compute_offset_product();
        self.complete_score(0.0, product, sketch)
    }

    /// Returns the part of a product of codes that is due to [`CODE_OFFSET`].
    #[inline(always)]
    fn compute_offset_product(&self) -> i32 {
        multiply_codes(&self.codes, &[CODE_OFFSET; SKETCH_DIMENSIONS])
    }

    #[inline(always)]
    fn complete_score(&self, mut sum: f32, product: i32, sketch: &Sketch) -> f32 {
        sum += self.density_weight * sketch.density + (self.bias + sketch.bias);
        sum += product as f32 * (self.scale * sketch.scale);
        // A reliability, which is at most 1, applies only to a positive sum.
        let shrunk_sum = sum * (self.reliability * sketch.reliability);
        if shrunk_sum < sum { shrunk_sum } else { sum }
    }

    #[inline(always)]
    fn estimate_groups<'a>(
        &self,
        get_sketch: impl Fn(usize) -> &'a Sketch,
        scores: &mut [f32],
        multiply_group: impl Fn([&Sketch; GROUP_SIZE]) -> [i32; GROUP_SIZE],
    ) {
        let query = *self;
        let offset_product = self.compute_offset_product();
        let last_index = scores.len().saturating_sub(1);
        // The last group is padded, and repeats its last sketch.
        let (groups, remainder) = scores.as_chunks_mut::<GROUP_SIZE>();
        let mut last_group = array::from_fn(|lane| remainder.get(lane).copied().unwrap_or(0.0));
        let groups = groups.iter_mut().chain((!remainder.is_empty()).then_some(&mut last_group));
        for (group, start) in groups.zip((0..).step_by(GROUP_SIZE)) {
            let mut sketches = [get_sketch(start); GROUP_SIZE];
            for (sketch, index) in sketches.iter_mut().zip(start..).skip(1) {
                *sketch = get_sketch(last_index.min(index));
            }
            let products = multiply_group(sketches);
            let mut sums = *group;
            for (lane, sum) in sums.iter_mut().enumerate() {
                *sum = query.complete_score(*sum, products[lane] - offset_product, sketches[lane]);
            }
            *group = sums;
        }
        remainder.copy_from_slice(&last_group[..remainder.len()]);
    }
}

#[inline(always)]
fn multiply_codes(a: &[i8; SKETCH_DIMENSIONS], b: &[u8; SKETCH_DIMENSIONS]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::__m256i;

    use pulp::{cast, x86::V3};

    use super::{GROUP_SIZE, SKETCH_DIMENSIONS, Sketch};

    /// The first code in each register. The last overlaps the one before it.
    const REGISTER_STARTS: [usize; 4] = [0, 32, 64, SKETCH_DIMENSIONS - 32];

    /// Splits `codes` into registers, with zeros in the overlap.
    #[inline(always)]
    pub fn load_query(codes: &[i8; SKETCH_DIMENSIONS]) -> [__m256i; 4] {
        let mut padded_codes = [0_i8; 128];
        padded_codes[..96].copy_from_slice(&codes[..96]);
        padded_codes[96 + 128 - SKETCH_DIMENSIONS..].copy_from_slice(&codes[96..]);
        cast(padded_codes)
    }

    #[inline(always)]
    pub fn multiply_codes(
        simd: V3,
        query: [__m256i; 4],
        sketches: [&Sketch; GROUP_SIZE],
    ) -> [i32; GROUP_SIZE] {
        let avx2 = simd.avx2;
        let ones = simd.avx._mm256_set1_epi16(1);
        let mut sums = [simd.avx._mm256_setzero_si256(); GROUP_SIZE];
        for (sum, sketch) in sums.iter_mut().zip(sketches) {
            for (query, start) in query.into_iter().zip(REGISTER_STARTS) {
                let codes: &[u8; 32] =
                    sketch.codes[start..].first_chunk().expect("32 codes remain");
                let products = avx2._mm256_maddubs_epi16(cast(*codes), query);
                *sum = avx2._mm256_add_epi32(*sum, avx2._mm256_madd_epi16(products, ones));
            }
        }

        // Each 128-bit half of `low` and `high` gets a partial sum of four sketches.
        let [a, b, c, d, e, f, g, h] = sums;
        let low =
            avx2._mm256_hadd_epi32(avx2._mm256_hadd_epi32(a, b), avx2._mm256_hadd_epi32(c, d));
        let high =
            avx2._mm256_hadd_epi32(avx2._mm256_hadd_epi32(e, f), avx2._mm256_hadd_epi32(g, h));
        cast(avx2._mm256_add_epi32(
            avx2._mm256_permute2x128_si256::<0x20>(low, high),
            avx2._mm256_permute2x128_si256::<0x31>(low, high),
        ))
    }
}

fn compute_max_magnitude(vector: &[f32]) -> f32 {
    vector.iter().fold(1e-20, |max, value| if value.abs() > max { value.abs() } else { max })
}

/// Computes the sketches of one scorer's items.
pub(in crate::ranker) struct Sketcher {
    pub(super) embedding: Embedding,
    projection: Projection,
}

impl Sketcher {
    pub fn new(scorer: &LinearScorer) -> Self {
        let embedding = Embedding::new(scorer);
        let item_count = scorer.items.len();
        let sample_size = item_count.min(PROJECTION_SAMPLE_SIZE);
        let mut sample = DenseMatrix::zeros(sample_size, embedding.dimension_count);
        for row in 0..sample_size {
            let vector = embedding.encode_candidate(row * item_count / sample_size);
            sample.row_mut(row).copy_from_slice(&vector);
        }
        Self { projection: Projection::fit(&sample), embedding }
    }

    pub fn compute_point(&self, scorer: &LinearScorer, item_index: usize) -> Point {
        let vector = self.projection.project(&self.embedding.encode_candidate(item_index));
        let ItemScalars { reliability, density, bias } = ItemScalars::new(scorer, item_index);
        let mut point = [0.0; POINT_DIMENSIONS];
        point[..SKETCH_DIMENSIONS].copy_from_slice(&vector);
        point[SKETCH_DIMENSIONS..].copy_from_slice(&[
            RELIABILITY_SCALE * reliability,
            density,
            bias,
        ]);
        point
    }

    /// The weights depend on both items' densities. The codes have those for a typical candidate,
    /// and `density_weight` corrects the score to first order.
    pub(super) fn sketch_query(&self, scorer: &LinearScorer, item_index: usize) -> QuerySketch {
        let ItemScalars { reliability, density, bias } = ItemScalars::new(scorer, item_index);
        let query = self.embedding.encode_query(item_index, density * TYPICAL_DENSITY);
        let vector = self.projection.project(&query.vector);
        let scale = compute_max_magnitude(&vector) / MAX_QUERY_CODE;
        let factor = scale.recip();
        let slope = density * TYPICAL_SIMILARITY * query.density_slope;
        let intercept = scorer.intercept;
        QuerySketch {
            codes: vector.map(|value| (value * factor).round() as i8),
            scale,
            reliability,
            density_weight: slope + density * (intercept.dense - intercept.sparse),
            bias: intercept.sparse + BACKGROUND_SCORE + bias - slope * TYPICAL_DENSITY,
            has_rationale: query.has_rationale,
        }
    }
}

/// See [`Sketch`].
struct ItemScalars {
    reliability: f32,
    density: f32,
    bias: f32,
}

impl ItemScalars {
    fn new(scorer: &LinearScorer, item_index: usize) -> Self {
        let density = scorer.get_item_density(item_index);
        let mut bias = 0.0;
        for (weight, signal) in &scorer.weighted_signals {
            if let Comparator::Mean(values) = &*signal.comparator {
                bias += weight.interpolate(density * TYPICAL_DENSITY) * values[item_index] / 2.0;
            }
        }
        let reliability =
            scorer.evidence.as_ref().map_or(1.0, |evidence| evidence.reliabilities[item_index]);
        Self { reliability, density, bias }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simd_estimate_equals_portable_estimate() {
        let mut rng = fastrand::Rng::with_seed(1);
        let sketches: [Sketch; GROUP_SIZE + 3] = array::from_fn(|_| {
            Sketch::from_point(&[(); POINT_DIMENSIONS].map(|()| rng.f32() - 0.3))
        });
        let query = QuerySketch {
            codes: array::from_fn(|_| rng.i8(-63..=63)),
            scale: 1e-2,
            reliability: 0.9,
            density_weight: -0.5,
            bias: 0.1,
            has_rationale: true,
        };
        let mut actual = sketches.map(|_| rng.f32());
        let mut expected = actual;
        query.estimate_scores(|index| &sketches[index], &mut actual);
        for (score, sketch) in expected.chunks_mut(1).zip(&sketches) {
            let product = multiply_codes(&query.codes, &sketch.codes);
            query.estimate_groups(|_| sketch, score, |_| [product; GROUP_SIZE]);
        }
        assert_eq!(actual, expected);

        actual.fill(0.0);
        query.estimate_scores(|index| &sketches[index], &mut actual);
        assert_eq!(actual, sketches.map(|sketch| query.estimate_score(&sketch)));
    }
}
