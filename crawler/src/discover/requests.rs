//! The Action API requests of discovery: category listings and title lookups.

use foldhash::{HashMap, HashSet};
use guru_parsers::wikipedia::{ApiPage, QueryResponse};
use guru_schema::tables::Outcome;

use super::{
    listing::{ChainLink, ListingRequest, format_outlink},
    settings::CATEGORY_PREFIX,
};
use crate::{
    http::{Attempt, Request},
    record::ResourceResult,
    resource::{ResourceKey, ResourceKind},
    source_api::{FetchContext, FetchResult, SourceConfig},
    sources::common::mediawiki::{API_PATH, COMMON_PARAMETERS, MAX_BATCH_SIZE},
};

/// Sends and archives the requests.
pub struct Lister<'a> {
    pub context: &'a FetchContext<'a>,
    pub config: &'a SourceConfig,
}

impl Lister<'_> {
    /// Fetches one response of a category's listing.
    pub async fn fetch_listing(&self, request: &ListingRequest) -> FetchResult {
        let title = format!("{CATEGORY_PREFIX}{}", request.category);
        let mut parameters = vec![
            ("list", "categorymembers"),
            ("cmtitle", title.as_str()),
            ("cmtype", "page|subcat"),
            ("cmprop", "ids|title"),
            ("cmlimit", "max"),
        ];
        parameters.extend(request.continuation.iter().map(|(name, value)| (&**name, &**value)));
        let (mut attempt, query) = self.send_query(&parameters).await?;

        let mut result = ResourceResult::new(request.to_key(), attempt.record.outcome);
        if let Some(query) = query {
            result = self.build_listing_result(request, query);
        }
        attempt.record.results.push(result);
        self.context.record_attempt(self.config, attempt).await;
        Ok(())
    }

    fn build_listing_result(
        &self,
        request: &ListingRequest,
        query: QueryResponse,
    ) -> ResourceResult {
        let mut result = ResourceResult::new(request.to_key(), Outcome::Fetched);
        let Some(members) = query.category_members else {
            return result.with_error(Outcome::Failed, "the API response has no `categorymembers`");
        };
        // The API lists a misspelt or renamed category as empty.
        if request.is_root
            && request.index == 0
            && members.is_empty()
            && query.continuation.is_empty()
        {
            let outcome =
                if self.is_stored(&result.key) { Outcome::Failed } else { Outcome::Missing };
            let detail = format!("category {:?} has no members", request.category);
            return result.with_error(outcome, detail);
        }

        let link = ChainLink {
            requested_with: request.continuation.clone(),
            continuation: query.continuation,
        };
        result.version = Some(serde_json::to_string(&link).expect("strings serialize to JSON"));
        result.outlinks = members.iter().filter_map(format_outlink).collect();
        self.detect_unchanged(result)
    }

    /// Looks up the page of each of `titles`. A title in `page_ids_by_title` is looked up by that id
    /// first, because a renamed film's former title often becomes a disambiguation page.
    pub async fn fetch_titles(
        &self,
        titles: &[String],
        page_ids_by_title: &HashMap<&str, i64>,
    ) -> FetchResult {
        let known_pages: Vec<(&String, i64)> = titles
            .iter()
            .filter_map(|title| Some((title, *page_ids_by_title.get(title.as_str())?)))
            .collect();
        let mut finished_titles = HashSet::default();
        for batch in known_pages.chunks(MAX_BATCH_SIZE) {
            finished_titles.extend(self.fetch_page_id_batch(batch).await?);
        }

        let other_titles: Vec<&str> = titles
            .iter()
            .filter(|title| !finished_titles.contains(title))
            .map(String::as_str)
            .collect();
        for batch in other_titles.chunks(MAX_BATCH_SIZE) {
            self.fetch_title_batch(batch).await?;
        }
        Ok(())
    }

    /// Returns the titles of `batch`, except those whose page is deleted or has become a redirect.
    async fn fetch_page_id_batch<'t>(
        &self,
        batch: &[(&'t String, i64)],
    ) -> FetchResult<Vec<&'t String>> {
        let page_ids: Vec<String> = batch.iter().map(|(_, id)| id.to_string()).collect();
        let (mut attempt, query) =
            self.send_query(&[("pageids", &page_ids.join("|")), ("redirects", "1")]).await?;
        let mut finished_titles = Vec::new();
        for &(title, page_id) in batch {
            let key = ResourceKey::new(ResourceKind::Title, title);
            let result = match &query {
                Some(query) => {
                    let is_match = |page: &&ApiPage| page.page_id == Some(page_id) && !page.missing;
                    let Some(page) = query.pages.iter().find(is_match) else { continue };
                    self.build_title_result(key, page)
                }
                None => ResourceResult::new(key, attempt.record.outcome),
            };
            attempt.record.results.push(result);
            finished_titles.push(title);
        }
        self.context.record_attempt(self.config, attempt).await;
        Ok(finished_titles)
    }

    async fn fetch_title_batch(&self, titles: &[&str]) -> FetchResult {
        let (mut attempt, query) =
            self.send_query(&[("titles", &titles.join("|")), ("redirects", "1")]).await?;
        for &title in titles {
            let key = ResourceKey::new(ResourceKind::Title, title);
            let result = match query.as_ref().map(|query| query.find_page(title)) {
                Some(Some(page)) => self.build_title_result(key, page),
                Some(None) => ResourceResult::new(key, Outcome::Failed)
                    .with_error(Outcome::Failed, "the API response omits the title"),
                None => ResourceResult::new(key, attempt.record.outcome),
            };
            attempt.record.results.push(result);
        }
        self.context.record_attempt(self.config, attempt).await;
        Ok(())
    }

    /// A deleted page has a result without outlinks. `Missing` means that there never was a page.
    fn build_title_result(&self, key: ResourceKey, page: &ApiPage) -> ResourceResult {
        if page.missing && !self.is_stored(&key) {
            return ResourceResult::new(key, Outcome::Missing);
        }
        let mut result = ResourceResult::new(key, Outcome::Fetched);
        if !page.missing {
            result.outlinks.extend(format_outlink(page));
        }
        self.detect_unchanged(result)
    }

    fn is_stored(&self, key: &ResourceKey) -> bool {
        self.context.frontier().get_state(self.config).get_stored_result(key).is_some()
    }

    /// Returns an `Unchanged` result if the archive already has the content of `result`.
    fn detect_unchanged(&self, result: ResourceResult) -> ResourceResult {
        let frontier = self.context.frontier();
        match frontier.get_state(self.config).get_stored_result(&result.key) {
            Some(stored)
                if stored.version == result.version && stored.outlinks == result.outlinks =>
            {
                ResourceResult::new(result.key, Outcome::Unchanged)
            }
            _ => result,
        }
    }

    /// Sends an `action=query` request. The response is `None` if the attempt's outcome is a failure.
    async fn send_query(
        &self,
        parameters: &[(&str, &str)],
    ) -> FetchResult<(Attempt, Option<QueryResponse>)> {
        let mut url = self.config.build_url(API_PATH);
        url.query_pairs_mut()
            .extend_pairs([("action", "query"), ("formatversion", "2")])
            .extend_pairs(parameters)
            .extend_pairs(COMMON_PARAMETERS);
        let mut attempt = self.context.send_request(self.config, &Request::new(url)).await?;

        let Some(response) = attempt.get_fetched_response() else {
            if attempt.record.outcome == Outcome::Missing {
                attempt.record.mark_failed("no API is at this address");
            }
            return Ok((attempt, None));
        };
        match QueryResponse::parse(&response.body) {
            Ok(query) => Ok((attempt, Some(query))),
            Err(error) => {
                attempt.record.mark_failed(error);
                Ok((attempt, None))
            }
        }
    }
}
