//! One "more like this" query for many items.

use guru_lake::Result;
use guru_schema::{ItemId, ItemIndex, tables::Similar};
use rayon::prelude::*;

use super::{SimilarQuery, SimilarSearch, Suggestion};
use crate::{
    filter::FilterInputs,
    lazy::Lazy,
    ranker::{self, LinearScorer, ListSearch, Method, ScorerCache},
    store::ItemReader,
};

/// The number of rows that are ranked beyond a query's count, to replace those that it skips.
const SPARE_ROW_COUNT: usize = 40;
/// Up to this many lists of a batch are ranked exactly, even in a large catalogue.
const MAX_EXACT_LIST_COUNT: usize = 128;

/// A [`SimilarQuery`] whose filter has been evaluated once, for the whole catalogue.
pub struct BatchSearch<'a> {
    reader: ItemReader<'a>,
    scorers: &'a ScorerCache,
    settings: &'a ranker::Settings,
    query: &'a SimilarQuery,
    /// The items that pass the filter.
    candidates: ItemIndex,
    /// A search among `candidates`, which is calibrated like that of the `similar` stage.
    approximate_search: Lazy<ListSearch>,
}

impl<'a> BatchSearch<'a> {
    pub(crate) fn new(
        reader: ItemReader<'a>,
        scorers: &'a ScorerCache,
        settings: &'a ranker::Settings,
        query: &'a SimilarQuery,
    ) -> Result<Self> {
        let mut items: Vec<ItemId> =
            reader.titles.as_slice().iter().map(|title| title.item_id).collect();
        let filter_inputs = FilterInputs::load(reader, &query.filter, &items)?;
        items.retain(|&item| query.filter.accepts(item, &filter_inputs));
        let candidates = items.into_iter().collect();
        Ok(Self {
            reader,
            scorers,
            settings,
            query,
            candidates,
            approximate_search: Lazy::default(),
        })
    }

    /// Returns what [`Recommender::find_similar`](crate::Recommender::find_similar) would for each
    /// of `items`, in the same order. In a large catalogue, each may miss other neighbours.
    pub fn find_suggestions(&self, items: &[ItemId]) -> Result<Vec<Vec<Suggestion>>> {
        let searches: Vec<SimilarSearch> =
            items.iter().map(|&item| self.create_search(item)).collect();
        let mut lists: Vec<_> =
            searches.par_iter().map(SimilarSearch::select_stored_rows).collect::<Result<_>>()?;
        self.fill_missing_lists(&searches, &mut lists)?;

        let explain_list = |(search, list): (&SimilarSearch, Option<Vec<Similar>>)| {
            search.explain_rows(&list.map_or_else(|| search.score_rows(), Ok)?)
        };
        searches.par_iter().zip(lists).map(explain_list).collect()
    }

    /// Scores the items whose list is `None` in blocks, which is much faster than one at a time. A
    /// list stays `None` if series limits or duplicates leave its first rows too few.
    fn fill_missing_lists(
        &self,
        searches: &[SimilarSearch],
        lists: &mut [Option<Vec<Similar>>],
    ) -> Result<()> {
        let mut missing_lists: Vec<_> =
            searches.iter().zip(lists).filter(|(_, list)| list.is_none()).collect();
        if missing_lists.is_empty() {
            return Ok(());
        }
        let scorer =
            self.scorers.load_scorer(self.reader, self.query.method, self.settings.measure)?;
        missing_lists.retain(|(search, _)| search.has_single_liked_item());

        let items: Vec<ItemId> = missing_lists.iter().map(|(search, _)| search.item).collect();
        let prefix_length = self.query.count.saturating_add(SPARE_ROW_COUNT);
        let rows = self.rank_items(scorer, &items, prefix_length)?;
        missing_lists.into_par_iter().try_for_each(|(search, list)| {
            let start = rows.partition_point(|row| row.item_id < search.item);
            let end = rows.partition_point(|row| row.item_id <= search.item);
            *list = search.select_from_prefix(rows[start..end].to_vec(), prefix_length)?;
            Ok(())
        })
    }

    /// Returns the first `count` rows among the candidates for each of `items`, sorted by item.
    fn rank_items(
        &self,
        scorer: &LinearScorer,
        items: &[ItemId],
        count: usize,
    ) -> Result<Vec<Similar>> {
        if self.query.method != Method::Learned
            || items.len() <= MAX_EXACT_LIST_COUNT
            || !self.reader.is_search_approximate(scorer.items.len())
        {
            return Ok(scorer.rank_among(items, &self.candidates, count));
        }
        let search = self.approximate_search.get_or_try_init(|| {
            let mut search = ListSearch::new(scorer.restrict_to(&self.candidates), count);
            search.calibrate_width(&|_| Ok(())).expect("the callback never cancels");
            Ok(search)
        })?;
        let mut rows = Vec::new();
        search
            .build_lists(&items.iter().copied().collect(), &|_| Ok(()), |lists| {
                rows.extend(lists.into_iter().flatten());
            })
            .expect("the callback never cancels");
        Ok(rows)
    }

    fn create_search(&self, item: ItemId) -> SimilarSearch<'_> {
        let Self { reader, scorers, settings, query, ref candidates, .. } = *self;
        SimilarSearch { reader, scorers, settings, item, query, candidates: Some(candidates) }
    }
}
