//! Collects each item's highest-scoring pairs, so that memory use is linear in the item count.

use std::{
    cmp::Reverse,
    mem,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use guru_schema::{ItemIndex, random::tie_break_key};
use guru_vectors::{
    Entry,
    dense::prefetch,
    search::{PairSink, ScoredPair},
};
use rayon::prelude::*;

use crate::PruningConfig;

/// The number of locks. An item's list is in stripe `position % STRIPE_COUNT`.
const STRIPE_COUNT: usize = 64;

/// The lists of one stripe. A list has an item's candidates: the other item's position and the score.
type Stripe = Vec<Vec<Entry>>;

/// The top pairs of each item. Pairs are totally ordered, so the result does not depend on the
/// insertion order.
pub struct TopKCollector<'a> {
    items: &'a ItemIndex,
    capacity: usize,
    stripes: Vec<Mutex<Stripe>>,
    /// For each item, the `f32` bits of a lower bound on the scores of its top pairs.
    thresholds: Vec<AtomicU32>,
}

impl<'a> TopKCollector<'a> {
    /// Creates an empty collector. `get_floor(position)` overrides an item's initial threshold.
    pub(crate) fn new(
        items: &'a ItemIndex,
        config: PruningConfig,
        get_floor: impl Fn(usize) -> Option<f32> + Sync,
    ) -> Self {
        let stripe_length = items.len().div_ceil(STRIPE_COUNT);
        let stripes =
            (0..STRIPE_COUNT).map(|_| Mutex::new(vec![Vec::new(); stripe_length])).collect();
        let thresholds = (0..items.len())
            .into_par_iter()
            .map(|position| get_floor(position).unwrap_or(config.score_threshold()))
            .map(|threshold| AtomicU32::new(threshold.to_bits()))
            .collect();
        Self { items, capacity: config.candidate_count(), stripes, thresholds }
    }

    pub(crate) fn items(&self) -> &'a ItemIndex {
        self.items
    }

    /// Returns the number of pairs that each item keeps.
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    fn lock_stripe(&self, position: usize) -> MutexGuard<'_, Stripe> {
        self.stripes[position % STRIPE_COUNT].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Pushes `entries` to the list of the item at `position`.
    pub(crate) fn push_entries(&self, position: usize, entries: &[Entry]) {
        let list = &mut self.lock_stripe(position)[position / STRIPE_COUNT];
        self.extend_list(position, list, entries);
    }

    /// Appends `entries` to the `list` of the item at `position`. When the list exceeds `capacity` by
    /// half, it is truncated and the item's threshold is raised.
    #[inline(always)]
    fn extend_list(&self, position: usize, list: &mut Vec<Entry>, entries: &[Entry]) {
        let max_length = self.capacity + self.capacity.div_ceil(2);
        let length = list.len() + entries.len();
        if length > list.capacity() {
            // Doubling would reallocate more often, and overshoot `max_length`.
            let new_capacity = (4 * length.max(10)).min(max_length).max(length);
            list.reserve_exact(new_capacity - list.len());
        }
        list.extend_from_slice(entries);
        if length >= max_length {
            retain_top_k(self.items, position, list, self.capacity);
            self.thresholds[position].store(list[self.capacity - 1].value.to_bits(), Relaxed);
        }
    }

    /// Sets the list of the item at `position` to the top of `entries`, which must be all of its
    /// candidates.
    pub(crate) fn set_entries(&self, position: usize, entries: &mut Vec<Entry>) {
        retain_top_k(self.items, position, entries, self.capacity);
        let list = entries.clone();
        self.lock_stripe(position)[position / STRIPE_COUNT] = list;
    }

    /// Returns each item's candidates, which include its top pairs.
    pub(crate) fn into_lists(self) -> Vec<Vec<Entry>> {
        let stripes = self.stripes.into_iter().map(Mutex::into_inner);
        let mut stripes: Vec<Stripe> =
            stripes.map(|stripe| stripe.unwrap_or_else(PoisonError::into_inner)).collect();
        (0..self.items.len())
            .map(|position| {
                mem::take(&mut stripes[position % STRIPE_COUNT][position / STRIPE_COUNT])
            })
            .collect()
    }

    /// Returns each item's top pairs.
    pub(crate) fn into_top_lists(self) -> Vec<Vec<Entry>> {
        let Self { items, capacity, .. } = self;
        let mut lists = self.into_lists();
        let entries = lists.par_iter_mut().enumerate();
        entries.for_each(|(position, list)| retain_top_k(items, position, list, capacity));
        lists
    }
}

