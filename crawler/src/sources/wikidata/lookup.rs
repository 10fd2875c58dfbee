//! Selects the Wikidata item of a target from the stored lookup results.

use guru_schema::text::to_title_key;

use crate::{
    record::Identity,
    resource::{ResourceKey, ResourceKind},
    sources::common::{
        mediawiki::is_valid_title,
        wikimedia::{WIKIDATA, WIKIPEDIA, guess_article_titles},
    },
    state::CrawlState,
    target::CrawlTarget,
};

/// Whether `id` has the form `Q123`.
pub fn is_item_id(id: &str) -> bool {
    id.strip_prefix('Q').is_some_and(is_number)
}

fn is_imdb_id(id: &str) -> bool {
    id.strip_prefix("tt").is_some_and(is_number)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The lookups that can find the item of `target`, cheapest first.
pub fn list_lookup_keys(target: &CrawlTarget) -> Vec<ResourceKey> {
    match build_id_key(target) {
        // Without a year, a title cannot overrule an IMDb id.
        Some(key) if key.kind == ResourceKind::Entity || target.years.is_empty() => vec![key],
        id_key => id_key.into_iter().chain(list_title_keys(target)).collect(),
    }
}

/// The item of `target` if its id is known, or else the lookup of its IMDb id.
pub fn build_id_key(target: &CrawlTarget) -> Option<ResourceKey> {
    if let Some(id) = target.get_id(WIKIDATA).filter(|id| is_item_id(id)) {
        return Some(ResourceKey::new(ResourceKind::Entity, id));
    }
    let imdb_id = target.get_id("imdb").filter(|id| is_imdb_id(id))?;
    Some(ResourceKey::new(ResourceKind::ImdbIdSearch, imdb_id))
}

fn list_title_keys(target: &CrawlTarget) -> Vec<ResourceKey> {
    let article_title = target.get_id(WIKIPEDIA).map(str::to_owned);
    let sitelink_keys = article_title
        .into_iter()
        .chain(guess_article_titles(target))
        .filter(|title| is_valid_title(title))
        .map(|title| ResourceKey::new(ResourceKind::Sitelink, title));
    let search_keys =
        target.titles.iter().map(|title| ResourceKey::new(ResourceKind::TitleSearch, title));
    sitelink_keys.chain(search_keys).collect()
}

/// The outlinks of the stored result for `key`, as keys of `kind`.
pub fn list_outlink_keys(
    state: &CrawlState,
    key: &ResourceKey,
    kind: ResourceKind,
) -> Vec<ResourceKey> {
    state.list_outlinks(key).iter().map(|name| ResourceKey::new(kind, name)).collect()
}

/// The entities that the lookup `lookup_key` returned.
pub fn list_candidate_entities(state: &CrawlState, lookup_key: &ResourceKey) -> Vec<ResourceKey> {
    match lookup_key.kind {
        ResourceKind::Entity => vec![lookup_key.clone()],
        _ => list_outlink_keys(state, lookup_key, ResourceKind::Entity),
    }
}

/// The stored entity that matches `target`.
pub fn find_best_entity(state: &CrawlState, target: &CrawlTarget) -> Option<ResourceKey> {
    let is_found_by_id = target.get_id(WIKIDATA).is_some();
    let is_match = |identity: &Identity| target.matches(identity, is_found_by_id);
    match build_id_key(target) {
        Some(id_key) if id_key.kind == ResourceKind::Entity => {
            select_entity(state, target, [id_key], is_match)
        }
        Some(id_key) => {
            let keys = state.find_by_identity(&id_key.name);
            let candidates = keys.filter(|key| key.kind == ResourceKind::Entity).cloned();
            select_entity(state, target, candidates, is_match)
                .or_else(|| find_entity_with_other_id(state, target, &id_key))
        }
        None => select_entity(state, target, list_title_candidates(state, target), is_match),
    }
}

/// Finds by title and year a film whose IMDb id is on no item, usually because IMDb has merged it
/// into another. An item whose own id has been looked up belongs to another film of the catalogue.
fn find_entity_with_other_id(
    state: &CrawlState,
    target: &CrawlTarget,
    id_key: &ResourceKey,
) -> Option<ResourceKey> {
    let is_listed = |imdb_id: &String| {
        state.get_last_outcome(&ResourceKey::new(ResourceKind::ImdbIdSearch, imdb_id)).is_some()
    };
    let is_match = |identity: &Identity| {
        // A match without a subtitle is too weak to overrule an id.
        let has_title = |title: &String| {
            identity.titles.iter().any(|other| to_title_key(other) == to_title_key(title))
        };
        !identity.imdb_ids().any(is_listed)
            && target.matches_title_and_year(identity)
            && target.titles.iter().any(has_title)
    };
    // The search by id also returns the items on which that id is deprecated.
    let mut candidates = list_candidate_entities(state, id_key);
    candidates.extend(list_title_candidates(state, target));
    select_entity(state, target, candidates, is_match)
}

fn list_title_candidates(state: &CrawlState, target: &CrawlTarget) -> Vec<ResourceKey> {
    list_title_keys(target).iter().flat_map(|key| list_candidate_entities(state, key)).collect()
}

/// Among the matching `candidates`, it prefers the exact year, then a film over a series, then one
/// that has an article.
fn select_entity(
    state: &CrawlState,
    target: &CrawlTarget,
    candidates: impl IntoIterator<Item = ResourceKey>,
    is_match: impl Fn(&Identity) -> bool,
) -> Option<ResourceKey> {
    let (_, best_key) = candidates
        .into_iter()
        .filter_map(|key| Some((state.get_identity(&key)?, key)))
        .filter(|(identity, _)| is_match(identity))
        .min_by_key(|(identity, _)| {
            let has_exact_year = identity.year.is_some_and(|year| target.years.contains(&year));
            (!has_exact_year, !identity.is_film, !identity.ids.contains_key(WIKIPEDIA))
        })?;
    Some(best_key)
}
