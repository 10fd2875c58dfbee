//! Tables that are read from the pipeline's input files.

use super::{LOOKUP_GROUP_ROWS, SCAN_GROUP_ROWS, TEXT_GROUP_ROWS};
use crate::{
    ForeignKeyTarget, ItemId, RowCountAudit, Table, TimestampMicros, UserId, row,
    string_enum::string_enum, table::tables,
};

tables! {
    /// The items, as the MovieLens dataset or the `items` file lists them.
    CATALOGUE: CatalogueRow = "catalogue", LOOKUP_GROUP_ROWS,
        SourceData { foreign_key_target: ForeignKeyTarget::Items, row_count: RowCountAudit::Skip };
    /// The items that an earlier version of the `items` file listed, and the current one does not.
    /// Their events are kept, but are not in `ratings`.
    WITHDRAWN_ITEMS: ItemIdRow = "withdrawn_items", SCAN_GROUP_ROWS, Staging;
    /// The valid rows of `interactions`, before each user's events about one item are combined.
    EVENTS: Event = "events", SCAN_GROUP_ROWS, Staging;
    /// The files of `interactions`. A run reads only those that are new or changed.
    EVENT_FILES: EventFile = "event_files", SCAN_GROUP_ROWS, Staging;
    /// Users' ratings of items.
    RATINGS: Rating = "ratings", SCAN_GROUP_ROWS, SourceData;
    /// With implicit feedback, the total amounts that cannot be derived from `ratings`, such as
    /// those too small to have a row there. A later run adds the new events to them.
    RATING_TOTALS: RatingTotal = "rating_totals", SCAN_GROUP_ROWS, Staging;
    /// One row that summarises the events in `ratings`, so that a later run reads only the new
    /// ones. It is empty if new events can change every rating, as with a half-life.
    RATING_STATE: RatingState = "rating_state", SCAN_GROUP_ROWS, Staging;
    /// The tags that users applied to items.
    TAGS: Tag = "tags", SCAN_GROUP_ROWS, SourceData;
    /// Each source's record of each item, from the input files and the crawl, before the merge.
    RECORDS: Record = "records", TEXT_GROUP_ROWS, Staging;
    /// Items' ids on other sites, from the input files.
    GIVEN_IDS: SiteId = "given_ids", SCAN_GROUP_ROWS, Staging;
    /// The values of the fields in `declaration.fields`, before the merge.
    GIVEN_FACTS: GivenFact = "given_facts", SCAN_GROUP_ROWS,
        Staging { row_count: RowCountAudit::AllowUpstreamChange };
    /// The ids assigned to input keys that are not small integers, such as ISBNs.
    KEYS: Key = "keys", SCAN_GROUP_ROWS, SourceData { row_count: RowCountAudit::Skip };
    /// The input lines that were rejected as invalid.
    REJECTS: Reject = "rejects", SCAN_GROUP_ROWS, Staging;
}

/// The `item_id` column of [`CATALOGUE`].
pub const CATALOGUE_IDS: Table<ItemIdRow> = CATALOGUE.project();
/// The `isbn` column of [`CATALOGUE`].
pub const ISBNS: Table<Isbn> = CATALOGUE.project();
/// The `file_id` column of [`EVENTS`].
pub const EVENT_FILE_IDS: Table<FileIdRow> = EVENTS.project();
/// The `user_id` column of [`EVENTS`].
pub const EVENT_USER_IDS: Table<UserIdRow> = EVENTS.project();
/// [`RATINGS`] without `rated_at`.
pub const RATING_VALUES: Table<RatingValue> = RATINGS.project();
/// The `item_id` column of [`RATINGS`].
pub const RATED_ITEM_IDS: Table<ItemIdRow> = RATINGS.project();
/// The `source` column of [`RECORDS`].
pub const RECORD_SOURCES: Table<RecordSource> = RECORDS.project();

