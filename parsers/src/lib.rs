//! Parsers that turn a response body into a record, one module per source. They use no network,
//! clock or async runtime.
//!
//! Each source's `parse` function is a [`ParseFn`], and returns a [`ParsedPage`] or a
//! [`ParseError`]. Batch responses have typed parsers: [`wikipedia::QueryResponse`],
//! [`wikidata::parse_entities`], [`wikidata::parse_sparql_rows`] and [`imdb::BulkParser`].
//!
//! ```
//! use guru_parsers::{Selectors, wikipedia};
//!
//! let article = b"{{Infobox film|name=Low Tide|released=1971}}\n==Plot==\nA [[ferry]] sinks.";
//! let page = wikipedia::parse(article, None, &Selectors::default())?;
//! assert_eq!(page.record.synopsis.as_deref(), Some("A ferry sinks."));
//! assert!(page.matches_title_and_year(&["Low Tide"], Some(1972)));
//! # Ok::<(), guru_parsers::ParseError>(())
//! ```

/// A regular expression, compiled on first use. `\b` matches ASCII word boundaries: Unicode ones
/// disable the lazy DFA, which can make repeated matching quadratic.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&$pattern.replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
        });
        &*REGEX
    }};
}

/// A CSS selector, compiled on first use.
macro_rules! css {
    ($selector:expr) => {{
        static SELECTOR: std::sync::LazyLock<scraper::Selector> = std::sync::LazyLock::new(|| {
            scraper::Selector::parse($selector).expect("a valid selector")
        });
        &*SELECTOR
    }};
}

mod challenge;
mod encoding;
mod error;
mod field;
pub mod generic;
mod html;
mod ids;
pub mod imdb;
mod json;
mod mediawiki;
mod normalize;
pub mod omdb;
mod page;
mod response;
pub mod rottentomatoes;
mod selectors;
mod title;
pub mod tmdb;
pub mod wikidata;
pub mod wikipedia;

pub use challenge::is_challenge;
pub use error::ParseError;
pub use ids::parse_site_id;
pub use page::{ParsedPage, WorkKind};
pub use response::ParseFn;
pub use selectors::{CssSelector, Selectors};
pub use title::to_comparison_key;

#[cfg(test)]
mod tests;
