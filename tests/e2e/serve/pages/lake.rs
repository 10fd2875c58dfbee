//! The lake page, and `guru runs`.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use guru_testkit::{MockResponse, MockServer};

use super::{assert_contains_all, read_page_text};
use crate::{
    serve::client::Server,
    support::{Project, parse_film_number, render_film_page},
};

#[test]
fn a_failed_run_is_reported_on_top_until_a_run_succeeds() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let read_notice =
        || read_page_text(&server, "/lake").split(" The lake Snapshot").next().unwrap().to_owned();
    assert!(!read_notice().contains("failed"));

    let ratings = fs::read(project.resolve_path("sample/ratings.csv")).unwrap();
    project.truncate_lines("sample/ratings.csv", 3001).assert_failure(&["run"], &["audits"]);
    let expected = ["failed its audits", "Rows ratings went from", "Restore the missing rows"];
    assert_contains_all(&read_notice(), &expected);
    let page = server.get_page("/lake");
    let (_, refused_row) = page.split_once(">refused<").unwrap();
    assert!(refused_row.split("</tr>").next().unwrap().ends_with(">–</td>"), "{refused_row}");

    let runs = project.assert_success(&["runs", "-n", "1"]);
    let words: Vec<&str> = runs.split_whitespace().collect();
    assert_contains_all(
        &words.join(" "),
        &["ratings went from", "`interactions` to that directory"],
    );
    let outcome_index = words.iter().position(|&word| word == "refused").unwrap();
    assert!(words[outcome_index + 1].contains('.'), "expected seconds, not a snapshot:\n{runs}");

    let records = fs::read(project.resolve_path("sample/records.jsonl")).unwrap();
    fs::remove_file(project.resolve_path("sample/records.jsonl")).unwrap();
    project.assert_failure(&["run"], &["sample/records.jsonl"]);
    assert_contains_all(
        &read_notice(),
        &["The last run failed", "2 runs have failed", "sample/records.jsonl"],
    );
    // The error names a path, which visitors to a shared server do not see.
    let mut command = project.build_command(&["serve", "--allow-host", "films.example"]);
    let visitor_text = read_page_text(&Server::spawn(command.env_remove("GURU_TOKEN")), "/lake");
    assert_contains_all(&visitor_text, &["The last run failed", "ratings went from", "guru runs"]);
    assert!(
        !visitor_text.contains("sample/") && !visitor_text.contains("/sample"),
        "{visitor_text}"
    );

    project.write("sample/ratings.csv", ratings).write("sample/records.jsonl", records).run();
    assert!(!read_notice().contains("failed"));
}

#[test]
fn trends_and_input_ages_follow_the_snapshots() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    assert_contains_all(&read_page_text(&server, "/lake"), &["Trends need two snapshots"]);

    project.truncate_lines("sample/records.jsonl", 141).run();
    server.wait_for_snapshot(2);
    let changed_share = project.run_json(&["diff"])["top_tens"]["changed_share"].as_f64().unwrap();
    assert!(changed_share > 0.001);
    assert_contains_all(
        &read_page_text(&server, "/lake"),
        &[
            "Films 150 Constant",
            "Coverage 94.0% 94.0% to 100.0%",
            &format!("List churn {:.1}%", 100.0 * changed_share),
        ],
    );
    let page = server.get_page("/lake");
    for (file_name, expected) in [("records.jsonl", "snapshot 2<"), ("movies.csv", "snapshot 1<")] {
        let row = page.lines().find(|line| line.contains(&format!("<code>{file_name}<"))).unwrap();
        assert!(row.contains(expected), "{row}");
    }
}

#[test]
fn a_failing_source_is_reported() {
    let is_failing = Arc::new(AtomicBool::new(false));
    let site_is_failing = is_failing.clone();
    let site = MockServer::start(move |request| match parse_film_number(request) {
        Some(_) if site_is_failing.load(SeqCst) => MockResponse::status(500),
        _ => render_film_page(request, "tale"),
    })
    .unwrap();
    let project = Project::with_mock_site(12, &site, "max_age_days = 0");
    project.run();
    let server = Server::start(&project);
    assert_contains_all(&read_page_text(&server, "/lake"), &["Reels working", "12 fetched"]);
    assert_contains_all(&read_page_text(&server, "/items/1"), &["fetched, HTTP 200"]);

    is_failing.store(true, SeqCst);
    project.run();
    assert_contains_all(&read_page_text(&server, "/lake"), &["Reels is failing", "Reels failing"]);
}

#[test]
fn a_stale_input_is_reported() {
    let project = Project::new();
    project
        .write("items.csv", "item_id,title\n1,Lantern\n")
        .write("events.csv", "user_id,item_id,rating,timestamp\n1,1,4,2024-01-01\n")
        .write(
            "pipelines.toml",
            "[pipelines.shop]\nsources = []\nitems = 'items.csv'\n\
             interactions = { file = 'events.csv', max_age = '36h' }",
        )
        .run();
    let text = read_page_text(&Server::start(&project), "/lake");
    assert_contains_all(&text, &["An input is stale", "ago stale 1"]);
}
