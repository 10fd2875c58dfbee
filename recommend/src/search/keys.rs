//! Finding an item by its catalogue key or an external id as well as by its title.

use std::cmp::Reverse;

use guru_lake::Result;
use guru_schema::{
    ItemId,
    tables::{EXTERNAL_IDS, ISBNS, Title, get_item_rows},
    text::normalize_nfc,
};

use super::{
    MAX_CANDIDATES, TitleMatch, TitleSearch,
    identifiers::{Identifier, normalize_numeric_key},
    matching::MatchQuality,
};
use crate::{item_keys::parse_id, store::ItemReader};

/// A shorter number may be the title of an item that the catalogue lacks: `300`, `1917`.
const MIN_DISTINCTIVE_KEY_LENGTH: usize = 5;

/// The items whose key matches a query.
struct KeyMatches<'a> {
    titles: Vec<&'a Title>,
    /// Whether the query is certainly meant as a key.
    is_confident: bool,
}

/// Implements [`Recommender::find_item`](crate::Recommender::find_item).
pub(crate) fn find_item<'a>(reader: ItemReader<'a>, query: &str) -> Result<TitleMatch<'a>> {
    let query = query.trim();
    if let Some(title) = find_by_marked_key(reader, query)? {
        return Ok(TitleMatch::Unique(title));
    }
    let search = start_search(reader, query)?;
    let title_matches = search.find_title()?;
    let title_candidates = match &title_matches {
        TitleMatch::Unique(_) => return Ok(title_matches),
        TitleMatch::Approximate(title) => vec![*title],
        TitleMatch::Ambiguous(titles) => titles.clone(),
        TitleMatch::NotFound => Vec::new(),
    };
    let key_matches = match_keys(reader, &search, query)?;
    if key_matches.titles.is_empty()
        || !key_matches.is_confident && matches!(title_matches, TitleMatch::Approximate(_))
    {
        return Ok(title_matches);
    }
    let is_in_title = title_candidates.iter().any(|title| contains_query(title, query));
    if let [title] = key_matches.titles[..]
        && key_matches.is_confident
        && (!is_in_title || title_candidates == [title])
    {
        return Ok(TitleMatch::Unique(title));
    }
    if !key_matches.is_confident || is_in_title {
        return Ok(TitleMatch::Ambiguous(merge_candidates(
            title_candidates,
            key_matches.titles,
            MAX_CANDIDATES,
        )));
    }
    Ok(TitleMatch::Ambiguous(merge_candidates(
        key_matches.titles,
        title_candidates,
        MAX_CANDIDATES,
    )))
}

/// Implements [`Recommender::search_items`](crate::Recommender::search_items).
pub(crate) fn search_items<'a>(
    reader: ItemReader<'a>,
    query: &str,
    limit: usize,
) -> Result<Vec<&'a Title>> {
    let query = query.trim();
    if let Some(title) = find_by_marked_key(reader, query)? {
        return Ok(vec![title]);
    }
    let search = start_search(reader, query)?;
    let title_matches = search.list_titles(limit)?;
    let key_matches = match_keys(reader, &search, query)?;
    if !key_matches.is_confident {
        return Ok(title_matches);
    }
    if title_matches.iter().any(|title| contains_query(title, query)) {
        return Ok(merge_candidates(title_matches, key_matches.titles, limit));
    }
    Ok(merge_candidates(key_matches.titles, title_matches, limit))
}

/// Returns the items of which `query` is a whole title, a whole part of one, or a distinctive key,
/// each with whether it is only a part.
pub(crate) fn find_named_items(reader: ItemReader, query: &str) -> Result<Vec<(ItemId, bool)>> {
    let query = query.trim();
    let search = start_search(reader, query)?;
    let candidates = search.whole_matches.iter();
    let mut items: Vec<_> = candidates
        .map(|candidate| (candidate.item, candidate.quality == MatchQuality::Part))
        .collect();
    // A key that is a word or a short number is more likely meant as a subject or a year.
    if query.len() >= MIN_DISTINCTIVE_KEY_LENGTH && query.contains(|c: char| c.is_ascii_digit()) {
        let key_matches = match_keys(reader, &search, query)?;
        items.extend(key_matches.titles.iter().map(|title| (title.item_id, false)));
    }
    Ok(items)
}

fn start_search<'a>(reader: ItemReader<'a>, query: &str) -> Result<TitleSearch<'a>> {
    TitleSearch::start(reader.titles, reader.cache.names.open_source(reader.snapshot)?, query)
}

/// Resolves `#KEY` or `#ID`, which selects an item even if another has that text as its title.
fn find_by_marked_key<'a>(reader: ItemReader<'a>, query: &str) -> Result<Option<&'a Title>> {
    let Some(reference) = query.strip_prefix('#') else { return Ok(None) };
    // A key may itself start with `#`.
    let keys = [query, reference].map(|key| Identifier::Key(normalize_nfc(key).into()));
    let matches = find_identified_items(reader, &keys, None)?;
    let item = matches.first().map(|&(_, item)| item).or_else(|| parse_id(reference));
    Ok(item.and_then(|item| reader.titles.get(item)))
}

