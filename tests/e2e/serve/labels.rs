//! The labelling pages, and the durability of labels.

use std::{collections::BTreeSet, process::Stdio, thread};

use guru_schema::tables::{LABELS, MODEL};

use super::client::{Server, extract_attribute_values};
use crate::support::Project;

const METHODS: [&str; 5] = ["learned", "cf-cosine", "cf-pearson", "cb-metadata", "cb-keywords"];

#[test]
fn candidates_are_the_shuffled_union_of_each_methods_top_six() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let get_top_six = |method: &str| -> Vec<String> {
        let list = server.get_json(&format!("/api/items/1/similar?n=6&method={method}"));
        list["items"].as_array().unwrap().iter().map(|item| item["item_id"].to_string()).collect()
    };
    let expected_ids: BTreeSet<String> = METHODS.into_iter().flat_map(get_top_six).collect();
    let page = server.get_page_as("ann", "/label/1");
    let other_page = server.get_page_as("bo", "/label/1");
    let card_ids = extract_attribute_values(&page, r#"id="card-"#);
    assert_eq!(card_ids.iter().map(|&id| id.to_owned()).collect::<BTreeSet<_>>(), expected_ids);
    assert_eq!(card_ids.len(), expected_ids.len());
    assert_ne!(card_ids, extract_attribute_values(&other_page, r#"id="card-"#));
    assert!(!page.contains("cf-") && !page.contains("cb-"));

    // The form that a browser submits when JavaScript is disabled.
    let fields = [("item_id", "1"), ("other_id", card_ids[0]), ("verdict", "not_sure")];
    server.post_form("/label", &fields).assert_error(403, "signed out");
    let request = server.build_post("/label").header("cookie", "guru_labeller=ann").form(&fields);
    assert_eq!(server.send(request).header("location"), format!("/label/1#card-{}", card_ids[0]));
    assert_eq!(server.get_page("/label/1").matches(r#"aria-pressed="true""#).count(), 1);
    let expected_methods =
        METHODS.into_iter().filter(|method| get_top_six(method).contains(&card_ids[0].into()));
    assert_eq!(
        project.open_lake().read_log(LABELS).unwrap()[0].methods,
        expected_methods.collect::<Vec<_>>()
    );
}

#[test]
fn suggestions_are_deterministic_per_labeller() {
    let project = Project::with_published_sample();
    let get_suggestions = |labeller: &str, path: &str| {
        let page = Server::start(&project).get_page_as(labeller, path);
        extract_attribute_values(&page, r#"<a href="/label/"#)
            .into_iter()
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };
    let suggestions = get_suggestions("ann", "/label");
    assert_eq!(suggestions.len(), 12);
    assert_eq!(suggestions, get_suggestions("Ann", "/label"));
    assert_ne!(suggestions, get_suggestions("bo", "/label"));
    assert!(suggestions.is_disjoint(&get_suggestions("ann", "/label?round=1")));
}

#[test]
fn acknowledged_labels_survive_a_run_sigkill_rollback_and_gc() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    project.append("pipelines.toml", "features.text_dimensions = 16\n");
    let mut run_process = project
        .build_command(&["run"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut label_count = 0;
    while label_count < 4 || run_process.try_wait().unwrap().is_none() && label_count < 140 {
        let verdict = if label_count < 3 { "similar" } else { "not_similar" };
        label_count += 1;
        assert_eq!(server.post_label("ann", 1, label_count + 1, verdict)["own"], label_count);
    }
    assert!(run_process.wait().unwrap().success());
    server.post_label("bo", 2, 1, "similar");
    server.post_label("ann", 1, 2, "withdrawn");
    drop(server);

    project.assert_success(&["rollback", "1"]);
    project.assert_success(&["gc", "--keep", "1", "--keep-for", "0s", "--grace", "0s"]);
    let server = Server::start(&project);
    assert!(server.get("/metrics").assert_ok().ends_with(&format!("guru_labels {label_count}\n")));
    server.get("/dialogue/1?snapshot=1&seed=1").assert_error(410, "Start again");
    project.run();
    assert_eq!(project.read_table(MODEL)[0].labels, label_count);
}

#[test]
fn two_servers_count_one_label_per_pair_in_either_order() {
    let project = Project::with_published_sample();
    let [server, other_server] = [(); 2].map(|()| Server::start(&project));
    let count_rows = || project.open_lake().read_log(LABELS).unwrap().len();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| server.post_label("ann", 1, 2, "similar"));
        }
    });
    assert_eq!(other_server.post_label("ann", 2, 1, "similar")["own"], 1);
    assert_eq!(count_rows(), 1);

    assert_eq!(other_server.post_label("ann", 2, 1, "not_similar")["own"], 1);
    let pressed_button = r#"value="not_similar" data-key="n" aria-pressed="true""#;
    assert_eq!(server.get_page("/label/2").matches(pressed_button).count(), 1);
    assert_eq!(server.post_label("bo", 1, 2, "similar")["everyone"], 2);
    let agreement = &project.run_json(&["evaluate"])["people"]["agreement"];
    assert!(agreement["pairs"] == 1 && agreement["unanimous"] == 0.0, "{agreement}");
    project.run();
    assert_eq!(project.read_table(MODEL)[0].labels, 2);

    assert_eq!(server.post_label("ann", 1, 2, "withdrawn")["own"], 0);
    assert!(!other_server.get_page("/label/2").contains(r#"aria-pressed="true""#));

    // An erasure rewrites the log while the servers run.
    project
        .open_lake()
        .rewrite_log(LABELS, |rows| rows.retain(|row| row.labeller != "bo"))
        .unwrap();
    assert_eq!(other_server.post_label("ann", 1, 3, "similar")["everyone"], 1);
}

#[test]
fn failed_label_write_is_not_acknowledged() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    project.write("lake/logs/labels", "a file where the directory should be");
    let response = server.send(server.build_label_request("ann", 1, 2, "similar"));
    response.assert_error(500, "log says why");
    assert!(server.get("/metrics").assert_ok().ends_with("guru_labels 0\n"));
}
