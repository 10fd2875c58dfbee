//! Pages that are served with a fault: retries, kept text, withdrawal and `guru refetch`.

use std::{
    fs,
    io::{Read, Write},
    sync::{Arc, Mutex},
};

use flate2::{Compression, bufread::GzDecoder, write::GzEncoder};
use guru_schema::tables::Outcome;
use guru_testkit::{MockFilm, MockResponse, MockServer};

use super::{
    fixtures::{create_film, parse_requested_number, render_html, start_site},
    project::CrawlProject,
};
use crate::support::assert_exit_code;

const LOGIN_WALL: &str = "This content is for members only. Members can read it after they log in.";
const MAINTENANCE_PAGE: &str =
    "<html><title>Down for maintenance</title><h1>Down for maintenance</h1></html>";

type Fault = fn(usize) -> Option<MockResponse>;

/// A site whose response for a film's number can be replaced.
struct FaultySite {
    server: MockServer,
    fault: Arc<Mutex<Fault>>,
}

impl FaultySite {
    fn start(fault: Fault) -> Self {
        let fault = Arc::new(Mutex::new(fault));
        let server_fault = fault.clone();
        let server = start_site(move |request| {
            server_fault.lock().unwrap()(parse_requested_number(request)?)
        });
        Self { server, fault }
    }

