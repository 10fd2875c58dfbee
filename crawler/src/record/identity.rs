//! The attributes that identify a film or series.

use std::collections::BTreeMap;

use guru_parsers::{ParsedPage, WorkKind};
use serde::{Deserialize, Serialize};

/// The titles, year and ids of the film or series that a page describes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub titles: Vec<String>,
    pub year: Option<i32>,
    pub is_film: bool,
    /// Additional IMDb ids, which exist where IMDb has merged or split entries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_imdb_ids: Vec<String>,
    /// The ids, by site name.
    pub ids: BTreeMap<String, String>,
}

impl Identity {
    pub fn from_page(page: &ParsedPage) -> Self {
        Self {
            titles: page.record.title.iter().chain(&page.other_titles).cloned().collect(),
            year: page.record.year,
            is_film: page.kind == WorkKind::Film,
            other_imdb_ids: Vec::new(),
            ids: page.ids.clone(),
        }
    }

    pub fn imdb_ids(&self) -> impl Iterator<Item = &String> {
        self.ids.get("imdb").into_iter().chain(&self.other_imdb_ids)
    }
}
