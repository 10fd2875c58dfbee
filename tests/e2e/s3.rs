//! Commands on a lake in an object store. Each gets a loopback endpoint and explicit credentials, so
//! that the client never falls back to its default endpoint or credential providers.

use std::{process::Command, thread, time::Duration};

use guru_testkit::{MockResponse, MockServer};
use serde_json::json;

use crate::support::{
    Project, assert_child_exit_code, assert_exit_code, render_film_page, spawn_piped, wait_until,
};

/// Sets the project's `lake` to a unique prefix in `bucket_url`, and returns that URL.
fn set_lake_bucket(project: &Project, bucket_url: &str) -> String {
    let lake_url = format!("{bucket_url}/{}/lake", guru_lake::generate_id());
    let setting = format!("lake = '{lake_url}'\n");
    project.edit("pipelines.toml", |text| text.replace("lake = \"lake\"\n", "") + &setting);
    lake_url
}

#[track_caller]
fn get_env_var(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; source .ci/needs/s3.sh and azure.sh"))
}

/// Moves the project's lake to the S3 test server, and returns its URL. Commands inherit the
/// server's endpoint and credentials from the environment.
pub fn move_to_s3(project: &Project) -> String {
    assert!(get_env_var("AWS_ENDPOINT_URL").starts_with("http://127.0.0.1:"));
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        assert!(!get_env_var(name).is_empty(), "{name} is empty");
    }
    set_lake_bucket(project, &format!("s3://{}", get_env_var("GURU_TEST_BUCKET")))
}

