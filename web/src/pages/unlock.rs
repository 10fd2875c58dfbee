//! The form that exchanges the write token for a cookie.

use axum::{
    Extension, Form,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use url::{Position, Url};

use super::redirect_to;
use crate::{cookies::set_cookie, http_error::HttpError, security::KEY_COOKIE, state::SharedState};

#[derive(Deserialize)]
pub struct UnlockForm {
    token: String,
    #[serde(default, rename = "then")]
    return_url: String,
}

/// The page to which the token form returns. As a response extension, it overrides the `Referer`.
#[derive(Clone)]
pub struct ReturnUrl(pub String);

impl ReturnUrl {
    /// Returns the path and query of the page that made the request with `headers`.
    pub fn from_referer(headers: &HeaderMap) -> Option<Self> {
        let url = Url::parse(headers.get(header::REFERER)?.to_str().ok()?).ok()?;
        Some(Self(url[Position::BeforePath..].into()))
    }
}

pub async fn submit_token(state: SharedState, form: Form<UnlockForm>) -> Response {
    let return_url = if is_local_url(&form.return_url) { &form.return_url } else { "/" };
    let Some(key) = state.write_policy.exchange_token(&form.token) else {
        let error = HttpError::new(StatusCode::UNAUTHORIZED, "That is not this server's token.");
        return (Extension(ReturnUrl(return_url.into())), error).into_response();
    };
    (set_cookie(KEY_COOKIE, &key), redirect_to(return_url)).into_response()
}

/// Returns whether `url` is a path on this server, which prevents an open redirect. Browsers read a
/// backslash as a slash, and ignore tabs and line breaks.
fn is_local_url(url: &str) -> bool {
    let is_network_path = url.starts_with("//") || url.starts_with("/\\");
    url.starts_with('/') && !is_network_path && url.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_any_path_and_no_other_host() {
        for url in ["/", "/items/a%2Fb_c?q=caf%C3%A9&utm_source=x:y#sources"] {
            assert!(is_local_url(url), "{url}");
        }
        for url in
            ["", "//other.example", "/\\other.example", "/\t/other.example", "https://a.example"]
        {
            assert!(!is_local_url(url), "{url}");
        }
    }
}
