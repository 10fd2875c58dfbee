//! Incremental updates of the `similar` table.
//!
//! A stored list is a prefix of its item's ranking. Scores are symmetric, so ranking a changed item
//! also yields its rows in the other lists. A list is ranked again only if it loses more rows than
//! its reserve holds.

use std::cmp::Ordering;

use guru_schema::{
    Cancelled, ItemId, ItemIndex, ProgressCallback, random::tie_break_key, tables::Similar,
};
use rayon::prelude::*;

use super::{ListSearch, SimilarList, ranking::assign_ranks};

/// The number of rows that are computed beyond the end of each list, for `similar_reserve`.
pub const RESERVE_ROW_COUNT: usize = 8;
/// The table is rebuilt if more than one item in this many changed, since that costs no more.
const FULL_REBUILD_RATIO: usize = 10;

/// The stored rows of some items, each table sorted by item and rank.
pub struct StoredLists {
    /// The rows of `similar`.
    pub rows: Vec<Similar>,
    /// The rows of `similar_reserve`.
    pub reserve_rows: Vec<Similar>,
}

impl StoredLists {
    fn iter_list(&self, item: ItemId) -> impl DoubleEndedIterator<Item = &Similar> {
        find_rows(&self.rows, item).iter().chain(find_rows(&self.reserve_rows, item))
    }

    /// Returns the last row of the list of `item`, if further rows may be missing after it.
    fn find_cutoff(&self, item: ItemId, neighbour_count: usize) -> Option<&Similar> {
        let is_truncated = find_rows(&self.rows, item).len() >= neighbour_count;
        self.iter_list(item).next_back().filter(|_| is_truncated)
    }
}

/// Yields the lists that a [`ListSearch`] would, provided that every pair without a changed item has
/// the same score as in the stored lists.
pub struct ListUpdate<'a> {
    items: &'a ItemIndex,
    /// The changed items that are among `items`.
    changed_items: ItemIndex,
    /// For each item, whether its stored rows in other lists are still valid.
    is_retained: Vec<bool>,
    /// The length of a full list, without its reserve.
    neighbour_count: usize,
    /// The lowest score at which a changed item may enter each list.
    thresholds: Vec<f32>,
    /// The rows that have a changed item on either side, in the order of [`compare_rows`].
    new_rows: Vec<Similar>,
}

impl<'a> ListUpdate<'a> {
    /// `changed_items` must include the items that have become available. Returns `None` if they are
    /// too many for an update to pay off.
    pub fn new(
        items: &'a ItemIndex,
        changed_items: &ItemIndex,
        unavailable_items: &ItemIndex,
        neighbour_count: usize,
    ) -> Option<Self> {
        let changed_items: ItemIndex =
            changed_items.ids().iter().copied().filter(|&item| items.contains(item)).collect();
        if changed_items.len() * FULL_REBUILD_RATIO > items.len() {
            return None;
        }
        let is_retained =
            |&item: &ItemId| !changed_items.contains(item) && !unavailable_items.contains(item);
        Some(Self {
            is_retained: items.ids().iter().map(is_retained).collect(),
            thresholds: vec![f32::INFINITY; items.len()],
            new_rows: Vec::new(),
            items,
            changed_items,
            neighbour_count,
        })
    }

    /// Returns the number of items that [`Self::rescore_changed_items`] ranks. If it is 0, only
    /// [`Self::merge_lists`] needs to be called.
    pub fn changed_item_count(&self) -> usize {
        self.changed_items.len()
    }

    /// The first step, for each `chunk` of the items: records where their `stored` lists end.
    pub fn record_thresholds(&mut self, chunk: &[ItemId], stored: &StoredLists) {
        for &item in chunk.iter().filter(|&&item| !self.changed_items.contains(item)) {
            let index = self.items.position(item).expect("`chunk` is a part of `items`");
            let cutoff = stored.find_cutoff(item, self.neighbour_count);
            self.thresholds[index] = cutoff.map_or(f32::MIN, |row| row.score);
        }
    }

    /// The second step: ranks the changed items with `search`, which has the same items.
    pub fn rescore_changed_items(
        &mut self,
        search: &ListSearch,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        self.new_rows = search.rescore_items(&self.changed_items, &self.thresholds, on_progress)?;
        self.new_rows.par_sort_unstable_by(compare_rows);
        Ok(())
    }

