//! Determines which lake a command operates on. The first rule that applies wins:
//!
//! 1. The value of `--lake`.
//! 2. The `lake` setting of the pipeline in the config file. The file is `--config`, else
//!    `GURU_CONFIG`, else `./pipelines.toml`. Only the last is optional.
//! 3. `./lake`, or `./guru-demo` if only that exists.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guru_lake::{Lake, Location};
use guru_pipeline::Config;

/// The config file that is used if neither `--config` nor `GURU_CONFIG` is set.
pub const DEFAULT_CONFIG_FILE: &str = "pipelines.toml";
/// The default output directory of `guru demo`, and the name of its pipeline.
pub const DEMO_LAKE: &str = "guru-demo";
const DEFAULT_LAKE: &str = "lake";

/// Returns the config file that is used without `--config`.
pub fn get_default_config_path() -> PathBuf {
    std::env::var_os("GURU_CONFIG").map_or_else(|| DEFAULT_CONFIG_FILE.into(), PathBuf::from)
}

/// Parses the value of `--lake`. A relative path starts at the working directory.
pub fn parse_lake_location(value: &str) -> Result<Location> {
    Ok(Location::parse(value, Path::new(""))?)
}

/// The arguments that select a lake. `None` means that the argument was not given.
#[derive(Default)]
pub struct LakeResolver<'a> {
    pub lake: Option<&'a str>,
    pub pipeline_name: Option<&'a str>,
    pub config_path: Option<&'a Path>,
}

/// The result of [`LakeResolver`].
pub struct ResolvedLake {
    pub location: Location,
    /// The config of the pipeline whose `lake` is `location`, if one was loaded.
    pub config: Option<Config>,
}

impl LakeResolver<'_> {
    /// Applies the module's rules. With `--lake`, no config file is read.
    pub fn resolve(&self) -> Result<ResolvedLake> {
        if let Some(lake) = self.lake {
            return Ok(ResolvedLake { location: parse_lake_location(lake)?, config: None });
        }
        if let Some(config) = self.find_config()? {
            return Ok(ResolvedLake { location: config.lake_location()?, config: Some(config) });
        }

        let has_only_demo = !Path::new(DEFAULT_LAKE).exists() && Path::new(DEMO_LAKE).exists();
        let directory = if has_only_demo { DEMO_LAKE } else { DEFAULT_LAKE };
        Ok(ResolvedLake { location: Location::Local(directory.into()), config: None })
    }

    /// Like [`resolve`](Self::resolve), but with `--lake` it also loads the config of a pipeline that
    /// uses that lake. Fails if an explicitly selected pipeline uses another lake.
    pub fn resolve_with_matching_config(&self) -> Result<ResolvedLake> {
        let resolved_lake = self.resolve()?;
        let Some(lake) = self.lake else { return Ok(resolved_lake) };

        let config = match self.load_explicit_config()? {
            Some(config) => {
                ensure!(
                    is_pipeline_lake(&config, &resolved_lake.location),
                    "--lake {lake} conflicts with `pipelines.{}.lake` = {}; pass only one of them",
                    config.name,
                    config.pipeline.lake
                );
                config
            }
            // The default config file can be absent, invalid or about another lake.
            None => match self.load_config() {
                Ok(config) if is_pipeline_lake(&config, &resolved_lake.location) => config,
                _ => return Ok(resolved_lake),
            },
        };
        Ok(ResolvedLake { location: config.lake_location()?, config: Some(config) })
    }

    /// Loads the config if the arguments name a pipeline or a config file.
    pub fn load_explicit_config(&self) -> Result<Option<Config>> {
        if self.pipeline_name.is_none() && self.config_path.is_none() {
            return Ok(None);
        }
        Ok(Some(self.load_config()?))
    }

    /// Loads the config of rule 2. A missing `GURU_CONFIG` file is an error, so that a typo does not
    /// select another lake.
    fn find_config(&self) -> Result<Option<Config>> {
        if let Some(config) = self.load_explicit_config()? {
            return Ok(Some(config));
        }
        let config_path = get_default_config_path();
        if config_path.as_os_str() == DEFAULT_CONFIG_FILE && !config_path.exists() {
            return Ok(None);
        }
        let config =
            self.load_config().context("cannot determine the lake; specify it with --lake")?;
        Ok(Some(config))
    }

    fn load_config(&self) -> Result<Config> {
        let config_path = self.config_path.map_or_else(get_default_config_path, Path::to_path_buf);
        Config::load(&config_path, self.pipeline_name)
    }
}

impl ResolvedLake {
    /// Opens the lake. If there is a `config`, its pipeline must own the lake.
    pub fn open(&self) -> Result<Lake> {
        match &self.config {
            Some(config) => config.open_lake(),
            None => self.open_without_owner_check(),
        }
    }

    /// Opens the lake, whichever pipeline owns it.
    pub fn open_without_owner_check(&self) -> Result<Lake> {
        Ok(Lake::open(self.location.clone())?)
    }
}

fn is_pipeline_lake(config: &Config, location: &Location) -> bool {
    config
        .lake_location()
        .is_ok_and(|pipeline_location| pipeline_location.canonicalize() == location.canonicalize())
}
