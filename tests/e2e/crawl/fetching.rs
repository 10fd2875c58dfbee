//! HTTP fetching: robots.txt, rate limits, retries, backoff, block detection and resource limits.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use guru_schema::{TimestampMicros, tables::Outcome};
use guru_testkit::{MockResponse, MockServer, RecordedRequest};

use super::{
    fixtures::{
        build_default_response, build_redirect, compress_gzip, create_film, list_paths,
        parse_requested_film, parse_requested_number, render_html, start_default_site, start_site,
    },
    project::CrawlProject,
};
use crate::support::assert_exit_code;

/// Starts a site whose `/robots.txt` is `content`.
fn start_site_with_robots_txt(content: &'static str) -> MockServer {
    start_site(move |request| (request.path == "/robots.txt").then(|| MockResponse::ok(content)))
}

/// Starts a site that calls `failure_handler` while the returned flag is set, and otherwise responds
/// normally. The flag's initial value is `starts_failing`.
fn start_failing_site(
    starts_failing: bool,
    failure_handler: impl Fn(&RecordedRequest) -> Option<MockResponse> + Send + Sync + 'static,
) -> (MockServer, Arc<AtomicBool>) {
    let is_failing = Arc::new(AtomicBool::new(starts_failing));
    let server_is_failing = is_failing.clone();
    let server =
        start_site(
            move |request| {
                if server_is_failing.load(SeqCst) { failure_handler(request) } else { None }
            },
        );
    (server, is_failing)
}

/// Starts a site that returns 429 for the first page request, with `get_retry_after()` as the
/// `Retry-After` header.
fn start_throttling_site(
    get_retry_after: impl Fn() -> String + Send + Sync + 'static,
) -> MockServer {
    let is_first_page = AtomicBool::new(true);
    start_site(move |request| {
        let should_throttle =
            parse_requested_film(request).is_some() && is_first_page.swap(false, SeqCst);
        should_throttle.then(|| MockResponse::status(429).header("retry-after", get_retry_after()))
    })
}

/// Formats the time `offset_seconds` from now as an HTTP date.
fn format_http_date(offset_seconds: i64) -> String {
    let time = TimestampMicros(TimestampMicros::now().0 + offset_seconds * 1_000_000);
    let printer = jiff::fmt::rfc2822::DateTimePrinter::new();
    printer.timestamp_to_rfc9110_string(&jiff::Timestamp::from(time)).unwrap()
}

/// Asserts that `requests` arrived `min_interval` apart on average. One interval is allowed as
/// tolerance, because the server records each arrival after a variable delay.
#[track_caller]
fn assert_rate_limited(requests: &[RecordedRequest], min_interval: Duration) {
    let request_count = requests.len();
    let elapsed = requests[request_count - 1].received_at - requests[0].received_at;
    assert!(
        elapsed >= min_interval * (request_count as u32 - 2),
        "{request_count} requests in {elapsed:?}, with min_interval = {min_interval:?}"
    );
}

