//! "More like this": a filtered ranking, with a reason for each item.

mod batch;
mod candidates;

use guru_lake::Result;
use guru_schema::{ItemId, ItemIndex, random::tie_break_key, tables::Similar};
use serde::Serialize;

pub(crate) use self::candidates::CandidateSearch;
pub use self::{batch::BatchSearch, candidates::needs_sketches};
use crate::{
    Filter,
    filter::FilterInputs,
    franchise::is_same_series,
    ranker::{self, Method, ScoreBreakdown, ScorerCache},
    reason::explain_items,
    store::ItemReader,
};

/// The number of candidates that each source gives for a list, and that each of its rows adds.
const BASE_CANDIDATE_COUNT: usize = 300;
const CANDIDATES_PER_ROW: usize = 4;
/// The multiple of those that is scored if a list is too short.
const WIDENING_FACTOR: usize = 4;
/// The number of titles that are read beyond a list's length, for the rows that it skips.
const SPARE_TITLE_COUNT: usize = 4;

/// The parameters of [`Recommender::find_similar`](crate::Recommender::find_similar).
#[derive(Clone, Debug)]
pub struct SimilarQuery {
    /// The maximum number of results.
    pub count: usize,
    /// The ranking method.
    pub method: Method,
    /// Further liked items, which are scored together with the query item.
    pub with_items: Vec<ItemId>,
    /// The conditions that every result meets.
    pub filter: Filter,
    /// The maximum number of results from one series. 0 excludes the liked items' series, and
    /// allows one result from each other series.
    pub per_franchise: Option<usize>,
}

impl Default for SimilarQuery {
    fn default() -> Self {
        Self {
            count: 10,
            method: Method::Learned,
            with_items: Vec::new(),
            filter: Filter::default(),
            per_franchise: None,
        }
    }
}

/// One result of [`Recommender::find_similar`](crate::Recommender::find_similar).
#[derive(Clone, Debug, Serialize)]
pub struct Suggestion {
    /// The suggested item.
    pub item_id: ItemId,
    /// The item's title.
    pub title: String,
    /// The item's release year.
    pub year: Option<i32>,
    /// The similarity to the query item. Scores of different methods are not comparable.
    pub score: f32,
    /// One sentence that explains the suggestion.
    pub reason: String,
    /// The contribution of each signal group to `score`.
    #[serde(rename = "parts")]
    pub breakdown: ScoreBreakdown,
}

/// One execution of `query` for `item`.
pub(crate) struct SimilarSearch<'a> {
    pub reader: ItemReader<'a>,
    pub scorers: &'a ScorerCache,
    pub settings: &'a ranker::Settings,
    pub item: ItemId,
    pub query: &'a SimilarQuery,
    /// The items that pass `query.filter`, if they are already known.
    pub candidates: Option<&'a ItemIndex>,
}

