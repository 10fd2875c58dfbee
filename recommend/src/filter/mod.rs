//! Conditions on items, shared by "more like this" and the dialogue.

mod resolve;
mod suggest;
mod values;

use std::ops::RangeInclusive;

use compact_str::CompactString;
use guru_lake::Result;
use guru_schema::{
    ItemId,
    item_schema::ItemSchema,
    tables::{FactValue, Topics},
};

pub use self::values::FilterScope;
pub(crate) use self::{resolve::resolve_condition, values::ValueIndexCache};
use crate::{
    attribute::{Attribute, Facet, format_bucket},
    store::ItemReader,
};

/// Whether a condition keeps or removes the items that match it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polarity {
    /// An item must match one of the values.
    Include,
    /// An item must be known to match none of the values.
    Exclude,
}

/// A predicate on one item.
#[derive(Clone, Debug, PartialEq)]
enum Predicate {
    Topic(CompactString),
    /// A value of a field that holds a set, at any position in it.
    Member {
        field: CompactString,
        value: CompactString,
    },
    /// The value of a field that holds one label.
    Label {
        field: CompactString,
        value: CompactString,
    },
    /// A number in the bucket that [`format_bucket`] names `label`.
    Bucket {
        field: CompactString,
        window: f32,
        label: CompactString,
    },
    Years(RangeInclusive<i32>),
    /// One item, or a duplicate listing of it.
    Item(ItemId),
}

impl Predicate {
    /// Returns `None` if `item` has no value for a single-valued field.
    fn evaluate(&self, item: ItemId, inputs: &FilterInputs) -> Option<bool> {
        Some(match self {
            Self::Topic(topic) => inputs.get_topics(item).contains(topic),
            Self::Member { field, value } => {
                inputs.get_values(item, field).any(|item_value| item_value == value)
            }
            Self::Label { field, value } => inputs.get_values(item, field).next()? == value,
            Self::Bucket { field, window, label } => {
                let number = inputs.get_values(item, field).next()?.parse().ok()?;
                format_bucket(number, *window) == label
            }
            Self::Years(years) => years.contains(&inputs.reader.titles.get(item)?.year?),
            Self::Item(other) => inputs.reader.titles.is_same_item(item, *other),
        })
    }

    fn get_single_valued_field(&self) -> Option<&str> {
        match self {
            Self::Topic(_) | Self::Member { .. } | Self::Item(_) => None,
            Self::Label { field, .. } | Self::Bucket { field, .. } => Some(field),
            Self::Years(_) => Some(ItemSchema::YEAR_FIELD),
        }
    }
}

/// Alternative values that an item must have one of, or none of.
/// [`Recommender::resolve_condition`](crate::Recommender::resolve_condition) parses one from text.
#[derive(Clone, Debug)]
pub struct Condition {
    predicates: Vec<Predicate>,
    pub(crate) polarity: Polarity,
    /// Each term that is not spelt as in the lake, with the values that it resolved to.
    pub expansions: Vec<(String, Vec<String>)>,
}

impl Condition {
    /// Keeps the items released in `years`.
    pub fn from_years(years: RangeInclusive<i32>) -> Self {
        Self {
            predicates: vec![Predicate::Years(years)],
            polarity: Polarity::Include,
            expansions: Vec::new(),
        }
    }

    /// Removes `items`, and their duplicates in the catalogue.
    pub fn from_excluded_items(items: &[ItemId]) -> Self {
        Self {
            predicates: items.iter().copied().map(Predicate::Item).collect(),
            polarity: Polarity::Exclude,
            expansions: Vec::new(),
        }
    }

    pub(crate) fn accepts(&self, item: ItemId, inputs: &FilterInputs) -> bool {
        let mut results = self.predicates.iter().map(|predicate| predicate.evaluate(item, inputs));
        match self.polarity {
            Polarity::Include => results.any(|result| result == Some(true)),
            Polarity::Exclude => results.all(|result| result == Some(false)),
        }
    }

    /// The topics that the condition names.
    pub fn iter_topics(&self) -> impl Iterator<Item = &str> {
        self.predicates.iter().filter_map(|predicate| match predicate {
            Predicate::Topic(topic) => Some(topic.as_str()),
            _ => None,
        })
    }

    /// Whether the condition states a preference about `attribute`.
    pub(crate) fn refers_to(&self, attribute: &Attribute, item_schema: &ItemSchema) -> bool {
        let field_name = attribute.facet.get_field(item_schema).map(|(_, field)| &*field.name);
        self.predicates.iter().any(|predicate| match predicate {
            Predicate::Topic(topic) => attribute.facet == Facet::Topic && attribute.value == topic,
            Predicate::Member { field, value }
            | Predicate::Label { field, value }
            | Predicate::Bucket { field, label: value, .. } => {
                field_name == Some(field.as_str()) && attribute.value == value
            }
            Predicate::Years(_) => field_name == Some(ItemSchema::YEAR_FIELD),
            Predicate::Item(_) => false,
        })
    }
}

/// Conditions that every returned item meets.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// The conditions, all of which must hold.
    pub conditions: Vec<Condition>,
}

impl Filter {
    /// Whether `item` is available and meets every condition.
    pub(crate) fn accepts(&self, item: ItemId, inputs: &FilterInputs) -> bool {
        inputs.reader.is_available(item)
            && self.conditions.iter().all(|condition| condition.accepts(item, inputs))
    }

    /// The single-valued fields that the filter tests. An item with no value for one fails that
    /// test.
    pub fn list_required_fields(&self) -> Vec<&str> {
        let mut fields: Vec<&str> =
            self.iter_predicates().filter_map(Predicate::get_single_valued_field).collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    fn iter_predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.conditions.iter().flat_map(|condition| &condition.predicates)
    }
}

/// The rows that a filter is evaluated on. Each list is sorted by item.
pub(crate) struct FilterInputs<'a> {
    reader: ItemReader<'a>,
    facts: Vec<FactValue>,
    topics: Vec<Topics>,
}

impl<'a> FilterInputs<'a> {
    /// Reads only the tables that `filter` tests.
    pub(crate) fn load(reader: ItemReader<'a>, filter: &Filter, items: &[ItemId]) -> Result<Self> {
        let mut inputs = Self { reader, facts: Vec::new(), topics: Vec::new() };
        let is_topic = |predicate: &Predicate| matches!(predicate, Predicate::Topic(_));
        let is_fact = |predicate: &Predicate| {
            !matches!(predicate, Predicate::Topic(_) | Predicate::Years(_) | Predicate::Item(_))
        };
        if filter.iter_predicates().any(|predicate| !is_fact(predicate) && !is_topic(predicate)) {
            reader.titles.load_items(items.iter().copied())?;
        }
        if filter.iter_predicates().any(is_fact) {
            inputs.facts = reader.read_facts(items.iter().copied())?;
        }
        if filter.iter_predicates().any(is_topic) {
            inputs.topics = reader.read_topics(items)?;
        }
        Ok(inputs)
    }

    fn get_values(&self, item: ItemId, field: &str) -> impl Iterator<Item = &CompactString> {
        let start = self.facts.partition_point(|fact| fact.item_id < item);
        let item_facts = self.facts[start..].iter().take_while(move |fact| fact.item_id == item);
        item_facts.filter(move |fact| fact.field == field).map(|fact| &fact.value)
    }

    fn get_topics(&self, item: ItemId) -> &[CompactString] {
        let index = self.topics.binary_search_by_key(&item, |row| row.item_id);
        index.map_or(&[], |index| &self.topics[index].topics)
    }
}
