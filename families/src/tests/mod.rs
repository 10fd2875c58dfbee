//! Random graphs, and naive implementations of the family constraints and statistics.

mod incremental;
mod names;
mod search;

use std::collections::BTreeMap;

use guru_schema::{
    ItemId, Rationale, Shard,
    tables::{Edge, Family, Member},
};

use crate::{Graph, PreviousFamilies, Settings, find_families};

/// Edge weights by `(src, dst)`, with `src < dst`.
type EdgeWeights = BTreeMap<(i32, i32), f32>;

type OutputRows = (Vec<Family>, Vec<Member>);

struct FamilyWithMembers {
    row: Family,
    member_ids: Vec<i32>,
}

fn convert_to_edges(weights: &EdgeWeights) -> Vec<Edge> {
    weights
        .iter()
        .map(|(&(src, dst), &weight)| Edge { src: ItemId(src), dst: ItemId(dst), weight })
        .collect()
}

fn run_search(
    weights: &EdgeWeights,
    settings: &Settings,
    previous_families: &PreviousFamilies,
) -> OutputRows {
    let graph = Graph::new(&convert_to_edges(weights));
    find_families(&graph, Rationale::Text, settings, previous_families, Shard::SINGLE, &|_| Ok(()))
        .unwrap()
}

/// Searches without previous families.
fn run_full_search(weights: &EdgeWeights, settings: &Settings) -> Vec<FamilyWithMembers> {
    group_members(run_search(weights, settings, &PreviousFamilies::default()))
}

fn group_members((families, members): OutputRows) -> Vec<FamilyWithMembers> {
    families
        .into_iter()
        .zip(members.chunk_by(|a, b| a.seed_id == b.seed_id))
        .map(|(row, member_rows)| FamilyWithMembers {
            row,
            member_ids: member_rows.iter().map(|member| member.item_id.0).collect(),
        })
        .collect()
}

/// Generates a random graph whose item ids are multiples of 3, so that they differ from node indices.
fn generate_graph(rng_seed: u64, node_count: i32, density: f32) -> EdgeWeights {
    let mut rng = fastrand::Rng::with_seed(rng_seed);
    let mut weights = EdgeWeights::new();
    for src in 0..node_count {
        for dst in src + 1..node_count {
            let weight = 0.01 + rng.f32().powi(3) * 0.9;
            if rng.f32() < density {
                weights.insert((3 * src, 3 * dst), weight);
            }
        }
    }
    weights
}

/// Generates graphs from sparse to dense, each with the settings for its search.
fn generate_test_cases() -> [(EdgeWeights, Settings); 4] {
    let parameters = [(4, 0.05, false), (5, 0.4, false), (6, 0.9, false), (7, 0.6, true)];
    parameters.map(|(rng_seed, density, anchored)| {
        let settings = Settings { anchored, max_size: 12, ..Settings::default() };
        (generate_graph(rng_seed, 60, density), settings)
    })
}

/// Returns the weight of each pair of `member_ids`, with 0 for a missing edge.
fn list_pair_weights(weights: &EdgeWeights, member_ids: &[i32]) -> Vec<f64> {
    let mut pair_weights = Vec::new();
    for &src in member_ids {
        for &dst in member_ids.iter().filter(|&&dst| src < dst) {
            pair_weights.push(weights.get(&(src, dst)).copied().unwrap_or(0.0).into());
        }
    }
    pair_weights
}

fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

fn list_scores(families: &[FamilyWithMembers]) -> Vec<f64> {
    families.iter().map(|family| family.row.score).collect()
}

/// Evaluates eq. 5 with the default coefficients.
fn compute_naive_score(weights: &EdgeWeights, member_ids: &[i32]) -> f64 {
    let mean_weight = compute_mean(&list_pair_weights(weights, member_ids));
    0.6 * mean_weight + 0.4 * (member_ids.len() as f64).ln().ln()
}

/// Checks the size and adjacency constraints of each family, and the statistics in its row.
#[track_caller]
fn assert_valid_families(
    weights: &EdgeWeights,
    settings: &Settings,
    families: &[FamilyWithMembers],
) {
    for FamilyWithMembers { row, member_ids } in families {
        let non_seed_ids: Vec<i32> =
            member_ids.iter().copied().filter(|&id| id != row.seed_id.0).collect();
        assert_eq!(member_ids.len(), non_seed_ids.len() + 1);
        assert_eq!(member_ids.len(), row.size as usize);
        assert!(member_ids.len() <= settings.max_size);

        let pair_weights = list_pair_weights(weights, member_ids);
        let non_seed_weights = list_pair_weights(weights, &non_seed_ids);
        let edge_count = pair_weights.iter().filter(|&&weight| weight > 0.0).count();
        assert!(non_seed_weights.iter().all(|&weight| weight > 0.0));
        assert!(edge_count > non_seed_weights.len());
        assert!(!settings.anchored || edge_count == pair_weights.len());

        assert_eq!(row.density, edge_count as f64 / pair_weights.len() as f64);
        assert!((row.mean_weight - compute_mean(&pair_weights)).abs() < 1e-6);
        assert!((row.score - compute_naive_score(weights, member_ids)).abs() < 1e-6);
    }
}
