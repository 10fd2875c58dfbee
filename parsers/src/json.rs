//! Lenient access to the JSON in API responses and embedded in pages.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// The entries of an object in document order, or the elements of an array with empty keys.
///
/// MediaWiki's format version 1 has objects where version 2 has arrays, and PHP serializes an empty
/// object as `[]`.
pub(crate) struct Entries<T>(pub Vec<(String, T)>);

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Entries<T> {
    /// Removes and returns the value of `key`. The order of the other entries may change.
    pub fn remove(&mut self, key: &str) -> Option<T> {
        let index = self.0.iter().position(|(name, _)| name == key)?;
        Some(self.0.swap_remove(index).1)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter().map(|(_, value)| value)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EntriesVisitor<T> {
    type Value = Entries<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Entries(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(element) = sequence.next_element()? {
            entries.push((String::new(), element));
        }
        Ok(Entries(entries))
    }
}

/// Returns the elements of an array, or any other value as a slice of length 1.
pub(crate) fn as_slice(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Returns every value at the dot-separated `path`, flattening arrays at each level.
pub(crate) fn select_values<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let mut values: Vec<&Value> = as_slice(root).iter().collect();
    for key in path.split('.').filter(|key| !key.is_empty()) {
        values = values.into_iter().filter_map(|value| value.get(key)).flat_map(as_slice).collect();
    }
    values
}

/// Returns the strings and numbers at the dot-separated `path`.
pub(crate) fn select_strings(root: &Value, path: &str) -> Vec<String> {
    select_values(root, path).into_iter().filter_map(scalar_to_string).collect()
}

/// Returns the first non-empty string or number at the dot-separated `path`.
pub(crate) fn find_string(root: &Value, path: &str) -> Option<String> {
    select_strings(root, path).into_iter().find(|text| !text.is_empty())
}

/// Converts a string or a number to text. Returns `None` for any other type.
pub(crate) fn scalar_to_string(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
