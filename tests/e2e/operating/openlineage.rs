//! OpenLineage events, in a file and at a collector.

use std::{fs, process::Command};

use guru_schema::tables::RATINGS;
use guru_testkit::{MockResponse, MockServer};
use serde_json::Value;

use crate::support::{Project, assert_exit_code};

/// Runs the sample pipeline twice: it publishes, then fails on a missing file.
fn create_project_with_events() -> Project {
    let project = Project::with_sample();
    project.append("pipelines.toml", "lineage_file = 'lineage/events.jsonl'\n").run();
    fs::remove_file(project.resolve_path("sample/records.jsonl")).unwrap();
    project.assert_failure(&["run"], &["records.jsonl"]);
    project
}

fn find_dataset<'a>(datasets: &'a Value, suffix: &str) -> &'a Value {
    let has_suffix = |dataset: &&Value| dataset["name"].as_str().unwrap().ends_with(suffix);
    datasets.as_array().unwrap().iter().find(has_suffix).unwrap()
}

#[test]
fn events_give_each_stages_inputs_outputs_and_row_counts() {
    let project = create_project_with_events();
    let text = fs::read_to_string(project.resolve_path("lineage/events.jsonl")).unwrap();
    let events: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
    let list_events = |job_name: &str| {
        Vec::from_iter(events.iter().filter(|event| event["job"]["name"] == job_name))
    };

    let pipeline_name = events[0]["job"]["name"].as_str().unwrap();
    let pipeline_events = list_events(pipeline_name);
    let event_types = Vec::from_iter(pipeline_events.iter().map(|event| &event["eventType"]));
    assert_eq!(event_types, ["START", "COMPLETE", "START", "FAIL"]);
    let published_table = find_dataset(&pipeline_events[1]["outputs"], "/lake/tables/similar");
    assert_eq!(published_table["facets"]["version"]["datasetVersion"], "1");
    let error_facet = &pipeline_events[3]["run"]["facets"]["errorMessage"];
    assert!(error_facet["message"].as_str().unwrap().contains("records.jsonl"));

    let [start, end] = list_events(&format!("{pipeline_name}.biases"))[..] else {
        panic!("expected two events of `biases`")
    };
    assert_eq!(start["run"], end["run"]);
    assert_eq!(end["run"]["facets"]["parent"]["run"]["runId"], events[0]["run"]["runId"]);
    let input = find_dataset(&end["inputs"], "/tables/ratings");
    assert_eq!(
        input["inputFacets"]["inputStatistics"]["rowCount"],
        project.read_table(RATINGS).len()
    );
    let output = find_dataset(&end["outputs"], "/tables/item_biases");
    assert_eq!(output["outputFacets"]["outputStatistics"]["rowCount"], 150);
    assert!(text.contains("/sample/ratings.csv\""));
}

#[test]
fn a_collector_receives_events_and_its_failure_does_not_fail_the_run() {
    let project = Project::with_sample();
    let run_with_collector = |url: &str, expected_stderr: &[&str]| {
        let mut command = project.build_command(&["run"]);
        command.env("OPENLINEAGE_URL", url).env("OPENLINEAGE_API_KEY", "secret");
        assert_exit_code(&mut command, 0, expected_stderr);
    };

    let collector = MockServer::start(|_| MockResponse::status(201)).unwrap();
    run_with_collector(collector.base_url(), &[]);
    let requests = collector.take_requests();
    assert!(requests.len() > 20);
    for request in requests {
        assert_eq!(request.path, "/api/v1/lineage");
        assert_eq!(request.header("authorization"), "Bearer secret");
    }

    let failing_collector = MockServer::start(|_| MockResponse::status(503)).unwrap();
    run_with_collector(failing_collector.base_url(), &["OPENLINEAGE_URL", "503"]);
    run_with_collector("not a URL", &["OPENLINEAGE_URL"]);
}

#[test]
#[ignore = "needs Python with jsonschema, and OpenLineage's schemas"]
fn events_validate_against_the_specification() {
    let project = create_project_with_events();
    let script =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/operating/validate_openlineage.py");
    let mut command = Command::new("python3");
    command.arg(script).arg(project.resolve_path("lineage/events.jsonl"));
    assert_exit_code(&mut command, 0, &[]);
}
