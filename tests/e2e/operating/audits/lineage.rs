//! Which upstream changes explain a drop in a derived table's row count, and the `plots` audit of
//! duplicate synopses.

use std::ops::Range;

use guru_schema::tables::{AuditKind, AuditStatus, EDGES_TEXT};
use serde_json::{Value, json};

use super::read_audits_with_status;
use crate::support::{Project, assert_exit_code};

/// Boilerplate that a site might serve instead of a synopsis.
const BOILERPLATE: &str = "Please sign in to your account to continue reading this page.";
const NEW_RATING: &str = "9999,1,5,0\n";
const ALL_ITEMS: Range<usize> = 0..150;

fn edit_records(project: &Project, indices: Range<usize>, edit: impl Fn(usize, &mut Value)) {
    project.edit("sample/records.jsonl", |text| {
        let mut records: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        for index in indices {
            edit(index, &mut records[index]);
        }
        records.iter().map(|record| format!("{record}\n")).collect()
    });
}

fn set_synopses(project: &Project, indices: Range<usize>, text: &str) {
    edit_records(project, indices, |_, record| record["synopsis"] = text.into());
}

/// Asserts that the `rows` audit fails for each of `tables` and that nothing is published. Returns
/// stderr.
#[track_caller]
fn assert_drop_fails_audit(project: &Project, tables: &[&str]) -> String {
    let snapshots_before = project.list_snapshots();
    let stderr =
        assert_exit_code(&mut project.build_command(&["run", "--accept", "plots"]), 3, &[]);
    for table in tables {
        assert!(stderr.contains(&format!("rows: {table} went from")), "{table}: {stderr}");
    }
    assert_eq!(project.list_snapshots(), snapshots_before);
    stderr
}

#[track_caller]
fn assert_drop_is_flagged(project: &Project, table: &str, cause: &str) {
    let flagged_audits = read_audits_with_status(project, AuditStatus::Flagged);
    let is_match = |(kind, detail): &(AuditKind, String)| {
        *kind == AuditKind::Rows && detail.starts_with(table) && detail.contains(cause)
    };
    assert!(flagged_audits.iter().any(is_match), "{flagged_audits:?}");
}

#[test]
fn a_change_outside_a_tables_lineage_does_not_explain_its_drop() {
    let project = Project::with_published_sample();
    set_synopses(&project, ALL_ITEMS, BOILERPLATE);
    project.append("sample/ratings.csv", NEW_RATING);
    assert_drop_fails_audit(&project, &["edges_text", "vocabulary", "families"]);

    project.append(
        "pipelines.toml",
        "graphs.ratings.neighbours = 3\ningest.max_reject_share = 0.02\n",
    );
    let stderr =
        assert_drop_fails_audit(&project, &["edges_text", "vocabulary", "unnamed_families"]);
    assert!(!stderr.contains("rows: edges_ratings"), "{stderr}");
}

#[test]
fn growth_in_a_tables_own_input_does_not_explain_a_collapse() {
    for extended_items in [0..1, ALL_ITEMS] {
        let project = Project::with_published_sample();
        set_synopses(&project, ALL_ITEMS, BOILERPLATE);
        edit_records(&project, extended_items, |index, record| {
            record["stars"] = (0..20).map(|number| format!("Actor N{index}x{number}")).collect();
        });
        assert_drop_fails_audit(&project, &["edges_text", "vocabulary"]);
    }
}

#[test]
fn a_small_loss_or_a_setting_does_not_explain_the_collapse_of_replaced_data() {
    let project = Project::with_published_sample();
    set_synopses(&project, ALL_ITEMS, BOILERPLATE);
    project.truncate_lines("sample/records.jsonl", 145);
    assert_drop_fails_audit(&project, &["edges_text"]);
    project.append("pipelines.toml", "graphs.text.neighbours = 49\n");
    assert_drop_fails_audit(&project, &["edges_text"]);
}

