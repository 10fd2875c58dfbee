//! The Delta tables, as `deltalake`, polars and DuckDB read them.

use std::{env, fs, path::Path, process::Command, thread, time::Duration};

use guru_lake::{Lake, Location};

use super::{GC_ALL, build_shell_command, run_script};
use crate::{
    s3::move_to_s3,
    support::{Project, assert_exit_code, spawn_piped},
};

const READER_SCRIPT: &str = include_str!("read_delta_tables.py");

fn open_lake(location: &str) -> Lake {
    Lake::open(Location::parse(location, Path::new("")).unwrap()).unwrap()
}

/// Builds the command that reads every table with each reader, and compares it with the manifests
/// of an earlier snapshot and of the latest.
fn build_reader_command(project: &Project, location: &str, snapshots: [u64; 2]) -> Command {
    let lake = open_lake(location);
    let manifests = snapshots.map(|number| lake.open_snapshot(number).unwrap().manifest);
    project.write("manifests.json", serde_json::to_vec(&manifests).unwrap());

    let python = env::var("GURU_TEST_DELTA_PYTHON").expect("source .ci/needs/delta.sh");
    let mut command = Command::new(python);
    command.args(["-c", READER_SCRIPT, location]).arg(project.resolve_path("manifests.json"));
    command
}

/// Starts a run that has a new rating, and sends it SIGKILL as soon as it has committed `snapshot`.
fn kill_run_after_commit(project: &Project, location: &str, snapshot: u64) {
    project.append("sample/ratings.csv", &format!("9999,{snapshot},5,0\n"));
    let lake = open_lake(location);
    let mut child = spawn_piped(&mut project.build_command(&["run"]));
    while child.try_wait().unwrap().is_none()
        && !lake.list_snapshot_numbers().unwrap().contains(&snapshot)
    {
        thread::sleep(Duration::from_millis(5));
    }
    // The Delta logs are written after the symlinks.
    thread::sleep(Duration::from_millis(40));
    child.kill().unwrap();
    child.wait().unwrap();
}

fn check_delta_tables(project: &Project, location: &str) {
    project.run();
    project.assert_success(&["tag", "first"]);
    kill_run_after_commit(project, location, 2);
    assert_exit_code(build_reader_command(project, location, [1, 2]).arg("--interrupted"), 0, &[]);

    project.append("sample/ratings.csv", "9998,1,5,0\n").run();
    project.assert_success(&["rollback", "2"]);
    project.assert_success(&GC_ALL);
    project.assert_success(&["rollback", "first"]);
    assert_exit_code(&mut build_reader_command(project, location, [4, 5]), 0, &[]);
    project.assert_success(&["verify", "--all"]);
}

#[test]
#[ignore = "needs the Delta readers"]
fn stock_readers_read_local_tables_after_a_kill_a_rollback_and_gc() {
    let project = Project::with_sample();
    check_delta_tables(&project, project.resolve_path("lake").to_str().unwrap());
}

#[test]
#[ignore = "needs the Delta readers and an S3 server"]
fn stock_readers_read_tables_on_s3_after_a_kill_a_rollback_and_gc() {
    let project = Project::with_sample();
    check_delta_tables(&project, &move_to_s3(&project));
}

#[test]
#[ignore = "needs the Delta readers"]
fn a_format_1_lake_gains_its_logs_and_then_new_columns() {
    let project = Project::new();
    let mut command = build_shell_command(&project, r#"cp -r "$FROM"/. ."#);
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/lakes/format-1");
    assert_exit_code(command.env("FROM", fixture), 0, &[]);
    project.run();
    let location = project.resolve_path("lake").display().to_string();
    assert_exit_code(&mut build_reader_command(&project, &location, [2, 3]), 0, &[]);
}

#[test]
fn an_idle_run_repairs_deleted_and_damaged_logs() {
    let project = Project::with_published_sample();
    let commit_path = "lake/tables/items/_delta_log/00000000000000000001.json";
    let expected_commit = fs::read(project.resolve_path(commit_path)).unwrap();
    for script in [&format!("echo > {commit_path}"), "rm -r lake/tables/*/_delta_log"] {
        run_script(&project, script);
        project.assert_failure(&["verify"], &["the next run repairs every Delta log"]);
        assert_eq!(project.run(), [""; 0]);
        assert_eq!(fs::read(project.resolve_path(commit_path)).unwrap(), expected_commit);
        project.assert_success(&["verify"]);
    }
}
