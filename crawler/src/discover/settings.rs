//! The `[pipelines.NAME.discover]` table.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::sources::common::mediawiki::is_valid_title;

/// The canonical name of the category namespace, which wikis in every language accept.
pub(super) const CATEGORY_PREFIX: &str = "Category:";

/// Which of Wikipedia's films are added to the catalogue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DiscoverSettings {
    /// Category names, with or without the prefix `Category:`.
    pub categories: Vec<String>,
    /// Article titles.
    pub titles: Vec<String>,
    /// The number of levels of subcategories to follow.
    pub depth: u16,
    /// The maximum number of films to discover.
    pub max_films: usize,
    /// The age after which a category is listed again. `sources.wikipedia.max_age_days` caps it.
    pub max_age_days: f64,
}

impl Default for DiscoverSettings {
    fn default() -> Self {
        Self {
            categories: Vec::new(),
            titles: Vec::new(),
            depth: 2,
            max_films: 50_000,
            max_age_days: 0.5,
        }
    }
}

impl DiscoverSettings {
    /// Whether any category or title is set.
    pub fn is_enabled(&self) -> bool {
        !self.categories.is_empty() || !self.titles.is_empty()
    }

    /// The key of the setting that errors about discovery as a whole name.
    pub(super) fn get_main_setting(&self) -> &'static str {
        if self.categories.is_empty() { "titles" } else { "categories" }
    }

    /// The configured titles and categories, as the `origin` column of `discoveries` spells them.
    pub(super) fn collect_origins(&self) -> HashSet<String> {
        let names = self.categories.iter().map(|name| normalize_category_name(name));
        let titles = self.titles.iter().map(|title| normalize_title(title));
        names.map(|name| format!("{CATEGORY_PREFIX}{name}")).chain(titles).collect()
    }

    /// Returns an error that starts with the key of the first invalid setting.
    pub fn validate(&self) -> Result<(), String> {
        if self.max_films == 0 {
            return Err("max_films must be >= 1, got 0".into());
        }
        if self.max_age_days.is_nan() || self.max_age_days < 0.0 {
            return Err(format!("max_age_days must be >= 0, got {}", self.max_age_days));
        }
        let categories = self.categories.iter().map(|name| ("categories", name));
        for (setting, name) in categories.chain(self.titles.iter().map(|name| ("titles", name))) {
            if name.contains("://") || !is_valid_title(&normalize_category_name(name)) {
                return Err(format!(
                    "{setting} has {name:?}, which is not a page title; write it as the heading of \
                     the page does, without a URL or any of # < > [ ] | {{ }}"
                ));
            }
        }
        Ok(())
    }
}

/// Spells `title` as the wiki's listings do, with single spaces for underscores.
pub(super) fn normalize_title(title: &str) -> String {
    let words = title.split(['_', ' ']).filter(|word| !word.is_empty());
    Vec::from_iter(words).join(" ")
}

/// Applies [`normalize_title`], and removes [`CATEGORY_PREFIX`].
pub(super) fn normalize_category_name(name: &str) -> String {
    match name.trim_start().split_at_checked(CATEGORY_PREFIX.len()) {
        Some((prefix, rest)) if prefix.eq_ignore_ascii_case(CATEGORY_PREFIX) => {
            normalize_title(rest)
        }
        _ => normalize_title(name),
    }
}
