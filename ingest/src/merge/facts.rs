//! Choosing each field's values among the sources, and recording which sources gave each value.

use guru_schema::{
    ItemId,
    item_schema::{ItemSchema, TermKind},
    tables::{Fact, Provenance, Record},
};
use serde_json::Value;

use super::{
    CATALOGUE_SOURCE, FILM_FIELDS, ItemRecords,
    genres::parse_mpaa_rating,
    spelling::SpellingMap,
    vocabulary::Vocabulary,
    voting::{Candidate, SourceLists, merge_lists, merge_name_lists, select_winner},
};

/// The maximum number of stars per film. Some sources list the whole cast.
const MAX_STARS: usize = 10;
const TYPICAL_FACT_COUNT: usize = 16;

/// The `facts` rows of one item.
struct ItemFacts {
    item_id: ItemId,
    rows: Vec<Fact>,
}

impl ItemFacts {
    /// Adds a row for each of `candidates`, and returns their values.
    fn add_field(&mut self, field: &str, candidates: Vec<Candidate>) -> Vec<String> {
        self.rows.extend((0..).zip(&candidates).map(|(position, candidate)| Fact {
            item_id: self.item_id,
            field: field.into(),
            position,
            value: candidate.value.into(),
            sources: candidate.sources.iter().map(|&source| source.into()).collect(),
        }));
        candidates.iter().map(|candidate| candidate.value.into()).collect()
    }
}

/// Returns the `provenance` and `facts` rows of `item`.
pub(super) fn merge_facts(
    item: &ItemRecords,
    schema: &ItemSchema,
    vocabulary: &Vocabulary,
) -> (Provenance, Vec<Fact>) {
    let item_id = item.catalogue_row.item_id;
    let years = list_years(item);
    let years = years.iter().map(|(source, year)| (*source, vec![year.as_str()])).collect();
    let directors = merge_list_field(item, &vocabulary.people, |record| &record.directors);
    let writers = merge_list_field(item, &vocabulary.people, |record| &record.writers);
    let mut stars = merge_list_field(item, &vocabulary.people, |record| &record.stars);
    stars.truncate(MAX_STARS);
    let countries = merge_list_field(item, &vocabulary.countries, |record| &record.countries);
    let languages = merge_list_field(item, &vocabulary.languages, |record| &record.languages);
    let keywords = merge_list_field(item, &vocabulary.keywords, |record| &record.keywords);

    let mut facts = ItemFacts { item_id, rows: Vec::with_capacity(TYPICAL_FACT_COUNT) };
    let provenance = Provenance {
        item_id,
        year: facts
            .add_field("year", select_winner(years))
            .pop()
            .and_then(|year| year.parse().ok()),
        mpaa: facts.add_field("mpaa", select_winner(list_mpaa_ratings(item, schema))).pop(),
        genres: facts.add_field("genres", select_genres(item, vocabulary)),
        directors: facts.add_field("directors", directors),
        writers: facts.add_field("writers", writers),
        stars: facts.add_field("stars", stars),
        countries: facts.add_field("countries", countries),
        languages: facts.add_field("languages", languages),
        keywords: facts.add_field("keywords", keywords),
        awards: item.records.iter().find_map(|record| record.awards.clone()),
        declared: merge_custom_fields(item, schema, &vocabulary.custom_values, &mut facts),
    };
    facts.rows.sort_by(|a, b| a.field.cmp(&b.field));
    (provenance, facts.rows)
}

/// Returns the union of the list that `get_list` selects from each of the item's records.
fn merge_list_field<'a>(
    item: &ItemRecords<'a>,
    spellings: &'a SpellingMap,
    get_list: fn(&Record) -> &[String],
) -> Vec<Candidate<'a>> {
    let records = item.records.iter().filter(|record| !get_list(record).is_empty());
    let lists = records.map(|&record| (&*record.source, spellings.canonicalize(get_list(record))));
    merge_name_lists(lists.collect())
}

/// Returns `(source, year)` for the catalogue and for each record that has a year.
fn list_years<'a>(item: &ItemRecords<'a>) -> Vec<(&'a str, String)> {
    let record_years = item.records.iter().map(|&record| (&*record.source, record.year));
    let years = [(CATALOGUE_SOURCE, item.catalogue_row.year)].into_iter().chain(record_years);
    years.filter_map(|(source, year)| Some((source, year?.to_string()))).collect()
}

