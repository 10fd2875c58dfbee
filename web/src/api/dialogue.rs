//! The dialogue endpoint.

use axum::{extract::Path, response::Response};
use axum_extra::extract::Query;
use serde::Deserialize;
use serde_json::json;

use super::build_item_json;
use crate::{
    dialogue::{DialogueRequest, ReplayedDialogue, load_dialogue_snapshot},
    http_error::Result,
    item_reference::ItemReference,
    state::SharedState,
};

/// See [`DialogueRequest`].
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DialogueParams {
    snapshot: Option<u64>,
    seed: Option<u32>,
    answers: String,
    stop: bool,
    with: Vec<ItemReference>,
    exclude: Vec<ItemReference>,
    wish: String,
}

pub async fn get_dialogue(
    state: SharedState,
    Path(starter): Path<ItemReference>,
    Query(params): Query<DialogueParams>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot =
                load_dialogue_snapshot(&state.snapshots, params.snapshot, &params.answers)?;
            let request = DialogueRequest {
                starter_id: snapshot.resolve_item(&starter)?,
                with_ids: &snapshot.resolve_items(&params.with)?,
                excluded_ids: &snapshot.resolve_items(&params.exclude)?,
                wish: params.wish.trim(),
                answers: &params.answers,
                seed: params.seed,
                stop: params.stop,
            };
            let dialogue = ReplayedDialogue::new(snapshot, &request)?;
            let snapshot = &dialogue.snapshot;
            let picks = dialogue.select_picks(&[])?;
            let mut pick_objects = Vec::new();
            for pick in picks.items {
                let reason = json!({ "reason": pick.reason });
                pick_objects.push(build_item_json(&snapshot.recommender, pick.item_id, reason));
            }
            snapshot.build_json_response(&json!({
                "snapshot": snapshot.number(),
                "seed": dialogue.seed,
                "turns": dialogue.turns,
                "prospects": dialogue.prospect_count(),
                "question": dialogue.next_question,
                "picks": pick_objects,
                "shortfall": picks.shortfall,
            }))
        })
        .await
}
