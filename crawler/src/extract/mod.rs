//! Parses archived responses into records, without using the network or the clock.
//!
//! The sources are processed in order, because an identity provider's pages decide which of a later
//! source's pages match a film. An update parses only the pages that its [`ExtractPlan`] marks as
//! stale, and replays the stored identities of a film's other pages.

mod digests;
mod plan;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, atomic::AtomicBool},
};

use foldhash::{HashMap, HashSet};
use guru_lake::{Lake, Segment};
use guru_parsers::{ParseError, ParsedPage};
use guru_schema::{
    Change, ItemId, ProgressTask, Row,
    tables::{
        Omission, OmissionReason, OmittedPart, PAGE_IDENTITIES, Page, PageIdentity, Record, SiteId,
    },
};
use rayon::prelude::*;

pub use self::plan::{ExtractPlan, TargetCatalogue};
use crate::{
    Error, Result,
    archive::ResponseReader,
    crawler::Crawler,
    local_files::read_pages,
    omissions::describe_subject,
    record::Identity,
    settings::SourceSettings,
    source_api::{EnabledSource, ParseTask, ParsedItem},
    sources::{configure_source, should_replace_id},
    target::{CrawlTarget, IDENTITY_MISMATCH},
};

/// The data parsed from the archived pages. Each table is sorted by key.
#[derive(Default)]
pub struct ExtractResult {
    /// The record of each item from each source.
    pub records: Vec<Record>,
    /// The items' ids on other sites, each from the first source that provided it.
    pub ids: Vec<SiteId>,
    /// The identity in each page that gave a record.
    pub identities: Vec<PageIdentity>,
    /// Why an item's pages from a source gave no record.
    pub omissions: Vec<Omission>,
    /// The number of parsed pages that produced no record, by source name and reason.
    pub parse_failures: BTreeMap<(String, String), usize>,
    /// The number of rows of `pages` whose response was parsed.
    pub parsed_page_count: usize,
}

impl Crawler {
    /// Parses the responses that `pages` reference, and discards those that describe another film.
    /// It returns [`Error::Cancelled`] once `cancel_flag` is set.
    pub fn extract(
        &self,
        lake: &Lake,
        targets: Vec<CrawlTarget>,
        pages: &[Page],
        cancel_flag: &Arc<AtomicBool>,
        progress: &dyn ProgressTask,
    ) -> Result<ExtractResult> {
        let plan = ExtractPlan::for_all_targets(targets, pages);
        self.extract_planned(lake, plan, ExtractResult::default(), cancel_flag, progress)
    }

    /// Returns the rows that [`Self::extract`] would give for [`ExtractPlan::changed_items`].
    /// `previous` has the previous rows of [`ExtractPlan::partly_changed_items`], except `ids`.
    pub fn extract_planned(
        &self,
        lake: &Lake,
        plan: ExtractPlan,
        previous: ExtractResult,
        cancel_flag: &Arc<AtomicBool>,
        progress: &dyn ProgressTask,
    ) -> Result<ExtractResult> {
        let segments = if plan.pages.is_empty() { Vec::new() } else { lake.list_segments()? };
        let mut target_indices = HashMap::default();
        for (index, target) in plan.targets.iter().enumerate() {
            target_indices.extend(target.items.iter().map(|&item_id| (item_id, index)));
        }
        let mut extraction = Extraction {
            lake,
            segments,
            plan,
            target_indices,
            previous,
            result: ExtractResult::default(),
            cancel_flag,
            progress,
        };
        for source in &self.sources {
            extraction.process_source(source)?;
        }

        let mut result = extraction.result;
        sort_and_deduplicate(&mut result.records);
        sort_and_deduplicate(&mut result.ids);
        sort_and_deduplicate(&mut result.identities);
        sort_and_deduplicate(&mut result.omissions);
        Ok(result)
    }
}

struct Extraction<'a> {
    lake: &'a Lake,
    segments: Vec<Segment>,
    plan: ExtractPlan<'a>,
    /// The index of each item's target in `plan.targets`.
    target_indices: HashMap<ItemId, usize>,
    previous: ExtractResult,
    result: ExtractResult,
    cancel_flag: &'a AtomicBool,
    progress: &'a dyn ProgressTask,
}

