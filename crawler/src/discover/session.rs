//! What discovery requests from Wikipedia, and in which order: the listings, then the articles.

use std::slice;

use foldhash::HashSet;
use guru_schema::{ProgressTask, TimestampMicros, tables::Outcome};

use super::{
    DiscoverSettings,
    candidates::{Candidate, PreviousFilms, Subject, apply_cap, list_candidates, to_article_key},
    listing::{ListingRequest, Walk},
    requests::Lister,
};
use crate::{
    Result,
    incomplete::BUDGET_EXHAUSTED,
    record::{FetchRecord, ResourceResult},
    scheduler::fetch_sources,
    source_api::{EnabledSource, FetchContext, FetchError, FetchResult},
    sources::common::mediawiki::{API_PATH, MAX_BATCH_SIZE},
    target::CrawlTarget,
};

/// The number of listing responses after which the walk is repeated, to apply its limit.
const MAX_RESPONSES_PER_WALK: usize = 100;

/// Fetches from Wikipedia. The frontier of `context` has no other source, so that no id that was
/// guessed from a title affects which work an article is taken to describe.
pub struct WikipediaSession<'a> {
    pub context: &'a FetchContext<'a>,
    pub source: &'a EnabledSource,
    pub settings: &'a DiscoverSettings,
    pub previous: &'a PreviousFilms<'a>,
    pub progress: &'a dyn ProgressTask,
}

