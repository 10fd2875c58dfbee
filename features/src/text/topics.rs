//! Selects each document's topics: what its premise, title, keywords and plot agree that it is about.
//!
//! A topic is either built in (see [`guru_text::Topic`]) or a noun of the corpus. It must occur in
//! the opening of a synopsis, so that it reveals no ending. Later mentions only confirm it.

use std::{cmp::Reverse, collections::BTreeMap};

use compact_str::CompactString;
use guru_schema::{
    tables::{SynopsisLength, Topics, WordStatistics},
    text::fold_text,
};
use guru_text::{
    Topic, TopicKind, extract_terms, find_topics_in_label, find_topics_in_prose, is_stop_word,
    list_passages, select_premise, strip_series_suffix,
};
use rayon::prelude::*;

use super::{Document, casing::FormUsage, lexicon::Lexicon};

/// The maximum number of topics per document.
const MAX_TOPICS: usize = 8;
/// A document with fewer well-supported topics also gets weakly supported ones.
const MIN_TOPICS: usize = 2;
/// Synopses of at most this many bytes have no room for digressions, so one mention is evidence.
const MAX_CONCISE_LENGTH: usize = 2000;
/// For every this many bytes of synopses, a topic needs one more mention to count as repeated.
const BYTES_PER_MENTION: usize = 5000;
/// The mentions that a noun of the corpus needs.
const MIN_NOUN_MENTIONS: u32 = 3;

/// Returns the topics of each of `documents`. `lexemes` is indexed by form id.
pub(super) fn select_topics(
    documents: &[Document],
    lexicon: &Lexicon,
    lexemes: &[WordStatistics],
) -> Vec<Topics> {
    let analyse_document = |(document, usages): (&Document, &Vec<FormUsage>)| {
        let premise = select_premise(document.synopses).unwrap_or_default();
        let premise_topics = find_topics_in_prose(&premise);
        let mentions = Mentions::collect(document, &premise_topics);
        let mut topics = mentions.select_topics();
        topics.extend(NounSelector { lexicon, lexemes }.select_nouns(document, usages, &premise));
        topics.truncate(MAX_TOPICS);

        let terms = collect_terms(document, &premise, premise_topics, &topics);
        Topics { item_id: document.item_id, topics, terms: Some(terms) }
    };
    documents.par_iter().zip(&lexicon.document_usages).map(analyse_document).collect()
}

/// Where a document names one built-in topic.
#[derive(Default)]
struct Evidence {
    is_in_premise: bool,
    is_in_opening: bool,
    is_in_title: bool,
    is_keyword: bool,
    /// The mentions in all synopses.
    mention_count: usize,
}

/// The built-in topics that one document names.
#[derive(Default)]
struct Mentions {
    evidence_by_phrase: BTreeMap<&'static str, (TopicKind, Evidence)>,
    /// The total bytes of the synopses.
    text_length: usize,
    /// Whether the premise summarises the story. That of a long plot is only its first scene.
    is_premise_summary: bool,
}

impl Mentions {
    fn collect(document: &Document, premise_topics: &[&'static Topic]) -> Self {
        let text_length = document.synopses.iter().map(|synopsis| synopsis.text.len()).sum();
        let has_summary = document.synopses.iter().any(|row| row.kind == SynopsisLength::Short);
        let is_premise_summary = has_summary || text_length <= MAX_CONCISE_LENGTH;
        let mut mentions = Self { text_length, is_premise_summary, ..Self::default() };

        // Deduplication may have removed the start of any full synopsis but the longest.
        let max_length = document.synopses.iter().map(|synopsis| synopsis.text.len()).max();
        for synopsis in document.synopses {
            let has_opening =
                synopsis.kind == SynopsisLength::Short || Some(synopsis.text.len()) == max_length;
            for passage in list_passages(synopsis) {
                mentions.record(find_topics_in_prose(passage.text), |evidence| {
                    evidence.mention_count += 1;
                    evidence.is_in_opening |= has_opening && passage.is_opening;
                });
            }
        }
        mentions.record(premise_topics.iter().copied(), |evidence| evidence.is_in_premise = true);
        let title_topics = find_topics_in_label(strip_series_suffix(document.title));
        mentions.record(title_topics, |evidence| evidence.is_in_title = true);
        for keyword in &document.keywords {
            let topics = find_topics_in_label(keyword).into_iter();
            mentions.record(topics.flat_map(Topic::iter_with_broader), |evidence| {
                evidence.is_keyword = true;
            });
        }
        mentions
    }

    fn record(
        &mut self,
        topics: impl IntoIterator<Item = &'static Topic>,
        update: impl Fn(&mut Evidence),
    ) {
        for topic in topics {
            let entry = self.evidence_by_phrase.entry(&topic.phrase);
            update(&mut entry.or_insert((topic.kind, Evidence::default())).1);
        }
    }

    /// Returns the number of independent indications that the document is about the topic.
    fn compute_support(&self, kind: TopicKind, evidence: &Evidence) -> usize {
        let is_theme = kind == TopicKind::Theme;
        if self.text_length == 0 {
            return 2 * usize::from(is_theme && evidence.is_keyword);
        }
        let position_support = if evidence.is_in_premise {
            // A subject that long synopses name only once is incidental.
            let is_incidental = self.text_length > BYTES_PER_MENTION && evidence.mention_count < 2;
            1 + usize::from(self.is_premise_summary && !is_incidental)
        } else if !evidence.is_in_opening {
            return 0;
        } else if kind == TopicKind::Event && self.is_premise_summary && !evidence.is_keyword {
            // The summary withholds it, so it may be a twist.
            return 0;
        } else {
            usize::from(self.text_length <= MAX_CONCISE_LENGTH)
        };

        let extra_mentions = self.text_length / BYTES_PER_MENTION;
        position_support
            + usize::from(evidence.mention_count >= 2 + extra_mentions)
            + usize::from(evidence.mention_count >= 3 + 2 * extra_mentions)
            + usize::from(evidence.is_in_title)
            + usize::from(evidence.is_keyword) * (1 + usize::from(is_theme))
    }

    /// Returns the topics with enough support, in descending order of support.
    fn select_topics(&self) -> Vec<CompactString> {
        let mut candidates = Vec::new();
        for (&phrase, &(kind, ref evidence)) in &self.evidence_by_phrase {
            let min_support = if kind == TopicKind::Common { 3 } else { 2 };
            let margin = self.compute_support(kind, evidence) as i32 - min_support;
            let is_weak_theme =
                margin == -1 && kind == TopicKind::Theme && self.text_length <= MAX_CONCISE_LENGTH;
            if margin >= 0 || is_weak_theme {
                candidates.push((margin, evidence.mention_count, phrase));
            }
        }
        candidates.sort_by_key(|&(margin, mention_count, _)| Reverse((margin, mention_count)));

        let supported_count = candidates.partition_point(|&(margin, ..)| margin >= 0);
        candidates.truncate(supported_count.max(MIN_TOPICS));
        candidates.into_iter().map(|(.., phrase)| phrase.into()).collect()
    }
}

/// Selects topics from the nouns of the corpus, for subjects that are not built in.
struct NounSelector<'a> {
    lexicon: &'a Lexicon,
    /// Indexed by form id.
    lexemes: &'a [WordStatistics],
}

