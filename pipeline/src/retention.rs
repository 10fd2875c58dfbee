//! The retention rules for garbage collection, including the sources' storage limits.
//!
//! Some sources' terms limit how long their content may be stored. A snapshot's `pages` table lists
//! the archived responses that it is derived from, so their fetch times give the age of its
//! content.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use guru_lake::{GcReport, Lake, Reader, Result, RetentionPolicy, TableCatalog};
use guru_schema::tables::{self, LOGS, PAGES, Page};

use crate::shards::SHARD_PLANS;

/// What garbage collection retains.
#[derive(Clone, Debug, Default)]
pub struct RetentionRules {
    /// Retention by snapshot count and age.
    pub policy: RetentionPolicy,
    /// The maximum age of stored content, by source name. It overrides tags and `policy`, except
    /// for the grace period.
    pub storage_limits: BTreeMap<String, Duration>,
}

/// The result of [`collect_garbage`].
#[derive(Debug)]
pub struct GcOutcome {
    /// What was deleted, or would be in a dry run.
    pub report: GcReport,
    /// The archived responses that archive compaction must keep unless they have expired.
    pub referenced_pages: Vec<Page>,
}

/// Returns the catalog of every table and log that a pipeline writes.
pub fn build_table_catalog() -> TableCatalog {
    TableCatalog::new(tables::list_schemas().chain([&SHARD_PLANS.schema]), LOGS)
        .with_dynamic_tables(|name| tables::find_schema(name).is_some())
}

/// Deletes the snapshots and files of `lake` that `rules` do not retain. The archive is not
/// changed.
pub fn collect_garbage(lake: &Lake, rules: &RetentionRules, dry_run: bool) -> Result<GcOutcome> {
    let mut scanner = PageScanner::new(&rules.storage_limits);
    let report = lake.collect_garbage(
        &build_table_catalog(),
        &rules.policy,
        &mut |reader| scanner.find_expired_source(reader),
        dry_run,
    )?;
    Ok(GcOutcome { report, referenced_pages: scanner.pages })
}

/// Reads each distinct version of the `pages` table once, and accumulates the rows.
struct PageScanner<'a> {
    storage_limits: &'a BTreeMap<String, Duration>,
    /// The result of [`Self::find_expired_source`], by table fingerprint.
    expired_sources: HashMap<String, Option<String>>,
    /// The rows read so far, except those whose `record_id` occurs in a previous version.
    pages: Vec<Page>,
}

impl<'a> PageScanner<'a> {
    fn new(storage_limits: &'a BTreeMap<String, Duration>) -> Self {
        Self { storage_limits, expired_sources: HashMap::new(), pages: Vec::new() }
    }

    /// Returns a source whose content in `reader` is older than its storage limit.
    fn find_expired_source(&mut self, reader: &Reader) -> Result<Option<String>> {
        let Some(table_files) = reader.table_files(PAGES.name()) else { return Ok(None) };
        let fingerprint = table_files.fingerprint();
        if let Some(expired_source) = self.expired_sources.get(&fingerprint) {
            return Ok(expired_source.clone());
        }

        let mut pages = reader.read(PAGES)?;
        let expired_page = pages.iter().find(|page| page.is_expired(self.storage_limits));
        let expired_source = expired_page.map(|page| page.source.clone());
        self.expired_sources.insert(fingerprint, expired_source.clone());

        let seen_record_ids: HashSet<&str> =
            self.pages.iter().map(|page| page.record_id.as_str()).collect();
        pages.retain(|page| !seen_record_ids.contains(page.record_id.as_str()));
        self.pages.append(&mut pages);
        Ok(expired_source)
    }
}
