//! `guru init`: creates a config file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use guru_testkit::Sample;
use jiff::ZonedDateTime;

use super::lake_resolver::{DEFAULT_CONFIG_FILE, get_default_config_path};
use crate::output::outln;

/// The number of years, the current one included, whose films `--recent` discovers.
const RECENT_YEAR_COUNT: i16 = 3;
const TEMPLATE_CONFIG: &str = include_str!("../../pipelines.toml");
const SAMPLE_CONFIG: &str = r#"# The sample films: true credits, model-written synopses and simulated ratings.
[pipelines.sample]
lake = "lake"
movielens = "sample"
records = ["sample/records.jsonl"]
sources = []
"#;

#[derive(Args)]
pub struct InitArgs {
    /// Config file to create
    #[arg(long, env = "GURU_CONFIG", default_value = DEFAULT_CONFIG_FILE, value_name = "FILE")]
    config: PathBuf,
    /// Write the sample catalogue to `sample/` beside the config file, and configure an offline pipeline for it
    #[arg(long)]
    sample: bool,
    /// Configure a pipeline that discovers the films of the last three years on Wikipedia, and needs no dataset
    #[arg(long, conflicts_with = "sample")]
    recent: bool,
}

impl InitArgs {
    pub fn run(self) -> Result<()> {
        let path = self.config.display();
        ensure!(
            !self.config.exists(),
            "{path} exists already; rename it, or pass another file as --config"
        );

        let config_text = if self.sample {
            write_sample(&self.config.with_file_name("sample"))?;
            SAMPLE_CONFIG.into()
        } else if self.recent {
            render_recent_config(ZonedDateTime::now().year())
        } else {
            TEMPLATE_CONFIG.into()
        };
        fs::write(&self.config, config_text).with_context(|| format!("cannot write {path}"))?;

        let mut run_command = String::from("guru run");
        if self.config != get_default_config_path() {
            run_command += &format!(" --config {path}");
        }
        if self.sample {
            outln!("Wrote {path}. Now run `{run_command}`.")?;
        } else {
            outln!(
                "Wrote {path}. Put your e-mail address in `contact`, then run `{run_command}`."
            )?;
        }
        if !self.sample && !self.recent {
            outln!("Its films end in 2018. `guru init --recent` configures recent ones instead.")?;
        }
        Ok(())
    }
}

/// Returns [`TEMPLATE_CONFIG`] with Wikipedia's categories of the years up to `current_year` as the
/// catalogue.
fn render_recent_config(current_year: i16) -> String {
    let years = current_year + 1 - RECENT_YEAR_COUNT..=current_year;
    let categories: Vec<_> = years.map(|year| format!("{year} films")).collect();
    let render_line = |line: &str| match line {
        "[pipelines.small]" => "[pipelines.recent]\n".into(),
        _ if line.starts_with("movielens = ") => format!("# {line}\n"),
        _ if line.starts_with("# discover.categories = ") => {
            format!("discover.categories = {categories:?}\n")
        }
        _ => format!("{line}\n"),
    };
    TEMPLATE_CONFIG.lines().map(render_line).collect()
}

fn write_sample(output_directory: &Path) -> Result<()> {
    fs::create_dir(output_directory)
        .with_context(|| format!("cannot create the directory {}", output_directory.display()))?;
    let sample = Sample::load();
    sample.write_movielens(output_directory)?;
    sample.write_records(&output_directory.join("records.jsonl"))
}
