//! The run history and source failures of a lake, from which its status and metrics are computed.

use anyhow::Result;
use guru_crawler::{FailingSource, find_failing_sources, read_last_crawl};
use guru_lake::{Lake, Manifest, Snapshot};
use guru_schema::{
    TimestampMicros,
    tables::{FETCHES, RUNS, Run},
};
use serde::Deserialize;

use super::inputs::{InputSummary, read_input_summaries};

/// The cache key of the sources that the last run's config enables. The latest manifest can be out
/// of date on this, since setting `fetch = false` publishes no snapshot.
const ENABLED_SOURCES_KEY: &str = "enabled-sources";

/// A lake's latest snapshot, its runs and the state of its sources.
pub struct Health {
    /// The latest snapshot, if one was published.
    pub snapshot: Option<Snapshot>,
    /// All runs in completion order, which differs from timestamp order after a clock error.
    pub runs: Vec<Run>,
    /// The sources that the last run's config fetches from.
    pub enabled_sources: Vec<String>,
    /// The enabled sources that are failing, sorted by `failing_since`.
    pub failing_sources: Vec<FailingSource>,
    /// The inputs of events in the latest snapshot.
    pub inputs: Vec<InputSummary>,
}

impl Health {
    /// Reads the latest manifest and the run and fetch logs of `lake`.
    pub fn read(lake: &Lake) -> Result<Self> {
        let snapshot = lake.try_latest()?;
        let runs = lake.read_log(RUNS)?;
        let enabled_sources = match (lake.read_cache(ENABLED_SOURCES_KEY)?, &snapshot) {
            (Some(names), _) => names,
            (None, Some(snapshot)) => list_recorded_sources(&snapshot.manifest),
            (None, None) => Vec::new(),
        };
        let failing_sources = read_failing_sources(lake, &enabled_sources, &runs)?;
        let inputs =
            snapshot.as_ref().map_or_default(|snapshot| read_input_summaries(&snapshot.manifest));
        Ok(Self { snapshot, runs, enabled_sources, failing_sources, inputs })
    }

    /// Lists the end time of each run that published a snapshot or found the lake up to date.
    pub fn list_success_times(&self) -> impl Iterator<Item = TimestampMicros> {
        let run_times = self.runs.iter().filter(|run| run.outcome.is_fresh()).map(get_end_time);
        // A run that was killed just after its commit is missing from the log. A snapshot that
        // restores another was not built by a run.
        let publish_times = self
            .snapshot
            .iter()
            .filter(|snapshot| snapshot.manifest.restores.is_none())
            .map(|snapshot| snapshot.manifest.created_at);
        run_times.chain(publish_times)
    }

    /// Returns the end time of the last successful run, ignoring timestamps in the future.
    pub fn get_last_success_time(&self) -> Option<TimestampMicros> {
        self.list_success_times().filter(|time| !time.is_in_future()).max()
    }

    /// Returns when the lake was last known to be up to date: the minimum of the last success time
    /// and each failing source's `failing_since`. `None` if no run has succeeded.
    pub fn get_fresh_time(&self) -> Option<TimestampMicros> {
        let last_success_time = self.get_last_success_time()?;
        let failure_times = self.failing_sources.iter().map(|source| source.failing_since);
        failure_times.chain([last_success_time]).min()
    }
}

/// Returns `run.started_at` plus the run's duration.
pub fn get_end_time(run: &Run) -> TimestampMicros {
    TimestampMicros(run.started_at.0 + (run.seconds * 1e6) as i64)
}

/// Records the names of the sources that a run's config fetches from.
pub fn save_enabled_sources(lake: &Lake, names: &[String]) -> Result<()> {
    let saved_names: Option<Vec<String>> = lake.read_cache(ENABLED_SOURCES_KEY)?;
    if saved_names.as_deref() != Some(names) {
        lake.write_cache(ENABLED_SOURCES_KEY, &names)?;
    }
    Ok(())
}

/// Lists the sources that the settings in `manifest` fetch from.
fn list_recorded_sources(manifest: &Manifest) -> Vec<String> {
    let settings = &manifest.settings;
    if settings["crawler"]["offline"] == true {
        return Vec::new();
    }
    let mut names =
        Vec::<String>::deserialize(&settings["pipeline"]["sources"]).unwrap_or_default();
    names.retain(|name| settings["sources"][name]["fetch"] != false);
    names
}

fn read_failing_sources(
    lake: &Lake,
    enabled_sources: &[String],
    runs: &[Run],
) -> Result<Vec<FailingSource>> {
    if enabled_sources.is_empty() {
        return Ok(Vec::new());
    }
    let mut fetches = lake.read_log(FETCHES)?;
    fetches.retain(|fetch| enabled_sources.contains(&fetch.source));
    let mut failing_sources = find_failing_sources(&fetches, runs);
    // If the failed items were removed from the catalogue, the log has no row for the recovery.
    if let Some(last_crawl) = read_last_crawl(lake)? {
        failing_sources.retain(|source| !last_crawl.shows_recovery(source));
    }
    failing_sources.sort_by_key(|source| source.failing_since);
    Ok(failing_sources)
}
