//! The Wikidata and Wikipedia sources.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use guru_schema::tables::{FETCHES, FOUND_IDS, Outcome, PAGES};
use guru_testkit::{MockFilm, MockResponse, MockServer, MockWikimedia, RecordedRequest};
use serde_json::json;

use super::{
    fixtures::{create_film, create_films},
    project::CrawlProject,
};

fn is_wikipedia_request(request: &RecordedRequest) -> bool {
    request.get_param("prop") == "revisions"
}

/// Lists the titles of the articles whose content was requested.
fn list_downloaded_titles(requests: &[RecordedRequest]) -> Vec<&str> {
    let content_requests =
        requests.iter().filter(|request| request.get_param("rvprop").contains("content"));
    content_requests.flat_map(|request| request.get_param("titles").split('|')).collect()
}

#[test]
fn the_first_crawl_extracts_all_records_and_the_second_sends_no_request() {
    let wiki_server = MockWikimedia::start(create_films(120)).unwrap();
    let project = CrawlProject::new(120).with_wikimedia(&wiki_server, "");
    project.run();

    let requests = wiki_server.take_requests();
    assert_eq!(requests.iter().filter(|request| is_wikipedia_request(request)).count(), 3);
    assert!(
        requests
            .iter()
            .all(|request| request.path == "/w/api.php" && request.get_param("maxlag") == "5")
    );
    let expected_user_agent = concat!("guru/", env!("CARGO_PKG_VERSION"), " (ops@example.org) bot");
    assert!(requests.iter().all(|request| request.header("user-agent") == expected_user_agent));
    assert!(requests.iter().all(|request| request.header("accept-encoding") == "gzip"));
    let wikidata_records = project.read_records("wikidata");
    let wikipedia_records = project.read_records("wikipedia");
    assert_eq!(wikidata_records.len(), 120);
    assert_eq!(wikipedia_records.len(), 120);
    assert_eq!(wikidata_records[6].mpaa.as_deref(), Some("PG"));
    assert_eq!(wikidata_records[6].genres, create_film(7).genres);
    assert_eq!(wikidata_records[6].directors, create_film(7).directors);
    assert_eq!(wikipedia_records[6].synopsis, Some(create_film(7).plot));
    assert_eq!(wikipedia_records[6].stars, create_film(7).stars);
    assert_eq!(
        wikipedia_records[6].url,
        Some(format!("{}/wiki/Harbour_&_Tide_7_(1957_film)", wiki_server.base_url()))
    );
    assert!(wikipedia_records[6].fetched_at.is_some());
    assert_eq!(wikipedia_records[6].licence.as_deref(), Some("CC BY-SA 4.0"));
    assert_eq!(
        project.read_table(FOUND_IDS).iter().filter(|id| id.site == "wikipedia").count(),
        120
    );

    assert_eq!(project.run(), [""; 0]);
    assert!(wiki_server.take_requests().is_empty());
}

