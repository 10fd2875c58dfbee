//! `guru erase`: no file of the lake holds the user afterwards, and no later command restores them.

use std::{collections::BTreeSet, fs};

use guru_schema::{
    ItemId, TimestampMicros,
    tables::{KEYS, LABELS, LabelRow, RATINGS, RUNS, Run, TAGS, Verdict},
};
use serde_json::json;

use super::{SECRET, assert_not_in_lake, capture_output, create_project, read_files, search_lake};
use crate::support::Project;

/// A numeric key that occurs in no hash, size or timestamp by chance.
const USER_ID: &str = "987654321";
const TEXT_KEY: &str = "hunter2@example.org";
const SETTINGS: &str = "items = 'items.csv'\ninteractions = 'ratings.csv'\nsources = []";
const OTHER_RATINGS: &str =
    "user_id,item_id,rating\nann,1,4\nann,2,3\nbob,1,5\nbob,3,2\n7,2,4\n7,3,3\n";

/// Publishes the sample without the user, as snapshot 1, and with them, as snapshots 2 and 3.
fn publish_sample_with_user() -> Project {
    let project = Project::with_sample();
    project.append("pipelines.toml", "incremental = { enabled = true, max_drift = 0.5 }\n").run();
    project.write(
        "sample/tags.csv",
        format!("userId,movieId,tag,timestamp\n{USER_ID},1,{SECRET},0\n"),
    );
    for (item_ids, args) in [(1..30, &["run", "--rebuild"][..]), (30..40, &["run"])] {
        let rows = String::from_iter(item_ids.map(|id| format!("{USER_ID},{id},4,0\n")));
        project.append("sample/ratings.csv", &rows).assert_success(args);
    }
    project
}

fn publish_text_keys() -> Project {
    let project = create_project(SETTINGS);
    let rows = format!("{TEXT_KEY},1,4\n{TEXT_KEY},2,1\n1,{TEXT_KEY},4\n");
    project.write("ratings.csv", format!("{OTHER_RATINGS}{rows}")).run();
    project
}

fn list_paths(project: &Project) -> BTreeSet<String> {
    let prefix = format!("{}/", project.resolve_path("lake").display());
    let files = read_files(&project.resolve_path("lake")).into_iter();
    files.map(|(path, _)| path.replace(&prefix, "")).collect()
}

#[test]
fn a_numeric_key_leaves_every_file_and_the_next_run_equals_one_without_the_user() {
    let project = publish_sample_with_user();
    // This run leaves checkpoints, and files that no snapshot references.
    project.append("sample/ratings.csv", &format!("{USER_ID},50,4,0\n"));
    project.assert_success(&["run", "--to", "biases"]);
    let ratings_path =
        &project.open_lake().latest().unwrap().manifest.tables["ratings"].files[0].path;
    project.write(&format!("lake/{ratings_path}#1"), USER_ID);

    let paths_before = list_paths(&project);
    let dry_run = project.run_json(&["erase", "--user", USER_ID, "--dry-run"]);
    assert_eq!(list_paths(&project), paths_before);
    let report = project.run_json(&["erase", "--user", USER_ID]);
    assert_eq!((&report["snapshot"], &report["snapshots"]), (&json!(4), &json!([2, 3])));
    assert_eq!(
        (&report["rows"]["ratings"], &report["rows"]["user_factors"]),
        (&json!(39), &json!(1))
    );
    assert_eq!((&dry_run["rows"], &dry_run["snapshots"]), (&report["rows"], &report["snapshots"]));
    for path in &paths_before - &list_paths(&project) {
        assert!(dry_run["paths"].as_array().unwrap().contains(&json!(path)), "{path}");
    }
    assert_not_in_lake(&project, USER_ID);
    assert_not_in_lake(&project, SECRET);
    project.assert_success(&["verify", "--all"]);
    project.assert_success(&["similar", "alien"]);
    project.assert_failure(&["rollback", "3"], &["has expired"]);

    project.run();
    assert_not_in_lake(&project, USER_ID);
    assert!(project.read_table(TAGS).is_empty());
    let expected_hashes = project.open_lake().open_snapshot(1).unwrap().manifest.tables;
    for name in ["popularity", "item_biases", "audience_factors", "edges_ratings"] {
        assert_eq!(project.hash_tables()[name], expected_hashes[name].fingerprint(), "{name}");
    }

    project.assert_success(&["rollback", "1"]);
    project.run();
    assert_not_in_lake(&project, USER_ID);
}

