//! Reuse and invalidation of cached stage results.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::*;

#[test]
fn published_stages_are_reused() {
    let lake = TestLake::new();
    let first_run = lake.run_and_publish(create_chain(1.0));
    let second_run = lake.run(create_chain(1.0));
    assert_eq!(second_run.list_stages(StageStatus::Reused).len(), 3);
    assert_eq!(second_run.manifest.stages, first_run.manifest.stages);
}

#[test]
fn changed_setting_invalidates_the_stage_and_its_dependents() {
    let lake = TestLake::new();
    lake.run_and_publish(create_chain(1.0));
    let run = lake.run(create_chain(2.0));
    assert_eq!(run.list_built_stages(), ["source", "copy_first", "copy_second"]);
    assert_eq!(run.reports[1].stale_reasons, [format!("table {} changed", TABLE_A.name())]);
    run.assert_rows(TABLE_C, &[(1, 2.0)]);
}

#[test]
fn rebuild_with_identical_output_does_not_invalidate_dependents() {
    let lake = TestLake::new();
    lake.run_and_publish(create_chain(1.0));
    let mut stages = create_chain(1.0);
    stages[0].code_fingerprint = "another build";
    let run = lake.run(stages);
    assert_eq!(run.list_built_stages(), ["source"]);
    assert_eq!(run.reports[0].stale_reasons, ["guru's code changed"]);
}

#[test]
fn force_rebuilds_up_to_date_stages() {
    let lake = TestLake::new();
    lake.run_and_publish(create_chain(1.0));
    let options = create_options(StageSelection { force: true, ..Default::default() });
    assert_eq!(lake.try_run(create_chain(1.0), &options).unwrap().list_built_stages().len(), 3);
}

#[test]
fn input_file_is_identified_by_name_and_content_but_not_directory() {
    let lake = TestLake::new();
    let create_stages = |directory_name: &str, content: &str| {
        let directory = lake.directory.path().join(directory_name);
        let path = directory.join("input.csv");
        fs::create_dir_all(directory).unwrap();
        fs::write(&path, content).unwrap();
        vec![create_source("source", TABLE_A, &[]).input_files([path])]
    };
    lake.run_and_publish(create_stages("original", "1"));
    assert!(lake.run(create_stages("moved", "1")).list_built_stages().is_empty());

    let run = lake.run(create_stages("original", "2"));
    assert_eq!(run.list_built_stages(), ["source"]);
    assert_eq!(run.reports[0].stale_reasons, ["input.csv changed"]);
}

#[test]
fn input_file_modified_during_a_build_fails_the_stage() {
    let lake = TestLake::new();
    let path = lake.directory.path().join("input.csv");
    fs::write(&path, "1").unwrap();
    let stage = Stage::new("source", |_| Ok(fs::write(&path, "22")?)).input_files([path.clone()]);
    let error = lake.expect_error(vec![stage], &RunOptions::default());
    assert!(format!("{error:#}").contains("changed while it was being read"), "{error:#}");
}

#[test]
fn checkpoint_is_valid_only_until_the_next_snapshot() {
    let lake = TestLake::new();
    let create_stages = |value| vec![create_source("source", TABLE_A, &[(1, value)])];
    let first_run = lake.run(create_stages(1.0));
    assert_eq!(lake.run(create_stages(2.0)).list_built_stages(), ["source"]);
    assert!(lake.run(create_stages(2.0)).list_built_stages().is_empty());

    assert!(matches!(lake.lake.publish(&first_run.manifest).unwrap(), CommitOutcome::Committed));
    assert_eq!(lake.run(create_stages(2.0)).list_built_stages(), ["source"]);
}

#[test]
fn volatile_stage_is_always_executed_and_can_reuse_its_last_build() {
    let lake = TestLake::new();
    let call_count = AtomicUsize::new(0);
    let create_stages = || {
        let stage = Stage::new("poll", |context| {
            call_count.fetch_add(1, Ordering::Relaxed);
            if context.is_up_to_date {
                context.reuse_last_build();
                return Ok(());
            }
            context.write(TABLE_A, create_rows(&[(1, 1.0)]), Overwrite)
        });
        vec![stage.volatile().output(TABLE_A)]
    };
    lake.run_and_publish(create_stages());
    let run = lake.run(create_stages());
    assert_eq!(call_count.load(Ordering::Relaxed), 2);
    assert_eq!(run.list_stages(StageStatus::Reused), ["poll"]);
    run.assert_rows(TABLE_A, &[(1, 1.0)]);
}
