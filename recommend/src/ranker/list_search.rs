//! Computes the lists of the `similar` table, from all items or from candidates.

use std::convert::identity;

use guru_schema::{
    Cancelled, ItemId, ItemIndex, ProgressCallback, Shard,
    tables::{ItemSketches, Similar},
};
use guru_vectors::search::{SearchReport, calibrate_search, select_sample};

use super::{
    BLOCK_ROW_COUNT, LinearScorer, SimilarList,
    candidates::{Budget, CandidateIndex, Searcher, Sketcher, Thresholds},
    co_ratings::index_co_ratings,
    ranking::{assign_ranks, map_batches, sort_lists},
    top_k::TopK,
};

/// The number of leading rows of a list whose recall is measured.
const RECALL_ROW_COUNT: usize = 20;
/// Two scores that differ by less are tied, up to rounding.
const SCORE_TOLERANCE: f32 = 1e-5;
/// The width of a search is the number of items whose score it estimates, and of postings of terms
/// that it visits. This is the smallest.
const MIN_WIDTH: usize = 1024;
/// At this multiple of the item count, a search is no faster than scoring every pair.
const MAX_WIDTH_FACTOR: usize = 8;
/// The width per posting that gives its item a partial score.
const WIDTH_PER_MARK: usize = 6;
/// The width per item that is estimated because of its partial score.
const WIDTH_PER_MATCH: usize = 16;
/// The width per candidate, beyond those that the list length calls for.
const WIDTH_PER_CANDIDATE: usize = 64;
/// The factors of the width that are tried, in order, while unrelated candidates leave a list short.
const RETRY_WIDTH_FACTORS: [usize; 3] = [1, 4, 16];
/// A search for reverse rows widens while it accepts more than one candidate in this many.
const REVERSE_CANDIDATE_RATIO: usize = 6;
/// The cost of comparing a batch with one stored value, and with one item, relative to visiting one
/// user's posting.
const SCAN_COST_PER_VALUE: usize = 6;
const SCAN_COST_PER_ITEM: usize = 10 * BLOCK_ROW_COUNT;
/// The number of items whose lists [`ListSearch::build_lists`] holds at once. The more there are,
/// the more often similar items are searched in succession and share cached data.
const CHUNK_ITEM_COUNT: usize = 256 * 1024;

/// Finds lists of up to `list_length` rows. It is exact until it is given a width. In both cases,
/// every score is exact, and a list depends neither on the thread count nor on the shard count.
pub struct ListSearch {
    scorer: LinearScorer,
    list_length: usize,
    approximation: Option<Approximation>,
}

struct Approximation {
    index: CandidateIndex,
    width: usize,
    /// Excludes the unavailable items.
    availability: Thresholds,
    /// Whether an item has so many co-ratings that comparing it with all items costs less.
    is_scanned: Vec<bool>,
}

impl ListSearch {
    /// Creates an exact search.
    pub fn new(scorer: LinearScorer, list_length: usize) -> Self {
        Self { scorer, list_length, approximation: None }
    }

    /// Returns the items that have a score.
    pub fn items(&self) -> &ItemIndex {
        &self.scorer.items
    }

    /// Whether the search scores only candidates.
    pub fn is_approximate(&self) -> bool {
        self.approximation.is_some()
    }

    /// Makes the search approximate, at a `width` from [`Self::calibrate_width`].
    pub fn set_width(&mut self, width: usize) {
        let scorer = &mut self.scorer;
        self.approximation.get_or_insert_with(|| Approximation::new(scorer)).width = width;
    }

    /// Makes the search approximate, at the smallest width that reaches the minimum recall on a
    /// sample of the items. `on_progress` receives only counts of 0.
    pub fn calibrate_width(
        &mut self,
        on_progress: ProgressCallback,
    ) -> Result<SearchReport, Cancelled> {
        let on_progress = &|_| on_progress(0);
        // The exact lists use the index of co-ratings too.
        self.set_width(MIN_WIDTH);
        let scorer = &self.scorer;
        let sample = select_sample(&scorer.items, 0..scorer.items.len());
        let row_count = self.list_length.min(RECALL_ROW_COUNT);
        let exact_lists =
            scorer.rank_items(sample, &scorer.is_available, row_count, on_progress)?;
        let sample = self.list_indices(exact_lists.iter().map(|list| list[0].item_id));
        // The order of tied items is arbitrary, so rows are identified by rank.
        let exact_ranks: Vec<Vec<u32>> =
            exact_lists.iter().map(|list| (0..list.len() as u32).collect()).collect();

        calibrate_search(MIN_WIDTH..=self.compute_max_width(), &exact_ranks, |width| {
            self.set_width(width);
            let (_, searched_indices) = self.partition_items(sample.clone());
            let lists = self.search_lists(searched_indices, on_progress)?;
            let list_found_ranks = |(exact_list, &item_index): (&SimilarList, &usize)| {
                let item_id = exact_list[0].item_id;
                let list = match lists.binary_search_by_key(&item_id, |list| list[0].item_id) {
                    Ok(position) => lists[position].as_slice(),
                    Err(_) if self.is_scanned(item_index) => exact_list,
                    Err(_) => &[],
                };
                (0..count_found_rows(exact_list, list) as u32).collect()
            };
            Ok(exact_lists.iter().zip(&sample).map(list_found_ranks).collect())
        })
    }

