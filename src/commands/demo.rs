//! `guru demo`: runs the whole pipeline on the sample catalogue, against a mock server on loopback.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use console::style;
use guru_lake::Lake;
use guru_pipeline::{Config, RunOptions};
use guru_recommend::Recommender;
use guru_testkit::{MockWikimedia, Sample};

use super::{
    GlobalArgs,
    lake_resolver::{DEMO_LAKE, parse_lake_location},
    recommend::results::{load_recommendations, print_recommendations},
    run::print_run_report,
    title::resolve_title,
};
use crate::{
    output::{outln, print_json},
    progress,
};

/// The film from which the demo recommends.
const STARTER_TITLE: &str = "Jurassic Park";
/// The random seed of the demo's recommendations.
const RANDOM_SEED: u64 = 1;

#[derive(Args)]
pub struct DemoArgs {
    /// Output directory for the demo's lake
    #[arg(long, default_value = DEMO_LAKE, value_name = "DIR")]
    lake: String,
}

impl DemoArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let lake = Lake::create(parse_lake_location(&self.lake)?)?;
        ensure!(
            lake.read_owner()?.is_none_or(|owner| owner == DEMO_LAKE),
            "{} holds another pipeline's lake; pass an empty directory as --lake",
            self.lake
        );

        let sample = Sample::load();
        let movielens_directory = tempfile::tempdir()?;
        sample.write_movielens(movielens_directory.path())?;
        let server = MockWikimedia::start(sample.films().cloned().collect())
            .context("cannot start the mock Wikimedia server")?;
        let base_url = server.base_url();
        let config = build_config(&self.lake, movielens_directory.path(), base_url)?;
        eprintln!(
            "The sample is {} well-known films: true credits, model-written synopses and simulated ratings.\n\
             They are crawled from a mock of Wikidata and Wikipedia at {base_url}, and nothing leaves this machine.\n",
            sample.films().len()
        );

        let options = RunOptions { progress: progress::create_reporter(), ..RunOptions::default() };
        let report = guru_pipeline::run(&config, &options)?;
        if global_args.json {
            return Ok(print_json(&report)?);
        }
        print_run_report(&report, &config)?;
        print_example_recommendations(&lake)?;
        print_next_commands(&self.lake)
    }
}

fn build_config(lake: &str, movielens_directory: &Path, base_url: &str) -> Result<Config> {
    let movielens = movielens_directory.to_string_lossy().into_owned();
    let licence = Sample::LICENCE;
    let table = toml::toml! {
        [crawler]
        contact = "demo@example.org"
        [sources.wikidata]
        base_url = base_url
        licence = licence
        requests_per_second = 200
        [sources.wikipedia]
        base_url = base_url
        licence = licence
        requests_per_second = 200
        [pipelines.guru-demo]
        lake = lake
        movielens = movielens
    };
    Config::parse(&table.to_string(), Path::new(""), None)
}

fn print_example_recommendations(lake: &Lake) -> Result<()> {
    let recommender = Recommender::open(lake.latest()?)?;
    let starter_id = resolve_title(&recommender, STARTER_TITLE)?;
    let picks = recommender.select_picks(&recommender.start_dialogue(starter_id)?, RANDOM_SEED)?;
    let recommendations = load_recommendations(&recommender, picks.items, false)?;
    outln!()?;
    print_recommendations(&recommender, &[starter_id], &recommendations)
}

fn print_next_commands(lake: &str) -> Result<()> {
    let lake = quote_for_shell(lake);
    outln!("\n{}", style("Try next:").bold())?;
    for (command, description) in [
        (format!("guru recommend --lake {lake}"), "answer a few questions"),
        (format!("guru similar \"the matrix\" --lake {lake}"), "more like one film"),
        (format!("guru serve --lake {lake}"), "the same in a browser"),
        (format!("guru tables --lake {lake}"), "list the lake's tables"),
        ("guru init".into(), "create a config file for a real run"),
    ] {
        outln!("  {command:<46} {}", style(format!("# {description}")).dim())?;
    }
    Ok(())
}

/// Quotes `argument` for a POSIX shell, if it contains special characters.
fn quote_for_shell(argument: &str) -> String {
    let is_safe = argument
        .chars()
        .all(|character| character.is_alphanumeric() || "/._-:".contains(character));
    if is_safe { argument.into() } else { format!("'{}'", argument.replace('\'', r"'\''")) }
}
