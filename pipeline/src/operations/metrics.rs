//! The metrics of a lake, in the Prometheus text format (version 0.0.4).
//!
//! node_exporter's textfile collector reads that format. In OpenMetrics, the `TYPE` line of a counter
//! omits `_total`, so the collector would treat the counter's samples as untyped.

use std::{
    collections::BTreeMap,
    fmt,
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result};
use guru_lake::{Lake, Snapshot};
use guru_schema::{
    TimestampMicros,
    tables::{AuditKind, AuditStatus, FETCH_OUTCOMES, Run, RunOutcome},
};
use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder, prometheus_text},
    metrics::{MetricType, TypedMetric, counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

use super::{
    health::{Health, get_end_time},
    history::read_audits,
    inputs::InputSummary,
};

/// Writes the metrics of `lake` to `path` atomically, since a collector can read it at any time.
pub fn write_metrics_file(lake: &Lake, path: &Path) -> Result<()> {
    let text = render_metrics(lake)?;
    replace_file(path, &text)
        .with_context(|| format!("cannot write the metrics to {}", path.display()))
}

/// Renders the metrics of `lake`. Each has the prefix `guru_` and the label `lake`.
pub fn render_metrics(lake: &Lake) -> Result<String> {
    let health = Health::read(lake)?;
    let lake_label = ("lake".into(), lake.location().canonicalize().to_string().into());
    let mut registry = Registry::with_prefix_and_labels("guru", [lake_label].into_iter());

    // 0 rather than absent, so that an alert on its age fires if no run has ever succeeded.
    registry.register(
        "last_success_timestamp_seconds",
        "When a run last left the lake up to date, with no source failing",
        ConstGauge::new(health.get_fresh_time().map_or(0, to_unix_seconds)),
    );
    if let Some(last_run) = health.runs.last() {
        register_last_run_metrics(&mut registry, last_run);
    }
    register_source_metrics(&mut registry, &health);
    register_input_metrics(&mut registry, &health.inputs);
    register_run_counts(&mut registry, &health.runs);
    register_fetch_counts(&mut registry, lake)?;
    if let Some(snapshot) = &health.snapshot {
        register_snapshot_metrics(&mut registry, snapshot);
        register_audit_metrics(&mut registry, snapshot)?;
    }

    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

fn register_last_run_metrics(registry: &mut Registry, run: &Run) {
    let is_success = run.outcome.is_success();
    registry.register(
        "last_run_timestamp_seconds",
        "When the last run ended",
        ConstGauge::new(to_unix_seconds(get_end_time(run))),
    );
    registry.register(
        "last_run_duration_seconds",
        "The duration of the last run",
        ConstGauge::new(run.seconds),
    );
    registry.register(
        "last_run_success",
        "1 if the last run ended without an error",
        ConstGauge::new(i64::from(is_success)),
    );
    registry.register(
        "last_run_crawl_incomplete",
        "1 if the last run succeeded, but its crawl left pages failed or pending",
        ConstGauge::new(i64::from(is_success && run.error.is_some())),
    );
}

fn register_source_metrics(registry: &mut Registry, health: &Health) {
    let mut failure_flags = OrderedFamily::new();
    for name in &health.enabled_sources {
        let is_failing = health.failing_sources.iter().any(|source| source.source == *name);
        failure_flags.push(&[("source", name)], ConstGauge::new(i64::from(is_failing)));
    }
    registry.register("source_failing", "1 if an enabled source is failing", failure_flags);

    let mut failure_times = OrderedFamily::new();
    for source in &health.failing_sources {
        let seconds = to_unix_seconds(source.failing_since);
        failure_times.push(&[("source", &source.source)], ConstGauge::new(seconds));
    }
    registry.register(
        "source_failing_since_timestamp_seconds",
        "When a failing source started failing",
        failure_times,
    );
}

fn register_input_metrics(registry: &mut Registry, inputs: &[InputSummary]) {
    let mut newest_times = OrderedFamily::new();
    let mut event_counts = OrderedFamily::new();
    let mut skipped_counts = OrderedFamily::new();
    for summary in inputs {
        let labels = [("input", summary.input.as_str())];
        let seconds = summary.get_plausible_time().map_or(0, |time| time.0 / 1_000_000);
        newest_times.push(&labels, ConstGauge::new(seconds));
        event_counts.push(&labels, ConstGauge::new(summary.events));
        skipped_counts.push(&labels, ConstGauge::new(summary.skipped_events));
    }
    registry.register(
        "input_newest_event_timestamp_seconds",
        "The time of an input's newest event, or 0 if it has none",
        newest_times,
    );
    registry.register("input_events", "Valid events in an input", event_counts);
    registry.register(
        "input_skipped_events",
        "Events in an input whose item is not in the catalogue",
        skipped_counts,
    );
}

fn register_run_counts(registry: &mut Registry, runs: &[Run]) {
    let mut counters = OrderedFamily::new();
    for &outcome in RunOutcome::ALL.iter() {
        let run_count = runs.iter().filter(|run| run.outcome == outcome).count();
        counters.push(&[("outcome", outcome.name())], ConstCounter::new(run_count));
    }
    registry.register("runs", "Runs, by outcome", counters);
}

fn register_fetch_counts(registry: &mut Registry, lake: &Lake) -> Result<()> {
    let fetches = lake.read_log(FETCH_OUTCOMES)?;
    let mut fetch_counts: BTreeMap<(&str, &str), u64> = BTreeMap::new();
    for fetch in &fetches {
        *fetch_counts.entry((fetch.source.as_str(), fetch.outcome.name())).or_default() += 1;
    }

    let mut counters = OrderedFamily::new();
    for ((source, outcome), fetch_count) in fetch_counts {
        counters.push(&[("source", source), ("outcome", outcome)], ConstCounter::new(fetch_count));
    }
    registry.register("fetches", "Attempts to fetch an item's page", counters);
    Ok(())
}

fn register_snapshot_metrics(registry: &mut Registry, snapshot: &Snapshot) {
    let manifest = &snapshot.manifest;
    registry.register(
        "snapshot",
        "The number of the latest snapshot",
        ConstGauge::new(manifest.snapshot),
    );
    registry.register(
        "snapshot_timestamp_seconds",
        "When the latest snapshot was published",
        ConstGauge::new(to_unix_seconds(manifest.created_at)),
    );

    let mut row_counts = OrderedFamily::new();
    for (name, table) in &manifest.tables {
        row_counts.push(&[("table", name)], ConstGauge::new(table.row_count));
    }
    registry.register("table_rows", "Rows in each table of the latest snapshot", row_counts);

    let mut durations = OrderedFamily::new();
    for stage in &manifest.stages {
        durations.push(&[("stage", &stage.name)], ConstGauge::new(stage.seconds));
    }
    registry.register(
        "stage_duration_seconds",
        "The duration of each stage's last build",
        durations,
    );
}

fn register_audit_metrics(registry: &mut Registry, snapshot: &Snapshot) -> Result<()> {
    let audits = read_audits(snapshot)?;

    let mut audit_counts = OrderedFamily::new();
    for status in [AuditStatus::Passed, AuditStatus::Flagged, AuditStatus::Accepted] {
        let audit_count = audits.iter().filter(|audit| audit.status == status).count();
        audit_counts.push(&[("status", status.name())], ConstGauge::new(audit_count));
    }
    registry.register("audits", "Audits of the latest snapshot, by status", audit_counts);

    // The `subject` of a yield audit is `SOURCE.FIELD`, and its `value` is an item count.
    let mut item_counts = OrderedFamily::new();
    for audit in &audits {
        if audit.audit == AuditKind::Yield
            && let Some((source, field)) = audit.subject.rsplit_once('.')
        {
            let gauge = ConstGauge::new(audit.value as u64);
            item_counts.push(&[("source", source), ("field", field)], gauge);
        }
    }
    registry.register("source_items", "Items for which a source provides a field", item_counts);
    Ok(())
}

/// Returns the Unix time, or 0 for a timestamp in the future, so that an alert on its age fires.
fn to_unix_seconds(time: TimestampMicros) -> i64 {
    if time.is_in_future() { 0 } else { time.0 / 1_000_000 }
}

fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let mut temp_file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    temp_file.write_all(text.as_bytes())?;
    temp_file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    temp_file.persist(path)?;
    Ok(())
}

/// A metric family that is encoded in insertion order. `prometheus_client`'s `Family` uses hash
/// order, which would make two renderings of the same lake differ.
#[derive(Debug)]
struct OrderedFamily<M> {
    samples: Vec<(Labels, M)>,
}

/// `(name, value)` pairs.
type Labels = Vec<(&'static str, String)>;

impl<M> OrderedFamily<M> {
    fn new() -> Self {
        Self { samples: Vec::new() }
    }

    fn push(&mut self, labels: &[(&'static str, &str)], metric: M) {
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        self.samples.push((labels, metric));
    }
}

impl<M: EncodeMetric + TypedMetric> EncodeMetric for OrderedFamily<M> {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        for (labels, metric) in &self.samples {
            metric.encode(encoder.encode_family(labels)?)?;
        }
        Ok(())
    }

    fn metric_type(&self) -> MetricType {
        M::TYPE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_keep_total_suffix_and_insertion_order() {
        let mut counters = OrderedFamily::new();
        counters.push(&[("outcome", "z")], ConstCounter::new(2_u64));
        counters.push(&[("outcome", r#"a "b" \c"#)], ConstCounter::new(0_u64));
        let mut registry = Registry::with_prefix("guru");
        registry.register("runs", "Runs", counters);

        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).unwrap();
        let expected = r#"# HELP guru_runs_total Runs.
# TYPE guru_runs_total counter
guru_runs_total{outcome="z"} 2
guru_runs_total{outcome="a \"b\" \\c"} 0
"#;
        assert_eq!(text, expected);
    }
}
