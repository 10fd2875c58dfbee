//! The endpoint that stores a similarity label.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use guru_schema::ItemId;
use serde::Deserialize;

use crate::{
    http_error::Result,
    item_reference::ItemReference,
    labelling::{LabelRequest, save_label},
    snapshot::LoadedSnapshot,
    state::SharedState,
};

/// An item in a JSON body: a number is an id, and a string is a key.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an item's id as a number, or its key as a string")]
pub enum IdOrKey {
    Id(ItemId),
    Key(ItemReference),
}

impl IdOrKey {
    fn resolve(&self, snapshot: &LoadedSnapshot) -> Result<ItemId> {
        match self {
            Self::Id(item_id) => Ok(*item_id),
            Self::Key(key) => snapshot.resolve_item(key),
        }
    }
}

pub async fn submit_label(
    state: SharedState,
    Json(request): Json<LabelRequest<IdOrKey>>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.get_or_load(request.snapshot)?;
            let request = LabelRequest {
                item_id: request.item_id.resolve(&snapshot)?,
                other_id: request.other_id.resolve(&snapshot)?,
                labeller: request.labeller,
                verdict: request.verdict,
                snapshot: request.snapshot,
            };
            Ok(Json(save_label(state, request)?).into_response())
        })
        .await
}
