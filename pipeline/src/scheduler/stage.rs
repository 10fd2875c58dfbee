//! The declaration of a stage: its inputs, outputs, settings and build function.

use anyhow::{Result, bail};
use guru_lake::{Lake, Reader};
use guru_schema::{ItemId, ItemKeyed, Row, Table, tables::BASIS};
use serde::Serialize;

use super::{Estimate, StageContext, estimate::Estimator, inputs::InputSource};
use crate::{CODE_FINGERPRINT, shards::ShardJob};

type BuildFn<'a> = Box<dyn Fn(&mut StageContext) -> Result<()> + Sync + 'a>;

/// Takes the stage's context and the base snapshot, and lists the item of each row that differs.
type DiffFn = Box<dyn Fn(&StageContext, &Reader) -> Result<Vec<ItemId>> + Sync>;

/// The items that an incremental build must recompute when an input table changes.
pub(super) enum InputScope {
    /// The items whose rows changed.
    PerItem(DiffFn),
    /// All items.
    Global,
    /// None. The stage is still executed.
    Untracked,
}

pub(super) struct TableInput {
    pub name: &'static str,
    pub scope: InputScope,
}

/// How much of its previous outputs a stage can reuse when it is executed.
#[derive(Clone, Copy)]
pub(super) enum BuildStrategy {
    /// Nothing.
    Full,
    /// The files whose rows are unchanged.
    ReuseFiles,
    /// The outputs of its newest build, published or not, from which it derives what has changed.
    UpdateLastBuild,
    /// Its statistics and the rows of unchanged items, if the `basis` table allows it.
    Incremental,
}

/// One step of a pipeline. It is rebuilt when its code, settings or inputs change.
pub struct Stage<'a> {
    pub name: String,
    pub outputs: Vec<&'static str>,
    /// See [`Self::volatile`].
    pub is_volatile: bool,
    pub estimator: Option<Estimator<'a>>,
    /// See [`Self::sharded`].
    pub shard_job: Option<ShardJob>,
    pub(super) code_fingerprint: &'static str,
    pub(super) settings: serde_json::Value,
    pub(super) inputs: Vec<TableInput>,
    pub(super) input_files: Vec<InputSource>,
    /// The subset of `outputs` declared with [`Self::state_output`].
    pub(super) state_outputs: Vec<&'static str>,
    pub(super) strategy: BuildStrategy,
    pub(super) build_fn: BuildFn<'a>,
}

impl<'a> Stage<'a> {
    /// Creates a stage with no inputs or outputs. `build_fn` can read only declared inputs, and must
    /// write every declared output.
    pub fn new(
        name: impl Into<String>,
        build_fn: impl Fn(&mut StageContext) -> Result<()> + Sync + 'a,
    ) -> Self {
        Self {
            name: name.into(),
            outputs: Vec::new(),
            is_volatile: false,
            estimator: None,
            shard_job: None,
            code_fingerprint: CODE_FINGERPRINT,
            settings: serde_json::Value::Null,
            inputs: Vec::new(),
            input_files: Vec::new(),
            state_outputs: Vec::new(),
            strategy: BuildStrategy::Full,
            build_fn: Box::new(build_fn),
        }
    }

    /// Declares an input table. In an [incremental](Self::incremental) stage, a change to it marks
    /// no item as changed.
    pub fn input<R: Row>(self, table: Table<R>) -> Self {
        self.add_input(table.name(), InputScope::Untracked)
    }

    /// Calls [`Self::input`] for each of `table_names`.
    pub fn inputs(mut self, table_names: impl IntoIterator<Item = &'static str>) -> Self {
        for name in table_names {
            self = self.add_input(name, InputScope::Untracked);
        }
        self
    }

