//! GURU's dialogue (section 6.2), as a state machine that does no I/O between questions. The
//! terminal, the web pages and the simulated user all drive it.
//!
//! [`Settings::ranked_picks`] selects one of two procedures, which share their questions and the
//! meaning of each answer:
//!
//! | | The paper's | Ranked |
//! |---|---|---|
//! | Prospects | The members of the starter's families | The ranker's best items (`ranking`) |
//! | Next question | The highest `acuity` | The highest `information_gain` |
//! | Picks | `round_robin` over the families | `ranked_picks`, which the families diversify |

mod acuity;
mod coverage;
mod information_gain;
mod picks;
mod profile;
mod prospects;
mod question;
mod question_selection;
mod ranked_picks;
mod ranking;
mod refinements;
mod round_robin;
mod starters;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use guru_lake::Result;
use guru_schema::{ItemId, item_schema::ItemSchema};
use serde::{Deserialize, Serialize};

use self::{
    coverage::Coverage,
    prospects::{Family, Prospect, ProspectSet},
    ranking::{RankedItem, rank_prospects},
};
pub use self::{
    picks::{Pick, Picks, Shortfall},
    question::{Answer, Question},
};
pub(crate) use self::{
    prospects::MIN_RANKED_PROSPECTS,
    ranking::{MAX_RANKED_ITEMS, rank_from_lists},
    starters::list_starters,
};
use crate::{Filter, Polarity, filter::FilterInputs, ranker::ItemScorer, store::ItemReader};

/// The maximum number of items that a dialogue recommends.
pub const MAX_PICKS: usize = 6;
/// The number of starters offered at a time.
pub const STARTER_PAGE_SIZE: usize = 5;
/// The likelihood factor of a prospect that covers a requested attribute without listing it.
const UNLISTED_LIKELIHOOD: f32 = 0.3;
/// The likelihood factor for each option on which a prospect differs from the user's selection.
const OPTION_MISMATCH_LIKELIHOOD: f32 = 0.5;

/// The `dialogue` settings of a pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The maximum number of questions.
    pub max_questions: usize,
    /// Whether each rationale's utilities are normalised to a maximum of 1. Only the paper's
    /// procedure uses utilities.
    pub level_rationales: bool,
    /// Whether the ranker selects and orders the prospects. If false, the dialogue follows the
    /// paper's procedure.
    pub ranked_picks: bool,
    /// The multiplier for the priority of questions about the starter's topics and credits.
    pub starter_emphasis: f32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_questions: 5, level_rationales: true, ranked_picks: true, starter_emphasis: 2.0 }
    }
}

impl Settings {
    /// Returns an error that names the first invalid setting and its value.
    pub fn validate(&self) -> Result<(), String> {
        let emphasis = self.starter_emphasis;
        if !emphasis.is_finite() || emphasis <= 0.0 {
            return Err(format!("starter_emphasis must be a number above 0, got {emphasis}"));
        }
        Ok(())
    }
}

/// The effect of an answer on the prospects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerEffect {
    /// At least one prospect was removed.
    Narrowed,
    /// No prospect was removed.
    Unchanged,
}

/// The state of one dialogue. A prospect is an item that may still be recommended.
#[derive(Clone, Debug)]
pub struct Dialogue {
    item_schema: ItemSchema,
    settings: Settings,
    prospects: Arc<ProspectSet>,
    /// The families of the liked items, with their remaining prospects. None is empty.
    families: Vec<Family>,
    /// How well each prospect fits the answers, from 1 down to 0 for a removed one. Indexed like
    /// [`ProspectSet::items`].
    likelihoods: Vec<f32>,
    /// The attributes that a question or a filter has referred to, as indices into
    /// [`ProspectSet::attributes`].
    asked_attributes: Vec<u32>,
    /// Those of `asked_attributes` that the user requested.
    requested_attributes: Vec<u32>,
    /// How each prospect meets the user's wish, as a sentence.
    wish_reasons: BTreeMap<ItemId, String>,
    question_count: usize,
    /// Whether the last stated preference removed no prospect.
    is_stalled: bool,
}

