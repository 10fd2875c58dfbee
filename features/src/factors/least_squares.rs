//! Matrix factorisation by alternating least squares. Each row is solved independently, so unlike
//! with stochastic gradient descent, the result does not depend on the thread count.

use guru_schema::{ItemId, ItemIndex, random};
use guru_vectors::{DenseMatrix, SparseMatrix, dense};
use rayon::prelude::*;

use super::normal_equations::{FactorVector, LANE_COUNT, NormalEquations, RANK};

/// The number of rows per parallel task.
const TASK_ROWS: usize = 64 * LANE_COUNT;
const ITERATIONS: usize = 6;
/// A row's L2 penalty is `BASE_PENALTY + PENALTY_PER_ENTRY * entry_count`.
const BASE_PENALTY: f32 = 8.0;
const PENALTY_PER_ENTRY: f32 = 0.03;

/// Factorises the item-by-user matrix `targets`, and returns the user factors.
pub(super) fn fit_user_factors(items: &ItemIndex, targets: &SparseMatrix) -> Vec<FactorVector> {
    let targets_by_user = targets.transposed();
    let initial_factors: Vec<_> =
        items.ids().iter().copied().map(generate_initial_factors).collect();
    let mut user_factors = solve_rows(&targets_by_user, &initial_factors);
    for _ in 1..ITERATIONS {
        let item_factors = solve_rows(targets, &user_factors);
        user_factors = solve_rows(&targets_by_user, &item_factors);
    }
    user_factors
}

/// Returns the item factors that fit `targets` best, with `user_factors` held constant.
pub(super) fn fit_item_factors(
    targets: &SparseMatrix,
    user_factors: &[FactorVector],
) -> DenseMatrix {
    let item_factors = solve_rows(targets, user_factors);
    DenseMatrix::from_rows(RANK, item_factors.iter().map(|factors| Some(&factors[..])))
}

fn generate_initial_factors(item_id: ItemId) -> FactorVector {
    let mut rng = random::create_item_rng(item_id);
    std::array::from_fn(|_| rng.f32() - 0.5)
}

/// Solves the ridge regression of each row of `targets` on `column_factors`.
fn solve_rows(targets: &SparseMatrix, column_factors: &[FactorVector]) -> Vec<FactorVector> {
    let mut row_factors = vec![[0.0; RANK]; targets.row_count()];
    let tasks = row_factors.par_chunks_mut(TASK_ROWS).enumerate().with_max_len(1);
    tasks.for_each(|(task_index, solutions)| {
        let mut equations = NormalEquations::default();
        let mut row = task_index * TASK_ROWS;
        dense::run_vectorised(
            #[inline(always)]
            || {
                for solutions in solutions.chunks_mut(LANE_COUNT) {
                    for lane in 0..solutions.len() {
                        let entries = targets.row(row);
                        let later_entries = &targets.entries()[targets.row_range(row).start..];
                        let penalty = BASE_PENALTY + PENALTY_PER_ENTRY * entries.len() as f32;
                        equations.set_lane(lane, entries, later_entries, column_factors, penalty);
                        row += 1;
                    }
                    equations.solve(solutions);
                }
            },
        );
    });
    row_factors
}
