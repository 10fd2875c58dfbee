//! English stop words and their parts of speech.

use std::sync::LazyLock;

use foldhash::HashSet;

/// A coarse part of speech, sufficient for detecting nouns from the preceding word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordClass {
    /// `a` or `an`.
    IndefiniteArticle,
    /// `the`.
    DefiniteArticle,
    /// A possessive determiner, such as `his` or `their`.
    Possessive,
    /// A preposition, such as `about` or `with`.
    Preposition,
    /// A word that usually precedes a verb or an adjective, such as `is`, `to` or `she`.
    PredicateMarker,
    /// Any other stop word.
    OtherStopWord,
    /// Not a stop word.
    ContentWord,
}

/// The number of [`WordClass`] variants.
pub const WORD_CLASS_COUNT: usize = WordClass::ContentWord as usize + 1;

/// The space-separated stop words of each class.
const STOP_WORDS: &[(WordClass, &str)] = &[
    (WordClass::IndefiniteArticle, "a an"),
    (WordClass::DefiniteArticle, "the"),
    (WordClass::Possessive, "her his its my our their whose your"),
    (
        WordClass::Preposition,
        "about above across after against along among around at before behind below between by during for from \
         in into of on onto over through toward towards under upon with within without",
    ),
    (
        WordClass::PredicateMarker,
        "also am are be became become becomes been being can cannot could did do does had has have having he is \
         may might must never not shall she should so they to too very was we were who will would you",
    ),
    (
        WordClass::OtherStopWord,
        "again all almost already although always and another any anyone anything as away back because both but \
         doing done down each either else even ever every everyone everything few further get gets got here hers \
         herself him himself how however if instead it itself just many me meanwhile mine more most much myself \
         neither no nor nothing now off once one only or other others ours ourselves out own same several since some \
         someone something soon still such than that theirs them themselves then there these this those though thus \
         two unless until up us what when where whether which while whom why yet yours yourself",
    ),
];

/// Iterates over the stop words and their classes.
pub fn iter_stop_words() -> impl Iterator<Item = (&'static str, WordClass)> {
    STOP_WORDS.iter().flat_map(|&(class, words)| words.split(' ').map(move |word| (word, class)))
}

/// Whether the lower-case `word` is a stop word.
pub fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| iter_stop_words().map(|(word, _)| word).collect());
    WORDS.contains(word)
}
