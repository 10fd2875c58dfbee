//! `guru extract`, `guru coverage`, `guru doctor`, and the crawl of `guru demo`.

use guru_schema::tables::SYNOPSES;
use guru_testkit::{MockFilm, MockResponse, MockWikimedia};
use serde_json::json;

use super::{
    fixtures::{
        compress_gzip, create_film, create_films, get_closed_port_url, render_html, start_site,
    },
    project::CrawlProject,
};
use crate::support::{Project, assert_exit_code, resolve_shared_path};

#[test]
fn extract_prints_the_record_parsed_from_one_page() {
    let project = Project::new();
    let page = render_html(&MockFilm {
        plot: "A ferry \u{1b}[2J sinks in the bay.".into(),
        ..create_film(1)
    }) + "<i>Noir</i>";
    project
        .write("page.html.gz", compress_gzip(page.as_bytes()))
        .write("menu.html", "<html></html>");
    let record = project.run_json(&["extract", "--source", "tcm", "page.html.gz"]);
    assert_eq!(&record["title"], &json!("Harbour & Tide 1"));
    assert_eq!(&record["year"], &json!(1951));
    let stdout = project.assert_success(&["extract", "--source", "tcm", "page.html.gz"]);
    assert!(stdout.contains("year          1951\n"));
    assert!(!stdout.contains('\u{1b}'));

    project.write("pipelines.toml", "[sources.tcm.selectors]\ngenres = 'i'");
    assert_eq!(
        project.run_json(&["extract", "--source", "tcm", "page.html.gz"])["genres"],
        json!(["Noir"])
    );
    project.assert_failure(&["extract", "--source", "tcm", "menu.html"], &["menu.html", "no film"]);
    project.assert_failure(&["extract", "--source", "tcm", "absent.html"], &["absent.html"]);
    project.assert_failure(&["extract", "--source", "tmc", "menu.html"], &["`tmc`", "tcm"]);
}

#[test]
#[ignore = "needs ../shared"]
fn extract_reads_warc_files_written_by_other_tools() {
    let project = Project::new();
    project.write("pipelines.toml", "[sources.tcm.selectors]\ntitle = 'title'");
    for (file_name, expected_title) in [
        ("example.warc", "Example Domain"),
        ("example.warc.gz", "Example Domain"),
        ("example-resource.warc.gz", "Example Domain"),
        ("example-wget-bad-target-uri.warc.gz", "Example Domain"),
        ("example-iana.org-chunked.warc", "Internet Assigned Numbers Authority"),
    ] {
        let path = resolve_shared_path("pages/warc").join(file_name);
        assert_eq!(
            project.run_json(&["extract", "--source", "tcm", path.to_str().unwrap()])["title"],
            expected_title,
            "{file_name}"
        );
    }
}

#[test]
fn coverage_counts_films_by_source_and_field() {
    let wiki_server = MockWikimedia::start(create_films(3)).unwrap();
    let project = CrawlProject::new(4).with_wikimedia(&wiki_server, "");
    project.run();
    let report = project.run_json(&["coverage"]);
    let get_counts = |source: &serde_json::Value| {
        json!([source["source"], source["fields"]["synopsis"], source["fields"]["mpaa"]])
    };
    let counts: Vec<_> = report["sources"].as_array().unwrap().iter().map(get_counts).collect();
    assert_eq!(
        json!(counts),
        json!([["own", 4, 0], ["wikidata", 0, 3], ["wikipedia", 3, 0], ["any", 4, 3]])
    );
    assert!(project.assert_success(&["coverage", "--lake", "lake"]).contains("75.0%"));
}

#[test]
fn doctor_reports_each_source_as_working_or_gives_the_cause() {
    // The films that `guru doctor` requests, with their IMDb numbers.
    let probe_films = [
        ("The Matrix", 1999, 133_093),
        ("Inception", 2010, 1_375_666),
        ("Blade Runner", 1982, 83_658),
    ];
    let wiki_server = MockWikimedia::start(
        probe_films
            .map(|(title, year, number)| MockFilm {
                title: title.into(),
                year,
                ..create_film(number)
            })
            .into(),
    )
    .unwrap();
    let project = CrawlProject::new(1).with_wikimedia(&wiki_server, "");
    assert_eq!(project.assert_success(&["doctor"]).matches("works    3 of 3").count(), 2);
    assert!(!project.resolve_path("lake").exists());

    let disallowing_server = start_site(|_| Some(MockResponse::ok("User-agent: *\nDisallow: /")));
    let blocking_server =
        start_site(|_| Some(MockResponse::status(202).header("x-amzn-waf-action", "challenge")));
    let project = project
        .with_source("imdb", &disallowing_server, "")
        .with_source("rottentomatoes", &blocking_server, "")
        .with_site("site", &blocking_server, "");
    project.run();
    blocking_server.take_requests();
    let project = project.with_source("omdb", &disallowing_server, "").with_source(
        "tcm",
        &disallowing_server,
        "",
    );
    let output = project.build_command(&["doctor"]).env_remove("OMDB_API_KEY").output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    for expected in ["imdb: its robots.txt forbids", "site: blocked", "OMDB_API_KEY", "tcm: no id"]
    {
        assert!(stdout.contains(expected), "expected `{expected}` in stdout:\n{stdout}");
    }
    assert!(!output.status.success());
    assert!(blocking_server.take_requests().is_empty());
}

#[test]
fn the_demo_works_behind_a_proxy_and_without_certificates() {
    let project = Project::new();
    let proxy_url = get_closed_port_url();
    let proxy_vars = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &proxy_url));
    let mut command = project.write("none.pem", "").build_command(&["demo", "--lake", "lake"]);
    assert_exit_code(command.env_clear().envs(proxy_vars).env("SSL_CERT_FILE", "none.pem"), 0, &[]);
    assert_eq!(project.read_table(SYNOPSES).len(), 150);
}
