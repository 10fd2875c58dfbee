//! The requests to Wikidata's Action API, and the parsing of their responses.

use guru_parsers::{
    ParseError,
    wikidata::{Entity, Labels, parse_entities},
    wikipedia::QueryResponse,
};
use guru_schema::tables::Outcome;

use super::{
    entity::{build_identity, find_entity},
    lookup::is_item_id,
};
use crate::{
    archive::warc::compute_digest,
    record::ResourceResult,
    resource::ResourceKind,
    sources::common::mediawiki::{
        ApiOperation, BatchEntry, BatchResponse, MAX_BATCH_SIZE, join_with_pipes,
    },
};

/// CirrusSearch limits a query of keywords to 4,096 characters, and an IMDb id takes up to 16.
pub const MAX_IDS_PER_SEARCH: usize = 200;
/// Other text is limited to 300 characters.
const MAX_SEARCH_TITLE_CHARS: usize = 250;

/// The operation for each resource kind. A lookup determines the entities, and those the labels.
pub const OPERATIONS: [(ResourceKind, &ApiOperation); 5] = [
    (ResourceKind::ImdbIdSearch, &SEARCH_BY_IMDB_ID),
    (ResourceKind::Entity, &GET_ENTITIES),
    (ResourceKind::Sitelink, &GET_BY_SITELINK),
    (ResourceKind::TitleSearch, &SEARCH_BY_TITLE),
    (ResourceKind::Label, &GET_LABELS),
];

const SEARCH_BY_IMDB_ID: ApiOperation = ApiOperation {
    fixed_parameters: &[
        ("action", "query"),
        ("list", "search"),
        ("srlimit", "500"),
        ("srprop", ""),
    ],
    names_parameter: "srsearch",
    format_names: format_imdb_id_query,
    batch_size: MAX_IDS_PER_SEARCH,
    bisect_on_error: true,
    parse_response: parse_search_response,
};

const SEARCH_BY_TITLE: ApiOperation = ApiOperation {
    fixed_parameters: &[("action", "query"), ("list", "search"), ("srlimit", "10"), ("srprop", "")],
    format_names: format_title_query,
    batch_size: 1,
    ..SEARCH_BY_IMDB_ID
};

const GET_BY_SITELINK: ApiOperation = ApiOperation {
    fixed_parameters: &[
        ("action", "wbgetentities"),
        ("sites", "enwiki"),
        ("props", "sitelinks"),
        ("sitefilter", "enwiki"),
    ],
    names_parameter: "titles",
    format_names: join_with_pipes,
    batch_size: MAX_BATCH_SIZE,
    // `SEARCH_BY_TITLE` is the fallback for the entries of a failed batch.
    bisect_on_error: false,
    parse_response: parse_sitelink_response,
};

const GET_ENTITIES: ApiOperation = ApiOperation {
    fixed_parameters: &[
        ("action", "wbgetentities"),
        ("props", "labels|aliases|claims|sitelinks"),
        ("languages", "en|mul"),
        ("sitefilter", "enwiki"),
    ],
    names_parameter: "ids",
    format_names: join_with_pipes,
    batch_size: MAX_BATCH_SIZE,
    bisect_on_error: true,
    parse_response: parse_entity_response,
};

const GET_LABELS: ApiOperation = ApiOperation {
    fixed_parameters: &[("action", "wbgetentities"), ("props", "labels"), ("languages", "en|mul")],
    parse_response: parse_label_response,
    ..GET_ENTITIES
};

/// P345 is the IMDb id property.
fn format_imdb_id_query(imdb_ids: &[&str]) -> String {
    format!("haswbstatement:P345={}", imdb_ids.join("|P345="))
}

fn format_title_query(titles: &[&str]) -> String {
    let phrase: String =
        titles[0].replace(['"', '\\'], " ").chars().take(MAX_SEARCH_TITLE_CHARS).collect();
    format!("\"{phrase}\" haswbstatement:P345")
}

/// The result of a lookup that returned `item_ids`.
pub fn build_lookup_result(entry: &BatchEntry, mut item_ids: Vec<String>) -> ResourceResult {
    item_ids.retain(|id| is_item_id(id));
    let outcome = if item_ids.is_empty() { Outcome::Missing } else { Outcome::Fetched };
    ResourceResult { outlinks: item_ids, ..entry.build_result(outcome) }
}

/// The response does not say which term matched which item, so every entry gets all the items.
fn parse_search_response(entries: &[BatchEntry], body: &[u8]) -> Result<BatchResponse, ParseError> {
    let item_ids = QueryResponse::parse(body)?.search_results;
    let first_result = build_lookup_result(&entries[0], item_ids);
    let outcome = first_result.outcome;
    let other_results = entries[1..]
        .iter()
        .map(|entry| ResourceResult { shares_outlinks: true, ..entry.build_result(outcome) });
    Ok([first_result].into_iter().chain(other_results).collect())
}

fn parse_sitelink_response(
    entries: &[BatchEntry],
    body: &[u8],
) -> Result<BatchResponse, ParseError> {
    let entities = parse_entities(body)?;
    let results = entries.iter().map(|entry| {
        let item_ids = entities
            .iter()
            .filter(|entity| entity.article_title.as_ref() == Some(&entry.key.name))
            .map(|entity| entity.id.clone());
        build_lookup_result(entry, item_ids.collect())
    });
    Ok(results.collect())
}

fn parse_entity_response(entries: &[BatchEntry], body: &[u8]) -> Result<BatchResponse, ParseError> {
    // This operation has no continuation, and an omitted entity would be treated as deleted.
    if memchr::memmem::find(body, b"This result was truncated").is_some() {
        return Err(ParseError::Malformed(
            "the response was truncated at the API's size limit".into(),
        ));
    }
    let entities = parse_entities(body)?;
    Ok(entries.iter().map(|entry| build_entity_result(entry, &entities)).collect())
}

fn build_entity_result(entry: &BatchEntry, entities: &[Entity]) -> ResourceResult {
    let Some(entity) = find_entity(entities, &entry.key.name) else {
        return entry.build_result(Outcome::Missing);
    };
    let page = match entity.to_page(&Labels::new()) {
        Ok(page) => page,
        Err(error) => return entry.build_error_result(Outcome::Rejected, error),
    };
    let outlinks: Vec<String> =
        entity.referenced_item_ids().filter(|id| is_item_id(id)).map(str::to_owned).collect();
    let identity = build_identity(entity, &page);

    // Bots edit items frequently, so the version is a hash of the parsed fields only.
    let json = serde_json::to_vec(&(&page, &identity, &outlinks)).expect("serialisable data");
    let version = compute_digest(&[&json])["sha256:".len()..][..16].to_owned();

    let matching_targets = entry.targets.iter().filter(|target| {
        target.matches(&identity, true)
            || (entry.targets.len() == 1 && target.matches_title_and_year(&identity))
    });
    ResourceResult {
        items: matching_targets.flat_map(|target| target.items.clone()).collect(),
        outlinks,
        identity: Some(Box::new(identity)),
        ..entry.build_versioned_result(version)
    }
}

fn parse_label_response(entries: &[BatchEntry], body: &[u8]) -> Result<BatchResponse, ParseError> {
    let entities = parse_entities(body)?;
    let results = entries.iter().map(|entry| {
        match find_entity(&entities, &entry.key.name).and_then(|entity| entity.label.clone()) {
            Some(label) => entry.build_versioned_result(label),
            None => entry.build_result(Outcome::Missing),
        }
    });
    Ok(results.collect())
}
