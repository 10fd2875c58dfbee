//! Sources other than Wikimedia: built-in sites, APIs with keys, bulk files and local pages.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use guru_schema::tables::Outcome;
use guru_testkit::{MockFilm, MockResponse, MockServer, MockWikimedia, RecordedRequest};
use serde_json::json;

use super::{
    fixtures::{
        compress_gzip, create_film, list_paths, parse_requested_film, parse_requested_number,
        render_html, start_default_site, start_site,
    },
    project::CrawlProject,
};

/// Contains characters that URL encoding changes.
const API_KEY: &str = "k3y+f0r/tests";

/// The mock TMDB id of a film is its number plus this offset.
const TMDB_ID_OFFSET: usize = 500;

/// Runs with both API keys set, asserts success, and returns stdout and stderr.
fn run_with_api_keys(project: &CrawlProject) -> String {
    let mut command = project.build_command(&["run", "--verbose"]);
    command.env("OMDB_API_KEY", API_KEY).env("TMDB_API_KEY", API_KEY);
    let output = command.output().unwrap();
    let output_text = String::from_utf8_lossy_owned([output.stdout, output.stderr].concat());
    assert!(output.status.success(), "{output_text}");
    output_text
}

fn build_omdb_response(request: &RecordedRequest) -> MockResponse {
    let film = create_film(request.get_param("i")[2..].parse().unwrap());
    MockResponse::json(&json!({
        "Response": "True",
        "Type": "movie",
        "Title": film.title,
        "imdbID": film.imdb_id,
        "Plot": film.plot,
    }))
}

/// Responds to TMDB's movie details endpoint, and to its lookup by IMDb id.
fn build_tmdb_response(request: &RecordedRequest) -> MockResponse {
    let Some(tmdb_id) = request.path.strip_prefix("/3/movie/") else {
        let tmdb_id = parse_requested_number(request).unwrap() + TMDB_ID_OFFSET;
        return MockResponse::json(&json!({"movie_results": [{"id": tmdb_id, "title": "x"}]}));
    };
    let tmdb_id: usize = tmdb_id.parse().unwrap();
    let film = create_film(tmdb_id - TMDB_ID_OFFSET);
    MockResponse::json(&json!({
        "id": tmdb_id,
        "imdb_id": film.imdb_id,
        "title": film.title,
        "overview": film.plot,
    }))
}

/// Generates a film with other sites' ids in its article's links and, if `number < 3`, in its
/// Wikidata claims.
fn create_film_with_external_ids(number: usize) -> MockFilm {
    let mut claims = Vec::new();
    if number < 3 {
        claims = vec![
            ("P1258".into(), format!("m/data_{number}")),
            ("P2631".into(), format!("{number}")),
            ("P3804".into(), "9".into()),
        ];
    }
    let links = format!(
        "* {{{{Rotten Tomatoes|link_{number}}}}}\n\
         * [https://www.tvguide.com/movies/x/200000000{number}/ TV Guide]"
    );
    MockFilm { claims, links, ..create_film(number) }
}

/// Returns the page of the film whose number is the last digit of the request's path.
fn respond_by_last_digit(request: &RecordedRequest) -> Option<MockResponse> {
    let number = request.path.trim_end_matches('/').chars().last()?.to_digit(10)?;
    Some(MockResponse::ok(render_html(&create_film(number as usize))))
}

/// Drains the requests of `server`, and returns their sorted paths without the first, robots.txt.
fn take_sorted_page_paths(server: &MockServer) -> Vec<String> {
    let mut page_paths: Vec<_> =
        server.take_requests().into_iter().skip(1).map(|request| request.path).collect();
    page_paths.sort();
    page_paths
}

