//! Lists the families that contain an item.

use anyhow::Result;
use guru_recommend::Recommender;
use guru_schema::{
    ItemId,
    tables::{FAMILIES, Family},
};
use serde::Serialize;

/// A family with the titles of its seed and members.
#[derive(Serialize)]
pub struct FamilyDetails {
    /// Its row in `families`.
    #[serde(flatten)]
    pub family: Family,
    /// The title of its seed.
    pub seed_title: String,
    /// Its members, by descending `mean_weight`.
    pub members: Vec<MemberDetails>,
}

/// A row of `family_members` with the item's title.
#[derive(Serialize)]
pub struct MemberDetails {
    /// The member.
    pub item_id: ItemId,
    /// Its title and year.
    pub title: String,
    /// The column `mean_weight`.
    pub mean_weight: f32,
    /// The column `z`.
    #[serde(rename = "z")]
    pub z_score: Option<f32>,
}

/// Lists the families that contain `item_id`, grouped by rationale. Within a rationale, the family
/// whose seed is `item_id` comes first, and the others follow by descending score.
pub fn list_families(recommender: &Recommender, item_id: ItemId) -> Result<Vec<FamilyDetails>> {
    let mut members_by_family = recommender.read_families(item_id)?;
    let member_ids = members_by_family.values().flatten().map(|member| member.item_id);
    recommender.titles.load_items(member_ids.clone())?;
    recommender.keys.load_items(member_ids)?;
    let seed_ids = members_by_family.keys().map(|&(_, seed_id)| seed_id);
    let mut families = recommender.snapshot.lookup(FAMILIES, "seed_id", seed_ids)?;
    families.sort_by(|left, right| right.score.total_cmp(&left.score));
    families.sort_by_key(|family| (family.rationale, family.seed_id != item_id));

    let mut details = Vec::new();
    for family in families {
        let Some(mut members) = members_by_family.remove(&(family.rationale, family.seed_id))
        else {
            continue;
        };
        members.sort_by(|left, right| right.mean_weight.total_cmp(&left.mean_weight));
        let members = members.into_iter().map(|member| MemberDetails {
            item_id: member.item_id,
            title: recommender.titles.format_item(member.item_id),
            mean_weight: member.mean_weight,
            z_score: member.z,
        });
        let seed_title = recommender.titles.format_item(family.seed_id);
        details.push(FamilyDetails { family, seed_title, members: members.collect() });
    }
    Ok(details)
}
