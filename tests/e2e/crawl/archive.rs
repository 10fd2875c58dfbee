//! The WARC archive: crash recovery, offline rebuilds, cancellation, compaction and estimates.

use std::{
    collections::BTreeMap,
    fs,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use guru_crawler::{CrawlTarget, Crawler, compact_archive};
use guru_schema::{
    TimestampMicros,
    tables::{CATALOGUE, Outcome, PAGES, RECORDS},
};
use guru_testkit::{MockFilm, MockResponse, MockWikimedia};

use super::{
    fixtures::{
        compress_gzip, create_film, create_films, parse_requested_film, parse_requested_number,
        render_html, start_default_site, start_site,
    },
    project::CrawlProject,
};

/// Builds the crawler that the project's `pipelines.toml` configures.
fn build_crawler(project: &CrawlProject) -> Crawler {
    let config: toml::Table =
        fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap().parse().unwrap();
    let crawler_settings = config["crawler"].clone().try_into().unwrap();
    let source_settings = config["sources"].clone().try_into().unwrap();
    let source_names = project.list_source_names();
    Crawler::new(&crawler_settings, &source_settings, &source_names, &project.resolve_path(""))
        .unwrap()
}

/// Returns a crawl target for each film in the published catalogue, all with equal priority.
fn read_targets(project: &CrawlProject) -> Vec<CrawlTarget> {
    CrawlTarget::from_catalogue(project.read_table(CATALOGUE), Vec::new(), |_| 0)
}

#[test]
fn after_sigkill_and_a_truncated_record_only_missing_pages_are_requested() {
    let page_request_count = AtomicUsize::new(0);
    let server = start_site(move |request| {
        if parse_requested_film(request).is_some() && page_request_count.fetch_add(1, SeqCst) == 40
        {
            thread::sleep(Duration::from_secs(60));
        }
        None
    });
    let project = CrawlProject::new(100).with_site("site", &server, "concurrency = 1");
    let mut child = project.build_command(&["run"]).stderr(Stdio::null()).spawn().unwrap();
    while !project.resolve_path("lake/archive").exists()
        || project.read_archive_text().matches("cargo number").count() < 40
    {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(50));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let last_segment = project.list_segment_paths().pop().unwrap();
    let bytes = fs::read(&last_segment).unwrap();
    fs::write(&last_segment, &bytes[..bytes.len() - 150]).unwrap();
    server.take_requests();

    project.run();
    // The most rated film was fetched first, then films 1 to 39. Pages are parsed in parallel before
    // they are archived, so any of those may be the one whose record was truncated.
    let mut refetched_ids: Vec<_> = server
        .take_requests()
        .iter()
        .filter_map(parse_requested_film)
        .map(|film| film.imdb_id)
        .collect();
    refetched_ids.sort();
    assert_eq!(
        refetched_ids[1..],
        (40..100).map(|number| create_film(number).imdb_id).collect::<Vec<_>>()
    );
    assert_eq!(project.read_records("site").len(), 100);
    assert!((1..=100).all(|item_id| project.read_outcomes(item_id) == [Outcome::Fetched]));
    assert_eq!(
        project.read_archive_text().matches("\"subject\":\"page:").count(),
        100,
        "the truncated segment must be repaired"
    );
}

#[test]
fn an_empty_segment_is_removed_and_its_pages_are_refetched() {
    let server = start_default_site();
    let project = CrawlProject::new(3).with_site("site", &server, "");
    project.run();
    let empty_segments = project.list_segment_paths();
    for segment in &empty_segments {
        fs::write(segment, "").unwrap();
    }
    server.take_requests();
    project.run();
    assert_eq!(server.take_requests().len(), 4);
    assert_eq!(project.read_records("site").len(), 3);
    assert!(empty_segments.iter().all(|segment| !segment.exists()));
}

#[test]
fn an_offline_run_rebuilds_records_and_fetches_from_the_archive() {
    let wiki_server = MockWikimedia::start(create_films(6)).unwrap();
    let server = start_default_site();
    let project = CrawlProject::new(6)
        .with_wikimedia(&wiki_server, "max_age_days = 0")
        .with_site("site", &server, "");
    project.run();
    let expected_records = project.read_table(RECORDS);
    let expected_fetch_count = project.read_fetches().len();
    fs::rename(project.resolve_path("lake"), project.resolve_path("old")).unwrap();
    fs::create_dir(project.resolve_path("lake")).unwrap();
    fs::rename(project.resolve_path("old/archive"), project.resolve_path("lake/archive")).unwrap();
    wiki_server.take_requests();
    server.take_requests();

    let project = project.with_crawler_settings("offline = true");
    project.run();
    assert_eq!(project.read_table(RECORDS), expected_records);
    assert_eq!(project.read_fetches().len(), expected_fetch_count);
    assert_eq!(project.run(), [""; 0]);
    assert!(wiki_server.take_requests().is_empty());
    assert!(server.take_requests().is_empty());
}

#[test]
fn the_offline_flag_applies_to_one_run() {
    let server = start_default_site();
    let project = CrawlProject::new(3).with_site("site", &server, "max_age_days = 0");
    project.assert_success(&["run", "--offline"]);
    assert_eq!(server.take_requests().len(), 0);
    assert_eq!(project.read_records("site").len(), 0);
    project.run();
    assert_eq!(server.take_requests().len(), 4);
    assert_eq!(project.read_records("site").len(), 3);

    // Every page is stale, but an offline run sends no request and so needs no `contact`.
    project.edit("pipelines.toml", |text| text.replace("contact = 'ops@example.org'", ""));
    project.assert_success(&["run", "--offline", "--force"]);
    assert_eq!(server.take_requests().len(), 0);
    assert_eq!(project.read_records("site").len(), 3);
}

#[test]
fn deleting_the_archive_causes_a_refetch_and_deleting_the_cache_does_not() {
    let server = start_default_site();
    let project = CrawlProject::new(3).with_site("site", &server, "");
    project.run();
    fs::remove_dir_all(project.resolve_path("lake/cache")).unwrap();
    assert_eq!(project.run(), [""; 0]);
    assert_eq!(server.take_requests().len(), 4);
    assert_eq!(project.read_fetches().len(), 4);
    fs::remove_dir_all(project.resolve_path("lake/archive")).unwrap();
    project.run();
    assert_eq!(server.take_requests().len(), 4);
    assert_eq!(project.read_records("site").len(), 3);
}

#[test]
fn pages_fetched_by_an_unpublished_crawl_are_in_the_next_snapshot() {
    let server = start_default_site();
    let project = CrawlProject::new(5)
        .with_site("site", &server, "")
        .with_crawler_settings("max_requests = 3");
    project.run();
    let project = project.with_crawler_settings("");
    let crawler = build_crawler(&project);
    let targets = read_targets(&project);
    assert_eq!(
        crawler.crawl(&project.open_lake(), &targets, &Arc::default(), &()).unwrap().request_count,
        4
    );
    project.run();
    assert_eq!(project.read_records("site").len(), 5);
    assert_eq!(server.take_requests().len(), 7);
}

#[test]
fn the_cancel_flag_interrupts_a_request_in_flight() {
    let cancel_flag = Arc::new(AtomicBool::new(false));
    let server_cancel_flag = cancel_flag.clone();
    let server = start_site(move |request| {
        if parse_requested_number(request)? == 3 {
            server_cancel_flag.store(true, SeqCst);
            thread::sleep(Duration::from_secs(60));
        }
        None
    });
    let project = CrawlProject::new(9);
    project.run();
    let project = project.with_site("site", &server, "concurrency = 1");
    let crawler = build_crawler(&project);
    let targets = read_targets(&project);
    let crawl_result = crawler.crawl(&project.open_lake(), &targets, &cancel_flag, &()).unwrap();
    assert_eq!(crawl_result.pages.len(), 2);
    assert_eq!(server.take_requests().len(), 4);
    assert_eq!(project.read_fetches().len(), 4);
}

#[test]
fn compaction_retains_referenced_and_latest_pages() {
    let version = Arc::new(AtomicUsize::new(0));
    let server_version = version.clone();
    let server = start_site(move |request| {
        let plot = format!("A ferry sinks in version {}.", server_version.load(SeqCst));
        Some(MockResponse::ok(render_html(&MockFilm { plot, ..parse_requested_film(request)? })))
    });
    let project = CrawlProject::new(2).with_site("site", &server, "max_age_days = 0");
    let mut pages_by_run = Vec::new();
    for _ in 0..3 {
        version.fetch_add(1, SeqCst);
        project.run();
        pages_by_run.push(project.read_table(PAGES));
    }
    let count_versions = || {
        [1, 2, 3]
            .map(|number| project.read_archive_text().matches(&format!("version {number}")).count())
    };
    let run_compaction = |cutoff, dry_run| {
        compact_archive(&project.open_lake(), &pages_by_run[0], &BTreeMap::new(), cutoff, dry_run)
            .unwrap()
    };
    assert_eq!(
        run_compaction(TimestampMicros(0), false).segments,
        0,
        "every segment is newer than the cutoff"
    );
    let dry_run_report = run_compaction(TimestampMicros::now(), true);
    assert_eq!(count_versions(), [2, 2, 2]);
    assert_eq!(run_compaction(TimestampMicros::now(), false), dry_run_report);
    assert_eq!(count_versions(), [2, 0, 2]);
    assert_eq!(project.list_segment_paths().len(), 1);
    assert_eq!(run_compaction(TimestampMicros::now(), false).segments, 0);

    let crawler = build_crawler(&project);
    let targets = read_targets(&project);
    let extraction = crawler
        .extract(&project.open_lake(), targets, &pages_by_run[0], &Arc::default(), &())
        .unwrap();
    assert_eq!(extraction.records.len(), 2);
    let project = project.with_site("site", &server, "");
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn an_estimate_sends_no_request_and_matches_the_actual_count() {
    let wiki_server = MockWikimedia::start(create_films(200)).unwrap();
    let server = start_default_site();
    let project = CrawlProject::new(200);
    project.run();
    let project = project.with_wikimedia(&wiki_server, "").with_site(
        "site",
        &server,
        "requests_per_second = 200",
    );
    let crawler = build_crawler(&project);
    let targets = read_targets(&project);
    let estimate = crawler.estimate(Some(&project.open_lake()), &targets).unwrap();
    assert!(project.list_segment_paths().is_empty());
    assert!(wiki_server.take_requests().is_empty());
    assert!((estimate.minutes * 60.0 - 1.005).abs() < 1e-3);

    project.run();
    let request_count = wiki_server.take_requests().len() + server.take_requests().len();
    assert!(
        estimate.requests.abs_diff(request_count as u64) <= 3,
        "{estimate:?}, but {request_count} were sent"
    );
    assert_eq!(crawler.estimate(Some(&project.open_lake()), &targets).unwrap().requests, 0);
}

#[test]
#[ignore = "needs warcio"]
fn warcio_validates_the_archive() {
    let wiki_server = MockWikimedia::start(create_films(3)).unwrap();
    let server = start_site(|request| {
        let page = render_html(&parse_requested_film(request)?);
        Some(MockResponse::ok(compress_gzip(page.as_bytes())).header("content-encoding", "gzip"))
    });
    let project = CrawlProject::new(3).with_wikimedia(&wiki_server, "").with_site(
        "site",
        &server,
        "held = ['saved']",
    );
    project.write("saved/one.html", render_html(&create_film(1))).run();
    let run_warcio = |args: &[&str]| {
        let output =
            Command::new("warcio").args(args).args(project.list_segment_paths()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert!(output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let index = run_warcio(&["index", "-f", "warc-type"]);
    assert_eq!(run_warcio(&["check", "-v"]).matches("digest pass").count(), index.lines().count());
    assert_eq!(
        index.matches("\"response\"").count(),
        wiki_server.take_requests().len() + server.take_requests().len()
    );
    assert_eq!(index.matches("\"resource\"").count(), 1);
}
