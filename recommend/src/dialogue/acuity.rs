//! The paper's choice of the next question (GURU, eq. 8).
//!
//! An attribute's acuity measures how well it separates the useful families: it is the mean
//! absolute deviation, over those families, of the share of members that have the attribute.

use std::cmp::Reverse;

use super::{Dialogue, Family, Question, question_selection::MAX_OPTIONS};
use crate::attribute::Facet;

/// Questions stop once at most this many families have at least the mean utility.
const TARGET_FAMILY_COUNT: usize = 3;
/// An acuity up to this value is rounding error, and is treated as 0.
const ACUITY_EPSILON: f32 = 1e-5;

impl Dialogue {
    /// Returns the question about the attribute with the highest emphasised acuity, unless none is
    /// positive or one of the paper's stopping rules applies.
    pub(super) fn select_question_by_acuity(&self) -> Option<Question> {
        if self.is_stalled || self.list_useful_families().len() <= TARGET_FAMILY_COUNT {
            return None;
        }
        let acuities = self.compute_acuities();
        let prospect_counts = self.count_prospects_by_attribute();
        let compute_priority = |index: u32| acuities[index as usize] * self.compute_emphasis(index);
        let mut candidates: Vec<u32> = (0..acuities.len() as u32)
            .filter(|&index| prospect_counts[index as usize] > 0)
            .collect();
        // The bits of non-negative floats sort as their values do.
        candidates.sort_by_cached_key(|&index| Reverse(compute_priority(index).to_bits()));

        // An attribute of a single prospect is too specific, and one that covers all prospects
        // gives no information.
        let best_index = *candidates.iter().find(|&&index| {
            let coverage = self.build_coverage(index);
            acuities[index as usize] > 0.0
                && prospect_counts[index as usize] > 1
                && self.iter_remaining().any(|(_, prospect)| !coverage.includes(prospect))
                && !self.is_repetition(index)
        })?;

        let facet = self.get_attribute(best_index).facet;
        if !facet.is_multi_select(&self.item_schema) {
            return Some(self.build_yes_no_question(best_index));
        }
        candidates.retain(|&index| {
            self.get_attribute(index).facet == facet && !self.is_repetition(index)
        });
        if facet.is_set_valued(&self.item_schema) {
            candidates.truncate(MAX_OPTIONS);
        }
        Some(self.build_multi_select_question(facet, candidates))
    }

    /// Returns the families whose utility is at least the mean.
    pub(super) fn list_useful_families(&self) -> Vec<&Family> {
        let families = &self.families;
        let total_utility: f64 = families.iter().map(|family| f64::from(family.utility)).sum();
        let mean_utility = total_utility / families.len() as f64;
        families.iter().filter(|family| f64::from(family.utility) >= mean_utility - 1e-9).collect()
    }

    /// Returns the acuity multiplier: `starter_emphasis` for the liked items' topics and credits,
    /// and 1 otherwise. It is cubed for the starter's top topic, which is rare but a natural first
    /// question.
    fn compute_emphasis(&self, attribute_index: u32) -> f32 {
        if !self.is_emphasised(attribute_index) {
            return 1.0;
        }
        let is_top_topic = attribute_index == 0 && self.get_attribute(0).facet == Facet::Topic;
        self.settings.starter_emphasis.powi(if is_top_topic { 3 } else { 1 })
    }

    fn compute_acuities(&self) -> Vec<f32> {
        let families = self.list_useful_families();
        let shares = self.compute_attribute_shares(&families);
        let family_count = families.len() as f32;

        let mut means = vec![0.0; self.prospects.attributes.len()];
        for &(index, share) in &shares {
            means[index] += share / family_count;
        }

        // `shares` is sparse. Start as if every family had a share of 0, and so deviated by the
        // mean, then correct the term of each family that has the attribute.
        let mut acuities = means.clone();
        for &(index, share) in &shares {
            acuities[index] += ((share - means[index]).abs() - means[index]) / family_count;
        }
        acuities
            .into_iter()
            .map(|acuity| if acuity > ACUITY_EPSILON { acuity } else { 0.0 })
            .collect()
    }

    /// Returns `(attribute index, share of members that have it)` for each family and each
    /// attribute that occurs in it.
    fn compute_attribute_shares(&self, families: &[&Family]) -> Vec<(usize, f32)> {
        let mut counts = vec![0_u32; self.prospects.attributes.len()];
        let mut shares = Vec::new();
        for family in families {
            let occurrences = family
                .members
                .iter()
                .flat_map(|&member| &self.prospects.items[member as usize].attribute_indices)
                .map(|&index| index as usize);
            for index in occurrences.clone() {
                counts[index] += 1;
            }
            // Taking each count emits it once, and resets `counts` for the next family.
            for index in occurrences {
                let count = std::mem::take(&mut counts[index]);
                if count > 0 {
                    shares.push((index, count as f32 / family.members.len() as f32));
                }
            }
        }
        shares
    }
}
