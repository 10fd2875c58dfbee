//! Evaluating the dialogue with a simulated user, who answers truthfully about a target item.

use std::collections::BTreeMap;

use foldhash::HashMap;
use guru_lake::Result;
use guru_schema::{ItemId, random::tie_break_key, tables::Similar};
use rayon::prelude::*;
use serde::Serialize;

use super::{Estimate, bootstrap::Fraction};
use crate::{
    Recommender,
    attribute::Attribute,
    dialogue::{Answer, Dialogue, Question, rank_from_lists},
    ranker::{Label, LabelledExamples, Model, build_signals},
    store::ItemReader,
};

/// The number of folds in [`cross_validate_dialogue`]. Each ranks the whole catalogue.
const FOLD_COUNT: usize = 5;

/// How often the dialogue recommends the target. A target that is not a prospect counts as a miss.
#[derive(Debug, Serialize)]
pub struct DialogueQuality {
    /// The number of dialogues: one per positive label, whose items are the starter and the target.
    #[serde(rename = "dialogues")]
    pub dialogue_count: usize,
    /// The share of dialogues in which the target was an initial prospect.
    #[serde(rename = "within_reach")]
    pub prospect_rate: Option<Estimate>,
    /// The share in which the target was picked before any question.
    #[serde(rename = "found_unasked")]
    pub initial_hit_rate: Option<Estimate>,
    /// The share in which the target was picked after the questions.
    #[serde(rename = "found")]
    pub final_hit_rate: Option<Estimate>,
    /// The median number of questions.
    pub median_questions: usize,
}

/// The result of one simulated dialogue.
struct Outcome {
    is_target_prospect: bool,
    is_initial_hit: bool,
    is_final_hit: bool,
    question_count: usize,
}

/// Simulates one dialogue per positive label between two different catalogue items.
pub fn evaluate_dialogue(recommender: &Recommender, labels: &[Label]) -> Result<DialogueQuality> {
    let outcomes_by_starter: Vec<Vec<Outcome>> = group_targets(recommender, labels)
        .par_iter()
        .map(|(&starter, targets)| {
            simulate_starter(recommender, &recommender.start_dialogue(starter)?, targets)
        })
        .collect::<Result<_>>()?;
    Ok(summarise_outcomes(&outcomes_by_starter))
}

/// Like [`evaluate_dialogue`], but each fold of the starters has its own `similar` table, from
/// weights fitted to the `training_examples` that involve none of those starters. Returns `None`
/// under the paper's procedure, which uses no weights.
pub fn cross_validate_dialogue(
    recommender: &Recommender,
    labels: &[Label],
    training_examples: &[LabelledExamples],
) -> Result<Option<DialogueQuality>> {
    let settings = &recommender.dialogue_settings;
    if !settings.ranked_picks {
        return Ok(None);
    }
    let features = recommender.load_feature_store()?;
    let ranker_settings = &recommender.ranker_settings;
    let signals = build_signals(features, ranker_settings.measure, |_| true);
    let targets_by_starter = group_targets(recommender, labels);

    let mut outcomes_by_starter = Vec::new();
    for fold in 0..FOLD_COUNT.min(targets_by_starter.len()) {
        let starters: Vec<ItemId> =
            targets_by_starter.keys().copied().skip(fold).step_by(FOLD_COUNT).collect();
        let is_held_out = |item| starters.binary_search(&item).is_ok();
        let table = Model::fit_without(training_examples, is_held_out, ranker_settings.learner)
            .unwrap_or_default()
            .weight_signals(features, &signals)
            .build_similar_table(ranker_settings.neighbours, &|_| Ok(()))
            .expect("the callback never cancels");
        let lists: HashMap<ItemId, &[Similar]> = table
            .chunk_by(|a, b| a.item_id == b.item_id)
            .map(|rows| (rows[0].item_id, rows))
            .collect();
        let read_lists = |items: Vec<ItemId>| {
            Ok(items
                .iter()
                .filter_map(|item| lists.get(item).copied())
                .flatten()
                .copied()
                .collect())
        };

        let simulate = |&starter: &ItemId| {
            let ranking = rank_from_lists(starter, read_lists)?;
            let reader = recommender.as_reader();
            let dialogue = Dialogue::from_ranking(reader, settings, &[starter], ranking)?;
            simulate_starter(recommender, &dialogue, &targets_by_starter[&starter])
        };
        outcomes_by_starter.extend(starters.par_iter().map(simulate).collect::<Result<Vec<_>>>()?);
    }
    Ok(Some(summarise_outcomes(&outcomes_by_starter)))
}