impl Dialogue {
    fn new(
        prospects: ProspectSet,
        families: Vec<Family>,
        item_schema: ItemSchema,
        settings: Settings,
    ) -> Self {
        Self {
            item_schema,
            settings,
            likelihoods: vec![1.0; prospects.items.len()],
            prospects: Arc::new(prospects),
            families,
            asked_attributes: Vec::new(),
            requested_attributes: Vec::new(),
            wish_reasons: BTreeMap::new(),
            question_count: 0,
            is_stalled: false,
        }
    }

    /// Reads the prospects of `liked_items`, at most `ranked_count` from the ranker, and returns the
    /// initial state. `load_scorer` is called only if the ranker must score several items.
    pub(crate) fn load<'a>(
        reader: ItemReader,
        settings: &Settings,
        liked_items: &[ItemId],
        ranked_count: usize,
        load_scorer: impl FnOnce() -> Result<ItemScorer<'a>>,
    ) -> Result<Self> {
        let ranking = if settings.ranked_picks {
            rank_prospects(reader, liked_items, ranked_count, load_scorer)?
        } else {
            Vec::new()
        };
        Self::from_ranking(reader, settings, liked_items, ranking)
    }

    /// Like [`Self::load`], with a given `ranking`.
    pub(crate) fn from_ranking(
        reader: ItemReader,
        settings: &Settings,
        liked_items: &[ItemId],
        ranking: Vec<RankedItem>,
    ) -> Result<Self> {
        let (prospects, families) = ProspectSet::load(reader, settings, liked_items, ranking)?;
        Ok(Self::new(prospects, families, reader.item_schema.clone(), settings.clone()))
    }

    /// The starter, followed by the other items that the user liked.
    pub fn liked_items(&self) -> &[ItemId] {
        &self.prospects.liked_items
    }

    /// The items that may still be recommended.
    pub fn prospects(&self) -> impl Iterator<Item = ItemId> {
        self.iter_remaining().map(|(_, prospect)| prospect.item)
    }

    /// The number of items that may still be recommended.
    pub fn prospect_count(&self) -> usize {
        self.iter_remaining().count()
    }

    /// Returns the next question, or `None` when the caller should call
    /// [`Recommender::select_picks`](crate::Recommender::select_picks).
    pub fn next_question(&self) -> Option<Question> {
        if self.question_count >= self.settings.max_questions || self.prospect_count() <= MAX_PICKS
        {
            return None;
        }
        if self.settings.ranked_picks {
            self.select_question_by_gain()
        } else {
            self.select_question_by_acuity()
        }
    }

    /// Applies `answer` to `question`, which must be the last one that [`Self::next_question`]
    /// returned. An answer of the wrong type for `question` counts as [`Answer::NoPreference`].
    pub fn apply_answer(&mut self, question: &Question, answer: &Answer) -> AnswerEffect {
        self.question_count += 1;
        self.asked_attributes.extend(&question.attribute_indices);

        let selected_indices = question.resolve_answer(answer);
        if selected_indices.is_empty() {
            return AnswerEffect::Unchanged;
        }
        let coverages: Vec<Coverage> =
            selected_indices.iter().map(|&index| self.build_coverage(index)).collect();
        let polarity = if *answer == Answer::No { Polarity::Exclude } else { Polarity::Include };
        let matches = self.match_prospects(|prospect| {
            coverages.iter().any(|coverage| match polarity {
                Polarity::Include => coverage.confirms(prospect),
                Polarity::Exclude => coverage.includes(prospect),
            })
        });

        let effect = self.apply_preference(&selected_indices, &matches, polarity);
        if polarity == Polarity::Include {
            self.discount_partial_matches(question, &selected_indices);
        }
        self.is_stalled = effect == AnswerEffect::Unchanged;
        effect
    }

    /// Removes the prospects that violate `filter`, even if none remains.
    pub(crate) fn apply_filter(&mut self, reader: ItemReader, filter: &Filter) -> Result<()> {
        let items: Vec<ItemId> =
            self.prospects.items.iter().map(|prospect| prospect.item).collect();
        let filter_inputs = FilterInputs::load(reader, filter, &items)?;
        for condition in &filter.conditions {
            let attribute_indices: Vec<u32> = self
                .prospects
                .attributes
                .iter()
                .zip(0..)
                .filter(|(attribute, _)| condition.refers_to(attribute, reader.item_schema))
                .map(|(_, index)| index)
                .collect();
            self.asked_attributes.extend(&attribute_indices);

            let accepts = |prospect: &Prospect| condition.accepts(prospect.item, &filter_inputs);
            let matches = match condition.polarity {
                Polarity::Include => self.match_prospects(accepts),
                Polarity::Exclude => {
                    let topics: Vec<Coverage> =
                        condition.iter_topics().map(Coverage::from_topic).collect();
                    self.match_prospects(|prospect| {
                        !accepts(prospect) || topics.iter().any(|topic| topic.includes(prospect))
                    })
                }
            };
            self.apply_preference(&attribute_indices, &matches, condition.polarity);
        }
        Ok(())
    }

    fn match_prospects(&self, predicate: impl Fn(&Prospect) -> bool) -> Vec<bool> {
        self.prospects.items.iter().map(predicate).collect()
    }

    /// Includes or excludes the prospects whose entry in `matches` is true, and raises or lowers
    /// each family's utility by its share of them. `attribute_indices` are the attributes that were
    /// matched.
    fn apply_preference(
        &mut self,
        attribute_indices: &[u32],
        matches: &[bool],
        polarity: Polarity,
    ) -> AnswerEffect {
        let is_inclusion = polarity == Polarity::Include;
        if is_inclusion {
            self.requested_attributes.extend(attribute_indices);
        }

        let mut effect = AnswerEffect::Unchanged;
        for (likelihood, &is_match) in self.likelihoods.iter_mut().zip(matches) {
            if *likelihood > 0.0 && is_match != is_inclusion {
                *likelihood = 0.0;
                effect = AnswerEffect::Narrowed;
            }
        }

        for Family { members, utility } in &mut self.families {
            let match_count = members.iter().filter(|&&member| matches[member as usize]).count();
            let share = match_count as f32 / members.len() as f32;
            *utility += if is_inclusion { share } else { -share };
            members.retain(|&member| self.likelihoods[member as usize] > 0.0);
        }
        self.families.retain(|family| !family.members.is_empty());
        effect
    }

    /// Lowers the likelihood of each prospect for every attribute of `question` on which it differs
    /// from `selected_indices`. Among comedies, a user who selects Comedy and Romance but not Horror
    /// is likelier to want a romantic one than a horrific one.
    fn discount_partial_matches(&mut self, question: &Question, selected_indices: &[u32]) {
        if !question.attributes[0].facet.is_set_valued(&self.item_schema) {
            return;
        }
        let factor =
            if question.is_yes_no() { UNLISTED_LIKELIHOOD } else { OPTION_MISMATCH_LIKELIHOOD };
        for (prospect, likelihood) in self.prospects.items.iter().zip(&mut self.likelihoods) {
            for index in &question.attribute_indices {
                if prospect.has_attribute(*index) != selected_indices.contains(index) {
                    *likelihood *= factor;
                }
            }
        }
    }

    /// Iterates over the remaining prospects, each with its index in [`ProspectSet::items`].
    fn iter_remaining(&self) -> impl Iterator<Item = (usize, &Prospect)> {
        self.prospects.items.iter().enumerate().filter(|&(index, _)| self.likelihoods[index] > 0.0)
    }

    /// Returns a value proportional to the probability that the user wants the prospect at `index`.
    fn compute_posterior(&self, index: usize) -> f32 {
        let prospect = &self.prospects.items[index];
        prospect.relevance * prospect.familiarity * self.likelihoods[index]
    }
}
