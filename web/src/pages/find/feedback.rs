//! Storing and reading a visitor's ratings of a dialogue's picks.

use axum::{
    Form,
    extract::Path,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use axum_extra::extract::Query;
use guru_schema::{
    ItemId,
    random::mix_bits,
    tables::{Feedback, SeenItem},
};

use super::{dialogue::PageDialogue, params::FindParams, preferences::format_titles};
use crate::{
    cookies::{SetCookieHeader, read_cookie, set_cookie},
    dialogue::ReplayedDialogue,
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    pages::{
        accepts_json,
        rating::{RatingForm, RatingState},
        redirect_to,
    },
    state::{AppState, SharedState},
};

/// A random number that tells apart the people who open one dialogue's URL.
const VISITOR_COOKIE: &str = "guru_visitor";

fn identify_visitor(headers: &HeaderMap) -> Option<u64> {
    read_cookie(headers, VISITOR_COOKIE)?.parse().ok()
}

/// Returns the header that keeps the request's visitor id, or assigns one.
pub fn renew_visitor_cookie(headers: &HeaderMap) -> SetCookieHeader {
    let visitor_id = identify_visitor(headers).unwrap_or_else(|| fastrand::u64(..));
    set_cookie(VISITOR_COOKIE, &visitor_id.to_string())
}

/// Returns the value of the logs' `dialogue` column: `seed`, below 16 bits of a hash of it and the
/// visitor's id. It does not link a visitor's dialogues, and spreadsheets represent it exactly.
fn derive_dialogue_id(headers: &HeaderMap, seed: u32) -> i64 {
    let hash = identify_visitor(headers).map_or(0, |id| mix_bits(id ^ u64::from(seed)) as u16);
    (i64::from(hash) << 32) | i64::from(seed)
}

/// Returns what the request's visitor has stored about each of `item_ids`.
pub fn read_ratings(
    state: &AppState,
    headers: &HeaderMap,
    dialogue: &ReplayedDialogue,
    item_ids: &[ItemId],
) -> Result<Vec<RatingState>> {
    state.feedback.refresh()?;
    state.seen_items.refresh()?;
    let dialogue_id = derive_dialogue_id(headers, dialogue.seed);
    let get_rating = |&item_id: &ItemId| {
        let key = (dialogue_id, dialogue.starter_id, item_id);
        let rated_state = state.feedback.query_cached(|rows| {
            rows.get(&key).map(|row| RatingState { rating: Some(row.rating), seen: row.seen })
        });
        rated_state.unwrap_or_else(|| RatingState {
            rating: None,
            seen: state.seen_items.query_cached(|rows| rows.get(&key).is_some_and(|row| row.seen)),
        })
    };
    Ok(item_ids.iter().map(get_rating).collect())
}

pub async fn submit_rating(
    state: SharedState,
    Path(starter): Path<ItemReference>,
    params: Query<FindParams>,
    headers: HeaderMap,
    Form(form): Form<RatingForm>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let dialogue = PageDialogue::load(state, &starter, &params)?;
            let picks = dialogue.select_picks()?.items;
            let Some(index) = picks.iter().position(|pick| pick.item_id == form.item_id) else {
                return Err(HttpError::bad_request("This dialogue did not recommend that."));
            };
            store_rating(state, &headers, &dialogue, form.item_id, form.to_state())?;
            if accepts_json(&headers) {
                return Ok(StatusCode::NO_CONTENT.into_response());
            }
            Ok(redirect_to(&format!("{}#pick-{}", dialogue.build_page_url(), index + 1)))
        })
        .await
}

/// Stores `answer` unless it is stored already. Without a rating, it keeps any stored one.
fn store_rating(
    state: &AppState,
    headers: &HeaderMap,
    dialogue: &PageDialogue,
    item_id: ItemId,
    answer: RatingState,
) -> Result<()> {
    let replayed = &dialogue.replayed;
    let dialogue_id = derive_dialogue_id(headers, replayed.seed);
    let _write_lock = state.feedback.lock_respondent(dialogue_id.cast_unsigned());
    let stored = read_ratings(state, headers, replayed, &[item_id])?[0];
    let answer = RatingState { rating: answer.rating.or(stored.rating), ..answer };
    if answer == stored {
        return Ok(());
    }

    let RatingState { rating, seen } = answer;
    let starter_id = replayed.starter_id;
    let key = (dialogue_id, starter_id, item_id);
    if let Some(rating) = rating {
        state.feedback.append(&mut [Feedback {
            dialogue: dialogue_id,
            snapshot: replayed.snapshot.number().cast_signed(),
            starter_id,
            answers: format_answers(dialogue),
            item_id,
            seen,
            rating,
            answered_at: state.feedback.query_cached(|rows| rows.next_timestamp(&key)),
        }])?;
    } else {
        let answered_at = state.seen_items.query_cached(|rows| rows.next_timestamp(&key));
        let row = SeenItem { dialogue: dialogue_id, starter_id, item_id, seen, answered_at };
        state.seen_items.append(&mut [row])?;
    }
    Ok(())
}

/// Returns the `answers` column: each question followed by its answer.
fn format_answers(dialogue: &PageDialogue) -> Vec<String> {
    let PageDialogue { replayed, preferences, .. } = dialogue;
    let mut answers = Vec::new();
    if let [_, with_ids @ ..] = &preferences.liked_ids[..]
        && !with_ids.is_empty()
    {
        answers.push(format!("What else? {}", format_titles(&replayed.snapshot, with_ids)));
    }
    if !preferences.wish.is_empty() {
        answers.push(format!("Any wish? {}", preferences.wish));
    }
    answers.extend(replayed.turns.iter().map(|turn| format!("{} {}", turn.question, turn.answer)));
    answers
}
