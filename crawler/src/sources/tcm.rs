//! Turner Classic Movies' film database.

use super::common::page_source::PageSource;
use crate::source_api::SourceDefaults;

pub static SOURCE: PageSource = PageSource::new(SourceDefaults {
    name: "tcm",
    base_url: "https://www.tcm.com",
    parser: guru_parsers::generic::parse_tcm,
    path_templates: Some(&["/tcmdb/title/{id}/{slug}"]),
    ..SourceDefaults::WEBSITE
});
