//! Tables that the crawl writes.

use std::{collections::BTreeMap, time::Duration};

use compact_str::CompactString;

use super::{SCAN_GROUP_ROWS, SiteId};
use crate::{ItemId, Table, TimestampMicros, row, string_enum::string_enum, table::tables};

tables! {
    /// An append-only log of the crawler's requests, up to this snapshot.
    FETCHES: Fetch = "fetches", SCAN_GROUP_ROWS, Log;
    /// The responses in the raw archive from which the crawled records were parsed.
    PAGES: Page = "pages", SCAN_GROUP_ROWS, Staging { validate_constraints: true };
    /// Items' ids on other sites, from the crawl.
    FOUND_IDS: SiteId = "found_ids", SCAN_GROUP_ROWS, Staging { validate_constraints: true };
    /// The articles that `discover.categories` and `discover.titles` led to, and the item of each.
    DISCOVERIES: Discovery = "discoveries", SCAN_GROUP_ROWS, Staging;
    /// Hashes of the inputs of `extract`, with which a later run parses only the pages that changed.
    EXTRACT_DIGESTS: ExtractDigest = "extract_digests", SCAN_GROUP_ROWS, Staging;
    /// The titles, year and ids in each page that gave a record, which a later run reads instead of
    /// parsing the page again.
    PAGE_IDENTITIES: PageIdentity = "page_identities", SCAN_GROUP_ROWS, Staging;
}

/// The `source` and `outcome` columns of [`FETCHES`].
pub const FETCH_OUTCOMES: Table<FetchOutcome> = FETCHES.project();
/// The `fetched_at` column of [`PAGES`].
pub const PAGE_TIMES: Table<PageTime> = PAGES.project();

string_enum! {
    /// The result of a fetch attempt.
    Outcome {
        /// The response was archived.
        Fetched = "fetched",
        /// The archive already has this version.
        Unchanged = "unchanged",
        /// A page was imported into the archive from a local file.
        Imported = "imported",
        /// A newer version exists, and is fetched next.
        Outdated = "outdated",
        /// The response was a redirect.
        Redirected = "redirected",
        /// The page was not found.
        Missing = "missing",
        /// The response describes a different work than the one requested.
        Rejected = "rejected",
        /// robots.txt disallows the URL, so no request was sent.
        Disallowed = "disallowed",
        /// The site rate-limited the request.
        Throttled = "throttled",
        /// The API key's quota is exhausted.
        Quota = "quota",
        /// The site rejected the API key.
        Unauthorised = "unauthorised",
        /// The site returned a bot challenge, or repeatedly denied access.
        Blocked = "blocked",
        /// No usable response was received.
        Failed = "failed",
    }
}

row! {
    /// One fetch attempt. A batch request has one row per item.
    Fetch by (fetched_at, source, url, subject, item_id) item_columns (item_id) {
        /// The source's name.
        source: String,
        /// The item for which the request was made.
        item_id: Option<ItemId>,
        /// The URL, without any API key and without the item list of a batch request.
        url: String,
        /// The result: `fetched`, `unchanged`, `imported`, `outdated`, `redirected`, `missing`,
        /// `rejected`, `disallowed`, `throttled`, `quota`, `unauthorised`, `blocked` or `failed`.
        outcome: Outcome,
        /// The HTTP status code, if a response was received.
        status: Option<i32>,
        /// The time of the request. It is the same in all rows of one request, and differs between
        /// the requests of a run.
        fetched_at: TimestampMicros,
        /// The key of the requested resource, such as `article:The Matrix`.
        subject: Option<String>,
        /// Further detail on the outcome, such as an error message.
        detail: Option<String>,
    }
}

row! {
    /// The source and result of a [`Fetch`].
    FetchOutcome by (source) {
        /// The source's name.
        source: CompactString,
        /// The result.
        outcome: Outcome,
    }
}

row! {
    /// An archived response, and the item that it describes.
    Page by (source, item_id, subject, record_id) item_columns (item_id) {
        /// The source's name.
        source: String,
        /// The item's id; null for a response that many items share, such as Wikidata's names of
        /// people.
        item_id: Option<ItemId> => [ForeignKey],
        /// The key of the requested resource, such as `article:The Matrix`.
        subject: String,
        /// The response's `WARC-Record-ID`.
        record_id: String,
        /// The time at which the response was fetched.
        fetched_at: TimestampMicros,
    }
}

row! {
    /// The timestamp of a [`Page`].
    PageTime by (fetched_at) {
        /// The time at which the response was fetched.
        fetched_at: TimestampMicros,
    }
}

row! {
    /// The hash of an item's pages from one source, of its titles and ids, of a shared response, or
    /// of the catalogue.
    ExtractDigest by (source, item_id, record_id) item_columns (item_id) {
        /// The source's name; null for the hash of an item's titles and ids, or of the catalogue.
        source: Option<CompactString>,
        /// The item's id; null for a response that many items share, and for the catalogue.
        item_id: Option<ItemId>,
        /// The `WARC-Record-ID` of a shared response.
        record_id: Option<String>,
        /// The hash.
        digest: i64,
    }
}

row! {
    /// The work that a page describes.
    PageIdentity by (item_id, source, position) item_columns (item_id) {
        /// The item's id.
        item_id: ItemId,
        /// The source's name.
        source: String,
        /// The index of the page among the item's pages from that source, newest first.
        position: i32,
        /// The titles, year and ids, as a JSON object.
        identity: String,
    }
}

string_enum! {
    /// What became of a discovered article.
    DiscoveryStatus {
        /// The film was added to the catalogue.
        Added = "added",
        /// The input files already list the film.
        Matched = "matched",
        /// Another discovered article describes the same film.
        Duplicate = "duplicate",
        /// The article describes no film.
        NotFilm = "not_film",
        /// The article has not been fetched yet.
        Pending = "pending",
    }
}

row! {
    /// An article that discovery found.
    Discovery by (page_id) {
        /// The wiki's id of the page, which a rename does not change.
        page_id: i64,
        /// The article's title.
        article: String,
        /// The entry of `discover.categories` or `discover.titles` that led to it. A category has
        /// the prefix `Category:`.
        origin: String,
        /// The number of subcategories between `origin` and the article.
        depth: i32,
        /// `added`, `matched` to a listed item, `duplicate` of another article, `not_film`, or
        /// `pending` until it is fetched.
        status: DiscoveryStatus,
        /// The film's item; null if `status` is `not_film` or `pending`.
        item_id: Option<ItemId>,
        /// When a film left its categories, if it is kept because its article may be vandalised.
        departed_at: Option<TimestampMicros>,
    }
}

impl Page {
    /// Whether the page's age has reached its source's entry in `storage_limits`. A `fetched_at` in
    /// the future counts as expired, since the age is then unknown.
    pub fn is_expired(&self, storage_limits: &BTreeMap<String, Duration>) -> bool {
        storage_limits.get(&self.source).is_some_and(|&max_age| {
            self.fetched_at.is_in_future() || self.fetched_at.elapsed() >= max_age
        })
    }
}
