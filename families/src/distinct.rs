//! Completes the rows of families with the columns that depend only on their set of members.

use foldhash::{HashMap, HashMapExt};
use guru_schema::{
    ItemId, Rationale,
    tables::{Family, Membership},
};
use rayon::prelude::*;

use crate::{FamilyNamer, names::DescriptorCounts};

/// The members of one family.
struct MemberList<'a> {
    rationale: Rationale,
    seed_id: ItemId,
    members: &'a [ItemId],
}

/// Sets `name` and `canonical_seed_id` in each of `families`. `memberships` must list each family's
/// members consecutively and in ascending order.
pub fn name_families(families: &mut [Family], memberships: &[Membership], namer: &FamilyNamer) {
    let member_ids: Vec<ItemId> = memberships.par_iter().map(|row| row.item_id).collect();
    let mut remaining_ids = member_ids.as_slice();
    let mut member_lists: Vec<MemberList> = memberships
        .chunk_by(|a, b| (a.seed_id, a.rationale) == (b.seed_id, b.rationale))
        .filter_map(|rows| {
            let Membership { rationale, seed_id, .. } = rows[0];
            Some(MemberList { rationale, seed_id, members: remaining_ids.split_off(..rows.len())? })
        })
        .collect();
    member_lists.par_sort_by_key(|list| (list.rationale, list.seed_id));

    // The first family with each set of members has the lowest seed id.
    let mut canonical_lists = Vec::new();
    let mut indices_by_members = HashMap::with_capacity(member_lists.len());
    let canonical_indices: Vec<usize> = member_lists
        .iter()
        .map(|list| {
            *indices_by_members.entry((list.rationale, list.members)).or_insert_with(|| {
                canonical_lists.push(list);
                canonical_lists.len() - 1
            })
        })
        .collect();
    let names: Vec<String> = canonical_lists
        .par_iter()
        .map_init(DescriptorCounts::default, |counts, list| namer.build_name(list.members, counts))
        .collect();

    families.par_iter_mut().for_each(|family| {
        let key = (family.rationale, family.seed_id);
        let index = member_lists.binary_search_by_key(&key, |list| (list.rationale, list.seed_id));
        let canonical_index = canonical_indices[index.expect("every family has members")];
        family.name = Some(names[canonical_index].clone());
        family.canonical_seed_id = Some(canonical_lists[canonical_index].seed_id);
    });
}
