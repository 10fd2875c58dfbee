//! Recovery from a run with a wrong clock, simulated by rewriting the lake's timestamps.

use std::{
    fs,
    io::{Read, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use guru_schema::{
    Row, Table, TimestampMicros,
    tables::{FETCHES, RECORDS, RUNS},
};
use guru_testkit::{MockResponse, MockServer};

use super::source_health::get_metric;
use crate::support::{Project, assert_exit_code, parse_film_number, render_film_page};

/// A multiple of four, so that every date exists in the shifted year.
const CLOCK_ERROR_YEARS: i16 = 12;

/// Moves the RFC 3339 timestamps in JSON `text` forward. The length does not change.
fn shift_json(text: &str) -> String {
    let year: i16 = TimestampMicros::now().to_string()[..4].parse().unwrap();
    let mut text = text.to_owned();
    for year in year - 1..=year + 1 {
        text = text.replace(&format!("\"{year}-"), &format!("\"{}-", year + CLOCK_ERROR_YEARS));
    }
    text
}

fn shift_time(time: TimestampMicros) -> TimestampMicros {
    serde_json::from_str(&shift_json(&serde_json::to_string(&time).unwrap())).unwrap()
}

fn shift_json_file(path: &Path) {
    fs::write(path, shift_json(&fs::read_to_string(path).unwrap())).unwrap();
}

/// Moves the time in the name of a log file or an archive segment forward.
fn shift_file_name(path: &Path) {
    let (micros, suffix) = path.file_name().unwrap().to_str().unwrap().split_once('-').unwrap();
    let micros = shift_time(TimestampMicros(micros.parse().unwrap())).0;
    fs::rename(path, path.with_file_name(format!("{micros:017}-{suffix}"))).unwrap();
}

/// Moves the fetch timestamps in the archive forward.
fn shift_archive(project: &Project) {
    for segment in project.open_lake().list_segments().unwrap() {
        let path = project.resolve_path("lake").join(segment.path());
        let original_bytes = fs::read(&path).unwrap();
        let mut remaining_bytes = original_bytes.as_slice();
        let mut shifted_bytes = Vec::new();
        while !remaining_bytes.is_empty() {
            let mut record = String::new();
            GzDecoder::new(&mut remaining_bytes).read_to_string(&mut record).unwrap();
            let mut encoder = GzEncoder::new(&mut shifted_bytes, Compression::fast());
            encoder.write_all(shift_json(&record).as_bytes()).unwrap();
            encoder.finish().unwrap();
        }
        fs::write(&path, shifted_bytes).unwrap();
        shift_file_name(&path);
    }
    rewrite_log(project, FETCHES, |fetch| fetch.fetched_at = shift_time(fetch.fetched_at));
}

/// Replaces a log with one file of its rows, each changed by `update_row`. The old files are
/// deleted, so snapshots' copies of this log become unreadable.
pub fn rewrite_log<R: Row>(project: &Project, log: Table<R>, update_row: impl Fn(&mut R)) {
    let lake = project.open_lake();
    let mut rows = lake.read_log(log).unwrap();
    rows.iter_mut().for_each(update_row);
    fs::remove_dir_all(project.resolve_path("lake/logs").join(log.name())).unwrap();
    lake.append_log(log, &mut rows).unwrap();
}

/// Creates a project whose only run, which published snapshot 1, had a fast clock.
fn publish_with_fast_clock() -> Project {
    let project = Project::with_published_sample();
    rewrite_log(&project, RUNS, |run| run.started_at = shift_time(run.started_at));
    for file in fs::read_dir(project.resolve_path("lake/logs/runs")).unwrap().collect::<Vec<_>>() {
        shift_file_name(&file.unwrap().path());
    }
    shift_json_file(&project.resolve_path("lake/manifests/00000001.json"));
    project
}

fn count_page_requests(site: &MockServer) -> usize {
    site.take_requests().iter().filter_map(parse_film_number).count()
}

#[test]
fn a_run_dated_in_the_future_does_not_count_as_fresh() {
    let project = publish_with_fast_clock();
    let status_args = ["status", "--max-age", "26h"];
    assert_exit_code(&mut project.build_command(&status_args), 4, &["in the future", "clock"]);
    assert!(project.run_json(&["status"])["fresh_at"].is_null());
    assert_eq!(get_metric(&project, "guru_last_success_timestamp_seconds"), 0.0);
    project.run();
    project.assert_success(&status_args);
}

#[test]
fn a_run_dated_in_the_future_does_not_hide_later_runs() {
    let project = publish_with_fast_clock();
    project.write("sample/movies.csv", "nonsense");
    assert_exit_code(&mut project.build_command(&["run"]), 1, &[]);
    assert_eq!(project.run_json(&["status"])["last_run"]["outcome"], "failed");
    assert_eq!(project.run_json(&["runs", "-n", "1"])[0]["outcome"], "failed");
    assert_eq!(get_metric(&project, "guru_last_run_success"), 0.0);
}

#[test]
fn a_small_clock_skew_is_tolerated() {
    let project = Project::with_published_sample();
    rewrite_log(&project, RUNS, |run| {
        run.started_at = TimestampMicros(TimestampMicros::now().0 + 240 * 1_000_000)
    });
    project.assert_success(&["status", "--max-age", "1ms"]);
}

#[test]
fn pages_dated_in_the_future_are_refreshed_once() {
    let is_revised = Arc::new(AtomicBool::new(false));
    let site_is_revised = is_revised.clone();
    let site = MockServer::start(move |request| {
        let page = render_film_page(request, "tale");
        match parse_film_number(request) {
            Some(1) if site_is_revised.load(SeqCst) => page.body(
                "<html><script type='application/ld+json'>{\"@type\": \"Movie\", \"name\": \
                 \"Lantern 1\", \"datePublished\": \"1990\"}</script><p class='tale'>The revised \
                 keeper leaves the lamp, and sails south with the strangers.</p></html>",
            ),
            _ => page,
        }
    })
    .unwrap();
    let project = Project::with_mock_site(5, &site, "");
    project.run();
    assert_eq!(count_page_requests(&site), 5);
    shift_archive(&project);

    is_revised.store(true, SeqCst);
    project.run();
    assert_eq!(count_page_requests(&site), 5);
    // The order of the fetches must survive compaction and the loss of the cache.
    project.assert_success(&["gc", "--grace", "0"]);
    let segments = project.open_lake().list_segments().unwrap();
    assert!(segments.iter().all(|segment| segment.written_at() <= TimestampMicros::now()));
    fs::remove_dir_all(project.resolve_path("lake/cache")).unwrap();
    project.run();
    assert_eq!(count_page_requests(&site), 0);
    assert!(project.read_table(RECORDS)[0].synopsis.as_ref().unwrap().contains("revised"));
}

#[test]
fn an_idle_period_computed_by_a_fast_clock_is_ignored() {
    let site = MockServer::start(|request| render_film_page(request, "tale")).unwrap();
    let project = Project::with_mock_site(5, &site, "max_age_days = 0");
    project.run();
    site.take_requests();
    shift_json_file(&project.resolve_path("lake/cache/archive-idle.json"));
    project.run();
    assert_eq!(count_page_requests(&site), 5);
}

#[test]
fn a_host_backoff_set_by_a_fast_clock_is_ignored() {
    let is_throttling = Arc::new(AtomicBool::new(true));
    let site_is_throttling = is_throttling.clone();
    let site = MockServer::start(move |request| match parse_film_number(request) {
        Some(_) if site_is_throttling.load(SeqCst) => {
            MockResponse::status(429).header("retry-after", "3600")
        }
        _ => render_film_page(request, "tale"),
    })
    .unwrap();
    let project = Project::with_mock_site(5, &site, "");
    project.run();
    is_throttling.store(false, SeqCst);
    site.take_requests();
    project.run();
    assert_eq!(count_page_requests(&site), 0);
    shift_archive(&project);
    project.run();
    assert_eq!(count_page_requests(&site), 5);
}

#[test]
fn a_snapshot_dated_in_the_future_does_not_block_gc_of_its_predecessor() {
    let project = Project::with_published_sample();
    for user_id in [9998, 9999] {
        project.append("sample/ratings.csv", &format!("{user_id},1,5,0\n")).run();
    }
    shift_json_file(&project.resolve_path("lake/manifests/00000002.json"));
    project.assert_success(&["gc", "--keep", "1", "--grace", "0"]);
    assert_eq!(project.list_snapshots(), [3]);
}
