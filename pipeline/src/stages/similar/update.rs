//! The incremental build of `similar`. It loads the features only if an item must be ranked, so a
//! withdrawal usually just rewrites the lists.

use anyhow::Result;
use guru_lake::Reader;
use guru_recommend::ranker::{ListSearch, ListUpdate, StoredLists};
use guru_schema::{Change, ItemId, tables::*};

use super::{
    SimilarStage, calibrate_search, read_ranked_items, read_unavailable_items, writer::ListWriter,
};
use crate::scheduler::{
    StageContext,
    write_mode::{KeepPrevious, ReplaceChangedItems},
};

/// The number of items whose lists are in memory at once.
const CHUNK_ITEM_COUNT: usize = 32 * 1024;
/// Up to this many items are compared with all items, which costs less than preparing an
/// approximate search.
const MAX_EXACT_QUERY_COUNT: usize = 1000;

/// Updates the previous lists. Returns false if a full build is needed instead.
pub fn try_update_lists(stage: &SimilarStage, context: &mut StageContext) -> Result<bool> {
    if let Some(changes) = context.diff_input(UNAVAILABLE)? {
        let restored_items = changes.filter_map(|change| match change {
            Change::Removed(row) => Some(row.item_id),
            _ => None,
        });
        context.mark_changed(restored_items.collect());
    }
    let Some(changed_items) = context.changed_items() else { return Ok(false) };
    let Some(previous_outputs) = context.previous_outputs().cloned() else { return Ok(false) };
    let items = read_ranked_items(context)?;
    let unavailable_items = read_unavailable_items(context)?;
    let Some(mut update) =
        ListUpdate::new(&items, changed_items, &unavailable_items, stage.neighbours)
    else {
        return Ok(false);
    };

    context.keep_search_report();
    context.write(SIGNAL_STATISTICS, Vec::new(), KeepPrevious)?;
    context.write(RATER_STATISTICS, Vec::new(), KeepPrevious)?;
    let mut lazy_search = LazySearch { stage, search: None, query_count: 0 };
    if update.changed_item_count() > 0 {
        for chunk in items.ids().chunks(CHUNK_ITEM_COUNT) {
            update.record_thresholds(chunk, &read_stored_lists(&previous_outputs, chunk)?);
        }
        let search = lazy_search.load_search(context, update.changed_item_count())?;
        update.rescore_changed_items(search, &|count| context.progress.report_steps(count))?;
        // The projection is fitted again, so every sketch changes.
        stage.write_sketches(context, search, &items)?;
    } else {
        context.write(SKETCHES, Vec::new(), ReplaceChangedItems)?;
    }

    let mut writer = ListWriter::new(context, stage.neighbours)?;
    for chunk in items.ids().chunks(CHUNK_ITEM_COUNT) {
        context.progress.report_steps(0)?;
        let (mut lists, incomplete_items) =
            update.merge_lists(chunk, &read_stored_lists(&previous_outputs, chunk)?);
        if !incomplete_items.is_empty() {
            let search = lazy_search.load_search(context, incomplete_items.len())?;
            let on_progress = |step_count| context.progress.report_steps(step_count);
            search.build_lists(&incomplete_items, &on_progress, |chunk| lists.extend(chunk))?;
            lists.sort_by_cached_key(|list| list[0].item_id);
        }
        writer.add_lists(lists);
    }
    writer.finish(context, |_| true)?;
    Ok(true)
}

fn read_stored_lists(tables: &Reader, items: &[ItemId]) -> Result<StoredLists> {
    let read_rows = |table| tables.lookup(table, "item_id", items.iter().copied());
    Ok(StoredLists { rows: read_rows(SIMILAR)?, reserve_rows: read_rows(SIMILAR_RESERVE)? })
}

/// A search that is loaded on first use, and becomes approximate when that pays off.
struct LazySearch<'a> {
    stage: &'a SimilarStage,
    search: Option<ListSearch>,
    /// The number of items that it was requested for.
    query_count: usize,
}

impl LazySearch<'_> {
    /// Returns the search, prepared for `query_count` more items.
    fn load_search(
        &mut self,
        context: &mut StageContext,
        query_count: usize,
    ) -> Result<&ListSearch> {
        context.progress.task.add_total(query_count);
        self.query_count += query_count;
        let search = match &mut self.search {
            Some(search) => search,
            empty => empty.insert(self.stage.load_search(context, query_count)?),
        };
        if self.query_count > MAX_EXACT_QUERY_COUNT
            && !search.is_approximate()
            && self.stage.neighbour_search.is_approximate(search.items().len())
        {
            calibrate_search(context, search)?;
        }
        Ok(search)
    }
}
