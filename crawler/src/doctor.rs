//! `guru doctor`: a test crawl of three sample films, which checks each source before a full crawl.

use std::sync::Arc;

use guru_lake::{Lake, Location};
use guru_schema::{
    Coverage, ItemId, ProgressTask,
    tables::{FETCHES, Fetch, Outcome},
};
use serde::Serialize;

use crate::{
    Error, Result,
    archive::{ArchiveIndex, ArchiveWriter},
    crawler::Crawler,
    extract::ExtractResult,
    record::FetchRecord,
    runtime::block_on,
    settings::Settings,
    source_api::EnabledSource,
    target::CrawlTarget,
};

/// The maximum wait for a lagging wiki, which is then reported as temporarily unavailable.
const MAX_LAG_SECONDS: f64 = 12.0;

/// The sites of [`SampleFilm::ids`]. The ids on other sites are resolved as in a normal crawl.
const SAMPLE_ID_SITES: [&str; 4] = ["imdb", "tmdb", "wikipedia", "rottentomatoes"];

struct SampleFilm {
    title: &'static str,
    year: i32,
    ids: [&'static str; 4],
}

const SAMPLE_FILMS: [SampleFilm; 3] = [
    SampleFilm {
        title: "The Matrix",
        year: 1999,
        ids: ["tt0133093", "603", "The Matrix", "m/matrix"],
    },
    SampleFilm {
        title: "Inception",
        year: 2010,
        ids: ["tt1375666", "27205", "Inception", "m/inception"],
    },
    SampleFilm {
        title: "Blade Runner",
        year: 1982,
        ids: ["tt0083658", "78", "Blade Runner", "m/blade_runner"],
    },
];

/// The result of the test crawl for one source.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// The field coverage of its records.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The number of sample films.
    #[serde(rename = "tried")]
    pub film_count: usize,
    /// Whether it produced records, including synopses if it is expected to provide them.
    #[serde(rename = "works")]
    pub is_working: bool,
    /// Whether it does not work because it is lagging or throttling requests.
    #[serde(rename = "temporary")]
    pub is_temporary: bool,
    /// The distinct error messages.
    pub problems: Vec<String>,
}

impl Diagnosis {
    /// The diagnosis of a download called `name`, from the result of probing it.
    pub fn from_download(name: &str, result: Result<()>) -> Self {
        Self {
            coverage: Coverage::from_records(name, []),
            film_count: 0,
            is_working: result.is_ok(),
            is_temporary: result.as_ref().is_err_and(Error::is_retryable),
            problems: result.err().iter().map(Error::to_string).collect(),
        }
    }
}

impl Crawler {
    /// Crawls the sample films into a temporary lake, from each source that has `fetch` enabled.
    /// The host backoffs in `lake` apply.
    pub fn diagnose(
        &self,
        lake: Option<&Lake>,
        progress: &dyn ProgressTask,
    ) -> Result<Vec<Diagnosis>> {
        let temp_directory = tempfile::tempdir().map_err(Error::with_path(std::env::temp_dir()))?;
        let temp_lake = Lake::create(Location::Local(temp_directory.path().into()))?;
        self.copy_backoffs(lake, &temp_lake)?;

        let test_crawler = self.build_test_crawler();
        let targets = build_sample_targets();
        let crawl_result = test_crawler.crawl(&temp_lake, &targets, &Arc::default(), progress)?;
        let extract_result =
            test_crawler.extract(&temp_lake, targets, &crawl_result.pages, &Arc::default(), &())?;
        let fetches = temp_lake.read_log(FETCHES)?;

        let mut diagnoses = Vec::new();
        for source in self.sources.iter().filter(|source| source.config.is_fetch_enabled) {
            let mut problems = Vec::new();
            problems.extend(find_api_key_error(source).map(|error| error.to_string()));
            problems.extend(crawl_result.abort_reasons.get(source.name()).cloned());
            if problems.is_empty() {
                problems = list_page_problems(source.name(), &fetches, &extract_result);
            }
            let mut diagnosis = build_diagnosis(source, &extract_result, problems);
            diagnosis.is_temporary = !diagnosis.is_working && is_throttled(source, &fetches);
            diagnoses.push(diagnosis);
        }
        Ok(diagnoses)
    }

