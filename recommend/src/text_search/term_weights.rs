//! Which search terms an item has, and how well each describes it.

use std::ops::Range;

use compact_str::{CompactString, format_compact};
use foldhash::HashMap;
use guru_schema::{
    ItemId,
    item_schema::{ItemSchema, QuestionType},
    tables::*,
};
use guru_text::{Topic, extract_terms, find_topics_in_label};
use guru_vectors::ColumnInterner;

use super::documents::Posting;

// The weight of a term is an estimate of the probability that a user who typed it wants the item.
const FIRST_TOPIC_WEIGHT: f32 = 0.9;
/// Each topic's weight relative to the previous topic's.
const TOPIC_DECAY: f32 = 0.93;
const CATEGORY_WEIGHT: f32 = 0.85;
const FIRST_CREDIT_WEIGHT: f32 = 0.95;
/// Each name's weight relative to the previous name's in the same field.
const CREDIT_DECAY: f32 = 0.95;
const DETAIL_WEIGHT: f32 = 0.6;
const KEYWORD_WEIGHT: f32 = 0.55;
const TITLE_WORD_WEIGHT: f32 = 0.4;
const PREMISE_WEIGHT: f32 = 0.35;
/// The limit of a word's weight as its count in the synopses grows.
const MAX_PLOT_WEIGHT: f32 = 0.7;
/// A word of the synopses with a lower weight is a passing mention, and is not indexed.
const MIN_PLOT_WEIGHT: f32 = 0.12;
/// The share of its weight that a phrase passes to each of its words, and a topic to a broader one.
const PART_FACTOR: f32 = 0.7;

/// Returns the term of the built-in `topic`.
pub(super) fn format_topic_term(topic: &Topic) -> CompactString {
    format_compact!("topic:{}", topic.phrase)
}

/// Collects the terms of one item after another. A term is referred to by its index.
pub(super) struct DocumentBuilder<'a> {
    item_schema: &'a ItemSchema,
    credit_fields: Vec<&'a str>,
    terms: ColumnInterner<CompactString>,
    /// For each phrase seen so far, its range of `phrase_terms`.
    phrase_ranges: HashMap<&'a str, Range<usize>>,
    /// For each phrase, the term of each word and then, if there are several, of all together.
    phrase_terms: Vec<u32>,
    topics_by_label: HashMap<&'a str, Vec<&'static Topic>>,
    /// The terms of the current item, with duplicates.
    entries: Vec<(u32, TermOrigin, f32)>,
    /// The words of the current item's synopses with their counts, and of its premise with 0.
    word_counts: Vec<(u32, i32)>,
}

impl<'a> DocumentBuilder<'a> {
    pub fn new(item_schema: &'a ItemSchema) -> Self {
        let fields = item_schema.fields().map(|(_, field)| field);
        let credit_fields = fields.filter(|field| field.question_type == QuestionType::YesNo);
        Self {
            item_schema,
            credit_fields: credit_fields.map(|field| field.name.as_str()).collect(),
            terms: ColumnInterner::default(),
            phrase_ranges: HashMap::default(),
            phrase_terms: Vec::new(),
            topics_by_label: HashMap::default(),
            entries: Vec::new(),
            word_counts: Vec::new(),
        }
    }

    /// Returns the term of each index.
    pub fn into_terms(self) -> Vec<CompactString> {
        self.terms.into_keys()
    }

    pub fn add_titles(&mut self, title: &Title) {
        for term in title.aliases.iter().chain([&title.title]).flat_map(|name| extract_terms(name))
        {
            self.entries.push((self.terms.intern(term), TermOrigin::Title, TITLE_WORD_WEIGHT));
        }
    }

    pub fn add_topics(&mut self, phrases: &'a [CompactString]) {
        for (phrase, index) in phrases.iter().zip(0..) {
            let weight = FIRST_TOPIC_WEIGHT * TOPIC_DECAY.powi(index);
            match Topic::from_phrase(phrase) {
                Some(topic) => self.add_topic(topic, TermOrigin::Topics, weight),
                None => self.add_phrase(phrase, TermOrigin::Topics, weight),
            }
        }
    }

    pub fn add_facts(&mut self, facts: &'a [FactValue]) {
        for fact in facts.iter().filter(|fact| fact.field != ItemSchema::YEAR_FIELD) {
            let (origin, weight) = if fact.field == ItemSchema::KEYWORD_FIELD {
                (TermOrigin::Keywords, KEYWORD_WEIGHT)
            } else if self.credit_fields.contains(&fact.field.as_str()) {
                (TermOrigin::Credits, FIRST_CREDIT_WEIGHT * CREDIT_DECAY.powi(fact.position))
            } else if fact.field == self.item_schema.category {
                (TermOrigin::Category, CATEGORY_WEIGHT)
            } else {
                (TermOrigin::Details, DETAIL_WEIGHT * PART_FACTOR.powi(fact.position))
            };
            self.add_phrase(&fact.value, origin, weight);
            if matches!(origin, TermOrigin::Keywords | TermOrigin::Category) {
                let topics = self.topics_by_label.entry(&fact.value);
                for topic in topics.or_insert_with(|| find_topics_in_label(&fact.value)).clone() {
                    self.add_topic(topic, origin, weight);
                }
            }
        }
    }

