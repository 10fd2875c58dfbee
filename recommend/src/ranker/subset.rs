//! A feature store of a few items, and the stored statistics that make its scores the catalogue's.

use std::sync::Mutex;

use guru_lake::{Reader, Result};
use guru_schema::{ItemId, ItemIndex, Rationale, Row, Table, item_schema::ItemSchema, tables::*};
use guru_vectors::{RatingMatrix, SparseMatrix, build_matrix_and_keys};
use rayon::prelude::*;

use super::{
    FeatureStore,
    custom::CustomVectors,
    statistics::{Statistics, hash_term},
    weighting::TermMatrix,
};

/// The owner of the statistics that say which fields any item has.
const FIELDS_SCOPE: &str = "fields";

impl FeatureStore {
    /// Makes the scorers that are built from now on record their catalogue-wide statistics.
    pub fn record_statistics(&mut self) {
        self.statistics = Statistics::Recording(Mutex::default());
        for field_name in self.facts.keys() {
            self.statistics.select_scope(FIELDS_SCOPE).resolve_value(field_name, || 1.0);
        }
    }

    /// Returns the rows of `signal_statistics` and `rater_statistics`.
    pub fn into_statistics(self) -> (Vec<SignalStatistic>, Vec<RaterStatistics>) {
        let (squared_norms, counts) = rayon::join(
            || sum_column_squares(&self.ratings.compute_raw_preferences()),
            || self.count_user_ratings(),
        );
        let raters = self.ratings.users.iter().zip(counts).zip(squared_norms);
        let raters = raters.map(|((&user_id, count), squared_norm)| RaterStatistics {
            user_id,
            ratings: count as i32,
            squared_norm,
        });
        (self.statistics.into_rows(), raters.collect())
    }

    /// Returns the item-by-user preferences. In a store of a few items, an extra row stands for all
    /// other items, so that each user's column has the norm that it has in the catalogue.
    pub(super) fn compute_joint_preferences(&self) -> SparseMatrix {
        let preferences = self.ratings.compute_raw_preferences();
        let Some(raters) = &self.stored_raters else { return preferences };
        let squared_norms = sum_column_squares(&preferences);
        let extra_row = preferences.row_count();
        SparseMatrix::from_cells(extra_row + 1, || {
            let remainders = raters.iter().zip(&squared_norms).zip(0..);
            preferences.cells().chain(remainders.map(|((rater, squared_norm), column)| {
                (extra_row, column, (rater.squared_norm - squared_norm).max(0.0).sqrt())
            }))
        })
    }

    /// Whether `tables` have what [`Self::read_items`] needs. Lake formats 1 and 2 do not.
    pub(crate) fn can_read_items(tables: &Reader) -> bool {
        tables.has_table(SIGNAL_STATISTICS) && tables.has_table(ITEM_RATINGS)
    }

    /// Reads the features of those of `items` that can be ranked. Only the snapshot's `model` can
    /// be applied to them, since the statistics of other signals are not stored.
    pub(crate) fn read_items(
        tables: &Reader,
        item_schema: &ItemSchema,
        items: &[ItemId],
        model: &[Weight],
    ) -> Result<Self> {
        let items = select_rankable_items(tables, items)?;
        let rows = ItemRows { tables, items: &items };
        let ((statistics, ratings), store) = rayon::join(
            || rayon::join(|| tables.read(SIGNAL_STATISTICS), || rows.read_ratings()),
            || rows.read_store(item_schema),
        );
        let (ratings, user_biases, raters) = ratings?;
        let mut store = Self {
            ratings,
            user_biases,
            stored_raters: Some(raters),
            statistics: Statistics::Stored(statistics?),
            ..store?
        };

        // An undeclared field is a signal even if none of `items` has it.
        let fields = store.statistics.select_scope(FIELDS_SCOPE);
        for row in model.iter().filter(|row| fields.resolve_value(&row.signal, || 0.0) > 0.0) {
            store.facts.entry(row.signal.clone()).or_default();
        }
        Ok(store)
    }
}

fn sum_column_squares(matrix: &SparseMatrix) -> Vec<f32> {
    let mut sums = vec![0.0; matrix.column_count()];
    for entry in matrix.entries() {
        sums[entry.column as usize] += entry.value * entry.value;
    }
    sums
}

