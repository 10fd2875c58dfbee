//! English Wikipedia: the plot, the infobox's credits and the ids in the external links.

mod api;
mod article;
mod lead;
mod markup;
mod rendered;
mod templates;
mod wikitext;

pub use api::{ApiPage, QueryResponse};

use std::borrow::Cow;

use crate::{
    ParseError, ParsedPage, Selectors, error::find_first_ok, html, page::Attribution,
    response::parse_response,
};

const ATTRIBUTION: Attribution = Attribution::new("wikipedia", "CC BY-SA 4.0");

/// Parses wikitext, rendered HTML or Parsoid HTML, either alone or within an API response or an XML
/// dump. See [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, ATTRIBUTION)
}

fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    if regex!(r#"^\{\s*["}]"#).is_match(text) {
        api::parse_first_work(text)
    } else if regex!(r"^(?:<\?xml[^>]*>\s*)?<(?:mediawiki|page)[\s>]").is_match(text) {
        find_first_ok(html::find_elements(text, "<page").map(parse_dump_page))
    } else {
        parse_content(None, text)
    }
}

/// Parses an article whose `content` is either HTML or wikitext.
fn parse_content(title: Option<&str>, content: &str) -> Result<ParsedPage, ParseError> {
    if is_html(content) {
        rendered::parse_article(title, content)
    } else {
        wikitext::parse_article(title, content)
    }
}

/// Wikitext may start with a tag too, so a fragment counts as HTML only if it has paragraphs and no
/// line starts with a wikitext heading or template.
fn is_html(content: &str) -> bool {
    let document_prefix =
        regex!(r"(?is)^\s*(?:<!--.*?-->\s*)*<(?:!doctype|\?xml|html|head|body|section)");
    if document_prefix.is_match(content) {
        return true;
    }
    content.trim_start().starts_with('<')
        && regex!(r#"</p>|class="(?:infobox|mw-)"#).is_match(content)
        && !regex!(r"(?m)^(?:==.+==\s*$|\{\{)").is_match(content)
}

/// Parses one `<page>` element of an XML dump or export.
fn parse_dump_page(page_xml: &str) -> Result<ParsedPage, ParseError> {
    let Some(content) = find_xml_text(page_xml, "<text") else {
        return Err(ParseError::malformed("the dump's `<page>` has no `<text>` element"));
    };
    wikitext::parse_article(find_xml_text(page_xml, "<title").as_deref(), &content)
}

/// Returns the unescaped content of the last element that starts with `tag_prefix`. A dump escapes
/// all markup within its elements, so a substring search is sufficient.
fn find_xml_text<'a>(xml: &'a str, tag_prefix: &'a str) -> Option<Cow<'a, str>> {
    let (_, tail) = html::find_elements(xml, tag_prefix).last()?.split_once('>')?;
    let (content, _) = tail.rsplit_once("</")?;
    Some(html_escape::decode_html_entities(content))
}

#[cfg(test)]
mod tests;
