//! Category listings and title lookups, as the archive stores them, and the walk over them.
//!
//! A listing has one resource per response, keyed by its index in the chain of continuations. An
//! interrupted listing is therefore resumed, and a new listing supersedes the previous one.

use std::{collections::VecDeque, time::Duration};

use foldhash::HashSet;
use guru_parsers::wikipedia::ApiPage;
use guru_schema::{TimestampMicros, tables::Outcome};
use serde::{Deserialize, Serialize};

use super::settings::{
    CATEGORY_PREFIX, DiscoverSettings, normalize_category_name, normalize_title,
};
use crate::{
    record::ResourceResult,
    resource::{ResourceKey, ResourceKind},
    state::{CrawlState, StoredResponse},
};

const ARTICLE_NAMESPACE: i64 = 0;
const CATEGORY_NAMESPACE: i64 = 14;
/// The walk stops at this many articles per film of `max_films`, as not every article is a film.
const MAX_ARTICLES_PER_FILM: usize = 10;
/// The lower bound of that limit.
const MIN_ARTICLE_LIMIT: usize = 5000;

/// The query parameters that continue a listing. Empty for its first response.
pub type Continuation = Vec<(String, String)>;

/// The position of a response in its listing. It is stored as the result's `version`.
#[derive(Default, Serialize, Deserialize)]
pub struct ChainLink {
    pub requested_with: Continuation,
    /// Empty in the last response.
    pub continuation: Continuation,
}

impl ChainLink {
    fn from_result(result: &ResourceResult) -> Option<Self> {
        serde_json::from_str(result.version.as_deref()?).ok()
    }
}

/// Encodes an article as the outlink `PAGE_ID|TITLE`, and a subcategory as `|NAME`. A title cannot
/// contain `|`. Returns `None` for a page of any other namespace.
pub fn format_outlink(page: &ApiPage) -> Option<String> {
    match page.namespace {
        ARTICLE_NAMESPACE => Some(format!("{}|{}", page.page_id?, page.title)),
        CATEGORY_NAMESPACE => Some(format!("|{}", page.title.split_once(':')?.1)),
        _ => None,
    }
}

/// Returns the page id of an article's `outlink`, and its title.
fn parse_article_outlink(outlink: &str) -> Option<(i64, &str)> {
    let (page_id, title) = outlink.split_once('|')?;
    Some((page_id.parse().ok()?, title))
}

/// The time of the last attempt for `key`, if any. A time in the future is returned as the epoch.
pub fn get_last_attempt_time(state: &CrawlState, key: &ResourceKey) -> Option<TimestampMicros> {
    state.get_last_outcome(key).map(|_| state.get_due_time(key, Duration::ZERO))
}

/// An article that a listing or a lookup gave.
#[derive(Clone)]
pub struct Member {
    pub page_id: i64,
    pub article: String,
    /// The configured title, or the configured category with its prefix.
    pub origin: String,
    pub depth: i32,
    /// The time of the response that first gave this version of its listing.
    pub listed_at: TimestampMicros,
}

/// One response of a category's listing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ListingRequest {
    pub category: String,
    pub index: usize,
    pub continuation: Continuation,
    /// Whether `discover.categories` names the category.
    pub is_root: bool,
}

impl ListingRequest {
    pub fn to_key(&self) -> ResourceKey {
        let name = match self.index {
            0 => self.category.clone(),
            index => format!("{}|{index}", self.category),
        };
        ResourceKey::new(ResourceKind::Category, name)
    }
}

/// What the stored listings and lookups lead to.
#[derive(Default)]
pub struct Walk {
    /// The distinct articles: those of `discover.titles`, then by depth.
    pub members: Vec<Member>,
    /// For each category that has one, the first response that is absent, failed or stale.
    pub due_listings: Vec<ListingRequest>,
    /// The titles whose lookup is absent, failed or stale.
    pub due_titles: Vec<String>,
    /// The number of listing responses that are absent, failed or stale.
    pub due_response_count: usize,
    /// The number of listing responses and lookups whose last request failed.
    pub failure_count: usize,
    /// Whether a response or a lookup is absent, or its last request failed.
    pub has_gaps: bool,
    /// Whether it stopped at the limit that follows from `max_films`.
    pub is_truncated: bool,
    /// The time of the least recent request for a response or a lookup that it used.
    pub oldest_time: Option<TimestampMicros>,
    /// The setting and the name of a configured page that the wiki has never had.
    pub unknown_page: Option<(&'static str, String)>,
}

impl Walk {
    /// Walks the categories breadth first. A response requested before `stale_before` is stale.
    pub fn new(
        state: &CrawlState,
        settings: &DiscoverSettings,
        stale_before: TimestampMicros,
    ) -> Self {
        let mut walker = Walker {
            state,
            stale_before,
            max_depth: settings.depth.into(),
            max_article_count: (settings.max_films.saturating_mul(MAX_ARTICLES_PER_FILM))
                .max(MIN_ARTICLE_LIMIT),
            queue: VecDeque::new(),
            seen_categories: HashSet::default(),
            seen_page_ids: HashSet::default(),
            walk: Self::default(),
        };
        for title in &settings.titles {
            walker.visit_title(normalize_title(title));
        }
        for name in settings.categories.iter().map(|name| normalize_category_name(name)) {
            let origin = format!("{CATEGORY_PREFIX}{name}");
            walker.enqueue_category(QueuedCategory { name, origin, depth: 0 });
        }
        while !walker.walk.is_truncated
            && let Some(category) = walker.queue.pop_front()
        {
            walker.visit_category(&category);
        }
        walker.walk
    }
}

struct QueuedCategory {
    name: String,
    origin: String,
    depth: i32,
}

struct Walker<'a> {
    state: &'a CrawlState,
    stale_before: TimestampMicros,
    max_depth: i32,
    max_article_count: usize,
    queue: VecDeque<QueuedCategory>,
    /// Each category is queued once, at its least depth, which breaks cycles.
    seen_categories: HashSet<String>,
    seen_page_ids: HashSet<i64>,
    walk: Walk,
}

