//! The terms of provenance similarity: their values for each item, and their formulas.

use std::cmp::{Ordering, Reverse};

use guru_schema::{ItemIndex, item_schema::Term, tables::ProvenanceFeature};
use guru_vectors::{SparseMatrix, build_matrix_and_keys, dense::run_vectorised};

/// One term, indexed by item position.
pub struct WeightedTerm {
    /// The term's weight, normalised so that all weights sum to 1.
    weight: f32,
    /// Each item's set size, or its point on the scale, which is NaN if missing.
    numbers: Vec<f32>,
    kind: TermKind,
}

enum TermKind {
    /// Sets, compared by Jaccard index. `bits` has a distinct bit for each frequent member, and 0 for
    /// each rare one.
    Sets { sets: SparseMatrix, bits: Vec<u64> },
    /// Points on a scale. Similarity decreases linearly to 0 at distance `window`.
    Positions { window: f32 },
}

/// An item's value of one term, without its rare set members.
#[derive(Clone, Copy, Debug)]
pub struct TermKey {
    /// The bits of the frequent set members.
    mask: u64,
    /// The point on the scale, or the set size. It is 0 for a set with no frequent member.
    number: f32,
}

impl TermKey {
    /// Orders points by position, with missing ones last.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.mask.cmp(&other.mask).then_with(|| self.number.total_cmp(&other.number))
    }
}

impl WeightedTerm {
    pub fn new(
        term: &Term,
        weight: f32,
        features: &[ProvenanceFeature],
        items: &ItemIndex,
    ) -> Self {
        let term_features = features.iter().filter(|feature| feature.term == term.name);
        if let Some(window) = term.kind.window() {
            let mut numbers = vec![f32::NAN; items.len()];
            for feature in term_features {
                if let Some(row) = items.position(feature.item_id)
                    && let Some(position) = feature.position
                {
                    numbers[row] = position;
                }
            }
            return Self { weight, numbers, kind: TermKind::Positions { window } };
        }

        let cells = term_features.map(|feature| (feature.item_id, feature.value.clone(), 1.0));
        let (sets, _) = build_matrix_and_keys(items, cells);
        let numbers = (0..items.len()).map(|row| sets.row(row).len() as f32).collect();
        let bits = assign_bits(&sets);
        Self { weight, numbers, kind: TermKind::Sets { sets, bits } }
    }

    /// Returns each item's members, if the term has sets.
    pub fn sets(&self) -> Option<&SparseMatrix> {
        match &self.kind {
            TermKind::Sets { sets, .. } => Some(sets),
            TermKind::Positions { .. } => None,
        }
    }

    /// Iterates over the rare members of the set of `row`, as columns of [`Self::sets`].
    pub fn iter_rare_members(&self, row: usize) -> impl Iterator<Item = usize> {
        let (entries, bits) = match &self.kind {
            TermKind::Sets { sets, bits } => (sets.row(row), bits.as_slice()),
            TermKind::Positions { .. } => Default::default(),
        };
        entries.iter().map(|entry| entry.column as usize).filter(move |&column| bits[column] == 0)
    }

    pub fn compute_key(&self, row: usize) -> TermKey {
        let number = self.numbers[row];
        let TermKind::Sets { sets, bits } = &self.kind else { return TermKey { mask: 0, number } };
        let mask = sets.row(row).iter().fold(0, |mask, entry| mask | bits[entry.column as usize]);
        TermKey { mask, number: if mask == 0 { 0.0 } else { number } }
    }

    /// Returns the weighted similarity of two items with these keys, if they share no rare member.
    #[inline(always)]
    pub fn score_keys(&self, a: TermKey, b: TermKey) -> f32 {
        match self.kind {
            TermKind::Sets { .. } => {
                self.score_sets((a.mask & b.mask).count_ones() as f32, a.number, b.number)
            }
            TermKind::Positions { window } => self.score_positions(window, a.number, b.number),
        }
    }

    /// Returns an upper bound on [`Self::score_keys`] of `key` and any other.
    pub fn compute_max_score(&self, key: TermKey) -> f32 {
        match self.kind {
            TermKind::Sets { .. } => {
                self.weight * key.mask.count_ones() as f32 / key.number.max(1.0)
            }
            TermKind::Positions { .. } => self.score_keys(key, key),
        }
    }

    /// Returns an upper bound on what each shared rare member adds to a score of `row`.
    pub fn compute_max_gain(&self, row: usize, key: TermKey) -> f32 {
        // The Jaccard index is at most `intersection / size`, and its slope is at most twice that.
        let factor = if key.mask == 0 { 1.0 } else { 2.0 };
        factor * self.weight / self.numbers[row]
    }

    /// Returns the weighted similarity of two items.
    pub fn score_rows(&self, row: usize, other_row: usize) -> f32 {
        let number = self.numbers[row];
        let other_number = self.numbers[other_row];
        match &self.kind {
            TermKind::Sets { sets, .. } => {
                let members = sets.row(row).iter();
                let shared =
                    members.filter(|entry| sets.get(other_row, entry.column as usize).is_some());
                self.score_sets(shared.count() as f32, number, other_number)
            }
            TermKind::Positions { window } => self.score_positions(*window, number, other_number),
        }
    }

    /// Adds the weighted similarities of `row` to `scores`. It and `intersection_sizes`, which only a
    /// set term reads, cover rows `start_row..`.
    pub fn add_scores(
        &self,
        row: usize,
        start_row: usize,
        intersection_sizes: &[f32],
        scores: &mut [f32],
    ) {
        let number = self.numbers[row];
        let columns = scores.iter_mut().zip(&self.numbers[start_row..]);
        run_vectorised(
            #[inline(always)]
            move || match self.kind {
                TermKind::Sets { .. } => {
                    for ((score, &other_size), &intersection) in columns.zip(intersection_sizes) {
                        *score += self.score_sets(intersection, number, other_size);
                    }
                }
                TermKind::Positions { window } => {
                    for (score, &other_position) in columns {
                        *score += self.score_positions(window, number, other_position);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn score_sets(&self, intersection: f32, size: f32, other_size: f32) -> f32 {
        self.weight * intersection / (size + other_size - intersection).max(1.0)
    }

    #[inline(always)]
    fn score_positions(&self, window: f32, position: f32, other_position: f32) -> f32 {
        // `max` converts the NaN of a missing position to 0.
        self.weight / window * (window - (position - other_position).abs()).max(0.0)
    }
}

/// Assigns a bit to each of up to 64 columns of `sets`: to all if they fit, or else to those whose
/// posting lists would be too long.
fn assign_bits(sets: &SparseMatrix) -> Vec<u64> {
    let counts = sets.count_entries_by_column();
    let min_count = if counts.len() <= 64 { 0 } else { 4 * sets.row_count().isqrt() as u32 };
    let mut columns: Vec<usize> =
        (0..counts.len()).filter(|&column| counts[column] >= min_count).collect();
    columns.sort_by_key(|&column| Reverse(counts[column]));

    let mut bits = vec![0; counts.len()];
    for (bit_index, column) in (0..64).zip(columns) {
        bits[column] = 1 << bit_index;
    }
    bits
}
