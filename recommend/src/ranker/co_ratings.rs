//! The exact products of the signals that are 0 unless a pair has enough shared raters.

use std::{cmp::Reverse, mem, sync::Arc};

use guru_vectors::{
    Entry, LaneBlock, SparseMatrix,
    dense::{run_vectorised, true_indices},
};

use super::{
    Comparator, ItemVectors, Signal,
    heavy_raters::{HeavyRaters, RaterSums, is_heavy},
    item_vectors::prefetch_start,
    pairs::PairRow,
    signal::IGNORED_RATER_COUNT,
};

/// Reading this many consecutive sums costs as much as visiting one posting.
const SWEEP_SPEEDUP: usize = 4;
/// The cost of scanning one rating for both sums, relative to visiting one posting.
const SCAN_COST: usize = 3;

/// The items that each user rated. An item's *slot* is its rank by rating count, which keeps the most
/// frequently updated sums in the cache.
pub(crate) struct CoRatingIndex {
    shared_raters: Arc<ItemVectors>,
    /// A comparator whose vectors have the same entries as `shared_raters`, with other values.
    residuals: Option<Arc<Comparator>>,
    /// For each user, the slots of the items and their residuals.
    posting_lists: SparseMatrix,
    /// The item in each slot. An item with too few ratings for any pair has none.
    item_indices: Vec<u32>,
    /// The slot of each item, or `item_indices.len()`.
    slots: Vec<u32>,
    /// The weight of each user as a shared rater.
    user_weights: Vec<f32>,
    heavy_raters: HeavyRaters,
}

/// The products of one query item.
#[derive(Default)]
pub(super) struct CoRatings {
    /// One element for each slot, and one spare.
    sums: Vec<RaterSums>,
    /// After [`CoRatingIndex::find_matches`], the slots that have enough shared raters. Unless it
    /// has skipped raters, the other sums are 0.
    matches: Vec<u32>,
    skipped_raters: Option<SkippedRaters>,
}

/// The heavy raters of a query item, if [`CoRatings::sums`] omits them.
struct SkippedRaters {
    /// The query of [`HeavyRaters::add_products`].
    terms: Vec<RaterSums>,
    /// The expected ratio of a complete sum to one without these raters.
    correction: f32,
}

/// One rating of a query item.
struct Rater<'a> {
    user: u32,
    weight: f32,
    residual: f32,
    postings: &'a [Entry],
}

/// Gives those of `signals` that depend on shared raters one index, unless they have it.
pub(super) fn index_co_ratings<'a>(signals: impl Iterator<Item = &'a mut Signal>) {
    let mut signals = Vec::from_iter(signals);
    signals.retain(|signal| signal.shrinkage.as_ref().is_some_and(|other| other.index.is_none()));
    let index = CoRatingIndex::new(signals.iter().map(|signal| &**signal)).map(Arc::new);
    for shrinkage in signals.into_iter().filter_map(|signal| signal.shrinkage.as_mut()) {
        shrinkage.index = index.clone();
    }
}

