//! Exit codes when stdout is closed, and the duration that a run reports.

use std::{fs, io, time::Instant};

use guru_schema::tables::RUNS;
use guru_testkit::{MockResponse, MockServer};

use crate::support::{Project, render_film_page};

/// Asserts the exit code of a command whose stdout is a pipe with no reader, as text and as JSON.
#[track_caller]
fn assert_exit_code_with_closed_stdout(project: &Project, args: &[&str], expected_code: i32) {
    for format_args in [&[][..], &["--json"]] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let output = project.build_command(args).args(format_args).stdout(writer).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected_code), "{args:?} {format_args:?}: {stderr}");
    }
}

#[test]
fn a_closed_stdout_does_not_change_the_exit_code_of_status_or_verify() {
    let project = Project::with_published_sample();
    for args in [&["status", "--max-age", "1h"][..], &["verify"], &["run"], &["metrics"]] {
        assert_exit_code_with_closed_stdout(&project, args, 0);
    }
    assert_exit_code_with_closed_stdout(&project, &["status", "--max-age", "1ms"], 4);
    let manifest = project.open_lake().latest().unwrap().manifest;
    fs::remove_file(project.resolve_path("lake").join(&manifest.tables["items"].files[0].path))
        .unwrap();
    assert_exit_code_with_closed_stdout(&project, &["verify"], 1);
}

#[test]
fn a_closed_stdout_does_not_change_the_exit_code_of_doctor() {
    let site = MockServer::start(|_| MockResponse::status(500)).unwrap();
    assert_exit_code_with_closed_stdout(&Project::with_mock_site(3, &site, ""), &["doctor"], 1);
}

#[test]
fn a_closed_stdout_does_not_change_the_exit_code_of_gc() {
    let site = MockServer::start(|request| render_film_page(request, "tale")).unwrap();
    let project = Project::with_mock_site(3, &site, "keep_days = 30");
    project.run();
    project.edit("pipelines.toml", |text| text.replace("keep_days = 30", "keep_days = 1e-9"));
    assert_exit_code_with_closed_stdout(&project, &["gc", "--dry-run"], 1);
}

#[test]
fn a_run_reports_its_wall_time() {
    let project = Project::with_sample();
    let start_time = Instant::now();
    let summary = project.assert_success(&["run"]);
    let process_seconds = start_time.elapsed().as_secs_f64();
    let report = project.run_json(&["run"]);
    let runs = project.open_lake().read_log(RUNS).unwrap();
    assert!(runs[0].seconds <= process_seconds);
    assert!(summary.contains(&format!("after {:.1} s.", runs[0].seconds)), "{summary}");
    assert_eq!(report["seconds"], runs[1].seconds);
}
