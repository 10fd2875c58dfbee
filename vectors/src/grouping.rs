//! A parallel counting sort of values by row.
//!
//! Writing each value straight to its row would miss the CPU cache every time. Values are therefore
//! first distributed among ranges of rows, and then sorted one range at a time.

use rayon::prelude::*;

/// The number of ranges of rows.
const BUCKET_COUNT: usize = 256;

/// The values of each row, in the order in which they were supplied.
pub struct RowGroups<T> {
    /// Row `i` is `values[offsets[i]..offsets[i + 1]]`.
    pub offsets: Vec<usize>,
    /// The values, row by row.
    pub values: Vec<T>,
}

impl<T: Copy + Default + Send + Sync> RowGroups<T> {
    /// Groups the `(row, value)` pairs of all `chunks`. A chunk should have some 100,000 of them.
    pub fn from_chunks(
        row_count: usize,
        chunks: impl ParallelIterator<Item = impl Iterator<Item = (usize, T)>>,
    ) -> Self {
        let shift = row_count.div_ceil(BUCKET_COUNT).next_power_of_two().ilog2();
        let chunks: Vec<RowGroups<(u32, T)>> = chunks
            .map_init(Vec::new, |cells, chunk| {
                cells.clear();
                chunk.for_each(|(row, value)| cells.push((row as u32, value)));
                RowGroups::from_cells(BUCKET_COUNT, || {
                    cells.iter().map(|&cell| (cell.0 as usize >> shift, cell))
                })
            })
            .collect();

        let value_count = chunks.iter().map(|chunk| chunk.values.len()).sum();
        let mut values: Vec<T> = rayon::iter::repeat_n(T::default(), value_count).collect();
        let mut offsets = vec![0; row_count + 1];
        let mut remaining_values = values.as_mut_slice();
        let mut tasks = Vec::new();
        for (bucket, row_ends) in offsets[1..].chunks_mut(1 << shift).enumerate() {
            let start = value_count - remaining_values.len();
            let length: usize = chunks.iter().map(|chunk| chunk.row(bucket).len()).sum();
            let output = remaining_values.split_off_mut(..length).expect("the lengths add up");
            tasks.push((bucket, start, row_ends, output));
        }
        tasks.into_par_iter().with_max_len(1).for_each(|(bucket, start, row_ends, output)| {
            let iter_cells = || {
                let cells = chunks.iter().flat_map(|chunk| chunk.row(bucket));
                cells.map(|&(row, value)| (row as usize - (bucket << shift), value))
            };
            count_rows(iter_cells(), row_ends);
            scatter_values(iter_cells(), row_ends, output);
            row_ends.iter_mut().for_each(|end| *end += start);
        });
        Self { offsets, values }
    }

    /// Groups `(row, value)` pairs on the calling thread. `iter_cells` is called twice.
    pub fn from_cells<I>(row_count: usize, iter_cells: impl Fn() -> I) -> Self
    where
        I: Iterator<Item = (usize, T)>,
    {
        let mut offsets = vec![0; row_count + 1];
        let value_count = count_rows(iter_cells(), &mut offsets[1..]);
        let mut values = vec![T::default(); value_count];
        scatter_values(iter_cells(), &mut offsets[1..], &mut values);
        Self { offsets, values }
    }

    /// Returns the values of `row`.
    #[inline]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[self.offsets[row]..self.offsets[row + 1]]
    }
}

/// Sets `row_starts`, which holds zeros, to the offset of each row. Returns the number of `cells`.
fn count_rows<T>(cells: impl Iterator<Item = (usize, T)>, row_starts: &mut [usize]) -> usize {
    cells.for_each(|(row, _)| row_starts[row] += 1);
    row_starts.iter_mut().fold(0, |total, start| total + std::mem::replace(start, total))
}

/// Writes each of `cells` at its row's element of `offsets`, which advances to the end of the row.
fn scatter_values<T>(
    cells: impl Iterator<Item = (usize, T)>,
    offsets: &mut [usize],
    output: &mut [T],
) {
    cells.for_each(|(row, value)| {
        output[offsets[row]] = value;
        offsets[row] += 1;
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_equal_a_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for row_count in [0, 1, BUCKET_COUNT, BUCKET_COUNT + 1, 5000] {
            let cells: Vec<_> =
                (0..3 * row_count).map(|value| (rng.usize(..row_count), value)).collect();
            let chunks = cells.par_chunks(700).map(|chunk| chunk.iter().copied());
            let mut expected = cells.clone();
            expected.sort_by_key(|&(row, _)| row);

            for groups in [
                RowGroups::from_chunks(row_count, chunks),
                RowGroups::from_cells(row_count, || cells.iter().copied()),
            ] {
                let actual = (0..row_count)
                    .flat_map(|row| groups.row(row).iter().map(move |&value| (row, value)));
                assert_eq!(Vec::from_iter(actual), expected);
            }
        }
    }
}
