//! Solves many small ridge regressions at once, with one in each SIMD lane.

use guru_vectors::{Entry, dense};

pub(super) const RANK: usize = 16;
/// The number of regressions that are solved together, and of the floats in an AVX register.
pub(super) const LANE_COUNT: usize = 8;
/// The number of entries whose factors are summed while those of the next as many are prefetched.
const CHUNK_LENGTH: usize = 32;

pub(super) type FactorVector = [f32; RANK];
/// One value of each regression.
type Lanes = [f32; LANE_COUNT];

/// The normal equations of [`LANE_COUNT`] regressions. Only the lower triangle of `matrix` is used.
#[derive(Default)]
pub(super) struct NormalEquations {
    matrix: [[Lanes; RANK]; RANK],
    right_hand_side: [Lanes; RANK],
}

impl NormalEquations {
    /// Sets the regression in `lane` to that of the values of `entries` on the `factors` of their
    /// columns. `penalty` must be positive. `later_entries` starts with `entries`, and continues with
    /// those of the next calls.
    #[inline(always)]
    pub(super) fn set_lane(
        &mut self,
        lane: usize,
        entries: &[Entry],
        later_entries: &[Entry],
        factors: &[FactorVector],
        penalty: f32,
    ) {
        let mut sums = Sums::default();
        let mut later_entries = later_entries.get(CHUNK_LENGTH..).unwrap_or_default();
        for chunk in entries.chunks(CHUNK_LENGTH) {
            let prefetched_entries = later_entries.split_off(..chunk.len()).unwrap_or(chunk);
            sums.add_entries(chunk, prefetched_entries, factors);
        }

        let Sums { blocks, right_hand_side } = sums;
        for row in 0..LANE_COUNT {
            for column in 0..LANE_COUNT {
                self.matrix[row][column][lane] = blocks[0][row][column];
                self.matrix[LANE_COUNT + row][column][lane] = blocks[1][row][column];
                self.matrix[LANE_COUNT + row][LANE_COUNT + column][lane] = blocks[2][row][column];
            }
        }
        for (row, value) in right_hand_side.into_iter().flatten().enumerate() {
            self.matrix[row][row][lane] += penalty;
            self.right_hand_side[row][lane] = value;
        }
    }

    /// Solves the equations by Cholesky decomposition, which overwrites them. Writes the solution of
    /// each lane to `solutions`, or zeros if rounding has made its matrix singular.
    #[inline(always)]
    pub(super) fn solve(&mut self, solutions: &mut [FactorVector]) {
        let Self { matrix, right_hand_side: solution } = self;
        // The diagonal of the decomposition is stored as its reciprocal.
        for column in 0..RANK {
            let pivot_row = matrix[column];
            let variance = subtract_products(pivot_row[column], &pivot_row[..column], &pivot_row);
            let scale = variance.map(|value| value.sqrt().recip());
            matrix[column][column] = scale;
            for row in &mut matrix[column + 1..] {
                row[column] =
                    multiply(subtract_products(row[column], &row[..column], &pivot_row), scale);
            }
            let residual = subtract_products(solution[column], &pivot_row[..column], solution);
            solution[column] = multiply(residual, scale);
        }
        for (index, row) in matrix.iter().enumerate().rev() {
            let value = multiply(solution[index], row[index]);
            solution[index] = value;
            for (residual, &coefficient) in solution[..index].iter_mut().zip(row) {
                *residual = subtract_products(*residual, &[coefficient], &[value]);
            }
        }

        for (lane, factors) in solutions.iter_mut().enumerate() {
            // The first element depends on every pivot.
            let is_solved = solution[0][lane].is_finite();
            *factors = std::array::from_fn(|row| if is_solved { solution[row][lane] } else { 0.0 });
        }
    }
}

/// The normal equations of one regression, without the penalty.
#[derive(Default)]
struct Sums {
    /// The upper left, lower left and lower right quarters of the matrix.
    blocks: [[Lanes; LANE_COUNT]; 3],
    right_hand_side: [Lanes; 2],
}

