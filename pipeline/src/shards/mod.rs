//! Computing a stage on many machines, in three steps: plan, compute each shard, commit.
//!
//! The steps communicate only through the lake. `cache/shards/<stage>/` holds the stage's latest
//! plan and the result of each finished shard. A shard's data files are content-addressed and its
//! result is written last, so it is safe to retry or kill.
//!
//! [`plan_shards`] and [`commit_plan`] handle one stage. A run with [`ShardOptions`] plans and
//! commits every stage as it reaches it.

mod job;
mod plan;
mod stage;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use guru_lake::Lake;

pub use self::plan::{PlanSummary, ShardPlan};
pub(crate) use self::{
    job::ShardJob,
    plan::PlanRequest,
    stage::{SHARD_PLANS, ShardOutputs, ShardedStage},
};
use crate::{
    Config,
    progress::StageProgress,
    scheduler::{PreparedStage, Stage, include_descendants},
    stages,
};

/// Makes a run plan each shardable stage that is out of date, instead of building it, and skip the
/// stages downstream. A later run commits the plan if all of its shards have been computed.
#[derive(Clone, Copy, Debug)]
pub struct ShardOptions {
    /// The number of shards of each stage.
    pub shard_count: NonZeroUsize,
    /// Selects only the shardable stages and those downstream, so that pages, files and labels
    /// that are newer than the plans do not invalidate them.
    pub is_resuming: bool,
}

impl ShardOptions {
    /// Deselects the `stages` that these options exclude.
    pub(crate) fn restrict_selection(self, stages: &[Stage], selection_mask: &mut [bool]) {
        if !self.is_resuming {
            return;
        }
        let mut resumed_mask = Vec::from_iter(stages.iter().map(|stage| stage.shard_job.is_some()));
        include_descendants(stages, &mut resumed_mask);
        for (is_selected, is_resumed) in selection_mask.iter_mut().zip(resumed_mask) {
            *is_selected &= is_resumed;
        }
    }
}

/// Fails if the settings of `config` rule out shards.
pub(crate) fn check_settings(config: &Config) -> Result<()> {
    ensure!(
        !config.pipeline.incremental.enabled,
        "shards require a full build, but `incremental.enabled` is true; set it to false, or use \
         `guru run` without shards"
    );
    Ok(())
}

/// Plans the stage or group `stage_name`, omitting stages that are up to date. Planning the same
/// build again gives the same plan, and keeps its finished shards.
pub fn plan_shards(
    lake: &Lake,
    config: &Config,
    stage_name: &str,
    shard_count: NonZeroUsize,
) -> Result<Vec<PlanSummary>> {
    check_settings(config)?;
    let mut summaries = Vec::new();
    for (name, job) in select_jobs(config, stage_name)? {
        let stage = prepare_stage(lake, config, &name)?;
        if stage.is_up_to_date() {
            tracing::info!(stage = name, "up to date");
            continue;
        }
        let request = PlanRequest {
            job: &job,
            expected_record: stage.expected_record(),
            inputs: stage.input_tables(),
            shard_count,
        };
        let plan = request.load_or_create_plan(lake, StageProgress::default())?;
        summaries.push(plan.summarize(lake)?);
    }
    Ok(summaries)
}

/// Merges the shards of `plan` into a checkpoint of its stage, which the next run audits and
/// publishes. Returns `false` if the stage was already up to date.
pub fn commit_plan(lake: &Lake, config: &Config, plan: &ShardPlan) -> Result<bool> {
    let stage = prepare_stage(lake, config, plan.stage_name())?;
    ensure!(
        plan.matches_record(stage.expected_record())?,
        "the stage's inputs or settings have changed since {}; run `guru shards plan` again",
        plan.name
    );
    if stage.is_up_to_date() {
        return Ok(false);
    }
    let build = plan.merge_shards(lake, StageProgress::default())?;
    stage.save_checkpoint(build.outputs, build.notes, build.seconds)?;
    Ok(true)
}

/// Returns the name and job of the stage `stage_name`, or of each stage in that group.
fn select_jobs(config: &Config, stage_name: &str) -> Result<Vec<(String, ShardJob)>> {
    let stages = stages::declare_stages(config, false)?.into_iter();
    let mut jobs = Vec::from_iter(stages.filter_map(|stage| Some((stage.name, stage.shard_job?))));
    let valid_names: Vec<_> = jobs.iter().map(|(name, _)| name.clone()).collect();
    jobs.retain(|(name, _)| name == stage_name || name.split('_').next() == Some(stage_name));
    ensure!(
        !jobs.is_empty(),
        "stage `{stage_name}` cannot be sharded; expected graph, families or one of {}",
        valid_names.join(", ")
    );
    Ok(jobs)
}

fn prepare_stage<'a>(lake: &'a Lake, config: &'a Config, name: &str) -> Result<PreparedStage<'a>> {
    PreparedStage::resolve(lake, stages::declare_stages(config, false)?, name)
}
