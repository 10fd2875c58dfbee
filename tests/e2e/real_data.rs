//! The method's reference values and quality targets, on MovieLens with real synopses.

use guru_schema::{ItemId, Rationale, tables::*};
use serde_json::Value;

use crate::support::{Project, datasets, resolve_shared_path};

fn build_dataset(dataset: &str, settings: &str) -> Project {
    let project = Project::new();
    project.write("pipelines.toml", datasets::format_movielens_config(dataset) + settings).run();
    project
}

fn to_f64(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Reference values for the biases and the ratings graph of one dataset.
struct RatingsReference {
    /// The bias of the item `edge.src`.
    item_bias: f64,
    first_user_bias: f64,
    node_count: usize,
    edge_count: usize,
    mean_weight: f64,
    edge: Edge,
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() < 1e-6, "expected {expected}, got {actual}");
}

#[track_caller]
fn assert_ratings_match(project: &Project, expected: &RatingsReference) {
    let Edge { src, dst, weight } = expected.edge;
    let item_biases = project.read_table(ITEM_BIASES);
    assert_close(
        item_biases.iter().find(|row| row.item_id == src).unwrap().bias,
        expected.item_bias,
    );
    assert_close(project.read_table(USER_BIASES)[0].bias, expected.first_user_bias);

    let families = project.read_table(FAMILIES);
    let node_count =
        families.iter().filter(|family| family.rationale == Rationale::Ratings).count();
    assert_eq!(node_count, expected.node_count);

    let edges = project.read_table(EDGES_RATINGS);
    // Fifteen of ml-1m's weights are within rounding error of 0.
    assert!(edges.len().abs_diff(expected.edge_count) <= 15, "{} edges", edges.len());
    let weight_sum: f64 = edges.iter().map(|edge| f64::from(edge.weight)).sum();
    assert_close(weight_sum / edges.len() as f64, expected.mean_weight);
    let edge = edges.iter().find(|edge| (edge.src, edge.dst) == (src, dst)).unwrap();
    assert_close(edge.weight.into(), weight.into());
}

fn evaluate_family_scores(project: &Project) -> [f64; 3] {
    let report = project.run_json(&["evaluate"]);
    [0, 1, 2].map(|graph_index| to_f64(&report["families"][graph_index]["score"]))
}

