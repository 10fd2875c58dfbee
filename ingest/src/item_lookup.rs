//! Resolving a cell that refers to an item, by id or by text key.

use foldhash::HashMap;
use guru_schema::{
    ItemId, ItemIndex,
    tables::{Key, KeyKind},
    text::normalize_nfc,
};

use crate::{
    error::quote_value,
    key_column::KeyColumn,
    key_interner::hash_key,
    keys::{MIN_HASHED_ID, RawKey},
    tabular::{Row, is_null_marker},
    values::{parse_digits, parse_grouped, parse_integer, strip_text_escape},
};

/// Maps the text keys of items to their ids.
#[derive(Debug)]
pub(crate) struct TextKeyIndex<'a> {
    ids: HashMap<&'a str, i32>,
    /// Whether a key such as `77.0` shows that the catalogue distinguishes spellings of a number.
    has_formatted_numbers: bool,
}

impl<'a> TextKeyIndex<'a> {
    pub(crate) fn new(keys: &'a [Key]) -> Self {
        let keys = keys.iter().filter(|key| key.kind == KeyKind::Item);
        let ids: HashMap<&str, i32> = keys.map(|key| (&*key.key, key.id)).collect();
        let is_formatted_number =
            |key: &&str| parse_digits(key).is_none() && parse_integer(key).is_some();
        Self { has_formatted_numbers: ids.keys().any(is_formatted_number), ids }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    #[inline]
    fn get_id(&self, key: &str) -> Option<i32> {
        self.ids.get(&*normalize_nfc(key)).copied()
    }

    /// Reads a reference to an item. The result is [`RawKey::Text`] only for an unknown text key.
    /// A key that equals the cell exactly takes precedence over a normalized match.
    #[inline]
    pub(crate) fn resolve_key<'r>(
        &self,
        column: &KeyColumn,
        row: &'r Row,
    ) -> Result<RawKey<'r>, String> {
        let text = column.get_text(row);
        if let Some(RawKey::Id(id)) = RawKey::from_digits(text) {
            return Ok(RawKey::Id(id));
        }
        let id = self
            .get_id(strip_text_escape(text))
            .or_else(|| self.get_id(strip_formula_escape(text)?));
        if let Some(id) = id {
            return Ok(RawKey::Id(id));
        }
        let key = if self.has_formatted_numbers && column.is_string(row) {
            RawKey::parse_verbatim(column.name(), text)?
        } else {
            column.read_normalized(row)?
        };
        let RawKey::Text(spelling) = key else { return Ok(key) };
        // Where all keys are numbers, `007` and `14.788` are numbers too.
        let id = if self.is_empty() {
            let number = parse_integer(spelling).or_else(|| Some(parse_grouped(spelling)?.0));
            number.and_then(|number| number.try_into().ok())
        } else {
            self.get_id(spelling)
        };
        Ok(id.map_or(key, RawKey::Id))
    }
}

/// Converts `'=1+1`, which CSV output writes to prevent formula evaluation, to `=1+1`.
fn strip_formula_escape(text: &str) -> Option<&str> {
    text.strip_prefix('\'').filter(|rest| rest.trim_start().starts_with(['=', '+', '-', '@']))
}

/// The catalogue's items, indexed by id and by text key.
#[derive(Debug)]
pub(crate) struct ItemLookup<'a> {
    ids: ItemIndex,
    text_keys: TextKeyIndex<'a>,
    /// Whether some item's key is its id.
    has_numeric_keys: bool,
}

impl<'a> ItemLookup<'a> {
    pub(crate) fn new(ids: impl Iterator<Item = ItemId>, keys: &'a [Key]) -> Self {
        let ids: ItemIndex = ids.collect();
        let has_numeric_keys = ids.ids().iter().any(|id| id.0 < MIN_HASHED_ID);
        Self { ids, text_keys: TextKeyIndex::new(keys), has_numeric_keys }
    }

    /// The properties of the catalogue's keys that affect how a cell is read.
    pub(crate) fn get_key_conventions(&self) -> [bool; 3] {
        [self.has_numeric_keys, self.text_keys.is_empty(), self.text_keys.has_formatted_numbers]
    }

    /// Like [`Self::find_item`], but returns the negative id `!hash` for an unknown key that an item
    /// could have had. The hash of a numeric key is its value. Any other unknown key is an error.
    #[inline]
    pub(crate) fn find_or_hash_item(
        &self,
        column: &KeyColumn,
        row: &Row,
    ) -> Result<ItemId, String> {
        let text = column.get_text(row);
        let hash = match self.text_keys.resolve_key(column, row)? {
            RawKey::Id(id) if self.contains(ItemId(id)) => return Ok(ItemId(id)),
            RawKey::Id(id) if self.has_numeric_keys => Some(id),
            RawKey::Text(key) if !self.text_keys.is_empty() => Some(hash_key(&normalize_nfc(key))),
            _ => None,
        };
        match hash {
            Some(hash) if !is_null_marker(text) && self.find_padded_key(text).is_none() => {
                Ok(ItemId(!hash))
            }
            _ => Err(self.describe_unknown_key(text)),
        }
    }

    /// Returns the item that `row` refers to in `column`, or `None` if it is not in the catalogue.
    #[inline]
    pub(crate) fn find_item(
        &self,
        column: &KeyColumn,
        row: &Row,
    ) -> Result<Option<ItemId>, String> {
        match self.text_keys.resolve_key(column, row)? {
            RawKey::Id(id) if self.contains(ItemId(id)) => Ok(Some(ItemId(id))),
            _ => Ok(None),
        }
    }

    #[inline]
    pub(crate) fn contains(&self, item_id: ItemId) -> bool {
        self.ids.contains(item_id)
    }

    /// Returns the rejection reason for a key `text` that is not in the catalogue.
    #[cold]
    pub(crate) fn describe_unknown_key(&self, text: &str) -> String {
        let quoted_text = quote_value(text);
        match self.find_padded_key(text) {
            Some(key) => format!(
                "item {quoted_text} is not in the catalogue, but {} is; a spreadsheet may have \
                 dropped its zeros, so export the column as text",
                quote_value(&key)
            ),
            None => format!("item {quoted_text} is not in the catalogue"),
        }
    }

    /// Returns the catalogue's key that is `text` with leading zeros or with `.0`.
    fn find_padded_key(&self, text: &str) -> Option<String> {
        if self.text_keys.is_empty() || !text.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let is_in_catalogue =
            |key: &String| self.text_keys.get_id(key).is_some_and(|id| self.contains(ItemId(id)));
        let padded_keys = (1..=4).map(|zero_count| "0".repeat(zero_count) + text);
        padded_keys.chain([format!("{text}.0")]).find(is_in_catalogue)
    }
}
