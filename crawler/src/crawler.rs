//! The entry point of a crawl: opens the archive, imports, fetches and lists the resulting pages.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use guru_lake::Lake;
use guru_schema::{
    ProgressTask, Row, TimestampMicros,
    tables::{Omission, Page},
};
use tokio::sync::watch;

use crate::{
    Result,
    archive::{ArchiveIndex, ArchiveWriter, purge_expired},
    backfill::backfill_summaries,
    http::{Budget, Fetcher, build_user_agent},
    idle::IdleCache,
    import::import_saved_pages,
    incomplete::LastCrawl,
    runtime::block_on,
    scheduler::fetch_sources,
    settings::{Settings, SourceSettings},
    source_api::{EnabledSource, FetchContext, Frontier, LocalFileType, Recorder},
    sources::{configure_sources, get_storage_limits, should_replace_id},
    state::CrawlState,
    target::CrawlTarget,
};

/// The enabled sources of a pipeline, with validated settings.
#[derive(Clone)]
pub struct Crawler {
    pub(crate) settings: Settings,
    pub(crate) sources: Vec<EnabledSource>,
    pub(crate) storage_limits: BTreeMap<String, Duration>,
    /// A serialisation of the settings that determine which resources are due.
    pub(crate) settings_key: String,
}

/// The result of a crawl.
pub struct CrawlResult {
    /// The archived responses from which the records are parsed, sorted by key.
    pub pages: Vec<Page>,
    /// Why each item without a page from a source has none.
    pub omissions: Vec<Omission>,
    /// The number of requests that were sent.
    pub request_count: u64,
    /// The reason for each source that was aborted, by source name.
    pub abort_reasons: BTreeMap<String, String>,
}

#[derive(Default)]
struct FetchSummary {
    request_count: u64,
    abort_reasons: BTreeMap<String, String>,
    is_budget_exhausted: bool,
}

impl Crawler {
    /// Validates the settings for a crawl of the sources in `enabled_names`. Relative paths are
    /// resolved against `base_directory`.
    pub fn new(
        settings: &Settings,
        settings_by_source: &BTreeMap<String, SourceSettings>,
        enabled_names: &[String],
        base_directory: &Path,
    ) -> Result<Self> {
        settings.validate()?;
        Ok(Self {
            settings: settings.clone(),
            sources: configure_sources(enabled_names, settings_by_source, base_directory)?,
            storage_limits: get_storage_limits(settings_by_source),
            settings_key: format!("{enabled_names:?} {settings_by_source:?} {}", settings.offline),
        })
    }

    /// The names of its sources, in the order in which they are parsed.
    pub fn list_source_names(&self) -> Vec<&str> {
        self.sources.iter().map(EnabledSource::name).collect()
    }

    /// The names of the sources that it sends requests to.
    pub fn list_online_sources(&self) -> Vec<String> {
        self.iter_online_sources().map(|source| source.name().into()).collect()
    }

    /// The settings that affect the result of parsing, by source name.
    pub fn get_parser_settings(&self) -> BTreeMap<&str, serde_json::Value> {
        let sources = self.sources.iter();
        sources.map(|source| (source.name(), source.config.get_parser_settings())).collect()
    }

    /// Fails if a crawl would need the `contact` setting or an API key that is missing.
    pub fn check_credentials(&self) -> Result<()> {
        self.load_credentials()?;
        Ok(())
    }