impl CoRatingIndex {
    /// Returns `None` if there are no `signals`, all of which must depend on shared raters.
    fn new<'a>(signals: impl Iterator<Item = &'a Signal>) -> Option<Self> {
        let mut signals = signals.peekable();
        let shared_raters = signals.peek()?.shrinkage.as_ref()?.shared_raters.clone();
        let residual_signal = signals.find(|signal| signal.get_sparse_rows().is_some());
        let rows = match residual_signal {
            Some(signal) => signal.get_sparse_rows()?,
            None => shared_raters.get_sparse_rows()?,
        };

        let mut item_indices: Vec<usize> = (0..rows.row_count())
            .filter(|&index| rows.row(index).len() as f32 > IGNORED_RATER_COUNT)
            .collect();
        item_indices.sort_by_cached_key(|&index| Reverse(rows.row(index).len()));
        let mut slots = vec![item_indices.len() as u32; rows.row_count()];
        for (&item_index, slot) in item_indices.iter().zip(0..) {
            slots[item_index] = slot;
        }
        let posting_lists = SparseMatrix::from_cells(rows.column_count(), || {
            item_indices.iter().zip(0..).flat_map(|(&item_index, slot)| {
                let entries = rows.row(item_index).iter();
                entries.map(move |entry| (entry.column as usize, slot, entry.value))
            })
        });
        let mut user_weights = vec![0.0; rows.column_count()];
        for rater in shared_raters.get_sparse_rows()?.entries() {
            user_weights[rater.column as usize] = rater.value * rater.value;
        }
        Some(Self {
            user_weights,
            heavy_raters: HeavyRaters::new(&posting_lists, item_indices.len() + 1),
            residuals: residual_signal.map(|signal| signal.comparator.clone()),
            item_indices: item_indices.into_iter().map(|index| index as u32).collect(),
            shared_raters,
            posting_lists,
            slots,
        })
    }

    fn get_rater_rows(&self) -> &SparseMatrix {
        self.shared_raters.get_sparse_rows().expect("ratings are sparse")
    }

    fn get_residual_vectors(&self) -> Option<&ItemVectors> {
        self.residuals.as_ref()?.get_vectors()
    }

    fn get_residual_rows(&self) -> &SparseMatrix {
        let rows = self.get_residual_vectors().and_then(ItemVectors::get_sparse_rows);
        rows.unwrap_or_else(|| self.get_rater_rows())
    }

    /// Returns the number of postings that [`Self::find_matches`] visits if it skips heavy raters.
    pub(super) fn count_light_postings(&self, item_index: usize) -> usize {
        let raters = self.iter_raters(item_index);
        raters.filter(|rater| !is_heavy(rater.postings)).map(|rater| rater.postings.len()).sum()
    }

    /// Returns the products of each item of `batch` with all items, from the posting lists or, if that
    /// costs less, from one SIMD scan of all ratings.
    pub(super) fn compute_batch_products(&self, batch: &[usize]) -> Vec<CoRatings> {
        let raters = batch.iter().flat_map(|&item_index| self.iter_raters(item_index));
        let posting_count: usize = raters.map(|rater| rater.postings.len()).sum();
        if posting_count <= SCAN_COST * self.get_rater_rows().entries().len() {
            return batch.iter().map(|&item_index| self.compute_products(item_index)).collect();
        }
        self.scan_ratings(batch)
    }

    fn scan_ratings(&self, batch: &[usize]) -> Vec<CoRatings> {
        let rows = self.get_residual_rows();
        let mut lanes = LaneBlock::new(rows).with_weights(&self.user_weights);
        lanes.load(batch.iter().copied());
        let slot_count = self.item_indices.len();
        let mut all_sums = vec![vec![[0.0; 2]; slot_count + 1]; batch.len()];
        lanes.accumulate_sums(0..rows.row_count(), |other_index, [products, counts]| {
            let slot = self.slots[other_index] as usize;
            if slot < slot_count {
                for (lane, sums) in all_sums.iter_mut().enumerate() {
                    sums[slot] = [counts[lane], products[lane]];
                }
            }
        });
        all_sums.into_iter().map(|sums| CoRatings { sums, ..CoRatings::default() }).collect()
    }

    /// Returns the products of the item at `item_index` with all items.
    fn compute_products(&self, item_index: usize) -> CoRatings {
        let mut sums = vec![[0.0; 2]; self.item_indices.len() + 1];
        add_products(&Vec::from_iter(self.iter_raters(item_index)), &mut sums);
        CoRatings { sums, ..CoRatings::default() }
    }

    /// Iterates over the raters of the item at `item_index`, unless they are too few for any pair.
    fn iter_raters(&self, item_index: usize) -> impl Iterator<Item = Rater<'_>> {
        let raters = self.get_rater_rows().row(item_index);
        let raters = if raters.len() as f32 > IGNORED_RATER_COUNT { raters } else { &[] };
        let residuals = self.get_residual_rows().row(item_index);
        raters.iter().zip(residuals).map(|(rater, residual)| Rater {
            user: rater.column,
            weight: rater.value * rater.value,
            residual: residual.value,
            postings: self.posting_lists.row(rater.column as usize),
        })
    }

    /// Replaces `co_ratings`, which is new or from this method, with those of the item at
    /// `item_index`. Returns the items that have enough raters in common with it. Its heavy raters
    /// are skipped if it costs less to look them up for `candidate_count` items later.
    pub(super) fn find_matches(
        &self,
        item_index: usize,
        candidate_count: usize,
        co_ratings: &mut CoRatings,
    ) -> Vec<u32> {
        let CoRatings { sums, matches, skipped_raters } = co_ratings;
        if skipped_raters.is_some() {
            sums.clear();
        }
        sums.resize(self.item_indices.len() + 1, [0.0; 2]);
        for slot in matches.drain(..) {
            sums[slot as usize] = [0.0; 2];
        }
        let mut raters = Vec::from_iter(self.iter_raters(item_index));
        *skipped_raters = self.skip_heavy_raters(&mut raters, candidate_count);
        add_products(&raters, sums);

        let posting_count: usize = raters.iter().map(|rater| rater.postings.len()).sum();
        if skipped_raters.is_some() {
            sweep_sums(sums, matches, |_| {});
            if matches.len() < candidate_count {
                // The heavy raters may be all that relates the item to others.
                return self.find_matches(item_index, usize::MAX, co_ratings);
            }
        } else if posting_count * SWEEP_SPEEDUP > sums.len() {
            sweep_sums(sums, matches, |sum| *sum = if is_match(sum) { *sum } else { [0.0; 2] });
        } else {
            collect_matches(&raters, sums, matches);
        }
        matches.iter().map(|&slot| self.item_indices[slot as usize]).collect()
    }

    /// Removes the heavy ones from `raters`, if that saves more than it costs.
    fn skip_heavy_raters(
        &self,
        raters: &mut Vec<Rater>,
        candidate_count: usize,
    ) -> Option<SkippedRaters> {
        let heavy_raters = raters.iter().filter(|rater| is_heavy(rater.postings));
        let saved_count: usize = heavy_raters.map(|rater| rater.postings.len()).sum();
        let cost = self.heavy_raters.estimate_cost(candidate_count);
        if saved_count <= cost.saturating_add(self.item_indices.len()) {
            return None;
        }

        let sum_weights = |raters: &[Rater]| -> f32 {
            raters.iter().map(|rater| rater.weight * rater.postings.len() as f32).sum()
        };
        let total_weight = sum_weights(raters);
        let mut terms = vec![[0.0; 2]; self.heavy_raters.user_count()];
        for rater in raters.extract_if(.., |rater| is_heavy(rater.postings)) {
            terms[self.heavy_raters.find_user(rater.user)] = [rater.weight, rater.residual];
        }
        Some(SkippedRaters { terms, correction: total_weight / sum_weights(raters).max(1.0) })
    }

    /// Hands the products in `co_ratings` to `pairs`. Those of a pair that does not match may be 0,
    /// which gives the same signal values as the true ones.
    pub(super) fn set_products<'a>(&'a self, co_ratings: &CoRatings, pairs: &mut PairRow<'a>) {
        let slots = pairs.columns().select_values(&self.slots);
        let mut sums: Vec<RaterSums> =
            slots.iter().map(|&slot| co_ratings.sums[slot as usize]).collect();
        if let Some(SkippedRaters { terms, .. }) = &co_ratings.skipped_raters {
            self.heavy_raters.add_products(terms, &slots, &mut sums);
        }
        self.set_sums(sums.iter().copied(), pairs);
    }

    /// Like [`Self::set_products`] for the result of [`Self::find_matches`], but extrapolates the
    /// terms of skipped raters.
    pub(super) fn set_match_estimates<'a>(
        &'a self,
        co_ratings: &CoRatings,
        pairs: &mut PairRow<'a>,
    ) {
        let CoRatings { sums, matches, skipped_raters } = co_ratings;
        let factor = skipped_raters.as_ref().map_or(1.0, |raters| raters.correction);
        let estimate_sums = |&slot: &u32| sums[slot as usize].map(|sum| factor * sum);
        self.set_sums(matches.iter().map(estimate_sums), pairs);
    }

    fn set_sums<'a>(&'a self, sums: impl Iterator<Item = RaterSums>, pairs: &mut PairRow<'a>) {
        let (counts, products) = sums.map(|[count, product]| (count, product)).unzip();
        pairs.set_products(&self.shared_raters, counts);
        if let Some(vectors) = self.get_residual_vectors() {
            pairs.set_products(vectors, products);
        }
    }
}

