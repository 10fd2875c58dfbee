//! A mock of the Wikidata and Wikipedia API operations that the crawler uses, on one server.

mod database;
mod film;
mod wikidata;
mod wikipedia;

use std::{
    io,
    ops::Deref,
    sync::{Arc, RwLock, RwLockWriteGuard},
};

use serde_json::{Value, json};

use self::database::Database;
pub use self::film::MockFilm;
use crate::{MockResponse, MockServer, RecordedRequest};

/// The Action API's limit on the number of ids, titles or search results in one request.
const MAX_BATCH_SIZE: usize = 50;

/// A running mock of both Wikidata and Wikipedia. It derefs to its [`MockServer`].
pub struct MockWikimedia {
    server: MockServer,
    database: Arc<RwLock<Database>>,
}

impl MockWikimedia {
    /// Starts a server on an ephemeral port. The article of each of `films` is `Title (year film)`,
    /// and `Title` redirects to it.
    pub fn start(films: Vec<MockFilm>) -> io::Result<Self> {
        Self::start_with_interceptor(films, |_| None)
    }

    /// Like [`Self::start`], but each request is first passed to `interceptor`. If that returns a
    /// response, it replaces the API's.
    pub fn start_with_interceptor(
        films: Vec<MockFilm>,
        interceptor: impl Fn(&RecordedRequest) -> Option<MockResponse> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let database = Arc::new(RwLock::new(Database::new(films)));
        let server_database = database.clone();
        let server = MockServer::start(move |request| {
            if let Some(response) = interceptor(request) {
                return response;
            }
            let database = server_database.read().expect("the lock should not be poisoned");
            route_request(&database, request)
        })?;
        Ok(Self { server, database })
    }

    /// Creates a new revision, with `plot`, of the article of the film with `imdb_id`.
    pub fn edit_plot(&self, imdb_id: &str, plot: &str) {
        self.lock_database().edit_plot(imdb_id, plot);
    }

    /// Creates the page `title`, or a new revision of it.
    pub fn edit_page(&self, title: &str, wikitext: &str) {
        self.lock_database().wiki.edit_page(title, wikitext.into());
    }

    /// Renames a page, which keeps its id, and leaves a redirect.
    pub fn move_page(&self, old_title: &str, new_title: &str) {
        self.lock_database().wiki.move_page(old_title, new_title);
    }

    /// Deletes the page `title`.
    pub fn delete_page(&self, title: &str) {
        self.lock_database().wiki.delete_page(title);
    }

    /// Makes the Action API refuse the requests whose `maxlag` is less than `lag_seconds`.
    pub fn set_lag(&self, lag_seconds: u32) {
        self.lock_database().lag_seconds = lag_seconds;
    }

    /// Limits each response to the content of `article_count` articles. The rest require a
    /// continuation, as they do when a real response reaches 12 MB.
    pub fn set_max_articles_per_response(&self, article_count: usize) {
        self.lock_database().wiki.max_articles_per_response = article_count;
    }

    /// Limits each response to `member_count` members of a category, instead of 500.
    pub fn set_max_members_per_response(&self, member_count: usize) {
        self.lock_database().wiki.max_members_per_response = member_count;
    }

    fn lock_database(&self) -> RwLockWriteGuard<'_, Database> {
        self.database.write().expect("the lock should not be poisoned")
    }
}

impl Deref for MockWikimedia {
    type Target = MockServer;

    fn deref(&self) -> &MockServer {
        &self.server
    }
}

fn route_request(database: &Database, request: &RecordedRequest) -> MockResponse {
    match request.path.as_str() {
        "/sparql" => {
            MockResponse::json(&wikidata::query_sparql(database, request.get_param("query")))
        }
        "/w/api.php" if is_lag_exceeded(database, request) => {
            MockResponse::json(&build_api_error("maxlag")).header("retry-after", "5")
        }
        "/w/api.php" => MockResponse::json(&handle_action(database, request)),
        _ => MockResponse::status(404),
    }
}

fn is_lag_exceeded(database: &Database, request: &RecordedRequest) -> bool {
    request.get_param("maxlag").parse().is_ok_and(|max_lag: u32| database.lag_seconds > max_lag)
}

fn handle_action(database: &Database, request: &RecordedRequest) -> Value {
    let batch_param = if request.get_param("ids").is_empty() { "titles" } else { "ids" };
    let batch: Vec<&str> = request.get_param(batch_param).split('|').collect();
    if batch.len() > MAX_BATCH_SIZE {
        return build_api_error("toomanyvalues");
    }

    match (request.get_param("action"), request.get_param("list")) {
        ("query", "search") => wikidata::search_items(database, request),
        ("query", "categorymembers") => database.wiki.list_category_members(request),
        ("query", _) => database.wiki.query_pages(request),
        ("wbgetentities", _) => {
            wikidata::get_entities(database, &batch, request.get_param("props"))
        }
        _ => build_api_error("badvalue"),
    }
}

fn build_api_error(code: &str) -> Value {
    json!({"error": {"code": code, "info": "The mock server rejected this request."}})
}
