//! Bulk lookup of items by IMDb id, through the SPARQL endpoint.

use std::collections::VecDeque;

use guru_parsers::{ParseError, wikidata::parse_sparql_rows};
use guru_schema::tables::Outcome;
use reqwest::header::ACCEPT;
use url::Url;

use super::operations::build_lookup_result;
use crate::{
    http::Request,
    record::ResourceResult,
    resource::ResourceKind,
    source_api::FetchTask,
    sources::common::mediawiki::{BatchEntry, list_due_entries},
};

/// The endpoint's usage policy prefers few, large queries.
pub const MAX_IDS_PER_QUERY: usize = 5000;
/// Fewer ids are not worth a request to another service.
const MIN_IDS_PER_QUERY: usize = 18;
/// A failed query of at least this many ids may have exceeded the time limit, and is split.
const MIN_IDS_TO_SPLIT: usize = 2000;
/// The number of consecutive failures after which the service is considered unavailable.
const MAX_CONSECUTIVE_FAILURES: u32 = 3;

/// Looks up the IMDb ids that are due. The search API is the fallback for the ids that remain.
pub async fn query_imdb_ids(task: FetchTask<'_>) {
    let config = &task.source.config;
    let Some(url) = &config.sparql_url else { return };
    let entries = list_due_entries(task, ResourceKind::ImdbIdSearch);
    let mut queue: VecDeque<_> = entries
        .chunks(MAX_IDS_PER_QUERY)
        .filter(|batch| batch.len() >= MIN_IDS_PER_QUERY)
        .collect();
    let mut failure_count = 0;
    while failure_count < MAX_CONSECUTIVE_FAILURES
        && let Some(batch) = queue.pop_front()
    {
        let request = build_request(url, batch);
        let Ok(mut attempt) = task.context.send_request(config, &request).await else { return };
        if let Some(response) = attempt.get_fetched_response() {
            match parse_response(batch, &response.body) {
                Ok(results) => attempt.record.results = results,
                Err(error) => attempt.record.mark_failed(error),
            }
        }
        let has_failed = attempt.record.outcome != Outcome::Fetched;
        task.context.record_attempt(config, attempt).await;
        failure_count = if has_failed { failure_count + 1 } else { 0 };
        if has_failed && batch.len() >= MIN_IDS_TO_SPLIT {
            queue.extend(batch.chunks(batch.len().div_ceil(2)));
        }
    }
}

fn build_request(url: &Url, entries: &[BatchEntry]) -> Request {
    let imdb_ids: String = entries.iter().map(|entry| format!("\"{}\" ", entry.key.name)).collect();
    let query = format!(
        "PREFIX wdt: <http://www.wikidata.org/prop/direct/>\n\
         SELECT ?imdb ?item WHERE {{ VALUES ?imdb {{ {imdb_ids}}} ?item wdt:P345 ?imdb }}"
    );
    let request = Request {
        form: Some(vec![("query", query)]),
        retries_errors: false,
        ..Request::new(url.clone())
    };
    request.with_header(ACCEPT, Some("application/sparql-results+json"))
}

/// The endpoint lags behind Wikidata, so an id without rows gets no result and remains due.
fn parse_response(entries: &[BatchEntry], body: &[u8]) -> Result<Vec<ResourceResult>, ParseError> {
    let mut items_by_imdb_id = foldhash::HashMap::<String, Vec<String>>::default();
    for mut row in parse_sparql_rows(body)? {
        let imdb_id = row.remove("imdb").unwrap_or_default();
        items_by_imdb_id.entry(imdb_id).or_default().extend(row.remove("item"));
    }
    let mut results = Vec::new();
    for entry in entries {
        if let Some(item_ids) = items_by_imdb_id.remove(&entry.key.name) {
            results.push(build_lookup_result(entry, item_ids));
        }
    }
    Ok(results)
}
