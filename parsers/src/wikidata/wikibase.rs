//! Entity JSON from Wikibase's Action API and REST API.

use serde::Deserialize;
use serde_json::Value;

use super::Entity;
use crate::{
    ParseError,
    json::Entries,
    mediawiki::{ApiError, Flag},
};

/// The language codes of labels and aliases, in order of precedence.
const LANGUAGES: [&str; 2] = ["en", "mul"];

/// Wikibase's precision for a year. Lower values are decades, centuries and longer periods.
const YEAR_PRECISION: u64 = 9;

/// Parses a response of `wbgetentities`, `Special:EntityData` or the REST API. Ids that do not
/// exist are omitted.
pub fn parse_entities(body: &[u8]) -> Result<Vec<Entity>, ParseError> {
    let response: RawEntity = serde_json::from_slice(body)?;
    if let Some(error) = response.error {
        return Err(error.into());
    }
    if let Some(entities) = response.entities {
        let existing_entities = entities.into_values().filter(|entity| entity.missing.is_none());
        return Ok(existing_entities.map(Entity::from).collect());
    }

    // The REST API returns an error or an entity as the top-level object.
    if response.code.is_some() {
        return Err(serde_json::from_slice::<ApiError>(body)?.into());
    }
    if response.id.is_empty() {
        return Err(ParseError::malformed("the object has neither `entities` nor `id`"));
    }
    Ok(vec![response.into()])
}

/// An entity in either API's format, or the envelope of several entities or an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawEntity {
    error: Option<ApiError>,
    code: Option<String>,
    entities: Option<Entries<RawEntity>>,
    id: String,
    missing: Flag,
    redirects: Value,
    labels: Entries<Value>,
    aliases: Entries<Vec<Value>>,
    sitelinks: Entries<Sitelink>,
    #[serde(alias = "statements")]
    claims: Entries<Vec<Statement>>,
}

#[derive(Deserialize)]
struct Sitelink {
    title: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Statement {
    rank: String,
    #[serde(alias = "value")]
    mainsnak: Snak,
}

/// Wikibase's term for a statement's value: `datavalue` in the Action API, `content` in REST.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Snak {
    datavalue: Value,
    content: Value,
}

impl Snak {
    /// Returns the string, item id or timestamp. A date less precise than a year is `None`.
    fn to_text(&self) -> Option<String> {
        let value = self.datavalue.get("value").unwrap_or(&self.content);
        if value["precision"].as_u64().is_some_and(|precision| precision < YEAR_PRECISION) {
            return None;
        }

        let text = value
            .as_str()
            .or_else(|| ["id", "time", "text"].iter().find_map(|key| value[key].as_str()));
        match text {
            Some(text) => Some(text.to_owned()),
            None => Some(format!("Q{}", value["numeric-id"].as_u64()?)),
        }
    }
}

impl From<RawEntity> for Entity {
    fn from(mut raw_entity: RawEntity) -> Self {
        let label =
            LANGUAGES.iter().find_map(|language| parse_term(raw_entity.labels.remove(language)?));
        let aliases = LANGUAGES
            .iter()
            .filter_map(|language| raw_entity.aliases.remove(language))
            .flatten()
            .filter_map(parse_term)
            .collect();
        let claims = raw_entity
            .claims
            .0
            .into_iter()
            .map(|(property, statements)| (property, list_values_by_rank(statements)))
            .collect();
        Self {
            id: raw_entity.id,
            redirected_from: raw_entity.redirects["from"].as_str().map(str::to_owned),
            label,
            aliases,
            article_title: raw_entity.sitelinks.remove("enwiki").map(|sitelink| sitelink.title),
            claims,
        }
    }
}

/// Parses a label or an alias, which is a string or an object with a `value`.
fn parse_term(term: Value) -> Option<String> {
    term.as_str().or(term["value"].as_str()).map(str::to_owned)
}

/// Returns the values of `statements`, with preferred ones first and deprecated ones omitted.
fn list_values_by_rank(mut statements: Vec<Statement>) -> Vec<String> {
    statements.retain(|statement| statement.rank != "deprecated");
    statements.sort_by_key(|statement| statement.rank != "preferred");
    statements.iter().filter_map(|statement| statement.mainsnak.to_text()).collect()
}
