//! The title and rating count of each item.

use guru_lake::{Reader, Result};
use guru_schema::{
    ItemId,
    tables::{ITEMS, Popularity, RATING_COUNTS, TITLES, Title},
};

use crate::store::{ItemRow, ItemRows};

/// Formats `title` with its year, if it has one: "Heat (1995)".
pub fn format_title(title: &Title) -> String {
    match title.year {
        Some(year) => format!("{} ({year})", title.title),
        None => title.title.clone(),
    }
}

impl ItemRow for Title {
    fn get_item(&self) -> ItemId {
        self.item_id
    }

    fn read_rows(tables: &Reader, items: Option<&[ItemId]>) -> Result<Vec<Self>> {
        match items {
            Some(items) => tables.lookup(TITLES, "item_id", items.iter().copied()),
            None => tables.read(TITLES),
        }
    }
}

/// The title and rating count of every item. Titles are read as they are needed, unless
/// [`Self::load_all`] was called.
pub struct TitleIndex {
    pub(crate) rows: ItemRows<Title>,
    /// Sorted by item.
    rating_counts: Vec<Popularity>,
    item_count: usize,
}

impl TitleIndex {
    pub(crate) fn open(tables: &Reader) -> Result<Self> {
        Ok(Self {
            rows: ItemRows::open(tables),
            rating_counts: tables.read(RATING_COUNTS)?,
            item_count: tables
                .table_files(ITEMS.name())
                .map_or(0, |table| table.row_count as usize),
        })
    }

    /// `titles` and `rating_counts` must be sorted by item.
    #[cfg(test)]
    pub(crate) fn from_rows(titles: Vec<Title>, rating_counts: Vec<Popularity>) -> Self {
        Self { item_count: titles.len(), rows: ItemRows::from_rows(titles), rating_counts }
    }

    /// Reads the titles of `items` together, which is much faster than one at a time.
    pub fn load_items(&self, items: impl IntoIterator<Item = ItemId>) -> Result<()> {
        self.rows.load_items(items)
    }

    /// Reads every title, and returns them sorted by item id.
    pub fn load_all(&self) -> Result<&[Title]> {
        self.rows.load_all()
    }

    /// Every title, sorted by item id.
    pub fn as_slice(&self) -> &[Title] {
        self.rows.as_slice()
    }

    /// The number of items.
    pub fn item_count(&self) -> usize {
        self.item_count
    }

    /// Returns the title of `item`.
    pub fn get(&self, item: ItemId) -> Option<&Title> {
        self.rows.get(item)
    }

    /// Returns the title of `item` without its year, or an empty string if `item` is unknown.
    pub(crate) fn get_title_text(&self, item: ItemId) -> &str {
        self.get(item).map_or("", |title| &title.title)
    }

    /// Returns the title of `item` with its year, or `#id` if `item` is unknown.
    pub fn format_item(&self, item: ItemId) -> String {
        self.get(item).map_or_else(|| format!("#{item}"), format_title)
    }

    /// The number of ratings of `item`.
    pub fn rating_count(&self, item: ItemId) -> i32 {
        let index = self.rating_counts.binary_search_by_key(&item, |row| row.item_id);
        index.map_or(0, |index| self.rating_counts[index].ratings)
    }

    /// Returns the rating count of each of `items`, which must be in ascending order. For much of
    /// the catalogue this is faster than [`Self::rating_count`].
    pub(crate) fn list_rating_counts(&self, items: impl Iterator<Item = ItemId>) -> Vec<i32> {
        let mut rows = self.rating_counts.iter().peekable();
        let find_count = |item| {
            while rows.next_if(|row| row.item_id < item).is_some() {}
            rows.peek().filter(|row| row.item_id == item).map_or(0, |row| row.ratings)
        };
        items.map(find_count).collect()
    }

    /// Whether `a` and `b` are equal or have the same IMDb id, since a catalogue may list an item
    /// twice.
    pub(crate) fn is_same_item(&self, a: ItemId, b: ItemId) -> bool {
        let get_imdb_id = |item| self.get(item).and_then(|title| title.imdb_id.as_ref());
        a == b || get_imdb_id(a).is_some_and(|imdb_id| Some(imdb_id) == get_imdb_id(b))
    }
}
