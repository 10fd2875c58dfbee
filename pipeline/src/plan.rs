//! Dry runs: which stages a run would build, for what reasons and at what cost.

use anyhow::{Context, Result};
use guru_lake::{Lake, Location, Reader};
use serde::Serialize;

use crate::{
    Config, Estimate, RunOptions, StageSelection, diff_settings,
    scheduler::{RunState, Stage, StageExecutor, include_ancestors, sort_topologically},
    stages,
};

/// What a run would do.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// The snapshot that the run would start from.
    pub snapshot: Option<u64>,
    /// Describes each setting that differs from that snapshot's.
    #[serde(rename = "settings")]
    pub changed_settings: Vec<String>,
    /// The stages, in topological order.
    pub stages: Vec<PlannedStage>,
}

/// What a run would do with one stage.
#[derive(Debug, Serialize)]
pub struct PlannedStage {
    /// The stage's name.
    pub name: String,
    /// Whether it would be built.
    pub action: PlannedAction,
    /// The reasons why it is, or may become, out of date.
    #[serde(rename = "why")]
    pub stale_reasons: Vec<String>,
    /// The duration of its last build.
    pub last_seconds: Option<f64>,
    /// The cost of building it, if it may be built and has an estimator.
    pub estimate: Option<Estimate>,
}

/// Whether a run would build a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PlannedAction {
    /// It is out of date.
    Build,
    /// It is built if upstream stages change its inputs.
    Maybe,
    /// It is up to date.
    Reuse,
    /// It is not selected.
    Skip,
}

impl PlannedAction {
    fn may_build(self) -> bool {
        matches!(self, Self::Build | Self::Maybe)
    }
}

/// Reports what [`run`](crate::run()) would do with the same arguments. It does not write to the lake.
pub fn plan(config: &Config, options: &RunOptions) -> Result<Plan> {
    let config = options.override_config(config);
    let existing_lake = match Lake::open(config.lake_location()?) {
        Ok(lake) => Some(lake),
        Err(guru_lake::Error::NoSnapshot(_)) => None,
        Err(error) => return Err(error.into()),
    };
    if let Some(lake) = &existing_lake {
        lake.check_owner(&config.name)?;
    }
    let stages = sort_topologically(stages::declare_stages(&config, options.rebuild)?);
    let selection_mask = options.selection.to_mask(&stages)?;

    let temp_directory = tempfile::tempdir().context("cannot create a temporary directory")?;
    let empty_lake = Lake::create(Location::Local(temp_directory.path().join("empty")))?;
    let scratch_lake = Lake::create(Location::Local(temp_directory.path().join("scratch")))?;
    let mut planner = Planner {
        stages: &stages,
        options,
        scratch_lake: &scratch_lake,
        state: RunState::load(existing_lake.as_ref().unwrap_or(&empty_lake))?,
        planned_stages: Vec::new(),
        pending_tables: Vec::new(),
    };
    for (stage, is_selected) in stages.iter().zip(selection_mask) {
        planner.plan_stage(stage, is_selected)?;
    }

    // A manifest's settings are redacted, so these must be too before they are compared.
    let mut settings = serde_json::to_value(&config)?;
    guru_schema::redact::redact_settings(&mut settings);
    let parent = planner.state.parent.as_ref();
    Ok(Plan {
        snapshot: planner.state.parent_snapshot(),
        changed_settings: parent
            .map_or_default(|parent| diff_settings(&parent.settings, &settings)),
        stages: planner.planned_stages,
    })
}

struct Planner<'a> {
    stages: &'a [Stage<'a>],
    options: &'a RunOptions,
    /// A temporary lake in which the inputs of an estimator can be built.
    scratch_lake: &'a Lake,
    /// The cached records of the stages planned so far.
    state: RunState<'a>,
    planned_stages: Vec<PlannedStage>,
    /// The outputs of the stages that may be built, whose content is therefore unknown.
    pending_tables: Vec<&'static str>,
}

