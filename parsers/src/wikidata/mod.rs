//! Wikidata: a work's ids on other sites, its year, genres and MPAA rating.
//!
//! Search responses have the Action API's `action=query` format: parse them with
//! [`QueryResponse::parse`](crate::wikipedia::QueryResponse::parse).

mod entity;
mod genres;
mod items;
mod sparql;
mod wikibase;

pub use entity::{Entity, Labels};
pub use sparql::{SparqlRow, parse_sparql_rows};
pub use wikibase::parse_entities;

use crate::{
    ParseError, ParsedPage, Selectors, error::find_first_ok, page::Attribution,
    response::parse_response,
};

const ATTRIBUTION: Attribution = Attribution::new("wikidata", "CC0 1.0");

/// The property that holds a work's id on each site, by source name.
const SITE_ID_PROPERTIES: [(&str, &str); 5] = [
    ("imdb", "P345"),
    ("rottentomatoes", "P1258"),
    ("tcm", "P2631"),
    ("tvguide", "P3804"),
    ("tmdb", "P4947"),
];

/// Parses a Wikibase or SPARQL response. See [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, ATTRIBUTION)
}

fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    let is_sparql = regex!(r#"^\{\s*"(?:head|results)""#).is_match(text);
    let entities = if is_sparql {
        sparql::group_rows_by_entity(&parse_sparql_rows(text.as_bytes())?)
    } else {
        parse_entities(text.as_bytes())?
    };
    let labels: Labels = entities
        .iter()
        .filter_map(|entity| Some((entity.id.clone(), entity.label.clone()?)))
        .collect();
    find_first_ok(entities.iter().map(|entity| entity.to_page(&labels)))
}

#[cfg(test)]
mod tests;
