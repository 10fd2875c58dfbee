//! Classification of a response by its status and body.

use guru_schema::tables::Outcome;
use reqwest::header::RETRY_AFTER;

use super::{Classification, FailureCause, Response, Site, block_detection::is_challenge};

pub fn classify_response(site: &Site, response: &Response) -> Classification {
    if is_challenge(response) {
        return Classification::with_detail(Outcome::Blocked, "the site returned a bot challenge");
    }
    if let Some(classify_body) = site.policy.body_classifier
        && let Some(classification) = classify_body(response)
    {
        return classification;
    }
    match response.status.as_u16() {
        200 | 203 => Classification::new(Outcome::Fetched),
        304 => Classification::new(Outcome::Unchanged),
        301..=303 | 307 | 308 => Classification::new(Outcome::Redirected),
        401 if site.api_key.is_some() => {
            Classification::with_detail(Outcome::Unauthorised, "the key was not accepted")
        }
        404 | 410 => Classification::new(Outcome::Missing),
        429 => Classification::new(Outcome::Throttled),
        503 if response.get_header(RETRY_AFTER).is_some() => {
            Classification::new(Outcome::Throttled)
        }
        413 | 414 | 431 => classify_as_failed(response).with_cause(FailureCause::Oversized),
        408 | 500.. => classify_as_failed(response).into_retryable(),
        _ => classify_as_failed(response),
    }
}

fn classify_as_failed(response: &Response) -> Classification {
    Classification::with_detail(Outcome::Failed, format!("HTTP {}", response.status))
}
