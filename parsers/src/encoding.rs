//! Character decoding of response bodies.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

/// The number of leading bytes that are searched for `<meta charset>`.
const META_SCAN_BYTES: usize = 4096;

/// Decodes `body` with the encoding of its byte order mark, `content_type` or `<meta>` tag, in that
/// order of precedence. The default is UTF-8; there is no content-based detection.
pub(crate) fn decode_body<'a>(body: &'a [u8], content_type: Option<&str>) -> Cow<'a, str> {
    let encoding = content_type.and_then(find_header_encoding).or_else(|| find_meta_encoding(body));
    let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
    text
}

fn find_header_encoding(content_type: &str) -> Option<&'static Encoding> {
    capture_encoding(regex!(r#"(?i);\s*charset\s*=\s*"?([\w-]+)"#), content_type)
}

fn find_meta_encoding(body: &[u8]) -> Option<&'static Encoding> {
    let prefix = String::from_utf8_lossy(&body[..body.len().min(META_SCAN_BYTES)]);
    let pattern = regex!(r#"(?is)^\s*(?:<.*?)??<meta\s[^>]*?charset\s*=\s*["']?([\w-]+)"#);
    // A tag that matched as ASCII cannot be UTF-16. `output_encoding` maps that label to UTF-8.
    capture_encoding(pattern, &prefix).map(Encoding::output_encoding)
}

/// Returns the encoding whose label is capture group 1 of `pattern` in `text`.
fn capture_encoding(pattern: &Regex, text: &str) -> Option<&'static Encoding> {
    Encoding::for_label(pattern.captures(text)?[1].as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn charset_precedence_is_bom_then_header_then_meta_tag() {
        let utf16: Vec<u8> = "\u{feff}Amélie".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (body, content_type) in [
            (&b"<meta charset=windows-1252>Am\xE9lie"[..], Some("text/html")),
            (b"<html><meta http-equiv=content-type content='text/html; charset=macintosh'>Am\x8Elie", None),
            (b"<meta charset=utf-8>Am\xE9lie", Some("text/html; Charset=\"ISO-8859-1\"")),
            (b"\xEF\xBB\xBFAm\xC3\xA9lie", Some("text/html; charset=windows-1252")),
            (b"<meta charset=utf-16>Am\xC3\xA9lie", None),
            (b"{\"a\": \"<meta charset=koi8-r>Am\xC3\xA9lie", None),
            (&utf16, None),
        ] {
            assert!(decode_body(body, content_type).ends_with("Amélie"), "{}", body.escape_ascii());
        }
        assert_eq!(decode_body(b"Am\xE9lie", None), "Am\u{fffd}lie");
    }
}
