//! Changed items and write modes in incremental builds.

use guru_schema::tables::{BASIS, Basis, BuildMode};
use serde_json::{Value, json};

use super::*;
use crate::scheduler::{
    StageContext,
    write_mode::{Append, KeepPrevious, ReplaceChangedItems, WriteMode},
};

const ORIGINAL_VALUES: &[(i32, f32)] = &[(1, 1.0), (2, 2.0), (3, 3.0)];
/// Item 1 is unchanged, 2 is updated, 3 is removed and 4 is added.
const UPDATED_VALUES: &[(i32, f32)] = &[(1, 1.0), (2, 20.0), (4, 4.0)];

/// A stage that writes a basis with `mode`. `None` means that incremental builds are disabled.
fn create_basis(mode: Option<BuildMode>) -> Stage<'static> {
    let rows = Vec::from_iter(mode.map(|mode| Basis {
        mode,
        base_snapshot: None,
        statistics_snapshot: 1,
        added: 0,
        withdrawn: 0,
        changed_ratings: 0,
        changed_records: 0,
        drift: 0.0,
        counted_items: Vec::new(),
        counted_ratings: 0,
        counted_records: 0,
        method: String::new(),
    }));
    Stage::new("basis", move |context| context.write(BASIS, rows.clone(), Overwrite))
        .output(BASIS)
        .settings(mode)
}

/// Copies the changed items from `TABLE_A` to `TABLE_C`, and records them in the stage's notes.
fn copy_changed_items(context: &mut StageContext) -> Result<()> {
    context.notes = json!(context.changed_items().map(|items| items.ids()));
    context.write(TABLE_C, context.read_changed_items(TABLE_A)?, ReplaceChangedItems)
}

fn create_stages(mode: BuildMode, values: &[(i32, f32)], global_value: f32) -> Vec<Stage<'static>> {
    vec![
        create_basis(Some(mode)),
        create_source("per_item", TABLE_A, values),
        create_source("global", TABLE_B, &[(1, global_value)]),
        Stage::new("copy", copy_changed_items)
            .incremental()
            .per_item_input(TABLE_A)
            .global_input(TABLE_B)
            .output(TABLE_C),
    ]
}

/// Runs `stages` after a full build of `ORIGINAL_VALUES`, checks the output, and returns the changed
/// items that the last stage was given. `null` means all items.
fn run_update(stages: Vec<Stage>, options: &RunOptions) -> Value {
    let lake = TestLake::new();
    lake.run_and_publish(create_stages(BuildMode::Full, ORIGINAL_VALUES, 0.0));
    let run = lake.try_run(stages, options).unwrap();
    run.assert_rows(TABLE_C, UPDATED_VALUES);
    run.manifest.stages[3].notes.clone()
}

#[test]
fn stage_is_given_the_updated_removed_and_added_items() {
    let stages = create_stages(BuildMode::Incremental, UPDATED_VALUES, 0.0);
    assert_eq!(run_update(stages, &RunOptions::default()), json!([2, 3, 4]));
}

#[test]
fn changed_global_input_marks_all_items_as_changed() {
    let stages = create_stages(BuildMode::Incremental, UPDATED_VALUES, 1.0);
    assert_eq!(run_update(stages, &RunOptions::default()), Value::Null);
}

#[test]
fn full_basis_marks_all_items_as_changed() {
    let stages = create_stages(BuildMode::Full, UPDATED_VALUES, 0.0);
    assert_eq!(run_update(stages, &RunOptions::default()), Value::Null);
}

#[test]
fn changed_settings_mark_all_items_as_changed() {
    let mut stages = create_stages(BuildMode::Incremental, UPDATED_VALUES, 0.0);
    stages[3].settings = json!("changed");
    assert_eq!(run_update(stages, &RunOptions::default()), Value::Null);
}

#[test]
fn force_marks_all_items_as_changed() {
    let stages = create_stages(BuildMode::Incremental, UPDATED_VALUES, 0.0);
    let options = create_options(StageSelection { force: true, ..Default::default() });
    assert_eq!(run_update(stages, &options), Value::Null);
}

/// Creates a pipeline that writes one row for `item_id` to a state table.
fn create_state_writer<M: WriteMode<Factors> + 'static>(
    build_mode: Option<BuildMode>,
    item_id: i32,
    create_write_mode: fn() -> M,
) -> Vec<Stage<'static>> {
    let stage = Stage::new("writer", move |context| {
        context.write(TABLE_A, create_rows(&[(item_id, 0.0)]), create_write_mode())
    });
    vec![create_basis(build_mode), stage.incremental().state_output(TABLE_A)]
}

#[test]
fn append_adds_rows_only_in_an_incremental_build() {
    let lake = TestLake::new();
    lake.run_and_publish(create_state_writer(Some(BuildMode::Full), 1, || Append));
    let run = lake.run_and_publish(create_state_writer(Some(BuildMode::Incremental), 2, || Append));
    run.assert_rows(TABLE_A, &[(1, 0.0), (2, 0.0)]);
    let run = lake.run(create_state_writer(Some(BuildMode::Full), 3, || Append));
    run.assert_rows(TABLE_A, &[(3, 0.0)]);
}

#[test]
fn keep_previous_ignores_new_rows_in_an_incremental_build() {
    let lake = TestLake::new();
    lake.run_and_publish(create_state_writer(Some(BuildMode::Full), 1, || KeepPrevious));
    let run = lake.run(create_state_writer(Some(BuildMode::Incremental), 2, || KeepPrevious));
    assert_eq!(run.list_built_stages(), ["basis", "writer"]);
    run.assert_rows(TABLE_A, &[(1, 0.0)]);
}

#[test]
fn state_output_is_empty_if_incremental_builds_are_disabled() {
    TestLake::new().run(create_state_writer(None, 1, || Overwrite)).assert_rows(TABLE_A, &[]);
}
