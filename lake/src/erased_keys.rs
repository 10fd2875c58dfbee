//! The record of erased keys, which holds a salted hash of each key and never the key itself.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Lake, Result, generate_id, layout::ERASED_KEYS_PATH};

/// The keys that have been erased from a lake. They outlive snapshots, so no rollback restores one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ErasedKeys {
    /// Random, so that hashes cannot be precomputed or matched between lakes.
    salt: String,
    /// `BLAKE3(salt + key)` of each key, in hexadecimal.
    hashes: BTreeSet<String>,
    /// While an erasure is unfinished, the numbers of the snapshots that it must delete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pending_snapshots: Option<BTreeSet<u64>>,
}

impl ErasedKeys {
    /// Whether no key has been erased.
    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Whether `key` has been erased.
    pub fn contains(&self, key: &str) -> bool {
        self.hashes.contains(self.hash_key(key).to_hex().as_str())
    }

    /// The numbers of the snapshots that an unfinished erasure must delete, if there is one.
    pub fn pending_snapshots(&self) -> Option<&BTreeSet<u64>> {
        self.pending_snapshots.as_ref()
    }

    pub(crate) fn insert(&mut self, key: &str) {
        if self.salt.is_empty() {
            self.salt = generate_id();
        }
        self.hashes.insert(self.hash_key(key).to_string());
    }

    fn hash_key(&self, key: &str) -> blake3::Hash {
        blake3::Hasher::new().update(self.salt.as_bytes()).update(key.as_bytes()).finalize()
    }
}

impl Lake {
    /// Reads the record of erased keys, which is empty until the first erasure.
    pub fn read_erased_keys(&self) -> Result<ErasedKeys> {
        Ok(self.store.get_json(ERASED_KEYS_PATH)?.unwrap_or_default())
    }
}
