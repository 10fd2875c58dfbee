//! Tests that cover every parser.

mod robustness;
mod saved_responses;

use crate::{
    ParseError, ParseFn, ParsedPage, Selectors, generic, imdb, omdb, rottentomatoes, tmdb,
    wikidata, wikipedia,
};

/// Each parser, by the source name that the test cases use.
const PARSERS: [(&str, ParseFn); 8] = [
    ("wikidata", wikidata::parse),
    ("wikipedia", wikipedia::parse),
    ("imdb", imdb::parse),
    ("rottentomatoes", rottentomatoes::parse),
    ("tcm", generic::parse_tcm),
    ("tvguide", generic::parse_tvguide),
    ("omdb", omdb::parse),
    ("tmdb", tmdb::parse),
];

/// Parses `body` with the parser of `source`, without a content type or selectors.
fn parse_body(source: &str, body: &[u8]) -> Result<ParsedPage, ParseError> {
    let (_, parse) = PARSERS.iter().find(|(name, _)| *name == source).unwrap();
    parse(body, None, &Selectors::default())
}
