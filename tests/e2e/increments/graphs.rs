//! Incremental updates of the default nearest-neighbour graphs, specified in `docs/methods.md`.

use std::collections::BTreeMap;

use guru_lake::Reader;
use guru_schema::{
    ItemId, Rationale,
    tables::{Edge, Neighbourhood, edges_table, neighbourhoods_table},
};

use super::{ADDED_IDS, REMOVED_IDS, TOLERANCE, UPDATED_IDS, build_incrementally};

/// The default of `graphs.<rationale>.neighbours`.
const NEIGHBOUR_COUNT: usize = 60;

/// Makes each graph store every pair that has a positive similarity, without hub correction.
const UNPRUNED_SETTINGS: &str = "graphs.text = { neighbours = 0, hub_correction = 0 }\n\
                                 graphs.provenance = { neighbours = 0, hub_correction = 0 }\n\
                                 graphs.ratings = { neighbours = 0, hub_correction = 0 }\n";

/// One rationale's edge weights and per-item cutoffs in one snapshot.
struct Graph {
    rationale: Rationale,
    weights: BTreeMap<(ItemId, ItemId), f32>,
    neighbourhoods: BTreeMap<ItemId, Neighbourhood>,
}

impl Graph {
    fn read(snapshot: &Reader, rationale: Rationale) -> Self {
        let edges = snapshot.read(edges_table(rationale)).unwrap();
        let neighbourhoods = snapshot.read(neighbourhoods_table(rationale)).unwrap();
        Self {
            rationale,
            weights: edges.iter().map(|edge| ((edge.src, edge.dst), edge.weight)).collect(),
            neighbourhoods: neighbourhoods.into_iter().map(|row| (row.item_id, row)).collect(),
        }
    }

    /// Returns the stored weight for the unpruned `pair`. By default, the provenance graph has no
    /// hub correction and the others do.
    fn compute_weight(&self, pair: &Edge) -> f32 {
        if self.rationale == Rationale::Provenance {
            return pair.weight;
        }
        let scale = self.neighbourhoods[&pair.src].scale * self.neighbourhoods[&pair.dst].scale;
        pair.weight / (pair.weight + scale)
    }

    /// Returns how far `pair` exceeds the cutoff of `item_id`. Within `TOLERANCE` of 0 is a tie.
    fn compute_cutoff_margin(&self, item_id: ItemId, pair: &Edge) -> f32 {
        let cutoff = &self.neighbourhoods[&item_id];
        (pair.weight - cutoff.floor).min(self.compute_weight(pair) - cutoff.last_weight)
    }
}

fn is_changed(item_id: ItemId) -> bool {
    [&ADDED_IDS[..], &REMOVED_IDS, &UPDATED_IDS].concat().contains(&item_id.0)
}

/// Asserts that unchanged items keep their cutoffs, and neither gain nor lose an edge between them.
fn assert_unchanged_items_are_preserved(previous: &Graph, updated: &Graph) {
    let [expected_weights, actual_weights] = [previous, updated].map(|graph| {
        let mut weights = graph.weights.clone();
        weights.retain(|&(src, dst), _| !is_changed(src) && !is_changed(dst));
        weights
    });
    assert!(!expected_weights.is_empty());
    assert_eq!(actual_weights, expected_weights, "{}", updated.rationale);

    for (&item_id, expected) in &previous.neighbourhoods {
        if !is_changed(item_id) {
            assert_eq!(updated.neighbourhoods[&item_id], *expected, "{}", updated.rationale);
        }
    }
}

/// Asserts that the edges are those of `all_pairs` that meet the cutoff of either of their items.
fn assert_edges_match_cutoffs(graph: &Graph, all_pairs: &[Edge]) {
    let rationale = graph.rationale;
    let mut unmatched_weights = graph.weights.clone();
    for pair in all_pairs {
        let src_margin = graph.compute_cutoff_margin(pair.src, pair);
        let margin = src_margin.max(graph.compute_cutoff_margin(pair.dst, pair));
        let Some(weight) = unmatched_weights.remove(&(pair.src, pair.dst)) else {
            assert!(margin < TOLERANCE, "{rationale}: {pair:?} meets a cutoff but has no edge");
            continue;
        };
        assert!(margin > -TOLERANCE, "{rationale}: {pair:?} has an edge but meets no cutoff");
        let weight_error = (weight - graph.compute_weight(pair)).abs();
        assert!(weight_error < TOLERANCE, "{rationale}: {pair:?} has weight {weight}");
    }
    assert!(unmatched_weights.is_empty(), "{rationale}: stale edges {unmatched_weights:?}");
}

/// Asserts that the cutoff of `item_id` selects its top `NEIGHBOUR_COUNT` pairs, up to ties.
fn assert_cutoff_selects_top_k(graph: &Graph, item_id: ItemId, all_pairs: &[Edge]) {
    let item_pairs = all_pairs.iter().filter(|pair| pair.src == item_id || pair.dst == item_id);
    let margins = Vec::from_iter(item_pairs.map(|pair| graph.compute_cutoff_margin(item_id, pair)));
    let count_above = |threshold: f32| margins.iter().filter(|&&margin| margin > threshold).count();
    let selected_counts = count_above(TOLERANCE)..=count_above(-TOLERANCE);
    assert!(
        selected_counts.contains(&NEIGHBOUR_COUNT.min(margins.len())),
        "{}: item {item_id} selects {selected_counts:?} of {} pairs",
        graph.rationale,
        margins.len()
    );
}

#[test]
fn nearest_neighbour_graphs_keep_cutoffs_until_the_graph_stages_are_forced() {
    let [project, unpruned_project] = ["", UNPRUNED_SETTINGS].map(build_incrementally);
    let previous_snapshot = project.open_lake().open_snapshot(1).unwrap();
    let updated_snapshot = project.open_lake().latest().unwrap();
    let [forced_snapshot, unpruned_snapshot] = [&project, &unpruned_project].map(|project| {
        project.assert_success(&["run", "--force", "--from", "graph"]);
        project.open_lake().latest().unwrap()
    });

    for rationale in Rationale::ALL {
        let all_pairs = unpruned_snapshot.read(edges_table(rationale)).unwrap();
        let updated = Graph::read(&updated_snapshot, rationale);
        assert_unchanged_items_are_preserved(&Graph::read(&previous_snapshot, rationale), &updated);
        assert_edges_match_cutoffs(&updated, &all_pairs);
        for item_id in ADDED_IDS {
            assert_cutoff_selects_top_k(&updated, ItemId(item_id), &all_pairs);
        }

        let forced = Graph::read(&forced_snapshot, rationale);
        assert_edges_match_cutoffs(&forced, &all_pairs);
        for &item_id in forced.neighbourhoods.keys() {
            assert_cutoff_selects_top_k(&forced, item_id, &all_pairs);
        }
    }
}
