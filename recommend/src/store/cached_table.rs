//! Looking up a table's rows by item, in the lake or in a preloaded copy.

use guru_lake::{Reader, Result};
use guru_schema::{ItemId, Row, Table};

/// A table keyed by an item id column.
pub(super) struct CachedTable<R> {
    table: Table<R>,
    key_column: &'static str,
    get_key: fn(&R) -> ItemId,
    /// All rows, sorted by key, once preloaded.
    cached_rows: Option<Vec<R>>,
}

impl<R: Row + Clone> CachedTable<R> {
    /// `get_key` must return a row's value of `key_column`.
    pub fn new(table: Table<R>, key_column: &'static str, get_key: fn(&R) -> ItemId) -> Self {
        Self { table, key_column, get_key, cached_rows: None }
    }

    pub fn preload(&mut self, reader: &Reader) -> Result<()> {
        self.set_rows(reader.read(self.table)?);
        Ok(())
    }

    /// Serves lookups from `rows` instead of the lake.
    pub fn set_rows(&mut self, mut rows: Vec<R>) {
        rows.sort_by_key(self.get_key);
        self.cached_rows = Some(rows);
    }

    /// Returns the rows whose key is in `keys`, sorted by key.
    pub fn lookup_rows(
        &self,
        reader: &Reader,
        keys: impl IntoIterator<Item = ItemId>,
    ) -> Result<Vec<R>> {
        let Some(cached_rows) = &self.cached_rows else {
            let mut rows = reader.lookup(self.table, self.key_column, keys)?;
            rows.sort_by_key(self.get_key);
            return Ok(rows);
        };

        let mut keys: Vec<ItemId> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();

        let mut rows = Vec::new();
        for key in keys {
            let start = cached_rows.partition_point(|row| (self.get_key)(row) < key);
            let matching_rows =
                cached_rows[start..].iter().take_while(|row| (self.get_key)(row) == key);
            rows.extend(matching_rows.cloned());
        }
        Ok(rows)
    }
}
