//! Item attributes: the topics and field values that questions and reasons refer to.

use compact_str::{CompactString, format_compact};
use guru_schema::{
    item_schema::{Field, ItemSchema, QuestionType, Term, TermKind},
    tables::FactValue,
};

/// Only this many leading values of a credit field, such as a cast list, become attributes.
const MAX_CREDITS_PER_FIELD: i32 = 5;

/// The dimension that an attribute belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Facet {
    /// The topics of the synopses.
    Topic,
    /// A declared field, by its index in [`ItemSchema::fields`].
    Field(usize),
}

impl Facet {
    /// Returns the field and its term, or `None` for [`Self::Topic`].
    pub fn get_field(self, item_schema: &ItemSchema) -> Option<(&Term, &Field)> {
        match self {
            Self::Topic => None,
            Self::Field(index) => item_schema.fields().nth(index),
        }
    }

    /// Whether this is the field [`ItemSchema::category`].
    pub fn is_category(self, item_schema: &ItemSchema) -> bool {
        self.get_field(item_schema).is_some_and(|(_, field)| field.name == item_schema.category)
    }

    /// Returns the text of the facet's multi-select question, or `None` if it has yes/no questions.
    pub fn get_multi_select_prompt(self, item_schema: &ItemSchema) -> Option<&str> {
        let (_, field) = self.get_field(item_schema)?;
        match &field.question_type {
            QuestionType::MultiSelect(prompt) => Some(prompt),
            QuestionType::Never | QuestionType::YesNo => None,
        }
    }

    pub fn is_multi_select(self, item_schema: &ItemSchema) -> bool {
        self.get_multi_select_prompt(item_schema).is_some()
    }

    /// Whether an item may have several values of the facet.
    pub fn is_set_valued(self, item_schema: &ItemSchema) -> bool {
        self.get_field(item_schema).is_none_or(|(term, _)| term.kind == TermKind::Set)
    }

    /// Whether the facet's values say what an item is about, unlike names and numbers.
    pub fn is_thematic(self, item_schema: &ItemSchema) -> bool {
        let field = self.get_field(item_schema);
        field.is_none_or(|(_, field)| is_thematic_field(&field.name, item_schema))
    }

    /// Inserts `values` into the facet's phrase: "about dinosaurs", "directed by Jane Campion".
    pub fn format_phrase(self, values: &str, item_schema: &ItemSchema) -> String {
        let template = self.get_field(item_schema).map_or("about {}", |(_, field)| &field.phrase);
        // A decade takes an article, but a range does not: "from the 1990s", "from 1960 to 1980".
        let is_range = !self.is_set_valued(item_schema) && values.contains(" to ");
        let template = if is_range { &template.replace("the {}", "{}") } else { template };
        template.replace("{}", values)
    }
}

/// One value of one facet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Attribute {
    pub facet: Facet,
    /// A topic, name or label. A number is replaced by the label of its bucket: "1990s".
    pub value: CompactString,
}

impl Attribute {
    /// Returns `None` if the dialogue never asks about `fact`.
    pub fn from_fact(fact: FactValue, item_schema: &ItemSchema) -> Option<Self> {
        let position = fact.position;
        Self::from_any_fact(fact, item_schema)
            .filter(|attribute| !is_minor_credit(attribute.facet, position, item_schema))
    }

    /// Like [`Self::from_fact`], but also converts minor credits.
    pub fn from_any_fact(fact: FactValue, item_schema: &ItemSchema) -> Option<Self> {
        let (field_index, (term, field)) =
            item_schema.fields().enumerate().find(|(_, (_, field))| field.name == fact.field)?;
        if field.question_type == QuestionType::Never {
            return None;
        }

        let value = match term.kind {
            TermKind::Number { window } => format_bucket(term.kind.position(&fact.value)?, window),
            TermKind::Set | TermKind::Ordered { .. } => fact.value,
        };
        Some(Self { facet: Facet::Field(field_index), value })
    }
}

/// Whether the value at `position` in a list of `facet` is too far down the list to ask about.
pub(crate) fn is_minor_credit(facet: Facet, position: i32, item_schema: &ItemSchema) -> bool {
    position >= MAX_CREDITS_PER_FIELD && !facet.is_multi_select(item_schema)
}

/// Whether the values of the field `field_name` say what an item is about.
pub(crate) fn is_thematic_field(field_name: &str, item_schema: &ItemSchema) -> bool {
    field_name == item_schema.category || field_name == ItemSchema::KEYWORD_FIELD
}

/// Returns the label of the bucket of width `window` that contains `number`: "1990s", "200 to 300".
pub(crate) fn format_bucket(number: f32, window: f32) -> CompactString {
    let start = (number / window).floor() * window;
    if window == 10.0 {
        format_compact!("{start}s")
    } else {
        format_compact!("{start} to {}", start + window)
    }
}
