//! Tests pruning, incremental updates, sharding and cancellation.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use guru_schema::{
    Cancelled, ItemId, ItemIndex,
    random::tie_break_key,
    tables::{Edge, Factors, TextFeature},
};
use rayon::ThreadPoolBuilder;

use super::{
    ITEM_COUNT, build_edges, build_graph, build_sharded_edges, convert_to_text_features,
    create_threshold_config, create_top_k_config, generate_vectors, ignore_progress,
};
use crate::{VectorSimilarity, update_graph};

fn generate_features(seed: u64) -> Vec<TextFeature> {
    convert_to_text_features(&generate_vectors(&mut Rng::with_seed(seed), 400))
}

fn create_similarity(features: &[TextFeature]) -> VectorSimilarity {
    VectorSimilarity::new(features, &[], 0.0, &ItemIndex::default())
}

/// Creates a similarity of 1 between all pairs of `item_count` items.
fn create_constant_similarity(item_count: i32) -> VectorSimilarity {
    let factors: Vec<_> =
        (0..item_count).map(|id| Factors { item_id: ItemId(id), vector: vec![1.0] }).collect();
    VectorSimilarity::new(&[], &factors, 1.0, &ItemIndex::default())
}

fn iter_incident_edges(edges: &[Edge], item_id: ItemId) -> impl Iterator<Item = &Edge> {
    edges.iter().filter(move |edge| edge.src == item_id || edge.dst == item_id)
}

fn is_incident(edge: &Edge, items: &ItemIndex) -> bool {
    items.contains(edge.src) || items.contains(edge.dst)
}

#[test]
fn top_k_keeps_highest_weight_edges_of_each_item() {
    let similarity = create_similarity(&generate_features(4));
    let all_edges = build_edges(&similarity, create_threshold_config(0.0));

    let mut expected: Vec<Edge> = Vec::new();
    for item_id in (0..ITEM_COUNT).map(ItemId) {
        let mut incident_edges: Vec<_> = iter_incident_edges(&all_edges, item_id).collect();
        incident_edges.sort_by(|a, b| {
            let tie_break = tie_break_key(a.src, a.dst).cmp(&tie_break_key(b.src, b.dst));
            b.weight.total_cmp(&a.weight).then(tie_break)
        });
        expected.extend(incident_edges.into_iter().take(7));
    }
    expected.sort_by_key(|edge| (edge.src, edge.dst));
    expected.dedup();

    assert_eq!(build_edges(&similarity, create_top_k_config(7, 0.0)), expected);
}

#[test]
fn update_adds_top_k_of_new_items_and_edges_above_existing_cutoffs() {
    let features = generate_features(8);
    let config = create_top_k_config(7, 0.0);
    let new_items: ItemIndex = (5..ITEM_COUNT).step_by(20).map(ItemId).collect();
    let mut previous_features = features.clone();
    previous_features.retain(|row| !new_items.contains(row.item_id));
    let previous_similarity = VectorSimilarity::new(&previous_features, &[], 0.0, &new_items);
    let previous_graph = build_graph(&previous_similarity, config, &ignore_progress).unwrap();

    let similarity = VectorSimilarity::new(&features, &[], 0.0, &new_items);
    let neighbourhoods = previous_graph.neighbourhoods;
    let update =
        update_graph(&similarity, config, &new_items, neighbourhoods, &ignore_progress).unwrap();

    let all_edges = build_edges(&similarity, create_threshold_config(0.0));
    // An existing item ranks a new edge only against its previous edges.
    let is_selected_by = |item_id: ItemId, edge: &Edge| {
        let rank = iter_incident_edges(&all_edges, item_id)
            .filter(|other| new_items.contains(item_id) || !is_incident(other, &new_items))
            .filter(|other| other.weight > edge.weight)
            .count();
        rank < 7
    };
    let expected_pairs: Vec<_> = all_edges
        .iter()
        .filter(|edge| is_incident(edge, &new_items))
        .filter(|edge| is_selected_by(edge.src, edge) || is_selected_by(edge.dst, edge))
        .map(|edge| (edge.src, edge.dst))
        .collect();
    // An update of few rows adds its products in another order than a full build.
    let threshold_config = create_threshold_config(0.0);
    let mut expected =
        update_graph(&similarity, threshold_config, &new_items, Vec::new(), &ignore_progress)
            .unwrap()
            .edges;
    expected.retain(|edge| expected_pairs.contains(&(edge.src, edge.dst)));
    assert_eq!(expected.len(), expected_pairs.len());
    assert_eq!(update.edges, expected);
    assert!(update.edges.len() > 7 * new_items.len());
    assert_eq!(update.neighbourhoods.len(), ITEM_COUNT as usize);
}

