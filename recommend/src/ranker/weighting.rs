//! Weighting an item's terms by statistics of the whole catalogue.

use guru_vectors::SparseMatrix;

use super::statistics::StatisticScope;

/// BM25's term-frequency saturation, at its customary value.
const BM25_K1: f32 = 1.2;
/// BM25's length normalisation, at its customary value.
const BM25_B: f32 = 0.75;
/// The share of the mean that centring subtracts. It is below 1, so that items stay related if all
/// have the same vector.
const CENTRING_SHARE: f32 = 0.95;

/// An item-by-term matrix.
pub(crate) struct TermMatrix {
    pub values: SparseMatrix,
    /// The [hash](super::statistics::hash_term) of each column's term.
    pub column_keys: Vec<u64>,
}

impl TermMatrix {
    pub(super) fn into_tf_idf_weights(self, statistics: StatisticScope) -> SparseMatrix {
        let document_count = self.count_documents(statistics);
        let idfs =
            self.compute_idfs(statistics, |frequency| ((document_count + 1.0) / frequency).ln());
        self.values.map(|_, entry| {
            let term_frequency = if entry.value > 1.0 { 1.0 + entry.value.ln() } else { 1.0 };
            idfs[entry.column as usize] * term_frequency
        })
    }

    pub(super) fn into_bm25_weights(self, statistics: StatisticScope) -> SparseMatrix {
        let lengths: Vec<f32> = (0..self.values.row_count())
            .map(|row| self.values.row(row).iter().map(|entry| entry.value).sum())
            .collect();
        let document_count = self.count_documents(statistics);
        let mean_length = statistics
            .resolve_value("mean_length", || lengths.iter().sum::<f32>() / document_count);
        // BM25 counts a shared term's idf once, so each side of the dot product carries its square
        // root.
        let idf_roots = self.compute_idfs(statistics, |frequency| {
            (1.0 + (document_count - frequency + 0.5) / (frequency + 0.5)).ln().sqrt()
        });
        self.values.map(|row, entry| {
            let length_norm = 1.0 - BM25_B + BM25_B * lengths[row] / mean_length;
            idf_roots[entry.column as usize] * entry.value / (entry.value + BM25_K1 * length_norm)
        })
    }

    /// Returns the vector that centring subtracts from each non-empty row, and its squared norm.
    pub(super) fn compute_centre(&self, statistics: StatisticScope) -> (Vec<f32>, f32) {
        let centre = statistics.resolve_columns("centre", &self.column_keys, 0.0, || {
            let document_count = self.count_documents(statistics);
            let mut centre = vec![0.0; self.values.column_count()];
            for entry in self.values.entries() {
                centre[entry.column as usize] += CENTRING_SHARE * entry.value / document_count;
            }
            centre
        });
        let squared_norm = statistics
            .resolve_value("centre_norm", || centre.iter().map(|value| value * value).sum());
        (centre, squared_norm)
    }

    /// Applies `formula` to the document frequency of each column.
    fn compute_idfs(&self, statistics: StatisticScope, formula: impl Fn(f32) -> f32) -> Vec<f32> {
        let frequencies = statistics.resolve_columns("frequency", &self.column_keys, 1.0, || {
            self.values.count_entries_by_column().into_iter().map(|count| count as f32).collect()
        });
        frequencies.into_iter().map(formula).collect()
    }

    /// Counts the non-empty rows.
    fn count_documents(&self, statistics: StatisticScope) -> f32 {
        statistics.resolve_value("documents", || {
            (0..self.values.row_count()).filter(|&row| !self.values.row(row).is_empty()).count()
                as f32
        })
    }
}
