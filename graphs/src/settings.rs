//! The settings of the text, provenance and ratings graphs.

use std::collections::BTreeMap;

use guru_schema::item_schema::ItemSchema;
use serde::{Deserialize, Serialize};

use crate::PruningConfig;

/// The settings of all three graphs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs, reason = "each field is named after its rationale")]
pub struct Settings {
    pub text: TextSettings,
    pub provenance: ProvenanceSettings,
    pub ratings: RatingsSettings,
}

/// Declares a settings struct with the fields of [`PruningConfig`] and additional fields, each with a
/// default. `#[serde(flatten)]` cannot be used, because it does not support `deny_unknown_fields`.
macro_rules! graph_settings {
    (
        $(#[$doc:meta])*
        $name:ident(neighbours = $neighbours:literal, hub_correction = $hub_correction:literal) {
            $($(#[$field_doc:meta])* $field:ident: $type:ty = $default:expr,)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            /// See [`PruningConfig::min_weight`].
            pub min_weight: f64,
            /// See [`PruningConfig::neighbours`].
            pub neighbours: usize,
            /// See [`PruningConfig::hub_correction`].
            pub hub_correction: f32,
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self {
                    min_weight: 0.0,
                    neighbours: $neighbours,
                    hub_correction: $hub_correction,
                    $($field: $default,)*
                }
            }
        }

        impl $name {
            /// Returns the settings that select which pairs become edges.
            pub fn pruning_config(&self) -> PruningConfig {
                PruningConfig {
                    min_weight: self.min_weight,
                    neighbours: self.neighbours,
                    hub_correction: self.hub_correction,
                }
            }
        }
    };
}

graph_settings! {
    /// The settings of the text graph.
    TextSettings(neighbours = 60, hub_correction = 1.0) {
        /// The weight of the latent factors in the similarity. Tf-idf has weight `1 - latent`.
        latent: f32 = 1.0,
    }
}

graph_settings! {
    /// The settings of the provenance graph.
    ProvenanceSettings(neighbours = 60, hub_correction = 0.0) {
        /// Overrides of the item schema's term weights, by term name.
        weights: BTreeMap<String, f32> = BTreeMap::new(),
    }
}

graph_settings! {
    /// The settings of the ratings graph.
    RatingsSettings(neighbours = 60, hub_correction = 1.0) {
        /// The weight of the audience factors in the similarity. Residuals have weight `1 - latent`.
        latent: f32 = 0.1,
        /// The minimum number of users who rated both items.
        min_shared_raters: u32 = 2,
        /// The number of shared raters at which a weight is halved.
        shrinkage: f32 = 5.0,
        /// The residuals over which vector norms are computed.
        norms: Norms = Norms::Whole,
    }
}

/// The residuals over which the vector norms of a cosine are computed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Norms {
    /// All residuals of the item.
    Whole,
    /// The residuals of the users who rated both items.
    Shared,
}

impl Settings {
    /// Returns an error that starts with the key of the first invalid setting.
    pub fn validate(&self, item_schema: &ItemSchema) -> Result<(), String> {
        let Self { text, provenance, ratings } = self;
        text.pruning_config().validate().map_err(|error| format!("text.{error}"))?;
        validate_fraction("text.latent", text.latent)?;

        provenance.pruning_config().validate().map_err(|error| format!("provenance.{error}"))?;

        ratings.pruning_config().validate().map_err(|error| format!("ratings.{error}"))?;
        validate_fraction("ratings.latent", ratings.latent)?;
        validate_non_negative("ratings.shrinkage", ratings.shrinkage)?;

        validate_term_weights(&provenance.weights, item_schema)
    }
}

fn validate_term_weights(
    weights: &BTreeMap<String, f32>,
    item_schema: &ItemSchema,
) -> Result<(), String> {
    let term_names: Vec<&str> = item_schema.terms.iter().map(|term| term.name.as_str()).collect();
    for (name, &weight) in weights {
        let key = format!("provenance.weights.{name}");
        if !term_names.contains(&name.as_str()) {
            return Err(format!("{key} is not a term; expected one of {}", term_names.join(", ")));
        }
        validate_non_negative(&key, weight)?;
    }
    Ok(())
}

fn validate_fraction(key: &str, value: f32) -> Result<(), String> {
    if !(0.0..=1.0).contains(&value) {
        return Err(format!("{key} must be from 0 to 1, got {value}"));
    }
    Ok(())
}

fn validate_non_negative(key: &str, value: f32) -> Result<(), String> {
    if !value.is_finite() || value < 0.0 {
        return Err(format!("{key} must be finite and >= 0, got {value}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_validation_error(modify: impl FnOnce(&mut Settings)) -> String {
        let mut settings = Settings::default();
        modify(&mut settings);
        settings.validate(&ItemSchema::films()).unwrap_err()
    }

    #[test]
    fn validation_errors_name_setting_and_value() {
        assert_eq!(Settings::default().validate(&ItemSchema::films()), Ok(()));
        assert_eq!(
            get_validation_error(|settings| settings.provenance.min_weight = f64::NAN),
            "provenance.min_weight must be finite and >= 0, got NaN"
        );
        assert_eq!(
            get_validation_error(|settings| settings.text.neighbours = 0),
            "text.hub_correction must be 0 if neighbours = 0, got 1"
        );
        assert_eq!(
            get_validation_error(|settings| settings.ratings.latent = 2.0),
            "ratings.latent must be from 0 to 1, got 2"
        );
        assert_eq!(
            get_validation_error(|settings| settings.ratings.shrinkage = -1.0),
            "ratings.shrinkage must be finite and >= 0, got -1"
        );
    }
}
