//! The candidates that a labeller compares with an item.

use std::{collections::BTreeMap, sync::Arc};

use guru_recommend::{SimilarQuery, labelling::LabellingSettings};
use guru_schema::ItemId;
use quick_cache::sync::Cache;

use crate::{
    http_error::{HttpError, Result},
    snapshot::LoadedSnapshot,
    snapshot_cache::SnapshotCache,
};

const MAX_CACHED_LISTS: usize = 256;

/// Maps each candidate to the names of the methods that proposed it.
pub type Candidates = BTreeMap<ItemId, Vec<String>>;

/// Caches candidate lists, so that saving a label does not rank the catalogue again.
pub struct CandidateCache {
    settings: LabellingSettings,
    /// Keyed by snapshot number and item id.
    lists: Cache<(u64, ItemId), Arc<Candidates>>,
}

impl CandidateCache {
    pub fn new(settings: LabellingSettings) -> Self {
        Self { settings, lists: Cache::new(MAX_CACHED_LISTS) }
    }

    /// Returns the union of each method's top `labelling.per_method` results for `item_id`.
    pub fn get_or_compute(
        &self,
        snapshots: &SnapshotCache,
        snapshot_number: u64,
        item_id: ItemId,
    ) -> Result<Arc<Candidates>> {
        self.lists.get_or_insert_with(&(snapshot_number, item_id), || {
            let snapshot = snapshots.get_or_load(Some(snapshot_number))?;
            self.compute_candidates(&snapshot, item_id).map(Arc::new)
        })
    }

    fn compute_candidates(&self, snapshot: &LoadedSnapshot, item_id: ItemId) -> Result<Candidates> {
        snapshot.require_item(item_id)?;
        let count = self.settings.per_method;
        let mut candidates = Candidates::new();
        for method in self.settings.parse_methods().map_err(HttpError::bad_request)? {
            snapshot.prepare_method(method)?;
            let query = SimilarQuery { count, method, ..SimilarQuery::default() };
            for suggestion in snapshot.recommender.find_similar(item_id, &query)? {
                candidates.entry(suggestion.item_id).or_default().push(method.name().into());
            }
        }
        Ok(candidates)
    }
}