impl PairSink for TopKCollector<'_> {
    #[inline(always)]
    fn load_threshold(&self, position: usize) -> f32 {
        f32::from_bits(self.thresholds[position].load(Relaxed))
    }

    /// Locks each stripe once, because a lock per pair would serialise the cache misses.
    fn push_pairs(&self, pairs: &[ScoredPair]) {
        let mut entries = vec![(0, Entry::default()); 2 * pairs.len()];
        let mut entry_count = 0;
        for &ScoredPair { rows: [a, b], score } in pairs {
            for (position, column) in [(a, b), (b, a)] {
                entries[entry_count] = (position, Entry { column, value: score });
                entry_count += usize::from(score >= self.load_threshold(position as usize));
            }
        }

        let entries = sort_by_stripe(&entries[..entry_count]);
        for run in entries.chunk_by(|a, b| (a.0 ^ b.0).is_multiple_of(STRIPE_COUNT as u32)) {
            let mut stripe = self.lock_stripe(run[0].0 as usize);
            for &(position, _) in run {
                let unused_entries = stripe[position as usize / STRIPE_COUNT].spare_capacity_mut();
                prefetch(unused_entries.get(..1).unwrap_or_default());
            }
            for &(position, entry) in run {
                let list = &mut stripe[position as usize / STRIPE_COUNT];
                self.extend_list(position as usize, list, &[entry]);
            }
        }
    }
}

/// Returns `(position, entry)` pairs grouped by stripe, with a counting sort.
fn sort_by_stripe(entries: &[(u32, Entry)]) -> Vec<(u32, Entry)> {
    let mut offsets = [0; STRIPE_COUNT];
    for &(position, _) in entries {
        offsets[position as usize % STRIPE_COUNT] += 1;
    }
    let mut total = 0;
    for offset in &mut offsets {
        total += mem::replace(offset, total);
    }

    let mut sorted_entries = entries.to_vec();
    for &entry in entries {
        let offset = &mut offsets[entry.0 as usize % STRIPE_COUNT];
        sorted_entries[*offset] = entry;
        *offset += 1;
    }
    sorted_entries
}

/// Truncates the `list` of the item at `position` to its `k` highest scores, with the lowest last.
/// Ties are broken by [`tie_break_key`]. A list of fewer than `k` entries is unchanged.
pub(crate) fn retain_top_k(items: &ItemIndex, position: usize, list: &mut Vec<Entry>, k: usize) {
    if list.len() < k {
        return;
    }

    // Positive floats have the same order as their bit patterns, which are faster to compare.
    let (_, &mut pivot, tail) =
        list.select_nth_unstable_by_key(k - 1, |entry| Reverse(entry.value.to_bits()));
    if tail.iter().any(|entry| entry.value == pivot.value) {
        let item_id = items.id(position);
        let mut ties: Vec<_> = list
            .iter()
            .filter(|entry| entry.value == pivot.value)
            .map(|entry| (tie_break_key(item_id, items.id(entry.column as usize)), entry.column))
            .collect();
        list.retain(|entry| entry.value > pivot.value);
        ties.select_nth_unstable(k - list.len() - 1);
        list.extend(ties.into_iter().map(|(_, column)| Entry { column, value: pivot.value }));
    }
    list.truncate(k);
}
