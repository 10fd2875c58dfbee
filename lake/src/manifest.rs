//! The manifest: the JSON document that defines one snapshot.

use std::collections::{BTreeMap, BTreeSet};

use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{DataFile, Error, Result, TableFiles};

/// The version of the lake's format that this code writes, and the newest it reads.
pub const FORMAT: u32 = 4;

/// The tables, settings and lineage of one snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The [`FORMAT`] of the code that wrote this manifest.
    pub format: u32,
    /// The snapshot number, starting at 1.
    pub snapshot: u64,
    /// The number of the previous snapshot.
    pub parent: Option<u64>,
    /// The number of the snapshot whose tables a rollback or rename published again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    /// The pipeline's previous name, if a rename published this snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Every `renamed_from` up to this snapshot. The commit sets it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_names: BTreeSet<String>,
    /// Whether an erasure removed rows after the stages were built, so that aggregates in other
    /// tables may still count them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erasure: bool,
    /// The id of the run that published this snapshot.
    pub run_id: String,
    /// The publication time.
    pub created_at: TimestampMicros,
    /// The pipeline's settings, with every default filled in and the credentials in URLs redacted.
    #[serde(with = "guru_schema::redact::settings")]
    pub settings: serde_json::Value,
    /// The lineage of each stage's outputs.
    pub stages: Vec<StageRecord>,
    /// The files of every table.
    pub tables: BTreeMap<String, TableFiles>,
}

/// The inputs and outputs of one stage. The outputs are reused while `code`, `settings` and
/// `inputs` are unchanged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StageRecord {
    /// The stage's name.
    pub name: String,
    /// A fingerprint of its code.
    pub code: String,
    /// The settings it depends on.
    pub settings: serde_json::Value,
    /// A fingerprint of the content of each table and file it read.
    pub inputs: BTreeMap<String, String>,
    /// Its part of each table it wrote.
    pub outputs: BTreeMap<String, TableFiles>,
    /// Stage-specific metadata, such as whether the build was incremental.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub notes: serde_json::Value,
    /// The build duration in seconds.
    pub seconds: f64,
}

impl StageRecord {
    /// Distinguishes a file from a table in [`Self::inputs`], as in `ratings.csv (file 1)`.
    pub const FILE_KEY_MARKER: &str = " (file ";

    /// Iterates over the name and the fingerprint of each input that is a file.
    pub fn iter_file_inputs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inputs.iter().filter_map(|(key, fingerprint)| {
            Some((key.rsplit_once(Self::FILE_KEY_MARKER)?.0, fingerprint.as_str()))
        })
    }
}

impl Manifest {
    /// Creates an empty manifest that follows the snapshot `parent`, with a new `run_id`.
    pub fn from_parent(parent: Option<u64>) -> Self {
        Self {
            format: FORMAT,
            snapshot: parent.unwrap_or(0) + 1,
            parent,
            restores: None,
            renamed_from: None,
            former_names: BTreeSet::new(),
            erasure: false,
            run_id: generate_id(),
            created_at: TimestampMicros::now(),
            settings: serde_json::Value::Null,
            stages: Vec::new(),
            tables: BTreeMap::new(),
        }
    }

    /// Iterates over every referenced file, with duplicates. This includes the stages' outputs,
    /// since `tables` omits a stage's empty part of a table.
    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        let parts = self.stages.iter().flat_map(|stage| stage.outputs.values());
        self.tables.values().chain(parts).flat_map(|table| &table.files)
    }

    /// Checks the invariants on which readers and symlinks depend.
    pub(crate) fn validate(&self) -> Result<()> {
        let to_error = |reason| Error::InvalidManifest { number: self.snapshot, reason };
        let parent = self.parent.unwrap_or(0);
        if self.snapshot != parent + 1 {
            return Err(to_error(format!("`parent` = {parent} is not the previous number")));
        }
        for (name, table) in &self.tables {
            if let Some(violation) = table.find_violation(name) {
                return Err(to_error(format!("table `{name}` {violation}")));
            }
        }
        Ok(())
    }

    pub(crate) fn parse(path: &str, bytes: &[u8]) -> Result<Self> {
        // The version is parsed first, since a later format may change everything else.
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let to_error = |error| Error::corrupt(path, error);
        let Version { format } = serde_json::from_slice(bytes).map_err(to_error)?;
        if format > FORMAT {
            return Err(Error::NewerFormat { path: path.into(), version: format });
        }
        serde_json::from_slice(bytes).map_err(to_error)
    }
}

/// Generates a random UUID as 32 hexadecimal digits, to identify a run, a lease claim or a file.
pub fn generate_id() -> String {
    Uuid::new_v4().simple().to_string()
}
