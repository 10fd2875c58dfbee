//! Model-based test: random sequences of operations, compared with an in-memory reference model.

use std::{collections::BTreeMap, fs};

use guru_schema::tables::{LABELS, LOGS};

use super::{
    append_labels, create_local_lake, get_label_ids, list_problems, prepare_manifest,
    publish_version, read_version, run_gc,
};
use crate::{Error, Lake, RetentionPolicy};

#[derive(Clone, Copy, Debug)]
struct ModelSnapshot {
    version: i32,
    label_count: i32,
}

#[derive(Default)]
struct Model {
    snapshots: BTreeMap<u64, ModelSnapshot>,
    tags: BTreeMap<String, u64>,
    label_count: i32,
}

impl Model {
    fn latest_number(&self) -> u64 {
        self.snapshots.keys().copied().max().unwrap_or(0)
    }

    fn add_snapshot(&mut self, version: i32) {
        let snapshot = ModelSnapshot { version, label_count: self.label_count };
        self.snapshots.insert(self.latest_number() + 1, snapshot);
    }

    /// Applies the same random operation to `lake` and to the model.
    fn apply_random_operation(&mut self, lake: &Lake, rng: &mut fastrand::Rng) {
        let number = rng.u64(1..=self.latest_number() + 1);
        let snapshot = self.snapshots.get(&number).copied();
        let tag = format!("tag{}", rng.u8(..3));
        // Versions repeat, so that snapshots share files, and deleted files are written again.
        let version = rng.i32(1..5);

        match rng.u8(..10) {
            0..=2 => {
                publish_version(lake, version);
                self.add_snapshot(version);
            }
            3 => {
                assert_eq!(lake.roll_back(number, LOGS).is_ok(), snapshot.is_some());
                if let Some(snapshot) = snapshot {
                    self.add_snapshot(snapshot.version);
                }
            }
            4 => {
                assert_eq!(lake.set_tag(&tag, number, true).is_ok(), snapshot.is_some());
                if snapshot.is_some() {
                    self.tags.insert(tag, number);
                }
            }
            5 => assert_eq!(lake.remove_tag(&tag).ok(), self.tags.remove(&tag)),
            6 => {
                // Leaves unreferenced files.
                prepare_manifest(lake, version).unwrap();
            }
            7 => {
                let item_ids = self.label_count..self.label_count + rng.i32(1..25);
                self.label_count = item_ids.end;
                append_labels(lake, item_ids);
                lake.compact_logs(LOGS).unwrap();
            }
            _ => {
                let snapshot_count = rng.usize(..4);
                let dry_run = rng.u8(..4) == 0;
                self.collect_garbage(lake, snapshot_count, dry_run);
            }
        }
    }

    fn collect_garbage(&mut self, lake: &Lake, snapshot_count: usize, dry_run: bool) {
        let mut expired_numbers: Vec<_> = self.snapshots.keys().copied().collect();
        expired_numbers.truncate(self.snapshots.len().saturating_sub(snapshot_count.max(1)));
        expired_numbers.retain(|number| !self.tags.values().any(|tagged| tagged == number));

        let policy = RetentionPolicy { snapshot_count, ..RetentionPolicy::default() };
        assert_eq!(run_gc(lake, policy, dry_run).unwrap().snapshots, expired_numbers);
        if !dry_run {
            self.snapshots.retain(|number, _| !expired_numbers.contains(number));
        }
    }

    fn assert_matches_lake(&self, lake: &Lake) {
        for number in 1..=self.latest_number() {
            match (lake.open_snapshot(number), self.snapshots.get(&number)) {
                (Ok(snapshot), Some(expected)) => {
                    assert_eq!(read_version(&snapshot).unwrap(), expected.version);
                    let label_count = snapshot.table_files(LABELS.name()).unwrap().row_count;
                    assert_eq!(label_count, expected.label_count as u64);
                }
                (Err(Error::Expired(_)), None) => {}
                (actual, expected) => {
                    panic!("snapshot {number}: expected {expected:?}, got error {:?}", actual.err())
                }
            }
        }
        assert_eq!(lake.list_tags().unwrap(), self.tags);
    }
}

#[test]
fn random_operation_sequences_match_model() {
    let seed_count = std::env::var("GURU_TEST_SEEDS").map_or(6, |value| value.parse().unwrap());
    for seed in 0..seed_count {
        println!("seed {seed}");
        let (directory, lake) = create_local_lake();
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut model = Model::default();
        for _ in 0..50 {
            model.apply_random_operation(&lake, &mut rng);
            model.assert_matches_lake(&lake);
        }

        assert_eq!(get_label_ids(lake.read_log(LABELS)), Vec::from_iter(0..model.label_count));
        assert!(list_problems(&lake).is_empty());
        let snapshot_directories = fs::read_dir(directory.path().join("snapshots")).unwrap();
        assert_eq!(snapshot_directories.count(), model.snapshots.len());
    }
}
