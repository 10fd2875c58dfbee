//! The facade over this crate's queries.

use std::collections::BTreeMap;

use guru_lake::{Result, Snapshot};
use guru_schema::{
    ItemId, ItemIndex, Rationale,
    item_schema::ItemSchema,
    tables::{FactValue, Member, Synopsis, Title, UNAVAILABLE, list_rationales},
};

use crate::{
    BatchSearch, Condition, Filter, FilterScope, ItemKeys, Polarity, SimilarQuery, Suggestion,
    SynopsisSummary, TitleIndex, TitleMatch,
    dialogue::{self, Dialogue, Picks},
    filter::{self, ValueIndexCache},
    ranker::{self, FeatureStore, ItemScorer, LinearScorer, Method, ScorerCache},
    search,
    similar::{CandidateSearch, SimilarSearch},
    store::{ItemReader, TableCache},
    study::{self, Trial},
    text_search::{self, SearchResult, TextQuery},
};

/// Answers queries from one snapshot, under the settings that the snapshot was built with. Each
/// query reads only the rows it needs, unless the tables are [preloaded](Self::preload).
pub struct Recommender {
    /// The snapshot that queries read.
    pub snapshot: Snapshot,
    /// The title of every item.
    pub titles: TitleIndex,
    /// The key of every item.
    pub keys: ItemKeys,
    /// The declared fields of the items.
    pub item_schema: ItemSchema,
    /// The built-in rationales, then the snapshot's custom ones.
    pub rationales: Vec<Rationale>,
    /// The pipeline's `dialogue` settings.
    pub dialogue_settings: dialogue::Settings,
    /// The pipeline's `similar` settings.
    pub ranker_settings: ranker::Settings,
    unavailable_items: ItemIndex,
    tables: TableCache,
    value_indices: ValueIndexCache,
    scorers: ScorerCache,
}

impl Recommender {
    /// Reads the titles, keys, availability and settings of `snapshot`.
    pub fn open(snapshot: Snapshot) -> Result<Self> {
        Self::open_lazily(snapshot)?.load_catalogue()
    }

    /// Like [`Self::open`], but reads titles and keys only as they are needed, which is faster for
    /// a few queries. Call [`Self::check_reads`] after using `titles` or `keys` directly.
    pub fn open_lazily(snapshot: Snapshot) -> Result<Self> {
        Ok(Self {
            keys: ItemKeys::open(&snapshot),
            titles: TitleIndex::open(&snapshot)?,
            unavailable_items: snapshot.read(UNAVAILABLE)?.iter().map(|row| row.item_id).collect(),
            item_schema: snapshot.manifest.get_settings("/declaration")?,
            rationales: list_rationales(snapshot.table_names()),
            dialogue_settings: snapshot.manifest.get_settings("/pipeline/dialogue")?,
            ranker_settings: snapshot.manifest.get_settings("/pipeline/similar")?,
            tables: TableCache::new(),
            value_indices: ValueIndexCache::default(),
            scorers: ScorerCache::default(),
            snapshot,
        })
    }

    /// Reads every title and key, for many queries.
    pub fn load_catalogue(mut self) -> Result<Self> {
        let (titles, keys) = rayon::join(|| self.titles.load_all(), || self.keys.load_all());
        titles.and(keys)?;
        self.tables.names.is_cached = true;
        Ok(self)
    }

    /// Fails if `titles` or `keys` could not read an item, and therefore treated it as unknown.
    pub fn check_reads(&self) -> Result<()> {
        self.titles.rows.take_error().and(self.keys.rows.take_error())
    }

    /// Returns `result`, unless [`Self::check_reads`] fails.
    fn finish_query<T>(&self, result: Result<T>) -> Result<T> {
        self.check_reads().and(result)
    }

    /// Loads the tables that dialogues and [`Self::find_similar`] read into memory, for repeated
    /// queries.
    pub fn preload(mut self) -> Result<Self> {
        self.tables.preload(&self.snapshot)?;
        self.load_catalogue()
    }

