//! The `families_<rationale>` stages, which run Family Finder on each graph, and the
//! `families_names` stage, which completes their rows.

use anyhow::Result;
use guru_families::{FamilyNamer, Graph, PreviousFamilies};
use guru_schema::{Change, Rationale, Shard, item_schema::ItemSchema, tables::*};
use serde::{Deserialize, Serialize};

use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
    shards::{ShardOutputs, ShardedStage},
};

/// The parameters of one families stage. Shard plans store them.
#[derive(Clone, Serialize, Deserialize)]
pub struct FamiliesStage {
    rationale: Rationale,
    settings: guru_families::Settings,
}

impl FamiliesStage {
    pub fn new(config: &Config, rationale: Rationale) -> Self {
        Self { rationale, settings: config.pipeline.families.clone() }
    }

    pub fn name(&self) -> String {
        format!("families_{}", self.rationale)
    }

    pub fn declare<'a>(&self) -> Stage<'a> {
        let parameters = self.clone();
        Stage::new(self.name(), move |context| parameters.build_shard(context, Shard::SINGLE))
            .incremental()
            .sharded(self.clone())
            .input(edges_table(self.rationale))
            .output(UNNAMED_FAMILIES)
            .output(FAMILY_MEMBERS)
            .settings(&self.settings)
    }

    /// Reads the families that an incremental search starts from. A full build has none.
    fn read_previous_families(&self, context: &StageContext) -> Result<PreviousFamilies> {
        let Some(changes) = context.diff_input(edges_table(self.rationale))? else {
            return Ok(PreviousFamilies::default());
        };
        let changed_edges: Vec<_> = changes.map(Change::into_row).collect();
        let families = context.read_previous_output(UNNAMED_FAMILIES)?.unwrap_or_default();
        let members = context.read_previous_output(FAMILY_MEMBERS)?.unwrap_or_default();
        Ok(PreviousFamilies::new(families, members, &changed_edges))
    }
}

impl ShardedStage for FamiliesStage {
    fn build_shard(&self, context: &mut StageContext, shard: Shard) -> Result<()> {
        let (graph, previous_families) = rayon::join(
            || context.inputs.read(edges_table(self.rationale)).map(|edges| Graph::new(&edges)),
            || self.read_previous_families(context),
        );
        let graph = graph?;
        let previous_families = previous_families?;

        context.progress.task.add_total(graph.node_count());
        let (families, members) = context.run_shard_work(|context| {
            guru_families::find_families(
                &graph,
                self.rationale,
                &self.settings,
                &previous_families,
                shard,
                &|seed_count| context.progress.report_steps(seed_count),
            )
        })?;
        context.write(UNNAMED_FAMILIES, families, Overwrite)?;
        context.write(FAMILY_MEMBERS, members, Overwrite)
    }

    fn merge_shards(&self, context: &mut StageContext, shards: &ShardOutputs) -> Result<()> {
        shards.concatenate(context, UNNAMED_FAMILIES)?;
        shards.concatenate(context, FAMILY_MEMBERS)
    }
}

/// Naming is a stage of its own, so that a changed fact does not repeat the search in every graph.
pub fn declare_names_stage(config: &Config) -> Stage<'_> {
    Stage::new("families_names", |context| name_families(context, &config.item_schema))
        .input(UNNAMED_FAMILIES)
        .input(MEMBERSHIPS)
        .input(CATALOGUE_IDS)
        .input(FACT_VALUES)
        .input(TOPICS)
        .output(FAMILIES)
        .settings(&config.item_schema)
}

fn name_families(context: &mut StageContext, item_schema: &ItemSchema) -> Result<()> {
    let inputs = &context.inputs;
    let items = inputs.read(CATALOGUE_IDS)?.iter().map(|row| row.item_id).collect();
    let namer =
        FamilyNamer::new(items, &inputs.read(FACT_VALUES)?, &inputs.read(TOPICS)?, item_schema);
    let mut families = inputs.read(UNNAMED_FAMILIES)?;
    guru_families::name_families(&mut families, &inputs.read(MEMBERSHIPS)?, &namer);
    context.write(FAMILIES, families, Overwrite)
}