#[test]
fn a_text_key_leaves_rejects_and_logs_and_stays_out() {
    let project = publish_text_keys();
    let lake = project.open_lake();
    let user_id = project.read_table(KEYS).iter().find(|row| row.key == TEXT_KEY).unwrap().id;
    let mut labels = [TEXT_KEY, "ada"].map(|labeller| LabelRow {
        labeller: labeller.into(),
        item_id: ItemId(1),
        other_id: ItemId(2),
        verdict: Verdict::Similar,
        methods: Vec::new(),
        judged_at: TimestampMicros::now(),
    });
    lake.append_log(LABELS, &mut labels).unwrap();
    // Older versions of guru logged errors with their cells.
    let error = Some(format!("ratings.csv, line 2: `{TEXT_KEY}` is not a rating"));
    let run = Run { run_id: "old".into(), error, ..lake.read_log(RUNS).unwrap().remove(0) };
    lake.append_log(RUNS, &mut [run]).unwrap();
    project.append("ratings.csv", "bob,2,2\n").run();

    let output = capture_output(&mut project.build_command(&["erase", "--user", TEXT_KEY]), 0);
    assert!(!output.contains(SECRET), "{output}");
    let assert_erased = || {
        assert_not_in_lake(&project, SECRET);
        assert_not_in_lake(&project, &user_id.to_string());
    };
    assert_erased();
    assert_eq!(project.read_table(RATINGS).len(), 7);
    assert_eq!(lake.read_log(LABELS).unwrap()[0].labeller, "ada");
    project.assert_success(&["verify", "--all"]);

    project.append("ratings.csv", &format!("{TEXT_KEY},3,5\nann,3,1\n")).run();
    project.assert_success(&["run", "--force"]);
    assert_erased();
    assert_eq!(project.read_table(RATINGS).len(), 8);
}

#[test]
fn a_tagged_snapshot_is_removed_only_with_the_flag() {
    let project = publish_text_keys();
    project.assert_success(&["tag", "launch"]);
    let paths_before = list_paths(&project);
    project.assert_failure(&["erase", "--user", TEXT_KEY], &["`launch`", "--remove-tagged"]);
    let dry_run = project.assert_success(&["erase", "--user", TEXT_KEY, "--dry-run"]);
    assert!(dry_run.contains("Would remove the tag launch"), "{dry_run}");
    assert_eq!(list_paths(&project), paths_before);

    let report = project.run_json(&["erase", "--user", TEXT_KEY, "--user", "7", "--remove-tagged"]);
    assert_eq!((&report["tags"], &report["rows"]["ratings"]), (&json!(["launch"]), &json!(4)));
    assert_not_in_lake(&project, SECRET);
}

#[test]
fn an_unknown_key_changes_no_snapshot_and_is_kept_out() {
    let project = create_project(SETTINGS);
    project.write("ratings.csv", OTHER_RATINGS).run();
    project.assert_failure(&["erase", "--user", " "], &["--user is empty"]);
    let report = project.run_json(&["erase", "--user", TEXT_KEY]);
    assert_eq!((&report["unknown_keys"], &report["snapshot"]), (&json!([1]), &json!(null)));
    assert_eq!(project.list_snapshots(), [1]);

    project.append("ratings.csv", &format!("{TEXT_KEY},3,5\n")).run();
    assert_not_in_lake(&project, SECRET);
}

#[test]
fn an_interrupted_erasure_blocks_rollbacks_and_the_next_run_finishes_it() {
    let project = publish_text_keys();
    // A directory at the manifest's path fails the erasure after it has begun.
    let obstruction = project.resolve_path("lake/manifests/00000002.json");
    fs::create_dir(&obstruction).unwrap();
    project.assert_failure(&["erase", "--user", TEXT_KEY], &[]);
    fs::remove_dir(obstruction).unwrap();
    assert!(!search_lake(&project, SECRET).is_empty());
    project.assert_failure(&["rollback", "1"], &["erasure", "unfinished"]);

    project.run();
    assert_eq!(project.list_snapshots(), [2, 3]);
    assert_not_in_lake(&project, SECRET);
}

#[test]
fn erasing_most_ratings_fails_no_audit() {
    let project = Project::with_published_sample();
    let user_ids = BTreeSet::from_iter(project.read_table(RATINGS).iter().map(|row| row.user_id.0));
    let flags = Vec::from_iter(user_ids.iter().skip(2).map(|id| format!("--user={id}")));
    project.assert_success(&Vec::from_iter(
        ["erase"].into_iter().chain(flags.iter().map(String::as_str)),
    ));
    let output = capture_output(&mut project.build_command(&["run"]), 0);
    assert!(output.contains("as a user was erased"), "{output}");
}