fn add_products(raters: &[Rater], sums: &mut [RaterSums]) {
    for (index, rater) in raters.iter().enumerate() {
        if let Some(later_rater) = raters.get(index + 2) {
            prefetch_start(later_rater.postings);
        }
        add_user_products(rater.postings, rater.weight, rater.residual, sums);
    }
}

/// The hot loop of a catalogue with many ratings. Each update is one two-lane addition.
#[inline(never)]
fn add_user_products(postings: &[Entry], weight: f32, residual: f32, sums: &mut [RaterSums]) {
    let mut add_posting = |posting: &Entry| {
        let sum = &mut sums[posting.column as usize];
        *sum = [sum[0] + weight, sum[1] + residual * posting.value];
    };
    let (chunks, remainder) = postings.as_chunks::<4>();
    for chunk in chunks {
        chunk.iter().for_each(&mut add_posting);
    }
    remainder.iter().for_each(add_posting);
}

#[inline(always)]
fn is_match(sum: &RaterSums) -> bool {
    sum[0] > IGNORED_RATER_COUNT
}

/// Appends the slots that have enough shared raters to `matches`, and applies `update` to all `sums`.
fn sweep_sums(sums: &mut [RaterSums], matches: &mut Vec<u32>, update: impl Fn(&mut RaterSums)) {
    run_vectorised(
        #[inline(always)]
        || {
            for (chunk, start) in sums.chunks_mut(64).zip((0..).step_by(64)) {
                let offsets = true_indices(chunk.iter().map(is_match));
                matches.extend(offsets.map(|offset| start + offset as u32));
                chunk.iter_mut().for_each(&update);
            }
        },
    );
}

