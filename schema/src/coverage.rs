//! The number of items for which a source provides each field of `records`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use crate::tables::Record;

type HasValueFn = fn(&Record) -> bool;

const FIELDS: [(&str, HasValueFn); 11] = [
    ("synopsis", |record| record.synopsis.is_some()),
    ("year", |record| record.year.is_some()),
    ("mpaa", |record| record.mpaa.is_some()),
    ("genres", |record| !record.genres.is_empty()),
    ("directors", |record| !record.directors.is_empty()),
    ("writers", |record| !record.writers.is_empty()),
    ("stars", |record| !record.stars.is_empty()),
    ("countries", |record| !record.countries.is_empty()),
    ("languages", |record| !record.languages.is_empty()),
    ("keywords", |record| !record.keywords.is_empty()),
    ("awards", |record| record.awards.is_some()),
];

/// Item counts for a set of records.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Coverage {
    /// The source's name, or a label for records from several sources.
    pub source: String,
    /// The number of items that have a record.
    pub films: usize,
    /// The number of items that have a value, by field name.
    pub fields: BTreeMap<&'static str, usize>,
}

impl Coverage {
    /// The names of the counted fields, in report order.
    pub fn fields() -> impl Iterator<Item = &'static str> {
        FIELDS.into_iter().map(|(name, _)| name)
    }

    /// Counts all `records` together, and labels the result `source`.
    pub fn from_records<'a>(
        source: &str,
        records: impl IntoIterator<Item = &'a Record> + Clone,
    ) -> Self {
        let mut fields = BTreeMap::new();
        for (name, has_value) in FIELDS {
            let records_with_value = records.clone().into_iter().filter(|record| has_value(record));
            fields.insert(name, count_distinct_items(records_with_value));
        }
        Self { source: source.into(), films: count_distinct_items(records), fields }
    }

    /// Returns the coverage of each source in `records`, sorted by source name.
    pub fn count_by_source(records: &[Record]) -> Vec<Self> {
        let sources: BTreeSet<&str> = records.iter().map(|record| record.source.as_str()).collect();
        let mut coverages = Vec::new();
        for source in sources {
            let source_records = records.iter().filter(|record| record.source == source);
            coverages.push(Self::from_records(source, source_records));
        }
        coverages
    }
}

fn count_distinct_items<'a>(records: impl IntoIterator<Item = &'a Record>) -> usize {
    let item_ids: HashSet<_> = records.into_iter().map(|record| record.item_id).collect();
    item_ids.len()
}
