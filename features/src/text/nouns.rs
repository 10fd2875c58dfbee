//! Detects the nouns that can be topics, and formats each as a phrase to follow "about".
//!
//! No part-of-speech tagger is used. A noun is a word that often ends a phrase directly after an
//! article, a possessive or a preposition, and rarely follows a word such as `to` or `is`.

use compact_str::{CompactString, format_compact};
use foldhash::HashSet;
use guru_schema::{tables::WordStatistics, wording::select_article};
use guru_text::WordClass::{
    DefiniteArticle, IndefiniteArticle, Possessive, PredicateMarker, Preposition,
};
use rayon::prelude::*;

use super::{
    english::{GENERIC_NOUNS, PROP_NOUNS},
    lexicon::{Lexicon, WordForm},
};

/// `(plural, singular)` suffix pairs in order of priority. The first maps words in `ss` to themselves.
const PLURAL_SUFFIXES: [(&str, &str); 6] =
    [("ss", "ss"), ("ies", "y"), ("s", ""), ("es", ""), ("ves", "f"), ("ves", "fe")];

/// A noun must occur in at least this many documents to be a topic.
const MIN_DOCUMENT_FREQUENCY: u32 = 2;

/// Returns the case counts and topic phrase of each form. A plural shares its singular's topic.
pub(super) fn build_lexemes(lexicon: &Lexicon) -> Vec<WordStatistics> {
    let singular_ids: Vec<u32> = (0..lexicon.forms.len() as u32)
        .into_par_iter()
        .map(|form_id| find_singular_id(lexicon, form_id))
        .collect();
    let phrases = build_topic_phrases(lexicon, &singular_ids);
    let document_frequencies = count_document_frequencies(lexicon, &singular_ids);
    let prop_phrases: HashSet<&CompactString> = PROP_NOUNS
        .split(' ')
        .filter_map(|noun| phrases[*lexicon.form_ids.get(noun)? as usize].as_ref())
        .collect();

    let document_count = lexicon.document_usages.len();
    let mut lexemes = Vec::with_capacity(lexicon.forms.len());
    for (form, &singular_id) in lexicon.forms.iter().zip(&singular_ids) {
        let mut lexeme = WordStatistics {
            word: form.text.clone(),
            lower: form.case_counts.lower as i32,
            capital: form.case_counts.capitalised as i32,
            topic: None,
            topic_idf: 0.0,
            is_prop: false,
        };
        let document_frequency = document_frequencies[singular_id as usize];
        if let Some(phrase) = &phrases[singular_id as usize]
            && document_frequency >= MIN_DOCUMENT_FREQUENCY
        {
            lexeme.topic = Some(phrase.clone());
            lexeme.topic_idf = (document_count as f32 / document_frequency as f32).ln();
            lexeme.is_prop = prop_phrases.contains(phrase);
        }
        lexemes.push(lexeme);
    }
    lexemes
}

/// Returns the id of the singular of `form_id`, or `form_id` itself if the corpus has no singular
/// in lower case.
fn find_singular_id(lexicon: &Lexicon, form_id: u32) -> u32 {
    let text = &lexicon.forms[form_id as usize].text;
    for (plural_suffix, singular_suffix) in PLURAL_SUFFIXES {
        if let Some(stem) = text.strip_suffix(plural_suffix)
            && let Some(&singular_id) =
                lexicon.form_ids.get(&format_compact!("{stem}{singular_suffix}"))
            && lexicon.forms[singular_id as usize].case_counts.lower > 0
        {
            return singular_id;
        }
    }
    form_id
}

