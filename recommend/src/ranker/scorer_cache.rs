//! Lazily built scorers for one snapshot.

use std::{collections::BTreeMap, ops::Deref, sync::OnceLock};

use guru_lake::{Error, Result};
use guru_schema::{
    ItemId,
    tables::{MODEL, list_rationales},
};

use super::{FeatureStore, LinearScorer, Measure, Method};
use crate::{lazy::Lazy, store::ItemReader};

/// For more items than both this number and this part of the catalogue, whole tables are read faster.
const MIN_SUBSET_LIMIT: usize = 5000;
const SUBSET_LIMIT_DIVISOR: usize = 4;

/// A scorer that covers at least the items that it was requested for.
pub enum ItemScorer<'a> {
    /// The cached scorer of the whole catalogue.
    Catalogue(&'a LinearScorer),
    /// A scorer of the requested items only.
    Subset(Box<LinearScorer>),
}

impl Deref for ItemScorer<'_> {
    type Target = LinearScorer;

    fn deref(&self) -> &LinearScorer {
        match self {
            Self::Catalogue(scorer) => scorer,
            Self::Subset(scorer) => scorer,
        }
    }
}

impl ItemScorer<'_> {
    /// Whether `item` can be scored.
    pub fn contains(&self, item: ItemId) -> bool {
        self.items.contains(item)
    }
}

/// The feature store and each method's scorer, built on first use. Every call must pass the same
/// `reader` and `measure`.
#[derive(Default)]
pub(crate) struct ScorerCache {
    features: Lazy<FeatureStore>,
    /// Has a key for every method of the snapshot.
    scorers: OnceLock<BTreeMap<Method, Lazy<LinearScorer>>>,
}

impl ScorerCache {
    pub fn load_feature_store(&self, reader: ItemReader) -> Result<&FeatureStore> {
        self.features.get_or_try_init(|| FeatureStore::read(reader.snapshot, reader.item_schema))
    }

    /// Whether [`Self::load_item_scorer`] can score some items by `method` without reading all.
    pub fn can_score_subsets(reader: ItemReader, method: Method) -> bool {
        method == Method::Learned && FeatureStore::can_read_items(reader.snapshot)
    }

    /// Returns a scorer of `items`, which gives each pair the score that it has in the catalogue.
    pub fn load_item_scorer(
        &self,
        reader: ItemReader,
        method: Method,
        measure: Measure,
        items: &[ItemId],
    ) -> Result<ItemScorer<'_>> {
        let max_count = MIN_SUBSET_LIMIT.max(reader.titles.item_count() / SUBSET_LIMIT_DIVISOR);
        if !Self::can_score_subsets(reader, method) || items.len() > max_count {
            return self.load_scorer(reader, method, measure).map(ItemScorer::Catalogue);
        }
        let tables = reader.snapshot;
        let features =
            FeatureStore::read_items(tables, reader.item_schema, items, &tables.read(MODEL)?)?;
        let unavailable_items = items.iter().copied().filter(|&item| !reader.is_available(item));
        let scorer = method.build_scorer(tables, &features, measure)?;
        Ok(ItemScorer::Subset(Box::new(scorer.exclude_items(unavailable_items))))
    }

    pub fn load_scorer(
        &self,
        reader: ItemReader,
        method: Method,
        measure: Measure,
    ) -> Result<&LinearScorer> {
        let scorers = self.scorers.get_or_init(|| {
            let methods = Method::list_all(&list_rationales(reader.snapshot.table_names()));
            methods.into_iter().map(|method| (method, Lazy::default())).collect()
        });
        let scorer =
            scorers.get(&method).ok_or_else(|| Error::NoSuchTable(format!("vectors_{method}")))?;
        scorer.get_or_try_init(|| {
            let features = self.load_feature_store(reader)?;
            let scorer = method.build_scorer(reader.snapshot, features, measure)?;
            Ok(scorer.exclude_items(reader.unavailable_items.ids().iter().copied()))
        })
    }
}
