//! IMDb's title and plot summary pages.

use super::common::page_source::PageSource;
use crate::source_api::SourceDefaults;

pub static SOURCE: PageSource = PageSource::new(SourceDefaults {
    name: "imdb",
    base_url: "https://www.imdb.com",
    parser: guru_parsers::imdb::parse,
    path_templates: Some(&["/title/{id}/", "/title/{id}/plotsummary/"]),
    ..SourceDefaults::WEBSITE
});
