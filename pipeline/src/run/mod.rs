//! Running a pipeline: build the stale stages, audit the tables and publish a snapshot.

mod execution;
mod report;

use anyhow::Result;

pub use self::report::RunReport;
use crate::{
    Config, RunOptions,
    audit::AuditRules,
    openlineage::LineageEmitter,
    operations::{health, metrics},
    shards, stages,
};

/// Builds the stages that are out of date, audits the tables and publishes a snapshot.
///
/// Besides the errors of the stages and the lake, it returns [`Cancelled`](crate::Cancelled) and
/// [`AuditError`](crate::audit::AuditError), which callers can downcast to.
pub fn run(config: &Config, options: &RunOptions) -> Result<RunReport> {
    if options.shards.is_some() {
        shards::check_settings(config)?;
    }
    // Listed before `options.offline` is applied, since that disables no source beyond this run.
    let enabled_sources = config.build_crawler()?.list_online_sources();
    let config = options.override_config(config);
    let stages = stages::declare_stages(&config, options.rebuild)?;
    let lake = config.create_lake()?;
    let audit_rules = build_audit_rules(&config, options);
    let settings = serde_json::to_value(&config)?;
    let emitter = LineageEmitter::from_config(&config);
    let result = execution::execute_run(&lake, stages, settings, &audit_rules, emitter, options);

    if let Err(error) = health::save_enabled_sources(&lake, &enabled_sources) {
        tracing::warn!("cannot record the enabled sources for `guru status`: {error:#}");
    }
    if let Some(path) = &config.pipeline.metrics_file
        && let Err(error) = metrics::write_metrics_file(&lake, &config.directory.join(path))
    {
        tracing::warn!("{error:#}");
    }
    result
}

fn build_audit_rules(config: &Config, options: &RunOptions) -> AuditRules {
    let crawler = &config.crawler;
    let has_budget = crawler.max_requests.is_some() || crawler.max_minutes.is_some();
    AuditRules {
        settings: config.pipeline.audits,
        accepted_audits: options.accepted_audits.clone(),
        sources: config.pipeline.sources.clone(),
        crawl_is_limited: crawler.offline || has_budget,
        storage_limits: guru_crawler::get_storage_limits(&config.sources),
    }
}
