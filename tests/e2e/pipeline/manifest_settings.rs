//! Manifests whose settings were written by another version of guru.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use crate::support::Project;

#[test]
fn unknown_settings_in_a_manifest_are_ignored_at_any_depth() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "[sources.omdb]\nkeep_days = 30\n").run();
    project.write("labels.csv", "item_id,other_id\n1,2\n3,4\n5,6\n");
    let commands =
        [&["similar", "alien"][..], &["fit", "labels.csv"], &["gc", "--lake", "lake", "--dry-run"]];
    let expected = commands.map(|args| project.run_json(args));

    project.edit_manifest(1, |manifest| {
        for pointer in [
            "",
            "/declaration/terms/0/fields/0",
            "/pipeline",
            "/pipeline/dialogue",
            "/pipeline/similar",
            "/pipeline/features",
            "/pipeline/gc",
            "/pipeline/labelling",
            "/pipeline/study",
            "/sources/omdb",
            "/sources/omdb/selectors",
        ] {
            let table = manifest["settings"].pointer_mut(pointer).expect(pointer);
            table["new_flag"] = json!(true);
            table["new_table"] = json!({ "limits": [1, 2] });
        }
    });
    // Without the file, every command takes its settings from the manifest.
    std::fs::remove_file(project.resolve_path("pipelines.toml")).unwrap();
    assert_eq!(commands.map(|args| project.run_json(args)), expected);
    project.assert_success(&["recommend", "alien", "--json"]);

    let mut serve = project.build_command(&["serve", "--lake", "lake", "--port", "0"]);
    let mut server = serve.stdout(Stdio::piped()).spawn().unwrap();
    let mut first_line = String::new();
    BufReader::new(server.stdout.take().unwrap()).read_line(&mut first_line).unwrap();
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(first_line.starts_with("Serving"), "{first_line}");
}

#[test]
fn an_absent_table_has_defaults_and_an_unsupported_value_is_named() {
    let project = Project::with_published_sample();
    let expected = project.run_json(&["similar", "alien"]);
    project.edit_manifest(1, |manifest| {
        manifest["settings"]["pipeline"].as_object_mut().unwrap().remove("dialogue").unwrap();
    });
    assert_eq!(project.run_json(&["similar", "alien"]), expected);

    project.edit_manifest(1, |manifest| {
        manifest["settings"]["pipeline"]["similar"]["measure"] = json!("hyperbolic");
    });
    let expected_texts = ["does not support setting `pipeline.similar.measure`", "hyperbolic"];
    project.assert_failure(&["similar", "alien"], &expected_texts);
}
