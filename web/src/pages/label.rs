//! The labelling pages: choosing an item, and labelling its candidates.

use std::{cmp::Reverse, collections::BTreeMap};

use askama::Template;
use axum::{
    Form, Json,
    extract::{Path, Query},
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use guru_schema::{
    ItemId, TimestampMicros,
    random::{mix_bits, tie_break_key},
    tables::{LabelRow, MODEL, Verdict},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    accepts_json,
    card::Card,
    item_picker::{ItemList, ItemPicker, NextLink, PickerParams},
    layout::Section,
    redirect_to, render_uncached_page,
    sign_in::{identify_labeller, render_sign_in_page},
    text,
};
use crate::{
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    labelling::{LabelProgress, LabelRequest, Labeller, save_label},
    snapshot::LoadedSnapshot,
    state::{AppState, SharedState},
};

const SUGGESTION_PAGE_SIZE: usize = 12;
const MAX_RECENT_ITEMS: usize = 12;

#[derive(Template)]
#[template(path = "label_home.html")]
struct HomePage<'a> {
    noun: &'a str,
    labeller: &'a Labeller,
    progress: LabelProgress,
    picker: ItemPicker,
    recent_items: Vec<LabelledItem>,
    /// The number of labels that the served model was trained on.
    training_label_count: usize,
}

struct LabelledItem {
    item_id: ItemId,
    title: String,
    label_count: usize,
    last_judged_at: TimestampMicros,
}

pub async fn show_home(
    state: SharedState,
    params: Query<PickerParams>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let Some(labeller) = identify_labeller(state, &headers) else {
                return render_sign_in_page(state, &headers, &uri, None);
            };

            let (labels, progress) = state.labels.read_labels(&labeller)?;
            let list_suggestions = || suggest_items(&snapshot, &labeller, params.round);
            let picker = ItemPicker::new(&snapshot, &params, "/label/", &list_suggestions)?;
            let model_rows = snapshot.recommender.snapshot.read(MODEL)?;
            let page = HomePage {
                noun: snapshot.noun(),
                labeller: &labeller,
                progress,
                picker,
                recent_items: list_recent_items(&snapshot, &labels),
                training_label_count: model_rows.first().map_or(0, |row| row.labels as usize),
            };
            render_uncached_page(&snapshot, Section::Label, "Label", &page)
        })
        .await
}

/// Returns page `round` of the labeller's stratified sample, wrapping around after the last page.
fn suggest_items(snapshot: &LoadedSnapshot, labeller: &Labeller, round: u8) -> Result<ItemList> {
    let page_count = snapshot.item_count().div_ceil(SUGGESTION_PAGE_SIZE).max(1);
    let offset = usize::from(round) % page_count * SUGGESTION_PAGE_SIZE;
    let sampler = snapshot.load_sampler()?;
    let mut sample = sampler.draw_sample(labeller.derive_seed(), offset + SUGGESTION_PAGE_SIZE);
    let next_link = NextLink {
        caption: "Show me others",
        fields: vec![("round", round.wrapping_add(1).to_string())],
    };
    Ok(ItemList {
        heading: "Suggested for you".into(),
        item_ids: sample.split_off(offset),
        shows_synopses: false,
        next_link: Some(next_link),
    })
}

/// Returns the items of `snapshot` with the most recent of `labels`, newest first.
fn list_recent_items(snapshot: &LoadedSnapshot, labels: &[LabelRow]) -> Vec<LabelledItem> {
    let mut items_by_id = BTreeMap::new();
    for label in labels {
        let item_id = label.item_id;
        if !snapshot.contains_item(item_id) {
            continue;
        }
        let item = items_by_id.entry(item_id).or_insert_with(|| LabelledItem {
            item_id,
            title: snapshot.recommender.titles.format_item(item_id),
            label_count: 0,
            last_judged_at: TimestampMicros::default(),
        });
        item.label_count += 1;
        item.last_judged_at = item.last_judged_at.max(label.judged_at);
    }

    let mut items: Vec<LabelledItem> = items_by_id.into_values().collect();
    items.sort_by_key(|item| Reverse(item.last_judged_at));
    items.truncate(MAX_RECENT_ITEMS);
    items
}