impl Extraction<'_> {
    /// Adds the rows of `source`: parsed for its stale targets, and copied for the others.
    fn process_source(&mut self, source: &EnabledSource) -> Result<()> {
        let name = source.name();
        let stale_flags = self.plan.list_stale_flags(name);
        let mut previous_identities: Vec<_> =
            self.previous.identities.extract_if(.., |row| row.source == name).collect();
        previous_identities.sort_by_key(|row| row.position);

        let mut identities = self.parse_source(source, &stale_flags)?;
        let target_indices = &self.target_indices;
        let is_reused = |item_id| target_indices.get(&item_id).is_some_and(|&i| !stale_flags[i]);
        let result = &mut self.result;
        let is_reused_record = |row: &mut Record| row.source == name && is_reused(row.item_id);
        result.records.extend(self.previous.records.extract_if(.., is_reused_record));
        result.omissions.extend(
            self.previous.omissions.extract_if(.., |row| {
                row.source.as_deref() == Some(name) && is_reused(row.item_id)
            }),
        );
        for row in previous_identities.iter().filter(|row| is_reused(row.item_id)) {
            let identity = serde_json::from_str(&row.identity).map_err(|error| {
                let reason = format!("item {}: {error}; run `guru run --force`", row.item_id);
                guru_lake::Error::Corrupt { path: PAGE_IDENTITIES.name().into(), reason }
            })?;
            let target = &mut self.plan.targets[target_indices[&row.item_id]];
            result.apply_identity(source, target, row.item_id, identity);
            identities.push(row.clone());
        }

        // A film whose identity changed may now match other pages of the later sources.
        if source.is_identity_provider() && !self.plan.is_all_stale() {
            identities.sort_by(Row::compare);
            previous_identities.sort_by(Row::compare);
            let versions = [previous_identities, identities.clone()];
            for change in Change::diff_sorted(versions, Row::compare) {
                if let Some(&index) = target_indices.get(&change.into_row().item_id) {
                    self.plan.mark_all_sources_stale(index);
                }
            }
        }
        result.identities.append(&mut identities);
        Ok(())
    }

    /// Parses the pages of the targets in `stale_flags`. Returns the identities that matched.
    fn parse_source(
        &mut self,
        source: &EnabledSource,
        stale_flags: &[bool],
    ) -> Result<Vec<PageIdentity>> {
        let find_stale_index = |item_id| {
            self.target_indices.get(&item_id).copied().filter(|&index| stale_flags[index])
        };
        let mut pages: Vec<&Page> = self.plan.pages.clone();
        pages.retain(|page| {
            page.source == source.name()
                && page.item_id.is_none_or(|item_id| find_stale_index(item_id).is_some())
        });
        if pages.is_empty() || !stale_flags.contains(&true) {
            return Ok(Vec::new());
        }
        // Newest first, so that deduplication retains the newer of two copies of a page.
        pages.sort_by_key(|&page| (-page.fetched_at.0, &page.record_id));
        self.progress.add_total(pages.len());
        self.result.parsed_page_count += pages.len();

        let task = ParseTask {
            config: &source.config,
            targets: &self.plan.targets,
            reader: &ResponseReader::load(self.lake, source.name(), &self.segments)?,
            cancel_flag: self.cancel_flag,
            progress: self.progress,
        };
        task.check_cancelled()?;
        let items = source.implementation.parse_pages(&task, &pages)?;

        let mut identities = Vec::new();
        let mut omissions = Vec::new();
        let mut next_positions = vec![0; stale_flags.len()];
        for item in items {
            let item_id = item.item_id;
            let Some(index) = find_stale_index(item_id) else { continue };
            match self.result.add_item(source, &mut self.plan.targets[index], item) {
                Ok(identity) => {
                    let position = next_positions[index];
                    next_positions[index] += 1;
                    let source = source.name().into();
                    identities.push(PageIdentity { item_id, source, position, identity });
                }
                Err(omission) => omissions.push(omission),
            }
        }
        let items_with_record: HashSet<ItemId> = identities.iter().map(|row| row.item_id).collect();
        omissions.retain(|row| !items_with_record.contains(&row.item_id));
        self.result.omissions.append(&mut omissions);
        Ok(identities)
    }
}

impl ExtractResult {
    /// Adds the record and the ids of `item` if it matches `target`, and returns its identity as JSON.
    fn add_item(
        &mut self,
        source: &EnabledSource,
        target: &mut CrawlTarget,
        item: ParsedItem,
    ) -> Result<String, Omission> {
        let ParsedItem { item_id, page, result } = item;
        let build_omission = |reason, detail| Omission {
            detail,
            ..Omission::new(item_id, OmittedPart::Record, source.name(), reason)
        };
        let (parsed_page, identity) = result.map_err(|error| {
            self.count_failure(page, error.to_string());
            match error {
                ParseError::NotFound => build_omission(OmissionReason::NotFound, None),
                _ => build_omission(OmissionReason::ParseError, Some(error.to_string())),
            }
        })?;
        if !target.matches(&identity, source.config.is_addressed_by_id()) {
            self.count_failure(page, IDENTITY_MISMATCH.into());
            return Err(build_omission(
                OmissionReason::Namesake,
                Some(describe_subject(&identity)),
            ));
        }

        let json = serde_json::to_string(&identity).expect("an identity serializes to JSON");
        self.apply_identity(source, target, item_id, identity);
        let fetched_at = Some(page.fetched_at);
        self.records.push(Record { item_id, fetched_at, ..parsed_page.record });
        Ok(json)
    }

    /// Merges a provider's `identity` into `target`, and adds those of its ids that `target` allows.
    fn apply_identity(
        &mut self,
        source: &EnabledSource,
        target: &mut CrawlTarget,
        item_id: ItemId,
        identity: Identity,
    ) {
        if source.is_identity_provider() {
            target.merge_identity(&identity, should_replace_id);
        }
        for (site, id) in identity.ids {
            if target.get_id(&site).is_none_or(|target_id| target_id == id) {
                self.ids.push(SiteId { item_id, site, id, source: source.name().into() });
            }
        }
    }

    fn count_failure(&mut self, page: &Page, reason: String) {
        tracing::debug!("{} of {}: {reason}", page.subject, page.source);
        *self.parse_failures.entry((page.source.clone(), reason)).or_default() += 1;
    }
}

/// Sorts `rows` stably by key, and retains the first row of each key.
fn sort_and_deduplicate<R: Row>(rows: &mut Vec<R>) {
    rows.par_sort_by(R::compare);
    rows.dedup_by(|row, previous_row| row.compare(previous_row).is_eq());
}

/// Parses one saved page, which may be compressed. For a WARC file it returns the first film page.
pub fn parse_file(source_name: &str, settings: &SourceSettings, path: &Path) -> Result<ParsedPage> {
    let config = configure_source(source_name, settings, Path::new(""))?.config;
    let mut first_error = None;
    for page in read_pages(path, u64::MAX).map_err(Error::with_path(path))? {
        let page = page.map_err(Error::with_path(path))?;
        match config.parse_response(&page.response) {
            Ok(parsed_page) => return Ok(parsed_page),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(Error::Parse { path: path.into(), source: first_error.unwrap_or(ParseError::NotAWork) })
}
