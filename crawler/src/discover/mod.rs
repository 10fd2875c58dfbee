//! Discovery (GURU, section 7.3): builds a catalogue from Wikipedia's categories.
//!
//! `fetch` and `session` bring listings and articles into the archive. Everything else is derived
//! from the archive and the previous result, so it also works offline: `listing` walks the
//! categories, `candidates` selects and describes the films, and `matching` and `ids` give each its
//! item.

mod candidates;
mod estimate;
mod fetch;
mod idle;
mod ids;
mod listing;
mod matching;
mod report;
mod requests;
mod session;
mod settings;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use guru_lake::Lake;
use guru_schema::{
    ProgressTask, TimestampMicros,
    tables::{CatalogueRow, Discovery, SiteId},
};

use self::{
    candidates::{Candidate, MAX_DEPARTURE_AGE, PreviousFilms, apply_cap, list_candidates},
    fetch::Frontiers,
    listing::Walk,
    session::list_wikidata_targets,
};
pub use self::{
    estimate::DiscoveryEstimate,
    fetch::BudgetUsage,
    idle::{DiscoveryState, clear_discovery_state, read_incomplete_discovery},
    settings::DiscoverSettings,
};
use crate::{
    Crawler, Error, Result,
    archive::ArchiveWriter,
    runtime::block_on,
    settings::{SECONDS_PER_DAY, to_duration},
    source_api::{EnabledSource, Frontier},
    sources::common::wikimedia::{WIKIDATA, WIKIPEDIA},
    target::CrawlTarget,
};

/// The name of discovery where a source is named: in `given_ids`, and in a run's report.
pub(crate) const DISCOVERY_SOURCE: &str = "discover";

/// The rows that discovery contributes to the lake, each sorted by key.
#[derive(Default, PartialEq)]
pub struct DiscoveredFilms {
    /// The films that the input files do not list.
    pub catalogue: Vec<CatalogueRow>,
    /// The articles of the films that they do list.
    pub ids: Vec<SiteId>,
    /// What became of each article.
    pub discoveries: Vec<Discovery>,
}

/// The arguments of [`Discoverer::discover_films`].
pub struct DiscoveryTask<'a> {
    /// The lake that holds the archive.
    pub lake: &'a Lake,
    /// The items of the input files.
    pub listed: &'a [CrawlTarget],
    /// The result of the previous discovery, whose ids are kept.
    pub previous: &'a DiscoveredFilms,
    /// Whether to list the categories again, whatever the age of their listings.
    pub is_forced: bool,
    /// Stops the requests once it is set.
    pub cancel_flag: &'a Arc<AtomicBool>,
    /// Counts the fetched articles.
    pub progress: &'a dyn ProgressTask,
}

/// The result of a discovery.
pub struct DiscoveryResult {
    /// The new rows.
    pub films: DiscoveredFilms,
    /// The part of the run's budget that it used.
    pub usage: BudgetUsage,
    /// The argument of [`Discoverer::save_state`].
    pub state: DiscoveryState,
}

impl Crawler {
    fn select_sources(&self, names: &[&str]) -> Self {
        let mut crawler = self.clone();
        crawler.sources.retain(|source| names.contains(&source.name()));
        crawler
    }
}

/// Discovers films with the `wikipedia` source of a crawler and, if it has one, `wikidata`.
pub struct Discoverer {
    settings: DiscoverSettings,
    wikimedia: Crawler,
    wikipedia: Crawler,
    /// It has no source unless `wikidata` is enabled.
    wikidata: Crawler,
}

impl Discoverer {
    /// Fails unless `crawler` has the `wikipedia` source.
    pub fn new(crawler: &Crawler, settings: &DiscoverSettings) -> Result<Self> {
        let wikipedia = crawler.select_sources(&[WIKIPEDIA]);
        if wikipedia.sources.is_empty() {
            let problem = format!("requires \"{WIKIPEDIA}\" in the pipeline's `sources`; add it");
            return Err(build_setting_error(settings.get_main_setting(), problem));
        }
        Ok(Self {
            settings: settings.clone(),
            wikimedia: crawler.select_sources(&[WIKIDATA, WIKIPEDIA]),
            wikipedia,
            wikidata: crawler.select_sources(&[WIKIDATA]),
        })
    }

    fn source(&self) -> &EnabledSource {
        &self.wikipedia.sources[0]
    }

