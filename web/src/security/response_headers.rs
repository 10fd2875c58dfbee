//! The security headers of every response.

use axum::{
    extract::Request,
    http::{HeaderMap, HeaderValue, header},
    middleware::Next,
    response::Response,
};

use super::get_header_text;

/// Allows only same-origin scripts, styles, images, requests and form targets, and forbids framing.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Middleware that adds each security header that the handler has not set, and restricts cookies
/// that are set over HTTPS to HTTPS.
pub async fn add_security_headers(request: Request, next: Next) -> Response {
    let is_https = is_from_https(request.headers());
    let mut response = next.run(request).await;
    if is_https
        && let header::Entry::Occupied(mut cookies) =
            response.headers_mut().entry(header::SET_COOKIE)
    {
        for cookie in cookies.iter_mut() {
            let bytes = [cookie.as_bytes(), b"; Secure"].concat();
            *cookie = HeaderValue::from_bytes(&bytes).expect("the suffix is valid in a header");
        }
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Returns whether the browser reached a reverse proxy over TLS. `Origin`, which comes with every
/// form submission, shows this even if the proxy adds no header.
fn is_from_https(headers: &HeaderMap) -> bool {
    get_header_text(headers, header::ORIGIN).is_some_and(|origin| origin.starts_with("https://"))
        || get_header_text(headers, "x-forwarded-proto") == Some("https")
}
