//! Row-level differences between two versions of a table.

use std::cmp::Ordering;

use itertools::{EitherOrBoth, Itertools};

/// The difference between two versions of a table for one key.
#[derive(Clone, Debug, PartialEq)]
pub enum Change<R> {
    /// Only the new version has the key.
    Added(R),
    /// The old row and the new row, which differ.
    Updated(R, R),
    /// Only the old version has the key.
    Removed(R),
}

impl<R: PartialEq> Change<R> {
    /// Returns the changes from `old_rows` to `new_rows`. Both must be sorted by `compare_keys`.
    pub fn diff_sorted(
        [old_rows, new_rows]: [Vec<R>; 2],
        compare_keys: impl Fn(&R, &R) -> Ordering,
    ) -> impl Iterator<Item = Self> {
        old_rows.into_iter().merge_join_by(new_rows, compare_keys).filter_map(|pair| match pair {
            EitherOrBoth::Left(old_row) => Some(Self::Removed(old_row)),
            EitherOrBoth::Right(new_row) => Some(Self::Added(new_row)),
            EitherOrBoth::Both(old_row, new_row) if old_row == new_row => None,
            EitherOrBoth::Both(old_row, new_row) => Some(Self::Updated(old_row, new_row)),
        })
    }

    /// Splits `changes` into `[removed_rows, added_rows]`. An update contributes to both.
    pub fn split_removed_added(changes: impl Iterator<Item = Self>) -> [Vec<R>; 2] {
        let mut removed_rows = Vec::new();
        let mut added_rows = Vec::new();
        for change in changes {
            match change {
                Self::Added(new_row) => added_rows.push(new_row),
                Self::Updated(old_row, new_row) => {
                    removed_rows.push(old_row);
                    added_rows.push(new_row);
                }
                Self::Removed(old_row) => removed_rows.push(old_row),
            }
        }
        [removed_rows, added_rows]
    }

    /// Returns the new row, or the old row if it was removed.
    pub fn into_row(self) -> R {
        match self {
            Self::Added(row) | Self::Updated(_, row) | Self::Removed(row) => row,
        }
    }
}