    /// Declares an input of an [incremental](Self::incremental) stage in which a changed row marks
    /// its item as changed. If `table` is a projection, only its columns are compared.
    pub fn per_item_input<R: ItemKeyed + Clone + 'static>(self, table: Table<R>) -> Self {
        let diff_fn: DiffFn = Box::new(move |context, base| {
            let changes = context.change_cache.read_changes(&context.inputs, base, table)?;
            let mut items: Vec<_> = changes.map(|change| change.into_row().item()).collect();
            items.dedup();
            Ok(items)
        });
        self.add_input(table.name(), InputScope::PerItem(diff_fn))
    }

    /// Declares an input of an [incremental](Self::incremental) stage in which any change marks all
    /// items as changed.
    pub fn global_input<R: Row>(self, table: Table<R>) -> Self {
        self.add_input(table.name(), InputScope::Global)
    }

    fn add_input(mut self, name: &'static str, scope: InputScope) -> Self {
        self.inputs.push(TableInput { name, scope });
        self
    }

    /// Declares inputs, which the stage reads with [`StageContext::fetch_input`], or local paths.
    pub fn input_files(mut self, sources: impl IntoIterator<Item: Into<InputSource>>) -> Self {
        self.input_files.extend(sources.into_iter().map(Into::into));
        self
    }

    /// Declares an output table. Several stages may each write a part of one table.
    pub fn output<R: Row>(mut self, table: Table<R>) -> Self {
        self.outputs.push(table.name());
        self
    }

    /// Declares an output that only later incremental builds read. [`StageContext::write`] discards
    /// its rows unless incremental builds are enabled.
    pub fn state_output<R: Row>(mut self, table: Table<R>) -> Self {
        self.state_outputs.push(table.name());
        self.output(table)
    }

    /// Declares the settings that the outputs depend on.
    pub fn settings(mut self, settings: impl Serialize) -> Self {
        self.settings = serde_json::to_value(settings).expect("settings serialize to JSON");
        self
    }

    /// Declares that the stage updates its previous outputs when the `basis` table selects an
    /// incremental build.
    pub fn incremental(mut self) -> Self {
        self.strategy = BuildStrategy::Incremental;
        self.input(BASIS)
    }

    /// If `is_enabled`, gives a stage upstream of `basis` access to its previous outputs, provided
    /// that its code and settings are unchanged. Keeping unchanged files lets downstream stages diff
    /// the table without reading them.
    pub fn reuse_files(mut self, is_enabled: bool) -> Self {
        if is_enabled {
            self.strategy = BuildStrategy::ReuseFiles;
        }
        self
    }

    /// Gives the stage the outputs of its newest build, published or not, if that had the same code
    /// and settings. They must include the state from which it finds the inputs that have changed.
    pub fn update_last_build(mut self) -> Self {
        self.strategy = BuildStrategy::UpdateLastBuild;
        self
    }

    /// Declares that the outputs depend on undeclared state, such as the time. The stage is executed
    /// in every run, and calls [`StageContext::reuse_last_build`] if it has no work.
    pub fn volatile(mut self) -> Self {
        self.is_volatile = true;
        self
    }

    /// Declares that a full build can be divided among processes. `job` is a
    /// [`ShardedStage`](crate::shards::ShardedStage).
    pub fn sharded(mut self, job: impl Into<ShardJob>) -> Self {
        self.shard_job = Some(job.into());
        self
    }

    /// Declares how to estimate the stage's cost from upstream `tables`, which need not be inputs.
    /// Plans show the estimate. If it has a `rejection_reason`, a run that must build the stage
    /// fails as soon as `tables` are built.
    pub fn estimator(
        mut self,
        tables: impl IntoIterator<Item = &'static str>,
        estimate_fn: impl Fn(&Lake, &Reader) -> Result<Estimate> + Sync + 'a,
    ) -> Self {
        let tables = tables.into_iter().collect();
        self.estimator = Some(Estimator { tables, estimate_fn: Box::new(estimate_fn) });
        self
    }

    /// The names of the input tables.
    pub fn input_tables(&self) -> impl Iterator<Item = &'static str> {
        self.inputs.iter().map(|input| input.name)
    }

    /// The paths and URLs of the input files.
    pub fn list_input_locations(&self) -> impl Iterator<Item = String> {
        self.input_files.iter().flat_map(InputSource::list_locations)
    }

    /// Whether this stage reads a table that `other` writes. A stage that writes one of its own
    /// inputs reads only the other stages' parts of that table.
    pub fn depends_on(&self, other: &Stage) -> bool {
        self.name != other.name && self.input_tables().any(|table| other.outputs.contains(&table))
    }

    /// Fails if the estimate from `tables` has a `rejection_reason`. Volatile stages are exempt.
    pub(super) fn check_memory_limit(&self, lake: &Lake, tables: &Reader) -> Result<()> {
        if !self.is_volatile
            && let Some(estimator) = &self.estimator
            && let Some(estimate) = estimator.compute_estimate(lake, tables)?
            && let Some(reason) = estimate.rejection_reason
        {
            bail!("{} was not started: {reason}", self.name);
        }
        Ok(())
    }
}
