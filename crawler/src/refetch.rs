//! Marks archived resources as due, whatever their age or retry backoff.

use std::collections::{BTreeMap, BTreeSet};

use guru_lake::Lake;
use guru_schema::{
    ItemId,
    redact::redact_url,
    tables::{Outcome, PAGES},
};

use crate::{
    Error, Result,
    archive::{ArchiveIndex, ArchiveWriter},
    crawler::Crawler,
    record::{FetchRecord, ResourceResult},
    resource::{ResourceKey, ResourceKind},
    runtime::block_on,
    state::CrawlState,
};

impl Crawler {
    /// Makes the resources of `item_ids` on `source_names` due, so that the next crawls request
    /// them unconditionally. An empty list selects all items, or all sources that have `fetch`
    /// enabled. Returns the number of resources by source name.
    pub fn mark_for_refetch(
        &self,
        lake: &Lake,
        source_names: &[String],
        item_ids: &[ItemId],
    ) -> Result<BTreeMap<String, usize>> {
        let mut sources: Vec<_> = self.sources.iter().collect();
        sources.retain(|source| source.config.is_fetch_enabled);
        let fetched_names: Vec<&str> = sources.iter().map(|source| source.name()).collect();
        if let Some(name) = source_names.iter().find(|name| !fetched_names.contains(&name.as_str()))
        {
            let fetched_names = fetched_names.iter().map(|&name| name.into()).collect();
            return Err(Error::SourceNotFetched { name: name.clone(), fetched_names });
        }
        sources.retain(|source| {
            source_names.is_empty() || source_names.iter().any(|name| name == source.name())
        });

        let _run_lock = lake.lock_run()?;
        // A result lists the items at the time of its request; an item may have been added since.
        let mut item_pages = Vec::new();
        if let Some(snapshot) = lake.try_latest()?.filter(|_| !item_ids.is_empty()) {
            item_pages = snapshot.read(PAGES)?;
            item_pages.retain(|page| page.item_id.is_some_and(|id| item_ids.contains(&id)));
        }

        let segments = lake.list_segments()?;
        let mut counts = BTreeMap::new();
        for source in sources {
            let index = ArchiveIndex::load_and_recover(lake, source.name(), &segments)?;
            let mut keys = list_requested_keys(&index, item_ids);
            let source_pages = item_pages.iter().filter(|page| page.source == source.name());
            keys.extend(source_pages.filter_map(|page| page.subject.parse::<ResourceKey>().ok()));
            counts.insert(source.name().to_owned(), keys.len());
            if !keys.is_empty() {
                append_outdated_record(lake, index, source.config.site.base_url.as_str(), keys)?;
            }
        }
        Ok(counts)
    }
}

/// The resources that have been requested for any of `item_ids`, or all if that is empty.
fn list_requested_keys(index: &ArchiveIndex, item_ids: &[ItemId]) -> BTreeSet<ResourceKey> {
    let results = index.list_records().into_iter().flat_map(|record| &record.results);
    results
        .filter(|result| result.key.kind != ResourceKind::LocalFile)
        .filter(|result| item_ids.is_empty() || result.items.iter().any(|id| item_ids.contains(id)))
        .map(|result| result.key.clone())
        .collect()
}

fn append_outdated_record(
    lake: &Lake,
    index: ArchiveIndex,
    base_url: &str,
    keys: BTreeSet<ResourceKey>,
) -> Result<()> {
    let mut record = FetchRecord::new(&redact_url(base_url), Outcome::Outdated);
    record.detail = Some("marked by `guru refetch`".into());
    record.results =
        keys.into_iter().map(|key| ResourceResult::new(key, Outcome::Outdated)).collect();
    let state = CrawlState::load(lake, &index)?;
    record.sort_time = state.get_sort_time(record.attempted_at);

    let source_name = index.source_name.clone();
    let writer = ArchiveWriter::open(lake.clone(), vec![index]);
    block_on(writer.append_entry(&source_name, record, None))?;
    writer.close()
}
