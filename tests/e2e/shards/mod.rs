//! Stages computed in shards, from the command line and on Spark.

mod catalogue;

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt};

use guru_lake::{Lake, Location};
use guru_schema::tables::{LOGS, RUNS, RunOutcome};
use serde_json::{Value, json};

use crate::{
    analyst::{capture_stdout, create_command},
    s3::move_to_s3,
    support::Project,
};

/// Returns the checksum of every table except the logs.
/// Files are sorted, so equal rows give equal files.
fn hash_tables(lake: &Lake) -> Vec<(String, String)> {
    let tables = lake.latest().unwrap().manifest.tables.into_iter();
    let tables = tables.filter(|(name, _)| LOGS.iter().all(|log| log.name != name));
    tables.map(|(name, table)| (name, table.fingerprint())).collect()
}

/// Creates a project with the sample, to which `settings` may apply `subset.csv`.
fn create_sample_project(settings: &str) -> Project {
    let project = Project::with_sample();
    let rows: String = (10..=140).map(|item_id| format!("{item_id}\n")).collect();
    project.write("subset.csv", format!("item_id\n{rows}")).append("pipelines.toml", settings);
    project
}

fn hash_single_process_build(settings: &str) -> Vec<(String, String)> {
    let project = create_sample_project(settings);
    project.run();
    hash_tables(&project.open_lake())
}

fn is_shardable(stage_name: &str) -> bool {
    let group = stage_name.split('_').next().unwrap();
    ["features_search", "similar"].contains(&stage_name)
        || (["graph", "families"].contains(&group) && stage_name != "families_names")
}

/// Lists the stages that can be sharded, but that a run has built.
fn list_built_shardable_stages(lake: &Lake) -> Vec<String> {
    let built_stages = lake.read_log(RUNS).unwrap().into_iter().flat_map(|run| run.built);
    built_stages.filter(|name| is_shardable(name)).collect()
}

fn list_stages(report: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let stages = report["stages"].as_array().unwrap().iter();
    stages.map(|stage| (stage["name"].as_str().unwrap(), stage))
}

/// Computes every shard that a run's `report` lists as missing. Returns the names of their stages.
fn compute_missing_shards(project: &Project, report: &Value) -> BTreeSet<String> {
    let mut stage_names = BTreeSet::new();
    for (name, stage) in list_stages(report) {
        let Some(plan) = stage.get("shards") else { continue };
        for shard in plan["missing"].as_array().unwrap() {
            let shard = shard.as_u64().unwrap() as usize;
            assert_eq!(compute_shard(project, plan["plan"].as_str().unwrap(), shard), "built");
        }
        stage_names.insert(name.to_owned());
    }
    stage_names
}

/// Plans `shard_count` shards for a stage or stage group, and returns the plan names.
fn plan_shards(project: &Project, stage: &str, shard_count: usize) -> Vec<String> {
    let plans = project.run_json(&["shards", "plan", stage, "--count", &shard_count.to_string()]);
    plans.as_array().unwrap().iter().map(|plan| plan["plan"].as_str().unwrap().into()).collect()
}

/// Computes `shard` in an empty working directory, and returns the reported status.
fn compute_shard(project: &Project, plan: &str, shard: usize) -> Value {
    let lake = project.resolve_path("lake").display().to_string();
    let command = ["shards", "compute", plan, &shard.to_string(), "--lake", &lake];
    Project::new().run_json(&command)["status"].take()
}

fn build_features(settings: &str) -> Project {
    let project = create_sample_project(settings);
    project.assert_success(&["run", "--to", "features"]);
    project
}

#[test]
fn sharded_build_equals_single_process_build() {
    // The sample has two blocks of films, so a third shard of a graph is empty.
    for (settings, shard_count) in [
        ("", 3),
        ("preset = 'paper'\nsubset = 'subset.csv'\n", 2),
        (
            "graphs.text = { neighbours = 5, hub_correction = 0.5 }\ngraphs.ratings.min_weight = 2\n",
            2,
        ),
    ] {
        let project = build_features(settings);
        project.assert_success(&["run", "--to", "similar_model"]);
        project.assert_success(&["run", "--to", "ingest"]);
        for (group, plan_count) in [("graph", 3), ("families", 3), ("similar", 1)] {
            let plans = plan_shards(&project, group, shard_count);
            assert_eq!(plans.len(), plan_count);
            for plan in plans {
                for shard in (0..shard_count).rev() {
                    assert_eq!(compute_shard(&project, &plan, shard), "built");
                }
                project.assert_success(&["shards", "commit", &plan]);
            }
        }
        project.run();
        // `--to features` has built the search index, and no later run has repeated a sharded stage.
        assert_eq!(list_built_shardable_stages(&project.open_lake()), ["features_search"]);
        assert_eq!(
            hash_tables(&project.open_lake()),
            hash_single_process_build(settings),
            "{settings}"
        );
        assert!(plan_shards(&project, "graph", shard_count).is_empty());
    }
}

