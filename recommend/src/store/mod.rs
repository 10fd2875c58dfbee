//! Reading a snapshot's tables by item.

mod cached_table;
mod evidence;
mod on_demand;

use std::{collections::BTreeMap, ops::RangeInclusive};

use foldhash::HashMap;
use guru_lake::{Reader, Result, Snapshot};
use guru_schema::{ItemId, ItemIndex, Rationale, Row, Table, item_schema::ItemSchema, tables::*};
use guru_vectors::search::NeighbourSearch;
use serde::Deserialize;

use self::{cached_table::CachedTable, evidence::EvidenceTables};
pub(crate) use self::{
    evidence::Evidence,
    on_demand::{ItemRow, ItemRows},
};
use crate::{
    ItemKeys, SynopsisSummary, TitleIndex,
    attribute::{Attribute, Facet},
    lazy::Lazy,
    ranker::ScoreBreakdown,
    search::NameIndex,
    text_search::IndexUpdates,
};

/// The members of some families, keyed by rationale and seed.
pub(crate) type FamilyMembers = BTreeMap<(Rationale, ItemId), Vec<Member>>;

/// Reads the rows of `items`, or of all items if it is `None`.
pub(crate) fn read_item_rows<R: Row>(
    tables: &Reader,
    table: Table<R>,
    items: Option<&ItemIndex>,
) -> Result<Vec<R>> {
    match items {
        Some(items) => tables.lookup(table, "item_id", items.ids().iter().copied()),
        None => tables.read(table),
    }
}

/// The in-memory copies of one snapshot's per-item tables.
pub(crate) struct TableCache {
    facts: CachedTable<FactValue>,
    topics: CachedTable<Topics>,
    memberships: CachedTable<Membership>,
    members: CachedTable<Member>,
    similar: CachedTable<Similar>,
    synopses: CachedTable<Synopsis>,
    evidence: Lazy<EvidenceTables>,
    index_updates: Lazy<IndexUpdates>,
    pub names: NameIndex,
    /// Whether [`Self::preload`] was called.
    pub is_preloaded: bool,
}

impl TableCache {
    pub fn new() -> Self {
        Self {
            facts: CachedTable::new(FACT_VALUES, "item_id", |row| row.item_id),
            topics: CachedTable::new(TOPICS, "item_id", |row| row.item_id),
            memberships: CachedTable::new(MEMBERSHIPS, "item_id", |row| row.item_id),
            members: CachedTable::new(FAMILY_MEMBERS, "seed_id", |row| row.seed_id),
            similar: CachedTable::new(SIMILAR, "item_id", |row| row.item_id),
            synopses: CachedTable::new(SYNOPSES, "item_id", |row| row.item_id),
            evidence: Lazy::default(),
            index_updates: Lazy::default(),
            names: NameIndex::default(),
            is_preloaded: false,
        }
    }

    pub fn preload(&mut self, reader: &Reader) -> Result<()> {
        self.is_preloaded = true;
        self.facts.preload(reader)?;
        self.topics.preload(reader)?;
        self.memberships.preload(reader)?;
        self.members.preload(reader)?;
        self.similar.preload(reader)?;
        self.evidence = Lazy::default();
        self.evidence.get_or_try_init(|| EvidenceTables::open(reader, true))?;
        self.synopses.preload(reader)
    }
}

/// A read-only view of a snapshot's items, through which every query reads its rows.
#[derive(Clone, Copy)]
pub(crate) struct ItemReader<'a> {
    pub snapshot: &'a Snapshot,
    pub titles: &'a TitleIndex,
    pub keys: &'a ItemKeys,
    pub unavailable_items: &'a ItemIndex,
    pub item_schema: &'a ItemSchema,
    pub cache: &'a TableCache,
}

impl<'a> ItemReader<'a> {
    /// Whether `item` may be recommended.
    pub fn is_available(self, item: ItemId) -> bool {
        !self.unavailable_items.contains(item)
    }

    /// Whether the snapshot's `neighbour_search` is approximate for `item_count` ranked items.
    pub fn is_search_approximate(self, item_count: usize) -> bool {
        // Lake formats 1 and 2 lack the setting.
        let setting = self.snapshot.manifest.settings.pointer("/pipeline/neighbour_search");
        let mode = setting.and_then(|mode| NeighbourSearch::deserialize(mode).ok());
        mode.unwrap_or_default().is_approximate(item_count)
    }

    /// Runs two reads, in parallel unless the tables are in memory. There, waiting for the thread pool
    /// would take longer than the reads, and much longer while it loads another snapshot.
    pub fn join_reads<A: Send, B: Send>(
        self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.cache.is_preloaded { (first(), second()) } else { rayon::join(first, second) }
    }

    /// Returns the items that were released in `years`, each with its year.
    pub fn list_items_by_year(self, years: &RangeInclusive<i32>) -> Result<Vec<(ItemId, i32)>> {
        let select_item =
            |item, year: Option<i32>| Some((item, year.filter(|year| years.contains(year))?));
        match self.titles.rows.get_loaded_rows() {
            Some(rows) => {
                Ok(rows.iter().filter_map(|row| select_item(row.item_id, row.year)).collect())
            }
            None => {
                self.snapshot.filter_map_rows(ITEM_YEARS, |row| select_item(row.item_id, row.year))
            }
        }
    }