    /// Weighs words by their counts, which saturate as in BM25, and more if they are in the premise.
    pub fn add_plot(
        &mut self,
        tokens: &'a [Token],
        names: &'a [Token],
        premise_terms: &[CompactString],
    ) {
        let word_count: i32 = tokens.iter().map(|row| row.tf).sum();
        let half_saturation = (word_count as f32 / 40.0).sqrt().max(1.5);

        self.word_counts.clear();
        for row in tokens.iter().filter(|row| row.token.is_ascii()) {
            self.word_counts.push((self.terms.intern(row.token.clone()), row.tf));
        }
        // Names are not stemmed, and words in other scripts are not transliterated.
        for row in names.iter().chain(tokens.iter().filter(|row| !row.token.is_ascii())) {
            let range = self.intern_phrase(&row.token);
            let (words, _) = split_phrase_terms(&self.phrase_terms[range]);
            self.word_counts.extend(words.iter().map(|&term| (term, row.tf)));
        }
        for term in premise_terms {
            self.word_counts.push((self.terms.intern(term.clone()), 0));
        }

        self.word_counts.sort_unstable_by_key(|&(term, _)| term);
        for counts in self.word_counts.chunk_by(|a, b| a.0 == b.0) {
            let count = counts.iter().map(|&(_, count)| count).sum::<i32>() as f32;
            let mut weight = MAX_PLOT_WEIGHT * count / (count + half_saturation);
            if counts.iter().any(|&(_, count)| count == 0) {
                weight = combine_weights(weight, PREMISE_WEIGHT);
            }
            if count > 0.0 && weight >= MIN_PLOT_WEIGHT {
                self.entries.push((counts[0].0, TermOrigin::Synopsis, weight));
            }
        }
    }

    /// Appends the current item's terms to `postings`. Each takes its highest weight in each origin,
    /// and the origins are combined.
    pub fn finish_item(&mut self, item: ItemId, postings: &mut Vec<Posting>) {
        self.entries
            .sort_unstable_by_key(|&(term, origin, _)| u64::from(term) << 8 | origin as u64);
        self.entries.dedup_by(|entry, previous| {
            let is_duplicate = entry.0 == previous.0 && entry.1 == previous.1;
            if is_duplicate {
                previous.2 = previous.2.max(entry.2);
            }
            is_duplicate
        });
        for entries in self.entries.chunk_by(|a, b| a.0 == b.0) {
            let weight = entries.iter().map(|entry| entry.2).fold(0.0, combine_weights);
            let &(term_index, origin, _) =
                entries.iter().max_by(|a, b| a.2.total_cmp(&b.2)).unwrap_or(&entries[0]);
            // Few distinct values compress well.
            let weight = (weight * 100.0).ceil() / 100.0;
            postings.push(Posting { item, term_index, weight, origin });
        }
        self.entries.clear();
    }

    fn add_topic(&mut self, topic: &'static Topic, origin: TermOrigin, weight: f32) {
        for (topic, depth) in topic.iter_with_broader().zip(0..) {
            let term = self.terms.intern(format_topic_term(topic));
            self.entries.push((term, origin, weight * PART_FACTOR.powi(depth)));
        }
    }

    /// Adds `phrase` as one term and, if it has several words, each of those.
    fn add_phrase(&mut self, phrase: &'a str, origin: TermOrigin, weight: f32) {
        let range = self.intern_phrase(phrase);
        let (words, whole_phrase) = split_phrase_terms(&self.phrase_terms[range]);
        self.entries.extend(whole_phrase.map(|term| (term, origin, weight)));
        if words.len() > 1 {
            // A first name says little, and many are common words: `Hunter`, `Rose`.
            let first_index = if origin == TermOrigin::Credits { words.len() - 1 } else { 0 };
            let words = words[first_index..].iter();
            self.entries.extend(words.map(|&term| (term, origin, weight * PART_FACTOR)));
        }
    }

    /// Returns the range of `phrase` in `phrase_terms`.
    fn intern_phrase(&mut self, phrase: &'a str) -> Range<usize> {
        let range = self.phrase_ranges.entry(phrase).or_insert_with(|| {
            let mut terms = extract_terms(phrase);
            if terms.len() > 1 {
                terms.push(terms.join(" ").into());
            }
            let start = self.phrase_terms.len();
            self.phrase_terms.extend(terms.into_iter().map(|term| self.terms.intern(term)));
            start..self.phrase_terms.len()
        });
        range.clone()
    }
}

/// Splits one phrase's `terms` into those of its words and that of the whole.
fn split_phrase_terms(terms: &[u32]) -> (&[u32], Option<u32>) {
    let word_count = if terms.len() > 1 { terms.len() - 1 } else { terms.len() };
    (&terms[..word_count], terms.last().copied())
}

/// Returns the probability that at least one of two independent indications is right.
pub(super) fn combine_weights(a: f32, b: f32) -> f32 {
    a + b - a * b
}
