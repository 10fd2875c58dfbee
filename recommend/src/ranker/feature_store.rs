//! The ranker's input tables in memory, and the term-count matrices derived from them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use guru_lake::{Reader, Result, TermColumns, TermCounts};
use guru_schema::{
    ItemId, ItemIndex, Rationale, Table,
    item_schema::ItemSchema,
    tables::*,
    text::{fold_text, strip_article},
};
use guru_vectors::{RatingMatrix, SparseMatrix, build_count_matrix, build_matrix_and_keys};

use super::{
    custom::CustomVectors,
    statistics::{Statistics, hash_term},
    weighting::TermMatrix,
};

/// The words that [`extract_words`] ignores, besides numbers and words of one or two bytes.
const STOP_WORDS: [&str; 4] = ["the", "and", "part", "iii"];

/// The columns of a table of [`Token`] rows.
const TOKEN_COLUMNS: TermColumns = TermColumns { item_id: "item_id", term: "token", count: "tf" };

/// The features of every item, or of [a few](Self::read_items). Matrices have one row per item, in the order of `items`.
#[allow(missing_docs, reason = "an undocumented field holds the table of the same name")]
pub struct FeatureStore {
    /// The declared fields.
    pub item_schema: ItemSchema,
    /// The items that can be ranked.
    pub items: ItemIndex,
    /// The number of items that will be ranked, which determines how much preprocessing pays off.
    /// It is `items.len()` initially.
    pub ranked_item_count: usize,
    pub titles: Vec<Title>,
    /// The counts of each item's synopsis tokens.
    pub tokens: SparseMatrix,
    /// The counts of the proper names in each item's synopses.
    pub names: SparseMatrix,
    pub topics: Vec<Topics>,
    pub text_factors: Vec<Factors>,
    /// The facts, keyed by field name.
    pub facts: BTreeMap<String, Vec<FactValue>>,
    pub awards: Vec<Awards>,
    pub tags: Vec<Tag>,
    pub ratings: RatingMatrix,
    pub item_biases: Vec<ItemBias>,
    pub user_biases: Vec<UserBias>,
    pub audience_factors: Vec<Factors>,
    pub taste_factors: Vec<Factors>,
    pub(super) custom_vectors: Vec<CustomVectors>,
    /// The column keys of `tokens` and of `names`.
    pub(super) token_keys: Vec<u64>,
    pub(super) name_keys: Vec<u64>,
    pub(super) statistics: Statistics,
    /// In a store of a few items, the statistics of each user of `ratings`.
    pub(super) stored_raters: Option<Vec<RaterStatistics>>,
}

impl FeatureStore {
    /// The tables that [`Self::read`] reads, besides the vectors of custom rationales.
    pub const TABLES: [&str; 15] = [
        SUBSET.name(),
        ITEMS.name(),
        TOKENS.name(),
        NAMES.name(),
        TOPICS.name(),
        TEXT_FACTORS.name(),
        FACTS.name(),
        PROVENANCE.name(),
        TAGS.name(),
        RATINGS.name(),
        RATING_SCALE.name(),
        ITEM_BIASES.name(),
        USER_BIASES.name(),
        AUDIENCE_FACTORS.name(),
        TASTE_FACTORS.name(),
    ];

    /// The projection of the `provenance` table that the signals read.
    pub const PROVENANCE_PROJECTION: Table<Awards> = AWARDS;

    /// Reads [`Self::TABLES`]. If the `subset` table has rows, only its items can be ranked.
    pub fn read(tables: &Reader, item_schema: &ItemSchema) -> Result<Self> {
        let subset = tables.read(SUBSET)?;
        let titles = if subset.is_empty() {
            tables.read(TITLES)?
        } else {
            tables.lookup(TITLES, "item_id", subset.iter().map(|row| row.item_id))?
        };
        let items: ItemIndex = titles.iter().map(|title| title.item_id).collect();
        let scale = tables.read_single_row(RATING_SCALE)?;

        let read_ratings = || -> Result<RatingMatrix> {
            let rows = tables.read_unordered(RATING_VALUES)?;
            Ok(RatingMatrix::new(&items, &rows, scale))
        };
        let read_count_matrix = |table: Table<Token>| -> Result<TermMatrix> {
            let term_counts = TermCounts::read(tables, &table.schema, TOKEN_COLUMNS)?;
            Ok(TermMatrix {
                values: build_count_matrix(&items, || term_counts.entries()),
                column_keys: term_counts.terms().iter().map(|term| hash_term(term)).collect(),
            })
        };
        let read_facts = || tables.read_unordered(FACT_VALUES).map(Self::group_by_field);
        let ((ratings, names), (tokens, facts)) = rayon::join(
            || (read_ratings(), read_count_matrix(NAMES)),
            || (read_count_matrix(TOKENS), read_facts()),
        );

        let tokens = tokens?;
        let names = names?;

        let mut custom_vectors = Vec::new();
        for rationale in list_rationales(tables.table_names()) {
            if let Rationale::Custom(name) = rationale {
                custom_vectors
                    .push(CustomVectors::new(rationale, tables.read(vectors_table(name))?));
            }
        }

        Ok(Self {
            custom_vectors,
            item_schema: item_schema.clone(),
            ratings: ratings?,
            ranked_item_count: items.len(),
            items,
            titles,
            tokens: tokens.values,
            token_keys: tokens.column_keys,
            names: names.values,
            name_keys: names.column_keys,
            statistics: Statistics::Computed,
            stored_raters: None,
            topics: tables.read(TOPICS)?,
            text_factors: tables.read(TEXT_FACTORS)?,
            facts: facts?,
            awards: tables.read(AWARDS)?,
            tags: tables.read(TAGS)?,
            item_biases: tables.read(ITEM_BIASES)?,
            user_biases: tables.read(USER_BIASES)?,
            audience_factors: tables.read(AUDIENCE_FACTORS)?,
            taste_factors: tables.read(TASTE_FACTORS)?,
        })
    }