/// Returns those of `items` that are in the catalogue, and in its subset if it has one.
fn select_rankable_items(tables: &Reader, items: &[ItemId]) -> Result<ItemIndex> {
    let has_subset = tables.table_files(SUBSET.name()).is_some_and(|table| table.row_count > 0);
    let table = if has_subset { SUBSET } else { ITEM_IDS };
    let rows = tables.lookup(table, "item_id", items.iter().copied())?;
    Ok(rows.iter().map(|row| row.item_id).collect())
}

/// The rows of `items` in `tables`.
#[derive(Clone, Copy)]
struct ItemRows<'a> {
    tables: &'a Reader,
    items: &'a ItemIndex,
}

impl ItemRows<'_> {
    fn read<R: Row>(self, table: Table<R>) -> Result<Vec<R>> {
        self.tables.lookup(table, "item_id", self.items.ids().iter().copied())
    }

    /// Reads everything but the ratings and the statistics.
    fn read_store(self, item_schema: &ItemSchema) -> Result<FeatureStore> {
        let tokens = self.read_term_counts(TOKENS)?;
        let names = self.read_term_counts(NAMES)?;
        let mut custom_vectors = Vec::new();
        for rationale in list_rationales(self.tables.table_names()) {
            if let Rationale::Custom(name) = rationale {
                custom_vectors.push(CustomVectors::new(rationale, self.read(vectors_table(name))?));
            }
        }
        Ok(FeatureStore {
            item_schema: item_schema.clone(),
            items: self.items.clone(),
            ranked_item_count: self.items.len(),
            titles: self.read(TITLES)?,
            tokens: tokens.values,
            token_keys: tokens.column_keys,
            names: names.values,
            name_keys: names.column_keys,
            topics: self.read(TOPICS)?,
            text_factors: self.read(TEXT_FACTORS)?,
            facts: FeatureStore::group_by_field(self.read(FACT_VALUES)?),
            awards: self.read(AWARDS)?,
            tags: self.read(TAGS)?,
            item_biases: self.read(ITEM_BIASES)?,
            audience_factors: self.read(AUDIENCE_FACTORS)?,
            taste_factors: self.read(TASTE_FACTORS)?,
            custom_vectors,
            ratings: RatingMatrix::new(self.items, &[], RatingScale::default()),
            user_biases: Vec::new(),
            stored_raters: None,
            statistics: Statistics::Computed,
        })
    }

    fn read_term_counts(self, table: Table<Token>) -> Result<TermMatrix> {
        let rows = self.read(table)?;
        let cells = rows.iter().map(|row| (row.item_id, hash_term(&row.token), row.tf as f32));
        let (values, interner) = build_matrix_and_keys(self.items, cells);
        Ok(TermMatrix { values, column_keys: interner.into_keys() })
    }

    /// Returns the ratings, and the bias and statistics of each of their users.
    fn read_ratings(self) -> Result<(RatingMatrix, Vec<UserBias>, Vec<RaterStatistics>)> {
        let mut ratings = Vec::new();
        for ItemRatings { item_id, user_ids, ratings: values, .. } in self.read(ITEM_RATINGS)? {
            let cells = user_ids.into_iter().zip(values);
            ratings.extend(cells.map(|(user_id, rating)| RatingValue { user_id, item_id, rating }));
        }
        ratings.par_sort_unstable_by_key(|row| row.user_id);
        let matrix =
            RatingMatrix::new(self.items, &ratings, self.tables.read_single_row(RATING_SCALE)?);

        // `lookup` accepts any 32-bit key column, but takes the keys as item ids.
        let user_keys = matrix.users.iter().map(|user_id| ItemId(user_id.0));
        let biases = self.tables.lookup(USER_BIASES, "user_id", user_keys.clone())?;
        let rows = self.tables.lookup(RATER_STATISTICS, "user_id", user_keys)?;
        let find_rater = |&user_id| match rows.binary_search_by_key(&user_id, |row| row.user_id) {
            Ok(index) => rows[index],
            Err(_) => RaterStatistics { user_id, ratings: 1, squared_norm: 1.0 },
        };
        let raters = matrix.users.iter().map(find_rater).collect();
        Ok((matrix, biases, raters))
    }
}
