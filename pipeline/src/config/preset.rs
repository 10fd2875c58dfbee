//! Presets: named sets of default values, which a pipeline's own settings override.

use serde::{Deserialize, Serialize};
use toml::Value;

/// The value of the `preset` setting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// The built-in defaults.
    #[default]
    Tuned,
    /// The equations and thresholds of the GURU paper.
    Paper,
}

impl Preset {
    /// The settings that differ from the built-in defaults, if any do.
    pub(super) fn toml_text(self) -> Option<&'static str> {
        match self {
            Self::Tuned => None,
            Self::Paper => Some(include_str!("paper.toml")),
        }
    }
}

/// Merges tables recursively. Any other value in `overrides` replaces that in `defaults`.
pub(super) fn merge_values(defaults: Value, overrides: &Value) -> Value {
    let Value::Table(mut table) = defaults else { return overrides.clone() };
    let Value::Table(override_table) = overrides else { return overrides.clone() };
    for (key, override_value) in override_table {
        let value = match table.remove(key) {
            Some(default_value) => merge_values(default_value, override_value),
            None => override_value.clone(),
        };
        table.insert(key.clone(), value);
    }
    table.into()
}