/// Appends the slots that have enough shared raters to `matches`, and zeroes the other `sums` that
/// `raters` have added to.
fn collect_matches(raters: &[Rater], sums: &mut [RaterSums], matches: &mut Vec<u32>) {
    let mut matched_sums = Vec::new();
    for rater in raters {
        for posting in rater.postings {
            let sum = mem::take(&mut sums[posting.column as usize]);
            if is_match(&sum) {
                matched_sums.push((posting.column, sum));
            }
        }
    }
    for (slot, sum) in matched_sums {
        sums[slot as usize] = sum;
        matches.push(slot);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ranker::signal::RaterShrinkage;

    const ITEM_COUNT: usize = 1500;
    const HEAVY_USER_COUNT: u32 = 30;

    /// Only the heavy users rate item 0. All values are exact in `f32`, whatever the order of a sum.
    fn create_index() -> CoRatingIndex {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut cells = Vec::new();
        for item_index in 0..ITEM_COUNT {
            for user in 0..if item_index == 0 { HEAVY_USER_COUNT } else { 200 } {
                if rng.f32() < if user < HEAVY_USER_COUNT { 0.8 } else { 0.1 } {
                    cells.push((item_index, user, f32::from(rng.i8(-2..=2))));
                }
            }
        }
        let residuals = SparseMatrix::from_cells(ITEM_COUNT, || cells.iter().copied());
        let weights = residuals
            .clone()
            .map(|_, entry| if entry.column < HEAVY_USER_COUNT { 0.5 } else { 1.0 });
        let shared_raters = Arc::new(ItemVectors::from_sparse(weights, 0));
        let signal = Signal {
            shrinkage: Some(RaterShrinkage { shared_raters, scale: 1.0, index: None }),
            ..Signal::new("test", None, Comparator::Dot(ItemVectors::from_sparse(residuals, 0)))
        };
        CoRatingIndex::new([&signal].into_iter()).unwrap()
    }

    /// Returns the sums of `co_ratings` for each item that has enough shared raters.
    fn list_sums(index: &CoRatingIndex, co_ratings: &CoRatings) -> Vec<Option<RaterSums>> {
        let mut pairs = PairRow::for_lists();
        pairs.select_list(0, (0..ITEM_COUNT as u32).collect());
        index.set_products(co_ratings, &mut pairs);
        let counts = pairs.get_products(&index.shared_raters).unwrap();
        let products = pairs.get_products(index.get_residual_vectors().unwrap()).unwrap();
        counts.iter().zip(products).map(|(&a, &b)| Some([a, b]).filter(is_match)).collect()
    }

    #[test]
    fn products_are_exact_whether_or_not_heavy_raters_are_skipped() {
        let index = create_index();
        let mut co_ratings = CoRatings::default();
        for item_index in 1..40 {
            let should_skip = item_index % 3 > 0;
            let candidate_count = if should_skip { 5 } else { ITEM_COUNT };
            index.find_matches(item_index, candidate_count, &mut co_ratings);
            assert_eq!(co_ratings.skipped_raters.is_some(), should_skip);
            let expected = list_sums(&index, &index.compute_products(item_index));
            assert_eq!(list_sums(&index, &co_ratings), expected);
        }
    }

    #[test]
    fn scan_of_ratings_equals_posting_lists() {
        let index = create_index();
        let batch = Vec::from_iter(0..20);
        for (co_ratings, &item_index) in index.scan_ratings(&batch).iter().zip(&batch) {
            assert_eq!(co_ratings.sums, index.compute_products(item_index).sums);
        }
    }

    #[test]
    fn item_with_only_heavy_raters_has_all_of_its_matches() {
        let index = create_index();
        let matches = index.find_matches(0, 5, &mut CoRatings::default());
        let expected_count = list_sums(&index, &index.compute_products(0)).iter().flatten().count();
        assert!(expected_count > ITEM_COUNT / 2);
        assert_eq!(matches.len(), expected_count);
    }
}
