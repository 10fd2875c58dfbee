//! The files that make a table's directory a Delta table, derived from the retained manifests.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde_json::{Value, json};

use super::{
    actions::{TableVersion, subtract_files},
    checkpoint::{decode_checkpoint, encode_checkpoint},
};
use crate::{DataFile, Manifest, Result, TableFiles, layout::format_delta_log_path, store::Store};

/// A reader opens one checkpoint and fewer than this number of later commits.
pub(super) const CHECKPOINT_INTERVAL: u64 = 10;

/// A file that a Delta table must have.
pub(super) struct DeltaFile<'a> {
    /// Relative to the lake.
    pub(super) path: String,
    pub(super) version: TableVersion<'a>,
    kind: DeltaFileKind<'a>,
}

#[derive(Clone, Copy)]
enum DeltaFileKind<'a> {
    /// A file of `logs/`, under a second name in the table's directory, because delta-rs and polars
    /// read no file outside it. It is a hard link on a disk, and a copy in an object store.
    LogAlias(&'a DataFile),
    Checkpoint,
    Commit,
    /// `_last_checkpoint`, which spares readers from listing older versions.
    CheckpointPointer,
}

/// Lists the Delta files of `table_name`, given the retained `manifests` in ascending order. If they
/// are written in the returned order, a reader never finds a version that is incomplete.
pub(super) fn list_delta_files<'a>(
    table_name: &'a str,
    manifests: &[&'a Manifest],
) -> Vec<DeltaFile<'a>> {
    let mut files = Vec::new();
    let mut last_checkpoint = None;
    for version in list_versions(table_name, manifests) {
        let base_files = version.base.map_or(&[][..], |base| &base.files);
        for file in subtract_files(version.files, base_files) {
            if file.path.starts_with("logs/") {
                files.push(DeltaFile::new(version, DeltaFileKind::LogAlias(file)));
            }
        }
        let needs_checkpoint =
            version.base.is_none() || version.number.is_multiple_of(CHECKPOINT_INTERVAL);
        if needs_checkpoint && version.number > 0 {
            files.push(DeltaFile::new(version, DeltaFileKind::Checkpoint));
            last_checkpoint = Some(version);
        }
        files.push(DeltaFile::new(version, DeltaFileKind::Commit));
    }
    if let Some(version) = last_checkpoint {
        files.push(DeltaFile::new(version, DeltaFileKind::CheckpointPointer));
    }
    files
}

/// Returns the name of every table in `manifests`.
pub(super) fn collect_table_names<'a>(manifests: &[&'a Manifest]) -> BTreeSet<&'a str> {
    manifests.iter().flat_map(|manifest| manifest.tables.keys()).map(String::as_str).collect()
}

/// Lists a version for each snapshot that has the table, and an empty one where the table is dropped.
fn list_versions<'a>(table_name: &'a str, manifests: &[&'a Manifest]) -> Vec<TableVersion<'a>> {
    let mut versions = Vec::new();
    let mut previous: Option<(u64, &TableFiles)> = None;
    for &manifest in manifests {
        let number = manifest.snapshot;
        let table = manifest.tables.get(table_name);
        let (columns, files) = match (table, previous) {
            (Some(table), _) => (&table.columns[..], &table.files[..]),
            (None, Some((_, dropped_table))) => (&dropped_table.columns[..], &[][..]),
            (None, None) => continue,
        };
        let mut version = TableVersion { number, table_name, manifest, columns, files, base: None };
        match previous {
            Some((previous_number, base)) if previous_number + 1 == number => {
                version.base = Some(base);
            }
            // Delta counts from 0 and snapshots from 1, so the first snapshot is both versions.
            None if number == 1 => {
                versions.push(TableVersion { number: 0, ..version });
                version.base = table;
            }
            _ => {}
        }
        versions.push(version);
        previous = table.map(|table| (number, table));
    }
    versions
}

impl<'a> DeltaFile<'a> {
    fn new(version: TableVersion<'a>, kind: DeltaFileKind<'a>) -> Self {
        let TableVersion { table_name, number, .. } = version;
        let format_path = |name: &str| format_delta_log_path(table_name, name);
        let path = match kind {
            DeltaFileKind::LogAlias(file) => format!("tables/{table_name}/{}", file.file_name()),
            DeltaFileKind::Checkpoint => format_path(&format!("{number:020}.checkpoint.parquet")),
            DeltaFileKind::Commit => format_path(&format!("{number:020}.json")),
            DeltaFileKind::CheckpointPointer => format_path("_last_checkpoint"),
        };
        Self { path, version, kind }
    }

    /// Whether the content at this path changes as versions are added.
    pub(super) fn is_mutable(&self) -> bool {
        matches!(self.kind, DeltaFileKind::CheckpointPointer)
    }

    /// Whether a reader of `snapshot`, or of a later one, can need this file.
    pub(super) fn is_needed_from(&self, snapshot: u64) -> bool {
        matches!(self.kind, DeltaFileKind::LogAlias(_))
            || self.version.number >= snapshot - snapshot % CHECKPOINT_INTERVAL
    }

    pub(super) fn write(&self, store: &Store) -> Result<()> {
        match self.kind {
            DeltaFileKind::LogAlias(file) => store.copy(&file.path, &self.path),
            _ => store.put(&self.path, self.encode()),
        }
    }

    /// Whether the file exists with the expected content.
    pub(super) fn is_valid(&self, store: &Store) -> Result<bool> {
        let Some(bytes) = store.get(&self.path)? else { return Ok(false) };
        Ok(match self.kind {
            DeltaFileKind::LogAlias(file) => blake3::hash(&bytes).to_hex().as_str() == file.blake3,
            DeltaFileKind::Checkpoint => {
                decode_checkpoint(bytes) == decode_checkpoint(self.encode())
            }
            // It may have been written against a base that has since expired. Readers get this
            // version from its checkpoint, and only `commitInfo` from here.
            DeltaFileKind::Commit if self.version.base.is_none() && self.version.number > 0 => {
                let actions = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>();
                let actions: Vec<_> = actions.collect::<Result<_, _>>().unwrap_or_default();
                actions.first() == Some(&self.version.build_commit_info())
            }
            DeltaFileKind::Commit | DeltaFileKind::CheckpointPointer => bytes == self.encode(),
        })
    }

    fn encode(&self) -> Bytes {
        let version = &self.version;
        match self.kind {
            DeltaFileKind::LogAlias(_) => unreachable!("an alias is copied"),
            DeltaFileKind::Checkpoint => encode_checkpoint(&version.list_state_actions(false)),
            DeltaFileKind::Commit => {
                let actions = version.list_commit_actions();
                String::from_iter(actions.iter().map(|action| format!("{action}\n"))).into()
            }
            DeltaFileKind::CheckpointPointer => {
                let action_count = version.list_state_actions(false).len();
                json!({ "version": version.number, "size": action_count }).to_string().into()
            }
        }
    }
}
