//! The options of a single run, as opposed to the settings of a pipeline.

use std::sync::Arc;

use guru_schema::tables::AuditKind;

use crate::{
    CancellationToken, Config, NoProgress, Progress, StageSelection, shards::ShardOptions,
};

/// Options that apply to one run.
#[derive(Clone)]
pub struct RunOptions {
    /// The stages to bring up to date.
    pub selection: StageSelection,
    /// Sends no request, and builds from the archive.
    pub offline: bool,
    /// Builds in full even if `incremental.enabled` is set.
    pub rebuild: bool,
    /// The audits whose failures do not prevent publishing.
    pub accepted_audits: Vec<AuditKind>,
    /// Leaves the stages that can be sharded to other processes.
    pub shards: Option<ShardOptions>,
    /// Cancels the run.
    pub cancellation: CancellationToken,
    /// Receives the progress of each stage.
    pub progress: Arc<dyn Progress>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            selection: StageSelection::default(),
            offline: false,
            rebuild: false,
            accepted_audits: Vec::new(),
            shards: None,
            cancellation: CancellationToken::default(),
            progress: Arc::new(NoProgress),
        }
    }
}

impl RunOptions {
    /// Returns a copy of `config` with the settings that these options override.
    pub(crate) fn override_config(&self, config: &Config) -> Config {
        let mut config = config.clone();
        config.crawler.offline |= self.offline;
        config
    }
}
