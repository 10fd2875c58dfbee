//! Resolving a stage's inputs so that it can be computed outside a run.

use anyhow::{Result, bail};
use guru_lake::{Lake, StageRecord};
use serde_json::Value;

use super::{
    RunState, Stage, Tables, cache::StageCacheStatus, include_ancestors, sort_topologically,
};

/// A stage whose dependencies are all up to date.
pub struct PreparedStage<'a> {
    lake: &'a Lake,
    stage: Stage<'a>,
    cache_status: StageCacheStatus,
}

impl<'a> PreparedStage<'a> {
    /// Resolves the inputs of the stage `name` from the cache. It takes no lock and writes nothing.
    pub fn resolve(lake: &'a Lake, stages: Vec<Stage<'a>>, name: &str) -> Result<Self> {
        let mut stages = sort_topologically(stages);
        let Some(stage_index) = stages.iter().position(|stage| stage.name == name) else {
            bail!("there is no stage `{name}`");
        };
        let mut mask = vec![false; stages.len()];
        mask[stage_index] = true;
        include_ancestors(&stages, &mut mask);

        let mut state = RunState::load(lake)?;
        for index in (0..stage_index).filter(|&index| mask[index]) {
            let ancestor = &stages[index];
            let cache_status = state.load_cache_status(ancestor)?;
            let Some(record) = cache_status.find_up_to_date_record() else {
                bail!("{0} is out of date; run `guru run --to {0}` first", ancestor.name);
            };
            state.records.push(record.clone());
        }

        let stage = stages.swap_remove(stage_index);
        let cache_status = state.load_cache_status(&stage)?;
        Ok(Self { lake, stage, cache_status })
    }

    pub fn input_tables(&self) -> &Tables {
        &self.cache_status.input_tables
    }

    /// The stage's code fingerprint, settings and input fingerprints, which identify the build.
    pub fn expected_record(&self) -> &StageRecord {
        &self.cache_status.expected_record
    }

    pub fn is_up_to_date(&self) -> bool {
        self.cache_status.find_up_to_date_record().is_some()
    }

    /// Saves `outputs` as the stage's checkpoint. The next run reuses, audits and publishes them.
    pub fn save_checkpoint(&self, outputs: Tables, notes: Value, seconds: f64) -> Result<()> {
        self.cache_status.save_checkpoint(self.lake, &self.stage, outputs, notes, seconds)?;
        Ok(())
    }
}
