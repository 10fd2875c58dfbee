//! Hashes of an extraction's inputs, from which the next one finds what has changed.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashSet, quality::FixedState};
use guru_schema::{
    ItemId, Row,
    tables::{ExtractDigest, Page},
};

use crate::target::CrawlTarget;

/// Returns the row of `extract_digests` for the whole catalogue. It sorts before all others.
pub fn hash_catalogue(fingerprint: &str) -> ExtractDigest {
    ExtractDigest { source: None, item_id: None, record_id: None, digest: hash_value(fingerprint) }
}

/// Returns a row for each item of `targets`, sorted by key. They sort before those of the pages.
pub fn hash_targets(targets: &[CrawlTarget]) -> Vec<ExtractDigest> {
    let mut rows = Vec::with_capacity(targets.len());
    for CrawlTarget { items, titles, years, ids, .. } in targets {
        let digest = hash_value((items, titles, years, ids));
        rows.extend(items.iter().map(|&item_id| ExtractDigest {
            source: None,
            item_id: Some(item_id),
            record_id: None,
            digest,
        }));
    }
    rows.sort_by(Row::compare);
    rows
}

/// Returns the items that share a target with one of `items`, given the rows of [`hash_targets`].
pub fn list_target_items(rows: &[ExtractDigest], items: &HashSet<ItemId>) -> Vec<ItemId> {
    let item_rows = rows.iter().filter(|row| row.item_id.is_some_and(|id| items.contains(&id)));
    let digests: HashSet<i64> = item_rows.map(|row| row.digest).collect();
    rows.iter().filter(|row| digests.contains(&row.digest)).filter_map(|row| row.item_id).collect()
}

/// Returns the rows for `pages`, sorted by key. `pages` are sorted by key.
pub fn hash_pages(pages: &[Page]) -> Vec<ExtractDigest> {
    let mut rows = Vec::with_capacity(pages.len());
    let is_same_item =
        |a: &Page, b: &Page| a.item_id.is_some() && a.item_id == b.item_id && a.source == b.source;
    for group in pages.chunk_by(is_same_item) {
        let Page { source, item_id, record_id, .. } = &group[0];
        let hash_page = |digest, page: &Page| {
            hash_value((digest, &page.subject, &page.record_id, page.fetched_at.0))
        };
        rows.push(ExtractDigest {
            source: Some(source.into()),
            item_id: *item_id,
            record_id: item_id.is_none().then(|| record_id.clone()),
            digest: group.iter().fold(0, hash_page),
        });
    }
    rows.sort_by(Row::compare);
    rows
}

/// The algorithm may differ between releases of foldhash. Digests are compared only within one build.
fn hash_value(value: impl Hash) -> i64 {
    FixedState::default().hash_one(value).cast_signed()
}
