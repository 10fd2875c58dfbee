//! Failures and crashes at each step of a commit, of garbage collection and of log compaction.

use std::{
    assert_matches, fs, io,
    os::unix::fs::symlink,
    path::Path,
    time::{Duration, SystemTime},
};

use guru_schema::tables::{LABELS, LOGS};

use super::{
    append_labels, count_table_parts, create_local_lake,
    faulty_store::{FailureMode, inject_failure},
    get_label_ids, list_problems, prepare_manifest, publish_version, read_version, run_gc,
};
use crate::{CommitOutcome, Error, Lake, RetentionPolicy};

const FAILURE_MODES: [FailureMode; 2] = [FailureMode::BeforeWrite, FailureMode::AfterWrite];

/// For each store call that `operation` makes: runs `set_up` on a new lake, runs `operation` with
/// that call failing, and passes the lake and the result to `check_result`.
fn fail_each_store_call<T>(
    set_up: impl Fn(&Lake),
    operation: impl Fn(&Lake) -> T,
    check_result: impl Fn(&Path, &Lake, T),
) {
    for failure_mode in FAILURE_MODES {
        for failing_call in 0.. {
            let (directory, lake) = create_local_lake();
            set_up(&lake);
            let (faulty_lake, store) = inject_failure(&lake, failing_call, failure_mode);
            check_result(directory.path(), &lake, operation(&faulty_lake));
            if !store.has_failed() {
                assert!(failing_call > 5);
                break;
            }
        }
    }
}

fn read_latest_link(root: &Path) -> String {
    fs::read_link(root.join("latest")).unwrap().display().to_string()
}

#[test]
fn commit_is_atomic_when_any_store_call_fails() {
    fail_each_store_call(
        |lake| publish_version(lake, 1),
        |lake| lake.publish(&prepare_manifest(lake, 2)?),
        |root, lake, outcome| {
            // A manifest that was persisted and then reported as failed counts as published.
            let is_published = matches!(
                outcome,
                Ok(CommitOutcome::Committed) | Err(Error::DerivedFileUpdate { .. })
            );
            let expected_version = if is_published { 2 } else { 1 };
            assert!(!matches!(outcome, Ok(CommitOutcome::Conflict)));
            assert_eq!(read_version(&lake.latest().unwrap()).unwrap(), expected_version);
            let mut links = fs::read_dir(root.join("latest/tags")).unwrap();
            assert!(links.all(|link| link.unwrap().path().exists()));

            publish_version(lake, 3);
            assert_eq!(read_latest_link(root), format!("snapshots/{}", expected_version + 1));
        },
    );
}

#[test]
fn gc_preserves_retained_snapshots_when_any_store_call_fails() {
    fail_each_store_call(
        |lake| {
            for version in 1..=4 {
                publish_version(lake, version);
            }
            lake.set_tag("release", 2, false).unwrap();
        },
        |lake| run_gc(lake, RetentionPolicy::default(), false).is_ok(),
        |_, lake, _| {
            assert!(list_problems(lake).is_empty());
            run_gc(lake, RetentionPolicy::default(), false).unwrap();
            assert_eq!(lake.list_snapshot_numbers().unwrap(), [2, 4]);
            assert_eq!(count_table_parts(lake, "tags"), 2);
        },
    );
}

#[test]
fn interrupted_log_compaction_neither_loses_nor_duplicates_rows() {
    let (_directory, lake) = create_local_lake();
    append_labels(&lake, 0..40);
    for failing_call in 0.. {
        let failure_mode =
            if failing_call % 2 == 0 { FailureMode::AfterWrite } else { FailureMode::BeforeWrite };
        let (faulty_lake, _) = inject_failure(&lake, failing_call, failure_mode);
        let result = faulty_lake.compact_logs(LOGS);
        assert_eq!(get_label_ids(lake.read_log(LABELS)), Vec::from_iter(0..40));
        if result.is_ok() {
            break;
        }
    }
    assert_eq!(lake.list_log_files(&LABELS.schema).unwrap().files.len(), 1);
}

#[test]
fn symlinks_are_repaired_after_crash_at_any_step() {
    let (directory, lake) = create_local_lake();
    let root = directory.path();
    publish_version(&lake, 1);
    publish_version(&lake, 2);
    let crash_simulations: [&dyn Fn() -> io::Result<()>; 4] = [
        &|| fs::rename(root.join("snapshots/2"), root.join("snapshots/.draft")),
        &|| fs::rename(root.join("latest"), root.join(".latest")),
        &|| {
            fs::remove_file(root.join("latest"))?;
            symlink("snapshots/1", root.join("latest"))
        },
        &|| fs::remove_dir_all(root.join("snapshots")),
    ];

    for simulate_crash in crash_simulations {
        simulate_crash().unwrap();
        lake.sync_symlinks().unwrap();
        assert_eq!(read_latest_link(root), "snapshots/2");
        for table_directory in ["latest/tags", "snapshots/1/tags"] {
            let links: Vec<_> = fs::read_dir(root.join(table_directory)).unwrap().collect();
            assert_matches!(&links[..], [Ok(link)] if link.path().exists());
        }
    }
}

#[test]
fn gc_deletes_stale_staging_files_but_not_recent_ones() {
    let (directory, lake) = create_local_lake();
    publish_version(&lake, 1);
    let stale_path = directory.path().join(format!("tables/tags/00000-{:032x}.parquet#1", 1));
    let recent_path = directory.path().join(format!("tables/tags/00000-{:032x}.parquet#1", 2));
    fs::File::create(&recent_path).unwrap();
    let stale_file = fs::File::create(&stale_path).unwrap();
    stale_file.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();

    run_gc(&lake, RetentionPolicy::default(), false).unwrap();
    assert!(recent_path.exists() && !stale_path.exists());
}

#[test]
fn commit_and_gc_preserve_foreign_files() {
    let (directory, lake) = create_local_lake();
    let foreign_paths = [
        "tables/tags/sales-2024.parquet",
        "snapshots/2024/june/photo.jpg",
        "archive/.keep",
        &format!("tables/tags_backup/00000-{:032x}.parquet", 1),
        &format!("snapshots/1/tags_copy/00000-{:032x}.parquet", 1),
    ]
    .map(|path| directory.path().join(path));
    publish_version(&lake, 1);
    for path in &foreign_paths {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }

    publish_version(&lake, 2);
    run_gc(&lake, RetentionPolicy::default(), false).unwrap();
    assert!(foreign_paths.iter().all(|path| path.exists()));
}
