//! Dense row-major matrices, and vector operations on slices.

use std::ops::Range;

/// A row-major matrix.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DenseMatrix {
    row_count: usize,
    column_count: usize,
    values: Vec<f32>,
}

impl DenseMatrix {
    /// Creates a matrix of zeros.
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        Self { row_count, column_count, values: vec![0.0; row_count * column_count] }
    }

    /// Copies `rows`, each of `column_count` values, into a matrix. `None` becomes a zero row.
    pub fn from_rows<'a>(
        column_count: usize,
        rows: impl ExactSizeIterator<Item = Option<&'a [f32]>>,
    ) -> Self {
        let mut matrix = Self::zeros(rows.len(), column_count);
        for (index, row) in rows.enumerate() {
            if let Some(row) = row {
                matrix.row_mut(index).copy_from_slice(row);
            }
        }
        matrix
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Returns all values in row-major order.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Returns all values in row-major order, as a mutable slice.
    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    /// Returns the values of `row`.
    #[inline]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.column_count..][..self.column_count]
    }

    /// Returns the values of `row` as a mutable slice.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.column_count..][..self.column_count]
    }

    /// Borrows the matrix as an operand of [`multiply`].
    pub fn view(&self) -> MatrixView<'_> {
        self.view_rows(0..self.row_count)
    }

    /// Borrows `rows` as an operand of [`multiply`].
    pub fn view_rows(&self, rows: Range<usize>) -> MatrixView<'_> {
        MatrixView {
            values: &self.values[rows.start * self.column_count..rows.end * self.column_count],
            row_count: rows.len(),
            column_count: self.column_count,
            row_stride: self.column_count,
            column_stride: 1,
        }
    }
}

/// A borrowed, strided matrix.
#[derive(Clone, Copy)]
pub struct MatrixView<'a> {
    values: &'a [f32],
    row_count: usize,
    column_count: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a> MatrixView<'a> {
    /// Borrows `rows` as a matrix of `N` columns.
    pub fn from_rows<const N: usize>(rows: &'a [[f32; N]]) -> Self {
        Self::from_values(rows.as_flattened(), N)
    }

    /// Borrows the row-major `values` as a matrix of `column_count` columns, which must be positive.
    pub fn from_values(values: &'a [f32], column_count: usize) -> Self {
        let row_count = values.len() / column_count;
        Self { values, row_count, column_count, row_stride: column_count, column_stride: 1 }
    }

    /// Returns the transpose, without copying.
    pub fn transposed(self) -> Self {
        Self {
            values: self.values,
            row_count: self.column_count,
            column_count: self.row_count,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    /// Returns the view without its first `count` columns.
    pub(crate) fn skip_columns(self, count: usize) -> Self {
        let column_count = self.column_count.checked_sub(count).expect("count <= column_count");
        let values = &self.values[count * self.column_stride..];
        Self { values, column_count, ..self }
    }
}

/// Sets the row-major `product` to `left * right`, on the calling thread.
pub fn multiply(left: MatrixView, right: MatrixView, product: &mut [f32]) {
    assert_eq!(
        product.len(),
        left.row_count * right.column_count,
        "product.len() must equal left.row_count * right.column_count"
    );
    if left.column_count == 0 {
        product.fill(0.0);
    } else if !product.is_empty() {
        multiply_into(left, right, product, right.column_count);
    }
}

/// Writes `left * right` to `product`, whose rows start `stride` elements apart.
/// Neither operand may be empty.
#[rustfmt::skip]
pub(crate) fn multiply_into(left: MatrixView, right: MatrixView, product: &mut [f32], stride: usize) {
    let row_count = left.row_count;
    let column_count = right.column_count;
    assert_eq!(left.column_count, right.row_count, "left.column_count must equal right.row_count");
    assert!(row_count > 0, "left.row_count must be positive");
    assert!(column_count <= stride, "stride {stride} is less than the column count {column_count}");
    let min_length = (row_count - 1) * stride + column_count;
    assert!(min_length <= product.len(), "product needs {min_length} elements, has {}", product.len());

    // SAFETY: the shape and strides of a view address only its slice, the assertions guarantee the
    // same for `product`, and `product` is a unique borrow, so it aliases neither operand.
    #[allow(unsafe_code)]
    unsafe {
        gemm::gemm(
            row_count, column_count, left.column_count,
            product.as_mut_ptr(), 1, stride.cast_signed(), false,
            left.values.as_ptr(), left.column_stride.cast_signed(), left.row_stride.cast_signed(),
            right.values.as_ptr(), right.column_stride.cast_signed(), right.row_stride.cast_signed(),
            0.0, 1.0, false, false, false, gemm::Parallelism::None,
        );
    }
}

/// Runs `kernel` compiled for the widest SIMD instruction set that the CPU supports. Only code that
/// is inlined into the closure is affected, so mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn run_vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}

/// Iterates over the indices of the true values among at most 64 `conditions`. They are first packed
/// into a bitmask, which vectorises, so only the true values cost a branch.
#[inline(always)]
pub fn true_indices(conditions: impl Iterator<Item = bool>) -> impl Iterator<Item = usize> {
    let mut mask =
        conditions.enumerate().fold(0, |mask, (index, is_true)| mask | u64::from(is_true) << index);
    std::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        index
    })
}

/// Returns the dot product of `a` and `b`. The summation order is the same on every CPU.
#[inline(always)]
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a_chunks, a_remainder) = a.as_chunks::<16>();
    let (b_chunks, b_remainder) = b.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for (a_chunk, b_chunk) in a_chunks.iter().zip(b_chunks) {
        sums = std::array::from_fn(|lane| sums[lane] + a_chunk[lane] * b_chunk[lane]);
    }

    let sums: [f32; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
    let sums: [f32; 4] = std::array::from_fn(|lane| sums[lane] + sums[lane + 4]);
    let remainder_products = a_remainder.iter().zip(b_remainder).map(|(a, b)| a * b);
    sums.iter().sum::<f32>() + remainder_products.sum::<f32>()
}

/// Adds `scale * vector` to `sum`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f32], scale: f32, vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += scale * value);
}

/// Starts to load `values` into the CPU cache, on x86-64.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of_val(values)).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 CPU has SSE, and a prefetch cannot fault.
        #[allow(unsafe_code)]
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(values.as_ptr().cast::<i8>().wrapping_add(offset));
        }
    }
}

/// Scales `vector` to unit L2 norm. A zero vector is unchanged.
pub fn normalise(vector: &mut [f32]) {
    let norm = dot(vector, vector).sqrt();
    if norm > 0.0 {
        for value in vector {
            *value /= norm;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matrix_product_matches_row_dot_products() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut matrix = DenseMatrix::zeros(9, 37);
        matrix.values_mut().fill_with(|| rng.f32());

        let mut product = vec![f32::NAN; 9 * 5];
        multiply(matrix.view(), matrix.view().transposed().skip_columns(4), &mut product);

        for (index, actual) in product.iter().enumerate() {
            let expected = dot(matrix.row(index / 5), matrix.row(4 + index % 5));
            assert!((actual - expected).abs() < 1e-4);
        }
    }

    #[test]
    fn missing_rows_are_zero() {
        let matrix = DenseMatrix::from_rows(2, [None, Some(&[1.0, 2.0][..])].into_iter());
        assert_eq!(matrix.values(), [0.0, 0.0, 1.0, 2.0]);
    }

    #[test]
    fn true_indices_are_ascending() {
        assert!(true_indices((0..64).map(|index| index % 21 == 0)).eq([0, 21, 42, 63]));
    }
}
