//! Bootstrap confidence intervals.

use serde::Serialize;

const RESAMPLE_COUNT: usize = 500;

/// A statistic with its 95% percentile bootstrap interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The statistic of the original sample.
    pub value: f64,
    /// The 2.5th percentile over the resamples.
    pub low: f64,
    /// The 97.5th percentile over the resamples.
    pub high: f64,
}

/// One sampling unit's contribution to a ratio of sums.
#[derive(Clone, Copy)]
pub(super) struct Fraction {
    pub numerator: f64,
    pub denominator: f64,
}

impl Fraction {
    pub fn from_counts(numerator: usize, denominator: usize) -> Self {
        Self { numerator: numerator as f64, denominator: denominator as f64 }
    }
}

impl Estimate {
    /// Resamples `unit_count` independent units with replacement. `compute_statistic` receives each
    /// unit's multiplicity in a resample, and returns `None` if the statistic is undefined for it.
    pub(super) fn from_bootstrap(
        unit_count: usize,
        compute_statistic: impl Fn(&[f64]) -> Option<f64>,
    ) -> Option<Self> {
        let value = compute_statistic(&vec![1.0; unit_count])?;

        let mut rng = fastrand::Rng::with_seed(unit_count as u64);
        let mut statistics = Vec::new();
        for _ in 0..RESAMPLE_COUNT {
            let mut multiplicities = vec![0.0; unit_count];
            for _ in 0..unit_count {
                multiplicities[rng.u32(..unit_count as u32) as usize] += 1.0;
            }
            statistics.extend(compute_statistic(&multiplicities));
        }
        statistics.sort_by(f64::total_cmp);

        let get_quantile = |probability: f64| {
            let index = (probability * statistics.len() as f64) as usize;
            statistics.get(index).copied().unwrap_or(value)
        };
        Some(Self { value, low: get_quantile(0.025), high: get_quantile(0.975) })
    }

    /// Estimates the sum of the numerators over the sum of the denominators, resampling whole
    /// `fractions`.
    pub(super) fn from_fractions(fractions: impl IntoIterator<Item = Fraction>) -> Option<Self> {
        let fractions: Vec<Fraction> = fractions.into_iter().collect();
        Self::from_bootstrap(fractions.len(), |multiplicities| {
            let mut numerator = 0.0;
            let mut denominator = 0.0;
            for (fraction, multiplicity) in fractions.iter().zip(multiplicities) {
                numerator += multiplicity * fraction.numerator;
                denominator += multiplicity * fraction.denominator;
            }
            (denominator > 0.0).then_some(numerator / denominator)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_of_proportion_spans_two_standard_errors_each_side() {
        let fractions = (0..400).map(|index| Fraction::from_counts(index % 2, 1));
        let Estimate { value, low, high } = Estimate::from_fractions(fractions).unwrap();
        assert_eq!(value, 0.5);
        assert!((low - 0.451).abs() < 0.01, "{low}");
        assert!((high - 0.549).abs() < 0.01, "{high}");
        assert_eq!(Estimate::from_fractions([]), None);
    }
}
