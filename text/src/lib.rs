//! English text analysis that the feature stages and the queries must perform identically:
//! premises, the built-in topics, and terms. This crate performs no I/O and uses no corpus
//! statistics.

mod phrases;
mod premise;
mod sentences;
mod stop_words;
mod terms;
mod topics;

pub use crate::{
    premise::{Passage, extract_premise, is_premise, list_passages, select_premise},
    stop_words::{WORD_CLASS_COUNT, WordClass, is_stop_word, iter_stop_words},
    terms::{extract_terms, hash_term, strip_series_suffix, to_term},
    topics::{
        Topic, TopicKind, find_leading_topic, find_topics_in_label, find_topics_in_prose,
        list_broader_topics,
    },
};
