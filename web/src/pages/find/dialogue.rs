//! The page of a dialogue: its next question, or its picks.

use askama::Template;
use axum::{
    extract::Path,
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use axum_extra::extract::Query;
use guru_recommend::dialogue::{MAX_PICKS, Picks, Question};
use guru_schema::ItemId;
use serde::Deserialize;

use super::{
    WishMatch, feedback,
    params::FindParams,
    preferences::{Preferences, PreferencesPanel},
    search_wish,
};
use crate::{
    dialogue::{DialogueRequest, ReplayedDialogue, load_dialogue_snapshot},
    http_error::Result,
    item_reference::ItemReference,
    pages::{
        card::Card,
        fields::Fields,
        layout::{Section, render_page},
        rating::RatingState,
        redirect_to, render_uncached_page, text,
    },
    security::WriteAccess,
    state::{AppState, SharedState},
};

/// The dialogue that a page's URL describes.
pub struct PageDialogue {
    pub replayed: ReplayedDialogue,
    pub preferences: Preferences,
    path: String,
    /// The URL's parameters, with the snapshot and the seed filled in.
    params: FindParams,
}

impl PageDialogue {
    pub fn load(state: &AppState, starter: &ItemReference, params: &FindParams) -> Result<Self> {
        let mut counted_params = params.clone();
        if params.stop {
            counted_params.commit_selection();
        }
        let answers = &counted_params.answers;
        let snapshot = load_dialogue_snapshot(&state.snapshots, params.snapshot, answers)?;
        let preferences = Preferences::resolve(&snapshot, Some(starter), params)?;
        let request = DialogueRequest {
            starter_id: preferences.liked_ids[0],
            with_ids: &preferences.liked_ids[1..],
            excluded_ids: &[],
            wish: &preferences.wish,
            answers,
            seed: params.seed,
            stop: params.stop,
        };
        let replayed = ReplayedDialogue::new(snapshot, &request)?;
        let params = FindParams {
            snapshot: Some(replayed.snapshot.number()),
            seed: Some(replayed.seed),
            ..params.clone()
        };
        Ok(Self {
            path: format!("/dialogue/{}", replayed.starter_id),
            replayed,
            preferences,
            params,
        })
    }

    pub fn select_picks(&self) -> Result<Picks> {
        self.replayed.select_picks(&self.preferences.rejected_ids)
    }

    pub fn build_page_url(&self) -> String {
        self.params.build_url(&self.path)
    }

    /// Returns the parameters of question `index`, with any answer to it selected.
    fn build_question_params(&self, index: usize) -> FindParams {
        let turns = &self.replayed.turns;
        let answer_codes = Vec::from_iter(turns[..index].iter().map(|turn| &*turn.answer_code));
        FindParams {
            answers: answer_codes.join(","),
            selected: turns.get(index).map(|turn| turn.answer_code.clone()).unwrap_or_default(),
            stop: false,
            ..self.params.clone()
        }
    }

    fn build_question_url(&self, index: usize) -> String {
        self.build_question_params(index).build_url(&self.path)
    }

    /// Returns the URL of the last question displayed, or of the starter picker if there is none.
    fn build_back_url(&self) -> String {
        let turn_count = self.replayed.turns.len();
        if self.replayed.stopped_early && self.params.selected.is_empty() {
            self.build_question_url(turn_count)
        } else if turn_count > 0 {
            self.build_question_url(turn_count - 1)
        } else {
            "/".into()
        }
    }

    fn build_panel(&self) -> Result<PreferencesPanel<'_>> {
        PreferencesPanel::new(&self.replayed.snapshot, &self.preferences, &self.path, &self.params)
    }
}

pub async fn show_dialogue(
    state: SharedState,
    Path(starter): Path<ItemReference>,
    params: Query<FindParams>,
    headers: HeaderMap,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let dialogue = PageDialogue::load(state, &starter, &params)?;
            // Pin the snapshot and seed in the URL, so that reloading gives the same page.
            if params.snapshot.is_none() || params.seed.is_none() {
                return Ok(redirect_to(&dialogue.build_page_url()));
            }
            match &dialogue.replayed.next_question {
                Some(question) => render_question(&dialogue, question),
                None => render_picks(state, &dialogue, &headers),
            }
        })
        .await
}

