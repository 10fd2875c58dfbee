//! Compares the first entries of the "more like this" lists, which are those that users see.

use guru_schema::{ItemId, tables::Similar};
use serde::Serialize;

/// The number of entries of each list that are compared.
pub const TOP_LIST_LENGTH: i32 = 10;

/// How much the top tens changed, over the items that have a list in both snapshots. A change of
/// order within a top ten is not counted.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct TopListSummary {
    /// The number of items that have a list in both snapshots.
    pub list_count: u64,
    /// The number of those whose top ten has other members.
    pub changed_list_count: u64,
    /// The number of entries, counting the longer version of each top ten.
    pub entry_count: u64,
    /// The number of those that are not in both versions.
    pub changed_entry_count: u64,
    /// `changed_entry_count / entry_count`, or 0 if there are no entries.
    pub changed_share: f64,
}

/// An item that is in either version of one top ten.
#[derive(Debug, PartialEq, Serialize)]
pub struct RankChange {
    /// The listed item.
    pub item_id: ItemId,
    /// Its title and year.
    pub title: String,
    /// Its rank in the old snapshot, if the stored list has it.
    pub old_rank: Option<i32>,
    /// Its rank in the new snapshot, if the stored list has it.
    pub new_rank: Option<i32>,
}

/// `old_rows` and `new_rows` must be sorted by item and rank.
pub(crate) fn summarise_top_lists([old_rows, new_rows]: [&[Similar]; 2]) -> TopListSummary {
    let mut summary = TopListSummary::default();
    for new_list in new_rows.chunk_by(|a, b| a.item_id == b.item_id) {
        let item_id = new_list[0].item_id;
        let start = old_rows.partition_point(|row| row.item_id < item_id);
        let old_top = list_top_items(&old_rows[start..], item_id);
        if old_top.is_empty() {
            continue;
        }
        let new_top = list_top_items(new_list, item_id);
        let entry_count = old_top.len().max(new_top.len());
        let kept_count = new_top.iter().filter(|item| old_top.contains(item)).count();
        summary.list_count += 1;
        summary.changed_list_count += u64::from(kept_count < entry_count);
        summary.entry_count += entry_count as u64;
        summary.changed_entry_count += (entry_count - kept_count) as u64;
    }
    summary.changed_share = summary.changed_entry_count as f64 / summary.entry_count.max(1) as f64;
    summary
}

/// Returns the top ten of `item_id`, whose list starts at the start of `rows`.
fn list_top_items(rows: &[Similar], item_id: ItemId) -> Vec<ItemId> {
    let top_rows =
        rows.iter().take_while(|row| row.item_id == item_id && row.rank <= TOP_LIST_LENGTH);
    top_rows.map(|row| row.similar_id).collect()
}

/// Lists the new top ten of one item, and then the items that left it. Both lists must be sorted by
/// rank.
pub(super) fn list_rank_changes(
    [old_list, new_list]: [&[Similar]; 2],
    format_title: impl Fn(ItemId) -> String,
) -> Vec<RankChange> {
    let find_rank = |list: &[Similar], item: ItemId| {
        list.iter().find(|row| row.similar_id == item).map(|row| row.rank)
    };
    let mut changes = Vec::<RankChange>::new();
    for row in new_list.iter().chain(old_list).filter(|row| row.rank <= TOP_LIST_LENGTH) {
        let item_id = row.similar_id;
        if changes.iter().all(|change| change.item_id != item_id) {
            changes.push(RankChange {
                item_id,
                title: format_title(item_id),
                old_rank: find_rank(old_list, item_id),
                new_rank: find_rank(new_list, item_id),
            });
        }
    }
    changes
}
