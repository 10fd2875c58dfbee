//! Behaviour that every storage backend must have. Each case runs on a local disk, on S3 and on Azure.

use std::{assert_matches, collections::BTreeMap, sync::Barrier, thread, time::Duration};

use guru_schema::{
    ItemId, TimestampMicros,
    tables::{EDGES_TEXT, LABELS, LOGS, PAGES, Page},
};

use super::{
    append_labels, build_catalog, count_table_parts, create_local_lake,
    delta::{
        damaged_delta_log_is_reported_and_repaired, delta_log_has_exactly_the_retained_snapshots,
    },
    erasure::erasure_deletes_tagged_snapshots_and_superseded_logs,
    faulty_store::{FailureMode, inject_failure},
    get_label_ids, list_problems, prepare_manifest, publish_version, read_version, run_gc,
};
use crate::{
    CommitOutcome, Error, FORMAT, Lake, Location, Manifest, ObjectUrl, Provider, Reader, Result,
    RetentionPolicy, StageRecord, TableFiles, generate_id,
};

const HOUR: Duration = Duration::from_hours(1);

/// Generates a `disk`, an `s3` and an `azure` test for each function.
macro_rules! test_on_every_backend {
    ($($case:ident,)*) => {$(
        mod $case {
            #[test]
            fn disk() {
                let (_directory, lake) = super::create_local_lake();
                super::$case(&lake);
            }

            #[test]
            #[ignore = "needs an S3 server"]
            fn s3() {
                super::$case(&super::create_s3_lake());
            }

            #[test]
            #[ignore = "needs Azurite"]
            fn azure() {
                super::$case(&super::create_azure_lake());
            }
        }
    )*};
}

test_on_every_backend! {
    snapshots_resolve_by_number_and_tag_and_roll_back,
    empty_table_is_one_file_without_rows,
    create_does_not_overwrite,
    exactly_one_concurrent_writer_commits,
    stale_writer_cannot_reuse_expired_snapshot_number,
    persisted_manifest_commits_despite_reported_failure,
    run_lock_is_exclusive,
    commit_after_concurrent_gc_succeeds_or_fails_atomically,
    replaced_snapshot_expires_after_grace_period,
    storage_limit_overrides_tags_and_retention,
    log_compaction_preserves_rows_and_old_snapshots,
    restored_log_part_is_read_only_if_not_compacted,
    invalid_manifest_is_rejected_before_commit,
    only_rename_changes_owner,
    non_empty_location_without_lake_is_rejected,
    verify_detects_each_kind_of_corruption,
    newer_format_is_rejected_by_reads_commits_and_gc,
    delta_log_has_exactly_the_retained_snapshots,
    damaged_delta_log_is_reported_and_repaired,
    erasure_deletes_tagged_snapshots_and_superseded_logs,
}

/// Creates a lake on the test server. The endpoint and credentials must be set, so that the client
/// does not fall back to its defaults.
fn create_s3_lake() -> Lake {
    assert!(require_variable("AWS_ENDPOINT_URL").starts_with("http://127.0.0.1:"));
    require_variable("AWS_ACCESS_KEY_ID");
    require_variable("AWS_SECRET_ACCESS_KEY");
    let bucket = require_variable("GURU_TEST_BUCKET");
    Lake::create(Location::Remote(ObjectUrl { provider: Provider::S3, bucket, key: generate_id() }))
        .unwrap()
}

/// Like [`create_s3_lake`], on Azurite.
fn create_azure_lake() -> Lake {
    assert!(require_variable("AZURE_STORAGE_ENDPOINT").starts_with("http://127.0.0.1:"));
    require_variable("AZURE_STORAGE_ACCOUNT_NAME");
    require_variable("AZURE_STORAGE_ACCOUNT_KEY");
    let bucket = require_variable("GURU_TEST_CONTAINER");
    let url = ObjectUrl { provider: Provider::Azure, bucket, key: generate_id() };
    Lake::create(Location::Remote(url)).unwrap()
}

