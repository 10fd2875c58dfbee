//! An HTTP response: decompression, the size limit and redaction.

use std::{
    io::{self, Read},
    time::Duration,
};

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use guru_schema::redact::{REDACTED, is_credential_name, redact_credentials};
use reqwest::{
    StatusCode,
    header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION},
};

use super::ApiKey;

/// The first bytes of a gzip stream.
pub const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// The limit on decompressing a body that is gzip without a `Content-Encoding` to declare it.
const MAX_UNDECLARED_GZIP_BYTES: u64 = 64 << 20;

/// An HTTP response, from a site or from the archive.
#[derive(Clone, Debug, Default)]
pub struct Response {
    pub url: String,
    pub status: StatusCode,
    /// The headers, with credentials redacted.
    pub headers: HeaderMap,
    /// The `Location` header, including any signature or session token. It is never archived.
    pub location: Option<String>,
    /// The body as received, which is the form that is archived.
    pub raw_body: Bytes,
    /// The decompressed body.
    pub body: Bytes,
    /// The time from sending the request to receiving the headers.
    pub latency: Duration,
}

impl Response {
    /// Fails if `raw_body` cannot be decompressed to at most `max_body_bytes`.
    pub fn new(
        url: String,
        status: StatusCode,
        mut headers: HeaderMap,
        raw_body: Bytes,
        max_body_bytes: u64,
    ) -> io::Result<Self> {
        let body = decompress_body(&headers, &raw_body, max_body_bytes)?;
        let location =
            headers.get(LOCATION).map(|value| String::from_utf8_lossy(value.as_bytes()).into());
        redact_headers(&mut headers);
        Ok(Self { url, status, headers, location, raw_body, body, ..Self::default() })
    }

    /// Wraps the content of a file in a response with status 200 and no headers.
    pub fn from_file_content(url: String, body: Bytes) -> Self {
        Self { url, raw_body: body.clone(), body, ..Self::default() }
    }

    pub fn get_header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn content_type(&self) -> Option<&str> {
        self.get_header(CONTENT_TYPE)
    }

    /// Redacts `api_key` wherever the site echoed it.
    pub fn redact_api_key(&mut self, api_key: &ApiKey) {
        for value in self.headers.values_mut() {
            if let Some(redacted) = api_key.redact_bytes(value.as_bytes()) {
                *value = HeaderValue::from_bytes(&redacted).expect("letters are valid in a header");
            }
        }
        self.location = self.location.as_deref().map(|location| api_key.redact_text(location));
        self.url = api_key.redact_text(&self.url);
        if let Some(body) = self.redact_body(api_key) {
            self.headers.remove(CONTENT_ENCODING);
            self.body = body.into();
            self.raw_body = self.body.clone();
        }
    }

    /// Returns an uncompressed body without `api_key`, or `None` if the body does not contain it.
    fn redact_body(&self, api_key: &ApiKey) -> Option<Vec<u8>> {
        if let Some(body) = api_key.redact_bytes(&self.body) {
            return Some(body);
        }
        if let Some(content) = decompress_undeclared_gzip(&self.body)
            && let Some(body) = api_key.redact_bytes(&content)
        {
            return Some(body);
        }
        // The key can be outside the compressed content, as in the file name of a gzip header.
        if self.headers.contains_key(CONTENT_ENCODING)
            && api_key.redact_bytes(&self.raw_body).is_some()
        {
            return Some(self.body.to_vec());
        }
        None
    }
}

fn decompress_body(headers: &HeaderMap, raw_body: &Bytes, max_bytes: u64) -> io::Result<Bytes> {
    if raw_body.is_empty() {
        return Ok(Bytes::new());
    }
    let encoding = headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase());
    let input: &[u8] = raw_body;
    let body = match encoding.as_deref() {
        None | Some(b"identity" | b"") => return Ok(raw_body.clone()),
        Some(b"gzip" | b"x-gzip") => read_with_limit(MultiGzDecoder::new(input), max_bytes)?,
        Some(b"deflate") => read_with_limit(ZlibDecoder::new(input), max_bytes)?,
        Some(name) => {
            let message = format!("the body is in the unknown coding `{}`", name.escape_ascii());
            return Err(io::Error::other(message));
        }
    };
    Ok(body.into())
}

/// Redacts the values of cookie and credential headers, and the credentials of URLs in the others.
fn redact_headers(headers: &mut HeaderMap) {
    for (name, value) in headers.iter_mut() {
        if is_credential_name(name.as_str()) {
            *value = HeaderValue::from_static(REDACTED);
            continue;
        }
        let text = String::from_utf8_lossy(value.as_bytes());
        let redacted = redact_credentials(&text);
        if redacted != text {
            *value = redacted.try_into().expect("redaction adds no control characters");
        }
    }
}

fn decompress_undeclared_gzip(body: &[u8]) -> Option<Vec<u8>> {
    if !body.starts_with(GZIP_MAGIC) {
        return None;
    }
    let mut content = Vec::new();
    // An error is ignored: the content before a corrupt block is readable, so it is searched too.
    let _ = MultiGzDecoder::new(body).take(MAX_UNDECLARED_GZIP_BYTES).read_to_end(&mut content);
    Some(content)
}

/// Reads `reader` to its end, and fails if it has more than `max_bytes`.
pub fn read_with_limit(reader: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes { Err(build_size_limit_error()) } else { Ok(bytes) }
}

pub fn build_size_limit_error() -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, "the body is larger than `max_body_mb`")
}
