//! The commands that monitor and maintain a lake.

mod diff;
mod erase;
mod gc;
mod history;
mod metrics;
mod rename;
mod rollback;
mod schedule;
mod show;
mod status;
mod tag;
mod verify;

use anyhow::Result;
use clap::Subcommand;

pub use self::status::StaleLakeError;
use super::GlobalArgs;

#[derive(Subcommand)]
pub enum MaintenanceCommand {
    /// Run pipelines and garbage collection on their cron schedules, in the foreground
    Schedule(schedule::ScheduleArgs),
    /// Show a lake's freshness and failing sources; with --max-age, fail if it is stale
    Status(status::StatusArgs),
    /// List recent runs, including failed and idle ones
    Runs(history::RunsArgs),
    /// Print a lake's metrics in the Prometheus text format
    Metrics(metrics::MetricsArgs),
    /// List a lake's snapshots
    #[command(alias = "history")]
    Snapshots(history::SnapshotsArgs),
    /// Show a snapshot's stages, tables and audit results
    Show(show::ShowArgs),
    /// Compare the settings and tables of two snapshots
    Diff(diff::DiffArgs),
    /// Tag a snapshot, which protects it from garbage collection
    Tag(tag::TagArgs),
    /// Publish a new snapshot with the tables of an earlier one
    Rollback(rollback::RollbackArgs),
    /// Transfer a lake's ownership to a pipeline's new name
    Rename(rename::RenameArgs),
    /// Verify checksums, to detect corrupt or missing files
    Verify(verify::VerifyArgs),
    /// Collect garbage: remove expired snapshots and unreferenced files, and compact the archive
    Gc(gc::GcArgs),
    /// Remove a user from every snapshot and file, and keep them out of later runs
    Erase(erase::EraseArgs),
}

impl MaintenanceCommand {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        match self {
            Self::Schedule(args) => args.run(global_args),
            Self::Status(args) => args.run(global_args),
            Self::Runs(args) => args.run(global_args),
            Self::Metrics(args) => args.run(),
            Self::Snapshots(args) => args.run(global_args),
            Self::Show(args) => args.run(global_args),
            Self::Diff(args) => args.run(global_args),
            Self::Tag(args) => args.run(global_args),
            Self::Rollback(args) => args.run(global_args),
            Self::Rename(args) => args.run(global_args),
            Self::Verify(args) => args.run(global_args),
            Self::Erase(args) => args.run(global_args),
            Self::Gc(args) => args.run(global_args),
        }
    }
}
