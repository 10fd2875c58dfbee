//! The `similar` stage, which lists each item's highest-scoring neighbours under the ranker.

mod update;
mod writer;

use anyhow::Result;
use guru_recommend::{
    needs_sketches,
    ranker::{FeatureStore, ListSearch, Measure, Model, RESERVE_ROW_COUNT},
};
use guru_schema::{ItemIndex, Shard, item_schema::ItemSchema, tables::*};
use guru_vectors::search::NeighbourSearch;
use serde::{Deserialize, Serialize};

use self::writer::ListWriter;
use super::training::list_vector_tables;
use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
    shards::{ShardOutputs, ShardedStage},
};

/// The query count of a full build.
const ALL_ITEMS: usize = usize::MAX;

/// The parameters of the `similar` stage. Shard plans store them.
#[derive(Clone, Serialize, Deserialize)]
pub struct SimilarStage {
    neighbours: usize,
    measure: Measure,
    neighbour_search: NeighbourSearch,
    declaration: ItemSchema,
}

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let parameters = SimilarStage {
        neighbours: config.pipeline.similar.neighbours,
        measure: config.pipeline.similar.measure,
        neighbour_search: config.pipeline.neighbour_search,
        declaration: config.item_schema.clone(),
    };
    let build_parameters = parameters.clone();
    let stage = Stage::new("similar", move |context| build_parameters.build_lists(context))
        .incremental()
        .sharded(parameters.clone())
        .global_input(MODEL)
        .global_input(SUBSET)
        .per_item_input(TITLES)
        .per_item_input(TOKENS)
        .per_item_input(NAMES)
        .per_item_input(TOPICS)
        .per_item_input(FACT_VALUES)
        .per_item_input(FeatureStore::PROVENANCE_PROJECTION)
        .per_item_input(TAGS)
        .per_item_input(RATING_VALUES)
        .per_item_input(TEXT_FACTORS)
        .per_item_input(AUDIENCE_FACTORS)
        .per_item_input(TASTE_FACTORS)
        .input(UNAVAILABLE)
        .input(RATING_SCALE)
        .input(ITEM_BIASES)
        .input(USER_BIASES)
        .output(SIMILAR)
        .state_output(SIMILAR_RESERVE)
        .output(SIGNAL_STATISTICS)
        .output(RATER_STATISTICS)
        .output(SKETCHES)
        .output(OMISSIONS)
        .settings(&parameters);
    list_vector_tables(config).fold(stage, Stage::per_item_input)
}

impl SimilarStage {
    fn build_lists(&self, context: &mut StageContext) -> Result<()> {
        if update::try_update_lists(self, context)? {
            return Ok(());
        }
        let mut search = self.load_search(context, ALL_ITEMS)?;
        if self.neighbour_search.is_approximate(search.items().len()) {
            calibrate_search(context, &mut search)?;
        }
        context.run_shard_work(|context| self.write_shard_lists(context, &search, Shard::SINGLE))
    }

    /// Loads an exact search for up to `query_count` items, and writes the statistics of its signals.
    fn load_search(&self, context: &mut StageContext, query_count: usize) -> Result<ListSearch> {
        let mut feature_store = FeatureStore::read(&context.inputs, &self.declaration)?;
        // An approximate search compares few items with all items, and builds its own indices.
        let item_count = feature_store.items.len();
        feature_store.ranked_item_count = if self.neighbour_search.is_approximate(item_count) {
            0
        } else {
            query_count.min(item_count)
        };
        feature_store.record_statistics();
        let model = Model::from_rows(context.inputs.read(MODEL)?);
        let unavailable_items = read_unavailable_items(context)?;
        let scorer = model
            .build_scorer(&feature_store, self.measure)
            .exclude_items(unavailable_items.ids().iter().copied());

        // Frees the input tables before scoring.
        let (signal_statistics, rater_statistics) = feature_store.into_statistics();
        context.write(SIGNAL_STATISTICS, signal_statistics, Overwrite)?;
        context.write(RATER_STATISTICS, rater_statistics, Overwrite)?;
        Ok(ListSearch::new(scorer, self.neighbours.saturating_add(RESERVE_ROW_COUNT)))
    }

    /// Writes the sketches of `items`, or none if queries score the whole catalogue.
    fn write_sketches(
        &self,
        context: &mut StageContext,
        search: &ListSearch,
        items: &ItemIndex,
    ) -> Result<()> {
        let is_needed =
            needs_sketches(&context.inputs, self.neighbour_search, search.items().len());
        let rows = if is_needed { search.build_sketches(items) } else { Vec::new() };
        context.write(SKETCHES, rows, Overwrite)
    }

    fn write_shard_lists(
        &self,
        context: &mut StageContext,
        search: &ListSearch,
        shard: Shard,
    ) -> Result<()> {
        let shard_items = search.list_shard_items(shard);
        context.progress.task.add_total(shard_items.len());
        self.write_sketches(context, search, &shard_items)?;
        let mut writer = ListWriter::new(context, self.neighbours)?;
        let on_progress = |step_count| context.progress.report_steps(step_count);
        search.build_lists(&shard_items, &on_progress, |lists| writer.add_lists(lists))?;
        // The first shard also accounts for the items outside the subset.
        writer.finish(context, |item| {
            shard_items.contains(item) || (shard.index == 0 && !search.items().contains(item))
        })
    }
}

impl ShardedStage for SimilarStage {
    /// Stores the width of an approximate search.
    fn plan_shards(&self, context: &mut StageContext) -> Result<()> {
        let mut width = None;
        if self.neighbour_search.is_approximate(read_ranked_items(context)?.len()) {
            let mut search = self.load_search(context, ALL_ITEMS)?;
            width = Some(calibrate_search(context, &mut search)?);
        }
        context.write_shard_plan(&width)
    }

    fn build_shard(&self, context: &mut StageContext, shard: Shard) -> Result<()> {
        let mut search = self.load_search(context, ALL_ITEMS)?;
        if let Some(width) = context.read_shard_plan()? {
            search.set_width(width);
        }
        self.write_shard_lists(context, &search, shard)
    }

    fn merge_shards(&self, context: &mut StageContext, shards: &ShardOutputs) -> Result<()> {
        shards.concatenate(context, SIMILAR)?;
        shards.concatenate(context, SIMILAR_RESERVE)?;
        shards.concatenate(context, SKETCHES)?;
        shards.copy_first(context, SIGNAL_STATISTICS)?;
        shards.copy_first(context, RATER_STATISTICS)?;
        shards.concatenate(context, OMISSIONS)
    }
}

/// Makes `search` approximate, records its recall, and returns its width.
fn calibrate_search(context: &mut StageContext, search: &mut ListSearch) -> Result<usize> {
    let report = search.calibrate_width(&|step_count| context.progress.report_steps(step_count))?;
    context.record_search(report);
    Ok(report.width)
}

fn read_unavailable_items(context: &StageContext) -> Result<ItemIndex> {
    Ok(context.inputs.read(UNAVAILABLE)?.into_iter().map(|row| row.item_id).collect())
}

/// Returns the items of [`FeatureStore::read`], without reading their features.
fn read_ranked_items(context: &StageContext) -> Result<ItemIndex> {
    let mut rows = context.inputs.read(ITEM_IDS)?;
    let subset: ItemIndex = context.inputs.read(SUBSET)?.iter().map(|row| row.item_id).collect();
    rows.retain(|row| subset.is_empty() || subset.contains(row.item_id));
    Ok(rows.into_iter().map(|row| row.item_id).collect())
}
