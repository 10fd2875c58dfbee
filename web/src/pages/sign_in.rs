//! Signing in and out as a labeller. The name is kept in a cookie.

use askama::Template;
use axum::{
    Form,
    http::{HeaderMap, Uri},
    response::{IntoResponse, Response},
};
use guru_schema::ItemId;
use serde::Deserialize;

use super::{layout::Section, redirect_to, render_uncached_page, text};
use crate::{
    cookies::{read_cookie, remove_cookie, set_cookie},
    http_error::Result,
    labelling::{Labeller, MAX_NAME_LENGTH, NAME_RULE},
    security::WriteAccess,
    state::{AppState, SharedState},
};

const LABELLER_COOKIE: &str = "guru_labeller";

/// Returns the labeller named in the request's cookie, if the request has write access.
pub fn identify_labeller(state: &AppState, headers: &HeaderMap) -> Option<Labeller> {
    if !state.write_policy.check_access(headers).is_granted() {
        return None;
    }
    read_cookie(headers, LABELLER_COOKIE)?.try_into().ok()
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    noun: &'a str,
    access: WriteAccess,
    page_url: String,
    /// The item whose candidates follow the sign-in.
    item_id: Option<ItemId>,
    invalid_name: Option<String>,
}

/// Renders the sign-in form instead of the page at `uri`, which may be that of `item_id`.
pub fn render_sign_in_page(
    state: &AppState,
    headers: &HeaderMap,
    uri: &Uri,
    item_id: Option<ItemId>,
) -> Result<Response> {
    let snapshot = state.snapshots.current();
    let page = SignInPage {
        noun: snapshot.noun(),
        access: state.write_policy.check_access(headers),
        page_url: uri.to_string(),
        item_id,
        invalid_name: None,
    };
    render_uncached_page(&snapshot, Section::Label, "Label", &page)
}

#[derive(Deserialize)]
pub struct SignInForm {
    name: String,
    item_id: Option<ItemId>,
}

pub async fn sign_in(state: SharedState, Form(form): Form<SignInForm>) -> Result<Response> {
    let SignInForm { name, item_id } = form;
    let page_url = item_id.map_or_else(|| "/label".into(), |item_id| format!("/label/{item_id}"));
    if let Ok(labeller) = Labeller::try_from(name.clone()) {
        let cookie = set_cookie(LABELLER_COOKIE, labeller.name());
        return Ok((cookie, redirect_to(&page_url)).into_response());
    }

    let snapshot = state.snapshots.current();
    let page = SignInPage {
        noun: snapshot.noun(),
        access: WriteAccess::Granted,
        page_url,
        item_id,
        invalid_name: Some(name),
    };
    render_uncached_page(&snapshot, Section::Label, "Label", &page)
}

pub async fn sign_out() -> Response {
    (remove_cookie(LABELLER_COOKIE), redirect_to("/label")).into_response()
}