#[test]
fn run_with_shards_equals_single_process_run_under_exact_and_approximate_search() {
    for (neighbour_search, shard_count) in [("exact", "2"), ("approximate", "3")] {
        let expected_project = catalogue::create_project(neighbour_search);
        let expected_report = expected_project.run_json(&["run"]);

        let project = catalogue::create_project(neighbour_search);
        let mut report = project.run_json(&["run", "--shards", shard_count]);
        let mut sharded_stages = BTreeSet::new();
        for _ in 0..2 {
            assert_eq!(report["published"], false);
            sharded_stages.extend(compute_missing_shards(&project, &report));
            report = project.run_json(&["run", "--shards", shard_count, "--resume"]);
        }
        assert_eq!(report["published"], true);
        assert_eq!(project.hash_tables(), expected_project.hash_tables(), "{neighbour_search}");

        for ((name, stage), (_, expected)) in
            list_stages(&report).zip(list_stages(&expected_report))
        {
            assert_eq!(sharded_stages.contains(name), is_shardable(name), "{name}");
            let shardable_seconds = expected["shardable_cpu_seconds"].as_f64().unwrap();
            assert_eq!(shardable_seconds > 0.0, is_shardable(name), "{name}");
            assert!(shardable_seconds <= expected["cpu_seconds"].as_f64().unwrap(), "{name}");

            assert_eq!(stage["recall"], expected["recall"], "{name}");
            if ["graph_text", "graph_cover", "similar"].contains(&name) {
                assert_eq!(
                    stage["recall"].is_number(),
                    neighbour_search == "approximate",
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn resumed_run_ignores_later_input_changes_and_the_next_run_reads_them() {
    let project = Project::with_sample();
    let mut report = project.run_json(&["run", "--shards", "2"]);
    project.edit("sample/movies.csv", |text| text.replace("Jaws (1975)", "Jaws (1976)"));
    while !compute_missing_shards(&project, &report).is_empty() {
        report = project.run_json(&["run", "--shards", "2", "--resume"]);
    }
    assert_eq!(hash_tables(&project.open_lake()), hash_single_process_build(""));

    let output = project.assert_success(&["run", "--shards", "2"]);
    assert!(output.contains("graph_provenance-") && !output.contains("graph_text-"), "{output}");
    assert!(output.contains("guru run --shards 2 --resume"), "{output}");
    assert_eq!(project.list_snapshots(), [1]);
    assert_eq!(project.read_run_outcomes().last(), Some(&RunOutcome::Partial));
}

#[test]
fn plan_is_stored_once_and_replanned_after_garbage_collection() {
    let project = build_features("neighbour_search = 'approximate'\n");
    let name = plan_shards(&project, "graph_text", 2).remove(0);
    let count_plan_files =
        || fs::read_dir(project.resolve_path("lake/tables/shard_plans")).map_or(0, Iterator::count);
    assert_eq!(count_plan_files(), 1);
    project.assert_success(&["gc", "--grace", "0s"]);
    assert_eq!(count_plan_files(), 0);

    project.assert_failure(&["shards", "compute", &name, "0"], &["guru shards plan"]);
    assert_eq!(plan_shards(&project, "graph_text", 2), [name.as_str()]);
    assert_eq!(compute_shard(&project, &name, 0), "built");
}

#[test]
fn commit_requires_all_shards_and_each_step_is_idempotent() {
    let project = build_features("");
    let name = plan_shards(&project, "graph_text", 3).remove(0);
    let commit_args = ["shards", "commit", &name];
    assert_eq!([1, 1].map(|shard| compute_shard(&project, &name, shard)), ["built", "reused"]);
    project.assert_failure(&commit_args, &["missing", "N in 0, 2"]);
    let repeated_plan = &project.run_json(&["shards", "plan", "graph_text", "-n", "3"])[0];
    assert_eq!((&repeated_plan["plan"], &repeated_plan["missing"]), (&json!(name), &json!([0, 2])));

    // Simulates garbage collection of a shard's files.
    fs::remove_dir_all(project.resolve_path("lake/tables/edges_text")).unwrap();
    project.assert_failure(&commit_args, &["N in 0, 1, 2"]);
    for shard in 0..3 {
        assert_eq!(compute_shard(&project, &name, shard), "built");
    }
    assert_eq!(project.run_json(&commit_args)["status"], "built");
    assert_eq!(project.run_json(&commit_args)["status"], "reused");
    assert!(project.open_lake().try_latest().unwrap().is_none());
}

#[test]
fn shards_of_a_replaced_plan_are_not_reused() {
    let project = build_features("");
    let old_plan = plan_shards(&project, "graph_text", 1).remove(0);
    compute_shard(&project, &old_plan, 0);
    project.append("pipelines.toml", "graphs.text.neighbours = 7\n");
    project.assert_failure(&["shards", "commit", &old_plan], &["changed", "guru shards plan"]);
    let new_plan = plan_shards(&project, "graph_text", 1).remove(0);
    project.assert_failure(&["shards", "commit", &new_plan], &["missing"]);
    project.assert_failure(&["shards", "compute", &old_plan, "0"], &["replaced"]);

    let path = "lake/cache/shards/graph_text/plan.json";
    let mut stored_plan: Value =
        serde_json::from_slice(&fs::read(project.resolve_path(path)).unwrap()).unwrap();
    stored_plan["code"] = json!("an earlier version");
    project.write(path, stored_plan.to_string());
    project.assert_failure(&["shards", "compute", &new_plan, "0"], &["another version"]);
}

#[test]
fn invalid_shard_requests_name_the_cause() {
    let project = build_features("");
    project.assert_failure(&["shards", "plan", "crawl", "-n", "2"], &["`crawl`", "graph_text"]);
    project
        .assert_failure(&["shards", "plan", "families", "-n", "2"], &["graph_text is out of date"]);
    project.assert_failure(&["shards", "plan", "graph", "-n", "0"], &["--count"]);
    let name = plan_shards(&project, "graph_text", 2).remove(0);
    project.assert_failure(&["shards", "compute", &name, "2"], &["0 to 1"]);
    project.append("pipelines.toml", "incremental.enabled = true\n");
    project.assert_failure(&["shards", "plan", "graph", "-n", "2"], &["incremental"]);
    project.assert_failure(&["run", "--shards", "2"], &["incremental"]);
    project.assert_failure(&["run", "--resume"], &["--shards"]);
}

#[test]
#[ignore = "needs PySpark, Java and an S3 server"]
fn spark_build_on_s3_equals_single_process_build_despite_killed_tasks() {
    let expected_project = catalogue::create_project("approximate");
    expected_project.run();
    let project = catalogue::create_project("approximate");
    let guru = "./flaky-guru";
    let lake = move_to_s3(&project);
    project.write(guru, include_str!("flaky-guru.sh"));
    fs::set_permissions(project.resolve_path(guru), fs::Permissions::from_mode(0o755)).unwrap();
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/spark/refresh.py");
    let cluster = [
        "--master=local-cluster[2,1,1024]",
        "--conf=spark.ui.enabled=false",
        "--conf=spark.scheduler.minRegisteredResourcesRatio=1",
        "--conf=spark.scheduler.maxRegisteredResourcesWaitingTime=300s",
    ];
    let arguments = [&cluster[..], &[driver, "--guru", guru, "--shards", "2"]].concat();
    let mut submit = create_command(&project, "spark-submit", &arguments);
    submit.env("SPARK_LOCAL_IP", "127.0.0.1").env("SPARK_LOCAL_HOSTNAME", "127.0.0.1");
    submit.env("GURU", env!("CARGO_BIN_EXE_guru")).env("STATE_DIRECTORY", project.resolve_path(""));
    let stdout = capture_stdout(&mut submit);
    assert!(stdout.contains(r#""published": true"#), "{stdout}");

    let working_directories =
        fs::read_to_string(project.resolve_path("working_directories")).unwrap();
    assert_eq!(working_directories.lines().count(), 10 * 2 + 4, "expected 20 shards and 4 retries");
    assert_eq!(BTreeSet::from_iter(working_directories.lines()).len(), 2, "{working_directories}");
    let lake = Lake::open(Location::parse(&lake, "".as_ref()).unwrap()).unwrap();
    assert_eq!(hash_tables(&lake), hash_tables(&expected_project.open_lake()));
}

#[test]
fn documented_xargs_loops_equal_single_process_build() {
    let page = include_str!("../../../docs/scaling.md");
    let examples = Vec::from_iter(page.split("```").filter(|block| block.contains("| xargs")));
    assert_eq!(examples.len(), 2);
    let expected_hashes = hash_single_process_build("");
    for example in examples {
        let project = Project::with_sample();
        let script = example.strip_prefix("sh").unwrap();
        capture_stdout(&mut create_command(&project, "bash", &["-euc", script]));
        assert_eq!(hash_tables(&project.open_lake()), expected_hashes, "{script}");
        assert!(project.resolve_path("lake/cache/shards/families_text/3.json").exists());
    }
}
