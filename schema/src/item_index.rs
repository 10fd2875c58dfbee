//! A two-way mapping between item ids and array indices.

use foldhash::{HashMap, HashSet};

use crate::ItemId;

/// Marks an id in `ItemIndex::dense_positions` that is not in the index.
const ABSENT: u32 = u32::MAX;
/// The range of ids that is looked up in an array. Other ids use a slower hash table.
const BASE_DENSE_LENGTH: usize = 1 << 19;
/// Extends [`BASE_DENSE_LENGTH`] for a large index.
const DENSE_SLOTS_PER_ID: usize = 8;
/// Ids from 0 to this limit are deduplicated with a bitset, and others with a hash set.
const MAX_BITSET_LENGTH: usize = 1 << 25;
/// Limits the lookup array of a small index whose ids are far apart.
const MAX_DENSE_SLOTS_PER_ID: usize = 1 << 10;

/// Assigns each item of a set a position in `0..len`, so that per-item data can be kept in arrays.
/// Collecting from an iterator deduplicates the ids and sorts them.
#[derive(Clone, Debug, Default)]
pub struct ItemIndex {
    ids: Vec<ItemId>,
    min_id: i32,
    /// The position of each id or [`ABSENT`], indexed by `id - min_id`.
    dense_positions: Vec<u32>,
    /// The positions of the ids beyond the end of `dense_positions`.
    sparse_positions: HashMap<ItemId, u32>,
}

impl ItemIndex {
    /// Creates an index that keeps the order of `ids`, which must be distinct.
    pub fn from_ordered_ids(ids: Vec<ItemId>) -> Self {
        let min_id = ids.iter().min().map_or(0, |id| id.0);
        let id_span = ids.iter().max().map_or(0, |max_id| max_id.0.abs_diff(min_id) as usize + 1);
        let dense_length = id_span
            .min(BASE_DENSE_LENGTH.max(ids.len() * DENSE_SLOTS_PER_ID))
            .min(ids.len() * MAX_DENSE_SLOTS_PER_ID);

        let mut dense_positions = vec![ABSENT; dense_length];
        let mut sparse_positions = HashMap::default();
        for (&id, position) in ids.iter().zip(0..) {
            if let Some(slot) = dense_positions.get_mut(id.0.abs_diff(min_id) as usize) {
                *slot = position;
            } else {
                sparse_positions.insert(id, position);
            }
        }
        Self { ids, min_id, dense_positions, sparse_positions }
    }

    /// Moves the items that are also in `front_items` to the front, keeping their relative order.
    #[must_use]
    pub fn move_to_front(mut self, front_items: &Self) -> Self {
        self.ids.sort_by_key(|&id| !front_items.contains(id));
        Self::from_ordered_ids(self.ids)
    }

    /// The ids, in order of position.
    pub fn ids(&self) -> &[ItemId] {
        &self.ids
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Whether the index has no items.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// The id at `position`. Panics if `position >= self.len()`.
    #[inline]
    pub fn id(&self, position: usize) -> ItemId {
        self.ids[position]
    }

    /// The position of `id`, or `None` if it is not in the index.
    #[inline]
    pub fn position(&self, id: ItemId) -> Option<usize> {
        let offset = id.0.wrapping_sub(self.min_id).cast_unsigned() as usize;
        let position = match self.dense_positions.get(offset) {
            Some(&position) => position,
            None => *self.sparse_positions.get(&id)?,
        };
        (position != ABSENT).then_some(position as usize)
    }

    /// Whether `id` is in the index.
    #[inline]
    pub fn contains(&self, id: ItemId) -> bool {
        self.position(id).is_some()
    }
}

impl FromIterator<ItemId> for ItemIndex {
    fn from_iter<I: IntoIterator<Item = ItemId>>(ids: I) -> Self {
        let mut dense_bitset = Vec::<u64>::new();
        let mut sparse_ids = HashSet::default();
        let mut distinct_ids = Vec::new();
        ids.into_iter().for_each(|id| {
            let word_index = id.0.cast_unsigned() as usize / 64;
            let bit_mask = 1 << (id.0 & 63);
            if (dense_bitset.len()..MAX_BITSET_LENGTH / 64).contains(&word_index) {
                dense_bitset.resize(word_index + 1, 0);
            }
            let is_new = match dense_bitset.get_mut(word_index) {
                Some(word) if *word & bit_mask != 0 => false,
                Some(word) => {
                    *word |= bit_mask;
                    true
                }
                None => sparse_ids.insert(id),
            };
            if is_new {
                distinct_ids.push(id);
            }
        });

        distinct_ids.sort_unstable();
        Self::from_ordered_ids(distinct_ids)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn position_finds_dense_and_sparse_ids() {
        for ids in [&[7, 3, 5][..], &[i32::MAX, -4, 9, i32::MIN, 5_000], &[i32::MAX], &[]] {
            let index = ItemIndex::from_ordered_ids(ids.iter().copied().map(ItemId).collect());
            for id in ids.iter().flat_map(|&id| [id.wrapping_sub(1), id, id.wrapping_add(1), 0]) {
                let expected_position = ids.iter().position(|&other_id| other_id == id);
                assert_eq!(index.position(ItemId(id)), expected_position);
            }

            let sorted_index: ItemIndex = index.ids().iter().chain(index.ids()).copied().collect();
            assert_eq!(sorted_index.len(), ids.len());
            assert!(sorted_index.ids().is_sorted());
        }
    }
}
