//! Selects the articles to fetch, and describes each film from its archived article.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use guru_schema::{
    ItemId, TimestampMicros,
    tables::{CatalogueRow, Discovery, DiscoveryStatus, Outcome},
};

use super::{
    DiscoveredFilms,
    ids::derive_item_id,
    listing::{Member, Walk, get_last_attempt_time},
    settings::{CATEGORY_PREFIX, DiscoverSettings},
};
use crate::{
    record::Identity,
    resource::{ResourceKey, ResourceKind},
    sources::common::wikimedia::{WIKIDATA, WIKIPEDIA},
    state::CrawlState,
    target::CrawlTarget,
};

/// The longest time for which a film that left its categories is kept on a suspicion of vandalism.
pub const MAX_DEPARTURE_AGE: Duration = Duration::from_hours(7 * 24);

/// The result of the previous discovery, indexed.
pub struct PreviousFilms<'a> {
    /// The rows that have an item, by page id.
    rows_by_page_id: HashMap<i64, &'a Discovery>,
    catalogue: HashMap<ItemId, &'a CatalogueRow>,
    films: &'a DiscoveredFilms,
}

impl<'a> PreviousFilms<'a> {
    pub fn new(films: &'a DiscoveredFilms) -> Self {
        let film_rows = films.discoveries.iter().filter(|row| row.item_id.is_some());
        Self {
            rows_by_page_id: film_rows.map(|row| (row.page_id, row)).collect(),
            catalogue: films.catalogue.iter().map(|row| (row.item_id, row)).collect(),
            films,
        }
    }

    pub fn iter_catalogue(&self) -> impl Iterator<Item = &'a CatalogueRow> + use<'a> {
        self.films.catalogue.iter()
    }

    /// Lists the members whose title is new to their page, and was last requested before they were
    /// listed. What the archive has under such a title may be another page, or none.
    pub fn list_retitled_members<'w>(&self, walk: &'w Walk, state: &CrawlState) -> Vec<&'w Member> {
        let rows = self.films.discoveries.iter();
        let known_pages: HashSet<_> = rows.map(|row| (row.page_id, row.article.as_str())).collect();
        let is_retitled = |member: &&Member| {
            !known_pages.contains(&(member.page_id, member.article.as_str()))
                && get_last_attempt_time(state, &to_article_key(&member.article))
                    .is_some_and(|time| time < member.listed_at)
        };
        walk.members.iter().filter(is_retitled).collect()
    }

    /// The page id of the film that each entry of `discover.titles` led to.
    pub fn list_page_ids_by_title(&self) -> HashMap<&'a str, i64> {
        let rows = self
            .films
            .discoveries
            .iter()
            .filter(|row| row.item_id.is_some() && is_title(&row.origin));
        rows.map(|row| (row.origin.as_str(), row.page_id)).collect()
    }

    /// Lists the films that `walk` no longer reaches. Those that the settings now exclude are
    /// listed only while `walk` has gaps, in which they may still be members.
    pub fn list_absent_films(
        &self,
        walk: &Walk,
        settings: &DiscoverSettings,
    ) -> Vec<&'a Discovery> {
        let page_ids: HashSet<i64> = walk.members.iter().map(|member| member.page_id).collect();
        let origins = settings.collect_origins();
        let is_absent = |row: &&Discovery| {
            row.item_id.is_some()
                && !page_ids.contains(&row.page_id)
                && (walk.has_gaps
                    || origins.contains(&row.origin) && row.depth <= settings.depth.into())
        };
        self.films.discoveries.iter().filter(is_absent).collect()
    }
}

pub fn is_title(origin: &str) -> bool {
    !origin.starts_with(CATEGORY_PREFIX)
}

/// What an article describes.
pub enum Subject {
    /// The row's `item_id` is provisional.
    Film(CatalogueRow),
    NotFilm,
    /// The article has not been fetched.
    Unknown,
}

/// An article that may describe a film of the catalogue.
pub struct Candidate {
    pub member: Member,
    /// The film's previous id, or else the one that follows from its page id.
    pub provisional_id: ItemId,
    pub departed_at: Option<TimestampMicros>,
    pub subject: Subject,
}

impl Candidate {
    /// Describes `member` from the archive. A previous film keeps its description until its article
    /// is fetched under its new title.
    pub fn new(member: Member, state: &CrawlState, previous: &PreviousFilms) -> Self {
        let previous_row = previous.rows_by_page_id.get(&member.page_id);
        let previous_id = previous_row.and_then(|row| row.item_id);
        let provisional_id = previous_id.unwrap_or_else(|| derive_item_id(member.page_id));

        let key = to_article_key(&member.article);
        let subject = match (state.get_identity(&key), state.get_last_outcome(&key)) {
            (Some(identity), _) if identity.is_film => {
                Subject::Film(build_catalogue_row(provisional_id, &member.article, identity))
            }
            (Some(_), _) | (None, Some(Outcome::Rejected | Outcome::Missing)) => Subject::NotFilm,
            (None, _) if state.get_stored_response(&key).is_some() => Subject::NotFilm,
            (None, _) => match previous_id.and_then(|id| previous.catalogue.get(&id)) {
                Some(&row) => Subject::Film(row.clone()),
                None => Subject::Unknown,
            },
        };
        Self { member, provisional_id, departed_at: None, subject }
    }

