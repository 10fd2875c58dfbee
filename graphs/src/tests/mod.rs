//! Fixtures for testing the kernels against naive implementations, on random multi-block inputs.

mod driver;
mod search;
mod similarities;

use std::collections::BTreeMap;

use fastrand::Rng;
use guru_schema::{
    Cancelled, ItemId, ProgressCallback, Row, Shard,
    tables::{Edge, TextFeature},
};

use crate::{GraphOutput, PruningConfig, SearchPlan, ShardMerger, Similarity, search_graph};

const ITEM_COUNT: i32 = 150;

type SparseVector = BTreeMap<u32, f64>;

fn create_threshold_config(min_weight: f64) -> PruningConfig {
    PruningConfig { min_weight, neighbours: 0, hub_correction: 0.0 }
}

fn ignore_progress(_row_count: usize) -> Result<(), Cancelled> {
    Ok(())
}

fn create_top_k_config(neighbours: usize, hub_correction: f32) -> PruningConfig {
    PruningConfig { min_weight: 0.0, neighbours, hub_correction }
}

/// Builds the full graph, flushing at every opportunity.
fn build_graph(
    similarity: &dyn Similarity,
    config: PruningConfig,
    on_progress: ProgressCallback,
) -> Result<GraphOutput, Cancelled> {
    let plan = SearchPlan::new(similarity, config, on_progress)?;
    let mut flushed_edges = Vec::new();
    let mut flush_edges = |edges: &mut Vec<Edge>| flushed_edges.append(edges);
    let mut graph =
        search_graph(similarity, config, (Shard::SINGLE, &plan), on_progress, &mut flush_edges)?
            .into_graph();
    graph.edges.splice(..0, flushed_edges);
    Ok(graph)
}

fn build_edges(similarity: &dyn Similarity, config: PruningConfig) -> Vec<Edge> {
    build_graph(similarity, config, &ignore_progress).unwrap().edges
}

/// Builds the full graph in three shards.
fn build_sharded_edges(similarity: &dyn Similarity, config: PruningConfig) -> Vec<Edge> {
    let plan = SearchPlan::new(similarity, config, &ignore_progress).unwrap();
    let mut candidates = Vec::new();
    for index in 0..3 {
        let shard = (Shard { index, count: 3 }, &plan);
        let result = search_graph(similarity, config, shard, &ignore_progress, &mut |_| {});
        candidates.extend(result.unwrap().into_shard_edges());
    }
    candidates.sort_by(Row::compare);
    if config.neighbours == 0 {
        return candidates;
    }

    let mut edges = Vec::new();
    let merger = ShardMerger::new(config, &plan, candidates.iter().copied());
    let push_edge = |edge| {
        edges.push(edge);
        Ok::<_, Cancelled>(())
    };
    merger.select_edges(candidates.into_iter(), push_edge).unwrap();
    edges.sort_by(Row::compare);
    edges.dedup();
    edges
}

/// Generates one vector per item. Low keys are frequent and high keys are rare.
fn generate_vectors(rng: &mut Rng, key_count: u32) -> Vec<SparseVector> {
    (0..ITEM_COUNT).map(|_| generate_vector(rng, key_count)).collect()
}

fn generate_vector(rng: &mut Rng, key_count: u32) -> SparseVector {
    let mut vector = SparseVector::new();
    for _ in 0..rng.usize(1..40) {
        let key = (rng.f32().powi(3) * key_count as f32) as u32;
        vector.insert(key, rng.u8(1..=5).into());
    }
    vector
}

fn iter_cells(vectors: &[SparseVector]) -> impl Iterator<Item = (ItemId, u32, f32)> {
    vectors.iter().zip(0..).flat_map(|(vector, id)| {
        vector.iter().map(move |(&key, &value)| (ItemId(id), key, value as f32))
    })
}

fn convert_to_text_features(vectors: &[SparseVector]) -> Vec<TextFeature> {
    iter_cells(vectors)
        .map(|(item_id, key, weight)| TextFeature {
            item_id,
            token: key.to_string().into(),
            weight,
        })
        .collect()
}
