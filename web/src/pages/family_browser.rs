//! The list of families, which can be searched by name and filtered by rationale.

use std::cmp::Reverse;

use askama::Template;
use axum::{extract::Query, response::Response};
use guru_recommend::TitleIndex;
use guru_schema::{
    ItemId, Rationale,
    tables::{Family, MEMBERSHIPS, Membership},
};
use guru_text::strip_series_suffix;
use serde::Deserialize;
use url::form_urlencoded;

use super::{
    layout::{Section, render_page},
    text,
};
use crate::{
    family_index::get_name,
    http_error::{HttpError, Result},
    snapshot::{LoadedSnapshot, MAX_QUERY_LENGTH},
    state::SharedState,
};

const PAGE_SIZE: usize = 20;
const MAX_EXAMPLE_TITLES: usize = 3;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct BrowserParams {
    #[serde(rename = "q")]
    query: String,
    /// The name of the only rationale to list, or empty for all.
    rationale: String,
    /// If set, and `query` is not, each family with this name is listed.
    name: String,
    #[serde(rename = "page")]
    page_index: usize,
}

impl BrowserParams {
    fn to_url(&self) -> String {
        let page = if self.page_index == 0 { String::new() } else { self.page_index.to_string() };
        let pairs = [
            ("q", &self.query),
            ("rationale", &self.rationale),
            ("name", &self.name),
            ("page", &page),
        ];
        let query_string = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty()))
            .finish();
        format!("/families?{query_string}").trim_end_matches('?').into()
    }
}

/// A family, which also stands for `namesake_count` others with its name.
struct FamilyRow<'a> {
    family: &'a Family,
    namesake_count: usize,
    /// The titles of the seed and of the members with the most ratings.
    examples: String,
}

impl FamilyRow<'_> {
    fn build_namesakes_url(&self) -> String {
        let rationale = self.family.rationale.to_string();
        let name = get_name(self.family).into();
        BrowserParams { rationale, name, ..BrowserParams::default() }.to_url()
    }
}

#[derive(Template)]
#[template(path = "families.html")]
struct BrowserPage<'a> {
    noun: &'a str,
    rationales: &'a [Rationale],
    params: BrowserParams,
    /// The number of rows on all pages.
    row_count: usize,
    rows: Vec<FamilyRow<'a>>,
}

impl BrowserPage<'_> {
    fn format_heading(&self) -> String {
        let BrowserParams { query, name, .. } = &self.params;
        match self.row_count {
            0 if query.is_empty() => "There is no such family.".into(),
            0 => "No family has a name like that. Try fewer words.".into(),
            count if !name.is_empty() => {
                format!("{} called “{name}”", text::format_count(count, "family"))
            }
            count if !query.is_empty() => text::format_count(count, "matching name"),
            count => text::format_count(count, "name"),
        }
    }

    fn build_rationale_url(&self, rationale_name: &str) -> String {
        let query = self.params.query.clone();
        BrowserParams { query, rationale: rationale_name.into(), ..BrowserParams::default() }
            .to_url()
    }

    /// Returns the URL of the page at `offset` from this one, if there is such a page.
    fn build_page_url(&self, offset: isize) -> Option<String> {
        let page_index = self.params.page_index.checked_add_signed(offset)?;
        let params = BrowserParams { page_index, ..self.params.clone() };
        (page_index * PAGE_SIZE < self.row_count).then(|| params.to_url())
    }
}

pub async fn browse_families(
    state: SharedState,
    Query(mut params): Query<BrowserParams>,
) -> Result<Response> {
    params.query = params.query.trim().chars().take(MAX_QUERY_LENGTH).collect();
    if !params.query.is_empty() {
        params.name.clear();
    }
    state
        .run_blocking(move |state| {
            let snapshot = state.snapshots.current();
            let matches = find_families(&snapshot, &params)?;
            params.page_index = params.page_index.min(matches.len().saturating_sub(1) / PAGE_SIZE);

            let page_matches = matches.iter().skip(params.page_index * PAGE_SIZE).take(PAGE_SIZE);
            let recommender = &snapshot.recommender;
            let seed_ids = page_matches.clone().map(|(family, _)| family.seed_id);
            let memberships = recommender.snapshot.lookup(MEMBERSHIPS, "seed_id", seed_ids)?;
            let mut rows = Vec::new();
            for &(family, namesake_count) in page_matches {
                let examples = format_examples(&recommender.titles, family, &memberships);
                rows.push(FamilyRow { family, namesake_count, examples });
            }
            let page = BrowserPage {
                noun: snapshot.noun(),
                rationales: &recommender.rationales,
                params,
                row_count: matches.len(),
                rows,
            };
            render_page(&snapshot, Section::Families, "Families", &page)
        })
        .await
}

/// Returns the families to list, each with its [`FamilyRow::namesake_count`].
fn find_families<'a>(
    snapshot: &'a LoadedSnapshot,
    params: &BrowserParams,
) -> Result<Vec<(&'a Family, usize)>> {
    let index = snapshot.load_family_index()?;
    let mut matches: Vec<_> = if params.name.is_empty() {
        let groups = index.search_groups(&params.query, snapshot.noun());
        groups
            .iter()
            .map(|group| (index.get_first_family(group), group.family_count() - 1))
            .collect()
    } else {
        index.list_families_named(&params.name).into_iter().map(|family| (family, 0)).collect()
    };
    if !params.rationale.is_empty() {
        let rationale =
            Rationale::find_by_name(&snapshot.recommender.rationales, &params.rationale)
                .map_err(HttpError::not_found)?;
        matches.retain(|(family, _)| family.rationale == rationale);
    }
    Ok(matches)
}

/// `memberships` must include those of `family`.
fn format_examples(titles: &TitleIndex, family: &Family, memberships: &[Membership]) -> String {
    let mut item_ids: Vec<ItemId> = memberships
        .iter()
        .filter(|row| (row.rationale, row.seed_id) == (family.rationale, family.seed_id))
        .map(|row| row.item_id)
        .collect();
    item_ids.sort_by_key(|&id| (id != family.seed_id, Reverse(titles.rating_count(id))));
    let examples = item_ids.iter().take(MAX_EXAMPLE_TITLES).filter_map(|&id| titles.get(id));
    Vec::from_iter(examples.map(|title| strip_series_suffix(&title.title))).join(" · ")
}