    pub fn from_previous(row: &Discovery, state: &CrawlState, previous: &PreviousFilms) -> Self {
        let Discovery { page_id, article, origin, depth, departed_at, .. } = row.clone();
        let member = Member { page_id, article, origin, depth, listed_at: TimestampMicros(0) };
        Self { departed_at, ..Self::new(member, state, previous) }
    }

    /// The target that fetches the article. It has no title, so any work matches it.
    pub fn to_article_target(&self) -> CrawlTarget {
        CrawlTarget {
            items: vec![self.provisional_id],
            ids: [(WIKIPEDIA.into(), self.member.article.clone())].into(),
            ..CrawlTarget::default()
        }
    }

    pub fn to_row(&self, status: DiscoveryStatus, item_id: Option<ItemId>) -> Discovery {
        let Member { page_id, article, origin, depth, .. } = self.member.clone();
        Discovery {
            page_id,
            article,
            origin,
            depth,
            status,
            item_id,
            departed_at: self.departed_at,
        }
    }
}

pub fn to_article_key(title: &str) -> ResourceKey {
    ResourceKey::new(ResourceKind::Article, title)
}

fn build_catalogue_row(item_id: ItemId, article: &str, identity: &Identity) -> CatalogueRow {
    // The last title is the article's, which vandals and markup affect less than the infobox's.
    let mut aliases = identity.titles.clone();
    let title = aliases.pop().unwrap_or_else(|| article.into());
    let get_id = |site| identity.ids.get(site).cloned();
    CatalogueRow {
        item_id,
        title,
        year: identity.year,
        aliases,
        imdb_id: get_id("imdb"),
        tmdb_id: get_id("tmdb"),
        wikidata_id: get_id(WIKIDATA),
        wikipedia_title: get_id(WIKIPEDIA).or_else(|| Some(article.into())),
        ..CatalogueRow::default()
    }
}

/// Lists the candidates in order of priority: the configured titles, the previous films, then the
/// other members. A cap therefore never replaces a film with another member.
pub fn list_candidates(
    walk: &Walk,
    state: &CrawlState,
    previous: &PreviousFilms,
    settings: &DiscoverSettings,
) -> Vec<Candidate> {
    let members = walk.members.iter().cloned();
    let mut candidates: Vec<_> =
        members.map(|member| Candidate::new(member, state, previous)).collect();
    for row in previous.list_absent_films(walk, settings) {
        let mut candidate = Candidate::from_previous(row, state, previous);
        if walk.has_gaps || walk.is_truncated {
            candidates.push(candidate);
        } else if may_be_vandalised(state, row) {
            candidate.departed_at.get_or_insert_with(TimestampMicros::now);
            candidates.push(candidate);
        }
    }
    candidates.sort_by_cached_key(|Candidate { member, .. }| {
        (!is_title(&member.origin), !previous.rows_by_page_id.contains_key(&member.page_id))
    });
    candidates
}

/// Whether the article of a film that left its categories still exists, and has no accepted
/// revision since. Blanking a page also removes it from its categories.
fn may_be_vandalised(state: &CrawlState, row: &Discovery) -> bool {
    if row.departed_at.is_some_and(|time| time.elapsed() >= MAX_DEPARTURE_AGE) {
        return false;
    }
    let key = to_article_key(&row.article);
    match state.get_last_outcome(&key) {
        None | Some(Outcome::Missing) => false,
        Some(Outcome::Fetched | Outcome::Unchanged) => state.get_held_change(&key).is_some(),
        Some(_) => true,
    }
}

/// Truncates `candidates` to at most `max_film_count` distinct articles that are, or may be, about
/// a film. Returns whether any was removed.
pub fn apply_cap(candidates: &mut Vec<Candidate>, max_film_count: usize) -> bool {
    let mut articles = HashSet::<&String>::default();
    let first_excess = candidates.iter().position(|candidate| {
        match &candidate.subject {
            Subject::Film(row) => articles.extend(&row.wikipedia_title),
            Subject::Unknown => articles.extend([&candidate.member.article]),
            Subject::NotFilm => {}
        }
        articles.len() > max_film_count
    });
    drop(articles);
    candidates.truncate(first_excess.unwrap_or(usize::MAX));
    first_excess.is_some()
}