/// Returns the targets of each starter: the positive labels between two different catalogue items.
fn group_targets(recommender: &Recommender, labels: &[Label]) -> BTreeMap<ItemId, Vec<ItemId>> {
    let is_in_catalogue = |item| recommender.titles.get(item).is_some();
    let mut targets_by_starter = BTreeMap::<_, Vec<_>>::new();
    for label in labels.iter().filter(|label| label.similar && label.item != label.other) {
        if is_in_catalogue(label.item) && is_in_catalogue(label.other) {
            targets_by_starter.entry(label.item).or_default().push(label.other);
        }
    }
    targets_by_starter
}

fn summarise_outcomes(outcomes_by_starter: &[Vec<Outcome>]) -> DialogueQuality {
    let mut question_counts: Vec<usize> =
        outcomes_by_starter.iter().flatten().map(|outcome| outcome.question_count).collect();
    question_counts.sort_unstable();
    DialogueQuality {
        dialogue_count: question_counts.len(),
        prospect_rate: estimate_rate(outcomes_by_starter, |outcome| outcome.is_target_prospect),
        initial_hit_rate: estimate_rate(outcomes_by_starter, |outcome| outcome.is_initial_hit),
        final_hit_rate: estimate_rate(outcomes_by_starter, |outcome| outcome.is_final_hit),
        median_questions: question_counts.get(question_counts.len() / 2).copied().unwrap_or(0),
    }
}

/// Estimates the share of outcomes that satisfy `is_success`, resampling whole starters.
fn estimate_rate(
    outcomes_by_starter: &[Vec<Outcome>],
    is_success: fn(&Outcome) -> bool,
) -> Option<Estimate> {
    Estimate::from_fractions(outcomes_by_starter.iter().map(|outcomes| {
        let success_count = outcomes.iter().filter(|outcome| is_success(outcome)).count();
        Fraction::from_counts(success_count, outcomes.len())
    }))
}

/// Simulates `dialogue`, which has no answer yet, once for each of `targets`.
fn simulate_starter(
    recommender: &Recommender,
    dialogue: &Dialogue,
    targets: &[ItemId],
) -> Result<Vec<Outcome>> {
    let simulate = |&target: &ItemId| {
        let seed = tie_break_key(dialogue.liked_items()[0], target);
        simulate_dialogue(recommender.as_reader(), dialogue.clone(), target, seed)
    };
    targets.iter().map(simulate).collect()
}

fn simulate_dialogue(
    reader: ItemReader,
    mut dialogue: Dialogue,
    target: ItemId,
    seed: u64,
) -> Result<Outcome> {
    let attributes = reader.read_attributes(&[target])?;
    let is_target = |item| reader.titles.is_same_item(item, target);
    let picks_target = |dialogue: &Dialogue| -> Result<bool> {
        // Picks are prospects, so the cost of explaining them is needless in a certain miss.
        Ok(dialogue.prospects().any(is_target)
            && dialogue
                .select_picks(reader, seed)?
                .items
                .iter()
                .any(|pick| is_target(pick.item_id)))
    };

    let is_target_prospect = dialogue.prospects().any(is_target);
    let is_initial_hit = picks_target(&dialogue)?;
    let mut question_count = 0;
    while let Some(question) = dialogue.next_question() {
        dialogue.apply_answer(&question, &answer_question(&question, &attributes[&target]));
        question_count += 1;
    }
    let is_final_hit = picks_target(&dialogue)?;
    Ok(Outcome { is_target_prospect, is_initial_hit, is_final_hit, question_count })
}

fn answer_question(question: &Question, target_attributes: &[Attribute]) -> Answer {
    let matching_indices: Vec<usize> = (0..question.attributes.len())
        .filter(|&index| target_attributes.contains(&question.attributes[index]))
        .collect();
    if question.is_yes_no() {
        return if matching_indices.is_empty() { Answer::No } else { Answer::Yes };
    }
    if matching_indices.is_empty() {
        Answer::NoPreference
    } else {
        Answer::Selected(matching_indices)
    }
}