    pub(crate) fn as_reader(&self) -> ItemReader<'_> {
        ItemReader {
            snapshot: &self.snapshot,
            titles: &self.titles,
            keys: &self.keys,
            unavailable_items: &self.unavailable_items,
            item_schema: &self.item_schema,
            cache: &self.tables,
        }
    }

    /// Whether `item` may be recommended. Any item may be asked about.
    pub fn is_available(&self, item: ItemId) -> bool {
        self.as_reader().is_available(item)
    }

    /// Whether the pipeline's `available` file omits any item.
    pub fn has_unavailable_items(&self) -> bool {
        !self.unavailable_items.is_empty()
    }

    /// Returns the item that `query` names. An exact title takes precedence over a key, and a key
    /// over an approximate title.
    pub fn find_item(&self, query: &str) -> Result<TitleMatch<'_>> {
        self.finish_query(search::find_item(self.as_reader(), query))
    }

    /// Returns at most `limit` items whose key is `query`, or whose title matches it as a partial
    /// title.
    pub fn search_items(&self, query: &str, limit: usize) -> Result<Vec<&Title>> {
        self.finish_query(search::search_items(self.as_reader(), query, limit))
    }

    /// Parses `text` as comma-separated alternative values. The inner error names a term that is
    /// unknown or ambiguous, and suggests values.
    pub fn resolve_condition(
        &self,
        text: &str,
        scope: FilterScope,
        polarity: Polarity,
    ) -> Result<Result<Condition, String>> {
        filter::resolve_condition(self.as_reader(), &self.value_indices, text, scope, polarity)
    }

    /// Returns the available items most similar to `item`: fewer than `query.count` if no more are related to
    /// it.
    pub fn find_similar(&self, item: ItemId, query: &SimilarQuery) -> Result<Vec<Suggestion>> {
        let search = SimilarSearch {
            reader: self.as_reader(),
            scorers: &self.scorers,
            settings: &self.ranker_settings,
            item,
            query,
            candidates: None,
        };
        self.finish_query(search.find_suggestions())
    }

    /// Prepares to run `query` for many items, which is faster than [`Self::find_similar`] on each.
    pub fn prepare_batch_search<'a>(&'a self, query: &'a SimilarQuery) -> Result<BatchSearch<'a>> {
        BatchSearch::new(self.as_reader(), &self.scorers, &self.ranker_settings, query)
    }

    /// Returns the items that best match the description `text`, such as "a heist in space": fewer
    /// than `query.count` if no more match it.
    pub fn search_text(&self, text: &str, query: &TextQuery) -> Result<Vec<SearchResult>> {
        self.finish_query(text_search::search_text(self.as_reader(), text, query))
    }

    /// Returns the distinct prototypes of all categories, in an order that depends on `seed`.
    pub fn list_starters(&self, seed: u64) -> Result<Vec<ItemId>> {
        dialogue::list_starters(&self.snapshot, seed)
    }

    /// Starts a dialogue from `starter`, an item that the user enjoyed.
    pub fn start_dialogue(&self, starter: ItemId) -> Result<Dialogue> {
        self.start_dialogue_with(starter, &[])
    }

    /// Starts a dialogue from `starter` and the other liked items `with_items`. Several items are
    /// scored together. To exclude items, pass
    /// [`Condition::from_excluded_items`] to [`Self::filter_dialogue`].
    pub fn start_dialogue_with(&self, starter: ItemId, with_items: &[ItemId]) -> Result<Dialogue> {
        self.load_dialogue(starter, with_items, dialogue::MAX_RANKED_ITEMS)
    }

    /// Like [`Self::start_dialogue_with`], for a dialogue that gets no answer and no filter. It reads
    /// only the prospects that its picks can come from.
    pub fn start_dialogue_without_preferences(
        &self,
        starter: ItemId,
        with_items: &[ItemId],
    ) -> Result<Dialogue> {
        self.load_dialogue(starter, with_items, dialogue::MIN_RANKED_PROSPECTS)
    }

    fn load_dialogue(
        &self,
        starter: ItemId,
        with_items: &[ItemId],
        ranked_count: usize,
    ) -> Result<Dialogue> {
        let mut liked_items = vec![starter];
        for &item in with_items {
            if !liked_items.iter().any(|&other| self.titles.is_same_item(item, other)) {
                liked_items.push(item);
            }
        }
        let reader = self.as_reader();
        let load_scorer = || {
            if self.ranks_whole_catalogue(Method::Learned) {
                return self.load_scorer(Method::Learned).map(ItemScorer::Catalogue);
            }
            let candidates = CandidateSearch::new(reader, &liked_items, &Filter::default())
                .find_candidates(dialogue::MAX_RANKED_ITEMS)?;
            self.load_item_scorer(Method::Learned, &candidates)
        };
        self.finish_query(Dialogue::load(
            reader,
            &self.dialogue_settings,
            &liked_items,
            ranked_count,
            load_scorer,
        ))
    }

    /// Returns the recommendations of `dialogue` for its answers so far. The same `seed` gives the
    /// same ones.
    pub fn select_picks(&self, dialogue: &Dialogue, seed: u64) -> Result<Picks> {
        self.finish_query(dialogue.select_picks(self.as_reader(), seed))
    }

    /// Like [`Self::select_picks`], but replaces each of `rejected_items` in turn with the best
    /// prospect that has not been shown. The other picks keep their positions.
    pub fn select_picks_without(
        &self,
        dialogue: &Dialogue,
        seed: u64,
        rejected_items: &[ItemId],
    ) -> Result<Picks> {
        dialogue.select_picks_without(self.as_reader(), seed, rejected_items)
    }

    /// Keeps the prospects of `dialogue` that match `wish`, even if none remains, and prefers the
    /// best matches. `wish` is a description as for [`Self::search_text`].
    pub fn apply_wish(&self, dialogue: &mut Dialogue, wish: &str) -> Result<()> {
        dialogue.apply_wish(self.as_reader(), wish)
    }

    /// Removes the prospects of `dialogue` that violate `filter`, even if none remains.
    pub fn filter_dialogue(&self, dialogue: &mut Dialogue, filter: &Filter) -> Result<()> {
        self.finish_query(dialogue.apply_filter(self.as_reader(), filter))
    }

    /// Returns the distinct items that one study participant rates, in display order. The same
    /// `seed` gives the same list. A condition with too few candidates contributes all that it has.
    pub fn draw_trials(
        &self,
        starter: ItemId,
        settings: &study::Settings,
        seed: u64,
    ) -> Result<Vec<Trial>> {
        study::draw_trials(self.as_reader(), starter, settings, seed)
    }

    /// Returns the facts of `items`, sorted by item.
    pub fn read_facts(&self, items: impl IntoIterator<Item = ItemId>) -> Result<Vec<FactValue>> {
        self.as_reader().read_facts(items)
    }

    /// Returns the synopses of `item` from every source.
    pub fn read_synopses(&self, item: ItemId) -> Result<Vec<Synopsis>> {
        self.as_reader().read_synopses(&[item])
    }

    /// Returns the synopsis text to display for `item`.
    pub fn read_summary(&self, item: ItemId) -> Result<SynopsisSummary> {
        Ok(SynopsisSummary::from_synopses(&self.read_synopses(item)?))
    }

    /// Returns the synopsis text to display for each of `items`, in the same order.
    pub fn read_summaries(&self, items: &[ItemId]) -> Result<Vec<SynopsisSummary>> {
        self.as_reader().read_summaries(items)
    }

    /// Returns the members of each family that contains `item`, keyed by rationale and seed.
    pub fn read_families(
        &self,
        item: ItemId,
    ) -> Result<BTreeMap<(Rationale, ItemId), Vec<Member>>> {
        self.as_reader().read_families(item)
    }

    /// Returns the ranker's input features. The first call reads whole tables.
    pub fn load_feature_store(&self) -> Result<&FeatureStore> {
        self.scorers.load_feature_store(self.as_reader())
    }

    /// Whether a list that is not stored is ranked by [`Self::load_scorer`], and not among candidates.
    pub fn ranks_whole_catalogue(&self, method: Method) -> bool {
        !CandidateSearch::is_applicable(self.as_reader(), method)
    }

    /// Returns a scorer of `method` that covers `items`. For the learned method and a small part of
    /// the catalogue, it reads only the rows of `items`.
    pub fn load_item_scorer(&self, method: Method, items: &[ItemId]) -> Result<ItemScorer<'_>> {
        self.scorers.load_item_scorer(self.as_reader(), method, self.ranker_settings.measure, items)
    }

    /// Returns the scorer of `method`. The first call for each method reads whole tables.
    pub fn load_scorer(&self, method: Method) -> Result<&LinearScorer> {
        self.scorers.load_scorer(self.as_reader(), method, self.ranker_settings.measure)
    }
}
