//! JSON responses of the Wikidata Query Service.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Entity, SITE_ID_PROPERTIES};
use crate::ParseError;

/// One SPARQL result: values by variable name, with Wikidata URIs reduced to ids (`Q83495`,
/// `P345`).
pub type SparqlRow = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Response {
    results: Results,
}

#[derive(Deserialize)]
struct Results {
    bindings: Vec<BTreeMap<String, Term>>,
}

#[derive(Deserialize)]
struct Term {
    value: String,
}

/// Parses a SPARQL JSON response. One that a timeout truncated is [`ParseError::Malformed`].
pub fn parse_sparql_rows(body: &[u8]) -> Result<Vec<SparqlRow>, ParseError> {
    let response: Response = serde_json::from_slice(body)?;
    Ok(response.results.bindings.into_iter().map(convert_binding).collect())
}

fn convert_binding(binding: BTreeMap<String, Term>) -> SparqlRow {
    let uri_prefix = regex!(r"^https?://www\.wikidata\.org/(?:entity|prop/direct)/");
    binding
        .into_iter()
        .map(|(variable, term)| (variable, uri_prefix.replace(&term.value, "").into_owned()))
        .collect()
}

/// Builds one entity per value of the variable `item`, `film` or `s`. The other variables are named
/// after sources or properties.
pub(super) fn group_rows_by_entity(rows: &[SparqlRow]) -> Vec<Entity> {
    let mut entities = BTreeMap::<&str, Entity>::new();
    for row in rows {
        let Some(id) = ["item", "film", "s"].iter().find_map(|variable| row.get(*variable)) else {
            continue;
        };
        let entity =
            entities.entry(id).or_insert_with(|| Entity { id: id.clone(), ..Entity::default() });
        for (variable, value) in row {
            match variable.as_str() {
                "label" | "itemLabel" | "filmLabel" => entity.label = Some(value.clone()),
                "wikipedia" => entity.article_title = Some(value.clone()),
                _ => {
                    let property = resolve_property(variable).to_owned();
                    entity.claims.entry(property).or_default().push(value.clone());
                }
            }
        }
    }
    entities.into_values().collect()
}

/// Maps a source name to its id property. Returns any other `variable` unchanged.
fn resolve_property(variable: &str) -> &str {
    SITE_ID_PROPERTIES
        .iter()
        .find(|(site, _)| *site == variable)
        .map_or(variable, |(_, property)| property)
}