    /// Returns the topics of `items`, sorted by item.
    pub fn read_topics(self, items: &[ItemId]) -> Result<Vec<Topics>> {
        self.cache.topics.lookup_rows(self.snapshot, items.iter().copied())
    }

    /// Returns the facts of `items`, sorted by item.
    pub fn read_facts(self, items: impl IntoIterator<Item = ItemId>) -> Result<Vec<FactValue>> {
        self.cache.facts.lookup_rows(self.snapshot, items)
    }

    /// Returns the attributes of each of `items`: its topics, most distinctive first, then its
    /// facts.
    pub fn read_attributes(self, items: &[ItemId]) -> Result<HashMap<ItemId, Vec<Attribute>>> {
        let (topics, facts) =
            self.join_reads(|| self.read_topics(items), || self.read_facts(items.iter().copied()));

        let mut attributes: HashMap<_, _> = items.iter().map(|&item| (item, Vec::new())).collect();
        for row in topics? {
            let topic_attributes =
                row.topics.into_iter().map(|value| Attribute { facet: Facet::Topic, value });
            attributes.entry(row.item_id).or_default().extend(topic_attributes);
        }
        for fact in facts? {
            let item_attributes = attributes.entry(fact.item_id).or_default();
            item_attributes.extend(Attribute::from_fact(fact, self.item_schema));
        }
        Ok(attributes)
    }

    /// Returns the rows of `items` that reasons are checked against.
    pub fn read_evidence(self, items: &[ItemId]) -> Result<Evidence> {
        let tables =
            self.cache.evidence.get_or_try_init(|| EvidenceTables::open(self.snapshot, false))?;
        tables.read_evidence(self.snapshot, items)
    }

    /// Returns the search terms of the items that changed after the search index was built.
    pub fn load_index_updates(self) -> Result<&'a IndexUpdates> {
        self.cache
            .index_updates
            .get_or_try_init(|| IndexUpdates::read(self.snapshot, self.item_schema))
    }

    /// Returns the synopses of `items`, sorted by item.
    pub fn read_synopses(self, items: &[ItemId]) -> Result<Vec<Synopsis>> {
        self.cache.synopses.lookup_rows(self.snapshot, items.iter().copied())
    }

    /// Returns one summary for each of `items`, in the same order.
    pub fn read_summaries(self, items: &[ItemId]) -> Result<Vec<SynopsisSummary>> {
        let synopses = self.read_synopses(items)?;
        let summarise_item = |&item| SynopsisSummary::from_synopses(get_item_rows(&synopses, item));
        Ok(items.iter().map(summarise_item).collect())
    }

    /// Returns one row for each family that contains `item`. It scans a column of all members.
    pub fn read_memberships(self, item: ItemId) -> Result<Vec<Membership>> {
        self.cache.memberships.lookup_rows(self.snapshot, [item])
    }

    /// Returns the members of each family that contains `item`, keyed by rationale and seed.
    pub fn read_families(self, item: ItemId) -> Result<FamilyMembers> {
        let seeds = self.read_memberships(item)?.into_iter().map(|row| row.seed_id);
        self.read_families_by_seed(seeds, &[item])
    }

    /// Returns the members of each family of `seeds` that contains one of `items`.
    pub fn read_families_by_seed(
        self,
        seeds: impl IntoIterator<Item = ItemId>,
        items: &[ItemId],
    ) -> Result<FamilyMembers> {
        let members = self.cache.members.lookup_rows(self.snapshot, seeds)?;
        let mut families = FamilyMembers::new();
        for rows in members.chunk_by(|a, b| a.seed_id == b.seed_id && a.rationale == b.rationale) {
            families.entry((rows[0].rationale, rows[0].seed_id)).or_default().extend(rows);
        }
        families.retain(|_, rows| rows.iter().any(|row| items.contains(&row.item_id)));
        Ok(families)
    }

    /// Returns the rows of the `similar` table for `item`, in order of rank.
    pub fn read_similar_rows(self, item: ItemId) -> Result<Vec<Similar>> {
        self.read_similar_lists([item])
    }

    /// Returns the rows of the `similar` table for `items`, sorted by item and rank.
    pub fn read_similar_lists(
        self,
        items: impl IntoIterator<Item = ItemId>,
    ) -> Result<Vec<Similar>> {
        self.cache.similar.lookup_rows(self.snapshot, items)
    }

    /// Returns the neighbours of `item` in the `rationale` graph, in descending order of edge
    /// weight.
    pub fn read_neighbours(self, item: ItemId, rationale: Rationale) -> Result<Vec<Similar>> {
        let mut edges = self.snapshot.lookup(edges_table(rationale), "src", [item])?;
        edges.extend(self.snapshot.lookup(edges_table(rationale), "dst", [item])?);
        edges.sort_by(|a, b| b.weight.total_cmp(&a.weight));

        let rows = edges.iter().zip(1..).map(|(edge, rank)| {
            let neighbour = if edge.src == item { edge.dst } else { edge.src };
            let breakdown = ScoreBreakdown::from_rationale(rationale, edge.weight);
            breakdown.to_row(item, rank, neighbour, edge.weight)
        });
        Ok(rows.collect())
    }
}
