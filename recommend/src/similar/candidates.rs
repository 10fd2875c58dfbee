//! The items to score when the stored list of a large catalogue cannot answer a query: it is too
//! short, too few of its rows pass the filter, or several items are liked.

use std::cmp::Reverse;

use foldhash::HashMap;
use guru_lake::{Reader, Result};
use guru_schema::{
    ItemId,
    tables::{ITEM_IDS, RATINGS, SKETCHES, TOKENS},
};
use guru_vectors::search::NeighbourSearch;

use crate::{
    Filter,
    filter::FilterInputs,
    ranker::{Method, ScorerCache, rank_by_estimate},
    store::ItemReader,
};

/// A catalogue with at most this many ratings and tokens is read and scored whole, in about the time
/// that a search for candidates takes.
const MAX_EXHAUSTIVE_ROW_COUNT: u64 = 3_000_000;
/// The number of lists that the walk reads, after those of the liked items.
const EXPANDED_LIST_COUNT: usize = 64;
/// The number of most rated items that are candidates for several liked items. Those may have
/// little in common but an audience, and then none of their lists holds the best match.
const POPULAR_ITEM_COUNT: usize = 150;
/// The factor by which each batch of items that is tested against a filter exceeds the previous one.
/// A batch of a few thousand already reads most pages of a table.
const BATCH_GROWTH_FACTOR: usize = 8;
/// Is added to a rank before it is inverted, which flattens the weights at the top of a list.
const RANK_OFFSET: f32 = 10.0;
/// The factor of a weight at each step, so that a list's weights sum to less than its item's.
const STEP_FACTOR: f32 = 0.5;

/// Whether queries should score candidates instead of all `item_count` items of `tables`, which
/// takes the `sketches` table.
pub fn needs_sketches(tables: &Reader, mode: NeighbourSearch, item_count: usize) -> bool {
    let row_count = count_rows(tables, RATINGS.name()) + count_rows(tables, TOKENS.name());
    mode.is_approximate(item_count)
        || mode == NeighbourSearch::Auto && row_count > MAX_EXHAUSTIVE_ROW_COUNT
}

fn count_rows(tables: &Reader, table_name: &str) -> u64 {
    tables.table_files(table_name).map_or(0, |files| files.row_count)
}

/// A search for the items that are likely to rank highest among those that pass `filter`.
pub(crate) struct CandidateSearch<'a> {
    reader: ItemReader<'a>,
    liked_items: &'a [ItemId],
    filter: &'a Filter,
    /// Whether each item that has been tested passes `filter`.
    verdicts: HashMap<ItemId, bool>,
}

impl<'a> CandidateSearch<'a> {
    pub fn new(reader: ItemReader<'a>, liked_items: &'a [ItemId], filter: &'a Filter) -> Self {
        Self { reader, liked_items, filter, verdicts: HashMap::default() }
    }

    /// Whether candidates are scored instead of the whole catalogue.
    pub fn is_applicable(reader: ItemReader, method: Method) -> bool {
        let sketch_count = count_rows(reader.snapshot, SKETCHES.name()) as usize;
        // A process that answers many queries reads a small catalogue only once.
        let is_worthwhile =
            !reader.cache.is_preloaded || reader.is_search_approximate(sketch_count);
        sketch_count > 0 && is_worthwhile && ScorerCache::can_score_subsets(reader, method)
    }

    /// Returns the liked items, and up to `count` items that pass the filter from each source: the
    /// sketches, which cover the signals that most pairs have, and the stored lists for the others.
    /// Several liked items add the most rated.
    pub fn find_candidates(&mut self, count: usize) -> Result<Vec<ItemId>> {
        let Self { reader, liked_items, .. } = *self;
        let (estimated_items, reached_items) = rayon::join(
            || rank_by_estimate(reader.snapshot, liked_items),
            || walk_lists(reader, liked_items),
        );
        let mut candidates = self.select_accepted(&estimated_items?, count)?;
        candidates.extend(self.select_accepted(&reached_items?, count)?);
        if liked_items.len() > 1 {
            candidates
                .extend(self.select_accepted(&self.rank_by_rating_count()?, POPULAR_ITEM_COUNT)?);
        }
        candidates.extend(liked_items);
        Ok(candidates)
    }

    /// Lists all items, in descending order of rating count.
    fn rank_by_rating_count(&self) -> Result<Vec<ItemId>> {
        let rows = self.reader.snapshot.read(ITEM_IDS)?;
        let items = rows.iter().map(|row| row.item_id);
        let counts = self.reader.titles.list_rating_counts(items.clone());
        let mut entries: Vec<_> = counts.into_iter().zip(items).collect();
        entries.sort_by_key(|&(count, _)| Reverse(count));
        Ok(entries.into_iter().map(|(_, item)| item).collect())
    }

    /// Returns the first `count` of `items` that pass the filter.
    fn select_accepted(&mut self, mut items: &[ItemId], count: usize) -> Result<Vec<ItemId>> {
        let Self { reader, filter, ref mut verdicts, .. } = *self;
        let mut accepted_items = Vec::new();
        let mut batch_size = count.saturating_mul(2);
        while accepted_items.len() < count && !items.is_empty() {
            let (batch, remainder) = items.split_at(batch_size.min(items.len()));
            let mut new_items: Vec<ItemId> =
                batch.iter().copied().filter(|item| !verdicts.contains_key(item)).collect();
            new_items.sort_unstable();
            let inputs = FilterInputs::load(reader, filter, &new_items)?;
            verdicts.extend(new_items.iter().map(|&item| (item, filter.accepts(item, &inputs))));
            accepted_items.extend(batch.iter().filter(|item| verdicts[*item]));
            items = remainder;
            batch_size = batch_size.saturating_mul(BATCH_GROWTH_FACTOR);
        }
        accepted_items.truncate(count);
        Ok(accepted_items)
    }
}

/// Lists the items that a random walk over the stored lists reaches in two steps, likeliest first.
fn walk_lists(reader: ItemReader, liked_items: &[ItemId]) -> Result<Vec<ItemId>> {
    let mut walk = Walk { weights: liked_items.iter().map(|&item| (item, 1.0)).collect() };
    walk.expand_items(reader, liked_items.to_vec())?;
    let neighbours = walk.rank_items().into_iter().filter(|item| !liked_items.contains(item));
    walk.expand_items(reader, neighbours.take(EXPANDED_LIST_COUNT).collect())?;
    Ok(walk.rank_items())
}

/// The state of a walk over the stored lists.
struct Walk {
    /// Proportional to the probability of reaching each item.
    weights: HashMap<ItemId, f32>,
}

impl Walk {
    /// Passes the weight of each of `items` on to the items in its list.
    fn expand_items(&mut self, reader: ItemReader, items: Vec<ItemId>) -> Result<()> {
        let source_weights: HashMap<ItemId, f32> =
            items.iter().map(|&item| (item, STEP_FACTOR * self.weights[&item])).collect();
        for row in reader.read_similar_lists(items)? {
            *self.weights.entry(row.similar_id).or_default() +=
                source_weights[&row.item_id] / (row.rank as f32 + RANK_OFFSET);
        }
        Ok(())
    }

    /// Lists the items that have been reached, in descending order of weight.
    fn rank_items(&self) -> Vec<ItemId> {
        let mut entries = Vec::from_iter(&self.weights);
        entries.sort_unstable_by(|a, b| b.1.total_cmp(a.1).then(a.0.cmp(b.0)));
        entries.into_iter().map(|(&item, _)| item).collect()
    }
}
