//! Replays a dialogue from its URL parameters, for both the pages and the API.

use std::sync::Arc;

use guru_recommend::{
    Condition, Filter,
    dialogue::{Answer, AnswerEffect, Dialogue, Picks, Question},
    ranker::Method,
};
use guru_schema::ItemId;
use serde::Serialize;

use crate::{
    http_error::{HttpError, Result},
    snapshot::LoadedSnapshot,
    snapshot_cache::SnapshotCache,
};

/// What determines a dialogue's state in one snapshot.
pub struct DialogueRequest<'a> {
    pub starter_id: ItemId,
    /// Further liked items.
    pub with_ids: &'a [ItemId],
    /// Items that are removed before the first question.
    pub excluded_ids: &'a [ItemId],
    /// A description that every pick must match, unless it is empty.
    pub wish: &'a str,
    /// Comma-separated answer codes: `yes`, `no`, `any`, or dot-separated option indices (`0.2`).
    pub answers: &'a str,
    /// Defaults to a random seed.
    pub seed: Option<u32>,
    /// Whether to skip the remaining questions and recommend immediately.
    pub stop: bool,
}

impl DialogueRequest<'_> {
    /// Returns the dialogue before its first answer.
    fn start_dialogue(&self, snapshot: &LoadedSnapshot) -> Result<Dialogue> {
        let recommender = &snapshot.recommender;
        if !self.with_ids.is_empty() {
            // Concurrent requests then wait for one load of the scorer, instead of each running one.
            snapshot.load_scorer(Method::Learned)?;
        }
        let mut dialogue = recommender.start_dialogue_with(self.starter_id, self.with_ids)?;
        if !self.excluded_ids.is_empty() {
            let conditions = vec![Condition::from_excluded_items(self.excluded_ids)];
            recommender.filter_dialogue(&mut dialogue, &Filter { conditions })?;
        }
        if !self.wish.is_empty() {
            recommender.apply_wish(&mut dialogue, self.wish)?;
        }
        Ok(dialogue)
    }
}

/// Returns snapshot `number`, which may be omitted only if there are no `answers`.
pub fn load_dialogue_snapshot(
    snapshots: &SnapshotCache,
    number: Option<u64>,
    answers: &str,
) -> Result<Arc<LoadedSnapshot>> {
    if number.is_none() && !answers.is_empty() {
        let message = "Answers need the `snapshot` whose questions they answer.";
        return Err(HttpError::bad_request(message));
    }
    snapshots.get_or_load(number)
}

/// An answered question.
#[derive(Serialize)]
pub struct Turn {
    pub question: String,
    /// The display text of the answer.
    pub answer: String,
    pub effect: AnswerEffect,
    #[serde(skip)]
    pub answer_code: String,
}

/// The state of a dialogue after its answers have been applied.
pub struct ReplayedDialogue {
    pub snapshot: Arc<LoadedSnapshot>,
    pub starter_id: ItemId,
    pub seed: u32,
    pub turns: Vec<Turn>,
    /// `None` once the dialogue has ended.
    pub next_question: Option<Question>,
    /// Whether the `stop` parameter skipped a question.
    pub stopped_early: bool,
    dialogue: Dialogue,
}

impl ReplayedDialogue {
    pub fn new(snapshot: Arc<LoadedSnapshot>, request: &DialogueRequest) -> Result<Self> {
        let mut dialogue = request.start_dialogue(&snapshot)?;
        let mut turns = Vec::new();
        for code in request.answers.split(',').filter(|code| !code.is_empty()) {
            let Some(question) = dialogue.next_question() else {
                let message = format!("This dialogue ended before answer {}.", turns.len() + 1);
                return Err(HttpError::bad_request(message));
            };
            let (answer, answer_text) = parse_answer(code, &question)?;
            let effect = dialogue.apply_answer(&question, &answer);
            turns.push(Turn {
                question: question.text,
                answer: answer_text,
                effect,
                answer_code: code.into(),
            });
        }

        let mut next_question = dialogue.next_question();
        let stopped_early = request.stop && next_question.is_some();
        if stopped_early {
            next_question = None;
        }
        let seed = request.seed.unwrap_or_else(|| fastrand::u32(..));
        let starter_id = request.starter_id;
        Ok(Self { snapshot, starter_id, seed, turns, next_question, stopped_early, dialogue })
    }

    pub fn prospect_count(&self) -> usize {
        self.dialogue.prospect_count()
    }

    /// Returns the recommendations with each of `rejected_ids` replaced. They are empty until the
    /// dialogue has ended.
    pub fn select_picks(&self, rejected_ids: &[ItemId]) -> Result<Picks> {
        if self.next_question.is_some() {
            return Ok(Picks::default());
        }
        let recommender = &self.snapshot.recommender;
        Ok(recommender.select_picks_without(&self.dialogue, self.seed.into(), rejected_ids)?)
    }
}

/// Parses `code` as an answer to `question`. Returns the answer and its display text.
fn parse_answer(code: &str, question: &Question) -> Result<(Answer, String)> {
    if code == "any" {
        return Ok((Answer::NoPreference, "No preference".into()));
    }

    let options = &question.options;
    if options.is_empty() {
        return match code {
            "yes" => Ok((Answer::Yes, "Yes".into())),
            "no" => Ok((Answer::No, "No".into())),
            _ => Err(create_answer_error(code, question, "yes or no")),
        };
    }

    let Some(indices) = parse_option_indices(code, options.len()) else {
        let valid_codes = format!("or numbers from 0 to {} separated by dots", options.len() - 1);
        return Err(create_answer_error(code, question, &valid_codes));
    };
    let selected_options: Vec<&str> =
        indices.iter().map(|&index| options[index].as_str()).collect();
    Ok((Answer::Selected(indices), selected_options.join(", ")))
}

/// Parses dot-separated indices. Returns `None` unless each is a number below `option_count`.
fn parse_option_indices(code: &str, option_count: usize) -> Option<Vec<usize>> {
    code.split('.')
        .map(|digits| digits.parse().ok().filter(|&index| index < option_count))
        .collect()
}

fn create_answer_error(code: &str, question: &Question, valid_codes: &str) -> HttpError {
    let message = format!("`{code}` does not answer \"{}\" Use any, {valid_codes}.", question.text);
    HttpError::bad_request(message)
}
