//! Compares two snapshots.

mod report;
mod top_lists;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use guru_lake::{Snapshot, TableFiles};
use guru_recommend::ItemKeys;
use guru_schema::{Change, ItemId, Rationale, Row, Table, tables::*};
use rayon::prelude::*;

pub(crate) use self::top_lists::summarise_top_lists;
pub use self::{
    report::{ChangeExample, ChangeKind, DiffReport, ItemDiff, TableDiff},
    top_lists::{RankChange, TopListSummary},
};
use crate::diff_settings;

/// The parameters of [`diff_snapshots`].
#[derive(Clone, Copy, Debug)]
pub struct DiffOptions {
    /// The maximum number of examples for each table and kind of change.
    pub max_examples: usize,
    /// Limits the comparison to this item's rows, edges, families and list.
    pub item: Option<ItemId>,
}

/// Compares the settings and the main tables of two snapshots.
pub fn diff_snapshots(
    old_snapshot: &Snapshot,
    new_snapshot: &Snapshot,
    options: DiffOptions,
) -> Result<DiffReport> {
    let mut titles = HashMap::new();
    let mut key_rows = Vec::new();
    for snapshot in [new_snapshot, old_snapshot] {
        let rows = snapshot.read(TITLES)?;
        key_rows.extend(snapshot.lookup(KEYS, "id", rows.iter().map(|row| row.item_id))?);
        for row in rows {
            titles.entry(row.item_id).or_insert_with(|| guru_recommend::format_title(&row));
        }
    }
    let differ = SnapshotDiffer { snapshots: [old_snapshot, new_snapshot], options, titles };

    let mut tables = differ.diff_tables()?;
    let similar_rows = differ.read_versions(SIMILAR, "item_id")?;
    let similar_rows = similar_rows.each_ref().map(Vec::as_slice);
    let similar_lists = similar_rows
        .map(|rows| group_by_owner(rows.iter().map(|row| (row.item_id, row.similar_id))));
    tables.push(differ.diff_lists(SIMILAR.name().into(), similar_lists));

    let old_manifest = &old_snapshot.manifest;
    let new_manifest = &new_snapshot.manifest;
    Ok(DiffReport {
        old_snapshot: old_manifest.snapshot,
        new_snapshot: new_manifest.snapshot,
        changed_settings: diff_settings(&old_manifest.settings, &new_manifest.settings),
        tables,
        top_tens: summarise_top_lists(similar_rows),
        item: options.item.map(|item_id| ItemDiff {
            item_id,
            title: differ.format_item(item_id),
            top_ten: top_lists::list_rank_changes(similar_rows, |item| differ.format_item(item)),
        }),
        keys: ItemKeys::from_rows(key_rows),
    })
}

/// The members of one item's family or similar-item list, without their weights and order.
#[derive(PartialEq)]
struct ItemList {
    owner_id: ItemId,
    member_ids: BTreeSet<ItemId>,
}

/// The item of a row or list, and the other end if it is an edge.
type Subject = (ItemId, Option<ItemId>);

struct SnapshotDiffer<'a> {
    /// `[old, new]`
    snapshots: [&'a Snapshot; 2],
    options: DiffOptions,
    /// The titles of both snapshots. The new snapshot's take precedence.
    titles: HashMap<ItemId, String>,
}