impl NounSelector<'_> {
    /// Returns the nouns of `premise` that recur, and that the title or a keyword has as the head of
    /// a phrase, in descending order of tf-idf.
    fn select_nouns(
        &self,
        document: &Document,
        usages: &[FormUsage],
        premise: &str,
    ) -> Vec<CompactString> {
        let mut head_nouns = Vec::new();
        let keywords = document.keywords.iter().copied().filter(|keyword| !keyword.contains(' '));
        for label in keywords.chain([strip_series_suffix(document.title)]).map(fold_text) {
            let words: Vec<&str> = label.split(' ').collect();
            let heads = words.split(|word| is_stop_word(word)).filter_map(<[_]>::last);
            head_nouns.extend(heads.filter_map(|word| self.find_noun(word)));
        }

        let mut candidates = Vec::new();
        for (phrase, idf) in head_nouns {
            let is_noun = |word| self.find_noun(word).is_some_and(|(other, _)| other == phrase);
            let mentions = usages.iter().filter(|usage| {
                self.lexemes[usage.form_id as usize].topic.as_ref() == Some(phrase)
            });
            let mention_count: u32 = mentions.map(|usage| usage.common_count).sum();
            if mention_count >= MIN_NOUN_MENTIONS
                && fold_text(premise).split(' ').any(is_noun)
                && find_topics_in_label(phrase).is_empty()
            {
                candidates.push((mention_count as f32 * idf, phrase));
            }
        }
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        candidates.dedup_by_key(|(_, phrase)| *phrase);
        candidates.into_iter().map(|(_, phrase)| phrase.clone()).collect()
    }

    /// Returns the phrase and idf of `word`, if it can be a topic.
    fn find_noun(&self, word: &str) -> Option<(&CompactString, f32)> {
        let lexeme = &self.lexemes[*self.lexicon.form_ids.get(word)? as usize];
        let phrase = lexeme.topic.as_ref()?;
        // A noun that usually follows `the` refers to its context: `the planet`, `the birthday`.
        (!lexeme.is_prop && !phrase.starts_with("the ")).then_some((phrase, lexeme.topic_idf))
    }
}

/// Returns the value of [`Topics::terms`].
fn collect_terms(
    document: &Document,
    premise: &str,
    premise_topics: Vec<&'static Topic>,
    topics: &[CompactString],
) -> Vec<CompactString> {
    let mut terms = extract_terms(premise);
    let mut named_topics = premise_topics;
    for label in document.keywords.iter().chain(&document.categories).chain([&document.title]) {
        terms.extend(extract_terms(label));
        named_topics.extend(find_topics_in_label(label));
    }
    for topic in topics {
        terms.extend(extract_terms(topic));
        named_topics.extend(Topic::from_phrase(topic));
    }
    for topic in named_topics.into_iter().flat_map(Topic::iter_with_broader) {
        terms.extend(extract_terms(&topic.phrase));
    }
    terms.sort_unstable_by(|a, b| a.as_bytes().iter().cmp(b.as_bytes()));
    terms.dedup();
    terms.shrink_to_fit();
    terms
}
