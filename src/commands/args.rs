//! The arguments that several commands share.

use std::path::PathBuf;

use anyhow::Result;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use guru_lake::{Lake, Snapshot};
use guru_pipeline::{Config, StageSelection};
use guru_recommend::{Recommender, ranker::Method};
use guru_schema::Rationale;

use super::lake_resolver::{DEFAULT_CONFIG_FILE, LakeResolver, get_default_config_path};

/// Selects a pipeline.
#[derive(Args)]
pub struct PipelineArgs {
    /// Pipeline name, required if the config file defines several
    pub pipeline: Option<String>,
    /// Config file
    #[arg(long, env = "GURU_CONFIG", default_value = DEFAULT_CONFIG_FILE, value_name = "FILE")]
    pub config: PathBuf,
}

impl PipelineArgs {
    pub fn load_config(&self) -> Result<Config> {
        Config::load(&self.config, self.pipeline.as_deref())
    }

    /// Combines these arguments with `lake`, the value of a command's `--lake` flag.
    pub fn to_resolver<'a>(&'a self, lake: Option<&'a str>) -> LakeResolver<'a> {
        let is_default_config = self.config == get_default_config_path();
        LakeResolver {
            lake,
            pipeline_name: self.pipeline.as_deref(),
            config_path: if is_default_config { None } else { Some(&self.config) },
        }
    }
}

/// Selects a lake.
#[derive(Args)]
pub struct LakeArgs {
    /// Lake location: a directory, or an s3://, gs:// or az:// URL [default: `lake` in ./pipelines.toml, else ./lake, else ./guru-demo]
    #[arg(long, env = "GURU_LAKE", value_name = "DIR")]
    lake: Option<String>,
}

impl LakeArgs {
    pub fn to_resolver(&self) -> LakeResolver<'_> {
        LakeResolver { lake: self.lake.as_deref(), ..LakeResolver::default() }
    }

    pub fn open_lake(&self) -> Result<Lake> {
        self.to_resolver().resolve()?.open()
    }
}

/// Selects a snapshot of a lake.
#[derive(Args)]
pub struct SnapshotArgs {
    #[command(flatten)]
    lake_args: LakeArgs,
    /// Snapshot to read: a number, a tag or a date (UTC)
    #[arg(long, default_value = "latest", value_name = "N|TAG|DATE")]
    snapshot: String,
}

impl SnapshotArgs {
    pub fn open_lake_and_snapshot(&self) -> Result<(Lake, Snapshot)> {
        let lake = self.lake_args.open_lake()?;
        let snapshot = lake.find_snapshot(&self.snapshot)?;
        Ok((lake, snapshot))
    }

    pub fn open_recommender(&self) -> Result<Recommender> {
        let (_, snapshot) = self.open_lake_and_snapshot()?;
        Ok(Recommender::open_lazily(snapshot)?)
    }
}

/// Selects the stages to build. The default is all stages.
#[derive(Args)]
pub struct StageArgs {
    /// Select only this stage, or this group of stages, such as `graph`
    #[arg(long, alias = "stage", value_name = "STAGE", conflicts_with_all = ["from", "to"])]
    only: Option<String>,
    /// Select this stage and all stages that depend on it (downstream)
    #[arg(long, value_name = "STAGE")]
    from: Option<String>,
    /// Select this stage and all its dependencies (upstream)
    #[arg(long, alias = "until", value_name = "STAGE")]
    to: Option<String>,
    /// Rebuild the selected stages even if they are up to date
    #[arg(long)]
    force: bool,
}

impl From<StageArgs> for StageSelection {
    fn from(StageArgs { only, from, to, force }: StageArgs) -> Self {
        Self { only, from, to, force }
    }
}

/// Selects a ranking method.
#[derive(Args)]
pub struct MethodArgs {
    /// Ranking method: the learned model, a baseline, or a single graph
    #[arg(long, default_value = "learned", value_parser = create_method_parser())]
    method: Method,
    /// Rank by a single graph: text, provenance, ratings or a custom rationale
    #[arg(long, conflicts_with = "method")]
    rationale: Option<String>,
}

impl MethodArgs {
    pub fn resolve(&self, recommender: &Recommender) -> Result<Method> {
        let Some(name) = &self.rationale else { return Ok(self.method) };
        let rationale = Rationale::find_by_name(&recommender.rationales, name);
        rationale.map(Method::from).map_err(anyhow::Error::msg)
    }
}

fn create_method_parser() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::ALL.map(Method::name)).try_map(|name| name.parse::<Method>())
}
