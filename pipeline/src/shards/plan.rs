//! The plan of one stage, and the results of its shards.

use std::{fmt::Display, num::NonZeroUsize, time::Instant};

use anyhow::{Context, Result, ensure};
use guru_lake::{Lake, Location, StageRecord};
use guru_schema::Shard;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ShardJob, ShardOutputs};
use crate::{
    CODE_FINGERPRINT,
    progress::StageProgress,
    scheduler::{StageContext, Tables},
};

/// Everything that a worker needs to compute any shard of one stage.
#[derive(Serialize, Deserialize)]
pub struct ShardPlan {
    /// `<stage>-<hash>`, where the hash covers the code, settings, inputs and shard count.
    pub name: String,
    #[serde(rename = "count")]
    shard_count: NonZeroUsize,
    #[serde(rename = "code")]
    code_fingerprint: String,
    job: ShardJob,
    inputs: Tables,
    /// The result of [`ShardedStage::plan_shards`](super::ShardedStage::plan_shards).
    planning: StepResult,
}

/// What one step of a sharded build produced.
#[derive(Serialize, Deserialize)]
pub(crate) struct StepResult {
    pub outputs: Tables,
    pub notes: serde_json::Value,
    pub seconds: f64,
}

/// The completion marker of a shard.
#[derive(Serialize, Deserialize)]
struct ShardResult {
    /// Checked on reading, because a slow worker of a replaced plan may still write its result.
    #[serde(rename = "plan")]
    plan_name: String,
    step: StepResult,
}

/// What a driver needs to distribute a plan's shards.
#[derive(Debug, Serialize)]
pub struct PlanSummary {
    /// The stage's name.
    pub stage: String,
    /// The plan's name.
    #[serde(rename = "plan")]
    pub plan_name: String,
    /// An absolute location, which is valid from any working directory.
    pub lake: String,
    /// The number of shards.
    #[serde(rename = "count")]
    pub shard_count: NonZeroUsize,
    /// The indices of the shards that have no valid result.
    #[serde(rename = "missing")]
    pub missing_shards: Vec<usize>,
}

/// One build of a stage, to be divided into `shard_count` shards.
pub(crate) struct PlanRequest<'a> {
    pub job: &'a ShardJob,
    pub expected_record: &'a StageRecord,
    pub inputs: &'a Tables,
    pub shard_count: NonZeroUsize,
}

impl PlanRequest<'_> {
    /// Returns the stage's stored plan if it is for this build, and otherwise replaces it.
    pub fn load_or_create_plan(&self, lake: &Lake, progress: StageProgress) -> Result<ShardPlan> {
        let name = compute_plan_name(self.expected_record, self.shard_count)?;
        if let Some(plan) = ShardPlan::try_load(lake, &name)?
            && lake.contains_all_files(&plan.planning.outputs)?
        {
            return Ok(plan);
        }

        let mut context = StageContext::new(lake, self.inputs.clone());
        context.progress = progress;
        let plan = ShardPlan {
            name,
            shard_count: self.shard_count,
            code_fingerprint: CODE_FINGERPRINT.into(),
            job: self.job.clone(),
            inputs: self.inputs.clone(),
            planning: run_step(context, |context| self.job.as_stage().plan_shards(context))?,
        };
        lake.write_cache(&format_cache_key(&plan.name, "plan"), &plan)?;
        Ok(plan)
    }
}

impl ShardPlan {
    /// Loads the plan `name`. Fails if it was replaced, or created by a different build of guru.
    pub fn load(lake: &Lake, name: &str) -> Result<Self> {
        let plan = Self::try_load(lake, name)?.with_context(|| {
            format!(
                "{} has no plan `{name}`, or a later one has replaced it; run `guru shards plan`",
                lake.location()
            )
        })?;
        ensure!(
            plan.code_fingerprint == CODE_FINGERPRINT,
            "{name} was planned by another version of guru (code fingerprint {}, expected \
             {CODE_FINGERPRINT}); use the same binary on every machine",
            plan.code_fingerprint
        );
        Ok(plan)
    }

    fn try_load(lake: &Lake, name: &str) -> Result<Option<Self>> {
        let latest_plan = lake.read_cache::<Self>(&format_cache_key(name, "plan"))?;
        Ok(latest_plan.filter(|plan| plan.name == name))
    }

    pub(super) fn stage_name(&self) -> &str {
        parse_stage_name(&self.name)
    }

    /// Whether this plan has the code, settings and inputs of `expected_record`.
    pub(super) fn matches_record(&self, expected_record: &StageRecord) -> Result<bool> {
        Ok(compute_plan_name(expected_record, self.shard_count)? == self.name)
    }

