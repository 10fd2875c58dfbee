//! Collection of similarity labels ("Finding Similar Movies", section 4).

mod candidates;
mod labeller;
mod sampler;
mod store;

use guru_schema::{ItemId, tables::Verdict};
use serde::Deserialize;

pub use self::{
    candidates::CandidateCache,
    labeller::{Labeller, MAX_NAME_LENGTH, NAME_RULE},
    sampler::StratifiedSampler,
    store::{LabelProgress, LabelStore},
};
use crate::{
    http_error::{HttpError, Result},
    state::AppState,
};

/// A request to store or withdraw the label of one pair of items.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LabelRequest<Item = ItemId> {
    pub labeller: Labeller,
    #[serde(alias = "key")]
    pub item_id: Item,
    #[serde(alias = "other_key")]
    pub other_id: Item,
    pub verdict: Verdict,
    /// The snapshot whose candidates were displayed. Defaults to the current snapshot.
    pub snapshot: Option<u64>,
}

/// Validates `request` and stores its label, which is durable once this returns `Ok`. Repeating a
/// request stores nothing more.
pub fn save_label(state: &AppState, request: LabelRequest) -> Result<LabelProgress> {
    let LabelRequest { labeller, item_id, other_id, verdict, snapshot } = request;
    let snapshot_number = snapshot.unwrap_or_else(|| state.snapshots.current().number());
    let candidates = state.candidates.get_or_compute(&state.snapshots, snapshot_number, item_id)?;
    let methods = candidates.get(&other_id).cloned();
    if methods.is_none() {
        state.snapshots.get_or_load(Some(snapshot_number))?.require_item(other_id)?;
    }
    if item_id == other_id {
        return Err(HttpError::bad_request(format!(
            "A label is about two different items, but `item_id` and `other_id` are both {item_id}."
        )));
    }

    let methods = methods.unwrap_or_default();
    Ok(state.labels.store_label(&labeller, (item_id, other_id), verdict, methods)?)
}
