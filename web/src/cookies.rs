//! Reading and setting cookies.
//!
//! Values are form-encoded, with `+` for a space. `CookieJar` is not used: it decodes values
//! differently, and it discards a whole `Cookie` header that contains one non-ASCII byte, which
//! another program on the same host can cause.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};
use axum_extra::extract::cookie::{Cookie, SameSite};
use url::form_urlencoded;

const COOKIE_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// A `Set-Cookie` header, in a form that axum accepts as part of a response.
pub type SetCookieHeader = [(HeaderName, String); 1];

/// Returns the decoded value of the first cookie called `name`.
pub fn read_cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let cookie = headers
        .get_all(header::COOKIE)
        .into_iter()
        .flat_map(|value| Cookie::split_parse(String::from_utf8_lossy(value.as_bytes())))
        .filter_map(Result::ok)
        .find(|cookie| cookie.name() == name)?;
    let encoded_pair = cookie.stripped().to_string();
    let (_, value) = form_urlencoded::parse(encoded_pair.as_bytes()).next()?;
    Some(value.into_owned())
}

/// Returns the header that stores `value` in cookie `name` for [`COOKIE_LIFETIME`].
pub fn set_cookie(name: &str, value: &str) -> SetCookieHeader {
    build_header(name, value, COOKIE_LIFETIME)
}

/// Returns the header that deletes cookie `name`.
pub fn remove_cookie(name: &str) -> SetCookieHeader {
    build_header(name, "", Duration::ZERO)
}

fn build_header(name: &str, value: &str, max_age: Duration) -> SetCookieHeader {
    let encoded_value: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let cookie = Cookie::build((name, encoded_value))
        .path("/")
        .max_age(max_age.try_into().expect("max_age is at most COOKIE_LIFETIME"))
        .http_only(true)
        .same_site(SameSite::Lax);
    [(header::SET_COOKIE, cookie.to_string())]
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn sets_form_encoded_value_and_attributes() {
        let [(_, header)] = set_cookie("name", "zoë b");
        assert_eq!(header, "name=zo%C3%AB+b; HttpOnly; SameSite=Lax; Path=/; Max-Age=2592000");
        let [(_, header)] = remove_cookie("name");
        assert_eq!(header, "name=; HttpOnly; SameSite=Lax; Path=/; Max-Age=0");
    }

    #[test]
    fn reads_first_match_beside_non_ascii_cookie() {
        let value = HeaderValue::from_bytes(b"caf\xe9=1; name=zo%C3%AB+b; name=other").unwrap();
        let headers = HeaderMap::from_iter([(header::COOKIE, value)]);
        assert_eq!(read_cookie(&headers, "name").as_deref(), Some("zoë b"));
        assert_eq!(read_cookie(&headers, "missing"), None);
    }
}
