//! The JSON API, and reloading when a snapshot is published.

use serde_json::{Value, json};

use super::client::Server;
use crate::support::Project;

/// Asserts that `value` conforms to the JSON Schema `schema`, which must declare all its members.
fn assert_conforms(value: &Value, schema: &Value, document: &Value) {
    if let Some(pointer) = schema["$ref"].as_str() {
        return assert_conforms(value, document.pointer(&pointer[1..]).unwrap(), document);
    }
    let allows_type = |kind: &str| schema["type"].to_string().contains(kind);
    let is_valid = match value {
        Value::Object(members) => {
            members.iter().for_each(|(name, member)| {
                assert_conforms(member, &schema["properties"][name], document)
            });
            let mut required = schema["required"].as_array().unwrap().iter();
            required.all(|name| members.contains_key(name.as_str().unwrap()))
        }
        Value::Array(items) => {
            items.iter().for_each(|item| assert_conforms(item, &schema["items"], document));
            allows_type("array")
        }
        Value::Number(number) => allows_type("number") || number.is_i64() && allows_type("integer"),
        Value::String(_) => {
            allows_type("string")
                && schema["enum"].as_array().is_none_or(|variants| variants.contains(value))
        }
        Value::Bool(_) => allows_type("boolean"),
        Value::Null => allows_type("null"),
    };
    assert!(is_valid, "{value} does not conform to {schema}");
}

#[test]
fn every_route_conforms_to_the_openapi_document() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let document = server.get_json("/openapi.json");
    let list_queries = |route: &str| match route {
        "/api/search" => vec!["q=jurasic&n=3"],
        "/api/search/text" => vec!["q=dinosaurs&category=action&from_year=1&exclude=2", "q=zzz"],
        "/api/items/{item_id}/similar" => {
            vec!["", "method=cf-pearson&category=action&from_year=1&to_year=3000&per_franchise=1"]
        }
        "/api/dialogue/{item_id}" => vec!["seed=1", "snapshot=1&answers=any&stop=true"],
        _ => vec![""],
    };
    for (route, operations) in document["paths"].as_object().unwrap() {
        // `/metrics` is not JSON, and is checked below.
        if route == "/metrics" {
            continue;
        }
        let (method, operation) = operations.as_object().unwrap().iter().next().unwrap();
        let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
        for query in list_queries(route) {
            let response = match &**method {
                "post" => server.post_label("ann", 1, 2, "similar"),
                _ => server.get_json(&format!("{}?{query}", route.replace("{item_id}", "1"))),
            };
            assert_conforms(&response, schema, &document);
        }
    }
    let metrics = server.get("/metrics").assert_ok();
    for line in [
        r#"guru_http_requests_total{route="similar",status="200"} 2"#,
        r#"guru_http_request_duration_seconds_bucket{route="similar",le="+Inf"} 2"#,
        "guru_served_snapshot 1",
        "guru_labels 1",
    ] {
        assert!(
            metrics.lines().any(|actual_line| actual_line == line),
            "no `{line}` in:\n{metrics}"
        );
    }
}

#[test]
fn api_results_equal_cli_results() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    assert_eq!(server.get_json("/api/search?q=jurassic+park")["items"][0]["item_id"], 1);
    for (query, flags) in [
        ("", &[][..]),
        ("n=60", &["-n", "60"]),
        ("method=cb-metadata", &["--method", "cb-metadata"]),
        ("category=comedy&from_year=1990", &["--genre", "comedy", "--years", "1990-"]),
    ] {
        let cli_items = project.run_json(&[&["similar", "#1"], flags].concat());
        assert_ne!(cli_items, json!([]));
        assert_eq!(server.get_json(&format!("/api/items/1/similar?{query}"))["items"], cli_items);
    }
    let collect_reasons = |picks: &Value| -> Vec<_> {
        let picks = picks.as_array().unwrap().iter();
        picks.map(|pick| (pick["item_id"].clone(), pick["reason"].clone())).collect()
    };
    assert_eq!(
        collect_reasons(&server.get_json("/api/dialogue/1?seed=7&stop=true")["picks"]),
        collect_reasons(&project.run_json(&["recommend", "#1", "--no-questions", "--seed", "7"]))
    );
}

