//! Maps keys to matrix columns.

use std::hash::Hash;

use foldhash::HashMap;

/// Assigns consecutive column indices to distinct keys, in insertion order.
#[derive(Clone, Debug)]
pub struct ColumnInterner<K>(HashMap<K, u32>);

impl<K> Default for ColumnInterner<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq> ColumnInterner<K> {
    /// Returns the column index of `key`, inserting the key if it is absent.
    #[inline]
    pub fn intern(&mut self, key: K) -> u32 {
        let next_column = self.0.len() as u32;
        self.0.get(&key).copied().unwrap_or_else(|| *self.0.entry(key).or_insert(next_column))
    }

    /// Returns the keys, sorted by column index.
    pub fn into_keys(self) -> Vec<K> {
        let mut entries = Vec::from_iter(self.0);
        entries.sort_unstable_by_key(|&(_, column)| column);
        entries.into_iter().map(|(key, _)| key).collect()
    }
}
