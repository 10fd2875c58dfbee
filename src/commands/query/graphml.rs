//! `guru graphml`: exports a graph or one family as GraphML.

use std::io;

use anyhow::{Context, Result, ensure};
use clap::Args;
use guru_query::graphml::Graph;
use guru_schema::Rationale;

use crate::commands::{SnapshotArgs, title::resolve_title};

#[derive(Args)]
pub struct GraphmlArgs {
    /// Graph to export: text, provenance, ratings or the name of a custom rationale
    rationale: String,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Export only the family whose seed is this item
    #[arg(long, value_name = "TITLE")]
    family: Option<String>,
    /// Minimum edge weight, from 0 to 1
    #[arg(long, default_value_t = 0.0, value_name = "WEIGHT")]
    min_weight: f32,
}

impl GraphmlArgs {
    pub fn run(self) -> Result<()> {
        ensure!(
            (0.0..=1.0).contains(&self.min_weight),
            "--min-weight must be from 0 to 1, got {}",
            self.min_weight
        );
        let recommender = self.snapshot_args.open_recommender()?.load_catalogue()?;
        let rationale = Rationale::find_by_name(&recommender.rationales, &self.rationale)
            .map_err(anyhow::Error::msg)?;

        let graph = match &self.family {
            None => Graph::read(&recommender, rationale, self.min_weight)?,
            Some(seed_title) => {
                let seed_id = resolve_title(&recommender, seed_title)?;
                let graph = Graph::read_family(&recommender, rationale, seed_id, self.min_weight)?;
                graph.with_context(|| {
                    format!(
                        "{} has no family in the {rationale} graph; `guru family` lists its families",
                        recommender.titles.format_item(seed_id)
                    )
                })?
            }
        };
        Ok(graph.write_graphml(io::BufWriter::new(io::stdout().lock()))?)
    }
}
