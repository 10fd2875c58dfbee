//! Fitting a linear model with non-negative weights. The learners differ only in their loss
//! function.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// An upper bound on the second derivative of every loss, so that a step never overshoots.
const MAX_CURVATURE: f64 = 0.25;
const MAX_ITERATIONS: usize = 200;
/// The number of coordinate-descent passes over all weights in one iteration.
const SWEEPS_PER_ITERATION: usize = 10;
/// The fit has converged when no step changes the scores by this much (root mean square).
const TOLERANCE: f64 = 1e-4;
/// A signal with at most this variance is constant, and keeps its prior weight.
const MIN_VARIANCE: f64 = 1e-12;

/// The loss function of a fit. Targets are scaled so that all give weights of the same magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Learner {
    /// Logistic regression: scores are log odds.
    Logistic,
    /// Least squares, with targets of 2 for positive pairs and -2 for negative pairs.
    Linear,
    /// A linear support vector machine, with a squared hinge loss at a margin of 2.
    Svm,
}

/// One weighted training example.
pub(super) struct TrainingRow<'a> {
    /// The value of each signal.
    pub values: &'a [f32],
    pub is_positive: bool,
    /// The example's weight in the mean loss. The shares of all rows sum to 1.
    pub share: f64,
}

/// The parameters that a fit is regularised towards, and the L2 penalty on the distance from each.
pub(super) struct Prior {
    pub weights: Vec<f32>,
    pub weight_penalties: Vec<f64>,
    pub intercept: f32,
    /// Applies to the score of the mean row, which is the intercept once values are centred.
    pub intercept_penalty: f64,
}

/// The result of a fit.
pub(super) struct Parameters {
    pub intercept: f32,
    pub weights: Vec<f32>,
}

/// Training rows with each signal's weighted mean subtracted.
struct CentredRows<'a> {
    rows: &'a [TrainingRow<'a>],
    means: Vec<f64>,
    /// Row-major, with one column per signal.
    values: Vec<f64>,
}

impl<'a> CentredRows<'a> {
    fn new(rows: &'a [TrainingRow<'a>], signal_count: usize) -> Self {
        let mut means = vec![0.0; signal_count];
        for row in rows {
            for (mean, &value) in means.iter_mut().zip(row.values) {
                *mean += row.share * f64::from(value);
            }
        }
        let values = rows
            .iter()
            .flat_map(|row| row.values.iter().zip(&means))
            .map(|(&value, mean)| f64::from(value) - mean)
            .collect();
        Self { rows, means, values }
    }

    /// Yields each row's centred values with the row.
    fn iter(&self) -> impl Iterator<Item = (&[f64], &TrainingRow<'a>)> {
        self.values.chunks_exact(self.means.len().max(1)).zip(self.rows)
    }

    fn compute_covariance(&self) -> Vec<Vec<f64>> {
        let signal_count = self.means.len();
        let mut covariance = vec![vec![0.0; signal_count]; signal_count];
        for (values, row) in self.iter() {
            for (covariance_row, value) in covariance.iter_mut().zip(values) {
                add_scaled(covariance_row, row.share * value, values);
            }
        }
        covariance
    }
}

/// The negated gradient of the mean loss, without the penalties.
struct NegativeGradient {
    intercept: f64,
    weights: Vec<f64>,
}

impl Learner {
    /// Minimises the mean loss of `rows` plus half of each penalty times the squared distance from
    /// `prior`. Weights are constrained to be non-negative, so a higher signal never lowers a
    /// score.
    pub(super) fn fit(self, rows: &[TrainingRow], prior: &Prior) -> Parameters {
        let centred_rows = CentredRows::new(rows, prior.weights.len());
        let covariance = centred_rows.compute_covariance();

        let mut weights: Vec<f64> = prior.weights.iter().map(|&weight| f64::from(weight)).collect();
        let prior_intercept =
            f64::from(prior.intercept) + compute_dot(&weights, &centred_rows.means);
        let mut intercept = prior_intercept;
        for _ in 0..MAX_ITERATIONS {
            let gradient = self.compute_negative_gradient(&centred_rows, intercept, &weights);

            let penalty_gradient = prior.intercept_penalty * (intercept - prior_intercept);
            let intercept_step =
                (gradient.intercept - penalty_gradient) / (MAX_CURVATURE + prior.intercept_penalty);
            intercept += intercept_step;

            let max_weight_change =
                update_weights(&mut weights, gradient.weights, &covariance, prior);
            if intercept_step.abs().max(max_weight_change) < TOLERANCE {
                break;
            }
        }

        let mean_score = compute_dot(&weights, &centred_rows.means);
        Parameters {
            intercept: (intercept - mean_score) as f32,
            weights: weights.into_iter().map(|weight| weight as f32).collect(),
        }
    }

