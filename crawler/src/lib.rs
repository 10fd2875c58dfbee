//! Rate-limited crawling into a WARC archive, and parsing of that archive into records.
//!
//! Each layer depends only on the ones before it:
//!
//! 1. `resource`, `record` and `target`: resource keys, fetch records and the films to crawl for.
//! 2. `http` sends requests under a site's access policy, and `archive` stores the attempts.
//! 3. `state` derives from the archive what is stored and when each resource is due.
//! 4. `source_api` defines `trait Source`, and `sources` has one implementation per source.
//! 5. `scheduler` runs the sources concurrently, and [`Crawler`] is the entry point.

mod archive;
mod backfill;
mod catalogue;
mod crawler;
mod discover;
mod doctor;
mod download;
mod error;
mod estimate;
mod extract;
mod gc;
mod health;
mod http;
mod idle;
mod import;
mod incomplete;
mod local_files;
mod omissions;
mod outcome;
mod record;
mod refetch;
mod resource;
mod runtime;
mod scheduler;
mod settings;
mod source_api;
mod sources;
mod state;
mod target;
#[cfg(test)]
mod tests;

pub use self::{
    archive::CompactionReport,
    crawler::{CrawlResult, Crawler},
    discover::{
        BudgetUsage, DiscoverSettings, DiscoveredFilms, Discoverer, DiscoveryEstimate,
        DiscoveryResult, DiscoveryState, DiscoveryTask, clear_discovery_state,
    },
    doctor::Diagnosis,
    download::{download_file, probe_download},
    error::{Error, Result},
    estimate::{CrawlEstimate, SourceEstimate},
    extract::{ExtractPlan, ExtractResult, TargetCatalogue, parse_file},
    gc::compact_archive,
    health::{FailingSource, find_failing_sources},
    idle::read_last_crawl,
    incomplete::{IncompleteSource, LastCrawl},
    settings::{Settings, SourceSettings},
    sources::{get_storage_limits, provides_synopses},
    target::CrawlTarget,
};
