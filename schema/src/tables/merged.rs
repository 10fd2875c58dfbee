//! Tables that the merge builds from the records of all sources.

use compact_str::CompactString;

use super::{ItemIdRow, LOOKUP_GROUP_ROWS, SCAN_GROUP_ROWS, TEXT_GROUP_ROWS};
use crate::{ItemId, RowCountAudit, Table, row, string_enum::string_enum, table::tables};

tables! {
    /// The items, with their ids on other sites.
    ITEMS: Item = "items", LOOKUP_GROUP_ROWS => 64, SourceData;
    /// The items' synopses. A passage that several sources share is stored once.
    SYNOPSES: Synopsis = "synopses", TEXT_GROUP_ROWS,
        SourceData { row_count: RowCountAudit::AllowPageExpiry };
    /// The values of `facts` as one row per item: credits, genres, year and other metadata.
    PROVENANCE: Provenance = "provenance", TEXT_GROUP_ROWS,
        Derived { row_count: RowCountAudit::Skip };
    /// Each value of each provenance field, with the sources that provided it.
    FACTS: Fact = "facts", SCAN_GROUP_ROWS => 256,
        SourceData { row_count: RowCountAudit::AllowPageExpiry };
    /// Why an item lacks a source's record or text, or a list of similar items. `guru explain`
    /// prints it.
    OMISSIONS: Omission = "omissions", SCAN_GROUP_ROWS, Staging;
}

/// The titles, year and IMDb id of [`ITEMS`].
pub const TITLES: Table<Title> = ITEMS.project();
/// The `item_id` column of [`ITEMS`].
pub const ITEM_IDS: Table<ItemIdRow> = ITEMS.project();
/// The `year` column of [`ITEMS`].
pub const ITEM_YEARS: Table<ItemYear> = ITEMS.project();
/// The ids in [`ITEMS`] that a user may look an item up by, besides its IMDb id.
pub const EXTERNAL_IDS: Table<ExternalIds> = ITEMS.project();
/// The key and `digest` of [`SYNOPSES`].
pub const SYNOPSIS_DIGESTS: Table<SynopsisDigest> = SYNOPSES.project();
/// The `awards` column of [`PROVENANCE`].
pub const AWARDS: Table<Awards> = PROVENANCE.project();
/// [`FACTS`] without `sources`.
pub const FACT_VALUES: Table<FactValue> = FACTS.project();

row! {
    /// A row of [`ITEMS`].
    #[derive(Default)]
    Item by (item_id) item_columns (item_id) {
        /// The item's id. For MovieLens it is the `movieId`.
        item_id: ItemId => [ForeignKey],
        /// The title, with any article first and without the year.
        title: String,
        /// The release year.
        year: Option<i32>,
        /// Alternative titles.
        aliases: Vec<String>,
        /// The IMDb id, such as `tt0133093`. Rows with the same IMDb id are duplicates of one film.
        imdb_id: Option<String>,
        /// The TMDB id.
        tmdb_id: Option<String>,
        /// The Wikidata id, such as `Q83495`.
        wikidata_id: Option<String>,
        /// The title of the English Wikipedia article.
        wikipedia_title: Option<String>,
        /// The Rotten Tomatoes id, such as `m/matrix`.
        rottentomatoes_id: Option<String>,
        /// The Turner Classic Movies id.
        tcm_id: Option<String>,
        /// The TV Guide id.
        tvguide_id: Option<String>,
    }
}

row! {
    /// The columns of an [`Item`] that identify it to a user.
    #[derive(Default)]
    Title by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The title.
        title: String,
        /// The release year.
        year: Option<i32>,
        /// Alternative titles.
        aliases: Vec<String>,
        /// The IMDb id.
        imdb_id: Option<String>,
    }
}

row! {
    /// The release year of an [`Item`].
    ItemYear by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The release year.
        year: Option<i32>,
    }
}

row! {
    /// The TMDB and Wikidata ids of an [`Item`].
    ExternalIds by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The TMDB id.
        tmdb_id: Option<CompactString>,
        /// The Wikidata id.
        wikidata_id: Option<CompactString>,
    }
}

string_enum! {
    /// How much of the plot a synopsis covers.
    SynopsisLength {
        /// A few sentences, which usually tell only the premise.
        Short = "short",
        /// Possibly the whole plot, including the ending.
        Full = "full",
    }
}

