//! The resolved configuration of a source: its defaults, overridden by the user's settings.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use guru_parsers::{ParseError, ParsedPage, Selectors};
use guru_schema::redact::is_credential_name;
use url::Url;

use super::{
    LocalFileType, ParseResult, SourceDefaults, attach_identity, credentials::split_credentials,
    parse_cache::ParseCache, template, validation::validate_settings,
};
use crate::{
    Error, Result,
    http::{ApiKey, Response, Site},
    record::{ContentSummary, Identity},
    settings::{SECONDS_PER_DAY, SourceSettings, to_duration},
    target::CrawlTarget,
};

const DEFAULT_CONFIRM_DAYS: f64 = 7.0;

#[derive(Clone)]
pub struct SourceConfig {
    pub site: Site,
    /// The path templates of a film's pages.
    pub path_templates: Vec<String>,
    /// The age after which a resource is refetched.
    pub max_age: Duration,
    /// The time for which a suspect change must last before it is accepted.
    pub confirm_period: Duration,
    /// The age after which a response must be deleted.
    pub storage_limit: Option<Duration>,
    pub sparql_url: Option<Url>,
    /// The files and directories of the `held` setting.
    pub import_paths: Vec<PathBuf>,
    pub is_fetch_enabled: bool,
    pub parse_cache: ParseCache,
    defaults: &'static SourceDefaults,
    api_key_variable: Option<String>,
    selectors: Selectors,
    licence_override: Option<String>,
}

impl SourceConfig {
    /// Validates `settings` and applies them. Relative paths are resolved against `base_directory`.
    pub fn new(
        name: &str,
        defaults: &'static SourceDefaults,
        settings: &SourceSettings,
        base_directory: &Path,
    ) -> Result<Self> {
        validate_settings(name, defaults, settings)?;

        let default_url = Url::parse(defaults.base_url).ok();
        let base_url = settings.base_url.clone().or(default_url.clone());
        let mut rate = settings.requests_per_second.unwrap_or(defaults.requests_per_second);
        let mut sparql_url = settings.sparql_url.clone();
        if let Some(default_domain) = default_url.as_ref().and_then(Url::domain)
            && let Some(domain) = base_url.as_ref().and_then(Url::domain)
        {
            // A site's limit applies to all its subdomains, such as those of other languages.
            if default_domain.rsplit('.').take(2).eq(domain.rsplit('.').take(2)) {
                rate = rate.min(defaults.max_requests_per_second);
            }
            // A mirror does not use the original site's SPARQL endpoint.
            if domain == default_domain && sparql_url.is_none() {
                sparql_url = defaults.sparql_url.and_then(|url| url.parse().ok());
            }
        }

        let storage_days = get_storage_days(defaults, settings);
        let mut max_age_days = settings.max_age_days.unwrap_or(defaults.max_age_days);
        if let Some(storage_days) = storage_days {
            // A page must be refetched before it expires, even with 50% of jitter on `max_age`.
            max_age_days = max_age_days.min(storage_days / 2.0);
        }

        let confirm_days = settings.confirm_days.unwrap_or(DEFAULT_CONFIRM_DAYS);

        let has_local_bulk_files =
            defaults.local_file_type == LocalFileType::BulkFiles && !settings.held.is_empty();
        let is_fetch_enabled =
            settings.fetch.unwrap_or(true) && !has_local_bulk_files && base_url.is_some();

        let default_templates = defaults.path_templates.unwrap_or_default();
        let (path_templates, api_key) = match settings.path.as_deref().map(split_credentials) {
            Some((template, api_key)) => (vec![template], api_key),
            None => (default_templates.iter().map(|&template| template.into()).collect(), None),
        };
        let default_key_variable = defaults.api_key.map(|key| key.environment_variable.to_owned());

        // This sustains `rate` at a latency of two seconds.
        let default_concurrency = (rate * 2.0).ceil().clamp(2.0, 16.0) as usize;
        let site = Site {
            name: name.into(),
            base_url: base_url.unwrap_or_else(|| "file:///".parse().expect("a valid URL")),
            policy: defaults.policy,
            min_interval: to_duration(1.0 / rate),
            max_concurrency: settings.concurrency.unwrap_or(default_concurrency),
            api_key,
        };
        Ok(Self {
            site,
            path_templates,
            max_age: to_duration(max_age_days * SECONDS_PER_DAY),
            confirm_period: to_duration(confirm_days * SECONDS_PER_DAY),
            storage_limit: storage_days.map(|days| to_duration(days * SECONDS_PER_DAY)),
            sparql_url,
            import_paths: settings.held.iter().map(|path| base_directory.join(path)).collect(),
            is_fetch_enabled,
            parse_cache: ParseCache::default(),
            defaults,
            api_key_variable: settings.key_env.clone().or(default_key_variable),
            selectors: settings.selectors.clone(),
            licence_override: settings.licence.clone(),
        })
    }

