//! Gives each discovered film its item: a listed one, the one it had before, or a new one.

use foldhash::HashSet;
use guru_schema::{
    ItemId,
    tables::{CatalogueRow, DiscoveryStatus, SiteId},
};

use super::{
    DISCOVERY_SOURCE, DiscoveredFilms,
    candidates::{Candidate, PreviousFilms, Subject},
    matching::{IdIndex, match_listed_items},
};
use crate::{
    sources::common::wikimedia::{WIKIDATA, WIKIPEDIA},
    target::CrawlTarget,
};

/// The ids of new items. They lie below those that text keys are hashed to.
const FIRST_ID: i64 = 900_000_000;
const ID_COUNT: i64 = 170_000_000;

/// The id of a new film, unless another item has it. It is the same in every lake.
pub fn derive_item_id(page_id: i64) -> ItemId {
    ItemId((FIRST_ID + page_id.rem_euclid(ID_COUNT)) as i32)
}

/// Builds the tables from `candidates`. `resolve_target` adds Wikidata's ids to a film.
pub fn assign_items(
    candidates: &[Candidate],
    listed: &[CrawlTarget],
    previous: &PreviousFilms,
    resolve_target: impl Fn(&CrawlTarget) -> CrawlTarget,
) -> DiscoveredFilms {
    let mut output = DiscoveredFilms::default();
    let mut films = Vec::new();
    for candidate in candidates {
        match &candidate.subject {
            Subject::Film(row) => films.push((candidate, row)),
            Subject::NotFilm => {
                output.discoveries.push(candidate.to_row(DiscoveryStatus::NotFilm, None));
            }
            Subject::Unknown => {
                output.discoveries.push(candidate.to_row(DiscoveryStatus::Pending, None));
            }
        }
    }
    // Of a film's pages, the article precedes the redirects to it.
    films.sort_by_key(|(candidate, row)| {
        (row.wikipedia_title.as_ref() != Some(&candidate.member.article), candidate.member.page_id)
    });

    let targets: Vec<_> =
        films.iter().map(|&(_, row)| resolve_target(&CrawlTarget::from_row(row.clone()))).collect();
    let resolved_listed: Vec<_> = listed.iter().map(&resolve_target).collect();
    let listed_items = match_listed_items(&targets, &resolved_listed);
    let previous_targets: Vec<_> =
        previous.iter_catalogue().map(|row| CrawlTarget::from_row(row.clone())).collect();
    let mut allocator = IdAllocator::new(listed, &previous_targets, &films);

    let mut seen_films = IdIndex::new();
    for ((&(candidate, row), target), listed_item) in films.iter().zip(&targets).zip(listed_items) {
        let (status, item_id) = if let Some(item_id) = seen_films.find_film(target) {
            (DiscoveryStatus::Duplicate, item_id)
        } else if let Some(item_id) = listed_item {
            output.ids.extend(build_article_id(item_id, row));
            (DiscoveryStatus::Matched, item_id)
        } else {
            let item_id = allocator.allocate_id(candidate, target);
            output.catalogue.push(build_added_row(item_id, row, target));
            (DiscoveryStatus::Added, item_id)
        };
        seen_films.insert_film(target, item_id);
        output.discoveries.push(candidate.to_row(status, Some(item_id)));
    }

    // An article that the input files name takes precedence.
    let items_with_article = listed.iter().filter(|target| target.get_id(WIKIPEDIA).is_some());
    let mut items_with_article: HashSet<_> =
        items_with_article.map(|target| target.items[0]).collect();
    output.ids.retain(|id| items_with_article.insert(id.item_id));
    output.ids.sort_by_key(|id| id.item_id);
    output.catalogue.sort_by_key(|row| row.item_id);
    output.discoveries.sort_by_key(|row| row.page_id);
    output
}

fn build_article_id(item_id: ItemId, row: &CatalogueRow) -> Option<SiteId> {
    let id = row.wikipedia_title.clone()?;
    Some(SiteId { item_id, site: WIKIPEDIA.into(), id, source: DISCOVERY_SOURCE.into() })
}

fn build_added_row(item_id: ItemId, row: &CatalogueRow, target: &CrawlTarget) -> CatalogueRow {
    let get_id = |site| target.get_id(site).map(str::to_owned);
    CatalogueRow {
        item_id,
        imdb_id: get_id("imdb"),
        tmdb_id: get_id("tmdb"),
        wikidata_id: get_id(WIKIDATA),
        ..row.clone()
    }
}

struct IdAllocator<'a> {
    /// The ids of the listed items, and those allocated so far.
    used_ids: HashSet<ItemId>,
    /// The ids of the previous discovery's additions.
    previous_ids: HashSet<ItemId>,
    /// The previous additions whose page is gone, by their ids on other sites.
    orphaned_films: IdIndex<'a, ItemId>,
}

impl<'a> IdAllocator<'a> {
    fn new(
        listed: &[CrawlTarget],
        previous_targets: &'a [CrawlTarget],
        films: &[(&Candidate, &CatalogueRow)],
    ) -> Self {
        let is_article = |(candidate, row): &&(&Candidate, &CatalogueRow)| {
            row.wikipedia_title.as_ref() == Some(&candidate.member.article)
        };
        let claimed_ids: HashSet<ItemId> = films
            .iter()
            .filter(is_article)
            .map(|(candidate, _)| candidate.provisional_id)
            .collect();
        let mut orphaned_films = IdIndex::new();
        for target in previous_targets {
            if !claimed_ids.contains(&target.items[0]) {
                orphaned_films.insert_film(target, target.items[0]);
            }
        }
        Self {
            used_ids: listed.iter().flat_map(|target| &target.items).copied().collect(),
            previous_ids: previous_targets.iter().map(|target| target.items[0]).collect(),
            orphaned_films,
        }
    }

    /// Returns the id that the film had on this page or, after a merge or a cut-and-paste move, on
    /// another. A new film gets the first free id at or after [`derive_item_id`].
    fn allocate_id(&mut self, candidate: &Candidate, target: &'a CrawlTarget) -> ItemId {
        let own_id = Some(candidate.provisional_id).filter(|id| self.previous_ids.contains(id));
        for id in own_id.into_iter().chain(self.orphaned_films.find_film(target)) {
            if self.used_ids.insert(id) {
                return id;
            }
        }
        let mut ids = (candidate.member.page_id..).map(derive_item_id);
        ids.find(|id| !self.previous_ids.contains(id) && self.used_ids.insert(*id))
            .expect("the range is unbounded")
    }
}
