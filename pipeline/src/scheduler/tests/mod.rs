//! Tests of the scheduler on toy stages and a temporary lake.

mod cache;
mod incremental;
mod scheduling;

use anyhow::Result;
use guru_lake::{CommitOutcome, Lake, Location, Manifest, Reader};
use guru_schema::{
    ItemId, Table,
    tables::{AUDIENCE_FACTORS, Factors, TASTE_FACTORS, TEXT_FACTORS},
};
use tempfile::TempDir;

use super::{RunState, Scheduler, Stage, sort_topologically, write_mode::Overwrite};
use crate::{RunOptions, StageReport, StageSelection, StageStatus};

// Three tables with the same row type. Their meaning in a real pipeline is irrelevant here.
const TABLE_A: Table<Factors> = TEXT_FACTORS;
const TABLE_B: Table<Factors> = AUDIENCE_FACTORS;
const TABLE_C: Table<Factors> = TASTE_FACTORS;

/// Creates a row from each pair of an item id and a value.
fn create_rows(values: &[(i32, f32)]) -> Vec<Factors> {
    values.iter().map(|&(id, value)| Factors { item_id: ItemId(id), vector: vec![value] }).collect()
}

/// A stage that writes `values` to `output`. They are also its settings.
fn create_source(name: &str, output: Table<Factors>, values: &[(i32, f32)]) -> Stage<'static> {
    let rows = create_rows(values);
    Stage::new(name, move |context| context.write(output, rows.clone(), Overwrite))
        .output(output)
        .settings(values)
}

/// A stage that copies `input` to `output`.
fn create_copy(name: &str, input: Table<Factors>, output: Table<Factors>) -> Stage<'static> {
    Stage::new(name, move |context| context.write(output, context.inputs.read(input)?, Overwrite))
        .input(input)
        .output(output)
}

/// Three stages, each of which depends on the previous one. The first writes `value`.
fn create_chain(value: f32) -> Vec<Stage<'static>> {
    vec![
        create_source("source", TABLE_A, &[(1, value)]),
        create_copy("copy_first", TABLE_A, TABLE_B),
        create_copy("copy_second", TABLE_B, TABLE_C),
    ]
}

fn create_options(selection: StageSelection) -> RunOptions {
    RunOptions { selection, ..RunOptions::default() }
}

struct TestLake {
    lake: Lake,
    directory: TempDir,
}

/// The result of scheduling some stages.
struct TestRun {
    reports: Vec<StageReport>,
    tables: Reader,
    /// The manifest that would publish the result.
    manifest: Manifest,
}

impl TestLake {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let lake = Lake::create(Location::Local(directory.path().join("lake"))).unwrap();
        Self { lake, directory }
    }

    /// Schedules `stages` without publishing.
    fn try_run(&self, stages: Vec<Stage>, options: &RunOptions) -> Result<TestRun> {
        let stages = sort_topologically(stages);
        let mask = options.selection.to_mask(&stages)?;
        let mut state = RunState::load(&self.lake)?;
        let mut reports = Vec::new();
        Scheduler::new(&stages, &mask, options).run_stages(&mut state, &mut reports)?;
        let manifest = Manifest {
            stages: state.records.clone(),
            tables: state.collect_tables()?,
            ..Manifest::from_parent(state.parent_snapshot())
        };
        Ok(TestRun { reports, tables: state.open_tables()?, manifest })
    }

    fn run(&self, stages: Vec<Stage>) -> TestRun {
        self.try_run(stages, &RunOptions::default()).unwrap()
    }

    fn run_and_publish(&self, stages: Vec<Stage>) -> TestRun {
        let run = self.run(stages);
        assert!(matches!(self.lake.publish(&run.manifest).unwrap(), CommitOutcome::Committed));
        run
    }

    fn expect_error(&self, stages: Vec<Stage>, options: &RunOptions) -> anyhow::Error {
        self.try_run(stages, options).err().expect("the run must fail")
    }
}

impl TestRun {
    fn list_stages(&self, status: StageStatus) -> Vec<&str> {
        let reports = self.reports.iter().filter(|report| report.status == status);
        reports.map(|report| report.name.as_str()).collect()
    }

    fn list_built_stages(&self) -> Vec<&str> {
        self.list_stages(StageStatus::Built)
    }

    #[track_caller]
    fn assert_rows(&self, table: Table<Factors>, expected: &[(i32, f32)]) {
        assert_eq!(self.tables.read(table).unwrap(), create_rows(expected));
    }
}
