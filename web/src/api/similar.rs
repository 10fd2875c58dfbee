//! The "more like this" endpoint.

use axum::{extract::Path, response::Response};
use axum_extra::extract::Query;
use guru_recommend::{SimilarQuery, Suggestion, ranker::Method};
use guru_schema::ItemId;
use serde::{Deserialize, Serialize};

use super::{filter::FilterParams, resolve_result_count};
use crate::{
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    snapshot::{LoadedSnapshot, wrap_json_body},
    state::SharedState,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SimilarParams {
    #[serde(rename = "n")]
    count: Option<usize>,
    method: Option<String>,
    #[serde(default)]
    with: Vec<ItemReference>,
    #[serde(default)]
    exclude: Vec<ItemReference>,
    category: Option<String>,
    from_year: Option<i32>,
    to_year: Option<i32>,
    per_franchise: Option<usize>,
    snapshot: Option<u64>,
}

impl SimilarParams {
    /// Whether the `similar` table answers the request, if its lists are long enough.
    fn is_precomputed(&self) -> bool {
        self.method.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(Method::Learned.name()))
            && self.per_franchise.is_none()
            && self.with.is_empty()
            && self.as_filter_params().is_empty()
    }

    /// Validates the parameters against `snapshot`. Only a filter makes it read a table.
    fn resolve(&self, snapshot: &LoadedSnapshot) -> Result<SimilarQuery> {
        let method = match &self.method {
            Some(name) => Method::find_by_name(&snapshot.recommender.rationales, name)
                .map_err(HttpError::bad_request)?,
            None => Method::Learned,
        };
        Ok(SimilarQuery {
            count: resolve_result_count(self.count)?,
            method,
            with_items: snapshot.resolve_items(&self.with)?,
            filter: self.as_filter_params().resolve(snapshot)?,
            per_franchise: self.per_franchise,
        })
    }

    fn as_filter_params(&self) -> FilterParams<'_> {
        FilterParams {
            category: self.category.as_deref(),
            from_year: self.from_year,
            to_year: self.to_year,
            exclude: &self.exclude,
        }
    }
}

#[derive(Serialize)]
struct SimilarResponse {
    snapshot: u64,
    items: Vec<Suggestion>,
    /// Explains why there are fewer items than requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
}

pub async fn list_similar_items(
    state: SharedState,
    Path(item): Path<ItemReference>,
    Query(params): Query<SimilarParams>,
) -> Result<Response> {
    // Fast path: a short prefix of a precomputed neighbour list is in memory, so reading it costs
    // less than dispatching to the blocking pool.
    if params.is_precomputed() && params.snapshot.is_none() {
        let snapshot = state.snapshots.current();
        let query = params.resolve(&snapshot)?;
        if 2 * query.count <= snapshot.recommender.ranker_settings.neighbours {
            return get_cached_response(&snapshot, snapshot.resolve_item(&item)?, &query);
        }
    }

    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.get_or_load(params.snapshot)?;
            let item_id = snapshot.resolve_item(&item)?;
            let query = params.resolve(&snapshot)?;
            if !query.with_items.is_empty() {
                snapshot.load_scorer(query.method)?;
            } else if !params.is_precomputed()
                || query.count > snapshot.recommender.ranker_settings.neighbours
            {
                snapshot.prepare_method(query.method)?;
            }
            snapshot.build_json_response(&find_similar(&snapshot, item_id, &query)?)
        })
        .await
}

/// Serves an unfiltered `query` from the snapshot's response cache, filling the cache on a miss.
fn get_cached_response(
    snapshot: &LoadedSnapshot,
    item_id: ItemId,
    query: &SimilarQuery,
) -> Result<Response> {
    let body = snapshot.similar_responses.get_or_insert_with(&(item_id, query.count), || {
        snapshot.encode_json(&find_similar(snapshot, item_id, query)?)
    })?;
    Ok(wrap_json_body(body))
}

fn find_similar(
    snapshot: &LoadedSnapshot,
    item_id: ItemId,
    query: &SimilarQuery,
) -> Result<SimilarResponse> {
    let items = snapshot.recommender.find_similar(item_id, query)?;
    let mut notice = None;
    if items.len() < query.count {
        notice = Some(format!(
            "Found {} of the {} asked for: no other similar item meets the request.",
            items.len(),
            query.count
        ));
    }
    Ok(SimilarResponse { snapshot: snapshot.number(), items, notice })
}