/// Returns the topic phrase of each form, or `None` if it is generic or not a noun.
fn build_topic_phrases(lexicon: &Lexicon, singular_ids: &[u32]) -> Vec<Option<CompactString>> {
    let mut plurals = vec![None; singular_ids.len()];
    for (form_id, &singular_id) in singular_ids.iter().enumerate() {
        if form_id != singular_id as usize {
            plurals[singular_id as usize] = Some(&lexicon.forms[form_id]);
        }
    }

    let generic_nouns: HashSet<&str> = GENERIC_NOUNS.split(' ').collect();
    let phrases = lexicon.forms.iter().zip(plurals).map(|(form, plural)| {
        let is_generic = |form: &WordForm| generic_nouns.contains(form.text.as_str());
        if !is_noun(form, plural) || is_generic(form) || plural.is_some_and(is_generic) {
            return None;
        }
        Some(format_topic_phrase(form, plural))
    });
    phrases.collect()
}

/// Counts, by singular form id, the documents that use the singular or a plural as a common word.
fn count_document_frequencies(lexicon: &Lexicon, singular_ids: &[u32]) -> Vec<u32> {
    let mut frequencies = vec![0; singular_ids.len()];
    let mut last_documents = vec![usize::MAX; singular_ids.len()];
    for (document_index, usages) in lexicon.document_usages.iter().enumerate() {
        for usage in usages.iter().filter(|usage| usage.common_count > 0) {
            let singular_id = singular_ids[usage.form_id as usize] as usize;
            frequencies[singular_id] += u32::from(last_documents[singular_id] != document_index);
            last_documents[singular_id] = document_index;
        }
    }
    frequencies
}

/// Counts the phrase-final occurrences of `form` after an article, a possessive or a preposition.
fn count_noun_contexts(form: &WordForm) -> u32 {
    [IndefiniteArticle, DefiniteArticle, Possessive, Preposition]
        .into_iter()
        .map(|class| form.phrase_final_counts[class as usize])
        .sum()
}

/// Returns whether the combined contexts of `form` and its `plural` indicate a noun.
fn is_noun(form: &WordForm, plural: Option<&WordForm>) -> bool {
    let mut total_count = 0;
    let mut noun_count = 0;
    let mut predicate_count = 0;
    let mut phrase_final_count = 0;
    for inflection in std::iter::once(form).chain(plural) {
        total_count += inflection.case_counts.lower;
        noun_count += count_noun_contexts(inflection);
        predicate_count += inflection.context_counts[PredicateMarker as usize];
        phrase_final_count += inflection.phrase_final_counts.iter().sum::<u32>();
    }

    // A word directly after a preposition may be a gerund, as in "after leaving".
    let determiner_count = noun_count - form.phrase_final_counts[Preposition as usize];
    let is_participle = (form.text.ends_with("ing") && determiner_count * 4 < total_count)
        || form.text.ends_with("ed");
    let is_adjective = phrase_final_count * 100 < total_count * 45;
    let is_verb = predicate_count * 2 > noun_count;
    let has_noun_contexts = noun_count >= 2 && noun_count * 7 >= total_count;
    has_noun_contexts && form.text.len() >= 3 && !is_participle && !is_adjective && !is_verb
}

/// Formats a noun in its usual number and with its usual article: "dinosaurs", "revenge", "the army"
/// or "a wedding".
fn format_topic_phrase(form: &WordForm, plural: Option<&WordForm>) -> CompactString {
    if let Some(plural) = plural
        && plural.case_counts.lower * 2 > form.case_counts.lower
        && count_noun_contexts(plural) > 0
    {
        return plural.text.clone();
    }

    let indefinite_count = form.phrase_final_counts[IndefiniteArticle as usize];
    let definite_count = form.phrase_final_counts[DefiniteArticle as usize];
    let no_article_count = form.phrase_final_counts[Preposition as usize];
    let is_mass_noun =
        no_article_count * 2 > indefinite_count && no_article_count * 3 > definite_count;
    let is_plural_only =
        form.text.ends_with('s') && form.context_counts[IndefiniteArticle as usize] == 0;
    if is_mass_noun || is_plural_only {
        form.text.clone()
    } else if definite_count > 10 * indefinite_count {
        format_compact!("the {}", form.text)
    } else {
        format_compact!("{} {}", select_article(&form.text), form.text)
    }
}
