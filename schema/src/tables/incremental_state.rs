//! Tables of state that an incremental build reads from the previous snapshot. They are empty
//! unless `incremental.enabled` is set.

use compact_str::CompactString;

use super::{LOOKUP_GROUP_ROWS, SCAN_GROUP_ROWS, Similar, VECTOR_GROUP_ROWS};
use crate::{ItemId, UserId, row, string_enum::string_enum, table::tables};

tables! {
    // `basis` depends on almost every input and setting, but passes none of their rows on.
    /// In incremental mode, one row that describes how this snapshot was built.
    BASIS: Basis = "basis", SCAN_GROUP_ROWS, IncrementalState { is_lineage_root: true };
    /// In incremental mode, a hash of each input row of each item, for change detection.
    RECORD_DIGESTS: RecordDigests = "record_digests", SCAN_GROUP_ROWS, IncrementalState;
    /// In incremental mode, the canonical values for each spelling of a name, genre or keyword.
    SPELLINGS: Spelling = "spellings", SCAN_GROUP_ROWS, IncrementalState;
    /// In incremental mode, the genres that each source uses. In the merge, a source votes only on
    /// these.
    SOURCE_GENRES: SourceGenre = "source_genres", SCAN_GROUP_ROWS, IncrementalState;
    /// In incremental mode, hashes of each item's IMDb id and plots. Items that share a hash depend
    /// on each other in the merge.
    TIES: MergeLink = "ties", SCAN_GROUP_ROWS, IncrementalState;
    /// In incremental mode, usage statistics of each word in the synopses of the last full build.
    LEXICON: WordStatistics = "lexicon", LOOKUP_GROUP_ROWS, IncrementalState;
    /// In incremental mode, each token's contribution to `text_factors`.
    TOKEN_FACTORS: TokenFactors = "token_factors", VECTOR_GROUP_ROWS, IncrementalState;
    /// In incremental mode, the user factors that correspond to `audience_factors` and
    /// `taste_factors`.
    USER_FACTORS: UserFactors = "user_factors", VECTOR_GROUP_ROWS, IncrementalState;
    /// In incremental mode, each item's thresholds for a neighbour in the text graph.
    NEIGHBOURHOODS_TEXT: Neighbourhood = "neighbourhoods_text", SCAN_GROUP_ROWS, IncrementalState;
    /// In incremental mode, each item's thresholds for a neighbour in the provenance graph.
    NEIGHBOURHOODS_PROVENANCE: Neighbourhood = "neighbourhoods_provenance", SCAN_GROUP_ROWS,
        IncrementalState;
    /// In incremental mode, each item's thresholds for a neighbour in the ratings graph.
    NEIGHBOURHOODS_RATINGS: Neighbourhood = "neighbourhoods_ratings", SCAN_GROUP_ROWS,
        IncrementalState;
    /// In incremental mode, the next few rows of each list in `similar`. They replace the rows of
    /// withdrawn items.
    SIMILAR_RESERVE: Similar = "similar_reserve", SCAN_GROUP_ROWS, IncrementalState;
}

string_enum! {
    /// How a snapshot was built.
    BuildMode {
        /// Everything was computed from the inputs.
        Full = "full",
        /// A previous snapshot's statistics and families were reused.
        Incremental = "incremental",
    }
}

row! {
    /// The mode of a build, and the changes accumulated since the last full build.
    Basis by (statistics_snapshot) {
        /// `full` or `incremental`.
        mode: BuildMode,
        /// The number of the snapshot that an incremental build started from.
        base_snapshot: Option<i64>,
        /// The snapshot number of the last full build, whose statistics are in use.
        statistics_snapshot: i64,
        /// The number of items added since the last full build.
        added: i64,
        /// The number of items removed since the last full build.
        withdrawn: i64,
        /// The number of ratings added, updated or removed, summed over the builds since the last
        /// full build.
        changed_ratings: i64,
        /// The same count for records. A refetched record with unchanged content is not counted.
        changed_records: i64,
        /// The largest of those changes, as a fraction of the items, ratings or records in the last
        /// full build.
        drift: f64 => [Finite],
        /// The ids of the items in the last full build.
        counted_items: Vec<ItemId>,
        /// The number of ratings in the last full build.
        counted_ratings: i64,
        /// The number of records in the last full build.
        counted_records: i64,
        /// A fingerprint of the settings and code of the last full build. A change forces a full
        /// build.
        method: String,
    }
}

row! {
    /// The hashes of one item's input rows.
    RecordDigests by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The hash of each row, in file order.
        digests: Vec<i64>,
    }
}

row! {
    /// One spelling of a value, and its canonical form.
    Spelling by (kind, letters) {
        /// `genres`, `people`, `countries`, `languages`, `keywords`, or `declared` for other fields.
        kind: CompactString,
        /// The spelling, as a source provides it.
        letters: CompactString,
        /// The canonical values that replace it in `facts`: usually one, sometimes none or two.
        values: Vec<CompactString>,
    }
}

row! {
    /// A genre that a source assigns to at least one item.
    SourceGenre by (source, genre) {
        /// The source's name.
        source: CompactString,
        /// The genre, as `facts` spells it.
        genre: CompactString,
    }
}

row! {
    /// The hash of a value that an item may share with other items.
    MergeLink by (item_id, digest) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The hash of the item's IMDb id, or of one of its plots.
        digest: i64,
    }
}

row! {
    /// The usage statistics of one word.
    #[derive(Default)]
    WordStatistics by (word) {
        /// The word, in lower case.
        word: CompactString,
        /// The number of lower-case occurrences.
        lower: i32,
        /// The number of capitalised occurrences that do not start a sentence.
        capital: i32,
        /// The word's phrase in `topics`, if it has one.
        topic: Option<CompactString>,
        /// `ln(items with a synopsis / items that mention the topic)`, or 0 if `topic` is null.
        topic_idf: f32 => [Finite],
        /// Whether the topic is an incidental object, such as a car, which is kept only if a synopsis
        /// gives it a high weight.
        is_prop: bool,
    }
}

row! {
    /// The latent factors of one token.
    TokenFactors by (token) {
        /// A word stem.
        token: CompactString,
        /// The factors. Their sum over an item's tokens has the direction of its `text_factors`.
        vector: Vec<f32> => [Finite],
    }
}

row! {
    /// The latent factors of one user.
    UserFactors by (user_id) {
        /// The user's id.
        user_id: UserId,
        /// The audience factors. Their sum over an item's raters, weighted by preference, has the
        /// direction of its `audience_factors`.
        audience: Vec<f32> => [Finite],
        /// The user's factors in the matrix factorisation; empty if there is no factorisation.
        taste: Vec<f32> => [Finite],
    }
}

row! {
    /// The thresholds that another item must pass to become a neighbour of one item.
    #[derive(Copy)]
    Neighbourhood by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The minimum similarity of a candidate neighbour.
        floor: f32 => [Finite],
        /// The reference similarity for the item's hub correction.
        scale: f32 => [Finite],
        /// The weight of the edge to the lowest-ranked neighbour, or 0 if the neighbour list is not
        /// full.
        last_weight: f32 => [Finite],
        /// The id of that neighbour, for breaking ties.
        last_id: ItemId,
    }
}
