//! `guru plan`: shows what a run would build.

use anyhow::{Result, bail};
use clap::Args;
use guru_pipeline::{Plan, PlannedAction, PlannedStage, RunOptions};

use super::{GlobalArgs, PipelineArgs, args::StageArgs};
use crate::{
    output::{outln, print_json, print_table, sanitize_for_terminal},
    progress,
};

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    #[command(flatten)]
    stage_args: StageArgs,
}

impl PlanArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let config = self.pipeline_args.load_config()?;
        let options = RunOptions {
            selection: self.stage_args.into(),
            progress: progress::create_reporter(),
            ..RunOptions::default()
        };
        let plan = guru_pipeline::plan(&config, &options)?;
        if global_args.json {
            print_json(&plan)?;
        } else {
            print_plan(&plan)?;
        }

        for stage in &plan.stages {
            if let Some(estimate) = &stage.estimate
                && let Some(reason) = &estimate.rejection_reason
            {
                bail!("{} would not be started: {reason}", stage.name);
            }
        }
        Ok(())
    }
}

fn print_plan(plan: &Plan) -> Result<()> {
    let header = ["stage", "action", "last seconds", "reason"];
    print_table(&header, plan.stages.iter().map(format_stage_row))?;

    if let Some(snapshot_number) = plan.snapshot
        && !plan.changed_settings.is_empty()
    {
        let changes = sanitize_for_terminal(&plan.changed_settings.join("\n  "));
        outln!("\nSettings changed since snapshot {snapshot_number}:\n  {changes}")?;
    }
    for stage in &plan.stages {
        if let Some(estimate) = &stage.estimate {
            outln!("\n{}: {}", stage.name, sanitize_for_terminal(&estimate.summary))?;
        }
    }
    Ok(())
}

fn format_stage_row(stage: &PlannedStage) -> Vec<String> {
    let action = match stage.action {
        PlannedAction::Build => "build",
        PlannedAction::Maybe => "maybe",
        PlannedAction::Reuse => "reuse",
        PlannedAction::Skip => "skip",
    };
    let seconds = stage.last_seconds.map_or_default(|seconds| format!("{seconds:.2}"));
    vec![stage.name.clone(), action.into(), seconds, stage.stale_reasons.join("; ")]
}
