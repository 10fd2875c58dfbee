//! The interface between the scheduler and a stage's build function.

use anyhow::Result;
use guru_lake::{Lake, Reader, StageRecord, TableFiles};
use guru_schema::{Row, Table};
use serde::Serialize;

use super::{
    Tables, change_cache::ChangeCache, incremental::IncrementalState, inputs::StageFiles,
    write_mode::WriteMode,
};
use crate::progress::StageProgress;

/// A stage's inputs and outputs during one build. `incremental.rs` adds the methods that
/// incremental stages use.
pub struct StageContext<'a> {
    /// The lake, for access to its archive and logs and for streaming writers.
    pub lake: &'a Lake,
    /// The declared input tables.
    pub inputs: Reader,
    /// All tables of the parent snapshot, if that snapshot has a record of this stage.
    pub parent_tables: Option<Reader>,
    pub progress: StageProgress,
    /// Whether code, settings and inputs match the last build. Only a volatile stage sees `true`.
    pub is_up_to_date: bool,
    /// Whether the run forbids reusing cached results.
    pub is_forced: bool,
    /// Metadata about this build, stored in the manifest.
    pub notes: serde_json::Value,
    /// The CPU time spent in [`Self::run_shard_work`].
    pub shardable_cpu_seconds: f64,
    /// Diffs tables against the parent snapshot, once per run.
    pub change_cache: ChangeCache,
    pub(super) incremental: IncrementalState,
    /// The up-to-date record if there is one, or else the record in the parent snapshot.
    pub(super) last_record: Option<&'a StageRecord>,
    /// The record in the parent snapshot if there is one, or else that of an unpublished build.
    pub(super) base_record: Option<&'a StageRecord>,
    pub(super) input_files: Option<&'a StageFiles>,
    pub(super) is_last_build_reused: bool,
    pub(super) state_outputs: &'a [&'static str],
    pub(super) outputs: Tables,
}

impl<'a> StageContext<'a> {
    /// Creates the context of a full build from `inputs`, with no previous build.
    pub fn new(lake: &'a Lake, inputs: Tables) -> Self {
        Self {
            lake,
            inputs: lake.reader(inputs),
            parent_tables: None,
            progress: StageProgress::default(),
            is_up_to_date: false,
            is_forced: false,
            notes: serde_json::Value::Null,
            shardable_cpu_seconds: 0.0,
            change_cache: ChangeCache::default(),
            incremental: IncrementalState::default(),
            last_record: None,
            base_record: None,
            input_files: None,
            is_last_build_reused: false,
            state_outputs: &[],
            outputs: Tables::new(),
        }
    }

    /// Writes the stage's part of `table`. `mode` defines how `rows` combine with the previous rows.
    pub fn write<R: Row>(
        &mut self,
        table: Table<R>,
        mut rows: Vec<R>,
        mode: impl WriteMode<R>,
    ) -> Result<()> {
        if self.state_outputs.contains(&table.name()) && !self.incremental.is_enabled {
            rows = Vec::new();
        }
        let files = mode.write_files(self, table, rows)?;
        self.set_output(table, files);
        Ok(())
    }

    /// Uses `files`, which the stage has streamed to the lake, as its part of `table`.
    pub fn set_output<R: Row>(&mut self, table: Table<R>, files: TableFiles) {
        self.outputs.insert(table.name().into(), files);
    }

    /// Returns the number of rows that the stage has written to `table`.
    pub fn count_output_rows<R: Row>(&self, table: Table<R>) -> u64 {
        self.outputs.get(table.name()).map_or(0, |files| files.row_count)
    }

    /// Opens the outputs of the stage's last build, if there was one.
    pub fn open_last_build(&self) -> Option<Reader> {
        self.last_record.map(|record| self.lake.reader(record.outputs.clone()))
    }

    /// Opens the stage's published outputs or, before there are any, those of its last build.
    pub fn open_base_build(&self) -> Option<Reader> {
        self.base_record.map(|record| self.lake.reader(record.outputs.clone()))
    }

    /// Uses the outputs of the last build instead of writing. The stage is reported as reused if
    /// `is_up_to_date` is set.
    pub fn reuse_last_build(&mut self) {
        self.outputs = self.last_record.map_or_default(|record| record.outputs.clone());
        self.is_last_build_reused = true;
    }

    /// Records the measured recall of an approximate neighbour search, for the manifest and the run
    /// report.
    pub fn record_search(&mut self, report: impl Serialize) {
        self.notes["search"] = serde_json::json!(report);
    }

    /// Keeps the search report of the build that this one updates.
    pub fn keep_search_report(&mut self) {
        if let Some(report) = self.base_record.and_then(|record| record.notes.get("search")) {
            self.record_search(report);
        }
    }

    /// Returns the tables written so far.
    pub fn into_outputs(self) -> Tables {
        self.outputs
    }
}
