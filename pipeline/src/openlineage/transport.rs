//! Delivery of events to a file and to an HTTP collector.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::read_variable;

/// The time allowed for all the events of one [`Transport::send_events`] call.
const COLLECTOR_TIMEOUT: Duration = Duration::from_secs(10);

/// The destinations of a run's events.
pub(super) struct Transport {
    file: Option<PathBuf>,
    collector: Option<Collector>,
}

struct Collector {
    url: String,
    api_key: Option<String>,
}

impl Transport {
    /// Reads the variables that OpenLineage's own clients read. Returns `None` if there is no
    /// destination.
    pub fn from_environment(file: Option<PathBuf>) -> Option<Self> {
        let collector = read_variable("OPENLINEAGE_URL").map(|base_url| {
            let endpoint = read_variable("OPENLINEAGE_ENDPOINT");
            let path = endpoint.as_deref().unwrap_or("api/v1/lineage").trim_start_matches('/');
            let url = format!("{}/{path}", base_url.trim_end_matches('/'));
            Collector { url, api_key: read_variable("OPENLINEAGE_API_KEY") }
        });
        let is_disabled = read_variable("OPENLINEAGE_DISABLED")
            .is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let has_destination = file.is_some() || collector.is_some();
        (has_destination && !is_disabled).then_some(Self { file, collector })
    }

    /// Sends `events` to each destination, and logs a warning for one that fails.
    pub fn send_events(&self, events: &[Value]) {
        if let Some(path) = &self.file
            && let Err(error) = append_events(path, events)
        {
            tracing::warn!("cannot write OpenLineage events to {}: {error}", path.display());
        }
        if let Some(collector) = &self.collector
            && let Err(error) = collector.post_events(events)
        {
            tracing::warn!("cannot send OpenLineage events to OPENLINEAGE_URL: {error:#}");
        }
    }
}

/// Appends one JSON line per event, in one write so that concurrent runs do not interleave.
fn append_events(path: &Path, events: &[Value]) -> std::io::Result<()> {
    if let Some(directory) = path.parent() {
        fs::create_dir_all(directory)?;
    }
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    File::options().create(true).append(true).open(path)?.write_all(lines.as_bytes())
}

impl Collector {
    fn post_events(&self, events: &[Value]) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(async {
            tokio::time::timeout(COLLECTOR_TIMEOUT, self.post_each(events)).await
        });
        // A name lookup that is still pending must not delay the run.
        runtime.shutdown_background();
        let result = result.with_context(|| format!("timeout of {COLLECTOR_TIMEOUT:?}"))?;
        // The URL may hold credentials.
        Ok(result.map_err(reqwest::Error::without_url)?)
    }

    async fn post_each(&self, events: &[Value]) -> reqwest::Result<()> {
        let client = reqwest::Client::builder().build()?;
        for event in events {
            let mut request = client.post(&self.url).header(CONTENT_TYPE, "application/json");
            if let Some(api_key) = &self.api_key {
                request = request.bearer_auth(api_key);
            }
            request.body(event.to_string()).send().await?.error_for_status()?;
        }
        Ok(())
    }
}
