//! `guru serve`: starts the HTTP server.

use std::{
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
};

use anyhow::Result;
use clap::Args;
use guru_lake::Lake;
use guru_web::{Options, Server};
use serde::Deserialize;

use super::{GlobalArgs, LakeArgs, lake_resolver::LakeResolver};
use crate::output::outln;

#[derive(Args)]
#[command(
    after_help = "If other machines can reach the server, saving labels and answers requires \
                        the authentication token in GURU_TOKEN. Without one the server is read-only."
)]
pub struct ServeArgs {
    /// Pipeline name, required if the config file defines several
    pipeline: Option<String>,
    #[command(flatten)]
    lake_args: LakeArgs,
    /// Config file [default: ./pipelines.toml, unless only --lake is given]
    #[arg(long, env = "GURU_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// TCP port; 0 selects a free port
    #[arg(long, default_value_t = 4878, value_name = "N")]
    port: u16,
    /// IP address to bind to; 0.0.0.0 accepts connections from other machines
    #[arg(long, default_value_t = Ipv4Addr::LOCALHOST.into(), value_name = "ADDRESS")]
    listen: IpAddr,
    /// Also accept this name in the Host header, for example behind a reverse proxy
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
}

/// The pipeline settings that the server uses.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerSettings {
    labelling: guru_recommend::labelling::LabellingSettings,
    study: guru_recommend::study::Settings,
}

impl ServeArgs {
    pub fn run(self, global_args: &GlobalArgs) -> Result<()> {
        let (lake, settings) = self.load_lake_and_settings()?;
        let location = lake.location().clone();
        let options = Options {
            address: (self.listen, self.port).into(),
            hosts: self.allow_host,
            token: std::env::var("GURU_TOKEN").ok().filter(|token| !token.is_empty()),
            labelling: settings.labelling,
            study: settings.study,
        };

        let server = Server::open(lake, options)?;
        let url = format!("http://{}/", server.address()?);
        if global_args.json {
            outln!("{}", serde_json::json!({ "url": url }))?;
        } else {
            outln!("Serving {location} at {url}")?;
        }
        Ok(server.run()?)
    }

    /// The settings come from the config file if one applies, else from the latest snapshot.
    fn load_lake_and_settings(&self) -> Result<(Lake, ServerSettings)> {
        let resolver = LakeResolver {
            pipeline_name: self.pipeline.as_deref(),
            config_path: self.config.as_deref(),
            ..self.lake_args.to_resolver()
        };
        let resolved_lake = resolver.resolve()?;
        let lake = resolved_lake.open()?;

        // An explicit config also applies to a lake that `--lake` selects, such as a replica.
        let config = match resolved_lake.config {
            Some(config) => Some(config),
            None => resolver.load_explicit_config()?,
        };
        let settings = match config {
            Some(config) => ServerSettings {
                labelling: config.pipeline.labelling,
                study: config.pipeline.study,
            },
            None => lake.latest()?.manifest.get_settings("/pipeline")?,
        };
        Ok((lake, settings))
    }
}
