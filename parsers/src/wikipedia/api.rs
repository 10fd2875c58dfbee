//! Responses of MediaWiki's Action API, in format versions 1 and 2.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    ParseError, ParsedPage,
    error::find_first_ok,
    json::{Entries, scalar_to_string},
    mediawiki::{ApiError, Flag},
};

/// Limits a chain of redirects, which may be a cycle.
const MAX_CHAIN_LENGTH: usize = 10;

/// A response to `action=query`, from Wikipedia or Wikidata.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueryResponse {
    /// The pages, with their final titles, in unspecified order.
    pub pages: Vec<ApiPage>,
    /// Requested titles and their normalized forms.
    normalized: Vec<TitleMapping>,
    /// The redirects that the API followed after normalization.
    redirects: Vec<TitleMapping>,
    /// The titles that `list=search` returned. On Wikidata they are item ids.
    pub search_results: Vec<String>,
    /// The pages that `list=categorymembers` returned, if the response has that list.
    pub category_members: Option<Vec<ApiPage>>,
    /// The parameters to add to the request for the next batch. Empty after the last batch.
    pub continuation: Vec<(String, String)>,
}

/// A normalization or a redirect from one title to another.
#[derive(Clone, Debug, PartialEq, Deserialize)]
struct TitleMapping {
    from: String,
    to: String,
    /// Whether `from` is percent-encoded, which it is for a title that is not in Unicode NFC.
    #[serde(default, rename = "fromencoded")]
    from_encoded: Value,
}

impl TitleMapping {
    fn applies_to(&self, title: &str) -> bool {
        // Format version 1 encodes true as `""`; version 2 includes this flag even if it is false.
        if self.from_encoded == true || self.from_encoded == "" {
            url::form_urlencoded::parse(self.from.as_bytes()).any(|(from, _)| from == title)
        } else {
            self.from == title
        }
    }
}

/// One page of a [`QueryResponse`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiPage {
    /// The page title.
    pub title: String,
    /// The page id, which a move does not change.
    pub page_id: Option<i64>,
    /// The number of the namespace; 0 for an article.
    pub namespace: i64,
    /// Whether the page does not exist, or its title is invalid or belongs to another wiki.
    pub missing: bool,
    /// The id of the latest revision, from `prop=revisions` or `prop=info`.
    pub revision: Option<u64>,
    /// The wikitext or HTML. `None` if it was not requested, or is deferred to a continuation.
    pub content: Option<String>,
    /// The page properties, such as `wikibase_item` and `disambiguation`.
    pub pageprops: BTreeMap<String, String>,
}

impl QueryResponse {
    /// Parses a response body. An API error is returned as the corresponding [`ParseError`].
    pub fn parse(body: &[u8]) -> Result<Self, ParseError> {
        serde_json::from_slice::<RawResponse>(body)?.into_query()
    }

    /// Returns the page that `requested_title` resolves to, after normalization and redirects.
    pub fn find_page(&self, requested_title: &str) -> Option<&ApiPage> {
        let normalized_title = resolve_title(&self.normalized, requested_title);
        let final_title = resolve_title(&self.redirects, normalized_title);
        self.pages.iter().find(|page| page.title == final_title)
    }
}

/// Applies `mappings` to `title` until none applies or the chain has `MAX_CHAIN_LENGTH` titles.
fn resolve_title<'a>(mappings: &'a [TitleMapping], mut title: &'a str) -> &'a str {
    for _ in 1..MAX_CHAIN_LENGTH {
        let Some(mapping) = mappings.iter().find(|mapping| mapping.applies_to(title)) else {
            break;
        };
        title = &mapping.to;
    }
    title
}

impl ApiPage {
    /// Parses `content` as an article about a work.
    pub fn parse_article(&self) -> Result<ParsedPage, ParseError> {
        if self.missing {
            return Err(ParseError::NotFound);
        }
        if self.pageprops.contains_key("disambiguation") {
            return Err(ParseError::Disambiguation);
        }
        let content = self.content.as_deref().ok_or_else(missing_content_error)?;
        let mut page = super::parse_content(Some(&self.title), content)?;
        if let Some(item_id) = self.pageprops.get("wikibase_item") {
            page.add_id("wikidata", item_id);
        }
        Ok(page.finalize(super::ATTRIBUTION))
    }
}

