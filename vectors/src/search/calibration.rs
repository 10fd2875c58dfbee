//! Selects the width of an approximate search from its recall on a sample of the items.

use std::ops::RangeInclusive;

use foldhash::HashSet;
use guru_schema::{Cancelled, ItemIndex, random::tie_break_key};
use serde::{Deserialize, Serialize};

/// The mean recall that every approximate search must reach.
pub const MIN_RECALL: f64 = 0.95;

/// The number of items whose exact neighbours are computed.
const SAMPLE_SIZE: usize = 400;

/// The number of standard errors by which the sample's recall must exceed [`MIN_RECALL`].
const STANDARD_ERROR_COUNT: f64 = 3.0;

/// The result of [`calibrate_search`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SearchReport {
    /// The selected width, whose unit depends on the search.
    pub width: usize,
    /// The mean fraction of a sample item's exact neighbours that the search finds at `width`.
    pub recall: f64,
    /// The number of sample items that have a neighbour.
    pub sample_size: usize,
}

/// Returns a pseudorandom sample of `positions`, in ascending order. It depends only on the item ids.
pub fn select_sample(items: &ItemIndex, positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut sample: Vec<usize> = positions.collect();
    if sample.len() > SAMPLE_SIZE {
        sample.select_nth_unstable_by_key(SAMPLE_SIZE, |&position| {
            tie_break_key(items.id(position), items.id(position))
        });
        sample.truncate(SAMPLE_SIZE);
    }
    sample.sort_unstable();
    sample
}

/// Increases the width by an eighth at a time, until the recall is significantly above
/// [`MIN_RECALL`] or the width is `widths.end()`, at which the search should be exhaustive.
///
/// `exact_lists` has the exact neighbours of each sample item. `search_sample(width)` returns the
/// neighbours that the search finds for the same items.
pub fn calibrate_search(
    widths: RangeInclusive<usize>,
    exact_lists: &[Vec<u32>],
    mut search_sample: impl FnMut(usize) -> Result<Vec<Vec<u32>>, Cancelled>,
) -> Result<SearchReport, Cancelled> {
    let max_width = *widths.end();
    let mut width = max_width.min(*widths.start());
    loop {
        let recalls = compute_recalls(exact_lists, &search_sample(width)?);
        let (recall, standard_error) = estimate_mean(&recalls);
        if recall - STANDARD_ERROR_COUNT * standard_error >= MIN_RECALL || width == max_width {
            return Ok(SearchReport { width, recall, sample_size: recalls.len() });
        }
        width = max_width.min(width + (width / 8).max(1));
    }
}

/// Returns the recall of each item whose exact list is not empty.
fn compute_recalls(exact_lists: &[Vec<u32>], found_lists: &[Vec<u32>]) -> Vec<f64> {
    assert_eq!(exact_lists.len(), found_lists.len(), "expected one list per sample item");
    exact_lists
        .iter()
        .zip(found_lists)
        .filter(|(exact_list, _)| !exact_list.is_empty())
        .map(|(exact_list, found_list)| {
            let found_rows: HashSet<&u32> = found_list.iter().collect();
            let hit_count = exact_list.iter().filter(|row| found_rows.contains(row)).count();
            hit_count as f64 / exact_list.len() as f64
        })
        .collect()
}

/// Returns the mean of `recalls` and its standard error. With no neighbours to miss, the mean is 1.
fn estimate_mean(recalls: &[f64]) -> (f64, f64) {
    if recalls.is_empty() {
        return (1.0, 0.0);
    }
    let count = recalls.len() as f64;
    let mean = recalls.iter().sum::<f64>() / count;
    let variance = recalls.iter().map(|recall| (recall - mean).powi(2)).sum::<f64>() / count;
    (mean, (variance / count).sqrt())
}

#[cfg(test)]
mod tests {
    use guru_schema::ItemId;

    use super::*;

    fn create_exact_lists() -> Vec<Vec<u32>> {
        vec![(0..100).collect(); 100]
    }

    #[test]
    fn stops_at_first_width_that_reaches_min_recall() {
        let search_sample = |width| Ok(vec![(0..width as u32).collect(); 100]);
        let report = calibrate_search(64..=1000, &create_exact_lists(), search_sample).unwrap();
        assert_eq!(report, SearchReport { width: 102, recall: 1.0, sample_size: 100 });
    }

    #[test]
    fn widens_while_recall_is_within_sampling_error_of_min_recall() {
        // At width 1 the mean is 0.96, with a standard error of 0.02.
        let search_sample = |width| {
            let mut lists = create_exact_lists();
            if width == 1 {
                lists[..4].fill(Vec::new());
            }
            Ok(lists)
        };
        let report = calibrate_search(1..=9, &create_exact_lists(), search_sample).unwrap();
        assert_eq!(report.width, 2);
    }

    #[test]
    fn reports_measured_recall_at_max_width() {
        let exact_lists = [vec![1, 2], Vec::new()];
        let report = calibrate_search(1..=7, &exact_lists, |_| Ok(vec![vec![2, 3]; 2])).unwrap();
        assert_eq!(report, SearchReport { width: 7, recall: 0.5, sample_size: 1 });
    }

    #[test]
    fn sample_does_not_depend_on_item_order() {
        let select_ids = |ids: Vec<ItemId>| {
            let items = ItemIndex::from_ordered_ids(ids);
            let sample = select_sample(&items, 0..items.len());
            sample.into_iter().map(|position| items.id(position)).collect::<ItemIndex>()
        };
        let sample = select_ids((0..5000).map(ItemId).collect());
        assert_eq!(sample.len(), SAMPLE_SIZE);
        assert_eq!(sample.ids(), select_ids((0..5000).rev().map(ItemId).collect()).ids());
    }
}
