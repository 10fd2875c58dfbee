//! Signals, concurrent runs, the run log, metrics, JSON logs and `guru schedule`.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use guru_schema::tables::{RUNS, RunOutcome::*, SYNOPSES};
use guru_testkit::MockServer;
use serde_json::Value;

use crate::support::{
    Project, assert_child_exit_code, assert_exit_code, parse_film_number, render_film_page,
    send_sigterm, spawn_piped, wait_until,
};

/// The number of the film whose response [`start_blocking_site`] delays.
const BLOCKED_FILM: usize = 10;

/// Starts a site whose response for [`BLOCKED_FILM`] blocks while the returned mutex is locked.
fn start_blocking_site() -> (MockServer, Arc<Mutex<()>>) {
    let response_lock = Arc::new(Mutex::new(()));
    let site_response_lock = response_lock.clone();
    let site = MockServer::start(move |request| {
        if parse_film_number(request) == Some(BLOCKED_FILM) {
            let _guard = site_response_lock.lock();
        }
        render_film_page(request, "tale")
    });
    (site.unwrap(), response_lock)
}

fn wait_for_blocked_request(site: &MockServer) {
    wait_until(|| {
        site.take_requests().iter().any(|request| parse_film_number(request) == Some(BLOCKED_FILM))
    });
}

#[test]
fn sigterm_cancels_a_run_and_the_next_run_resumes() {
    let (site, response_lock) = start_blocking_site();
    let project = Project::with_mock_site(20, &site, "concurrency = 1");
    let guard = response_lock.lock();
    let child = spawn_piped(&mut project.build_command(&["run"]));
    wait_for_blocked_request(&site);
    send_sigterm(&child);
    drop(guard);
    assert_child_exit_code(child, 75, &["stopped by a signal"]);
    assert_eq!(project.list_snapshots(), [0; 0]);

    site.take_requests();
    let built_stages = project.run();
    assert!(!built_stages.contains(&"ingest_movielens".into()));
    assert!(built_stages.contains(&"crawl".into()));
    assert!(site.take_requests().len() <= 13, "pages were fetched twice");
    assert_eq!(project.read_table(SYNOPSES).len(), 20);
    assert_eq!(project.read_run_outcomes(), [Stopped, Published]);
}

#[test]
fn a_concurrent_run_exits_with_75_while_the_first_holds_the_lock() {
    let (site, response_lock) = start_blocking_site();
    let project = Project::with_mock_site(20, &site, "");
    let guard = response_lock.lock();
    let first_run = spawn_piped(&mut project.build_command(&["run"]));
    wait_for_blocked_request(&site);
    assert_exit_code(&mut project.build_command(&["run"]), 75, &["cannot acquire the run lock"]);
    project.assert_success(&["gc"]);
    drop(guard);
    assert_child_exit_code(first_run, 0, &[]);
    assert_eq!(project.list_snapshots(), [1]);
    assert_eq!(project.read_run_outcomes(), [Overtaken, Published]);
}

#[test]
fn a_failed_stage_publishes_nothing_and_completed_stages_are_reused() {
    let project = Project::with_published_sample();
    let hashes_before = project.hash_tables();
    // A file at the path of the table directory makes the write fail.
    let table_directory = project.resolve_path("lake/tables/unnamed_families");
    let backup_directory = project.resolve_path("backup");
    fs::rename(&table_directory, &backup_directory).unwrap();
    fs::write(&table_directory, "not a directory").unwrap();
    project.append("pipelines.toml", "graphs.text.neighbours = 9\n");
    assert_exit_code(
        &mut project.build_command(&["run"]),
        1,
        &["families_text failed, so nothing was published"],
    );
    fs::remove_file(&table_directory).unwrap();
    fs::rename(&backup_directory, &table_directory).unwrap();
    assert_eq!(project.hash_tables(), hashes_before);
    assert_eq!(project.run(), ["families_text", "families_names"]);
    assert_ne!(project.hash_tables()["edges_text"], hashes_before["edges_text"]);
}

