//! The actions of one version of a Delta table.

use std::collections::HashSet;

use serde_json::{Value, json};
use uuid::Builder;

use crate::{DataFile, Manifest, TableFiles};

/// A writer must refuse a table that needs a feature which it does not know. Readers ignore it.
const READ_ONLY_FEATURE: &str = "guruReadOnly";

/// One table in one snapshot.
#[derive(Clone, Copy)]
pub(super) struct TableVersion<'a> {
    pub(super) number: u64,
    pub(super) table_name: &'a str,
    pub(super) manifest: &'a Manifest,
    pub(super) columns: &'a [(String, String)],
    pub(super) files: &'a [DataFile],
    /// The table in version `number - 1`, if the log has that version.
    pub(super) base: Option<&'a TableFiles>,
}

impl TableVersion<'_> {
    /// The actions that turn `base` into this version, starting with `commitInfo`.
    pub(super) fn list_commit_actions(&self) -> Vec<Value> {
        let mut actions = vec![self.build_commit_info()];
        let Some(base) = self.base else {
            actions.extend(self.list_state_actions(true));
            return actions;
        };
        if base.columns != self.columns {
            actions.push(self.build_metadata());
        }
        let removed_files = subtract_files(&base.files, self.files);
        actions.extend(removed_files.map(|file| self.build_remove(file)));
        let added_files = subtract_files(self.files, &base.files);
        actions.extend(added_files.map(|file| self.build_add(file, true)));
        actions
    }

    /// The actions that define this version by themselves.
    pub(super) fn list_state_actions(&self, is_data_change: bool) -> Vec<Value> {
        let protocol = json!({ "protocol": {
            "minReaderVersion": 1,
            "minWriterVersion": 7,
            "writerFeatures": [READ_ONLY_FEATURE],
        }});
        let mut actions = vec![protocol, self.build_metadata()];
        actions.extend(self.files.iter().map(|file| self.build_add(file, is_data_change)));
        actions
    }

    pub(super) fn build_commit_info(&self) -> Value {
        let Manifest { snapshot, run_id, .. } = self.manifest;
        json!({ "commitInfo": {
            "timestamp": self.timestamp_millis(),
            "operation": "WRITE",
            "operationParameters": { "mode": "Overwrite" },
            "engineInfo": "guru",
            "snapshot": snapshot,
            "runId": run_id,
            // Spark's `DESCRIBE HISTORY` shows only the standard fields, such as this one.
            "userMetadata": format!("snapshot {snapshot}"),
        }})
    }

    fn build_metadata(&self) -> Value {
        // A file that predates a column reads as null in it, so every column is nullable.
        let fields = self.columns.iter().map(|(name, type_name)| {
            json!({ "name": name, "type": convert_type(type_name), "nullable": true, "metadata": {} })
        });
        let schema = json!({ "type": "struct", "fields": Value::from_iter(fields) });
        json!({ "metaData": {
            "id": derive_table_id(self.table_name),
            "name": self.table_name,
            "format": { "provider": "parquet", "options": {} },
            "schemaString": schema.to_string(),
            "partitionColumns": [],
            "configuration": { "delta.enableExpiredLogCleanup": "false" },
        }})
    }

    /// The statistics have no minimum or maximum, which would copy users' ids into the log. Engines
    /// still skip row groups by those in the Parquet footers.
    fn build_add(&self, file: &DataFile, is_data_change: bool) -> Value {
        json!({ "add": {
            "path": file.file_name(),
            "partitionValues": {},
            "size": file.size,
            "modificationTime": self.timestamp_millis(),
            "dataChange": is_data_change,
            "stats": json!({ "numRecords": file.row_count }).to_string(),
        }})
    }

    fn build_remove(&self, file: &DataFile) -> Value {
        json!({ "remove": {
            "path": file.file_name(),
            "deletionTimestamp": self.timestamp_millis(),
            "dataChange": true,
            "extendedFileMetadata": true,
            "partitionValues": {},
            "size": file.size,
        }})
    }

    fn timestamp_millis(&self) -> i64 {
        self.manifest.created_at.0.div_euclid(1000)
    }
}

/// Iterates over the `files` that are not in `excluded_files`.
pub(super) fn subtract_files<'a>(
    files: &'a [DataFile],
    excluded_files: &'a [DataFile],
) -> impl Iterator<Item = &'a DataFile> {
    let excluded_paths: HashSet<&str> = excluded_files.iter().map(|file| &*file.path).collect();
    files.iter().filter(move |file| !excluded_paths.contains(&*file.path))
}

/// Converts a manifest's type name to a Delta type.
fn convert_type(type_name: &str) -> Value {
    if let Some(element) = type_name.strip_prefix("list<").and_then(|rest| rest.strip_suffix('>')) {
        return json!({ "type": "array", "elementType": convert_type(element), "containsNull": true });
    }
    json!(match type_name {
        "int8" => "byte",
        "int16" => "short",
        "int32" => "integer",
        "int64" => "long",
        "float32" => "float",
        "float64" => "double",
        // `boolean`, `string` and `timestamp` have the same names.
        _ => type_name,
    })
}

/// Derives a UUID from the name alone, so that a repaired log keeps its id.
fn derive_table_id(table_name: &str) -> String {
    let mut bytes = [0; 16];
    blake3::Hasher::new().update(table_name.as_bytes()).finalize_xof().fill(&mut bytes);
    Builder::from_random_bytes(bytes).into_uuid().to_string()
}
