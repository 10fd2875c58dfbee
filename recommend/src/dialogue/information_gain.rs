//! The ranked procedure's choice of the next question.
//!
//! The user is taken to want one of the prospects, with a probability proportional to
//! [`Dialogue::compute_posterior`], and to answer truthfully about it. A question's gain is the
//! expected information of its answer about which prospect that is, in bits.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Dialogue, Question, question_selection::MAX_OPTIONS};
use crate::attribute::Facet;

/// A question with less gain is not worth the user's time. A yes/no question reaches it if the less
/// likely answer has a probability of about 0.08.
const MIN_GAIN: f32 = 0.4;
/// The number of yes/no questions whose gain is computed from their full coverage.
const YES_NO_CANDIDATE_COUNT: usize = 6;
/// The number of remaining prospects that must list the attribute of a yes/no question.
const MIN_LISTING_PROSPECTS: usize = 2;
/// The number of leading prospects, remaining or not, that show what the liked items are like.
const CLOSE_PROSPECT_COUNT: usize = 50;
/// The number of those that must list the attribute of a yes/no question, unless a liked item does.
const MIN_CLOSE_LISTING_PROSPECTS: usize = 4;
/// A less probable option is not offered, since it leads only to remote prospects.
const MIN_OPTION_PROBABILITY: f32 = 0.025;

/// An attribute, with the probability that the wanted prospect lists it.
#[derive(Clone, Copy)]
struct Share {
    attribute_index: u32,
    probability: f32,
}

impl Dialogue {
    /// Returns the question with the highest emphasised gain, among those that reach [`MIN_GAIN`].
    pub(super) fn select_question_by_gain(&self) -> Option<Question> {
        let probabilities = self.compute_probabilities();
        let mut option_shares = BTreeMap::<Facet, Vec<Share>>::new();
        let mut yes_no_shares = Vec::new();
        for share in self.compute_shares(&probabilities) {
            let facet = self.get_attribute(share.attribute_index).facet;
            if facet.is_multi_select(&self.item_schema) {
                option_shares.entry(facet).or_default().push(share);
            } else {
                yes_no_shares.push(share);
            }
        }

        let mut questions = self.list_yes_no_questions(yes_no_shares);
        for (facet, shares) in option_shares {
            questions.extend(self.build_question_from_shares(facet, shares));
        }
        questions
            .into_iter()
            .filter_map(|question| {
                let gain = self.compute_gain(&question, &probabilities);
                let priority = gain * self.get_gain_multiplier(question.attribute_indices[0]);
                (gain >= MIN_GAIN).then_some((priority, question))
            })
            .min_by(|a, b| b.0.total_cmp(&a.0))
            .map(|(_, question)| question)
    }

    /// Returns the probability that each prospect is the wanted one.
    fn compute_probabilities(&self) -> Vec<f32> {
        let posteriors = (0..self.prospects.items.len()).map(|index| self.compute_posterior(index));
        let total: f32 = posteriors.clone().sum();
        posteriors.map(|posterior| posterior / total).collect()
    }

    /// Returns the share of each attribute that a remaining prospect lists.
    fn compute_shares(&self, probabilities: &[f32]) -> Vec<Share> {
        let mut shares: Vec<Share> = (0..self.prospects.attributes.len() as u32)
            .map(|attribute_index| Share { attribute_index, probability: 0.0 })
            .collect();
        for (prospect_index, prospect) in self.iter_remaining() {
            for &index in &prospect.attribute_indices {
                shares[index as usize].probability += probabilities[prospect_index];
            }
        }
        shares.retain(|share| share.probability > 0.0);
        shares
    }

    /// Returns the most promising yes/no questions, judged by the prospects that list each
    /// attribute. A word that many premises use in passing is therefore not asked about.
    fn list_yes_no_questions(&self, mut shares: Vec<Share>) -> Vec<Question> {
        let prospect_counts = self.count_prospects_by_attribute();
        shares.retain(|&Share { attribute_index, .. }| {
            prospect_counts[attribute_index as usize] >= MIN_LISTING_PROSPECTS
                && self.is_pertinent(attribute_index)
        });
        self.sort_by_priority(&mut shares);
        shares
            .iter()
            .filter(|share| !self.is_repetition(share.attribute_index))
            .take(YES_NO_CANDIDATE_COUNT)
            .map(|share| self.build_yes_no_question(share.attribute_index))
            .collect()
    }

    /// Whether the attribute belongs to a liked item or is common among the closest prospects. If
    /// not, a question about it seems to come from nowhere, however well it divides the prospects.
    fn is_pertinent(&self, attribute_index: u32) -> bool {
        let close_prospects = self.prospects.items.iter().take(CLOSE_PROSPECT_COUNT);
        self.is_emphasised(attribute_index)
            || close_prospects.filter(|prospect| prospect.has_attribute(attribute_index)).count()
                >= MIN_CLOSE_LISTING_PROSPECTS
    }

    /// Returns the question about the multi-select `facet` whose options divide the prospects best,
    /// unless it would have fewer than two.
    fn build_question_from_shares(&self, facet: Facet, mut shares: Vec<Share>) -> Option<Question> {
        shares.retain(|share| share.probability >= MIN_OPTION_PROBABILITY);
        self.sort_by_priority(&mut shares);
        let options: Vec<u32> = shares
            .iter()
            .map(|share| share.attribute_index)
            .filter(|&index| !self.is_repetition(index))
            .take(MAX_OPTIONS)
            .collect();
        (options.len() > 1).then(|| self.build_multi_select_question(facet, options))
    }

    /// Sorts `shares` in descending order of the emphasised entropy of listing the attribute.
    fn sort_by_priority(&self, shares: &mut [Share]) {
        let compute_priority = |share: &Share| {
            let entropy = compute_entropy([share.probability, 1.0 - share.probability]);
            entropy * self.get_gain_multiplier(share.attribute_index)
        };
        // The bits of non-negative floats sort as their values do.
        shares.sort_by_cached_key(|share| Reverse(compute_priority(share).to_bits()));
    }

    fn get_gain_multiplier(&self, attribute_index: u32) -> f32 {
        if self.is_emphasised(attribute_index) { self.settings.starter_emphasis } else { 1.0 }
    }

    fn compute_gain(&self, question: &Question, probabilities: &[f32]) -> f32 {
        let coverages: Vec<_> =
            question.attribute_indices.iter().map(|&index| self.build_coverage(index)).collect();
        // An answer is a bit mask of the question's attributes.
        let mut answer_probabilities = BTreeMap::<u32, f32>::new();
        for (index, prospect) in self.iter_remaining() {
            let answer = coverages
                .iter()
                .fold(0, |mask, coverage| mask << 1 | u32::from(coverage.includes(prospect)));
            *answer_probabilities.entry(answer).or_default() += probabilities[index];
        }
        // Selecting no option means "no preference", which removes no prospect.
        if !question.is_yes_no() {
            answer_probabilities.remove(&0);
        }
        compute_entropy(answer_probabilities.into_values())
    }
}

/// Returns the sum of `-p * log2(p)` over `probabilities`, which is never negative.
fn compute_entropy(probabilities: impl IntoIterator<Item = f32>) -> f32 {
    probabilities
        .into_iter()
        .filter(|&probability| probability > 0.0 && probability < 1.0)
        .fold(0.0, |entropy, probability| entropy - probability * probability.log2())
}