#[derive(Template)]
#[template(path = "find/question.html")]
struct QuestionPage<'a> {
    dialogue: &'a PageDialogue,
    panel: PreferencesPanel<'a>,
    noun: &'a str,
    question: &'a Question,
    /// The state that the question's form passes on.
    fields: Fields,
}

impl QuestionPage<'_> {
    /// Whether `value`, an answer code or the index of an option, is shown as selected.
    fn is_selected(&self, value: impl ToString) -> bool {
        self.dialogue.params.selected.split('.').any(|part| part == value.to_string())
    }
}

fn render_question(dialogue: &PageDialogue, question: &Question) -> Result<Response> {
    let snapshot = &dialogue.replayed.snapshot;
    let page = QuestionPage {
        dialogue,
        panel: dialogue.build_panel()?,
        noun: snapshot.noun(),
        question,
        fields: dialogue.build_question_params(dialogue.replayed.turns.len()).list_fields(),
    };
    render_page(snapshot, Section::Find, &question.text, &page)
}

struct PickCard {
    card: Card,
    reason: String,
    stored_rating: RatingState,
    reject_url: Option<String>,
}

#[derive(Template)]
#[template(path = "find/picks.html")]
struct PicksPage<'a> {
    dialogue: &'a PageDialogue,
    panel: PreferencesPanel<'a>,
    noun: &'a str,
    picks: Vec<PickCard>,
    /// Why there are fewer picks than usual.
    shortfall: Option<String>,
    /// Items that fill a short list, because they match the wish if not the rest.
    wish_matches: Vec<WishMatch>,
    page_url: String,
    access: WriteAccess,
}

fn render_picks(
    state: &AppState,
    dialogue: &PageDialogue,
    headers: &HeaderMap,
) -> Result<Response> {
    let PageDialogue { replayed, preferences, path, params } = dialogue;
    let snapshot = &replayed.snapshot;
    let build_reject_url = |item_id| params.build_reject_url(path, item_id);

    let Picks { items, shortfall } = dialogue.select_picks()?;
    let item_ids: Vec<ItemId> = items.iter().map(|pick| pick.item_id).collect();
    let stored_ratings = feedback::read_ratings(state, headers, replayed, &item_ids)?;
    let mut picks = Vec::new();
    for (pick, stored_rating) in items.into_iter().zip(stored_ratings) {
        picks.push(PickCard {
            card: Card::load(snapshot, pick.item_id)?,
            reason: pick.reason,
            stored_rating,
            reject_url: build_reject_url(pick.item_id),
        });
    }

    let mut wish_matches = Vec::new();
    if !preferences.wish.is_empty() && picks.len() < MAX_PICKS {
        let count = MAX_PICKS - picks.len();
        wish_matches = search_wish(snapshot, preferences, &item_ids, count, &build_reject_url)?;
    }

    let liked_titles = preferences.format_liked_titles(snapshot);
    let page = PicksPage {
        dialogue,
        panel: dialogue.build_panel()?,
        noun: snapshot.noun(),
        picks,
        shortfall: shortfall.map(|shortfall| shortfall.describe(&liked_titles)),
        wish_matches,
        page_url: dialogue.build_page_url(),
        access: state.write_policy.check_access(headers),
    };
    let title = format!("If you {} {liked_titles}", snapshot.verb());
    let response = render_uncached_page(snapshot, Section::Find, &title, &page)?;
    let cookie = page.access.is_granted().then(|| feedback::renew_visitor_cookie(headers));
    Ok((cookie, response).into_response())
}

/// The controls of a question's form.
#[derive(Deserialize)]
pub struct AnswerForm {
    /// The value of the button that was pressed. It takes precedence over the checkboxes.
    answer: Option<String>,
    #[serde(default, rename = "tick")]
    option_indices: Vec<String>,
}

/// Redirects to the dialogue's URL with the answer in a question's form.
pub async fn submit_answer(
    Path(starter_id): Path<ItemId>,
    Query(mut params): Query<FindParams>,
    Query(form): Query<AnswerForm>,
) -> Response {
    params.selected = form.answer.unwrap_or_else(|| form.option_indices.join("."));
    // With `stop`, the ticks stay in `selected`, so that Back returns to their question.
    if !params.stop {
        if params.selected.is_empty() {
            params.selected = "any".into();
        }
        params.commit_selection();
    }
    redirect_to(&params.build_url(&format!("/dialogue/{starter_id}")))
}
