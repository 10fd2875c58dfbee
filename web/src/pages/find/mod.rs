//! The Find pages: naming liked items or a wish, answering questions, and rating the picks.

mod dialogue;
mod feedback;
mod params;
mod preferences;

use askama::Template;
use axum::response::Response;
use axum_extra::extract::Query;
use guru_recommend::{Condition, Filter, TextQuery};
use guru_schema::ItemId;

pub use self::{
    dialogue::{show_dialogue, submit_answer},
    feedback::submit_rating,
};
use self::{
    params::FindParams,
    preferences::{Preferences, PreferencesPanel},
};
use super::{
    card::Card,
    item_picker::{ItemList, ItemPicker, PickerParams},
    layout::{Section, render_page},
    redirect_to, text,
};
use crate::{http_error::Result, snapshot::LoadedSnapshot, state::SharedState};

/// The number of matches that a wish without liked items lists.
const WISH_MATCH_COUNT: usize = 10;

#[derive(Template)]
#[template(path = "find/home.html")]
struct HomePage<'a> {
    noun: &'a str,
    verb: &'a str,
    preferences: &'a Preferences,
    liked_titles: String,
    picker: ItemPicker,
}

/// Shows the picker of a liked item, which is added to any preferences in the URL.
pub async fn show_home(
    state: SharedState,
    picker_params: Query<PickerParams>,
    params: Query<FindParams>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let preferences = Preferences::resolve(&snapshot, None, &params)?;
            let list_starters = || {
                let mut list = ItemList::from_starters(&snapshot, &picker_params)?;
                list.item_ids.retain(|item_id| !preferences.liked_ids.contains(item_id));
                Ok(list)
            };
            let url_prefix = preferences.build_liked_item_url_prefix();
            let picker = ItemPicker::new(&snapshot, &picker_params, &url_prefix, &list_starters)?;
            let page = HomePage {
                noun: snapshot.noun(),
                verb: snapshot.verb(),
                preferences: &preferences,
                liked_titles: preferences.format_liked_titles(&snapshot),
                picker: picker.with_fields(preferences.to_params().list_fields()),
            };
            let title = format!("Find {}", text::add_article(snapshot.noun()));
            render_page(&snapshot, Section::Find, &title, &page)
        })
        .await
}

/// An item that matches a wish.
struct WishMatch {
    card: Card,
    reason: String,
    /// The URL that adds the item to the liked items.
    like_url: String,
    reject_url: Option<String>,
}

/// Returns up to `count` items of the whole catalogue that match the wish of `preferences`, other
/// than its liked and rejected items and `shown_ids`.
fn search_wish(
    snapshot: &LoadedSnapshot,
    preferences: &Preferences,
    shown_ids: &[ItemId],
    count: usize,
    build_reject_url: &dyn Fn(ItemId) -> Option<String>,
) -> Result<Vec<WishMatch>> {
    let excluded_ids = [&preferences.liked_ids[..], &preferences.rejected_ids, shown_ids].concat();
    let filter = Filter { conditions: vec![Condition::from_excluded_items(&excluded_ids)] };
    let mut matches = Vec::new();
    for result in
        snapshot.recommender.search_text(&preferences.wish, &TextQuery { count, filter })?
    {
        matches.push(WishMatch {
            card: Card::load(snapshot, result.item_id)?,
            reason: result.reason,
            like_url: format!("{}{}", preferences.build_liked_item_url_prefix(), result.item_id),
            reject_url: build_reject_url(result.item_id),
        });
    }
    Ok(matches)
}

#[derive(Template)]
#[template(path = "find/wish.html")]
struct WishPage<'a> {
    noun: &'a str,
    panel: PreferencesPanel<'a>,
    wish_matches: Vec<WishMatch>,
}

/// Shows the matches of a wish. With a liked item, it starts a dialogue from the first instead.
pub async fn show_results(state: SharedState, params: Query<FindParams>) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let preferences = Preferences::resolve(&snapshot, None, &params)?;
            let mut params = preferences.to_params();
            if !params.with.is_empty() {
                let starter = params.with.remove(0);
                return Ok(redirect_to(&params.build_url(&format!("/dialogue/{starter}"))));
            }
            if preferences.wish.is_empty() {
                return Ok(redirect_to("/"));
            }

            let build_reject_url = |item_id| params.build_reject_url("/find", item_id);
            let page = WishPage {
                noun: snapshot.noun(),
                panel: PreferencesPanel::new(&snapshot, &preferences, "/find", &params)?,
                wish_matches: search_wish(
                    &snapshot,
                    &preferences,
                    &[],
                    WISH_MATCH_COUNT,
                    &build_reject_url,
                )?,
            };
            render_page(&snapshot, Section::Find, &preferences.wish, &page)
        })
        .await
}
