//! The network phase of discovery: Wikipedia, then the films' Wikidata items, under one budget.

use std::{
    cell::RefCell,
    slice,
    time::{Duration, Instant},
};

use guru_schema::TimestampMicros;
use tokio::sync::watch;

use super::{
    Discoverer, DiscoveryTask,
    candidates::PreviousFilms,
    session::{WikipediaSession, list_wikidata_targets},
};
use crate::{
    Crawler, Result,
    archive::ArchiveWriter,
    http::{Budget, Fetcher},
    scheduler::fetch_sources,
    source_api::{FetchContext, Frontier, Recorder},
    sources::common::wikimedia::{WIKIDATA, WIKIPEDIA},
};

/// A part of `crawler.max_requests` and `crawler.max_minutes`.
#[derive(Clone, Copy, Default)]
pub struct BudgetUsage {
    /// The number of requests that were sent.
    pub request_count: u64,
    duration: Duration,
}

impl Crawler {
    /// Returns a crawler whose budget is what remains after `usage`.
    #[must_use]
    pub fn deduct_budget(&self, usage: BudgetUsage) -> Self {
        let mut crawler = self.clone();
        if let Some(max_requests) = &mut crawler.settings.max_requests {
            *max_requests = max_requests.saturating_sub(usage.request_count);
        }
        if let Some(max_minutes) = &mut crawler.settings.max_minutes {
            *max_minutes = (*max_minutes - usage.duration.as_secs_f64() / 60.0).max(0.0);
        }
        crawler
    }
}

/// The crawl states, which discovery keeps apart. See [`WikipediaSession`].
pub struct Frontiers {
    pub wikipedia: RefCell<Frontier>,
    pub wikidata: RefCell<Frontier>,
}

/// The result of the network phase.
#[derive(Default)]
pub struct FetchSummary {
    pub usage: BudgetUsage,
    /// Why requests to Wikipedia ended early, if they did.
    pub stop_reason: Option<String>,
}

impl Discoverer {
    pub(super) async fn fetch_due(
        &self,
        task: &DiscoveryTask<'_>,
        writer: &ArchiveWriter,
        frontiers: &Frontiers,
        previous: &PreviousFilms<'_>,
        stale_before: TimestampMicros,
    ) -> Result<FetchSummary> {
        let sources = self.wikimedia.load_credentials()?;
        if sources.is_empty() {
            return Ok(FetchSummary::default());
        }
        let timer = Instant::now();
        let settings = &self.wikimedia.settings;
        let budget = Budget::new(settings, task.cancel_flag.clone());
        let sites: Vec<_> = sources.iter().map(|source| &source.config.site).collect();
        let fetcher = Fetcher::new(settings, &sites, budget, Some(writer))?;
        let create_context = |frontier| FetchContext {
            fetcher: &fetcher,
            recorder: Recorder { writer, frontier },
            resolved_count: watch::Sender::new(0),
        };

        let mut stop_reason = None;
        if let Some(source) = sources.iter().find(|source| source.name() == WIKIPEDIA) {
            let context = &create_context(&frontiers.wikipedia);
            let settings = &self.settings;
            let session =
                WikipediaSession { context, source, settings, previous, progress: task.progress };
            stop_reason = session.fetch_due(stale_before).await?;
        }
        if let Some(source) = sources.iter().find(|source| source.name() == WIKIDATA) {
            let selection =
                self.select_candidates(&frontiers.wikipedia.borrow(), previous, stale_before);
            let targets = list_wikidata_targets(&selection.candidates, task.listed);
            let context = create_context(&frontiers.wikidata);
            fetch_sources(&context, slice::from_ref(source), &targets, task.progress).await?;
        }
        let request_count = fetcher.budget().request_count();
        Ok(FetchSummary {
            usage: BudgetUsage { request_count, duration: timer.elapsed() },
            stop_reason,
        })
    }
}
