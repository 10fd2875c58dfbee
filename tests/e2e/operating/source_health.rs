//! How an incomplete crawl and a failing source show in `run`, `runs`, `status` and the metrics.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use guru_schema::{
    TimestampMicros,
    tables::{FETCHES, RUNS},
};
use guru_testkit::{MockResponse, MockServer, RecordedRequest};
use serde_json::json;

use super::clock::rewrite_log;
use crate::support::{Project, assert_exit_code, parse_film_number, render_film_page};

const CHECK_STATUS: [&str; 3] = ["status", "--max-age", "26h"];

/// Returns the value of the first sample of the metric `name`.
#[track_caller]
pub fn get_metric(project: &Project, name: &str) -> f64 {
    let metrics = project.assert_success(&["metrics"]);
    let prefix = format!("{name}{{");
    let sample = metrics.lines().find(|line| line.starts_with(&prefix)).expect(name);
    sample.rsplit_once(' ').unwrap().1.parse().unwrap()
}

/// Evaluates the alert of docs/operating.md.
fn is_alert_firing(project: &Project) -> bool {
    let now_seconds = TimestampMicros::now().0 as f64 / 1e6;
    (now_seconds - get_metric(project, "guru_last_success_timestamp_seconds")).abs() > 26.0 * 3600.0
}

/// Moves every logged run and fetch 65 days into the past.
fn backdate_logs(project: &Project) {
    let micros = Duration::from_hours(65 * 24).as_micros() as i64;
    rewrite_log(project, RUNS, |run| run.started_at.0 -= micros);
    rewrite_log(project, FETCHES, |fetch| fetch.fetched_at.0 -= micros);
}

/// Starts a site and returns its `is_failing` flag. While the flag is set, a `Some` from `respond`
/// replaces the normal response.
fn start_site(
    respond: impl Fn(&RecordedRequest) -> Option<MockResponse> + Send + Sync + 'static,
) -> (MockServer, Arc<AtomicBool>) {
    let is_failing = Arc::new(AtomicBool::new(false));
    let site_is_failing = is_failing.clone();
    let site = MockServer::start(move |request| {
        let failure = if site_is_failing.load(SeqCst) { respond(request) } else { None };
        failure.unwrap_or_else(|| render_film_page(request, "tale"))
    });
    (site.unwrap(), is_failing)
}

fn fail_every_page(request: &RecordedRequest) -> Option<MockResponse> {
    parse_film_number(request).map(|_| MockResponse::status(500))
}

/// Creates a project whose source succeeded once, and began to fail 65 days before the last run.
fn run_through_outage(site: &MockServer, is_failing: &AtomicBool) -> Project {
    let project = Project::with_mock_site(12, site, "max_age_days = 0");
    project.run();
    is_failing.store(true, SeqCst);
    project.run();
    project.assert_success(&CHECK_STATUS);
    backdate_logs(&project);
    project.run();
    project
}

#[track_caller]
fn assert_source_is_failing(project: &Project, expected_reason: &str) {
    assert_exit_code(&mut project.build_command(&CHECK_STATUS), 4, &["`reels`", expected_reason]);
    assert!(is_alert_firing(project));
    assert_eq!(get_metric(project, "guru_source_failing"), 1.0);
    assert_eq!(get_metric(project, "guru_last_run_crawl_incomplete"), 1.0);
    assert_eq!(project.run_json(&["status"])["failing_sources"][0]["source"], "reels");
    assert!(project.assert_success(&["runs", "-n", "1"]).contains("incomplete crawl: reels"));
    assert_eq!(project.run_json(&["run"])["incomplete_sources"][0]["source"], "reels");
    let summary = project.assert_success(&["run"]);
    assert!(
        summary.contains("The crawl is incomplete") && !summary.contains("up to date"),
        "{summary}"
    );
}

#[test]
fn a_source_that_returns_only_5xx_fails_status_until_it_recovers() {
    let (site, is_failing) = start_site(fail_every_page);
    let project = run_through_outage(&site, &is_failing);
    assert_source_is_failing(&project, "HTTP 500");
    project.assert_success(&["status", "--max-age", "66d"]);
    project.assert_success(&["run", "--offline"]);
    assert_exit_code(&mut project.build_command(&CHECK_STATUS), 4, &["`reels`"]);

    is_failing.store(false, SeqCst);
    assert_eq!(project.run_json(&["run"])["incomplete_sources"], json!([]));
    project.assert_success(&CHECK_STATUS);
    assert!(!is_alert_firing(&project));
    assert_eq!(get_metric(&project, "guru_source_failing"), 0.0);
    assert!(project.run_json(&["status"])["last_run"]["error"].is_null());
}

