//! Which pages an extraction must parse, given the inputs of the previous one.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use guru_lake::Lake;
use guru_schema::{
    Change, ItemId, ItemIndex, Row,
    tables::{ExtractDigest, Page},
};

use super::digests::{hash_catalogue, hash_pages, hash_targets, list_target_items};
use crate::{Crawler, Result, archive::ArchiveIndex, resource::ResourceKind, target::CrawlTarget};

/// Returns the targets of the given items, or of all items.
type ReadTargetsFn<'a> =
    dyn Fn(Option<&[ItemId]>) -> guru_lake::Result<Vec<CrawlTarget>> + Sync + 'a;

/// The source of an extraction's targets. While it is unchanged, only the required ones are read.
pub struct TargetCatalogue<'a> {
    /// A hash of everything that the targets depend on.
    pub fingerprint: String,
    /// Returns the targets of the given items, which include their duplicates, or else of all items.
    pub read_targets: &'a ReadTargetsFn<'a>,
}

/// The targets to process, and the sources whose pages must be parsed for each.
pub struct ExtractPlan<'a> {
    /// The items whose previous rows the result replaces, including removed ones.
    pub changed_items: ItemIndex,
    /// The changed items of which the extraction may reuse rows.
    pub partly_changed_items: Vec<ItemId>,
    /// The argument of the next plan.
    pub digests: Vec<ExtractDigest>,
    pub(super) targets: Vec<CrawlTarget>,
    /// The pages of `targets`, and the shared pages.
    pub(super) pages: Vec<&'a Page>,
    /// For each of `targets`, whether the pages of all sources are stale.
    all_stale_flags: Vec<bool>,
    /// For the other targets: the items whose pages are stale, by source name.
    stale_items: BTreeMap<String, HashSet<ItemId>>,
}

impl<'a> ExtractPlan<'a> {
    pub(super) fn for_all_targets(targets: Vec<CrawlTarget>, pages: &'a [Page]) -> Self {
        Self {
            changed_items: ItemIndex::default(),
            partly_changed_items: Vec::new(),
            digests: Vec::new(),
            all_stale_flags: vec![true; targets.len()],
            targets,
            pages: pages.iter().collect(),
            stale_items: BTreeMap::new(),
        }
    }

    /// For each of `targets`, whether its pages from `source_name` must be parsed.
    pub(super) fn list_stale_flags(&self, source_name: &str) -> Vec<bool> {
        let stale_items = self.stale_items.get(source_name);
        let has_stale_item = |target: &CrawlTarget| {
            stale_items.is_some_and(|items| target.items.iter().any(|item| items.contains(item)))
        };
        let targets = self.targets.iter().zip(&self.all_stale_flags);
        targets.map(|(target, &is_all_stale)| is_all_stale || has_stale_item(target)).collect()
    }

    pub(super) fn is_all_stale(&self) -> bool {
        !self.all_stale_flags.contains(&false)
    }

    pub(super) fn mark_all_sources_stale(&mut self, target_index: usize) {
        self.all_stale_flags[target_index] = true;
    }
}

