//! The `graph_<rationale>` stages, which build the item similarity graphs.

use anyhow::Result;
use guru_graphs::{
    ProvenanceSimilarity, PruningConfig, RatingsSimilarity, SearchPlan, ShardMerger, Similarity,
    VectorSimilarity,
};
use guru_lake::{ExternalSorter, Reader, TableWriter};
use guru_schema::{ItemIndex, Rationale, Row, Shard, Table, item_schema::ItemSchema, tables::*};
use guru_vectors::search::NeighbourSearch;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::subset::read_subset_rows;
use crate::{
    Config, Estimate, format_count,
    scheduler::{
        Stage, StageContext,
        write_mode::{Overwrite, ReplaceChangedItems},
    },
    shards::{ShardOutputs, ShardedStage},
};

/// The approximate fraction of all pairs that pass the paper's thresholds.
const UNPRUNED_EDGE_DENSITY: f64 = 0.2;
/// Family Finder holds three copies of each edge.
const BYTES_PER_EDGE: f64 = 36.0;

/// The parameters of one graph stage. Shard plans store them.
#[derive(Clone, Serialize, Deserialize)]
pub struct GraphStage {
    rationale: Rationale,
    settings: guru_graphs::Settings,
    pruning: PruningConfig,
    search: NeighbourSearch,
    #[serde(rename = "declaration")]
    item_schema: ItemSchema,
}

impl GraphStage {
    pub fn new(config: &Config, rationale: Rationale) -> Self {
        let settings = config.pipeline.graphs.clone();
        let pruning = match rationale {
            Rationale::Text => settings.text.pruning_config(),
            Rationale::Provenance => settings.provenance.pruning_config(),
            Rationale::Ratings => settings.ratings.pruning_config(),
            Rationale::Custom(_) => config.pipeline.rationales[&rationale].pruning_config(),
        };
        let search = config.pipeline.neighbour_search;
        Self { rationale, settings, pruning, search, item_schema: config.item_schema.clone() }
    }

    pub fn name(&self) -> String {
        format!("graph_{}", self.rationale)
    }

    /// The stage is rejected if its families are estimated to need more than `max_memory_gb`.
    pub fn declare<'a>(&self, max_memory_gb: f64) -> Stage<'a> {
        let parameters = self.clone();
        let pruning = self.pruning;
        let stage = Stage::new(self.name(), move |context| parameters.build(context))
            .incremental()
            .sharded(self.clone())
            .global_input(SUBSET)
            .output(edges_table(self.rationale))
            .state_output(neighbourhoods_table(self.rationale))
            .estimator([CATALOGUE.name(), SUBSET.name()], move |_, tables| {
                Ok(estimate_memory(tables, pruning, max_memory_gb))
            });
        match self.rationale {
            Rationale::Text => stage
                .per_item_input(TEXT_FEATURES)
                .per_item_input(TEXT_FACTORS)
                .settings(self.add_search_setting(&self.settings.text)),
            Rationale::Provenance => stage.per_item_input(PROVENANCE_FEATURES).settings(
                json!({ "graph": self.settings.provenance, "declaration": self.item_schema }),
            ),
            Rationale::Ratings => stage
                .per_item_input(RATING_VALUES)
                .per_item_input(AUDIENCE_FACTORS)
                .input(RATING_SCALE)
                .input(ITEM_BIASES)
                .input(USER_BIASES)
                .settings(&self.settings.ratings),
            Rationale::Custom(name) => stage
                .per_item_input(vectors_table(name))
                .settings(self.add_search_setting(self.pruning)),
        }
    }

    fn add_search_setting(&self, settings: impl Serialize) -> serde_json::Value {
        let mut settings = json!(settings);
        settings["neighbour_search"] = json!(self.search);
        settings
    }

    fn build(&self, context: &mut StageContext) -> Result<()> {
        match context.changed_items().cloned() {
            Some(changed_items) => self.update_edges(context, &changed_items),
            None => self.build_all_edges(context),
        }
    }

