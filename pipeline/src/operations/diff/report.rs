//! The result of comparing two snapshots.

use guru_recommend::ItemKeys;
use guru_schema::ItemId;
use serde::Serialize;

use super::{RankChange, TopListSummary};

/// The differences between two snapshots.
#[derive(Debug, Serialize)]
pub struct DiffReport {
    /// The number of the old snapshot.
    #[serde(rename = "from")]
    pub old_snapshot: u64,
    /// The number of the new snapshot.
    #[serde(rename = "to")]
    pub new_snapshot: u64,
    /// One line for each setting that differs.
    #[serde(rename = "settings")]
    pub changed_settings: Vec<String>,
    /// One entry for each compared table, including the unchanged ones.
    #[serde(rename = "differences")]
    pub tables: Vec<TableDiff>,
    /// How much the first entries of the `similar` lists changed.
    pub top_tens: TopListSummary,
    /// The item to which the comparison is limited, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<ItemDiff>,
    /// The keys of the items of both snapshots.
    #[serde(skip)]
    pub keys: ItemKeys,
}

/// The changes in one item's list of similar items.
#[derive(Debug, Serialize)]
pub struct ItemDiff {
    /// The item.
    pub item_id: ItemId,
    /// Its title and year.
    pub title: String,
    /// Its new top ten, and then the items that left it.
    pub top_ten: Vec<RankChange>,
}

/// The changes in one table. Families and similar-item lists are counted by list, not by row.
#[derive(Debug, Default, Serialize)]
pub struct TableDiff {
    /// The table's name, or `families_RATIONALE` for the families of one graph.
    #[serde(rename = "what")]
    pub name: String,
    /// The number of keys that only the new snapshot has.
    #[serde(rename = "added")]
    pub added_count: u64,
    /// The number of keys whose values differ.
    #[serde(rename = "changed")]
    pub changed_count: u64,
    /// The number of keys that only the old snapshot has.
    #[serde(rename = "removed")]
    pub removed_count: u64,
    /// The first changes of each kind, sorted by kind.
    pub examples: Vec<ChangeExample>,
}

/// One change, described with item titles.
#[derive(Debug, Serialize)]
pub struct ChangeExample {
    /// The kind of change.
    #[serde(rename = "change")]
    pub kind: ChangeKind,
    /// The row or list that changed.
    #[serde(rename = "of")]
    pub description: String,
    /// The item that the row or list belongs to.
    pub item_id: ItemId,
    /// The other end of an edge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_id: Option<ItemId>,
}

/// How a key differs between two snapshots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    /// Only the new snapshot has the key.
    Added,
    /// Both have the key, with different values.
    Changed,
    /// Only the old snapshot has the key.
    Removed,
}
