//! Provenance similarity (GURU, eq. 3): a weighted mean over the terms of the item schema.
//!
//! Nearest neighbours are exact, but few pairs are scored. Items with the same *signature* (their
//! positions and frequent set members) form a group, and a branch-and-bound search finds each group's
//! best groups. A rare set member can only raise a score, and posting lists give the pairs that share
//! one.

mod group_search;
#[cfg(test)]
pub(crate) mod indexed;
mod neighbour_search;
mod signatures;
mod terms;

use std::{collections::BTreeMap, ops::Range};

use guru_schema::{
    Cancelled, ItemIndex, ProgressCallback, item_schema::ItemSchema, tables::ProvenanceFeature,
};
use guru_vectors::DotProducts;
use rayon::prelude::*;

use self::{neighbour_search::NeighbourSearch, signatures::SignatureIndex, terms::WeightedTerm};
use crate::{BlockScorer, Scope, Similarity, TopKCollector, similarity::BlockScan};

/// The number of rows that accumulate all terms together, so that their scores stay in the CPU cache.
const TILE_ROWS: usize = 8;

/// For up to this many rows, scoring all pairs is faster than building a [`SignatureIndex`].
const MAX_UNINDEXED_ROWS: usize = 128;

/// The similarity of the provenance rationale.
pub struct ProvenanceSimilarity {
    items: ItemIndex,
    terms: Vec<WeightedTerm>,
}

impl ProvenanceSimilarity {
    /// Compares the items in `features`. `weight_overrides` replaces term weights by term name.
    /// `dirty_items` are ordered first, as [`update_graph`](crate::update_graph) requires.
    pub fn new(
        features: &[ProvenanceFeature],
        item_schema: &ItemSchema,
        weight_overrides: &BTreeMap<String, f32>,
        dirty_items: &ItemIndex,
    ) -> Self {
        let items: ItemIndex = features.iter().map(|feature| feature.item_id).collect();
        let items = items.move_to_front(dirty_items);

        let weights: Vec<f32> = item_schema
            .terms
            .iter()
            .map(|term| weight_overrides.get(&term.name).copied().unwrap_or(term.weight))
            .collect();
        let total_weight: f32 = weights.iter().sum();
        let terms = item_schema
            .terms
            .par_iter()
            .zip(weights)
            .filter(|&(_, weight)| weight > 0.0)
            .map(|(term, weight)| WeightedTerm::new(term, weight / total_weight, features, &items))
            .collect();
        Self { items, terms }
    }

    /// Collects the same top pairs as a scan of all pairs would. `index` has all items.
    fn search_index(
        &self,
        index: &SignatureIndex,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        let search = NeighbourSearch::new(index, collector);
        let Scope::LeadingItems(dirty_count) = scope else {
            return search.search_items(index, scope, 0, on_progress);
        };
        let dirty_index = SignatureIndex::new(&self.terms, &self.items, dirty_count);
        search.search_items(&dirty_index, scope, 0, on_progress)?;
        let reverse_search = NeighbourSearch::new(&dirty_index, collector);
        reverse_search.search_items(index, scope, dirty_count, &|_| on_progress(0))
    }

    /// Implements [`BlockScorer`]. `intersections` has the intersection sizes of each set term.
    fn fill_scores(
        &self,
        intersections: &[Option<DotProducts>],
        rows: Range<usize>,
        score_block: &mut [f32],
    ) {
        let width = self.items.len() - rows.start;
        let mut scratch = vec![0.0; TILE_ROWS * width];
        let tiles = score_block.chunks_mut(TILE_ROWS * width);
        for (start_row, tile) in rows.clone().step_by(TILE_ROWS).zip(tiles) {
            let tile_rows = start_row..rows.end.min(start_row + TILE_ROWS);
            let tile_width = self.items.len() - start_row;
            let scratch = &mut scratch[..tile_rows.len() * tile_width];
            tile.fill(0.0);
            for (term, products) in self.terms.iter().zip(intersections) {
                if let Some(products) = products {
                    products.fill_block(tile_rows.clone(), scratch);
                }
                let buffers = tile.chunks_exact_mut(width).zip(scratch.chunks_exact(tile_width));
                for (row, (scores, intersection_sizes)) in tile_rows.clone().zip(buffers) {
                    let scores = &mut scores[start_row - rows.start..];
                    term.add_scores(row, start_row, intersection_sizes, scores);
                }
            }
        }
    }
}

impl Similarity for ProvenanceSimilarity {
    fn items(&self) -> &ItemIndex {
        &self.items
    }

    fn create_block_scorer(&self, _row_count: usize) -> BlockScorer<'_> {
        let intersections: Vec<Option<DotProducts>> =
            self.terms.iter().map(|term| term.sets().map(DotProducts::from_sparse)).collect();
        Box::new(move |rows, score_block| self.fill_scores(&intersections, rows, score_block))
    }

    fn collect_candidates(
        &self,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        if scope.count_rows(&self.items) > MAX_UNINDEXED_ROWS && !self.terms.is_empty() {
            let index = SignatureIndex::new(&self.terms, &self.items, self.items.len());
            if NeighbourSearch::new(&index, collector).is_faster_than_scan() {
                return self.search_index(&index, scope, collector, on_progress);
            }
        }
        collector.push_blocks(&BlockScan::new(self, scope), on_progress)
    }
}