    fn build_all_edges(&self, context: &mut StageContext) -> Result<()> {
        let rationale = self.rationale;
        let similarity = self.load_similarity(&context.inputs, &ItemIndex::default())?;
        let item_count = similarity.items().len();
        context.progress.task.add_total(item_count);
        let plan = self.plan_search(context, &*similarity)?;

        let mut writer = TableWriter::new(context.lake, edges_table(rationale));
        let candidates = context.run_shard_work(|context| {
            guru_graphs::search_graph(
                &*similarity,
                self.pruning,
                (Shard::SINGLE, &plan),
                &|step_count| context.progress.report_steps(step_count),
                &mut |buffered_edges| writer.flush_full_files(buffered_edges),
            )
        });
        let output = candidates?.into_graph();
        // Frees the feature matrices before the remaining edges are encoded.
        drop(similarity);
        let files = writer.finish(output.edges, |_| {})?;

        if item_count == 0 {
            tracing::warn!("there is no data for the {rationale} graph, so it is skipped");
        } else if files.row_count == 0 {
            tracing::warn!(
                "the {rationale} graph is empty: no pair meets the thresholds of `graphs.{rationale}`"
            );
        }
        context.set_output(edges_table(rationale), files);
        context.write(neighbourhoods_table(rationale), output.neighbourhoods, Overwrite)
    }

    fn plan_search(
        &self,
        context: &mut StageContext,
        similarity: &dyn Similarity,
    ) -> Result<SearchPlan> {
        let on_progress = |step_count| context.progress.report_steps(step_count);
        let plan = SearchPlan::new(similarity, self.pruning, &on_progress)?;
        if let Some(report) = plan.report() {
            context.record_search(report);
        }
        Ok(plan)
    }

    fn update_edges(&self, context: &mut StageContext, changed_items: &ItemIndex) -> Result<()> {
        let table = neighbourhoods_table(self.rationale);
        let mut neighbourhoods = context.read_previous_output(table)?.unwrap_or_default();
        let mut edges = Vec::new();
        if self.has_changed_input_rows(context)? {
            let similarity = self.load_similarity(&context.inputs, changed_items)?;
            context.progress.task.add_total(changed_items.len());
            let output = guru_graphs::update_graph(
                &*similarity,
                self.pruning,
                changed_items,
                neighbourhoods,
                &|step_count| context.progress.report_steps(step_count),
            )?;
            edges = output.edges;
            neighbourhoods = output.neighbourhoods;
        } else {
            neighbourhoods.retain(|row| !changed_items.contains(row.item_id));
        }
        context.keep_search_report();
        context.write(edges_table(self.rationale), edges, ReplaceChangedItems)?;
        context.write(table, neighbourhoods, Overwrite)
    }

    /// Returns `false` if every changed item was withdrawn, so that none needs a score.
    fn has_changed_input_rows(&self, context: &StageContext) -> Result<bool> {
        let is_empty = match self.rationale {
            Rationale::Text => {
                let latent = self.settings.text.latent;
                (latent == 0.0 || context.read_changed_items(TEXT_FACTORS)?.is_empty())
                    && (latent == 1.0 || context.read_changed_items(TEXT_FEATURES)?.is_empty())
            }
            Rationale::Provenance => context.read_changed_items(PROVENANCE_FEATURES)?.is_empty(),
            Rationale::Ratings => context.read_changed_items(ITEM_BIASES)?.is_empty(),
            Rationale::Custom(name) => context.read_changed_items(vectors_table(name))?.is_empty(),
        };
        Ok(!is_empty)
    }

