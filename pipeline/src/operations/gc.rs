//! Garbage collection: removes expired snapshots and unreferenced files, and compacts the archive.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use guru_crawler::{CompactionReport, SourceSettings};
use guru_lake::{Error, GcReport, Lake};
use guru_schema::TimestampMicros;
use serde::Serialize;

use crate::{
    config::{Config, GcConfig, HumanDuration},
    retention::{self, GcOutcome},
};

/// Overrides of the pipeline's `gc` settings for one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct GcOptions {
    /// Overrides `gc.keep`. It also sets `gc.keep_for` to 0, unless `keep_for` is given.
    pub keep: Option<usize>,
    /// Overrides `gc.keep_for`.
    pub keep_for: Option<HumanDuration>,
    /// Overrides `gc.grace`.
    pub grace: Option<HumanDuration>,
    /// Reports what would be removed, and removes nothing.
    pub dry_run: bool,
}

impl GcOptions {
    fn apply_overrides(&self, mut gc_config: GcConfig) -> GcConfig {
        if let Some(keep) = self.keep {
            gc_config.keep = keep;
            gc_config.keep_for = HumanDuration::default();
        }
        if let Some(keep_for) = self.keep_for {
            gc_config.keep_for = keep_for;
        }
        if let Some(grace) = self.grace {
            gc_config.grace = grace;
        }
        gc_config
    }
}

/// What garbage collection removed, or would remove in a dry run.
#[derive(Serialize)]
pub struct CleanupReport {
    /// Whether this was a dry run.
    pub dry_run: bool,
    /// The snapshots and files. Its `paths` include the compacted archive segments.
    #[serde(flatten)]
    pub lake: GcReport,
    /// The archive's compaction. `None` if it was skipped because a run held the lock.
    pub archive: Option<CompactionReport>,
}

impl CleanupReport {
    /// Fails if the latest snapshot, which is never removed, exceeds a source's storage limit.
    pub fn check_storage_limits(&self) -> Result<()> {
        if let Some(source) = &self.lake.exceeded_limit {
            bail!(
                "the latest snapshot holds content past {source}'s storage limit; run `guru run` \
                 to replace it, and then `guru gc` again"
            );
        }
        Ok(())
    }
}

/// Collects the garbage of `lake`. The retention settings and storage limits are those of `config`,
/// or else those recorded in the latest snapshot.
///
/// Call [`CleanupReport::check_storage_limits`] on the result.
pub fn collect_garbage(
    lake: &Lake,
    config: Option<&Config>,
    options: &GcOptions,
) -> Result<CleanupReport> {
    let (gc_config, sources) = load_retention_settings(lake, config)?;
    let rules = options.apply_overrides(gc_config).to_retention_rules(&sources);
    let dry_run = options.dry_run;

    // No snapshot references the newest responses of a crawl in progress, so compaction needs the
    // run lock.
    let mut run_lock = None;
    let mut is_run_active = false;
    if !dry_run && !lake.list_segments()?.is_empty() {
        match lake.lock_run() {
            Ok(guard) => run_lock = Some(guard),
            Err(Error::Locked(_)) => is_run_active = true,
            Err(error) => return Err(error.into()),
        }
    }

    let GcOutcome { report: mut lake_report, referenced_pages } =
        retention::collect_garbage(lake, &rules, dry_run)?;
    if is_run_active {
        lake_report.paths.sort();
        return Ok(CleanupReport { dry_run, lake: lake_report, archive: None });
    }

    let grace_cutoff = TimestampMicros::ago(rules.policy.grace_period);
    let archive_report = guru_crawler::compact_archive(
        lake,
        &referenced_pages,
        &rules.storage_limits,
        grace_cutoff,
        dry_run,
    )
    .context("cannot compact the archive")?;
    drop(run_lock);

    lake_report.paths.extend_from_slice(&archive_report.paths);
    lake_report.paths.sort();
    Ok(CleanupReport { dry_run, lake: lake_report, archive: Some(archive_report) })
}

fn load_retention_settings(
    lake: &Lake,
    config: Option<&Config>,
) -> Result<(GcConfig, BTreeMap<String, SourceSettings>)> {
    if let Some(config) = config {
        return Ok((config.pipeline.gc.clone(), config.sources.clone()));
    }
    let manifest = lake.latest()?.manifest;
    Ok((manifest.get_settings("/pipeline/gc")?, manifest.get_settings("/sources")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keep_override_resets_keep_for_unless_it_is_overridden() {
        let mut options = GcOptions { keep: Some(1), ..GcOptions::default() };
        let gc_config = options.apply_overrides(GcConfig::default());
        assert_eq!(gc_config.keep, 1);
        assert!(gc_config.keep_for.0.is_zero());
        assert_eq!(gc_config.grace, GcConfig::default().grace);

        options.keep_for = Some("2h".parse().unwrap());
        assert_eq!(options.apply_overrides(GcConfig::default()).keep_for.0.as_secs(), 7200);
    }
}
