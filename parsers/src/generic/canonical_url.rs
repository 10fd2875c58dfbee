//! The canonical URL that a page declares.

use scraper::Selector;

use crate::{ParsedPage, html};

/// Sets `page.record.url` to the canonical URL in `text`, and records the site id in that URL.
/// Falls back to the page's current URL. Relative URLs are discarded.
pub(crate) fn set_url_and_id(page: &mut ParsedPage, text: &str) {
    let canonical_url = find_url(text, "<link", css!("[rel=canonical]"), "href")
        .or_else(|| find_url(text, "<meta", css!("[property='og:url']"), "content"));
    let current_url = page.record.url.take();
    let url = canonical_url.into_iter().chain(current_url).find(|url| is_absolute(url));
    if let Some(url) = &url {
        page.add_id_from_url(url);
    }
    page.record.url = url;
}

/// Returns `attribute` of the first `tag_prefix` tag that mentions `canonical` or `og:url`, if the
/// tag matches `selector`.
fn find_url(text: &str, tag_prefix: &str, selector: &Selector, attribute: &str) -> Option<String> {
    let tag = html::find_elements(text, tag_prefix)
        .find(|tag| regex!(r#"=["']?(?:canonical|og:url)["'\s/>]"#).is_match(tag))?;
    let document = html::parse_document(tag);
    let url = document.select(selector).next()?.attr(attribute)?;
    Some(url.trim().to_owned())
}

fn is_absolute(url: &str) -> bool {
    regex!(r"^https?://[!-~]+$").is_match(url)
}
