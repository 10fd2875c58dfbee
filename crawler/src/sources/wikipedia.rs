//! Wikipedia: fetches the wikitext of 50 articles per request. A refresh first compares revision
//! ids, and fetches only the articles that have changed.

use std::collections::HashSet;

use futures::future::LocalBoxFuture;
use guru_parsers::{ParseError, wikipedia::QueryResponse};
use guru_schema::tables::{Outcome, Page};

use super::common::{
    mediawiki::{
        ApiOperation, BatchEntry, BatchResponse, MAX_BATCH_SIZE, build_page_url, fetch_entries,
        is_valid_title, join_with_pipes, list_due_entries,
    },
    wikimedia::{
        WIKIDATA, WIKIMEDIA_DEFAULTS, WIKIMEDIA_POLICY, WIKIPEDIA, classify_mediawiki_error,
        guess_article_titles,
    },
};
use crate::{
    Result,
    http::{AccessPolicy, Response},
    record::{ContentSummary, Identity, ResourceResult},
    resource::{ResourceKey, ResourceKind},
    source_api::{
        FetchResult, FetchTask, Frontier, ParseResult, ParseTask, ParsedItem, Source, SourceConfig,
        SourceDefaults, attach_identity,
    },
    state::CrawlState,
    target::{CrawlTarget, IDENTITY_MISMATCH},
};

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: WIKIPEDIA,
    base_url: "https://en.wikipedia.org",
    policy: AccessPolicy {
        body_classifier: Some(|response| {
            classify_mediawiki_error(guru_parsers::wikipedia::parse, response)
        }),
        ..WIKIMEDIA_POLICY
    },
    parser: guru_parsers::wikipedia::parse,
    max_age_days: 30.0,
    ..WIKIMEDIA_DEFAULTS
};

const GET_CONTENT: ApiOperation = ApiOperation {
    fixed_parameters: &[
        ("action", "query"),
        ("prop", "revisions"),
        ("rvprop", "content|ids|timestamp"),
        ("rvslots", "main"),
        ("formatversion", "2"),
        ("redirects", "1"),
    ],
    names_parameter: "titles",
    format_names: join_with_pipes,
    batch_size: MAX_BATCH_SIZE,
    bisect_on_error: true,
    parse_response: parse_content_response,
};

const GET_REVISION_IDS: ApiOperation = ApiOperation {
    fixed_parameters: &[
        ("action", "query"),
        ("prop", "revisions"),
        ("rvprop", "ids|timestamp"),
        ("formatversion", "2"),
        ("redirects", "1"),
    ],
    parse_response: parse_revision_response,
    ..GET_CONTENT
};

pub struct Wikipedia;

impl Source for Wikipedia {
    fn defaults(&self) -> &SourceDefaults {
        &DEFAULTS
    }

    fn list_required_resources(
        &self,
        config: &SourceConfig,
        frontier: &Frontier,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        let record_keys = self.list_record_resources(config, frontier.get_state(config), target);
        if !record_keys.is_empty() || frontier.is_available(WIKIDATA) {
            return record_keys;
        }
        // Without Wikidata to supply the title, the candidates are requested one at a time.
        let mut keys = list_candidate_keys(target);
        let attempted_count = keys.iter().take_while(|key| !frontier.is_due(config, key)).count();
        keys.truncate(attempted_count + 1);
        keys
    }

    fn list_record_resources(
        &self,
        _config: &SourceConfig,
        state: &CrawlState,
        target: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        match target.get_id(WIKIPEDIA) {
            Some(_) => list_candidate_keys(target),
            None => self.find_identity_resource(state, target).into_iter().collect(),
        }
    }

    fn find_identity_resource(
        &self,
        state: &CrawlState,
        target: &CrawlTarget,
    ) -> Option<ResourceKey> {
        list_candidate_keys(target).into_iter().find(|key| {
            state.get_identity(key).is_some_and(|identity| matches_target(target, identity))
        })
    }

    fn fetch_resources<'a>(&'a self, task: FetchTask<'a>) -> LocalBoxFuture<'a, FetchResult> {
        Box::pin(fetch_articles(task))
    }

    fn parse_pages<'p>(&self, task: &ParseTask, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>> {
        task.parse_batch_responses(pages, ResourceKind::Article, |response, titles| {
            let query = QueryResponse::parse(&response.body)?;
            Ok(titles
                .iter()
                .map(|title| parse_article(task.config, response, &query, title))
                .collect())
        })
    }

    fn estimate_request_count(
        &self,
        _config: &SourceConfig,
        due_keys: &HashSet<ResourceKey>,
        unresolved_count: usize,
    ) -> usize {
        (due_keys.len() + unresolved_count).div_ceil(MAX_BATCH_SIZE)
    }
}

