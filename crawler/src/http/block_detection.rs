//! Detects that a site has blocked the crawler. The crawler never attempts to bypass a block.

use std::cell::Cell;

use memchr::memmem;

use super::Response;

/// The number of consecutive 403 responses that counts as a block.
const MAX_CONSECUTIVE_FORBIDDEN: u32 = 3;
/// A film page may embed these in a form, so they count only in a denial or a page without content.
const CAPTCHA_MARKERS: [&str; 3] = ["g-recaptcha", "h-captcha", "cf-turnstile"];
/// A body has content if it contains one of these, or has at least [`MIN_CONTENT_BYTES`].
const METADATA_MARKERS: [&str; 3] = ["og:", "ld+json", "itemprop"];
const MIN_CONTENT_BYTES: usize = 2048;

/// Counts the consecutive 403 responses of one host.
#[derive(Default)]
pub struct ForbiddenCounter {
    count: Cell<u32>,
}

impl ForbiddenCounter {
    /// `status` is `None` if there was no response.
    pub fn record_status(&self, status: Option<u16>) {
        self.count.set(if status == Some(403) { self.count.get() + 1 } else { 0 });
    }

    pub fn is_blocked(&self) -> bool {
        self.count.get() >= MAX_CONSECUTIVE_FORBIDDEN
    }
}

/// Whether `response` is a bot challenge or a CAPTCHA, with any status.
pub fn is_challenge(response: &Response) -> bool {
    let body = &response.body;
    if matches!(response.get_header("x-amzn-waf-action"), Some("challenge" | "captcha"))
        || response.get_header("cf-mitigated") == Some("challenge")
        || guru_parsers::is_challenge(body)
    {
        return true;
    }
    let is_denial = matches!(response.status.as_u16(), 202 | 403 | 405 | 429);
    let has_content = body.len() >= MIN_CONTENT_BYTES || contains_any(body, &METADATA_MARKERS);
    (is_denial || !has_content) && contains_any(body, &CAPTCHA_MARKERS)
}

fn contains_any(body: &[u8], markers: &[&str]) -> bool {
    markers.iter().any(|marker| memmem::find(body, marker.as_bytes()).is_some())
}
