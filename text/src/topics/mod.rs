//! The built-in topics, and finding them in text. `english.txt` lists them.

use std::sync::LazyLock;

use guru_schema::wording::strip_topic_article;

use crate::phrases::{PhraseMap, Word, split_words};

/// How much evidence a topic needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicKind {
    /// A specific subject, which a synopsis rarely mentions in passing: `time travel`.
    Theme,
    /// A subject that may be a twist or an ending: `suicide`.
    Event,
    /// A subject that synopses often mention in passing: `a hotel`.
    Common,
}

/// A built-in topic.
#[derive(Debug, PartialEq, Eq)]
pub struct Topic {
    /// The text that follows "a film about".
    pub phrase: String,
    /// How much evidence the topic needs.
    pub kind: TopicKind,
    broader_phrase: Option<&'static str>,
    broader_index: Option<usize>,
}

impl Topic {
    /// Iterates over this topic and then the topics that it implies, from narrowest to broadest.
    pub fn iter_with_broader(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |topic| Some(&TOPICS.topics[topic.broader_index?]))
    }

    /// Returns the built-in topic that is displayed as `phrase`.
    pub fn from_phrase(phrase: &str) -> Option<&'static Self> {
        let index = TOPICS.indices_by_phrase.get(phrase)?;
        Some(&TOPICS.topics[*index])
    }
}

/// The meaning of a phrase in text.
#[derive(Clone, Copy)]
struct Synonym {
    /// `None` for an idiom.
    topic_index: Option<usize>,
    requires_capital: bool,
    /// Whether the phrase has other meanings in prose: `love`, `trial`.
    is_label_only: bool,
    is_plural: bool,
}

#[derive(Default)]
struct TopicList {
    topics: Vec<Topic>,
    indices_by_phrase: foldhash::HashMap<String, usize>,
    synonyms: PhraseMap<Synonym>,
}

static TOPICS: LazyLock<TopicList> =
    LazyLock::new(|| TopicList::parse(include_str!("english.txt")));

impl TopicList {
    fn parse(text: &'static str) -> Self {
        let mut list = Self::default();
        let mut kind = None;
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match (line, kind) {
                ("[theme]", _) => kind = Some(TopicKind::Theme),
                ("[event]", _) => kind = Some(TopicKind::Event),
                ("[common]", _) => kind = Some(TopicKind::Common),
                ("[ignored]", _) => kind = None,
                (_, Some(kind)) => list.add_topic(line, kind),
                (_, None) => {
                    line.split(", ").for_each(|idiom| list.add_synonym(idiom, None, false))
                }
            }
        }
        for topic in &mut list.topics {
            topic.broader_index = topic.broader_phrase.map(|phrase| list.indices_by_phrase[phrase]);
        }
        list
    }

    fn add_topic(&mut self, line: &'static str, kind: TopicKind) {
        let (definition, broader_phrase) = match line.split_once(" > ") {
            Some((definition, broader_phrase)) => (definition, Some(broader_phrase)),
            None => (line, None),
        };
        let (pattern, synonyms) = definition.split_once([':', '=']).unwrap_or((definition, ""));
        let phrase = pattern.trim().replace(['(', ')'], "");

        let index = self.topics.len();
        let singular = pattern.split_once('(').map_or(pattern, |(singular, _)| singular).trim();
        self.add_synonym(strip_topic_article(singular), Some(index), definition.contains('='));
        for synonym in synonyms.split(',').map(str::trim).filter(|synonym| !synonym.is_empty()) {
            self.add_synonym(synonym, Some(index), false);
        }
        self.indices_by_phrase.insert(phrase.clone(), index);
        self.topics.push(Topic { phrase, kind, broader_phrase, broader_index: None });
    }

    /// Adds `text` and its regular plurals. A plural never replaces another phrase.
    fn add_synonym(&mut self, text: &str, topic_index: Option<usize>, is_label_only: bool) {
        let requires_capital = text.starts_with(char::is_uppercase);
        let is_plural = text.ends_with('s');
        let entry = self.synonyms.get_entry(text);
        // A phrase that is listed in both cases matches in either.
        let requires_capital = requires_capital && entry.is_none_or(|other| other.requires_capital);
        *entry = Some(Synonym { topic_index, requires_capital, is_label_only, is_plural });

        let other_plural = match text.strip_suffix('y') {
            Some(stem) => Some(format!("{stem}ies")),
            None => text.ends_with(['h', 'o', 's', 'x']).then(|| format!("{text}es")),
        };
        for plural in [Some(format!("{text}s")), other_plural].into_iter().flatten() {
            let synonym = Synonym { topic_index, requires_capital, is_label_only, is_plural: true };
            self.synonyms.get_entry(&plural).get_or_insert(synonym);
        }
    }
}

