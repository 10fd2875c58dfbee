//! Mock Wikidata operations: SPARQL, `list=search` and `wbgetentities`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{Database, MockFilm, build_api_error};
use crate::RecordedRequest;

/// The item number of the first film, above that of any real item.
const FIRST_FILM_ITEM: usize = 1_000_000_000;
/// The item number of the first person or genre.
const FIRST_LABEL_ITEM: usize = 2_000_000_000;
/// CirrusSearch's limit on a query, excluding keywords such as `haswbstatement:`.
const MAX_SEARCH_TEXT_CHARACTERS: usize = 300;
/// Its limit on the whole query.
const MAX_SEARCH_CHARACTERS: usize = 4096;
/// The default and the maximum of `srlimit`.
const DEFAULT_SEARCH_RESULTS: usize = 10;
const MAX_SEARCH_RESULTS: usize = 500;
const MPAA_ITEM_IDS: [(&str, &str); 6] = [
    ("G", "Q18665330"),
    ("M/PG", "Q50321114"),
    ("PG", "Q18665334"),
    ("PG-13", "Q18665339"),
    ("R", "Q18665344"),
    ("NC-17", "Q18665349"),
];

fn format_film_item_id(film_index: usize) -> String {
    format!("Q{}", FIRST_FILM_ITEM + film_index)
}

/// Returns a row for each quoted IMDb id in `query` that belongs to a film.
pub(super) fn query_sparql(database: &Database, query: &str) -> Value {
    let mut bindings = Vec::new();
    for imdb_id in query.split('"') {
        if let Some(&index) = database.index_by_imdb_id.get(imdb_id) {
            let uri = format!("http://www.wikidata.org/entity/{}", format_film_item_id(index));
            bindings.push(json!({
                "imdb": {"type": "literal", "value": imdb_id},
                "item": {"type": "uri", "value": uri},
            }));
        }
    }
    json!({"head": {"vars": ["imdb", "item"]}, "results": {"bindings": bindings}})
}

/// Searches titles for the quoted phrase in `srsearch`. Without one, looks up the IMDb ids in it.
pub(super) fn search_items(database: &Database, request: &RecordedRequest) -> Value {
    let query = request.get_param("srsearch");
    let limit = request.get_param("srlimit").parse().unwrap_or(DEFAULT_SEARCH_RESULTS);
    let (text, _) = query.split_once("haswbstatement:").unwrap_or((query, ""));
    if text.chars().count() > MAX_SEARCH_TEXT_CHARACTERS
        || query.chars().count() > MAX_SEARCH_CHARACTERS
    {
        return build_api_error("cirrussearch-query-too-long");
    }

    let film_indices: Vec<usize> = match query.split('"').nth(1).map(str::to_lowercase) {
        Some(phrase) => (0..database.films.len())
            .filter(|&index| database.films[index].title.to_lowercase().contains(&phrase))
            .collect(),
        None => query
            .split(['=', '|'])
            .filter_map(|id| database.index_by_imdb_id.get(id).copied())
            .collect(),
    };
    let results: Vec<_> = film_indices
        .into_iter()
        .take(MAX_SEARCH_RESULTS.min(limit))
        .map(|index| json!({"ns": 0, "title": format_film_item_id(index)}))
        .collect();
    json!({"batchcomplete": "", "query": {"search": results}})
}

/// Returns the entity for each of `keys`, which are item ids or article titles.
pub(super) fn get_entities(database: &Database, keys: &[&str], props: &str) -> Value {
    let mut entities = Map::new();
    for &key in keys {
        let entity = find_item_number(database, key)
            .and_then(|number| build_entity(database, number, props));
        let entity = entity.unwrap_or_else(|| json!({"id": key, "missing": ""}));
        let id = entity["id"].as_str().unwrap_or(key).to_owned();
        entities.insert(id, entity);
    }
    json!({"entities": entities, "success": 1})
}

/// Resolves an item id or an article title. As on Wikidata, a redirect's title does not resolve.
fn find_item_number(database: &Database, key: &str) -> Option<usize> {
    if let Some(&index) = database.index_by_title.get(key)
        && database.films[index].format_article_title() == key
    {
        return Some(FIRST_FILM_ITEM + index);
    }
    key.strip_prefix('Q')?.parse().ok()
}

fn build_entity(database: &Database, item_number: usize, props: &str) -> Option<Value> {
    if let Some(label_index) = item_number.checked_sub(FIRST_LABEL_ITEM) {
        return Some(build_labelled_item(item_number, database.labels.get(label_index)?));
    }

    let film = database.films.get(item_number.checked_sub(FIRST_FILM_ITEM)?)?;
    let mut entity = build_labelled_item(item_number, &film.title);
    entity["sitelinks"] =
        json!({"enwiki": {"site": "enwiki", "title": film.format_article_title()}});
    if props.contains("claims") {
        entity["claims"] = build_claims(database, film);
    }
    Some(entity)
}

fn build_labelled_item(item_number: usize, label: &str) -> Value {
    json!({
        "type": "item",
        "id": format!("Q{item_number}"),
        "labels": {"en": {"language": "en", "value": label}},
    })
}

fn build_claims(database: &Database, film: &MockFilm) -> Value {
    let mut values = vec![
        ("P31", json!({"id": "Q11424"})),
        ("P345", json!(film.imdb_id)),
        ("P577", json!({"time": format!("+{}-00-00T00:00:00Z", film.year), "precision": 9})),
    ];
    let rating = MPAA_ITEM_IDS.iter().find(|(rating, _)| film.mpaa.as_deref() == Some(rating));
    values.extend(rating.map(|(_, item_id)| ("P1657", json!({"id": item_id}))));
    values
        .extend(film.list_genre_labels().map(|label| ("P136", build_reference(database, &label))));
    values.extend(film.directors.iter().map(|name| ("P57", build_reference(database, name))));
    values.extend(film.writers.iter().map(|name| ("P58", build_reference(database, name))));
    values.extend(film.claims.iter().map(|(property, value)| (property.as_str(), json!(value))));

    let mut claims = HashMap::<_, Vec<_>>::new();
    for (property, value) in values {
        let snak =
            json!({"snaktype": "value", "property": property, "datavalue": {"value": value}});
        claims.entry(property).or_default().push(json!({"mainsnak": snak, "rank": "normal"}));
    }
    json!(claims)
}

/// Returns a claim value that refers to the person or genre with `label`.
fn build_reference(database: &Database, label: &str) -> Value {
    let label_index = database.labels.partition_point(|candidate| candidate.as_str() < label);
    json!({"id": format!("Q{}", FIRST_LABEL_ITEM + label_index)})
}