    /// Fetches the due resources into the archive, and logs every attempt in `fetches`. It returns
    /// early, without an error, when the budget is exhausted or `cancel_flag` is set.
    pub fn crawl(
        &self,
        lake: &Lake,
        targets: &[CrawlTarget],
        cancel_flag: &Arc<AtomicBool>,
        progress: &dyn ProgressTask,
    ) -> Result<CrawlResult> {
        let online_sources = self.load_credentials()?;
        let (indexes, archive_expiry) = self.open_archive(lake)?;
        let mut frontier = self.build_frontier(lake, &indexes)?;
        let mut has_new_summaries = false;
        for (source, index) in self.sources.iter().zip(&indexes) {
            has_new_summaries |=
                backfill_summaries(lake, source, index, &frontier, targets, cancel_flag)?;
        }
        if has_new_summaries {
            frontier = self.build_frontier(lake, &indexes)?;
        }
        let frontier = RefCell::new(frontier);

        let writer = ArchiveWriter::open(lake.clone(), indexes);
        let recorder = Recorder { writer: &writer, frontier: &frontier };
        let result = block_on(async {
            self.import_pages(recorder).await?;
            let summary =
                self.fetch_due(recorder, &online_sources, targets, cancel_flag, progress).await?;
            for source in &self.sources {
                source.implementation.import_bulk_files(recorder, &source.config, targets).await?;
            }
            Ok(summary)
        });
        // The writer is flushed even if the crawl failed, and its error takes precedence.
        writer.close()?;
        let summary = result.flatten()?;
        let frontier = frontier.into_inner();

        let mut pages: Vec<Page> =
            self.sources.iter().flat_map(|source| frontier.list_pages(source, targets)).collect();
        pages.sort_by(Row::compare);

        let last_crawl = LastCrawl::from_frontier(
            &frontier,
            &online_sources,
            targets,
            &summary.abort_reasons,
            summary.is_budget_exhausted,
        );
        let page_expiries = pages.iter().filter_map(|page| self.get_expiry_time(page));
        let next_due_time = self.find_next_due_time(&frontier, targets);
        let idle_until = page_expiries.chain(archive_expiry).chain(next_due_time).min();
        let fetch_times = pages.iter().map(|page| page.fetched_at);
        self.get_idle_cache(lake).save(fetch_times, idle_until, last_crawl)?;

        Ok(CrawlResult {
            omissions: frontier.list_omissions(&self.sources, targets, &pages),
            pages,
            request_count: summary.request_count,
            abort_reasons: summary.abort_reasons,
        })
    }

    /// Whether a crawl of the same targets as the last one would change nothing. `fetch_times` is
    /// the `fetched_at` column of the caller's pages, which must be the result of that crawl.
    pub fn is_idle(
        &self,
        lake: &Lake,
        fetch_times: impl Iterator<Item = TimestampMicros>,
    ) -> Result<bool> {
        self.get_idle_cache(lake).is_idle(fetch_times)
    }

    /// The sources that a crawl sends requests to.
    pub(crate) fn iter_online_sources(&self) -> impl Iterator<Item = &EnabledSource> {
        let is_online = !self.settings.offline;
        self.sources.iter().filter(move |source| is_online && source.config.is_fetch_enabled)
    }

    /// Loads the frontier without writing to `lake`. It is empty if `lake` is `None`.
    pub(crate) fn load_frontier(&self, lake: Option<&Lake>) -> Result<Frontier> {
        let mut states = Vec::new();
        if let Some(lake) = lake {
            let segments = lake.list_segments()?;
            for source in &self.sources {
                let index = ArchiveIndex::load(lake, source.name(), &segments)?;
                states.push(CrawlState::load(lake, &index)?);
            }
        }
        states.resize_with(self.sources.len(), CrawlState::default);
        Ok(Frontier::new(&self.sources, states, should_replace_id))
    }

    /// `indexes` has one element for each source.
    pub(crate) fn build_frontier(&self, lake: &Lake, indexes: &[ArchiveIndex]) -> Result<Frontier> {
        let states = indexes.iter().map(|index| CrawlState::load(lake, index));
        Ok(Frontier::new(&self.sources, states.collect::<Result<_>>()?, should_replace_id))
    }

    fn get_idle_cache<'a>(&'a self, lake: &'a Lake) -> IdleCache<'a> {
        IdleCache { lake, sources: &self.sources, settings_key: &self.settings_key }
    }