    /// Loads the rationale's similarity function. `leading_items` get the lowest indices.
    fn load_similarity(
        &self,
        inputs: &Reader,
        leading_items: &ItemIndex,
    ) -> Result<Box<dyn Similarity>> {
        let guru_graphs::Settings { text, provenance, ratings } = &self.settings;
        Ok(match self.rationale {
            Rationale::Text => {
                let features = read_if_required(text.latent < 1.0, inputs, TEXT_FEATURES)?;
                let factors = read_if_required(text.latent > 0.0, inputs, TEXT_FACTORS)?;
                let similarity =
                    VectorSimilarity::new(&features, &factors, text.latent, leading_items);
                Box::new(similarity.with_search(self.search))
            }
            Rationale::Provenance => Box::new(ProvenanceSimilarity::new(
                &read_subset_rows(inputs, PROVENANCE_FEATURES)?,
                &self.item_schema,
                &provenance.weights,
                leading_items,
            )),
            Rationale::Ratings => {
                let item_biases = read_subset_rows(inputs, ITEM_BIASES)?;
                let user_biases = inputs.read(USER_BIASES)?;
                let scale = inputs.read_single_row(RATING_SCALE)?;
                let factors = read_if_required(ratings.latent > 0.0, inputs, AUDIENCE_FACTORS)?;
                Box::new(RatingsSimilarity::new(
                    &inputs.read_unordered(RATING_VALUES)?,
                    (scale, &item_biases, &user_biases),
                    &factors,
                    ratings,
                    leading_items,
                ))
            }
            Rationale::Custom(name) => {
                let vectors = read_subset_rows(inputs, vectors_table(name))?;
                let similarity = VectorSimilarity::new(&[], &vectors, 1.0, leading_items);
                Box::new(similarity.with_search(self.search))
            }
        })
    }
}

impl ShardedStage for GraphStage {
    fn plan_shards(&self, context: &mut StageContext) -> Result<()> {
        let similarity = self.load_similarity(&context.inputs, &ItemIndex::default())?;
        let plan = self.plan_search(context, &*similarity)?;
        context.write_shard_plan(&plan)
    }

    fn build_shard(&self, context: &mut StageContext, shard: Shard) -> Result<()> {
        let similarity = self.load_similarity(&context.inputs, &ItemIndex::default())?;
        let plan = context.read_shard_plan()?;
        let candidates = guru_graphs::search_graph(
            &*similarity,
            self.pruning,
            (shard, &plan),
            &|step_count| context.progress.report_steps(step_count),
            &mut |_| {},
        )?;
        context.write(edges_table(self.rationale), candidates.into_shard_edges(), Overwrite)
    }

    fn merge_shards(&self, context: &mut StageContext, shards: &ShardOutputs) -> Result<()> {
        let table = edges_table(self.rationale);
        if self.pruning.neighbours == 0 {
            shards.concatenate(context, table)?;
        } else {
            let plan = context.read_shard_plan()?;
            let merger =
                shards.scan(table, |rows| Ok(ShardMerger::new(self.pruning, &plan, rows)))?;
            let mut sorter = ExternalSorter::new(context.lake, table);
            shards.scan(table, |rows| Ok(merger.select_edges(rows, |edge| sorter.push(edge))?))?;
            context.set_output(table, sorter.finish()?);
        }
        // Only incremental builds read neighbourhoods, and those cannot be sharded.
        context.write(neighbourhoods_table(self.rationale), Vec::new(), Overwrite)
    }
}

fn read_if_required<R: Row>(is_required: bool, inputs: &Reader, table: Table<R>) -> Result<Vec<R>> {
    if is_required { read_subset_rows(inputs, table) } else { Ok(Vec::new()) }
}

/// Estimates a graph's edge count, and the memory that Family Finder needs for it.
fn estimate_memory(tables: &Reader, pruning: PruningConfig, max_memory_gb: f64) -> Estimate {
    let count_rows = |table| tables.table_files(table).map_or(0, |files| files.row_count);
    let item_count = match count_rows(SUBSET.name()) {
        0 => count_rows(CATALOGUE.name()),
        subset_size => subset_size,
    };
    let pair_count = item_count as f64 * (item_count as f64 - 1.0) / 2.0;
    let edge_count = if pruning.neighbours == 0 {
        UNPRUNED_EDGE_DENSITY * pair_count
    } else {
        pair_count.min(item_count as f64 * pruning.neighbours as f64)
    };
    let memory_gb = edge_count * BYTES_PER_EDGE / 1e9;

    let summary =
        format!("about {} edges and {memory_gb:.1} GB of memory", format_count(edge_count as u64));
    let mut rejection_reason = None;
    if memory_gb > max_memory_gb {
        rejection_reason = Some(format!(
            "{} items would give {summary}, and `max_memory_gb` is {max_memory_gb}. Set the graph's \
             `neighbours` (the tuned defaults do), list a `subset`, or raise the limit",
            format_count(item_count)
        ));
    }
    Estimate { summary, rejection_reason, ..Estimate::default() }
}
