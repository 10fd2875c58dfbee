//! The stage cache. A result is keyed by the stage's code fingerprint, settings and input
//! fingerprints. It is found in the parent manifest, or in the checkpoint of an unpublished run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use guru_lake::{Lake, StageRecord};
use guru_schema::tables::LOGS;
use serde_json::Value;

use super::{RunState, Stage, Tables, inputs::StageFiles};
use crate::diff_settings;

/// A stage's current inputs and its cached results.
pub struct StageCacheStatus {
    pub input_tables: Tables,
    pub input_files: StageFiles,
    /// The record that building the stage now would produce, without outputs.
    pub expected_record: StageRecord,
    /// The stage's record in the parent snapshot.
    pub parent_record: Option<StageRecord>,
    parent_snapshot: Option<u64>,
    /// The record of a build since the parent snapshot.
    checkpoint: Option<StageRecord>,
}

impl RunState<'_> {
    /// Fingerprints the inputs of `stage`, and loads its cached records.
    pub fn load_cache_status(&mut self, stage: &Stage) -> Result<StageCacheStatus> {
        let input_names: Vec<&str> = stage.input_tables().collect();
        let mut input_tables = self.collect_tables()?;
        input_tables.retain(|name, _| input_names.contains(&name.as_str()));
        let mut fingerprints: BTreeMap<_, _> =
            input_tables.iter().map(|(name, files)| (name.clone(), files.fingerprint())).collect();

        for log in LOGS.iter().filter(|log| input_names.contains(&log.name)) {
            // A log is append-only, so its row count identifies its content even after compaction.
            let files = self.lake.list_log_files(log)?;
            fingerprints.insert(log.name.into(), format!("{} rows", files.row_count));
            input_tables.insert(log.name.into(), files);
        }

        let input_files = self.input_resolver.resolve_sources(&stage.input_files)?;
        for ((name, fingerprint), number) in input_files.fingerprints.iter().zip(1..) {
            let key = format!("{name}{}{number})", StageRecord::FILE_KEY_MARKER);
            fingerprints.insert(key, fingerprint.clone());
        }

        let parent_record = self.parent_records().iter().find(|record| record.name == stage.name);
        let mut status = StageCacheStatus {
            input_tables,
            input_files,
            expected_record: StageRecord {
                name: stage.name.clone(),
                code: stage.code_fingerprint.into(),
                settings: stage.settings.clone(),
                inputs: fingerprints,
                outputs: Tables::new(),
                notes: Value::Null,
                seconds: 0.0,
            },
            parent_record: parent_record.cloned(),
            parent_snapshot: self.parent_snapshot(),
            checkpoint: None,
        };
        if stage.is_volatile || status.find_up_to_date_record().is_none() {
            status.checkpoint = self.lake.load_checkpoint(status.parent_snapshot, &stage.name)?;
        }
        Ok(status)
    }
}

impl StageCacheStatus {
    /// The cached records, newest first.
    fn cached_records(&self) -> impl Iterator<Item = &StageRecord> {
        self.checkpoint.iter().chain(&self.parent_record)
    }

    /// The newest cached record, even if it is out of date.
    pub fn newest_record(&self) -> Option<&StageRecord> {
        self.cached_records().next()
    }

    /// Returns a cached record whose code, settings and inputs all match `expected_record`.
    pub fn find_up_to_date_record(&self) -> Option<&StageRecord> {
        self.cached_records().find(|record| {
            self.has_same_code_and_settings(record) && record.inputs == self.expected_record.inputs
        })
    }

    /// Returns a cached record whose settings and table fingerprints match `expected_record`. Its
    /// file hashes, log lengths and code may differ. Such a record can be published.
    pub fn find_consistent_record(&self) -> Option<&StageRecord> {
        if let Some(record) = self.find_up_to_date_record() {
            return Some(record);
        }
        self.cached_records().find(|record| {
            record.settings == self.expected_record.settings
                && self.list_changed_inputs(record).into_iter().all(is_file_or_log)
        })
    }

    /// Whether the code and settings of `record` match `expected_record`.
    pub fn has_same_code_and_settings(&self, record: &StageRecord) -> bool {
        record.code == self.expected_record.code && record.settings == self.expected_record.settings
    }

    /// Lists the inputs whose fingerprints differ between `record` and `expected_record`.
    pub fn list_changed_inputs<'a>(&'a self, record: &'a StageRecord) -> BTreeSet<&'a str> {
        let old_inputs = &record.inputs;
        let new_inputs = &self.expected_record.inputs;
        let keys = old_inputs.keys().chain(new_inputs.keys()).map(String::as_str);
        keys.filter(|&key| old_inputs.get(key) != new_inputs.get(key)).collect()
    }

    /// Describes the differences from the closest cached record, except in `ignored_tables`. The
    /// list is empty if the stage is up to date.
    pub fn list_stale_reasons(&self, ignored_tables: &[&str]) -> Vec<String> {
        self.cached_records()
            .map(|record| self.describe_differences(record, ignored_tables))
            .min_by_key(Vec::len)
            .unwrap_or_else(|| vec!["it has never been built".into()])
    }

    fn describe_differences(&self, record: &StageRecord, ignored_tables: &[&str]) -> Vec<String> {
        let mut differences = Vec::new();
        if record.code != self.expected_record.code {
            differences.push("guru's code changed".to_owned());
        }
        differences.extend(diff_settings(&record.settings, &self.expected_record.settings));
        for key in self.list_changed_inputs(record) {
            if !ignored_tables.contains(&key) {
                differences.push(self.describe_changed_input(record, key));
            }
        }
        differences
    }

    fn describe_changed_input(&self, record: &StageRecord, key: &str) -> String {
        let Some((file_name, _)) = key.rsplit_once(StageRecord::FILE_KEY_MARKER) else {
            return format!("table {key} changed");
        };
        if !record.inputs.contains_key(key) {
            format!("{file_name} is new")
        } else if !self.expected_record.inputs.contains_key(key) {
            format!("{file_name} is no longer read")
        } else {
            format!("{file_name} changed")
        }
    }

    /// Completes `expected_record` with the results of a build of `stage`, and saves it so that a
    /// later run can reuse it if this one does not publish.
    pub fn save_checkpoint(
        &self,
        lake: &Lake,
        stage: &Stage,
        outputs: Tables,
        notes: Value,
        seconds: f64,
    ) -> Result<StageRecord> {
        let declared_tables: BTreeSet<&str> = stage.outputs.iter().copied().collect();
        let written_tables: BTreeSet<&str> = outputs.keys().map(String::as_str).collect();
        ensure!(
            declared_tables == written_tables,
            "stage `{}` declared outputs {declared_tables:?} but wrote {written_tables:?}",
            stage.name
        );
        let record = StageRecord { outputs, notes, seconds, ..self.expected_record.clone() };
        lake.save_checkpoint(self.parent_snapshot, &record)?;
        Ok(record)
    }
}

fn is_file_or_log(input_key: &str) -> bool {
    input_key.contains(StageRecord::FILE_KEY_MARKER) || LOGS.iter().any(|log| log.name == input_key)
}
