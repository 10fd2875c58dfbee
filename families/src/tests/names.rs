//! The names and canonical seeds of families.

use guru_schema::{
    ItemId, Rationale,
    item_schema::ItemSchema,
    tables::{FactValue, Family, Membership},
};

use crate::{FamilyNamer, name_families};

/// Lists the facts of 40 films. Films 0 to 3 are slashers, and 4 to 7 share a director.
fn list_facts() -> Vec<FactValue> {
    let mut facts = Vec::new();
    for id in 0..40 {
        let year = (1981 + id).to_string();
        let values: &[(&str, &str)] = match id {
            0..4 => &[("genres", "Horror"), ("keywords", "sequel"), ("keywords", "slasher")],
            4..8 => &[("genres", "Western"), ("keywords", "sequel"), ("directors", "Ada Roe")],
            _ => &[("genres", "Drama")],
        };
        for &(field, value) in values.iter().chain(&[("year", year.as_str())]) {
            let item_id = ItemId(id);
            facts.push(FactValue {
                item_id,
                field: field.into(),
                position: 0,
                value: value.into(),
            });
        }
    }
    facts
}

#[test]
fn category_of_names_follows_the_noun() {
    let schema = ItemSchema { category: "directors".into(), ..ItemSchema::films() };
    let mut facts = list_facts();
    facts.retain(|fact| fact.field == "directors");
    let namer = FamilyNamer::new((0..40).map(ItemId).collect(), &facts, &[], &schema);
    let name = namer.build_name(&[4, 5, 6].map(ItemId), &mut Default::default());
    assert_eq!(name, "films directed by Ada Roe");
}

#[test]
fn families_are_named_by_what_sets_them_apart_and_equal_sets_share_a_seed() {
    let member_ids_by_seed: [(i32, &[i32]); 4] =
        [(1, &[0, 1, 2, 3]), (2, &[0, 1, 2, 3]), (4, &[4, 5, 6, 7]), (8, &[0, 4, 8, 20, 30])];
    let rationale = Rationale::Text;
    let mut families = Vec::new();
    let mut memberships = Vec::new();
    for (seed, member_ids) in member_ids_by_seed {
        let seed_id = ItemId(seed);
        families.push(Family {
            rationale,
            seed_id,
            size: member_ids.len() as i32,
            density: 1.0,
            mean_weight: 1.0,
            score: 1.0,
            seed_z: None,
            member_z: None,
            name: None,
            canonical_seed_id: None,
        });
        let to_row = |&id: &i32| Membership { rationale, seed_id, item_id: ItemId(id) };
        memberships.extend(member_ids.iter().map(to_row));
    }

    let items = (0..40).map(ItemId).collect();
    let namer = FamilyNamer::new(items, &list_facts(), &[], &ItemSchema::films());
    name_families(&mut families, &memberships, &namer);
    let columns = families
        .iter()
        .map(|family| (family.name.as_deref().unwrap(), family.canonical_seed_id.unwrap().0));
    assert_eq!(
        Vec::from_iter(columns),
        [
            ("1980s slasher horror", 1),
            ("1980s slasher horror", 1),
            ("1980s western directed by Ada Roe", 4),
            ("1980s films", 8)
        ]
    );
}
