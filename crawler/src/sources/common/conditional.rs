//! Conditional requests (RFC 9110, 13.1).

use reqwest::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED};

use crate::{
    http::{Request, Response},
    record::ResourceResult,
};

/// Makes `request` conditional on a change since `stored_result`.
pub fn add_conditional_headers(request: Request, stored_result: &ResourceResult) -> Request {
    request
        .with_header(IF_NONE_MATCH, stored_result.etag.as_deref())
        .with_header(IF_MODIFIED_SINCE, stored_result.last_modified.as_deref())
}

/// Copies the `ETag` and `Last-Modified` headers of `response` to `result`.
pub fn copy_validators(response: &Response, result: &mut ResourceResult) {
    result.etag = response.get_header(ETAG).map(str::to_owned);
    result.last_modified = response.get_header(LAST_MODIFIED).map(str::to_owned);
}
