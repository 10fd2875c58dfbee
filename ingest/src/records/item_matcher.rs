//! Matching a record to the catalogue's items, by `item_id` or by an external id.

use foldhash::HashMap;
use guru_schema::{
    ItemId,
    tables::{CatalogueRow, Key},
};

use super::content::{ExternalId, ITEM};
use crate::{item_lookup::ItemLookup, key_column::KeyColumn, tabular::Row};

/// Maps an external id to its items. A catalogue may list one film under several item ids.
type ExternalIdIndex<'a> = HashMap<&'a str, Vec<ItemId>>;

/// The catalogue's items, indexed by every id that a record may use.
pub(super) struct ItemMatcher<'a> {
    items: ItemLookup<'a>,
    items_by_imdb_id: ExternalIdIndex<'a>,
    items_by_tmdb_id: ExternalIdIndex<'a>,
    imdb_ids_by_item: HashMap<ItemId, &'a str>,
}

impl<'a> ItemMatcher<'a> {
    pub(super) fn new(catalogue: &'a [CatalogueRow], keys: &'a [Key]) -> Self {
        let mut items_by_imdb_id = ExternalIdIndex::default();
        let mut items_by_tmdb_id = ExternalIdIndex::default();
        let mut imdb_ids_by_item = HashMap::default();
        for row in catalogue {
            if let Some(imdb_id) = row.imdb_id.as_deref() {
                items_by_imdb_id.entry(imdb_id).or_default().push(row.item_id);
                imdb_ids_by_item.insert(row.item_id, imdb_id);
            }
            if let Some(tmdb_id) = row.tmdb_id.as_deref() {
                items_by_tmdb_id.entry(tmdb_id).or_default().push(row.item_id);
            }
        }
        let items = ItemLookup::new(catalogue.iter().map(|row| row.item_id), keys);
        Self { items, items_by_imdb_id, items_by_tmdb_id, imdb_ids_by_item }
    }

    pub(super) fn has_imdb_ids(&self) -> bool {
        !self.items_by_imdb_id.is_empty()
    }

    /// Whether `row` has a valid key in `item_keys` that is in the catalogue.
    pub(super) fn has_catalogue_key(&self, item_keys: &KeyColumn, row: &Row) -> bool {
        matches!(self.items.find_item(item_keys, row), Ok(Some(_)))
    }

    /// Returns the items that `row` describes. Its key in `item_keys` takes precedence over its
    /// `external_ids`. Fails if it has neither, or if its IMDb id conflicts with the catalogue's.
    pub(super) fn find_items(
        &self,
        item_keys: &KeyColumn,
        row: &Row,
        external_ids: &[ExternalId],
    ) -> Result<Vec<ItemId>, String> {
        let imdb_id = find_external_id(external_ids, "imdb");
        let item_ids = if row.get_value(ITEM).is_some() {
            Vec::from_iter(self.items.find_item(item_keys, row)?)
        } else {
            self.find_by_external_id(imdb_id, find_external_id(external_ids, "tmdb"))?
        };

        // A film's `movieId` can differ between MovieLens datasets.
        if let Some(item_id) = item_ids.first()
            && let Some(actual_id) = imdb_id
            && let Some(&expected_id) = self.imdb_ids_by_item.get(item_id)
            && actual_id != expected_id
        {
            return Err(format!(
                "item {item_id} is {expected_id} in the catalogue, not {actual_id}"
            ));
        }
        Ok(item_ids)
    }

    fn find_by_external_id(
        &self,
        imdb_id: Option<&str>,
        tmdb_id: Option<&str>,
    ) -> Result<Vec<ItemId>, String> {
        if imdb_id.is_none() && tmdb_id.is_none() {
            return Err("there is no item_id, imdb_id or tmdb_id; map one with `columns`".into());
        }
        let item_ids = match imdb_id {
            Some(id) if self.has_imdb_ids() => self.items_by_imdb_id.get(id),
            _ => tmdb_id.and_then(|id| self.items_by_tmdb_id.get(id)),
        };
        Ok(item_ids.cloned().unwrap_or_default())
    }
}

fn find_external_id<'a>(external_ids: &'a [ExternalId], site: &str) -> Option<&'a str> {
    let external_id = external_ids.iter().find(|external_id| external_id.site == site)?;
    Some(&external_id.id)
}