fn require_variable(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; source .ci/needs/s3.sh and azure.sh"))
}

/// Collects garbage, and returns the numbers of the deleted snapshots.
fn expire_snapshots(lake: &Lake, grace_period: Duration) -> Vec<u64> {
    let policy = RetentionPolicy { grace_period, ..RetentionPolicy::default() };
    run_gc(lake, policy, false).unwrap().snapshots
}

fn publish_with_time(lake: &Lake, manifest: Manifest, created_at: TimestampMicros) {
    let outcome = lake.publish(&Manifest { created_at, ..manifest }).unwrap();
    assert_eq!(outcome, CommitOutcome::Committed);
}

fn snapshots_resolve_by_number_and_tag_and_roll_back(lake: &Lake) {
    assert_matches!(lake.latest(), Err(Error::NoSnapshot(_)));
    publish_version(lake, 10);
    publish_version(lake, 20);
    append_labels(lake, [7]);

    lake.set_tag("v1.0", 1, false).unwrap();
    assert_matches!(lake.set_tag("v1.0", 2, false), Err(Error::TagExists { number: 1, .. }));
    for name in ["12", "latest", "../up", "a b", ".hidden", ""] {
        assert_matches!(lake.set_tag(name, 1, false), Err(Error::InvalidTag(_)), "{name}");
    }
    assert_matches!(lake.find_snapshot("3"), Err(Error::NoSuchSnapshot { .. }));
    assert_matches!(lake.find_snapshot("v2"), Err(Error::NoSuchTag(_)));

    assert_eq!(lake.roll_back(1, LOGS).unwrap().restores, Some(1));
    for (reference, expected_version) in [("v1.0", 10), ("2", 20), ("latest", 10)] {
        let snapshot = lake.find_snapshot(reference).unwrap();
        assert_eq!(read_version(&snapshot).unwrap(), expected_version);
    }
    assert_eq!(get_label_ids(lake.latest().unwrap().read(LABELS)), [7]);
}

fn empty_table_is_one_file_without_rows(lake: &Lake) {
    let table = lake.write(EDGES_TEXT, &mut []).unwrap();
    assert_eq!(table.files.len(), 1);
    assert_eq!(table.columns.len(), 3);
    let reader = lake.reader(BTreeMap::from([(EDGES_TEXT.name().into(), table)]));
    assert_eq!(reader.read(EDGES_TEXT).unwrap(), []);
}

fn create_does_not_overwrite(lake: &Lake) {
    lake.store.create("object", "first".into()).unwrap();
    assert!(lake.store.create("object", "second".into()).is_err());
    assert_eq!(lake.store.get("object").unwrap().unwrap(), "first");
}

fn exactly_one_concurrent_writer_commits(lake: &Lake) {
    let manifests = [1, 2, 3, 4].map(|version| prepare_manifest(lake, version).unwrap());
    let barrier = &Barrier::new(manifests.len());
    let outcomes = thread::scope(|scope| {
        let writers = manifests.each_ref().map(|manifest| {
            scope.spawn(move || {
                barrier.wait();
                lake.publish(manifest).unwrap()
            })
        });
        writers.map(|writer| writer.join().unwrap())
    });

    let committed_versions: Vec<i32> = (1..)
        .zip(outcomes)
        .filter(|&(_, outcome)| outcome == CommitOutcome::Committed)
        .map(|(version, _)| version)
        .collect();
    assert_eq!(committed_versions, [read_version(&lake.latest().unwrap()).unwrap()]);
}

fn stale_writer_cannot_reuse_expired_snapshot_number(lake: &Lake) {
    let stale_manifest = prepare_manifest(lake, 2).unwrap();
    publish_version(lake, 1);
    publish_version(lake, 2);
    assert_eq!(expire_snapshots(lake, Duration::ZERO), [1]);
    assert_eq!(lake.publish(&stale_manifest).unwrap(), CommitOutcome::Conflict);
}

