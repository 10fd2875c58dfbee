//! The command line. Each module implements one command or a group of commands.

// A macro is in scope only for the modules that are declared after it.
#[macro_use]
mod stderr;

mod args;
mod completions;
mod demo;
mod evaluate;
mod filter;
mod init;
mod lake_resolver;
mod maintenance;
mod plan;
mod query;
mod recommend;
mod refetch;
mod run;
mod score;
mod search;
mod serve;
mod shards;
mod similar;
mod sources;
mod title;

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use self::args::{LakeArgs, PipelineArgs, SnapshotArgs};
pub use self::maintenance::StaleLakeError;
use crate::logging::{self, LogFormat};

/// Crawls film synopses into a versioned Parquet lake, and recommends from it.
///
/// To get started, run `guru demo`.
#[derive(Parser)]
#[command(name = "guru", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    global_args: GlobalArgs,
}

/// The flags that every command accepts.
#[derive(Args)]
pub struct GlobalArgs {
    /// Print results as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Number of worker threads [default: one per CPU core]
    #[arg(long, global = true, env = "GURU_THREADS", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Enable debug logging
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Log format: text, or one JSON object per line
    #[arg(
        long,
        global = true,
        env = "GURU_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    log_format: LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole pipeline on a sample catalogue, with no network access or config file
    Demo(demo::DemoArgs),
    /// Build a pipeline's out-of-date stages, and publish a snapshot if anything changed
    Run(run::RunArgs),
    /// Show which stages a run would build and why, without running them (dry run)
    Plan(plan::PlanArgs),
    /// Make the next run request the pages of a source or an item again, whatever their age
    Refetch(refetch::RefetchArgs),
    /// Create a commented pipelines.toml config file
    Init(init::InitArgs),
    /// Find a film like one you enjoyed, by answering a few questions
    Recommend(recommend::RecommendArgs),
    /// List the items most similar to one item
    Similar(similar::SimilarArgs),
    /// List the items that match a description, such as "a heist in space"
    Search(search::SearchArgs),
    /// Score the similarity of each pair of items in a file, and print CSV
    Score(score::ScoreArgs),
    /// Start the HTTP server: dialogue, labelling, lake browser and JSON API
    Serve(serve::ServeArgs),
    /// Compute quality metrics for the rankers, the families and the dialogue
    Evaluate(evaluate::EvaluateArgs),
    /// Train the ranker from scratch on a file of labels, and print its weights
    Fit(evaluate::FitArgs),
    /// Print a shell completion script
    Completions(completions::CompletionsArgs),
    #[command(flatten)]
    Sources(sources::SourceCommand),
    #[command(flatten)]
    Query(query::QueryCommand),
    /// Distribute one heavy stage across machines: plan, compute and commit its shards
    #[command(subcommand)]
    Shards(shards::ShardCommand),
    #[command(flatten)]
    Maintenance(maintenance::MaintenanceCommand),
}

impl Cli {
    /// Initialises logging and the thread pool, and runs the command.
    pub fn run(self) -> Result<()> {
        let global_args = &self.global_args;
        logging::init_logging(global_args.verbose, global_args.log_format);
        if let Some(thread_count) = global_args.threads {
            rayon::ThreadPoolBuilder::new().num_threads(thread_count.get()).build_global()?;
        }

        match self.command {
            Command::Demo(args) => args.run(global_args),
            Command::Run(args) => args.run(global_args),
            Command::Plan(args) => args.run(global_args),
            Command::Refetch(args) => args.run(global_args),
            Command::Init(args) => args.run(),
            Command::Recommend(args) => args.run(global_args),
            Command::Similar(args) => args.run(global_args),
            Command::Search(args) => args.run(global_args),
            Command::Score(args) => args.run(global_args),
            Command::Serve(args) => args.run(global_args),
            Command::Evaluate(args) => args.run(global_args),
            Command::Fit(args) => args.run(),
            Command::Completions(args) => args.run(),
            Command::Sources(command) => command.run(global_args),
            Command::Query(command) => command.run(global_args),
            Command::Shards(command) => command.run(global_args),
            Command::Maintenance(command) => command.run(global_args),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn argument_definitions_are_consistent() {
        Cli::command().debug_assert();
    }
}
