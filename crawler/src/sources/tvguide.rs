//! TV Guide's film pages.

use super::common::page_source::PageSource;
use crate::source_api::SourceDefaults;

/// The number of digits of an id in the current scheme.
const ID_LENGTH: usize = 10;

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: "tvguide",
    base_url: "https://www.tvguide.com",
    parser: guru_parsers::generic::parse_tvguide,
    path_templates: Some(&["/movies/{slug}/{id}/"]),
    ..SourceDefaults::WEBSITE
};

pub static SOURCE: PageSource = PageSource { should_replace_id, ..PageSource::new(DEFAULTS) };

/// The ids in Wikidata are of a legacy scheme with fewer digits.
fn should_replace_id(current_id: &str, new_id: &str) -> bool {
    current_id.len() < ID_LENGTH && new_id.len() == ID_LENGTH
}
