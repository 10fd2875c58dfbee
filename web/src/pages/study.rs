//! The pages of the blind study. No page or URL reveals the condition that selected an item.
//!
//! Consent sets a cookie with the participant's id. A URL has the id too, and works only with that
//! cookie, so a link or an old tab cannot add answers to someone else's.

use askama::Template;
use axum::{
    Form,
    extract::{Path, Query},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use guru_schema::ItemId;
use serde::Deserialize;

use super::{
    accepts_json,
    card::Card,
    item_picker::{ItemList, ItemPicker, PickerPage, PickerParams},
    layout::Section,
    rating::{RatingForm, RatingState},
    redirect_to, render_uncached_page, text,
};
use crate::{
    cookies::{read_cookie, remove_cookie, set_cookie},
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    security::WriteAccess,
    state::{AppState, SharedState},
    study::{StudySession, create_stale_page_error},
};

const PARTICIPANT_COOKIE: &str = "guru_participant";
/// The exclusive upper bound of participant ids, which spreadsheets must represent exactly.
const PARTICIPANT_ID_LIMIT: i64 = 1 << 48;

/// Returns the id of the participant who consented in this browser.
fn identify_participant(headers: &HeaderMap) -> Option<i64> {
    read_cookie(headers, PARTICIPANT_COOKIE)?.parse().ok()
}

#[derive(Template)]
#[template(path = "consent.html")]
struct ConsentPage<'a> {
    noun: &'a str,
    verb: &'a str,
    trial_count: usize,
    contact: Option<&'a str>,
    access: WriteAccess,
}

#[derive(Template)]
#[template(path = "study_resume.html")]
struct ResumePage {
    /// `None` before the first answer.
    session: Option<StudySession>,
    resume_url: String,
}

pub async fn show_home(state: SharedState, headers: HeaderMap) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let access = state.write_policy.check_access(&headers);
            if access.is_granted()
                && let Some(participant_id) = identify_participant(&headers)
            {
                let session = StudySession::resume(state, participant_id)?;
                return render_resume_page(state, participant_id, session);
            }
            let snapshot = state.snapshots.current();
            let settings = &state.study_settings;
            let page = ConsentPage {
                noun: snapshot.noun(),
                verb: snapshot.verb(),
                trial_count: settings.conditions.len() * settings.per_condition,
                contact: settings.contact.as_deref(),
                access,
            };
            render_uncached_page(&snapshot, Section::Study, "Take part in a study", &page)
        })
        .await
}

fn render_resume_page(
    state: &AppState,
    participant_id: i64,
    session: Option<StudySession>,
) -> Result<Response> {
    let resume_url = match &session {
        Some(session) if session.is_complete() => build_trial_url(session, 0),
        Some(session) => build_trial_url(session, session.answers.len()),
        None => format!("/study/{participant_id}"),
    };
    let page = ResumePage { session, resume_url };
    render_uncached_page(&state.snapshots.current(), Section::Study, "Study", &page)
}

#[derive(Deserialize)]
pub struct ConsentForm {
    #[serde(default)]
    consent: bool,
}

/// Assigns a participant id. A browser that has one keeps it.
pub async fn enrol_participant(headers: HeaderMap, form: Form<ConsentForm>) -> Result<Response> {
    if !form.consent {
        return Err(HttpError::bad_request("To take part, tick the box that says you agree."));
    }
    let participant_id =
        identify_participant(&headers).unwrap_or_else(|| fastrand::i64(1..PARTICIPANT_ID_LIMIT));
    let cookie = set_cookie(PARTICIPANT_COOKIE, &participant_id.to_string());
    Ok((cookie, redirect_to(&format!("/study/{participant_id}"))).into_response())
}

pub async fn sign_out() -> Response {
    (remove_cookie(PARTICIPANT_COOKIE), redirect_to("/study")).into_response()
}

pub async fn show_starter_picker(
    state: SharedState,
    Path(participant_id): Path<i64>,
    params: Query<PickerParams>,
    headers: HeaderMap,
) -> Result<Response> {
    if identify_participant(&headers) != Some(participant_id) {
        return Ok(redirect_to("/study"));
    }
    state
        .run_blocking(move |state| {
            if let Some(session) = StudySession::resume(state, participant_id)? {
                return render_resume_page(state, participant_id, Some(session));
            }
            let snapshot = state.snapshots.current();
            let noun_phrase = text::add_article(snapshot.noun());
            let url_prefix = format!("/study/{participant_id}/");
            let list_starters = || ItemList::from_starters(&snapshot, &params);
            let page = PickerPage {
                heading: &format!("First, name {noun_phrase} you {}.", snapshot.verb()),
                introduction: "Any will do. You will then rate others, one at a time.",
                picker: ItemPicker::new(&snapshot, &params, &url_prefix, &list_starters)?,
            };
            render_uncached_page(&snapshot, Section::Study, "Study", &page)
        })
        .await
}

