//! The ranker's best items for the liked items, which are the prospects of a ranked dialogue.

use foldhash::{HashMap, HashSet};
use guru_lake::Result;
use guru_schema::{ItemId, tables::Similar};

use super::MAX_PICKS;
use crate::{ranker::ItemScorer, store::ItemReader};

/// The maximum length of a ranking.
pub(crate) const MAX_RANKED_ITEMS: usize = 500;
/// The number of leading neighbours whose own lists extend the starter's.
const MAX_EXPANDED_NEIGHBOURS: usize = 50;
/// Added to a rank before it is inverted, which flattens the weights at the top of a list.
const RANK_OFFSET: f32 = 10.0;
/// A score that is at most this far below the reference does not lower an item's relevance.
const SCORE_TOLERANCE: f32 = 0.5;
/// The lower limit of a relative score, which keeps every relevance positive.
const MIN_LOG_ODDS: f32 = -10.0;

/// One entry of a ranking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RankedItem {
    pub item: ItemId,
    /// The ranker's log odds. Beyond the stored list it is an upper bound: the last stored score.
    pub score: f32,
    /// Whether the ranker found the item to be in the series of a liked item.
    pub is_in_liked_series: bool,
}

impl From<&Similar> for RankedItem {
    fn from(row: &Similar) -> Self {
        Self { item: row.similar_id, score: row.score, is_in_liked_series: row.same_series }
    }
}

/// Returns the relevance of each entry of `ranking`: the weight of its rank, times its odds relative
/// to the last entry that would fit in a list of picks. A sharp drop in score, as after the only ten
/// westerns of a catalogue, then outweighs variety and chance.
pub(super) fn compute_relevances(ranking: &[RankedItem]) -> impl Iterator<Item = f32> {
    let reference_score =
        ranking.iter().take(MAX_PICKS).next_back().map_or(0.0, |entry| entry.score);
    ranking.iter().zip(1..).map(move |(entry, rank)| {
        compute_rank_weight(rank)
            * (entry.score + SCORE_TOLERANCE - reference_score).clamp(MIN_LOG_ODDS, 0.0).exp()
    })
}

/// Appends `items` to `ranking`, with its last score.
pub(super) fn append_items(ranking: &mut Vec<RankedItem>, items: impl IntoIterator<Item = ItemId>) {
    let score = ranking.last().map_or(0.0, |entry| entry.score);
    ranking.extend(items.into_iter().map(|item| RankedItem {
        item,
        score,
        is_in_liked_series: false,
    }));
}

/// Returns the weight of `rank`, which starts at 1.
pub(super) fn compute_rank_weight(rank: usize) -> f32 {
    1.0 / (rank as f32 + RANK_OFFSET)
}

/// Returns the `count` items that are most similar to `liked_items`, best first.
///
/// Several items are scored together, by the result of `load_scorer`. One item needs only rows
/// of the `similar` table.
pub(super) fn rank_prospects<'a>(
    reader: ItemReader,
    liked_items: &[ItemId],
    count: usize,
    load_scorer: impl FnOnce() -> Result<ItemScorer<'a>>,
) -> Result<Vec<RankedItem>> {
    if let &[starter] = liked_items {
        if let Some(rows) = reader.read_similar_rows(starter)?.get(..count) {
            return Ok(rows.iter().map(RankedItem::from).collect());
        }
        let mut ranking = rank_from_lists(starter, |items| reader.read_similar_lists(items))?;
        ranking.truncate(count);
        return Ok(ranking);
    }
    let rows = load_scorer()?.rank_for_items(liked_items);
    Ok(rows.iter().take(count).map(RankedItem::from).collect())
}

/// Returns the ranking of `starter`. `read_lists` returns the `similar` rows of some items.
pub(crate) fn rank_from_lists(
    starter: ItemId,
    read_lists: impl Fn(Vec<ItemId>) -> Result<Vec<Similar>>,
) -> Result<Vec<RankedItem>> {
    let rows = read_lists(vec![starter])?;
    let neighbours = rows.iter().take(MAX_EXPANDED_NEIGHBOURS).map(|row| row.similar_id).collect();
    let mut ranking = extend_ranking(&rows, &read_lists(neighbours)?);
    ranking.truncate(MAX_RANKED_ITEMS);
    Ok(ranking)
}

/// Returns the items of `starter_rows` in order, followed by the other items of `neighbour_rows`,
/// the lists of those items. The latter are ordered by the probability that a two-step random walk
/// from the starter reaches them, so an item that many close neighbours list comes first.
fn extend_ranking(starter_rows: &[Similar], neighbour_rows: &[Similar]) -> Vec<RankedItem> {
    let get_weight = |row: &Similar| compute_rank_weight(row.rank as usize);
    let neighbour_weights: HashMap<ItemId, f32> =
        starter_rows.iter().map(|row| (row.similar_id, get_weight(row))).collect();
    let listed_items: HashSet<ItemId> =
        starter_rows.iter().flat_map(|row| [row.item_id, row.similar_id]).collect();

    let mut walk_weights = HashMap::<ItemId, f32>::default();
    for row in neighbour_rows.iter().filter(|row| !listed_items.contains(&row.similar_id)) {
        *walk_weights.entry(row.similar_id).or_default() +=
            neighbour_weights[&row.item_id] * get_weight(row);
    }
    let mut walk_weights = Vec::from_iter(walk_weights);
    walk_weights.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));

    let mut ranking = starter_rows.iter().map(RankedItem::from).collect();
    append_items(&mut ranking, walk_weights.into_iter().map(|(item, _)| item));
    ranking
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ranker::ScoreBreakdown;

    fn create_rows(item_id: i32, similar_ids: &[i32]) -> Vec<Similar> {
        let breakdown = ScoreBreakdown::default();
        let rows = similar_ids.iter().zip(1..);
        rows.map(|(&id, rank)| breakdown.to_row(ItemId(item_id), rank, ItemId(id), 0.0)).collect()
    }

    #[test]
    fn stored_list_precedes_items_that_most_neighbours_list() {
        let neighbour_rows = [create_rows(2, &[1, 7, 8]), create_rows(3, &[2, 9, 8])].concat();
        let ranking = extend_ranking(&create_rows(1, &[3, 2]), &neighbour_rows);
        let item_ids: Vec<i32> = ranking.iter().map(|entry| entry.item.0).collect();
        assert_eq!(item_ids, [3, 2, 8, 9, 7]);
    }
}
