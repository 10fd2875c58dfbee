//! The pages of a test wiki, and a project that discovers films on it.

use std::{collections::BTreeMap, ops::Deref};

use guru_schema::{
    ItemId,
    tables::{DISCOVERIES, ITEMS, SYNOPSES},
};
use guru_testkit::{MockFilm, Sample};

use super::servers::WikiPage;
use crate::support::Project;

/// The pipeline setting that discovers the pages of [`build_article`].
pub const ALL_FILMS: &str = "discover.categories = ['Test films']";

/// Returns the first `film_count` sample films.
pub fn load_films(film_count: usize) -> Vec<MockFilm> {
    Sample::load().films().take(film_count).cloned().collect()
}

/// Returns the article of `film`, in the category `Test films`.
pub fn build_article(film: &MockFilm) -> WikiPage {
    build_article_in(film, "Test films")
}

pub fn build_article_in(film: &MockFilm, category: &str) -> WikiPage {
    (film.format_article_title(), format!("{}[[Category:{category}]]", film.render_wikitext()))
}

/// A project whose only source is the wiki at `base_url`, on which everything is due in every run.
pub struct WikiProject {
    project: Project,
    base_url: String,
}

impl WikiProject {
    pub fn new(base_url: &str, pipeline_settings: &str) -> Self {
        let project = Self { project: Project::new(), base_url: base_url.into() };
        project.configure("", pipeline_settings);
        project
    }

    /// Rewrites `pipelines.toml` with these extra lines.
    pub fn configure(&self, crawler_settings: &str, pipeline_settings: &str) -> &Self {
        let settings = format!(
            "[crawler]\ncontact = 'ops@example.org'\nbackoff_seconds = 0.02\n{crawler_settings}\n\
             [sources.wikipedia]\nbase_url = '{}'\nrequests_per_second = inf\nmax_age_days = 0\n\
             [pipelines.test]\nsources = ['wikipedia']\n{pipeline_settings}\n",
            self.base_url
        );
        self.write("pipelines.toml", settings);
        self
    }

    /// Restores the default ages after which listings and articles are due.
    pub fn use_default_max_age(&self) -> &Self {
        self.edit("pipelines.toml", |text| text.replace("max_age_days = 0\n", ""));
        self
    }

    /// Reads the id of each item, by the title of its article.
    pub fn read_item_ids(&self) -> BTreeMap<String, ItemId> {
        let items = self.read_table(ITEMS).into_iter();
        items.map(|item| (item.wikipedia_title.unwrap_or(item.title), item.item_id)).collect()
    }

    /// Reads the status of each discovered article, by title.
    pub fn read_statuses(&self) -> BTreeMap<String, &'static str> {
        let rows = self.read_table(DISCOVERIES).into_iter();
        rows.map(|row| (row.article, row.status.name())).collect()
    }

    pub fn read_synopsis(&self, item_id: ItemId) -> Option<String> {
        let mut rows = self.read_table(SYNOPSES).into_iter();
        rows.find(|row| row.item_id == item_id).map(|row| row.text)
    }
}

impl Deref for WikiProject {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}