fn persisted_manifest_commits_despite_reported_failure(lake: &Lake) {
    let manifest = prepare_manifest(lake, 1).unwrap();
    let history_lock = lake.lock_history().unwrap();
    // One listing and one existence check per file precede the creation of the manifest.
    let failing_call = 1 + manifest.files().count() as u64;
    let (faulty_lake, store) = inject_failure(lake, failing_call, FailureMode::AfterWrite);

    let outcome = faulty_lake.commit_manifest(&history_lock, &manifest).unwrap();
    assert_eq!(outcome, CommitOutcome::Committed);
    assert!(store.has_failed());
}

fn run_lock_is_exclusive(lake: &Lake) {
    let run_lock = lake.lock_run().unwrap();
    assert_matches!(lake.lock_run(), Err(Error::Locked(_)));
    drop(run_lock);
    lake.lock_run().unwrap();
}

fn commit_after_concurrent_gc_succeeds_or_fails_atomically(lake: &Lake) {
    publish_version(lake, 1);
    let recent_manifest = prepare_manifest(lake, 2).unwrap();
    expire_snapshots(lake, HOUR);
    assert_eq!(lake.publish(&recent_manifest).unwrap(), CommitOutcome::Committed);

    let checkpointed_manifest = prepare_manifest(lake, 3).unwrap();
    let unreferenced_manifest = prepare_manifest(lake, 4).unwrap();
    let record = StageRecord {
        name: "stage".into(),
        code: String::new(),
        settings: serde_json::Value::Null,
        inputs: BTreeMap::new(),
        outputs: checkpointed_manifest.tables.clone(),
        notes: serde_json::Value::Null,
        seconds: 1.0,
    };
    lake.save_checkpoint(Some(2), &record).unwrap();
    expire_snapshots(lake, Duration::ZERO);

    assert_matches!(lake.publish(&unreferenced_manifest), Err(Error::FileCollected(_)));
    assert_eq!(read_version(&lake.latest().unwrap()).unwrap(), 2);
    assert_eq!(lake.load_checkpoint(Some(2), "stage").unwrap(), Some(record));
    assert_eq!(lake.publish(&checkpointed_manifest).unwrap(), CommitOutcome::Committed);
    assert_eq!(lake.load_checkpoint(Some(3), "stage").unwrap(), None);
}

fn replaced_snapshot_expires_after_grace_period(lake: &Lake) {
    publish_with_time(lake, prepare_manifest(lake, 1).unwrap(), TimestampMicros::ago(1000 * HOUR));
    let first_snapshot = lake.latest().unwrap();
    publish_with_time(lake, prepare_manifest(lake, 2).unwrap(), TimestampMicros::ago(HOUR));

    assert!(expire_snapshots(lake, 2 * HOUR).is_empty(), "it was replaced only an hour ago");
    assert_eq!(read_version(&first_snapshot).unwrap(), 1);

    assert_eq!(expire_snapshots(lake, Duration::ZERO), [1]);
    assert_matches!(read_version(&first_snapshot), Err(Error::Expired(1)));
    assert_matches!(lake.open_snapshot(1), Err(Error::Expired(1)));
}

