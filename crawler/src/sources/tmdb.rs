//! The API of The Movie Database (TMDB).

use super::common::{
    api::{API_POLICY, classify_api_error},
    page_source::PageSource,
};
use crate::{
    http::AccessPolicy,
    source_api::{ApiKeyDefaults, SourceDefaults},
};

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: "tmdb",
    base_url: "https://api.themoviedb.org",
    policy: AccessPolicy {
        body_classifier: Some(|response| classify_api_error(guru_parsers::tmdb::parse, response)),
        ..API_POLICY
    },
    parser: guru_parsers::tmdb::parse,
    requests_per_second: 20.0,
    max_requests_per_second: 40.0,
    keep_days: Some(180.0),
    path_templates: Some(&["/3/movie/{id}?append_to_response=credits,keywords,release_dates"]),
    api_key: Some(ApiKeyDefaults {
        environment_variable: "TMDB_API_KEY",
        query_parameter: "api_key",
    }),
    ..SourceDefaults::WEBSITE
};

pub static SOURCE: PageSource = PageSource {
    id_lookup_template: Some("/3/find/{imdb_id}?external_source=imdb_id"),
    ..PageSource::new(DEFAULTS)
};
