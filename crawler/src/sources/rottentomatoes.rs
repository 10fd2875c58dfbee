//! Rotten Tomatoes' film pages.

use super::common::page_source::PageSource;
use crate::source_api::SourceDefaults;

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: "rottentomatoes",
    base_url: "https://www.rottentomatoes.com",
    parser: guru_parsers::rottentomatoes::parse,
    path_templates: Some(&["/{id}"]),
    ..SourceDefaults::WEBSITE
};

pub static SOURCE: PageSource = PageSource { normalize_id, ..PageSource::new(DEFAULTS) };

/// An id has a type prefix, as in `m/heat`. The default is `m/`, for a movie.
fn normalize_id(id: &str) -> String {
    if id.contains('/') { id.into() } else { format!("m/{id}") }
}
