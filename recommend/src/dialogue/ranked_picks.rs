//! The ranked procedure's choice of picks. The ranker and the answers select a shortlist, and the
//! families spread the picks over it.

use std::cmp::Ordering;

use super::{Dialogue, MAX_PICKS, Prospect};
use crate::franchise::is_same_series;

/// Picks come from this many best-fitting prospects. With no answers they are the ranker's first.
const SHORTLIST_LENGTH: usize = 30;
/// The maximum number of picks from one series, unless the shortlist has no other items.
const MAX_PICKS_PER_SERIES: usize = 2;
/// A candidate loses up to this share of its weight at random, so that picks vary between dialogues.
const MAX_RANDOM_PENALTY: f32 = 0.5;
/// The share of its weight that a candidate loses to a pick that is in exactly the same families.
const FAMILY_OVERLAP_PENALTY: f32 = 0.4;

struct Candidate {
    prospect_index: usize,
    weight: f32,
    /// The highest [`compute_family_overlap`] with a pick so far.
    family_overlap: f32,
}

impl Candidate {
    fn compute_priority(&self) -> f32 {
        self.weight * (1.0 - FAMILY_OVERLAP_PENALTY * self.family_overlap)
    }
}

impl Dialogue {
    /// Returns up to `count` prospect indices, in order of preference.
    pub(super) fn sample_shortlist(&self, count: usize, rng: &mut fastrand::Rng) -> Vec<usize> {
        let mut shortlist: Vec<usize> = self.iter_remaining().map(|(index, _)| index).collect();
        shortlist.sort_by(|&a, &b| self.compare_fit(a, b));
        shortlist.truncate(SHORTLIST_LENGTH);

        let mut candidates: Vec<Candidate> = shortlist
            .into_iter()
            .map(|prospect_index| Candidate {
                prospect_index,
                weight: self.compute_posterior(prospect_index)
                    * (1.0 - MAX_RANDOM_PENALTY * rng.f32()),
                family_overlap: 0.0,
            })
            .collect();

        let prospects = &self.prospects.items;
        let mut picked_indices = Vec::new();
        let mut deferred_indices = Vec::new();
        while picked_indices.len() < count {
            candidates.sort_by(|a, b| a.compute_priority().total_cmp(&b.compute_priority()));
            let Some(Candidate { prospect_index, .. }) = candidates.pop() else { break };
            let prospect = &prospects[prospect_index];
            let series_count = picked_indices
                .iter()
                .filter(|&&index: &&usize| share_series(&prospects[index], prospect))
                .count();
            if series_count >= MAX_PICKS_PER_SERIES {
                deferred_indices.push(prospect_index);
                continue;
            }
            picked_indices.push(prospect_index);
            for candidate in &mut candidates {
                let overlap =
                    compute_family_overlap(&prospects[candidate.prospect_index], prospect);
                candidate.family_overlap = candidate.family_overlap.max(overlap);
            }
        }
        deferred_indices.truncate(MAX_PICKS.saturating_sub(picked_indices.len()));
        picked_indices.extend(deferred_indices);
        picked_indices
    }

    /// Orders two prospects as the ranker does, adjusted by how well each fits the answers.
    pub(super) fn compare_fit(&self, prospect_index: usize, other_index: usize) -> Ordering {
        let compute_fit =
            |index: usize| self.prospects.items[index].relevance * self.likelihoods[index];
        compute_fit(other_index).total_cmp(&compute_fit(prospect_index))
    }
}

fn share_series(a: &Prospect, b: &Prospect) -> bool {
    (a.is_in_liked_series && b.is_in_liked_series) || is_same_series(&a.title, &b.title)
}

/// Returns the cosine of two prospects' sets of families, or 0 if either is in none.
fn compute_family_overlap(a: &Prospect, b: &Prospect) -> f32 {
    let shared_count = a
        .family_indices
        .iter()
        .filter(|index| b.family_indices.binary_search(index).is_ok())
        .count();
    let size_product = a.family_indices.len() * b.family_indices.len();
    shared_count as f32 / (size_product.max(1) as f32).sqrt()
}
