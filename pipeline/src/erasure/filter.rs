//! The filter that keeps erased users out of the rows that ingest writes.

use std::collections::{HashMap, HashSet};

use guru_ingest::redact_values;
use guru_lake::{ErasedKeys, Lake, Result};
use guru_schema::{
    UserId,
    tables::{Key, KeyKind, Reject},
};

/// Recognises erased users by the salted hashes of their keys.
#[derive(Debug)]
pub struct UserFilter {
    erased_keys: ErasedKeys,
}

impl UserFilter {
    /// Loads the users that have been erased from `lake`.
    pub fn load(lake: &Lake) -> Result<Self> {
        Ok(Self { erased_keys: lake.read_erased_keys()? })
    }

    /// Whether no user has been erased.
    pub fn is_empty(&self) -> bool {
        self.erased_keys.is_empty()
    }

    /// Removes the rows of erased users, and preserves the order of the others. `keys` must have
    /// the text key of every user in `rows` who has one.
    pub fn remove_rows<R>(
        &self,
        rows: &mut Vec<R>,
        keys: &[Key],
        get_user_id: impl Fn(&R) -> UserId,
    ) {
        if self.erased_keys.is_empty() {
            return;
        }
        let is_erased = self.build_id_predicate(keys);
        let runs = rows.chunk_by(|left, right| get_user_id(left) == get_user_id(right));
        let mut erased_ids: HashSet<UserId> = runs.map(|run| get_user_id(&run[0])).collect();
        erased_ids.retain(|user_id| is_erased(user_id.0));
        if !erased_ids.is_empty() {
            rows.retain(|row| !erased_ids.contains(&get_user_id(row)));
        }
    }

    /// Removes the text keys of erased users.
    pub fn remove_keys(&self, keys: &mut Vec<Key>) {
        if !self.erased_keys.is_empty() {
            keys.retain(|row| row.kind != KeyKind::User || !self.erased_keys.contains(&row.key));
        }
    }

    /// Redacts the cells that `rejects` quote, if any user is erased. A rejected line may hold a
    /// key in any part of any cell, where a hash cannot find it.
    pub fn redact_rejects(&self, rejects: &mut [Reject]) {
        if !self.erased_keys.is_empty() {
            for reject in rejects {
                reject.reason = redact_values(&reject.reason);
            }
        }
    }

    /// Returns a function that tests a user's id. The key of a user who is not in `keys` is the id.
    pub(super) fn build_id_predicate(&self, keys: &[Key]) -> impl Fn(i32) -> bool + Sync {
        let user_keys = keys.iter().filter(|row| row.kind == KeyKind::User);
        let text_keys: HashMap<i32, &str> = user_keys.map(|row| (row.id, &*row.key)).collect();
        move |id| match text_keys.get(&id) {
            Some(key) => self.erased_keys.contains(key),
            None => self.erased_keys.contains(&id.to_string()),
        }
    }
}
