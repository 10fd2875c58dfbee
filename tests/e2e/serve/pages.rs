//! The content, links and HTML escaping of the pages.

mod catalogue;
mod lake;

use std::{collections::BTreeSet, fs};

use guru_lake::{Lake, Location};
use guru_schema::{
    TimestampMicros,
    tables::{FETCHES, Fetch, LABELS, Outcome},
};
use serde_json::{Value, json};

use super::client::{Server, extract_attribute_values};
use crate::support::Project;

/// Returns the text of `page`, with one space in place of each run of tags and white space.
fn extract_text(page: &str) -> String {
    let fragments = page.split('<').filter_map(|part| Some(part.split_once('>')?.1));
    Vec::from_iter(fragments.flat_map(str::split_whitespace)).join(" ")
}

#[track_caller]
pub fn read_page_text(server: &Server, path: &str) -> String {
    extract_text(&server.get_page(path))
}

#[track_caller]
pub fn assert_contains_all(text: &str, expected_substrings: &[&str]) {
    for expected in expected_substrings {
        assert!(text.contains(expected), "expected `{expected}` in:\n{text}");
    }
}

/// Returns the path and body of one page of each type that mentions items.
pub fn fetch_all_page_types(
    server: &Server,
    item_id: &str,
    other_id: &str,
) -> Vec<(String, String)> {
    [
        "/?round=1",
        "/?q=%22%3E%3Cmark%3E",
        "/items",
        "/items/ITEM",
        "/items/OTHER",
        "/items/ITEM/like/OTHER",
        "/families",
        "/families/provenance/ITEM",
        "/dialogue/ITEM",
        "/dialogue/ITEM?stop=true",
        "/dialogue/ITEM?with=OTHER&wish=space",
        "/label",
        "/label/ITEM",
        "/study",
        "/study/7",
        "/study/7/ITEM",
        "/lake",
    ]
    .map(|path| path.replace("ITEM", item_id).replace("OTHER", other_id))
    .map(|path| (path.clone(), server.get_page(&path)))
    .into()
}

#[test]
fn markup_in_any_field_is_escaped() {
    // Ingest removes complete tags. An unclosed one reaches the pages, and is as dangerous there.
    const MARKUP: &str = r#""' onclick="x"><mark"#;
    let project = Project::with_sample();
    let read_file = |name| fs::read_to_string(project.resolve_path(name)).unwrap();
    let csv_markup = MARKUP.replace('"', "\"\"");
    let format_film_row = |line: &str| {
        let (id, rest) = line.split_once(',').unwrap();
        format!("{id},\"{csv_markup} {id} (1990)\",{}\n", rest.rsplit(',').next().unwrap())
    };
    let films: String =
        read_file("sample/movies.csv").lines().skip(1).map(format_film_row).collect();
    project.write("sample/movies.csv", format!("movieId,title,genres\n{films}"));
    let inject_markup = |line: &str| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        let escaped = MARKUP.replace('<', "&lt;").replace('>', "&gt;");
        record["synopsis"] = json!(format!("{escaped} {}", record["synopsis"].as_str().unwrap()));
        record["licence"] = json!(MARKUP);
        record["url"] = json!("javascript:void(0)");
        record["directors"] = json!([MARKUP]);
        record["source"] = json!("tmdb");
        format!("{record}\n")
    };
    project.write(
        "sample/records.jsonl",
        read_file("sample/records.jsonl").lines().map(inject_markup).collect::<String>(),
    );
    project.run();
    let fetch = Fetch {
        source: MARKUP.into(),
        item_id: None,
        url: String::new(),
        outcome: Outcome::Blocked,
        status: None,
        fetched_at: TimestampMicros::now(),
        subject: None,
        detail: None,
    };
    project.open_lake().append_log(FETCHES, &mut [fetch]).unwrap();

    for (path, page) in fetch_all_page_types(&Server::start(&project), "1", "2") {
        assert!(!page.contains("<mark") && !page.contains("onclick=\""), "{path}:\n{page}");
        assert!(!page.contains("javascript:"), "{path}");
        assert!(page.contains("&#60;mark") || path == "/study", "{path} lacks the escaped markup");
        assert!(page.contains("not endorsed, certified, or otherwise approved by TMDB"), "{path}");
    }
}

