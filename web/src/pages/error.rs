//! Renders error responses, as an HTML page for browsers and as JSON for API clients.

use askama::Template;
use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    http::{HeaderValue, StatusCode, header, response::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde_json::json;

use super::{
    accepts_json,
    layout::{Section, render_page},
    unlock::ReturnUrl,
};
use crate::{http_error::UserFacingMessage, state::SharedState};

const MAX_MESSAGE_BYTES: usize = 64 * 1024;

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    heading: &'a str,
    message: &'a str,
    needs_token: bool,
    return_url: &'a str,
}

/// Middleware that renders every 4xx and 5xx response, from an `HttpError` or an axum rejection.
pub async fn render_error_response(state: SharedState, request: Request, next: Next) -> Response {
    let is_json = request.uri().path().starts_with("/api/") || accepts_json(request.headers());
    // Only a write can need the token.
    let is_write = !request.method().is_safe();
    let referer = if is_write { ReturnUrl::from_referer(request.headers()) } else { None };
    let response = next.run(request).await;
    let status = response.status();
    // A DNS-rebinding site can read a 421 response, so it must not get the layout's snapshot data.
    if status.as_u16() < 400 || status == StatusCode::MISDIRECTED_REQUEST {
        return response;
    }

    let (parts, body) = response.into_parts();
    let body = to_bytes(body, MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let body = String::from_utf8_lossy(&body);
    let message = select_message(&parts, &body, is_json);
    let needs_token = status == StatusCode::UNAUTHORIZED;
    let mut response = if is_json {
        Json(json!({ "error": message })).into_response()
    } else {
        let heading = status.canonical_reason().unwrap_or("Failed");
        let return_url = parts.extensions.get().or(referer.as_ref()).map_or("/", |url| &url.0);
        let page = ErrorPage { heading, message, needs_token, return_url };
        render_page(&state.snapshots.current(), Section::None, heading, &page).into_response()
    };

    *response.status_mut() = status;
    if let Some(allowed_methods) = parts.headers.get(header::ALLOW) {
        response.headers_mut().insert(header::ALLOW, allowed_methods.clone());
    }
    if needs_token {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

/// Returns `body`, or a generic message if `body` is empty or is a parser error bound for a page.
fn select_message<'a>(parts: &Parts, body: &'a str, is_json: bool) -> &'a str {
    let is_user_facing = parts.extensions.get::<UserFacingMessage>().is_some();
    if parts.status == StatusCode::BAD_REQUEST && !is_json && !is_user_facing {
        "This address is mistyped, or was cut short."
    } else if !body.is_empty() {
        body
    } else if parts.status == StatusCode::NOT_FOUND {
        "There is nothing at this address."
    } else {
        "This address does not take that kind of request."
    }
}
