//! The `plots` audit that reports pairs of different items with the same synopsis.

use std::collections::{BTreeSet, HashMap};

use guru_schema::{
    ItemId,
    tables::{Audit, AuditKind, AuditStatus, SYNOPSES, SynopsisDigest, Title},
};

use super::create_passed_audit;

const MAX_EXAMPLES: usize = 5;

/// The result is `Flagged` at worst, because a remake can have the same plot as the original.
pub(super) fn audit_duplicate_plots(synopses: &[SynopsisDigest], titles: &[Title]) -> Audit {
    let titles_by_id: HashMap<ItemId, &Title> =
        titles.iter().map(|title| (title.item_id, title)).collect();
    let pairs = find_duplicate_pairs(synopses, &titles_by_id);

    let mut examples = Vec::new();
    for (first_id, second_id) in pairs.iter().take(MAX_EXAMPLES) {
        let first_title = &titles_by_id[first_id].title;
        let second_title = &titles_by_id[second_id].title;
        examples.push(format!("{first_title} (id {first_id}) and {second_title} (id {second_id})"));
    }
    let examples = examples.join("; ");

    let pair_count = pairs.len();
    let detail = match pair_count {
        0 => "no two items share a plot".into(),
        1 => format!("1 pair of items shares a plot: {examples}"),
        _ => format!("{pair_count} pairs of items share a plot, such as {examples}"),
    };
    Audit {
        status: if pairs.is_empty() { AuditStatus::Passed } else { AuditStatus::Flagged },
        ..create_passed_audit(AuditKind::Plots, SYNOPSES.name(), "text", pair_count as f64, detail)
    }
}

/// Pairs each item with the first item that has the same text, unless both have the same IMDb id.
fn find_duplicate_pairs(
    synopses: &[SynopsisDigest],
    titles_by_id: &HashMap<ItemId, &Title>,
) -> BTreeSet<(ItemId, ItemId)> {
    let mut first_item_by_digest = HashMap::<i64, &Title>::new();
    let mut pairs = BTreeSet::new();
    for synopsis in synopses {
        let Some(&item) = titles_by_id.get(&synopsis.item_id) else { continue };
        let first_item = *first_item_by_digest.entry(synopsis.digest).or_insert(item);
        let is_duplicate_listing = item.imdb_id.is_some() && item.imdb_id == first_item.imdb_id;
        if first_item.item_id != item.item_id && !is_duplicate_listing {
            pairs.insert((first_item.item_id, item.item_id));
        }
    }
    pairs
}