#[test]
fn external_id_precedence_is_records_then_wikidata_then_article_links() {
    let wiki_server =
        MockWikimedia::start((1..=3).map(create_film_with_external_ids).collect()).unwrap();
    let tomatoes_server = start_site(respond_by_last_digit);
    let tcm_server = start_site(respond_by_last_digit);
    let tvguide_server = start_site(respond_by_last_digit);
    let project = CrawlProject::new(3)
        .with_wikimedia(&wiki_server, "")
        .with_source("rottentomatoes", &tomatoes_server, "")
        .with_source("tcm", &tcm_server, "")
        .with_source("tvguide", &tvguide_server, "");
    let id_record = json!({"item_id": 1, "source": "ids", "ids": {"rottentomatoes": "m/record_1"}});
    project.append("records.jsonl", &id_record.to_string()).run();

    assert_eq!(take_sorted_page_paths(&tomatoes_server), ["/m/data_2", "/m/link_3", "/m/record_1"]);
    assert_eq!(
        take_sorted_page_paths(&tcm_server),
        [1, 2].map(|number| format!("/tcmdb/title/{number}/harbour-and-tide-{number}"))
    );
    assert_eq!(
        take_sorted_page_paths(&tvguide_server),
        [1, 2, 3].map(|number| format!("/movies/harbour-and-tide-{number}/200000000{number}/"))
    );
    assert_eq!(
        ["rottentomatoes", "tcm", "tvguide"].map(|name| project.read_records(name).len()),
        [3, 2, 3]
    );
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn imdb_yields_records_from_the_title_page_and_the_plot_summary() {
    let server = start_site(|request| {
        let id = request.path.split('/').nth(2)?;
        let outline = json!({
            "id": id,
            "titleText": {"text": "Any"},
            "plot": {"plotText": {"plainText": "A ferry is late."}},
        });
        let next_data = json!({"props": {"pageProps": {"aboveTheFoldData": outline}}});
        let synopsis_html = "<ul data-testid=\"sub-section-synopsis\">\
                             <li>A ferry is late, and so the wedding is off.</li></ul>";
        let synopsis_html = if request.path.contains("plotsummary") { synopsis_html } else { "" };
        Some(MockResponse::ok(format!(
            "<html>{synopsis_html}<script id=\"__NEXT_DATA__\">{next_data}</script></html>"
        )))
    });
    let project = CrawlProject::new(1).with_source("imdb", &server, "");
    project.run();
    let plots: Vec<_> =
        project.read_records("imdb").into_iter().map(|record| record.synopsis.unwrap()).collect();
    assert_eq!(plots, ["A ferry is late.", "A ferry is late, and so the wedding is off."]);
}

#[test]
fn extraction_rejects_a_wrong_year_drops_placeholders_and_decodes_windows_1252() {
    let server = start_site(|request| {
        let film = parse_requested_film(request)?;
        Some(match parse_requested_number(request)? {
            1 => MockResponse::ok(render_html(&MockFilm { year: 2011, ..film })),
            2 => MockResponse::ok(render_html(&MockFilm {
                plot: "No plot yet. Be the first to add one!".into(),
                ..film
            })),
            _ => {
                let page = render_html(&MockFilm {
                    plot: "Am@lie runs a ferry across the bay.".into(),
                    ..film
                });
                let page = page
                    .replace("<head>", "<head><meta charset=windows-1252>")
                    .replace("Am@", "Am\0");
                // 0xE9 is `é` in Windows-1252.
                let bytes: Vec<u8> =
                    page.bytes().map(|byte| if byte == 0 { 0xE9 } else { byte }).collect();
                MockResponse::ok(bytes).header("content-type", "text/html")
            }
        })
    });
    let project = CrawlProject::new(3).with_site("site", &server, "licence = 'CC0'");
    project.run();
    assert_eq!(server.take_requests().iter().filter_map(parse_requested_film).count(), 3);
    let records = project.read_records("site");
    let synopses: Vec<_> =
        records.iter().map(|record| (record.item_id.0, record.synopsis.as_deref())).collect();
    assert_eq!(synopses, [(2, None), (3, Some("Amélie runs a ferry across the bay."))]);
    assert_eq!(records[1].url, Some(format!("{}/film/tt0000003", server.base_url())));
    assert_eq!(records[1].licence.as_deref(), Some("CC0"));
}

#[test]
fn a_changed_selector_reparses_the_archive_without_requests() {
    let server = start_site(|request| {
        Some(MockResponse::ok(
            render_html(&parse_requested_film(request)?)
                + "<p class=tale>The pilot was a seal all along.</p>",
        ))
    });
    let project = CrawlProject::new(2).with_site("site", &server, "");
    project.run();
    server.take_requests();
    let project = project.with_site("site", &server, "selectors.synopsis = 'p.tale'");
    assert_eq!(project.run()[0], "extract");
    assert_eq!(
        project.read_records("site")[0].synopsis.as_deref(),
        Some("The pilot was a seal all along.")
    );
    assert!(server.take_requests().is_empty());
}

#[test]
fn an_api_key_is_sent_only_to_its_host_and_never_stored() {
    let other_server = start_default_site();
    let other_url = other_server.base_url().to_owned();
    let server = MockServer::start(move |request| {
        let key = request.get_param("apikey");
        let escaped_key = key.replace('+', "%2B").replace('/', "%2F");
        match request.get_param("i") {
            "tt0000001" => MockResponse::status(500)
                .body(compress_gzip(key.as_bytes()))
                .header("content-encoding", "gzip"),
            "tt0000002" => MockResponse::status(302)
                .header("location", format!("{other_url}/?apikey={escaped_key}")),
            "tt0000003" => {
                MockResponse::json(&json!({"Response": "False", "Error": format!("Odd: {key}")}))
            }
            _ => build_omdb_response(request).header("x-echo", key),
        }
    })
    .unwrap();
    let stopped_server = start_default_site();
    let project = CrawlProject::new(4).with_source("omdb", &server, "").with_source(
        "tmdb",
        &stopped_server,
        "",
    );
    // Connection errors include the request URL, so they must be redacted too.
    drop(stopped_server);
    project.assert_failure(&["run"], &["OMDB_API_KEY"]);
    let output_text = run_with_api_keys(&project);

    assert!(
        server
            .take_requests()
            .iter()
            .all(|request| request.get_param("apikey") == API_KEY && request.path == "/")
    );
    let redirected_requests = other_server.take_requests();
    assert_eq!(list_paths(&redirected_requests), ["/robots.txt", "/"]);
    assert!(redirected_requests[1].get_param("apikey").is_empty());
    assert_eq!(project.read_records("omdb").len(), 1);
    let file_contents = ["lake/manifests/00000001.json", "lake/cache/archive/omdb.json"]
        .map(|name| fs::read_to_string(project.resolve_path(name)).unwrap());
    let all_text = format!(
        "{output_text} {file_contents:?} {:?} {:?} {}",
        project.read_fetches(),
        project.read_records("omdb"),
        project.read_archive_text()
    );
    assert!(!all_text.contains("k3y"));
    assert_eq!(all_text.matches("\r\n\r\nREDACTED").count(), 4);
}

#[test]
fn an_exhausted_omdb_quota_ends_the_crawl_and_the_next_run_resumes() {
    let request_count = AtomicUsize::new(0);
    let server = MockServer::start(move |request| match request_count.fetch_add(1, SeqCst) {
        3 => MockResponse::status(401)
            .body(json!({"Response": "False", "Error": "Request limit reached!"}).to_string()),
        _ => build_omdb_response(request),
    })
    .unwrap();
    let project = CrawlProject::new(6).with_source("omdb", &server, "concurrency = 1");
    assert!(run_with_api_keys(&project).contains("quota"));
    assert_eq!(server.take_requests().len(), 4);
    assert_eq!(project.read_records("omdb").len(), 3);
    assert_eq!(project.read_fetches().last().unwrap().outcome, Outcome::Quota);
    run_with_api_keys(&project);
    assert_eq!(server.take_requests().len(), 3);
    assert_eq!(project.read_records("omdb").len(), 6);
}

#[test]
fn a_rejected_api_key_is_not_retried() {
    let server = MockServer::start(|_| {
        MockResponse::status(401).body(json!({"success": false, "status_code": 7}).to_string())
    })
    .unwrap();
    let project = CrawlProject::new(6).with_source("tmdb", &server, "");
    assert!(run_with_api_keys(&project).contains("refused the API key"));
    assert_eq!(server.take_requests().len(), 1);
}

#[test]
fn a_tmdb_invalid_id_error_is_a_missing_page_despite_status_500() {
    let error_body = json!({"success": false, "status_code": 44}).to_string();
    let server =
        MockServer::start(move |_| MockResponse::status(500).body(error_body.clone())).unwrap();
    let project = CrawlProject::new(1).with_source("tmdb", &server, "");
    run_with_api_keys(&project);
    assert_eq!(server.take_requests().len(), 1);
    assert_eq!(project.read_outcomes(1), [Outcome::Missing]);
}

#[test]
fn tmdb_responses_expire_after_keep_days_even_offline() {
    let server = MockServer::start(build_tmdb_response).unwrap();
    let project = CrawlProject::new(2).with_source("tmdb", &server, "keep_days = 9999");
    run_with_api_keys(&project);
    assert_eq!(project.read_records("tmdb")[1].synopsis, Some(create_film(2).plot));
    let settings = [(
        "tmdb".into(),
        guru_crawler::SourceSettings { keep_days: Some(9999.0), ..Default::default() },
    )];
    assert_eq!(guru_crawler::get_storage_limits(&settings.into())["tmdb"].as_secs(), 180 * 86_400);

    let project = project
        .with_source("tmdb", &server, "keep_days = 1e-9")
        .with_crawler_settings("offline = true");
    project.run();
    assert!(project.read_records("tmdb").is_empty());
    assert!(!project.read_archive_text().contains("ferry"));
}

/// The name and content of each IMDb data set. The `Unlisted` rows match no catalogue item.
const BULK_FILES: [(&str, &str); 4] = [
    (
        "title.basics",
        "tconst\ttitleType\tprimaryTitle\toriginalTitle\tstartYear\tgenres\n\
         tt0000001\tmovie\t\"Tide\t\\N\t1951\tWar\n\
         tt0000002\tmovie\tEbb\t\\N\t1952\t\\N\n\
         tt0000009\tmovie\tUnlisted\t\\N\t1959\t\\N\n",
    ),
    ("title.crew", "tconst\tdirectors\twriters\ntt0000001\tnm1\t\\N\ntt0000009\tnm9\t\\N\n"),
    ("title.principals", "tconst\tordering\tnconst\tcategory\ntt0000001\t1\tnm2\tactress\n"),
    ("name.basics", "nconst\tprimaryName\nnm1\tAda Roe\nnm2\tEve Lam\nnm9\tUnlisted\n"),
];

#[test]
fn imdb_bulk_files_are_filtered_to_the_catalogue_whether_downloaded_or_local() {
    let server = start_site(|request| {
        let (_, rows) =
            BULK_FILES.iter().find(|(name, _)| request.path == format!("/{name}.tsv.gz"))?;
        let full_response =
            MockResponse::ok(compress_gzip(rows.as_bytes())).header("etag", "\"1\"");
        Some(if request.header("if-none-match").is_empty() {
            full_response
        } else {
            MockResponse::status(304)
        })
    });
    for (settings, expected_request_count) in [("max_age_days = 0", 8), ("held = ['dumps']", 0)] {
        let project = CrawlProject::new(2).with_source("imdb_bulk", &server, settings);
        for (name, rows) in BULK_FILES {
            project.write(&format!("dumps/{name}.tsv"), rows);
        }
        project.run();
        assert!(!project.run().contains(&"extract".into()));
        let records = project.read_records("imdb_bulk");
        assert_eq!(
            [&records[0].genres, &records[0].directors, &records[0].stars],
            [&["War"], &["Ada Roe"], &["Eve Lam"]]
        );
        assert_eq!(records.len(), 2);
        assert_eq!(server.take_requests().len(), expected_request_count);
        assert!(!project.read_archive_text().contains("Unlisted"));
    }
}

#[test]
fn local_pages_are_imported_from_directories_and_warc_files_and_not_fetched() {
    let server = start_default_site();
    let project =
        CrawlProject::new(5).with_site("site", &server, "held = ['saved', 'old.warc.gz']");
    project.assert_failure(&["run"], &["saved"]);
    let page = render_html(&create_film(3));
    let http_response = format!(
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{:x}\r\n{page}\r\n0\r\n\r\n",
        page.len()
    );
    let warc = format!(
        "WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2020-01-02T03:04:05Z\r\n\
         WARC-Target-URI: <http://films.test/3>\r\nContent-Length: {}\r\n\r\n{http_response}\r\n\r\n",
        http_response.len()
    );
    // The second record is truncated.
    project.write("old.warc.gz", compress_gzip(format!("{warc}{}", &warc[..200]).as_bytes()));
    project
        .write("saved/one.html", render_html(&create_film(1)))
        .write("saved/deep/two.html.gz", compress_gzip(render_html(&create_film(2)).as_bytes()));
    project
        .write("saved/wrong_year.html", render_html(&MockFilm { year: 2004, ..create_film(4) }))
        .write("saved/logo.png", [0x89, 0, 1]);
    project.run();

    assert_eq!(
        list_paths(&server.take_requests()),
        ["/robots.txt", "/film/tt0000005", "/film/tt0000004"]
    );
    let records = project.read_records("site");
    assert_eq!(records.len(), 5);
    assert_eq!(records[2].url.as_deref(), Some("http://films.test/3"));
    assert_eq!(records[2].fetched_at.unwrap().to_string(), "2020-01-02T03:04:05Z");
    assert!(project.has_fetch_detail("truncated"));
    assert_eq!(project.run(), [""; 0]);

    project.write(
        "saved/one.html",
        render_html(&MockFilm { plot: "The ferry is sold to a circus.".into(), ..create_film(1) }),
    );
    project.run();
    assert_eq!(
        project.read_records("site")[0].synopsis.as_deref(),
        Some("The ferry is sold to a circus.")
    );
}

#[test]
fn invalid_source_settings_are_rejected_before_any_request() {
    let server = start_default_site();
    for (name, settings, expected_message) in [
        ("wikipeda", "", "no source `wikipeda`"),
        ("tcm", "requests_per_second = 0", "`requests_per_second` under [sources.tcm]"),
        ("tcm", "max_age_day = 3", "max_age_day"),
        ("tcm", "selectors.plot = 'p'", "plot"),
        ("tcm", "selectors.synopsis = 'p >'", "not a CSS selector"),
        ("omdb", "key_env = 'a1b2c3d4'", "not the key itself"),
        ("site", "path = '/film/{imdb}'", "{imdb_id}"),
        ("wikipedia", "path = '/wiki/{id}'", "does not apply"),
    ] {
        CrawlProject::new(1)
            .with_source(name, &server, settings)
            .assert_failure(&["run"], &[expected_message]);
    }
    assert!(server.take_requests().is_empty());
}