    /// Returns a crawler without a budget or local files, for the sources that can be fetched.
    fn build_test_crawler(&self) -> Self {
        let mut sources = self.sources.clone();
        sources.retain(|source| {
            source.config.is_fetch_enabled && find_api_key_error(source).is_none()
        });
        for source in &mut sources {
            source.config.import_paths.clear();
        }
        Self {
            settings: Settings {
                offline: false,
                max_requests: None,
                max_minutes: None,
                max_lag_seconds: Some(self.settings.max_lag().as_secs_f64().min(MAX_LAG_SECONDS)),
                ..self.settings.clone()
            },
            sources,
            storage_limits: self.storage_limits.clone(),
            settings_key: String::new(),
        }
    }

    fn copy_backoffs(&self, lake: Option<&Lake>, temp_lake: &Lake) -> Result<()> {
        let frontier = self.load_frontier(lake)?;
        let indexes = self
            .sources
            .iter()
            .map(|source| ArchiveIndex::load(temp_lake, source.name(), &[]))
            .collect::<Result<_>>()?;
        let writer = ArchiveWriter::open(temp_lake.clone(), indexes);
        for source in &self.sources {
            if let Some(backoff) = frontier.find_backoff(&source.config) {
                let outcome =
                    if backoff.is_block() { Outcome::Blocked } else { Outcome::Throttled };
                let mut record = FetchRecord::new(&backoff.origin, outcome);
                record.backoff = Some(backoff.clone());
                block_on(writer.append_entry(source.name(), record, None))?;
            }
        }
        writer.close()
    }
}

fn build_sample_targets() -> Vec<CrawlTarget> {
    let mut targets = Vec::new();
    for (item_id, film) in (1..).zip(SAMPLE_FILMS) {
        let ids = SAMPLE_ID_SITES.into_iter().zip(film.ids);
        targets.push(CrawlTarget {
            items: vec![ItemId(item_id)],
            titles: vec![film.title.into()],
            years: vec![film.year],
            ids: ids.map(|(site, id)| (site.into(), id.into())).collect(),
            ..CrawlTarget::default()
        });
    }
    targets
}

/// Whether the last attempt of `source`, or the backoff copied for it, was a request to wait.
fn is_throttled(source: &EnabledSource, fetches: &[Fetch]) -> bool {
    let source_fetches = fetches.iter().filter(|fetch| fetch.source == source.name());
    source_fetches
        .max_by_key(|fetch| fetch.fetched_at)
        .is_some_and(|fetch| fetch.outcome == Outcome::Throttled)
}

fn find_api_key_error(source: &EnabledSource) -> Option<Error> {
    source.config.clone().load_api_key().err()
}

/// Describes each failed request and each parse failure of one source.
fn list_page_problems(
    name: &str,
    fetches: &[Fetch],
    extract_result: &ExtractResult,
) -> Vec<String> {
    let mut problems = Vec::new();
    for fetch in fetches.iter().filter(|fetch| fetch.source == name && fetch.subject.is_some()) {
        problems.push(match (fetch.outcome, &fetch.detail) {
            (Outcome::Fetched | Outcome::Unchanged, _) => continue,
            (Outcome::Disallowed, _) => "its robots.txt forbids these pages".into(),
            (outcome, Some(detail)) => format!("{outcome}: {detail}"),
            (outcome, None) => outcome.to_string(),
        });
    }
    for (source_name, reason) in extract_result.parse_failures.keys() {
        if source_name == name {
            problems.push(reason.clone());
        }
    }
    problems
}

fn build_diagnosis(
    source: &EnabledSource,
    extract_result: &ExtractResult,
    mut problems: Vec<String>,
) -> Diagnosis {
    let name = source.name();
    let records = extract_result.records.iter().filter(|record| record.source == name);
    let coverage = Coverage::from_records(name, records);
    let has_records = coverage.films > 0;
    let lacks_synopses =
        source.implementation.defaults().provides_synopses && coverage.fields["synopsis"] == 0;
    if !has_records && problems.is_empty() {
        problems.push(
            "no id on this site is known for these films; enable wikidata and wikipedia".into(),
        );
    }
    if has_records && lacks_synopses {
        problems.push(format!(
            "no synopsis found in its pages; set `synopsis` under [sources.{name}.selectors]"
        ));
    }
    problems.sort();
    problems.dedup();
    Diagnosis {
        coverage,
        film_count: SAMPLE_FILMS.len(),
        is_working: has_records && !lacks_synopses,
        is_temporary: false,
        problems,
    }
}
