//! `guru score`: scores the item pairs in a file.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use guru_query::score::{score_file, write_csv};

use super::{GlobalArgs, SnapshotArgs, args::MethodArgs};
use crate::output::{Stdout, print_json};

#[derive(Args)]
pub struct ScoreArgs {
    /// Input file with the columns item_id and other_id
    pairs: PathBuf,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    #[command(flatten)]
    method_args: MethodArgs,
    /// Also print each signal's contribution to the score
    #[arg(long)]
    explain: bool,
}

impl ScoreArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let recommender = self.snapshot_args.open_recommender()?;
        let method = self.method_args.resolve(&recommender)?;
        let scored_pairs = score_file(&recommender, &self.pairs, method, self.explain)?;
        if global_args.json {
            return Ok(print_json(&scored_pairs)?);
        }
        Ok(write_csv(&scored_pairs, Stdout)?)
    }
}
