//! Summaries that are computed after their response was archived: those of lake format 1, which has
//! none, and those that a repaired parser or selector corrects. The changes that follow from them
//! are detected when the state is loaded.

use std::collections::BTreeMap;

use guru_lake::Lake;
use guru_schema::tables::Outcome;
use serde::{Deserialize, Serialize};

use super::{CrawlState, StoredResponse};
use crate::{
    Result,
    record::{ContentSummary, FetchRecord, ResourceResult},
    resource::{ResourceKey, ResourceKind},
};

/// The summaries of one source, by response id and resource. They are cached, and the next crawl
/// computes those that are absent.
#[derive(Default, Serialize, Deserialize)]
pub struct SummaryOverrides(BTreeMap<String, BTreeMap<ResourceKey, ContentSummary>>);

impl SummaryOverrides {
    pub fn load(lake: &Lake, source_name: &str) -> Result<Self> {
        Ok(lake.read_cache(&format_cache_name(source_name))?.unwrap_or_default())
    }

    pub fn save(&self, lake: &Lake, source_name: &str) -> Result<()> {
        Ok(lake.write_cache(&format_cache_name(source_name), self)?)
    }

    pub fn insert(&mut self, response_id: String, key: ResourceKey, summary: ContentSummary) {
        self.0.entry(response_id).or_default().insert(key, summary);
    }

    /// The resources of `record` whose summary has yet to be computed.
    pub fn list_missing_keys<'a>(
        &'a self,
        record: &'a FetchRecord,
    ) -> impl Iterator<Item = &'a ResourceKey> {
        let response_id = record.response_id.as_deref();
        let results = record.results.iter().filter(move |result| {
            lacks_summary(result)
                && response_id.is_some_and(|id| self.get(id, &result.key).is_none())
        });
        results.map(|result| &result.key)
    }

    fn get(&self, response_id: &str, key: &ResourceKey) -> Option<ContentSummary> {
        self.0.get(response_id)?.get(key).copied()
    }
}

impl CrawlState {
    /// Updates the results of `record`, which is the next to be applied.
    pub(super) fn apply_overrides(&self, record: &mut FetchRecord, overrides: &SummaryOverrides) {
        for result in &mut record.results {
            let summary = record.response_id.as_ref().and_then(|id| overrides.get(id, &result.key));
            if summary.is_some() {
                result.summary = summary;
                if result.get_synopsis().is_none() {
                    result.outcome = Outcome::Rejected;
                }
            }
            let should_detect = match result.outcome {
                Outcome::Missing | Outcome::Rejected => result.change.is_none(),
                Outcome::Unchanged => {
                    result.change.is_some() && self.is_cleared_by_override(&result.key, overrides)
                }
                _ => summary.is_some(),
            };
            if should_detect {
                result.change = self.detect_change(result, record.attempted_at, record.status);
            }
        }
    }

    /// Whether the latest response for `key` has an override, and is not suspect with it.
    fn is_cleared_by_override(&self, key: &ResourceKey, overrides: &SummaryOverrides) -> bool {
        let Some(history) = self.resources.get(key).map(|resource| &resource.history) else {
            return false;
        };
        let latest = history.get_latest_response();
        latest.is_some_and(|latest| overrides.get(&latest.response_id, key).is_some())
            && history.get_change(&self.synopses).is_none()
    }

    /// The latest responses that are not used because their synopsis is suspect.
    pub fn list_held_responses(&self) -> impl Iterator<Item = &StoredResponse> {
        self.resources
            .values()
            .filter_map(|resource| resource.history.get_held_response(&self.synopses))
    }
}

fn lacks_summary(result: &ResourceResult) -> bool {
    result.outcome == Outcome::Fetched
        && result.summary.is_none()
        && matches!(result.key.kind, ResourceKind::Page | ResourceKind::Article)
}

fn format_cache_name(source_name: &str) -> String {
    format!("summaries/{source_name}")
}