    /// Returns the items whose lists `shard` computes. It owns whole batches of an exact search,
    /// because a batch selects the kernels, and so the rounding.
    pub fn list_shard_items(&self, shard: Shard) -> ItemIndex {
        let mut item_indices: Vec<usize> = (0..self.scorer.items.len()).collect();
        self.scorer.sort_by_popularity(&mut item_indices);
        let batches = item_indices.chunks(BLOCK_ROW_COUNT).enumerate();
        let owned_batches = batches.filter(|&(batch_index, _)| shard.owns(batch_index));
        owned_batches
            .flat_map(|(_, batch)| batch)
            .map(|&index| self.scorer.items.id(index))
            .collect()
    }

    /// Passes the non-empty lists of `items` to `on_lists`, a chunk at a time and in order of id.
    /// `on_progress` receives counts of finished items, and cancels by returning an error.
    pub fn build_lists(
        &self,
        items: &ItemIndex,
        on_progress: ProgressCallback,
        mut on_lists: impl FnMut(Vec<SimilarList>),
    ) -> Result<(), Cancelled> {
        let scorer = &self.scorer;
        let (scanned_indices, searched_indices) =
            self.partition_items(self.list_indices(items.ids().iter().copied()));
        let mut scanned_lists = scorer.rank_items(
            scanned_indices,
            &scorer.is_available,
            self.list_length,
            on_progress,
        )?;
        for chunk in searched_indices.chunks(CHUNK_ITEM_COUNT) {
            let mut lists = self.search_lists(chunk.to_vec(), on_progress)?;
            let last_id = scorer.items.id(chunk[chunk.len() - 1]);
            let end = scanned_lists.partition_point(|list| list[0].item_id < last_id);
            lists.extend(scanned_lists.drain(..end));
            sort_lists(&mut lists);
            on_lists(lists);
        }
        on_lists(scanned_lists);
        Ok(())
    }

    /// Returns the rows of `items` in the `sketches` table.
    pub fn build_sketches(&self, items: &ItemIndex) -> Vec<ItemSketches> {
        let scorer = &self.scorer;
        match &self.approximation {
            Some(approximation) => approximation.index.sketcher.build_rows(scorer, items),
            None => Sketcher::new(scorer).build_rows(scorer, items),
        }
    }

    /// Returns the list of each of `items`, and the rows that they have in other lists: those whose
    /// score is at least that list's element of `thresholds`, which is indexed like [`Self::items`].
    pub(super) fn rescore_items(
        &self,
        items: &ItemIndex,
        thresholds: &[f32],
        on_progress: ProgressCallback,
    ) -> Result<Vec<Similar>, Cancelled> {
        let scorer = &self.scorer;
        let (mut scanned_indices, mut searched_indices) =
            self.partition_items(self.list_indices(items.ids().iter().copied()));
        scorer.sort_by_popularity(&mut scanned_indices);
        let scan_batch = |(): &mut (), batch: &[usize]| {
            let mut rows = Vec::new();
            let lists =
                scorer.rank_batch(batch, &scorer.is_available, self.list_length, |pairs, row| {
                    scorer.collect_reverse_rows(pairs, row, thresholds, &mut rows);
                });
            rows.extend(lists.into_iter().flatten());
            rows
        };
        let mut rows = map_batches(&scanned_indices, on_progress, || (), scan_batch)?;

        let Some(approximation) = &self.approximation else { return Ok(rows) };
        let index = &approximation.index;
        index.sort_by_cell(&mut searched_indices);
        let search_thresholds = arrange_reverse_thresholds(index, thresholds);
        let search_batch = |searcher: &mut Searcher, batch: &[usize]| {
            let mut rows = Vec::new();
            for &item_index in batch {
                rows.extend(self.search_list(approximation, searcher, item_index));
                let mut width = 2 * approximation.width;
                rows.extend(loop {
                    let budget = self.compute_budget(width);
                    let (pairs, row) =
                        searcher.score_candidates(item_index, &search_thresholds, budget);
                    let mut reverse_rows = Vec::new();
                    scorer.collect_reverse_rows(pairs, row, thresholds, &mut reverse_rows);
                    if reverse_rows.len() * REVERSE_CANDIDATE_RATIO <= budget.candidate_count {
                        break reverse_rows;
                    }
                    width *= 4;
                });
            }
            rows
        };
        let create_searcher = || Searcher::new(scorer, index);
        rows.extend(map_batches(&searched_indices, on_progress, create_searcher, search_batch)?);
        Ok(rows)
    }

    fn list_indices(&self, items: impl Iterator<Item = ItemId>) -> Vec<usize> {
        items.filter_map(|item| self.scorer.items.position(item)).collect()
    }

