//! Reading the tables that reasons are checked against.

use guru_lake::{Reader, Result};
use guru_schema::{ItemId, Rationale, tables::*};

use super::cached_table::CachedTable;
use crate::reason::{compute_rating_range, group_ratings_by_item, select_key_tokens};

/// The rows of some items. Each list is sorted by item.
pub(crate) struct Evidence {
    pub ratings: Vec<ItemRatings>,
    pub rating_range: RatingRange,
    pub key_tokens: Vec<KeyTokens>,
    /// For each custom rationale, the edges whose `src` is one of the items.
    pub custom_edges: Vec<(Rationale, Vec<Edge>)>,
}

/// The tables that [`Evidence`] is read from.
pub(super) struct EvidenceTables {
    ratings: CachedTable<ItemRatings>,
    rating_range: RatingRange,
    key_tokens: CachedTable<KeyTokens>,
    custom_edges: Vec<(Rationale, CachedTable<Edge>)>,
}

impl EvidenceTables {
    /// A snapshot of lake format 1 lacks these tables, so they are computed from its other tables.
    pub fn open(reader: &Reader, should_preload: bool) -> Result<Self> {
        let mut tables = Self {
            ratings: CachedTable::new(ITEM_RATINGS, "item_id", |row| row.item_id),
            rating_range: reader.read_single_row(RATING_RANGE)?,
            key_tokens: CachedTable::new(KEY_TOKENS, "item_id", |row| row.item_id),
            custom_edges: Vec::new(),
        };
        for rationale in list_rationales(reader.table_names()).into_iter().filter(|r| r.is_custom())
        {
            let mut edges = CachedTable::new(edges_table(rationale), "src", |edge| edge.src);
            if should_preload {
                edges.preload(reader)?;
            }
            tables.custom_edges.push((rationale, edges));
        }
        if !reader.has_table(ITEM_RATINGS) {
            let ratings = reader.read(RATING_VALUES)?;
            let user_count = ratings.chunk_by(|a, b| a.user_id == b.user_id).count() as u64;
            let range = compute_rating_range(ratings.iter().map(|row| row.rating), user_count);
            tables.rating_range = range.unwrap_or_default();
            tables.ratings.set_rows(group_ratings_by_item(ratings));
            tables.key_tokens.set_rows(select_key_tokens(&reader.read(TEXT_FEATURES)?));
        } else if should_preload {
            tables.ratings.preload(reader)?;
            tables.key_tokens.preload(reader)?;
        }
        Ok(tables)
    }

    pub fn read_evidence(&self, reader: &Reader, items: &[ItemId]) -> Result<Evidence> {
        let mut custom_edges = Vec::new();
        for (rationale, edges) in &self.custom_edges {
            custom_edges.push((*rationale, edges.lookup_rows(reader, items.iter().copied())?));
        }
        Ok(Evidence {
            custom_edges,
            ratings: self.ratings.lookup_rows(reader, items.iter().copied())?,
            rating_range: self.rating_range,
            key_tokens: self.key_tokens.lookup_rows(reader, items.iter().copied())?,
        })
    }
}
