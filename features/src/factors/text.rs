//! Text factors: latent semantic analysis of the item-by-token matrix.

use compact_str::CompactString;
use guru_schema::{
    ItemIndex,
    tables::{Factors, Token, TokenFactors},
};
use guru_vectors::{DenseMatrix, SparseMatrix, build_keyed_matrix, compute_confidence};

use super::{
    build_factor_rows,
    pca::{PrincipalComponents, compute_principal_components},
    products::multiply_sparse_dense,
};

/// Tokens in fewer documents are ignored, because they relate no two items.
const MIN_DOCUMENT_FREQUENCY: u32 = 2;
/// The distinct token count at which a document's weight in the decomposition is 0.5.
const DOCUMENT_WEIGHT_HALF_SATURATION: f32 = 100.0;
/// The distinct token count at which text similarities are halved.
const SIMILARITY_HALF_SATURATION: f32 = 4.0;

/// Computes the factors of each item and of each token, with at most `dimensions` dimensions.
pub fn compute_text_factors(
    tokens: &[Token],
    dimensions: usize,
) -> (Vec<Factors>, Vec<TokenFactors>) {
    let OccurrenceMatrix { items, occurrences, column_tokens } = OccurrenceMatrix::new(tokens);
    let idfs: Vec<Option<f32>> = occurrences
        .count_entries_by_column()
        .into_iter()
        .map(|document_frequency| compute_idf(document_frequency, items.len()))
        .collect();
    let weights = occurrences
        .filter_map(|_, entry| idfs[entry.column as usize])
        .normalise_rows()
        .scale_rows(|row| compute_confidence(row.len(), DOCUMENT_WEIGHT_HALF_SATURATION).powi(2));
    drop(occurrences);

    // Scaling each component by its variance emphasises the broad themes.
    let PrincipalComponents { scores, loadings } =
        compute_principal_components(&items, &weights, dimensions, |variance| variance);

    let mut token_factors = Vec::new();
    for (column, token) in column_tokens.into_iter().enumerate() {
        if let Some(idf) = idfs[column] {
            let vector = loadings.row(column).iter().map(|loading| loading * idf).collect();
            token_factors.push(TokenFactors { token, vector });
        }
    }
    (build_factor_rows(&items, scores, &weights, SIMILARITY_HALF_SATURATION), token_factors)
}

/// Computes the factors of the items in `tokens` from `token_factors`, which must be sorted by token.
/// Tokens without factors are ignored.
pub fn fold_in_text_factors(tokens: &[Token], token_factors: &[TokenFactors]) -> Vec<Factors> {
    let OccurrenceMatrix { items, occurrences, column_tokens } = OccurrenceMatrix::new(tokens);
    let column_vectors: Vec<_> = column_tokens
        .iter()
        .map(|token| {
            let index = token_factors.binary_search_by_key(&token, |row| &row.token).ok()?;
            Some(&token_factors[index].vector[..])
        })
        .collect();

    let weights =
        occurrences.filter_map(|_, entry| column_vectors[entry.column as usize].map(|_| 1.0));
    let dimensions = token_factors.first().map_or(0, |row| row.vector.len());
    let loadings = DenseMatrix::from_rows(dimensions, column_vectors.into_iter());
    let scores = multiply_sparse_dense(&weights, &loadings);
    build_factor_rows(&items, scores, &weights, SIMILARITY_HALF_SATURATION)
}

fn compute_idf(document_frequency: u32, document_count: usize) -> Option<f32> {
    if document_frequency < MIN_DOCUMENT_FREQUENCY {
        return None;
    }
    Some(((document_count + 1) as f32 / document_frequency as f32).ln())
}

/// A binary item-by-token matrix. Token presence indicates themes better than term frequency does.
struct OccurrenceMatrix {
    items: ItemIndex,
    occurrences: SparseMatrix,
    column_tokens: Vec<CompactString>,
}

impl OccurrenceMatrix {
    fn new(tokens: &[Token]) -> Self {
        let documents = tokens.chunk_by(|a, b| a.item_id == b.item_id);
        let items: ItemIndex = documents.map(|document| document[0].item_id).collect();
        let (occurrences, interner) =
            build_keyed_matrix(&items, tokens, |row| (row.item_id, row.token.clone(), 1.0));
        Self { items, occurrences, column_tokens: interner.into_keys() }
    }
}
