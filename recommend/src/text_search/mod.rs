//! Free-text search: the items that best match a description such as "a heist in space".
//!
//! The text is parsed into concepts, each concept's items are read from an inverted index, and an
//! item's score rewards matching all of them.

mod documents;
mod index;
mod matching;
mod query;
mod reason;
mod related;
mod term_weights;
mod wish;

use guru_lake::Result;
use guru_schema::{ItemId, random::mix_bits};
use rayon::prelude::*;
use serde::Serialize;

pub use self::{
    documents::build_documents,
    index::{complete_index, index_shard, merge_shard_rows},
};
pub(crate) use self::{index::IndexUpdates, wish::match_wish};
use self::{
    index::PostingCache,
    matching::{ConceptMatches, iter_related_words, list_terms},
    query::{Concept, QueryParser},
};
use crate::{
    Filter, TitleMatch,
    filter::FilterInputs,
    search::{find_item, find_named_items},
    store::ItemReader,
};

/// A result must match concepts with at least this share of the query's idf.
const MIN_COVERAGE: f32 = 0.45;
/// A result must have at least this share of the first result's score.
const MIN_RELATIVE_SCORE: f32 = 0.15;
/// The weight of a concept that an item lacks, in the geometric mean over the concepts.
const MISSING_CONCEPT_WEIGHT: f32 = 0.03;
/// The relevance of an item whose title is the whole query, apart from a typo.
const MISTYPED_TITLE_RELEVANCE: f32 = 0.5;
/// The relevance of an item if the query is the text before or after its title's colon or dash.
const TITLE_PART_RELEVANCE: f32 = 0.8;
/// Longer text is not compared with titles, as the cost grows with its byte length.
const MAX_MISTYPED_TITLE_LENGTH: usize = 200;
/// The share of a score that depends on the item's number of ratings.
const POPULARITY_SHARE: f32 = 0.4;
/// The number of candidates whose facts are read first, for the filter. It grows geometrically.
const FIRST_BATCH_SIZE: usize = 64;

/// The parameters of [`Recommender::search_text`](crate::Recommender::search_text).
#[derive(Clone, Debug)]
pub struct TextQuery {
    /// The maximum number of results.
    pub count: usize,
    /// The conditions that every result meets.
    pub filter: Filter,
}

impl Default for TextQuery {
    fn default() -> Self {
        Self { count: 10, filter: Filter::default() }
    }
}

/// One result of [`Recommender::search_text`](crate::Recommender::search_text).
#[derive(Clone, Debug, Serialize)]
pub struct SearchResult {
    /// The matching item.
    pub item_id: ItemId,
    /// The item's title.
    pub title: String,
    /// The item's release year.
    pub year: Option<i32>,
    /// How well the item matches, from 0 to 1.
    pub score: f32,
    /// One sentence that says which words match, where, and which do not.
    pub reason: String,
}

/// Returns the items that best match `text`, in descending order of score.
pub(crate) fn search_text(
    reader: ItemReader,
    text: &str,
    query: &TextQuery,
) -> Result<Vec<SearchResult>> {
    let updates = reader.load_index_updates()?;
    let mut cache = PostingCache::new(reader.snapshot, updates);
    let concepts = load_concepts(&QueryParser::new(text, reader.item_schema), &mut cache)?;

    let (negated_matches, matches) = match_concepts(reader, &concepts, &cache)?;
    let mut relevances = compute_relevances(&matches, &negated_matches);

    let mut title_matches = find_title_matches(reader, text, relevances.is_empty())?;
    title_matches.retain(|&(item, weight)| {
        let index = relevances.binary_search_by_key(&item, |entry| entry.0);
        index.map_or(true, |index| weight >= relevances[index].1)
    });
    relevances.extend(&title_matches);
    relevances.sort_by_key(|&(item, _)| item);
    relevances.dedup_by(|entry, previous| {
        if entry.0 == previous.0 {
            previous.1 = previous.1.max(entry.1);
        }
        entry.0 == previous.0
    });
    scale_by_popularity(reader, &mut relevances);

    let mut results = Vec::new();
    for (item, score) in select_items(reader, &mut relevances, query)? {
        let Some(title) = reader.titles.get(item) else { continue };
        let reason = if title_matches.iter().any(|&(other, _)| other == item) {
            reason::TITLE_REASON.into()
        } else {
            reason::format_reason(item, &matches, reader.item_schema)
        };
        results.push(SearchResult {
            item_id: item,
            title: title.title.clone(),
            year: title.year,
            score,
            reason,
        });
    }
    Ok(results)
}

/// Returns the items that `text` is a title, a part of a title or an identifier of, with their
/// relevance. Fuzzy matching reads every title, so it is done only if `is_last_resort`.
fn find_title_matches(
    reader: ItemReader,
    text: &str,
    is_last_resort: bool,
) -> Result<Vec<(ItemId, f32)>> {
    let items = find_named_items(reader, text)?;
    if !items.is_empty() || !is_last_resort || text.len() > MAX_MISTYPED_TITLE_LENGTH {
        let get_relevance = |is_part| if is_part { TITLE_PART_RELEVANCE } else { 1.0 };
        return Ok(items
            .into_iter()
            .map(|(item, is_part)| (item, get_relevance(is_part)))
            .collect());
    }
    Ok(match find_item(reader, text)? {
        TitleMatch::Unique(title) | TitleMatch::Approximate(title) => {
            vec![(title.item_id, MISTYPED_TITLE_RELEVANCE)]
        }
        _ => Vec::new(),
    })
}