    /// The last step, for each `chunk` of the items: returns their new lists, and the items whose
    /// lists must be ranked again instead.
    pub fn merge_lists(
        &self,
        chunk: &[ItemId],
        stored: &StoredLists,
    ) -> (Vec<SimilarList>, ItemIndex) {
        let lists: Vec<_> = chunk.par_iter().map(|&item| self.merge_list(item, stored)).collect();
        let incomplete_items =
            chunk.iter().zip(&lists).filter_map(|(&item, list)| list.is_none().then_some(item));
        let incomplete_items = incomplete_items.collect();
        (lists.into_iter().flatten().filter(|list| !list.is_empty()).collect(), incomplete_items)
    }

    /// Returns `None` if the list is too short and rows after its cutoff may exist.
    fn merge_list(&self, item: ItemId, stored: &StoredLists) -> Option<SimilarList> {
        let new_rows = find_rows(&self.new_rows, item);
        if self.changed_items.contains(item) {
            return Some(new_rows.to_vec());
        }
        let is_retained = |row: &&Similar| {
            self.items.position(row.similar_id).is_some_and(|index| self.is_retained[index])
        };
        let cutoff = stored.find_cutoff(item, self.neighbour_count);
        let is_before_cutoff =
            |row: &&Similar| cutoff.is_none_or(|cutoff| compare_rows(row, cutoff).is_le());

        let mut rows = Vec::with_capacity(stored.iter_list(item).count() + new_rows.len());
        rows.extend(stored.iter_list(item).filter(is_retained));
        if !new_rows.is_empty() {
            rows.extend(new_rows.iter().filter(is_before_cutoff));
            rows.sort_by(compare_rows);
            rows.truncate(self.neighbour_count.saturating_add(RESERVE_ROW_COUNT));
        }
        (cutoff.is_none() || rows.len() >= self.neighbour_count).then(|| assign_ranks(rows))
    }
}

/// Returns the rows of `item` among `rows`, which are sorted by item.
fn find_rows(rows: &[Similar], item: ItemId) -> &[Similar] {
    let rows = &rows[rows.partition_point(|row| row.item_id < item)..];
    &rows[..rows.iter().take_while(|row| row.item_id == item).count()]
}

/// Orders by item, then by descending score, then by tie-break key.
fn compare_rows(a: &Similar, b: &Similar) -> Ordering {
    let compute_tie_break = |row: &Similar| tie_break_key(row.item_id, row.similar_id);
    a.item_id
        .cmp(&b.item_id)
        .then(b.score.total_cmp(&a.score))
        .then_with(|| compute_tie_break(a).cmp(&compute_tie_break(b)))
}

#[cfg(test)]
mod tests {
    use guru_schema::Rationale;
    use guru_vectors::DenseMatrix;

    use super::*;
    use crate::ranker::{
        Comparator, ItemVectors, LinearScorer, Signal,
        evidence::{Evidence, MixedWeight},
    };

    /// Every seventh item is unavailable unless it is modified.
    fn is_available(id: ItemId, modified_ids: &[i32]) -> bool {
        id.0 % 7 != 0 || modified_ids.contains(&id.0)
    }

    /// Each item's vector is seeded by its id, and by whether that is in `modified_ids`.
    fn build_search(
        ids: impl Iterator<Item = i32>,
        modified_ids: &[i32],
        neighbour_count: usize,
    ) -> ListSearch {
        let items: ItemIndex = ids.map(ItemId).collect();
        let mut vectors = DenseMatrix::zeros(items.len(), 6);
        for (index, id) in items.ids().iter().enumerate() {
            let seed = 2 * id.0 as u64 + u64::from(modified_ids.contains(&id.0));
            let mut rng = fastrand::Rng::with_seed(seed);
            vectors.row_mut(index).fill_with(|| rng.f32() - 0.4);
        }
        let comparator = Comparator::Dot(ItemVectors::Dense(vectors));
        let signal = Signal::new("themes", Some(Rationale::Text), comparator);
        let factors: Vec<f32> =
            items.ids().iter().map(|id| 0.5 + (id.0 % 5) as f32 / 8.0).collect();
        let scorer = LinearScorer {
            canonical_indices: (0..items.len() as u32).collect(),
            rating_counts: vec![0; items.len()],
            is_available: items.ids().iter().map(|&id| is_available(id, modified_ids)).collect(),
            intercept: MixedWeight { sparse: -1.0, dense: -1.5 },
            weighted_signals: vec![(MixedWeight { sparse: 2.0, dense: 3.0 }, signal)],
            evidence: Some(Evidence { densities: factors.clone(), reliabilities: factors }),
            imputations: Vec::new(),
            preferences: None,
            items,
        };
        ListSearch::new(scorer, neighbour_count + RESERVE_ROW_COUNT)
    }

