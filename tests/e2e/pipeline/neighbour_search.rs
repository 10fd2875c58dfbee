//! The `neighbour_search` setting, and the recall of approximate graphs on real data.

use std::{
    collections::{HashMap, HashSet},
    process::Command,
};

use guru_schema::{ItemId, tables::*};
use serde_json::Value;

use crate::support::{Project, datasets};

const MIN_RECALL: f64 = 0.95;
const RECALL_DEPTH: usize = 20;

fn get_reported_recall(report: &Value, stage_name: &str) -> Option<f64> {
    let stages = report["stages"].as_array().unwrap();
    stages.iter().find(|stage| stage["name"] == stage_name).unwrap()["recall"].as_f64()
}

/// Inserts a setting at the start of the pipeline's table, before any of its subtables.
fn insert_setting(project: &Project, setting: &str) {
    project.edit("pipelines.toml", |text| {
        let header = text.lines().find(|line| line.starts_with("[pipelines.")).unwrap();
        text.replacen(&format!("{header}\n"), &format!("{header}\n{setting}\n"), 1)
    });
}

/// Returns the `(item, neighbour)` pairs of each item's highest-weight edges.
fn list_top_neighbours(edges: &[Edge]) -> HashSet<(ItemId, ItemId)> {
    let mut lists: HashMap<ItemId, Vec<(f32, ItemId)>> = HashMap::new();
    for edge in edges {
        lists.entry(edge.src).or_default().push((edge.weight, edge.dst));
        lists.entry(edge.dst).or_default().push((edge.weight, edge.src));
    }
    let pairs = lists.into_iter().flat_map(|(item_id, mut list)| {
        list.sort_by(|a, b| b.0.total_cmp(&a.0));
        list.into_iter().take(RECALL_DEPTH).map(move |(_, neighbour_id)| (item_id, neighbour_id))
    });
    pairs.collect()
}

fn list_top_similar_items(project: &Project) -> HashSet<(ItemId, ItemId)> {
    let rows = project.read_table(SIMILAR).into_iter();
    let top_rows = rows.filter(|row| row.rank as usize <= RECALL_DEPTH);
    top_rows.map(|row| (row.item_id, row.similar_id)).collect()
}

fn compute_recall(actual: &HashSet<(ItemId, ItemId)>, expected: &HashSet<(ItemId, ItemId)>) -> f64 {
    actual.intersection(expected).count() as f64 / expected.len() as f64
}

#[test]
fn approximate_search_is_reported_and_rebuilds_only_its_stages() {
    let project = Project::with_sample();
    assert_eq!(get_reported_recall(&project.run_json(&["run"]), "graph_text"), None);

    project.append("pipelines.toml", "neighbour_search = 'approximate'\n");
    let built_stages = project.run();
    assert!(built_stages.contains(&"graph_text".into()));
    assert!(!built_stages.contains(&"graph_ratings".into()));

    let report = project.run_json(&["run"]);
    assert!(get_reported_recall(&report, "graph_text").unwrap() >= MIN_RECALL);
    assert_eq!(get_reported_recall(&report, "graph_provenance"), None);
    assert!(project.assert_success(&["run"]).contains("approximate, recall"));
}

#[test]
fn incremental_build_keeps_recall_of_its_full_build() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "neighbour_search = 'approximate'\n");
    project.append("pipelines.toml", "incremental.enabled = true\n");
    let recall = get_reported_recall(&project.run_json(&["run"]), "graph_text").unwrap();
    let edges = project.read_table(EDGES_TEXT);

    project.truncate_lines("sample/records.jsonl", 149);
    let report = project.run_json(&["run"]);

    assert_eq!(project.read_table(BASIS)[0].mode, BuildMode::Incremental);
    assert_eq!(get_reported_recall(&report, "graph_text"), Some(recall));
    let remaining_edges = Vec::from_iter(edges.into_iter().filter(|edge| edge.dst != ItemId(150)));
    assert_eq!(project.read_table(EDGES_TEXT), remaining_edges);
}

#[test]
fn unknown_neighbour_search_is_rejected() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "neighbour_search = 'fast'\n");
    project.assert_failure(&["run"], &["neighbour_search", "fast", "approximate"]);
}

#[test]
#[ignore = "needs ../shared"]
fn approximate_search_reaches_min_recall_on_real_data() {
    for exact_project in [datasets::get_ml_latest_small(), datasets::get_goodbooks()] {
        let project = Project::new();
        let paths = [exact_project.resolve_path("."), project.resolve_path("")];
        assert!(Command::new("cp").arg("-a").args(paths).status().unwrap().success());
        insert_setting(&project, "neighbour_search = 'approximate'");
        assert!(get_reported_recall(&project.run_json(&["run"]), "graph_text").is_some());

        let [actual, expected] = [&project, exact_project]
            .map(|project| list_top_neighbours(&project.read_table(EDGES_TEXT)));
        let recall = compute_recall(&actual, &expected);
        assert!(recall >= MIN_RECALL, "recall@20 of the text graph is {recall}");

        let [actual, expected] = [&project, exact_project].map(list_top_similar_items);
        let recall = compute_recall(&actual, &expected);
        assert!(recall >= MIN_RECALL, "recall@20 of `similar` is {recall}");
    }
}
