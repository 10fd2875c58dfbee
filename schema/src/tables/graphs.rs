//! Tables of the similarity graphs, and of the families found in them.

use super::SCAN_GROUP_ROWS;
use crate::{ItemId, Rationale, Table, row, table::tables};

tables! {
    /// Pairs of items with similar synopses.
    EDGES_TEXT: Edge = "edges_text", SCAN_GROUP_ROWS, Derived;
    /// Pairs of items with similar provenance.
    EDGES_PROVENANCE: Edge = "edges_provenance", SCAN_GROUP_ROWS, Derived;
    /// Pairs of items that the same users liked.
    EDGES_RATINGS: Edge = "edges_ratings", SCAN_GROUP_ROWS, Derived;
    /// In each graph, one family for each item that has an edge.
    FAMILIES: Family = "families", SCAN_GROUP_ROWS, Derived;
    /// The rows of `families` as Family Finder writes them, without `name` and `canonical_seed_id`.
    UNNAMED_FAMILIES: Family = "unnamed_families", SCAN_GROUP_ROWS, Derived;
    /// The members of each family, including its seed.
    FAMILY_MEMBERS: Member = "family_members", SCAN_GROUP_ROWS => 2048, Derived;
}

/// The key columns of [`FAMILY_MEMBERS`].
pub const MEMBERSHIPS: Table<Membership> = FAMILY_MEMBERS.project();

row! {
    /// An undirected edge, stored once.
    #[derive(Copy)]
    Edge by (src, dst) item_columns (src, dst) {
        /// The lower of the two item ids.
        src: ItemId => [ForeignKey, LessThan(dst)],
        /// The higher of the two item ids.
        dst: ItemId => [ForeignKey],
        /// The items' similarity, above 0 and at most 1.
        weight: f32 => [UnitInterval],
    }
}

row! {
    /// The statistics of one family: a dense subgraph around a seed item.
    Family by (rationale, seed_id) {
        /// The family's graph: `text`, `provenance`, `ratings` or a name in `rationales`.
        rationale: Rationale,
        /// The id of the seed: the item at which the search started.
        seed_id: ItemId => [ForeignKey],
        /// The number of members, including the seed.
        size: i32 => [AtLeastOne],
        /// The fraction of member pairs that have an edge.
        density: f64 => [UnitInterval],
        /// The mean edge weight over all member pairs. A missing edge counts as 0.
        mean_weight: f64 => [UnitInterval],
        /// The family's score (GURU, eq. 5).
        score: f64 => [Finite],
        /// The seed's random-set z-score; 2 or more is unlikely by chance.
        seed_z: Option<f64> => [Finite],
        /// The mean z-score of the other members.
        member_z: Option<f64> => [Finite],
        /// What sets the members apart from other items, such as `1980s slasher horror`.
        name: Option<String>,
        /// The lowest `seed_id` among this graph's families with the same members.
        canonical_seed_id: Option<ItemId> => [ForeignKey],
    }
}

row! {
    /// One member of one family.
    #[derive(Copy)]
    Member by (seed_id, rationale, item_id) item_columns (item_id) {
        /// The family's graph: `text`, `provenance`, `ratings` or a name in `rationales`.
        rationale: Rationale,
        /// The id of the family's seed.
        seed_id: ItemId => [ForeignKey],
        /// The member's id.
        item_id: ItemId => [ForeignKey],
        /// The mean weight of the member's edges to the other members. A missing edge counts as 0.
        mean_weight: f32 => [UnitInterval],
        /// The member's random-set z-score; null if the graph is too uniform to define one.
        z: Option<f32> => [Finite],
    }
}

row! {
    /// A [`Member`] without its statistics.
    #[derive(Copy)]
    Membership by (seed_id, rationale, item_id) item_columns (item_id) {
        /// The family's graph.
        rationale: Rationale,
        /// The id of the family's seed.
        seed_id: ItemId,
        /// The member's id.
        item_id: ItemId,
    }
}
