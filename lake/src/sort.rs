//! Stable sorts of rows by key.
//!
//! A sort with an inlined comparison is a large amount of code per row type, so only the row types
//! of large tables get one. All others share one sort of row indices, which gives the same order.

use std::{cmp::Ordering, ops::Range};

use guru_schema::Row;
use rayon::prelude::*;

/// The number of rows that one task checks for order.
const CHECK_CHUNK_ROWS: usize = 16 * 1024;
/// The largest row size, in bytes, for which a sort is inlined. Wider rows are costly to move.
const MAX_INLINE_ROW_SIZE: usize = 64;

/// Whether `R` gets its own sort. A single-column key allows one row per entity, so tables with
/// millions of rows have composite keys. Call this in a `const` block, so that only the selected
/// branch is compiled.
const fn has_inline_sort<R: Row>() -> bool {
    R::KEY.len() > 1 && size_of::<R>() <= MAX_INLINE_ROW_SIZE
}

/// Sorts `rows` by key, in parallel. Sorted input costs one pass.
pub(crate) fn sort_rows<R: Row>(rows: &mut [R]) {
    if is_sorted(rows) {
        return;
    }
    if const { has_inline_sort::<R>() } {
        rows.par_sort_by(R::compare);
    } else {
        sort_by_permutation(rows);
    }
}

/// Sorts `rows` that consist of a few sorted runs. The standard library's sort merges those with
/// half the scratch memory of the parallel one.
pub(crate) fn merge_sorted_runs<R: Row>(rows: &mut [R]) {
    if const { has_inline_sort::<R>() } {
        rows.sort_by(R::compare);
    } else {
        sort_by_permutation(rows);
    }
}

fn is_sorted<R: Row>(rows: &[R]) -> bool {
    check_chunks(rows.len(), &|range| {
        rows[range].is_sorted_by(|left, right| left.compare(right).is_le())
    })
}

/// Whether `rows` are sorted by key and no key occurs twice.
pub(crate) fn is_strictly_sorted<R: Row>(rows: &[R]) -> bool {
    check_chunks(rows.len(), &|range| {
        rows[range].is_sorted_by(|left, right| left.compare(right).is_lt())
    })
}

/// Whether `predicate` holds for every chunk of `0..row_count`. Consecutive chunks share one row,
/// so every adjacent pair is in some chunk.
fn check_chunks(row_count: usize, predicate: &(dyn Fn(Range<usize>) -> bool + Sync)) -> bool {
    let chunk_count = row_count.div_ceil(CHECK_CHUNK_ROWS);
    (0..chunk_count).into_par_iter().all(|chunk_index| {
        let start = chunk_index * CHECK_CHUNK_ROWS;
        predicate(start..row_count.min(start + CHECK_CHUNK_ROWS + 1))
    })
}

fn sort_by_permutation<R: Row>(rows: &mut [R]) {
    let mut sources = sort_indices(rows.len(), &|left, right| rows[left].compare(&rows[right]));

    // Follows each cycle of the permutation. `sources[index] == index` marks a final position.
    for cycle_start in 0..rows.len() {
        let mut index = cycle_start;
        loop {
            let source = std::mem::replace(&mut sources[index], index);
            if source == cycle_start || source == index {
                break;
            }
            rows.swap(index, source);
            index = source;
        }
    }
}

/// Returns `0..row_count`, stably sorted by `compare`.
fn sort_indices(
    row_count: usize,
    compare: &(dyn Fn(usize, usize) -> Ordering + Sync),
) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..row_count).collect();
    indices.par_sort_by(|&left, &right| compare(left, right));
    indices
}

#[cfg(test)]
mod tests {
    use guru_schema::row;

    use super::*;

    row! {
        /// A row whose key may repeat.
        Entry by (key) {
            /// The sort key.
            key: i32,
            /// The index before sorting.
            input_index: i32,
        }
    }

    #[test]
    fn permutation_sort_matches_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(1);
        for row_count in [0, 1, 2, 3, 10, 5000] {
            let mut rows: Vec<_> = (0..row_count)
                .map(|input_index| Entry { key: rng.i32(0..50), input_index })
                .collect();
            let mut expected = rows.clone();
            expected.sort_by(Entry::compare);

            sort_by_permutation(&mut rows);
            assert_eq!(rows, expected);
        }
    }

    #[test]
    fn order_checks_cover_chunk_boundaries() {
        let row_count = 2 * CHECK_CHUNK_ROWS + 1;
        let rows: Vec<_> = (0..row_count as i32).map(|key| Entry { key, input_index: 0 }).collect();
        assert!(is_strictly_sorted(&rows));

        for index in [1, CHECK_CHUNK_ROWS, CHECK_CHUNK_ROWS + 1, row_count - 1] {
            let mut rows = rows.clone();
            rows[index].key -= 1;
            assert!(is_sorted(&rows) && !is_strictly_sorted(&rows), "duplicate at {index}");
            rows[index].key -= 1;
            assert!(!is_sorted(&rows), "inversion at {index}");
        }
    }
}
