//! The keys by which the user's files identify items.

use std::{borrow::Cow, fmt, sync::OnceLock};

use foldhash::HashMap;
use guru_lake::{Reader, Result};
use guru_schema::{
    ItemId,
    tables::{KEYS, Key, KeyKind},
    text::normalize_nfc,
};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::store::{ItemRow, ItemRows};

/// The JSON members that hold an item id, each with the member that holds the item's key.
const KEY_MEMBERS: [(&str, &str); 6] = [
    ("item_id", "key"),
    ("other_id", "other_key"),
    ("similar_id", "similar_key"),
    ("seed_id", "seed_key"),
    ("canonical_seed_id", "canonical_seed_key"),
    ("starter_id", "starter_key"),
];

/// A two-way mapping between item ids and keys. A small integer key is its own id, and any other
/// key has an assigned id and a row in the `keys` table.
pub struct ItemKeys {
    pub(crate) rows: ItemRows<Key>,
    /// Built on the first lookup by key.
    ids_by_key: OnceLock<HashMap<String, ItemId>>,
}

impl Default for ItemKeys {
    fn default() -> Self {
        Self::from_rows(Vec::new())
    }
}

impl fmt::Debug for ItemKeys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ItemKeys").finish_non_exhaustive()
    }
}

impl ItemRow for Key {
    fn get_item(&self) -> ItemId {
        ItemId(self.id)
    }

    fn read_rows(tables: &Reader, items: Option<&[ItemId]>) -> Result<Vec<Self>> {
        let rows = match items {
            Some(items) => tables.lookup(KEYS, "id", items.iter().copied())?,
            None => tables
                .filter_map_rows(KEYS, |row| (row.kind == KeyKind::Item).then(|| row.clone()))?,
        };
        Ok(select_item_keys(rows))
    }
}

/// Keeps the item keys among `rows`, sorted by id. If several have one id, the first is kept.
fn select_item_keys(mut rows: Vec<Key>) -> Vec<Key> {
    rows.retain(|row| row.kind == KeyKind::Item);
    rows.sort_by_key(|row| row.id);
    rows.dedup_by_key(|row| row.id);
    rows
}

impl ItemKeys {
    /// Reads keys from `tables` as they are needed.
    pub(crate) fn open(tables: &Reader) -> Self {
        Self { rows: ItemRows::open(tables), ids_by_key: OnceLock::new() }
    }

    /// Reads the keys of `items`.
    pub fn read(tables: &Reader, items: impl IntoIterator<Item = ItemId>) -> Result<Self> {
        Ok(Self::from_rows(tables.lookup(KEYS, "id", items)?))
    }

    /// Keeps the item keys among `rows`. If several have one id, the first is kept.
    pub fn from_rows(rows: Vec<Key>) -> Self {
        Self { rows: ItemRows::from_rows(select_item_keys(rows)), ids_by_key: OnceLock::new() }
    }

    /// Reads the keys of `items` together, which is much faster than one at a time.
    pub fn load_items(&self, items: impl IntoIterator<Item = ItemId>) -> Result<()> {
        self.rows.load_items(items)
    }

    /// Reads and returns the rows of the keys that have an assigned id.
    pub fn load_all(&self) -> Result<&[Key]> {
        self.rows.load_all()
    }

    /// The rows of the keys that have an assigned id.
    pub fn as_rows(&self) -> &[Key] {
        self.rows.as_slice()
    }

    /// Returns the key of `item` if its id was assigned, and `None` if its id is its key.
    pub fn get_text_key(&self, item: ItemId) -> Option<&str> {
        self.rows.get(item).map(|row| row.key.as_str())
    }

