//! Converts archived Wikidata entities to records.

use foldhash::HashMap;
use guru_parsers::{
    ParseError, ParsedPage,
    wikidata::{Entity, Labels, parse_entities},
};
use guru_schema::tables::Page;
use rayon::prelude::*;

use crate::{
    Result,
    record::Identity,
    resource::ResourceKind,
    source_api::{ParseTask, ParsedItem},
    sources::common::mediawiki::build_page_url,
    target::CrawlTarget,
};

const IMDB_ID_PROPERTY: &str = "P345";

/// Finds the entity for `id`, which may have been merged into another entity.
pub fn find_entity<'a>(entities: &'a [Entity], id: &str) -> Option<&'a Entity> {
    entities.iter().find(|entity| entity.id == id || entity.redirected_from.as_deref() == Some(id))
}

/// The identity of `page`, with all the IMDb ids of `entity`.
pub fn build_identity(entity: &Entity, page: &ParsedPage) -> Identity {
    let other_ids =
        entity.get_claim_values(IMDB_ID_PROPERTY).filter(|&id| Some(id) != page.get_id("imdb"));
    Identity { other_imdb_ids: other_ids.map(str::to_owned).collect(), ..Identity::from_page(page) }
}

pub fn parse_entity_pages<'p>(task: &ParseTask, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>> {
    let labels = load_labels(task, pages)?;
    let mut items = task.parse_batch_responses(pages, ResourceKind::Entity, |response, ids| {
        let entities = parse_entities(&response.body)?;
        let results = ids.iter().map(|id| {
            let entity = find_entity(&entities, id).ok_or(ParseError::NotFound)?;
            let mut page = task.config.add_attribution(entity.to_page(&labels)?);
            page.record.url = build_page_url(&response.url, &entity.id);
            let identity = build_identity(entity, &page);
            Ok((page, identity))
        });
        Ok(results.collect())
    })?;
    add_superseded_ids(&mut items, task.targets);
    Ok(items)
}

/// Adds a target's IMDb id to an entity that the crawl selected for it by title and year.
fn add_superseded_ids(items: &mut [ParsedItem], targets: &[CrawlTarget]) {
    let mut targets_by_item = HashMap::default();
    for target in targets {
        targets_by_item.extend(target.items.iter().map(|&item_id| (item_id, target)));
    }
    for item in items {
        if let Ok((_, identity)) = &mut item.result
            && let Some(target) = targets_by_item.get(&item.item_id)
            && let Some(imdb_id) = target.get_id("imdb")
            && !target.matches(identity, true)
            && target.matches_title_and_year(identity)
        {
            identity.other_imdb_ids.push(imdb_id.into());
        }
    }
}

/// Loads the labels from the `pages` without an item. A newer label overwrites an older one.
fn load_labels(task: &ParseTask, pages: &[&Page]) -> Result<Labels> {
    let label_pages: Vec<_> = pages.iter().rev().filter(|page| page.item_id.is_none()).collect();
    let batches: Vec<_> = label_pages
        .par_iter()
        .map(|page| Ok(parse_labels(&task.reader.read_response(&page.record_id)?.body)))
        .collect::<Result<_>>()?;
    Ok(batches.into_iter().flatten().collect())
}

/// Returns the requested id and the label of each entity that has a label.
fn parse_labels(body: &[u8]) -> Vec<(String, String)> {
    let entities = parse_entities(body).unwrap_or_default();
    entities
        .into_iter()
        .filter_map(|entity| Some((entity.redirected_from.unwrap_or(entity.id), entity.label?)))
        .collect()
}
