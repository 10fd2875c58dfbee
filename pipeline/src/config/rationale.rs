//! The settings of a custom rationale.

use guru_graphs::PruningConfig;
use guru_ingest::settings::InputFile;
use guru_schema::Rationale;
use serde::{Deserialize, Serialize};

/// Names that a study condition, a stage or a part of a score already has.
const RESERVED_NAMES: [&str; 3] = ["random", "names", "context"];

/// One `[pipelines.NAME.rationales.NAME]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RationaleConfig {
    /// The file with the columns `item_id` and `vector`.
    pub vectors: InputFile,
    /// The minimum cosine of an edge.
    #[serde(default)]
    pub min_weight: f64,
    /// See [`PruningConfig::neighbours`].
    #[serde(default = "default_neighbours")]
    pub neighbours: usize,
    /// See [`PruningConfig::hub_correction`].
    #[serde(default = "default_hub_correction")]
    pub hub_correction: f32,
}

fn default_neighbours() -> usize {
    60
}

fn default_hub_correction() -> f32 {
    0.5
}

impl RationaleConfig {
    /// Returns the settings that select which pairs become edges.
    pub fn pruning_config(&self) -> PruningConfig {
        let Self { min_weight, neighbours, hub_correction, .. } = *self;
        PruningConfig { min_weight, neighbours, hub_correction }
    }

    /// Returns an error that starts with the key of the first invalid setting of `rationale`.
    pub(super) fn validate(&self, rationale: Rationale) -> Result<(), String> {
        if !rationale.is_custom() || RESERVED_NAMES.contains(&rationale.name()) {
            return Err(format!("rationales.{rationale} has a reserved name; choose another"));
        }
        self.pruning_config().validate().map_err(|error| format!("rationales.{rationale}.{error}"))
    }
}
