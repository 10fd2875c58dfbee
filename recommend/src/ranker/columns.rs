//! The items that a query item is compared with.

use std::{borrow::Cow, ops::Range};

use guru_vectors::Entry;

/// Maps each column of a row of values to an item index.
#[derive(Clone, Debug)]
pub(super) enum Columns {
    /// Consecutive items.
    Range(Range<usize>),
    /// Arbitrary distinct items.
    List(Vec<u32>),
}

impl Columns {
    pub fn len(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::List(item_indices) => item_indices.len(),
        }
    }

    #[inline]
    pub fn get_item_index(&self, column: usize) -> usize {
        match self {
            Self::Range(range) => range.start + column,
            Self::List(item_indices) => item_indices[column] as usize,
        }
    }

    /// Returns the element of `item_values` for each column.
    #[inline]
    pub fn select_values<'a, T: Copy>(&self, item_values: &'a [T]) -> Cow<'a, [T]> {
        match self {
            Self::Range(range) => Cow::Borrowed(&item_values[range.clone()]),
            Self::List(item_indices) => {
                item_indices.iter().map(|&index| item_values[index as usize]).collect()
            }
        }
    }

    /// Calls `visit(column, value)` for each of `postings` whose item is among the columns. A
    /// [`Self::List`] must be in ascending order, as `postings` are. An item may have several.
    pub fn visit_postings(&self, postings: &[Entry], mut visit: impl FnMut(usize, f32)) {
        match self {
            Self::Range(range) => {
                let start = postings.partition_point(|entry| (entry.column as usize) < range.start);
                let is_in_range = |entry: &&Entry| (entry.column as usize) < range.end;
                for entry in postings[start..].iter().take_while(is_in_range) {
                    visit(entry.column as usize - range.start, entry.value);
                }
            }
            Self::List(item_indices) if item_indices.len() < postings.len() => {
                for (column, &item_index) in item_indices.iter().enumerate() {
                    let start = postings.partition_point(|entry| entry.column < item_index);
                    let is_same_item = |entry: &&Entry| entry.column == item_index;
                    for entry in postings[start..].iter().take_while(is_same_item) {
                        visit(column, entry.value);
                    }
                }
            }
            Self::List(item_indices) => {
                for entry in postings {
                    if let Ok(column) = item_indices.binary_search(&entry.column) {
                        visit(column, entry.value);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visits_only_the_postings_of_selected_items() {
        let postings = [2, 4, 6, 8, 8].map(|column| Entry { column, value: column as f32 });
        let list_visits = |columns: Columns| {
            let mut visits = Vec::new();
            columns.visit_postings(&postings, |column, value| visits.push((column, value)));
            visits
        };
        assert_eq!(list_visits(Columns::Range(3..8)), [(1, 4.0), (3, 6.0)]);
        assert_eq!(list_visits(Columns::List(vec![3, 8])), [(1, 8.0), (1, 8.0)]);
        assert_eq!(list_visits(Columns::List(vec![0, 1, 2, 3, 4])), [(2, 2.0), (4, 4.0)]);
    }
}
