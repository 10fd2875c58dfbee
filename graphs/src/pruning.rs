//! The parameters that select which item pairs become edges.

use serde::{Deserialize, Serialize};

/// Selects which item pairs become edges.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PruningConfig {
    /// The minimum similarity. Pairs with a similarity of 0 or less are always dropped.
    pub min_weight: f64,
    /// The number of nearest neighbours to keep per item. 0 keeps all pairs that reach `min_weight`.
    pub neighbours: usize,
    /// The strength, from 0 to 1, with which a weight is normalised by the mean neighbour weights of
    /// its two items.
    pub hub_correction: f32,
}

impl PruningConfig {
    /// Returns an error that starts with the name of the first invalid setting.
    pub fn validate(&self) -> Result<(), String> {
        let Self { min_weight, neighbours, hub_correction } = *self;
        if !min_weight.is_finite() || min_weight < 0.0 {
            return Err(format!("min_weight must be finite and >= 0, got {min_weight}"));
        }
        if !(0.0..=1.0).contains(&hub_correction) {
            return Err(format!("hub_correction must be from 0 to 1, got {hub_correction}"));
        }
        if hub_correction > 0.0 && neighbours == 0 {
            return Err(format!(
                "hub_correction must be 0 if neighbours = 0, got {hub_correction}"
            ));
        }
        Ok(())
    }

    /// Returns the number of candidates that each item collects. Hub correction reorders them, so it
    /// needs more than `neighbours`.
    pub(crate) fn candidate_count(&self) -> usize {
        let oversampling = if self.hub_correction > 0.0 { 2 } else { 1 };
        self.neighbours.min(u32::MAX as usize) * oversampling
    }

    /// Returns the minimum computed score of an edge. It is slightly below `min_weight`, because a
    /// score that is mathematically equal to `min_weight` may be rounded down.
    pub(crate) fn score_threshold(&self) -> f32 {
        (self.min_weight as f32 * (1.0 - 2.0 * f32::EPSILON)).max(f32::MIN_POSITIVE)
    }

    /// Returns `min_weight` rounded up to an `f32`. Lower scores that reach
    /// [`Self::score_threshold`] are stored as this weight.
    pub(crate) fn min_stored_weight(&self) -> f32 {
        let weight = self.min_weight as f32;
        if f64::from(weight) < self.min_weight { weight.next_up() } else { weight }
    }
}
