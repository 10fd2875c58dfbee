//! Tests that span several modules, and their helpers.

mod conformance;
mod delta;
mod erasure;
mod fault_injection;
mod faulty_store;
mod model;
mod parquet;
mod replace_rows;

use std::collections::BTreeMap;

use guru_schema::{
    ItemId, TimestampMicros,
    tables::{self, EDGES_TEXT, Edge, LABELS, LOGS, LabelRow, TAGS, Tag, Verdict},
};
use tempfile::TempDir;

use crate::{
    CommitOutcome, GcReport, Lake, Location, Manifest, Reader, Result, RetentionPolicy,
    TableCatalog,
    layout::{FileKind, classify_path},
};

pub(crate) fn create_local_lake() -> (TempDir, Lake) {
    let directory = tempfile::tempdir().unwrap();
    let lake = Lake::create(Location::Local(directory.path().into())).unwrap();
    (directory, Lake { store: lake.store.without_fsync() })
}

fn build_catalog() -> TableCatalog {
    TableCatalog::new(tables::list_schemas(), LOGS)
}

/// Writes two tables that both contain `version`, and returns their unpublished manifest.
fn prepare_manifest(lake: &Lake, version: i32) -> Result<Manifest> {
    let edge = Edge { src: ItemId(0), dst: ItemId(version), weight: 0.5 };
    let tag = Tag { user_id: Default::default(), item_id: ItemId(version), tag: "funny".into() };
    let mut tables = BTreeMap::from([
        (EDGES_TEXT.name().into(), lake.write(EDGES_TEXT, &mut [edge])?),
        (TAGS.name().into(), lake.write(TAGS, &mut [tag])?),
    ]);
    for log in LOGS {
        tables.insert(log.name.into(), lake.prepare_log_files(log)?);
    }
    Ok(Manifest { tables, ..Manifest::from_parent(lake.list_snapshot_numbers()?.pop()) })
}

#[track_caller]
fn publish_version(lake: &Lake, version: i32) {
    let manifest = prepare_manifest(lake, version).unwrap();
    assert_eq!(lake.publish(&manifest).unwrap(), CommitOutcome::Committed);
}

/// Reads the version that [`prepare_manifest`] wrote, and asserts that both tables have the same.
fn read_version(reader: &Reader) -> Result<i32> {
    let edges = reader.read(EDGES_TEXT)?;
    let tags = reader.read(TAGS)?;
    assert_eq!(edges[0].dst, tags[0].item_id, "the tables belong to different snapshots");
    Ok(tags[0].item_id.0)
}

/// Appends one part to the `labels` log for each of `item_ids`.
fn append_labels(lake: &Lake, item_ids: impl IntoIterator<Item = i32>) {
    for item_id in item_ids {
        let label = LabelRow {
            labeller: "ada".into(),
            item_id: ItemId(item_id),
            other_id: ItemId(0),
            verdict: Verdict::Similar,
            methods: vec!["learned".into()],
            judged_at: TimestampMicros::now(),
        };
        lake.append_log(LABELS, &mut [label]).unwrap();
    }
}

fn get_label_ids(labels: Result<Vec<LabelRow>>) -> Vec<i32> {
    labels.unwrap().iter().map(|label| label.item_id.0).collect()
}

/// Counts the Parquet parts of every version of the table `table_name`.
fn count_table_parts(lake: &Lake, table_name: &str) -> usize {
    let objects = lake.store.list(&format!("tables/{table_name}")).unwrap();
    objects
        .iter()
        .filter(|object| classify_path(object.path()) == Some(FileKind::TablePart))
        .count()
}

/// Collects garbage with no storage limits.
fn run_gc(lake: &Lake, policy: RetentionPolicy, dry_run: bool) -> Result<GcReport> {
    lake.collect_garbage(&build_catalog(), &policy, &mut |_| Ok(None), dry_run)
}

/// Verifies every snapshot, and returns the descriptions of the problems in order of path.
fn list_problems(lake: &Lake) -> Vec<&'static str> {
    let report = lake.verify(&lake.list_snapshots().unwrap(), &build_catalog()).unwrap();
    report.problems.into_values().collect()
}
