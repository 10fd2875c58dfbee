//! The free-text search endpoint.

use axum::response::Response;
use axum_extra::extract::Query;
use guru_recommend::{SearchResult, TextQuery};
use serde::{Deserialize, Serialize};

use super::{filter::FilterParams, resolve_result_count};
use crate::{http_error::Result, item_reference::ItemReference, state::SharedState};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TextSearchParams {
    #[serde(rename = "q")]
    text: String,
    #[serde(rename = "n")]
    count: Option<usize>,
    #[serde(default)]
    exclude: Vec<ItemReference>,
    category: Option<String>,
    from_year: Option<i32>,
    to_year: Option<i32>,
    snapshot: Option<u64>,
}

#[derive(Serialize)]
struct TextSearchResponse {
    snapshot: u64,
    items: Vec<SearchResult>,
    /// Explains why there are fewer items than requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
}

pub async fn search_text(
    state: SharedState,
    Query(params): Query<TextSearchParams>,
) -> Result<Response> {
    let count = resolve_result_count(params.count)?;
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.get_or_load(params.snapshot)?;
            let filter_params = FilterParams {
                category: params.category.as_deref(),
                from_year: params.from_year,
                to_year: params.to_year,
                exclude: &params.exclude,
            };
            let query = TextQuery { count, filter: filter_params.resolve(&snapshot)? };
            let items = snapshot.recommender.search_text(&params.text, &query)?;
            let notice = (items.len() < count).then(|| {
                let subject = if items.is_empty() { "nothing" } else { "nothing else" };
                format!(
                    "Found {} of the {count} asked for: {subject} matches the request.",
                    items.len()
                )
            });
            snapshot.build_json_response(&TextSearchResponse {
                snapshot: snapshot.number(),
                items,
                notice,
            })
        })
        .await
}