fn list_mpaa_ratings<'a>(item: &ItemRecords<'a>, schema: &'a ItemSchema) -> SourceLists<'a> {
    let mut lists = Vec::new();
    for &record in &item.records {
        let rating = record.mpaa.as_deref().and_then(|text| resolve_mpaa_rating(text, schema));
        lists.push((&*record.source, Vec::from_iter(rating)));
    }
    lists
}

/// Matches `text` to a label that `schema` declares for `mpaa`, or else parses an MPAA rating.
fn resolve_mpaa_rating<'a>(text: &str, schema: &'a ItemSchema) -> Option<&'a str> {
    let declared_label = schema.fields().find_map(|(term, field)| match &term.kind {
        TermKind::Ordered { labels } if field.name == "mpaa" => {
            labels.iter().find(|label| label.eq_ignore_ascii_case(text))
        }
        _ => None,
    });
    declared_label.map(String::as_str).or_else(|| parse_mpaa_rating(text))
}

/// Returns the catalogue's genres and those with a majority of the sources' votes, sorted by name.
/// If there are none, returns the genres of the highest-priority source.
fn select_genres<'a>(item: &ItemRecords<'a>, vocabulary: &'a Vocabulary) -> Vec<Candidate<'a>> {
    let iter_lists = || {
        item.iter_genre_lists()
            .map(|(source, labels)| (source, vocabulary.genres.canonicalize(labels)))
            .filter(|(_, genres)| !genres.is_empty())
    };
    let lists: SourceLists = iter_lists().collect();
    let mut sources: Vec<&str> = lists.iter().map(|(source, _)| *source).collect();
    sources.dedup();

    let mut candidates = merge_lists(lists);
    candidates.retain(|candidate| is_genre_accepted(candidate, &sources, vocabulary));
    if candidates.is_empty() {
        candidates = merge_lists(iter_lists().take(1).collect());
    }
    candidates.sort_by_key(|candidate| candidate.value);
    candidates
}

/// A source votes only on genres that it uses for some item: MovieLens has no Biography genre, so
/// it does not vote against it. The highest-priority voter breaks a tie.
fn is_genre_accepted(genre: &Candidate, sources: &[&str], vocabulary: &Vocabulary) -> bool {
    let mut voters = sources.to_vec();
    voters.retain(|source| vocabulary.is_genre_used_by(source, genre.value));
    let vote_count = genre.sources.len();
    genre.sources[0] == CATALOGUE_SOURCE
        || 2 * vote_count > voters.len()
        || 2 * vote_count == voters.len() && voters[0] == genre.sources[0]
}

/// Adds the fields of `schema` that are not in [`FILM_FIELDS`] to `facts`. Returns their values as
/// a JSON object, or `None` if there are no such fields.
fn merge_custom_fields(
    item: &ItemRecords,
    schema: &ItemSchema,
    spellings: &SpellingMap,
    facts: &mut ItemFacts,
) -> Option<String> {
    let mut object = serde_json::Map::new();
    for (term, field) in schema.fields() {
        if FILM_FIELDS.contains(&&*field.name) {
            continue;
        }
        let rows = item.custom_facts.iter().filter(|fact| fact.field == field.name);
        let candidates = if matches!(term.kind, TermKind::Set) {
            let lists = rows.map(|fact| (&*fact.source, spellings.canonicalize(&fact.values)));
            merge_name_lists(lists.collect())
        } else {
            let lists =
                rows.map(|fact| (&*fact.source, fact.values.iter().map(String::as_str).collect()));
            select_winner(lists.collect())
        };
        let mut values = facts.add_field(&field.name, candidates);
        let value = match term.kind {
            TermKind::Set => values.into(),
            TermKind::Number { .. } => {
                values.pop().and_then(|text| text.parse::<serde_json::Number>().ok()).into()
            }
            TermKind::Ordered { .. } => values.pop().into(),
        };
        object.insert(field.name.clone(), value);
    }
    if object.is_empty() { None } else { Some(Value::from(object).to_string()) }
}
