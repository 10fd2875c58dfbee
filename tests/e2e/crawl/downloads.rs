//! Downloading a published file, such as a MovieLens data set.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::Duration,
};

use guru_testkit::{MockResponse, MockServer};

use super::{
    fixtures::{build_redirect, get_closed_port_url, list_paths, start_site},
    project::CrawlProject,
};
use crate::support::{Project, assert_exit_code};

const DATASET_ZIP: &[u8] = include_bytes!("../files/two-films.zip");

/// Creates a project that downloads `ml-1m` from a mirror that has only `/ml-1m.zip`.
fn create_project_with_mirror(zip: &'static [u8]) -> (Project, MockServer) {
    let mirror =
        start_site(move |request| (request.path == "/ml-1m.zip").then(|| MockResponse::ok(zip)));
    let project = Project::new();
    project.write(
        "pipelines.toml",
        format!(
            "[pipelines.test]\nmovielens = 'ml-1m'\nsources = []\ningest.mirror = '{}'",
            mirror.base_url()
        ),
    );
    (project, mirror)
}

/// Serves one request with a body that arrives one byte at a time, for a minute. Returns the URL.
fn start_slow_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || -> std::io::Result<()> {
        let (mut stream, _) = listener.accept()?;
        drop(listener);
        let _ = stream.read(&mut [0; 4096])?;
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1200\r\n\r\n")?;
        for _ in 0..1200 {
            stream.write_all(b"x")?;
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    });
    url
}

/// Asserts that a run fails to download `ml-1m` from `mirror_url`, and exits with `expected_code`.
#[track_caller]
fn assert_download_fails(mirror_url: &str, expected_code: i32) {
    // `backoff_seconds` is an hour, so the retry happens only if `max_wait_seconds` caps it.
    let settings = format!(
        "[crawler]\nretries = 1\nbackoff_seconds = 3600\nmax_wait_seconds = 0.01\n\
         [pipelines.test]\nmovielens = 'ml-1m'\nsources = []\ningest.mirror = '{mirror_url}'"
    );
    let project = Project::new();
    project.write("pipelines.toml", settings);
    assert_exit_code(
        &mut project.build_command(&["run"]),
        expected_code,
        &["cannot download ml-1m", "ingest.mirror"],
    );
}

#[test]
fn a_download_is_atomic_across_redirects_and_retries() {
    let is_first_attempt = AtomicBool::new(true);
    let server = start_site(move |request| match request.path.as_str() {
        "/moved.zip" => Some(build_redirect("/set.zip")),
        "/set.zip" if is_first_attempt.swap(false, SeqCst) => {
            Some(MockResponse::status(500).body("oops"))
        }
        "/set.zip" => Some(MockResponse::ok(vec![7; 300_000])),
        _ => None,
    });
    let project = Project::new();
    let settings =
        guru_crawler::Settings { max_body_mb: 0.1, backoff_seconds: 0.0, ..Default::default() };
    let download_file = |file_name| {
        let url = format!("{}/{file_name}", server.base_url());
        guru_crawler::download_file(&settings, &url, &project.resolve_path(file_name))
    };

    assert!(download_file("absent.zip").unwrap_err().to_string().ends_with("HTTP 404"));
    download_file("moved.zip").unwrap();
    assert_eq!(fs::read(project.resolve_path("moved.zip")).unwrap(), vec![7; 300_000]);
    assert_eq!(fs::read_dir(project.resolve_path("")).unwrap().count(), 1);
}

#[test]
fn a_transient_mirror_error_exits_with_75_and_a_permanent_one_with_1() {
    const CHECKSUM_PATH: &str = "/ml-1m.zip.md5";
    for (response, expected_code, expected_paths) in [
        (MockResponse::status(503), 75, vec![CHECKSUM_PATH; 2]),
        (MockResponse::status(429).header("retry-after", "86400"), 75, vec![CHECKSUM_PATH]),
        (MockResponse::status(404), 1, vec![CHECKSUM_PATH, "/ml-1m.zip"]),
        (MockResponse::status(403), 1, vec![CHECKSUM_PATH, "/ml-1m.zip"]),
    ] {
        let mirror = MockServer::start(move |_| response.clone()).unwrap();
        assert_download_fails(mirror.base_url(), expected_code);
        assert_eq!(list_paths(&mirror.take_requests()), expected_paths);
    }
    assert_download_fails(&get_closed_port_url(), 75);
}

#[test]
fn a_mirror_without_checksum_files_is_verified_by_the_crcs_of_its_zip() {
    let (project, _mirror) = create_project_with_mirror(DATASET_ZIP);
    project.assert_success(&["run", "--to", "ingest_movielens"]);
    assert_eq!(fs::read(project.resolve_path("downloads/ml-1m.zip")).unwrap(), DATASET_ZIP);

    let (project, _mirror) = create_project_with_mirror(&DATASET_ZIP[..DATASET_ZIP.len() / 2]);
    project.assert_failure(&["run"], &["not a complete zip", "ingest.mirror"]);
    assert!(!project.resolve_path("downloads/ml-1m.zip").exists());
}

#[test]
fn doctor_tries_the_movielens_download() {
    let (project, mirror) = create_project_with_mirror(DATASET_ZIP);
    let report = project.run_json(&["doctor"]);
    assert_eq!((&report[0]["source"], &report[0]["works"]), (&"movielens".into(), &true.into()));
    assert_eq!(mirror.take_requests()[0].header("range"), "bytes=0-1023");
    assert!(!project.resolve_path("downloads").exists());

    project.edit("pipelines.toml", |text| text.replace("ml-1m", "ml-25m"));
    project.assert_failure(&["doctor"], &["movielens"]);
    let (project, _mirror) = create_project_with_mirror(b"<html>Sign in</html>");
    project.assert_failure(&["doctor"], &["movielens"]);
}

#[test]
fn a_slow_bulk_download_obeys_timeout_seconds_and_max_minutes() {
    for (setting, value) in [("timeout_seconds", 1.0), ("max_minutes", 0.03)] {
        let server = start_site(|_| None);
        let project = CrawlProject::new(2)
            .with_source("imdb_bulk", &server, "")
            .with_crawler_settings(&format!("{setting} = {value}\nretries = 0"));
        project
            .edit("pipelines.toml", |text| text.replace(server.base_url(), &start_slow_server()));
        project.run();
        assert!(project.has_fetch_detail(setting), "{:?}", project.read_fetches());
    }
}
