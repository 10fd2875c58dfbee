//! Matching a free-text wish against the prospects of a dialogue.

use guru_lake::Result;
use guru_schema::ItemId;

use super::{
    compute_relevances, index::PostingCache, load_concepts, match_concepts,
    matching::ConceptMatches, query::QueryParser, reason::format_reason,
};
use crate::store::ItemReader;

/// How one item meets a wish.
pub(crate) struct WishMatch {
    /// Above 0, and at most 1.
    pub relevance: f32,
    /// The reason that a search would give. `None` if the wish only names things to leave out.
    pub reason: Option<String>,
}

/// Returns how each of `items` meets `wish`. To meet it, an item must have none of its negated
/// concepts, and as many of the others as any item of the catalogue has.
pub(crate) fn match_wish(
    reader: ItemReader,
    wish: &str,
    items: &[ItemId],
) -> Result<Vec<Option<WishMatch>>> {
    let mut cache = PostingCache::new(reader.snapshot, reader.load_index_updates()?);
    let concepts = load_concepts(&QueryParser::new(wish, reader.item_schema), &mut cache)?;
    let (negated_matches, matches) = match_concepts(reader, &concepts, &cache)?;
    let is_only_negated = matches.is_empty() && !negated_matches.is_empty();

    let mut relevances = compute_relevances(&matches, &negated_matches);
    let max_count = relevances.iter().map(|&(item, _)| count_concepts(item, &matches)).max();
    relevances.retain(|&(item, _)| Some(count_concepts(item, &matches)) == max_count);

    let match_item = |&item: &ItemId| {
        if is_only_negated && count_concepts(item, &negated_matches) == 0 {
            return Some(WishMatch { relevance: 1.0, reason: None });
        }
        Some(WishMatch {
            relevance: relevances[relevances.binary_search_by_key(&item, |entry| entry.0).ok()?].1,
            reason: Some(format_reason(item, &matches, reader.item_schema)),
        })
    };
    Ok(items.iter().map(match_item).collect())
}

/// Counts the concepts of `matches` that `item` has.
fn count_concepts(item: ItemId, matches: &[ConceptMatches]) -> usize {
    matches.iter().filter(|concept| concept.get(item).is_some()).count()
}
