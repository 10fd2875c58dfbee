//! Latent factors: low-dimensional item vectors, which can be similar even if the items share few
//! tokens or raters.
//!
//! A full build computes the factors of all items together with those of the tokens or users. An
//! incremental build folds in new items from the latter, and leaves other items' factors unchanged.

mod least_squares;
mod normal_equations;
mod pca;
mod products;
mod ratings;
#[cfg(test)]
mod tests;
mod text;

use guru_schema::{ItemIndex, tables::Factors};
use guru_vectors::{DenseMatrix, SparseMatrix, compute_confidence, dense};
use rayon::prelude::*;

pub use self::{
    ratings::{FactorInputs, Factorisation, RatingFactors},
    text::{compute_text_factors, fold_in_text_factors},
};

/// Converts the rows of `vectors` to table rows, omitting zero vectors. Each norm is set by
/// [`compute_confidence`], from the item's entry count in `observations` and `half_saturation`.
fn build_factor_rows(
    items: &ItemIndex,
    vectors: DenseMatrix,
    observations: &SparseMatrix,
    half_saturation: f32,
) -> Vec<Factors> {
    let build_row = |(row, &item_id)| {
        let mut vector = vectors.row(row).to_vec();
        dense::normalise(&mut vector);
        let norm = compute_confidence(observations.row(row).len(), half_saturation);
        vector.iter_mut().for_each(|value| *value *= norm);
        vector.iter().any(|&value| value != 0.0).then_some(Factors { item_id, vector })
    };
    items.ids().par_iter().enumerate().filter_map(build_row).collect()
}