impl SimilarSearch<'_> {
    pub fn find_suggestions(&self) -> Result<Vec<Suggestion>> {
        self.explain_rows(&self.find_rows()?)
    }

    fn explain_rows(&self, rows: &[Similar]) -> Result<Vec<Suggestion>> {
        let items: Vec<ItemId> = rows.iter().map(|row| row.similar_id).collect();
        let reasons = explain_items(self.reader, &self.list_liked_items(), &items, &[])?;

        let mut suggestions = Vec::new();
        for (row, reason) in rows.iter().zip(reasons) {
            let Some(title) = self.reader.titles.get(row.similar_id) else { continue };
            suggestions.push(Suggestion {
                item_id: title.item_id,
                title: title.title.clone(),
                year: title.year,
                score: row.score,
                reason: reason.text,
                breakdown: ScoreBreakdown::from_row(row),
            });
        }
        Ok(suggestions)
    }

    /// Returns the query item and `query.with_items`, without duplicates.
    fn list_liked_items(&self) -> Vec<ItemId> {
        let mut liked_items = vec![self.item];
        for &item in &self.query.with_items {
            if !liked_items.iter().any(|&other| self.reader.titles.is_same_item(item, other)) {
                liked_items.push(item);
            }
        }
        liked_items
    }

    /// Uses a stored ranking where that suffices, and otherwise scores candidates. A row's
    /// `item_id` is the liked item that is most similar to its `similar_id`.
    fn find_rows(&self) -> Result<Vec<Similar>> {
        if let Some(rationale) = self.query.method.rationale()
            && self.has_single_liked_item()
        {
            let mut neighbours = self.reader.read_neighbours(self.item, rationale)?;
            // The scorer's order, which exports have.
            neighbours.sort_by(|a, b| {
                let [a_key, b_key] = [a, b].map(|row| tie_break_key(self.item, row.similar_id));
                b.score.total_cmp(&a.score).then(a_key.cmp(&b_key))
            });
            return self.select_rows(neighbours);
        }
        self.select_stored_rows()?.map_or_else(|| self.score_rows(), Ok)
    }

    fn has_single_liked_item(&self) -> bool {
        self.list_liked_items().len() == 1
    }

    /// Returns `None` if the `similar` table cannot answer the query.
    fn select_stored_rows(&self) -> Result<Option<Vec<Similar>>> {
        if self.query.method != Method::Learned || !self.has_single_liked_item() {
            return Ok(None);
        }
        self.select_from_prefix(self.reader.read_similar_rows(self.item)?, self.settings.neighbours)
    }

    /// Selects from a ranking that was truncated to `max_length` rows. Returns `None` if the rows
    /// beyond that may be needed.
    fn select_from_prefix(
        &self,
        prefix: Vec<Similar>,
        max_length: usize,
    ) -> Result<Option<Vec<Similar>>> {
        let is_exhaustive = prefix.len() < max_length;
        let rows = self.select_rows(prefix)?;
        Ok((rows.len() == self.query.count || is_exhaustive).then_some(rows))
    }

    fn score_rows(&self) -> Result<Vec<Similar>> {
        let Self { reader, scorers, settings, query, .. } = *self;
        let liked_items = self.list_liked_items();
        if self.candidates.is_some() || !CandidateSearch::is_applicable(reader, query.method) {
            let scorer = scorers.load_scorer(reader, query.method, settings.measure)?;
            return self.select_rows(scorer.rank_for_items(&liked_items));
        }
        let score_items = |items: &[ItemId]| {
            let scorer = scorers.load_item_scorer(reader, query.method, settings.measure, items)?;
            self.select_rows(scorer.rank_for_items(&liked_items))
        };

        let mut search = CandidateSearch::new(reader, &liked_items, &query.filter);
        let count =
            query.count.saturating_mul(CANDIDATES_PER_ROW).saturating_add(BASE_CANDIDATE_COUNT);
        let items = search.find_candidates(count)?;
        let rows = score_items(&items)?;
        if rows.len() == query.count || items.len() < count {
            return Ok(rows);
        }
        score_items(&search.find_candidates(count.saturating_mul(WIDENING_FACTOR))?)
    }

    /// Removes the rows that do not pass the filter.
    fn filter_rows(&self, rows: &mut Vec<Similar>) -> Result<()> {
        if let Some(candidates) = self.candidates {
            rows.retain(|row| candidates.contains(row.similar_id));
            return Ok(());
        }
        let filter = &self.query.filter;
        let items: Vec<ItemId> = rows.iter().map(|row| row.similar_id).collect();
        let filter_inputs = FilterInputs::load(self.reader, filter, &items)?;
        rows.retain(|row| filter.accepts(row.similar_id, &filter_inputs));
        Ok(())
    }

    /// Returns the first `query.count` rows of `ranking` that pass the filter and the series limit,
    /// and that do not duplicate a liked item or a previous row.
    fn select_rows(&self, mut ranking: Vec<Similar>) -> Result<Vec<Similar>> {
        let titles = self.reader.titles;
        let liked_items = self.list_liked_items();
        self.filter_rows(&mut ranking)?;
        let first_rows = ranking.iter().take(self.query.count.saturating_add(SPARE_TITLE_COUNT));
        titles.load_items(first_rows.map(|row| row.similar_id))?;

        let mut selected_rows = Vec::<Similar>::new();
        for mut row in ranking {
            if selected_rows.len() == self.query.count {
                break;
            }
            if let Some(per_franchise) = self.query.per_franchise {
                row.same_series |= liked_items
                    .iter()
                    .any(|&item| self.have_same_series_title(item, row.similar_id));
                let limit = if row.same_series { per_franchise } else { per_franchise.max(1) };
                if self.count_in_series(&selected_rows, &row) >= limit {
                    continue;
                }
            }
            let is_duplicate = selected_rows
                .iter()
                .map(|other| &other.similar_id)
                .chain(&liked_items)
                .any(|&other| titles.is_same_item(other, row.similar_id));
            if !is_duplicate {
                selected_rows.push(row);
            }
        }
        Ok(selected_rows)
    }

    /// Counts the `selected_rows` that are in the same series as `row`.
    fn count_in_series(&self, selected_rows: &[Similar], row: &Similar) -> usize {
        selected_rows
            .iter()
            .filter(|other| {
                let are_in_liked_series =
                    other.same_series && row.same_series && other.item_id == row.item_id;
                are_in_liked_series || self.have_same_series_title(other.similar_id, row.similar_id)
            })
            .count()
    }

    fn have_same_series_title(&self, item: ItemId, other: ItemId) -> bool {
        let titles = self.reader.titles;
        is_same_series(titles.get_title_text(item), titles.get_title_text(other))
    }
}
