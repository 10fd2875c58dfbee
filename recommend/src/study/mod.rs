//! The blind study (GURU, section 6.1): participants rate items sampled under several conditions.

mod condition;
mod trials;

use guru_schema::Rationale;
use serde::{Deserialize, Serialize};

pub(crate) use self::trials::draw_trials;
pub use self::{condition::Condition, trials::Trial};

const MAX_PER_CONDITION: usize = 20;

/// The `study` settings of a pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The conditions to compare.
    pub conditions: Vec<Condition>,
    /// The number of items that each participant rates per condition.
    pub per_condition: usize,
    /// The organiser's contact details, shown on the consent page.
    pub contact: Option<String>,
}

impl Default for Settings {
    /// The conditions of the paper's three experiments.
    fn default() -> Self {
        use Rationale::{Provenance, Ratings, Text};

        let conditions = vec![
            Condition::Random,
            Condition::Prospects(Text),
            Condition::Prospects(Provenance),
            Condition::Prospects(Ratings),
            Condition::Pair(Text, Provenance),
            Condition::Pair(Text, Ratings),
            Condition::Pair(Provenance, Ratings),
            Condition::Nearest(Ratings),
        ];
        Self { conditions, per_condition: 2, contact: None }
    }
}

impl Settings {
    /// Returns an error that names the first invalid setting and its value. `rationales` are those
    /// of the pipeline.
    pub fn validate(&self, rationales: &[Rationale]) -> Result<(), String> {
        let Self { conditions, per_condition, .. } = self;
        if conditions.is_empty() {
            return Err("conditions must name at least one condition, got []".into());
        }
        for (index, condition) in conditions.iter().enumerate() {
            if condition.list_rationales().iter().any(|rationale| !rationales.contains(rationale)) {
                return Err(format!(
                    "conditions: {}",
                    condition::describe_unknown_name(&condition.to_string())
                ));
            }
            if conditions[..index].contains(condition) {
                return Err(format!("conditions names `{condition}` twice"));
            }
        }
        if !(1..=MAX_PER_CONDITION).contains(per_condition) {
            return Err(format!(
                "per_condition must be from 1 to {MAX_PER_CONDITION}, got {per_condition}"
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_may_name_only_the_rationales_of_the_pipeline() {
        let conditions = vec!["nearest-poster".parse().unwrap()];
        let settings = Settings { conditions, ..Settings::default() };
        assert_eq!(settings.validate(&["poster".parse().unwrap()]), Ok(()));
        let error = settings.validate(&Rationale::ALL).unwrap_err();
        assert!(error.contains("`nearest-poster` is not a condition"), "{error}");
    }

    #[test]
    fn rejects_duplicate_condition() {
        let settings = Settings { conditions: vec![Condition::Random; 2], ..Settings::default() };
        assert_eq!(
            settings.validate(&Rationale::ALL),
            Err("conditions names `random` twice".into())
        );
    }
}