    /// Replaces the titles, facts and provenance with those of another merge of the same catalogue.
    pub fn replace_merged_rows(
        &mut self,
        items: Vec<Item>,
        facts: Vec<FactValue>,
        provenance: Vec<Provenance>,
    ) {
        self.titles = items
            .into_iter()
            .filter(|item| self.items.position(item.item_id).is_some())
            .map(|Item { item_id, title, year, aliases, imdb_id, .. }| Title {
                item_id,
                title,
                year,
                aliases,
                imdb_id,
            })
            .collect();
        self.facts = Self::group_by_field(facts);
        self.awards = provenance
            .into_iter()
            .map(|Provenance { item_id, awards, .. }| Awards { item_id, awards })
            .collect();
    }

    /// Groups `facts` by field name, for [`Self::facts`].
    pub fn group_by_field(facts: Vec<FactValue>) -> BTreeMap<String, Vec<FactValue>> {
        let mut facts_by_field = HashMap::<_, Vec<_>>::default();
        for fact in facts {
            facts_by_field.entry(fact.field.clone()).or_default().push(fact);
        }
        facts_by_field.into_iter().map(|(field, facts)| (field.into(), facts)).collect()
    }

    /// Returns each item's rating count.
    pub fn count_ratings(&self) -> Vec<usize> {
        (0..self.items.len()).map(|index| self.ratings.ratings.row(index).len()).collect()
    }

    /// Returns each user's rating count in the whole catalogue.
    pub(super) fn count_user_ratings(&self) -> Vec<u32> {
        match &self.stored_raters {
            Some(raters) => raters.iter().map(|rater| rater.ratings as u32).collect(),
            None => self.ratings.ratings.count_entries_by_column(),
        }
    }

    /// Maps each item index to the lowest index with the same IMDb id, since a catalogue may list
    /// an item twice.
    pub(super) fn compute_canonical_indices(&self) -> Vec<u32> {
        let mut first_indices = HashMap::default();
        self.titles
            .iter()
            .zip(0..)
            .map(|(title, index)| match &title.imdb_id {
                Some(imdb_id) => *first_indices.entry(imdb_id).or_insert(index),
                None => index,
            })
            .collect()
    }

    pub(super) fn iter_facts(&self, field_names: &[&str]) -> impl Iterator<Item = &FactValue> {
        field_names.iter().filter_map(|&name| self.facts.get(name)).flatten()
    }

    /// Builds an item-by-term matrix that counts `occurrences`.
    pub(super) fn count_terms<T: AsRef<str>>(
        &self,
        occurrences: impl Iterator<Item = (ItemId, T)>,
    ) -> TermMatrix {
        let cells = occurrences.map(|(item, term)| (item, hash_term(term.as_ref()), 1.0));
        let (matrix, interner) = build_matrix_and_keys(&self.items, cells);
        TermMatrix { values: matrix.sum_duplicates(), column_keys: interner.into_keys() }
    }

    pub(super) fn count_tokens(&self) -> TermMatrix {
        TermMatrix { values: self.tokens.clone(), column_keys: self.token_keys.clone() }
    }

    pub(super) fn count_names(&self) -> TermMatrix {
        TermMatrix { values: self.names.clone(), column_keys: self.name_keys.clone() }
    }

    pub(super) fn count_field_values(&self, field_names: &[&str]) -> TermMatrix {
        self.count_terms(
            self.iter_facts(field_names).map(|fact| (fact.item_id, fact.value.as_str())),
        )
    }

    /// Returns each item's set of categories, as a vector with unit norm.
    pub(super) fn build_category_matrix(&self) -> TermMatrix {
        let counts = self.count_field_values(&[&self.item_schema.category]);
        TermMatrix { values: counts.values.map(|_, _| 1.0).normalise_rows(), ..counts }
    }

    /// The values of [`Self::build_category_matrix`].
    pub(super) fn build_category_vectors(&self) -> SparseMatrix {
        self.build_category_matrix().values
    }

    pub(super) fn count_title_words(&self) -> TermMatrix {
        let words = self.titles.iter().flat_map(|title| {
            extract_words(title.item_id, strip_article(&fold_text(&title.title)))
        });
        self.count_terms(words)
    }

    pub(super) fn count_topics(&self) -> TermMatrix {
        let topics = self
            .topics
            .iter()
            .flat_map(|row| row.topics.iter().map(|topic| (row.item_id, topic.as_str())));
        self.count_terms(topics)
    }

    /// Counts the values of `field_names` together with users' tags, after [`fold_text`].
    pub(super) fn count_keywords(&self, field_names: &[&str]) -> TermMatrix {
        let values =
            self.iter_facts(field_names).map(|fact| (fact.item_id, fold_text(&fact.value)));
        let tags = self.tags.iter().map(|row| (row.item_id, fold_text(&row.tag)));
        self.count_terms(values.chain(tags))
    }
}

/// Pairs `item` with each word of `folded_text`, without stop words, numbers and plural endings.
pub(super) fn extract_words(item: ItemId, folded_text: &str) -> Vec<(ItemId, String)> {
    folded_text
        .split(' ')
        .filter(|word| word.len() > 2 && !STOP_WORDS.contains(word) && word.parse::<u32>().is_err())
        .map(|word| (item, word.trim_end_matches('s').to_owned()))
        .collect()
}
