//! A weighted sum of the tf-idf cosine and the dot product of dense vectors.

use guru_schema::{
    Cancelled, ItemIndex, ProgressCallback,
    tables::{Factors, TextFeature},
};
use guru_vectors::{
    DenseMatrix, DotProducts, SparseMatrix, build_factor_matrix, build_keyed_matrix,
    search::{JoinPlan, NeighbourSearch, join_leading_rows, join_rows, select_sample},
};

use crate::{
    PruningConfig, Scope, SearchPlan, Similarity,
    similarity::{BlockScan, BlockScorer},
    top_k::TopKCollector,
};

/// The similarity of the text rationale, and of custom rationales, which have only dense vectors.
pub struct VectorSimilarity {
    items: ItemIndex,
    tf_idf: SparseMatrix,
    factors: DenseMatrix,
    is_approximate: bool,
}

impl VectorSimilarity {
    /// Compares the items in `features` or `factors`. The factors have weight `latent_weight`, and
    /// tf-idf has `1 - latent_weight`. `dirty_items` are ordered first, as
    /// [`update_graph`](crate::update_graph) requires.
    pub fn new(
        features: &[TextFeature],
        factors: &[Factors],
        latent_weight: f32,
        dirty_items: &ItemIndex,
    ) -> Self {
        let items: ItemIndex = features
            .chunk_by(|a, b| a.item_id == b.item_id)
            .map(|document| document[0].item_id)
            .chain(factors.iter().map(|row| row.item_id))
            .collect();
        let items = items.move_to_front(dirty_items);

        // Both operands of a dot product are scaled, so each gets the square root of the weight.
        let get_cell =
            |feature: &TextFeature| (feature.item_id, feature.token.clone(), feature.weight);
        let (weights, _) = build_keyed_matrix(&items, features, get_cell);
        let tf_idf = weights.normalise_rows().scale_rows(|_| (1.0 - latent_weight).sqrt());
        let factors = build_factor_matrix(&items, factors, latent_weight.sqrt());
        Self { items, tf_idf, factors, is_approximate: false }
    }

    /// Selects how nearest neighbours are found. The index covers only dense vectors, so a similarity
    /// that includes tf-idf stays exact.
    #[must_use]
    pub fn with_search(self, search: NeighbourSearch) -> Self {
        let is_dense = self.tf_idf.entries().is_empty() && !self.items.is_empty();
        Self { is_approximate: is_dense && search.is_approximate(self.items.len()), ..self }
    }
}

impl Similarity for VectorSimilarity {
    fn items(&self) -> &ItemIndex {
        &self.items
    }

    fn create_block_scorer(&self, row_count: usize) -> BlockScorer<'_> {
        let products = if row_count < self.items.len() {
            DotProducts::with_query_count(row_count, self.tf_idf.clone(), &self.factors)
        } else {
            DotProducts::new(&self.tf_idf, &self.factors)
        };
        Box::new(move |rows, block| products.fill_block(rows, block))
    }

    fn plan_join(
        &self,
        config: PruningConfig,
        on_progress: ProgressCallback,
    ) -> Result<Option<JoinPlan>, Cancelled> {
        if !self.is_approximate || config.neighbours == 0 {
            return Ok(None);
        }
        let join = JoinPlan::new(
            &self.factors,
            &select_sample(&self.items, 0..self.items.len()),
            config.candidate_count(),
            config.score_threshold(),
            on_progress,
        )?;
        Ok(Some(join))
    }

    fn collect_candidates(
        &self,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        match scope {
            Scope::Shard(shard, SearchPlan { join: Some(plan), .. }) => {
                join_rows(&self.factors, plan, shard, collector, on_progress)
            }
            Scope::LeadingItems(count) if self.is_approximate => {
                join_leading_rows(&self.factors, count, collector, on_progress)
            }
            _ => collector.push_blocks(&BlockScan::new(self, scope), on_progress),
        }
    }
}
