//! Approximate nearest-neighbour search: the setting that selects it, the calibration of its recall,
//! and an index over dense vectors.
//!
//! The index estimates dot products from 8-bit codes. Integer arithmetic is associative, so its
//! results do not depend on the thread count or the instruction set.

mod calibration;
mod codes;
mod filter;
mod floors;
mod join;
mod join_plan;
mod kernel;
mod kmeans;
mod partition;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::{
    calibration::{MIN_RECALL, SearchReport, calibrate_search, select_sample},
    codes::QuantisedMatrix,
    join::{join_leading_rows, join_rows},
    join_plan::JoinPlan,
    kernel::PackedRows,
    kmeans::cluster_rows,
    partition::{MIN_PUSHED_PAIRS, PairSink, ScoredPair},
};

/// The largest item count for which [`NeighbourSearch::Auto`] is exact.
const MAX_AUTO_EXACT_ITEMS: usize = 20_000;

/// How the nearest neighbours of each item are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NeighbourSearch {
    /// Exact for up to 20,000 items, and approximate for more.
    #[default]
    Auto,
    /// No neighbour is missed.
    Exact,
    /// Only candidates are scored. The search is calibrated to a recall of [`MIN_RECALL`].
    Approximate,
}

impl NeighbourSearch {
    /// Returns whether a search among `item_count` items is approximate.
    pub fn is_approximate(self, item_count: usize) -> bool {
        match self {
            Self::Auto => item_count > MAX_AUTO_EXACT_ITEMS,
            Self::Exact => false,
            Self::Approximate => true,
        }
    }
}