    fn compute_negative_gradient(
        self,
        centred_rows: &CentredRows,
        intercept: f64,
        weights: &[f64],
    ) -> NegativeGradient {
        let mut gradient = NegativeGradient { intercept: 0.0, weights: vec![0.0; weights.len()] };
        for (values, row) in centred_rows.iter() {
            let sign = if row.is_positive { 1.0 } else { -1.0 };
            let score = intercept + compute_dot(values, weights);
            let residual = row.share * sign * self.compute_negative_derivative(sign * score);
            gradient.intercept += residual;
            add_scaled(&mut gradient.weights, residual, values);
        }
        gradient
    }

    /// The negated derivative of the loss at `margin`, which is the score times the label's sign.
    /// The squared losses become linear at a slope of 1 (Huber), which bounds an outlier's
    /// influence.
    fn compute_negative_derivative(self, margin: f64) -> f64 {
        match self {
            Self::Logistic => 1.0 / (1.0 + margin.exp()),
            Self::Linear => ((2.0 - margin) / 4.0).clamp(-1.0, 1.0),
            Self::Svm => ((2.0 - margin) / 4.0).clamp(0.0, 1.0),
        }
    }
}

/// Runs projected coordinate descent on the quadratic upper bound of the loss at `weights`. Returns
/// the largest step, scaled by its signal's standard deviation.
fn update_weights(
    weights: &mut [f64],
    mut negative_gradient: Vec<f64>,
    covariance: &[Vec<f64>],
    prior: &Prior,
) -> f64 {
    let mut max_change = 0.0_f64;
    for _ in 0..SWEEPS_PER_ITERATION {
        for (index, weight) in weights.iter_mut().enumerate() {
            let variance = covariance[index][index];
            let penalty = prior.weight_penalties[index];
            if variance > MIN_VARIANCE {
                let penalty_gradient = penalty * (*weight - f64::from(prior.weights[index]));
                let unconstrained_step = (negative_gradient[index] - penalty_gradient)
                    / (MAX_CURVATURE * variance + penalty);
                let step = unconstrained_step.max(-*weight);
                *weight += step;
                add_scaled(&mut negative_gradient, -MAX_CURVATURE * step, &covariance[index]);
                max_change = max_change.max(step.abs() * variance.sqrt());
            }
        }
    }
    max_change
}

fn compute_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sums: &mut [f64], scale: f64, vector: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(vector) {
        *sum += scale * value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fits examples whose log odds are 3 times signal 0. Signal 1 is noise, signal 2 is negatively
    /// correlated with the label, and signal 3 is constant.
    fn fit_weights(learner: Learner, prior_weights: [f32; 4], weight_penalty: f64) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut examples = Vec::new();
        for _ in 0..5000 {
            let predictive_value = 2.0 * rng.f32() - 1.0;
            let noise = rng.f32();
            let is_positive = rng.f32() < 1.0 / (1.0 + (-3.0 * predictive_value).exp());
            let anticorrelated_value = rng.f32() - f32::from(u8::from(is_positive));
            examples.push(([predictive_value, noise, anticorrelated_value, 0.0], is_positive));
        }

        let share = 1.0 / examples.len() as f64;
        let rows: Vec<TrainingRow> = examples
            .iter()
            .map(|(values, is_positive)| TrainingRow { values, is_positive: *is_positive, share })
            .collect();
        let prior = Prior {
            weights: prior_weights.into(),
            weight_penalties: vec![weight_penalty; 4],
            intercept: 0.0,
            intercept_penalty: 0.0,
        };
        learner.fit(&rows, &prior).weights
    }

    #[test]
    fn every_learner_recovers_the_predictive_signal() {
        assert!((fit_weights(Learner::Logistic, [0.0; 4], 0.0)[0] - 3.0).abs() < 0.2);
        for &learner in Learner::VARIANTS {
            let weights = fit_weights(learner, [0.0, 1.0, 1.0, 0.7], 0.0001);
            assert!(weights[0] > 1.5 && weights[1] < 0.2, "{learner:?} {weights:?}");
            assert_eq!(weights[2..], [0.0, 0.7]);
        }
    }

    #[test]
    fn large_penalty_keeps_prior_weights() {
        let weights = fit_weights(Learner::Logistic, [0.0, 1.0, 0.0, 0.0], 100.0);
        assert!((weights[1] - 1.0).abs() < 0.01);
    }
}
