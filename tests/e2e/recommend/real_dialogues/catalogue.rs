//! Reads a question as a user would, and compares it with the tables. It shares no text analysis
//! with the product: words are compared literally, apart from case and a plural `s`.

use std::collections::HashMap;

use guru_lake::Snapshot;
use guru_recommend::dialogue::Question;
use guru_schema::{
    ItemId,
    item_schema::{ItemSchema, QuestionType},
    tables::{FACT_VALUES, FactValue, TITLES, TOPICS, Topics},
};

const FUNCTION_WORDS: [&str; 10] = ["a", "an", "the", "of", "and", "in", "on", "to", "for", "at"];
/// The length of the prefix that a word shares with its stem.
const STEM_PREFIX_LENGTH: usize = 3;

/// What a yes/no question, or one option of a question, refers to.
pub enum Subject {
    Topic(String),
    Value { field: String, value: String, is_category: bool },
}

impl Subject {
    /// Whether both name one value, or are themes with a word in common.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let (text, is_theme) = self.describe();
        let (other_text, is_other_theme) = other.describe();
        let other_words = split_words(other_text);
        text == other_text
            || (is_theme
                && is_other_theme
                && split_words(text).iter().any(|word| other_words.contains(word)))
    }

    /// Returns the subject's text, and whether it is a theme rather than a name or number.
    fn describe(&self) -> (&str, bool) {
        match self {
            Self::Topic(topic) => (topic, true),
            Self::Value { value, is_category, .. } => (value, *is_category),
        }
    }
}

pub struct Catalogue {
    item_schema: ItemSchema,
    titles: HashMap<ItemId, String>,
    facts: HashMap<ItemId, Vec<FactValue>>,
    topics: HashMap<ItemId, Topics>,
}

impl Catalogue {
    pub fn read(snapshot: &Snapshot, item_schema: &ItemSchema) -> Self {
        let mut facts = HashMap::<_, Vec<_>>::new();
        for fact in snapshot.read(FACT_VALUES).unwrap() {
            facts.entry(fact.item_id).or_default().push(fact);
        }
        let titles = snapshot.read(TITLES).unwrap().into_iter();
        let topics = snapshot.read(TOPICS).unwrap().into_iter();
        Self {
            item_schema: item_schema.clone(),
            titles: titles.map(|row| (row.item_id, row.title)).collect(),
            facts,
            topics: topics.map(|row| (row.item_id, row)).collect(),
        }
    }

    /// Returns one subject per option of `question`, or its only subject.
    pub fn parse_question(&self, question: &Question) -> Vec<Subject> {
        let noun = &self.item_schema.noun;
        let phrase = (question.text.strip_prefix(&format!("Would you like a {noun} ")))
            .and_then(|phrase| phrase.strip_suffix('?'))
            .unwrap_or_default();
        for (_, field) in self.item_schema.fields() {
            let create_subject = |value: &str| Subject::Value {
                field: field.name.clone(),
                value: value.into(),
                is_category: field.name == self.item_schema.category,
            };
            if field.question_type == QuestionType::MultiSelect(question.text.clone()) {
                return question.options.iter().map(|option| create_subject(option)).collect();
            }
            if field.question_type == QuestionType::YesNo
                && let Some(value) = phrase.strip_prefix(field.phrase.trim_end_matches("{}"))
            {
                return vec![create_subject(value)];
            }
        }
        let topic = phrase.strip_prefix("about ").unwrap_or_else(|| panic!("{question:?}"));
        vec![Subject::Topic(topic.into())]
    }

    /// Whether `item` has the value, or names the topic in its topics, category, keywords, title or
    /// `premise`.
    pub fn mentions(&self, item: ItemId, premise: &str, subject: &Subject) -> bool {
        let mut facts = self.facts.get(&item).into_iter().flatten();
        match subject {
            Subject::Value { field, value, .. } => {
                facts.any(|fact| fact.field == field && matches_value(&fact.value, value))
            }
            Subject::Topic(topic) => {
                let themes = facts
                    .filter(|fact| {
                        fact.field == self.item_schema.category || fact.field == "keywords"
                    })
                    .map(|fact| fact.value.as_str());
                let topics = self.topics.get(&item).into_iter().flat_map(|row| &row.topics);
                let topic_words = split_words(topic);
                // The name of a series, in parentheses, says nothing about one of its books.
                let title = self.titles[&item].split(" (").next().unwrap();
                (themes.chain(topics.map(|topic| topic.as_str())).chain([title, premise])).any(
                    |text| {
                        split_words(text).windows(topic_words.len()).any(|run| run == topic_words)
                    },
                )
            }
        }
    }

    /// Like [`Self::mentions`], but also accepts a topic that `topics.terms` has, since the item may
    /// name it by a synonym.
    pub fn supports(&self, item: ItemId, premise: &str, subject: &Subject) -> bool {
        if self.mentions(item, premise, subject) {
            return true;
        }
        let (Subject::Topic(topic), Some(row)) = (subject, self.topics.get(&item)) else {
            return false;
        };
        split_words(topic).iter().all(|word| {
            let prefix = &word[..word.floor_char_boundary(STEM_PREFIX_LENGTH)];
            row.terms.iter().flatten().any(|term| term.starts_with(prefix))
        })
    }
}

/// Whether `fact_value` is `label`, or a number in the range that it names: "1990s", "0 to 20".
fn matches_value(fact_value: &str, label: &str) -> bool {
    let parse = |text: &str| text.parse::<f32>().ok();
    let range = match label.split_once(" to ") {
        Some((start, end)) => parse(start).zip(parse(end)),
        None => label.strip_suffix('s').and_then(parse).map(|start| (start, start + 10.0)),
    };
    match range.zip(parse(fact_value)) {
        Some(((start, end), number)) => (start..end).contains(&number),
        None => fact_value == label,
    }
}

/// Returns the content words of `text`, in lower case and without a plural `s`.
fn split_words(text: &str) -> Vec<String> {
    let lower_case_text = text.to_lowercase();
    (lower_case_text.split(|character: char| !character.is_alphanumeric()))
        .filter(|word| !FUNCTION_WORDS.contains(word))
        .map(|word| word.strip_suffix('s').unwrap_or(word).to_owned())
        .filter(|word| !word.is_empty())
        .collect()
}