#[test]
fn a_pipeline_without_sources_writes_empty_crawl_tables() {
    let project = CrawlProject::new(3);
    assert!(project.run().contains(&"extract".to_owned()));
    assert!(project.read_table(PAGES).is_empty());
    assert!(project.read_table(FETCHES).is_empty());
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn a_refresh_downloads_only_the_articles_that_changed() {
    let wiki_server = MockWikimedia::start(create_films(200)).unwrap();
    let project = CrawlProject::new(200).with_wikimedia(&wiki_server, "max_age_days = 0");
    project.run();
    assert_eq!(project.run(), ["crawl"], "downstream stages must not depend on fetch times");
    wiki_server.take_requests();

    wiki_server
        .edit_plot("tt0000007", "A lighthouse keeper adopts a seal, and teaches it to count.");
    wiki_server
        .edit_plot("tt0000150", "Two rival bakers are snowed in with a single sack of flour.");
    project.run();
    assert_eq!(
        list_downloaded_titles(&wiki_server.take_requests()),
        ["Harbour & Tide 7 (1957 film)", "Harbour & Tide 150 (1950 film)"]
    );
    let wikipedia_records = project.read_records("wikipedia");
    assert!(wikipedia_records[6].synopsis.as_ref().unwrap().contains("seal"));
    assert_eq!(wikipedia_records[7].synopsis, Some(create_film(8).plot));
}

#[test]
fn films_without_imdb_ids_are_searched_by_title_and_year() {
    let create_titled_film =
        |number, title: &str, year| MockFilm { title: title.into(), year, ..create_film(number) };
    let wiki_films = vec![
        create_titled_film(1, "Low Water", 1931),
        create_titled_film(2, "Low Water", 1984),
        create_titled_film(3, "The Pier", 1961),
        create_titled_film(4, "Moorings", 1999),
    ];
    let wiki_server = MockWikimedia::start(wiki_films).unwrap();
    let project = CrawlProject::from_films(&[
        create_titled_film(0, "Low Water", 1984),
        create_titled_film(0, "Pier, The", 1960),
        create_titled_film(0, "Moorings", 1970),
    ]);
    fs::remove_file(project.resolve_path("ml/links.csv")).unwrap();
    let project = project.with_wikimedia(&wiki_server, "");
    project.run();
    let plots: Vec<_> = project
        .read_records("wikipedia")
        .into_iter()
        .map(|record| record.synopsis.unwrap())
        .collect();
    assert_eq!(
        plots,
        [create_film(2).plot, create_film(3).plot],
        "`Moorings` (1999) must not match `Moorings` (1970)"
    );
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn user_supplied_article_titles_take_precedence_and_are_validated() {
    let wiki_server = MockWikimedia::start(create_films(4)).unwrap();
    let project = CrawlProject::new(3).with_wikimedia(&wiki_server, "");
    for (item_id, title) in [(1, "Harbour & Tide 1"), (2, "Harbour & Tide 4"), (3, "No|Such")] {
        let id_record = json!({"item_id": item_id, "source": "ids", "ids": {"wikipedia": title}});
        project.append("records.jsonl", &format!("{id_record}\n"));
    }
    project.run();
    assert_eq!(
        list_downloaded_titles(&wiki_server.take_requests()),
        ["Harbour & Tide 1", "Harbour & Tide 4"]
    );
    assert_eq!(
        project.read_records("wikipedia").len(),
        1,
        "item 1 must follow its redirect, and item 2 must reject another film's article"
    );
    assert_eq!(project.read_outcomes(2).last(), Some(&Outcome::Rejected));
}

#[test]
fn a_film_listed_twice_is_fetched_once() {
    let wiki_server = MockWikimedia::start(create_films(2)).unwrap();
    let project = CrawlProject::from_films(&[create_film(1), create_film(2), create_film(1)])
        .with_wikimedia(&wiki_server, "");
    project.run();
    assert_eq!(list_downloaded_titles(&wiki_server.take_requests()).len(), 2);
    assert_eq!(project.read_records("wikipedia").len(), 3);
}

#[test]
fn continuations_are_followed_and_maxlag_errors_are_retried() {
    let is_lagging = AtomicBool::new(true);
    let wiki_server = MockWikimedia::start_with_interceptor(create_films(20), move |request| {
        let maxlag_response =
            MockResponse::json(&json!({"error": {"code": "maxlag", "info": "Waiting"}}));
        (is_wikipedia_request(request) && is_lagging.swap(false, SeqCst))
            .then(|| maxlag_response.header("retry-after", "1"))
    })
    .unwrap();
    wiki_server.set_max_articles_per_response(8);
    let project = CrawlProject::new(20).with_wikimedia(&wiki_server, "");
    project.run();
    let requests: Vec<_> =
        wiki_server.take_requests().into_iter().filter(is_wikipedia_request).collect();
    assert_eq!(
        requests.iter().map(|request| request.get_param("rvcontinue")).collect::<Vec<_>>(),
        ["", "", "8", "16"]
    );
    assert!(requests[1].received_at - requests[0].received_at >= Duration::from_secs(1));
    assert_eq!(project.read_records("wikipedia").len(), 20);
}

#[test]
fn one_failing_title_does_not_fail_the_rest_of_its_batch() {
    let fail_film_50 = |request: &RecordedRequest| {
        request.get_param("titles").contains("Tide 50 (").then(|| MockResponse::status(500))
    };
    let wiki_server =
        MockWikimedia::start_with_interceptor(create_films(50), fail_film_50).unwrap();
    let project = CrawlProject::new(50).with_wikimedia(&wiki_server, "");
    project.run();
    assert_eq!(project.read_records("wikipedia").len(), 49);
    assert_eq!(project.read_outcomes(50).last(), Some(&Outcome::Failed));
}

#[test]
fn wikidata_falls_back_to_search_when_sparql_is_throttled() {
    for (is_throttled, expected_search_count, expected_throttled_count) in
        [(false, 0, 0), (true, 1, 1)]
    {
        let wiki_server = MockWikimedia::start(create_films(40)).unwrap();
        let throttled_server =
            MockServer::start(|_| MockResponse::status(429).header("retry-after", "1000")).unwrap();
        let sparql_server = if is_throttled { &throttled_server } else { &*wiki_server };
        let setting = format!("sparql_url = '{}/sparql'", sparql_server.base_url());
        let project = CrawlProject::new(40).with_source("wikidata", &wiki_server, &setting);
        project.run();
        let search_count = wiki_server
            .take_requests()
            .iter()
            .filter(|request| request.get_param("list") == "search")
            .count();
        assert_eq!(search_count, expected_search_count);
        assert_eq!(throttled_server.take_requests().len(), expected_throttled_count);
        assert_eq!(project.read_records("wikidata").len(), 40);
    }
}

#[test]
fn wikipedia_is_crawled_while_wikidata_returns_500() {
    let failing_server = MockServer::start(|_| MockResponse::status(500)).unwrap();
    let wiki_server = MockWikimedia::start(create_films(30)).unwrap();
    let project = CrawlProject::new(30).with_source("wikidata", &failing_server, "").with_source(
        "wikipedia",
        &wiki_server,
        "",
    );
    project.run();
    assert!(
        failing_server.take_requests().len() < 20,
        "the circuit breaker must open within 20 requests"
    );
    assert_eq!(project.read_records("wikipedia").len(), 30);
}

#[test]
fn a_429_from_one_wiki_pauses_both_and_a_maxlag_error_pauses_one() {
    let maxlag_response =
        MockResponse::json(&json!({"error": {"code": "maxlag", "info": "Waiting"}}));
    for (error_response, expected_article_count) in
        [(MockResponse::status(429), 0), (maxlag_response, 3)]
    {
        let wikidata_server =
            MockServer::start(move |_| error_response.clone().header("retry-after", "1000"))
                .unwrap();
        let wiki_server = MockWikimedia::start(create_films(3)).unwrap();
        let project = CrawlProject::new(3)
            .with_source("wikidata", &wikidata_server, "")
            .with_source("wikipedia", &wiki_server, "");
        project.run();
        fs::remove_dir_all(project.resolve_path("lake/cache")).unwrap();
        project.run();
        assert_eq!(wikidata_server.take_requests().len(), 1);
        assert_eq!(
            list_downloaded_titles(&wiki_server.take_requests()).len(),
            expected_article_count
        );
    }
}

#[test]
fn a_host_that_returns_html_instead_of_json_is_abandoned_after_12_requests() {
    let captive_portal =
        MockServer::start(|_| MockResponse::ok("<html>Welcome to the hotel's network</html>"))
            .unwrap();
    CrawlProject::new(200).with_source("wikipedia", &captive_portal, "").run();
    assert_eq!(captive_portal.take_requests().len(), 12);
}

#[test]
fn wikimedia_hosts_share_one_rate_limit_and_a_concurrency_of_one() {
    static IN_FLIGHT_COUNT: AtomicUsize = AtomicUsize::new(0);
    let reject_concurrent_request = |_: &RecordedRequest| {
        let concurrent_count = IN_FLIGHT_COUNT.fetch_add(1, SeqCst);
        thread::sleep(Duration::from_millis(5));
        IN_FLIGHT_COUNT.fetch_sub(1, SeqCst);
        (concurrent_count > 0).then(|| MockResponse::status(418))
    };
    let wikidata_server =
        MockWikimedia::start_with_interceptor(create_films(100), reject_concurrent_request)
            .unwrap();
    let wikipedia_server =
        MockWikimedia::start_with_interceptor(create_films(100), reject_concurrent_request)
            .unwrap();
    let project = CrawlProject::new(100).with_source("wikidata", &wikidata_server, "").with_source(
        "wikipedia",
        &wikipedia_server,
        "requests_per_second = 10",
    );
    project.run();
    let mut arrival_times: Vec<_> =
        [wikidata_server.take_requests(), wikipedia_server.take_requests()]
            .concat()
            .iter()
            .map(|request| request.received_at)
            .collect();
    arrival_times.sort();
    assert!(
        arrival_times[arrival_times.len() - 1] - arrival_times[0]
            >= Duration::from_millis(100) * (arrival_times.len() as u32 - 2)
    );
    assert!(project.read_fetches().iter().all(|fetch| fetch.status == Some(200)));
}

#[test]
fn max_requests_prioritises_the_most_rated_films() {
    let wiki_server = MockWikimedia::start(create_films(120)).unwrap();
    let project = CrawlProject::new(120)
        .with_wikimedia(&wiki_server, "")
        .with_crawler_settings("max_requests = 6");
    project.run();
    assert_eq!(wiki_server.take_requests().len(), 6);
    let wikipedia_records = project.read_records("wikipedia");
    assert_eq!(wikipedia_records.len(), 50);
    assert_eq!(wikipedia_records[49].item_id.0, 120);

    let project = project.with_crawler_settings("");
    project.run();
    assert_eq!(list_downloaded_titles(&wiki_server.take_requests()).len(), 70);
}
