//! `guru refetch`: makes the archived pages of a source or an item due.

use anyhow::Result;
use clap::{ArgGroup, Args};
use guru_pipeline::format_count;
use guru_recommend::Recommender;

use super::{GlobalArgs, PipelineArgs, title::resolve_title};
use crate::output::{outln, print_json, print_table};

#[derive(Args)]
#[command(group(ArgGroup::new("selection").required(true).multiple(true)))]
pub struct RefetchArgs {
    #[command(flatten)]
    pipeline_args: PipelineArgs,
    /// Source whose pages are refetched; repeatable [default: every source]
    #[arg(long = "source", value_name = "NAME", group = "selection")]
    source_names: Vec<String>,
    /// Title or key of an item whose pages are refetched; repeatable [default: every item]
    #[arg(long = "item", value_name = "TITLE", group = "selection")]
    titles: Vec<String>,
}

impl RefetchArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let config = self.pipeline_args.load_config()?;
        let lake = config.open_lake()?;
        let mut item_ids = Vec::new();
        if !self.titles.is_empty() {
            let recommender = Recommender::open(lake.latest()?)?;
            for title in &self.titles {
                item_ids.push(resolve_title(&recommender, title)?);
            }
        }
        let page_counts =
            config.build_crawler()?.mark_for_refetch(&lake, &self.source_names, &item_ids)?;
        if global_args.json {
            return Ok(print_json(&page_counts)?);
        }
        let rows = page_counts.into_iter().map(|(name, count)| vec![name, format_count(count)]);
        print_table(&["source", "pages"], rows)?;
        Ok(outln!("\nThe next `guru run` requests these pages again.")?)
    }
}
