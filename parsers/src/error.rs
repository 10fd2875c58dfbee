//! The error type of every parser.

/// The reason that a response yields no page.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    /// The source has no entry with the requested id or title.
    #[error("entry not found in the source; check the id or title")]
    NotFound,
    /// A wiki page that lists articles with the same title.
    #[error("this is a disambiguation page; choose one of the articles that it lists")]
    Disambiguation,
    /// A wiki redirect, with its target title.
    #[error("this is a redirect; use its target {0:?} instead")]
    Redirect(String),
    /// A page about something other than a film or programme: a person, a novel, a list of reviews.
    #[error("the page describes no film or programme; check that it is the title's main page")]
    NotAWork,
    /// The API key's daily quota is exhausted.
    #[error("the API key's quota is exhausted; the next run will resume")]
    QuotaExceeded,
    /// The API key is missing, invalid or suspended.
    #[error("the source refused the API key; check that it is set and still valid")]
    InvalidKey,
    /// The source requests a backoff: MediaWiki's `maxlag`, or a rate limit.
    #[error("the source is throttling requests (rate limit or `maxlag`); retry later")]
    Throttled,
    /// A CAPTCHA or bot check instead of the requested page.
    #[error("the response is a CAPTCHA or bot check; the site blocks crawlers")]
    Challenge,
    /// Any other error that an API reports.
    #[error("the API returned the error {code:?}: {info:?}")]
    Api {
        /// The API's error code.
        code: String,
        /// The API's error message.
        info: String,
    },
    /// The response is truncated, or not in a format that this source serves.
    #[error("cannot parse the response: {0}; check that it is complete and from this source")]
    Malformed(String),
}

impl ParseError {
    pub(crate) fn not_html() -> Self {
        Self::malformed("the body is not HTML")
    }

    pub(crate) fn malformed(reason: impl ToString) -> Self {
        Self::Malformed(reason.to_string())
    }
}

impl From<serde_json::Error> for ParseError {
    fn from(error: serde_json::Error) -> Self {
        Self::malformed(format_args!("invalid or unexpected JSON ({error})"))
    }
}

/// Returns the first `Ok` in `results`, or else the first error, or `NotFound` if it is empty.
pub(crate) fn find_first_ok<T>(
    results: impl IntoIterator<Item = Result<T, ParseError>>,
) -> Result<T, ParseError> {
    let mut first_error = None;
    for result in results {
        match result {
            Ok(value) => return Ok(value),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(ParseError::NotFound))
}
