//! Selecting the highest of a stream of scores.

use guru_vectors::dense::{run_vectorised, true_indices};

/// The number of scores compared with the threshold at once: the width of `true_indices`' bit mask.
const MASK_WIDTH: usize = 64;

/// Keeps the `count` values with the highest scores. Of equal scores, the lower tie-break key wins.
pub(super) struct TopK<T> {
    count: usize,
    /// No lower score can be selected.
    threshold: f32,
    entries: Vec<Scored<T>>,
}

struct Scored<T> {
    /// The score in descending order, then the high half of the tie-break key. Sorting by one integer
    /// does not branch.
    sort_key: u64,
    score: f32,
    value: T,
}

impl<T> Scored<T> {
    #[inline]
    fn new(score: f32, tie_break: u64, value: T) -> Self {
        let bits = score.to_bits();
        let descending_bits = if score.is_sign_negative() { bits } else { bits ^ (u32::MAX >> 1) };
        Self { sort_key: u64::from(descending_bits) << 32 | tie_break >> 32, score, value }
    }
}

impl<T> TopK<T> {
    /// Selects among the finite scores.
    pub fn new(count: usize) -> Self {
        Self::with_threshold(count, f32::MIN)
    }

    /// Selects among the scores of at least `threshold`.
    pub fn with_threshold(count: usize, threshold: f32) -> Self {
        Self { count, threshold, entries: Vec::with_capacity(2 * count.min(1024) + MASK_WIDTH + 1) }
    }

    /// Adds `scores`. For the offset of each that may be selected, `get_entry` returns its tie-break
    /// key and its value, or `None` to skip it.
    #[inline]
    pub fn add_scores(
        &mut self,
        scores: &[f32],
        mut get_entry: impl FnMut(usize) -> Option<(u64, T)>,
    ) {
        for (chunk, chunk_start) in scores.chunks(MASK_WIDTH).zip((0..).step_by(MASK_WIDTH)) {
            let threshold = self.threshold;
            let offsets = run_vectorised(
                #[inline(always)]
                || true_indices(chunk.iter().map(move |&score| score >= threshold)),
            );
            for offset in offsets {
                if let Some((tie_break, value)) = get_entry(chunk_start + offset) {
                    self.entries.push(Scored::new(chunk[offset], tie_break, value));
                }
            }
            if self.entries.len() / 2 > self.count {
                self.remove_excess_entries();
            }
        }
    }

    /// Returns the selected values, in descending order of score.
    pub fn into_sorted_values(mut self) -> Vec<T> {
        self.remove_excess_entries();
        self.entries.sort_unstable_by_key(|entry| entry.sort_key);
        let mut values = Vec::with_capacity(self.entries.len());
        values.extend(self.entries.into_iter().map(|entry| entry.value));
        values
    }

    /// Returns the selected scores and values, in unspecified order.
    pub fn into_entries(mut self) -> impl Iterator<Item = (f32, T)> {
        self.remove_excess_entries();
        self.entries.into_iter().map(|entry| (entry.score, entry.value))
    }

    fn remove_excess_entries(&mut self) {
        if self.entries.len() > self.count {
            let (_, pivot, _) =
                self.entries.select_nth_unstable_by_key(self.count, |entry| entry.sort_key);
            self.threshold = pivot.score;
            self.entries.truncate(self.count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selection_equals_a_full_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut scores: Vec<f32> = (0..1000).map(|_| f32::from(rng.i8(-25..25))).collect();
        scores[3] = f32::NEG_INFINITY;
        let mut expected: Vec<usize> = (0..scores.len()).filter(|index| index % 3 != 0).collect();
        expected.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]).then(b.cmp(&a)));

        for count in [0, 1, 30, usize::MAX] {
            let mut top = TopK::new(count);
            top.add_scores(&scores, |index| {
                (index % 3 != 0 || index == 3).then_some(((!index as u64) << 32, index))
            });
            assert_eq!(top.into_sorted_values(), expected[..count.min(expected.len())]);
        }
    }
}
