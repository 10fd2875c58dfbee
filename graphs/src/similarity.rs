//! The [`Similarity`] trait, and score blocks: horizontal slices of the similarity matrix.

use std::ops::Range;

use guru_schema::{Cancelled, ItemIndex, ProgressCallback, Shard};
use guru_vectors::{LANES, search::JoinPlan};

use crate::{PruningConfig, SearchPlan, top_k::TopKCollector};

/// The number of scores that are compared with a threshold in one vectorised step.
pub(crate) const SCAN_WIDTH: usize = 64;

/// Takes `rows` and a row-major score block, and overwrites the block with those rows of the
/// similarity matrix and its columns `rows.start..`. Only scores above the diagonal are read.
pub type BlockScorer<'a> = Box<dyn Fn(Range<usize>, &mut [f32]) + Sync + 'a>;

/// The pairwise item similarity of one rationale.
pub trait Similarity: Sync {
    /// Returns the items, in the order of the similarity matrix's rows and columns.
    fn items(&self) -> &ItemIndex;

    /// Prepares to score all pairs of the first `row_count` items.
    fn create_block_scorer(&self, row_count: usize) -> BlockScorer<'_>;

    /// Plans an approximate search among the items, in ascending order of id. By default the search
    /// is exact.
    fn plan_join(
        &self,
        _config: PruningConfig,
        _on_progress: ProgressCallback,
    ) -> Result<Option<JoinPlan>, Cancelled> {
        Ok(None)
    }

    /// Pushes each pair in `scope` that may be among an item's nearest neighbours to `collector`, once.
    fn collect_candidates(
        &self,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled>;
}

/// The pairs that one build covers.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// One shard of all pairs.
    Shard(Shard, &'a SearchPlan),
    /// The pairs that include one of this many leading items.
    LeadingItems(usize),
}

impl Scope<'_> {
    /// Returns the number of leading rows of the upper triangle that contain the scope's pairs.
    pub(crate) fn count_rows(self, items: &ItemIndex) -> usize {
        match self {
            Self::Shard(..) => items.len(),
            Self::LeadingItems(count) => count,
        }
    }

    /// Returns whether the scope includes the task at `task_index`.
    pub(crate) fn owns(self, task_index: usize) -> bool {
        match self {
            Self::Shard(shard, _) => shard.owns(task_index),
            Self::LeadingItems(_) => true,
        }
    }

    /// Divides the rows into blocks of `block_rows`, and returns those of the scope.
    pub(crate) fn list_blocks(self, items: &ItemIndex, block_rows: usize) -> Vec<Range<usize>> {
        let row_count = self.count_rows(items);
        (0..row_count.div_ceil(block_rows))
            .filter(|&index| self.owns(index))
            .map(|index| index * block_rows..row_count.min((index + 1) * block_rows))
            .collect()
    }
}

/// Scores every pair of a [`Scope`], a block at a time.
pub(crate) struct BlockScan<'a> {
    pub items: &'a ItemIndex,
    pub blocks: Vec<Range<usize>>,
    scorer: BlockScorer<'a>,
}

impl<'a> BlockScan<'a> {
    pub fn new(similarity: &'a dyn Similarity, scope: Scope) -> Self {
        // The sizes are constant, so that weights do not depend on the thread count. An update has few
        // rows, so smaller blocks balance its load.
        let block_rows = match scope {
            Scope::Shard(..) => 128,
            Scope::LeadingItems(_) => LANES,
        };
        let items = similarity.items();
        let scorer = similarity.create_block_scorer(scope.count_rows(items));
        Self { items, blocks: scope.list_blocks(items, block_rows), scorer }
    }

    /// Resizes the reusable buffer `score_block` for `rows`, and fills it.
    pub fn compute_block(&self, rows: Range<usize>, score_block: &mut Vec<f32>) {
        let width = self.items.len() - rows.start;
        score_block.resize(rows.len() * width, 0.0);
        (self.scorer)(rows, score_block);
    }
}

/// Iterates over `(row, scores)` in `score_block`, where `scores` covers columns `row + 1..`.
pub(crate) fn iter_upper_triangle(
    rows: Range<usize>,
    score_block: &[f32],
) -> impl Iterator<Item = (usize, &[f32])> {
    let width = score_block.len() / rows.len();
    score_block
        .chunks_exact(width)
        .enumerate()
        .map(move |(offset, scores)| (rows.start + offset, &scores[offset + 1..]))
}
