//! Request authorization and security response headers.

mod cross_site;
mod hosts;
mod response_headers;
mod write_policy;

use axum::{
    extract::Request,
    http::{
        HeaderMap, StatusCode,
        header::{self, AsHeaderName},
    },
    middleware::Next,
    response::Response,
};

pub use self::{
    hosts::AllowedHosts,
    response_headers::add_security_headers,
    write_policy::{KEY_COOKIE, MIN_TOKEN_LENGTH, WriteAccess, WritePolicy},
};
use crate::{
    http_error::{HttpError, Result},
    state::SharedState,
};

/// The maximum length of a request's path and query, in bytes.
const MAX_URI_LENGTH: usize = 2048;

/// Middleware that rejects unknown `Host` headers, overlong URIs, and cross-site or unauthorized
/// write requests.
pub async fn authorize_request(
    state: SharedState,
    request: Request,
    next: Next,
) -> Result<Response> {
    let headers = request.headers();
    let uri = request.uri();

    let host = get_header_text(headers, header::HOST);
    if !host.is_some_and(|host| state.allowed_hosts.contains(host)) {
        let message = "guru does not answer to this host name. Start it with --allow-host NAME.";
        return Err(HttpError::new(StatusCode::MISDIRECTED_REQUEST, message));
    }

    if uri.path_and_query().is_some_and(|target| target.as_str().len() > MAX_URI_LENGTH) {
        let message = format!("An address may have at most {MAX_URI_LENGTH} bytes.");
        return Err(HttpError::new(StatusCode::URI_TOO_LONG, message));
    }

    if !request.method().is_safe() {
        if cross_site::is_cross_site(headers) {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "Other sites cannot post to guru."));
        }
        // `/unlock` exchanges the token for a cookie, and checks the token itself.
        if uri.path() != "/unlock" {
            state.write_policy.authorize_write(headers)?;
        }
    }
    Ok(next.run(request).await)
}

/// Returns the value of header `name`. A value that is not visible ASCII is returned as an empty
/// string, so that it fails a check instead of counting as absent.
fn get_header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

#[cfg(test)]
fn build_headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for &(name, value) in pairs {
        headers.append(name, header::HeaderValue::from_bytes(value.as_bytes()).unwrap());
    }
    headers
}
