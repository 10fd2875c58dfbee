//! The catalogue browser and the item page.

use std::collections::BTreeSet;

use askama::Template;
use axum::{
    extract::{Path, Query},
    response::Response,
};
use guru_recommend::{
    Recommender, SimilarQuery, Suggestion,
    explain::{Explanation, MissingPart, SourceReport},
    format_title,
    ranker::ScoreBreakdown,
    reason::Keywords,
};
use guru_schema::{
    ItemId, Rationale,
    item_schema::ItemSchema,
    tables::{FACTS, Fact, OmissionReason, OmittedPart, Synopsis},
};
use guru_text::is_premise;
use url::Url;

use super::{
    card::Card,
    family::{FamilyPreview, load_family_previews},
    item_picker::{ItemList, ItemPicker, PickerPage, PickerParams},
    layout::{Section, render_page},
    text,
};
use crate::{
    charts::StackedBar, family_index::get_name, http_error::Result, item_reference::ItemReference,
    state::SharedState,
};

const MAX_POPULAR_ITEMS: usize = 10;
const MAX_SIMILAR_ITEMS: usize = 10;
const MAX_VALUES_PER_FIELD: usize = 12;

pub async fn browse_items(state: SharedState, params: Query<PickerParams>) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let list_popular_items = || {
                let item_ids = snapshot.list_popular_items(MAX_POPULAR_ITEMS);
                Ok(ItemList::new("The best known".into(), item_ids))
            };
            let page = PickerPage {
                heading: &text::format_count(snapshot.item_count(), snapshot.noun()),
                introduction:
                    "See what is known of each, what is most like it, and the families it is in.",
                picker: ItemPicker::new(&snapshot, &params, "/items/", &list_popular_items)?,
            };
            render_page(&snapshot, Section::Browse, "Browse", &page)
        })
        .await
}

/// One field of an item's provenance, formatted for display.
struct ProvenanceField {
    name: String,
    values: String,
    /// The values that are displayed only behind a spoiler warning.
    spoilers: Vec<String>,
    sources: String,
}

impl ProvenanceField {
    /// `facts` must be non-empty and belong to one field of one item.
    fn from_facts(recommender: &Recommender, facts: &[Fact]) -> Result<Self> {
        let mut values: Vec<String> = facts.iter().map(|fact| fact.value.clone()).collect();
        let mut spoilers = Vec::new();
        if facts[0].field == ItemSchema::KEYWORD_FIELD {
            let keywords = recommender.split_keywords(&[facts[0].item_id], values)?;
            Keywords { safe: values, spoilers } = keywords;
        }

        let hidden_count = values.len().saturating_sub(MAX_VALUES_PER_FIELD);
        let mut values = values[..values.len() - hidden_count].join(", ");
        if hidden_count > 0 {
            values += &format!(" and {hidden_count} more");
        }
        let sources: BTreeSet<&String> = facts.iter().flat_map(|fact| &fact.sources).collect();
        let name = text::format_name(&facts[0].field);
        Ok(Self { name, values, spoilers, sources: text::format_sources(sources) })
    }
}

/// Returns the fields of `item_id` in item schema order, followed by any undeclared fields.
fn load_provenance(recommender: &Recommender, item_id: ItemId) -> Result<Vec<ProvenanceField>> {
    let facts = recommender.snapshot.lookup(FACTS, "item_id", [item_id])?;
    let mut facts_by_field: Vec<&[Fact]> =
        facts.chunk_by(|left, right| left.field == right.field).collect();
    facts_by_field.sort_by_key(|facts| {
        let mut fields = recommender.item_schema.fields();
        fields.position(|(_, field)| field.name == facts[0].field).unwrap_or(usize::MAX)
    });
    facts_by_field.iter().map(|facts| ProvenanceField::from_facts(recommender, facts)).collect()
}

/// Returns the display names of the declared fields that `provenance` lacks.
fn list_missing_fields(item_schema: &ItemSchema, provenance: &[ProvenanceField]) -> Vec<String> {
    let names = item_schema.fields().map(|(_, field)| text::format_name(&field.name));
    names.filter(|name| provenance.iter().all(|field| field.name != *name)).collect()
}

