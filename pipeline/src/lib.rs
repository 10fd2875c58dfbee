//! Configures, plans and runs the stages that build a lake.
//!
//! ```no_run
//! use guru_pipeline::{Config, RunOptions};
//! use guru_recommend::{Recommender, SimilarQuery, TitleMatch};
//!
//! let config = Config::load("pipelines.toml".as_ref(), None)?;
//! guru_pipeline::run(&config, &RunOptions::default())?;
//!
//! let recommender = Recommender::open(config.open_lake()?.latest()?)?;
//! if let TitleMatch::Unique(title) = recommender.find_item("Toy Story")? {
//!     for suggestion in recommender.find_similar(title.item_id, &SimilarQuery::default())? {
//!         println!("{}", suggestion.title);
//!     }
//! }
//! # anyhow::Ok(())
//! ```

pub mod audit;
mod cancellation;
pub mod config;
mod cpu_timer;
pub mod erasure;
mod format;
mod openlineage;
pub mod operations;
mod options;
mod plan;
mod progress;
pub mod retention;
mod run;
mod scheduler;
pub mod shards;
mod stages;

pub use guru_schema::{Cancelled, ProgressTask};

pub use self::{
    cancellation::CancellationToken,
    config::{Config, diff_settings},
    format::format_count,
    options::RunOptions,
    plan::{Plan, PlannedAction, PlannedStage, plan},
    progress::{NoProgress, Progress},
    run::{RunReport, run},
    scheduler::{Estimate, StageReport, StageSelection, StageStatus},
    stages::{labels::read_labels, training::build_labelled_examples},
};

/// The fingerprint of every crate, `Cargo.lock` and the compiler version, computed by `build.rs`.
pub const CODE_FINGERPRINT: &str = env!("GURU_CODE");