fn storage_limit_overrides_tags_and_retention(lake: &Lake) {
    for (source, age_in_hours) in [("tmdb", 9), ("wikipedia", 9), ("tmdb", 1), ("tmdb", 8)] {
        let page = Page {
            source: source.into(),
            item_id: Some(ItemId(1)),
            subject: "film".into(),
            record_id: generate_id(),
            fetched_at: TimestampMicros::ago(age_in_hours * HOUR),
        };
        let mut manifest = prepare_manifest(lake, 1).unwrap();
        manifest.tables.insert(PAGES.name().into(), lake.write(PAGES, &mut [page]).unwrap());
        publish_with_time(lake, manifest, TimestampMicros::now());
    }
    lake.set_tag("first", 1, false).unwrap();

    let limits = BTreeMap::from([("tmdb".into(), 5 * HOUR)]);
    let mut check_limits = |reader: &Reader| -> Result<Option<String>> {
        let expired_page = reader.read(PAGES)?.into_iter().find(|page| page.is_expired(&limits));
        Ok(expired_page.map(|page| page.source))
    };
    let policy = RetentionPolicy { snapshot_count: 9, ..RetentionPolicy::default() };
    let report = lake.collect_garbage(&build_catalog(), &policy, &mut check_limits, false).unwrap();

    assert_eq!(report.snapshots, [1]);
    assert_eq!(report.tags, ["first"]);
    assert_eq!(
        report.exceeded_limit.as_deref(),
        Some("tmdb"),
        "the latest snapshot is never deleted"
    );
    assert!(lake.list_tags().unwrap().is_empty());
    assert_eq!(count_table_parts(lake, "pages"), 3);
}

fn log_compaction_preserves_rows_and_old_snapshots(lake: &Lake) {
    append_labels(lake, 0..3);
    publish_version(lake, 1);
    for item_ids in [3..40, 40..80] {
        let row_count = item_ids.end;
        append_labels(lake, item_ids);
        lake.compact_logs(LOGS).unwrap();
        assert_eq!(lake.list_log_files(&LABELS.schema).unwrap().files.len(), 1);

        expire_snapshots(lake, Duration::ZERO);
        assert_eq!(get_label_ids(lake.read_log(LABELS)), Vec::from_iter(0..row_count));
        assert_eq!(lake.store.list("logs/labels").unwrap().len(), 3 + 1);
    }
    assert_eq!(get_label_ids(lake.latest().unwrap().read(LABELS)), [0, 1, 2]);
}

fn restored_log_part_is_read_only_if_not_compacted(lake: &Lake) {
    append_labels(lake, 0..40);
    let parts = lake.list_log_files(&LABELS.schema).unwrap().files;
    let backup: Vec<_> = parts.iter().map(|part| lake.read_file(part).unwrap()).collect();

    // The first part is absent during both compactions, like a slow upload.
    lake.store.delete([&parts[0].path]).unwrap();
    lake.compact_logs(LOGS).unwrap();
    expire_snapshots(lake, Duration::ZERO);
    append_labels(lake, 40..80);
    lake.compact_logs(LOGS).unwrap();
    for (part, bytes) in parts.iter().zip(backup) {
        lake.store.put(&part.path, bytes).unwrap();
    }

    let expected_ids = Vec::from_iter((1..80).chain([0]));
    assert_eq!(get_label_ids(lake.read_log(LABELS)), expected_ids);
    lake.compact_logs(LOGS).unwrap();
    expire_snapshots(lake, Duration::ZERO);
    assert_eq!(get_label_ids(lake.read_log(LABELS)), expected_ids);
    assert_eq!(lake.store.list("logs/labels").unwrap().len(), 2);
}

fn invalid_manifest_is_rejected_before_commit(lake: &Lake) {
    let corruptions: [fn(&mut TableFiles); 4] = [
        |table| table.row_count += 1,
        |table| table.files.clear(),
        |table| table.files[0].path.insert_str(0, "../"),
        |table| {
            table.files.push(table.files[0].clone());
            table.row_count *= 2;
        },
    ];
    for corrupt_table in corruptions {
        let mut manifest = prepare_manifest(lake, 1).unwrap();
        corrupt_table(manifest.tables.get_mut("tags").unwrap());
        assert_matches!(lake.publish(&manifest), Err(Error::InvalidManifest { .. }));
    }
    assert!(lake.try_latest().unwrap().is_none());

    let parts = prepare_manifest(lake, 1).unwrap().tables;
    assert_eq!(TableFiles::merge_parts(parts.iter().chain(&parts)).unwrap(), parts);
}

