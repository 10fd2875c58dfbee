//! Selecting each item's highest-scoring neighbours among all items.

use std::{
    cmp::Reverse,
    sync::{Mutex, PoisonError},
};

use guru_schema::{
    Cancelled, ItemId, ItemIndex, ProgressCallback, random::tie_break_key, tables::Similar,
};
use guru_vectors::dense::prefetch;
use rayon::prelude::*;

use super::{BLOCK_ROW_COUNT, LinearScorer, pairs::PairRow, score_row::ScoreRow, top_k::TopK};

/// The rows of one item, in order of rank.
pub type SimilarList = Vec<Similar>;

impl LinearScorer {
    /// Builds an exact `similar` table, with up to `count` rows per item. `on_progress` receives the
    /// number of items in each finished batch, and cancels the build by returning an error.
    pub fn build_similar_table(
        &self,
        count: usize,
        on_progress: ProgressCallback,
    ) -> Result<Vec<Similar>, Cancelled> {
        let item_indices = (0..self.items.len()).collect();
        Ok(self.rank_items(item_indices, &self.is_available, count, on_progress)?.concat())
    }

    /// Returns every available item related to `item`, in descending order of score.
    pub fn rank_all(&self, item: ItemId) -> Vec<Similar> {
        let Some(item_index) = self.items.position(item) else {
            return Vec::new();
        };
        let mut lists = self.rank_batch(&[item_index], &self.is_available, usize::MAX, |_, _| {});
        lists.pop().unwrap_or_default()
    }

    /// Returns, for each of `items`, the first `count` rows of [`Self::rank_all`] that are among
    /// `candidates`. The rows are sorted by item and rank.
    pub fn rank_among(
        &self,
        items: &[ItemId],
        candidates: &ItemIndex,
        count: usize,
    ) -> Vec<Similar> {
        let is_candidate = self.mark_candidates(candidates);
        let item_indices = items.iter().filter_map(|&item| self.items.position(item)).collect();
        let lists = self.rank_items(item_indices, &is_candidate, count, &|_| Ok(()));
        lists.expect("the callback never cancels").concat()
    }

    /// Returns the top `count` rows for each of `item_indices` that has any, sorted by item.
    pub(super) fn rank_items(
        &self,
        mut item_indices: Vec<usize>,
        is_candidate: &[bool],
        count: usize,
        on_progress: ProgressCallback,
    ) -> Result<Vec<SimilarList>, Cancelled> {
        self.sort_by_popularity(&mut item_indices);
        let rank_batch =
            |(): &mut (), batch: &[usize]| self.rank_batch(batch, is_candidate, count, |_, _| {});
        let mut lists = map_batches(&item_indices, on_progress, || (), rank_batch)?;
        sort_lists(&mut lists);
        Ok(lists)
    }

    /// Sorts `item_indices` by descending rating count. The dot-product kernels are fastest when the
    /// items with many ratings share a batch.
    pub(super) fn sort_by_popularity(&self, item_indices: &mut [usize]) {
        item_indices.sort_unstable_by_key(|&index| (Reverse(self.rating_counts[index]), index));
    }

    /// Returns the top `count` rows for each item of `batch`. `visit` also receives every score.
    pub(super) fn rank_batch(
        &self,
        batch: &[usize],
        is_candidate: &[bool],
        count: usize,
        mut visit: impl FnMut(&PairRow, &ScoreRow),
    ) -> Vec<SimilarList> {
        let mut selections: Vec<_> = batch.iter().map(|_| TopK::new(count)).collect();
        self.scan_catalogue(batch, |position, pairs, row| {
            let build_row = |column| self.build_row(pairs, row, column);
            self.select_columns(pairs, row, is_candidate, &mut selections[position], build_row);
            visit(pairs, row);
        });
        selections.into_iter().map(|rows| assign_ranks(rows.into_sorted_values())).collect()
    }

    /// Adds to `selection` the candidates among `pairs`, as `get_value(column)`, except for duplicates
    /// of the query item.
    pub(super) fn select_columns<T>(
        &self,
        pairs: &PairRow,
        row: &ScoreRow,
        is_candidate: &[bool],
        selection: &mut TopK<T>,
        get_value: impl Fn(usize) -> T,
    ) {
        let item_index = pairs.item_index();
        let item_id = self.items.id(item_index);
        selection.add_scores(&row.scores, |column| {
            let other_index = pairs.columns().get_item_index(column);
            (is_candidate[other_index] && !self.is_same_item(item_index, other_index))
                .then(|| (tie_break_key(item_id, self.items.id(other_index)), get_value(column)))
        });
    }