fn missing_content_error() -> ParseError {
    ParseError::malformed(
        "there is no article text, which requires `prop=revisions&rvprop=content`",
    )
}

/// Parses the first work in a response to `action=query` or `action=parse`.
pub(super) fn parse_first_work(text: &str) -> Result<ParsedPage, ParseError> {
    let mut response: RawResponse = serde_json::from_str(text)?;
    if let Some(parse_result) = response.parse.take() {
        let content = ["wikitext", "text"]
            .iter()
            .find_map(|key| parse_result[key].as_str().or(parse_result[key]["*"].as_str()));
        return super::parse_content(
            parse_result["title"].as_str(),
            content.ok_or_else(missing_content_error)?,
        );
    }
    let query = response.into_query()?;
    if query.pages.is_empty() {
        return Err(missing_content_error());
    }
    find_first_ok(query.pages.iter().map(ApiPage::parse_article))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawResponse {
    error: Option<ApiError>,
    errors: Vec<ApiError>,
    batchcomplete: Flag,
    r#continue: Entries<Value>,
    query: Option<RawQuery>,
    parse: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawQuery {
    pages: Entries<RawPage>,
    normalized: Vec<TitleMapping>,
    redirects: Vec<TitleMapping>,
    interwiki: Vec<RawPage>,
    search: Vec<RawPage>,
    categorymembers: Option<Vec<RawPage>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawPage {
    title: String,
    pageid: Option<i64>,
    ns: i64,
    missing: Flag,
    invalid: Flag,
    lastrevid: Option<u64>,
    revisions: Vec<Revision>,
    pageprops: Entries<Value>,
    extract: Option<String>,
}

/// A revision, or one of its slots: without `rvslots` the content is a field of the revision
/// itself.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Revision {
    revid: Option<u64>,
    #[serde(alias = "*")]
    content: Option<String>,
    slots: Entries<Revision>,
}

impl RawResponse {
    fn into_query(self) -> Result<QueryResponse, ParseError> {
        if let Some(error) = self.error.into_iter().chain(self.errors).next() {
            return Err(error.into());
        }
        if self.query.is_none() && self.batchcomplete.is_none() {
            return Err(ParseError::malformed(
                "the object has neither `query` nor `batchcomplete`",
            ));
        }
        let query = self.query.unwrap_or_default();
        // "It: Chapter Two" is treated as a title in the Italian Wikipedia, and listed in
        // `interwiki`.
        let interwiki_pages =
            query.interwiki.into_iter().map(|page| ApiPage { missing: true, ..page.into() });
        Ok(QueryResponse {
            pages: query.pages.into_values().map(ApiPage::from).chain(interwiki_pages).collect(),
            normalized: query.normalized,
            redirects: query.redirects,
            search_results: query.search.into_iter().map(|result| result.title).collect(),
            category_members: (query.categorymembers)
                .map(|members| members.into_iter().map(ApiPage::from).collect()),
            continuation: to_string_pairs(self.r#continue).collect(),
        })
    }
}

impl From<RawPage> for ApiPage {
    fn from(page: RawPage) -> Self {
        let mut revision = page.revisions.into_iter().next().unwrap_or_default();
        Self {
            title: page.title,
            page_id: page.pageid,
            namespace: page.ns,
            missing: page.missing.or(page.invalid).is_some(),
            revision: revision.revid.or(page.lastrevid),
            content: revision.slots.remove("main").unwrap_or(revision).content.or(page.extract),
            pageprops: to_string_pairs(page.pageprops).collect(),
        }
    }
}

fn to_string_pairs(entries: Entries<Value>) -> impl Iterator<Item = (String, String)> {
    entries.0.into_iter().map(|(key, value)| (key, scalar_to_string(&value).unwrap_or_default()))
}
