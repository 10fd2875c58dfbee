//! Sparse and dense matrices with one row per item, the dot products of their rows, neighbour
//! search, and conversions from table rows to matrices. This crate performs no I/O.

mod builders;
pub mod dense;
mod frequent_columns;
mod grouping;
mod interner;
mod lanes;
mod postings;
mod products;
mod ratings;
pub mod search;
mod sparse;
mod tiles;

pub use crate::{
    builders::{
        build_count_matrix, build_factor_matrix, build_keyed_matrix, build_matrix_and_keys,
    },
    dense::DenseMatrix,
    frequent_columns::FrequentColumns,
    grouping::RowGroups,
    interner::ColumnInterner,
    lanes::{LANES, LaneBlock},
    products::DotProducts,
    ratings::RatingMatrix,
    sparse::{Entry, SparseMatrix},
};

/// Returns the shrinkage factor for the norm of a vector estimated from `observation_count`
/// observations. The dot product of two vectors with `half_saturation` observations each is halved.
pub fn compute_confidence(observation_count: usize, half_saturation: f32) -> f32 {
    let count = observation_count as f32;
    (count / (count + half_saturation).max(f32::MIN_POSITIVE)).sqrt()
}