    pub fn name(&self) -> &str {
        &self.site.name
    }

    /// Reads the API key from the environment, if the source requires one.
    pub fn load_api_key(&mut self) -> Result<()> {
        if self.is_fetch_enabled
            && let Some(variable) = &self.api_key_variable
            && let Some(key_defaults) = self.defaults.api_key
        {
            let value = std::env::var(variable).unwrap_or_default().trim().to_owned();
            if value.is_empty() {
                let name = self.name().into();
                return Err(Error::MissingApiKey { name, variable: variable.clone() });
            }
            let api_key = self.site.api_key.get_or_insert_default();
            api_key.add_api_key(key_defaults.query_parameter, value);
        }
        Ok(())
    }

    /// Removes the userinfo and the credential parameters from `url`, and returns the latter.
    pub fn strip_credentials(&self, url: &mut Url) -> Option<ApiKey> {
        // These fail only for a URL that cannot have userinfo.
        let _ = url.set_password(None);
        let _ = url.set_username("");
        let api_key_parameter = self.defaults.api_key.map(|key| key.query_parameter);
        let mut key_parameters: Vec<_> = url.query_pairs().into_owned().collect();
        key_parameters.retain(|(name, value)| {
            !value.is_empty() && (is_credential_name(name) || api_key_parameter == Some(name))
        });
        let api_key = ApiKey::from_parameters(key_parameters)?;
        api_key.remove_from_url(url);
        Some(api_key)
    }

    /// Whether all its pages are located by id, and not derived from a title.
    pub fn is_addressed_by_id(&self) -> bool {
        self.path_templates.iter().all(|path| template::has_id_placeholder(path))
    }

    /// Appends `path` to `base_url`, including any path that `base_url` has.
    pub fn build_url(&self, path: &str) -> Url {
        let url = format!("{}{path}", self.site.base_url.as_str().trim_end_matches('/'));
        url.parse().unwrap_or_else(|_| self.site.base_url.clone())
    }

    /// The settings that affect the result of parsing.
    pub fn get_parser_settings(&self) -> serde_json::Value {
        serde_json::json!({
            "selectors": self.selectors,
            "licence": self.licence_override,
            "paths": self.path_templates,
        })
    }

    /// Parses a response that describes one film.
    pub fn parse_response(&self, response: &Response) -> Result<ParsedPage, ParseError> {
        let page =
            (self.defaults.parser)(&response.body, response.content_type(), &self.selectors)?;
        Ok(self.add_attribution(page))
    }

    /// Like [`Self::parse_response`], but also sets the record's URL and returns its identity.
    pub fn parse_film_page(&self, response: &Response) -> ParseResult {
        let mut page = self.parse_response(response)?;
        // The URL that a page declares is used only if the response has none but a file's.
        if page.record.url.is_none() || !response.url.starts_with("file:") {
            page.record.url = Some(response.url.clone());
        }
        Ok(attach_identity(page))
    }

    /// Summarises a `page` that was requested for `target`.
    pub fn summarise_page(&self, page: &ParsedPage, target: &CrawlTarget) -> ContentSummary {
        let identity = Identity::from_page(page);
        if target.matches(&identity, self.is_addressed_by_id()) {
            ContentSummary::from_page(page)
        } else if identity.year.is_some() || !identity.ids.is_empty() {
            ContentSummary::OtherWork
        } else {
            // The heading of an error page can be parsed as a title.
            ContentSummary::NoRecord
        }
    }

    /// Sets the source name of `page`, and applies the `licence` setting.
    pub fn add_attribution(&self, mut page: ParsedPage) -> ParsedPage {
        page.record.source = self.name().into();
        page.record.licence = self.licence_override.clone().or(page.record.licence);
        page
    }
}

/// The storage limit. The `keep_days` setting can shorten a site's limit, but not extend it.
pub fn get_storage_days(defaults: &SourceDefaults, settings: &SourceSettings) -> Option<f64> {
    defaults.keep_days.into_iter().chain(settings.keep_days).reduce(f64::min)
}
