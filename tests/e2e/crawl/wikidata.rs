//! Finding a film's Wikidata item, and recovering from the errors of its APIs.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use guru_testkit::{MockFilm, MockResponse, MockWikimedia, RecordedRequest};
use serde_json::json;

use super::{
    fixtures::{create_film, create_films},
    project::CrawlProject,
};

fn is_search(request: &RecordedRequest) -> bool {
    request.get_param("list") == "search"
}

fn build_api_error(code: &str) -> MockResponse {
    MockResponse::json(&json!({"error": {"code": code, "info": "Try again."}}))
}

#[test]
fn an_imdb_id_without_an_item_falls_back_to_title_and_year() {
    let with_id =
        |number, imdb_id: &str| MockFilm { imdb_id: imdb_id.into(), ..create_film(number) };
    let mut wiki_films = create_films(4);
    wiki_films[0].mpaa = Some("M/PG".into());
    let wiki_server = MockWikimedia::start(wiki_films).unwrap();
    let project = CrawlProject::from_films(&[
        with_id(1, "tt0900001"),
        MockFilm { year: 2001, ..with_id(2, "tt0900002") },
        // The item with this title and year belongs to the next film, by its id.
        with_id(3, "tt0900003"),
        create_film(3),
    ])
    .with_wikimedia(&wiki_server, "");
    project.run();
    for source in ["wikidata", "wikipedia"] {
        let records = project.read_records(source);
        assert_eq!(
            Vec::from_iter(records.iter().map(|record| record.item_id.0)),
            [1, 4],
            "{source}"
        );
    }
    assert_eq!(project.read_records("wikipedia")[0].synopsis, Some(create_film(1).plot));
    assert_eq!(project.read_records("wikidata")[0].mpaa.as_deref(), Some("M/PG"));
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn an_item_on_which_the_imdb_id_is_deprecated_needs_no_lookup_by_title() {
    let wiki_server = MockWikimedia::start_with_interceptor(create_films(1), |request| {
        let results = json!({"query": {"search": [{"title": "Q1000000000"}]}});
        request.get_param("srsearch").contains("tt0900001").then(|| MockResponse::json(&results))
    })
    .unwrap();
    let film = MockFilm { imdb_id: "tt0900001".into(), ..create_film(1) };
    let project = CrawlProject::from_films(&[film]).with_wikimedia(&wiki_server, "");
    project.run();
    assert_eq!(project.read_records("wikipedia")[0].synopsis, Some(create_film(1).plot));
    assert!(
        wiki_server.take_requests().iter().all(|request| request.get_param("sites").is_empty())
    );
}

#[test]
fn one_search_covers_200_ids_and_a_backend_error_is_retried() {
    let has_failed = AtomicBool::new(false);
    let wiki_server = MockWikimedia::start_with_interceptor(create_films(350), move |request| {
        (is_search(request) && !has_failed.swap(true, SeqCst))
            .then(|| build_api_error("cirrussearch-backend-error"))
    })
    .unwrap();
    let project = CrawlProject::new(350).with_source("wikidata", &wiki_server, "");
    project.assert_success(&["run", "--to", "crawl"]);
    let requests = wiki_server.take_requests();
    let searches = requests.iter().filter(|request| is_search(request));
    let id_counts = searches.map(|request| request.get_param("srsearch").matches("tt").count());
    assert_eq!(Vec::from_iter(id_counts), [50, 50, 100, 200]);
    let report = project.run_json(&["run", "--to", "extract"]);
    let mut stages = report["stages"].as_array().unwrap().iter();
    assert_eq!(stages.find(|stage| stage["name"] == "extract").unwrap()["rows"]["records"], 350);
    assert!(wiki_server.take_requests().is_empty());
}

#[test]
fn a_failed_sparql_query_is_split_and_later_ones_are_sent() {
    let has_failed = AtomicBool::new(false);
    let wiki_server = MockWikimedia::start_with_interceptor(create_films(5100), move |request| {
        // A timeout truncates the response.
        (request.path == "/sparql" && !has_failed.swap(true, SeqCst))
            .then(|| MockResponse::ok("{\"head\": java.util.concurrent.TimeoutException"))
    })
    .unwrap();
    let setting = format!("sparql_url = '{}/sparql'", wiki_server.base_url());
    let project = CrawlProject::new(5100)
        .with_source("wikidata", &wiki_server, &setting)
        .with_crawler_settings("max_requests = 4");
    project.assert_success(&["run", "--to", "crawl"]);
    let requests = wiki_server.take_requests();
    let id_counts =
        requests.iter().map(|request| request.get_param("query").matches("\"tt").count());
    assert_eq!(Vec::from_iter(id_counts), [5000, 100, 2500, 2500]);
}

#[test]
fn an_oversized_batch_is_split() {
    let wiki_server = MockWikimedia::start_with_interceptor(create_films(50), |request| {
        if request.get_param("srsearch").len() > 300 {
            return Some(build_api_error("cirrussearch-query-too-long"));
        }
        (request.get_param("titles").split('|').count() > 20).then(|| MockResponse::status(414))
    })
    .unwrap();
    // The entities of 50 films take 40 kB.
    let project = CrawlProject::new(50)
        .with_wikimedia(&wiki_server, "")
        .with_crawler_settings("max_body_mb = 0.015");
    assert_eq!(project.run_json(&["run"])["incomplete_sources"], json!([]));
    assert!(project.has_fetch_detail("max_body_mb"));
    assert_eq!(project.read_records("wikidata").len(), 50);
    assert_eq!(project.read_records("wikipedia").len(), 50);
}
