//! Finding the items that match one concept.

use compact_str::CompactString;
use guru_lake::Result;
use guru_schema::{ItemId, tables::TermOrigin};
use guru_text::to_term;

use super::{
    index::{PostingCache, iter_postings},
    query::Concept,
    term_weights::{combine_weights, format_topic_term},
};
use crate::store::ItemReader;

/// The factor for a topic that the query names by a synonym, which may be narrower: `chimp`.
const SYNONYM_FACTOR: f32 = 0.75;
/// The factor for the words of a phrase, where an item has all of them but not the phrase.
const SEPARATE_WORDS_FACTOR: f32 = 0.6;
/// The factor for a broader topic or a related word.
const RELATED_FACTOR: f32 = 0.35;
/// The factor for a category's name in a text, where an item is not in that category.
const CATEGORY_MENTION_FACTOR: f32 = 0.4;
/// The weight of a category or a year, which an item either has or lacks.
const EXACT_WEIGHT: f32 = 0.9;
/// The factor for the idf of a concept that no item has, so that one typo does not empty a list.
const UNKNOWN_CONCEPT_FACTOR: f32 = 0.5;
/// The number of broader topics that stand in for a topic, each at half the previous factor.
const MAX_BROADER_TOPICS: usize = 2;

/// How an item matches a concept.
#[derive(Clone, Copy)]
pub(super) enum MatchSource {
    /// It has the concept's words.
    Words(TermOrigin),
    /// It has a synonym, related word or broader topic: an index into
    /// [`ConceptMatches::related_texts`].
    Related(u8, TermOrigin),
    /// Its year is in the concept's range.
    Year(i32),
}

/// The evidence that one item has one concept.
#[derive(Clone, Copy)]
pub(super) struct ConceptMatch {
    pub item: ItemId,
    /// From 0 to 1.
    pub weight: f32,
    /// The source with the highest weight.
    pub source: MatchSource,
    source_weight: f32,
}

/// The items that match one concept.
pub(super) struct ConceptMatches<'a> {
    pub concept: &'a Concept,
    /// Sorted by item, and distinct after [`Self::merge_entries`].
    pub entries: Vec<ConceptMatch>,
    pub related_texts: Vec<&'a str>,
    /// The inverse document frequency, from the summed weights of the exact matches.
    pub idf: f32,
}

/// Lists the terms that [`ConceptMatches::find`] reads, apart from related words.
pub(super) fn list_terms(concept: &Concept) -> Vec<CompactString> {
    let topics = concept
        .topic
        .into_iter()
        .flat_map(|topic| topic.iter_with_broader().take(1 + MAX_BROADER_TOPICS));
    let mut terms = concept.word_terms.clone();
    terms.push(concept.to_phrase_term());
    terms.extend(topics.map(format_topic_term));
    terms.extend(concept.to_category_term());
    terms
}

