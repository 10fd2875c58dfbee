//! Credentials in HTTP requests and responses.

use std::io::Read;

use flate2::{Compression, read::GzEncoder};
use guru_schema::tables::RECORDS;
use guru_testkit::{MockResponse, MockServer};
use serde_json::json;

use super::{SECRET, assert_not_in_lake, capture_output, create_project, search_lake};
use crate::support::Project;

const API_KEY: &str = "a+b/hunter2=";
const PLOT: &str = "A ferry pilot loses her cargo in a storm, and rows out to find it.";

fn compress_gzip(text: &str) -> Vec<u8> {
    let mut compressed_bytes = Vec::new();
    GzEncoder::new(text.as_bytes(), Compression::best())
        .read_to_end(&mut compressed_bytes)
        .unwrap();
    compressed_bytes
}

fn render_page() -> String {
    let film =
        json!({"@type": "Movie", "name": "Harbour", "datePublished": "1951", "description": PLOT});
    format!("<!doctype html><html><script type=\"application/ld+json\">{film}</script></html>")
}

fn create_crawl_project(source: &str, source_settings: &str) -> Project {
    create_project(&format!(
        "items = 'items.csv'\nsources = ['{source}']\n\
         [sources.{source}]\nrequests_per_second = inf\n{source_settings}"
    ))
}

#[track_caller]
fn assert_plot_was_extracted(project: &Project) {
    let records = project.read_table(RECORDS);
    assert!(records.iter().any(|record| record.synopsis.as_deref() == Some(PLOT)), "{records:?}");
}

#[test]
fn an_api_key_echoed_in_any_escaping_is_not_archived() {
    let escaped_keys = r"a%2bb%2fhunter2%3d a%252Bb%252Fhunter2%253D a\u002Bb\/hunter2\u003d
        a&#43;b&#x2F;hunter2&equals; a&amp;#43;b/hunter2= a%20b/hunter2="
        .replace('\n', "");
    let server = MockServer::start(move |request| {
        let body = format!("{} {escaped_keys}", "padding ".repeat(50));
        match (request.path.as_str(), request.get_param("i")) {
            ("/", "tt0000001") => {
                let film = json!({"Response": "True", "Title": "Harbour", "Year": "1951",
                    "imdbID": "tt0000001", "Type": "movie", "Plot": PLOT, "Request": "ECHO"});
                let body = film.to_string().replace("ECHO", r"a+b\/hunter2\u003d");
                MockResponse::ok(compress_gzip(&body))
                    .header("content-encoding", "gzip")
                    .header("x-request", &escaped_keys)
            }
            ("/", "tt0000002") => MockResponse::status(302)
                .header("location", "/moved?from=a%2bb%2fhunter2%3d")
                .body(body),
            ("/", _) => MockResponse::status(400).body(compress_gzip(&body)),
            _ => {
                MockResponse::status(400).body("?").header("content-encoding", "a%2bb%2fhunter2%3d")
            }
        }
    })
    .unwrap();
    let project = create_crawl_project("omdb", &format!("base_url = '{}'", server.base_url()));
    let mut command = project.build_command(&["run", "-v", "--accept", "yield,coverage"]);
    let output = capture_output(command.env("OMDB_API_KEY", API_KEY), 0);
    assert!(!output.contains(SECRET), "{output}");
    assert_not_in_lake(&project, SECRET);
    assert_plot_was_extracted(&project);
    let requests = server.take_requests();
    assert_eq!(requests.len(), 4);
    assert!(requests.iter().all(|request| request.get_param("apikey") == API_KEY));
}

#[test]
fn cookies_and_signed_redirects_are_not_archived() {
    let server = MockServer::start(|request| {
        let response = match request.path.as_str() {
            "/film/tt0000001" => {
                MockResponse::status(302).header("location", "/cdn?id=1&X-Amz-Signature=hunter2")
            }
            "/cdn" if request.get_param("X-Amz-Signature") == SECRET => {
                MockResponse::ok(render_page())
            }
            _ => MockResponse::status(404),
        };
        response
            .header("set-cookie", "first=hunter2; HttpOnly")
            .header("set-cookie", "second=hunter2")
            .header("authorization", "Bearer hunter2")
            .header("x-csrf-token", SECRET)
            .header("link", "</next?access_token=hunter2>; rel=next")
    })
    .unwrap();
    let source = format!("base_url = '{}'\npath = '/film/{{imdb_id}}'", server.base_url());
    let project = create_crawl_project("site", &source);
    let output = capture_output(&mut project.build_command(&["run", "-v"]), 0);
    assert!(!output.contains(SECRET), "{output}");
    assert_not_in_lake(&project, SECRET);
    assert!(!search_lake(&project, "set-cookie: REDACTED").is_empty());
    assert_plot_was_extracted(&project);
}

#[test]
fn a_key_in_a_path_template_is_sent_and_not_stored() {
    let server =
        MockServer::start(|request| match (request.get_param("i"), request.get_param("key")) {
            ("tt0000001", API_KEY) => {
                MockResponse::ok(format!("{}<!-- {API_KEY} -->", render_page()))
            }
            _ => MockResponse::status(404),
        })
        .unwrap();
    let path = "/film?key=a%2Bb/hunter2=&i={imdb_id}";
    let project = create_crawl_project(
        "site",
        &format!("base_url = '{}'\npath = '{path}'", server.base_url()),
    );
    let output = capture_output(&mut project.build_command(&["run", "-v"]), 0);
    assert!(!output.contains(SECRET), "{output}");
    assert_not_in_lake(&project, SECRET);
    assert_plot_was_extracted(&project);
}

#[test]
fn credentials_in_a_local_warc_file_are_not_imported() {
    let project = create_crawl_project("site", "held = ['held.warc']");
    let response = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: id=hunter2\r\n\r\n\
         {}<!-- hunter2hunter2 -->",
        render_page()
    );
    let record = format!(
        "WARC/1.1\r\nWARC-Type: response\r\nWARC-Date: 2024-01-01T00:00:00Z\r\n\
         WARC-Target-URI: http://ann:hunter2@127.0.0.1/film?api_key=hunter2hunter2&id=1\r\n\
         Content-Length: {}\r\n\r\n{response}\r\n\r\n",
        response.len()
    );
    project.write("held.warc", record).run();
    assert_not_in_lake(&project, SECRET);
    assert_plot_was_extracted(&project);
}