row! {
    /// A row of [`CATALOGUE`].
    #[derive(Default)]
    CatalogueRow by (item_id) item_columns (item_id) {
        /// The item's id. For MovieLens it is the `movieId`.
        item_id: ItemId => [ForeignKey],
        /// The title, with any article first and without the year.
        title: String,
        /// The release year.
        year: Option<i32>,
        /// Alternative titles.
        aliases: Vec<String>,
        /// The genres, as the input spells them.
        genres: Vec<String>,
        /// The IMDb id, such as `tt0133093`.
        imdb_id: Option<String>,
        /// The TMDB id.
        tmdb_id: Option<String>,
        /// The Wikidata id, such as `Q83495`.
        wikidata_id: Option<String>,
        /// The title of the Wikipedia article.
        wikipedia_title: Option<String>,
        /// The ISBN-13.
        isbn: Option<i64>,
    }
}

row! {
    /// The ISBN of a [`CatalogueRow`].
    Isbn by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The ISBN-13.
        isbn: Option<i64>,
    }
}

row! {
    /// A row that holds only an item id.
    ItemIdRow by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
    }
}

row! {
    /// A row that holds only a user id.
    UserIdRow by (user_id) {
        /// The user's id.
        user_id: UserId,
    }
}

row! {
    /// A row that holds only the id of an [`EventFile`].
    FileIdRow by (file_id) {
        /// The file's id.
        file_id: i32,
    }
}

row! {
    /// One row of an `interactions` file.
    #[derive(Copy)]
    Event by (file_id, position) {
        /// The file's id in `event_files`.
        file_id: i32,
        /// The row's index among the file's valid rows.
        position: i32,
        /// The user's id.
        user_id: UserId,
        /// The item's id.
        item_id: ItemId,
        /// The `rating` cell: a rating, or an amount such as seconds. Null if it is `unrated`, and
        /// 1 if the file has no such column.
        value: Option<f32>,
        /// The time of the event.
        occurred_at: Option<TimestampMicros>,
    }
}

row! {
    /// One file of `interactions`.
    #[derive(Default)]
    EventFile by (position) {
        /// The file's index in reading order, which decides between ratings with equal times.
        position: i32,
        /// The id that `events` refers to.
        file_id: i32,
        /// The entry of `interactions.file` that lists the file, without credentials.
        input: String,
        /// The file's name, as in `rejects`.
        file: String,
        /// A hash of the file's version and of the settings with which it was read.
        digest: String,
        /// Whether the file has a `rating` column.
        has_values: bool,
        /// The number of valid rows, including `unknown_events`.
        events: i64,
        /// The number of rows that were skipped because no catalogue has listed their item.
        unknown_events: i64,
        /// Hashes of those items' keys. The file is read again when the catalogue gains one.
        unknown_items: Vec<i32>,
        /// The time of the oldest event.
        oldest_event_at: Option<TimestampMicros>,
        /// The time of the newest event.
        newest_event_at: Option<TimestampMicros>,
    }
}

row! {
    /// One user's rating of one item.
    #[derive(Copy)]
    Rating by (user_id, item_id) item_columns (item_id) {
        /// The user's id.
        user_id: UserId,
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The rating, on the input's scale. With implicit feedback it is the confidence.
        rating: f32 => [Finite],
        /// The time of the rating, or of the user's newest event about the item.
        rated_at: Option<TimestampMicros>,
        /// Whether the row is an `unrated` event, whose `rating` is an estimate.
        estimated: Option<bool>,
    }
}

row! {
    /// A [`Rating`] without its timestamp.
    #[derive(Copy)]
    RatingValue by (user_id, item_id) item_columns (item_id) {
        /// The user's id.
        user_id: UserId,
        /// The item's id.
        item_id: ItemId,
        /// The rating, on the input's scale.
        rating: f32,
    }
}

row! {
    /// The sum of one user's events about one item.
    #[derive(Copy)]
    RatingTotal by (user_id, item_id, revision) item_columns (item_id) {
        /// The user's id.
        user_id: UserId,
        /// The item's id.
        item_id: ItemId,
        /// The `revision` of `rating_state` that added the row. The highest one is current.
        revision: i32,
        /// The sum of the events' amounts.
        amount: f64,
        /// The time of the newest event; null if `ratings` has it.
        rated_at: Option<TimestampMicros>,
    }
}