/// Parses the query, and loads every term that its concepts need into `cache`.
fn load_concepts(parser: &QueryParser, cache: &mut PostingCache) -> Result<Vec<Concept>> {
    cache.load_terms(parser.list_phrase_terms())?;
    let concepts = parser.parse_concepts(|term| cache.get_postings(term).is_some());
    cache.load_terms(concepts.iter().flat_map(list_terms).collect())?;
    let related_words = concepts.iter().flat_map(|concept| iter_related_words(concept, cache));
    let related_terms = related_words.map(|(_, term)| term).collect();
    cache.load_terms(related_terms)?;
    Ok(concepts)
}

/// Returns the matches of the negated `concepts`, and of the others.
fn match_concepts<'a>(
    reader: ItemReader,
    concepts: &'a [Concept],
    cache: &'a PostingCache,
) -> Result<(Vec<ConceptMatches<'a>>, Vec<ConceptMatches<'a>>)> {
    let matches = concepts.par_iter().map(|concept| ConceptMatches::find(concept, cache, reader));
    let matches: Vec<_> = matches.collect::<Result<_>>()?;
    Ok(matches.into_iter().partition(|matches| matches.concept.is_negated))
}

/// Returns the idf-weighted geometric mean of each item's concept weights, sorted by item. Unlike a
/// sum, it ranks a weak match of every concept above a strong match of one.
fn compute_relevances(
    matches: &[ConceptMatches],
    negated_matches: &[ConceptMatches],
) -> Vec<(ItemId, f32)> {
    let total_idf: f32 = matches.iter().map(|concept| concept.idf).sum();
    // Each is an item, a concept's share of the idf, and the item's weight for it.
    let mut terms = Vec::with_capacity(matches.iter().map(|concept| concept.entries.len()).sum());
    for concept in matches {
        let share = concept.idf / total_idf;
        terms.extend(concept.entries.iter().map(|entry| (entry.item, share, entry.weight)));
    }
    terms.sort_by_key(|&(item, ..)| item);

    let compute_relevance = |terms: &[(ItemId, f32, f32)]| {
        let item = terms[0].0;
        let coverage: f32 = terms.iter().map(|&(_, share, _)| share).sum();
        if coverage < MIN_COVERAGE
            || negated_matches.iter().any(|concept| concept.get(item).is_some())
        {
            return None;
        }
        let log_gains = terms
            .iter()
            .map(|&(_, share, weight)| share * (weight / MISSING_CONCEPT_WEIGHT).max(1.0).ln());
        Some((item, MISSING_CONCEPT_WEIGHT * log_gains.sum::<f32>().exp()))
    };
    terms.chunk_by(|a, b| a.0 == b.0).filter_map(compute_relevance).collect()
}

/// Scales each of `relevances`, which must be sorted by item, by the item's popularity.
fn scale_by_popularity(reader: ItemReader, relevances: &mut [(ItemId, f32)]) {
    let counts = reader.titles.list_rating_counts(relevances.iter().map(|&(item, _)| item));
    let max_popularity = (counts.iter().copied().max().unwrap_or_default() as f32).ln_1p();
    if max_popularity > 0.0 {
        for ((_, score), count) in relevances.iter_mut().zip(counts) {
            *score *= 1.0 - POPULARITY_SHARE * (1.0 - (count as f32).ln_1p() / max_popularity);
        }
    }
}

/// Returns the `query.count` entries with the highest `scores` that pass the filter and duplicate no
/// other, in descending order.
fn select_items(
    reader: ItemReader,
    mut scores: &mut [(ItemId, f32)],
    query: &TextQuery,
) -> Result<Vec<(ItemId, f32)>> {
    let get_tie_break_key = |item: ItemId| mix_bits(item.0.cast_unsigned().into());
    let compare = |a: &(ItemId, f32), b: &(ItemId, f32)| {
        b.1.total_cmp(&a.1).then_with(|| get_tie_break_key(a.0).cmp(&get_tie_break_key(b.0)))
    };
    let mut selected = Vec::<(ItemId, f32)>::new();
    let mut batch_size = FIRST_BATCH_SIZE;
    while !scores.is_empty() {
        let length = batch_size.min(scores.len());
        scores.select_nth_unstable_by(length - 1, compare);
        let (batch, remainder) = scores.split_at_mut(length);
        batch.sort_unstable_by(compare);
        let items: Vec<ItemId> = batch.iter().map(|&(item, _)| item).collect();
        let filter_inputs = FilterInputs::load(reader, &query.filter, &items)?;
        reader.titles.load_items(items.iter().copied().take(query.count))?;
        for &(item, score) in &*batch {
            let is_weak =
                selected.first().is_some_and(|first| score < MIN_RELATIVE_SCORE * first.1);
            if selected.len() == query.count || is_weak {
                return Ok(selected);
            }
            // The index may list items that an incremental build has removed.
            if query.filter.accepts(item, &filter_inputs)
                && reader.titles.get(item).is_some()
                && !selected.iter().any(|&(other, _)| reader.titles.is_same_item(item, other))
            {
                selected.push((item, score));
            }
        }
        scores = remainder;
        batch_size *= 8;
    }
    Ok(selected)
}
