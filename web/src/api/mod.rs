//! The JSON API, which `assets/openapi.json` describes.

mod dialogue;
mod filter;
mod items;
mod labels;
mod similar;
mod text_search;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
use guru_recommend::Recommender;
use guru_schema::ItemId;
use serde_json::{Value, json};

use crate::{
    http_error::{HttpError, Result},
    metrics,
    state::AppState,
};

const DEFAULT_RESULT_COUNT: usize = 10;
const MAX_RESULT_COUNT: usize = 100;

pub fn build_router() -> Router<Arc<AppState>> {
    Router::new()
        .route("/api/search", get(items::search_items))
        .route("/api/search/text", get(text_search::search_text))
        .route("/api/starters", get(items::list_starters))
        .route("/api/items/{item}", get(items::get_item))
        .route("/api/items/{item}/similar", get(similar::list_similar_items))
        .route("/api/items/{item}/families", get(items::list_families))
        .route("/api/dialogue/{starter}", get(dialogue::get_dialogue))
        .route("/api/labels", post(labels::submit_label))
        .route("/health", get(metrics::get_health))
        .route("/metrics", get(metrics::get_metrics))
}

/// Applies the default and the range check of the `n` query parameter.
fn resolve_result_count(requested_count: Option<usize>) -> Result<usize> {
    let count = requested_count.unwrap_or(DEFAULT_RESULT_COUNT);
    if !(1..=MAX_RESULT_COUNT).contains(&count) {
        let message = format!("`n` must be from 1 to {MAX_RESULT_COUNT}, got {count}.");
        return Err(HttpError::bad_request(message));
    }
    Ok(count)
}

/// Builds a JSON object of an item's id, title and year, followed by the members of `extra_fields`.
fn build_item_json(recommender: &Recommender, item_id: ItemId, extra_fields: Value) -> Value {
    let title = recommender.titles.get(item_id);
    let mut item = json!({
        "item_id": item_id,
        "title": title.map_or("", |title| &title.title),
        "year": title.and_then(|title| title.year),
    });
    if let Value::Object(fields) = &mut item
        && let Value::Object(extra_fields) = extra_fields
    {
        fields.extend(extra_fields);
    }
    item
}