row! {
    /// A summary of the events from which `ratings` was built.
    RatingState by (revision) {
        /// The number of updates since `ratings` was last built from all events.
        revision: i32,
        /// The number of rows in `events`.
        events: i64,
        /// The hashes of the Parquet files of `events`.
        event_parts: Vec<String>,
        /// The `file_id` of each row of `event_files`.
        file_ids: Vec<i32>,
        /// The `digest` of each of those rows.
        file_digests: Vec<String>,
        /// The sum of their `unknown_events`.
        unknown_events: i64,
        /// For each of those files, the number of its events about withdrawn items.
        withdrawn_events: Vec<i64>,
        /// The rows of `withdrawn_items`.
        withdrawn_items: Vec<ItemId>,
        /// The other items that have events.
        items: Vec<ItemId>,
        /// The bins of the histogram from which the scale or the typical amount is inferred.
        values: Vec<f32>,
        /// The number of events in each bin.
        value_counts: Vec<i64>,
    }
}

row! {
    /// One user's tag on one item.
    Tag by (item_id, user_id, tag) item_columns (item_id) {
        /// The user's id.
        user_id: UserId,
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The tag, as the user typed it.
        tag: String,
    }
}

row! {
    /// One source's metadata for one item, before normalisation.
    #[derive(Default)]
    Record by (item_id, source, url) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The source's name.
        source: String,
        /// The URL of the source page.
        url: Option<String>,
        /// The time at which the page was fetched.
        fetched_at: Option<TimestampMicros>,
        /// The licence of the content.
        licence: Option<String>,
        /// The title, according to the source.
        title: Option<String>,
        /// The release year.
        year: Option<i32>,
        /// The synopsis; the longest, if the source has several.
        synopsis: Option<String>,
        /// A short outline without spoilers, if the source also has one.
        outline: Option<String>,
        /// The MPAA rating.
        mpaa: Option<String>,
        /// Genres.
        genres: Vec<String>,
        /// Directors.
        directors: Vec<String>,
        /// Writers.
        writers: Vec<String>,
        /// Lead actors, in billing order.
        stars: Vec<String>,
        /// Countries of production.
        countries: Vec<String>,
        /// Spoken languages.
        languages: Vec<String>,
        /// Subject keywords.
        keywords: Vec<String>,
        /// Awards and nominations, as text.
        awards: Option<String>,
    }
}

row! {
    /// The source of a [`Record`].
    RecordSource by (source) {
        /// The source's name.
        source: String,
    }
}

row! {
    /// An item's id on one site.
    #[derive(Eq, Hash)]
    SiteId by (item_id, site) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The source name of the site.
        site: String,
        /// The item's id on that site; for Wikipedia, the article title.
        id: String,
        /// The source that provided the id.
        source: String,
    }
}

row! {
    /// One source's values for one declared field of one item.
    GivenFact by (item_id, field, source) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The field's name in `declaration.fields`.
        field: String,
        /// The source's name.
        source: String,
        /// The values, as the source spells them.
        values: Vec<String>,
    }
}

string_enum! {
    /// The type of entity that a [`Key`] identifies.
    KeyKind {
        /// An item.
        Item = "item",
        /// A user.
        User = "user",
    }
}

row! {
    /// A key from the input files, and the id assigned to it.
    Key by (kind, id) {
        /// `item` or `user`.
        kind: KeyKind,
        /// The `item_id` or `user_id`.
        id: i32,
        /// The key, as the input files spell it.
        key: String,
    }
}

row! {
    /// An input line that was rejected.
    Reject by (file, line) {
        /// The file's name.
        file: String,
        /// The line number, starting at 1.
        line: i64,
        /// The reason for the rejection.
        reason: String,
    }
}
