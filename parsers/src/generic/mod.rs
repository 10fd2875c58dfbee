//! The parser for HTML sites without a dedicated one, including Turner Classic Movies and TV Guide.
//! In order of precedence it uses schema.org data, labelled values and OpenGraph tags.

pub(crate) mod canonical_url;
mod description;
mod labels;
mod metadata;
pub(crate) mod schema_org;

use crate::{ParseError, ParsedPage, Selectors, html, page::Attribution, response::parse_response};

/// Parses a page of any site. The caller sets `record.source` and `record.licence`. See
/// [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, Attribution::default())
}

/// Like [`parse`], with the source name and licence of Turner Classic Movies.
pub fn parse_tcm(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    let attribution = Attribution::new("tcm", "Turner Classic Movies' terms; all rights reserved");
    parse_response(body, content_type, selectors, parse_text, attribution)
}

/// Like [`parse`], with the source name and licence of TV Guide.
pub fn parse_tvguide(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    let attribution = Attribution::new("tvguide", "TV Guide's terms; all rights reserved");
    parse_response(body, content_type, selectors, parse_text, attribution)
}

pub(crate) fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    if !text.starts_with('<') {
        return Err(ParseError::not_html());
    }

    let document = html::parse_document(&html::minify(text));
    let mut labelled_record = labels::parse_labelled_values(&document);
    let labelled_synopsis = labelled_record.synopsis.take();
    let metadata = metadata::parse_metadata(&document);
    let schema_page =
        schema_org::parse_json_ld(text).or_else(|| schema_org::parse_microdata(&document));

    let kind = schema_page.as_ref().map(|page| page.kind).or(metadata.kind);
    if kind.is_none() && labelled_synopsis.is_none() && labelled_record.directors.is_empty() {
        return Err(ParseError::NotAWork);
    }

    // A labelled date may be that of a re-release, so the year in the title takes precedence.
    labelled_record.year = metadata.record.year.or(labelled_record.year);
    let mut page = schema_page
        .unwrap_or_default()
        .with_fallback(ParsedPage::from_record(labelled_record))
        .with_fallback(ParsedPage::from_record(metadata.record));
    page.kind = kind.unwrap_or_default();
    canonical_url::set_url_and_id(&mut page, text);

    // A description may be truncated or promotional, and on a review page it describes the review.
    let is_review = page.record.url.as_deref().is_some_and(is_review_url);
    if labelled_synopsis.is_some() || is_review {
        page.record.synopsis = labelled_synopsis;
    }
    Ok(page)
}

fn is_review_url(url: &str) -> bool {
    regex!(r"/(?:movie-)?reviews?(?:/|$)").is_match(url)
}

#[cfg(test)]
mod tests;
