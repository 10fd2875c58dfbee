//! The static declaration of a source.

use guru_parsers::ParseFn;

use crate::http::AccessPolicy;

/// The properties of a source, and the defaults of its `[sources.NAME]` settings.
#[derive(Clone, Copy)]
pub struct SourceDefaults {
    pub name: &'static str,
    pub base_url: &'static str,
    pub policy: AccessPolicy,
    /// Parses a response that describes one film, and sets the site's licence on its record.
    pub parser: ParseFn,
    pub requests_per_second: f64,
    /// The site's published rate limit, which caps the `requests_per_second` setting.
    pub max_requests_per_second: f64,
    /// The duration of one request that `guru plan` assumes for its upper bound. A batch may be
    /// split into three requests of one second.
    pub slow_request_seconds: f64,
    pub max_age_days: f64,
    /// The storage limit in the site's terms, which caps the `keep_days` setting.
    pub keep_days: Option<f64>,
    /// The path templates of a film's pages. `None` if the source does not have pages per film, in
    /// which case the `path` and `concurrency` settings are rejected.
    pub path_templates: Option<&'static [&'static str]>,
    /// `None` if the source takes no API key, in which case `key_env` is rejected.
    pub api_key: Option<ApiKeyDefaults>,
    /// `None` if the source has no SPARQL endpoint, in which case `sparql_url` is rejected.
    pub sparql_url: Option<&'static str>,
    /// The path of an API whose requests each cover many resources.
    pub batch_api_path: Option<&'static str>,
    pub local_file_type: LocalFileType,
    /// Whether it supplies ids and titles to the sources after it in the registry.
    pub is_identity_provider: bool,
    pub provides_synopses: bool,
}

#[derive(Clone, Copy)]
pub struct ApiKeyDefaults {
    pub environment_variable: &'static str,
    pub query_parameter: &'static str,
}

/// The content of the files in the `held` setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LocalFileType {
    /// WARC files or saved pages, which are imported before the fetch.
    SavedPages,
    /// Copies of the source's downloads, which disable the fetch.
    BulkFiles,
}

impl SourceDefaults {
    /// The values for an ordinary website, which a source overrides as needed.
    pub const WEBSITE: Self = Self {
        name: "",
        base_url: "",
        policy: AccessPolicy::WEBSITE,
        parser: guru_parsers::generic::parse,
        requests_per_second: 1.0,
        max_requests_per_second: f64::INFINITY,
        slow_request_seconds: 3.0,
        max_age_days: 90.0,
        keep_days: None,
        path_templates: Some(&[]),
        api_key: None,
        sparql_url: None,
        batch_api_path: None,
        local_file_type: LocalFileType::SavedPages,
        is_identity_provider: false,
        provides_synopses: true,
    };
}
