//! The access policy and defaults of Wikimedia's sites.

use std::time::Duration;

use guru_parsers::ParseFn;
use guru_schema::tables::Outcome;

use super::{
    api::{API_POLICY, classify_api_error},
    mediawiki::API_PATH,
};
use crate::{
    http::{AccessPolicy, Classification, FailureCause, Response, SlowResponsePause},
    source_api::SourceDefaults,
    target::CrawlTarget,
};

pub const WIKIDATA: &str = "wikidata";
pub const WIKIPEDIA: &str = "wikipedia";

/// Wikimedia requires this pause after a throttled request, and after a slow response.
const PAUSE: Duration = Duration::from_secs(5);

pub const SLOW_RESPONSE_PAUSE: SlowResponsePause =
    SlowResponsePause { latency_threshold: Duration::from_secs(1), duration: PAUSE };

pub const WIKIMEDIA_POLICY: AccessPolicy = AccessPolicy {
    shares_rate_limit: true,
    min_backoff: PAUSE,
    slow_response_pause: Some(SLOW_RESPONSE_PAUSE),
    ..API_POLICY
};

pub const WIKIMEDIA_DEFAULTS: SourceDefaults = SourceDefaults {
    policy: WIKIMEDIA_POLICY,
    requests_per_second: 3.0,
    // A client with a contact in its User-Agent is allowed 200 API requests per minute.
    max_requests_per_second: 200.0 / 60.0,
    path_templates: None,
    batch_api_path: Some(API_PATH),
    is_identity_provider: true,
    ..SourceDefaults::WEBSITE
};

/// Classifies an error of the Action API by its code.
pub fn classify_mediawiki_error(parser: ParseFn, response: &Response) -> Option<Classification> {
    let classification = classify_api_error(parser, response)?;
    let body: serde_json::Value = serde_json::from_slice(&response.body).unwrap_or_default();
    Some(match body["error"]["code"].as_str().unwrap_or_default() {
        code @ ("maxlag" | "readonly") => {
            let info = body["error"]["info"].as_str().unwrap_or_default();
            let detail = format!("the wiki is lagging (`{code}`: {info:?}), which is temporary");
            Classification::with_detail(Outcome::Throttled, detail).with_cause(FailureCause::Lag)
        }
        "cirrussearch-backend-error" => classification.into_retryable(),
        code if code.starts_with("internal_api_error_DB") => classification.into_retryable(),
        "toomanyvalues"
        | "cirrussearch-query-too-long"
        | "cirrussearch-query-too-long-with-exemptions" => {
            classification.with_cause(FailureCause::Oversized)
        }
        _ => classification,
    })
}

/// The article titles for `target` under Wikipedia's naming conventions, most specific first.
pub fn guess_article_titles(target: &CrawlTarget) -> Vec<String> {
    let Some(title) = target.titles.first() else { return Vec::new() };
    let title_with_year = target.years.first().map(|year| format!("{title} ({year} film)"));
    title_with_year.into_iter().chain([format!("{title} (film)"), title.clone()]).collect()
}
