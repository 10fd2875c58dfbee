//! The `[crawler]` and `[sources.NAME]` tables of `pipelines.toml`.

use std::{path::PathBuf, time::Duration};

use guru_parsers::Selectors;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Error, Result};

pub(crate) const SECONDS_PER_DAY: f64 = 86_400.0;

/// `[crawler]`: the settings that apply to all sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The operator's e-mail address or URL, sent in the User-Agent header.
    pub contact: Option<String>,
    /// Send no requests, and use only the archive.
    pub offline: bool,
    /// The maximum number of requests per run.
    pub max_requests: Option<u64>,
    /// The maximum duration of the crawl in one run.
    pub max_minutes: Option<f64>,
    /// The timeout of one request.
    pub timeout_seconds: f64,
    /// The maximum size of a response body, after decompression.
    pub max_body_mb: f64,
    /// The maximum number of retries after a transient failure.
    pub retries: u32,
    /// The delay before the first retry. It doubles with each retry.
    pub backoff_seconds: f64,
    /// The maximum backoff to wait for. A host with a longer one is skipped until a later run.
    pub max_wait_seconds: f64,
    /// The maximum wait for an API that reports lag. The default is 5 times `max_wait_seconds`.
    pub max_lag_seconds: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            contact: None,
            offline: false,
            max_requests: None,
            max_minutes: None,
            timeout_seconds: 60.0,
            max_body_mb: 32.0,
            retries: 3,
            backoff_seconds: 1.0,
            max_wait_seconds: 120.0,
            max_lag_seconds: None,
        }
    }
}

impl Settings {
    pub(crate) fn max_body_bytes(&self) -> u64 {
        (self.max_body_mb * 1e6) as u64
    }

    /// `max_wait_seconds`, capped at one day so that it is shorter than the cooldown after a block.
    pub(crate) fn max_wait(&self) -> Duration {
        to_duration(self.max_wait_seconds.min(SECONDS_PER_DAY))
    }

    pub(crate) fn max_lag(&self) -> Duration {
        self.max_lag_seconds.map_or(self.max_wait() * 5, to_duration)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let table = TableValidator::new("crawler");
        table.require_positive("timeout_seconds", Some(self.timeout_seconds))?;
        table.require_positive("max_body_mb", Some(self.max_body_mb))?;
        table.require_non_negative("max_minutes", self.max_minutes)?;
        table.require_non_negative("backoff_seconds", Some(self.backoff_seconds))?;
        table.require_non_negative("max_lag_seconds", self.max_lag_seconds)?;
        table.require_non_negative("max_wait_seconds", Some(self.max_wait_seconds))
    }
}

/// `[sources.NAME]`: the settings of one source. An omitted setting takes the source's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// The base URL of the site, a mirror or a mock server.
    pub base_url: Option<Url>,
    /// The maximum request rate; `inf` for no limit.
    pub requests_per_second: Option<f64>,
    /// The maximum number of concurrent requests.
    pub concurrency: Option<usize>,
    /// The age after which a page is refetched.
    pub max_age_days: Option<f64>,
    /// The time for which a missing page, or a collapsed or repeated synopsis, must last before it
    /// replaces earlier text.
    pub confirm_days: Option<f64>,
    /// The maximum time for which a page may be stored, under the site's terms.
    pub keep_days: Option<f64>,
    /// The environment variable that contains the API key.
    pub key_env: Option<String>,
    /// The URL of Wikidata's SPARQL endpoint.
    pub sparql_url: Option<Url>,
    /// The path template of a film's page, with placeholders such as `{id}` and `{slug}`.
    pub path: Option<String>,
    /// CSS selectors that override the parser's result, by field.
    pub selectors: Selectors,
    /// The licence of the site's content.
    pub licence: Option<String>,
    /// Local WARC files, or directories of saved pages, to import.
    pub held: Vec<PathBuf>,
    /// Whether to send requests to the site; `false` only imports `held`.
    pub fetch: Option<bool>,
}

/// Validates the settings of one TOML table, and names the table in its errors.
pub(crate) struct TableValidator {
    table: String,
}

impl TableValidator {
    pub fn new(table: impl Into<String>) -> Self {
        Self { table: table.into() }
    }

    pub fn build_error(&self, setting: &'static str, problem: impl Into<String>) -> Error {
        Error::InvalidSetting { table: self.table.clone(), setting, problem: problem.into() }
    }

    pub fn require_positive(&self, setting: &'static str, value: Option<f64>) -> Result<()> {
        match value {
            Some(value) if value.is_nan() || value <= 0.0 => {
                Err(self.build_error(setting, format!("must be > 0, got {value}")))
            }
            _ => Ok(()),
        }
    }

    pub fn require_non_negative(&self, setting: &'static str, value: Option<f64>) -> Result<()> {
        match value {
            Some(value) if value.is_nan() || value < 0.0 => {
                Err(self.build_error(setting, format!("must be >= 0, got {value}")))
            }
            _ => Ok(()),
        }
    }
}

/// Converts untrusted `seconds`, clamped to 100 years so that adding it to an `Instant` is safe.
pub(crate) fn to_duration(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.clamp(0.0, 100.0 * 365.0 * SECONDS_PER_DAY))
}
