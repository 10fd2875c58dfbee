//! The item picker: a search box above a list of search results or default suggestions.

use askama::Template;
use guru_recommend::dialogue::STARTER_PAGE_SIZE;
use guru_schema::ItemId;
use serde::Deserialize;

use super::{
    card::Card,
    fields::{Fields, build_url},
    text,
};
use crate::{http_error::Result, snapshot::LoadedSnapshot};

const MAX_SEARCH_RESULTS: usize = 8;
/// The number of popular items that are used as starters if the snapshot has no starters.
const FALLBACK_STARTER_COUNT: usize = STARTER_PAGE_SIZE * 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PickerParams {
    #[serde(rename = "q")]
    query: String,
    /// The random seed that orders the starters.
    seed: Option<u32>,
    /// How many times the user has followed the link to the next list.
    pub round: u8,
}

/// The items that a picker lists.
pub struct ItemList {
    pub heading: String,
    pub item_ids: Vec<ItemId>,
    pub shows_synopses: bool,
    pub next_link: Option<NextLink>,
}

/// The link to the next list of suggestions.
pub struct NextLink {
    pub caption: &'static str,
    pub fields: Fields,
}

impl ItemList {
    /// Creates a list without synopses or a next link.
    pub fn new(heading: String, item_ids: Vec<ItemId>) -> Self {
        Self { heading, item_ids, shows_synopses: false, next_link: None }
    }

    /// Implements GURU's starter dialogue: an even `round` lists a page of titles, and the
    /// following odd `round` lists the same page with synopses.
    pub fn from_starters(snapshot: &LoadedSnapshot, params: &PickerParams) -> Result<Self> {
        let seed = params.seed.unwrap_or_else(|| fastrand::u32(..));
        let mut starters = snapshot.recommender.list_starters(seed.into())?;
        if starters.is_empty() {
            starters = snapshot.list_popular_items(FALLBACK_STARTER_COUNT);
        }
        let page_index = usize::from(params.round / 2);
        let page = starters.chunks(STARTER_PAGE_SIZE).cycle().nth(page_index).unwrap_or_default();

        let shows_synopses = params.round % 2 == 1;
        let heading = match &snapshot.recommender.item_schema.interaction_verb {
            _ if shows_synopses => "Might you enjoy one of them?".into(),
            Some(verb) => format!("Or have you {verb} one of these?"),
            None => "Or did you enjoy one of these?".into(),
        };
        let next_link = NextLink {
            caption: if shows_synopses { "Show me others" } else { "None of these" },
            fields: vec![
                ("seed", seed.to_string()),
                ("round", params.round.wrapping_add(1).to_string()),
            ],
        };
        Ok(Self { heading, item_ids: page.into(), shows_synopses, next_link: Some(next_link) })
    }

    fn from_search(snapshot: &LoadedSnapshot, query: &str) -> Result<Self> {
        let item_ids = snapshot.search_items(query, MAX_SEARCH_RESULTS)?;
        let heading = if item_ids.is_empty() {
            format!("No {} has a title like that. Try fewer words.", snapshot.noun())
        } else {
            format!("Matching {}", text::pluralize(snapshot.noun()))
        };
        Ok(Self::new(heading, item_ids))
    }
}

#[derive(Template)]
#[template(path = "item_picker.html")]
pub struct ItemPicker {
    noun: String,
    query: String,
    /// Each item links to this prefix followed by its id.
    url_prefix: String,
    list: ItemList,
    cards: Vec<Card>,
    /// The page's state, which the search form and the next link pass on.
    fields: Fields,
}

impl ItemPicker {
    /// Lists the search results for `params.query`, or calls `list_suggestions` if it is blank.
    pub fn new(
        snapshot: &LoadedSnapshot,
        params: &PickerParams,
        url_prefix: &str,
        list_suggestions: &dyn Fn() -> Result<ItemList>,
    ) -> Result<Self> {
        let query = params.query.trim();
        let list = if query.is_empty() {
            list_suggestions()?
        } else {
            ItemList::from_search(snapshot, query)?
        };
        Ok(Self {
            noun: snapshot.noun().into(),
            query: query.into(),
            url_prefix: url_prefix.into(),
            cards: Card::load_all(snapshot, &list.item_ids)?,
            list,
            fields: Fields::new(),
        })
    }

    pub fn with_fields(self, fields: Fields) -> Self {
        Self { fields, ..self }
    }

    fn build_next_url(&self, link: &NextLink) -> String {
        build_url("", &[&self.fields[..], &link.fields].concat())
    }
}

/// A page that consists of a heading, an introduction and an [`ItemPicker`].
#[derive(Template)]
#[template(path = "picker_page.html")]
pub struct PickerPage<'a> {
    pub heading: &'a str,
    pub introduction: &'a str,
    pub picker: ItemPicker,
}
