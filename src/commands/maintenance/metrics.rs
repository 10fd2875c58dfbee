//! `guru metrics`: prints a lake's Prometheus metrics.

use anyhow::Result;
use clap::Args;
use guru_pipeline::operations::metrics::render_metrics;

use crate::{commands::LakeArgs, output::print_data};

#[derive(Args)]
pub struct MetricsArgs {
    #[command(flatten)]
    lake_args: LakeArgs,
}

impl MetricsArgs {
    pub fn run(self) -> Result<()> {
        let lake = self.lake_args.open_lake()?;
        Ok(print_data(&render_metrics(&lake)?)?)
    }
}
