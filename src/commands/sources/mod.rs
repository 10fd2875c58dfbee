//! The commands that inspect and debug sources.

mod coverage;
mod doctor;
mod explain;
mod extract;

use anyhow::Result;
use clap::Subcommand;

use super::GlobalArgs;

#[derive(Subcommand)]
pub enum SourceCommand {
    /// Test each enabled source by fetching three well-known films
    Doctor(doctor::DoctorArgs),
    /// Show the percentage of items that each source covers, by field
    Coverage(coverage::CoverageArgs),
    /// Show what each source gave for one item, and why anything is missing
    Explain(explain::ExplainArgs),
    /// Parse one saved page, and print the extracted fields
    Extract(extract::ExtractArgs),
}

impl SourceCommand {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        match self {
            Self::Doctor(args) => args.run(global_args),
            Self::Coverage(args) => args.run(global_args),
            Self::Explain(args) => args.run(global_args),
            Self::Extract(args) => args.run(global_args),
        }
    }
}
