//! The state that a run accumulates on top of its parent snapshot.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use guru_lake::{Lake, Manifest, Reader, StageRecord, TableFiles};

use super::{change_cache::ChangeCache, inputs::InputResolver};

/// The files of each table, by table name.
pub type Tables = BTreeMap<String, TableFiles>;

/// The records of the stages that have finished so far.
pub struct RunState<'a> {
    pub lake: &'a Lake,
    /// The manifest that was the latest when the run started.
    pub parent: Option<Arc<Manifest>>,
    pub input_resolver: InputResolver,
    pub records: Vec<StageRecord>,
    pub(super) change_cache: ChangeCache,
}

impl<'a> RunState<'a> {
    /// Starts from the latest snapshot of `lake`, with no finished stage.
    pub fn load(lake: &'a Lake) -> Result<Self> {
        let parent = lake.try_latest()?.map(|snapshot| Arc::new(snapshot.manifest));
        Ok(Self {
            lake,
            parent,
            input_resolver: InputResolver::load(lake)?,
            records: Vec::new(),
            change_cache: ChangeCache::default(),
        })
    }

    /// The number of the parent snapshot.
    pub fn parent_snapshot(&self) -> Option<u64> {
        self.parent.as_ref().map(|parent| parent.snapshot)
    }

    /// The stage records of the parent snapshot.
    pub fn parent_records(&self) -> &[StageRecord] {
        self.parent.as_ref().map_or(&[], |parent| &parent.stages)
    }

    /// Merges the outputs of the finished stages.
    pub fn collect_tables(&self) -> Result<Tables> {
        // Sorted by name, so that the order of a table's parts does not depend on execution order.
        let mut records = Vec::from_iter(&self.records);
        records.sort_by_key(|record| &record.name);
        Ok(TableFiles::merge_parts(records.into_iter().flat_map(|record| &record.outputs))?)
    }

    /// Opens a reader on the outputs of the finished stages.
    pub fn open_tables(&self) -> Result<Reader> {
        Ok(self.lake.reader(self.collect_tables()?))
    }
}
