//! The settings of Family Finder, and the family score that they define.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{edge_sums::MAX_FAMILY_SIZE, graph::WEIGHT_SCALE};

/// The coefficients and limits of Family Finder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The coefficient of the mean edge weight in the family score (eq. 5).
    pub weight_factor: f64,
    /// The coefficient of `ln(ln(size))` in the family score (eq. 5).
    pub size_factor: f64,
    /// The coefficient of a candidate's edge weight to the seed in its greedy score (eq. 6).
    pub seed_factor: f32,
    /// The coefficient of a candidate's mean edge weight to the non-seed members (eq. 6).
    pub inside_factor: f32,
    /// The coefficient of a candidate's mean edge weight to non-members (eq. 6).
    pub outside_factor: f32,
    /// Whether every member must be adjacent to the seed.
    pub anchored: bool,
    /// Whether a member may be swapped for one or two candidates.
    pub swaps: bool,
    /// The maximum number of members that one shake removes. 0 disables shakes.
    pub max_shake: usize,
    /// The maximum total number of additions, swaps and shakes per family.
    pub max_iterations: usize,
    /// The maximum number of members, including the seed.
    pub max_size: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            weight_factor: 0.6,
            size_factor: 0.4,
            seed_factor: 0.3,
            inside_factor: 0.6,
            outside_factor: 0.1,
            anchored: true,
            swaps: true,
            max_shake: 4,
            max_iterations: 400,
            max_size: 180,
        }
    }
}

impl Settings {
    /// Returns an error that starts with the name of the first invalid setting.
    pub fn validate(&self) -> Result<(), String> {
        let max_size = self.max_size;
        if !(2..=MAX_FAMILY_SIZE).contains(&max_size) {
            return Err(format!("max_size must be from 2 to {MAX_FAMILY_SIZE}, got {max_size}"));
        }
        if self.max_iterations == 0 {
            return Err("max_iterations must be at least 1, got 0".into());
        }
        validate_non_negative("weight_factor", self.weight_factor)?;
        validate_non_negative("size_factor", self.size_factor)?;
        validate_non_negative("seed_factor", self.seed_factor)?;
        validate_non_negative("inside_factor", self.inside_factor)?;
        validate_non_negative("outside_factor", self.outside_factor)
    }

    /// Returns the family score (eq. 5) for `size` members, as a function of the total edge weight.
    pub(crate) fn create_score_function(&self, size: usize) -> ScoreFunction {
        if size < 2 {
            return ScoreFunction { slope: 0.0, intercept: f64::NEG_INFINITY };
        }
        let size = size as f64;
        let pair_count = size * (size - 1.0) / 2.0;
        ScoreFunction {
            slope: self.weight_factor / (pair_count * WEIGHT_SCALE),
            intercept: self.size_factor * size.ln().ln(),
        }
    }

    /// Returns the score (eq. 5) of a family of `size` members with fixed-point `total_weight`.
    pub(crate) fn compute_score(&self, total_weight: u64, size: usize) -> f64 {
        self.create_score_function(size).evaluate(total_weight)
    }
}

/// The family score at a fixed size, which is linear in the total edge weight.
#[derive(Clone, Copy)]
pub(crate) struct ScoreFunction {
    slope: f64,
    intercept: f64,
}

impl ScoreFunction {
    #[inline]
    pub(crate) fn evaluate(self, total_weight: u64) -> f64 {
        total_weight as f64 * self.slope + self.intercept
    }
}

fn validate_non_negative(name: &str, value: impl Into<f64> + Display + Copy) -> Result<(), String> {
    let number: f64 = value.into();
    if !number.is_finite() || number < 0.0 {
        return Err(format!("{name} must be finite and >= 0, got {value}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validation_errors_name_setting_and_value() {
        assert_eq!(Settings::default().validate(), Ok(()));

        let settings = Settings { max_size: 1, ..Settings::default() };
        assert_eq!(settings.validate().unwrap_err(), "max_size must be from 2 to 1000, got 1");

        let settings = Settings { seed_factor: -0.3, ..Settings::default() };
        assert_eq!(
            settings.validate().unwrap_err(),
            "seed_factor must be finite and >= 0, got -0.3"
        );
    }
}
