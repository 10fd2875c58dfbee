//! The access policy of documented APIs, which report errors in the response body.

use guru_parsers::{ParseError, ParseFn, Selectors};
use guru_schema::tables::Outcome;

use crate::http::{AccessPolicy, Classification, Response, RobotsScope};

/// A longer body is not an error message, and is not parsed for classification.
const MAX_ERROR_BODY_BYTES: usize = 4096;

/// Each source adds a `body_classifier` that calls [`classify_api_error`] with its parser.
pub const API_POLICY: AccessPolicy =
    AccessPolicy { robots_scope: RobotsScope::CrossHostRedirects, ..AccessPolicy::WEBSITE };

/// Classifies the error that `parser` finds in the body of `response`, if any.
pub fn classify_api_error(parser: ParseFn, response: &Response) -> Option<Classification> {
    if response.body.len() > MAX_ERROR_BODY_BYTES {
        return None;
    }
    let error = parser(&response.body, response.content_type(), &Selectors::default()).err()?;
    let outcome = match error {
        ParseError::Throttled => Outcome::Throttled,
        ParseError::QuotaExceeded => Outcome::Quota,
        ParseError::InvalidKey => Outcome::Unauthorised,
        // TMDB sends "The ID is invalid" with this status.
        ParseError::NotFound if response.status == 500 => Outcome::Missing,
        ParseError::Api { .. } if response.status == 200 => Outcome::Failed,
        _ => return None,
    };
    Some(Classification::with_detail(outcome, error))
}