impl Walker<'_> {
    fn enqueue_category(&mut self, category: QueuedCategory) {
        if category.depth <= self.max_depth && self.seen_categories.insert(category.name.clone()) {
            self.queue.push_back(category);
        }
    }

    fn visit_title(&mut self, title: String) {
        let key = ResourceKey::new(ResourceKind::Title, &title);
        let stored = self.state.get_stored_response(&key);
        if stored.is_none() && self.state.get_last_outcome(&key) == Some(Outcome::Missing) {
            self.walk.unknown_page = Some(("titles", title.clone()));
        }
        if let Some(stored) = stored {
            self.add_articles(stored, &title, 0);
        }
        if self.check_due(&key, stored.is_some()) {
            self.walk.due_titles.push(title);
        }
    }

    fn visit_category(&mut self, category: &QueuedCategory) {
        let mut request = ListingRequest {
            category: category.name.clone(),
            index: 0,
            continuation: Continuation::new(),
            is_root: category.depth == 0,
        };
        let mut seen_continuations = HashSet::default();
        let mut has_due_response = false;
        loop {
            if self.walk.members.len() >= self.max_article_count {
                self.walk.is_truncated = true;
                return;
            }
            let key = request.to_key();
            // A response that continues an earlier version of the listing is of no use.
            let stored = self
                .state
                .get_stored_response(&key)
                .and_then(|stored| Some((stored, ChainLink::from_result(&stored.result)?)))
                .filter(|(_, link)| link.requested_with == request.continuation);
            if self.check_due(&key, stored.is_some()) {
                self.walk.due_response_count += 1;
                if !std::mem::replace(&mut has_due_response, true) {
                    self.walk.due_listings.push(request.clone());
                }
            }
            let Some((stored, link)) = stored else {
                if request.is_root && self.state.get_last_outcome(&key) == Some(Outcome::Missing) {
                    self.walk.unknown_page = Some(("categories", category.name.clone()));
                }
                return;
            };

            self.add_articles(stored, &category.origin, category.depth);
            self.enqueue_subcategories(stored, category);
            if link.continuation.is_empty() {
                return;
            }
            if !seen_continuations.insert(link.continuation.clone()) {
                tracing::debug!("the listing of category {} continues in a loop", category.name);
                self.walk.has_gaps = true;
                return;
            }
            request.index += 1;
            request.continuation = link.continuation;
        }
    }

    fn enqueue_subcategories(&mut self, stored: &StoredResponse, parent: &QueuedCategory) {
        for name in stored.result.outlinks.iter().filter_map(|link| link.strip_prefix('|')) {
            self.enqueue_category(QueuedCategory {
                name: name.into(),
                origin: parent.origin.clone(),
                depth: parent.depth + 1,
            });
        }
    }

    fn add_articles(&mut self, stored: &StoredResponse, origin: &str, depth: i32) {
        let outlinks = stored.result.outlinks.iter();
        for (page_id, title) in outlinks.filter_map(|link| parse_article_outlink(link)) {
            if self.seen_page_ids.insert(page_id) {
                self.walk.members.push(Member {
                    page_id,
                    article: title.into(),
                    origin: origin.into(),
                    depth,
                    listed_at: stored.fetched_at,
                });
            }
        }
    }

    /// Records the age and any failure of `key`, and returns whether it should be requested.
    fn check_due(&mut self, key: &ResourceKey, is_stored: bool) -> bool {
        let outcome = self.state.get_last_outcome(key);
        let has_failed = !matches!(outcome, None | Some(Outcome::Fetched | Outcome::Unchanged));
        self.walk.failure_count += usize::from(has_failed);
        self.walk.has_gaps |= has_failed || !is_stored;

        let Some(time) = get_last_attempt_time(self.state, key) else { return true };
        self.walk.oldest_time = Some(self.walk.oldest_time.map_or(time, |oldest| oldest.min(time)));
        has_failed || !is_stored || time < self.stale_before
    }
}
