//! The Delta logs, as a minimal reader replays them. The end-to-end tests use stock readers.

use std::collections::BTreeSet;

use arrow_array::{Array, cast::AsArray};
use guru_schema::tables::{EDGES_TEXT, LOGS, TAGS};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::Value;

use super::{
    append_labels, create_local_lake, faulty_store::count_reads, list_problems, prepare_manifest,
    publish_version, run_gc,
};
use crate::{
    CommitOutcome, DataFile, Lake, RetentionPolicy, VerifyReport, layout::format_delta_log_path,
};

fn format_commit_path(table_name: &str, version: u64) -> String {
    format_delta_log_path(table_name, &format!("{version:020}.json"))
}

fn read_commit(lake: &Lake, table_name: &str, version: u64) -> Vec<Value> {
    let path = format_commit_path(table_name, version);
    let bytes = lake.store.get(&path).unwrap().unwrap_or_else(|| panic!("{path} is missing"));
    serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
}

fn list_commit_versions(lake: &Lake, table_name: &str) -> Vec<u64> {
    let objects = lake.store.list(&format_delta_log_path(table_name, "")).unwrap();
    let stems = objects.iter().filter_map(|object| object.file_name().strip_suffix(".json"));
    stems.map(|stem| stem.parse().unwrap()).collect()
}

/// Returns the files of `version`, from the nearest checkpoint and the commits after it.
fn replay_log(lake: &Lake, table_name: &str, version: u64) -> BTreeSet<String> {
    let path = format_delta_log_path(table_name, &format!("{version:020}.checkpoint.parquet"));
    if let Some(bytes) = lake.store.get(&path).unwrap() {
        let batch =
            ParquetRecordBatchReader::try_new(bytes, 1024).unwrap().next().unwrap().unwrap();
        let adds = batch["add"].as_struct();
        let rows = (0..adds.len()).filter(|&row| adds.is_valid(row));
        return rows.map(|row| adds["path"].as_string::<i32>().value(row).into()).collect();
    }
    let base = version.checked_sub(1);
    let mut files = base.map_or_default(|base| replay_log(lake, table_name, base));
    for action in read_commit(lake, table_name, version) {
        if let Some(path) = action["remove"]["path"].as_str() {
            assert!(files.remove(path), "{path} is not in version {base:?}");
        }
        files.extend(action["add"]["path"].as_str().map(String::from));
    }
    files
}

/// Asserts that each snapshot is a Delta version with the same files, and that those exist.
#[track_caller]
pub(super) fn assert_delta_logs_match(lake: &Lake) {
    for snapshot in lake.list_snapshots().unwrap() {
        let number = snapshot.manifest.snapshot;
        for (name, table) in &snapshot.manifest.tables {
            let expected = table.files.iter().map(DataFile::file_name).map(String::from).collect();
            let files = replay_log(lake, name, number);
            assert_eq!(files, expected, "{name} in snapshot {number}");
            for file in files {
                assert!(lake.store.exists(&format!("tables/{name}/{file}")).unwrap(), "{file}");
            }
            assert_eq!(read_commit(lake, name, number)[0]["commitInfo"]["snapshot"], number);
        }
    }
}

pub(super) fn delta_log_has_exactly_the_retained_snapshots(lake: &Lake) {
    for version in 1..=4 {
        append_labels(lake, [version]);
        publish_version(lake, version);
    }
    lake.set_tag("release", 2, false).unwrap();
    lake.roll_back(1, LOGS).unwrap();
    assert_eq!(list_commit_versions(lake, "tags"), [0, 1, 2, 3, 4, 5]);
    assert_delta_logs_match(lake);

    run_gc(lake, RetentionPolicy::default(), false).unwrap();
    publish_version(lake, 6);
    assert_eq!(list_commit_versions(lake, "tags"), [2, 5, 6]);
    assert_delta_logs_match(lake);
    assert!(list_problems(lake).is_empty());
    assert!(lake.are_delta_logs_current().unwrap());
}

pub(super) fn damaged_delta_log_is_reported_and_repaired(lake: &Lake) {
    for version in 1..=3 {
        publish_version(lake, version);
    }
    lake.store.delete([format_commit_path("edges_text", 2)]).unwrap();
    lake.store.put(&format_commit_path("tags", 3), "{".into()).unwrap();
    lake.store.put(&format_commit_path("tags", 4), "{}".into()).unwrap();
    let [missing, mismatch] = [VerifyReport::DELTA_MISSING, VerifyReport::DELTA_MISMATCH];
    assert_eq!(list_problems(lake), [missing, mismatch, mismatch]);

    lake.repair_derived_files();
    assert!(list_problems(lake).is_empty());
    assert_eq!(list_commit_versions(lake, "tags"), [0, 1, 2, 3]);
    assert_delta_logs_match(lake);
}

#[test]
fn dropped_table_is_empty_until_it_returns_or_expires() {
    let (_directory, lake) = create_local_lake();
    let publish_without_tags = |version| {
        let mut manifest = prepare_manifest(&lake, version).unwrap();
        manifest.tables.remove(TAGS.name());
        assert_eq!(lake.publish(&manifest).unwrap(), CommitOutcome::Committed);
    };
    publish_version(&lake, 1);
    publish_without_tags(2);
    publish_without_tags(3);
    assert_eq!(list_commit_versions(&lake, "tags"), [0, 1, 2]);
    assert!(replay_log(&lake, "tags", 2).is_empty());

    publish_version(&lake, 4);
    publish_without_tags(5);
    assert_delta_logs_match(&lake);
    assert!(list_problems(&lake).is_empty());
    run_gc(&lake, RetentionPolicy::default(), false).unwrap();
    assert!(lake.store.list("tables/tags").unwrap().is_empty());
}

#[test]
fn commit_has_metadata_only_if_the_columns_changed() {
    let (_directory, lake) = create_local_lake();
    publish_version(&lake, 1);
    let mut manifest = prepare_manifest(&lake, 2).unwrap();
    let column = ("scores".into(), "list<float32>".into());
    manifest.tables.get_mut(EDGES_TEXT.name()).unwrap().columns.push(column);
    assert_eq!(lake.publish(&manifest).unwrap(), CommitOutcome::Committed);
    lake.roll_back(1, LOGS).unwrap();

    let find_schema = |table_name, version| {
        let actions = read_commit(&lake, table_name, version);
        actions
            .iter()
            .find_map(|action| action["metaData"]["schemaString"].as_str().map(String::from))
    };
    assert_eq!(find_schema("tags", 2), None);
    assert!(find_schema("edges_text", 2).unwrap().contains(r#""elementType":"float""#));
    assert_eq!(find_schema("edges_text", 3), find_schema("edges_text", 0));
}

#[test]
fn reads_of_a_commit_and_of_an_idle_check_do_not_grow_with_the_history() {
    let (_directory, lake) = create_local_lake();
    let mut read_counts = BTreeSet::new();
    for version in 1..=23 {
        let (counting_lake, store) = count_reads(&lake);
        publish_version(&counting_lake, version);
        counting_lake.repair_derived_files();
        read_counts.extend((version > 1).then(|| store.read_count()));
    }
    assert_eq!(read_counts.len(), 1, "{read_counts:?}");

    let pointer = lake.store.get_json(&format_delta_log_path("tags", "_last_checkpoint")).unwrap();
    assert_eq!(pointer, Some(serde_json::json!({ "version": 20, "size": 3 })));
    assert_delta_logs_match(&lake);
    assert!(list_problems(&lake).is_empty());
}