    pub(crate) fn summarize(&self, lake: &Lake) -> Result<PlanSummary> {
        let mut location = lake.location().clone();
        if let Location::Local(directory) = &mut location {
            *directory = std::path::absolute(&directory)?;
        }
        Ok(PlanSummary {
            stage: self.stage_name().into(),
            plan_name: self.name.clone(),
            lake: location.to_string(),
            shard_count: self.shard_count,
            missing_shards: list_missing_indices(&self.load_results(lake)?),
        })
    }

    /// Computes the shard at `index`. Returns `false` if it already had a valid result.
    pub fn compute_shard(&self, lake: &Lake, index: usize) -> Result<bool> {
        let count = self.shard_count.get();
        ensure!(
            index < count,
            "shard index {index} is out of range; {} has shards 0 to {}",
            self.name,
            count - 1
        );
        if self.load_result(lake, index)?.is_some() {
            return Ok(false);
        }

        let step = run_step(self.create_context(lake)?, |context| {
            self.job.as_stage().build_shard(context, Shard { index, count })
        })?;
        let result = ShardResult { plan_name: self.name.clone(), step };
        lake.write_cache(&format_cache_key(&self.name, index), &result)?;
        Ok(true)
    }

    /// Returns the stage's outputs, with the total duration of all steps.
    pub(crate) fn merge_shards(&self, lake: &Lake, progress: StageProgress) -> Result<StepResult> {
        let results = self.load_results(lake)?;
        let missing_indices: Vec<_> =
            list_missing_indices(&results).iter().map(usize::to_string).collect();
        ensure!(
            missing_indices.is_empty(),
            "cannot commit while shards are missing; run `guru shards compute {} N` for N in {}",
            self.name,
            missing_indices.join(", ")
        );
        let shard_seconds: f64 = results.iter().flatten().map(|result| result.seconds).sum();
        let tables_by_shard = results.into_iter().flatten().map(|result| result.outputs).collect();
        let shards = ShardOutputs { lake, tables_by_shard };

        let mut context = self.create_context(lake)?;
        context.progress = progress;
        context.notes = self.planning.notes.clone();
        let mut result =
            run_step(context, |context| self.job.as_stage().merge_shards(context, &shards))?;
        result.seconds += self.planning.seconds + shard_seconds;
        Ok(result)
    }

    fn create_context<'a>(&self, lake: &'a Lake) -> Result<StageContext<'a>> {
        ensure!(
            lake.contains_all_files(&self.planning.outputs)?,
            "the files of plan {} have been deleted; run `guru shards plan` again",
            self.name
        );
        let mut inputs = self.inputs.clone();
        inputs.extend(self.planning.outputs.clone());
        Ok(StageContext::new(lake, inputs))
    }

    fn load_results(&self, lake: &Lake) -> Result<Vec<Option<StepResult>>> {
        let indices = (0..self.shard_count.get()).into_par_iter();
        indices.map(|index| self.load_result(lake, index)).collect()
    }

    /// Returns `None` unless the result belongs to this plan and all of its files exist.
    fn load_result(&self, lake: &Lake, index: usize) -> Result<Option<StepResult>> {
        if let Some(result) =
            lake.read_cache::<ShardResult>(&format_cache_key(&self.name, index))?
            && result.plan_name == self.name
            && lake.contains_all_files(&result.step.outputs)?
        {
            return Ok(Some(result.step));
        }
        Ok(None)
    }
}

fn run_step(
    mut context: StageContext,
    step: impl FnOnce(&mut StageContext) -> Result<()>,
) -> Result<StepResult> {
    let timer = Instant::now();
    step(&mut context)?;
    let notes = context.notes.take();
    let seconds = timer.elapsed().as_secs_f64();
    Ok(StepResult { outputs: context.into_outputs(), notes, seconds })
}

fn compute_plan_name(expected_record: &StageRecord, shard_count: NonZeroUsize) -> Result<String> {
    let hash = blake3::hash(&serde_json::to_vec(&(expected_record, shard_count))?);
    Ok(format!("{}-{}", expected_record.name, &hash.to_hex()[..16]))
}

fn parse_stage_name(plan_name: &str) -> &str {
    plan_name.split('-').next().unwrap_or_default()
}

/// The key omits the plan's hash, so a new plan of a stage overwrites the previous plan's entries.
fn format_cache_key(plan_name: &str, entry: impl Display) -> String {
    format!("shards/{}/{entry}", parse_stage_name(plan_name))
}

fn list_missing_indices(results: &[Option<StepResult>]) -> Vec<usize> {
    (0..results.len()).filter(|&index| results[index].is_none()).collect()
}
