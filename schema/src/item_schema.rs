//! The item schema: the provenance fields of a catalogue's items. Stages after the merge access
//! fields only through it. It is stored in manifests, so its serialised form must not change.

mod field_roles;
pub(crate) mod films;

use serde::{Deserialize, Serialize};

pub use self::films::{FILM_GENRES, MPAA_RATINGS};

/// The provenance fields of one type of item, and the text that describes them to users.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemSchema {
    /// The singular noun for an item, such as `film`.
    pub noun: String,
    /// The field that categorises items, such as `genres`. Each of its values has prototypes.
    pub category: String,
    /// The terms of the provenance similarity (GURU, eq. 3).
    pub terms: Vec<Term>,
    /// What users did with an item, in the past tense, such as `watched`. It is set only with
    /// implicit feedback, where no text may say that users liked or rated an item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interaction_verb: Option<String>,
}

/// One term of the provenance similarity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    /// The term's name in settings and in `provenance_features`.
    pub name: String,
    /// How the values of two items are compared.
    pub kind: TermKind,
    /// The term's weight in the similarity, relative to the other terms.
    pub weight: f32,
    /// The fields whose values are combined in this term.
    pub fields: Vec<Field>,
}

/// How the values of a term are compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TermKind {
    /// A set of strings, compared by the Jaccard coefficient.
    Set,
    /// One number. Similarity is `max(0, 1 - difference / window)`.
    Number {
        /// The difference at which similarity reaches 0.
        window: f32,
    },
    /// One label of an ordinal scale. Similarity is 1 for equal labels and 0.5 for adjacent ones.
    Ordered {
        /// The labels, in ascending order.
        labels: Vec<String>,
    },
}

/// One field of the `facts` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The value of `facts.field`.
    pub name: String,
    /// The template that follows the noun, with `{}` for the value, such as `directed by {}`.
    pub phrase: String,
    /// How the dialogue asks about the field.
    #[serde(rename = "ask")]
    pub question_type: QuestionType,
}

/// How the dialogue asks about a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionType {
    /// No question is asked.
    Never,
    /// A yes/no question about one value.
    YesNo,
    /// A multiple-selection question over a list of values, with this prompt.
    #[serde(rename = "tick_any")]
    MultiSelect(String),
}

impl Field {
    /// Whether the values would precede the noun if this field were the category, as genres do. A
    /// field that has its own phrase or yes/no questions may hold names, such as a book's authors.
    pub fn is_adjectival(&self) -> bool {
        let has_default_phrase = self.phrase.starts_with("with {} for ");
        self.phrase == "{}"
            || has_default_phrase && matches!(self.question_type, QuestionType::MultiSelect(_))
    }
}

impl TermKind {
    /// The difference in [`Self::position`] at which similarity reaches 0, or `None` for a set.
    pub fn window(&self) -> Option<f32> {
        match self {
            Self::Set => None,
            Self::Number { window } => Some(*window),
            Self::Ordered { .. } => Some(2.0),
        }
    }

    /// Converts `value` to a number: the parsed number, or the index of the label. Returns `None`
    /// for a set and for an invalid `value`.
    pub fn position(&self, value: &str) -> Option<f32> {
        match self {
            Self::Set => None,
            Self::Number { .. } => value.parse().ok(),
            Self::Ordered { labels } => {
                let index = labels.iter().position(|label| label == value)?;
                Some(index as f32)
            }
        }
    }
}

impl ItemSchema {
    /// Iterates over all fields, each with the term that contains it.
    pub fn fields(&self) -> impl Iterator<Item = (&Term, &Field)> {
        self.terms.iter().flat_map(|term| term.fields.iter().map(move |field| (term, field)))
    }
}