impl WikipediaSession<'_> {
    /// Fetches what is due. Unfinished work precedes the refresh of the listings that were
    /// requested before `stale_before`, so that runs with a small budget make progress. Returns
    /// the reason if it ended early.
    pub async fn fetch_due(&self, stale_before: TimestampMicros) -> Result<Option<String>> {
        let config = &self.source.config;
        for backoff in self.context.frontier().get_state(config).backoffs() {
            self.context.fetcher.apply_backoff(&config.site, backoff);
        }
        match self.fetch_in_passes(stale_before).await {
            Ok(()) => Ok(None),
            Err(FetchError::Aborted) => {
                let reason = self.context.fetcher.get_open_circuit_reason(&config.site);
                Ok(Some(reason.unwrap_or_else(|| BUDGET_EXHAUSTED.into())))
            }
            Err(FetchError::Fatal(error)) => Err(error),
        }
    }

    async fn fetch_in_passes(&self, stale_before: TimestampMicros) -> FetchResult {
        let walk = self.walk(TimestampMicros(0));
        let has_unfinished_work = walk.has_gaps
            || self.select_targets(&walk, 0).iter().any(|target| self.is_unrequested(target));
        let mut requested_keys = RequestedKeys::default();
        if has_unfinished_work {
            let walk = self.fetch_listings(TimestampMicros(0), &mut requested_keys).await?;
            self.fetch_articles(&walk).await?;
        }
        let walk = self.fetch_listings(stale_before, &mut requested_keys).await?;
        self.mark_departed_outdated(&walk).await;
        self.fetch_articles(&walk).await
    }

    fn walk(&self, stale_before: TimestampMicros) -> Walk {
        Walk::new(
            self.context.frontier().get_state(&self.source.config),
            self.settings,
            stale_before,
        )
    }

    fn is_unrequested(&self, target: &CrawlTarget) -> bool {
        let frontier = self.context.frontier();
        let state = frontier.get_state(&self.source.config);
        let keys = frontier.list_required_resources(self.source, target);
        keys.iter().any(|key| state.get_last_outcome(key).is_none())
    }

    /// Walks and fetches until nothing is due that this run has not requested.
    async fn fetch_listings(
        &self,
        stale_before: TimestampMicros,
        requested_keys: &mut RequestedKeys,
    ) -> FetchResult<Walk> {
        let lister = Lister { context: self.context, config: &self.source.config };
        loop {
            let walk = self.walk(stale_before);
            let mut titles = walk.due_titles.clone();
            titles.retain(|title| requested_keys.titles.insert(title.clone()));
            let listings: Vec<_> = (walk.due_listings.iter())
                .filter(|&request| requested_keys.listings.insert(request.clone()))
                .take(MAX_RESPONSES_PER_WALK)
                .collect();
            if titles.is_empty() && listings.is_empty() {
                return Ok(walk);
            }
            lister.fetch_titles(&titles, &self.previous.list_page_ids_by_title()).await?;
            for request in listings {
                lister.fetch_listing(request).await?;
            }
        }
    }

    /// Makes the articles of the films that have just left their categories due. The new revision
    /// tells whether a film was recategorised, deleted or vandalised.
    async fn mark_departed_outdated(&self, walk: &Walk) {
        if walk.has_gaps || walk.is_truncated {
            return;
        }
        let rows = self.previous.list_absent_films(walk, self.settings).into_iter();
        let titles = rows.filter(|row| row.departed_at.is_none()).map(|row| row.article.as_str());
        self.mark_outdated(titles.collect(), "the article has left its categories").await;
    }

    async fn mark_retitled_outdated(&self, walk: &Walk) {
        let members = {
            let frontier = self.context.frontier();
            self.previous.list_retitled_members(walk, frontier.get_state(&self.source.config))
        };
        let titles = members.into_iter().map(|member| member.article.as_str());
        self.mark_outdated(titles.collect(), "the title may belong to another page now").await;
    }

    async fn mark_outdated(&self, titles: Vec<&str>, detail: &str) {
        if titles.is_empty() {
            return;
        }
        let config = &self.source.config;
        let mut url = config.build_url(API_PATH);
        config.strip_credentials(&mut url);
        let build_result = |title| ResourceResult::new(to_article_key(title), Outcome::Outdated);
        let record = FetchRecord {
            detail: Some(detail.into()),
            results: titles.into_iter().map(build_result).collect(),
            ..FetchRecord::new(url.as_str(), Outcome::Outdated)
        };
        self.context.recorder.append_record(config, record, None).await;
    }

    /// Fetches the candidates within the cap. Each one that is not a film makes room for another.
    async fn fetch_articles(&self, walk: &Walk) -> FetchResult {
        self.mark_retitled_outdated(walk).await;
        let mut targets = self.select_targets(walk, 0);
        loop {
            let sources = slice::from_ref(self.source);
            let abort_reasons =
                fetch_sources(self.context, sources, &targets, self.progress).await?;
            if !abort_reasons.is_empty() || self.context.fetcher.budget().is_exhausted() {
                return Err(FetchError::Aborted);
            }
            if !self.select_targets(walk, 0).iter().any(|target| self.is_unrequested(target)) {
                return Ok(());
            }
            // The margin fills the batch when few films are lacking.
            let previous_count = targets.len();
            targets = self.select_targets(walk, MAX_BATCH_SIZE);
            if targets.len() <= previous_count {
                return Ok(());
            }
        }
    }

    /// The targets of the candidates within a cap of `max_films + margin`.
    fn select_targets(&self, walk: &Walk, margin: usize) -> Vec<CrawlTarget> {
        let frontier = self.context.frontier();
        let state = frontier.get_state(&self.source.config);
        let mut candidates = list_candidates(walk, state, self.previous, self.settings);
        apply_cap(&mut candidates, self.settings.max_films.saturating_add(margin));
        candidates.iter().map(Candidate::to_article_target).collect()
    }
}

/// What this run has requested, so that a failure is not requested again.
#[derive(Default)]
struct RequestedKeys {
    titles: HashSet<String>,
    listings: HashSet<ListingRequest>,
}

/// Lists the targets whose Wikidata item matching needs: the films among `candidates` and, if there
/// are any, the `listed` items that have no id to match by.
pub fn list_wikidata_targets(candidates: &[Candidate], listed: &[CrawlTarget]) -> Vec<CrawlTarget> {
    let mut targets = Vec::new();
    for candidate in candidates {
        if let Subject::Film(row) = &candidate.subject {
            targets.push(CrawlTarget::from_row(row.clone()));
        }
    }
    if !targets.is_empty() {
        targets.extend(listed.iter().filter(|target| target.get_id("imdb").is_none()).cloned());
    }
    targets
}