#[test]
fn update_of_unchanged_items_reproduces_their_edges() {
    let features = generate_features(9);
    let config = create_top_k_config(7, 1.0);
    let graph = build_graph(&create_similarity(&features), config, &ignore_progress).unwrap();

    let dirty_items: ItemIndex = [40, 99].map(ItemId).into_iter().collect();
    let similarity = VectorSimilarity::new(&features, &[], 0.0, &dirty_items);
    let update =
        update_graph(&similarity, config, &dirty_items, graph.neighbourhoods, &ignore_progress)
            .unwrap();

    let mut expected_edges = graph.edges;
    expected_edges.retain(|edge| is_incident(edge, &dirty_items));
    assert_eq!(update.edges.len(), expected_edges.len());
    for (actual, expected) in update.edges.iter().zip(expected_edges) {
        assert_eq!((actual.src, actual.dst), (expected.src, expected.dst));
        assert!((actual.weight - expected.weight).abs() < 1e-6);
    }
}

#[test]
fn hub_correction_reduces_max_degree() {
    let similarity = create_similarity(&generate_features(5));
    let compute_max_degree = |hub_correction| {
        let edges = build_edges(&similarity, create_top_k_config(7, hub_correction));
        (0..ITEM_COUNT).map(|id| iter_incident_edges(&edges, ItemId(id)).count()).max()
    };
    assert!(compute_max_degree(1.0) < compute_max_degree(0.0));
}

#[test]
fn unreachable_threshold_or_empty_input_yields_no_edges() {
    let similarity = create_similarity(&generate_features(6));
    assert!(build_edges(&similarity, create_threshold_config(1.5)).is_empty());
    assert!(build_edges(&create_similarity(&[]), create_threshold_config(0.0)).is_empty());
}

#[test]
fn merged_shards_equal_full_build() {
    let similarity = create_similarity(&generate_features(7));
    for config in [create_threshold_config(0.1), create_top_k_config(5, 1.0)] {
        assert_eq!(build_sharded_edges(&similarity, config), build_edges(&similarity, config));
    }
}

#[test]
fn multi_batch_build_is_complete_and_sorted() {
    let similarity = create_constant_similarity(700);
    let pool = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let edges = pool.install(|| build_edges(&similarity, create_threshold_config(0.5)));

    let expected_pairs = (0..700).flat_map(|a| (a + 1..700).map(move |b| (a, b)));
    assert!(edges.iter().map(|edge| (edge.src.0, edge.dst.0)).eq(expected_pairs));
}

#[test]
fn cancellation_stops_build_after_current_block() {
    let similarity = create_constant_similarity(700);
    let pool = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for config in [create_threshold_config(0.5), create_top_k_config(5, 0.0)] {
        let call_count = AtomicUsize::new(0);
        let on_progress = |_| {
            call_count.fetch_add(1, Relaxed);
            Err(Cancelled)
        };

        let result = pool.install(|| build_graph(&similarity, config, &on_progress));

        assert_eq!(result.unwrap_err(), Cancelled);
        assert_eq!(call_count.into_inner(), 1);
    }
}