impl SnapshotDiffer<'_> {
    fn diff_tables(&self) -> Result<Vec<TableDiff>> {
        let mut diffs = vec![
            self.diff_rows(ITEMS, |row| (row.item_id, None), |_| String::new())?,
            self.diff_rows(PROVENANCE, |row| (row.item_id, None), |_| String::new())?,
            self.diff_rows(
                SYNOPSES,
                |row| (row.item_id, None),
                |row| format!(", from {}", row.source),
            )?,
            self.diff_rows(
                RATINGS,
                |row| (row.item_id, None),
                |row| format!(", by user {}", row.user_id),
            )?,
            self.diff_rows(UNAVAILABLE, |row| (row.item_id, None), |_| String::new())?,
        ];

        let table_names: BTreeSet<&str> =
            self.snapshots.iter().flat_map(|snapshot| snapshot.table_names()).collect();
        let rationales = list_rationales(table_names);
        for &rationale in &rationales {
            diffs.push(self.diff_rows(
                edges_table(rationale),
                |edge| (edge.src, Some(edge.dst)),
                |edge| format!(" and {}", self.format_item(edge.dst)),
            )?);
        }

        let mut members = [Vec::new(), Vec::new()];
        if self.has_changed(FAMILY_MEMBERS.name()) {
            members = self.read_versions(FAMILY_MEMBERS, "seed_id")?;
        }
        for rationale in rationales {
            let families = members.each_ref().map(|rows| group_families(rows, rationale));
            diffs.push(self.diff_lists(format!("families_{rationale}"), families));
        }
        Ok(diffs)
    }

    /// `format_suffix` returns the text that follows the item's title in an example.
    fn diff_rows<R: Row + PartialEq>(
        &self,
        table: Table<R>,
        get_subject: impl Fn(&R) -> Subject,
        format_suffix: impl Fn(&R) -> String,
    ) -> Result<TableDiff> {
        let [old_snapshot, new_snapshot] = self.snapshots;
        let mut diff = TableDiff { name: table.name().into(), ..TableDiff::default() };
        for change in new_snapshot.read_changes(old_snapshot, table)? {
            let kind = get_change_kind(&change);
            let row = change.into_row();
            self.add_change(&mut diff, kind, get_subject(&row), &|| format_suffix(&row));
        }
        Ok(diff)
    }

    /// `lists` is `[old_lists, new_lists]`, each sorted by `owner_id`.
    fn diff_lists(&self, name: String, lists: [Vec<ItemList>; 2]) -> TableDiff {
        let mut diff = TableDiff { name, ..TableDiff::default() };
        for change in Change::diff_sorted(lists, |left, right| left.owner_id.cmp(&right.owner_id)) {
            let (Change::Added(list) | Change::Updated(_, list) | Change::Removed(list)) = &change;
            let format_suffix = || format_list_change(&change);
            self.add_change(
                &mut diff,
                get_change_kind(&change),
                (list.owner_id, None),
                &format_suffix,
            );
        }
        diff
    }

    /// Counts a change, and describes it if it is among the first `max_examples` of its kind.
    fn add_change(
        &self,
        diff: &mut TableDiff,
        kind: ChangeKind,
        (item_id, other_id): Subject,
        format_suffix: &dyn Fn() -> String,
    ) {
        if self.options.item.is_some_and(|item| item != item_id && Some(item) != other_id) {
            return;
        }
        let count = match kind {
            ChangeKind::Added => &mut diff.added_count,
            ChangeKind::Changed => &mut diff.changed_count,
            ChangeKind::Removed => &mut diff.removed_count,
        };
        *count += 1;
        if *count <= self.options.max_examples as u64 {
            let description = self.format_item(item_id) + &format_suffix();
            let index = diff.examples.partition_point(|example| example.kind <= kind);
            diff.examples.insert(index, ChangeExample { kind, description, item_id, other_id });
        }
    }

    fn has_changed(&self, table_name: &str) -> bool {
        let [old_fingerprint, new_fingerprint] = self
            .snapshots
            .map(|snapshot| snapshot.table_files(table_name).map(TableFiles::fingerprint));
        old_fingerprint != new_fingerprint
    }

    /// Returns `[old_rows, new_rows]` sorted by key. With an item, only the rows that have it in
    /// `item_column` are read.
    fn read_versions<R: Row>(&self, table: Table<R>, item_column: &str) -> Result<[Vec<R>; 2]> {
        let [old_rows, new_rows] = self.snapshots.map(|snapshot| match self.options.item {
            Some(item) => snapshot.lookup(table, item_column, [item]),
            None => snapshot.read(table),
        });
        let mut versions = [old_rows?, new_rows?];
        versions.iter_mut().for_each(|rows| rows.par_sort_by(R::compare));
        Ok(versions)
    }

    fn format_item(&self, item_id: ItemId) -> String {
        self.titles.get(&item_id).cloned().unwrap_or_else(|| format!("item {item_id}"))
    }
}

fn get_change_kind<T>(change: &Change<T>) -> ChangeKind {
    match change {
        Change::Added(_) => ChangeKind::Added,
        Change::Updated(..) => ChangeKind::Changed,
        Change::Removed(_) => ChangeKind::Removed,
    }
}

fn format_list_change(change: &Change<ItemList>) -> String {
    let Change::Updated(old_list, new_list) = change else { return String::new() };
    let added_count = new_list.member_ids.difference(&old_list.member_ids).count();
    let removed_count = old_list.member_ids.difference(&new_list.member_ids).count();
    format!(": gained {added_count}, lost {removed_count}")
}

fn group_families(members: &[Member], rationale: Rationale) -> Vec<ItemList> {
    let members = members.iter().filter(|member| member.rationale == rationale);
    group_by_owner(members.map(|member| (member.seed_id, member.item_id)))
}

/// Groups `(owner_id, member_id)` pairs, which must be sorted by `owner_id`.
fn group_by_owner(pairs: impl Iterator<Item = (ItemId, ItemId)>) -> Vec<ItemList> {
    let mut lists: Vec<ItemList> = Vec::new();
    for (owner_id, member_id) in pairs {
        match lists.last_mut() {
            Some(list) if list.owner_id == owner_id => {
                list.member_ids.insert(member_id);
            }
            _ => lists.push(ItemList { owner_id, member_ids: BTreeSet::from([member_id]) }),
        }
    }
    lists
}
