//! Principal components of a sparse matrix, by randomised subspace iteration (Halko et al. 2011).

use guru_schema::{ItemIndex, random};
use guru_vectors::{DenseMatrix, SparseMatrix, dense};
use nalgebra::{DMatrix, SymmetricEigen};
use rayon::prelude::*;

use super::products::{BlockedTranspose, multiply_columns, multiply_dense, multiply_sparse_dense};

/// The number of extra basis vectors, which speeds up convergence of the last requested components.
const OVERSAMPLING: usize = 16;
const POWER_ITERATIONS: usize = 4;

/// The leading principal components of a matrix.
pub(super) struct PrincipalComponents {
    /// The component scores of each matrix row.
    pub scores: DenseMatrix,
    /// The loadings of each matrix column, such that `scores = matrix * loadings`.
    pub loadings: DenseMatrix,
}

/// Computes at most `dimensions` components of `matrix`, whose rows are `items`. Each component's
/// unit vector of scores is multiplied by `compute_scale(variance)`.
pub(super) fn compute_principal_components(
    items: &ItemIndex,
    matrix: &SparseMatrix,
    dimensions: usize,
    compute_scale: impl Fn(f64) -> f64,
) -> PrincipalComponents {
    if matrix.entries().is_empty() {
        return PrincipalComponents {
            scores: DenseMatrix::zeros(items.len(), 0),
            loadings: DenseMatrix::zeros(matrix.column_count(), 0),
        };
    }
    let transpose = BlockedTranspose::new(matrix);

    // The dot products with the mean row mostly measure document length or popularity, so their
    // direction is projected out.
    let mut ones = DenseMatrix::zeros(items.len(), 1);
    ones.values_mut().fill(1.0);
    let column_sums = transpose.multiply(&ones);
    let mean_products = multiply_sparse_dense(matrix, &column_sums);

    // Each iteration multiplies the basis by the Gram matrix, and orthonormalises the product.
    let basis_size = (dimensions + OVERSAMPLING).min(items.len());
    let mut basis = generate_random_basis(items, basis_size);
    project_out(&mut basis, &mean_products);
    for _ in 0..POWER_ITERATIONS {
        let column_basis = transpose.multiply(&basis);
        drop(basis);
        let mut product = multiply_sparse_dense(matrix, &column_basis);
        drop(column_basis);
        project_out(&mut product, &mean_products);
        let whitening = compute_top_eigenvectors(
            multiply_columns(&product, &product),
            basis_size,
            |eigenvalue| eigenvalue.sqrt().recip(),
        );
        basis = multiply_dense(&product, &whitening);
    }

    // Rayleigh-Ritz step: diagonalises the Gram matrix within the subspace of `basis`.
    let mut column_basis = transpose.multiply(&basis);
    let mut product = multiply_sparse_dense(matrix, &column_basis);
    let mean_coefficients = project_out(&mut product, &mean_products);
    let rotation =
        compute_top_eigenvectors(multiply_columns(&basis, &product), dimensions, |variance| {
            compute_scale(variance) / variance
        });
    drop(basis);
    let scores = multiply_dense(&product, &rotation);

    // Applies the same projection and rotation to the columns.
    subtract_outer_product(&mut column_basis, &column_sums, &mean_coefficients);
    PrincipalComponents { scores, loadings: multiply_dense(&column_basis, &rotation) }
}

/// Generates `basis_size` random columns. Each row's generator is seeded by its item id.
fn generate_random_basis(items: &ItemIndex, basis_size: usize) -> DenseMatrix {
    let mut basis = DenseMatrix::zeros(items.len(), basis_size);
    basis.values_mut().par_chunks_mut(basis_size).zip(items.ids()).for_each(|(row, &item_id)| {
        let mut rng = random::create_item_rng(item_id);
        row.fill_with(|| (rng.f64() - 0.5) as f32);
    });
    basis
}

/// Subtracts from each column of `vectors` its projection onto the single column of `direction`.
/// Returns the multiple of `direction` that each has lost.
fn project_out(vectors: &mut DenseMatrix, direction: &DenseMatrix) -> Vec<f32> {
    let mut dot_products = vec![0.0; vectors.column_count()];
    let mut squared_norm = f64::MIN_POSITIVE;
    for (row, &weight) in direction.values().iter().enumerate() {
        squared_norm += f64::from(weight).powi(2);
        for (dot_product, &value) in dot_products.iter_mut().zip(vectors.row(row)) {
            *dot_product += f64::from(weight) * f64::from(value);
        }
    }
    let coefficients: Vec<f32> =
        dot_products.iter().map(|dot_product| (dot_product / squared_norm) as f32).collect();
    subtract_outer_product(vectors, direction, &coefficients);
    coefficients
}

fn subtract_outer_product(matrix: &mut DenseMatrix, column: &DenseMatrix, row: &[f32]) {
    let rows = matrix.values_mut().par_chunks_mut(row.len().max(1));
    rows.zip(column.values()).for_each(|(values, &scale)| dense::add_scaled(values, -scale, row));
}

/// Returns at most `max_count` leading eigenvectors of the symmetric `matrix` as columns, each multiplied
/// by `compute_scale(eigenvalue)`. Eigenvalues at the level of rounding error are skipped.
fn compute_top_eigenvectors(
    matrix: DMatrix<f64>,
    max_count: usize,
    compute_scale: impl Fn(f64) -> f64,
) -> DMatrix<f64> {
    if matrix.is_empty() {
        return matrix;
    }

    let SymmetricEigen { eigenvalues, eigenvectors } = matrix.symmetric_eigen();
    let tolerance = (eigenvalues.max() * 1e-10).max(1e-10);
    let mut indices: Vec<usize> =
        (0..eigenvalues.len()).filter(|&index| eigenvalues[index] > tolerance).collect();
    indices.sort_by(|&a, &b| eigenvalues[b].total_cmp(&eigenvalues[a]));
    indices.truncate(max_count);

    DMatrix::from_fn(eigenvalues.len(), indices.len(), |row, column| {
        let index = indices[column];
        eigenvectors[(row, index)] * compute_scale(eigenvalues[index])
    })
}

#[cfg(test)]
mod tests {
    use guru_schema::ItemId;

    use super::*;

    fn transpose_to_f64(matrix: &DenseMatrix) -> DMatrix<f64> {
        DMatrix::from_fn(matrix.column_count(), matrix.row_count(), |row, column| {
            matrix.row(column)[row].into()
        })
    }

    #[test]
    fn full_rank_scores_reproduce_projected_gram_matrix() {
        let mut rng = fastrand::Rng::with_seed(1);
        let values = DMatrix::from_fn(30, 6, |_, _| rng.f64());
        let matrix = SparseMatrix::from_cells(30, || {
            let indices = (0..30).flat_map(|row| (0..6).map(move |column| (row, column)));
            indices.map(|(row, column)| (row, column as u32, values[(row, column)] as f32))
        });
        let items = (0..30).map(ItemId).collect();

        let PrincipalComponents { scores, loadings } =
            compute_principal_components(&items, &matrix, 10, f64::sqrt);

        let scores = transpose_to_f64(&scores);
        let scores_from_loadings = transpose_to_f64(&multiply_sparse_dense(&matrix, &loadings));
        assert!((scores_from_loadings - &scores).amax() < 1e-3);

        let gram_matrix = &values * values.transpose();
        let mean_direction = gram_matrix.column_sum().normalize();
        let projection = DMatrix::identity(30, 30) - &mean_direction * mean_direction.transpose();
        let expected = &projection * gram_matrix * &projection;
        assert!((scores.transpose() * scores - expected).amax() < 1e-4);
    }
}