fn only_rename_changes_owner(lake: &Lake) {
    let publish_as = |name: &str| {
        let settings = serde_json::json!({ "name": name });
        lake.publish(&Manifest { settings, ..prepare_manifest(lake, 1).unwrap() })
    };
    assert_matches!(publish_as("films"), Ok(CommitOutcome::Committed));
    assert_matches!(publish_as("movies"), Err(Error::WrongPipeline { .. }));
    assert_matches!(
        lake.rename_pipeline("books", "movies", LOGS),
        Err(Error::NoSuchPipeline { .. })
    );

    lake.rename_pipeline("films", "movies", LOGS).unwrap();
    assert_matches!(publish_as("movies"), Ok(CommitOutcome::Committed));
    lake.roll_back(1, LOGS).unwrap();
    assert_matches!(publish_as("films"), Err(Error::WrongPipeline { .. }));
    assert_eq!(expire_snapshots(lake, Duration::ZERO), [1, 2, 3]);
}

fn non_empty_location_without_lake_is_rejected(lake: &Lake) {
    lake.store.put(".gitignore", "*".into()).unwrap();
    lake.lock_run().unwrap();
    lake.store.put("tables/sales.parquet", "foreign".into()).unwrap();
    assert_matches!(Lake::create(lake.location().clone()), Err(Error::NotALake { .. }));
    assert_matches!(run_gc(lake, RetentionPolicy::default(), true), Err(Error::NotALake { .. }));
}

fn verify_detects_each_kind_of_corruption(lake: &Lake) {
    append_labels(lake, [1]);
    publish_version(lake, 1);
    let segment = lake.add_segment("site", "response".into()).unwrap();
    let snapshot = lake.latest().unwrap();
    assert!(list_problems(lake).is_empty());

    let get_path = |table_name| snapshot.table_files(table_name).unwrap().files[0].path.clone();
    lake.store.put(&segment.path(), "RESPONSE".into()).unwrap();
    lake.store.put(&get_path("tags"), "short".into()).unwrap();
    lake.store.delete([get_path("labels")]).unwrap();

    assert_eq!(list_problems(lake), ["wrong checksum", "rows lost", "missing", "wrong size"]);
    assert_matches!(read_version(&snapshot), Err(Error::Corrupt { .. }));
    assert_matches!(snapshot.read(LABELS), Err(Error::MissingFile(_)));
}

fn newer_format_is_rejected_by_reads_commits_and_gc(lake: &Lake) {
    publish_version(lake, 1);
    let next_manifest =
        Manifest { snapshot: 3, parent: Some(2), ..prepare_manifest(lake, 3).unwrap() };
    let json = format!(r#"{{"format": {}}}"#, FORMAT + 1);
    lake.store.put("manifests/00000002.json", json.into()).unwrap();

    assert_matches!(lake.latest(), Err(Error::NewerFormat { .. }));
    assert_matches!(lake.publish(&next_manifest), Err(Error::NewerFormat { .. }));
    assert_matches!(
        run_gc(lake, RetentionPolicy::default(), false),
        Err(Error::NewerFormat { .. })
    );
    assert_eq!(read_version(&lake.open_snapshot(1).unwrap()).unwrap(), 1);
}

#[test]
#[ignore = "needs an S3 server and Azurite"]
fn lock_is_acquired_after_abandoned_lease_expires() {
    let lakes = [create_s3_lake(), create_azure_lake()];
    for lake in &lakes {
        lake.store.put(&format!("locks/run/{}", generate_id()), Default::default()).unwrap();
    }
    for lake in &lakes {
        let _run_lock = lake.lock_run().unwrap();
        assert_eq!(lake.store.list("locks/run").unwrap().len(), 1);
    }
}

#[test]
fn every_log_has_timestamp_column() {
    for log in LOGS {
        let columns = (log.columns)();
        assert!(columns.iter().any(|column| column.type_name() == "timestamp"), "{}", log.name);
    }
}