#[derive(Deserialize)]
pub struct TrialParams {
    snapshot: Option<u64>,
    /// The index of the trial to show. Defaults to the first unanswered one.
    #[serde(rename = "done")]
    trial_index: Option<usize>,
}

#[derive(Template)]
#[template(path = "trial.html")]
struct TrialPage<'a> {
    noun: &'a str,
    /// The item to rate, or `None` after the last trial.
    card: Option<Card>,
    stored_rating: RatingState,
    trial_index: usize,
    trial_count: usize,
    page_url: String,
    back_url: Option<String>,
    next_url: String,
    access: WriteAccess,
}

fn build_trial_url(session: &StudySession, trial_index: usize) -> String {
    let StudySession { participant_id, starter_id, snapshot, .. } = session;
    format!(
        "/study/{participant_id}/{starter_id}?snapshot={}&done={trial_index}",
        snapshot.number()
    )
}

/// Returns the session that a trial's URL names, or `None` if the browser is not that participant's
/// or the participant has answers for another starter.
fn open_session(
    state: &AppState,
    headers: &HeaderMap,
    (participant_id, starter): &(i64, ItemReference),
    params: &TrialParams,
) -> Result<Option<StudySession>> {
    if identify_participant(headers) != Some(*participant_id) {
        return Ok(None);
    }
    if let Some(session) = StudySession::resume(state, *participant_id)? {
        let is_same_starter = session.snapshot.resolve_linked_item(starter)? == session.starter_id;
        return Ok(is_same_starter.then_some(session));
    }
    let snapshot = state.snapshots.get_or_current(params.snapshot)?;
    let starter_id = snapshot.resolve_linked_item(starter)?;
    StudySession::start(state, *participant_id, starter_id, snapshot).map(Some)
}

pub async fn show_trial(
    state: SharedState,
    path: Path<(i64, ItemReference)>,
    params: Query<TrialParams>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let Some(session) = open_session(state, &headers, &path, &params)? else {
                return Ok(redirect_to("/study"));
            };
            // Pin the snapshot and the trial in the URL, and let no trial be skipped.
            let answer_count = session.answers.len();
            let trial_index = params.trial_index.unwrap_or(answer_count).min(answer_count);
            if params.snapshot.is_none() || params.trial_index != Some(trial_index) {
                return Ok(redirect_to(&build_trial_url(&session, trial_index)));
            }

            let snapshot = &session.snapshot;
            let item_id = session.get_item(trial_index);
            let stored_answer = session.answers.get(trial_index);
            let page = TrialPage {
                noun: snapshot.noun(),
                card: item_id.map(|item_id| Card::load(snapshot, item_id)).transpose()?,
                stored_rating: RatingState {
                    rating: stored_answer.map(|answer| answer.rating),
                    seen: stored_answer.is_some_and(|answer| answer.seen),
                },
                trial_index,
                trial_count: session.trial_count(),
                page_url: uri.to_string(),
                back_url: trial_index.checked_sub(1).map(|index| build_trial_url(&session, index)),
                next_url: build_trial_url(&session, trial_index + 1),
                access: state.write_policy.check_access(&headers),
            };
            render_uncached_page(snapshot, Section::Study, "Study", &page)
        })
        .await
}

pub async fn submit_rating(
    state: SharedState,
    path: Path<(i64, ItemReference)>,
    params: Query<TrialParams>,
    headers: HeaderMap,
    Form(form): Form<RatingForm>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let (participant_id, _) = *path;
            let _write_lock = state.study_answers.lock_respondent(participant_id.cast_unsigned());
            let session = open_session(state, &headers, &path, &params)?;
            let session = session.ok_or_else(create_stale_page_error)?;
            let trial_index = store_answer(state, &session, form.item_id, form.to_state())?;
            if accepts_json(&headers) {
                return Ok(StatusCode::NO_CONTENT.into_response());
            }
            Ok(redirect_to(&build_trial_url(&session, trial_index + 1)))
        })
        .await
}

/// Stores the answer about `item_id` unless it is stored already, and returns its trial's index.
/// Without a rating, `answer` keeps the stored one.
fn store_answer(
    state: &AppState,
    session: &StudySession,
    item_id: ItemId,
    answer: RatingState,
) -> Result<usize> {
    let log = &state.study_answers;
    let stored_row = session.answers.iter().find(|row| row.item_id == item_id);
    let Some(rating) = answer.rating.or(stored_row.map(|row| row.rating)) else {
        return Err(HttpError::bad_request("Choose a rating from 1 to 5."));
    };
    let key = (session.participant_id, session.starter_id, item_id);
    let answered_at = log.query_cached(|rows| rows.next_timestamp(&key));
    let (trial_index, row) = session.build_answer(item_id, rating, answer.seen, answered_at)?;
    if stored_row.is_none_or(|stored| (stored.rating, stored.seen) != (row.rating, row.seen)) {
        log.append(&mut [row])?;
    }
    Ok(trial_index)
}
