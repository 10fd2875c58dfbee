//! The settings and run options that control the audits.

use std::{collections::BTreeMap, time::Duration};

use guru_schema::tables::AuditKind;
use serde::{Deserialize, Serialize};

/// The `[pipelines.NAME.audits]` settings.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    /// The maximum fraction by which a table's row count, or the number of items for which a source
    /// provides a field, may drop.
    pub max_drop: f64,
    /// The minimum fraction of the catalogue that must have a synopsis.
    pub min_coverage: f64,
}

impl Default for AuditConfig {
    fn default() -> Self {
        Self { max_drop: 0.2, min_coverage: 0.0 }
    }
}

impl AuditConfig {
    /// Checks that both settings are in `0..=1`. The error starts with the invalid setting's name.
    pub fn validate(&self) -> Result<(), String> {
        for (name, value) in [("max_drop", self.max_drop), ("min_coverage", self.min_coverage)] {
            if !(0.0..=1.0).contains(&value) {
                return Err(format!("{name} must be from 0 to 1, got {value}"));
            }
        }
        Ok(())
    }
}

/// The parameters of one run's audits.
#[derive(Default)]
pub struct AuditRules {
    /// The pipeline's thresholds.
    pub settings: AuditConfig,
    /// The audits whose failures do not prevent publishing (`--accept`).
    pub accepted_audits: Vec<AuditKind>,
    /// The names of the enabled crawl sources.
    pub sources: Vec<String>,
    /// Whether the crawl has a budget or is offline, and so may not have requested every item.
    pub crawl_is_limited: bool,
    /// The maximum age of stored content, by source name.
    pub storage_limits: BTreeMap<String, Duration>,
}
