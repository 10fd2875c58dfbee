//! The `features_search` stage, which builds the index for free-text search.

use anyhow::Result;
use guru_recommend::text_search::{build_documents, complete_index, index_shard, merge_shard_rows};
use guru_schema::{Shard, item_schema::ItemSchema, tables::*};
use serde::{Deserialize, Serialize};

use crate::{
    Config,
    scheduler::{
        Stage, StageContext,
        write_mode::{KeepPrevious, Overwrite, ReplaceChangedItems},
    },
    shards::{ShardOutputs, ShardedStage},
};

/// The parameters of the `features_search` stage. Shard plans store them.
#[derive(Clone, Serialize, Deserialize)]
pub struct SearchStage {
    item_schema: ItemSchema,
}

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let parameters = SearchStage { item_schema: config.item_schema.clone() };
    let build_parameters = parameters.clone();
    Stage::new("features_search", move |context| build_parameters.build_index(context))
        .incremental()
        .sharded(parameters)
        .per_item_input(TITLES)
        .per_item_input(FACT_VALUES)
        .per_item_input(TOPICS)
        .per_item_input(TOKENS)
        .per_item_input(NAMES)
        .input(TEXT_FACTORS)
        .input(VOCABULARY)
        .output(SEARCH_INDEX)
        .output(SEARCH_UPDATES)
        .settings(&config.item_schema)
}

impl SearchStage {
    /// One changed item has terms in every file of the index, so an incremental build leaves the
    /// index as it is and records the changed items beside it.
    fn build_index(&self, context: &mut StageContext) -> Result<()> {
        if let Some(items) = context.changed_items() {
            let documents = build_documents(&context.inputs, Some(items), &self.item_schema)?;
            context.write(SEARCH_INDEX, Vec::new(), KeepPrevious)?;
            return context.write(SEARCH_UPDATES, documents, ReplaceChangedItems);
        }
        let rows = context.run_shard_work(|context| {
            index_shard(&context.inputs, &self.item_schema, Shard::SINGLE)
        })?;
        write_index(context, rows)
    }
}

impl ShardedStage for SearchStage {
    fn build_shard(&self, context: &mut StageContext, shard: Shard) -> Result<()> {
        let rows = index_shard(&context.inputs, &self.item_schema, shard)?;
        context.write(SEARCH_INDEX, rows, Overwrite)
    }

    /// Related words depend on the whole index, which is therefore in memory.
    fn merge_shards(&self, context: &mut StageContext, shards: &ShardOutputs) -> Result<()> {
        let rows = shards.scan(SEARCH_INDEX, |rows| Ok(merge_shard_rows(rows)))?;
        write_index(context, rows)
    }
}

fn write_index(context: &mut StageContext, mut rows: Vec<SearchPostings>) -> Result<()> {
    complete_index(&mut rows, &context.inputs)?;
    context.write(SEARCH_INDEX, rows, Overwrite)?;
    context.write(SEARCH_UPDATES, Vec::new(), Overwrite)
}
