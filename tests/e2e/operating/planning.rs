//! `guru plan`, and partial runs with `--only`, `--from` and `--to`.

use guru_schema::tables::{EDGES_TEXT, FAMILIES, RunOutcome::*};
use guru_testkit::MockServer;
use serde_json::Value;

use crate::support::{Project, assert_exit_code, render_film_page};

/// Returns the names of the stages in `report` whose `field` equals `value`.
fn filter_stage_names<'a>(report: &'a Value, field: &str, value: &str) -> Vec<&'a str> {
    let stages = report["stages"].as_array().unwrap().iter().filter(|stage| stage[field] == value);
    stages.map(|stage| stage["name"].as_str().unwrap()).collect()
}

fn get_crawl_estimate(project: &Project) -> Value {
    let plan = project.run_json(&["plan"]);
    let stages = plan["stages"].as_array().unwrap();
    stages.iter().find(|stage| stage["name"] == "crawl").unwrap()["estimate"].clone()
}

#[test]
fn plan_reports_the_changed_setting_and_input_file() {
    let project = Project::with_published_sample();
    let plan = project.run_json(&["plan"]);
    assert_eq!(
        filter_stage_names(&plan, "action", "reuse").len(),
        plan["stages"].as_array().unwrap().len()
    );

    project.append("pipelines.toml", "graphs.text.neighbours = 9\n");
    let plan = project.run_json(&["plan"]);
    assert_eq!(filter_stage_names(&plan, "action", "build"), ["graph_text"]);
    assert_eq!(filter_stage_names(&plan, "action", "maybe"), ["families_text", "families_names"]);
    let stdout = project.append("sample/ratings.csv", "9999,1,5,0\n").assert_success(&["plan"]);
    for expected in ["pipeline.graphs.text.neighbours went from", "to 9", "ratings.csv changed"] {
        assert!(stdout.contains(expected), "{stdout}");
    }
    assert_eq!(project.read_run_outcomes(), [Published]);
}

#[test]
fn plan_estimates_crawl_requests_without_creating_a_lake() {
    let site = MockServer::start(|request| render_film_page(request, "tale")).unwrap();
    let project = Project::with_mock_site(29, &site, "");
    project.edit("pipelines.toml", |text| text.replace("= inf", "= 0.25"));
    let estimate = get_crawl_estimate(&project);
    assert_eq!(estimate["requests"], 30);
    assert_eq!(estimate["minutes"], Value::from(2.0));
    assert!(site.take_requests().is_empty());
    assert!(!project.resolve_path("lake").exists());

    project.edit("pipelines.toml", |text| text.replace("= 0.25", "= inf")).run();
    assert_eq!(site.take_requests().len(), 30);
    assert_eq!(get_crawl_estimate(&project)["requests"], 0);
}

#[test]
fn a_partial_run_publishes_only_when_all_tables_are_consistent() {
    let project = Project::with_sample();
    assert_exit_code(
        &mut project.build_command(&["run", "--only", "merge"]),
        1,
        &["never been built", "--to merge"],
    );
    assert_exit_code(
        &mut project.build_command(&["run", "--to", "grph"]),
        1,
        &["no stage `grph`", "graph_text"],
    );
    let report = project.run_json(&["run", "--to", "merge"]);
    assert!(report["snapshot"].is_null());
    assert!(filter_stage_names(&report, "status", "built").contains(&"merge"));
    assert!(!project.run().contains(&"merge".into()));

    project.append("pipelines.toml", "graphs.text.neighbours = 9\n");
    let stdout = project.assert_success(&["run", "--only", "graph"]);
    assert!(stdout.contains("Nothing was published"), "{stdout}");
    assert!(stdout.contains("families_text"), "{stdout}");
    assert_eq!(project.list_snapshots(), [1]);

    // The ratings change too, but stages outside the selection keep their previous outputs.
    project.append("sample/ratings.csv", "9999,1,5,0\n");
    let report = project.run_json(&["run", "--from", "graph_text"]);
    assert_eq!(filter_stage_names(&report, "status", "built"), ["families_text", "families_names"]);
    assert_eq!(report["snapshot"], 2);
    let report = project.run_json(&["run", "--only", "similar", "--force"]);
    assert_eq!(filter_stage_names(&report, "status", "built"), ["similar"]);
    assert_eq!(
        project.read_run_outcomes(),
        [Failed, Partial, Published, Partial, Published, Published]
    );
}

#[test]
fn downstream_stages_accept_an_empty_edge_table() {
    let project = Project::with_published_sample();
    project.append("pipelines.toml", "graphs.text.min_weight = 2.0\n").run();
    assert!(project.read_table(EDGES_TEXT).is_empty());
    assert_eq!(project.resolve_path("lake/latest/edges_text").read_dir().unwrap().count(), 1);
    assert!(project.read_table(FAMILIES).iter().all(|family| family.rationale.name() != "text"));
}
