//! Text analysis: converts synopses to tokens, proper nouns, topics and tf-idf weights.

mod casing;
mod counts;
mod english;
mod form_cache;
mod lexicon;
mod nouns;
#[cfg(test)]
mod tests;
mod tf_idf;
mod tokenizer;
mod topics;

use guru_schema::{
    ItemId,
    tables::{Synopsis, Topics, VocabularyEntry, WordStatistics},
};
use rayon::prelude::*;
use rust_stemmers::{Algorithm, Stemmer};

use self::lexicon::Lexicon;
pub use self::{
    counts::TokenCounts,
    tf_idf::{TermFrequency, compute_text_features},
};

/// The text of one item.
#[derive(Clone, Debug)]
pub struct Document<'a> {
    /// The item's id.
    pub item_id: ItemId,
    /// The item's title.
    pub title: &'a str,
    /// The item's synopses.
    pub synopses: &'a [Synopsis],
    /// The item's keywords.
    pub keywords: Vec<&'a str>,
    /// The item's values of the category field, such as its genres.
    pub categories: Vec<&'a str>,
    /// The names of people associated with the item, which help to detect proper nouns.
    pub person_names: Vec<&'a str>,
}

/// The result of [`analyse_documents`].
#[derive(Debug)]
pub struct Corpus {
    /// The stems of the words that are neither stop words nor proper nouns.
    pub tokens: TokenCounts,
    /// The proper nouns, unstemmed.
    pub names: TokenCounts,
    /// The document frequency and idf of each token.
    pub vocabulary: Vec<VocabularyEntry>,
    /// The topics of each item.
    pub topics: Vec<Topics>,
    /// The capitalisation and topic statistics of each word form.
    pub lexicon: Vec<WordStatistics>,
}

/// Tokenises `documents`, removes stop words, separates proper nouns and stems the other words. Each
/// distinct word is stemmed once.
///
/// Proper nouns and topics are detected from the statistics in `previous_lexemes`, which must be
/// sorted by word. If it is `None`, the statistics are computed from `documents`.
pub fn analyse_documents(
    documents: &[Document],
    previous_lexemes: Option<&[WordStatistics]>,
) -> Corpus {
    let lexicon = Lexicon::from_documents(documents, previous_lexemes.unwrap_or_default());
    let item_ids: Vec<ItemId> = documents.iter().map(|document| document.item_id).collect();
    let stemmer = Stemmer::create(Algorithm::English);
    let stems = lexicon.forms.par_iter().map(|form| stemmer.stem(&form.text).into()).collect();
    let words = lexicon.forms.iter().map(|form| form.text.clone()).collect();

    let ((tokens, names), (topics, lexemes)) = rayon::join(
        || {
            let tokens = TokenCounts::new(&item_ids, &lexicon, stems, |usage| usage.common_count);
            let names = TokenCounts::new(&item_ids, &lexicon, words, |usage| usage.proper_count);
            (tokens, names)
        },
        || {
            let lexemes = match previous_lexemes {
                Some(previous_lexemes) => look_up_lexemes(&lexicon, previous_lexemes),
                None => nouns::build_lexemes(&lexicon),
            };
            (topics::select_topics(documents, &lexicon, &lexemes), lexemes)
        },
    );

    let vocabulary = tokens.build_vocabulary(&lexicon);
    Corpus { tokens, names, vocabulary, topics, lexicon: lexemes }
}

/// Returns the row of `lexemes` for each form of `lexicon`, or a default row if there is none.
fn look_up_lexemes(lexicon: &Lexicon, lexemes: &[WordStatistics]) -> Vec<WordStatistics> {
    lexicon
        .forms
        .iter()
        .map(|form| form.find_lexeme(lexemes).cloned().unwrap_or_default())
        .collect()
}