/// Returns the items that have each of `identifiers`, in that order. `indexed_items` are the items
/// that `title_hashes` lists for them, if those are known.
fn find_identified_items<'a>(
    reader: ItemReader,
    identifiers: &'a [Identifier],
    indexed_items: Option<&[ItemId]>,
) -> Result<Vec<(&'a Identifier, ItemId)>> {
    let items = match indexed_items {
        Some(items) => items.to_vec(),
        None => {
            let hashes = Vec::from_iter(identifiers.iter().map(Identifier::compute_hash));
            reader.cache.names.open_source(reader.snapshot)?.find_items(&hashes)?
        }
    };
    reader.titles.load_items(items.iter().copied())?;
    reader.keys.load_items(items.iter().copied())?;
    let mut external_ids = Vec::new();
    let mut isbns = Vec::new();
    if identifiers.iter().any(|identifier| matches!(identifier, Identifier::External(_))) {
        external_ids = reader.snapshot.lookup(EXTERNAL_IDS, "item_id", items.iter().copied())?;
        isbns = reader.snapshot.lookup(ISBNS, "item_id", items.iter().copied())?;
    }

    let has_identifier = |title: &Title, identifier| {
        let item = title.item_id;
        let key = reader.keys.get_text_key(item);
        let isbn = isbns.iter().find(|row| row.item_id == item);
        let item_ids = get_item_rows(&external_ids, item).first();
        Identifier::list_all(title, key, item_ids, isbn).contains(identifier)
    };
    let mut matches = Vec::new();
    for identifier in identifiers {
        let titles = items.iter().filter_map(|&item| reader.titles.get(item));
        let titles = titles.filter(|title| has_identifier(title, identifier));
        matches.extend(titles.map(|title| (identifier, title.item_id)));
    }
    Ok(matches)
}

/// `search` is the title search for `query`.
fn match_keys<'a>(
    reader: ItemReader<'a>,
    search: &TitleSearch,
    query: &str,
) -> Result<KeyMatches<'a>> {
    let identifiers = Identifier::parse_all(query);
    let matches = find_identified_items(reader, &identifiers, Some(&search.indexed_items))?;
    let select_titles = |is_selected: fn(&Identifier) -> bool| -> Vec<&'a Title> {
        let matches = matches.iter().filter(|(identifier, _)| is_selected(identifier));
        matches.filter_map(|&(_, item)| reader.titles.get(item)).collect()
    };
    // A small integer key is the item's id and has no row in `keys`. A hashed id is not a key.
    let get_by_integer_key = |digits: &str| {
        reader.titles.get(parse_id(digits).filter(|&id| reader.keys.get_text_key(id).is_none())?)
    };
    let is_distinctive = query.len() >= MIN_DISTINCTIVE_KEY_LENGTH;

    let titles = select_titles(|identifier| matches!(identifier, Identifier::Key(_)));
    if !titles.is_empty() {
        return Ok(KeyMatches { titles, is_confident: true });
    }
    if let Some(title) = get_by_integer_key(query) {
        let is_confident = is_distinctive || has_user_catalogue(reader);
        return Ok(KeyMatches { titles: vec![title], is_confident });
    }
    let mut titles = select_titles(|identifier| matches!(identifier, Identifier::NumericKey(_)));
    let is_confident = is_distinctive || !titles.is_empty();
    titles.extend(normalize_numeric_key(query).and_then(|number| get_by_integer_key(&number)));
    if !titles.is_empty() {
        return Ok(KeyMatches { titles, is_confident });
    }
    let mut titles = select_titles(|identifier| matches!(identifier, Identifier::External(_)));
    titles.sort_by_key(|title| Reverse(reader.titles.rating_count(title.item_id)));
    titles.dedup_by(|a, b| reader.titles.is_same_item(a.item_id, b.item_id));
    Ok(KeyMatches { is_confident: !titles.is_empty(), titles })
}

/// Whether the ids are the user's keys, as opposed to MovieLens's.
fn has_user_catalogue(reader: ItemReader) -> bool {
    let items = reader.snapshot.manifest.settings.pointer("/pipeline/items");
    items.is_some_and(|items| !items.is_null())
}

/// Whether `query` is the whole of `title` or one of its words, and so may be meant as a title.
fn contains_query(title: &Title, query: &str) -> bool {
    let mut words = title.title.split(|c: char| !c.is_alphanumeric());
    title.title.eq_ignore_ascii_case(query) || words.any(|word| word.eq_ignore_ascii_case(query))
}

fn merge_candidates<'a>(
    mut candidates: Vec<&'a Title>,
    extra_candidates: Vec<&'a Title>,
    limit: usize,
) -> Vec<&'a Title> {
    for title in extra_candidates {
        if !candidates.contains(&title) {
            candidates.push(title);
        }
    }
    candidates.truncate(limit);
    candidates
}
