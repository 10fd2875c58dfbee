//! Reduces embeddings to the dimension count of a sketch.

use guru_vectors::{
    DenseMatrix,
    dense::{self, run_vectorised},
};

/// With four `f32` values, this many 8-bit codes fill two cache lines.
pub(super) const SKETCH_DIMENSIONS: usize = 112;
const ITERATION_COUNT: usize = 10;

/// An orthogonal projection onto the principal subspace of some vectors.
pub(super) struct Projection {
    /// One row per input dimension. `None` if the vectors are short enough as they are.
    basis: Option<Vec<[f32; SKETCH_DIMENSIONS]>>,
}

impl Projection {
    /// Finds the subspace of the rows of `sample` by subspace iteration.
    pub fn fit(sample: &DenseMatrix) -> Self {
        let dimension_count = sample.column_count();
        if dimension_count <= SKETCH_DIMENSIONS {
            return Self { basis: None };
        }
        let mut moments = DenseMatrix::zeros(dimension_count, dimension_count);
        dense::multiply(sample.view().transposed(), sample.view(), moments.values_mut());
        // The ridge keeps the basis independent if the sample spans fewer dimensions.
        let trace: f32 = (0..dimension_count).map(|index| moments.row(index)[index]).sum();
        for index in 0..dimension_count {
            moments.row_mut(index)[index] += 1e-4 * trace.max(1.0);
        }

        let mut rng = fastrand::Rng::with_seed(0);
        let mut basis = DenseMatrix::zeros(SKETCH_DIMENSIONS, dimension_count);
        basis.values_mut().fill_with(|| rng.f32() - 0.5);
        orthonormalise_rows(&mut basis);
        for _ in 0..ITERATION_COUNT {
            let previous_basis = basis.clone();
            dense::multiply(previous_basis.view(), moments.view(), basis.values_mut());
            orthonormalise_rows(&mut basis);
        }
        let get_column = |column| std::array::from_fn(|row| basis.row(row)[column]);
        Self { basis: Some((0..dimension_count).map(get_column).collect()) }
    }

    pub fn project(&self, vector: &[f32]) -> [f32; SKETCH_DIMENSIONS] {
        let mut projected = [0.0; SKETCH_DIMENSIONS];
        match &self.basis {
            None => projected[..vector.len()].copy_from_slice(vector),
            Some(basis) => run_vectorised(
                #[inline(always)]
                || {
                    let mut sums = [0.0; SKETCH_DIMENSIONS];
                    for (row, &value) in basis.iter().zip(vector) {
                        dense::add_scaled(&mut sums, value, row);
                    }
                    projected = sums;
                },
            ),
        }
        projected
    }
}

/// Gram-Schmidt. The second pass removes the rounding error of the first.
fn orthonormalise_rows(matrix: &mut DenseMatrix) {
    for row in 0..matrix.row_count() {
        let mut vector = matrix.row(row).to_vec();
        for previous_row in (0..row).chain(0..row) {
            let product = dense::dot(&vector, matrix.row(previous_row));
            dense::add_scaled(&mut vector, -product, matrix.row(previous_row));
        }
        dense::normalise(&mut vector);
        matrix.row_mut(row).copy_from_slice(&vector);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn preserves_the_products_of_vectors_in_a_small_subspace() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut sample = DenseMatrix::zeros(500, 200);
        for row in 0..sample.row_count() {
            for value in sample.row_mut(row).iter_mut().step_by(4) {
                *value = rng.f32() - 0.5;
            }
        }
        let projection = Projection::fit(&sample);
        for row in 1..20 {
            let [a, b] = [0, row].map(|row| projection.project(sample.row(row)));
            assert!((dense::dot(&a, &b) - dense::dot(sample.row(0), sample.row(row))).abs() < 1e-3);
        }
    }
}
