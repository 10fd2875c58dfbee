//! A histogram with equal-width bins that start at zero.

use askama::Template;

const MAX_BIN_COUNT: usize = 40;
/// A relative tolerance, so that rounding error does not move a value across a bin boundary.
const TOLERANCE: f32 = 1e-5;

#[derive(Template)]
#[template(path = "charts/histogram.html")]
pub struct Histogram {
    bin_counts: Vec<usize>,
    bin_width: f32,
    pub value_count: usize,
    pub mean: f64,
}

struct Bar {
    bin_index: usize,
    count: usize,
    /// A percentage of the tallest bar's height.
    height: f32,
}

impl Histogram {
    /// Counts `values` in bins whose width is a round number of at least `min_bin_width`.
    pub fn new(values: impl Iterator<Item = f32> + Clone, min_bin_width: f32) -> Self {
        let max_value = values.clone().fold(0.0, f32::max);
        let bin_width = select_bin_width(max_value, min_bin_width);
        let bin_count = (compute_bin_index(max_value, bin_width) + 1).next_multiple_of(4);

        let mut bin_counts = vec![0; bin_count];
        let mut sum = 0.0;
        for value in values {
            bin_counts[compute_bin_index(value, bin_width)] += 1;
            sum += f64::from(value);
        }
        let value_count = bin_counts.iter().sum();
        Self { bin_counts, bin_width, value_count, mean: sum / value_count.max(1) as f64 }
    }

    /// Returns a bar for each non-empty bin, at least 1% high so that it is visible.
    fn list_bars(&self) -> Vec<Bar> {
        let max_count = self.bin_counts.iter().copied().max().unwrap_or(1) as f32;
        let mut bars = Vec::new();
        for (bin_index, &count) in self.bin_counts.iter().enumerate() {
            if count > 0 {
                let height = (100.0 * count as f32 / max_count).max(1.0);
                bars.push(Bar { bin_index, count, height });
            }
        }
        bars
    }

    /// Returns the value at `fraction` of the x axis, rounded to four decimal places.
    fn compute_axis_value(&self, fraction: f32) -> f32 {
        (fraction * self.bin_counts.len() as f32 * self.bin_width * 1e4).round() / 1e4
    }
}

/// Returns the smallest sufficient width that is 1, 2, 2.5 or 5 times a power of ten. The width is
/// an integer if `min_bin_width >= 1`.
fn select_bin_width(max_value: f32, min_bin_width: f32) -> f32 {
    let required_width = (max_value / MAX_BIN_COUNT as f32).max(min_bin_width) * (1.0 - TOLERANCE);
    let power_of_ten = 10_f32.powf(required_width.log10().floor());
    for multiplier in [1.0, 2.0, 2.5, 5.0] {
        let width = multiplier * power_of_ten;
        if width >= required_width && (min_bin_width < 1.0 || width.fract() == 0.0) {
            return width;
        }
    }
    10.0 * power_of_ten
}

/// Bins include their upper bound, so that the maximum edge weight of 1 needs no extra bin.
fn compute_bin_index(value: f32, bin_width: f32) -> usize {
    ((value / bin_width * (1.0 - TOLERANCE)).ceil() as usize).saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_each_value_once_in_round_bins() {
        let histogram = Histogram::new([2.0, 2.0, 3.0, 90.0].into_iter(), 1.0);
        assert_eq!(histogram.bin_width, 5.0);
        assert_eq!(histogram.bin_counts[0], 3);
        assert_eq!(histogram.bin_counts.len(), 20);
        assert_eq!(histogram.value_count, 4);
        assert_eq!(histogram.mean, 24.25);
        assert_eq!(histogram.compute_axis_value(1.0), 100.0);
        assert_eq!(Histogram::new([0.3, 1.0].into_iter(), 0.001).compute_axis_value(1.0), 1.0);
        assert!(Histogram::new(std::iter::empty(), 1.0).list_bars().is_empty());
    }
}