#[test]
fn robots_txt_with_a_byte_order_mark_is_obeyed() {
    let server = start_site_with_robots_txt("\u{feff}User-agent: *\nDisallow: /");
    let project = CrawlProject::new(3).with_site("site", &server, "");
    project.run();
    assert_eq!(list_paths(&server.take_requests()), ["/robots.txt"]);
    assert_eq!(project.read_outcomes(1), [Outcome::Disallowed]);
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn an_unavailable_robots_txt_defers_the_host_and_a_missing_one_allows_all() {
    // The last case exceeds `timeout_seconds`.
    for (status, delay_seconds) in [(500, 0), (503, 0), (429, 0), (404, 2)] {
        let (server, is_failing) = start_failing_site(true, move |_| {
            thread::sleep(Duration::from_secs(delay_seconds));
            Some(MockResponse::status(status))
        });
        let project = CrawlProject::new(2)
            .with_site("site", &server, "")
            .with_crawler_settings("timeout_seconds = 0.5\nretries = 1");
        project.run();
        assert_eq!(list_paths(&server.take_requests()), ["/robots.txt"; 2], "{status}");

        is_failing.store(false, SeqCst);
        let project = project.with_crawler_settings("");
        project.run();
        assert_eq!(
            list_paths(&server.take_requests()),
            ["/robots.txt", "/film/tt0000002", "/film/tt0000001"]
        );
    }
}

#[test]
fn a_redirect_obeys_the_robots_txt_and_rate_limit_of_its_target_host() {
    let disallowing_server = start_site_with_robots_txt("User-agent: *\nDisallow: /film");
    let slow_server = start_site_with_robots_txt("User-agent: guru\nCrawl-delay: 0.2");
    let disallowing_url = disallowing_server.base_url().to_owned();
    let slow_url = slow_server.base_url().to_owned();
    let server = start_site(move |request| {
        let target_url =
            if parse_requested_number(request)? == 1 { &disallowing_url } else { &slow_url };
        Some(build_redirect(format!("{target_url}{}", request.path)))
    });
    let project = CrawlProject::new(5).with_site("site", &server, "");
    project.run();
    assert_eq!(list_paths(&disallowing_server.take_requests()), ["/robots.txt"]);
    assert_eq!(project.read_outcomes(1), [Outcome::Redirected, Outcome::Disallowed]);
    let slow_requests = slow_server.take_requests();
    assert_eq!(slow_requests.len(), 5);
    assert_eq!(slow_requests[0].path, "/robots.txt");
    assert_rate_limited(&slow_requests, Duration::from_millis(200));
    assert_eq!(project.read_records("site").len(), 4);
}

#[test]
fn a_redirect_loop_stops_after_five_hops() {
    for loop_path in ["/film/tt0000001", "/robots.txt"] {
        let server = start_site(move |request| {
            (request.path == loop_path).then(|| build_redirect(loop_path))
        });
        let project = CrawlProject::new(2).with_site("site", &server, "");
        project.run();
        assert_eq!(
            server.take_requests().iter().filter(|request| request.path == loop_path).count(),
            6
        );
        assert!(project.has_fetch_detail("still redirected after 5 hops"));
    }
}

#[test]
fn retry_after_pauses_the_whole_host() {
    // Each server, with the minimum delay in seconds before its next request.
    let cases = [
        (start_throttling_site(|| "2".into()), 2.0),
        (start_throttling_site(|| format_http_date(3)), 1.9),
        (start_throttling_site(|| format_http_date(-60)), 0.02),
        (start_throttling_site(|| "soon".into()), 0.02),
    ];
    let mut project = CrawlProject::new(4);
    for (index, (server, _)) in cases.iter().enumerate() {
        project = project.with_site(&format!("site{index}"), server, "");
    }
    project.run();

    for (index, (server, min_delay_seconds)) in cases.iter().enumerate() {
        let requests = server.take_requests();
        let delay = requests[2].received_at - requests[1].received_at;
        assert!(
            delay.as_secs_f64() >= *min_delay_seconds,
            "site{index} was retried after {delay:?}"
        );
        assert_eq!(requests.len(), 6);
        assert_eq!(project.read_records(&format!("site{index}")).len(), 4);
    }
}

#[test]
fn a_long_retry_after_is_persisted_and_other_sources_continue() {
    let throttled_server = start_throttling_site(|| "86400".into());
    let healthy_server = start_default_site();
    let project = CrawlProject::new(4).with_site("throttled", &throttled_server, "").with_site(
        "healthy",
        &healthy_server,
        "",
    );
    project.run();
    assert_eq!(throttled_server.take_requests().len(), 2);
    assert_eq!(project.read_records("healthy").len(), 4);
    assert_eq!(project.run(), [""; 0]);
    fs::remove_dir_all(project.resolve_path("lake/cache")).unwrap();
    project.run();
    assert!(throttled_server.take_requests().is_empty());
}

#[test]
fn retries_obey_the_rate_limit() {
    let server =
        start_site(|request| parse_requested_film(request).map(|_| MockResponse::status(502)));
    let project = CrawlProject::new(1).with_site("site", &server, "requests_per_second = 5");
    project.run();
    assert_rate_limited(&server.take_requests(), Duration::from_millis(200));
    assert_eq!(project.read_outcomes(1), [Outcome::Failed; 4]);
}

#[test]
fn sources_are_crawled_concurrently_with_separate_rate_limits() {
    let slow_server = start_default_site();
    let fast_server = start_default_site();
    let project = CrawlProject::new(12)
        .with_site("a", &slow_server, "requests_per_second = 8")
        .with_site("b", &fast_server, "requests_per_second = 40");
    project.run();
    let slow_requests = slow_server.take_requests();
    let fast_requests = fast_server.take_requests();
    assert_rate_limited(&slow_requests, Duration::from_millis(125));
    assert_rate_limited(&fast_requests, Duration::from_millis(25));
    assert!(fast_requests[0].received_at < slow_requests[12].received_at);
    assert!(slow_requests[0].received_at < fast_requests[12].received_at);
}

#[test]
fn a_block_is_logged_starts_a_host_backoff_and_preserves_existing_records() {
    let captcha = "<html><title>Sorry</title><div class=\"g-recaptcha\"></div></html>";
    for (block_response, expected_page_count) in [
        (MockResponse::status(202).header("x-amzn-waf-action", "challenge"), 1),
        (MockResponse::ok("<html><script>window.gokuProps = {}</script></html>"), 1),
        (MockResponse::status(405).body(captcha), 1),
        (MockResponse::status(403), 3),
    ] {
        let (server, is_blocking) = start_failing_site(false, move |request| {
            parse_requested_film(request).map(|_| block_response.clone())
        });
        let project = CrawlProject::new(8).with_site("site", &server, "max_age_days = 0");
        project.run();
        server.take_requests();

        is_blocking.store(true, SeqCst);
        project.run();
        assert_eq!(server.take_requests().len(), 1 + expected_page_count);
        assert_eq!(project.read_fetches().last().unwrap().outcome, Outcome::Blocked);
        project.run();
        assert!(server.take_requests().is_empty());
        assert_eq!(project.read_records("site").len(), 8);
    }
}

#[test]
fn a_failed_refresh_preserves_existing_records() {
    let (server, is_failing) = start_failing_site(false, |request| {
        Some(match parse_requested_number(request)? {
            1 => MockResponse::status(404),
            2 => MockResponse::status(500),
            3 => MockResponse::ok("<html><body>We are down for maintenance.</body></html>"),
            4 => MockResponse::ok(""),
            _ => MockResponse::ok(render_html(&create_film(40))),
        })
    });
    let project = CrawlProject::new(5).with_site("site", &server, "max_age_days = 0");
    project.run();
    let records_before = project.read_records("site");
    is_failing.store(true, SeqCst);
    assert_eq!(project.run(), ["crawl"]);
    assert_eq!(records_before.len(), 5);
    assert_eq!(project.read_records("site"), records_before);
    let last_outcomes =
        [1, 2, 3, 4, 5].map(|item_id| project.read_outcomes(item_id).pop().unwrap());
    assert_eq!(
        last_outcomes,
        [Outcome::Missing, Outcome::Failed, Outcome::Rejected, Outcome::Failed, Outcome::Rejected]
    );
}

#[test]
fn a_refresh_sends_conditional_requests() {
    const DATE: &str = "Sun, 06 Nov 1994 08:49:37 GMT";
    let server = start_site(|request| {
        let (response_header, request_header, validator) = match parse_requested_number(request)? {
            1 => ("etag", "if-none-match", "\"v1\""),
            2 => ("last-modified", "if-modified-since", DATE),
            _ => return None,
        };
        Some(if request.header(request_header) == validator {
            MockResponse::status(304)
        } else {
            build_default_response(request).header(response_header, validator)
        })
    });
    let project = CrawlProject::new(3).with_site("site", &server, "max_age_days = 0");
    project.run();
    assert_eq!([project.run(), project.run()], [["crawl"]; 2]);
    assert_eq!(project.read_fetches().iter().filter(|fetch| fetch.status == Some(304)).count(), 4);
    assert_eq!(
        project.read_outcomes(3),
        [Outcome::Fetched, Outcome::Unchanged, Outcome::Unchanged]
    );
    assert_eq!(
        project.read_archive_text().matches("cargo number 3").count(),
        1,
        "an unchanged page must be archived once"
    );
}

#[test]
fn max_body_mb_applies_after_decompression_and_slow_responses_time_out() {
    let server = start_site(|request| {
        let oversized_page = render_html(&parse_requested_film(request)?) + &" ".repeat(200_000);
        Some(match parse_requested_number(request)? {
            1 => MockResponse::ok(oversized_page),
            2 => MockResponse::ok(compress_gzip(oversized_page.as_bytes()))
                .header("content-encoding", "gzip"),
            3 => {
                thread::sleep(Duration::from_secs(4));
                build_default_response(request)
            }
            _ => MockResponse::ok(compress_gzip(
                render_html(&parse_requested_film(request)?).as_bytes(),
            ))
            .header("content-encoding", "gzip"),
        })
    });
    let project = CrawlProject::new(4)
        .with_site("site", &server, "")
        .with_crawler_settings("max_body_mb = 0.1\ntimeout_seconds = 1.5\nretries = 0");
    project.run();
    assert_eq!(
        project.read_records("site").iter().map(|record| record.item_id.0).collect::<Vec<_>>(),
        [4]
    );
    assert!(project.has_fetch_detail("max_body_mb"));
    assert!(project.has_fetch_detail("timeout_seconds"));
}

#[test]
fn max_minutes_stops_the_crawl_and_publishes_the_fetched_pages() {
    let server = start_default_site();
    let project = CrawlProject::new(200)
        .with_site("site", &server, "requests_per_second = 10")
        .with_crawler_settings("max_minutes = 0.02");
    project.run();
    let requests = server.take_requests();
    assert!(requests.len() <= 13);
    assert!(requests[1].path.ends_with("200"));
    assert_eq!(project.read_records("site").len(), requests.len() - 1);
}

#[test]
fn http_proxy_is_used_except_for_loopback_hosts() {
    let proxy = start_default_site();
    let origin_server = start_default_site();
    // The IPv4-mapped address reaches the same server, but is not classified as loopback.
    for (host, expected_proxy_count, expected_direct_count) in
        [("127.0.0.1", 0, 3), ("[::ffff:127.0.0.1]", 3, 0)]
    {
        let project = CrawlProject::new(2).with_site("site", &origin_server, "");
        project.edit("pipelines.toml", |text| text.replace("127.0.0.1", host));
        let mut command = project.build_command(&["run"]);
        assert_exit_code(command.env_clear().env("HTTP_PROXY", proxy.base_url()), 0, &[]);
        assert_eq!(proxy.take_requests().len(), expected_proxy_count);
        assert_eq!(origin_server.take_requests().len(), expected_direct_count);
    }
}

#[test]
fn a_missing_or_invalid_contact_is_rejected_before_any_request() {
    let server = start_default_site();
    let project = CrawlProject::new(1).with_site("site", &server, "");
    let settings = fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap();
    for contact in ["", "contact = ' '", "contact = 'me'"] {
        project.write("pipelines.toml", settings.replace("contact = 'ops@example.org'", contact));
        project.assert_failure(&["run"], &["`contact`", "[crawler]"]);
    }
    assert!(server.take_requests().is_empty());
}
