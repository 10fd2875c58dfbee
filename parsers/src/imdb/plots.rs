//! IMDb's user-contributed plot summaries and synopses.

use std::borrow::Cow;

use guru_schema::tables::Record;

use crate::{field::Field, html, normalize};

/// The start-tag markers of the plot lists, in the layouts before and since 2023.
const LIST_MARKERS: [&str; 4] = [
    "id=\"plot-summaries-content\"",
    "id=\"plot-synopsis-content\"",
    "data-testid=\"sub-section-summaries\"",
    "data-testid=\"sub-section-synopsis\"",
];

/// Whether `text` is a plot summary page.
pub(super) fn has_plot_lists(text: &str) -> bool {
    ["plot-summaries-content", "sub-section-summaries", "sub-section-synopsis"]
        .iter()
        .any(|marker| html::find_offset(text, marker).is_some())
}

/// Returns the text of each entry on a plot summary page.
pub(super) fn parse_plot_lists(text: &str) -> Vec<String> {
    let lists_html: String =
        LIST_MARKERS.iter().filter_map(|marker| html::find_elements(text, marker).next()).collect();
    html::parse_document(&strip_bylines(&lists_html))
        .select(css!("li:not(li li):not([id^=no-])"))
        .map(html::extract_text)
        .collect()
}

/// Removes the author link that follows each summary in `html`.
pub(super) fn strip_bylines(html: &str) -> Cow<'_, str> {
    let byline = regex!(
        r#"(?:—|&mdash;|&#8212;|Written by)\s*(?:<!-- -->)?<a (?:[^<>"]|"[^"]*")*?"[^"]*plot_author[^"]*"[^<>]*>[^<]*</a>"#
    );
    byline.replace_all(html, "")
}

/// Sets `record.synopsis` to the longest text, and `record.outline`, if `None`, to the first plot.
pub(super) fn merge_plots(record: &mut Record, plots: &[String]) {
    for plot in plots.iter().filter_map(|plot| normalize::clean_synopsis(plot)) {
        Field::Synopsis.merge_value(record, &plot);
        record.outline.get_or_insert(plot);
    }
}
