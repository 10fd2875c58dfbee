//! `guru extract`: parses one saved page.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use console::style;
use guru_crawler::SourceSettings;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    commands::{GlobalArgs, lake_resolver::DEFAULT_CONFIG_FILE},
    output::{outln, print_json, sanitize_for_terminal},
};

/// The width of the column of field names.
const LABEL_WIDTH: usize = 14;

#[derive(Args)]
pub struct ExtractArgs {
    /// Source whose parser is used
    #[arg(long, value_name = "NAME")]
    source: String,
    /// Saved page, optionally gzipped, or a WARC file that contains it
    file: PathBuf,
    /// Config file with the source's selector overrides [default: ./pipelines.toml, if it exists]
    #[arg(long, env = "GURU_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The `[sources]` table of a config file. The rest is ignored, so no pipeline name is needed.
#[derive(Deserialize)]
struct SourcesConfig {
    #[serde(default)]
    sources: BTreeMap<String, SourceSettings>,
}

impl ExtractArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let settings = self.load_source_settings()?;
        let page = json!(guru_crawler::parse_file(&self.source, &settings, &self.file)?);
        if global_args.json {
            return Ok(print_json(&page)?);
        }

        let indented_newline = format!("\n{}", " ".repeat(LABEL_WIDTH));
        for (field, value) in page.as_object().into_iter().flatten() {
            let text = sanitize_for_terminal(&format_value(value)).replace('\n', &indented_newline);
            if !text.is_empty() {
                outln!("{:LABEL_WIDTH$}{text}", style(field).bold())?;
            }
        }
        Ok(())
    }

    fn load_source_settings(&self) -> Result<SourceSettings> {
        let config_path = self.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG_FILE));
        if self.config.is_none() && !config_path.exists() {
            return Ok(SourceSettings::default());
        }
        let mut config =
            read_sources_config(config_path).with_context(|| config_path.display().to_string())?;
        Ok(config.sources.remove(&self.source).unwrap_or_default())
    }
}

fn read_sources_config(path: &Path) -> Result<SourcesConfig> {
    Ok(toml::from_str(&fs::read_to_string(path)?)?)
}

/// Formats `value` without JSON's quotes and brackets.
fn format_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(elements) => elements.iter().map(format_value).collect::<Vec<_>>().join(", "),
        Value::Object(entries) => entries
            .iter()
            .map(|(key, value)| format!("{key} {}", format_value(value)))
            .collect::<Vec<_>>()
            .join(", "),
    }
}