/// Builds a `guru` command whose S3 endpoint is `mock_store`.
fn build_s3_command(project: &Project, mock_store: &MockServer, args: &[&str]) -> Command {
    let mut command = project.build_command(args);
    command.env_clear().envs([
        ("AWS_ENDPOINT_URL", mock_store.base_url()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "key"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
    ]);
    command
}

#[test]
fn a_key_prefix_is_sent_verbatim_or_rejected() {
    let project = Project::new();
    let store = MockServer::start(|_| MockResponse::status(403)).unwrap();
    let list_tables = |url| build_s3_command(&project, &store, &["tables", "--lake", url]);
    assert_exit_code(&mut list_tables("s3://films/a/../b"), 1, &["invalid lake location"]);
    assert_exit_code(&mut list_tables("s3://films/ciné~1"), 1, &["the store refused"]);
    let request = store.take_requests().remove(0);
    assert!(
        request.get_param("prefix").starts_with("ciné~1/")
            || request.path.starts_with("/films/cin%C3%A9~1/"),
        "{request:?}"
    );
}

#[test]
fn a_refusal_by_gcs_or_azure_names_its_variables_and_no_credential() {
    let project = Project::new();
    let store = MockServer::start(|_| MockResponse::status(403)).unwrap();
    let service_account = json!({
        "gcs_base_url": store.base_url(), "disable_oauth": true,
        "client_email": "", "private_key": "", "private_key_id": "",
    });
    for (url, variable) in [("gs://films/lake", "GOOGLE_"), ("az://films/lake", "AZURE_")] {
        let mut command = build_s3_command(&project, &store, &["tables", "--lake", url]);
        command.envs([
            ("GOOGLE_SERVICE_ACCOUNT_KEY", service_account.to_string().as_str()),
            ("GOOGLE_ALLOW_HTTP", "true"),
            ("AZURE_STORAGE_ENDPOINT", store.base_url()),
            ("AZURE_STORAGE_ACCOUNT_NAME", "account"),
            ("AZURE_STORAGE_SAS_KEY", "sv=2024&sig=hunter2"),
            ("AZURE_ALLOW_HTTP", "true"),
        ]);
        let stderr = String::from_utf8(command.output().unwrap().stderr).unwrap();
        assert!(stderr.contains("the store refused") && stderr.contains(variable), "{stderr}");
        assert!(!stderr.contains("hunter2"), "{stderr}");
        assert!(store.take_requests()[0].path.starts_with("/films"));
    }
}

#[test]
fn a_store_5xx_exits_with_75_and_a_4xx_with_1() {
    let project = Project::with_sample();
    set_lake_bucket(&project, "s3://films");
    for (status, expected_code, expected_message) in
        [(503, 75, "unreachable"), (403, 1, "the store refused"), (404, 1, "bucket exists")]
    {
        let store = MockServer::start(move |_| MockResponse::status(status)).unwrap();
        let children = ["run", "snapshots"]
            .map(|subcommand| spawn_piped(&mut build_s3_command(&project, &store, &[subcommand])));
        for child in children {
            assert_child_exit_code(child, expected_code, &["s3://films/", expected_message]);
        }
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn run_query_tag_rollback_erase_and_gc_work_on_s3() {
    let project = Project::with_sample();
    move_to_s3(&project);
    check_lake_commands(&project);
}

#[test]
#[ignore = "needs Azurite"]
fn run_query_tag_rollback_erase_and_gc_work_on_azure() {
    let project = Project::with_sample();
    assert!(get_env_var("AZURE_STORAGE_ENDPOINT").starts_with("http://127.0.0.1:"));
    assert!(!get_env_var("AZURE_STORAGE_ACCOUNT_KEY").is_empty());
    set_lake_bucket(&project, &format!("az://{}", get_env_var("GURU_TEST_CONTAINER")));
    check_lake_commands(&project);
}

/// Runs the commands that write a lake on `project`, which has the sample and no snapshot.
fn check_lake_commands(project: &Project) {
    let local_project = Project::with_published_sample();
    assert_eq!(project.run_json(&["plan"])["snapshot"], json!(null));
    let concurrent_runs = [0, 1].map(|_| spawn_piped(&mut project.build_command(&["run"])));
    let exit_codes =
        concurrent_runs.map(|child| child.wait_with_output().unwrap().status.code().unwrap());
    assert!(exit_codes.contains(&0), "{exit_codes:?}");
    assert!(exit_codes.iter().all(|code| [0, 75].contains(code)), "{exit_codes:?}");
    assert_eq!(project.run(), [""; 0]);
    assert_eq!(project.run_json(&["show"])["snapshot"], 1);
    let similar_args = ["similar", "alien"];
    assert_eq!(project.run_json(&similar_args), local_project.run_json(&similar_args));

    project.assert_success(&["tag", "launch"]);
    project.truncate_lines("sample/records.jsonl", 60);
    assert_exit_code(
        &mut project.build_command(&["run"]),
        3,
        &["synopses went from 150 rows to 60"],
    );
    project.assert_success(&["run", "--accept", "rows,yield"]);
    assert_eq!(project.run_json(&["diff"])["differences"][2]["removed"], 90);
    project.assert_success(&["rollback", "launch"]);
    assert_eq!(project.run_json(&["gc", "--keep", "1", "--grace", "0"])["snapshots"], json!([2]));
    assert_eq!(project.run_json(&similar_args), local_project.run_json(&similar_args));
    let erasure = project.run_json(&["erase", "--user", "1", "--remove-tagged"]);
    assert_eq!((&erasure["snapshot"], &erasure["snapshots"]), (&json!(4), &json!([1, 3])));
    project.assert_success(&["verify", "--all"]);
    project.assert_success(&["status", "--max-age", "1h"]);
    assert!(project.assert_success(&["metrics"]).contains("outcome=\"refused\"} 1"));
    assert!(!project.resolve_path("lake").exists());
}

#[test]
#[ignore = "needs an S3 server"]
fn an_archive_on_s3_is_reused_by_a_forced_run() {
    let site = MockServer::start(|request| render_film_page(request, "tale")).unwrap();
    let project = Project::with_mock_site(8, &site, "");
    move_to_s3(&project);
    project.run();
    project.assert_success(&["gc", "--grace", "0"]);
    site.take_requests();
    project.assert_success(&["run", "--force"]);
    assert!(site.take_requests().is_empty());
    assert_eq!(project.run_json(&["show"])["tables"]["synopses"]["rows"], 8);
}

/// Sends a signed request for `path` to the test server, and returns the response body.
fn send_s3_request(method: &str, path: &str) -> String {
    let [key, secret] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(get_env_var);
    let output = Command::new("curl")
        .args(["--silent", "--fail", "--noproxy", "*", "--request", method])
        .args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"])
        .args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{key}:{secret}")])
        .arg(format!("{}/{path}", get_env_var("AWS_ENDPOINT_URL")))
        .output()
        .unwrap();
    assert!(output.status.success(), "{method} {path}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs an S3 server"]
fn a_run_that_loses_its_lease_stops_crawling_and_publishes_nothing() {
    const FILM_COUNT: usize = 200;
    let site = MockServer::start(|request| {
        thread::sleep(Duration::from_millis(100));
        render_film_page(request, "tale")
    })
    .unwrap();
    let project = Project::with_mock_site(FILM_COUNT, &site, "concurrency = 1");
    let lake_url = move_to_s3(&project);
    let (bucket, prefix) = lake_url.strip_prefix("s3://").unwrap().split_once('/').unwrap();
    let mut child = spawn_piped(&mut project.build_command(&["run"]));
    wait_until(|| !site.take_requests().is_empty());

    // The next holder of the lock deletes a claim that has expired. A renewal that is in flight
    // may write it once more, so the deletion is repeated.
    let encoded_prefix = format!("{prefix}/locks/run/").replace('/', "%2F");
    wait_until(|| {
        let listing = send_s3_request("GET", &format!("{bucket}?prefix={encoded_prefix}"));
        if let Some((key, _)) = listing.split("<Key>").nth(1).and_then(|rest| rest.split_once('<'))
        {
            send_s3_request("DELETE", &format!("{bucket}/{key}"));
        }
        thread::sleep(Duration::from_millis(500));
        child.try_wait().unwrap().is_some()
    });
    assert_child_exit_code(child, 75, &["lease", "locks/run"]);
    assert!(site.take_requests().len() < FILM_COUNT - 1);
    project.assert_failure(&["show"], &["there is no snapshot"]);
}
