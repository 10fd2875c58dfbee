//! The requests that a mock server records, and the responses that it sends.

use std::{collections::BTreeMap, time::Instant};

use axum::{
    body::{Body, Bytes},
    http::{HeaderMap, Uri},
    response::Response,
};
use url::form_urlencoded;

/// A request that a mock server received.
#[derive(Clone, Debug)]
pub struct RecordedRequest {
    /// The time of arrival.
    pub received_at: Instant,
    /// The URL path, without the query string.
    pub path: String,
    params: BTreeMap<String, String>,
    headers: HeaderMap,
}

impl RecordedRequest {
    pub(crate) fn new(uri: &Uri, headers: HeaderMap, body: &[u8]) -> Self {
        let received_at = Instant::now();
        let query_params = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let form_params = form_urlencoded::parse(body);
        let params = query_params.into_owned().chain(form_params.into_owned()).collect();
        Self { received_at, path: uri.path().into(), params, headers }
    }

    /// Returns the query or form parameter `name`, or `""` if it is absent.
    pub fn get_param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// Returns the header `name`, or `""` if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

/// A response for a mock server to send.
#[derive(Clone, Debug)]
pub struct MockResponse {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
}

impl MockResponse {
    /// Creates a response with `status` and an empty body.
    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new() }
    }

    /// Creates a 200 response with `body`.
    pub fn ok(body: impl Into<Bytes>) -> Self {
        Self::status(200).body(body)
    }

    /// Creates a 200 response with `value` as its JSON body.
    pub fn json(value: &serde_json::Value) -> Self {
        Self::ok(value.to_string()).header("content-type", "application/json; charset=utf-8")
    }

    /// Replaces the body.
    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Appends a header.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(crate) fn into_http_response(self) -> Response {
        let mut builder = Response::builder().status(self.status);
        for (name, value) in self.headers {
            builder = builder.header(name, value);
        }
        builder.body(Body::from(self.body)).expect("the status and headers should be valid")
    }
}
