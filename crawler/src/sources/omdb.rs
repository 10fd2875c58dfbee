//! The OMDb API.

use super::common::{
    api::{API_POLICY, classify_api_error},
    page_source::PageSource,
};
use crate::{
    http::AccessPolicy,
    source_api::{ApiKeyDefaults, SourceDefaults},
};

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: "omdb",
    base_url: "https://www.omdbapi.com",
    policy: AccessPolicy {
        body_classifier: Some(|response| classify_api_error(guru_parsers::omdb::parse, response)),
        ..API_POLICY
    },
    parser: guru_parsers::omdb::parse,
    requests_per_second: 5.0,
    path_templates: Some(&["/?i={imdb_id}&plot=full"]),
    api_key: Some(ApiKeyDefaults {
        environment_variable: "OMDB_API_KEY",
        query_parameter: "apikey",
    }),
    ..SourceDefaults::WEBSITE
};

pub static SOURCE: PageSource = PageSource::new(DEFAULTS);
