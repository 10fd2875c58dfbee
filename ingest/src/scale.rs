//! Inferring the rating scale from a histogram, to find outliers and markers for "not rated".
//!
//! A rating distribution ends abruptly: many rows are in its upper half, and none beyond its
//! maximum. A count distribution has a long tail, so a large count is not an outlier. A gap is
//! measured in spans, where the span is the width of the smallest interval that contains 0 and the
//! scale.

use std::ops::RangeInclusive;

use foldhash::HashMap;
use guru_schema::tables::Rating;
use rayon::prelude::*;

/// The minimum number of rows for inferring a scale.
const MIN_SCALE_ROWS: usize = 5;
/// Fewer distinct values than this are flags, such as like and dislike.
const MIN_SCALE_VALUES: usize = 3;
/// More distinct values than this beyond a gap are a tail.
const MAX_OUTLIER_VALUES: usize = 20;
/// More distinct negative values than this are part of a signed scale.
const MAX_NEGATIVE_MARKERS: usize = 2;
/// Conventional codes for a missing value that lie above the scale.
const SENTINELS: [f32; 4] = [99.0, 999.0, 9999.0, 99999.0];

/// A distinct rating and its frequency.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bin {
    pub(crate) value: f32,
    pub(crate) row_count: usize,
}

/// The result of [`infer_scale`].
#[derive(Debug, PartialEq)]
pub(crate) struct InferredScale {
    /// The range of the ratings without the outliers.
    pub(crate) range: RangeInclusive<f32>,
    pub(crate) has_outliers: bool,
    /// Values that may mean "not rated", and that the `unrated` setting does not account for.
    pub(crate) markers: Vec<f32>,
}

/// Infers the scale of `ratings`, ignoring NaN. Returns `None` if there are no ratings.
pub(crate) fn infer_scale(ratings: &[Rating], unrated: Option<&[f32]>) -> Option<InferredScale> {
    infer_scale_from_bins(&build_histogram(ratings), unrated)
}

/// Infers the scale from the distinct ratings, which are in ascending order.
pub(crate) fn infer_scale_from_bins(
    bins: &[Bin],
    unrated: Option<&[f32]>,
) -> Option<InferredScale> {
    let row_count = count_rows(bins);
    let is_frequent = |bin: &Bin| !is_rare(bin.row_count, row_count);

    let (low_bins, remaining_bins) = bins.split_at(count_low_outliers(bins));
    let (scale_bins, high_bins) =
        remaining_bins.split_at(remaining_bins.len() - count_high_outliers(remaining_bins));
    let mut markers = Vec::new();
    if unrated.is_none_or(|values| !values.is_empty()) {
        let outlier_bins = low_bins.iter().chain(high_bins);
        markers.extend(outlier_bins.filter(|bin| is_frequent(bin)).map(|bin| bin.value));
    }
    if unrated.is_none() {
        markers.extend(find_adjacent_markers(scale_bins));
    }

    // A frequent value is either a marker or a valid rating, and never an outlier.
    let min = low_bins.iter().find(|bin| is_frequent(bin)).or(scale_bins.first())?.value;
    let max = high_bins.iter().rfind(|bin| is_frequent(bin)).or(scale_bins.last())?.value;
    let range = min..=max;
    let has_outliers = bins.iter().any(|bin| !range.contains(&bin.value));
    Some(InferredScale { range, has_outliers, markers })
}

/// Whether a value in `value_count` of `row_count` rows is rare enough to be a data entry error.
pub(crate) fn is_rare(value_count: usize, row_count: usize) -> bool {
    value_count <= (row_count / 50).clamp(1, 3).max(row_count / 1000)
}

/// The distinct ratings in ascending order.
fn build_histogram(ratings: &[Rating]) -> Vec<Bin> {
    let count_chunk = |chunk: &[Rating]| {
        let mut counts = HashMap::<u32, usize>::default();
        for row in chunk.iter().filter(|row| !row.rating.is_nan()) {
            // Adding 0.0 turns -0.0 into 0.0.
            *counts.entry((row.rating + 0.0).to_bits()).or_default() += 1;
        }
        counts.into_iter().map(|(bits, row_count)| Bin { value: f32::from_bits(bits), row_count })
    };
    let mut bins: Vec<Bin> = ratings.par_chunks(1 << 16).flat_map_iter(count_chunk).collect();
    bins.par_sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    let merge_bins =
        |equal_bins: &[Bin]| Bin { value: equal_bins[0].value, row_count: count_rows(equal_bins) };
    bins.chunk_by(|a, b| a.value == b.value).map(merge_bins).collect()
}

pub(crate) fn count_rows(bins: &[Bin]) -> usize {
    bins.iter().map(|bin| bin.row_count).sum()
}

fn get_positive_bins(bins: &[Bin]) -> &[Bin] {
    &bins[bins.partition_point(|bin| bin.value <= 0.0)..]
}

