//! Snapshot history: `guru snapshots`, `diff`, `tag`, `rollback`, `verify` and `gc`.

use std::{
    assert_matches, fs,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use guru_schema::tables::{RUNS, SYNOPSES};
use guru_testkit::MockServer;
use serde_json::{Value, json};

use crate::support::{Project, assert_exit_code, render_film_page, wait_until};

/// The `guru gc` arguments that keep only the latest snapshot, with no grace period.
const GC_ALL: [&str; 5] = ["gc", "--keep", "1", "--grace", "0"];

/// Creates a project whose snapshot 2 adds a film, changes a title and removes a synopsis.
fn publish_two_snapshots() -> Project {
    let project = Project::with_published_sample();
    project.edit("sample/movies.csv", |text| {
        text.replace("Jurassic Park (1993", "Saurian Park (1993") + "151,Lantern (1990),Drama\n"
    });
    project.truncate_lines("sample/records.jsonl", 149).run();
    project
}

/// Returns the `[added, changed, removed]` counts of `name` in the JSON output of `guru diff`.
fn get_change_counts(diff: &Value, name: &str) -> [u64; 3] {
    let rows = diff["differences"].as_array().unwrap();
    let row = rows.iter().find(|row| row["what"] == name).unwrap();
    ["added", "changed", "removed"].map(|key| row[key].as_u64().unwrap())
}

fn count_text_edges(project: &Project, snapshot_number: u64) -> u64 {
    let snapshot = project.open_lake().open_snapshot(snapshot_number).unwrap();
    snapshot.table_files("edges_text").unwrap().row_count
}

/// Publishes one of two variants of the sample, selected by the parity of `iteration`. They differ
/// in both titles and neighbour lists, so output that mixes two snapshots matches neither.
fn publish_variant(project: &Project, iteration: usize) {
    const TITLE_SUFFIXES: [&str; 2] = [" II (19", " (19"];
    const NEIGHBOUR_SETTINGS: [&str; 2] = ["similar.neighbours = 8\n", "similar.neighbours = 9\n"];

    let new_index = iteration % 2;
    let old_index = 1 - new_index;
    project.edit("sample/movies.csv", |text| {
        text.replace(TITLE_SUFFIXES[old_index], TITLE_SUFFIXES[new_index])
            .replace("Park II (1993", "Park (1993")
    });
    project.edit("pipelines.toml", |text| {
        text.replace(NEIGHBOUR_SETTINGS[old_index], "") + NEIGHBOUR_SETTINGS[new_index]
    });
    assert!(project.run().contains(&"similar".into()));
}

#[test]
fn diff_counts_added_changed_and_removed_rows() {
    let project = publish_two_snapshots();
    let forward_diff = project.run_json(&["diff"]);
    let reverse_diff = project.run_json(&["diff", "2", "1"]);
    assert_eq!(get_change_counts(&forward_diff, "items"), [1, 1, 0]);
    assert_eq!(get_change_counts(&reverse_diff, "items"), [0, 1, 1]);
    assert_eq!(get_change_counts(&forward_diff, "synopses"), [0, 0, 1]);
    assert_eq!(get_change_counts(&forward_diff, "ratings"), [0; 3]);
    assert_matches!(get_change_counts(&forward_diff, "families_text"), [0, (1..), 1]);

    let [added_count, _, removed_count] = get_change_counts(&forward_diff, "edges_text");
    assert!(removed_count > 0);
    assert_eq!(
        count_text_edges(&project, 1) + added_count - removed_count,
        count_text_edges(&project, 2)
    );

    let stdout = project.assert_success(&["diff", "1"]);
    assert!(stdout.contains("added    Lantern (1990)"), "{stdout}");
    assert!(stdout.contains("changed  Saurian Park"), "{stdout}");
}

#[test]
fn gc_retains_tagged_and_rolled_back_snapshots() {
    let project = publish_two_snapshots();
    let snapshot_2_hashes = project.hash_tables();
    project.assert_success(&["tag", "launch", "--snapshot", "1"]);
    project.assert_failure(&["tag", "launch"], &["already on snapshot 1", "--move"]);
    project.assert_failure(&["similar", "alien", "--snapshot", "lunch"], &["no tag `lunch`"]);
    assert_eq!(project.run_json(&["rollback"]), json!({"snapshot": 3, "restores": 1}));
    project.assert_failure(&["rollback"], &["cannot roll back"]);
    assert_eq!(project.read_table(SYNOPSES).len(), 150);
    assert_eq!(project.read_table(RUNS).len(), 2);
    assert!(project.assert_success(&["snapshots"]).contains("rolled back to 1"));
    assert_eq!(project.run_json(&["show", "launch"])["tags"], json!(["launch"]));
    assert!(project.assert_success(&["show"]).contains("audits passed"));

    assert_eq!(project.run_json(&["gc"])["snapshots"], json!([]));
    assert_eq!(
        project.run_json(&["gc", "--keep", "1"])["snapshots"],
        json!([]),
        "snapshot 2 is within the default grace period"
    );
    let dry_run_report = project.run_json(&[&GC_ALL[..], &["--dry-run"]].concat());
    assert_eq!(project.list_snapshots(), [1, 2, 3]);
    let gc_report = project.run_json(&[&GC_ALL[..], &["--lake", "lake"]].concat());
    assert_eq!(gc_report["snapshots"], json!([2]));
    assert_eq!(gc_report["bytes"], dry_run_report["bytes"]);
    assert!(gc_report["bytes"].as_u64() > Some(0));
    assert!(!project.resolve_path("lake/snapshots/2").exists());
    project.assert_failure(&["similar", "alien", "--snapshot", "2"], &["expired"]);
    project.assert_success(&["similar", "jurassic park", "--snapshot", "launch"]);
    project.assert_success(&["verify", "--all"]);

    project.run();
    assert_eq!(project.hash_tables(), snapshot_2_hashes);
    project.assert_success(&["tag", "launch", "--delete"]);
    assert_eq!(project.run_json(&GC_ALL)["snapshots"], json!([1, 3]));
}

#[test]
fn gc_rejects_a_config_file_that_is_missing_or_names_another_lake() {
    let project = publish_two_snapshots();
    let build_args = |config| [&GC_ALL[..], &["--lake", "lake", "--config", config]].concat();
    project.assert_failure(&build_args("missing.toml"), &["there is no missing.toml"]);
    project.write("other.toml", "[pipelines.other]\nlake = 'elsewhere'\n");
    project.assert_failure(&build_args("other.toml"), &["pass only one of them"]);
    assert_eq!(project.list_snapshots(), [1, 2]);
}

#[test]
fn verify_detects_a_flipped_bit_and_a_forced_run_repairs_it() {
    let project = Project::with_published_sample();
    let path =
        project.open_lake().latest().unwrap().table_files("similar").unwrap().files[0].path.clone();
    let mut bytes = fs::read(project.resolve_path("lake").join(&path)).unwrap();
    bytes[100] ^= 1;
    fs::write(project.resolve_path("lake").join(&path), bytes).unwrap();

    assert_exit_code(&mut project.build_command(&["verify"]), 1, &["corrupt", "--force"]);
    let stdout = project.build_command(&["verify", "--json"]).output().unwrap().stdout;
    let report: Value = serde_json::from_slice(&stdout).unwrap();
    assert_eq!(report["faults"], json!({path: "wrong checksum"}));

    project.assert_success(&["run", "--force"]);
    project.assert_success(&["verify", "--all"]);
}

#[test]
fn gc_compacts_the_archive_and_retains_pages_that_snapshots_reference() {
    let request_count = AtomicUsize::new(0);
    // A unique CSS class makes every response a new version of its page.
    let site = MockServer::start(move |request| {
        render_film_page(request, &format!("tale v{}", request_count.fetch_add(1, SeqCst)))
    })
    .unwrap();
    let project = Project::with_mock_site(8, &site, "max_age_days = 1e-9");
    for _ in 0..3 {
        project.run();
    }
    project.assert_success(&["tag", "first", "--snapshot", "1"]);
    assert_eq!(
        project.run_json(&GC_ALL)["archive"]["superseded"],
        8 + 3,
        "expected the 8 pages of the second crawl, and 3 copies of robots.txt"
    );
    assert_eq!(project.open_lake().list_segments().unwrap().len(), 1);

    project.assert_success(&["rollback", "first"]);
    project.assert_success(&["run", "--from", "extract", "--force"]);
    assert_eq!(project.read_table(SYNOPSES).len(), 8);
    project.assert_success(&["verify", "--all"]);
}

#[test]
fn expired_keep_days_deletes_archive_segments_and_tagged_snapshots() {
    let site = MockServer::start(|request| render_film_page(request, "tale")).unwrap();
    let project = Project::with_mock_site(8, &site, "keep_days = 100");
    project.run();
    project.assert_success(&["tag", "first"]);
    project.edit("pipelines.toml", |text| text.replace("keep_days = 100", "keep_days = 1e-9"));
    assert_exit_code(
        &mut project.build_command(&["gc"]),
        1,
        &["reels's storage limit", "guru run"],
    );
    assert!(project.open_lake().list_segments().unwrap().is_empty());

    project.edit("pipelines.toml", |text| text.replace("['reels']", "[]"));
    project.run();
    let stdout = project.assert_success(&["show"]);
    assert!(stdout.contains("down from 8, as its storage limit expired"), "{stdout}");
    let gc_report = project.run_json(&["gc", "--grace", "0"]);
    assert_eq!(gc_report["over_limit"], json!({"1": "reels"}));
    assert_eq!(gc_report["tags"], json!(["first"]));
    let entries = project.resolve_path("lake/tables/synopses").read_dir().unwrap();
    assert_eq!(entries.filter(|entry| entry.as_ref().unwrap().path().is_file()).count(), 1);
}

#[test]
fn similar_reads_one_consistent_snapshot_during_concurrent_publishes_and_gc() {
    let project = Project::with_published_sample();
    let query_similar = || project.assert_success(&["similar", "jurassic park", "--json"]);
    let expected_outputs = [0, 1].map(|iteration| {
        publish_variant(&project, iteration);
        query_similar()
    });
    assert_ne!(expected_outputs[0], expected_outputs[1]);

    let read_count = AtomicUsize::new(0);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for iteration in 0..20 {
                // A read completes between publishes, so `--keep 2` retains the snapshot of any
                // read in progress without a grace period.
                let initial_read_count = read_count.load(SeqCst);
                wait_until(|| read_count.load(SeqCst) > initial_read_count);
                publish_variant(&project, iteration);
                let gc_report = project.run_json(&["gc", "--keep", "2", "--grace", "0"]);
                assert!(gc_report["files"].as_u64() > Some(0));
            }
        });
        while !writer.is_finished() {
            assert!(expected_outputs.contains(&query_similar()));
            read_count.fetch_add(1, SeqCst);
        }
    });
    assert_eq!(project.list_snapshots(), [22, 23]);
}
