//! `guru shards`: computes a stage on several machines.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Subcommand;
use guru_pipeline::shards::{self, PlanSummary, ShardPlan};
use serde_json::json;

use super::{GlobalArgs, LakeArgs, PipelineArgs};
use crate::output::{outln, print_json, print_table};

#[derive(Subcommand)]
pub enum ShardCommand {
    /// Partition a stage into shards, and list those that are not yet computed
    Plan {
        /// A stage such as graph_text or similar, or the group graph or families
        stage: String,
        #[command(flatten)]
        pipeline_args: PipelineArgs,
        /// Number of shards
        #[arg(short = 'n', long, value_name = "N")]
        count: NonZeroUsize,
    },
    /// Compute one shard. Needs only the lake, and is safe to retry or kill
    Compute {
        /// Plan name, as printed by `guru shards plan`
        plan: String,
        /// Zero-based shard index
        shard: usize,
        #[command(flatten)]
        lake_args: LakeArgs,
    },
    /// Merge a plan's shards into a checkpoint, which the next `guru run` publishes
    Commit {
        /// Plan name, as printed by `guru shards plan`
        plan: String,
        #[command(flatten)]
        pipeline_args: PipelineArgs,
    },
}

impl ShardCommand {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        match self {
            Self::Plan { stage, pipeline_args, count } => {
                let config = pipeline_args.load_config()?;
                let summaries =
                    shards::plan_shards(&config.create_lake()?, &config, &stage, count)?;
                if global_args.json {
                    Ok(print_json(&summaries)?)
                } else if summaries.is_empty() {
                    Ok(outln!("Nothing to do: {stage} is up to date.")?)
                } else {
                    print_plans(summaries.iter())
                }
            }
            Self::Compute { plan, shard, lake_args } => {
                let lake = lake_args.open_lake()?;
                let was_built = ShardPlan::load(&lake, &plan)?.compute_shard(&lake, shard)?;
                print_status(&format!("Shard {shard} of {plan}"), was_built, global_args)
            }
            Self::Commit { plan, pipeline_args } => {
                let config = pipeline_args.load_config()?;
                let lake = config.open_lake()?;
                let was_built =
                    shards::commit_plan(&lake, &config, &ShardPlan::load(&lake, &plan)?)?;
                print_status(&plan, was_built, global_args)
            }
        }
    }
}

pub(super) fn print_plans<'a>(summaries: impl Iterator<Item = &'a PlanSummary>) -> Result<()> {
    let rows = summaries.map(|summary| {
        vec![
            summary.plan_name.clone(),
            summary.shard_count.to_string(),
            summary.missing_shards.len().to_string(),
        ]
    });
    Ok(print_table(&["plan", "shards", "missing"], rows)?)
}

fn print_status(description: &str, was_built: bool, global_args: &GlobalArgs) -> Result<()> {
    if global_args.json {
        let status = if was_built { "built" } else { "reused" };
        print_json(&json!({ "status": status }))?;
    } else if was_built {
        outln!("{description} is done.")?;
    } else {
        outln!("{description} was done already.")?;
    }
    Ok(())
}
