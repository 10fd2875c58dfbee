//! `guru explain`, and the `omissions` table behind it.

use guru_schema::{Row, tables::OMISSIONS};
use guru_testkit::{MockFilm, MockResponse, Sample};
use serde_json::{Value, json};

use super::{
    fixtures::{create_film, parse_requested_number, render_html, start_site},
    project::CrawlProject,
};
use crate::support::Project;

/// Lists `source part reason` for each thing that the item with `key` lacks.
fn list_missing(project: &Project, key: &str) -> Vec<String> {
    let explanation = project.run_json(&["explain", key]);
    let describe = |owner: &Value| -> Vec<String> {
        let source = owner["source"].as_str().unwrap_or("-");
        let parts = owner["missing"].as_array().unwrap().iter();
        parts
            .map(|row| format!("{source} {} {}", row["part"], row["reason"]).replace('"', ""))
            .collect()
    };
    let sources = explanation["sources"].as_array().unwrap();
    sources.iter().chain([&explanation]).flat_map(describe).collect()
}

#[test]
fn each_way_in_which_a_crawl_gives_no_record_has_its_reason() {
    let site = start_site(|request| match parse_requested_number(request) {
        None => Some(MockResponse::ok("User-agent: *\nDisallow: /film/tt0000001")),
        Some(2) => Some(MockResponse::status(404)),
        Some(3) => Some(MockResponse::status(500)),
        Some(4) => Some(MockResponse::ok("<html><body></body></html>")),
        Some(5) => {
            let film = MockFilm { title: "Dry Land".into(), year: 1930, ..create_film(5) };
            Some(MockResponse::ok(render_html(&film)))
        }
        Some(_) => None,
    });
    let project = CrawlProject::new(20).with_site("site", &site, "");
    project.edit("ml/links.csv", |text| text.replace("\n6,0000006,", "\n6,,6")).run();

    let reasons = ["disallowed", "not_found", "fetch_failed", "parse_error", "namesake", "no_id"];
    for (item_id, reason) in (1..).zip(reasons) {
        assert_eq!(
            list_missing(&project, &format!("#{item_id}")),
            [format!("site record {reason}")]
        );
    }
    assert_eq!(list_missing(&project, "#7"), [""; 0]);
    let text = project.assert_success(&["explain", "Harbour & Tide 5"]);
    assert!(text.contains("Dry Land") && text.contains("last request: "), "{text}");

    let blocking_site = start_site(|request| {
        parse_requested_number(request)
            .map(|_| MockResponse::status(429).header("retry-after", "86400"))
    });
    let project = project.with_site("shut", &blocking_site, "");
    project.run();
    assert_eq!(list_missing(&project, "#7"), ["shut record blocked"]);
    let project = project.with_site("late", &site, "");
    project.assert_success(&["run", "--offline"]);
    assert_eq!(list_missing(&project, "#7")[0], "late record not_fetched");
}

#[test]
fn records_files_have_reasons_that_incremental_builds_keep_current() {
    let sample = Sample::load();
    let films: Vec<_> = sample.films().collect();
    let project = Project::with_sample();
    let rows = [
        json!({"item_id": 1, "synopsis": "No overview found."}),
        json!({"item_id": 2, "synopsis": films[1].plot}),
        json!({"item_id": 3, "genres": ["Drama"]}),
        json!({"item_id": 4, "year": "soon"}),
        json!({"item_id": 5, "year": 1901, "url": "https://a.test/1", "synopsis": "Bakers feud."}),
        json!({"item_id": 5, "year": films[4].year, "url": "https://a.test/2"}),
        json!({"item_id": 151, "synopsis": "It is what it is."}),
    ];
    let subset: String = (1..=151).filter(|&id| id != 7).map(|id| format!("{id}\n")).collect();
    project
        .write("extra.jsonl", rows.map(|row| format!("{row}\n")).concat())
        .write("subset.csv", format!("item_id\n{subset}"))
        .append("sample/movies.csv", "151,Zzyzx (2001),(no genres listed)\n")
        .edit("pipelines.toml", |text| text.replace(".jsonl\"]", ".jsonl\", \"extra.jsonl\"]"))
        .append("pipelines.toml", "subset = 'subset.csv'\nincremental.enabled = true\n")
        .append("pipelines.toml", "ingest.max_reject_share = 0.5\n")
        .run();

    assert_eq!(list_missing(&project, "#1"), ["extra synopsis placeholder"]);
    assert!(list_missing(&project, "#2")[0].ends_with("synopsis duplicate"));
    assert_eq!(list_missing(&project, "#3"), ["extra synopsis no_text"]);
    assert_eq!(list_missing(&project, "#4"), ["extra record parse_error"]);
    assert_eq!(list_missing(&project, "#5"), ["extra record namesake"]);
    assert_eq!(list_missing(&project, "#7"), ["extra record not_found", "- list outside_subset"]);
    assert!(list_missing(&project, "Zzyzx").contains(&"- text_features too_short".into()));
    assert_eq!(project.run_json(&["explain", &films[0].title])["key"], "1");

    project.edit("extra.jsonl", |text| {
        text.replace(
            "No overview found.",
            "Rival bakers enter a contest for the only oven in town.",
        )
        .replace("\"genres\":[\"Drama\"]", "\"synopsis\":\"TBA\"")
    });
    project.run();
    assert_eq!(list_missing(&project, "#1"), [""; 0]);
    assert_eq!(list_missing(&project, "#3"), ["extra synopsis placeholder"]);
    let read_omissions = || {
        let mut rows = project.read_table(OMISSIONS);
        rows.sort_by(Row::compare);
        rows
    };
    let incremental_rows = read_omissions();
    project.assert_success(&["run", "--force"]);
    assert_eq!(read_omissions(), incremental_rows);
}