impl Synonym {
    fn get_topic(self) -> Option<&'static Topic> {
        Some(&TOPICS.topics[self.topic_index?])
    }

    /// In prose, a capitalised word such as `Wolf` or `Angel` is usually a name. A plural at the
    /// start of the text is not.
    fn accepts_case(self, words: &[Word]) -> bool {
        let Word { offset, is_capitalised, .. } = words[0];
        if self.requires_capital {
            return is_capitalised;
        }
        !is_capitalised || words.len() > 1 || offset == 0 && self.is_plural
    }
}

/// Returns the topic of each mention in `text`, which has ordinary capitalisation.
pub fn find_topics_in_prose(text: &str) -> Vec<&'static Topic> {
    let words = split_words(text);
    let matches = TOPICS
        .synonyms
        .find_all(&words)
        .filter(|(words, synonym)| !synonym.is_label_only && synonym.accepts_case(words));
    matches.filter_map(|(_, synonym)| synonym.get_topic()).collect()
}

/// Returns the topic of each mention in a title, keyword or genre, whose case means nothing.
pub fn find_topics_in_label(text: &str) -> Vec<&'static Topic> {
    let words = split_words(text);
    TOPICS.synonyms.find_all(&words).filter_map(|(_, synonym)| synonym.get_topic()).collect()
}

/// Returns the topic that `text` starts with, in any case, and the number of words that name it.
pub fn find_leading_topic(text: &str) -> Option<(&'static Topic, usize)> {
    let (word_count, synonym) = TOPICS.synonyms.find_prefix(&split_words(text))?;
    Some((synonym.get_topic()?, word_count))
}

/// Returns the topics that the topic `phrase` implies: `murder` and `crime` for `a serial killer`.
pub fn list_broader_topics(phrase: &str) -> Vec<&'static str> {
    let topics = Topic::from_phrase(phrase).into_iter().flat_map(Topic::iter_with_broader);
    topics.skip(1).map(|topic| topic.phrase.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use guru_schema::wording::select_article;

    use super::*;

    fn list_phrases(topics: Vec<&'static Topic>) -> Vec<&'static str> {
        topics.into_iter().map(|topic| topic.phrase.as_str()).collect()
    }

    #[test]
    fn prose_names_topics_by_synonyms_but_not_by_names_or_idioms() {
        let text = "Spies meet Mr. Wolf, a hit-man, amid a media circus. He aids the Nazis.";
        assert_eq!(list_phrases(find_topics_in_prose(text)), ["espionage", "a hitman", "Nazis"]);
        assert_eq!(list_phrases(find_topics_in_label("world war ii")), ["World War II"]);
        assert_eq!(find_topics_in_prose("They love their trial run."), [] as [&Topic; 0]);
        assert_eq!(list_phrases(find_topics_in_label("Love")), ["love"]);
        assert_eq!(list_broader_topics("a serial killer"), ["murder", "crime"]);
    }

    #[test]
    fn built_in_topics_are_distinct_acyclic_and_have_correct_articles() {
        assert_eq!(TOPICS.indices_by_phrase.len(), TOPICS.topics.len());
        for topic in &TOPICS.topics {
            assert!(topic.iter_with_broader().take(9).count() < 9, "{topic:?}");
            if let Some((article @ ("a" | "an"), noun)) = topic.phrase.split_once(' ') {
                assert_eq!(article, select_article(noun), "{topic:?}");
            }
        }
    }
}
