//! The forms in which a user may give a title: whole, without its series, or only a part of it.
//!
//! `title_hashes` and `title_names` store results of these functions. A change here must keep every
//! stored spelling, or older snapshots stop matching.

use std::borrow::Cow;

use guru_schema::{
    tables::Title,
    text::{ARTICLES, fold_text},
};
use guru_text::strip_series_suffix;

use super::numbers::unify_numbers;
use crate::normalize::normalize_text;

/// How a name relates to its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    /// The title, with or without a suffix such as `(Dune Chronicles #1)`.
    Title,
    Alias,
    /// The text before or after a colon or dash, leading initials, or a series and its number.
    Part,
}

/// A name or a query, prepared for comparison.
pub(super) struct NormalizedName<'a> {
    pub text: Cow<'a, str>,
    /// The ASCII transliteration, if `text` has non-Latin letters.
    pub romanized: Option<String>,
}

impl<'a> NormalizedName<'a> {
    pub fn new(name: &str) -> Self {
        Self::from_normalized(normalize_text(name).into())
    }

    /// `text` is a result of [`normalize_text`].
    pub fn from_normalized(text: Cow<'a, str>) -> Self {
        let romanized = (!text.is_ascii()).then(|| fold_text(&text));
        Self { text, romanized }
    }

    /// Lists strings of which two names share one if they are equal but for spaces, a leading
    /// article, the spelling of numbers, or the script.
    pub fn list_spellings(&self) -> Vec<String> {
        let bare_text = strip_leading_article(&self.text);
        let texts = [&*self.text, bare_text].into_iter().chain(self.romanized.as_deref());
        let mut spellings: Vec<String> = texts.map(|text| text.replace(' ', "")).collect();
        spellings.push(unify_numbers(bare_text));
        spellings.sort_unstable();
        spellings.dedup();
        spellings
    }
}

/// Lists every name of the item that has `title`.
pub(super) fn list_names(title: &Title) -> Vec<(NameKind, NormalizedName<'static>)> {
    let main_title = strip_series_suffix(&title.title);
    let mut names = vec![(NameKind::Title, NormalizedName::new(&title.title))];
    if main_title != title.title {
        names.push((NameKind::Title, NormalizedName::new(main_title)));
    }
    names.extend(title.aliases.iter().map(|alias| (NameKind::Alias, NormalizedName::new(alias))));

    let mut parts = list_parts(main_title);
    parts.extend(find_leading_initials(main_title));
    // `(Discworld, #4; Death, #1)`
    parts.extend(title.title[main_title.len()..].split(';').filter(|series| series.contains('#')));
    names.extend(parts.into_iter().map(|part| (NameKind::Part, NormalizedName::new(part))));
    names.retain(|(_, name)| !name.text.is_empty());
    names
}

/// Returns the text before and the text after each separator of a subtitle.
fn list_parts(title: &str) -> Vec<&str> {
    let separators = [": ", "：", " - ", " – ", ", or "];
    let matches = separators.into_iter().flat_map(|separator| title.match_indices(separator));
    matches
        .flat_map(|(index, separator)| [&title[..index], &title[index + separator.len()..]])
        .collect()
}

/// Returns `E.T.` for `E.T. the Extra-Terrestrial`.
fn find_leading_initials(title: &str) -> Option<&str> {
    let (word, _) = title.split_once(' ')?;
    let is_initial = |letters: &str| letters.chars().count() == 1;
    (word.matches('.').count() >= 2 && word.split_terminator('.').all(is_initial)).then_some(word)
}

/// Removes a leading article from a normalized `text`, unless it is the first of several initials.
pub(super) fn strip_leading_article(text: &str) -> &str {
    let Some((first_word, remainder)) = text.split_once(' ') else { return text };
    let is_initial = first_word.len() == 1 && remainder.find(' ').unwrap_or(remainder.len()) == 1;
    if first_word.len() <= 4 && !is_initial && ARTICLES.contains(&first_word) {
        remainder
    } else {
        text
    }
}
