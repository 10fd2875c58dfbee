//! The reason for a search result: where the item has each concept of the query.

use guru_schema::{ItemId, item_schema::ItemSchema, tables::TermOrigin, wording::format_list};

use super::matching::{ConceptMatches, MatchSource};

/// The reason for an item whose title is the whole query.
pub(super) const TITLE_REASON: &str = "Its title matches.";

/// Returns a sentence such as `Matches "heist" in its topics and "planet" (for "space") in its synopsis.`
pub(super) fn format_reason(
    item: ItemId,
    matches: &[ConceptMatches],
    item_schema: &ItemSchema,
) -> String {
    let mut clauses = Vec::new();
    let mut missing_texts = Vec::new();
    for concept_matches in matches {
        let text = format!("\"{}\"", concept_matches.concept.text);
        match concept_matches.get(item).map(|concept_match| concept_match.source) {
            Some(MatchSource::Words(origin)) => {
                clauses.push(format!("{text} in its {}", format_origin(origin, item_schema)));
            }
            Some(MatchSource::Related(index, origin)) => {
                let related_text = concept_matches.related_texts[usize::from(index)];
                let origin = format_origin(origin, item_schema);
                clauses.push(format!("\"{related_text}\" (for {text}) in its {origin}"));
            }
            Some(MatchSource::Year(year)) => clauses.push(format!("{text} by its year, {year}")),
            None => missing_texts.push(text),
        }
    }

    let clauses = format_list(&clauses);
    if missing_texts.is_empty() {
        format!("Matches {clauses}.")
    } else {
        format!("Matches {clauses}, but not {}.", missing_texts.join(" or "))
    }
}

fn format_origin(origin: TermOrigin, item_schema: &ItemSchema) -> String {
    match origin {
        TermOrigin::Category => item_schema.category.replace('_', " "),
        _ => origin.name().into(),
    }
}
