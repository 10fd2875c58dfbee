//! A cache that lets a run skip a discovery that has nothing due.

use std::iter;

use guru_lake::Lake;
use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};

use super::Discoverer;
use crate::{IncompleteSource, Result, idle::IdleCache};

const CACHE_NAME: &str = "discovery-idle";

/// What a discovery left undone, and when the next one has work.
#[derive(Serialize, Deserialize)]
pub struct DiscoveryState {
    pub(super) ended_at: TimestampMicros,
    pub(super) idle_until: Option<TimestampMicros>,
    pub(super) incomplete: Option<IncompleteSource>,
}

#[derive(Serialize, Deserialize)]
struct CacheEntry {
    fingerprint: String,
    state: DiscoveryState,
}

/// What the last discovery in `lake` left failed or pending, if anything.
pub fn read_incomplete_discovery(lake: &Lake) -> Result<Option<IncompleteSource>> {
    Ok(lake.read_cache::<CacheEntry>(CACHE_NAME)?.and_then(|entry| entry.state.incomplete))
}

/// Forgets what a discovery left undone, for a pipeline that no longer has one.
pub fn clear_discovery_state(lake: &Lake) -> Result<()> {
    if read_incomplete_discovery(lake)?.is_some() {
        lake.write_cache(CACHE_NAME, &None::<CacheEntry>)?;
    }
    Ok(())
}

/// In each method, `output_fingerprint` identifies the tables that hold a discovery's result.
impl Discoverer {
    /// Whether a discovery beside the same listed items as the last one would change nothing.
    pub fn is_idle(&self, lake: &Lake, output_fingerprint: &str) -> Result<bool> {
        let Some(CacheEntry { fingerprint, state }) = lake.read_cache(CACHE_NAME)? else {
            return Ok(false);
        };
        Ok(!state.ended_at.is_in_future()
            && state.idle_until.is_none_or(|idle_until| TimestampMicros::now() < idle_until)
            && fingerprint == self.compute_fingerprint(lake, output_fingerprint)?)
    }

    /// Stores `state` for [`Self::is_idle`] and [`read_last_crawl`](crate::read_last_crawl).
    pub fn save_state(
        &self,
        lake: &Lake,
        output_fingerprint: &str,
        state: DiscoveryState,
    ) -> Result<()> {
        let fingerprint = self.compute_fingerprint(lake, output_fingerprint)?;
        Ok(lake.write_cache(CACHE_NAME, &CacheEntry { fingerprint, state })?)
    }

    fn compute_fingerprint(&self, lake: &Lake, output_fingerprint: &str) -> Result<String> {
        let crawler = &self.wikimedia;
        let settings_key =
            &format!("{} {:?} {output_fingerprint}", crawler.settings_key, self.settings);
        IdleCache { lake, sources: &crawler.sources, settings_key }
            .compute_fingerprint(iter::empty())
    }
}
