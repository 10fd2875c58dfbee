//! The contribution of the signals that sketches do not cover, for the items that a query estimates.

use std::{mem, ops::Range, slice};

use guru_vectors::{Entry, dense::prefetch};

use crate::ranker::item_vectors::prefetch_start;

const WORD_BITS: usize = u64::BITS as usize;

/// Sums are kept only for *marked* positions. The marks fit in the cache, and the sums do not.
pub(super) struct PartialScores {
    /// One bit per position.
    marks: Vec<u64>,
    /// The marked positions outside the marked ranges.
    matches: Vec<u32>,
    sums: Vec<PartialScore>,
    /// The marked postings of the signal that is being added, times the query's values.
    products: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
struct PartialScore {
    /// The dot product of the signal that is being added.
    product: f32,
    score: f32,
}

impl PartialScores {
    pub fn new(item_count: usize) -> Self {
        Self {
            marks: vec![0; item_count.div_ceil(WORD_BITS)],
            matches: Vec::new(),
            sums: vec![PartialScore::default(); item_count],
            products: Vec::new(),
        }
    }

    /// Marks the non-empty range `positions`. All ranges must be marked before any single position.
    pub fn mark_range(&mut self, positions: Range<usize>) {
        let last = positions.end - 1;
        let words = positions.start / WORD_BITS..=last / WORD_BITS;
        for (marks, word) in self.marks[words.clone()].iter_mut().zip(words) {
            let skipped_low_bits = positions.start.saturating_sub(word * WORD_BITS);
            let skipped_high_bits = ((word + 1) * WORD_BITS - 1).saturating_sub(last);
            *marks |= (u64::MAX << skipped_low_bits) & (u64::MAX >> skipped_high_bits);
        }
    }

    #[inline]
    pub fn mark_position(&mut self, position: u32) {
        let word = &mut self.marks[position as usize / WORD_BITS];
        let bit = 1 << (position as usize % WORD_BITS);
        if *word & bit == 0 {
            *word |= bit;
            self.matches.push(position);
            prefetch(slice::from_ref(&self.sums[position as usize]));
        }
    }

    /// Marks `position`, and adds `score` to it.
    #[inline]
    pub fn add_score(&mut self, position: u32, score: f32) {
        self.mark_position(position);
        self.sums[position as usize].score += score;
    }

    /// Adds `compute_score(product)` to each marked position, where `product` is the sum of its
    /// postings in `terms`, each times the term's value.
    pub fn add_signal<'a>(
        &mut self,
        terms: impl Iterator<Item = (f32, &'a [Entry])>,
        compute_score: impl Fn(f32) -> f32,
    ) {
        let marks = self.marks.as_slice();
        let mut product_count = 0;
        for (value, postings) in terms {
            if self.products.len() < product_count + postings.len() {
                self.products.resize(product_count + postings.len(), Entry::default());
            }
            let products = self.products.as_mut_slice();
            // Every posting is written, and only a marked one is kept, so that nothing branches.
            for &Entry { column, value: other_value } in postings {
                products[product_count] = Entry { column, value: value * other_value };
                let word = marks[column as usize / WORD_BITS];
                product_count += (word >> (column as usize % WORD_BITS) & 1) as usize;
            }
        }

        let products = &self.products[..product_count];
        let sums = self.sums.as_mut_slice();
        for product in products {
            sums[product.column as usize].product += product.value;
        }
        for product in products {
            let sum = &mut sums[product.column as usize];
            sum.score += compute_score(mem::take(&mut sum.product));
        }
    }

    pub fn prefetch_range(&self, positions: Range<usize>) {
        prefetch_start(&self.sums[positions]);
    }

    /// Moves the scores of the marked range `positions` to `scores`. No score may be added after
    /// this until everything is taken.
    pub fn take_range(&mut self, positions: Range<usize>, scores: &mut Vec<f32>) {
        self.marks[positions.start / WORD_BITS..positions.end.div_ceil(WORD_BITS)].fill(0);
        let sums = &mut self.sums[positions];
        scores.clear();
        scores.extend(sums.iter().map(|sum| sum.score));
        sums.fill(PartialScore::default());
    }

    /// Moves the scores outside the marked ranges to `scores`, and returns their positions.
    pub fn take_matches(&mut self, scores: &mut Vec<f32>) -> Vec<u32> {
        let positions = self.matches.clone();
        scores.clear();
        scores.extend(self.matches.drain(..).map(|position| {
            self.marks[position as usize / WORD_BITS] = 0;
            mem::take(&mut self.sums[position as usize].score)
        }));
        positions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_only_marked_positions_and_is_empty_once_taken() {
        let postings: Vec<Entry> = (0..300).map(|column| Entry { column, value: 2.0 }).collect();
        let mut partial_scores = PartialScores::new(300);
        let mut scores = Vec::new();
        for range in [60..130, 64..128, 5..6] {
            partial_scores.mark_range(range.clone());
            partial_scores.mark_position(range.start as u32);
            partial_scores.add_score(range.end as u32, 0.5);
            let terms = [(1.0, postings.as_slice()), (0.5, postings.as_slice())];
            partial_scores.add_signal(terms.into_iter(), |product| product * product);

            partial_scores.take_range(range.clone(), &mut scores);
            assert_eq!(scores, vec![9.0; range.len()]);
            assert_eq!(partial_scores.take_matches(&mut scores), [range.end as u32]);
            assert_eq!(scores, [9.5]);
            assert!(partial_scores.sums.iter().all(|sum| sum.score == 0.0));
            assert!(partial_scores.marks.iter().all(|&word| word == 0));
        }
    }
}