row! {
    /// One source's synopsis of one item.
    Synopsis by (item_id, source, kind) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The source's name.
        source: String,
        /// `short` for a summary of a few sentences, or `full` for a longer text. Either may tell the
        /// ending; guru displays only the premise unasked.
        kind: SynopsisLength,
        /// The text, with a blank line between paragraphs.
        text: String,
        /// The URL of the source page.
        url: Option<String>,
        /// The licence of the text.
        licence: Option<String>,
        /// The XXH64 hash of `text`, for finding duplicates without reading it.
        #[serde(skip)]
        digest: i64,
    }
}

row! {
    /// The key and text hash of a [`Synopsis`].
    SynopsisDigest by (item_id, source, kind) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The source's name.
        source: CompactString,
        /// How much of the plot the text covers.
        kind: SynopsisLength,
        /// The XXH64 hash of the text.
        digest: i64,
    }
}

row! {
    /// All provenance fields of one item.
    #[derive(Default)]
    Provenance by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The release year.
        year: Option<i32>,
        /// The MPAA rating: G, PG, PG-13, R or NC-17.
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
        /// The other fields in `declaration.fields`, as a JSON object.
        declared: Option<String>,
    }
}

row! {
    /// The awards of one item.
    Awards by (item_id) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// Awards and nominations, as text.
        awards: Option<String>,
    }
}

row! {
    /// One value of one provenance field of one item.
    Fact by (item_id, field, position) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId => [ForeignKey],
        /// The field's name, as in `provenance`.
        field: String,
        /// The index of the value in the field's list, starting at 0.
        position: i32,
        /// The value, in its canonical spelling.
        value: String,
        /// The sources that provided the value.
        sources: Vec<String>,
    }
}

row! {
    /// A [`Fact`] without its sources.
    FactValue by (item_id, field, position) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The field's name.
        field: CompactString,
        /// The index of the value in the field's list, starting at 0.
        position: i32,
        /// The value, in its canonical spelling.
        value: CompactString,
    }
}

string_enum! {
    /// What an [`Omission`] is about.
    OmittedPart {
        /// All that a source has about the item.
        Record = "record",
        /// A record's synopsis.
        Synopsis = "synopsis",
        /// A record's outline.
        Outline = "outline",
        /// The item's text features.
        TextFeatures = "text_features",
        /// The item's list of similar items.
        List = "list",
    }
}

string_enum! {
    /// The cause of an [`Omission`].
    OmissionReason {
        /// The item lacks the id that the source's URLs require.
        NoId = "no_id",
        /// The page has not been requested yet.
        NotFetched = "not_fetched",
        /// robots.txt disallows the page.
        Disallowed = "disallowed",
        /// The site blocked or throttled the crawler, or rejected its API key.
        Blocked = "blocked",
        /// The last request failed.
        FetchFailed = "fetch_failed",
        /// The source has no entry for the item.
        NotFound = "not_found",
        /// No record could be parsed from the page.
        ParseError = "parse_error",
        /// The record or text describes another work with the same title.
        Namesake = "namesake",
        /// The record has no text.
        NoText = "no_text",
        /// The text is only a notice, such as `No overview found`, or the title.
        Placeholder = "placeholder",
        /// The item's other texts contain every sentence of the text.
        Duplicate = "duplicate",
        /// The synopses have no word that the text model uses.
        TooShort = "too_short",
        /// The `subset` file does not list the item.
        OutsideSubset = "outside_subset",
        /// The ranker found no other item to list.
        NoNeighbours = "no_neighbours",
    }
}

row! {
    /// Something that an item lacks, and the reason.
    Omission by (item_id, part, source, reason) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// What is missing: `record`, `synopsis`, `outline`, `text_features` or `list`.
        part: OmittedPart,
        /// The source's name; null for `text_features` and `list`.
        source: Option<String>,
        /// `no_id`, `not_fetched`, `disallowed`, `blocked`, `fetch_failed`, `not_found`,
        /// `parse_error`, `namesake`, `no_text`, `placeholder`, `duplicate`, `too_short`,
        /// `outside_subset` or `no_neighbours`.
        reason: OmissionReason,
        /// Further detail, such as an error message.
        detail: Option<String>,
    }
}

impl Omission {
    /// Creates the row for a `part` that `source` did not provide, with no `detail`.
    pub fn new(item_id: ItemId, part: OmittedPart, source: &str, reason: OmissionReason) -> Self {
        Self { item_id, part, source: Some(source.into()), reason, detail: None }
    }
}
