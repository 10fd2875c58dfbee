//! The descriptors of items: the decade, categories, keywords, topics and credits that a family's
//! name is composed of.

use std::sync::OnceLock;

use foldhash::HashMap;
use guru_schema::{
    ItemIndex,
    item_schema::{ItemSchema, TermKind},
    tables::{FactValue, Topics},
    wording::to_running_case,
};
use guru_vectors::SparseMatrix;

/// A longer keyword cannot precede a category, as `slasher` precedes `horror`.
const MAX_KEYWORD_WORDS: usize = 2;

/// The part of a name that a descriptor can fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DescriptorKind {
    Decade,
    Keyword,
    Category,
    Topic,
    /// A value of any other set-valued field, such as a director.
    Credit,
}

pub(crate) struct Descriptor {
    pub kind: DescriptorKind,
    /// The text in a name, such as `1980s` or `directed by Ada Roe`.
    pub text: String,
    pub item_count: u32,
    /// For a keyword, the indices of the items that have it.
    pub items: Vec<u32>,
    /// For a keyword, the descriptors that most of its items have, once a name has needed them.
    pub dominant_categories: OnceLock<Vec<u32>>,
}

/// The descriptors of a catalogue, indexed in both directions.
pub(crate) struct DescriptorIndex {
    pub items: ItemIndex,
    pub descriptors: Vec<Descriptor>,
    /// One row for each of `items`, whose columns are indices into `descriptors`.
    pub descriptors_by_item: SparseMatrix,
}

/// A field's name and a value. Topics have an empty field name, and a year is cut to its decade.
type DescriptorKey<'a> = (&'a str, &'a str);

impl DescriptorIndex {
    pub fn new(
        items: ItemIndex,
        facts: &[FactValue],
        topics: &[Topics],
        schema: &ItemSchema,
    ) -> Self {
        let mut descriptors = Vec::new();
        let mut cells = Vec::with_capacity(facts.len());
        let mut indices_by_key = HashMap::<DescriptorKey, Option<u32>>::default();

        let fact_keys = facts.iter().map(|fact| (fact.item_id, get_fact_key(fact)));
        let topic_keys = topics
            .iter()
            .flat_map(|row| row.topics.iter().map(|topic| (row.item_id, ("", topic.as_str()))));
        for (item_id, key) in fact_keys.chain(topic_keys) {
            let descriptor_index = *indices_by_key.entry(key).or_insert_with(|| {
                let (kind, text) = describe_key(key, schema)?;
                descriptors.push(Descriptor {
                    kind,
                    text,
                    item_count: 0,
                    items: Vec::new(),
                    dominant_categories: OnceLock::new(),
                });
                Some(descriptors.len() as u32 - 1)
            });
            if let Some(descriptor_index) = descriptor_index
                && let Some(position) = items.position(item_id)
            {
                cells.push((position as u32, descriptor_index));
            }
        }

        for &(position, descriptor_index) in &cells {
            let descriptor = &mut descriptors[descriptor_index as usize];
            descriptor.item_count += 1;
            if descriptor.kind == DescriptorKind::Keyword {
                descriptor.items.push(position);
            }
        }
        let descriptors_by_item = SparseMatrix::from_cells(items.len(), || {
            cells
                .iter()
                .map(|&(position, descriptor_index)| (position as usize, descriptor_index, 1.0))
        });
        Self { items, descriptors, descriptors_by_item }
    }
}

fn get_fact_key(fact: &FactValue) -> DescriptorKey<'_> {
    let value = fact.value.as_str();
    if fact.field == ItemSchema::YEAR_FIELD {
        return (&fact.field, value.trim_suffix(|last: char| last.is_ascii_digit()));
    }
    (&fact.field, value)
}

/// Returns `None` for a value that no name uses.
fn describe_key(
    (field_name, value): DescriptorKey,
    schema: &ItemSchema,
) -> Option<(DescriptorKind, String)> {
    let find_field = || schema.fields().find(|(_, field)| field.name == field_name);
    match field_name {
        "" => Some((DescriptorKind::Topic, format!("about {value}"))),
        ItemSchema::YEAR_FIELD => {
            let decade = value.parse::<u16>().ok().filter(|decade| (100..1000).contains(decade))?;
            Some((DescriptorKind::Decade, format!("{decade}0s")))
        }
        _ if field_name == schema.category && find_field()?.1.is_adjectival() => {
            Some((DescriptorKind::Category, to_running_case(value)))
        }
        ItemSchema::KEYWORD_FIELD => {
            let is_short = value.split_whitespace().count() <= MAX_KEYWORD_WORDS;
            is_short.then(|| (DescriptorKind::Keyword, to_running_case(value)))
        }
        _ => {
            let (term, field) = find_field()?;
            let text = field.phrase.replace("{}", value);
            (term.kind == TermKind::Set).then_some((DescriptorKind::Credit, text))
        }
    }
}
