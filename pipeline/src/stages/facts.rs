//! The `features_provenance` and `features_dialogue` stages, which derive features from facts.

use anyhow::Result;
use guru_schema::{item_schema::ItemSchema, tables::*};
use serde_json::json;

use super::subset::read_subset_rows;
use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

pub fn declare_provenance_stage(config: &Config) -> Stage<'_> {
    let item_schema = &config.item_schema;
    Stage::new("features_provenance", |context| build_provenance_features(context, item_schema))
        .incremental()
        .per_item_input(FACT_VALUES)
        .output(PROVENANCE_FEATURES)
        .settings(item_schema)
}

fn build_provenance_features(context: &mut StageContext, item_schema: &ItemSchema) -> Result<()> {
    let facts = context.read_changed_items(FACT_VALUES)?;
    let features = guru_features::compute_provenance_features(&facts, item_schema);
    context.write_sorted(PROVENANCE_FEATURES, features)
}

pub fn declare_dialogue_stage(config: &Config) -> Stage<'_> {
    Stage::new("features_dialogue", |context| build_prototypes(context, config))
        .input(FACTS)
        .input(ITEM_BIASES)
        .input(SUBSET)
        .output(PROTOTYPES)
        .settings(json!({
            "category": config.item_schema.category,
            "starters": config.pipeline.starters,
            // The dialogue reads its settings from the manifest, so a change must publish a snapshot.
            "dialogue": config.pipeline.dialogue,
        }))
}

fn build_prototypes(context: &mut StageContext, config: &Config) -> Result<()> {
    let prototypes = guru_features::select_prototypes(
        &read_subset_rows(&context.inputs, FACT_VALUES)?,
        &config.item_schema.category,
        &context.inputs.read(ITEM_BIASES)?,
        &config.pipeline.starters,
    );
    context.write(PROTOTYPES, prototypes, Overwrite)
}
