//! The pipeline's stages. Each has a `declare_*` function that lists its inputs, outputs and
//! settings, and a build function that passes rows to the crate that implements it.

mod availability;
mod basis;
mod crawl;
mod facts;
pub mod families;
pub mod graphs;
mod ingest;
pub mod labels;
mod merge;
mod omissions;
mod query_indices;
mod ratings;
pub mod search;
pub mod similar;
mod subset;
mod text;
pub mod training;
mod vectors;

use anyhow::Result;
use guru_schema::Rationale;

use self::{families::FamiliesStage, graphs::GraphStage};
use crate::{Config, scheduler::Stage};

/// Declares every stage of a pipeline, and rejects invalid combinations of settings. `rebuild`
/// forces a full build of an incremental pipeline.
pub fn declare_stages(config: &Config, rebuild: bool) -> Result<Vec<Stage<'_>>> {
    let mut stages = ingest::declare_stages(config)?;
    for (rationale, rationale_config) in &config.pipeline.rationales {
        if let Rationale::Custom(name) = *rationale {
            stages.push(vectors::declare_stage(config, name, rationale_config));
        }
    }
    stages.extend(crawl::declare_stages(config)?);
    stages.extend([
        subset::declare_stage(config),
        availability::declare_stage(config),
        basis::declare_stage(config, rebuild),
        merge::declare_stage(config),
        text::declare_tokens_stage(config),
        ratings::declare_popularity_stage(),
        ratings::declare_biases_stage(config),
        text::declare_features_stage(config),
        facts::declare_provenance_stage(config),
        ratings::declare_features_stage(config),
        facts::declare_dialogue_stage(config),
    ]);
    for rationale in config.pipeline.list_rationales() {
        let graph = GraphStage::new(config, rationale);
        stages.push(graph.declare(config.pipeline.max_memory_gb));
    }
    for rationale in config.pipeline.list_rationales() {
        stages.push(FamiliesStage::new(config, rationale).declare());
    }
    stages.extend([
        families::declare_names_stage(config),
        labels::declare_stage(config),
        training::declare_stage(config),
        similar::declare_stage(config),
        search::declare_stage(config),
    ]);
    stages.extend(query_indices::declare_stages());
    Ok(stages)
}
