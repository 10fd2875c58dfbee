//! Assigning ids to text keys.
//!
//! A text key's id is its hash, mapped to `MIN_HASHED_ID..`, so that it is the same in every lake.
//! On a collision, a key from the previous snapshot keeps its id and the new key takes the next
//! free one (linear probing).

use std::sync::RwLock;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use guru_schema::{
    tables::{Key, KeyKind},
    text::normalize_nfc,
};

use crate::keys::{MIN_HASHED_ID, RawKey};

/// Interns the text keys of a file that is parsed on several threads.
#[derive(Debug, Default)]
pub(crate) struct KeyInterner {
    /// The provisional id of the n-th interned key is `!n`, which is negative.
    provisional_ids: RwLock<HashMap<Box<str>, i32>>,
}

/// The text keys of one kind that have an id.
pub(crate) struct KeyRegistry {
    kind: KeyKind,
    keys: Vec<Key>,
    ids: HashMap<CompactString, i32>,
    used_ids: HashSet<i32>,
}

impl KeyInterner {
    /// Returns the id of a numeric key, or the provisional id of a text key.
    #[inline]
    pub(crate) fn intern_key(&self, key: RawKey) -> i32 {
        let text = match key {
            RawKey::Id(id) => return id,
            RawKey::Text(text) => normalize_nfc(text),
        };
        if let Some(&id) =
            self.provisional_ids.read().expect("the lock is not poisoned").get(&*text)
        {
            return id;
        }
        let mut provisional_ids = self.provisional_ids.write().expect("the lock is not poisoned");
        let next_id = !(provisional_ids.len() as i32);
        *provisional_ids.entry(text.into()).or_insert(next_id)
    }
}

impl KeyRegistry {
    /// Starts from those of `previous_keys` that are of `kind`, which keep their ids.
    pub(crate) fn new(kind: KeyKind, previous_keys: impl IntoIterator<Item = Key>) -> Self {
        let keys: Vec<Key> = previous_keys.into_iter().filter(|key| key.kind == kind).collect();
        let (ids, used_ids) = rayon::join(
            || keys.iter().map(|key| (key.key.as_str().into(), key.id)).collect(),
            || keys.iter().map(|key| key.id).collect(),
        );
        Self { kind, keys, ids, used_ids }
    }

    #[inline]
    pub(crate) fn get_id(&self, text: &str) -> Option<i32> {
        self.ids.get(text).copied()
    }

    /// Replaces each provisional id that `get_id` returns for one of `rows` with a final id. A key
    /// of `interner` that no such row has is not registered.
    pub(crate) fn register_keys<R>(
        &mut self,
        interner: KeyInterner,
        rows: &mut [R],
        get_id: impl Fn(&mut R) -> Option<&mut i32>,
    ) {
        let mut entries = Vec::from_iter(
            interner.provisional_ids.into_inner().expect("the lock is not poisoned"),
        );
        if entries.is_empty() {
            return;
        }
        let mut final_ids = vec![0; entries.len()];
        let mut is_used = vec![false; entries.len()];
        let mut ids: Vec<&mut i32> =
            rows.iter_mut().filter_map(get_id).filter(|id| **id < 0).collect();
        for id in &ids {
            is_used[!**id as usize] = true;
        }
        entries.retain(|&(_, provisional_id)| is_used[!provisional_id as usize]);
        if self.kind == KeyKind::Item {
            // Queries take a key or an id, so an ISBN must not be another item's id.
            let texts = entries.iter().map(|(text, _)| &**text);
            let texts = texts.chain(self.keys.iter().map(|key| &*key.key));
            self.used_ids.extend(texts.filter_map(|text| text.parse::<i32>().ok()));
        }

        // Sorting makes collision resolution independent of thread timing.
        entries.sort_unstable();
        for (text, provisional_id) in entries {
            final_ids[!provisional_id as usize] = self.register_key(&text);
        }
        for id in &mut ids {
            **id = final_ids[!**id as usize];
        }
    }

    fn register_key(&mut self, text: &str) -> i32 {
        *self.ids.entry(text.into()).or_insert_with(|| {
            let id = allocate_id(text, &mut self.used_ids);
            self.keys.push(Key { kind: self.kind, id, key: text.into() });
            id
        })
    }

    /// The rows for the `keys` table.
    pub(crate) fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub(crate) fn into_keys(self) -> Vec<Key> {
        self.keys
    }
}

/// Adds the first free id at or after the hash of `text` to `used_ids`, and returns it.
pub(crate) fn allocate_id(text: &str, used_ids: &mut HashSet<i32>) -> i32 {
    let mut id = hash_key(text);
    while !used_ids.insert(id) {
        id = id.checked_add(1).unwrap_or(MIN_HASHED_ID);
    }
    id
}

pub(crate) fn hash_key(text: &str) -> i32 {
    let [a, b, c, d, ..] = *blake3::hash(text.as_bytes()).as_bytes();
    i32::from_le_bytes([a, b, c, d]) & i32::MAX | MIN_HASHED_ID
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assign_item_ids(texts: &[&str], previous_keys: &[Key]) -> (Vec<i32>, Vec<Key>) {
        let interner = KeyInterner::default();
        let raw_keys = texts.iter().map(|text| RawKey::parse("key", text).unwrap());
        let mut ids: Vec<i32> = raw_keys.map(|key| interner.intern_key(key)).collect();
        let mut registry = KeyRegistry::new(KeyKind::Item, previous_keys.to_vec());
        registry.register_keys(interner, &mut ids, |id| Some(id));
        (ids, registry.into_keys())
    }

    #[test]
    fn small_integers_are_ids_and_leading_zeros_make_a_text_key() {
        let (ids, keys) =
            assign_item_ids(&["7", "7.0", "0306406152", "=\"0306406152\"", "306406152"], &[]);
        assert_eq!(ids, [7, 7, keys[0].id, keys[0].id, 306_406_152]);
        assert_eq!((keys.len(), &*keys[0].key), (1, "0306406152"));
    }

    #[test]
    fn id_is_never_another_items_numeric_key() {
        let numeric_key = hash_key("tide").to_string();
        assert_eq!(assign_item_ids(&["tide", &numeric_key], &[]).0[0], hash_key("tide") + 1);
    }

    #[test]
    fn new_key_does_not_take_a_previous_keys_id_on_collision() {
        let mut keys_by_hash = HashMap::default();
        let find_collision =
            |text: String| Some((keys_by_hash.insert(hash_key(&text), text.clone())?, text));
        let (a, b) = (0..).map(|index| format!("k{index}")).find_map(find_collision).unwrap();
        for (old_key, new_key) in [(&a, &b), (&b, &a)] {
            let (old_ids, keys) = assign_item_ids(&[old_key], &[]);
            assert_eq!(assign_item_ids(&[new_key, old_key], &keys).0, [old_ids[0] + 1, old_ids[0]]);
            assert_eq!(assign_item_ids(&[new_key], &keys).0, [old_ids[0] + 1]);
        }
    }
}
