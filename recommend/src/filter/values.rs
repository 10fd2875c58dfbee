//! The distinct values in a snapshot that a filter can name.

use compact_str::CompactString;
use foldhash::HashMap;
use guru_lake::Result;
use guru_schema::{
    item_schema::{ItemSchema, TermKind},
    tables::{FACT_VALUES, PROTOTYPES, TOPICS},
    text::{fold_text, strip_article},
};
use strum::EnumCount;

use super::Predicate;
use crate::{attribute::format_bucket, lazy::Lazy, normalize::normalize_text, store::ItemReader};

/// The length of `ies` or `men`, by which a term may differ from the value that it names.
const MAX_PLURAL_ENDING_LENGTH: usize = 3;

/// Which values a filter's text may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum FilterScope {
    /// A topic, a year, or a value of any declared field.
    AnyAttribute,
    /// A value of the declared category field.
    Category,
    /// A value of [`ItemSchema::CERTIFICATE_FIELD`].
    Certificate,
}

/// One distinct value of one field, or one topic.
pub(super) struct IndexedValue {
    pub text: CompactString,
    pub normalized: String,
    pub item_count: usize,
    /// Whether it may be a person's name, which a surname alone can match.
    pub is_name: bool,
    pub predicate: Predicate,
}

/// One [`ValueIndex`] per [`FilterScope`], built on first use. Every call must pass the same
/// `reader`.
#[derive(Default)]
pub(crate) struct ValueIndexCache([Lazy<ValueIndex>; FilterScope::COUNT]);

impl ValueIndexCache {
    pub(super) fn load_index(&self, reader: ItemReader, scope: FilterScope) -> Result<&ValueIndex> {
        self.0[scope as usize].get_or_try_init(|| ValueIndex::load(reader, scope, &|_| true))
    }
}

/// The values of one [`FilterScope`].
#[derive(Default)]
pub(super) struct ValueIndex {
    pub field_values: Vec<IndexedValue>,
    pub topics: Vec<IndexedValue>,
}

impl ValueIndex {
    /// Reads the values in `scope`, without the names that `text` cannot refer to. Names are most of
    /// the distinct values of a large catalogue.
    pub(super) fn load_for_text(
        reader: ItemReader,
        scope: FilterScope,
        text: &str,
    ) -> Result<Self> {
        let to_stem = |term| {
            let mut stem = strip_article(&fold_text(term)).replace(' ', "");
            stem.truncate(stem.len().saturating_sub(MAX_PLURAL_ENDING_LENGTH));
            stem
        };
        let stems: Vec<String> = text.split(',').map(to_stem).collect();
        let categories = reader.item_schema.list_category_aliases();
        Self::load(reader, scope, &|name| {
            let letters = fold_text(name).replace(' ', "");
            !name.is_ascii()
                || stems.iter().any(|stem| letters.contains(stem))
                || categories.iter().any(|(category, _)| category.eq_ignore_ascii_case(name))
        })
    }

    /// Reads every value in `scope`, apart from the names that do not satisfy `is_name_needed`.
    fn load(
        reader: ItemReader,
        scope: FilterScope,
        is_name_needed: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Self> {
        let item_schema = reader.item_schema;
        let fields = scope.list_fields(item_schema);
        let mut index = Self::from_labels(item_schema, &fields);
        let mut counts = HashMap::<(CompactString, CompactString), usize>::default();
        let facts = reader.snapshot.filter_map_rows(FACT_VALUES, |fact| {
            if !fields.contains(&fact.field.as_str())
                || item_schema.is_name_field(&fact.field) && !is_name_needed(&fact.value)
            {
                return None;
            }
            let value = match (item_schema.get_field_kind(&fact.field), fact.value.parse()) {
                (Some(TermKind::Number { window }), Ok(number)) => format_bucket(number, *window),
                _ => fact.value.clone(),
            };
            Some((fact.field.clone(), value))
        })?;
        for fact in facts {
            *counts.entry(fact).or_default() += 1;
        }
        for ((field, value), item_count) in counts {
            index.add_field_value(item_schema, &field, value, item_count);
        }
        if scope == FilterScope::AnyAttribute {
            index.load_topics(reader)?;
        }
        Ok(index)
    }

    /// The values that are known without reading all facts: declared labels, and categories that
    /// have a prototype.
    pub(super) fn load_common(reader: ItemReader, scope: FilterScope) -> Result<Self> {
        let item_schema = reader.item_schema;
        let mut index = Self::from_labels(item_schema, &scope.list_fields(item_schema));
        if scope == FilterScope::Category {
            let mut prototypes = reader.snapshot.read(PROTOTYPES)?;
            prototypes.dedup_by(|a, b| a.genre == b.genre);
            for prototype in prototypes {
                index.add_field_value(item_schema, &item_schema.category, prototype.genre, 0);
            }
        }
        Ok(index)
    }

    /// A declared label is valid even if no item has it.
    fn from_labels(item_schema: &ItemSchema, fields: &[&str]) -> Self {
        let mut index = Self::default();
        for field in fields {
            if let Some(TermKind::Ordered { labels }) = item_schema.get_field_kind(field) {
                for label in labels {
                    index.add_field_value(item_schema, field, label.into(), 0);
                }
            }
        }
        index
    }

    fn add_field_value(
        &mut self,
        item_schema: &ItemSchema,
        field: &str,
        text: CompactString,
        item_count: usize,
    ) {
        let kind = item_schema.get_field_kind(field);
        let is_name = item_schema.is_name_field(field);
        let field = CompactString::from(field);
        let value = text.clone();
        let predicate = match kind {
            Some(&TermKind::Number { window }) => Predicate::Bucket { field, window, label: value },
            Some(TermKind::Ordered { .. }) => Predicate::Label { field, value },
            Some(TermKind::Set) | None => Predicate::Member { field, value },
        };
        let normalized = normalize_text(&text);
        self.field_values.push(IndexedValue { text, normalized, item_count, is_name, predicate });
    }

    fn load_topics(&mut self, reader: ItemReader) -> Result<()> {
        let mut counts = HashMap::<CompactString, usize>::default();
        let topic_lists =
            reader.snapshot.filter_map_rows(TOPICS, |row| Some(row.topics.clone()))?;
        for topic in topic_lists.into_iter().flatten() {
            *counts.entry(topic).or_default() += 1;
        }
        self.topics.extend(counts.into_iter().map(|(text, item_count)| IndexedValue {
            normalized: normalize_text(&text),
            predicate: Predicate::Topic(text.clone()),
            text,
            item_count,
            is_name: false,
        }));
        Ok(())
    }
}

impl FilterScope {
    pub(super) fn list_fields(self, item_schema: &ItemSchema) -> Vec<&str> {
        match self {
            Self::AnyAttribute => item_schema.fields().map(|(_, field)| &*field.name).collect(),
            Self::Category => vec![&item_schema.category],
            Self::Certificate => vec![ItemSchema::CERTIFICATE_FIELD],
        }
    }
}
