//! Terms: the normalised words by which short texts are compared.

use std::cell::RefCell;

use compact_str::CompactString;
use foldhash::HashMap;
use guru_schema::text::fold_text;
use rust_stemmers::{Algorithm, Stemmer};

use crate::is_stop_word;

/// `(prefix, term)` pairs for words that the stemmer conflates with an unrelated word: `animation`
/// with `animal`, `university` with `universe`, and `organised` with `organ`.
const STEM_EXCEPTIONS: [(&str, &str); 7] = [
    ("animat", "animation"),
    ("anime", "animation"),
    ("musical", "musical"),
    ("universit", "university"),
    ("organis", "organize"),
    ("organiz", "organize"),
    ("communis", "communism"),
];

/// The number of words at which a thread's cache of terms is cleared.
const MAX_CACHED_WORDS: usize = 50_000;

thread_local! {
    /// The results of [`compute_term`]. A lookup costs a tenth as much as stemming.
    static TERMS_BY_WORD: RefCell<HashMap<CompactString, Option<CompactString>>> = RefCell::default();
}

/// Returns the term of each word of `text`, in order: `a serial killer` gives `serial` and `killer`.
pub fn extract_terms(text: &str) -> Vec<CompactString> {
    fold_text(text).split(' ').filter_map(to_term).collect()
}

/// Returns the stem of `folded_word`, a word of [`fold_text`], or `None` for a stop word or a clitic.
pub fn to_term(folded_word: &str) -> Option<CompactString> {
    TERMS_BY_WORD.with_borrow_mut(|terms_by_word| {
        if let Some(term) = terms_by_word.get(folded_word) {
            return term.clone();
        }
        if terms_by_word.len() >= MAX_CACHED_WORDS {
            terms_by_word.clear();
        }
        let term = compute_term(folded_word);
        terms_by_word.insert(folded_word.into(), term.clone());
        term
    })
}

fn compute_term(folded_word: &str) -> Option<CompactString> {
    if matches!(folded_word, "" | "s" | "t" | "ll" | "re" | "ve") || is_stop_word(folded_word) {
        return None;
    }
    Some(match STEM_EXCEPTIONS.iter().find(|(prefix, _)| folded_word.starts_with(prefix)) {
        Some(&(_, term)) => term.into(),
        None => Stemmer::create(Algorithm::English).stem(folded_word).into(),
    })
}

/// Returns the 32-bit FNV-1a hash of `term`. It is stored in the lake, so it must not change.
pub fn hash_term(term: &str) -> i32 {
    let hash = term
        .bytes()
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x100_0193));
    hash.cast_signed()
}

/// Removes a parenthesised suffix from `title`: `Dune (Dune Chronicles, #1)` becomes `Dune`.
pub fn strip_series_suffix(title: &str) -> &str {
    match title.split_once(" (") {
        Some((name, _)) if title.ends_with(')') => name,
        _ => title,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_stems_without_stop_words() {
        assert_eq!(extract_terms("The killer’s Émigré robots"), ["killer", "emigr", "robot"]);
        assert_eq!(hash_term("foobar"), 0xbf9c_f968_u32.cast_signed());
        assert_ne!(extract_terms("Animation"), extract_terms("animals"));
        assert_ne!(extract_terms("World War I"), extract_terms("world war"));
    }
}
