//! Wikimedia's lag, and its rate limit across processes.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use guru_testkit::{MockResponse, MockServer, MockWikimedia, RecordedRequest};
use serde_json::json;

use super::{fixtures::create_films, project::CrawlProject};
use crate::support::{assert_child_exit_code, assert_exit_code, spawn_piped};

fn build_maxlag_response() -> MockResponse {
    let error = json!({"code": "maxlag", "info": "Waiting for wdqs1015: 9 seconds lagged."});
    MockResponse::json(&json!({"error": error})).header("retry-after", "0.2")
}

#[test]
fn lag_is_awaited_beyond_the_retry_count_while_wikipedia_is_crawled() {
    let refusal_count = AtomicUsize::new(0);
    let has_served_article = AtomicBool::new(false);
    let wiki_server = MockWikimedia::start_with_interceptor(create_films(60), move |request| {
        if request.get_param("prop") == "revisions" {
            has_served_article.fetch_or(request.get_param("titles").contains("Tide 59 "), SeqCst);
            return None;
        }
        // The lag ends only after the last batch of articles has been requested.
        (refusal_count.fetch_add(1, SeqCst) < 6 || !has_served_article.load(SeqCst))
            .then(build_maxlag_response)
    })
    .unwrap();
    let project = CrawlProject::new(60)
        .with_wikimedia(&wiki_server, "")
        .with_crawler_settings("max_lag_seconds = 30");
    assert_eq!(project.run_json(&["run"])["incomplete_sources"], json!([]));
    assert_eq!(project.read_records("wikidata").len(), 60);
    assert_eq!(project.read_records("wikipedia").len(), 60);
    assert!(wiki_server.take_requests().iter().all(|request| request.get_param("maxlag") == "5"));
}

#[test]
fn lasting_lag_is_reported_as_temporary() {
    let lagging_server = MockServer::start(|_| build_maxlag_response()).unwrap();
    let wiki_server = MockWikimedia::start(create_films(3)).unwrap();
    let project = CrawlProject::new(3)
        .with_source("wikidata", &lagging_server, "")
        .with_source("wikipedia", &wiki_server, "")
        .with_crawler_settings("max_lag_seconds = 1");
    let report = project.run_json(&["run"]);
    let incomplete_source = &report["incomplete_sources"][0];
    assert_eq!(incomplete_source["source"], "wikidata");
    assert!(incomplete_source["reason"].as_str().unwrap().contains("temporary"));
    assert_eq!(project.read_records("wikipedia").len(), 3);

    let project = CrawlProject::new(3)
        .with_source("wikidata", &lagging_server, "")
        .with_crawler_settings("max_lag_seconds = 0");
    let stderr = assert_exit_code(&mut project.build_command(&["doctor"]), 75, &["temporary"]);
    assert!(!stderr.contains("disable"), "{stderr}");
}

#[test]
fn two_processes_share_one_rate_limit_and_a_concurrency_of_one() {
    static IN_FLIGHT_COUNT: AtomicUsize = AtomicUsize::new(0);
    let reject_concurrent_request = |_: &RecordedRequest| {
        let concurrent_count = IN_FLIGHT_COUNT.fetch_add(1, SeqCst);
        thread::sleep(Duration::from_millis(60));
        IN_FLIGHT_COUNT.fetch_sub(1, SeqCst);
        (concurrent_count > 0).then(|| MockResponse::status(418))
    };
    let wiki_server =
        MockWikimedia::start_with_interceptor(create_films(150), reject_concurrent_request)
            .unwrap();
    let projects = [(); 2]
        .map(|()| CrawlProject::new(150).with_wikimedia(&wiki_server, "requests_per_second = 8"));
    let children = projects
        .each_ref()
        .map(|project| spawn_piped(&mut project.build_command(&["run", "--to", "crawl"])));
    for child in children {
        assert_child_exit_code(child, 0, &[]);
    }
    let requests = wiki_server.take_requests();
    let duration = requests[requests.len() - 1].received_at - requests[0].received_at;
    assert!(duration >= Duration::from_millis(125) * (requests.len() as u32 - 2), "{duration:?}");
    for project in projects {
        assert!(project.read_fetches().iter().all(|fetch| fetch.status == Some(200)));
    }
}