    fn store_lists(search: &ListSearch, neighbour_count: usize) -> StoredLists {
        let mut rows = Vec::new();
        search
            .build_lists(search.items(), &|_| Ok(()), |lists| rows.extend(lists.concat()))
            .unwrap();
        let (rows, reserve_rows) =
            rows.into_iter().partition(|row| row.rank as usize <= neighbour_count);
        StoredLists { rows, reserve_rows }
    }

    /// Returns the rows of the updated `similar` table, and the items whose lists are incomplete.
    fn update_lists(
        search: &ListSearch,
        stored: &StoredLists,
        changed_ids: &[i32],
        neighbour_count: usize,
    ) -> (Vec<Similar>, ItemIndex) {
        let items = search.items();
        let changed_items = changed_ids.iter().copied().map(ItemId).collect();
        let unavailable_items =
            items.ids().iter().copied().filter(|&id| !is_available(id, changed_ids)).collect();
        let mut update =
            ListUpdate::new(items, &changed_items, &unavailable_items, neighbour_count).unwrap();
        update.record_thresholds(items.ids(), stored);
        update.rescore_changed_items(search, &|_| Ok(())).unwrap();
        let (lists, incomplete_items) = update.merge_lists(items.ids(), stored);
        let mut rows = lists.concat();
        rows.retain(|row| row.rank as usize <= neighbour_count);
        (rows, incomplete_items)
    }

    fn list_ranks(rows: &[Similar]) -> Vec<(ItemId, i32, ItemId)> {
        rows.iter().map(|row| (row.item_id, row.rank, row.similar_id)).collect()
    }

    #[test]
    fn incremental_update_equals_full_rebuild() {
        let changed_ids = [7, 90, 200, 201, 202, 203];
        // With a count of 190 the lists are not full, since unrelated pairs are excluded.
        for count in [5, 190] {
            let stored = store_lists(&build_search(0..200, &[], count), count);
            let ids = (0..204).filter(|id| id % 50 != 3 || *id > 200);
            let search = build_search(ids, &changed_ids, count);

            let (rows, incomplete_items) = update_lists(&search, &stored, &changed_ids, count);
            assert!(incomplete_items.is_empty());
            assert_eq!(list_ranks(&rows), list_ranks(&store_lists(&search, count).rows));
        }
    }

    #[test]
    fn only_a_list_that_loses_more_than_its_reserve_is_incomplete() {
        let stored = store_lists(&build_search(0..300, &[], 10), 10);
        let search = build_search((0..300).filter(|id| id % 2 == 0), &[], 10);

        let (rows, incomplete_items) = update_lists(&search, &stored, &[], 10);
        assert!((1..150).contains(&incomplete_items.len()));
        let mut expected = store_lists(&search, 10).rows;
        expected.retain(|row| !incomplete_items.contains(row.item_id));
        assert_eq!(list_ranks(&rows), list_ranks(&expected));
    }

    #[test]
    fn approximate_update_adds_changed_items_to_other_lists() {
        let changed_ids: Vec<i32> = (1..6000).step_by(60).collect();
        let stored = store_lists(&build_search(0..6000, &[], 10), 10);
        let mut search = build_search(0..6000, &changed_ids, 10);
        let mut expected = store_lists(&search, 10).rows;
        expected.retain(|row| changed_ids.contains(&row.similar_id.0));

        search.calibrate_width(&|_| Ok(())).unwrap();
        let (rows, _) = update_lists(&search, &stored, &changed_ids, 10);
        let is_found = |row: &&Similar| {
            find_rows(&rows, row.item_id).iter().any(|other| other.similar_id == row.similar_id)
        };
        let found_count = expected.iter().filter(is_found).count();
        assert!(found_count * 100 >= 95 * expected.len(), "{found_count} of {}", expected.len());
    }

    #[test]
    fn progress_callback_cancels_build_and_update() {
        let search = build_search(0..200, &[], 5);
        assert!(search.build_lists(search.items(), &|_| Err(Cancelled), drop).is_err());

        let changed_items: ItemIndex = [ItemId(7)].into_iter().collect();
        let mut update =
            ListUpdate::new(search.items(), &changed_items, &ItemIndex::default(), 5).unwrap();
        assert!(update.rescore_changed_items(&search, &|_| Err(Cancelled)).is_err());
    }
}