    /// Starts to load what [`Self::select_columns`] reads about the items at `item_indices`.
    pub(super) fn prefetch_items(&self, item_indices: &[u32]) {
        for index in item_indices.iter().map(|&index| index as usize) {
            prefetch(&self.items.ids()[index..=index]);
            prefetch(&self.canonical_indices[index..=index]);
        }
    }

    /// Builds the `similar` row for `column` of `pairs`, with rank 0.
    pub(super) fn build_row(&self, pairs: &PairRow, row: &ScoreRow, column: usize) -> Similar {
        let other_id = self.items.id(pairs.columns().get_item_index(column));
        row.build_row(column, self.items.id(pairs.item_index()), other_id)
    }

    /// Appends to `reverse_rows` the row `(other, item)`, with rank 0, of each of `pairs` whose score
    /// is at least `thresholds[other]`. Scores are symmetric.
    pub(super) fn collect_reverse_rows(
        &self,
        pairs: &PairRow,
        row: &ScoreRow,
        thresholds: &[f32],
        reverse_rows: &mut Vec<Similar>,
    ) {
        let item_index = pairs.item_index();
        if !self.is_available[item_index] {
            return;
        }
        let thresholds = pairs.columns().select_values(thresholds);
        for (column, (score, threshold)) in row.scores.iter().zip(thresholds.iter()).enumerate() {
            let other_index = pairs.columns().get_item_index(column);
            if score >= threshold && !self.is_same_item(item_index, other_index) {
                let other_id = self.items.id(other_index);
                reverse_rows.push(row.build_row(column, other_id, self.items.id(item_index)));
            }
        }
    }

    /// Returns the indices of the `count` candidates with the highest finite `scores`, in
    /// descending order, excluding the item at `item_index` and its duplicates.
    pub(crate) fn select_top_k(
        &self,
        item_index: usize,
        scores: &[f32],
        is_candidate: &[bool],
        count: usize,
    ) -> Vec<usize> {
        let item_id = self.items.id(item_index);
        let mut selection = TopK::new(count);
        selection.add_scores(scores, |index| {
            (is_candidate[index] && !self.is_same_item(item_index, index))
                .then(|| (tie_break_key(item_id, self.items.id(index)), index))
        });
        selection.into_sorted_values()
    }

    #[inline]
    pub(super) fn is_same_item(&self, item_index: usize, other_index: usize) -> bool {
        self.canonical_indices[other_index] == self.canonical_indices[item_index]
    }
}

/// Numbers the sorted `rows` from 1.
pub(super) fn assign_ranks(mut rows: Vec<Similar>) -> SimilarList {
    rows.iter_mut().zip(1..).for_each(|(row, rank)| row.rank = rank);
    rows
}

/// Removes the empty `lists`, and sorts the others by item.
pub(super) fn sort_lists(lists: &mut Vec<SimilarList>) {
    lists.retain(|list| !list.is_empty());
    lists.sort_by_cached_key(|list| list[0].item_id);
}

/// Splits `item_indices` into batches, runs `process_batch` on them in parallel, and concatenates its
/// results in unspecified order. Each worker calls `create_state` once.
pub(super) fn map_batches<S, T: Send>(
    item_indices: &[usize],
    on_progress: ProgressCallback,
    create_state: impl Fn() -> S + Sync,
    process_batch: impl Fn(&mut S, &[usize]) -> Vec<T> + Sync,
) -> Result<Vec<T>, Cancelled> {
    let batches = item_indices.chunks(BLOCK_ROW_COUNT);
    let worker_count = rayon::current_num_threads().min(batches.len());
    let queue = Mutex::new(batches);
    let pop_batch = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let run_worker = |_| {
        let mut state = create_state();
        let mut results = Vec::new();
        while let Some(batch) = pop_batch() {
            results.extend(process_batch(&mut state, batch));
            on_progress(batch.len())?;
        }
        Ok(results)
    };
    let worker_results: Result<Vec<Vec<T>>, Cancelled> =
        (0..worker_count).into_par_iter().map(run_worker).collect();
    Ok(worker_results?.into_iter().flatten().collect())
}