#[test]
fn every_run_is_logged_and_an_idle_one_counts_as_fresh() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "metrics_file = 'guru.prom'\n");
    let status_command = |max_age| project.build_command(&["status", "--max-age", max_age]);
    assert_exit_code(&mut status_command("1h"), 4, &["stale"]);
    project.run();
    assert_eq!(
        project.read_table(RUNS)[0].run_id,
        project.open_lake().latest().unwrap().manifest.run_id
    );
    let get_fresh_at = || project.run_json(&["status"])["fresh_at"].clone();
    let fresh_at_after_publish = get_fresh_at();
    project.run();
    let fresh_at_after_idle_run = get_fresh_at();
    project.write("sample/movies.csv", "nonsense");
    assert_exit_code(&mut project.build_command(&["run"]), 1, &[]);
    assert_ne!(fresh_at_after_publish, fresh_at_after_idle_run);
    assert_eq!(get_fresh_at(), fresh_at_after_idle_run);
    assert_exit_code(&mut status_command("1h"), 0, &[]);
    assert_exit_code(&mut status_command("1ms"), 4, &["stale"]);
    assert_exit_code(&mut status_command("soon"), 2, &["26h"]);

    let runs = project.run_json(&["runs"]);
    assert_eq!([0, 1, 2].map(|index| &runs[index]["outcome"]), ["published", "idle", "failed"]);
    assert!(runs[2]["error"].as_str().unwrap().contains("movies.csv"));
    let metrics = fs::read_to_string(project.resolve_path("guru.prom")).unwrap();
    assert_eq!(metrics, project.assert_success(&["metrics"]));
    for (prefix, suffix) in [
        ("guru_last_run_success{", "} 0"),
        ("guru_runs_total{", "outcome=\"idle\"} 1"),
        ("guru_table_rows{", "table=\"items\"} 150"),
        ("guru_source_items{", "source=\"sample\",field=\"synopsis\"} 150"),
    ] {
        assert!(
            metrics.lines().any(|line| line.starts_with(prefix) && line.ends_with(suffix)),
            "{metrics}"
        );
    }
}

#[test]
#[ignore = "needs Python with prometheus-client"]
fn the_prometheus_client_parses_the_metrics() {
    let project = Project::with_sample();
    project.edit("pipelines.toml", |text| text.replace("\"lake\"", r#"'a "b" \c'"#)).run();
    project.write("guru.prom", project.assert_success(&["metrics"]));
    let script = r#"
from prometheus_client.parser import text_string_to_metric_families as parse
samples = [sample for family in parse(open("guru.prom").read()) for sample in family.samples]
assert len(samples) > 50 and all(sample.labels["lake"].endswith('a "b" \\c') for sample in samples)"#;
    assert_exit_code(
        std::process::Command::new("python3")
            .args(["-c", script])
            .current_dir(project.resolve_path("")),
        0,
        &[],
    );
}

#[test]
fn every_json_log_line_parses_including_the_final_error() {
    let project = Project::with_sample();
    project
        .append("pipelines.toml", "audits.min_coverage = 1.0\n")
        .truncate_lines("sample/records.jsonl", 99);
    let logs =
        assert_exit_code(&mut project.build_command(&["run", "--log-format", "json"]), 3, &[]);
    let lines: Vec<Value> = logs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["stage"] == "merge" && line["seconds"].is_number()));
    let last_line = lines.last().unwrap();
    assert_eq!(last_line["level"], "ERROR");
    assert_eq!(last_line["exit_code"], 3);
}

#[test]
fn schedule_follows_its_cron_expressions_and_continues_after_a_failed_run() {
    let project = Project::with_sample();
    assert_exit_code(&mut project.build_command(&["schedule"]), 1, &["nothing", "schedule = "]);
    project.append("pipelines.toml", "schedule = 'nightly'\n");
    assert_exit_code(&mut project.build_command(&["schedule"]), 1, &["line 7", "not a cron line"]);
    project.edit("pipelines.toml", |text| text.replace("nightly", "30 3 29 2 *"));
    let mut dry_run = project.build_command(&["schedule", "--dry-run"]);
    let stdout = dry_run.env("TZ", "EST5").output().unwrap().stdout;
    assert!(String::from_utf8(stdout).unwrap().contains("-02-29T08:30:00Z"));

    project.edit("pipelines.toml", |text| text.replace("30 3 29 2 *", "* * * * * *"));
    project.append(
        "pipelines.toml",
        "gc = { schedule = '* * * * * *', keep = 1, keep_for = '0', grace = '0' }\n",
    );
    project.run();
    let ratings = fs::read_to_string(project.resolve_path("sample/ratings.csv")).unwrap();
    project.write("sample/ratings.csv", "nonsense");
    let daemon = spawn_piped(&mut project.build_command(&["schedule"]));
    wait_until(|| project.read_run_outcomes().contains(&Failed));
    project.write("valid_ratings.csv", ratings + "9999,1,5,0\n");
    fs::rename(
        project.resolve_path("valid_ratings.csv"),
        project.resolve_path("sample/ratings.csv"),
    )
    .unwrap();
    wait_until(|| project.list_snapshots() == [2]);
    send_sigterm(&daemon);
    assert_child_exit_code(daemon, 0, &["Removed snapshot 1"]);
}
