//! A lake belongs to one pipeline.

use guru_schema::tables::RUNS;
use serde_json::json;

use super::GC_ALL;
use crate::support::{Project, assert_exit_code};

#[test]
fn a_second_pipeline_cannot_use_the_lake_of_the_first() {
    let project = Project::with_published_sample();
    project.append("pipelines.toml", "similar.neighbours = 9\n").run();
    let other_pipeline = "[pipelines.other]\nmovielens = 'sample'\nsources = []\n";
    project.append("pipelines.toml", other_pipeline).write("other.toml", other_pipeline);
    let expected_substrings = ["`sample`", "pipelines.other.lake", "guru rename sample other"];
    for args in [
        &["run", "other"][..],
        &["gc", "other", "--keep", "1", "--grace", "0"],
        &["shards", "plan", "graph", "other", "-n", "2"],
    ] {
        assert_exit_code(&mut project.build_command(args), 1, &expected_substrings);
    }
    for command in ["rollback", "status", "verify"] {
        assert_exit_code(
            project.build_command(&[command]).env("GURU_CONFIG", "other.toml"),
            1,
            &expected_substrings,
        );
    }
    assert_eq!(project.list_snapshots(), [1, 2]);
    assert_eq!(project.open_lake().read_log(RUNS).unwrap().len(), 2);
    project.assert_success(&["run", "sample"]);
}

#[test]
fn a_renamed_pipeline_keeps_its_lake_after_an_explicit_rename() {
    let project = Project::with_published_sample();
    project.edit("pipelines.toml", |text| text.replace("pipelines.sample", "pipelines.films"));
    project.assert_failure(&["run"], &["guru rename sample films"]);
    project.assert_failure(&["rename", "typo", "films"], &["`typo`", "belongs to `sample`"]);
    project.assert_success(&["rename", "sample", "films"]);
    assert_eq!(project.run(), [""; 0]);
    assert!(project.assert_success(&["snapshots"]).contains("renamed from sample"));
    project.assert_success(&["rollback", "1"]);
    assert_eq!(project.run(), [""; 0]);
    assert_eq!(project.run_json(&GC_ALL)["snapshots"], json!([1, 2]));
}

#[test]
fn gc_keeps_the_snapshots_of_another_pipeline_in_a_shared_lake() {
    let project = Project::with_published_sample();
    project.append("pipelines.toml", "similar.neighbours = 9\n").run();
    project.edit_manifest(1, |manifest| manifest["settings"]["name"] = "other".into());
    assert!(project.assert_success(&GC_ALL).contains("another pipeline, `other`"));
    project.assert_failure(&["rollback"], &["published by the pipeline `other`"]);
    assert_eq!(project.list_snapshots(), [1, 2]);
    project.assert_success(&["rename", "other", "sample"]);
    assert_eq!(project.run_json(&GC_ALL)["snapshots"], json!([1, 2]));
}