impl Sums {
    /// Makes one pass per block, since only one fits in the registers. Inlining would spill them.
    #[inline(never)]
    fn add_entries(
        &mut self,
        entries: &[Entry],
        prefetched_entries: &[Entry],
        factors: &[FactorVector],
    ) {
        let get_factors = |entry: &Entry| &factors[entry.column as usize];
        dense::run_vectorised(
            #[inline(always)]
            || {
                let mut block = self.blocks[0];
                let mut right_hand_side = self.right_hand_side;
                for (entry, later_entry) in entries.iter().zip(prefetched_entries) {
                    dense::prefetch(get_factors(later_entry));
                    let vector = get_factors(entry);
                    add_outer_product::<0, 0>(&mut block, vector);
                    add_half::<0>(&mut right_hand_side[0], entry.value, vector);
                    add_half::<LANE_COUNT>(&mut right_hand_side[1], entry.value, vector);
                }
                (self.blocks[0], self.right_hand_side) = (block, right_hand_side);

                let mut block = self.blocks[1];
                for entry in entries {
                    add_outer_product::<LANE_COUNT, 0>(&mut block, get_factors(entry));
                }
                self.blocks[1] = block;

                let mut block = self.blocks[2];
                for entry in entries {
                    add_outer_product::<LANE_COUNT, LANE_COUNT>(&mut block, get_factors(entry));
                }
                self.blocks[2] = block;
            },
        );
    }
}

/// Adds to `block` the part of the outer product of `vector` that starts at `ROW` and `COLUMN`.
#[inline(always)]
fn add_outer_product<const ROW: usize, const COLUMN: usize>(
    block: &mut [Lanes; LANE_COUNT],
    vector: &FactorVector,
) {
    for row in 0..LANE_COUNT {
        add_half::<COLUMN>(&mut block[row], vector[ROW + row], vector);
    }
}

/// Adds `scale` times the half of `vector` that begins at `START` to `sums`.
#[inline(always)]
fn add_half<const START: usize>(sums: &mut Lanes, scale: f32, vector: &FactorVector) {
    *sums = std::array::from_fn(|lane| scale.mul_add(vector[START + lane], sums[lane]));
}

#[inline(always)]
fn multiply(left: Lanes, right: Lanes) -> Lanes {
    std::array::from_fn(|lane| left[lane] * right[lane])
}

/// Returns `value` minus the dot product of `left` and `right` in each lane.
#[inline(always)]
fn subtract_products(mut value: Lanes, left: &[Lanes], right: &[Lanes]) -> Lanes {
    for (left, right) in left.iter().zip(right) {
        value = std::array::from_fn(|lane| value[lane] - left[lane] * right[lane]);
    }
    value
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    #[test]
    fn solutions_match_dense_ridge_regression() {
        let mut rng = fastrand::Rng::with_seed(1);
        let factors: Vec<FactorVector> =
            (0..70).map(|_| std::array::from_fn(|_| rng.f32() - 0.5)).collect();
        let entries: Vec<_> = (0..70).map(|column| Entry { column, value: rng.f32() }).collect();

        let mut equations = NormalEquations::default();
        for lane in 0..LANE_COUNT {
            equations.set_lane(lane, &entries[..10 * lane], &entries, &factors, 2.0);
        }
        let mut solutions = [[f32::NAN; RANK]; LANE_COUNT];
        equations.solve(&mut solutions);

        for (lane, actual) in solutions.iter().enumerate() {
            let design = DMatrix::from_fn(10 * lane, RANK, |row, column| factors[row][column]);
            let targets = DVector::from_fn(10 * lane, |row, _| entries[row].value);
            let matrix = design.transpose() * &design + DMatrix::identity(RANK, RANK) * 2.0;
            let expected = matrix.cholesky().unwrap().solve(&(design.transpose() * targets));
            assert!((DVector::from_row_slice(actual) - expected).norm() < 1e-5, "lane {lane}");
        }
    }
}
