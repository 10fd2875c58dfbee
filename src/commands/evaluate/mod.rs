//! `guru evaluate` and `guru fit`.

mod feedback;
mod quality;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use guru_lake::Lake;
use guru_pipeline::operations::evaluate::{
    EvaluationOptions, evaluate_with_training_lakes, fit_model_across_lakes,
};
use guru_recommend::{Recommender, evaluate::Estimate, ranker::Model};
use guru_schema::tables::MODEL;

use super::{GlobalArgs, SnapshotArgs, lake_resolver::parse_lake_location};
use crate::output::{outln, print_json};

#[derive(Args)]
pub struct EvaluateArgs {
    /// File of labelled pairs [default: the snapshot's labels]
    labels: Option<PathBuf>,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    /// Ranking cutoff: the number of top items that are scored
    #[arg(short = 'k', default_value_t = 20, value_name = "K", value_parser = clap::value_parser!(u16).range(1..))]
    top_k: u16,
    /// Also evaluate each of the ranker's signals separately
    #[arg(long)]
    signals: bool,
    /// Evaluate the families of the seeds that have at least this many ratings
    #[arg(long, default_value_t = 100, value_name = "N")]
    min_ratings: i32,
    #[command(flatten)]
    training_args: TrainingArgs,
}

/// Selects the lakes that weights are fitted on.
#[derive(Args)]
struct TrainingArgs {
    /// Fit on the latest snapshot of this lake instead; repeat it to fit across several lakes
    #[arg(long = "training-lake", value_name = "DIR")]
    training_lakes: Vec<String>,
}

impl TrainingArgs {
    fn open_recommenders(&self) -> Result<Vec<Recommender>> {
        let open_recommender = |location: &String| {
            let lake = Lake::open(parse_lake_location(location)?)?;
            Ok(Recommender::open(lake.latest()?)?)
        };
        self.training_lakes.iter().map(open_recommender).collect()
    }
}

impl EvaluateArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let (lake, snapshot) = self.snapshot_args.open_lake_and_snapshot()?;
        let recommender = Recommender::open(snapshot)?.preload()?;
        let options = EvaluationOptions {
            labels_path: self.labels,
            top_k: self.top_k.into(),
            include_signals: self.signals,
            min_ratings: self.min_ratings,
        };
        let training_lakes = self.training_args.open_recommenders()?;
        let report = evaluate_with_training_lakes(&lake, &recommender, &training_lakes, &options)?;
        if global_args.json {
            return Ok(print_json(&report)?);
        }

        quality::print_family_quality(&report.families)?;
        feedback::print_feedback(&report.feedback)?;
        let (Some(ranking), Some(dialogue)) = (&report.ranking, &report.dialogue) else {
            outln!(
                "\nTo compare the rankers and simulate the dialogue, give a file of labelled pairs."
            )?;
            return Ok(());
        };
        let model = Model::from_rows(recommender.snapshot.read(MODEL)?);
        quality::print_ranking_quality(ranking, model.label_count)?;
        quality::print_method_overlap(ranking)?;
        quality::print_dialogue_quality(dialogue)
    }
}

#[derive(Args)]
pub struct FitArgs {
    /// File of labelled pairs
    labels: PathBuf,
    #[command(flatten)]
    snapshot_args: SnapshotArgs,
    #[command(flatten)]
    training_args: TrainingArgs,
}

impl FitArgs {
    pub fn run(self) -> Result<()> {
        let mut lakes = self.training_args.open_recommenders()?;
        if lakes.is_empty() {
            lakes.push(self.snapshot_args.open_recommender()?.load_catalogue()?);
        }
        let model = fit_model_across_lakes(&lakes, &self.labels)?;
        Ok(print_json(&model)?)
    }
}

fn format_percentage(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// Formats a value with its confidence interval, or `-` if there is none.
fn format_estimate(estimate: Option<Estimate>) -> String {
    match estimate {
        Some(Estimate { value, low, high }) => format!("{value:.3} ({low:.3} to {high:.3})"),
        None => "-".into(),
    }
}
