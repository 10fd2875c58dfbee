//! Tables of the ranker: its training labels, its weights and its output.

use super::{LOOKUP_GROUP_ROWS, SCAN_GROUP_ROWS};
use crate::{
    ItemId, RowCountAudit, Table, TimestampMicros, UserId, row, string_enum::string_enum,
    table::tables,
};

tables! {
    // Label files may name items outside the catalogue.
    /// The labelled pairs from the pipeline's label files.
    GIVEN_LABELS: GivenLabel = "given_labels", SCAN_GROUP_ROWS,
        SourceData { validate_constraints: false };
    /// An append-only log of the labels submitted through `guru serve`, up to this snapshot. The
    /// latest row for a labeller, `item_id` and `other_id` supersedes the others. If that leaves a
    /// labeller with a verdict other than `withdrawn` in both orders of a pair, the later counts.
    LABELS: LabelRow = "labels", SCAN_GROUP_ROWS, Log;
    // `model` depends on almost every input and setting, but passes none of their rows on.
    /// The weights of the learned ranker.
    MODEL: Weight = "model", SCAN_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip, is_lineage_root: true };
    /// Each item's ranked list of similar items ("more like this").
    SIMILAR: Similar = "similar", LOOKUP_GROUP_ROWS => 1024, Derived;
    /// The catalogue-wide statistics behind the scores in `similar`, such as document frequencies.
    /// With them, a query scores a few items without reading the others.
    SIGNAL_STATISTICS: SignalStatistic = "signal_statistics", SCAN_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
    /// Like `signal_statistics`, for each user.
    RATER_STATISTICS: RaterStatistics = "rater_statistics", SCAN_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
    /// A summary of each item, from which a query estimates its scores. It is empty if queries
    /// score the whole catalogue.
    SKETCHES: ItemSketches = "sketches", LOOKUP_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
}

/// The columns of [`SKETCHES`] that a query reads for every item.
pub const CANDIDATE_SKETCHES: Table<CandidateSketch> = SKETCHES.project();

row! {
    /// One item's operands of an estimated score. Each packs 112 8-bit codes and four floats.
    ItemSketches by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The item as a candidate for another's list, in an internal encoding.
        candidate: Vec<i64>,
        /// The item as a query, in an internal encoding.
        query: Vec<i64>,
    }
}

row! {
    /// An [`ItemSketches`] without its query.
    CandidateSketch by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The item as a candidate for another's list.
        candidate: Vec<i64>,
    }
}

row! {
    /// A labelled pair from a file.
    GivenLabel by (file, line) {
        /// The file's path, as the settings give it.
        file: String,
        /// The line number, starting at 1.
        line: i64,
        /// The id of the query item.
        item_id: ItemId,
        /// The id of the item that was compared with it.
        other_id: ItemId,
        /// Whether the items were labelled as similar.
        similar: bool,
    }
}

string_enum! {
    /// The label that a labeller gave a pair.
    Verdict {
        /// The items are similar.
        Similar = "similar",
        /// The items are not similar.
        NotSimilar = "not_similar",
        /// The labeller could not decide.
        NotSure = "not_sure",
        /// The labeller undid their previous label.
        Withdrawn = "withdrawn",
    }
}

row! {
    /// One labeller's label for one pair.
    LabelRow by (judged_at, labeller, item_id, other_id) item_columns (item_id) {
        /// The name with which the labeller signed in.
        labeller: String,
        /// The id of the query item.
        item_id: ItemId,
        /// The id of the item that was compared with it.
        other_id: ItemId,
        /// `similar`, `not_similar`, `not_sure`, or `withdrawn` for an undo.
        verdict: Verdict,
        /// The methods that proposed the pair. The labeller did not see them.
        methods: Vec<String>,
        /// The time of the label.
        judged_at: TimestampMicros,
    }
}

row! {
    /// One weight of the ranker's linear model.
    Weight by (signal) {
        /// A signal's name, or `intercept`.
        signal: String,
        /// The coefficient of the signal, for a pair in which an item has no rating.
        weight: f32 => [Finite],
        /// The number of the lake's labels that the model was trained on; 0 for the default weights.
        labels: i32,
        /// The coefficient for a pair whose items both have very many ratings. Null in lake format
        /// 1, where `weight` applies to all pairs.
        dense_weight: Option<f32> => [Finite],
    }
}

row! {
    /// One entry in an item's list of similar items.
    #[derive(Copy)]
    Similar by (item_id, rank) item_columns (item_id) {
        /// The id of the query item.
        item_id: ItemId => [ForeignKey],
        /// The rank in the list, starting at 1.
        rank: i32 => [AtLeastOne],
        /// The id of the similar item.
        similar_id: ItemId => [ForeignKey],
        /// The model's intercept plus `text`, `provenance`, `ratings`, `context` and `custom`. Higher
        /// is more similar.
        score: f32 => [Finite],
        /// The contribution of titles, synopses and keywords.
        text: f32 => [Finite],
        /// The contribution of genres and people.
        provenance: f32 => [Finite],
        /// The contribution of the items' audiences.
        ratings: f32 => [Finite],
        /// The contribution of year, MPAA rating, country, language, acclaim and the items' rating
        /// counts.
        context: f32 => [Finite],
        /// Whether the two items' titles name one series, or their synopses have the same characters.
        same_series: bool,
        /// The contribution of custom rationales. Null if there is none.
        custom: Option<f32> => [Finite],
    }
}

row! {
    /// One number that the ranker computed from the whole catalogue.
    #[derive(Copy)]
    SignalStatistic by (key) {
        /// A hash of the statistic's name and, if it is about one term, of that term.
        key: i64,
        /// The value.
        value: f32 => [Finite],
    }
}

row! {
    /// One user's totals over the items that can be ranked.
    #[derive(Copy)]
    RaterStatistics by (user_id) {
        /// The user's id.
        user_id: UserId,
        /// The number of ratings.
        ratings: i32,
        /// The sum of the squares of the user's preferences.
        squared_norm: f32 => [Finite],
    }
}