    /// The age after which a listing is stale.
    fn get_max_age(&self) -> Duration {
        to_duration(self.settings.max_age_days * SECONDS_PER_DAY).min(self.source().config.max_age)
    }

    /// Fetches the listings and articles that are due, and returns the films that they lead to. While
    /// a listing is incomplete, no previous film is removed.
    pub fn discover_films(&self, task: &DiscoveryTask) -> Result<DiscoveryResult> {
        let max_age = if task.is_forced { Duration::ZERO } else { self.get_max_age() };
        let stale_before = TimestampMicros::ago(max_age);
        let previous = PreviousFilms::new(task.previous);
        let (indexes, archive_expiry) = self.wikimedia.open_archive(task.lake)?;
        let (wikidata_indexes, wikipedia_indexes) = indexes.split_at(self.wikidata.sources.len());
        let frontiers = Frontiers {
            wikipedia: self.wikipedia.build_frontier(task.lake, wikipedia_indexes)?.into(),
            wikidata: self.wikidata.build_frontier(task.lake, wikidata_indexes)?.into(),
        };

        let writer = ArchiveWriter::open(task.lake.clone(), indexes);
        let result = block_on(self.fetch_due(task, &writer, &frontiers, &previous, stale_before));
        // The writer is flushed even if the requests failed, and its error takes precedence.
        writer.close()?;
        let summary = result.flatten()?;

        let frontier = frontiers.wikipedia.into_inner();
        let wikidata_frontier = frontiers.wikidata.into_inner();
        let selection = self.select_candidates(&frontier, &previous, stale_before);
        let resolve_target =
            |target: &CrawlTarget| wikidata_frontier.resolve_target(&self.source().config, target);
        let films =
            ids::assign_items(&selection.candidates, task.listed, &previous, resolve_target);

        let incomplete = self.describe_incomplete(&frontier, &selection, summary.stop_reason);
        self.check_result(&selection, &films, task.listed, incomplete.as_ref())?;
        self.log_result(&selection, &films);

        let wikidata_targets = list_wikidata_targets(&selection.candidates, task.listed);
        let idle_until = (self.list_due_times(&frontier, &selection))
            .chain(self.wikidata.find_next_due_time(&wikidata_frontier, &wikidata_targets))
            .chain(archive_expiry)
            .min();
        let state = DiscoveryState { ended_at: TimestampMicros::now(), idle_until, incomplete };
        Ok(DiscoveryResult { films, usage: summary.usage, state })
    }

    fn select_candidates(
        &self,
        frontier: &Frontier,
        previous: &PreviousFilms,
        stale_before: TimestampMicros,
    ) -> Selection {
        let state = frontier.get_state(&self.source().config);
        let walk = Walk::new(state, &self.settings, stale_before);
        let mut candidates = list_candidates(&walk, state, previous, &self.settings);
        let is_capped = apply_cap(&mut candidates, self.settings.max_films) || walk.is_truncated;
        Selection { walk, candidates, is_capped }
    }

    /// The times from which another discovery could fetch from Wikipedia, or remove a film.
    fn list_due_times(
        &self,
        frontier: &Frontier,
        selection: &Selection,
    ) -> impl Iterator<Item = TimestampMicros> {
        let walk = &selection.walk;
        let listing_due_time = match walk.oldest_time {
            Some(time) if !walk.has_gaps => time.saturating_add(self.get_max_age()),
            _ => TimestampMicros(0),
        };
        let departures = selection.candidates.iter().filter_map(|candidate| candidate.departed_at);
        departures
            .map(|time| time.saturating_add(MAX_DEPARTURE_AGE))
            .chain([listing_due_time])
            .chain(self.wikipedia.find_next_due_time(frontier, &selection.list_article_targets()))
    }
}

/// The candidates within the cap, and the walk that led to them.
struct Selection {
    walk: Walk,
    candidates: Vec<Candidate>,
    /// Whether `max_films` excludes some members.
    is_capped: bool,
}

impl Selection {
    fn list_article_targets(&self) -> Vec<CrawlTarget> {
        self.candidates.iter().map(Candidate::to_article_target).collect()
    }
}

fn build_setting_error(setting: &'static str, problem: String) -> Error {
    Error::InvalidSetting { table: "discover".into(), setting, problem }
}
