//! An HTTP request.

use std::path::PathBuf;

use guru_schema::ItemId;
use reqwest::header::{HeaderMap, HeaderName};
use url::Url;

#[derive(Clone)]
pub struct Request {
    pub url: Url,
    /// Replaces `url` in the fetch log, for a URL that lists a whole batch.
    pub logged_url: Option<Url>,
    /// The items that the request is logged under.
    pub items: Vec<ItemId>,
    pub headers: HeaderMap,
    /// The form fields of a POST request, or `None` for a GET request.
    pub form: Option<Vec<(&'static str, String)>>,
    /// The file to stream the body to. `max_body_mb` does not apply to it.
    pub output_path: Option<PathBuf>,
    /// Whether to retry after a transient error. A throttled request is always retried.
    pub retries_errors: bool,
}

impl Request {
    pub fn new(url: Url) -> Self {
        Self {
            url,
            logged_url: None,
            items: Vec::new(),
            headers: HeaderMap::new(),
            form: None,
            output_path: None,
            retries_errors: true,
        }
    }

    /// Adds a header, unless `value` is `None` or is not a valid header value.
    pub fn with_header(mut self, name: HeaderName, value: Option<&str>) -> Self {
        if let Some(Ok(value)) = value.map(str::parse) {
            self.headers.append(name, value);
        }
        self
    }
}
