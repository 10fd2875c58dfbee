//! The HTML pages. Templates escape every value, and mark only other templates as `safe`.

mod assets;
mod card;
mod error;
mod family;
mod family_browser;
mod fields;
mod find;
mod item;
mod item_picker;
mod label;
mod lake;
mod layout;
mod pair;
mod rating;
mod sign_in;
mod study;
mod text;
mod unlock;

use std::sync::Arc;

use askama::Template;
use axum::{
    Router,
    http::{HeaderMap, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};

pub use self::error::render_error_response;
use self::layout::{Section, render_page};
use crate::{http_error::Result, snapshot::LoadedSnapshot, state::AppState};

pub fn build_router() -> Router<Arc<AppState>> {
    Router::new()
        .route("/", get(find::show_home))
        .route("/find", get(find::show_results))
        .route("/dialogue/{starter}", get(find::show_dialogue).post(find::submit_rating))
        .route("/dialogue/{starter}/answer", get(find::submit_answer))
        .route("/items", get(item::browse_items))
        .route("/items/{item}", get(item::show_item))
        .route("/items/{item}/like/{other}", get(pair::show_pair))
        .route("/families", get(family_browser::browse_families))
        .route("/families/{rationale}/{seed}", get(family::show_family))
        .route("/label", get(label::show_home).post(label::submit_label))
        .route("/label/sign-in", post(sign_in::sign_in))
        .route("/label/sign-out", post(sign_in::sign_out))
        .route("/label/{item}", get(label::show_candidates))
        .route("/study", get(study::show_home).post(study::enrol_participant))
        .route("/study/sign-out", post(study::sign_out))
        .route("/study/{participant}", get(study::show_starter_picker))
        .route("/study/{participant}/{starter}", get(study::show_trial).post(study::submit_rating))
        .route("/lake", get(lake::show_lake))
        .route("/unlock", post(unlock::submit_token))
        .merge(assets::build_router())
}

/// Renders a page that shows a person's stored state. The browser must not keep it, or Back would
/// show an earlier state, or another person's.
fn render_uncached_page(
    snapshot: &LoadedSnapshot,
    section: Section,
    title: &str,
    body: &impl Template,
) -> Result<Response> {
    let page = render_page(snapshot, section, title, body)?;
    Ok(([(header::CACHE_CONTROL, "no-store")], page).into_response())
}

/// Returns a 303 redirect to `url`.
fn redirect_to(url: &str) -> Response {
    Redirect::to(url).into_response()
}

/// Returns whether the `Accept` header prefers JSON, as it does for scripts but not for navigation.
fn accepts_json(headers: &HeaderMap) -> bool {
    headers
        .get(header::ACCEPT)
        .is_some_and(|accept| accept.as_bytes().starts_with(b"application/json"))
}
