//! The identifiers by which an item can be looked up: its catalogue key and its external ids.

use guru_schema::{
    tables::{ExternalIds, Isbn, Title},
    text::{normalize_nfc, parse_isbn},
};
use guru_text::hash_term;

/// An identifier in its canonical spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Identifier {
    /// A key that has an assigned id.
    Key(String),
    /// Such a key, as [`normalize_numeric_key`] spells it.
    NumericKey(String),
    /// An IMDb, Wikidata or TMDB id, or an ISBN, after the name of its scheme.
    External(String),
}

impl Identifier {
    /// Lists the identifiers of the item that has `title`.
    pub fn list_all(
        title: &Title,
        key: Option<&str>,
        external_ids: Option<&ExternalIds>,
        isbn: Option<&Isbn>,
    ) -> Vec<Self> {
        let isbn = isbn.and_then(|row| row.isbn).map(|isbn| isbn.to_string());
        let ids = [
            ("imdb", title.imdb_id.as_deref()),
            ("tmdb", external_ids.and_then(|row| row.tmdb_id.as_deref())),
            ("wikidata", external_ids.and_then(|row| row.wikidata_id.as_deref())),
            ("isbn", isbn.as_deref()),
        ];
        let ids =
            ids.into_iter().filter_map(|(scheme, id)| Some(Self::from_external_id(scheme, id?)));
        ids.chain(key.into_iter().flat_map(Self::list_key_spellings)).collect()
    }

    /// Lists the identifiers that `query` may be. An external id may end the URL of its page.
    pub fn parse_all(query: &str) -> Vec<Self> {
        let mut identifiers = Vec::from_iter(Self::list_key_spellings(&normalize_nfc(query)));
        identifiers.extend(
            parse_isbn(query).map(|isbn| Self::from_external_id("isbn", &isbn.to_string())),
        );

        let text = query.to_ascii_lowercase();
        let path = text.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let id =
            if path.contains('.') { path.rsplit('/').next().unwrap_or_default() } else { path };
        let is_numbered = |prefix: &str| {
            let digits = id.strip_prefix(prefix).unwrap_or_default();
            !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
        };
        if is_numbered("tt") {
            identifiers.push(Self::from_external_id("imdb", id));
        } else if is_numbered("q") {
            identifiers.push(Self::from_external_id("wikidata", id));
        } else if is_numbered("tmdb:") {
            identifiers.push(Self::External(id.into()));
        }
        identifiers
    }

    /// Returns the value for `title_hashes`. No title's spelling has a colon.
    pub fn compute_hash(&self) -> i32 {
        match self {
            Self::Key(key) => hash_term(&format!("key:{key}")),
            Self::NumericKey(number) => hash_term(&format!("number:{number}")),
            Self::External(id) => hash_term(id),
        }
    }

    fn from_external_id(scheme: &str, id: &str) -> Self {
        Self::External([scheme, ":", id].concat().to_ascii_lowercase())
    }

    fn list_key_spellings(key: &str) -> impl Iterator<Item = Self> + use<> {
        [Self::Key(key.into())].into_iter().chain(normalize_numeric_key(key).map(Self::NumericKey))
    }
}

/// A number such as an ISBN, without the leading zeros that a spreadsheet drops, the apostrophe
/// that protects them, and separators. `None` for any other key.
pub(super) fn normalize_numeric_key(key: &str) -> Option<String> {
    let key = key.strip_prefix('\'').unwrap_or(key);
    let digits = key.strip_suffix(['x', 'X']).unwrap_or(key);
    let is_numeric = digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-' || byte == b' ');
    is_numeric.then(|| key.replace(['-', ' '], "").trim_start_matches('0').to_ascii_uppercase())
}
