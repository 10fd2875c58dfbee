//! Tables of features that are computed from the merged data and the ratings.

use compact_str::CompactString;

use super::{ItemIdRow, SCAN_GROUP_ROWS, VECTOR_GROUP_ROWS};
use crate::{ItemId, RowCountAudit, Table, UserId, row, table::tables};

tables! {
    /// The number of ratings of each rated item. The crawl fetches the most rated items first.
    POPULARITY: Popularity = "popularity", SCAN_GROUP_ROWS, Derived;
    /// The items that the graphs are built on, if the pipeline lists a subset; otherwise empty.
    SUBSET: ItemIdRow = "subset", SCAN_GROUP_ROWS, Derived;
    /// The items that are never recommended, because the pipeline's `available` file omits them.
    /// Empty without that setting.
    UNAVAILABLE: ItemIdRow = "unavailable", SCAN_GROUP_ROWS,
        SourceData { row_count: RowCountAudit::Skip };
    /// The word stems of each item's synopses, without stop words and proper nouns.
    TOKENS: Token = "tokens", SCAN_GROUP_ROWS, Derived;
    /// The proper nouns of each item's synopses, in lower case.
    NAMES: Token = "names", SCAN_GROUP_ROWS, Derived;
    /// Every token, with its display form and document frequency.
    VOCABULARY: VocabularyEntry = "vocabulary", SCAN_GROUP_ROWS, Derived;
    /// One row of summary statistics of all ratings.
    RATING_SCALE: RatingScale = "rating_scale", SCAN_GROUP_ROWS, Derived;
    /// The offset of each rated item's ratings from the mean of all ratings (GURU, eq. 1).
    ITEM_BIASES: ItemBias = "item_biases", SCAN_GROUP_ROWS, Derived;
    /// The offset of each user's ratings from the means of the rated items (GURU, eq. 2).
    USER_BIASES: UserBias = "user_biases", SCAN_GROUP_ROWS, Derived;
    /// Each item's tf-idf vector (GURU, eq. 4).
    TEXT_FEATURES: TextFeature = "text_features", SCAN_GROUP_ROWS, Derived;
    /// Each item's provenance vector (GURU, eq. 3).
    PROVENANCE_FEATURES: ProvenanceFeature = "provenance_features", SCAN_GROUP_ROWS, Derived;
    /// Each item's latent text factors: the principal components of the tf-idf vectors.
    TEXT_FACTORS: Factors = "text_factors", VECTOR_GROUP_ROWS => 64, Derived;
    /// Each item's latent audience factors: the principal components of the users' preferences.
    AUDIENCE_FACTORS: Factors = "audience_factors", VECTOR_GROUP_ROWS => 64, Derived;
    /// Each item's factors in a matrix factorisation of the ratings.
    TASTE_FACTORS: Factors = "taste_factors", VECTOR_GROUP_ROWS => 64, Derived;
    /// What each item is about, as phrases for questions and reasons.
    TOPICS: Topics = "topics", VECTOR_GROUP_ROWS => 16, Derived;
    /// The top-ranked items of each genre, which the dialogue offers as starters.
    PROTOTYPES: Prototype = "prototypes", SCAN_GROUP_ROWS, Derived;
}

/// The rating counts of [`ITEM_BIASES`].
pub const RATING_COUNTS: Table<Popularity> = ITEM_BIASES.project();

row! {
    /// The rating count of one item.
    Popularity by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The number of ratings of the item.
        ratings: i32 => [AtLeastOne],
    }
}

row! {
    /// The frequency of one token in one item's synopses.
    Token by (item_id, token) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// A word stem, or a whole proper noun.
        token: CompactString,
        /// The term frequency: the number of occurrences in the item's synopses.
        tf: i32 => [AtLeastOne],
    }
}

row! {
    /// The corpus statistics of one token.
    VocabularyEntry by (token) {
        /// A word stem.
        token: CompactString,
        /// The most frequent word with this stem.
        word: CompactString,
        /// The document frequency: the number of items that have the token.
        df: i32 => [AtLeastOne],
        /// `ln(items with any token / df)`.
        idf: f64 => [Finite],
    }
}

row! {
    /// Summary statistics of the ratings. All are 0 if there are no ratings.
    #[derive(Copy, Default)]
    RatingScale by (taken_from) {
        /// The number of ratings from which the statistics were computed.
        taken_from: i64,
        /// The mean rating.
        mean: f64 => [Finite],
        /// The standard deviation of the ratings.
        deviation: f64 => [Finite],
        /// The maximum rating or, with implicit feedback, the confidence that counts as one.
        top: f32 => [Finite],
        /// Whether the ratings are the confidences of implicit feedback.
        implicit: Option<bool>,
    }
}

row! {
    /// The rating bias of one item.
    ItemBias by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The item's mean rating minus the mean of all ratings.
        bias: f64 => [Finite],
        /// The item's mean rating when `bias` was computed.
        mean: f64 => [Finite],
        /// The number of ratings of the item.
        ratings: i32 => [AtLeastOne],
        /// The number of those ratings that reach `rating_scale.top`.
        top_ratings: i32,
    }
}

row! {
    /// The rating bias of one user.
    UserBias by (user_id) {
        /// The user's id.
        user_id: UserId,
        /// The mean of `rating - overall mean - item bias` over the user's ratings.
        bias: f64 => [Finite],
        /// The number of ratings by the user.
        ratings: i32 => [AtLeastOne],
    }
}

row! {
    /// One element of an item's tf-idf vector.
    TextFeature by (item_id, token) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// A word stem.
        token: CompactString,
        /// The tf-idf weight. Vectors are not normalised.
        weight: f32 => [Finite],
    }
}

row! {
    /// One element of an item's provenance vector.
    ProvenanceFeature by (item_id, term, value) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The similarity term: for films, `genres`, `people`, `year` or `mpaa`.
        term: CompactString,
        /// A set member, number or label.
        value: CompactString,
        /// The number, or the index of the label on its scale; null for a set member.
        position: Option<f32> => [Finite],
    }
}

row! {
    /// The latent factors of one item.
    Factors by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The factors. The dot product of two vectors is the items' similarity. The norm is at
        /// most 1, and is smaller for items with less data.
        vector: Vec<f32> => [Finite],
    }
}

row! {
    /// The topics of one item.
    Topics by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// Phrases that follow "a film about", such as "a wedding", in descending order of relevance.
        topics: Vec<CompactString>,
        /// The sorted word stems of the item's topics, title, premise, keywords and category, and of
        /// the built-in topics that those name or imply.
        terms: Option<Vec<CompactString>>,
    }
}

row! {
    /// One prototype of a genre.
    Prototype by (genre, rank) {
        /// The genre.
        genre: CompactString,
        /// The item's rank in the genre, starting at 1.
        rank: i32 => [AtLeastOne],
        /// The item's id.
        item_id: ItemId => [ForeignKey],
    }
}
