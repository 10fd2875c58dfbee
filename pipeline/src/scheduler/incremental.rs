//! Incremental builds: which items a stage must recompute, and which previous outputs it can read.
//!
//! The `basis` stage selects a full or an incremental build for the whole run. In an incremental
//! build, the scheduler diffs each per-item input against the parent snapshot and hands the stage
//! the changed items. A stage that reads with [`StageContext::read_changed_items`] and writes with
//! [`ReplaceChangedItems`](super::write_mode::ReplaceChangedItems) has one code path for both modes.

use anyhow::Result;
use guru_lake::Reader;
use guru_schema::{
    Change, ItemId, ItemIndex, ItemKeyed, Row, Table,
    tables::{BASIS, BuildMode, UNAVAILABLE},
};

use super::{
    Stage, StageContext,
    cache::StageCacheStatus,
    stage::{BuildStrategy, InputScope},
};

/// What one build of a stage can reuse. The default is a full build.
#[derive(Default)]
pub struct IncrementalState {
    /// Whether `basis` has a row, which means that later builds need this build's state tables.
    pub is_enabled: bool,
    /// The stage's outputs in the parent snapshot, if this build may read them.
    pub previous_outputs: Option<Reader>,
    /// All tables of the parent snapshot, if the inputs may be diffed against them.
    base_tables: Option<Reader>,
    /// The items to recompute. `None` means all.
    changed_items: Option<ItemIndex>,
}

impl IncrementalState {
    pub fn load(
        context: &StageContext,
        stage: &Stage,
        cache_status: &StageCacheStatus,
    ) -> Result<Self> {
        let basis = match stage.strategy {
            BuildStrategy::Incremental => context.inputs.read(BASIS)?.pop(),
            BuildStrategy::Full | BuildStrategy::ReuseFiles => None,
            BuildStrategy::UpdateLastBuild => {
                let record = cache_status.newest_record().filter(|record| {
                    !context.is_forced && cache_status.has_same_code_and_settings(record)
                });
                let previous_outputs =
                    record.map(|record| context.lake.reader(record.outputs.clone()));
                return Ok(Self { previous_outputs, ..Self::default() });
            }
        };
        let mut state = Self { is_enabled: basis.is_some(), ..Self::default() };
        let Some(parent_record) = &cache_status.parent_record else { return Ok(state) };

        let is_compatible =
            !context.is_forced && cache_status.has_same_code_and_settings(parent_record);
        let changed_inputs = cache_status.list_changed_inputs(parent_record);
        // Availability affects no statistic, so `basis` is not selected again when it changes.
        let is_availability_update = changed_inputs.iter().eq([&UNAVAILABLE.name()]);
        let is_incremental = basis
            .is_some_and(|basis| basis.mode == BuildMode::Incremental || is_availability_update);
        let reuses_files = matches!(stage.strategy, BuildStrategy::ReuseFiles) && is_compatible;
        // An incremental build keeps the previous statistics even if it must recompute all items.
        if is_incremental || reuses_files {
            state.previous_outputs = Some(context.lake.reader(parent_record.outputs.clone()));
        }

        let has_global_change = stage.inputs.iter().any(|input| {
            matches!(input.scope, InputScope::Global) && changed_inputs.contains(input.name)
        });
        if is_incremental
            && is_compatible
            && !has_global_change
            && let Some(base_tables) = &context.parent_tables
        {
            state.changed_items = find_changed_items(stage, context, base_tables)?;
            state.base_tables = Some(base_tables.clone());
        }
        Ok(state)
    }
}

/// Returns the items whose rows differ in a per-item input, or `None` if `stage` has no such input.
fn find_changed_items(
    stage: &Stage,
    context: &StageContext,
    base_tables: &Reader,
) -> Result<Option<ItemIndex>> {
    let mut items_by_input = Vec::new();
    for input in &stage.inputs {
        if let InputScope::PerItem(diff_fn) = &input.scope {
            items_by_input.push(diff_fn(context, base_tables)?);
        }
    }
    if items_by_input.is_empty() {
        return Ok(None);
    }
    Ok(Some(items_by_input.into_iter().flatten().collect()))
}

impl StageContext<'_> {
    /// The items to recompute, including removed ones. `None` means all items.
    pub fn changed_items(&self) -> Option<&ItemIndex> {
        self.incremental.changed_items.as_ref()
    }

    /// Adds `items` to [`Self::changed_items`].
    pub fn mark_changed(&mut self, items: Vec<ItemId>) {
        if let Some(changed_items) = &mut self.incremental.changed_items {
            *changed_items = changed_items.ids().iter().copied().chain(items).collect();
        }
    }

    /// Reads the rows of the input `table` that belong to [`Self::changed_items`].
    pub fn read_changed_items<R: ItemKeyed>(&self, table: Table<R>) -> Result<Vec<R>> {
        Ok(match self.changed_items() {
            Some(items) => self.inputs.lookup(table, "item_id", items.ids().iter().copied())?,
            None => self.inputs.read(table)?,
        })
    }

    /// Like [`Self::read_changed_items`], in unspecified order, which spares a large table a sort.
    pub fn read_changed_items_unordered<R: ItemKeyed>(&self, table: Table<R>) -> Result<Vec<R>> {
        match self.changed_items() {
            Some(_) => self.read_changed_items(table),
            None => Ok(self.inputs.read_unordered(table)?),
        }
    }

    /// Whether the build is incremental and not forced, and the stage's code, settings and global
    /// inputs match the parent snapshot.
    pub fn can_update_incrementally(&self) -> bool {
        self.incremental.base_tables.is_some()
    }

    /// Diffs the input `table` against the parent snapshot, if [`Self::can_update_incrementally`].
    pub fn diff_input<R: Row + Clone + PartialEq + 'static>(
        &self,
        table: Table<R>,
    ) -> Result<Option<impl Iterator<Item = Change<R>> + use<R>>> {
        let Some(base_tables) = &self.incremental.base_tables else { return Ok(None) };
        Ok(Some(self.change_cache.read_changes(&self.inputs, base_tables, table)?))
    }

    /// Whether [`Self::read_previous_output`] returns rows.
    pub fn has_previous_outputs(&self) -> bool {
        self.incremental.previous_outputs.is_some()
    }

    /// The outputs that this build updates. `None` in a full build.
    pub fn previous_outputs(&self) -> Option<&Reader> {
        self.incremental.previous_outputs.as_ref()
    }

    /// Reads the stage's part of `table` in the parent snapshot. Returns `None` in a full build.
    pub fn read_previous_output<R: Row>(&self, table: Table<R>) -> Result<Option<Vec<R>>> {
        let Some(outputs) = &self.incremental.previous_outputs else { return Ok(None) };
        Ok(Some(outputs.read(table)?))
    }
}