    /// Returns the online sources with their API keys loaded.
    pub(crate) fn load_credentials(&self) -> Result<Vec<EnabledSource>> {
        let mut sources: Vec<_> = self.iter_online_sources().cloned().collect();
        if !sources.is_empty() {
            let sites: Vec<_> = sources.iter().map(|source| &source.config.site).collect();
            build_user_agent(&self.settings, &sites)?;
        }
        for source in &mut sources {
            source.config.load_api_key()?;
        }
        Ok(sources)
    }

    /// Recovers from a crashed run and purges expired entries, including those of disabled sources.
    /// Returns the indexes of the enabled sources, and the time at which the next entry expires.
    pub(crate) fn open_archive(
        &self,
        lake: &Lake,
    ) -> Result<(Vec<ArchiveIndex>, Option<TimestampMicros>)> {
        let segments = lake.list_segments()?;
        let mut names = self.list_source_names();
        for name in self.storage_limits.keys() {
            if !names.contains(&name.as_str()) {
                names.push(name);
            }
        }

        let mut indexes = Vec::new();
        let mut expiry_times = Vec::new();
        for name in names {
            let mut index = ArchiveIndex::load_and_recover(lake, name, &segments)?;
            if let Some(&limit) = self.storage_limits.get(name) {
                purge_expired(lake, &mut index, limit)?;
                let oldest_time =
                    index.list_records().iter().map(|record| record.fetched_at()).min();
                expiry_times.extend(oldest_time.map(|time| time.saturating_add(limit)));
            }
            indexes.push(index);
        }
        indexes.truncate(self.sources.len());
        Ok((indexes, expiry_times.into_iter().min()))
    }

    async fn import_pages(&self, recorder: Recorder<'_>) -> Result<()> {
        for source in &self.sources {
            if source.implementation.defaults().local_file_type == LocalFileType::SavedPages {
                import_saved_pages(recorder, &source.config, self.settings.max_body_bytes())
                    .await?;
            }
        }
        Ok(())
    }

    async fn fetch_due(
        &self,
        recorder: Recorder<'_>,
        sources: &[EnabledSource],
        targets: &[CrawlTarget],
        cancel_flag: &Arc<AtomicBool>,
        progress: &dyn ProgressTask,
    ) -> Result<FetchSummary> {
        if sources.is_empty() {
            return Ok(FetchSummary::default());
        }
        let budget = Budget::new(&self.settings, cancel_flag.clone());
        let sites: Vec<_> = sources.iter().map(|source| &source.config.site).collect();
        let fetcher = Fetcher::new(&self.settings, &sites, budget, Some(recorder.writer))?;
        let context =
            FetchContext { fetcher: &fetcher, recorder, resolved_count: watch::Sender::new(0) };
        let abort_reasons = fetch_sources(&context, sources, targets, progress).await?;
        Ok(FetchSummary {
            request_count: fetcher.budget().request_count(),
            abort_reasons,
            is_budget_exhausted: fetcher.budget().is_exhausted(),
        })
    }

    fn get_expiry_time(&self, page: &Page) -> Option<TimestampMicros> {
        Some(page.fetched_at.saturating_add(*self.storage_limits.get(&page.source)?))
    }

    /// The earliest time at which a crawl of `targets` would send a request.
    pub(crate) fn find_next_due_time(
        &self,
        frontier: &Frontier,
        targets: &[CrawlTarget],
    ) -> Option<TimestampMicros> {
        let mut due_times = Vec::new();
        for source in self.sources.iter().filter(|source| source.config.is_fetch_enabled) {
            let state = frontier.get_state(&source.config);
            let earliest_time = targets
                .iter()
                .flat_map(|target| frontier.resolve_required_resources(source, target))
                .map(|key| state.get_due_time(&key, source.config.max_age))
                .min();
            let Some(mut due_time) = earliest_time else { continue };
            // A crawl waits for a backoff that has at most `max_wait` remaining.
            if let Some(backoff) = frontier.find_backoff(&source.config) {
                let max_wait_micros = self.settings.max_wait().as_micros() as i64;
                due_time = due_time.max(TimestampMicros(backoff.until.0 - max_wait_micros));
            }
            due_times.push(due_time);
        }
        due_times.into_iter().min()
    }
}
