//! Running a pipeline: stage caching, determinism and settings validation.

mod fingerprint;
mod input_changes;
mod manifest_settings;
mod neighbour_search;
mod rationales;

use std::fs;

use guru_schema::tables::*;

use crate::support::Project;

#[test]
fn demo_crawls_its_mock_site_and_recommends() {
    let project = Project::new();
    let stdout = project.assert_success(&["demo", "--lake", "lake"]);
    assert!(
        stdout.contains("If you enjoyed Jurassic Park (1993)")
            && stdout.contains("dinosaurs")
            && stdout.contains("Try next"),
        "{stdout}"
    );
    let synopses = project.read_table(SYNOPSES);
    assert_eq!(synopses.len(), 150);
    assert!(synopses.iter().all(|row| row.licence.as_ref().unwrap().contains("model-written")));
    assert!(
        project.read_table(FETCHES).iter().all(|fetch| fetch.url.starts_with("http://127.0.0.1:"))
    );
    assert!(project.read_table(PROVENANCE).iter().all(|row| !row.directors.is_empty()));
    project.assert_success(&["demo", "--lake", "lake"]);
}

#[test]
fn demo_and_init_do_not_overwrite_existing_files() {
    let project = Project::with_sample();
    project.run();
    project.assert_failure(&["demo", "--lake", "lake"], &["another pipeline's lake"]);
    project.assert_failure(&["init"], &["exists already"]);
}

#[test]
fn init_template_shows_the_actual_defaults() {
    let project = Project::new();
    project.assert_success(&["init"]);

    let text = fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap();
    project.write("pipelines.toml", text.replacen("[crawler]\n", "[crawler]\noffline = true\n", 1));
    project.assert_failure(&["run"], &["ml-latest-small", "offline"]);

    // The method's settings, whose defaults the template lists as comments.
    let method_prefixes =
        ["features.", "graphs.", "families.", "starters.", "dialogue.", "similar.", "incremental."];
    let default_lines = text
        .lines()
        .filter_map(|line| line.strip_prefix("# "))
        .filter(|line| method_prefixes.iter().any(|prefix| line.starts_with(prefix)));
    let default_lines: Vec<&str> = default_lines.collect();
    assert!(default_lines.len() > 30);
    let sample = Project::with_sample();
    sample.run();
    assert_eq!(sample.append("pipelines.toml", &default_lines.join("\n")).run(), [""; 0]);
}

#[test]
fn only_stages_with_changed_inputs_are_rebuilt() {
    let project = Project::with_sample();
    assert!(project.run().len() > 15);
    assert_eq!(project.run(), [""; 0]);
    project.append("sample/ratings.csv", "");
    assert_eq!(project.run(), [""; 0], "rewriting a file with equal content must rebuild no stage");
    assert_eq!(project.open_lake().list_snapshot_numbers().unwrap(), [1]);

    project.append("pipelines.toml", "graphs.text.neighbours = 9\n");
    assert_eq!(project.run(), ["graph_text", "families_text", "families_names"]);
    let built_stages = project.append("sample/ratings.csv", "9999,1,5,0\n").run();
    assert!(
        built_stages.contains(&"graph_ratings".into())
            && !built_stages.iter().any(|stage| stage.contains("text") || stage == "merge"),
        "{built_stages:?}"
    );
    assert_eq!(
        fs::read_link(project.resolve_path("lake/latest")).unwrap().to_str(),
        Some("snapshots/3")
    );
}

#[test]
fn output_is_independent_of_thread_count() {
    for preset in ["tuned", "paper"] {
        let [single_threaded, multi_threaded] = ["1", "3"].map(|threads| {
            let project = Project::with_sample();
            project
                .append("pipelines.toml", &format!("preset = \"{preset}\"\n"))
                .assert_success(&["run", "--threads", threads]);
            project.hash_tables()
        });
        assert_eq!(single_threaded, multi_threaded);
    }
}

#[test]
fn explicit_setting_overrides_its_preset() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "preset = \"paper\"\ngraphs.text.min_weight = 1.5\n").run();
    assert!(project.read_table(EDGES_TEXT).is_empty());
    assert!(project.read_table(EDGES_PROVENANCE).iter().all(|edge| f64::from(edge.weight) >= 0.38));
    assert_eq!(project.run_json(&["recommend", "alien"]).as_array().unwrap().len(), 6);
}

#[test]
fn invalid_settings_are_named_and_publish_no_snapshot() {
    let project = Project::with_sample();
    project.run();
    let valid_settings = fs::read_to_string(project.resolve_path("pipelines.toml")).unwrap();
    for (line, expected_texts) in [
        ("graphs.text.neighbors = 5", &["line 7", "neighbors", "neighbours"][..]),
        ("preset = \"papr\"", &["papr", "paper"]),
        ("families.max_size = 1", &["pipelines.sample.families.max_size"]),
        ("graphs.ratings.latent = 2", &["graphs.ratings.latent", "0 to 1"]),
        ("incremental.max_drift = 10", &["incremental.max_drift", "0 to 1"]),
        ("graphs.provenance.weights.cast = 1", &["cast", "people"]),
        ("labels = [\"absent.csv\"]", &["absent.csv"]),
    ] {
        project
            .write("pipelines.toml", format!("{valid_settings}{line}\n"))
            .assert_failure(&["run"], expected_texts);
    }
    project
        .write("pipelines.toml", valid_settings)
        .assert_failure(&["run", "large"], &["no pipeline `large`", "sample"]);
    assert_eq!(project.open_lake().list_snapshot_numbers().unwrap(), [1]);
}