/// Returns the display names of what the merge kept from `source`.
fn list_given_parts(source: &SourceReport) -> Vec<String> {
    let synopsis = (!source.synopses.is_empty()).then_some("synopsis");
    let fields = source.fields.iter().map(String::as_str);
    synopsis.into_iter().chain(fields).map(text::format_name).collect()
}

fn name_missing_part(missing: &MissingPart) -> String {
    use OmissionReason::{Duplicate, Namesake, Placeholder};
    let part = missing.part.name().replace('_', " ");
    match missing.reason {
        Duplicate | Namesake | Placeholder => format!("Unused {part}"),
        _ => format!("No {part}"),
    }
}

#[derive(Template)]
#[template(path = "item.html")]
struct ItemPage<'a> {
    noun: &'a str,
    /// What users did with the item, if the feedback is implicit.
    verb: Option<&'a str>,
    card: Card,
    aliases: String,
    rating_count: usize,
    provenance: Vec<ProvenanceField>,
    synopses: Vec<Synopsis>,
    similar_items: Vec<Suggestion>,
    custom_rationale_names: Vec<String>,
    family_previews: Vec<FamilyPreview<'a>>,
    missing_fields: Vec<String>,
    explanation: Explanation,
}

impl ItemPage<'_> {
    fn has_spoiler_free_synopsis(&self) -> bool {
        self.synopses.iter().any(is_premise)
    }

    fn explain_missing_list(&self) -> String {
        match self.explanation.missing.iter().find(|missing| missing.part == OmittedPart::List) {
            Some(missing) => format!("There is no list: {}.", missing.message),
            None => format!("No available {} is known to be like it.", self.noun),
        }
    }

    /// Builds the bar of `suggestion`, on a scale that all of `similar_items` share.
    fn build_score_bar(&self, suggestion: &Suggestion) -> StackedBar {
        let max_total = self.similar_items.iter().map(sum_positive_components).fold(0.0, f32::max);
        StackedBar::new(&list_score_components(suggestion), max_total)
    }
}

/// Returns the CSS class and value of each component of the score of `suggestion`.
fn list_score_components(suggestion: &Suggestion) -> [(&'static str, f32); 5] {
    let ScoreBreakdown { text, provenance, ratings, context, custom } = suggestion.breakdown;
    [
        ("text", text),
        ("provenance", provenance),
        ("ratings", ratings),
        ("custom", custom),
        ("context", context),
    ]
}

fn sum_positive_components(suggestion: &Suggestion) -> f32 {
    list_score_components(suggestion).iter().map(|(_, value)| value.max(0.0)).sum()
}

/// Returns the source URL of `synopsis` if it is HTTP or HTTPS. Other schemes are unsafe to link to.
fn get_source_url(synopsis: &Synopsis) -> Option<String> {
    let url = Url::parse(synopsis.url.as_deref()?).ok()?;
    match url.scheme() {
        "http" | "https" => Some(url.into()),
        _ => None,
    }
}

pub async fn show_item(state: SharedState, Path(item): Path<ItemReference>) -> Result<Response> {
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let recommender = &snapshot.recommender;
            let item_id = snapshot.resolve_linked_item(&item)?;
            let title = snapshot.require_item(item_id)?;
            let mut synopses = recommender.read_synopses(item_id)?;
            synopses.sort_by_key(|synopsis| synopsis.kind);
            let query = SimilarQuery {
                count: recommender.ranker_settings.neighbours.min(MAX_SIMILAR_ITEMS),
                ..SimilarQuery::default()
            };
            let provenance = load_provenance(recommender, item_id)?;
            let custom_rationales = recommender.rationales.iter().filter(|r| r.is_custom());

            let page = ItemPage {
                noun: snapshot.noun(),
                verb: recommender.item_schema.interaction_verb.as_deref(),
                card: Card::load(&snapshot, item_id)?,
                aliases: title.aliases.join("; "),
                rating_count: recommender.titles.rating_count(item_id) as usize,
                missing_fields: list_missing_fields(&recommender.item_schema, &provenance),
                provenance,
                custom_rationale_names: custom_rationales.map(text::name_rationale).collect(),
                explanation: recommender.explain_item(item_id)?,
                synopses,
                similar_items: recommender.find_similar(item_id, &query)?,
                family_previews: load_family_previews(&snapshot, item_id)?,
            };
            render_page(&snapshot, Section::Browse, &format_title(title), &page)
        })
        .await
}