#[test]
fn an_upgrade_does_not_explain_a_drop() {
    let project = Project::with_published_sample();
    project.edit_manifest(1, |manifest| {
        for stage in manifest["stages"].as_array_mut().unwrap() {
            stage["code"] = json!("0123456789abcdef");
            if stage["settings"].is_object() {
                stage["settings"]["removed_setting"] = json!(1);
            }
        }
    });
    // Each synopsis keeps only its first 55 words, which no audit of the data tables detects.
    edit_records(&project, ALL_ITEMS, |_, record| {
        let words = record["synopsis"].as_str().unwrap().split(' ');
        record["synopsis"] = Vec::from_iter(words.take(55)).join(" ").into();
    });
    assert_drop_fails_audit(&project, &["tokens", "text_features"]);
    project.assert_success(&["run", "--accept", "rows"]);
}

#[test]
fn a_tables_own_settings_explain_its_drop_despite_other_input_changes() {
    let project = Project::with_published_sample();
    project.append("sample/ratings.csv", NEW_RATING);
    set_synopses(&project, 0..1, "A shark and a robot hunt for treasure on an island.");
    project.append("pipelines.toml", "graphs.text.min_weight = 1.5\n").run();
    assert!(project.read_table(EDGES_TEXT).is_empty());
    assert_drop_is_flagged(&project, "edges_text", "the settings of graph_text changed");
    assert_drop_is_flagged(&project, "families", "the settings of graph_text changed");
}

#[test]
fn a_resized_input_explains_a_drop_of_the_same_magnitude() {
    let project = Project::with_sample();
    let ratings = std::fs::read_to_string(project.resolve_path("sample/ratings.csv")).unwrap();
    project.truncate_lines("sample/ratings.csv", ratings.lines().count() * 3 / 10).run();
    project.write("sample/ratings.csv", ratings).run();
    assert_drop_is_flagged(&project, "edges_ratings", "as ratings went from");

    let project = Project::with_sample();
    project.append("pipelines.toml", "preset = 'paper'\n").run();
    project.truncate_lines("sample/records.jsonl", 125).run();
    assert_drop_is_flagged(&project, "edges_text", "went from");
}

#[test]
fn many_new_duplicate_synopses_fail_the_audit_until_accepted() {
    let project = Project::with_published_sample();
    set_synopses(&project, 0..12, BOILERPLATE);
    let expected_substrings =
        ["plots: 12 of the 150 items", "Jurassic Park (id 1, from sample)", "--accept plots"];
    assert_exit_code(&mut project.build_command(&["run"]), 3, &expected_substrings);
    project.assert_success(&["run", "--accept", "plots"]);

    // Neither one more duplicate nor an edit of the duplicated text fails the audit again.
    set_synopses(&project, 12..13, BOILERPLATE);
    project.run();
    set_synopses(&project, 0..13, "A longer description of this series will follow next spring.");
    project.run();
    assert_eq!(project.list_snapshots(), [1, 2, 3, 4]);

    set_synopses(&project, 20..30, BOILERPLATE);
    assert_exit_code(&mut project.build_command(&["run"]), 3, &["plots: 10 of the 150 items"]);
}

#[test]
fn duplicate_synopses_fail_the_audit_when_added_gradually_or_in_a_first_snapshot() {
    let project = Project::with_published_sample();
    for item_count in [9, 18, 27] {
        set_synopses(&project, 0..item_count, BOILERPLATE);
        project.run();
    }
    set_synopses(&project, 0..36, BOILERPLATE);
    assert_exit_code(&mut project.build_command(&["run"]), 3, &["plots: 36 of the 150 items"]);

    let project = Project::with_sample();
    set_synopses(&project, ALL_ITEMS, BOILERPLATE);
    assert_exit_code(&mut project.build_command(&["run"]), 3, &["plots: 150 of the 150 items"]);
    project.assert_success(&["run", "--accept", "plots"]);
    project.append("sample/ratings.csv", NEW_RATING).run();
}
