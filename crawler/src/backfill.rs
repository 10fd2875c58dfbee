//! Computes the [`SummaryOverrides`] of an archive. The defective pages that an earlier version
//! stored are then treated like new ones, and a repaired selector releases held pages offline.

use std::{collections::HashMap, sync::atomic::AtomicBool};

use guru_lake::Lake;
use guru_schema::{ItemId, TimestampMicros, tables::Page};

use crate::{
    Error, Result,
    archive::{ArchiveIndex, ResponseReader},
    record::ContentSummary,
    resource::{ResourceKey, ResourceKind},
    source_api::{EnabledSource, Frontier, ParseTask},
    state::{StoredResponse, SummaryOverrides},
    target::CrawlTarget,
};

/// The number of pages whose parsed records are in memory at once.
const BATCH_SIZE: usize = 5000;

/// Parses the responses in `index` that are held or have no summary, and caches the new summaries.
/// Returns whether there are any. If `cancel_flag` is set, it caches those that are complete.
pub fn backfill_summaries(
    lake: &Lake,
    source: &EnabledSource,
    index: &ArchiveIndex,
    frontier: &Frontier,
    targets: &[CrawlTarget],
    cancel_flag: &AtomicBool,
) -> Result<bool> {
    let config = &source.config;
    let state = frontier.get_state(config);
    let mut overrides = SummaryOverrides::load(lake, source.name())?;
    let mut pages = Vec::new();
    for record in index.list_records() {
        let Some(response_id) = &record.response_id else { continue };
        let keys = overrides.list_missing_keys(record);
        pages.extend(keys.map(|key| build_row(source, key, response_id, record.fetched_at())));
    }
    let mut held_summaries = HashMap::new();
    for StoredResponse { response_id, fetched_at, result, .. } in state.list_held_responses() {
        pages.push(build_row(source, &result.key, response_id, *fetched_at));
        held_summaries.insert((response_id.to_string(), result.key.clone()), result.summary);
    }
    if pages.is_empty() {
        return Ok(false);
    }
    // The rows of one response must be adjacent, so that it is read once.
    pages.sort_by(|a, b| a.record_id.cmp(&b.record_id));

    // Only the identity of an article was checked when it was fetched.
    let mut targets_by_key = HashMap::new();
    for target in targets {
        let target = frontier.resolve_target(config, target);
        let keys = source.implementation.list_record_resources(config, state, &target);
        for key in keys.into_iter().filter(|key| key.kind == ResourceKind::Page) {
            targets_by_key.insert(key, target.clone());
        }
    }

    let reader = &ResponseReader::new(lake, index);
    let task = ParseTask { config, targets, reader, cancel_flag, progress: &() };
    let mut has_new_summaries = false;
    for batch in pages.chunks(BATCH_SIZE) {
        let items = match source.implementation.parse_pages(&task, &Vec::from_iter(batch)) {
            Err(Error::Cancelled) => break,
            result => result?,
        };
        for item in items {
            let Ok(key) = item.page.subject.parse::<ResourceKey>() else { continue };
            let summary = match (&item.result, targets_by_key.get(&key)) {
                (Err(_), _) => ContentSummary::NoRecord,
                (Ok((page, _)), None) => ContentSummary::from_page(page),
                (Ok((page, _)), Some(target)) => config.summarise_page(page, target),
            };
            let id = (item.page.record_id.clone(), key);
            let is_record = matches!(summary, ContentSummary::Record(_));
            if held_summaries.get(&id).is_none_or(|&held| is_record && held != Some(summary)) {
                overrides.insert(id.0, id.1, summary);
                has_new_summaries = true;
            }
        }
    }
    if has_new_summaries {
        overrides.save(lake, source.name())?;
    }
    Ok(has_new_summaries)
}

fn build_row(
    source: &EnabledSource,
    key: &ResourceKey,
    response_id: &str,
    fetched_at: TimestampMicros,
) -> Page {
    Page {
        source: source.name().into(),
        // A row is parsed only if it has an item, and the summary does not depend on which.
        item_id: Some(ItemId(0)),
        subject: key.to_string(),
        record_id: response_id.into(),
        fetched_at,
    }
}
