//! The key of a fetchable resource.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::{EnumString, IntoStaticStr, ParseError};

/// The type of a resource. The variants are in the alphabetical order of their stored names, so
/// that keys sort like their stored strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ResourceKind {
    /// A wiki article, by title.
    Article,
    /// A bulk data file, by file name.
    #[strum(serialize = "bulk")]
    BulkFile,
    /// The members of a wiki category, by title.
    Category,
    /// A Wikidata item, by id.
    Entity,
    /// One version of a local file, by path, size and modification time.
    #[strum(serialize = "file")]
    LocalFile,
    /// An API request that maps an IMDb id to the site's id, by path.
    #[strum(serialize = "find")]
    IdLookup,
    /// A page imported from a local file, by URL.
    #[strum(serialize = "held")]
    ImportedPage,
    /// The Wikidata items that have an IMDb id, by that id.
    #[strum(serialize = "imdb")]
    ImdbIdSearch,
    /// The label of a Wikidata item, by id.
    Label,
    /// A page of a site, by path.
    Page,
    /// The Wikidata items that match a title, by that title.
    #[strum(serialize = "search")]
    TitleSearch,
    /// The Wikidata item of an article, by title.
    Sitelink,
    /// The article that a title in `discover.titles` resolves to, by that title.
    Title,
}

impl ResourceKind {
    /// Whether one resource of this kind is used by many items, and so has no `item_id` in logs.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Label | Self::BulkFile | Self::Category | Self::Title)
    }
}

/// Identifies a resource within a source. It contains no host, so it stays valid when `base_url`
/// changes to a mirror. It is stored as `kind:name`, such as `article:The Matrix`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceKey {
    pub kind: ResourceKind,
    pub name: String,
}

impl ResourceKey {
    pub fn new(kind: ResourceKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }

    /// The value of the `pages.subject` column. All labels of one response share a row.
    pub fn to_page_subject(&self) -> String {
        match self.kind {
            ResourceKind::Label => Self::new(self.kind, "*").to_string(),
            _ => self.to_string(),
        }
    }
}

impl fmt::Display for ResourceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind: &str = self.kind.into();
        write!(f, "{kind}:{}", self.name)
    }
}

impl FromStr for ResourceKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (kind, name) = text.split_once(':').ok_or(ParseError::VariantNotFound)?;
        Ok(Self::new(kind.parse()?, name))
    }
}

impl Serialize for ResourceKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ResourceKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(KeyVisitor)
    }
}

/// Parses a borrowed string, which saves one allocation per key when an index is loaded.
struct KeyVisitor;

impl de::Visitor<'_> for KeyVisitor {
    type Value = ResourceKey;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a resource key of the form `kind:name`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<ResourceKey, E> {
        text.parse().map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_keys_round_trip_and_keep_their_order() {
        let kinds =
            "article bulk category entity file find held imdb label page search sitelink title";
        let mut keys = Vec::new();
        for kind in kinds.split(' ') {
            let json = format!("\"{kind}:Tide: Part 2\"");
            let key: ResourceKey = serde_json::from_str(&json).unwrap();
            assert_eq!(key.name, "Tide: Part 2");
            assert_eq!(serde_json::to_string(&key).unwrap(), json);
            keys.push(key);
        }
        assert!(keys.is_sorted());
    }

    #[test]
    fn rejects_unknown_or_missing_kind() {
        assert!("poster:1".parse::<ResourceKey>().is_err());
        assert!("article".parse::<ResourceKey>().is_err());
    }
}