impl Crawler {
    /// Plans an extraction of `pages`, which are sorted by key. `previous_digests` are those of an
    /// extraction with the same code and settings, if there was one.
    pub fn plan_extraction<'a>(
        &self,
        lake: &Lake,
        catalogue: &TargetCatalogue,
        pages: &'a [Page],
        previous_digests: Option<&[ExtractDigest]>,
    ) -> Result<ExtractPlan<'a>> {
        let catalogue_digest = hash_catalogue(&catalogue.fingerprint);
        let unchanged_digests =
            previous_digests.filter(|rows| rows.first() == Some(&catalogue_digest));
        let (all_targets, mut page_digests) = rayon::join(
            || unchanged_digests.is_none().then(|| (catalogue.read_targets)(None)).transpose(),
            || hash_pages(pages),
        );
        let all_targets = all_targets?;
        let mut digests = match unchanged_digests {
            Some(rows) => rows[..rows.partition_point(|row| row.source.is_none())].to_vec(),
            None => [vec![catalogue_digest], all_targets.as_deref().map_or_default(hash_targets)]
                .concat(),
        };
        let target_row_count = digests.len();
        digests.append(&mut page_digests);
        let Some(previous_digests) = previous_digests else {
            let targets = all_targets.unwrap_or_default();
            return Ok(ExtractPlan { digests, ..ExtractPlan::for_all_targets(targets, pages) });
        };

        let target_digests = &digests[..target_row_count];
        let InputChanges { retargeted_items, mut stale_items, shared_responses } =
            InputChanges::new(previous_digests, &digests);
        for (source_name, record_ids) in shared_responses {
            let index = ArchiveIndex::load(lake, source_name, &lake.list_segments()?)?;
            let items = stale_items.entry(source_name.into()).or_default();
            match find_label_users(&index, &record_ids, pages) {
                Some(users) => items.extend(users),
                None => items.extend(target_digests.iter().filter_map(|row| row.item_id)),
            }
        }

        let mut changed_items: HashSet<ItemId> = retargeted_items.clone();
        changed_items.extend(stale_items.values().flatten());
        let mut targets = match all_targets {
            Some(targets) => targets,
            None => {
                (catalogue.read_targets)(Some(&list_target_items(target_digests, &changed_items)))?
            }
        };
        targets.retain(|target| target.items.iter().any(|item| changed_items.contains(item)));
        changed_items.extend(targets.iter().flat_map(|target| &target.items));

        let is_required = |page: &&Page| page.item_id.is_none_or(|id| changed_items.contains(&id));
        let is_retargeted = |target: &CrawlTarget| retargeted_items.contains(&target.items[0]);
        let mut plan = ExtractPlan {
            pages: pages.iter().filter(is_required).collect(),
            changed_items: changed_items.iter().copied().collect(),
            partly_changed_items: Vec::new(),
            digests,
            all_stale_flags: targets.iter().map(is_retargeted).collect(),
            targets,
            stale_items,
        };

        let flags_by_source: Vec<_> =
            self.sources.iter().map(|source| plan.list_stale_flags(source.name())).collect();
        for (index, target) in plan.targets.iter().enumerate() {
            if flags_by_source.iter().any(|flags| !flags[index]) {
                plan.partly_changed_items.extend(&target.items);
            }
        }
        Ok(plan)
    }
}

/// The differences between two versions of `extract_digests`.
#[derive(Default)]
struct InputChanges<'a> {
    /// The items that are new or removed, or whose titles, ids or duplicates have changed.
    retargeted_items: HashSet<ItemId>,
    /// The items whose own pages have changed, by source name.
    stale_items: BTreeMap<String, HashSet<ItemId>>,
    /// The record ids of the shared responses that were added or removed, by source name.
    shared_responses: BTreeMap<&'a str, Vec<&'a str>>,
}

impl<'a> InputChanges<'a> {
    fn new(previous: &'a [ExtractDigest], current: &'a [ExtractDigest]) -> Self {
        let mut changes = Self::default();
        let versions = [previous, current].map(Vec::from_iter);
        for change in Change::diff_sorted(versions, |left, right| left.compare(right)) {
            let row = change.into_row();
            match (&row.source, row.item_id) {
                (None, item_id) => changes.retargeted_items.extend(item_id),
                (Some(source), Some(item_id)) => {
                    changes.stale_items.entry(source.to_string()).or_default().insert(item_id);
                }
                (Some(source), None) => {
                    let record_ids = changes.shared_responses.entry(source).or_default();
                    record_ids.extend(row.record_id.as_deref());
                }
            }
        }
        changes
    }
}

/// Returns the items whose `pages` link to a label in the responses `record_ids`. Returns `None`
/// if any item may depend on one of them: a bulk file, or a response that has left the archive.
fn find_label_users(
    index: &ArchiveIndex,
    record_ids: &[&str],
    pages: &[Page],
) -> Option<Vec<ItemId>> {
    let records = index.list_records().into_iter();
    let results_by_response: HashMap<_, _> = records
        .filter_map(|record| Some((record.response_id.as_deref()?, &record.results)))
        .collect();

    let mut labels = HashSet::default();
    for record_id in record_ids {
        for result in *results_by_response.get(record_id)? {
            if result.key.kind != ResourceKind::Label {
                return None;
            }
            labels.insert(&result.key.name);
        }
    }

    let mut stale_subjects = HashSet::default();
    for (&response_id, &results) in &results_by_response {
        for result in results {
            if result.outlinks.iter().any(|name| labels.contains(name)) {
                stale_subjects.insert((response_id, result.key.to_page_subject()));
            }
        }
    }
    let is_stale = |page: &&Page| {
        page.source == index.source_name
            && stale_subjects.contains(&(page.record_id.as_str(), page.subject.clone()))
    };
    Some(pages.iter().filter(is_stale).filter_map(|page| page.item_id).collect())
}
