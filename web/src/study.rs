//! One participant's progress in the blind study, derived from the stored answers.

use std::sync::Arc;

use axum::http::StatusCode;
use guru_recommend::study::{Settings, Trial};
use guru_schema::{ItemId, TimestampMicros, tables::StudyAnswer};

use crate::{
    http_error::{HttpError, Result},
    snapshot::LoadedSnapshot,
    state::AppState,
};

/// A participant's one set of trials. The first answer fixes its starter and snapshot.
pub struct StudySession {
    pub participant_id: i64,
    pub starter_id: ItemId,
    pub snapshot: Arc<LoadedSnapshot>,
    /// The stored answers, in the order shown.
    pub answers: Vec<StudyAnswer>,
    /// The unanswered trials, in the order that they will be shown.
    remaining_trials: Vec<Trial>,
}

impl StudySession {
    /// Returns the session of the participant's stored answers, or `None` if there are none.
    pub fn resume(state: &AppState, participant_id: i64) -> Result<Option<Self>> {
        let answers: Vec<StudyAnswer> = state
            .study_answers
            .query(|rows| rows.select_answer_set(participant_id).into_iter().cloned().collect())?;
        let Some(last_answer) = answers.last() else { return Ok(None) };
        let snapshot =
            state.snapshots.get_or_current(Some(last_answer.snapshot.cast_unsigned()))?;
        let mut session = Self::start(state, participant_id, last_answer.starter_id, snapshot)?;
        session.remaining_trials =
            remove_answered_trials(session.remaining_trials, &answers, &state.study_settings);
        Ok(Some(Self { answers, ..session }))
    }

    /// Returns a session with no answers.
    pub fn start(
        state: &AppState,
        participant_id: i64,
        starter_id: ItemId,
        snapshot: Arc<LoadedSnapshot>,
    ) -> Result<Self> {
        let seed = participant_id.cast_unsigned();
        let remaining_trials =
            snapshot.recommender.draw_trials(starter_id, &state.study_settings, seed)?;
        Ok(Self { participant_id, starter_id, snapshot, answers: Vec::new(), remaining_trials })
    }

    pub fn format_starter(&self) -> String {
        self.snapshot.recommender.titles.format_item(self.starter_id)
    }

    pub fn is_complete(&self) -> bool {
        self.remaining_trials.is_empty()
    }

    pub fn trial_count(&self) -> usize {
        self.answers.len() + self.remaining_trials.len()
    }

    /// Returns the item of an answered trial, or else that of the next trial, if there is one.
    pub fn get_item(&self, trial_index: usize) -> Option<ItemId> {
        match self.answers.get(trial_index) {
            Some(answer) => Some(answer.item_id),
            None => self.remaining_trials.first().map(|trial| trial.item_id),
        }
    }

    /// Returns the index of the trial of `item_id`, and the row that answers it. `item_id` must be
    /// that of an answered trial, or of the next.
    pub fn build_answer(
        &self,
        item_id: ItemId,
        rating: i32,
        seen: bool,
        answered_at: TimestampMicros,
    ) -> Result<(usize, StudyAnswer)> {
        if let Some(index) = self.answers.iter().position(|answer| answer.item_id == item_id) {
            let answer = StudyAnswer { seen, rating, answered_at, ..self.answers[index].clone() };
            return Ok((index, answer));
        }

        let next_trial = self.remaining_trials.first().filter(|trial| trial.item_id == item_id);
        let trial = next_trial.ok_or_else(create_stale_page_error)?;
        let answer = StudyAnswer {
            participant: self.participant_id,
            snapshot: self.snapshot.number().cast_signed(),
            starter_id: self.starter_id,
            item_id,
            condition: trial.condition.to_string(),
            position: self.answers.last().map_or(1, |answer| answer.position + 1),
            seen,
            rating,
            answered_at,
        };
        Ok((self.answers.len(), answer))
    }
}

/// Returns the error for a form that does not belong to the participant's current set of trials.
pub fn create_stale_page_error() -> HttpError {
    let message = "The study has changed since that page. Open Study to continue.";
    HttpError::new(StatusCode::CONFLICT, message)
}

/// Removes the trials that `answers` cover. If `trials` were drawn from another snapshot than
/// `answers`, this also keeps each condition within `study.per_condition`.
fn remove_answered_trials(
    mut trials: Vec<Trial>,
    answers: &[StudyAnswer],
    settings: &Settings,
) -> Vec<Trial> {
    let mut conditions: Vec<String> =
        answers.iter().map(|answer| answer.condition.clone()).collect();
    trials.retain(|trial| {
        let condition = trial.condition.to_string();
        let count = conditions.iter().filter(|&other| *other == condition).count();
        let is_remaining = count < settings.per_condition
            && answers.iter().all(|answer| answer.item_id != trial.item_id);
        if is_remaining {
            conditions.push(condition);
        }
        is_remaining
    });
    trials
}
