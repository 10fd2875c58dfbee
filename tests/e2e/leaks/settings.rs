//! Credentials in the URLs of `pipelines.toml`.

use std::fs;

use guru_testkit::{MockResponse, MockServer};

use super::{SECRET, assert_not_in_lake, capture_output, create_project, search_lake};
use crate::support::Project;

#[test]
fn url_credentials_are_redacted_in_manifests_and_reports() {
    let project = Project::with_sample();
    project.append(
        "pipelines.toml",
        "\ningest.mirror = 'http://ann:hunter2/x@127.0.0.1/sets?ticket=hunter2'\n",
    );
    let mut output = capture_output(&mut project.build_command(&["run", "-v"]), 0);
    for args in [&["show", "--json"][..], &["plan"], &["plan", "--json"], &["rollback", "1"]] {
        output += &String::from_utf8_lossy(&project.build_command(args).output().unwrap().stdout);
    }
    assert!(!output.contains(SECRET), "{output}");
    assert_not_in_lake(&project, SECRET);
    assert!(!search_lake(&project, "http://REDACTED@127.0.0.1/sets").is_empty());
    assert!(!project.assert_success(&["plan"]).contains("Settings changed"));
}

#[test]
fn mirror_credentials_are_sent_and_not_stored() {
    let server = MockServer::start(|_| MockResponse::status(404)).unwrap();
    let mirror = server.base_url().replace("//", "//ann:hunter2@");
    let project = create_project(&format!(
        "movielens = 'ml-1m'\nsources = []\nmetrics_file = 'guru.prom'\n\
         ingest.mirror = '{mirror}/sets?ticket=hunter2'"
    ));
    for format in ["text", "json"] {
        let output =
            capture_output(&mut project.build_command(&["run", "-v", "--log-format", format]), 1);
        assert!(output.contains("HTTP 404") && !output.contains(SECRET), "{output}");
    }
    assert_not_in_lake(&project, SECRET);
    assert!(!search_lake(&project, "HTTP 404").is_empty());
    assert!(!fs::read_to_string(project.resolve_path("guru.prom")).unwrap().contains(SECRET));
    let request = &server.take_requests()[0];
    assert_eq!(request.header("authorization"), "Basic YW5uOmh1bnRlcjI=");
    assert_eq!(request.path, "/sets/ml-1m.zip.md5");
    assert_eq!(request.get_param("ticket"), SECRET);
}

#[test]
fn an_error_about_a_url_setting_omits_its_credentials() {
    let url = "http://ann:a b/hunter2@127.0.0.1/a.csv?ticket=hunter2";
    for setting in [
        format!("items = '{url}'"),
        format!("movielens = '{url}'"),
        format!("items = 'items.csv'\ninteractions = '{url}'"),
        format!("items = 'items.csv'\nrecords = ['{url}']"),
        format!("items = 'items.csv'\nlabels = ['{url}']"),
        format!("items = 'items.csv'\nsubset = '{url}'"),
        format!("items = 'items.csv'\nlake = '{url}'"),
        format!("items = 'items.csv'\ningest.mirorr = '{url}'"),
        format!("items = '{url}' syntax error"),
    ] {
        let project = create_project(&format!("sources = []\n{setting}"));
        let output = capture_output(&mut project.build_command(&["run"]), 1);
        assert!(output.contains("127.0.0.1/a.csv") && !output.contains(SECRET), "{output}");
        if project.resolve_path("lake").exists() {
            assert_not_in_lake(&project, SECRET);
        }
    }
}

#[test]
fn a_lake_url_with_credentials_is_rejected_before_any_request() {
    let server = MockServer::start(|_| MockResponse::status(403)).unwrap();
    for lake in ["s3://ann:hunter2@bucket/a", "s3://ann:a/hunter2@bucket", "s3://b/a?token=hunter2"]
    {
        let project =
            create_project(&format!("items = 'items.csv'\nsources = []\nlake = '{lake}'"));
        let mut command = project.build_command(&["run"]);
        command.env("AWS_ENDPOINT_URL", server.base_url()).env("AWS_ALLOW_HTTP", "true");
        command.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
        let output = capture_output(&mut command, 1);
        assert!(output.contains("AWS_") && !output.contains(SECRET), "{output}");
    }
    assert!(server.take_requests().is_empty());
}