impl Planner<'_> {
    /// Appends the plan of `stage`. Stages must be passed in topological order.
    fn plan_stage(&mut self, stage: &Stage, is_selected: bool) -> Result<()> {
        let cache_status = self.state.load_cache_status(stage)?;
        let mut stale_reasons = if self.options.selection.force {
            vec!["--force".into()]
        } else {
            cache_status.list_stale_reasons(&self.pending_tables)
        };
        let pending_dependencies = self.list_pending_dependencies(stage);
        let mut action = if !is_selected {
            PlannedAction::Skip
        } else if !stale_reasons.is_empty() {
            PlannedAction::Build
        } else if !pending_dependencies.is_empty() {
            stale_reasons
                .push(format!("if its input from {} changes", pending_dependencies.join(", ")));
            PlannedAction::Maybe
        } else {
            PlannedAction::Reuse
        };

        let may_execute = is_selected && (stage.is_volatile || action != PlannedAction::Reuse);
        let estimate = if may_execute { self.estimate_stage(stage)? } else { None };
        if let Some(estimate) = &estimate {
            if stage.is_volatile && estimate.has_pending_work {
                action = PlannedAction::Build;
                stale_reasons.push("pages are due".into());
            } else if action == PlannedAction::Reuse && estimate.may_change {
                action = PlannedAction::Maybe;
                stale_reasons.push(
                    "if local pages or the archive have changed, or pages have expired".into(),
                );
            }
        }

        if action.may_build() {
            self.pending_tables.extend(&stage.outputs);
        }
        let last_record = cache_status.find_consistent_record().or(cache_status.newest_record());
        self.state.records.extend(last_record.cloned());
        self.planned_stages.push(PlannedStage {
            name: stage.name.clone(),
            action,
            stale_reasons,
            last_seconds: last_record.map(|record| record.seconds),
            estimate,
        });
        Ok(())
    }

    /// Lists the names of the direct dependencies of `stage` that may be built.
    fn list_pending_dependencies(&self, stage: &Stage) -> Vec<&str> {
        let mut names = Vec::new();
        for (upstream, planned_stage) in self.stages.iter().zip(&self.planned_stages) {
            if planned_stage.action.may_build() && stage.depends_on(upstream) {
                names.push(upstream.name.as_str());
            }
        }
        names
    }

    /// Returns `None` if `stage` has no estimator, or the estimator's tables are unavailable.
    fn estimate_stage(&self, stage: &Stage) -> Result<Option<Estimate>> {
        let Some(estimator) = &stage.estimator else { return Ok(None) };
        let mut tables = self.state.open_tables()?;
        if estimator.reads_any(&self.pending_tables)
            && let Some(scratch_tables) = self.build_in_scratch_lake(&estimator.tables)?
        {
            tables = scratch_tables;
        }
        estimator.compute_estimate(self.state.lake, &tables)
    }

    /// Builds `tables` in `scratch_lake`. Returns `None` if that requires a volatile stage, unless
    /// that stage has never been built and only adds rows to one of its inputs.
    fn build_in_scratch_lake(&self, tables: &[&str]) -> Result<Option<Reader>> {
        let mut mask = Vec::new();
        for stage in self.stages {
            mask.push(stage.outputs.iter().any(|table| tables.contains(table)));
        }
        include_ancestors(self.stages, &mut mask);
        let mut required_stages: Vec<&Stage> =
            (0..mask.len()).filter(|&index| mask[index]).map(|index| &self.stages[index]).collect();
        required_stages.retain(|stage| {
            !stage.input_tables().any(|table| stage.outputs.contains(&table))
                || self.state.records.iter().any(|record| record.name == stage.name)
        });
        if required_stages.iter().any(|stage| stage.is_volatile) {
            return Ok(None);
        }

        let options = RunOptions { selection: StageSelection::default(), ..self.options.clone() };
        let mut state = RunState::load(self.scratch_lake)?;
        for stage in required_stages {
            let _span = tracing::info_span!("trial").entered();
            let cache_status = state.load_cache_status(stage)?;
            let result = StageExecutor::new(&state, stage, cache_status, &options)?
                .execute()
                .with_context(|| format!("{} would fail", stage.name))?;
            state.records.extend(result.record);
        }
        Ok(Some(state.open_tables()?))
    }
}