/// The value below which `percent` of the rows lie, or 0 if there are no rows.
pub(crate) fn get_percentile(bins: &[Bin], percent: usize) -> f32 {
    let rank = count_rows(bins) * percent / 100;
    let mut cumulative_count = 0;
    for bin in bins {
        cumulative_count += bin.row_count;
        if cumulative_count > rank {
            return bin.value;
        }
    }
    0.0
}

/// Whether the upper half of the range holds at least a quarter of the rows, unlike that of counts.
fn is_top_heavy(bins: &[Bin]) -> bool {
    if bins.len() < MIN_SCALE_VALUES {
        return false;
    }
    let midpoint = bins[0].value.midpoint(bins[bins.len() - 1].value);
    let upper_count = count_rows(&bins[bins.partition_point(|bin| bin.value < midpoint)..]);
    upper_count >= 4 && upper_count * 4 >= count_rows(bins)
}

/// The number of leading bins that are far below the rest.
fn count_low_outliers(bins: &[Bin]) -> usize {
    let negative_count = bins.partition_point(|bin| bin.value < 0.0);
    let max_count = negative_count.min(MAX_OUTLIER_VALUES);
    let is_outlier_count = |&count: &usize| {
        let row_count = count_rows(bins);
        let frequent_bins = bins[..count].iter().filter(|bin| !is_rare(bin.row_count, row_count));
        frequent_bins.count() <= MAX_NEGATIVE_MARKERS
            && count_rows(&bins[count..]) >= MIN_SCALE_ROWS
            && count <= (row_count / 100).max(MAX_NEGATIVE_MARKERS)
            && is_far_below(bins[count - 1].value, &bins[count..])
    };
    (1..=max_count).rfind(is_outlier_count).unwrap_or(0)
}

fn is_far_below(value: f32, scale: &[Bin]) -> bool {
    let min = scale[0].value.min(0.0);
    // Use the upper quartile, because the maximum may be an outlier or the end of a tail.
    let span = get_percentile(get_positive_bins(scale), 75) - min;
    let lower_count = count_rows(&scale[..scale.partition_point(|bin| bin.value <= min / 2.0)]);
    let min_gap_in_spans = if scale.len() < MIN_SCALE_VALUES {
        20.0
    } else if min == 0.0 {
        1.0
    } else if lower_count * 50 >= count_rows(scale) {
        5.0
    } else {
        // The negative values have a long tail.
        50.0
    };
    span > 0.0 && min - value > min_gap_in_spans * span
}

/// The number of trailing bins that are far above the rest.
fn count_high_outliers(bins: &[Bin]) -> usize {
    let row_count = count_rows(bins);
    // Frequent large values are legitimate, such as the weight of a purchase among views.
    let is_candidate =
        |bin: &&Bin| is_rare(bin.row_count, row_count) || SENTINELS.contains(&bin.value);
    let max_value_count = (row_count / 100).clamp(2, MAX_OUTLIER_VALUES);
    let max_count = bins.iter().rev().take(max_value_count).take_while(is_candidate).count();
    let is_outlier_count = |&count: &usize| {
        let (scale, outliers) = bins.split_at(bins.len() - count);
        count_rows(scale) >= MIN_SCALE_ROWS && is_far_above(outliers, scale)
    };
    (1..=max_count).rfind(is_outlier_count).unwrap_or(0)
}

fn is_far_above(outliers: &[Bin], scale: &[Bin]) -> bool {
    let max_bin = scale[scale.len() - 1];
    let row_count = count_rows(scale);
    let span = max_bin.value.max(0.0) - scale[0].value.min(0.0);
    let min_gap_in_spans = if is_top_heavy(scale) {
        if max_bin.row_count >= 50 { 1.0 } else { 5.0 }
    } else if outliers.len() > 1 {
        return false;
    } else if max_bin.row_count >= (row_count / 100).max(20) {
        20.0
    } else if row_count >= 100 {
        // Even a Pareto tail with shape 1 has such a gap in only 1 of 10,000 samples.
        10_000.0
    } else {
        return false;
    };
    span > 0.0 && outliers[0].value - max_bin.value >= min_gap_in_spans * span
}

