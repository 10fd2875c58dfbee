//! A project builder for crawl tests, with readers for the crawl's outputs.

use std::{
    fmt::Write,
    fs::File,
    io::Read,
    ops::Deref,
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use guru_schema::tables::{FETCHES, Fetch, Outcome, RECORDS, Record};
use guru_testkit::{MockFilm, MockServer};
use serde_json::json;

use super::fixtures::create_films;
use crate::support::Project;

/// A project with a catalogue and a local record of each film, so that a run passes the coverage
/// audit whatever the crawl returns. Each `with_*` method rewrites `pipelines.toml`.
pub struct CrawlProject {
    project: Project,
    /// Extra TOML lines for `[crawler]`.
    crawler_settings: String,
    sources: Vec<SourceTable>,
}

/// One `[sources.NAME]` table of `pipelines.toml`.
struct SourceTable {
    name: String,
    settings: String,
}

impl CrawlProject {
    /// Creates a project whose catalogue is [`create_films`]`(film_count)`.
    pub fn new(film_count: usize) -> Self {
        Self::from_films(&create_films(film_count))
    }

    /// Creates a project whose catalogue is `films`. The last film has the most ratings, so it is
    /// crawled first.
    pub fn from_films(films: &[MockFilm]) -> Self {
        let mut movies = "movieId,title,genres\n".to_owned();
        let mut links = "movieId,imdbId,tmdbId\n".to_owned();
        let mut ratings = "userId,movieId,rating,timestamp\n".to_owned();
        let mut records = String::new();
        for (id, MockFilm { title, year, imdb_id, .. }) in (1..).zip(films) {
            writeln!(movies, "{id},\"{title} ({year})\",Drama").unwrap();
            writeln!(links, "{id},{},", imdb_id.trim_start_matches("tt")).unwrap();
            writeln!(ratings, "1,{id},{},0", 1 + id % 5).unwrap();
            // The crawled plots differ only in a number, so the text graph depends on these themes.
            let theme = ["wolves in a winter forest", "camels in a summer desert"][id % 2];
            let synopsis = format!("Word{id} tells of thing{id}, and of {theme} as well.");
            let record = json!({"item_id": id, "source": "own", "synopsis": synopsis});
            writeln!(records, "{record}").unwrap();
        }
        writeln!(ratings, "2,{},4,0", films.len()).unwrap();

        let project = Project::new();
        project
            .write("ml/movies.csv", movies)
            .write("ml/links.csv", links)
            .write("ml/ratings.csv", ratings)
            .write("records.jsonl", records);
        let crawl_project = Self { project, crawler_settings: String::new(), sources: Vec::new() };
        crawl_project.write_settings();
        crawl_project
    }

    /// Replaces the extra TOML lines of `[crawler]` with `settings`.
    pub fn with_crawler_settings(mut self, settings: &str) -> Self {
        self.crawler_settings = settings.into();
        self.write_settings();
        self
    }

    /// Adds or replaces the source `name`, served by `server`. It has no rate limit unless
    /// `settings` sets `requests_per_second`.
    pub fn with_source(mut self, name: &str, server: &MockServer, settings: &str) -> Self {
        let rate_limit =
            if settings.contains("requests_per_second") { "" } else { "requests_per_second = inf" };
        let settings = format!("base_url = '{}'\n{rate_limit}\n{settings}", server.base_url());
        self.sources.retain(|source| source.name != name);
        self.sources.push(SourceTable { name: name.into(), settings });
        self.write_settings();
        self
    }

    /// Adds or replaces a user-defined source whose pages are at `/film/{imdb_id}`.
    pub fn with_site(self, name: &str, server: &MockServer, settings: &str) -> Self {
        self.with_source(name, server, &format!("path = '/film/{{imdb_id}}'\n{settings}"))
    }

    /// Adds `wikidata` and `wikipedia`, both served by `server`.
    pub fn with_wikimedia(self, server: &MockServer, wikipedia_settings: &str) -> Self {
        self.with_source("wikidata", server, "").with_source(
            "wikipedia",
            server,
            wikipedia_settings,
        )
    }

    pub fn list_source_names(&self) -> Vec<String> {
        self.sources.iter().map(|source| source.name.clone()).collect()
    }

    fn write_settings(&self) {
        let mut source_tables = String::new();
        for SourceTable { name, settings } in &self.sources {
            writeln!(source_tables, "[sources.{name}]\n{settings}").unwrap();
        }
        let settings = format!(
            "[crawler]\ncontact = 'ops@example.org'\nbackoff_seconds = 0.02\n{}\n{source_tables}\n\
             [pipelines.test]\nmovielens = 'ml'\nrecords = ['records.jsonl']\nsources = {:?}\n",
            self.crawler_settings,
            self.list_source_names()
        );
        self.project.write("pipelines.toml", settings);
    }

    /// Reads the records of `source` from the latest snapshot.
    pub fn read_records(&self, source: &str) -> Vec<Record> {
        self.read_table(RECORDS).into_iter().filter(|record| record.source == source).collect()
    }

    pub fn read_fetches(&self) -> Vec<Fetch> {
        self.open_lake().read_log(FETCHES).unwrap()
    }

    /// Reads the outcome of each fetch attempt for `item_id`, in order.
    pub fn read_outcomes(&self, item_id: i32) -> Vec<Outcome> {
        self.read_fetches()
            .into_iter()
            .filter(|fetch| fetch.item_id.is_some_and(|id| id.0 == item_id))
            .map(|fetch| fetch.outcome)
            .collect()
    }

    /// Returns whether the `detail` of any logged fetch contains `substring`.
    pub fn has_fetch_detail(&self, substring: &str) -> bool {
        self.read_fetches()
            .iter()
            .any(|fetch| fetch.detail.as_ref().is_some_and(|detail| detail.contains(substring)))
    }

    pub fn list_segment_paths(&self) -> Vec<PathBuf> {
        let segments = self.open_lake().list_segments().unwrap();
        segments.iter().map(|segment| self.resolve_path("lake").join(segment.path())).collect()
    }

    /// Decompresses and concatenates all the archive's segments.
    pub fn read_archive_text(&self) -> String {
        self.list_segment_paths().iter().map(|path| read_gzip_file(path)).collect()
    }
}

impl Deref for CrawlProject {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

fn read_gzip_file(path: &Path) -> String {
    let mut bytes = Vec::new();
    MultiGzDecoder::new(File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy_owned(bytes)
}