    /// Returns the key of `item`.
    pub fn get_key(&self, item: ItemId) -> Cow<'_, str> {
        self.get_text_key(item).map_or_else(|| item.to_string().into(), Cow::from)
    }

    /// Returns the assigned id of `key`.
    pub fn find_assigned_id(&self, key: &str) -> Option<ItemId> {
        let ids_by_key = self.ids_by_key.get_or_init(|| {
            self.as_rows().iter().map(|row| (row.key.clone(), ItemId(row.id))).collect()
        });
        ids_by_key.get(&*normalize_nfc(key)).copied()
    }

    /// Resolves a key or an id. A key takes precedence, and `007` is not the id 7. The result may
    /// be an id that no item has.
    pub fn resolve_reference(&self, reference: &str) -> Option<ItemId> {
        self.find_assigned_id(reference).or_else(|| parse_id(reference))
    }

    /// Converts `value` to JSON in which each item id, at any depth, is followed by its key:
    /// `item_id` by `key`, `seed_id` by `seed_key`, and so on.
    pub fn annotate(&self, value: &impl Serialize) -> serde_json::Result<Value> {
        // `serde_json::to_value` would widen each `f32`, so that 0.1 prints as 0.10000000149011612.
        let mut json = serde_json::from_slice(&serde_json::to_vec(value)?)?;
        let mut items = Vec::new();
        collect_items(&json, &mut items);
        self.load_items(items).map_err(serde::ser::Error::custom)?;
        self.insert_keys(&mut json);
        Ok(json)
    }

    fn insert_keys(&self, json: &mut Value) {
        match json {
            Value::Array(values) => values.iter_mut().for_each(|value| self.insert_keys(value)),
            Value::Object(members) => {
                members.values_mut().for_each(|value| self.insert_keys(value));
                self.insert_key_members(members);
            }
            _ => {}
        }
    }

    fn insert_key_members(&self, members: &mut Map<String, Value>) {
        for (id_name, key_name) in KEY_MEMBERS {
            let Some(index) = members.keys().position(|name| name == id_name) else { continue };
            let key = parse_json_id(&members[id_name]).map(|item| self.get_key(item));
            members.shift_insert(index + 1, key_name.into(), key.into());
        }
    }
}

/// Appends the item ids at any depth of `json` to `items`.
fn collect_items(json: &Value, items: &mut Vec<ItemId>) {
    match json {
        Value::Array(values) => values.iter().for_each(|value| collect_items(value, items)),
        Value::Object(members) => {
            items.extend(
                KEY_MEMBERS.iter().filter_map(|(name, _)| parse_json_id(members.get(*name)?)),
            );
            members.values().for_each(|value| collect_items(value, items));
        }
        _ => {}
    }
}

fn parse_json_id(json: &Value) -> Option<ItemId> {
    json.as_i64()?.try_into().ok().map(ItemId)
}

/// Parses an id in its canonical spelling, with no plus sign or leading zero.
pub fn parse_id(text: &str) -> Option<ItemId> {
    text.parse().ok().map(ItemId).filter(|id| id.to_string() == text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FIRST_ID: i32 = 1 << 30;

    fn create_keys(keys: &[&str]) -> ItemKeys {
        let create_row =
            |(key, id): (&&str, _)| Key { kind: KeyKind::Item, id, key: (*key).into() };
        let mut rows = vec![Key { kind: KeyKind::User, id: FIRST_ID, key: "ida".into() }];
        rows.extend(keys.iter().zip(FIRST_ID..).map(create_row));
        ItemKeys::from_rows(rows)
    }

    #[test]
    fn key_takes_precedence_over_an_assigned_id() {
        let keys = create_keys(&["été", "1073741824", "007"]);
        assert_eq!(keys.resolve_reference("1073741824"), Some(ItemId(FIRST_ID + 1)));
        assert_eq!(keys.resolve_reference("e\u{301}te\u{301}"), Some(ItemId(FIRST_ID)));
        assert_eq!(keys.resolve_reference("007"), Some(ItemId(FIRST_ID + 2)));
        assert_eq!(keys.resolve_reference("7"), Some(ItemId(7)));
        for unknown_key in ["07", "+7", "ida", ""] {
            assert_eq!(keys.resolve_reference(unknown_key), None, "{unknown_key}");
        }
    }

    #[test]
    fn annotation_follows_each_id_and_preserves_floats() {
        #[derive(Serialize)]
        struct Family {
            seed_id: i32,
            weight: f32,
            members: Value,
        }
        let members = json!([{ "item_id": 7, "z": 1 }, { "item_id": null }]);
        let family = Family { seed_id: FIRST_ID, weight: 0.1, members };
        assert_eq!(
            create_keys(&["a"]).annotate(&family).unwrap().to_string(),
            r#"{"seed_id":1073741824,"seed_key":"a","weight":0.1,"members":[{"item_id":7,"key":"7","z":1},{"item_id":null,"key":null}]}"#
        );
    }
}