/// Returns the values such as -1 and 0 that are just below a positive scale.
fn find_adjacent_markers(bins: &[Bin]) -> Vec<f32> {
    let positive_bins = get_positive_bins(bins);
    let negative_count = bins.partition_point(|bin| bin.value < 0.0);
    if positive_bins.len() < MIN_SCALE_VALUES || negative_count > MAX_NEGATIVE_MARKERS {
        return Vec::new();
    }
    let max = positive_bins[positive_bins.len() - 1].value;
    let is_heavy_tailed = max > 10.0
        && max >= 10.0 * get_percentile(positive_bins, 50)
        && !is_top_heavy(positive_bins);
    // 0 is an ordinary count.
    let marker_count =
        if is_heavy_tailed { negative_count } else { bins.len() - positive_bins.len() };
    bins[..marker_count].iter().map(|bin| bin.value).collect()
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, UserId};

    use super::*;

    fn infer_from_values(
        values: &[f32],
        extra_values: &[f32],
        unrated: Option<&[f32]>,
    ) -> InferredScale {
        let to_rating = |&rating| Rating {
            user_id: UserId(1),
            item_id: ItemId(1),
            rating,
            rated_at: None,
            estimated: None,
        };
        let ratings = Vec::from_iter(values.iter().chain(extra_values).map(to_rating));
        infer_scale(&ratings, unrated).unwrap()
    }

    fn repeat_stars(row_count: usize) -> Vec<f32> {
        [4.0, 3.0, 5.0, 4.0, 1.0, 3.0, 2.0, 5.0].into_iter().cycle().take(row_count).collect()
    }

    fn sample_pareto(seed: usize, row_count: usize, shape: f32) -> Vec<f32> {
        let sample = |index| {
            let hash = blake3::hash(format!("{seed} {index}").as_bytes());
            let bits = u32::from_le_bytes(*hash.as_bytes().first_chunk().unwrap());
            ((bits as f32 + 1.0) / u32::MAX as f32).powf(-1.0 / shape).floor()
        };
        (0..row_count).map(sample).collect()
    }

    #[test]
    fn rare_values_far_from_the_scale_are_outliers() {
        let expected = InferredScale { range: 1.0..=5.0, has_outliers: true, markers: vec![] };
        for row_count in [8, 300, 20_000] {
            for outliers in [&[-999.0][..], &[999.0], &[45.0], &[-9.0], &[-999.0, 99.0, 1.7e9]] {
                let scale = infer_from_values(&repeat_stars(row_count), outliers, None);
                assert_eq!(scale, expected, "{outliers:?} among {row_count}");
            }
        }
        assert_eq!(infer_from_values(&repeat_stars(1000), &[10.0], None), expected);
        assert_eq!(infer_from_values(&repeat_stars(1000), &[-999.0; 3], Some(&[])), expected);
    }

    #[test]
    fn signed_binary_and_count_scales_have_outliers_too() {
        let signed_values = Vec::from_iter((-100..=100).map(|tenths| tenths as f32 / 10.0));
        assert_eq!(infer_from_values(&signed_values, &[-999.0, 999.0], None).range, -10.0..=10.0);
        assert_eq!(
            infer_from_values(&[0.0, 1.0].repeat(50), &[-999.0, 999.0], None).range,
            0.0..=1.0
        );
        assert_eq!(
            *infer_from_values(&sample_pareto(0, 1000, 1.0), &[-999.0], None).range.start(),
            1.0
        );
    }

    #[test]
    fn heavy_tailed_counts_have_no_outliers() {
        for row_count in [30, 300, 3000] {
            for shape in [0.7, 1.0, 1.5, 2.5] {
                for seed in 0..20 {
                    let scale =
                        infer_from_values(&sample_pareto(seed, row_count, shape), &[], None);
                    assert!(!scale.has_outliers, "{row_count} rows, shape {shape}, seed {seed}");
                }
            }
        }
    }

    #[test]
    fn valid_scales_have_neither_outliers_nor_markers() {
        for values in [
            vec![1.0; 10],
            [0.0, 1.0].repeat(10),
            [-1.0, 1.0].repeat(10),
            [-2.0, -1.0, 0.0, 1.0, 2.0].repeat(10),
            [-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0].repeat(10),
            [1.0, 1.0, 2.0, 3.0, 3.0, 100.0].repeat(100),
            vec![5.0, 5.0, 4.0, 5.0, 4.0, 5.0, 1.0],
            [sample_pareto(0, 1000, 1.0), vec![0.0; 100]].concat(),
        ] {
            let scale = infer_from_values(&values, &[], None);
            assert!(!scale.has_outliers && scale.markers.is_empty(), "{scale:?}");
        }
    }

    #[test]
    fn markers_are_reported_until_unrated_is_set() {
        let stars = repeat_stars(100);
        for marker in [-1.0, 0.0, -999.0, 99.0] {
            assert_eq!(infer_from_values(&stars, &[marker; 20], None).markers, [marker]);
            let scale = infer_from_values(&stars, &[marker; 20], Some(&[]));
            assert!(scale.markers.is_empty() && scale.range.contains(&marker), "{scale:?}");
        }
        assert_eq!(infer_from_values(&stars, &[-1.0, 0.0], None).markers, [-1.0, 0.0]);
        assert!(infer_from_values(&stars, &[0.0; 20], Some(&[-1.0])).markers.is_empty());
        assert_eq!(infer_from_values(&stars, &[-999.0; 20], Some(&[-1.0])).markers, [-999.0]);
    }
}
