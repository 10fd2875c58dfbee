//! The part of a full build that is computed once, before the search is divided into shards.

use guru_schema::{Cancelled, ItemId, ProgressCallback};
use guru_vectors::search::{JoinPlan, SearchReport};
use serde::{Deserialize, Serialize};

use crate::{PruningConfig, Similarity};

/// The items of a full build and, if its search is approximate, their calibrated index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SearchPlan {
    /// In ascending order, which is also that of the rows of `join`.
    pub(crate) item_ids: Vec<ItemId>,
    pub(crate) join: Option<JoinPlan>,
}

impl SearchPlan {
    /// Plans a full build. `on_progress` is called with 0 steps, to check for cancellation.
    pub fn new(
        similarity: &dyn Similarity,
        config: PruningConfig,
        on_progress: ProgressCallback,
    ) -> Result<Self, Cancelled> {
        let mut item_ids = similarity.items().ids().to_vec();
        item_ids.sort_unstable();
        Ok(Self { item_ids, join: similarity.plan_join(config, on_progress)? })
    }

    /// Returns the measured recall, if the search is approximate.
    pub fn report(&self) -> Option<SearchReport> {
        self.join.as_ref().map(JoinPlan::report)
    }

    /// Returns the score below which `item_id` collects no candidates, if it exceeds that of `config`.
    pub(crate) fn find_floor(&self, item_id: ItemId, config: PruningConfig) -> Option<f32> {
        let floors = self.join.as_ref()?.floors();
        let floor = floors[self.item_ids.binary_search(&item_id).ok()?];
        (floor > config.score_threshold()).then_some(floor.min(1.0))
    }
}
