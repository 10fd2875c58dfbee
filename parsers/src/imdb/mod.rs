//! IMDb: title, plot summary and reference pages, and the official bulk files.

mod bulk;
mod next_data;
mod plots;

pub use bulk::{BULK_FILES, BulkError, BulkParser};

use crate::{
    ParseError, ParsedPage, Selectors, WorkKind, generic, html, page::Attribution,
    response::parse_response,
};

const ATTRIBUTION: Attribution =
    Attribution::new("imdb", "IMDb Conditions of Use; all rights reserved");

/// Parses an HTML page, its `__NEXT_DATA__` JSON, or the first row of `title.basics`. See
/// [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, ATTRIBUTION)
}

fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    if text.starts_with('{') {
        return next_data::parse_json(text);
    }
    if !text.starts_with('<') {
        return bulk::parse_first_title(text);
    }

    let script = html::find_scripts(text, "id=\"__NEXT_DATA__\"").next();
    let mut page = match script.map(next_data::parse_json) {
        Some(Err(ParseError::NotAWork)) | None => parse_legacy_page(text)?,
        Some(result) => result?,
    };
    if plots::has_plot_lists(text) {
        plots::merge_plots(&mut page.record, &plots::parse_plot_lists(text));
    }
    Ok(page)
}

/// Parses a page without `__NEXT_DATA__` from its labels and metadata.
fn parse_legacy_page(text: &str) -> Result<ParsedPage, ParseError> {
    let mut page = generic::parse_text(&plots::strip_bylines(text))?;
    // Pages of people and lists also have labels, but their URLs contain no title id.
    if page.record.url.is_some() && page.get_id("imdb").is_none() {
        return Err(ParseError::NotAWork);
    }

    page.record.synopsis.take_if(|synopsis| is_generated_description(synopsis));
    page.record.outline = html::find_element_text(text, "class=\"summary_text");
    Ok(page)
}

/// Whether `text` is a metadata description that lists the credits or promotes the site.
fn is_generated_description(text: &str) -> bool {
    regex!(r"^Directed by |^With |^.{0,200}(?: is an? (?:[a-zA-Z-]+ ){1,3}starring | on IMDb)")
        .is_match(text)
}

/// Maps IMDb's `titleType` to a work kind.
fn parse_kind(title_type: &str) -> WorkKind {
    match title_type {
        "tvSeries" | "tvMiniSeries" => WorkKind::Series,
        "tvEpisode" => WorkKind::Episode,
        "videoGame" | "musicVideo" | "podcastSeries" | "podcastEpisode" => WorkKind::Other,
        _ => WorkKind::Film,
    }
}

/// Creates a page that has only `imdb_id` and its URL.
fn create_page(imdb_id: &str) -> ParsedPage {
    let mut page = ParsedPage::default();
    page.add_id("imdb", imdb_id);
    page.record.url = page.get_id("imdb").map(|id| format!("https://www.imdb.com/title/{id}/"));
    page
}

#[cfg(test)]
mod tests;
