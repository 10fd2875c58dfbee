//! The signal that two items belong to one series, according to their titles.

use guru_vectors::{ColumnInterner, SparseMatrix};

use super::{FeatureStore, columns::Columns};
use crate::franchise::{KeyStrength, list_series_keys};

/// The value of a match, indexed by the sum of the two items' [`KeyStrength`]s.
const MATCH_VALUES: [f32; 5] = [0.0, 0.5, 0.75, 1.0, 1.0];
/// The sum of strengths at which both titles mark the phrase as a series name.
const EXPLICIT_STRENGTH: usize = 2 * KeyStrength::Explicit as usize;
/// The cosines of two items' categories at which they refute a match, and at which they confirm it.
const REFUTING_COSINE: f32 = 0.3;
const CONFIRMING_COSINE: f32 = 0.7;
/// The factor of an explicit match that the categories refute, and of any other match if an item
/// has no category.
const UNCERTAIN_FACTOR: f32 = 0.4;

/// An inverted index of the series keys of every item's title and aliases.
pub(crate) struct SeriesIndex {
    /// An item-by-key matrix of [`KeyStrength`]s.
    keys: SparseMatrix,
    /// The transpose of `keys`.
    posting_lists: SparseMatrix,
    /// The same without the mentions, which may be many and do not match one another.
    title_posting_lists: SparseMatrix,
    /// Each item's categories, with unit norm.
    categories: SparseMatrix,
}

impl SeriesIndex {
    pub(super) fn new(features: &FeatureStore) -> Self {
        let mut interner = ColumnInterner::default();
        let mut cells = Vec::new();
        let mut mentions = Vec::new();
        for row in &features.titles {
            let Some(item_index) = features.items.position(row.item_id) else { continue };
            let titles = std::iter::once(&row.title).chain(&row.aliases);
            for key in titles.flat_map(|title| list_series_keys(title)) {
                if key.strength == KeyStrength::Mention {
                    mentions.push((item_index, key.hash));
                } else {
                    cells.push((
                        item_index,
                        interner.intern(key.hash),
                        f32::from(key.strength as u8),
                    ));
                }
            }
        }
        // Two mentions are no match, so a phrase that is no item's title needs no posting list.
        let title_key_count = cells.iter().map(|&(_, column, _)| column + 1).max().unwrap_or(0);
        for (item_index, hash) in mentions {
            let column = interner.intern(hash);
            if column < title_key_count {
                cells.push((item_index, column, 0.0));
            }
        }

        let keys = SparseMatrix::from_cells(features.items.len(), || cells.iter().copied());
        let posting_lists = keys.transposed();
        Self {
            title_posting_lists: posting_lists
                .filter_map(|_, entry| (entry.value > 0.0).then_some(entry.value)),
            posting_lists,
            keys,
            categories: features.build_category_vectors(),
        }
    }

    /// Overwrites `row` with the values, from 0 to 1, of the item at `item_index` against `columns`.
    pub(super) fn fill_row(&self, item_index: usize, columns: &Columns, row: &mut [f32]) {
        row.fill(0.0);
        self.visit_matches(item_index, columns, |column, value| {
            row[column] = row[column].max(value);
        });
    }

    /// Calls `visit(column, value)` for each key that the item at `item_index` shares with one of
    /// `columns`. The value of a pair is the highest of these.
    pub(super) fn visit_matches(
        &self,
        item_index: usize,
        columns: &Columns,
        mut visit: impl FnMut(usize, f32),
    ) {
        for key in self.keys.row(item_index) {
            let posting_lists =
                if key.value > 0.0 { &self.posting_lists } else { &self.title_posting_lists };
            let postings = posting_lists.row(key.column as usize);
            columns.visit_postings(postings, |column, other_strength| {
                let strength = (key.value + other_strength) as usize;
                let agreement = self.compute_agreement(item_index, columns.get_item_index(column));
                let factor = if strength == EXPLICIT_STRENGTH {
                    agreement.unwrap_or(1.0).max(UNCERTAIN_FACTOR)
                } else {
                    agreement.unwrap_or(UNCERTAIN_FACTOR)
                };
                visit(column, MATCH_VALUES[strength] * factor);
            });
        }
    }

    /// Returns how far the categories confirm a match, from 0 to 1, or `None` if an item has none.
    /// `The Mission` and `Mission: Impossible` have the same main title, but different genres.
    fn compute_agreement(&self, item_index: usize, other_index: usize) -> Option<f32> {
        let entries = self.categories.row(item_index);
        if entries.is_empty() || self.categories.row(other_index).is_empty() {
            return None;
        }
        let cosine: f32 = entries
            .iter()
            .filter_map(|entry| {
                Some(entry.value * self.categories.get(other_index, entry.column as usize)?)
            })
            .sum();
        Some(((cosine - REFUTING_COSINE) / (CONFIRMING_COSINE - REFUTING_COSINE)).clamp(0.0, 1.0))
    }
}
