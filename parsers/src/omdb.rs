//! OMDb's JSON responses. An error can have any HTTP status, so it is detected from the body.

use serde_json::Value;

use crate::{
    ParseError, ParsedPage, Selectors, WorkKind, error::find_first_ok, field::Field, json,
    page::Attribution, response::parse_response,
};

pub(crate) const ATTRIBUTION: Attribution = Attribution::new("omdb", "CC BY-NC 4.0");

const FIELDS_BY_KEY: [(&str, Field); 11] = [
    ("Title", Field::Title),
    ("Year", Field::Year),
    ("Plot", Field::Synopsis),
    ("Rated", Field::Mpaa),
    ("Genre", Field::Genres),
    ("Director", Field::Directors),
    ("Writer", Field::Writers),
    ("Actors", Field::Stars),
    ("Country", Field::Countries),
    ("Language", Field::Languages),
    ("Awards", Field::Awards),
];

/// Parses a title, a search result or an array of them. See [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, ATTRIBUTION)
}

fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    let responses: Value = serde_json::from_str(text)?;
    find_first_ok(json::as_slice(&responses).iter().map(parse_object))
}

fn parse_object(response: &Value) -> Result<ParsedPage, ParseError> {
    if let Some(message) = response["Error"].as_str() {
        return Err(classify_error(message));
    }

    let work = response["Search"].get(0).unwrap_or(response);
    let mut page = ParsedPage::default();
    for (key, field) in FIELDS_BY_KEY {
        let Some(value) = work[key].as_str() else { continue };
        // Two spaces follow a comma that is part of a value: "Greek,  Ancient".
        let value = if field == Field::Languages { &value.replace(",  ", " ") } else { value };
        field.merge_value(&mut page.record, &html_escape::decode_html_entities(value));
    }
    if page.record.title.is_none() {
        return Err(ParseError::malformed("the object has neither `Title` nor `Error`"));
    }

    page.add_id("imdb", work["imdbID"].as_str().unwrap_or_default());
    page.kind = match work["Type"].as_str() {
        Some("series") => WorkKind::Series,
        Some("episode") => WorkKind::Episode,
        Some("game") => WorkKind::Other,
        _ => WorkKind::Film,
    };
    Ok(page)
}

/// OMDb has no error codes, so errors are classified by their message.
fn classify_error(message: &str) -> ParseError {
    const NOT_FOUND_PHRASES: [&str; 3] = ["not found", "incorrect imdb id", "error getting data"];
    let lowercase_message = message.to_lowercase();
    if lowercase_message.contains("limit reached") {
        ParseError::QuotaExceeded
    } else if lowercase_message.contains("api key") {
        ParseError::InvalidKey
    } else if NOT_FOUND_PHRASES.iter().any(|phrase| lowercase_message.contains(phrase)) {
        ParseError::NotFound
    } else {
        ParseError::Api { code: "False".into(), info: message.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_roles_and_placeholder_values() {
        let body = br#"{"Title": "Low Tide", "Year": "1971\u20131974", "Rated": "NOT RATED", "Plot": "N/A",
            "Director": "N/A", "Writer": "Ada Roe (story: part one), Ada Roe (screenplay), Ian Orr",
            "Language": "Greek,  Ancient (to 1453), Welsh", "imdbID": "tt0012345", "Type": "series"}"#;
        let page = parse(body, None, &Selectors::default()).unwrap();
        assert_eq!((page.kind, page.get_id("imdb")), (WorkKind::Series, Some("tt0012345")));
        let record = page.record;
        assert_eq!((record.year, record.mpaa, record.synopsis), (Some(1971), None, None));
        assert!(record.directors.is_empty());
        assert_eq!(record.writers, ["Ada Roe", "Ian Orr"]);
        assert_eq!(record.languages, ["Greek Ancient", "Welsh"]);
    }

    #[test]
    fn classifies_errors_by_message() {
        for (message, expected) in [
            ("Request limit reached!", ParseError::QuotaExceeded),
            ("Invalid API key!", ParseError::InvalidKey),
            ("No API key provided.", ParseError::InvalidKey),
            ("Movie not found!", ParseError::NotFound),
            ("Incorrect IMDb ID.", ParseError::NotFound),
        ] {
            assert_eq!(
                parse_text(&format!(r#"{{"Response": "False", "Error": "{message}"}}"#)),
                Err(expected)
            );
        }
    }
}
