//! Finds the few items that are worth an exact score.
//!
//! A pair's score is estimated as the sum of two parts. Quantised *sketches* cover the signals that
//! are non-zero for most pairs. Posting lists yield a *partial score* from rare terms, shared raters
//! and series titles. A query estimates the items in its best cells, and those with the highest
//! partial scores elsewhere. The items with the highest estimates are then scored exactly.

mod cells;
mod embedding;
mod interleaved;
mod partial_scores;
mod projection;
mod searcher;
mod sketch;
mod stored;
mod terms;

pub(crate) use self::stored::rank_by_estimate;
use self::{cells::Cells, interleaved::InterleavedRows, terms::TermIndex};
pub(super) use self::{searcher::Searcher, sketch::Sketcher};
use super::LinearScorer;

/// The density of a typical listed item, for the weights that must be chosen before it is known.
const TYPICAL_DENSITY: f32 = 0.7;

/// The effort of one search.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    /// The number of items that are estimated in the best cells.
    pub scanned_count: usize,
    /// The number of postings of terms that are visited.
    pub posting_count: usize,
    /// The number of those postings that count even if their item is outside the best cells.
    pub marked_count: usize,
    /// The number of items outside the best cells that are estimated.
    pub match_count: usize,
    /// The number of items that are scored exactly.
    pub candidate_count: usize,
}

/// The index of one scorer's items.
pub(super) struct CandidateIndex {
    pub sketcher: Sketcher,
    cells: Cells,
    terms: TermIndex,
    rows: InterleavedRows,
}

/// A search selects the items whose score exceeds their threshold by the most. An item with an
/// infinite threshold is never selected.
pub(super) struct Thresholds {
    by_position: Vec<f32>,
    /// The mean of each cell's finite thresholds, or infinity.
    by_cell: Vec<f32>,
    /// The mean size of the cells with a finite threshold.
    mean_cell_size: usize,
    /// Whether any threshold is infinite.
    has_exclusions: bool,
    /// Whether every threshold is 0.
    is_zero: bool,
}

impl Thresholds {
    /// Subtracts the threshold at each of `positions` from its element of `scores`.
    fn subtract_from_scores(&self, positions: impl Iterator<Item = usize>, scores: &mut [f32]) {
        if !self.is_zero {
            for (score, position) in scores.iter_mut().zip(positions) {
                *score -= self.by_position[position];
            }
        }
    }
}

impl CandidateIndex {
    pub fn new(scorer: &LinearScorer) -> Self {
        let sketcher = Sketcher::new(scorer);
        let cells = Cells::new(scorer, &sketcher);
        let (terms, rows) = rayon::join(
            || TermIndex::new(scorer, &sketcher.embedding, &cells),
            || InterleavedRows::new(scorer),
        );
        Self { sketcher, cells, terms, rows }
    }

    /// Sorts `item_indices` so that consecutive searches read mostly the same memory.
    pub fn sort_by_cell(&self, item_indices: &mut [usize]) {
        item_indices.sort_unstable_by_key(|&index| self.cells.positions[index]);
    }

    /// Arranges `get_threshold(item_index)` for searches.
    pub fn arrange_thresholds(&self, get_threshold: impl Fn(usize) -> f32) -> Thresholds {
        let by_position: Vec<f32> =
            self.cells.item_indices.iter().map(|&index| get_threshold(index as usize)).collect();
        let mut by_cell = Vec::new();
        let mut sizes = Vec::new();
        for range in &self.cells.ranges {
            let finite_thresholds = by_position[range.clone()].iter().filter(|x| x.is_finite());
            match finite_thresholds.clone().count() {
                0 => by_cell.push(f32::INFINITY),
                count => {
                    by_cell.push(finite_thresholds.sum::<f32>() / count as f32);
                    sizes.push(range.len());
                }
            }
        }
        let mean_cell_size = (sizes.iter().sum::<usize>() / sizes.len().max(1)).max(1);
        let has_exclusions = by_position.contains(&f32::INFINITY);
        let is_zero = by_position.iter().all(|&threshold| threshold == 0.0);
        Thresholds { by_position, by_cell, mean_cell_size, has_exclusions, is_zero }
    }
}
