//! Tables that hold other tables' data in the order in which queries read it.

use compact_str::CompactString;

use super::{SCAN_GROUP_ROWS, VECTOR_GROUP_ROWS};
use crate::{ItemId, RowCountAudit, UserId, row, string_enum::string_enum, table::tables};

/// Rows per row group in [`ITEM_RATINGS`], whose rows hold up to a thousand ratings each.
const RATING_LIST_GROUP_ROWS: usize = 256;

tables! {
    /// The largest elements of each item's tf-idf vector, against which reasons are checked.
    KEY_TOKENS: KeyTokens = "key_tokens", VECTOR_GROUP_ROWS => 64,
        Derived { row_count: RowCountAudit::Skip };
    /// `ratings`, grouped by item, against which reasons are checked.
    ITEM_RATINGS: ItemRatings = "item_ratings", RATING_LIST_GROUP_ROWS => 32,
        Derived { row_count: RowCountAudit::Skip };
    /// One row with the range of the ratings, or none if there are no ratings.
    RATING_RANGE: RatingRange = "rating_range", SCAN_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
    /// The inverted index of `guru search`, as of the last full build.
    SEARCH_INDEX: SearchPostings = "search_index", VECTOR_GROUP_ROWS => 128,
        Derived { row_count: RowCountAudit::Skip };
    /// The search terms of the items that changed since the last full build. A row supersedes its
    /// item's entries in `search_index`.
    SEARCH_UPDATES: SearchDocument = "search_updates", VECTOR_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
    /// The hashes by which an item is found from its whole title, a part of it, its key or an
    /// external id.
    TITLE_HASHES: TitleHash = "title_hashes", SCAN_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
    /// Each item's normalised titles, which are scanned for a mistyped or incomplete one.
    TITLE_NAMES: TitleName = "title_names", SCAN_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
}

row! {
    /// One hash of one item.
    #[derive(Copy)]
    TitleHash by (item_id, hash) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The FNV-1a hash of one normalised spelling of a title, key or id.
        hash: i32,
    }
}

row! {
    /// One title of one item.
    TitleName by (item_id, name) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The title or an alternative title, in lower case and without accents or punctuation.
        name: CompactString,
        /// The item's release year.
        year: Option<i32>,
    }
}

row! {
    /// The largest elements of one item's tf-idf vector.
    KeyTokens by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The hashes of the tokens, in ascending order.
        token_hashes: Vec<i32>,
        /// The weight of each token, divided by the norm of the whole vector.
        weights: Vec<f32> => [Finite],
    }
}

row! {
    /// A part of one item's ratings.
    ItemRatings by (item_id, part) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The index of the part, starting at 0.
        part: i32,
        /// The users, in ascending order across the parts.
        user_ids: Vec<UserId>,
        /// The rating by each user.
        ratings: Vec<f32> => [Finite],
    }
}

row! {
    /// The range of the ratings.
    #[derive(Copy, Default)]
    RatingRange by (users) {
        /// The number of users with a rating.
        users: i64,
        /// The minimum rating.
        lowest: f32 => [Finite],
        /// The maximum rating.
        highest: f32 => [Finite],
    }
}

string_enum! {
    /// Where an item has a search term.
    #[derive(Default)]
    TermOrigin {
        /// Its title or an alternative title.
        #[default]
        Title = "title",
        /// Its topics.
        Topics = "topics",
        /// The category field, such as genres.
        Category = "category",
        /// A field that names people.
        Credits = "credits",
        /// Its keywords.
        Keywords = "keywords",
        /// Any other field, such as countries.
        Details = "details",
        /// Its synopses.
        Synopsis = "synopsis",
    }
}

row! {
    /// The items that have one search term.
    SearchPostings by (term_hash, term) {
        /// The hash of `term`, by which rows are looked up.
        term_hash: i32,
        /// A word stem, the stems of a name or keyword, or `topic:` and a topic.
        term: CompactString,
        /// The items, in ascending order.
        item_ids: Vec<ItemId>,
        /// How well the term describes each item, from 0 to 1.
        weights: Vec<f32> => [Finite],
        /// Where each item has the term: the origin with the highest weight.
        origins: Vec<TermOrigin>,
        /// The words nearest to the term in the space of `text_factors`, nearest first.
        related_words: Vec<CompactString>,
    }
}

row! {
    /// The search terms of one item.
    SearchDocument by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The terms, as in `search_index`, in ascending order.
        terms: Vec<CompactString>,
        /// How well each term describes the item, from 0 to 1.
        weights: Vec<f32> => [Finite],
        /// Where the item has each term.
        origins: Vec<TermOrigin>,
    }
}
