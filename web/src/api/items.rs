//! The endpoints for search, starters, item details and families.

use std::collections::BTreeMap;

use axum::{
    extract::{Path, Query},
    response::Response,
};
use guru_schema::{
    ItemId,
    tables::{FACTS, FAMILIES},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{build_item_json, resolve_result_count};
use crate::{
    http_error::Result, item_reference::ItemReference, snapshot::LoadedSnapshot, state::SharedState,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchParams {
    #[serde(rename = "q")]
    query: String,
    #[serde(rename = "n")]
    count: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StarterParams {
    seed: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SnapshotParams {
    snapshot: Option<u64>,
}

pub async fn search_items(state: SharedState, params: Query<SearchParams>) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let count = resolve_result_count(params.count)?;
            let item_ids = snapshot.search_items(&params.query, count)?;
            build_list_response(&snapshot, &item_ids)
        })
        .await
}

pub async fn list_starters(state: SharedState, params: Query<StarterParams>) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let seed = params.seed.unwrap_or_else(|| fastrand::u32(..));
            let item_ids = snapshot.recommender.list_starters(seed.into())?;
            build_list_response(&snapshot, &item_ids)
        })
        .await
}

pub async fn get_item(
    state: SharedState,
    Path(item): Path<ItemReference>,
    params: Query<SnapshotParams>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.get_or_load(params.snapshot)?;
            let recommender = &snapshot.recommender;
            let item_id = snapshot.resolve_item(&item)?;
            let title = snapshot.require_item(item_id)?;
            let details = json!({
                "snapshot": snapshot.number(),
                "available": recommender.is_available(item_id),
                "aliases": title.aliases,
                "premise": recommender.read_summary(item_id)?.short,
                "facts": recommender.snapshot.lookup(FACTS, "item_id", [item_id])?,
                "synopses": recommender.read_synopses(item_id)?,
            });
            snapshot.build_json_response(&build_item_json(recommender, item_id, details))
        })
        .await
}

pub async fn list_families(
    state: SharedState,
    Path(item): Path<ItemReference>,
    params: Query<SnapshotParams>,
) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.get_or_load(params.snapshot)?;
            let recommender = &snapshot.recommender;
            let item_id = snapshot.resolve_item(&item)?;

            let members_by_family = recommender.read_families(item_id)?;
            let seed_ids = members_by_family.keys().map(|&(_, seed_id)| seed_id);
            let mut names = BTreeMap::new();
            for family in recommender.snapshot.lookup(FAMILIES, "seed_id", seed_ids)? {
                names.insert((family.rationale, family.seed_id), family.name);
            }

            let mut families = Vec::new();
            for ((rationale, seed_id), member_rows) in members_by_family {
                let mut members = Vec::new();
                for member in &member_rows {
                    let scores = json!({ "mean_weight": member.mean_weight, "z": member.z });
                    members.push(build_item_json(recommender, member.item_id, scores));
                }
                families.push(json!({
                    "rationale": rationale,
                    "seed_id": seed_id,
                    "name": names.get(&(rationale, seed_id)),
                    "members": members,
                }));
            }
            let body = json!({ "snapshot": snapshot.number(), "families": families });
            snapshot.build_json_response(&body)
        })
        .await
}

fn build_list_response(snapshot: &LoadedSnapshot, item_ids: &[ItemId]) -> Result<Response> {
    let items: Vec<Value> = item_ids
        .iter()
        .map(|&item_id| build_item_json(&snapshot.recommender, item_id, Value::Null))
        .collect();
    snapshot.build_json_response(&json!({ "snapshot": snapshot.number(), "items": items }))
}
