//! One row per item, either all in memory or read from the lake as they are asked for.

use std::sync::{Mutex, OnceLock, PoisonError};

use elsa::sync::FrozenMap;
use guru_lake::{Error, Reader, Result};
use guru_schema::ItemId;

/// A row that [`ItemRows`] can hold.
pub(crate) trait ItemRow: Sized + Send + Sync {
    fn get_item(&self) -> ItemId;

    /// Reads the rows of `items`, or all rows, sorted by item.
    fn read_rows(tables: &Reader, items: Option<&[ItemId]>) -> Result<Vec<Self>>;
}

/// A table with at most one row per item. [`Self::load_items`] reads many rows at once, and an
/// accessor reads what is still missing. If that fails, the accessor finds nothing, and
/// [`Self::take_error`] returns the cause.
pub(crate) struct ItemRows<R> {
    /// `None` if `all_rows` was set from the start.
    tables: Option<Reader>,
    all_rows: OnceLock<Vec<R>>,
    /// The results of lookups before `all_rows` is set.
    rows_by_item: FrozenMap<ItemId, Box<Option<R>>>,
    error: Mutex<Option<Error>>,
}

impl<R: ItemRow> ItemRows<R> {
    pub fn open(tables: &Reader) -> Self {
        Self::new(Some(tables.clone()), OnceLock::new())
    }

    /// `rows` must be sorted by item.
    pub fn from_rows(rows: Vec<R>) -> Self {
        Self::new(None, rows.into())
    }

    fn new(tables: Option<Reader>, all_rows: OnceLock<Vec<R>>) -> Self {
        Self { tables, all_rows, rows_by_item: FrozenMap::new(), error: Mutex::default() }
    }

    /// Returns the lake, unless every row is in memory.
    fn get_source(&self) -> Option<&Reader> {
        self.tables.as_ref().filter(|_| self.all_rows.get().is_none())
    }

    /// Returns every row if all are in memory.
    pub fn get_loaded_rows(&self) -> Option<&[R]> {
        self.all_rows.get().map(Vec::as_slice)
    }

    pub fn load_all(&self) -> Result<&[R]> {
        let rows = self.get_source().map(|tables| R::read_rows(tables, None)).transpose()?;
        Ok(self.all_rows.get_or_init(|| rows.unwrap_or_default()))
    }

    pub fn load_items(&self, items: impl IntoIterator<Item = ItemId>) -> Result<()> {
        let Some(tables) = self.get_source() else { return Ok(()) };
        let missing_items: Vec<ItemId> =
            items.into_iter().filter(|item| self.rows_by_item.get(item).is_none()).collect();
        if missing_items.is_empty() {
            return Ok(());
        }
        for row in R::read_rows(tables, Some(&missing_items))? {
            self.rows_by_item.insert(row.get_item(), Box::new(Some(row)));
        }
        // An insertion never replaces an entry.
        for item in missing_items {
            self.rows_by_item.insert(item, Box::new(None));
        }
        Ok(())
    }

    pub fn get(&self, item: ItemId) -> Option<&R> {
        self.defer_error(self.load_items([item]))?;
        match self.all_rows.get() {
            Some(rows) => Some(&rows[rows.binary_search_by_key(&item, R::get_item).ok()?]),
            None => self.rows_by_item.get(&item)?.as_ref(),
        }
    }

    /// Every row, sorted by item.
    pub fn as_slice(&self) -> &[R] {
        self.defer_error(self.load_all()).unwrap_or_default()
    }

    /// Fails if an accessor could not read the lake since the last call.
    pub fn take_error(&self) -> Result<()> {
        self.error.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    fn defer_error<T>(&self, result: Result<T>) -> Option<T> {
        let store_error = |error| {
            self.error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        };
        result.map_err(store_error).ok()
    }
}
