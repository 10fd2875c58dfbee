//! Finding an item by title, alias, id or key.
//!
//! A whole title is found by its hash. Anything else needs a scan of the normalised titles, which
//! are stored for that purpose.

mod identifiers;
mod index;
mod keys;
mod matching;
mod names;
mod numbers;
#[cfg(test)]
mod tests;
mod words;

use foldhash::HashSet;
use guru_lake::Result;
use guru_schema::{ItemId, tables::Title};
use guru_text::hash_term;

pub use self::index::TitleIndexRows;
use self::{
    identifiers::Identifier,
    index::NameSource,
    matching::{MatchQuality, ParsedQuery},
    names::{NameKind, NormalizedName, list_names},
};
pub(crate) use self::{
    index::NameIndex,
    keys::{find_item, find_named_items, search_items},
};
use crate::TitleIndex;

/// The maximum number of candidates in [`TitleMatch::Ambiguous`].
const MAX_CANDIDATES: usize = 10;
/// An item with this many times fewer ratings than the best known of a series is not counted in it.
const SERIES_POPULARITY_RATIO: i32 = 8;
/// A name that more titles contain is a common word, not a series.
const MAX_SERIES_LENGTH: usize = 12;

/// The result of looking up one item by a query.
#[derive(Debug, PartialEq)]
pub enum TitleMatch<'a> {
    /// One item, by its full title, an alias, its id or its key.
    Unique(&'a Title),
    /// One item, by a mistyped or partial title that is close enough to accept.
    Approximate(&'a Title),
    /// Candidates for the user to confirm, the likeliest first. There may be only one.
    Ambiguous(Vec<&'a Title>),
    /// No item matches.
    NotFound,
}

/// An item that matches a query.
#[derive(Clone, Copy)]
struct Candidate {
    item: ItemId,
    quality: MatchQuality,
}

/// One query for a title with an optional year.
struct TitleSearch<'a> {
    titles: &'a TitleIndex,
    source: NameSource<'a>,
    queries: Vec<ParsedQuery>,
    /// The items that share a hash with the query, read as a title or as an identifier.
    indexed_items: Vec<ItemId>,
    /// The items that have the query as a whole name.
    whole_matches: Vec<Candidate>,
}

impl<'a> TitleSearch<'a> {
    fn start(titles: &'a TitleIndex, source: NameSource<'a>, query: &str) -> Result<Self> {
        let mut queries = ParsedQuery::parse_all(query);
        let spellings = queries.iter().flat_map(|parsed_query| parsed_query.query.list_spellings());
        let mut hashes: Vec<i32> = spellings.map(|spelling| hash_term(&spelling)).collect();
        hashes.extend(Identifier::parse_all(query).iter().map(Identifier::compute_hash));
        let indexed_items = source.find_items(&hashes)?;
        titles.load_items(indexed_items.iter().copied())?;

        // An unknown id must not match a title that contains the same number.
        let is_id = query.strip_prefix('#').is_some_and(|id| id.parse::<u64>().is_ok());
        if is_id {
            queries.clear();
        }
        let match_title = |title: &Title| {
            let names = list_names(title);
            let queries = queries.iter().filter(|query| query.accepts_year(title.year));
            let qualities = queries.flat_map(|query| {
                names.iter().filter_map(|(kind, name)| query.match_whole(*kind, name))
            });
            let quality =
                if title.title == query { MatchQuality::Exact } else { qualities.min()? };
            Some(Candidate { item: title.item_id, quality })
        };
        let whole_matches =
            indexed_items.iter().filter_map(|&item| match_title(titles.get(item)?)).collect();
        Ok(Self { titles, source, queries, indexed_items, whole_matches })
    }

    /// Returns the one item that the query names, or the candidates for it.
    fn find_title(&self) -> Result<TitleMatch<'a>> {
        let is_complete =
            self.whole_matches.iter().any(|candidate| candidate.quality.is_complete());
        let candidates = self.rank_candidates(!is_complete)?;
        let Some(&best_candidate) = candidates.iter().min_by_key(|candidate| candidate.quality)
        else {
            return Ok(TitleMatch::NotFound);
        };

        // A whole part of a title yields only to a partial match that is far more popular.
        let is_rival = |candidate: &&Candidate| match best_candidate.quality {
            MatchQuality::Part if candidate.quality != MatchQuality::Part => {
                self.compute_rank(candidate) < self.compute_rank(&best_candidate)
            }
            best_quality => candidate.quality.competes_with(best_quality),
        };
        let top_titles = self.collect_titles(candidates.iter().filter(is_rival), MAX_CANDIDATES)?;
        let [title] = top_titles[..] else { return Ok(TitleMatch::Ambiguous(top_titles)) };
        if best_candidate.quality.is_exact() {
            return Ok(TitleMatch::Unique(title));
        }
        if best_candidate.quality <= MatchQuality::Part || self.is_confident_match(title) {
            return Ok(TitleMatch::Approximate(title));
        }
        Ok(TitleMatch::Ambiguous(self.collect_titles(candidates.iter(), MAX_CANDIDATES)?))
    }

    /// Returns the best `limit` matches for the query, which may be an incomplete title.
    fn list_titles(&self, limit: usize) -> Result<Vec<&'a Title>> {
        let mut candidates = self.rank_candidates(true)?;
        candidates.retain(|candidate| candidate.quality != MatchQuality::Related);
        self.collect_titles(candidates.iter(), limit)
    }

    /// Returns each matching item once, the likeliest first.
    fn rank_candidates(&self, include_partial: bool) -> Result<Vec<Candidate>> {
        let mut candidates = self.whole_matches.clone();
        if include_partial && !self.queries.is_empty() {
            candidates.extend(self.source.scan_names(|row| {
                let name = NormalizedName::from_normalized(row.name.as_str().into());
                let queries = self.queries.iter().filter(|query| query.accepts_year(row.year));
                let quality = queries.filter_map(|query| query.match_partly(&name)).min()?;
                Some(Candidate { item: row.item_id, quality })
            })?);
            if self.whole_matches.is_empty() {
                candidates.extend(self.find_by_series_position()?);
            }
        }
        candidates.sort_unstable_by_key(|candidate| (candidate.item, candidate.quality));
        candidates.dedup_by_key(|candidate| candidate.item);
        candidates.sort_by_cached_key(|candidate| self.compute_rank(candidate));
        Ok(candidates)
    }

    /// Guesses the item for `matrix 2` if the titles of the series have no numbers.
    fn find_by_series_position(&self) -> Result<Option<Candidate>> {
        let Some((series, position)) = self.queries[0].split_series_position() else {
            return Ok(None);
        };
        let mut members = self.source.scan_names(|row| {
            let is_member = row.name.contains(series)
                && format!(" {} ", row.name).contains(&format!(" {series} "));
            Some((row.year.filter(|_| is_member)?, row.item_id))
        })?;
        let get_count = |&(_, item): &(i32, ItemId)| self.titles.rating_count(item);
        let max_count = members.iter().map(get_count).max().unwrap_or_default();
        members.retain(|member| get_count(member) >= max_count / SERIES_POPULARITY_RATIO);
        members.sort_unstable();
        members.dedup();
        let item = members.get(position - 1).filter(|_| members.len() <= MAX_SERIES_LENGTH);
        Ok(item.map(|&(_, item)| Candidate { item, quality: MatchQuality::Position }))
    }

    fn compute_rank(&self, candidate: &Candidate) -> (u8, i64) {
        candidate.quality.compute_rank(self.titles.rating_count(candidate.item))
    }

    fn is_confident_match(&self, title: &Title) -> bool {
        let mut names = list_names(title).into_iter().filter(|(kind, _)| *kind != NameKind::Part);
        names.any(|(_, name)| {
            let mut queries = self.queries.iter();
            queries.any(|query| query.accepts_year(title.year) && query.is_confident_match(&name))
        })
    }

    /// Returns the titles of the first `limit` of `candidates`, skipping repeated IMDb ids.
    fn collect_titles<'c>(
        &self,
        candidates: impl Iterator<Item = &'c Candidate> + Clone,
        limit: usize,
    ) -> Result<Vec<&'a Title>> {
        let items = candidates.map(|candidate| candidate.item);
        self.titles.load_items(items.clone().take(limit))?;
        let mut seen_imdb_ids = HashSet::default();
        let titles = items
            .filter_map(|item| self.titles.get(item))
            .filter(|title| title.imdb_id.as_ref().is_none_or(|id| seen_imdb_ids.insert(id)));
        Ok(titles.take(limit).collect())
    }
}
