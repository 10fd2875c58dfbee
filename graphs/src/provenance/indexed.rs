//! A provenance similarity for tests.

use guru_schema::{Cancelled, ItemIndex, ProgressCallback};

use super::{ProvenanceSimilarity, signatures::SignatureIndex};
use crate::{BlockScorer, Scope, Similarity, TopKCollector};

/// Always searches the index, which small inputs would not otherwise use.
pub(crate) struct IndexedProvenance(pub ProvenanceSimilarity);

impl Similarity for IndexedProvenance {
    fn items(&self) -> &ItemIndex {
        &self.0.items
    }

    fn create_block_scorer(&self, row_count: usize) -> BlockScorer<'_> {
        self.0.create_block_scorer(row_count)
    }

    fn collect_candidates(
        &self,
        scope: Scope,
        collector: &TopKCollector,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        let index = SignatureIndex::new(&self.0.terms, &self.0.items, self.0.items.len());
        self.0.search_index(&index, scope, collector, on_progress)
    }
}