#[derive(Template)]
#[template(path = "label.html")]
struct CandidatesPage<'a> {
    noun: &'a str,
    snapshot_number: u64,
    labeller: Labeller,
    progress: LabelProgress,
    card: Card,
    /// Each candidate, with the name of the labeller's verdict (`withdrawn` if there is none).
    candidates: Vec<(Card, &'static str)>,
}

pub async fn show_candidates(
    state: SharedState,
    Path(item): Path<ItemReference>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let item_id = snapshot.resolve_linked_item(&item)?;
            let Some(labeller) = identify_labeller(state, &headers) else {
                return render_sign_in_page(state, &headers, &uri, Some(item_id));
            };

            let (labels, progress) = state.labels.read_labels(&labeller)?;
            let candidates = load_candidates(state, &snapshot, &labeller, &labels, item_id)?;
            let page = CandidatesPage {
                noun: snapshot.noun(),
                snapshot_number: snapshot.number(),
                progress,
                card: Card::load(&snapshot, item_id)?,
                candidates,
                labeller,
            };
            let title = format!("What is like {}?", page.card.title);
            render_uncached_page(&snapshot, Section::Label, &title, &page)
        })
        .await
}

/// Returns the candidates for `item_id` and their verdict names, in an order that is shuffled per
/// labeller.
fn load_candidates(
    state: &AppState,
    snapshot: &LoadedSnapshot,
    labeller: &Labeller,
    labels: &[LabelRow],
    item_id: ItemId,
) -> Result<Vec<(Card, &'static str)>> {
    let proposals =
        state.candidates.get_or_compute(&state.snapshots, snapshot.number(), item_id)?;
    let mut other_ids: Vec<ItemId> = proposals.keys().copied().collect();
    let mut verdicts_by_other_id = BTreeMap::new();
    for label in labels {
        if label.item_id == item_id {
            verdicts_by_other_id.insert(label.other_id, label.verdict);
            // The label stays editable after a new model stops proposing its pair.
            other_ids.push(label.other_id);
        } else if label.other_id == item_id {
            verdicts_by_other_id.insert(label.item_id, label.verdict);
        }
    }
    other_ids.retain(|&other_id| snapshot.contains_item(other_id));

    let seed = labeller.derive_seed();
    other_ids.sort_by_key(|&other_id| mix_bits(seed ^ tie_break_key(item_id, other_id)));
    other_ids.dedup();

    let mut candidates = Vec::new();
    for other_id in other_ids {
        let verdict = verdicts_by_other_id.get(&other_id).unwrap_or(&Verdict::Withdrawn);
        candidates.push((Card::load(snapshot, other_id)?, verdict.name()));
    }
    Ok(candidates)
}

#[derive(Deserialize)]
pub struct LabelForm {
    item_id: ItemId,
    other_id: ItemId,
    verdict: Verdict,
    snapshot: Option<u64>,
    /// Who was signed in when the label was given. The page sends it with a delayed request, which
    /// someone else's sign-in may have overtaken.
    given_by: Option<String>,
}

/// Stores a label under the name of the labeller who is signed in.
pub async fn submit_label(
    state: SharedState,
    headers: HeaderMap,
    Form(form): Form<LabelForm>,
) -> Result<Response> {
    let LabelForm { item_id, other_id, verdict, snapshot, given_by } = form;
    let Some(labeller) = identify_labeller(&state, &headers) else {
        let message = "You are signed out. Open Label to sign in.";
        return Err(HttpError::new(StatusCode::FORBIDDEN, message));
    };
    let name = labeller.name().to_owned();
    if let Some(other_name) = given_by.filter(|other_name| *other_name != name) {
        let message = format!("This label is from {other_name}, but {name} is signed in now.");
        return Err(HttpError::new(StatusCode::CONFLICT, message));
    }
    state
        .run_blocking(move |state| {
            let request = LabelRequest { labeller, item_id, other_id, verdict, snapshot };
            let progress = save_label(state, request)?;
            if accepts_json(&headers) {
                return Ok(Json(json!({ "labeller": name, "progress": progress })).into_response());
            }
            Ok(redirect_to(&format!("/label/{item_id}#card-{other_id}")))
        })
        .await
}
