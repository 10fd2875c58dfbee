//! The result of sending one request.

use futures::future::LocalBoxFuture;
use guru_schema::{redact::redact_credentials, tables::Outcome};
use url::Url;

use super::{Request, Response};
use crate::record::FetchRecord;

/// A cause of failure that has its own remedy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailureCause {
    /// The API refuses requests until its replicas have caught up.
    Lag,
    /// The request or its response exceeds a size limit.
    Oversized,
    Timeout,
}

/// The outcome of an attempt, and whether a retry may succeed.
pub struct Classification {
    pub outcome: Outcome,
    pub detail: Option<String>,
    pub is_retryable: bool,
    pub cause: Option<FailureCause>,
}

impl Classification {
    pub fn new(outcome: Outcome) -> Self {
        Self { outcome, detail: None, is_retryable: outcome == Outcome::Throttled, cause: None }
    }

    pub fn with_detail(outcome: Outcome, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string()), ..Self::new(outcome) }
    }

    pub fn with_cause(self, cause: FailureCause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    pub fn into_retryable(self) -> Self {
        Self { is_retryable: true, ..self }
    }
}

/// The record of one request, with its response if there was one.
pub struct Attempt {
    pub record: FetchRecord,
    pub response: Option<Response>,
    pub is_retryable: bool,
    pub cause: Option<FailureCause>,
}

impl Attempt {
    /// `url` differs from `request.url` after a redirect.
    pub(super) fn new(
        request: &Request,
        url: &Url,
        classification: Classification,
        response: Option<Response>,
    ) -> Self {
        let logged_url = match &request.logged_url {
            Some(logged_url) if *url == request.url => logged_url,
            _ => url,
        };
        let record = FetchRecord {
            status: response.as_ref().map(|response| response.status.as_u16()),
            detail: classification.detail,
            items: request.items.clone(),
            ..FetchRecord::new(&redact_credentials(logged_url.as_str()), classification.outcome)
        };
        Self {
            record,
            response,
            is_retryable: classification.is_retryable,
            cause: classification.cause,
        }
    }

    /// Returns the response if the outcome is `Fetched`.
    pub fn get_fetched_response(&self) -> Option<&Response> {
        if self.record.outcome == Outcome::Fetched { self.response.as_ref() } else { None }
    }
}

/// Stores the attempts that the fetcher does not return: retries, redirects and robots.txt.
pub trait AttemptLog {
    fn log_attempt<'a>(&'a self, site_name: &'a str, attempt: Attempt) -> LocalBoxFuture<'a, ()>;
}
