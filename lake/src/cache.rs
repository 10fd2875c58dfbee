//! A JSON cache under `cache/`, for values that can be recomputed.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Lake, Result};

impl Lake {
    /// Reads the value that [`Self::write_cache`] stored under `key`. An entry that is missing or
    /// does not deserialize as `T` is a cache miss.
    pub fn read_cache<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let json = self.store.get(&format_cache_path(key))?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Stores `value` under `key`, replacing any previous value.
    pub fn write_cache(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.store.put_json(&format_cache_path(key), value)
    }
}

pub(crate) fn format_cache_path(key: &str) -> String {
    format!("cache/{key}.json")
}
