//! The kinds of similarity between items.

use std::{
    cmp::Ordering,
    fmt,
    str::FromStr,
    sync::{PoisonError, RwLock},
};

use serde::{Deserialize, Serialize};

use crate::column::impl_string_column;

const MAX_NAME_LENGTH: usize = 32;

/// A kind of similarity between items. Each has its own graph and families.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&'static str")]
pub enum Rationale {
    /// Similarity of the items' synopses.
    Text,
    /// Similarity of the fields in the item schema, such as genres, credits and year.
    Provenance,
    /// Similarity of the ratings that users gave the items.
    Ratings,
    /// Similarity of the vectors in the file that `rationales.NAME.vectors` names.
    Custom(RationaleName),
}

impl Rationale {
    /// The built-in rationales, in the order of the GURU paper. [`list_rationales`] adds the custom
    /// ones of a snapshot.
    ///
    /// [`list_rationales`]: crate::tables::list_rationales
    pub const ALL: [Self; 3] = [Self::Text, Self::Provenance, Self::Ratings];

    /// The name used in tables, stages and settings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Provenance => "provenance",
            Self::Ratings => "ratings",
            Self::Custom(name) => name.as_str(),
        }
    }

    /// Whether the rationale is defined by a user's vectors.
    pub fn is_custom(self) -> bool {
        matches!(self, Self::Custom(_))
    }

    /// Returns the element of `rationales` that is called `name`. Unlike parsing, this never
    /// interns `name`, so it is safe for text from a request.
    pub fn find_by_name(rationales: &[Self], name: &str) -> Result<Self, String> {
        rationales.iter().copied().find(|rationale| rationale.name() == name).ok_or_else(|| {
            let names: Vec<&str> = rationales.iter().map(|rationale| rationale.name()).collect();
            format!("`{name}` is not a rationale; expected one of {}", names.join(", "))
        })
    }
}

impl FromStr for Rationale {
    type Err = String;

    #[inline]
    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "text" => Ok(Self::Text),
            "provenance" => Ok(Self::Provenance),
            "ratings" => Ok(Self::Ratings),
            _ => RationaleName::parse(name).map(Self::Custom),
        }
    }
}

impl TryFrom<String> for Rationale {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Rationale> for &'static str {
    fn from(rationale: Rationale) -> Self {
        rationale.name()
    }
}

impl fmt::Display for Rationale {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl_string_column!(Rationale, |rationale| rationale.name());

/// The name of a custom rationale. It is interned, so that millions of family members can each hold
/// one. Names are ordered alphabetically.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RationaleName(u16);

static INTERNED_NAMES: RwLock<Vec<&'static str>> = RwLock::new(Vec::new());

impl RationaleName {
    fn parse(name: &str) -> Result<Self, String> {
        let is_valid_byte = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        let is_valid = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.len() <= MAX_NAME_LENGTH
            && name.bytes().all(is_valid_byte);
        if !is_valid {
            return Err(format!(
                "`{name}` is not a valid rationale name; expected at most {MAX_NAME_LENGTH} \
                 lower-case letters, digits and `_`, starting with a letter"
            ));
        }
        let index = intern_name(name);
        index.try_into().map(Self).map_err(|_| format!("`{name}` is one rationale too many"))
    }

    fn as_str(self) -> &'static str {
        get_interned_name(self.0.into())
    }

    /// Returns the name of this rationale's table with `prefix`.
    pub(crate) fn format_table_name(self, prefix: &str) -> &'static str {
        get_interned_name(intern_name(&format!("{prefix}{}", self.as_str())))
    }
}

/// Returns the index of `name` in [`INTERNED_NAMES`], and appends it if it is new.
fn intern_name(name: &str) -> usize {
    let find_index = |names: &[&str]| names.iter().position(|&other| other == name);
    if let Some(index) = find_index(&INTERNED_NAMES.read().unwrap_or_else(PoisonError::into_inner))
    {
        return index;
    }
    let mut names = INTERNED_NAMES.write().unwrap_or_else(PoisonError::into_inner);
    find_index(&names).unwrap_or_else(|| {
        names.push(name.to_owned().leak());
        names.len() - 1
    })
}

fn get_interned_name(index: usize) -> &'static str {
    INTERNED_NAMES.read().unwrap_or_else(PoisonError::into_inner)[index]
}

impl Ord for RationaleName {
    fn cmp(&self, other: &Self) -> Ordering {
        if self == other { Ordering::Equal } else { self.as_str().cmp(other.as_str()) }
    }
}

impl PartialOrd for RationaleName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for RationaleName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn custom_rationales_sort_by_name_after_built_in_ones() {
        let mut rationales: [Rationale; 4] =
            ["poster", "ratings", "audio", "text"].map(|name| name.parse().unwrap());
        rationales.sort();
        assert_eq!(rationales.map(Rationale::name), ["text", "ratings", "audio", "poster"]);
        assert_eq!(serde_json::to_value(rationales[2]).unwrap(), "audio");
    }

    #[test]
    fn names_that_cannot_be_table_names_are_rejected() {
        for name in ["", "Poster", "2d", "a-b", "../text", &"a".repeat(33)] {
            let error = name.parse::<Rationale>().unwrap_err();
            assert!(error.contains("not a valid rationale name"), "{error}");
        }
    }
}
