//! What a user has said besides answers: liked items, a wish and rejected items.

use askama::Template;
use guru_schema::{ItemId, wording::format_list};

use super::params::FindParams;
use crate::{
    http_error::Result,
    item_reference::ItemReference,
    pages::{card::Card, fields::Fields, text},
    snapshot::LoadedSnapshot,
};

/// The panel offers to add a liked item until there are this many.
const MAX_LIKED_ITEMS: usize = 10;

#[derive(Clone)]
pub struct Preferences {
    /// Distinct items. The first is the dialogue's starter.
    pub liked_ids: Vec<ItemId>,
    pub wish: String,
    /// Distinct items, none of them liked.
    pub rejected_ids: Vec<ItemId>,
}

impl Preferences {
    /// Resolves the items of `params`, and the `starter` in the URL's path if it has one.
    pub fn resolve(
        snapshot: &LoadedSnapshot,
        starter: Option<&ItemReference>,
        params: &FindParams,
    ) -> Result<Self> {
        let liked_ids = resolve_distinct_items(snapshot, starter.into_iter().chain(&params.with))?;
        let mut rejected_ids = resolve_distinct_items(snapshot, &params.exclude)?;
        rejected_ids.retain(|item_id| !liked_ids.contains(item_id));
        Ok(Self { liked_ids, wish: params.wish.trim().into(), rejected_ids })
    }

    pub fn is_empty(&self) -> bool {
        self.liked_ids.is_empty() && self.wish.is_empty()
    }

    /// Returns the parameters of `/` and `/find`, in which `with` includes the starter. They have
    /// no answers, because other liked items or another wish lead to other questions.
    pub fn to_params(&self) -> FindParams {
        FindParams {
            with: self.liked_ids.iter().map(|&item_id| item_id.into()).collect(),
            wish: self.wish.clone(),
            exclude: self.rejected_ids.iter().map(|&item_id| item_id.into()).collect(),
            ..FindParams::default()
        }
    }

    pub fn build_url(&self, path: &str) -> String {
        self.to_params().build_url(path)
    }

    /// Returns the text that, followed by an item's id, is the URL that adds it to the liked items.
    pub fn build_liked_item_url_prefix(&self) -> String {
        if self.is_empty() {
            "/dialogue/".into()
        } else {
            format!("{}&with=", self.build_url("/find"))
        }
    }

    pub fn format_liked_titles(&self, snapshot: &LoadedSnapshot) -> String {
        format_titles(snapshot, &self.liked_ids)
    }
}

/// Formats the titles of `item_ids` as an English list.
pub fn format_titles(snapshot: &LoadedSnapshot, item_ids: &[ItemId]) -> String {
    let titles = &snapshot.recommender.titles;
    format_list(&Vec::from_iter(item_ids.iter().map(|&item_id| titles.format_item(item_id))))
}

fn resolve_distinct_items<'a>(
    snapshot: &LoadedSnapshot,
    references: impl IntoIterator<Item = &'a ItemReference>,
) -> Result<Vec<ItemId>> {
    let mut item_ids = Vec::new();
    for reference in references {
        let item_id = snapshot.resolve_linked_item(reference)?;
        if !item_ids.contains(&item_id) {
            item_ids.push(item_id);
        }
    }
    Ok(item_ids)
}

/// Shows the preferences, with the controls that change them.
#[derive(Template)]
#[template(path = "find/preferences.html")]
pub struct PreferencesPanel<'a> {
    noun: &'a str,
    verb: &'a str,
    wish: &'a str,
    /// The state that the wish's form passes on.
    wish_fields: Fields,
    /// Each liked item, with the URL that removes it.
    liked_items: Vec<(Card, String)>,
    add_url: Option<String>,
    /// The title of each rejected item, with the URL that restores it.
    rejected_items: Vec<(String, String)>,
}

impl<'a> PreferencesPanel<'a> {
    /// `page_path` and `page_params` are those of the page that shows the panel.
    pub fn new(
        snapshot: &'a LoadedSnapshot,
        preferences: &'a Preferences,
        page_path: &str,
        page_params: &FindParams,
    ) -> Result<Self> {
        let mut liked_items = Vec::new();
        for (index, &item_id) in preferences.liked_ids.iter().enumerate() {
            let mut params = preferences.to_params();
            params.with.remove(index);
            liked_items.push((Card::load(snapshot, item_id)?, params.build_url("/find")));
        }

        let mut rejected_items = Vec::new();
        for (index, &item_id) in preferences.rejected_ids.iter().enumerate() {
            let mut exclude = preferences.to_params().exclude;
            exclude.remove(index);
            let restore_url = FindParams { exclude, ..page_params.clone() }.build_url(page_path);
            rejected_items.push((snapshot.recommender.titles.format_item(item_id), restore_url));
        }

        Ok(Self {
            noun: snapshot.noun(),
            verb: snapshot.verb(),
            wish: &preferences.wish,
            wish_fields: FindParams { wish: String::new(), ..preferences.to_params() }
                .list_fields(),
            add_url: (liked_items.len() < MAX_LIKED_ITEMS).then(|| preferences.build_url("/")),
            liked_items,
            rejected_items,
        })
    }
}
