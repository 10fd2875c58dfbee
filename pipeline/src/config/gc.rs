//! The settings of garbage collection.

use std::{collections::BTreeMap, time::Duration};

use guru_crawler::SourceSettings;
use guru_lake::RetentionPolicy;
use serde::{Deserialize, Serialize};

use super::{CronSchedule, HumanDuration};
use crate::retention::RetentionRules;

/// The `[pipelines.NAME.gc]` table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GcConfig {
    /// The number of newest snapshots to retain.
    pub keep: usize,
    /// Also retains every snapshot that was the latest within this period.
    pub keep_for: HumanDuration,
    /// Nothing that was written or replaced within this period is deleted.
    pub grace: HumanDuration,
    /// When `guru schedule` collects garbage.
    pub schedule: Option<CronSchedule>,
}

impl Default for GcConfig {
    fn default() -> Self {
        Self {
            keep: 3,
            keep_for: HumanDuration(Duration::from_hours(7 * 24)),
            grace: HumanDuration(Duration::from_hours(6)),
            schedule: None,
        }
    }
}

impl GcConfig {
    /// Combines these settings with the storage limits of `sources`.
    pub fn to_retention_rules(&self, sources: &BTreeMap<String, SourceSettings>) -> RetentionRules {
        let policy = RetentionPolicy {
            snapshot_count: self.keep,
            history_period: self.keep_for.0,
            grace_period: self.grace.0,
        };
        RetentionRules { policy, storage_limits: guru_crawler::get_storage_limits(sources) }
    }
}
