//! Settings for collecting similarity labels ("Finding Similar Movies", section 4).

use std::{collections::BTreeSet, ops::RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::ranker::Method;

/// The valid values of [`LabellingSettings::per_method`].
const PER_METHOD_RANGE: RangeInclusive<usize> = 1..=20;

/// How candidate pairs are chosen for labelling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LabellingSettings {
    /// The names of the [`Method`]s that propose candidates.
    pub methods: Vec<String>,
    /// The number of candidates that each method proposes for an item.
    pub per_method: usize,
    /// The target label count. The displayed target grows by `goal` whenever 80% of it is reached.
    pub goal: usize,
}

impl Default for LabellingSettings {
    fn default() -> Self {
        let methods = Method::ALL
            .into_iter()
            .filter(|method| method.rationale().is_none())
            .map(|method| method.name().into())
            .collect();
        Self { methods, per_method: 6, goal: 500 }
    }
}

impl LabellingSettings {
    /// Returns an error that names the first invalid setting and its value.
    pub fn validate(&self) -> Result<(), String> {
        let methods = self.parse_methods().map_err(|error| format!("methods: {error}"))?;
        if methods.is_empty() {
            return Err("methods must name at least one method, got []".into());
        }
        if !PER_METHOD_RANGE.contains(&self.per_method) {
            return Err(format!(
                "per_method must be from {} to {}, got {}",
                PER_METHOD_RANGE.start(),
                PER_METHOD_RANGE.end(),
                self.per_method
            ));
        }
        if self.goal == 0 {
            return Err("goal must be 1 or more, got 0".into());
        }
        Ok(())
    }

    /// Parses [`Self::methods`], removing duplicates.
    pub fn parse_methods(&self) -> Result<BTreeSet<Method>, String> {
        self.methods.iter().map(|name| name.parse()).collect()
    }
}
