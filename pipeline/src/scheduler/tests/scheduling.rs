//! Execution order, stage selection, failures and cancellation.

use anyhow::bail;

use super::*;
use crate::{Cancelled, Estimate};

#[test]
fn stages_run_in_dependency_order_regardless_of_declaration_order() {
    let mut stages = create_chain(1.0);
    stages.reverse();
    let lake = TestLake::new();
    let run = lake.run(stages);
    assert_eq!(run.list_built_stages(), ["source", "copy_first", "copy_second"]);
    run.assert_rows(TABLE_C, &[(1, 1.0)]);
}

#[test]
fn stage_reads_the_parts_of_all_writers_of_a_table() {
    let lake = TestLake::new();
    let run = lake.run(vec![
        create_copy("copy", TABLE_A, TABLE_B),
        create_source("left", TABLE_A, &[(1, 1.0)]),
        create_source("right", TABLE_A, &[(2, 2.0)]),
    ]);
    run.assert_rows(TABLE_B, &[(1, 1.0), (2, 2.0)]);
}

#[test]
#[should_panic(expected = "dependency cycle")]
fn dependency_cycle_panics() {
    sort_topologically(vec![
        create_copy("forward", TABLE_A, TABLE_B),
        create_copy("backward", TABLE_B, TABLE_A),
    ]);
}

#[test]
fn selection_matches_stages_groups_and_ranges() {
    let compute_mask = |only: Option<&str>, from: Option<&str>, to: Option<&str>| {
        let selection = StageSelection {
            only: only.map(String::from),
            from: from.map(String::from),
            to: to.map(String::from),
            force: false,
        };
        selection.to_mask(&create_chain(1.0)).ok()
    };
    assert_eq!(compute_mask(Some("copy_first"), None, None), Some(vec![false, true, false]));
    assert_eq!(compute_mask(Some("copy"), None, None), Some(vec![false, true, true]));
    assert_eq!(compute_mask(None, Some("copy_first"), None), Some(vec![false, true, true]));
    assert_eq!(compute_mask(None, None, Some("copy_first")), Some(vec![true, true, false]));
    assert_eq!(compute_mask(None, Some("copy_second"), Some("source")), None);
    assert_eq!(compute_mask(Some("unknown"), None, None), None);
}

#[test]
fn unselected_stage_with_a_changed_input_is_skipped() {
    let lake = TestLake::new();
    lake.run_and_publish(create_chain(1.0));
    let options =
        create_options(StageSelection { only: Some("source".into()), ..Default::default() });
    let run = lake.try_run(create_chain(2.0), &options).unwrap();
    assert_eq!(run.list_built_stages(), ["source"]);
    assert_eq!(run.list_stages(StageStatus::Skipped), ["copy_first"]);
}

#[test]
fn selected_stage_with_an_unbuilt_dependency_fails() {
    let options =
        create_options(StageSelection { only: Some("copy_first".into()), ..Default::default() });
    let error = TestLake::new().expect_error(create_chain(1.0), &options);
    assert!(error.to_string().contains("depends on source, which has never been built"), "{error}");
}

#[test]
fn failure_names_the_stage_and_keeps_upstream_checkpoints() {
    let lake = TestLake::new();
    let mut stages = create_chain(1.0);
    stages[1].build_fn = Box::new(|_| bail!("disk full"));
    let error = lake.expect_error(stages, &RunOptions::default());
    assert_eq!(format!("{error:#}"), "copy_first failed, so nothing was published: disk full");
    assert_eq!(lake.run(create_chain(1.0)).list_built_stages(), ["copy_first", "copy_second"]);
}

#[test]
fn panic_in_a_stage_becomes_an_error() {
    let mut stages = create_chain(1.0);
    stages[1].build_fn = Box::new(|_| panic!("injected panic"));
    let error = TestLake::new().expect_error(stages, &RunOptions::default());
    assert!(format!("{error:#}").contains("internal error"), "{error:#}");
}

#[test]
fn stage_cannot_read_an_undeclared_input_or_omit_an_output() {
    let mut stages = create_chain(1.0);
    stages[2].build_fn =
        Box::new(|context| context.write(TABLE_C, context.inputs.read(TABLE_A)?, Overwrite));
    let error = TestLake::new().expect_error(stages, &RunOptions::default());
    assert!(format!("{error:#}").contains(TABLE_A.name()), "{error:#}");

    let stages = vec![create_source("source", TABLE_A, &[]).output(TABLE_B)];
    let error = TestLake::new().expect_error(stages, &RunOptions::default());
    assert!(format!("{error:#}").contains("declared outputs"), "{error:#}");
}

#[test]
fn cancellation_aborts_the_running_stage_without_a_checkpoint() {
    let lake = TestLake::new();
    let options = RunOptions::default();
    let mut stages: Vec<Stage> = create_chain(1.0);
    stages[1].build_fn = Box::new(|context| {
        options.cancellation.cancel();
        context.progress.report_steps(1)?;
        context.write(TABLE_B, Vec::new(), Overwrite)
    });
    let error = lake.expect_error(stages, &options);
    assert_eq!(format!("{error:#}"), Cancelled.to_string());
    assert_eq!(lake.run(create_chain(1.0)).list_built_stages(), ["copy_first", "copy_second"]);
}

#[test]
fn no_stage_starts_after_cancellation() {
    let lake = TestLake::new();
    let options = RunOptions::default();
    options.cancellation.cancel();
    assert!(lake.expect_error(create_chain(1.0), &options).is::<Cancelled>());
    assert_eq!(lake.run(create_chain(1.0)).list_built_stages().len(), 3);
}

#[test]
fn rejected_estimate_fails_the_run_before_intermediate_stages_start() {
    let lake = TestLake::new();
    let mut stages = create_chain(1.0);
    stages[2] = create_copy("copy_second", TABLE_B, TABLE_C).estimator([TABLE_A.name()], |_, _| {
        Ok(Estimate { rejection_reason: Some("too large".into()), ..Estimate::default() })
    });
    let error = lake.expect_error(stages, &RunOptions::default());
    assert_eq!(error.to_string(), "copy_second was not started: too large");
    assert_eq!(lake.run(create_chain(1.0)).list_built_stages(), ["copy_first", "copy_second"]);
}