#[test]
fn a_source_whose_robots_txt_is_unavailable_fails_status() {
    let (site, is_failing) = start_site(|_| Some(MockResponse::status(503)));
    assert_source_is_failing(&run_through_outage(&site, &is_failing), "robots.txt is unavailable");
}

#[test]
fn a_source_that_blocks_the_crawler_fails_status_during_the_backoff() {
    let (site, is_failing) =
        start_site(|request| parse_film_number(request).map(|_| MockResponse::status(403)));
    let project = run_through_outage(&site, &is_failing);
    site.take_requests();
    assert_source_is_failing(&project, "blocked");
    assert!(site.take_requests().is_empty());
}

#[test]
fn a_source_that_times_out_fails_status() {
    let response_lock = Arc::new(Mutex::new(()));
    let site_response_lock = response_lock.clone();
    let (site, is_failing) = start_site(move |_| {
        drop(site_response_lock.lock());
        None
    });
    let project = Project::with_mock_site(3, &site, "max_age_days = 0");
    project.run();
    project
        .edit("pipelines.toml", |text| text.replace("retries", "timeout_seconds = 0.05\nretries"));
    // The site's handler blocks on this lock, so every request times out.
    let _guard = response_lock.lock();
    is_failing.store(true, SeqCst);
    project.run();
    backdate_logs(&project);
    project.run();
    assert_source_is_failing(&project, "robots.txt is unavailable");
}

#[test]
fn a_disabled_source_does_not_fail_status() {
    let (site, is_failing) = start_site(fail_every_page);
    let project = run_through_outage(&site, &is_failing);
    let original_settings =
        std::fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap();
    for (old_line, new_line) in
        [("max_age_days = 0", "fetch = false"), ("retries = 0", "offline = true")]
    {
        project.write("pipelines.toml", original_settings.replace(old_line, new_line));
        assert_eq!(project.run_json(&["run"])["incomplete_sources"], json!([]));
        project.assert_success(&CHECK_STATUS);
    }
}

#[test]
fn one_failing_page_is_reported_but_does_not_fail_status() {
    let (site, is_failing) = start_site(|request| {
        (parse_film_number(request) == Some(12)).then(|| MockResponse::status(500))
    });
    is_failing.store(true, SeqCst);
    let project = Project::with_mock_site(12, &site, "");
    project.run();
    project.run();
    backdate_logs(&project);
    let expected = json!([{
        "source": "reels",
        "failed_pages": 1,
        "pending_pages": 0,
        "reason": "HTTP 500 Internal Server Error",
    }]);
    // The second of these runs is within the page's backoff, and requests nothing.
    for _ in 0..2 {
        assert_eq!(project.run_json(&["run"])["incomplete_sources"], expected);
    }
    project.assert_success(&CHECK_STATUS);
}

#[test]
fn a_source_recovers_when_the_items_that_failed_leave_the_catalogue() {
    let (site, is_failing) = start_site(fail_every_page);
    let project = Project::with_mock_site(12, &site, "");
    project.run();
    is_failing.store(true, SeqCst);
    project.append("ml/movies.csv", "13,Lantern 13 (1990),Drama\n");
    project.append("ml/links.csv", "13,13,\n").run();
    backdate_logs(&project);
    project.run();
    assert_exit_code(&mut project.build_command(&CHECK_STATUS), 4, &["`reels`"]);
    project.truncate_lines("ml/movies.csv", 13).truncate_lines("ml/links.csv", 13).run();
    project.assert_success(&CHECK_STATUS);
}

#[test]
fn a_crawl_that_reaches_its_budget_is_incomplete_but_not_failing() {
    let (site, _) = start_site(|_| None);
    let project = Project::with_mock_site(12, &site, "");
    project.edit("pipelines.toml", |text| text.replace("retries = 0", "max_requests = 5"));
    let source = &project.run_json(&["run"])["incomplete_sources"][0];
    assert_eq!(source["pending_pages"], 8);
    assert!(source["reason"].as_str().unwrap().contains("crawler.max_requests"));
    assert_eq!(project.run_json(&["status"])["failing_sources"], json!([]));
    assert_eq!(get_metric(&project, "guru_last_run_success"), 1.0);
}
