//! The tables from which the candidates for a title query come.

use guru_lake::{Reader, Result};
use guru_schema::{ItemId, ItemIndex, ItemKeyed, Row, Table, tables::*};
use guru_text::hash_term;
use rayon::prelude::*;

use super::{
    identifiers::Identifier,
    names::{NameKind, list_names},
};
use crate::{ItemKeys, lazy::Lazy, store::read_item_rows};

/// The rows of `title_hashes` and `title_names`.
#[derive(Default)]
pub struct TitleIndexRows {
    /// The rows of `title_hashes`, sorted by key.
    pub hashes: Vec<TitleHash>,
    /// The rows of `title_names`, sorted by key.
    pub names: Vec<TitleName>,
}

impl TitleIndexRows {
    /// Computes the rows of `items`, or of all items if it is `None`.
    pub fn build(tables: &Reader, items: Option<&ItemIndex>) -> Result<Self> {
        let titles = read_item_rows(tables, TITLES, items)?;
        let keys = ItemKeys::read(tables, titles.iter().map(|title| title.item_id))?;
        let external_ids = read_item_rows(tables, EXTERNAL_IDS, items)?;
        let mut isbns = read_item_rows(tables, ISBNS, items)?;
        isbns.retain(|row| row.isbn.is_some());
        isbns.sort_by_key(Isbn::item);

        Ok(Self::from_titles(&titles, &|title| {
            let item = title.item_id;
            Identifier::list_all(
                title,
                keys.get_text_key(item),
                get_item_rows(&external_ids, item).first(),
                get_item_rows(&isbns, item).first(),
            )
        }))
    }

    pub(super) fn from_titles(
        titles: &[Title],
        list_identifiers: &(dyn Fn(&Title) -> Vec<Identifier> + Sync),
    ) -> Self {
        let chunks: Vec<Self> = titles
            .par_iter()
            .fold(Self::default, |mut rows, title| {
                rows.push_item(title, &list_identifiers(title));
                rows
            })
            .collect();
        let mut rows = Self::default();
        for mut chunk in chunks {
            rows.hashes.append(&mut chunk.hashes);
            rows.names.append(&mut chunk.names);
        }
        rows
    }

    fn push_item(&mut self, title: &Title, identifiers: &[Identifier]) {
        let Title { item_id, year, .. } = *title;
        let names = list_names(title);
        let spellings = names.iter().flat_map(|(_, name)| name.list_spellings());
        let mut hashes: Vec<i32> = spellings.map(|spelling| hash_term(&spelling)).collect();
        hashes.extend(identifiers.iter().map(Identifier::compute_hash));
        hashes.sort_unstable();
        hashes.dedup();
        self.hashes.extend(hashes.into_iter().map(|hash| TitleHash { item_id, hash }));

        let whole_names = names.iter().filter(|(kind, _)| *kind != NameKind::Part);
        let mut texts: Vec<&str> = whole_names.map(|(_, name)| &*name.text).collect();
        texts.sort_unstable();
        texts.dedup();
        self.names.extend(texts.into_iter().map(|text| TitleName {
            item_id,
            name: text.into(),
            year,
        }));
    }
}

/// Scans a snapshot's title index. Every call must pass the same `tables`.
#[derive(Default)]
pub(crate) struct NameIndex {
    /// Whether the first query reads the stored tables into memory, for later ones.
    pub is_cached: bool,
    rows: Lazy<TitleIndexRows>,
}

/// A [`NameIndex`] that is ready to scan.
#[derive(Clone, Copy)]
pub(super) enum NameSource<'a> {
    Memory(&'a TitleIndexRows),
    Lake(&'a Reader),
}

impl NameIndex {
    /// Snapshots of lake formats 1 and 2 lack the tables, so those are built from their titles.
    pub(super) fn open_source<'a>(&'a self, tables: &'a Reader) -> Result<NameSource<'a>> {
        let is_stored = tables.has_table(TITLE_HASHES);
        if is_stored && !self.is_cached {
            return Ok(NameSource::Lake(tables));
        }
        let rows = self.rows.get_or_try_init(|| {
            if !is_stored {
                return TitleIndexRows::build(tables, None);
            }
            let hashes = tables.read_unordered(TITLE_HASHES)?;
            Ok(TitleIndexRows { hashes, names: tables.read_unordered(TITLE_NAMES)? })
        })?;
        Ok(NameSource::Memory(rows))
    }
}

impl<'a> NameSource<'a> {
    /// Returns the items that have one of `hashes`, in ascending order. A hash may collide.
    pub fn find_items(self, hashes: &[i32]) -> Result<Vec<ItemId>> {
        let select_item = |row: &TitleHash| hashes.contains(&row.hash).then_some(row.item_id);
        let mut items = self.scan_table(TITLE_HASHES, |rows| &rows.hashes, select_item)?;
        items.sort_unstable();
        items.dedup();
        Ok(items)
    }

    /// Returns the results of `convert` for every name, in unspecified order.
    pub fn scan_names<T: Send>(
        self,
        convert: impl Fn(&TitleName) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        self.scan_table(TITLE_NAMES, |rows| &rows.names, convert)
    }

    fn scan_table<R: Row + 'a, T: Send>(
        self,
        table: Table<R>,
        get_rows: impl Fn(&'a TitleIndexRows) -> &'a Vec<R>,
        convert: impl Fn(&R) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        match self {
            Self::Memory(rows) => Ok(get_rows(rows).par_iter().filter_map(&convert).collect()),
            Self::Lake(tables) => tables.filter_map_rows(table, convert),
        }
    }
}
