//! Garbage collection of the archive: decides which entries are live, and compacts the segments.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use guru_lake::Lake;
use guru_schema::{TimestampMicros, tables::Page};

use crate::{
    Result,
    archive::{ArchiveIndex, CompactionReport, Compactor},
    record::FetchRecord,
    state::{CrawlState, SummaryOverrides},
};

/// Rewrites the archive as few, large segments. It retains the responses that `pages` reference and
/// for each resource the latest valid response and any earlier one whose text is kept, unless they
/// exceed their source's entry in `storage_limits`. Segments written after `grace_cutoff` may belong
/// to a running crawl, and lose only expired entries.
pub fn compact_archive(
    lake: &Lake,
    pages: &[Page],
    storage_limits: &BTreeMap<String, Duration>,
    grace_cutoff: TimestampMicros,
    dry_run: bool,
) -> Result<CompactionReport> {
    let referenced_ids: HashSet<&str> = pages.iter().map(|page| page.record_id.as_str()).collect();
    let segments = lake.list_segments()?;
    let source_names: BTreeSet<_> = segments.iter().map(|segment| &segment.source).collect();
    let mut report = CompactionReport::default();
    for source_name in source_names {
        // Truncated segments are not repaired first, so that a dry run selects the same segments.
        let mut index = ArchiveIndex::load(lake, source_name, &segments)?;
        if !dry_run {
            index.log_pending_fetches(lake)?;
        }
        let overrides = SummaryOverrides::load(lake, source_name)?;
        let state = CrawlState::from_records(index.list_records(), &overrides);
        let compactor = Compactor {
            now: TimestampMicros::now(),
            storage_limit: storage_limits.get(source_name).copied(),
            grace_cutoff,
            is_live: &|record| is_live(record, &referenced_ids, &state, &overrides),
            dry_run,
        };
        compactor.compact_segments(lake, &mut index, &mut report)?;
    }
    Ok(report)
}

/// Whether `record` is referenced by a snapshot, has an active backoff, or contributes to `state`.
fn is_live(
    record: &FetchRecord,
    referenced_ids: &HashSet<&str>,
    state: &CrawlState,
    overrides: &SummaryOverrides,
) -> bool {
    record.response_id.as_deref().is_some_and(|id| referenced_ids.contains(id))
        || record.backoff.as_ref().is_some_and(|backoff| backoff.get_remaining_time().is_some())
        || state.depends_on_record(record)
        // Until a crawl has checked them, any legacy response may be the last valid one.
        || overrides.list_missing_keys(record).next().is_some()
}