    fn set_fault(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    /// Drains the requests, and returns the sorted numbers of their films.
    fn take_requested_numbers(&self) -> Vec<usize> {
        let mut numbers: Vec<_> =
            self.server.take_requests().iter().filter_map(parse_requested_number).collect();
        numbers.sort();
        numbers
    }
}

fn build_page(number: usize, plot: &str) -> MockResponse {
    MockResponse::ok(render_html(&MockFilm { plot: plot.into(), ..create_film(number) }))
}

/// Lists the numbers of the films whose published synopsis from `site` is their original plot.
fn list_valid_films(project: &CrawlProject) -> Vec<usize> {
    let mut records = project.read_records("site");
    records.retain(|record| record.synopsis == Some(create_film(record.item_id.0 as usize).plot));
    records.iter().map(|record| record.item_id.0 as usize).collect()
}

fn collect_garbage(project: &CrawlProject) {
    project.assert_success(&["gc", "--keep", "1", "--keep-for", "0s", "--grace", "0s"]);
    fs::remove_dir_all(project.resolve_path("lake/cache")).unwrap();
}

/// Rewrites the archive as lake format 1 would have stored it: without summaries or changes, and
/// with an unchecked page as `fetched`. The length of each record does not change.
fn convert_archive_to_format_1(project: &CrawlProject) {
    for path in project.list_segment_paths() {
        let original_bytes = fs::read(&path).unwrap();
        let mut remaining_bytes = original_bytes.as_slice();
        let mut converted_bytes = Vec::new();
        while !remaining_bytes.is_empty() {
            let mut record = String::new();
            GzDecoder::new(&mut remaining_bytes).read_to_string(&mut record).unwrap();
            let record = record
                .replace("\"summary\":", "\"ignored\":")
                .replace("\"change\":", "\"unused\":")
                .replace("\"rejected\"", "\"fetched\" ");
            let mut encoder = GzEncoder::new(&mut converted_bytes, Compression::fast());
            encoder.write_all(record.as_bytes()).unwrap();
            encoder.finish().unwrap();
        }
        fs::write(path, converted_bytes).unwrap();
    }
    fs::remove_dir_all(project.resolve_path("lake/cache")).unwrap();
}

#[test]
fn a_first_response_without_a_record_is_retried_like_a_failure() {
    let site = FaultySite::start(|number| (number < 3).then(|| MockResponse::ok(MAINTENANCE_PAGE)));
    let project = CrawlProject::new(5).with_site("site", &site.server, "");
    assert_eq!(project.run_json(&["run"])["incomplete_sources"][0]["failed_pages"], 2);
    site.take_requested_numbers();

    site.set_fault(|number| (number == 1).then(|| MockResponse::ok(MAINTENANCE_PAGE)));
    project.run();
    assert_eq!(site.take_requested_numbers(), [1, 2]);
    assert_eq!(list_valid_films(&project), [2, 3, 4, 5]);
    collect_garbage(&project);
    project.run();
    project.run();
    assert_eq!(project.read_outcomes(1), [Outcome::Rejected; 3], "the backoff must survive gc");
}

#[test]
fn collapsed_and_repeated_synopses_keep_the_earlier_text_until_they_have_lasted() {
    let site = FaultySite::start(|_| None);
    let project = CrawlProject::new(6).with_site("site", &site.server, "max_age_days = 0");
    project.run();
    site.set_fault(|number| match number {
        1 => Some(build_page(1, "")),
        2 => Some(build_page(2, "Bob was here, lol.")),
        3..=5 => Some(build_page(number, LOGIN_WALL)),
        _ => None,
    });
    let report = project.run_json(&["run"]);
    let reason = report["incomplete_sources"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("kept for 3 where the synopsis is repeated"), "{reason}");
    assert_eq!(list_valid_films(&project), [1, 2, 3, 4, 5, 6]);
    collect_garbage(&project);
    site.take_requested_numbers();

    let project = project.with_site("site", &site.server, "");
    project.run();
    assert_eq!(site.take_requested_numbers(), [1, 2, 3, 4, 5]);
    assert_eq!(list_valid_films(&project), [1, 2, 3, 4, 5, 6]);

    site.set_fault(|number| (number == 2).then(|| build_page(2, "Bob was here, lol.")));
    let project = project.with_site("site", &site.server, "confirm_days = 0");
    project.run();
    assert_eq!(list_valid_films(&project), [1, 3, 4, 5, 6]);
    assert_eq!(project.read_records("site")[1].synopsis.as_deref(), Some("Bob was here, lol."));
    let project = project.with_site("site", &site.server, "");
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn a_410_or_a_lasting_404_withdraws_the_text() {
    let site = FaultySite::start(|_| None);
    let project = CrawlProject::new(4).with_site("site", &site.server, "max_age_days = 0");
    project.run();
    site.set_fault(|number| Some(MockResponse::status(*[410, 404].get(number - 1)?)));
    project.run();
    assert_eq!(list_valid_films(&project), [2, 3, 4]);

    let project = project.with_site("site", &site.server, "confirm_days = 0");
    project.run();
    assert_eq!(list_valid_films(&project), [3, 4]);
    collect_garbage(&project);
    assert!(!project.read_archive_text().contains("cargo number 2"));
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn withdrawing_many_pages_fails_the_drop_audit() {
    let site = FaultySite::start(|_| None);
    let project = CrawlProject::new(10).with_site("site", &site.server, "max_age_days = 0");
    project.run();
    site.set_fault(|_| Some(MockResponse::status(410)));
    assert_exit_code(&mut project.build_command(&["run"]), 3, &["site gives `synopsis` for 0"]);
    assert_eq!(list_valid_films(&project).len(), 10);
}

#[test]
fn bad_pages_in_an_archive_of_format_1_recover() {
    let site =
        FaultySite::start(|number| (number == 1).then(|| MockResponse::ok(MAINTENANCE_PAGE)));
    let settings = "max_age_days = 0\nconfirm_days = 0";
    let project = CrawlProject::new(4).with_site("site", &site.server, settings);
    project.run();
    site.set_fault(|number| match number {
        1 => Some(MockResponse::ok(MAINTENANCE_PAGE)),
        2 => Some(build_page(2, "Bob was here, lol.")),
        3 => Some(MockResponse::status(410)),
        _ => None,
    });
    project.run();
    assert_eq!(list_valid_films(&project), [4]);
    convert_archive_to_format_1(&project);
    project.assert_success(&["gc", "--keep", "1", "--keep-for", "0s", "--grace", "0s"]);

    let project = project.with_site("site", &site.server, "");
    project.assert_success(&["run", "--offline"]);
    assert_eq!(list_valid_films(&project), [2, 4]);
    site.take_requested_numbers();
    site.set_fault(|_| None);
    project.run();
    assert_eq!(site.take_requested_numbers(), [1, 2]);
    assert_eq!(list_valid_films(&project), [1, 2, 4]);
}

#[test]
fn refetch_makes_the_pages_of_an_item_or_a_source_due_until_they_are_requested() {
    let site = FaultySite::start(|number| Some(build_page(number, "").header("etag", "\"1\"")));
    let other_site = FaultySite::start(|_| None);
    let project = CrawlProject::new(4).with_site("site", &site.server, "").with_site(
        "other",
        &other_site.server,
        "",
    );
    project.run();
    site.set_fault(|_| None);
    site.take_requested_numbers();
    other_site.take_requested_numbers();

    let page_counts = project.run_json(&["refetch", "--item", "Harbour & Tide 2"]);
    assert_eq!(page_counts, serde_json::json!({"other": 1, "site": 1}));
    project.run();
    assert_eq!(list_valid_films(&project), [2]);
    assert!(
        site.server
            .take_requests()
            .iter()
            .all(|request| request.header("if-none-match").is_empty())
    );
    assert_eq!(other_site.take_requested_numbers(), [2]);

    project.assert_success(&["refetch", "--source", "site"]);
    collect_garbage(&project);
    let project = project.with_crawler_settings("max_requests = 3");
    project.run();
    project.run();
    assert_eq!(site.take_requested_numbers(), [1, 2, 3, 4]);
    assert_eq!(other_site.take_requested_numbers(), [0; 0]);
    assert_eq!(list_valid_films(&project), [1, 2, 3, 4]);
    project.assert_success(&["status", "--max-age", "1h"]);
    project.assert_failure(&["refetch", "--source", "sight"], &["`sight`", "site"]);
    project.assert_failure(&["refetch"], &["--source"]);
}

#[test]
fn a_repaired_selector_releases_held_pages_without_requests() {
    let site = FaultySite::start(|_| None);
    let project = CrawlProject::new(10).with_site("site", &site.server, "max_age_days = 0");
    project.run();
    site.set_fault(|number| {
        let page = render_html(&MockFilm { plot: String::new(), ..create_film(number) });
        Some(MockResponse::ok(format!(
            "{page}<p class=tale>Pilot {number} was a seal, and swam home to the islands.</p>"
        )))
    });
    for _ in 0..2 {
        assert_exit_code(&mut project.build_command(&["run"]), 3, &["site gives `synopsis` for 0"]);
    }
    site.take_requested_numbers();

    let project = project.with_site("site", &site.server, "selectors.synopsis = 'p.tale'");
    assert_eq!(project.run_json(&["run"])["incomplete_sources"], serde_json::json!([]));
    assert_eq!(site.take_requested_numbers(), [0; 0]);
    let records = project.read_records("site");
    assert_eq!(records.len(), 10);
    assert!(records.iter().all(|record| record.synopsis.as_ref().unwrap().contains("seal")));
}
