//! The paper's choice of picks: a random member of each useful family in turn.

use super::{Dialogue, Family, MAX_PICKS};

impl Dialogue {
    /// Returns up to [`MAX_PICKS`] prospect indices, round-robin over the useful families and then
    /// over all families, each in descending order of utility.
    pub(super) fn sample_round_robin(&self, rng: &mut fastrand::Rng) -> Vec<usize> {
        let mut picked_indices = Vec::new();
        for mut families in [self.list_useful_families(), self.families.iter().collect()] {
            families.sort_by(|a, b| b.utility.total_cmp(&a.utility));
            while !families.is_empty() {
                families.retain(|family| try_pick_member(family, &mut picked_indices, rng));
            }
        }
        picked_indices
    }
}

/// Appends a random new member of `family` to `picked_indices`. Returns false if there is none, or
/// if the picks are complete.
fn try_pick_member(
    family: &Family,
    picked_indices: &mut Vec<usize>,
    rng: &mut fastrand::Rng,
) -> bool {
    if picked_indices.len() == MAX_PICKS {
        return false;
    }
    let members = family.members.iter().map(|&member| member as usize);
    let candidates: Vec<usize> = members.filter(|index| !picked_indices.contains(index)).collect();
    let pick = rng.choice(candidates);
    picked_indices.extend(pick);
    pick.is_some()
}