#[test]
#[ignore = "needs ../shared"]
fn paper_preset_matches_reference_values_on_ml_100k() {
    let project = build_dataset("ml-100k", "preset = \"paper\"\n");
    let expected = RatingsReference {
        item_bias: 0.010_046,
        first_user_bias: 0.086_234,
        node_count: 763,
        edge_count: 43_086,
        mean_weight: 0.048_530,
        edge: Edge { src: ItemId(88), dst: ItemId(739), weight: 0.199_064 },
    };
    assert_ratings_match(&project, &expected);

    let local_search_scores = evaluate_family_scores(&project);
    project.append("pipelines.toml", "families = { swaps = false, max_shake = 0 }\n").run();
    let greedy_scores = evaluate_family_scores(&project);
    for (score, greedy_score) in local_search_scores.into_iter().zip(greedy_scores) {
        assert!(score > greedy_score + 0.002, "local search {score}, greedy {greedy_score}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn paper_preset_matches_reference_values_on_ml_1m() {
    let project = build_dataset("ml-1m", "preset = \"paper\"\n");
    let expected = RatingsReference {
        item_bias: 0.179_085,
        first_user_bias: 0.266_306,
        node_count: 2740,
        edge_count: 759_112,
        mean_weight: 0.023_698,
        edge: Edge { src: ItemId(539), dst: ItemId(597), weight: 0.238_240 },
    };
    assert_ratings_match(&project, &expected);
    for graph in project.run_json(&["evaluate"])["families"].as_array().unwrap() {
        assert!(
            to_f64(&graph["density"]) >= 0.97
                && to_f64(&graph["weight"]) > 1.15 * to_f64(&graph["edge_weight"]),
            "{graph}"
        );
    }
    assert!(project.read_table(FAMILIES).iter().all(|family| family.size <= 180));
    let sleepless_in_seattle_members = project
        .open_lake()
        .latest()
        .unwrap()
        .lookup(FAMILY_MEMBERS, "seed_id", [ItemId(539)])
        .unwrap();
    // Pretty Woman and You've Got Mail.
    for expected_id in [597, 2424] {
        assert!(sleepless_in_seattle_members.iter().any(|member| member.rationale
            == Rationale::Ratings
            && member.item_id.0 == expected_id));
    }
    // The preset samples its six picks at random from all prospects that are about dinosaurs.
    let run_recommend = |seed| {
        project.assert_success(&[
            "recommend",
            "jurassic park",
            "--want",
            "dinosaurs",
            "--seed",
            seed,
        ])
    };
    let picks = ["1", "2", "3", "4"].map(run_recommend);
    assert!(picks.iter().all(|picks| picks.matches("about dinosaurs").count() == 6), "{picks:?}");
    assert!(picks.concat().contains("Carnosaur"));
}

#[test]
#[ignore = "needs ../shared"]
fn defaults_meet_quality_targets_on_ml_1m() {
    let project = datasets::get_ml_1m();
    let report = project
        .run_json(&["evaluate", resolve_shared_path("labels/redial-pairs.tsv").to_str().unwrap()]);
    // The minimum genre overlap of the text, provenance and ratings families.
    let min_overlaps = [0.35, 0.5, 0.5];
    let graphs = report["families"].as_array().unwrap();
    assert_eq!(graphs.len(), min_overlaps.len());
    for (graph, min_overlap) in graphs.iter().zip(min_overlaps) {
        assert!(
            to_f64(&graph["genre_overlap"]) >= min_overlap && to_f64(&graph["magnet"]) <= 0.05,
            "{graph}"
        );
        assert!(
            (10.0..=60.0).contains(&to_f64(&graph["seed_size"]))
                && to_f64(&graph["with_family"]) >= 0.95,
            "{graph}"
        );
    }
    let find_method = |name: &str| {
        report["ranking"]["methods"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["method"] == name)
            .unwrap()
    };
    assert!(to_f64(&find_method("refit-logistic")["recall"]["value"]) >= 0.28);
    assert!(to_f64(&find_method("learned")["coverage"]) >= 0.7);
    let dialogue = &report["dialogue"];
    assert!(
        to_f64(&dialogue["found"]["value"]) >= 2.0 * to_f64(&dialogue["found_unasked"]["value"]),
        "{dialogue}"
    );
    assert!(to_f64(&dialogue["median_questions"]) <= 5.0);
}

#[test]
#[ignore = "needs ../shared"]
fn single_rater_items_have_no_ratings_edges_on_ml_latest_small() {
    let project = datasets::get_ml_latest_small();
    let single_rater_ids: Vec<ItemId> = project
        .read_table(ITEM_BIASES)
        .iter()
        .filter(|row| row.ratings == 1)
        .map(|row| row.item_id)
        .collect();
    let edges = project.read_table(EDGES_RATINGS);
    assert!(single_rater_ids.len() == 3446 && edges.len() > 100_000);
    assert!(edges.iter().all(|edge| single_rater_ids.binary_search(&edge.src).is_err()
        && single_rater_ids.binary_search(&edge.dst).is_err()));
}

#[test]
#[ignore = "needs ../shared"]
fn families_of_sparse_ratings_have_names_and_no_magnet() {
    let project = datasets::get_ml_latest_small();
    let recommender = guru_recommend::Recommender::open(project.open_lake().latest().unwrap());
    let graphs = guru_recommend::evaluate::evaluate_families(&recommender.unwrap(), 100).unwrap();
    let graph = graphs.iter().find(|graph| graph.rationale == Rationale::Ratings).unwrap();
    assert!(graph.magnet <= 0.08, "{graph:?}");

    let families = project.read_table(FAMILIES);
    let is_descriptive = |family: &&Family| family.name.as_deref().unwrap() != "assorted films";
    assert!(families.iter().filter(is_descriptive).count() * 10 >= families.len() * 9);
}
