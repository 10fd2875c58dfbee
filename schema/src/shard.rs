//! Partitioning of independent tasks among machines.

use serde::{Deserialize, Serialize};

/// One of `count` equal partitions of a list of tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// The zero-based index of this shard.
    pub index: usize,
    /// The total number of shards.
    pub count: usize,
}

impl Shard {
    /// The shard that owns every task.
    pub const SINGLE: Self = Self { index: 0, count: 1 };

    /// Whether `task_index` is assigned to this shard. Round-robin assignment balances the load,
    /// because adjacent tasks have similar costs.
    pub fn owns(self, task_index: usize) -> bool {
        task_index % self.count == self.index
    }
}