#[test]
fn every_local_link_resolves() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let mut links = BTreeSet::new();
    for (path, page) in fetch_all_page_types(&server, "1", "2") {
        assert!(!page.contains("TMDB"), "{path}");
        let local_links = extract_attribute_values(&page, "href=\"/")
            .into_iter()
            .chain(extract_attribute_values(&page, "src=\"/"));
        links.extend(
            local_links
                .map(|link| format!("/{}", link.replace("&#38;", "&").replace("&amp;", "&"))),
        );
    }
    assert!(links.len() > 50);
    for link in &links {
        // Asserts status 200.
        server.get_page(link);
    }
    server.get("/items/9999").assert_error(404, "<h1");
    server.get("/items/one").assert_error(400, "This address is mistyped");
    server.get("/dialogue/1?snapshot=1&seed=").assert_error(400, "This address is mistyped");
    server.get("/dialogue/1?snapshot=1&answers=99").assert_error(400, "does not answer");

    let film_page = server.get_page("/items/1");
    for expected_text in
        ["Steven Spielberg", "a model-written sample synopsis", "may give away the ending"]
    {
        assert!(film_page.contains(expected_text), "{expected_text}");
    }
    assert_eq!(film_page.matches(r#"<svg class="arcs""#).count(), 3);
}

#[test]
fn pages_use_the_declared_item_noun() {
    let project = crate::files::publish_books_example();
    let server = Server::start(&project);
    let items_page = server.get_page("/items");
    let book_ids = extract_attribute_values(&items_page, r#"<a href="/items/"#);
    for (path, page) in fetch_all_page_types(&server, book_ids[0], book_ids[1]) {
        assert!(!page.to_lowercase().contains("film"), "{path}:\n{page}");
        assert!(!page.to_lowercase().contains("you enjoyed"), "{path}:\n{page}");
    }
    assert!(server.get_page("/").contains("Name a book you borrowed"));
    assert!(server.get_page(&format!("/items/{}", book_ids[0])).contains("<dt>Authors</dt>"));
}

#[test]
fn lake_page_shows_history_and_audits() {
    let project = Project::with_published_sample();
    project.assert_success(&["tag", "launch"]);
    assert_eq!(project.run(), [""; 0]);
    let page = Server::start(&project).get_page("/lake");
    for expected_text in
        [">launch<", ">published<", ">idle<", "passed\">Keys: ", "graph_text", "100.0%"]
    {
        assert!(page.contains(expected_text), "no `{expected_text}` in:\n{page}");
    }
    assert_eq!(page.matches(r#"<svg class="histogram""#).count(), 6);
}

#[test]
fn pages_ignore_unknown_parameters_and_the_api_rejects_them() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let mut paths =
        Vec::from_iter(fetch_all_page_types(&server, "1", "2").into_iter().map(|(path, _)| path));
    paths.push("/find?wish=space".into());
    for path in paths {
        let separator = if path.contains('?') { '&' } else { '?' };
        // Asserts status 200.
        server.get_page(&format!("{path}{separator}utm_source=news&fbclid=a_1"));
    }
    server.get("/api/dialogue/1?utm_source=news").assert_error(400, "utm_source");
}

#[test]
#[ignore = "needs an S3 server"]
fn pages_labels_and_new_snapshots_are_served_from_s3() {
    let project = Project::with_sample();
    let lake_url = crate::s3::move_to_s3(&project);
    project.run();
    let server = Server::spawn(&mut project.build_command(&["serve", "--lake", &lake_url]));
    fetch_all_page_types(&server, "1", "2");
    server.post_label("ann", 1, 2, "similar");
    let lake = Lake::open(Location::parse(&lake_url, ".".as_ref()).unwrap()).unwrap();
    assert_eq!(lake.read_log(LABELS).unwrap().len(), 1);

    assert!(project.run().contains(&"similar_model".into()));
    server.wait_for_snapshot(2);
    project.truncate_lines("sample/ratings.csv", 3001).assert_failure(&["run"], &["audits"]);
    let expected = ["The last run failed its audits", "Snapshots 1 to 2", "List churn", "Labels 1"];
    assert_contains_all(&read_page_text(&server, "/lake"), &expected);
    server.get_page("/dialogue/1?snapshot=1&seed=7");
    assert!(!project.resolve_path("lake").exists());
}
