//! Protection against cross-site request forgery (CSRF).

use axum::http::{HeaderMap, header};

use super::get_header_text;

/// Returns whether `Sec-Fetch-Site`, or else `Origin`, shows that another origin made the request.
/// Clients other than browsers send neither header, and are not cross-site.
pub fn is_cross_site(headers: &HeaderMap) -> bool {
    if let Some(fetch_site) = get_header_text(headers, "sec-fetch-site") {
        return !matches!(fetch_site, "same-origin" | "none");
    }
    let Some(origin) = get_header_text(headers, header::ORIGIN) else {
        return false;
    };
    let origin_host = origin.split_once("://").map(|(_, host)| host);
    origin_host != get_header_text(headers, header::HOST)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::security::build_headers;

    fn is_cross_site_with(name: &'static str, value: &str) -> bool {
        is_cross_site(&build_headers(&[("host", "localhost:1"), (name, value)]))
    }

    #[test]
    fn different_port_is_cross_site() {
        assert!(is_cross_site_with("origin", "http://localhost:2"));
        assert!(is_cross_site_with("origin", "null"));
        assert!(is_cross_site_with("sec-fetch-site", "same-site"));
        assert!(is_cross_site_with("sec-fetch-site", "cross-site"));
        assert!(!is_cross_site_with("origin", "http://localhost:1"));
        assert!(!is_cross_site_with("accept", "*/*"));
    }
}
