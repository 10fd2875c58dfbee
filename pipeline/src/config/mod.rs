//! Parsing and validating `pipelines.toml`.

mod diff;
mod gc;
mod pipeline;
mod preset;
mod rationale;
mod time;

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use guru_crawler::{Crawler, SourceSettings};
use guru_lake::{Lake, Location};
pub use guru_schema::HumanDuration;
use guru_schema::item_schema::ItemSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    diff::diff_settings,
    gc::GcConfig,
    pipeline::{IncrementalConfig, PipelineConfig},
    preset::Preset,
    rationale::RationaleConfig,
    time::CronSchedule,
};

/// The contents of a configuration file, which may define several pipelines.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    #[serde(default)]
    crawler: guru_crawler::Settings,
    #[serde(default)]
    sources: BTreeMap<String, SourceSettings>,
    #[serde(default)]
    pipelines: BTreeMap<String, PipelineConfig>,
}

impl ConfigFile {
    /// Removes and returns the pipeline `name`, or the only pipeline if `name` is `None`.
    fn take_pipeline(&mut self, name: Option<&str>) -> Result<(String, PipelineConfig)> {
        let names: Vec<String> = self.pipelines.keys().cloned().collect();
        let name = match (name, names.as_slice()) {
            (_, []) => bail!("there is no pipeline; add a [pipelines.NAME] table"),
            (Some(name), _) => name,
            (None, [only_name]) => only_name,
            (None, _) => bail!("there are several pipelines; specify one of {}", names.join(", ")),
        };
        self.pipelines.remove_entry(name).with_context(|| {
            format!("there is no pipeline `{name}`; expected one of {}", names.join(", "))
        })
    }
}

/// The validated configuration of one pipeline. Each manifest stores it as `settings`.
#[derive(Clone, Debug, Serialize)]
pub struct Config {
    /// The `NAME` in `[pipelines.NAME]`.
    pub name: String,
    /// The `[pipelines.NAME]` table, with its preset applied.
    pub pipeline: PipelineConfig,
    /// The item schema, resolved from `pipeline.declaration`.
    #[serde(rename = "declaration")]
    pub item_schema: ItemSchema,
    /// The `[crawler]` table.
    pub crawler: guru_crawler::Settings,
    /// The `[sources.NAME]` tables.
    pub sources: BTreeMap<String, SourceSettings>,
    /// The directory of the configuration file, against which relative paths are resolved.
    #[serde(skip)]
    pub directory: PathBuf,
}

impl Config {
    /// Lists the names of the pipelines in the file at `path`.
    pub fn list_pipeline_names(path: &Path) -> Result<Vec<String>> {
        let text = read_config_text(path)?;
        let file: ConfigFile = toml::from_str(&text).with_context(|| path.display().to_string())?;
        Ok(file.pipelines.into_keys().collect())
    }

    /// Loads the pipeline `name` from the file at `path`. `None` selects the file's only pipeline.
    pub fn load(path: &Path, name: Option<&str>) -> Result<Self> {
        let text = read_config_text(path)?;
        let directory = path.parent().unwrap_or(Path::new(""));
        Self::parse(&text, directory, name).with_context(|| path.display().to_string())
    }

    /// As [`Self::load`], from the TOML `text` of a file in `directory`.
    pub fn parse(text: &str, directory: &Path, name: Option<&str>) -> Result<Self> {
        // Parsed without the preset first, because only this pass reports errors with line numbers.
        let mut file: ConfigFile = toml::from_str(text)?;
        let (name, mut pipeline) = file.take_pipeline(name)?;
        if let Some(preset_text) = pipeline.preset.toml_text() {
            let overrides = &text.parse::<toml::Table>()?["pipelines"][&name];
            let defaults = preset_text.parse::<toml::Table>()?.into();
            pipeline = preset::merge_values(defaults, overrides).try_into()?;
        }

        let mut item_schema = pipeline.declaration.resolve().map_err(anyhow::Error::msg)?;
        if pipeline
            .interactions
            .as_ref()
            .is_some_and(|input| !input.feedback.is_explicit() || !input.has_ratings)
        {
            item_schema.interaction_verb =
                Some(pipeline.declaration.resolve_verb(&item_schema.noun));
        }
        pipeline.validate(&item_schema).map_err(|error| anyhow!("pipelines.{name}.{error}"))?;
        Ok(Self {
            name,
            pipeline,
            item_schema,
            crawler: file.crawler,
            sources: file.sources,
            directory: directory.into(),
        })
    }

    /// Builds the crawler for the pipeline's sources.
    pub fn build_crawler(&self) -> Result<Crawler> {
        Ok(Crawler::new(&self.crawler, &self.sources, &self.pipeline.sources, &self.directory)?)
    }

    /// The location of the pipeline's lake.
    pub fn lake_location(&self) -> Result<Location> {
        Ok(Location::parse(&self.pipeline.lake, &self.directory)?)
    }

    /// Opens the pipeline's existing lake. Fails if another pipeline owns it.
    pub fn open_lake(&self) -> Result<Lake> {
        let lake = Lake::open(self.lake_location()?)?;
        lake.check_owner(&self.name)?;
        Ok(lake)
    }

    /// Opens the pipeline's lake for writing, creating it if absent. Fails if another pipeline owns it.
    pub fn create_lake(&self) -> Result<Lake> {
        let lake = Lake::create(self.lake_location()?)?;
        lake.check_owner(&self.name)?;
        Ok(lake)
    }
}

fn read_config_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("there is no {}; `guru init` writes one", path.display()),
        ErrorKind::InvalidData => anyhow!("{} is not UTF-8 text; save it as UTF-8", path.display()),
        _ => anyhow!("cannot read {}: {error}", path.display()),
    })
}
