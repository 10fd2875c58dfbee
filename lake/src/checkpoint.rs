//! Checkpoints of stages that are built but not yet published, which the next run can reuse.

use serde::{Deserialize, Serialize};

use crate::{Lake, Result, StageRecord, cache::format_cache_path};

/// A stage may build on its last published outputs, so a checkpoint is valid only while
/// `parent_snapshot` is the latest snapshot.
#[derive(Serialize, Deserialize)]
pub(crate) struct StageCheckpoint {
    #[serde(rename = "after")]
    pub(crate) parent_snapshot: Option<u64>,
    pub(crate) record: StageRecord,
}

impl Lake {
    /// Saves `record` for any run that starts from `parent_snapshot`.
    pub fn save_checkpoint(
        &self,
        parent_snapshot: Option<u64>,
        record: &StageRecord,
    ) -> Result<()> {
        let checkpoint = StageCheckpoint { parent_snapshot, record: record.clone() };
        self.write_cache(&format_checkpoint_key(&record.name), &checkpoint)
    }

    /// Loads the record saved for `stage_name` on top of `parent_snapshot`, if all its files exist.
    pub fn load_checkpoint(
        &self,
        parent_snapshot: Option<u64>,
        stage_name: &str,
    ) -> Result<Option<StageRecord>> {
        if let Some(checkpoint) = self.read_cache(&format_checkpoint_key(stage_name))?
            && self.is_checkpoint_reusable(&checkpoint, parent_snapshot)?
        {
            return Ok(Some(checkpoint.record));
        }
        Ok(None)
    }

    /// Whether a run that starts from `parent_snapshot` can reuse `checkpoint`.
    pub(crate) fn is_checkpoint_reusable(
        &self,
        checkpoint: &StageCheckpoint,
        parent_snapshot: Option<u64>,
    ) -> Result<bool> {
        Ok(checkpoint.parent_snapshot == parent_snapshot
            && self.contains_all_files(&checkpoint.record.outputs)?)
    }

    /// Lists every checkpoint with its path. A file that is not the checkpoint of the stage it is
    /// named after is foreign, and is omitted.
    pub(crate) fn list_checkpoints(&self) -> Result<Vec<(String, StageCheckpoint)>> {
        let mut checkpoints = Vec::new();
        for object in self.store.list("cache/stages")? {
            let path = object.path();
            if !path.ends_with(".json") {
                continue;
            }
            let json = self.store.get(path)?.unwrap_or_default();
            if let Ok(checkpoint) = serde_json::from_slice::<StageCheckpoint>(&json)
                && path == format_cache_path(&format_checkpoint_key(&checkpoint.record.name))
            {
                checkpoints.push((path.to_owned(), checkpoint));
            }
        }
        Ok(checkpoints)
    }
}

fn format_checkpoint_key(stage_name: &str) -> String {
    format!("stages/{stage_name}")
}
