use std::assert_matches;

use serde_json::{Value, json};

use super::*;

fn build_statements(build_statement: impl Fn(&str, Value) -> Value) -> Value {
    let build_date = |time, precision| json!({"time": time, "precision": precision});
    json!({
        "P31": [build_statement("normal", "Q202866".into())],
        "P345": [build_statement("deprecated", "tt0000001".into()), build_statement("normal", "tt0000002".into()), build_statement("preferred", "tt0012345".into())],
        "P577": [build_statement("normal", build_date("+1972-01-01T00:00:00Z", 11)), build_statement("normal", build_date("+1971-00-00T00:00:00Z", 9)), build_statement("normal", build_date("+1900-00-00T00:00:00Z", 7))],
        "P136": [build_statement("normal", "Q860626".into()), build_statement("normal", "Q1".into()), build_statement("normal", "Q2".into())],
        "P1657": [build_statement("normal", Value::Null), build_statement("normal", "Q18665334".into())],
    })
}

fn parse_rest_entity() -> Entity {
    let response = json!({
        "id": "Q5", "labels": {"de": "Ebbe", "mul": "Low Tide"}, "aliases": {"en": ["Ebb"]}, "sitelinks": {"enwiki": {"title": "Low Tide (film)"}},
        "statements": build_statements(|rank, content| json!({"rank": rank, "value": {"content": content}})),
    });
    parse_entities(response.to_string().as_bytes()).unwrap().remove(0)
}

#[test]
fn action_api_and_rest_api_yield_the_same_entity() {
    let claims = build_statements(|rank, value| {
        let value = value
            .as_str()
            .filter(|id| id.starts_with('Q'))
            .map_or(value.clone(), |id| json!({"id": id}));
        json!({"rank": rank, "mainsnak": {"datavalue": {"value": value}}})
    });
    let response = json!({"entities": {
        "Q4": {"id": "Q4", "missing": ""},
        "Q5": {"id": "Q5", "labels": {"mul": {"value": "Low Tide"}}, "aliases": {"en": [{"value": "Ebb"}]},
            "sitelinks": {"enwiki": {"title": "Low Tide (film)"}}, "claims": claims},
    }});
    assert_eq!(parse_entities(response.to_string().as_bytes()), Ok(vec![parse_rest_entity()]));
}

#[test]
fn to_page_resolves_item_ids_with_labels() {
    let entity = parse_rest_entity();
    assert_eq!(entity.referenced_item_ids().collect::<Vec<_>>(), ["Q1", "Q2"]);
    let page = entity.to_page(&[("Q1".into(), "buddy film".into())].into()).unwrap();
    assert_eq!(
        json!(page.ids),
        json!({"imdb": "tt0012345", "wikidata": "Q5", "wikipedia": "Low Tide (film)"})
    );
    assert_eq!((page.record.year, page.record.mpaa.as_deref()), (Some(1971), Some("PG")));
    assert_eq!(page.record.genres, ["Comedy", "Romance", "Animation"]);
    assert_eq!(page.record.keywords, ["buddy"]);
}

#[test]
fn genres_are_matched_by_whole_words() {
    let list_genres = |label| genres::find_broad_genres(label).collect::<Vec<_>>();
    assert_eq!(list_genres("science-fiction comedy-drama film"), ["Comedy", "Drama", "Sci-Fi"]);
    assert_eq!(list_genres("live-action/animated film"), ["Animation"]);
    assert!(list_genres("award-winning transport film").is_empty());
}

#[test]
fn rejects_people_and_api_errors() {
    let person = r#"{"entities": {"Q6": {"id": "Q6", "labels": [], "claims": {"P345": [{"mainsnak": {"datavalue": {"value": "nm0000001"}}}]}}}}"#;
    assert_eq!(parse_text(person), Err(ParseError::NotAWork));
    assert_eq!(parse_text(r#"{"error": {"code": "maxlag"}}"#), Err(ParseError::Throttled));
    assert_eq!(
        parse_text(r#"{"code": "resource-not-found", "message": "No."}"#),
        Err(ParseError::NotFound)
    );
}

#[test]
fn sparql_rows_have_unprefixed_ids_and_truncation_is_an_error() {
    let response = r#"{"head": {}, "results": {"bindings": [
        {"item": {"type": "uri", "value": "http://www.wikidata.org/entity/Q5"}, "imdb": {"value": "tt0012345"}}]}}"#;
    assert_eq!(
        json!(parse_sparql_rows(response.as_bytes()).unwrap()),
        json!([{"imdb": "tt0012345", "item": "Q5"}])
    );
    assert_eq!(parse_text(response).unwrap().get_id("imdb"), Some("tt0012345"));
    assert_matches!(
        parse_text(&format!("{}TimeoutException", &response[..60])),
        Err(ParseError::Malformed(_))
    );
}