    /// Splits `item_indices` into those that are compared with all items, and the others.
    fn partition_items(&self, item_indices: Vec<usize>) -> (Vec<usize>, Vec<usize>) {
        item_indices.into_iter().partition(|&index| self.is_scanned(index))
    }

    fn is_scanned(&self, item_index: usize) -> bool {
        self.approximation.as_ref().is_none_or(|approximation| {
            approximation.is_scanned[item_index] || approximation.width >= self.compute_max_width()
        })
    }

    fn compute_max_width(&self) -> usize {
        MAX_WIDTH_FACTOR * self.scorer.items.len().max(MIN_WIDTH)
    }

    fn compute_budget(&self, width: usize) -> Budget {
        let candidate_count = self.list_length.saturating_mul(3) / 2 + width / WIDTH_PER_CANDIDATE;
        Budget {
            scanned_count: width.max(candidate_count),
            posting_count: width,
            marked_count: width / WIDTH_PER_MARK,
            match_count: candidate_count.max(width / WIDTH_PER_MATCH),
            candidate_count,
        }
    }

    /// Returns the non-empty approximate lists of `item_indices`, sorted by item.
    fn search_lists(
        &self,
        mut item_indices: Vec<usize>,
        on_progress: ProgressCallback,
    ) -> Result<Vec<SimilarList>, Cancelled> {
        let approximation = self.approximation.as_ref().expect("the search has a width");
        approximation.index.sort_by_cell(&mut item_indices);
        let create_searcher = || Searcher::new(&self.scorer, &approximation.index);
        let search_batch = |searcher: &mut Searcher, batch: &[usize]| {
            batch.iter().map(|&index| self.search_list(approximation, searcher, index)).collect()
        };
        let mut lists = map_batches(&item_indices, on_progress, create_searcher, search_batch)?;
        sort_lists(&mut lists);
        Ok(lists)
    }

    fn search_list(
        &self,
        approximation: &Approximation,
        searcher: &mut Searcher,
        item_index: usize,
    ) -> SimilarList {
        let scorer = &self.scorer;
        let mut rows = Vec::new();
        for factor in RETRY_WIDTH_FACTORS {
            let budget = self.compute_budget(factor * approximation.width);
            let (pairs, row) =
                searcher.score_candidates(item_index, &approximation.availability, budget);
            let mut selection = TopK::new(self.list_length);
            scorer.select_columns(pairs, row, &scorer.is_available, &mut selection, identity);
            let columns = selection.into_sorted_values();
            rows = columns.iter().map(|&column| scorer.build_row(pairs, row, column)).collect();
            if rows.len() == self.list_length || row.scores.len() < budget.candidate_count {
                break;
            }
        }
        assign_ranks(rows)
    }
}

impl Approximation {
    fn new(scorer: &mut LinearScorer) -> Self {
        index_co_ratings(scorer.weighted_signals.iter_mut().map(|(_, signal)| signal));
        let index = CandidateIndex::new(scorer);
        let availability = index.arrange_thresholds(|item_index| {
            if scorer.is_available[item_index] { 0.0 } else { f32::INFINITY }
        });

        let item_count = scorer.items.len();
        let scan_cost =
            SCAN_COST_PER_VALUE * scorer.count_sparse_values() + SCAN_COST_PER_ITEM * item_count;
        let mut item_indices: Vec<usize> = (0..item_count).collect();
        scorer.sort_by_popularity(&mut item_indices);
        let mut is_scanned = vec![false; item_count];
        for batch in item_indices.chunks(BLOCK_ROW_COUNT) {
            let Some(co_ratings) = scorer.get_co_rating_index() else { break };
            let posting_counts = batch.iter().map(|&item| co_ratings.count_light_postings(item));
            if posting_counts.sum::<usize>() <= scan_cost {
                break;
            }
            batch.iter().for_each(|&item_index| is_scanned[item_index] = true);
        }
        Self { index, width: MIN_WIDTH, availability, is_scanned }
    }
}

/// A list that is not full accepts any related item, but its item is related to few. It is searched
/// with the median threshold, so that such lists do not take up all candidates.
fn arrange_reverse_thresholds(index: &CandidateIndex, thresholds: &[f32]) -> Thresholds {
    let mut last_scores = thresholds.to_vec();
    last_scores.retain(|&threshold| f32::MIN < threshold && threshold < f32::INFINITY);
    last_scores.sort_unstable_by(f32::total_cmp);
    let median = last_scores.get(last_scores.len() / 2).copied().unwrap_or_default();
    index.arrange_thresholds(|item_index| match thresholds[item_index] {
        f32::MIN => median,
        threshold => threshold,
    })
}

/// Counts the rows of `list` that are in the non-empty `exact_list`, or tied with its last row.
fn count_found_rows(exact_list: &[Similar], list: &[Similar]) -> usize {
    let min_score = exact_list[exact_list.len() - 1].score - SCORE_TOLERANCE;
    list.iter().take(exact_list.len()).filter(|row| row.score >= min_score).count()
}
