//! A cache that lets a run with nothing due skip loading the crawl state.

use guru_lake::Lake;
use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};

use crate::{
    Result, discover::read_incomplete_discovery, incomplete::LastCrawl, local_files::list_files,
    source_api::EnabledSource,
};

const CACHE_NAME: &str = "archive-idle";

#[derive(Serialize, Deserialize)]
struct CacheEntry {
    fingerprint: String,
    /// The time at which a resource becomes due or expires; `None` if there is no such time.
    #[serde(rename = "until")]
    idle_until: Option<TimestampMicros>,
    last_crawl: LastCrawl,
}

/// The result of the last crawl of `lake` and of its discovery, unless the cache has been cleared.
pub fn read_last_crawl(lake: &Lake) -> Result<Option<LastCrawl>> {
    let Some(CacheEntry { mut last_crawl, .. }) = lake.read_cache(CACHE_NAME)? else {
        return Ok(None);
    };
    last_crawl.incomplete_sources.splice(..0, read_incomplete_discovery(lake)?);
    Ok(Some(last_crawl))
}

/// In each method, `fetch_times` is the `fetched_at` column of the crawl's pages.
pub struct IdleCache<'a> {
    pub lake: &'a Lake,
    pub sources: &'a [EnabledSource],
    pub settings_key: &'a str,
}

impl IdleCache<'_> {
    /// Whether the cache entry is unexpired, and its inputs are unchanged.
    pub fn is_idle(&self, fetch_times: impl Iterator<Item = TimestampMicros>) -> Result<bool> {
        let Some(entry) = self.lake.read_cache::<CacheEntry>(CACHE_NAME)? else {
            return Ok(false);
        };
        Ok(!entry.last_crawl.ended_at.is_in_future()
            && entry.idle_until.is_none_or(|idle_until| TimestampMicros::now() < idle_until)
            && entry.fingerprint == self.compute_fingerprint(fetch_times)?)
    }

    pub fn save(
        &self,
        fetch_times: impl Iterator<Item = TimestampMicros>,
        idle_until: Option<TimestampMicros>,
        last_crawl: LastCrawl,
    ) -> Result<()> {
        let fingerprint = self.compute_fingerprint(fetch_times)?;
        Ok(self
            .lake
            .write_cache(CACHE_NAME, &CacheEntry { fingerprint, idle_until, last_crawl })?)
    }

    /// Hashes the settings, the pages, the archive's segments and the local files.
    pub fn compute_fingerprint(
        &self,
        fetch_times: impl Iterator<Item = TimestampMicros>,
    ) -> Result<String> {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.settings_key.as_bytes());
        hasher.update(&fetch_times.flat_map(|time| time.0.to_le_bytes()).collect::<Vec<_>>());
        for segment in self.lake.list_segments()? {
            hasher.update(segment.name.as_bytes()).update(&segment.size.to_le_bytes());
        }
        for source in self.sources {
            for file in list_files(&source.config.import_paths)? {
                hasher.update(file.key.to_string().as_bytes());
            }
        }
        Ok(hasher.finalize().to_string())
    }
}
