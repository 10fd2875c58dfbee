//! A site, and the access policy that its source supplies.

use std::time::Duration;

use url::Url;

use super::{ApiKey, Classification, Response, RobotsScope};

/// The destination of a source's requests, with its limits and credentials.
#[derive(Clone)]
pub struct Site {
    /// The name of the source.
    pub name: String,
    /// `api_key` is sent only to the origin of this URL.
    pub base_url: Url,
    pub policy: AccessPolicy,
    /// The minimum time between the starts of two requests.
    pub min_interval: Duration,
    pub max_concurrency: usize,
    pub api_key: Option<ApiKey>,
}

impl Site {
    /// The site of a file at `url` that is downloaded outside a crawl.
    pub fn for_download(url: Url) -> Self {
        Self {
            name: "download".into(),
            base_url: url,
            policy: AccessPolicy::DOWNLOAD,
            min_interval: Duration::ZERO,
            max_concurrency: 1,
            api_key: None,
        }
    }

    pub fn origin(&self) -> String {
        self.base_url.origin().ascii_serialization()
    }
}

/// Detects an error that an API reports in the response body, possibly with status 200.
pub type BodyClassifier = fn(&Response) -> Option<Classification>;

/// The site-specific rules for sending requests and interpreting responses.
#[derive(Clone, Copy)]
pub struct AccessPolicy {
    pub robots_scope: RobotsScope,
    /// All sites that set this share one rate limiter with a concurrency of 1, and a 429 response
    /// from one of them pauses all of them, in every process on this machine.
    pub shares_rate_limit: bool,
    /// The minimum pause after a 503 or a throttled response that has no `Retry-After` header.
    pub min_backoff: Duration,
    pub slow_response_pause: Option<SlowResponsePause>,
    pub body_classifier: Option<BodyClassifier>,
    /// Whether any query parameter may be a credential, and so is redacted from debug logs.
    pub redacts_logged_query: bool,
}

/// Pauses the rate limiter for `duration` after a response slower than `latency_threshold`.
#[derive(Clone, Copy)]
pub struct SlowResponsePause {
    pub latency_threshold: Duration,
    pub duration: Duration,
}

impl AccessPolicy {
    /// For web pages, which are subject to robots.txt.
    pub const WEBSITE: Self = Self {
        robots_scope: RobotsScope::AllRequests,
        shares_rate_limit: false,
        min_backoff: Duration::ZERO,
        slow_response_pause: None,
        body_classifier: None,
        redacts_logged_query: false,
    };

    /// For a published file, which may be on a mirror or behind a redirect to another host.
    pub const DOWNLOAD: Self =
        Self { robots_scope: RobotsScope::Never, redacts_logged_query: true, ..Self::WEBSITE };
}
