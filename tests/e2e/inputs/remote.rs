//! Inputs at URLs. Every server is on loopback.

use std::sync::{Arc, Mutex};

use guru_lake::ObjectUrl;
use guru_testkit::{MockResponse, MockServer};

use super::*;
use crate::leaks::{SECRET, assert_not_in_lake};

#[test]
fn a_signed_url_is_downloaded_and_its_signature_is_not_stored() {
    let content = Arc::new(Mutex::new(format_day(0)));
    let served_content = Arc::clone(&content);
    let server = MockServer::start(move |request| match request.get_param("sig") {
        SECRET if request.path.starts_with("/subset") => MockResponse::ok("item_id\nt1\nt2\n"),
        SECRET => MockResponse::ok(served_content.lock().unwrap().clone()),
        _ => MockResponse::status(403),
    })
    .unwrap();
    let base_url = server.base_url();
    let project = create_project(&format!(
        "items = 'items.csv'\ninteractions = '{base_url}/events.csv?sig={SECRET}'\n\
         subset = '{base_url}/subset.csv?sig={SECRET}'"
    ));
    assert!(!assert_run_logs(&project, &[]).contains(SECRET));
    assert_eq!(server.take_requests().len(), 2);
    assert_eq!(project.read_table(RATINGS).len(), 60);
    assert_eq!(project.run(), [""; 0]);

    *content.lock().unwrap() = "name,age\nann,7\n".into();
    let expected = format!("{base_url}/events.csv?REDACTED");
    let stderr = assert_exit_code(&mut project.build_command(&["run"]), 1, &[&expected]);
    assert!(!stderr.contains(SECRET), "{stderr}");
    assert_not_in_lake(&project, SECRET);
}

#[test]
fn a_database_url_is_refused_with_a_recipe_and_without_its_password() {
    for (url, expected) in [
        ("postgresql+psycopg://ann:PASSWORD@127.0.0.1/shop", "psql \"$DATABASE_URL\" --csv"),
        ("jdbc:sqlserver://127.0.0.1;password=PASSWORD", "write_parquet"),
        ("sqlite:shop.db", "sqlite3 -header -csv"),
        ("ftp://ann:PASSWORD@127.0.0.1/a.csv", "cannot be a ftp:// URL"),
        ("s3://ann:PASSWORD@shop/a.csv", "AWS_ACCESS_KEY_ID"),
    ] {
        let url = url.replace("PASSWORD", SECRET);
        let project = create_project(&format!("items = 'items.csv'\ninteractions = '{url}'"));
        let stderr = assert_exit_code(&mut project.build_command(&["run"]), 1, &[expected]);
        assert!(!stderr.contains(SECRET), "{stderr}");
        assert_not_in_lake(&project, SECRET);
    }
}

#[test]
fn an_object_that_changes_after_the_listing_fails_with_a_retryable_error() {
    const LISTING: &str = "<ListBucketResult><Contents><Key>events/a.csv</Key><Size>9</Size>\
        <LastModified>2024-01-01T00:00:00Z</LastModified><ETag>\"v1\"</ETag></Contents>\
        </ListBucketResult>";
    let store = MockServer::start(|request| match request.header("if-match") {
        "" => MockResponse::ok(LISTING),
        _ => MockResponse::status(412),
    })
    .unwrap();
    let service_account = serde_json::json!({
        "gcs_base_url": store.base_url(), "disable_oauth": true,
        "client_email": "", "private_key": "", "private_key_id": "",
    });
    for bucket in ["s3://shop", "gs://shop"] {
        let project =
            create_project(&format!("items = 'items.csv'\ninteractions = '{bucket}/events/*.csv'"));
        let mut command = project.build_command(&["run"]);
        command.env_clear().envs([
            ("AWS_ENDPOINT_URL", store.base_url()),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "key"),
            ("AWS_SECRET_ACCESS_KEY", "secret"),
            ("GOOGLE_SERVICE_ACCOUNT_KEY", &service_account.to_string()),
            ("GOOGLE_ALLOW_HTTP", "true"),
        ]);
        let expected = format!("{bucket}/events/a.csv changed while it was being read");
        assert_exit_code(&mut command, 75, &[&expected]);
    }
}

fn put_object(url: &str, content: String) {
    let url = ObjectUrl::parse(url).unwrap().unwrap();
    let store = url.open_bucket().unwrap();
    let key = url.key.as_str().into();
    url.block_on(store.put_opts(&key, content.into(), Default::default())).unwrap();
}

/// Checks that inputs under `prefix` give the ratings of a local file, and are read once.
fn assert_objects_are_read_once(prefix: &str) {
    let prefix = format!("{prefix}/{}", guru_lake::generate_id());
    let project =
        create_project(&format!("items = '{prefix}/items.csv'\ninteractions = '{prefix}/events'"));
    put_object(&format!("{prefix}/items.csv"), format_items(0..ITEM_COUNT));
    put_object(&format!("{prefix}/events/_SUCCESS"), "not a table".into());
    put_object(&format!("{prefix}/events-old/a.csv"), "not a table".into());
    let put_day = |day| put_object(&format!("{prefix}/events/day={day}/a.csv"), format_day(day));
    (0..2).for_each(put_day);
    assert_run_logs(&project, &["read 2 of 2 files"]);
    assert_eq!(project.run(), [""; 0]);
    put_day(2);
    assert_run_logs(&project, &["read 1 of 3 files"]);

    let local_project = create_project("items = 'items.csv'\ninteractions = 'events.csv'");
    local_project.write("events.csv", String::from_iter((0..3).map(format_day))).run();
    assert_eq!(project.read_table(RATINGS), local_project.read_table(RATINGS));
}

#[track_caller]
fn get_variable(name: &str) -> String {
    let value = std::env::var(name).unwrap_or_default();
    assert!(!value.is_empty(), "{name} is not set; source its script in .ci/needs");
    value
}

#[test]
#[ignore = "needs an S3 server"]
fn objects_on_s3_are_read_once() {
    assert!(get_variable("AWS_ENDPOINT_URL").starts_with("http://127.0.0.1:"));
    get_variable("AWS_ACCESS_KEY_ID");
    get_variable("AWS_SECRET_ACCESS_KEY");
    assert_objects_are_read_once(&format!("s3://{}", get_variable("GURU_TEST_BUCKET")));
}

#[test]
#[ignore = "needs Azurite"]
fn objects_on_azure_are_read_once() {
    assert!(get_variable("AZURE_STORAGE_ENDPOINT").starts_with("http://127.0.0.1:"));
    get_variable("AZURE_STORAGE_ACCOUNT_KEY");
    assert_objects_are_read_once(&format!("az://{}", get_variable("GURU_TEST_CONTAINER")));
}
