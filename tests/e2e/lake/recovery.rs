//! Lakes that were copied, restored from a backup, or left with an invalid manifest.

use std::{fs, path::Path};

use guru_schema::{
    ItemId, TimestampMicros,
    tables::{ITEMS, LABELS, LabelRow, REJECTS, Verdict},
};
use serde_json::Value;

use super::{GC_ALL, run_script};
use crate::support::Project;

/// Asserts that `latest` has exactly one symlink for each file of the latest snapshot.
#[track_caller]
fn assert_latest_is_linked(project: &Project) {
    let manifest = project.open_lake().latest().unwrap().manifest;
    let target = fs::read_link(project.resolve_path("lake/latest")).unwrap();
    assert_eq!(target, Path::new("snapshots").join(manifest.snapshot.to_string()));
    for (name, table) in manifest.tables {
        let entries = project.resolve_path("lake/latest").join(&name).read_dir().unwrap();
        let links: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(links.len(), table.files.len(), "{name}");
        assert!(links.iter().all(|link| link.is_symlink() && link.is_file()), "{name}");
    }
    project.assert_success(&["verify", "--all"]);
}

#[test]
fn a_malformed_item_row_is_rejected_once_and_the_snapshot_is_linked() {
    let project = Project::new();
    let items = "id,title,year\n1,Salt Lamp,1998\n2,\"Low Water,2004\n3,Cold Kiln,1999\n\
                 4,North Quay,2003\n5,Dry Dock,1989\n";
    project.write("items.csv", items);
    project.write("pipelines.toml", "[pipelines.p]\nsources = []\nitems = 'items.csv'\n").run();
    assert_eq!(project.read_table(ITEMS).len(), 4);
    assert_eq!(project.read_table(REJECTS).len(), 1);
    assert_latest_is_linked(&project);
}

#[test]
fn a_stored_manifest_that_lists_a_file_twice_is_reported_and_does_not_block_a_run() {
    let project = Project::with_published_sample();
    project.edit_manifest(1, |manifest| {
        let items = &mut manifest["tables"]["items"];
        let file = items["files"][0].clone();
        items["files"].as_array_mut().unwrap().push(file);
        items["rows"] = 300.into();
    });
    run_script(&project, "cd lake && rm latest && mv snapshots/1 snapshots/.draft");
    project.assert_failure(&["verify"], &["the next run repairs"]);
    project.run();
    assert_latest_is_linked(&project);
    assert_eq!(project.resolve_path("lake/snapshots").read_dir().unwrap().count(), 1);
    project.assert_success(&["rollback", "1"]);
    assert_eq!(project.read_table(ITEMS).len(), 150);
    assert_latest_is_linked(&project);
}

#[test]
fn symlinks_are_repaired_after_any_kind_of_copy() {
    let project = Project::with_published_sample();
    run_script(&project, "cp -rL lake first_copy");
    project.append("sample/ratings.csv", "9999,1,5,0\n").run();
    for script in [
        "cp -rL lake copy && rm -r lake && mv copy lake",
        "cp -rL lake/. first_copy && rm -r lake && mv first_copy lake",
        "rm lake/latest && printf snapshots/1 > lake/latest",
        "rm lake/latest && ln -s \"$PWD/moved/snapshots/1\" lake/latest",
        "find lake -type l -delete",
        "cp -rL lake/latest copy && rm lake/latest && mv copy lake/latest && echo text > lake/latest/notes",
    ] {
        run_script(&project, &format!("{script} && rm -rf lake/snapshots/1"));
        assert_eq!(project.run(), [""; 0], "{script}");
        assert_latest_is_linked(&project);
    }
    run_script(&project, "grep -q text lake/latest.*/notes");

    run_script(&project, "cp -rL lake copy && rm -r lake && mv copy lake");
    project.assert_success(&GC_ALL);
    assert!(!project.resolve_path("lake/snapshots/1").exists());
    assert_latest_is_linked(&project);
}

#[test]
fn verify_reports_each_path_that_fails_a_run() {
    let project = Project::with_published_sample();
    project.append("pipelines.toml", "similar.neighbours = 9\n");
    for (script, path) in [
        ("rm -r lake/locks && touch lake/locks", "locks"),
        ("rm -r lake/cache && touch lake/cache", "cache"),
        ("mkdir lake/manifests/00000002.json", "manifests/00000002.json"),
    ] {
        run_script(&project, script);
        project.assert_failure(&["run"], &[]);
        let output = project.build_command(&["verify", "--json"]).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{script}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(report["faults"][path], "not written by guru");
        run_script(&project, &format!("rm -r lake/{path}"));
    }
    project.run();
    assert_latest_is_linked(&project);
}

#[test]
fn a_backup_copied_over_an_older_one_has_each_label_once() {
    let project = Project::with_published_sample();
    for _ in 0..3 {
        for item_id in 2..42 {
            let label = LabelRow {
                labeller: "ada".into(),
                item_id: ItemId(item_id),
                other_id: ItemId(1),
                verdict: Verdict::Similar,
                methods: vec!["learned".into()],
                judged_at: TimestampMicros::now(),
            };
            project.open_lake().append_log(LABELS, &mut [label]).unwrap();
        }
        run_script(&project, "mkdir -p backup && cp -a lake/. backup");
        // Each run ends by compacting the logs, and the next one publishes the compacted file.
        project.run();
        project.assert_success(&["run", "--only", "similar", "--force"]);
        project.assert_success(&GC_ALL);
    }
    let expected_labels = project.open_lake().read_log(LABELS).unwrap();
    assert_eq!(expected_labels.len(), 120);
    run_script(&project, "cp -a lake/. backup && rm -r lake && mv backup lake");
    project.assert_success(&["run", "--only", "similar", "--force"]);
    assert_eq!(project.read_table(LABELS), expected_labels);
    assert_latest_is_linked(&project);
}
