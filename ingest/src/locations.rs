//! The `file` setting of an input.

use std::fmt;

use guru_schema::redact::{redact_message, redact_url};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// One or more paths, globs or URLs. They are displayed and serialized without credentials.
#[derive(Clone, Default, PartialEq)]
pub struct Locations(Vec<String>);

impl Locations {
    /// Iterates over the locations as they were written, including any credentials.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    fn list_redacted(&self) -> Vec<String> {
        self.iter().map(redact_location).collect()
    }
}

/// Returns `location` without credentials. A path is unchanged.
pub fn redact_location(location: &str) -> String {
    if location.contains("://") { redact_message(&redact_url(location)) } else { location.into() }
}

impl From<&str> for Locations {
    fn from(location: &str) -> Self {
        Self(vec![location.into()])
    }
}

impl fmt::Display for Locations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.list_redacted().join(", "))
    }
}

impl fmt::Debug for Locations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list_redacted().fmt(f)
    }
}

impl Serialize for Locations {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.list_redacted()[..] {
            [location] => location.serialize(serializer),
            locations => locations.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Locations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LocationsVisitor)
    }
}

pub(crate) struct LocationsVisitor;

impl<'de> de::Visitor<'de> for LocationsVisitor {
    type Value = Locations;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a path, a glob or a URL, or a list of those")
    }

    fn visit_str<E: de::Error>(self, location: &str) -> Result<Locations, E> {
        check_not_empty(location.into())
    }

    fn visit_seq<S: de::SeqAccess<'de>>(self, sequence: S) -> Result<Locations, S::Error> {
        let locations = Vec::deserialize(de::value::SeqAccessDeserializer::new(sequence))?;
        check_not_empty(Locations(locations))
    }
}

fn check_not_empty<E: de::Error>(locations: Locations) -> Result<Locations, E> {
    if locations.0.is_empty() || locations.iter().any(|location| location.trim().is_empty()) {
        return Err(E::custom("the input is empty; give a path, a glob or a URL"));
    }
    Ok(locations)
}
