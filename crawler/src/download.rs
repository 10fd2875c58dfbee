//! Downloads one file, outside a crawl.

use std::{path::Path, sync::Arc};

use guru_schema::{redact::redact_url, tables::Outcome};
use reqwest::header::RANGE;
use url::Url;

use crate::{
    Error, Result,
    http::{Attempt, Budget, FailureCause, Fetcher, Request, Site, is_loopback},
    runtime::block_on,
    settings::Settings,
};

/// The size of the response after which a probe stops, if the server ignores `Range`.
const MAX_PROBE_MB: f64 = 0.1;

/// Streams `url` to `destination`, which is created atomically, and blocks until it is complete.
/// Transient failures are retried. `max_requests` and `max_minutes` do not apply.
pub fn download_file(settings: &Settings, url: &str, destination: &Path) -> Result<()> {
    let output_directory = destination.parent().unwrap_or(Path::new(""));
    let temp_file = tempfile::Builder::new()
        .suffix(".part")
        .tempfile_in(output_directory)
        .map_err(Error::with_path(output_directory))?;
    let request = Request { output_path: Some(temp_file.path().into()), ..build_request(url)? };
    send_request(settings, &request, |attempt| {
        attempt.record.status == Some(200) && attempt.record.outcome == Outcome::Fetched
    })?;

    temp_file.as_file().sync_all().map_err(Error::with_path(destination))?;
    temp_file.persist(destination).map_err(|error| Error::with_path(destination)(error.into()))?;
    Ok(())
}

/// Checks that `url` can be downloaded and starts with `expected_prefix`, without downloading it.
pub fn probe_download(settings: &Settings, url: &str, expected_prefix: &[u8]) -> Result<()> {
    let settings = Settings { offline: false, max_body_mb: MAX_PROBE_MB, ..settings.clone() };
    let request = build_request(url)?.with_header(RANGE, Some("bytes=0-1023"));
    let attempt = send_request(&settings, &request, |attempt| {
        let is_too_large =
            attempt.cause == Some(FailureCause::Oversized) && attempt.response.is_none();
        is_too_large || matches!(attempt.record.status, Some(200 | 206))
    })?;
    if attempt.response.is_some_and(|response| !response.body.starts_with(expected_prefix)) {
        return Err(build_error(
            url,
            "the response is not a file of the expected type",
            None,
            false,
        ));
    }
    Ok(())
}

fn build_request(url: &str) -> Result<Request> {
    let parsed_url = Url::parse(url).map_err(|error| build_error(url, error, None, false))?;
    Ok(Request::new(parsed_url))
}

/// Returns the last attempt for `request`, or an error unless it satisfies `is_success`.
fn send_request(
    settings: &Settings,
    request: &Request,
    is_success: impl FnOnce(&Attempt) -> bool,
) -> Result<Attempt> {
    let url = request.url.as_str();
    settings.validate()?;
    if settings.offline {
        return Err(build_error(url, "`crawler.offline` or --offline is set", None, false));
    }
    let mut settings = Settings { max_requests: None, max_minutes: None, ..settings.clone() };
    if is_loopback(&request.url) {
        settings.contact.get_or_insert_with(|| "operator@example.org".into());
    }

    let site = Site::for_download(request.url.clone());
    let budget = Budget::new(&settings, Arc::default());
    let fetcher = Fetcher::new(&settings, &[&site], budget, None)?;
    let attempt = block_on(fetcher.fetch(&site, request))?;

    let circuit_reason = fetcher.get_open_circuit_reason(&site);
    let Some(attempt) = attempt else {
        return Err(build_error(url, circuit_reason.unwrap_or_default(), None, true));
    };
    if is_success(&attempt) {
        return Ok(attempt);
    }
    let Attempt { record, is_retryable, .. } = attempt;
    let status_text = record.status.map(|status| format!("HTTP {status}"));
    let reason = record.detail.or(circuit_reason).or(status_text).unwrap_or_default();
    Err(build_error(url, reason, record.status, is_retryable))
}

fn build_error(url: &str, reason: impl ToString, status: Option<u16>, is_retryable: bool) -> Error {
    Error::Download { url: redact_url(url), reason: reason.to_string(), status, is_retryable }
}
