//! Rating factors. Audience factors are the principal components of the preference matrix, and taste
//! factors come from a matrix factorisation of the ratings.

use guru_schema::{
    ItemIndex,
    tables::{Factors, ItemBias, UserBias, UserFactors},
};
use guru_vectors::{DenseMatrix, RatingMatrix, SparseMatrix, dense};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    build_factor_rows, least_squares,
    normal_equations::FactorVector,
    pca::{PrincipalComponents, compute_principal_components},
    products::multiply_sparse_dense,
};

/// The rating count at which audience similarities are halved.
const AUDIENCE_HALF_SATURATION: f32 = 5.0;
/// The rating count at which taste similarities are halved.
const TASTE_HALF_SATURATION: f32 = 50.0;

/// The matrix that is factorised for `taste_factors`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Factorisation {
    /// The residuals after subtracting the item and user biases.
    Biased,
    /// The raw ratings.
    Plain,
    /// No taste factors are computed.
    None,
}

/// The inputs from which rating factors are computed.
pub struct FactorInputs<'a> {
    /// The items, in the row order of `ratings`.
    pub items: &'a ItemIndex,
    /// The ratings of `items`.
    pub ratings: RatingMatrix,
    /// The item biases, sorted by id.
    pub item_biases: &'a [ItemBias],
    /// The user biases, sorted by id.
    pub user_biases: &'a [UserBias],
    /// The matrix to factorise for the taste factors.
    pub factorisation: Factorisation,
}

/// The item and user factors derived from ratings.
pub struct RatingFactors {
    /// Each item's principal component scores in the preference matrix.
    pub audiences: Vec<Factors>,
    /// Each item's factors in the matrix factorisation. It is empty for implicit feedback.
    pub tastes: Vec<Factors>,
    /// Each user's audience loadings and taste factors.
    pub users: Vec<UserFactors>,
}

impl FactorInputs<'_> {
    /// Computes the factors of the items and their raters. Audience factors have at most
    /// `dimensions` dimensions.
    pub fn compute_factors(self, dimensions: usize) -> RatingFactors {
        let Self { items, factorisation, .. } = self;
        let user_ids = self.ratings.users.clone();
        let user_weights = self.ratings.compute_user_weights();

        let preferences = self.ratings.compute_preferences();
        let PrincipalComponents { scores, loadings } =
            compute_principal_components(items, &preferences, dimensions, f64::sqrt);
        let audiences = build_factor_rows(items, scores, &preferences, AUDIENCE_HALF_SATURATION);
        // Frees the matrix before the factorisation allocates its own.
        drop(preferences);

        let mut user_tastes = Vec::new();
        let mut tastes = Vec::new();
        if let Some(targets) = self.into_targets() {
            user_tastes = least_squares::fit_user_factors(items, &targets);
            tastes = fit_item_tastes(items, &targets, &user_tastes, factorisation);
        }

        let users = user_ids
            .into_par_iter()
            .zip(user_weights)
            .enumerate()
            .map(|(column, (user_id, user_weight))| UserFactors {
                user_id,
                audience: loadings
                    .row(column)
                    .iter()
                    .map(|loading| loading * user_weight)
                    .collect(),
                taste: user_tastes.get(column).map_or_default(|taste| taste.to_vec()),
            })
            .collect();
        RatingFactors { audiences, tastes, users }
    }

    /// Computes the items' factors from those of `users`, which must be sorted by id. Ratings by
    /// other users are ignored.
    pub fn fold_in_items(self, users: Vec<UserFactors>) -> RatingFactors {
        let Self { items, factorisation, .. } = self;
        let column_users: Vec<Option<&UserFactors>> = self
            .ratings
            .users
            .iter()
            .map(|user_id| {
                let index = users.binary_search_by_key(user_id, |user| user.user_id).ok()?;
                Some(&users[index])
            })
            .collect();

        // The stored audience loadings already include the user weights.
        let unit_weights = vec![1.0; column_users.len()];
        let preferences = self.ratings.compute_weighted_preferences(&unit_weights);
        let preferences = remove_unknown_users(preferences, &column_users);
        let loadings = DenseMatrix::from_rows(
            users.first().map_or(0, |user| user.audience.len()),
            column_users.iter().map(|&user| Some(&user?.audience[..])),
        );
        let scores = multiply_sparse_dense(&preferences, &loadings);
        let audiences = build_factor_rows(items, scores, &preferences, AUDIENCE_HALF_SATURATION);

        let user_tastes: Vec<FactorVector> = column_users
            .iter()
            .map(|user| user.and_then(|user| user.taste[..].try_into().ok()).unwrap_or_default())
            .collect();
        let tastes = self.into_targets().map_or_default(|targets| {
            let targets = remove_unknown_users(targets, &column_users);
            fit_item_tastes(items, &targets, &user_tastes, factorisation)
        });
        RatingFactors { audiences, tastes, users }
    }

    /// Returns the matrix to factorise, in units of the ratings' standard deviation. Returns `None`
    /// if factorisation is disabled or the feedback is implicit.
    fn into_targets(self) -> Option<SparseMatrix> {
        let Self { items, ratings, item_biases, user_biases, factorisation } = self;
        if ratings.is_implicit() {
            return None;
        }

        let unit = ratings.rating_unit();
        let targets = match factorisation {
            Factorisation::Biased => ratings.into_residuals(items, item_biases, user_biases),
            Factorisation::Plain => ratings.ratings,
            Factorisation::None => return None,
        };
        Some(targets.scale_rows(|_| 1.0 / unit))
    }
}

/// Removes the entries of `matrix` in columns for which `column_users` is `None`.
fn remove_unknown_users(
    matrix: SparseMatrix,
    column_users: &[Option<&UserFactors>],
) -> SparseMatrix {
    matrix.filter_map(|_, entry| column_users[entry.column as usize].map(|_| entry.value))
}

/// Fits the items' taste factors to `targets`, with `user_tastes` held constant.
fn fit_item_tastes(
    items: &ItemIndex,
    targets: &SparseMatrix,
    user_tastes: &[FactorVector],
    factorisation: Factorisation,
) -> Vec<Factors> {
    let mut factors = least_squares::fit_item_factors(targets, user_tastes);
    if factorisation == Factorisation::Plain {
        // The positive mean rating dominates every vector, which would make all cosines close to 1.
        normalise_and_centre_rows(&mut factors);
    }
    build_factor_rows(items, factors, targets, TASTE_HALF_SATURATION)
}

/// Scales each row to unit norm, and then subtracts the mean row.
fn normalise_and_centre_rows(matrix: &mut DenseMatrix) {
    let row_count = matrix.row_count();
    let mut mean = vec![0.0; matrix.column_count()];
    for row in 0..row_count {
        dense::normalise(matrix.row_mut(row));
        dense::add_scaled(&mut mean, 1.0 / row_count as f32, matrix.row(row));
    }
    for row in 0..row_count {
        dense::add_scaled(matrix.row_mut(row), -1.0, &mean);
    }
}