/// The article in the target's ids, or else the articles with its conventional titles.
fn list_candidate_keys(target: &CrawlTarget) -> Vec<ResourceKey> {
    let titles = match target.get_id(WIKIPEDIA) {
        // The id may have a section fragment.
        Some(id) => vec![id.split('#').next().unwrap_or(id).trim().into()],
        None => guess_article_titles(target),
    };
    titles
        .into_iter()
        .filter(|title| is_valid_title(title))
        .map(|title| ResourceKey::new(ResourceKind::Article, title))
        .collect()
}

/// A category member has no title until its article is read, and matches any work.
fn matches_target(target: &CrawlTarget, identity: &Identity) -> bool {
    target.titles.is_empty() || target.matches(identity, target.get_id(WIKIPEDIA).is_some())
}

/// A guessed title or a category member can be about anything, so its rejection is not a failure.
fn has_known_article(target: &CrawlTarget) -> bool {
    !target.titles.is_empty() && target.get_id(WIKIPEDIA).is_some()
}

async fn fetch_articles(task: FetchTask<'_>) -> FetchResult {
    loop {
        let (entries_to_revalidate, entries_to_fetch): (Vec<_>, Vec<_>) =
            list_due_entries(task, ResourceKind::Article)
                .into_iter()
                .partition(|entry| entry.stored_version.is_some() && !entry.is_outdated);
        if !entries_to_revalidate.is_empty() {
            fetch_entries(task, &GET_REVISION_IDS, &entries_to_revalidate).await?;
        } else if !entries_to_fetch.is_empty() {
            fetch_entries(task, &GET_CONTENT, &entries_to_fetch).await?;
        } else {
            return Ok(());
        }
    }
}

fn parse_revision_response(
    entries: &[BatchEntry],
    body: &[u8],
) -> Result<BatchResponse, ParseError> {
    let query = QueryResponse::parse(body)?;
    let results = entries.iter().map(|entry| build_revision_result(&query, entry)).collect();
    Ok(BatchResponse { results, continuation: query.continuation })
}

fn build_revision_result(query: &QueryResponse, entry: &BatchEntry) -> Option<ResourceResult> {
    let page = query.find_page(&entry.key.name)?;
    let version = page.revision.map(|revision| revision.to_string());
    let outcome = if page.missing {
        Outcome::Missing
    } else if version == entry.stored_version {
        Outcome::Unchanged
    } else if version.is_some() {
        Outcome::Outdated
    } else {
        return None;
    };
    Some(entry.build_result(outcome))
}

fn parse_content_response(
    entries: &[BatchEntry],
    body: &[u8],
) -> Result<BatchResponse, ParseError> {
    let query = QueryResponse::parse(body)?;
    let results = entries.iter().map(|entry| build_content_result(&query, entry)).collect();
    Ok(BatchResponse { results, continuation: query.continuation })
}

fn build_content_result(query: &QueryResponse, entry: &BatchEntry) -> Option<ResourceResult> {
    let page =
        query.find_page(&entry.key.name).filter(|page| page.missing || page.content.is_some())?;
    let article = page.parse_article();
    let identity = article.as_ref().map(Identity::from_page);
    let mut result = match &identity {
        Ok(identity) if entry.targets.iter().any(|target| matches_target(target, identity)) => {
            let summary = article.as_ref().ok().map(ContentSummary::from_page);
            ResourceResult { summary, ..entry.build_result(Outcome::Fetched) }
        }
        Ok(_) => entry.build_error_result(Outcome::Rejected, IDENTITY_MISMATCH),
        Err(ParseError::NotFound) => entry.build_result(Outcome::Missing),
        Err(error) => {
            let should_be_film = entry.targets.iter().any(|target| has_known_article(target));
            let summary = should_be_film.then_some(ContentSummary::NoRecord);
            ResourceResult { summary, ..entry.build_error_result(Outcome::Rejected, error) }
        }
    };
    result.version = page.revision.map(|revision| revision.to_string());
    result.identity = identity.ok().map(Box::new);
    Some(result)
}

fn parse_article(
    config: &SourceConfig,
    response: &Response,
    query: &QueryResponse,
    title: &str,
) -> ParseResult {
    let article = query.find_page(title).ok_or(ParseError::NotFound)?;
    let mut page = article.parse_article()?;
    page.record.url = build_page_url(&response.url, &article.title);
    Ok(attach_identity(config.add_attribution(page)))
}
