//! Queries on the snapshot history of a lake.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use guru_lake::{Lake, Manifest, Snapshot};
use guru_schema::{
    TimestampMicros,
    tables::{AUDITS, Audit, ITEMS},
};
use serde::Serialize;

/// One entry of a lake's history.
#[derive(Debug, Serialize)]
pub struct SnapshotSummary {
    /// The snapshot's number.
    pub snapshot: u64,
    /// When it was published.
    pub created_at: TimestampMicros,
    /// The tags that point to it.
    pub tags: Vec<String>,
    /// The row count of `items`.
    #[serde(rename = "items")]
    pub item_count: u64,
    /// The total size of its table files.
    #[serde(rename = "bytes")]
    pub size_bytes: u64,
    /// The stages whose records differ from those of the previous retained snapshot.
    #[serde(rename = "changed")]
    pub changed_stages: Vec<String>,
    /// The snapshot whose tables it republishes, after a rollback or a rename.
    pub restores: Option<u64>,
    /// The pipeline's previous name, if this snapshot renamed it.
    pub renamed_from: Option<String>,
    /// Whether its tables are the result of `guru erase`.
    pub erasure: bool,
}

/// Summarises the snapshots of `lake`, oldest first. Fails if there are none.
pub fn summarise_snapshots(lake: &Lake) -> Result<Vec<SnapshotSummary>> {
    let snapshots = lake.list_snapshots()?;
    let tags = lake.list_tags()?;
    ensure!(!snapshots.is_empty(), guru_lake::Error::NoSnapshot(lake.location().to_string()));

    let mut summaries = Vec::new();
    let mut previous_manifest = None;
    for snapshot in &snapshots {
        let manifest = &snapshot.manifest;
        let files = manifest.tables.values().flat_map(|table| &table.files);
        summaries.push(SnapshotSummary {
            snapshot: manifest.snapshot,
            created_at: manifest.created_at,
            tags: select_tags(&tags, manifest.snapshot),
            item_count: manifest.tables.get(ITEMS.name()).map_or(0, |items| items.row_count),
            size_bytes: files.map(|file| file.size).sum(),
            changed_stages: list_changed_stages(manifest, previous_manifest),
            restores: manifest.restores,
            renamed_from: manifest.renamed_from.clone(),
            erasure: manifest.erasure,
        });
        previous_manifest = Some(manifest);
    }
    Ok(summaries)
}

/// Returns the names in `tags` that point to `snapshot_number`.
pub fn select_tags(tags: &BTreeMap<String, u64>, snapshot_number: u64) -> Vec<String> {
    tags.iter()
        .filter(|&(_, &target)| target == snapshot_number)
        .map(|(name, _)| name.clone())
        .collect()
}

/// Reads the audit results of `snapshot`. Empty if it has no `audits` table.
pub fn read_audits(snapshot: &Snapshot) -> Result<Vec<Audit>> {
    if !snapshot.has_table(AUDITS) {
        return Ok(Vec::new());
    }
    Ok(snapshot.read(AUDITS)?)
}

/// Returns the default target of a rollback: the parent of the snapshot that first published the
/// latest tables. A second rollback therefore goes further back, and does not undo the first.
pub fn find_rollback_target(lake: &Lake) -> Result<u64> {
    let mut manifest = lake.latest()?.manifest;
    while let Some(restored_number) = manifest.restores {
        manifest = lake.open_snapshot(restored_number)?.manifest;
    }
    manifest.parent.with_context(|| {
        format!(
            "cannot roll back: the latest tables are those of snapshot {}, which has no parent",
            manifest.snapshot
        )
    })
}

fn list_changed_stages(manifest: &Manifest, previous_manifest: Option<&Manifest>) -> Vec<String> {
    manifest
        .stages
        .iter()
        .filter(|stage| previous_manifest.is_none_or(|previous| !previous.stages.contains(stage)))
        .map(|stage| stage.name.clone())
        .collect()
}