#[test]
fn filters_and_keys_are_resolved_and_a_short_list_has_a_notice() {
    let project = Project::with_published_sample();
    project.append("sample/movies.csv", "306406152,Dust Road (1961),Western\n").run();
    let server = Server::start(&project);
    assert_eq!(server.get_json("/api/search?q=306406152")["items"][0]["title"], "Dust Road");
    let comedies = server.get_json("/api/items/1/similar?n=2&category=comedies");
    assert_eq!(comedies, server.get_json("/api/items/1/similar?n=2&category=Comedy"));
    assert_eq!(comedies.get("notice"), None);
    let empty = server.get_json("/api/items/1/similar?to_year=-100");
    assert_eq!(empty["items"], json!([]));
    assert!(empty["notice"].as_str().unwrap().starts_with("Found 0 of the 10"));
}

#[test]
fn invalid_requests_return_a_status_and_json_error() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    for (path, status, expected_text) in [
        ("/api/items/9999/similar", 404, "has no film 9999"),
        ("/api/items/one", 400, "one"),
        ("/api/items/1/similar?n=0", 400, "from 1 to 100"),
        ("/api/items/1/similar?count=3", 400, "unknown field `count`"),
        ("/api/items/1/similar?method=best", 400, "use one of learned"),
        ("/api/items/1/similar?category=jazz", 400, "Adventure"),
        ("/api/items/1/similar?from_year=2&to_year=1", 400, "is after"),
        ("/api/dialogue/1?answers=yes", 400, "need the `snapshot`"),
        ("/api/dialogue/1?snapshot=1&answers=99", 400, "does not answer"),
        ("/api/dialogue/1?snapshot=1&answers=any,any,any,any,any,any", 400, "ended before"),
        ("/api/dialogue/1?snapshot=9", 410, "Start again"),
        ("/api/labels", 405, "does not take"),
        ("/api/nothing", 404, "nothing at this address"),
    ] {
        let response = server.get(path);
        response.assert_error(status, expected_text);
        assert!(response.body.starts_with(r#"{"error":"#), "{}", response.body);
    }
    server
        .send(server.build_label_request("ann", 1, 1, "similar"))
        .assert_error(400, "two different");
    server.send(server.build_label_request("ann", 1, 9999, "similar")).assert_error(404, "9999");
    server
        .send(server.build_label_request("ann@example.org", 1, 2, "similar"))
        .assert_error(422, "A name is");
    assert_eq!(project.open_lake().read_log(guru_schema::tables::LABELS).unwrap(), []);
}

#[test]
fn new_snapshot_is_loaded_and_dialogues_stay_pinned() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let dialogue_url = server.get("/dialogue/1").header("location").to_owned();
    let pinned_api_path = "/api/dialogue/1?snapshot=1&seed=1&answers=any";
    let get_served_snapshot = || server.get_json("/api/items/1/similar?n=1")["snapshot"].clone();
    assert_eq!(get_served_snapshot(), 1);
    let before = (server.get_page(&dialogue_url), server.get_json(pinned_api_path));

    project.append("pipelines.toml", "similar.neighbours = 3\ndialogue.max_questions = 0\n").run();
    server.wait_for_snapshot(2);
    assert_eq!(get_served_snapshot(), 2);
    assert_eq!(server.get_json("/api/dialogue/1")["question"], Value::Null);
    assert_eq!((server.get_page(&dialogue_url), server.get_json(pinned_api_path)), before);
}

#[test]
fn corrupt_snapshot_leaves_the_previous_one_served() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    project.write("lake/manifests/00000002.json", "{");
    while server.get("/metrics").assert_ok().contains("\nguru_snapshot_load_failures_total 0") {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert_eq!(server.get_json("/api/items/1/similar")["snapshot"], 1);
}