/// Iterates over the words related to `concept`, each with its term. A category needs none.
pub(super) fn iter_related_words<'a>(
    concept: &Concept,
    cache: &'a PostingCache,
) -> impl Iterator<Item = (&'a str, CompactString)> + use<'a> {
    let postings = match concept.word_terms.as_slice() {
        [term] if concept.category.is_none() && !concept.is_negated => cache.get_postings(term),
        _ => None,
    };
    let words = postings.into_iter().flat_map(|row| &row.related_words);
    words.filter_map(|word| Some((word.as_str(), to_term(word)?)))
}

impl<'a> ConceptMatches<'a> {
    pub fn find(concept: &'a Concept, cache: &'a PostingCache, reader: ItemReader) -> Result<Self> {
        let mut matches =
            Self { concept, entries: Vec::new(), related_texts: Vec::new(), idf: 0.0 };
        matches.add_words(cache);
        if let Some(years) = &concept.years {
            for (item, year) in reader.list_items_by_year(years)? {
                matches.add_match(item, EXACT_WEIGHT, MatchSource::Year(year));
            }
        }
        if let Some(topic) = concept.topic {
            let is_same_phrase = guru_text::extract_terms(&topic.phrase) == concept.word_terms;
            let (factor, synonym) = if is_same_phrase {
                (1.0, None)
            } else {
                (SYNONYM_FACTOR, Some(topic.phrase.as_str()))
            };
            matches.add_term(cache, &format_topic_term(topic), factor, synonym);
        }

        matches.merge_entries();
        let frequency =
            matches.entries.iter().map(|entry| f64::from(entry.weight)).sum::<f64>() as f32;
        let item_count = reader.titles.item_count() as f32;
        // The offset keeps one rare word from outweighing the rest of the query.
        matches.idf = (1.0 + item_count / (frequency + 1.0 + item_count / 200.0)).ln();
        if matches.entries.is_empty() {
            matches.idf *= UNKNOWN_CONCEPT_FACTOR;
        }

        if !concept.is_negated {
            matches.add_related(cache);
            matches.merge_entries();
        }
        Ok(matches)
    }

    /// Returns the match of `item`.
    pub fn get(&self, item: ItemId) -> Option<&ConceptMatch> {
        Some(&self.entries[self.entries.binary_search_by_key(&item, |entry| entry.item).ok()?])
    }

    fn add_words(&mut self, cache: &PostingCache) {
        let concept = self.concept;
        let mut has_category = false;
        if let Some(term) = concept.to_category_term()
            && let Some(row) = cache.get_postings(&term)
        {
            let source = match concept.category {
                Some(name) if term != concept.to_phrase_term() => {
                    MatchSource::Related(self.push_related_text(name), TermOrigin::Category)
                }
                _ => MatchSource::Words(TermOrigin::Category),
            };
            for (&item, &origin) in row.item_ids.iter().zip(&row.origins) {
                if origin == TermOrigin::Category {
                    self.add_match(item, EXACT_WEIGHT, source);
                    has_category = true;
                }
            }
        }
        let factor = if has_category { CATEGORY_MENTION_FACTOR } else { 1.0 };
        self.add_term(cache, &concept.to_phrase_term(), factor, None);
        if concept.word_terms.len() > 1 {
            self.add_separate_words(cache, factor * SEPARATE_WORDS_FACTOR);
        }
    }

    /// Adds the items that have every word of a phrase, with the weight of the weakest.
    fn add_separate_words(&mut self, cache: &PostingCache, factor: f32) {
        let rows = self.concept.word_terms.iter().filter_map(|term| cache.get_postings(term));
        let mut postings: Vec<_> = rows.flat_map(iter_postings).collect();
        postings.sort_by_key(|&(item, ..)| item);
        for words in postings.chunk_by(|a, b| a.0 == b.0) {
            // One person's surname does not match another's full name.
            if words.len() == self.concept.word_terms.len()
                && let Some(&(item, weight, origin)) =
                    words.iter().min_by(|a, b| a.1.total_cmp(&b.1))
                && origin != TermOrigin::Credits
            {
                self.add_match(item, factor * weight, MatchSource::Words(origin));
            }
        }
    }

    fn add_related(&mut self, cache: &'a PostingCache) {
        let topics = self.concept.topic.into_iter().flat_map(|topic| topic.iter_with_broader());
        let mut factor = RELATED_FACTOR;
        for topic in topics.skip(1).take(MAX_BROADER_TOPICS) {
            factor /= 2.0;
            self.add_term(cache, &format_topic_term(topic), factor, Some(&topic.phrase));
        }
        for (word, term) in iter_related_words(self.concept, cache) {
            self.add_term(cache, &term, RELATED_FACTOR, Some(word));
        }
    }

    /// Adds the items that have `term`, which stands for `related_text` if that is given.
    fn add_term(
        &mut self,
        cache: &PostingCache,
        term: &str,
        factor: f32,
        related_text: Option<&'a str>,
    ) {
        let Some(row) = cache.get_postings(term) else { return };
        // A word that names a topic is not meant as a name: `hunter`, `king`.
        let skips_surnames = self.concept.word_terms.len() == 1
            && (related_text.is_some() || self.concept.topic.is_some());
        let related_index = related_text.map(|text| self.push_related_text(text));
        self.entries.reserve(row.item_ids.len());
        for (item, weight, origin) in iter_postings(row) {
            let source = match related_index {
                _ if skips_surnames && origin == TermOrigin::Credits => continue,
                Some(index) => MatchSource::Related(index, origin),
                None => MatchSource::Words(origin),
            };
            self.add_match(item, factor * weight, source);
        }
    }

    fn push_related_text(&mut self, text: &'a str) -> u8 {
        self.related_texts.push(text);
        self.related_texts.len() as u8 - 1
    }

    fn add_match(&mut self, item: ItemId, weight: f32, source: MatchSource) {
        self.entries.push(ConceptMatch { item, weight, source, source_weight: weight });
    }

    /// Combines the entries of each item. They come in sorted runs, which the sort only merges.
    fn merge_entries(&mut self) {
        self.entries.sort_by_key(|entry| entry.item);
        self.entries.dedup_by(|entry, previous| {
            if entry.item != previous.item {
                return false;
            }
            let weight = combine_weights(previous.weight, entry.weight);
            if entry.source_weight > previous.source_weight {
                *previous = *entry;
            }
            previous.weight = weight;
            true
        });
    }
}
